/* The inside of reading_t. A selection meets some regions of the source; each meeting is a patch.
 * Along each axis a patch is cut into cells, one per chunk or window that it touches, and a unit
 * is one cell of each axis. So a plan grows with the sum of the cells, not with their product. */
#pragma once

#include <stdatomic.h>

#include "io/codec/block_index.h"
#include "io/input/extent_map.h"
#include "io/input/reading.h"
#include "src/base/strided.h"

/* Selected elements along one axis, a step apart in the store and adjacent in the box. */
typedef struct {
    int64_t first; /* in the store */
    int64_t count;
    int64_t target; /* in the box */
} selected_span_t;

/* Only a list of rows gives a cell several spans. */
typedef struct {
    int64_t chunk;     /* along this axis */
    int64_t low, high; /* the first selected element and one past the last, in the store */
    int64_t first_span, span_count;
} cell_t;

typedef struct {
    int64_t first_cell, cell_count;
    int64_t chunk, chunks; /* a chunk's extent, and how many the store has */
    int store_axis;
} patch_axis_t;

typedef struct {
    const store_t *store;
    patch_axis_t axes[MAX_RANK];
    int64_t units;
} patch_t;

typedef struct {
    const patch_t *patch;
    const cell_t *cells[MAX_RANK];
    int64_t chunk; /* row-major, in the store */
} unit_t;

/* Some units of one patch, or some chunks of a compressed plan. */
typedef struct {
    int64_t patch, first, count;
} task_t;

typedef struct {
    int64_t row, target;
} wanted_row_t;

typedef struct {
    const store_t *store;
    int64_t chunk;
    chunk_place_t place;
    int64_t offset; /* from the first stored byte of the buffer */
    int64_t first_piece, piece_count;
    int64_t first_block;
} compressed_chunk_t;

static inline int64_t compressed_chunk_end(const compressed_chunk_t *chunk)
{
    return chunk->offset + chunk->place.bytes;
}

struct reading {
    int rank, row_axis;
    dtype_t dtype;
    int64_t size; /* of an element */
    int64_t step[MAX_RANK], stride[MAX_RANK];
    uint8_t *buffer;
    LIST(wanted_row_t) rows; /* sorted */
    LIST(selected_span_t) spans;
    LIST(cell_t) cells;
    LIST(patch_t) patches;
    LIST(task_t) tasks;
    _Atomic int64_t stored_bytes; /* tasks add those of the chunks that they locate */
    int64_t decoded_bytes;

    bool compressed;
    const device_part_t *device; /* of a compressed plan */
    atomic_bool irregular;
    LIST(compressed_chunk_t) chunks;
    LIST(compressed_piece_t) pieces;
    compressed_layout_t layout;
    int64_t bounce_bytes;
};

/* Starts a plan afresh, up to its patches. */
status_t plan_patches(reading_t *reading, const source_t *source, const selection_t *selection,
                      void *buffer, diag_t *diag);

unit_t plan_unit(const reading_t *reading, const patch_t *patch, int64_t index);
int64_t unit_selected_bytes(const reading_t *reading, const unit_t *unit);

/* Consecutive units of a patch, with the places of their chunks. */
enum { LOCATED_UNITS = 512 };
typedef struct {
    int64_t count;
    int64_t chunks[LOCATED_UNITS];
    chunk_place_t places[LOCATED_UNITS];
} located_t;

/* Takes as many units from `first` up to `end` as fit. */
status_t plan_locate(const reading_t *reading, const patch_t *patch, int64_t first, int64_t end,
                     located_t *located, diag_t *diag);

status_t plan_run_units(reading_t *reading, const task_t *task, codec_scratch_t *scratch,
                        diag_t *diag);
