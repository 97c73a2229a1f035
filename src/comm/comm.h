/* The ranks of a run. All of the library's MPI calls are behind this header. Only the main thread,
 * the one that has called the library, uses it, except where a function says otherwise.
 * "Collective" means that every rank makes the call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/diag.h"

typedef struct comm comm_t;

/* This process alone, which calls no MPI. */
comm_t *comm_create(void);
/* Collective. Makes it a duplicate of the MPI_Comm that `mpi_comm` points to. */
status_t comm_join(comm_t *comm, const void *mpi_comm, diag_t *diag);
/* Collective. Accepts NULL, and clears the pointer. */
void comm_destroy(comm_t **comm);

/* After a failure of MPI itself, or once a rank is frozen, the ranks cannot agree. Every later
 * collective then fails at once on this rank, and it is for the owner of MPI to end the others. */
bool comm_has_failed(const comm_t *comm);

/* Collective. Between these two, a rank that is frozen for `timeout` seconds (0 for the default) is
 * named through diag_frozen, and the comm fails on all others. That takes MPI_THREAD_SERIALIZED,
 * and with less they do nothing. The second returns `status`, or else that failure. */
status_t comm_start_watchdog(comm_t *comm, double timeout, diag_t *diag);
status_t comm_stop_watchdog(comm_t *comm, status_t status, diag_t *diag);

int comm_rank(const comm_t *comm);
int comm_size(const comm_t *comm);
const char *comm_host(const comm_t *comm);
/* The lowest rank on this rank's node, which names the node. */
int comm_node(const comm_t *comm);
int comm_local_rank(const comm_t *comm);
int comm_local_size(const comm_t *comm);

/* Collective. If any rank passes a failure, all return the status of the lowest such rank, and all
 * hold its message. Waits without spinning on a core. */
status_t comm_agree(comm_t *comm, status_t status, diag_t *diag);

/* The data collectives take any 64-bit size. Call them only with the ranks agreed. */
status_t comm_broadcast(comm_t *comm, void *data, int64_t bytes, diag_t *diag); /* from rank 0 */

/* Every rank gets `bytes` from each rank, in rank order. */
status_t comm_allgather(comm_t *comm, const void *mine, int64_t bytes, void *all, diag_t *diag);

/* Rank 0 gets every rank's bytes, joined in rank order, to free; the others get NULL and 0. */
status_t comm_gather(comm_t *comm, const void *mine, int64_t bytes, void **all, int64_t *total,
                     diag_t *diag);

typedef enum { COMM_SUM, COMM_MIN, COMM_MAX, COMM_OR, COMM_OP_COUNT } comm_op_t;

/* In place, on an integer type. Sums wrap around. */
status_t comm_allreduce(comm_t *comm, void *data, int64_t count, dtype_t dtype, comm_op_t op,
                        diag_t *diag);

/* The same operation within this rank, from `from` into `into`. */
void comm_reduce_local(void *from, void *into, int count, dtype_t dtype, comm_op_t op);

/* Bytes for another rank, or the space for bytes from one. */
typedef struct {
    int rank;
    void *data;
    int64_t bytes;
} comm_parcel_t;

/* Sends and receives at once. The two sides of a parcel give the same size, which may be 0. */
status_t comm_exchange(comm_t *comm, comm_parcel_t out, comm_parcel_t in, diag_t *diag);

/* How far some work has come. */
typedef struct {
    int64_t batches, bytes;
} comm_counters_t;

/* A question to another rank, or its answer. */
typedef struct {
    int64_t words[4];
} comm_note_t;

/* Work that runs on other threads while the main thread watches the other ranks. All its
 * functions but the last two are called from one thread, which need not be the main one. */
typedef struct {
    /* Returns whether the work has ended, after waiting for that at most `seconds`. */
    bool (*wait)(void *context, double seconds);
    /* Both or neither. Whether it has failed; it may still be winding down. */
    bool (*failed)(void *context);
    /* Asks it to end early, because some rank (perhaps this one) has failed. At most once. */
    void (*cancel)(void *context);
    void *context;
    /* Both or neither. If the first is true on a rank whose work has not ended, the second is
     * called, at most once, on every such rank: it asks the work to end soon and in good order. */
    bool (*interrupted)(void *context);
    void (*halt)(void *context);
    /* May be NULL. A number that changes while the work is not stuck; see comm_start_watchdog. */
    int64_t (*pulse)(void *context);
    /* Both or neither. Now and then, rank 0's main thread shows the sum of all ranks' counters. */
    comm_counters_t (*counters)(void *context);
    void (*show)(void *context, comm_counters_t all);
    /* On all ranks or on none. The main thread gives it what other ranks pass to comm_send, even
     * after this rank's work has ended. */
    void (*receive)(void *context, const void *message, int64_t bytes);
    /* Likewise for what `rank` passes to comm_ask. It overwrites the question with the answer. */
    void (*answer)(void *context, int rank, comm_note_t *note);
} comm_work_t;

/* Collective. Returns when the work has ended on every rank; a failure on one cancels the others
 * within a fraction of a second. The caller then passes its own status to comm_agree: STATUS_OK
 * if it was only cancelled, so that the message is that of the cause. */
status_t comm_watch(comm_t *comm, const comm_work_t *work, diag_t *diag);

/* The batches of this rank and of all ranks at one recent moment of the present watch, or zeros.
 * For any thread of a work that has `counters` and `answer`. */
typedef struct {
    int64_t own, all;
} comm_standing_t;

comm_standing_t comm_standing(comm_t *comm);

/* Collective. Runs `body` on a thread of its own under comm_watch, and returns with the ranks
 * agreed. `receive` may be NULL. */
status_t comm_run(comm_t *comm, status_t (*body)(void *context, diag_t *diag),
                  status_t (*receive)(void *context, const void *message, int64_t bytes,
                                      diag_t *diag),
                  void *context, diag_t *diag);

/* For any thread of the work under comm_watch. Returns once `rank`, which is another one, has taken
 * the message; so all messages have been received when comm_watch succeeds. */
void comm_send(comm_t *comm, int rank, const void *message, int32_t bytes);

/* For one thread at a time of the work under comm_watch. Waits until `rank`, which is another one,
 * has answered the question in `note`. */
status_t comm_ask(comm_t *comm, int rank, comm_note_t *note, diag_t *diag);

/* A counter shared by all ranks, which hands out space in the output file. These three are
 * collective and happen outside comm_watch. Placing it loses its value, and shared memory is for
 * ranks on one host. */
status_t comm_counter_place(comm_t *comm, bool in_shared_memory, diag_t *diag);
status_t comm_counter_set(comm_t *comm, int64_t value, diag_t *diag);
status_t comm_counter_get(comm_t *comm, int64_t *value, diag_t *diag);

/* Adds `amount` and gives the value before. For any thread of the work under comm_watch. */
status_t comm_counter_add(comm_t *comm, int64_t amount, int64_t *before, diag_t *diag);
