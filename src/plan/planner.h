/* Shared among the files that make a plan. */
#pragma once

#include "plan/plan.h"
#include "plan/provenance.h"

typedef struct {
    const graph_t *graph;
    intermediates_t *intermediates;
    const limits_t *limits;
    const output_request_t *requests;
    int64_t request_count;
    provenances_t provenances;
    int64_t decisions; /* to materialize a node, so far */
} planner_t;

typedef LIST(node_t *) nodes_t;

/* The passes for the requests. It keeps the decisions made so far, and adds those that it needs. */
status_t plan_passes(planner_t *planner, plan_t *plan, diag_t *diag);

sink_t sink_to_materialize(node_t *node, source_location_t place);

/* Materializes what must be whole before `node` can be computed: reductions along the streamed
 * axis, and what picked rows need. `visited` has a flag for every node. */
void materialize_by_rule(planner_t *planner, node_t *node, bool *visited);
void materialize_node(planner_t *planner, node_t *node);
/* Takes back the latest decision, which was for this node. */
void materialize_undo(planner_t *planner, node_t *node);

/* A call without loop axes that takes long, such as eigh of a matrix. Every pass that reads it
 * would otherwise repeat it. */
bool is_dear_single_call(const node_t *node);
/* A reduction of the many blocks of a matrix product to a result that is small beside its operands.
 * As a sink it lets ranks and checkpoints divide the summed axis, where tiles of it would be few.
 */
bool sums_long_product(const node_t *node, bool along_streamed_axis);

/* Between the worst buffer of a pass that came out like this and its sink, something needs more at
 * once than a batch can hold. These materialize one more node so that it can do better, or return
 * false: the first a reduction or another small result, the second something as large as the input.
 */
bool materialize_reduction(planner_t *planner, const pass_t *pass, tiling_t tiling);
bool spill_copy(planner_t *planner, const pass_t *pass, tiling_t tiling);

/* If a batch takes too much of some array, because steps need different axes whole or chunks are
 * decoded again and again: materializes the smallest node that ends this. Otherwise returns false.
 */
bool materialize_cheapest(planner_t *planner, const pass_t *pass, tiling_t tiling);
bool pass_has_calls(const pass_t *pass);

/* Where one of the passes, each with one sink, reads or writes an array in short runs: materializes
 * that array with blocks, if the passes then cost less. */
void store_in_blocks(planner_t *planner, const plan_t *alone);

/* Materializes values that several passes of the plan compute, where that saves time. Returns
 * whether it has, so that the plan is out of date. */
bool keep_costly_values(planner_t *planner, const plan_t *plan);
/* Takes that back for those that are not ready: the next plan may need them only once. */
void forget_costly_values(planner_t *planner);

static inline bool sink_keeps_costly(intermediates_t *intermediates, const sink_t *sink)
{
    return sink->kind == SINK_INTERMEDIATE && intermediate_of(intermediates, sink->node)->is_costly;
}

/* The buffer that is most to blame for a pass that came out like this. */
const buffer_t *worst_buffer(const pass_t *pass, tiling_t tiling);

/* Tiles the pass within the soft limits, or else beyond them. Returns false if neither fits. */
bool tile_at_any_cost(planner_t *planner, pass_t *pass);

/* A pass for one sink, not yet tiled. */
pass_t pass_for_sink(planner_t *planner, sink_t sink);

typedef LIST(pass_t *) passes_t;

/* Moves into `pass` the sinks of those of the others with which it reads less than they do apart,
 * and frees these. It reuses the list. With `in_groups` it tries many at once, which takes about
 * linear time. */
void pass_absorb(planner_t *planner, pass_t *pass, passes_t *others, bool in_groups);
/* The same for passes that read the costly values which `pass` keeps, and await nothing else. In
 * `pass` their sinks take those values from the batch. */
void pass_absorb_readers(planner_t *planner, pass_t *pass, const passes_t *readers);
