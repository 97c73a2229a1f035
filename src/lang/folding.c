/* Evaluates nodes at lists of places, a few thousand at a time, with the CPU back end's loops. So
 * only the inputs and the result are ever whole in memory. */
#include "lang/folding.h"

#include <stdlib.h>
#include <string.h>

#include "base/box.h"
#include "io/input/reading.h"
#include "kernels/cpu/loops.h"

enum { PIECE = 2048, MOST_EVALUATIONS = 1 << 20, MOST_DEPTH = 200 };

typedef struct {
    const node_t *node;
    char *values;
} known_t;

typedef LIST(known_t) known_list_t;

typedef struct {
    const loops_t *const *loops;
    known_list_t whole; /* sources, the places of conditions, and reductions */
    int64_t evaluations;
} folder_t;

/* Row-major places in nodes of one shape, and what has been computed there. */
typedef struct {
    int64_t count;
    int64_t *place;
    known_list_t known;
} points_t;

static const char *find_known(const known_list_t *list, const node_t *node)
{
    for (int64_t i = list->count - 1; i >= 0; i--)
        if (list->items[i].node == node)
            return list->items[i].values;
    return NULL;
}

static void free_known(known_list_t *list)
{
    for (int64_t i = 0; i < list->count; i++)
        free(list->items[i].values);
    free(list->items);
}

static const char *values_at(folder_t *folder, const node_t *node, points_t *points);

/* Takes over `place`. */
static bool fetch(folder_t *folder, const node_t *node, int64_t *place, int64_t count, char *out)
{
    points_t points = {.count = count, .place = place};
    const char *values = values_at(folder, node, &points);
    if (values)
        memcpy(out, values, (size_t)(count * dtype_size(node->dtype)));
    free_known(&points.known);
    free(place);
    return values != NULL;
}

static char *evaluate_whole(folder_t *folder, const node_t *node)
{
    const int64_t total = shape_count(&node->shape), size = dtype_size(node->dtype);
    if (total > MOST_FOLDED_ELEMENTS)
        return NULL;
    char *values = NEW(char, max64(total, 1) * size);
    for (int64_t first = 0; first < total; first += PIECE) {
        const int64_t count = min64(PIECE, total - first);
        int64_t *place = NEW(int64_t, count);
        folder->loops[DTYPE_INT64]->count_up(count, place, first, 1);
        if (!fetch(folder, node, place, count, values + first * size)) {
            free(values);
            return NULL;
        }
    }
    return values;
}

static char *read_whole(const node_t *node)
{
    if (shape_count(&node->shape) > MOST_FOLDED_ELEMENTS)
        return NULL;
    const selection_t all = {.box = box_whole(&node->shape)};
    char *values = NEW(char, node_bytes(node));
    reading_t *reading = reading_create();
    codec_scratch_t *scratch = codec_scratch_create();
    diag_t unreported = {0}; /* the run meets the same fault */
    if (source_index(node->source, &unreported) != STATUS_OK ||
        reading_plan(reading, node->source, &all, values, &unreported) != STATUS_OK ||
        reading_run(reading, scratch, &unreported) != STATUS_OK) {
        free(values);
        values = NULL;
    }
    codec_scratch_destroy(&scratch);
    reading_destroy(&reading);
    return values;
}

static char *true_places(folder_t *folder, const node_t *node)
{
    const node_t *condition = node->operand[0];
    char *keep =
        condition->selected == node->shape.extent[0] ? evaluate_whole(folder, condition) : NULL;
    if (!keep)
        return NULL;
    int64_t *places = NEW(int64_t, condition->selected), found = 0;
    for (int64_t i = 0; i < condition->shape.extent[0] && found < condition->selected; i++)
        if (keep[i])
            places[found++] = i;
    free(keep);
    return (char *)places;
}

/* Of integers to one number, such as the first year. */
static char *reduce_whole(folder_t *folder, const node_t *node)
{
    if (node->operand[1] || node->dependents || shape_count(&node->shape) != 1)
        return NULL;
    char *terms = evaluate_whole(folder, node->operand[0]);
    for (int64_t count = shape_count(&node->operand[0]->shape); terms && count > 1;
         count -= count / 2)
        folder->loops[node->dtype]->op[node->op](
            count / 2, terms, terms, terms + (count - count / 2) * dtype_size(node->dtype), terms);
    return terms;
}

static bool look_up(folder_t *folder, const node_t *node, const points_t *points, char *out)
{
    const char *whole = find_known(&folder->whole, node);
    if (!whole) {
        char *values = NULL;
        if (node->kind == NODE_SOURCE)
            values = read_whole(node);
        else if (node->kind == NODE_NONZERO)
            values = true_places(folder, node);
        else
            values = reduce_whole(folder, node);
        if (!values)
            return false;
        PUSH(folder->whole, (known_t){.node = node, .values = values});
        whole = values;
    }
    folder->loops[node->dtype]->gather(points->count, out, whole, 0, points->place);
    return true;
}

/* The index along one axis at each of the points. */
static int64_t *indices_along(const node_t *node, const points_t *points, int axis)
{
    int64_t stride[MAX_RANK], *index = NEW(int64_t, points->count);
    shape_strides(&node->shape, stride);
    for (int64_t i = 0; i < points->count; i++)
        index[i] = points->place[i] / stride[axis] % node->shape.extent[axis];
    return index;
}

/* From an operand that has the node's extents, but for `axis`, along which `index` applies. */
static bool fetch_along(folder_t *folder, const node_t *node, const points_t *points,
                        const node_t *operand, const int64_t *index, char *out)
{
    int64_t stride[MAX_RANK], *place = NEW(int64_t, points->count);
    shape_strides(&node->shape, stride);
    const int64_t inner = stride[node->axis], extent = operand->shape.extent[node->axis];
    for (int64_t i = 0; i < points->count; i++) {
        const int64_t outer = points->place[i] / inner / node->shape.extent[node->axis];
        place[i] = (outer * extent + max64(0, min64(index[i], extent - 1))) * inner +
                   points->place[i] % inner;
    }
    return fetch(folder, operand, place, points->count, out);
}

static bool evaluate_view(folder_t *folder, const node_t *view, const points_t *points, char *out)
{
    const node_t *operand = view->operand[0];
    int64_t stride[MAX_RANK], *place = NEW(int64_t, points->count), first = 0;
    shape_strides(&operand->shape, stride);
    for (int axis = 0; axis < operand->shape.rank; axis++)
        first += view->map.offset[axis] * stride[axis];
    for (int64_t i = 0; i < points->count; i++) {
        place[i] = first;
        for (int64_t axis = view->shape.rank - 1, rest = points->place[i]; axis >= 0; axis--) {
            if (view->map.target[axis] != NO_AXIS)
                place[i] += rest % view->shape.extent[axis] * view->map.step[axis] *
                            stride[view->map.target[axis]];
            rest /= view->shape.extent[axis];
        }
    }
    return fetch(folder, operand, place, points->count, out);
}

static bool evaluate_take(folder_t *folder, const node_t *node, const points_t *points, char *out)
{
    int64_t *rows = NEW(int64_t, points->count);
    const bool done = fetch(folder, node->operand[1], indices_along(node, points, node->axis),
                            points->count, (char *)rows) &&
                      fetch_along(folder, node, points, node->operand[0], rows, out);
    free(rows);
    return done;
}

/* Both operands give a value at each point: their nearest, if they do not have it. */
static bool evaluate_join(folder_t *folder, const node_t *node, const points_t *points, char *out)
{
    const int64_t size = dtype_size(node->dtype),
                  boundary = node->operand[0]->shape.extent[node->axis];
    int64_t *index = indices_along(node, points, node->axis);
    char *second = NEW(char, points->count *size);
    bool done = fetch_along(folder, node, points, node->operand[0], index, out);
    for (int64_t i = 0; i < points->count; i++)
        index[i] -= boundary;
    if (done && node->operand[1])
        done = fetch_along(folder, node, points, node->operand[1], index, second);
    for (int64_t i = 0; i < points->count; i++)
        if (index[i] >= 0)
            memcpy(out + i * size, second + i * size, (size_t)size);
    free(second);
    free(index);
    return done;
}

static bool evaluate_elementwise(folder_t *folder, const node_t *node, points_t *points, char *out)
{
    const char *first = values_at(folder, node->operand[0], points), *in[] = {first, first, first};
    for (int k = 1; k < 3 && first && in[k - 1] && node->operand[k]; k++)
        in[k] = values_at(folder, node->operand[k], points);
    if (!in[0] || !in[1] || !in[2])
        return false;
    const bool selects = node->kind == NODE_OP && node->op == OP_WHERE;
    const loops_t *loops = folder->loops[selects ? node->dtype : node->operand[0]->dtype];
    if (node->kind == NODE_OP || node->kind == NODE_CAST) {
        const loop_t loop = node->kind == NODE_OP ? loops->op[node->op] : loops->cast[node->dtype];
        if (loop)
            loop(points->count, out, in[0], in[1], in[2]);
        return loop != NULL;
    }
    memcpy(out, in[0], (size_t)(points->count * dtype_size(node->dtype)));
    return node->kind != NODE_CHECK || !memchr(in[1], 0, (size_t)points->count);
}

static bool evaluate(folder_t *folder, const node_t *node, points_t *points, char *out)
{
    const int64_t size = dtype_size(node->dtype);
    switch (node->kind) {
    case NODE_CONSTANT: /* the host is little-endian */
        for (int64_t i = 0; i < points->count; i++)
            memcpy(out + i * size, &node->number, (size_t)size);
        return true;
    case NODE_INDEX:
        memcpy(out, points->place, (size_t)(points->count * size));
        return true;
    case NODE_SOURCE:
    case NODE_NONZERO:
        return look_up(folder, node, points, out);
    case NODE_FIELD:
        return look_up(folder, node->operand[0], points, out);
    case NODE_VIEW:
        return evaluate_view(folder, node, points, out);
    case NODE_TAKE:
        return evaluate_take(folder, node, points, out);
    case NODE_GATHER: {
        const int64_t *index = (const int64_t *)values_at(folder, node->operand[1], points);
        return index && fetch_along(folder, node, points, node->operand[0], index, out);
    }
    case NODE_CONCATENATE:
        return evaluate_join(folder, node, points, out);
    case NODE_MERGE:
    case NODE_GROUPED: {
        const char *values = values_at(folder, node->operand[0], points);
        return values && memcpy(out, values, (size_t)(points->count * size));
    }
    case NODE_OP:
    case NODE_CAST:
    case NODE_BITCAST:
    case NODE_CHECK:
        return evaluate_elementwise(folder, node, points, out);
    default:
        return false;
    }
}

static const char *values_at(folder_t *folder, const node_t *node, points_t *points)
{
    const char *known = find_known(&points->known, node);
    if (known)
        return known;
    /* Shifted views of one node are evaluated separately, so chains of them multiply the work. */
    if (++folder->evaluations > MOST_EVALUATIONS || dtype_is_complex(node->dtype))
        return NULL;
    char *values = NEW(char, points->count *dtype_size(node->dtype));
    if (!evaluate(folder, node, points, values)) {
        free(values);
        return NULL;
    }
    PUSH(points->known, (known_t){.node = node, .values = values});
    return values;
}

const void *fold_constant(graph_t *graph, node_t *node)
{
    if (node->folded || node->depth > MOST_DEPTH)
        return node->folded;
    folder_t folder = {.loops = loops_choose()};
    char *values = evaluate_whole(&folder, node);
    free_known(&folder.whole);
    if (values)
        PUSH(graph->memory, values);
    node->folded = values;
    return values;
}
