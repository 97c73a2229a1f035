/* Pulls a job's one dataset batch by batch, instead of writing it to a file. A batch is some
 * consecutive rows along axis 0, with all other axes whole, in C order and without gaps. Each rank
 * gets a consecutive share of the batches, in rising order, and the ring works ahead of the caller.
 *
 * Opening and closing are collective, and return with the ranks agreed. The other calls concern
 * this rank alone. One thread at a time may use a batches_t. */
#pragma once

#include "engine/runner.h"

typedef struct batches batches_t;

typedef struct {
    int64_t rows;   /* in each batch but the dataset's last; 0 leaves the choice to the planner */
    bool on_device; /* otherwise in pinned host memory */
} batches_request_t;

typedef struct {
    dtype_t dtype;
    shape_t shape;               /* of the whole dataset; a scalar is one batch of one row */
    int64_t rows;                /* in each batch but the dataset's last */
    int64_t first_row, own_rows; /* this rank's share */
    int64_t most_held;           /* batches that may be held at once: the ring's depth, or 0 */
    int device; /* the CUDA device whose memory the batches are in; -1 for host memory */
} batches_info_t;

typedef struct {
    void *data; /* NULL once this rank has had all of its batches */
    int64_t first_row, rows;
} lent_batch_t;

/* Runs the rounds and passes that the dataset needs first, and starts on its batches. The job has
 * one dataset and no output file. It must outlive the batches, and the runner runs no other job
 * until they are closed. A dataset without elements has no batches. `*result` is NULL on failure.
 */
status_t batches_open(runner_t *runner, const job_t *job, const batches_request_t *request,
                      batches_t **result, diag_t *diag);

const batches_info_t *batches_info(const batches_t *batches);

/* Waits for the next batch, and lends it until it is released. Asking for more than `most_held` is
 * refused with STATUS_USAGE, and does no harm. Any other failure is final: later calls repeat it,
 * and the batches that are held stay valid. Setting the options' stop_reason gives STATUS_STOPPED.
 *
 * `stream` is the consumer's cudaStream_t, or NULL for none; the default stream is passed as
 * cudaStreamLegacy. Work that is queued on it after this call sees the batch. */
status_t batches_next(batches_t *batches, void *stream, lent_batch_t *batch, diag_t *diag);

/* Copies the held batch with this data to memory of its own, and gives its buffer back. */
status_t batches_keep(batches_t *batches, void **data, diag_t *diag);

/* Gives back the held batch with this `data`; batches may be released in any order. Its memory is
 * used again only after the work that `stream` holds now. With NULL it is free at once. */
status_t batches_release(batches_t *batches, void *data, void *stream, diag_t *diag);

/* At any time; the batches that are still held become invalid, and no stream may be using
 * them. Returns a failure of any rank,
 * including an input that has changed meanwhile. Accepts NULL, and clears the pointer. */
status_t batches_close(batches_t **handle, diag_t *diag);
