/* Which rank runs which of a pass's tiles. */
#pragma once

#include "base/spans.h"
#include "comm/comm.h"
#include "engine/stealing.h"

typedef enum {
    SCHEDULE_FIXED, /* each rank runs its consecutive share, in rising order */
    /* Rank 0 hands out one tile at a time, in rising order, to whichever rank asks. At the end of
     * an interval the finished tiles are therefore the first ones of `all`. */
    SCHEDULE_IN_ORDER,
    SCHEDULE_STEALING, /* each starts on its share, and then helps others; it ignores the gate */
} schedule_kind_t;

/* Says how many of the pass's tiles, from tile 0 on, this rank can read so far. It is called on the
 * ring's feeder thread before each claim, and its failure fails the ring. */
typedef struct {
    status_t (*available)(void *context, int64_t *tiles, diag_t *diag); /* NULL for all tiles */
    void *context;
} tile_gate_t;

/* A place is a tile's index among those of `all`. */
typedef struct {
    comm_t *comm;
    schedule_kind_t kind;
    tile_gate_t gate;      /* the caller may set it before the first interval */
    tile_spans_t all, own; /* `own` is this rank's share, which only a fixed schedule keeps to */
    int64_t count;         /* of `all` */
    tile_span_t unstarted; /* the places of this rank's share that it has not started */
    _Atomic int64_t next_in_order; /* a place; exact on rank 0, and elsewhere the latest heard of */
    double ask_again;              /* until then, rank 0 is asked only if the gate has moved */
    stealing_t *stealing;          /* which takes `unstarted` over */
    int64_t started;               /* by this rank, */
    _Atomic int64_t finished;      /* as these are */
    comm_standing_t last_standing; /* at the end of the last interval */
} schedule_t;

/* Shares out a copy of `tiles`, as a fixed schedule. */
schedule_t schedule_create(const tile_spans_t *tiles, comm_t *comm);
/* Gives each rank those of `tiles` that are in its share of all `count` tiles of the pass. */
schedule_t schedule_create_fixed(const tile_spans_t *tiles, int64_t count, comm_t *comm);
void schedule_free(schedule_t *schedule);

/* All ranks choose the same kind, before the first interval. Any but a fixed one needs a ring that
 * runs under drain_interval. The schedule must outlive that ring. */
tile_source_t schedule_source(schedule_t *schedule, schedule_kind_t kind);

/* For a gate: the first tile that this rank could be given next, as far as it knows. */
int64_t schedule_next_tile(const schedule_t *schedule);

/* Between two intervals: replaces `remaining` by the tiles that no rank has finished, in rising
 * order. Collective. */
status_t schedule_remaining(schedule_t *schedule, comm_t *comm, tile_spans_t *remaining,
                            diag_t *diag);
