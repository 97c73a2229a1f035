/* The device's side of a pass: its memory, its code, and the commands of one batch. */
#pragma once

#include "ring/host_io.h"
#include "ring/steps.h"

typedef struct {
    /* The input half. */
    char *in;        /* pinned */
    int32_t *status; /* pinned: its stream's status word as of this batch */
    event_t *events[BATCH_EVENTS];
    transfer_t reads; /* knows the slot's tile */
    /* The output half, which the ring may pair with another slot's input half. */
    char *out;        /* pinned */
    char *device_out; /* for a batch that is lent on the device */
} slot_t;

/* Where a batch's results go: an output half, which may be in use until `free_after`. */
typedef struct {
    char *host, *device;
    event_t *free_after; /* or NULL */
} destination_t;

/* It starts zeroed but for its first two members. */
typedef struct {
    const ring_task_t *task;
    io_pool_t *readers;
    slot_t *slots;
    uploader_t *uploader; /* NULL unless the upload is pipelined */
    steps_t *steps;
    char *fallback; /* see footprint_t; allocated when first used */
    double origin;  /* clock_seconds at EVENT_ORIGIN */
} submitter_t;

/* Makes the slots. */
status_t submitter_allocate(submitter_t *submitter, diag_t *diag);
/* Compiles, and fills the resident buffers. */
status_t submitter_prepare(submitter_t *submitter, diag_t *diag);
/* Queues all device work of this rank's batch `number`, whose reads are done. */
status_t submitter_submit(submitter_t *submitter, int64_t number, const destination_t *destination,
                          diag_t *diag);
/* Once that work is done: fails if the device found something wrong, and records its times. */
status_t submitter_review(const submitter_t *submitter, int64_t number, int64_t tile, diag_t *diag);
/* Copies the accumulators' fields to the host, once the streams are finished. Of a scattered one it
 * only notes where they are. */
status_t submitter_fetch_state(const submitter_t *submitter, diag_t *diag);
/* The other way, after submitter_prepare and before the first batch. */
status_t submitter_restore_state(const submitter_t *submitter, diag_t *diag);
void submitter_free(submitter_t *submitter);
