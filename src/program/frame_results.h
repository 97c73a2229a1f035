/* Small results that have a value or a few for each frame. A live run keeps them in memory, where
 * snapshots and checkpoints find them, and writes them from there. */
#pragma once

#include "graph/graph.h"

enum { LARGEST_FRAME_RESULT = 16 << 20 }; /* in bytes, for all frames */

/* A node to materialize for such a result, or NULL for any other. It has the same values but no
 * other reader, since the readers of a materialized node have to wait for a later pass. */
node_t *frame_result_copy(graph_t *graph, node_t *result);
