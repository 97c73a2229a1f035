/* What the files behind comm.h share. */
#pragma once

#include <limits.h>
#include <mpi.h>
#include <stdatomic.h>

#include "base/sync.h"
#include "comm/comm.h"

/* A worker's call of comm_counter_add, which waits for the main thread to ask rank 0. */
typedef struct claim {
    int64_t amount, before;
    bool answered;
    struct claim *next;
} claim_t;

/* A worker's call of comm_send, which waits for the main thread to complete it. */
typedef struct send {
    int rank;
    const void *message;
    int32_t bytes;
    MPI_Request request;
    bool done;
    struct send *next;
} send_t;

/* A worker's call of comm_ask. */
typedef struct {
    enum { QUESTION_NONE, QUESTION_QUEUED, QUESTION_ASKED } stage;
    int rank;
    comm_note_t note;
} question_t;

typedef struct watchdog watchdog_t;
typedef struct shared_counter shared_counter_t;

struct comm {
    int rank, size, node, local_rank, local_size;
    char host[HOST_NAME_MAX + 1];
    MPI_Comm mpi;       /* MPI_COMM_NULL for this process alone */
    double longest_nap; /* in seconds; longer where many ranks share a core */

    bool counter_in_use;
    shared_counter_t *shared_counter; /* or NULL */
    _Atomic int64_t counter;          /* on rank 0, in place of that */

    bool takes_any_thread; /* MPI does, so the watchdog can run */
    watchdog_t *watchdog;
    atomic_bool expects_pulse;
    _Atomic int64_t pulse; /* rises while the work gets further, or waits for other ranks */

    monitor_t mpi_lock; /* held for each MPI call, and to set these two */
    diag_t failure;     /* the first of MPI itself, or a frozen rank */
    atomic_bool has_failed;

    monitor_t monitor; /* guards the rest */
    claim_t *claims;   /* that have not been sent yet */
    send_t *sends;     /* that have not been started yet */
    question_t question;
    comm_standing_t standing;
    bool abandoned; /* the main thread will serve none of those any more */
};

enum { TAG_GATHER, TAG_WATCH, TAG_SEND, TAG_QUESTION, TAG_ANSWER, TAG_WATCHDOG };

/* The main thread's side of comm_send. Starts zeroed; free `buffer` at the end. */
typedef struct {
    send_t *under_way;
    char *buffer; /* for the message that is being received */
    int64_t capacity;
} traffic_t;

/* Starts and completes this rank's sends, and gives the work what has arrived. Sets `moved` if
 * there was anything to do. */
status_t traffic_progress(comm_t *comm, const comm_work_t *work, traffic_t *traffic, bool *moved,
                          diag_t *diag);

/* The same for comm_ask. */
status_t questions_progress(comm_t *comm, const comm_work_t *work, bool *moved, diag_t *diag);

/* Fetch-and-add, on a rank that has the counter in its memory. */
int64_t counter_add_here(comm_t *comm, int64_t amount);
void counter_detach(comm_t *comm);

/* Makes an MPI call under the lock, turns its result into a status, and remembers a failure in the
 * comm. After one failure it makes no further call, which the other ranks would take for an earlier
 * one. */
#define MPI_CHECKED(comm, call, diag) \
    comm_end_call(comm, comm_begin_call(comm) ? (call) : MPI_ERR_OTHER, #call, diag)
bool comm_begin_call(comm_t *comm);
status_t comm_end_call(comm_t *comm, int code, const char *call, diag_t *diag);
/* Counts as a failure of MPI. For any thread. */
void comm_fail(comm_t *comm, const diag_t *cause);

/* Receives a small message from any rank. `*sender` is negative if none has arrived. */
status_t comm_try_receive(comm_t *comm, int tag, void *message, int bytes, int *sender,
                          diag_t *diag);

/* Once its thread has ended. Accepts NULL, and clears the pointer. */
void watchdog_destroy(watchdog_t **handle);

/* MPI can only be polled. This is how long to sleep between polls when something has been awaited
 * for `waited` seconds: a small part of that, up to `longest`. */
double comm_nap(double waited, double longest);

/* Completes a request. It sleeps between polls unless `bytes` are so many that they only move
 * while both sides poll. */
status_t comm_wait(comm_t *comm, MPI_Request *request, int64_t bytes, diag_t *diag);
