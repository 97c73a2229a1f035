/* Choosing a pass's tile and the depth of its ring. */
#pragma once

#include "plan/pass.h"

/* The same on every rank, so that all make the same plan. */
typedef struct {
    int64_t buffers, streams, batch; /* 0 leaves the choice to the planner */
    int64_t threads, ranks;
    int64_t host_memory, device_memory; /* never exceeded */
    /* What the ring takes at most while there is another way, such as an intermediate. */
    int64_t host_soft_limit, device_soft_limit;
    int64_t host_holding_limit;  /* what a rank takes at most in order to save a scratch file */
    int64_t device_decodes_lz77; /* 0 or 1; journals save it like the numbers above */
    /* Likewise. The frames may still be coming, or the results so far are wanted: so passes go
     * through them in order, and small results for each frame stay in memory. */
    int64_t is_live;
    int64_t counts_chunk_lists; /* likewise; 0 only to make the plan of an earlier release again */
    bool writes_shards;
    bool writes_memory;      /* the datasets go to no file */
    bool device_encodes;     /* the back end can compress chunks */
    bool shares_host_memory; /* device memory counts as host memory too */
    bool keeps_folds_whole;  /* because more than this plan reads them; see scatter.h */
    lending_t lending;       /* of the caller's dataset number 0 */
} limits_t;

enum { LIVE_TILES = 32 }; /* along the frames of a live pass at least, where that costs little */

static inline int64_t batches_a_rank(const pass_t *pass, const limits_t *limits)
{
    return ceil_div(pass->tiles, limits->ranks) * batches_a_tile(pass);
}

/* With the pass's present depth, and all arrays that are held in memory. */
memory_use_t pass_memory(const pass_t *pass, const intermediates_t *intermediates,
                         const limits_t *limits);

/* Within the limits, and within the soft ones if the pass was tiled so. */
bool pass_fits(const pass_t *pass, const intermediates_t *intermediates, const limits_t *limits);

typedef enum {
    TILING_GOOD,
    TILING_WASTEFUL,  /* it fits, but reads or writes far more than one huge batch would */
    TILING_TOO_LARGE, /* the pass is left with the smallest tile that there is */
} tiling_t;

/* Sets the tile and the depth, and lowers the pass without steps. */
tiling_t tiling_choose(pass_t *pass, intermediates_t *intermediates, const limits_t *limits,
                       bool within_soft_limit);

/* For a pass with steps, whose tile it never changes: pipelines uploads where batches are large
 * and its memory fits. */
status_t tiling_pipeline_upload(pass_t *pass, intermediates_t *intermediates,
                                const limits_t *limits, diag_t *diag);
