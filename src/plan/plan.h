/* The passes that compute a set of nodes, with as few reads of the inputs as the memory allows. */
#pragma once

#include "plan/tiling.h"

enum { NO_DATASET = -1 };

typedef struct {
    node_t *node;    /* not empty */
    int64_t dataset; /* the caller's number; with NO_DATASET the node is materialized instead */
    shape_t chunks;  /* of the dataset; rank 0 for none */
    source_location_t place;
    device_codec_t encoded; /* with which the device can encode the chunks, if any */
    int64_t padding;        /* of those chunks; see storage_t */
} output_request_t;

typedef struct {
    LIST(pass_t) passes; /* in the order in which to run them */
} plan_t;

/* Marks in `intermediates` what the passes materialize; what is ready there is not computed again.
 * The inputs must be indexed. Refuses what cannot fit, naming the expression and the memory it
 * needs. */
status_t plan_make(const graph_t *graph, intermediates_t *intermediates, const limits_t *limits,
                   const output_request_t *requests, int64_t count, plan_t *plan, diag_t *diag);
void plan_free(plan_t *plan);

/* Spends memory that is left on speed: holds large intermediates, and pipelines uploads. It also
 * scatters large accumulators. A resume makes an old plan again, but does this by the present
 * limits. */
status_t plan_use_spare_memory(plan_t *plan, intermediates_t *intermediates, const limits_t *limits,
                               diag_t *diag);
