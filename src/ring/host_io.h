/* The host's side of a batch: its reads and its writes, as tasks for a pool of threads. */
#pragma once

#include "base/pool.h"
#include "io/output/writing.h"
#include "ring/upload.h"

typedef struct {
    pool_t *pool;
    codec_scratch_t **scratch; /* for each thread */
    const device_context_t *dev;
} io_pool_t;

/* It starts zeroed, and can be stopped in any state. */
status_t io_pool_start(io_pool_t *io_pool, const device_context_t *dev, int threads, diag_t *diag);
void io_pool_stop(io_pool_t *io_pool);

/* One buffer's read or write. */
typedef struct {
    reading_t *reading;
    writing_t *writing;
    bool planned;
    int64_t tasks;
    const buffer_t *compressed; /* the buffer, if it is read without being decoded */
    compressed_layout_t layout; /* of such a read */
} transfer_part_t;

/* It starts zeroed, and serves batch after batch. */
typedef struct {
    batch_t batch;
    int64_t tile;
    transfer_part_t *parts; /* for each of the pass's buffers */
    int64_t part_count;
    LIST(int64_t) rows;
    staging_t *staging; /* if the caller sets it, compressed reads go there */
    io_pool_t *io_pool;
    work_t work;
    bool under_way;
} transfer_t;

/* Places the batch, with nothing planned for it yet. */
void transfer_begin(transfer_t *transfer, const pass_t *pass, int64_t tile);

/* Plans to read a buffer into `memory`, decoded or, if `compressed`, for the device to decode.
 * It leaves out what is held on the device, so the part may stay unplanned. */
status_t transfer_plan_read(transfer_t *transfer, const ring_task_t *task, int64_t index,
                            char *memory, bool compressed, diag_t *diag);
void transfer_plan_write(transfer_t *transfer, const sink_t *sink, const buffer_t *buffer,
                         array_writer_t *writer, const char *memory);

/* Starts what has been planned. Finishing waits for it, if it is under way, and counts its bytes.
 */
void transfer_submit(transfer_t *transfer, io_pool_t *io_pool);
status_t transfer_finish(transfer_t *transfer, diag_t *diag);

/* It must not be under way. */
void transfer_free(transfer_t *transfer);

/* Reads on the calling thread, and adds the bytes to `moved`. */
status_t read_box(const source_t *source, const box_t *box, void *memory, totals_t *moved,
                  diag_t *diag);
/* The same for a stretch of a 1-D source. */
status_t read_stretch(const source_t *source, int64_t start, int64_t step, int64_t count,
                      void *memory, diag_t *diag);
/* Writes a box on the calling thread; see writing_plan. */
status_t write_box(array_writer_t *writer, const box_t *box, const void *memory, diag_t *diag);
