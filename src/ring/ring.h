/* The ring: runs one rank's tiles of a pass through N slots and S streams, ahead of a consumer that
 * pulls the batches. It runs in intervals, each from ring_start to ring_finish, between which it is
 * empty. The consumer is one thread at a time, with the device selected. */
#pragma once

#include "ring/host_io.h"

typedef struct ring ring_t;

/* The results of a tile. Each output buffer of the pass lies at its host_offset in `host` or, if it
 * is in_slot, at its offset in `device`. */
typedef struct {
    int64_t tile; /* or the number of the batch, where a tile has several; see batch_ends_tile */
    char *host, *device;
    /* The consumer may start these, and release the batch at once: the ring waits for them before
     * it uses the memory again. */
    transfer_t writes;
} ring_batch_t;

/* The task must outlive it. Destroy it between intervals, with the device selected; that accepts
 * NULL and clears the pointer. */
ring_t *ring_create(const ring_task_t *task);
void ring_destroy(ring_t **handle);

/* Begins an interval, in which tiles are started until `deadline` by clock_seconds; the first is
 * started in any case, if the source has it at once. A failure comes back from ring_next and
 * ring_finish. */
void ring_start(ring_t *ring, double deadline);

/* Waits for the next batch in the source's order, and lends it. `*batch` is NULL at the end of the
 * interval, and once the ring is cancelled. `stream` is the consumer's, or NULL. Asking while all N
 * batches are held is refused with STATUS_USAGE, and leaves the ring running. A batch that fails
 * does so after those before it have been lent. */
status_t ring_next(ring_t *ring, stream_t *stream, ring_batch_t **batch, diag_t *diag);

/* In any order. The memory is used again only after the work that `stream`, if any, holds now. */
status_t ring_release(ring_t *ring, ring_batch_t *batch, stream_t *stream, diag_t *diag);

/* Ends the interval, once ring_next has given NULL or failed, or the ring is cancelled. Nothing
 * uses a slot afterwards. Returns the first failure; without one, and unless it was cancelled, the
 * accumulators' fields are in the task's intermediates. */
status_t ring_finish(ring_t *ring, diag_t *diag);

/* These are for any thread, and last for the ring's life. */
void ring_halt(ring_t *ring);   /* an interval starts no tile after its first, and waits for none */
void ring_cancel(ring_t *ring); /* the batches that are under way are dropped */
/* Cancels with a cause that ring_finish returns. Does nothing if `status` is STATUS_OK. */
void ring_fail(ring_t *ring, status_t status, const diag_t *diag);
/* Rises as reads, writes and batches end, and while the ring waits for nothing but its source. */
int64_t ring_pulse(ring_t *ring);
/* The first failure so far, if any. */
status_t ring_failure(ring_t *ring, diag_t *diag);
