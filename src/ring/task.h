/* What a ring is asked to do: a pass, a device to run it on, and a source of its tiles. */
#pragma once

#include <stdatomic.h>

#include "comm/comm.h"
#include "plan/pass.h"
#include "ring/device_context.h"

typedef enum {
    TILE_READY,
    TILE_WAIT, /* there is none now; the ring asks again in a moment */
    TILE_DONE, /* there will be no more */
} tile_answer_t;

/* Says which tiles of the pass this rank runs, and in which order. The functions are called on
 * different threads, perhaps at once. */
typedef struct {
    /* Called when a slot is free. A tile that it hands out is run, unless the ring fails or is
     * cancelled. */
    status_t (*next)(void *context, tile_answer_t *answer, int64_t *tile, diag_t *diag);
    /* The consumer has released the tile. Its writes may go on until ring_finish returns. */
    void (*finished)(void *context, int64_t tile);
    /* May be NULL. Whether this rank is far slower than others, which could run its tiles. */
    bool (*is_slow)(void *context);
    /* For what other ranks' sources pass to comm_ask; NULL on all ranks or on none. */
    void (*answer)(void *context, int rank, comm_note_t *note);
    void *context;
} tile_source_t;

/* The rows that a load picks, from number `first` of its list on, in a dense array. */
typedef struct {
    source_t *source; /* NULL if there is no such copy */
    int64_t first;
} picked_copy_t;

typedef struct {
    device_context_t *dev;
    const graph_t *graph;
    intermediates_t *intermediates; /* a fold leaves its accumulator there */
    const pass_t *pass;
    tile_source_t tiles;
    const picked_copy_t *picked; /* for each buffer, or NULL */
    int rank;
    bool continues_folds; /* they start from the accumulators in `intermediates` */
    bool drops_folds;     /* they are not wanted, and stay on the device */
    const _Atomic(const char *) *stop_reason; /* once it is set, no tile is waited for */
} ring_task_t;
