/* NumPy's sort, argsort and take_along_axis, and the stripe filter that is made of them. */
#include "lang/order.h"

#include <inttypes.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "graph/windows.h"
#include "kernels/ops/sort/sort.h"

/* The operators take elements of 4 or 8 bytes. */
static node_t *widened(graph_t *graph, node_t *a)
{
    if (dtype_size(a->dtype) >= 4)
        return a;
    if (dtype_is_float(a->dtype))
        return cast(graph, a, DTYPE_FLOAT32);
    return cast(graph, a, dtype_is_signed(a->dtype) ? DTYPE_INT32 : DTYPE_UINT32);
}

enum { SORTED, ORDER }; /* the results of the operator */

static node_t *call_sort(evaluator_t *ev, node_t *a, int axis, bool wants_order, int result)
{
    if (a->shape.extent[axis] > SORT_MAX_LENGTH)
        refuse_shape(ev, "at most %d elements can be sorted together, not %" PRId64,
                     SORT_MAX_LENGTH, a->shape.extent[axis]);
    const sort_parameters_t parameters = {.key_bits = 8 * (int32_t)dtype_size(a->dtype),
                                          .wants_order = wants_order};
    const operator_call_t sort = {.op = operator_find("sort"),
                                  .axes = 1U << axis,
                                  .parameters = &parameters,
                                  .parameter_bytes = sizeof parameters};
    node_t *operand = widened(ev->graph, a);
    return call_operator(ev, sort, &operand, 1, result);
}

node_t *sort_along(evaluator_t *ev, node_t *a, int axis)
{
    return cast(ev->graph, call_sort(ev, a, axis, false, SORTED), a->dtype);
}

node_t *argsort_along(evaluator_t *ev, node_t *a, int axis)
{
    return cast(ev->graph, call_sort(ev, a, axis, true, ORDER), DTYPE_INT64);
}

node_t *checked_indices(evaluator_t *ev, node_t *indices, int64_t extent)
{
    graph_t *graph = ev->graph;
    node_t *index = as_indices(ev, array_value(indices), "indices");
    index = choose(graph, apply_number(graph, OP_LESS, index, 0),
                   apply_number(graph, OP_ADD, index, extent), index);
    const short_string_t message =
        format_short("an index is out of range for a length of %" PRId64, extent);
    return checked(graph, index, in_range(graph, index, 0, extent), message.chars);
}

node_t *gather_along(graph_t *graph, node_t *a, node_t *index, int axis)
{
    shape_t shape = a->shape;
    shape.extent[axis] = 1;
    if (!shape_broadcast(&shape, &index->shape, &shape))
        graph->internal_error = "indices do not broadcast";
    shape_t table_shape = shape;
    table_shape.extent[axis] = a->shape.extent[axis];
    const node_t gather = {
        .kind = NODE_GATHER,
        .dtype = a->dtype,
        .shape = shape,
        .operand = {graph_broadcast(graph, a, &table_shape), graph_broadcast(graph, index, &shape)},
        .axis = axis};
    return graph_intern(graph, &gather);
}

/* Every search takes the same steps, so it has no branches and fuses with its neighbours. */
node_t *count_leading(graph_t *graph, node_t *sorted, int axis, op_t op, node_t *value)
{
    const int64_t length = sorted->shape.extent[axis];
    node_t *count = graph_constant(graph, DTYPE_INT64, &value->shape, 0);
    for (int64_t left = length; left > 0; left /= 2) {
        /* The answer lies between count and count + left. */
        const int64_t step = left - left / 2;
        node_t *probe =
            gather_along(graph, sorted, apply_number(graph, OP_ADD, count, step - 1), axis);
        count = choose(graph, apply(graph, op, probe, value),
                       apply_number(graph, OP_ADD, count, step), count);
    }
    return count;
}

/* NumPy's `axis` of these functions: the last one by default, and None flattens the array. */
static int axis_or_flatten(evaluator_t *ev, value_t axis, node_t **a)
{
    if (axis.is == VALUE_IS_NONE)
        *a = graph_flatten(ev->graph, *a);
    return as_axis(ev, is_given(axis) ? axis : integer_value(-1), (*a)->shape.rank);
}

/* A stable sort serves for every kind. */
static void check_kind(evaluator_t *ev, const call_t *call)
{
    static const char *const kinds[] = {"stable", "mergesort", "quicksort", "heapsort"};
    const value_t kind = argument_named(call, "kind"), stable = argument_named(call, "stable");
    if (is_given(stable))
        as_flag(ev, stable, "stable");
    for (int i = 0; kind.is == VALUE_IS_STRING && i < COUNT_OF(kinds); i++)
        if (strcmp(kind.string, kinds[i]) == 0)
            return;
    if (is_given(kind))
        refuse(ev, "kind must be 'stable', 'mergesort', 'quicksort' or 'heapsort'");
}

static value_t build_sort(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const int axis = axis_or_flatten(ev, call->argument[1], &a);
    check_kind(ev, call);
    if (call->function->variant == SORTED)
        return array_value(sort_along(ev, a, axis));
    return array_value(argsort_along(ev, a, axis));
}

static value_t build_take_along_axis(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]), *given = as_array(ev, call->argument[1]);
    const int axis = axis_or_flatten(ev, call->argument[2], &a);
    if (!dtype_is_integer(given->dtype))
        refuse(ev, "the indices must be integers, not %s", dtype_name(given->dtype));
    if (given->shape.rank != a->shape.rank)
        refuse(ev, "the indices must have as many axes as the array, which has %d, not %d",
               a->shape.rank, given->shape.rank);
    const int64_t extent = a->shape.extent[axis];
    shape_t shape = a->shape;
    shape.extent[axis] = 1;
    if (!shape_broadcast(&shape, &given->shape, &shape))
        refuse_shape(ev, "indices of shape %s do not fit an array of shape %s, but for axis %d",
                     format_shape(&given->shape).chars, format_shape(&a->shape).chars, axis);
    require_size(ev, &shape);
    if (extent == 0 && shape_count(&shape) > 0)
        refuse_shape(ev, "an axis of length 0 cannot be indexed");
    return array_value(gather_along(ev->graph, a, checked_indices(ev, given, extent), axis));
}

/* Algorithm 3 of Vo, Atwood and Drakopoulos (2018). The median is taken of order keys, so that a
 * NaN counts as the largest value and does not spread to the columns beside it. */
static value_t build_remove_stripes(evaluator_t *ev, const call_t *call)
{
    enum { ANGLES = 0, DEFAULT_SIZE = 21, MAX_SIZE = 1 << 16 };
    graph_t *graph = ev->graph;
    node_t *x = as_array(ev, call->argument[0]);
    const int64_t size =
        is_given(call->argument[1]) ? as_integer(ev, call->argument[1], "size") : DEFAULT_SIZE;
    if (x->shape.rank != 2 && x->shape.rank != 3)
        refuse(ev,
               "remove_stripes takes a stack (angle, row, column) or a sinogram (angle, column), "
               "not the shape %s",
               format_shape(&x->shape).chars);
    if (size < 1 || size > MAX_SIZE)
        refuse(ev, "size must be a number of columns from 1 to %d, not %" PRId64, MAX_SIZE, size);
    if (size == 1 || shape_count(&x->shape) == 0)
        return array_value(x);
    int64_t window[MAX_RANK] = {1, 1};
    window[x->shape.rank - 1] = size;
    node_t *sorted = call_sort(ev, x, ANGLES, true, SORTED);
    node_t *keys = window_pad(graph, order_key(graph, sorted, true), window, EDGE_REFLECT, NULL);
    node_t *const operands[] = {window_rank(graph, keys, window, size / 2),
                                call_sort(ev, x, ANGLES, true, ORDER)};
    const operator_call_t unsort = {.op = operator_find("unsort"), .axes = 1U << ANGLES};
    keys = call_operator(ev, unsort, operands, COUNT_OF(operands), 0);
    return array_value(cast(graph, from_order_key(graph, keys, sorted->dtype), x->dtype));
}

#define SORTING "a | axis kind * stable"

const function_t order_functions[] = {
    {.name = "sort",
     .summary = "Sorts along an axis, stably, with NaN last.",
     .parameters = SORTING,
     .build = build_sort,
     .variant = SORTED},
    {.name = "argsort",
     .summary = "The indices that would sort along an axis.",
     .parameters = SORTING,
     .build = build_sort,
     .variant = ORDER,
     .use = ALSO_METHOD},
    {.name = "take_along_axis",
     .summary = "Picks from each line by that line's own indices.",
     .parameters = "arr indices | axis",
     .build = build_take_along_axis,
     .takes_complex = true},
    {.name = "remove_stripes",
     .summary = "Removes the stripes of a sinogram by sorting.",
     .parameters = "x | size",
     .build = build_remove_stripes},
    {0},
};
