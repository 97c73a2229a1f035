/* Which nodes end a pass. */
#include "graph/calls.h"
#include "graph/packing.h"
#include "plan/planner.h"

enum { SMALL_ARRAY = 1 << 20, LARGEST_ON_EVERY_RANK = 64 << 20 };

void materialize_node(planner_t *planner, node_t *node)
{
    intermediates_t *intermediates = planner->intermediates;
    if (intermediate_holder(intermediates, node))
        return;
    intermediate_t *intermediate = intermediate_of(intermediates, node);
    const int64_t bytes = intermediate_bytes(node), host = planner->limits->host_memory;
    intermediate->wanted = true;
    intermediate->is_large =
        node->kind != NODE_REDUCE && (bytes > min64(LARGEST_ON_EVERY_RANK, host / 16) ||
                                      intermediates->memory_bytes + bytes > host / 4);
    intermediates->memory_bytes += intermediate->is_large ? 0 : bytes;
    planner->decisions++;
    provenances_forget(&planner->provenances, node);
}

void materialize_undo(planner_t *planner, node_t *node)
{
    intermediate_t *intermediate = intermediate_of(planner->intermediates, node);
    planner->intermediates->memory_bytes -= intermediate->is_large ? 0 : intermediate_bytes(node);
    intermediate->wanted = intermediate->is_large = false;
    planner->decisions--;
    provenances_forget(&planner->provenances, node);
}

/* The state lives on the device during its pass, and in host memory from then on. */
static bool state_fits(const planner_t *planner, const node_t *node, int64_t host, int64_t device)
{
    const int64_t bytes = intermediate_bytes(node);
    return bytes <= device / 2 && bytes <= host / (planner->limits->shares_host_memory ? 3 : 2) &&
           planner->intermediates->memory_bytes + bytes <= planner->limits->host_memory / 3;
}

static bool reduces_streamed_axis(planner_t *planner, node_t *node)
{
    const provenance_t provenance = provenance_of_work(&planner->provenances, node);
    int order[MAX_RANK];
    return (primary_is_input(provenance.primary) || node_bytes(node->operand[0]) > SMALL_ARRAY) &&
           provenance_order(&provenance, &node->operand[0]->shape, order) > 0 &&
           has_axis(node->axes, order[0]);
}

/* As with the members of an ensemble: the state would be as large as the input, and the chunks let
 * a batch take all terms for a small part of the result. */
static bool is_better_tile_by_tile(planner_t *planner, node_t *node)
{
    enum { LARGE_RESULT = 1 << 18, FEW_TERMS = 128, MANY_CHUNKS = 8 };
    const node_t *primary = provenance_of_work(&planner->provenances, node).primary;
    const int64_t results = shape_count(&node->shape),
                  terms = shape_count(&node->operand[0]->shape) / results;
    if (node->operand[1] || results < LARGE_RESULT || terms > FEW_TERMS || !primary ||
        !primary->is_input)
        return false;
    const source_info_t *info = source_info(primary->source);
    return !info->whole_chunks || shape_count(&info->chunk) <= results / MANY_CHUNKS;
}

static bool is_better_as_sink(planner_t *planner, node_t *reduction)
{
    const limits_t *limits = planner->limits;
    if (!state_fits(planner, reduction, limits->host_soft_limit, limits->device_soft_limit))
        return false;
    const bool streams = reduces_streamed_axis(planner, reduction);
    if (folds_groups(reduction))
        return sums_long_product(reduction, streams);
    return streams && (limits->is_live || !is_better_tile_by_tile(planner, reduction));
}

void materialize_by_rule(planner_t *planner, node_t *node, bool *visited)
{
    if (visited[node->id] || intermediate_of(planner->intermediates, node)->ready)
        return;
    visited[node->id] = true;
    for (int k = 0; k < MAX_OPERANDS; k++)
        if (node->operand[k] && (node->kind != NODE_PACKED || k == PACKING_CALL))
            materialize_by_rule(planner, node->operand[k], visited);
    if (node->kind == NODE_NONZERO || node->kind == NODE_PACKED || node->should_materialize ||
        is_dear_single_call(node) ||
        (node->kind == NODE_REDUCE && is_better_as_sink(planner, node)))
        materialize_node(planner, node);
    for (int k = 0; k < 2 && (node->kind == NODE_TAKE || node->kind == NODE_NONZERO); k++)
        if (node->operand[k] &&
            (node->operand[k]->kind != NODE_SOURCE || node->kind == NODE_NONZERO))
            materialize_node(planner, node->operand[k]);
    /* The host reads a condition and a list of rows. */
    if (node->kind == NODE_TAKE || node->kind == NODE_NONZERO)
        intermediate_of(planner->intermediates, node->operand[node->kind == NODE_TAKE ? 1 : 0])
            ->needs_file = true;
}

static double blame(const buffer_t *buffer, tiling_t tiling)
{
    if (tiling == TILING_TOO_LARGE)
        return (double)buffer->bytes + (double)buffer->compressed.bytes +
               (double)buffer->operator_workspace;
    return buffer->role == BUFFER_LOADED ? buffer->cost : 0;
}

const buffer_t *worst_buffer(const pass_t *pass, tiling_t tiling)
{
    const buffer_t *worst = pass->buffers.items;
    for (int64_t i = 1; i < pass->buffers.count; i++)
        if (blame(&pass->buffers.items[i], tiling) > blame(worst, tiling))
            worst = &pass->buffers.items[i];
    return worst;
}

static bool materialize_if_new(planner_t *planner, node_t *node)
{
    const int64_t before = planner->decisions;
    if (node)
        materialize_node(planner, node);
    return planner->decisions > before;
}

/* Padding can only be computed for the windows that ask for it. */
static node_t *materializable_value(const buffer_t *buffer)
{
    return buffer->role == BUFFER_COMPUTED && buffer->node->kind != NODE_REDUCE &&
                   !buffer->node->is_padded && !buffer->unread
               ? buffer->node
               : NULL;
}

bool materialize_reduction(planner_t *planner, const pass_t *pass, tiling_t tiling)
{
    const buffer_t *worst = worst_buffer(pass, tiling), *buffers = pass->buffers.items;
    const limits_t *limits = planner->limits;
    for (const buffer_t *it = worst; it->consumer != NO_BUFFER; it = &buffers[it->consumer])
        if (it->node->kind == NODE_REDUCE &&
            state_fits(planner, it->node, limits->host_memory, limits->device_memory) &&
            materialize_if_new(planner, it->node))
            return true;
    for (const buffer_t *it = worst; it->consumer != NO_BUFFER; it = &buffers[it->consumer])
        if (2 * shape_count(&it->node->shape) <= shape_count(&pass->sinks.items[0].space->shape) &&
            materialize_if_new(planner, materializable_value(it)))
            return true;
    return false;
}

bool spill_copy(planner_t *planner, const pass_t *pass, tiling_t tiling)
{
    const buffer_t *worst = worst_buffer(pass, tiling), *buffers = pass->buffers.items;
    /* Once a reshaped array is written out, its axes are real ones. */
    for (const buffer_t *it = worst; it->consumer != NO_BUFFER; it = &buffers[it->consumer])
        if (materialize_if_new(planner, it->node->kind == NODE_MERGE ? it->node : NULL) ||
            (it->split && node_bytes(it->split) <= 2 * node_bytes(it->node) &&
             materialize_if_new(planner, it->split)))
            return true;
    /* Of a decoded input, any part can be read alone. */
    const bool copies_picked_rows =
        worst->rows && (places_among(worst->rows) || take_reads_original(worst->node));
    if (worst->decoding_cost > 0 && (tiling == TILING_WASTEFUL || worst->compressed.bytes) &&
        materialize_if_new(planner, copies_picked_rows ? worst->node : worst->from))
        return true;
    if (tiling != TILING_TOO_LARGE)
        return false;
    /* Two steps that each need another axis whole may fit one at a time. */
    if (!pass_has_calls(pass) && materialize_cheapest(planner, pass, tiling))
        return true;
    for (const buffer_t *it = worst; it->consumer != NO_BUFFER; it = &buffers[it->consumer]) {
        node_t *node = it->field;
        if (!node && it != worst)
            node = materializable_value(it);
        if (materialize_if_new(planner, node))
            return true;
    }
    /* What reads an operator's result may need whole frames, where the operator must cut them. */
    if (call_has_outer_core_axis(worst->node))
        return materialize_if_new(planner, materializable_value(worst));
    return false;
}
