/* Reading one box of a source into a buffer, as tasks that any number of threads run at once. */
#pragma once

#include "io/codec/scratch.h"
#include "io/input/source.h"
#include "kernels/codecs/batch.h"

typedef struct reading reading_t;

typedef struct {
    box_t box; /* not empty; steps are positive */
    /* If set, element i along row_axis is element rows[i] of the source, instead of what start and
     * step say. Rows are in range, in any order, and may repeat. */
    const int64_t *rows;
    int row_axis;
} selection_t;

/* A reading is reused from batch to batch. */
reading_t *reading_create(void);
void reading_destroy(reading_t **reading);

/* Plans to decode the selection into `buffer`, in native byte order. Each chunk is read and decoded
 * once, other chunks not at all, and unfiltered data only where it is selected. Tasks are about
 * 1 MiB of work, or one chunk. Safe beside other readings of the source; `rows` is copied. */
status_t reading_plan(reading_t *reading, const source_t *source, const selection_t *selection,
                      void *buffer, diag_t *diag);

/* The size of a compressed batch, and how much of that its two tables may take. */
typedef struct {
    int64_t bytes, tables;
    int64_t bounce_bytes; /* of a bounce buffer, if the rest is uploaded through those */
    /* For DEVICE_CODEC_LZ77 only; see lz77_work_t. */
    int64_t chunks, scratch_bytes;
    int64_t tasks; /* 0 where they are so short that the host does better */
} compressed_capacity_t;

/* How many layers of chunks along axis 0 a box of so many rows can meet, where the source's parts
 * do not lie on one grid of chunks; otherwise 0. */
int64_t reading_most_layers(const source_t *source, int64_t rows);

/* What usually holds `chunks` chunks cut into `pieces` pieces; zeros if this indexed source is
 * better decoded on the host. */
compressed_capacity_t reading_compressed_capacity(const source_t *source, int64_t chunks,
                                                  int64_t pieces);

/* Plans to lay out the selection's chunks in `buffer` as kernels/codecs/batch.h describes. */
status_t reading_plan_compressed(reading_t *reading, const source_t *source,
                                 const selection_t *selection, void *buffer,
                                 compressed_capacity_t capacity, compressed_layout_t *layout,
                                 diag_t *diag);

/* Once all tasks of a compressed plan have run: whether a device cannot decode it after all (too
 * large, or a chunk that is absent, stored otherwise or cut in other blocks). Use reading_plan
 * then. */
bool reading_is_irregular(const reading_t *reading);

int64_t reading_task_count(const reading_t *reading);

/* A failure names the file, the dataset and the chunk. */
status_t reading_run_task(reading_t *reading, int64_t task, codec_scratch_t *scratch, diag_t *diag);

/* Runs them all on the calling thread. */
status_t reading_run(reading_t *reading, codec_scratch_t *scratch, diag_t *diag);

/* Uploads stored bytes through bounce buffers, each of the plan's `bounce_bytes`. */
typedef struct {
    status_t (*borrow)(void *context, uint8_t **buffer, diag_t *diag);
    /* The buffer that was borrowed last holds what belongs at `offset` of the batch. */
    status_t (*send)(void *context, int64_t offset, int64_t bytes, diag_t *diag);
    void *context;
} upload_ops_t;

/* Runs a task of a compressed plan. With `upload_ops`, the plan's buffer gets the tables alone. */
status_t reading_run_compressed(reading_t *reading, int64_t task, const upload_ops_t *upload_ops,
                                codec_scratch_t *scratch, diag_t *diag);

/* The bytes that the tasks have taken from input files, and what those decode to. Both are 0 for
 * intermediate results. */
int64_t reading_stored_bytes(const reading_t *reading);
int64_t reading_decoded_bytes(const reading_t *reading);
