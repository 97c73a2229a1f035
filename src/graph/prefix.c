#include "graph/prefix.h"

#include <stdlib.h>
#include <string.h>

#include "graph/axis_rules.h"

typedef LIST(const node_t *) node_list_t;

struct prefix {
    const graph_t *whole;
    const source_list_t *cut;
    int64_t frames;
    /* For each node so far, the whole ones of which it is a prefix. */
    LIST(node_list_t) wholes;
};

graph_t *graph_create_prefix(const graph_t *whole, const source_list_t *cut, int64_t frames)
{
    graph_t *graph = graph_create();
    graph->prefix = NEW(struct prefix, 1);
    *graph->prefix = (struct prefix){.whole = whole, .cut = cut, .frames = frames};
    for (int64_t i = 0; i < whole->described.count; i++) /* which saves opening the files */
        PUSH(graph->described, whole->described.items[i]);
    return graph;
}

void prefix_free(graph_t *graph)
{
    for (int64_t i = 0; i < graph->prefix->wholes.count; i++)
        free((void *)graph->prefix->wholes.items[i].items);
    free(graph->prefix->wholes.items);
    free(graph->prefix);
}

bool prefix_cuts(const graph_t *graph, const source_t *source)
{
    for (int64_t i = 0; i < graph->prefix->cut->count; i++)
        if (graph->prefix->cut->items[i] == source)
            return true;
    return false;
}

shape_t prefix_input_shape(const graph_t *graph, const source_t *source)
{
    shape_t shape = source_info(source)->shape;
    if (prefix_cuts(graph, source))
        shape.extent[0] = graph->prefix->frames;
    return shape;
}

static bool is_prefix(const graph_t *graph, const node_t *node, const node_t *whole)
{
    const node_list_t *wholes = &graph->prefix->wholes.items[node->id];
    for (int64_t i = 0; i < wholes->count; i++)
        if (wholes->items[i] == whole)
            return true;
    return false;
}

static bool fits_within(const shape_t *shape, const shape_t *other)
{
    bool fits = shape->rank == other->rank;
    for (int axis = 0; axis < shape->rank && fits; axis++)
        fits = shape->extent[axis] <= other->extent[axis];
    return fits;
}

/* Within the corner `shape`. An axis of extent 1 has no step that matters. */
static bool maps_agree(const axis_map_t *a, const axis_map_t *b, const shape_t *shape)
{
    bool agree = memcmp(a->offset, b->offset, sizeof a->offset) == 0;
    for (int axis = 0; axis < shape->rank && agree; axis++)
        agree = shape->extent[axis] == 1 ||
                (a->target[axis] == b->target[axis] && a->step[axis] == b->step[axis]);
    return agree;
}

/* Whether the node is a view that leaves the corner `shape` of its operand as it is. */
static bool keeps_corner(const node_t *node, const shape_t *shape)
{
    if (node->kind != NODE_VIEW || node->operand[0]->shape.rank != shape->rank)
        return false;
    const axis_map_t identity = map_identity(shape->rank);
    return maps_agree(&node->map, &identity, shape);
}

static const void *literal_data(const graph_t *graph, const node_t *node)
{
    for (int64_t i = 0; i < graph->literals.count; i++)
        if (graph->literals.items[i].node == node)
            return graph->literals.items[i].data;
    return NULL;
}

static bool source_is_prefix(const graph_t *graph, const node_t *node, const node_t *whole)
{
    if (node->is_input || whole->is_input)
        return node->source == whole->source;
    shape_t longer = node->shape;
    longer.extent[0] = whole->shape.extent[0];
    const void *data = literal_data(graph, node), *all = literal_data(graph->prefix->whole, whole);
    return data && all && shape_equal(&longer, &whole->shape) &&
           memcmp(data, all, (size_t)node_bytes(node)) == 0;
}

/* Whether both do the same to operands that are prefixes. */
static bool are_alike(const graph_t *graph, const node_t *node, const node_t *whole)
{
    if (node->kind != whole->kind || node->op != whole->op || node->dtype != whole->dtype)
        return false;
    for (int k = 0; k < MAX_OPERANDS; k++)
        if (!node->operand[k] != !whole->operand[k] ||
            (node->operand[k] && !is_prefix(graph, node->operand[k], whole->operand[k])))
            return false;
    /* Their numbers name messages and coordinates, which change no value. */
    if (node->kind == NODE_CHECK || node->kind == NODE_GROUPED)
        return true;
    return node->window_op == whole->window_op && node->axis == whole->axis &&
           node->dependents == whole->dependents && node->axes == whole->axes &&
           node->number == whole->number &&
           memcmp(node->size, whole->size, sizeof node->size) == 0 &&
           (!node->call || same_call(node->call, whole->call));
}

/* Whether the node's elements do not depend on where that axis of operand k ends. */
static bool ignores_end(const node_t *node, int k, int operand_axis)
{
    if (node->kind == NODE_VIEW || (node->kind == NODE_WINDOW && k == 0))
        return true;
    for (int axis = 0; axis < node->shape.rank; axis++) {
        const axis_rule_t rule = node_axis_rule(node, k, axis);
        if (rule.axis == operand_axis &&
            (rule.relation == AXIS_SAME || rule.relation == AXIS_MERGED ||
             rule.relation == AXIS_PICKED))
            return true;
    }
    return false;
}

/* The operands of `node` have been matched, as has `node` with the nodes before `whole`. */
static bool prove_prefix(const graph_t *graph, const node_t *node, const node_t *whole)
{
    if (node->dtype != whole->dtype || !fits_within(&node->shape, &whole->shape))
        return false;
    /* A slice such as x[:100] may take everything in one graph, and so have no node there. */
    if ((keeps_corner(whole, &node->shape) && is_prefix(graph, node, whole->operand[0])) ||
        (keeps_corner(node, &node->shape) && is_prefix(graph, node->operand[0], whole)))
        return true;
    if (!are_alike(graph, node, whole))
        return false;
    if (node->kind == NODE_SOURCE)
        return source_is_prefix(graph, node, whole);
    if (node->kind == NODE_VIEW && !maps_agree(&node->map, &whole->map, &node->shape))
        return false;
    for (int k = 0; k < MAX_OPERANDS; k++)
        for (int axis = 0; node->operand[k] && axis < node->operand[k]->shape.rank; axis++)
            if (node->operand[k]->shape.extent[axis] != whole->operand[k]->shape.extent[axis] &&
                !(ignores_end(node, k, axis) && ignores_end(whole, k, axis)))
                return false;
    return true;
}

static void match_new_nodes(graph_t *graph)
{
    struct prefix *prefix = graph->prefix;
    while (prefix->wholes.count < graph->nodes.count) {
        const node_t *node = graph->nodes.items[prefix->wholes.count];
        PUSH(prefix->wholes, (node_list_t){0});
        for (int64_t i = 0; i < prefix->whole->nodes.count; i++)
            if (prove_prefix(graph, node, prefix->whole->nodes.items[i]))
                PUSH(prefix->wholes.items[node->id], prefix->whole->nodes.items[i]);
    }
}

bool prefix_is_done(graph_t *graph, const node_t *node, const node_t *whole, const shape_t *done)
{
    match_new_nodes(graph);
    if (whole->kind != NODE_REDUCE)
        return is_prefix(graph, node, whole) && fits_within(&node->shape, done);
    bool is_done = are_alike(graph, node, whole) && fits_within(&node->operand[0]->shape, done);
    for (int axis = 0; axis < done->rank && is_done; axis++)
        is_done = !has_axis(node->axes, axis) ||
                  (node->operand[0]->shape.extent[axis] == done->extent[axis] &&
                   node->shape.extent[axis] == whole->shape.extent[axis]);
    return is_done;
}

const node_t *prefix_whole_terms(graph_t *graph, const node_t *terms, uint32_t axes)
{
    match_new_nodes(graph);
    const node_list_t *wholes = &graph->prefix->wholes.items[terms->id];
    const node_t *least = NULL;
    for (int64_t i = 0; i < wholes->count; i++)
        if ((wholes->items[i]->summed_axes & axes) == axes &&
            (!least || node_bytes(wholes->items[i]) < node_bytes(least)))
            least = wholes->items[i];
    return least ? least : terms;
}
