#include "graph/graph.h"

#include <stdlib.h>
#include <string.h>

#include "graph/prefix.h"
#include "kernels/ir/scalar.h"

axis_map_t map_identity(int rank)
{
    axis_map_t map = {0};
    for (int axis = 0; axis < rank; axis++) {
        map.target[axis] = axis;
        map.step[axis] = 1;
    }
    return map;
}

axis_map_t map_compose(const axis_map_t *outer, int rank, const axis_map_t *inner)
{
    axis_map_t map = {0};
    memcpy(map.offset, inner->offset, sizeof map.offset);
    for (int middle = 0; middle < MAX_RANK; middle++)
        if (inner->step[middle])
            map.offset[inner->target[middle]] += outer->offset[middle] * inner->step[middle];
    for (int axis = 0; axis < rank; axis++) {
        const int middle = outer->target[axis];
        map.target[axis] = middle == NO_AXIS ? NO_AXIS : inner->target[middle];
        map.step[axis] = middle == NO_AXIS ? 0 : outer->step[axis] * inner->step[middle];
    }
    return map;
}

bool map_equal(const axis_map_t *a, const axis_map_t *b)
{
    return memcmp(a->target, b->target, sizeof a->target) == 0 &&
           memcmp(a->step, b->step, sizeof a->step) == 0 &&
           memcmp(a->offset, b->offset, sizeof a->offset) == 0;
}

graph_t *graph_create(void)
{
    return NEW(graph_t, 1);
}

void graph_destroy(graph_t **handle)
{
    graph_t *graph = *handle;
    if (!graph)
        return;
    for (int64_t i = 0; i < graph->literals.count; i++)
        source_close(&graph->literals.items[i].node->source);
    for (int64_t i = 0; i < graph->checks.count; i++)
        free(graph->checks.items[i]);
    for (int64_t i = 0; i < graph->memory.count; i++)
        free(graph->memory.items[i]);
    if (graph->prefix)
        prefix_free(graph);
    free(graph->literals.items);
    free(graph->checks.items);
    free(graph->memory.items);
    free((void *)graph->groupings.items);
    free(graph->described.items);
    free(graph->nodes.items);
    free((void *)graph->buckets);
    free(graph);
    *handle = NULL;
}

void *graph_allocate(graph_t *graph, int64_t count, size_t size)
{
    void *memory = mem_zeroed(count, size);
    PUSH(graph->memory, memory);
    return memory;
}

/* The numbers count down. The status word keeps the largest, which is then the earliest check that
 * failed, and not one that failed because of it. */
enum { FIRST_CHECK = 1 << 30 };

const char *graph_check_message(const graph_t *graph, int64_t number)
{
    const int64_t index = FIRST_CHECK - number;
    return index >= 0 && index < graph->checks.count ? graph->checks.items[index] : NULL;
}

int64_t graph_check(graph_t *graph, const char *message)
{
    for (int64_t i = 0; i < graph->checks.count; i++)
        if (strcmp(graph->checks.items[i], message) == 0)
            return FIRST_CHECK - i;
    PUSH(graph->checks, mem_string(message));
    return FIRST_CHECK - (graph->checks.count - 1);
}

int64_t graph_check_here(graph_t *graph, const char *message)
{
    diag_t located = {0};
    diag_record(&located, STATUS_FAILED, "%s", message);
    if (graph->place.expression)
        expression_locate(graph->place.expression, graph->place.offset, &located);
    return graph_check(graph, located.message);
}

node_attributes_t node_attributes(const node_t *node)
{
    node_attributes_t list = {.count = 8,
                              .word = {node->kind, node->dtype, node->op, node->window_op,
                                       node->axis, node->dependents, node->axes, node->number}};
    for (int axis = 0; axis < node->shape.rank; axis++) {
        list.word[list.count++] = node->shape.extent[axis];
        list.word[list.count++] = node->size[axis];
        list.word[list.count++] = node->map.target[axis];
        list.word[list.count++] = node->map.step[axis];
    }
    for (int axis = 0; axis < MAX_RANK && node->kind == NODE_VIEW; axis++)
        list.word[list.count++] = node->map.offset[axis];
    return list;
}

/* A step of Fibonacci hashing. */
static uint64_t mix(uint64_t hash, int64_t value)
{
    hash = (hash ^ (uint64_t)value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static uint64_t hash_node(const node_t *node)
{
    const node_attributes_t attributes = node_attributes(node);
    uint64_t hash = (uintptr_t)node->source; /* it only chooses the bucket, so ranks may differ */
    for (int64_t i = 0; i < attributes.count; i++)
        hash = mix(hash, attributes.word[i]);
    for (int i = 0; i < MAX_OPERANDS; i++)
        hash = mix(hash, node->operand[i] ? node->operand[i]->id : -1);
    return hash;
}

bool same_call(const operator_call_t *a, const operator_call_t *b)
{
    if (a->op != b->op || a->axes != b->axes || a->parameter_bytes != b->parameter_bytes)
        return false;
    if (a->name && strcmp(a->name, b->name) != 0)
        return false;
    return a->parameter_bytes == 0 ||
           memcmp(a->parameters, b->parameters, (size_t)a->parameter_bytes) == 0;
}

static bool same_node(const node_t *a, const node_t *b)
{
    if (a->source != b->source || memcmp(a->operand, b->operand, sizeof a->operand) != 0)
        return false;
    const node_attributes_t first = node_attributes(a), second = node_attributes(b);
    return memcmp(&first, &second, sizeof first) == 0 &&
           (!a->call || !b->call || same_call(a->call, b->call));
}

static node_t *origin_of(node_t *node)
{
    node_t *const *operand = node->operand;
    if (node->kind == NODE_CONCATENATE)
        return !operand[1] || operand[1]->origin == operand[0]->origin ? operand[0]->origin : node;
    const bool moves = node->kind == NODE_VIEW || node->kind == NODE_TAKE ||
                       node->kind == NODE_MERGE || node->kind == NODE_GATHER ||
                       (node->kind == NODE_PACKED && operand[1]);
    return moves ? operand[0]->origin : node;
}

static node_t **bucket_of(const graph_t *graph, uint64_t hash)
{
    return &graph->buckets[hash & (uint64_t)(graph->bucket_count - 1)];
}

static void add_buckets(graph_t *graph)
{
    free((void *)graph->buckets);
    graph->bucket_count = max64(1024, 4 * graph->bucket_count);
    graph->buckets = NEW(node_t *, graph->bucket_count);
    for (int64_t i = 0; i < graph->nodes.count; i++) {
        node_t *node = graph->nodes.items[i];
        node->next_in_bucket = *bucket_of(graph, node->hash);
        *bucket_of(graph, node->hash) = node;
    }
}

node_t *graph_intern(graph_t *graph, const node_t *pattern)
{
    /* An empty input keeps its node, because its attributes still matter. */
    if (shape_count(&pattern->shape) == 0 && pattern->kind != NODE_CONSTANT &&
        pattern->kind != NODE_SOURCE)
        return graph_constant(graph, pattern->dtype, &pattern->shape, 0);
    if (graph->nodes.count == graph->bucket_count)
        add_buckets(graph);
    const uint64_t hash = hash_node(pattern);
    node_t **bucket = bucket_of(graph, hash);
    for (node_t *node = *bucket; node; node = node->next_in_bucket)
        if (node->hash == hash && same_node(node, pattern))
            return node;
    node_t *node = graph_allocate(graph, 1, sizeof *node);
    *node = *pattern;
    node->id = graph->nodes.count;
    node->depth = 0;
    node->is_padded = node->kind == NODE_PAD;
    node->is_concatenated = node->kind == NODE_CONCATENATE && node->operand[1];
    for (int i = 0; i < MAX_OPERANDS; i++) {
        if (!node->operand[i])
            continue;
        node->depth = max64(node->depth, node->operand[i]->depth + 1);
        node->is_padded |= node->kind != NODE_WINDOW && node->operand[i]->is_padded;
        node->is_concatenated |= node->operand[i]->is_concatenated;
    }
    node->place = graph->place;
    node->origin = origin_of(node);
    node->is_input = node->is_sorted = false;
    node->summed_axes = 0;
    node->folded = NULL;
    node->coordinates_from = NULL;
    node->selected = -1;
    node->counts = node->offsets = NULL;
    node->hash = hash;
    node->next_in_bucket = *bucket;
    *bucket = node;
    PUSH(graph->nodes, node);
    return node;
}

static node_t *source_node(graph_t *graph, source_t *source)
{
    const source_info_t *info = source_info(source);
    const shape_t shape = graph->prefix ? prefix_input_shape(graph, source) : info->shape;
    return graph_intern(
        graph,
        &(node_t){.kind = NODE_SOURCE, .dtype = info->dtype, .shape = shape, .source = source});
}

node_t *graph_input(graph_t *graph, source_t *source)
{
    node_t *node = source_node(graph, source);
    node->is_input = true;
    return node;
}

const node_t *graph_largest_input(const graph_t *graph)
{
    const node_t *largest = NULL;
    for (int64_t i = 0; i < graph->nodes.count; i++) {
        const node_t *node = graph->nodes.items[i];
        if (node->is_input && (!largest || node_bytes(node) > node_bytes(largest)))
            largest = node;
    }
    return largest;
}

node_t *graph_literal(graph_t *graph, dtype_t dtype, const shape_t *shape, const void *data)
{
    const int64_t bytes = shape_count(shape) * dtype_size(dtype);
    if (bytes == 0)
        return graph_constant(graph, dtype, shape, 0);
    for (int64_t i = 0; i < graph->literals.count; i++) {
        const literal_t *known = &graph->literals.items[i];
        if (known->node->dtype == dtype && shape_equal(&known->node->shape, shape) &&
            memcmp(known->data, data, (size_t)bytes) == 0)
            return known->node;
    }
    void *copy = memcpy(graph_allocate(graph, bytes, 1), data, (size_t)bytes);
    node_t *node = source_node(graph, source_from_memory(copy, dtype, shape));
    PUSH(graph->literals, (literal_t){.data = copy, .node = node});
    return node;
}

node_t *graph_constant(graph_t *graph, dtype_t dtype, const shape_t *shape, int64_t bits)
{
    return graph_intern(
        graph, &(node_t){.kind = NODE_CONSTANT, .dtype = dtype, .shape = *shape, .number = bits});
}

node_t *graph_arange(graph_t *graph, int64_t count)
{
    return graph_intern(graph, &(node_t){.kind = NODE_INDEX,
                                         .dtype = DTYPE_INT64,
                                         .shape = {.rank = 1, .extent = {count}}});
}

int64_t bits_of_real(dtype_t dtype, double value)
{
    dtype = dtype_component(dtype);
    if (dtype == DTYPE_FLOAT16)
        return half_from_double(value);
    return dtype == DTYPE_FLOAT32 ? f32_to_bits((float)value) : (int64_t)f64_to_bits(value);
}

int64_t bits_of_integer(dtype_t dtype, int64_t value)
{
    return dtype_is_inexact(dtype) ? bits_of_real(dtype, (double)value) : value;
}

int field_count(const node_t *node)
{
    return node->kind == NODE_REDUCE ? 1 + 2 * node->dependents : 1;
}

static bool is_dependent_field(const node_t *node, int field)
{
    for (int dependent = 0; dependent < node->dependents; dependent++)
        if (field == dependent_field(dependent))
            return true;
    return false;
}

dtype_t field_dtype(const node_t *node, int field)
{
    return is_dependent_field(node, field) ? DTYPE_INT64 : node->dtype;
}

op_t field_op(const node_t *node, int field)
{
    if (!is_dependent_field(node, field))
        return node->op;
    return dependents_of(node) == DEPENDENTS_SUM_DIGITS ? OP_ADD : OP_MINIMUM;
}
