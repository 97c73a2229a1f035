#include <inttypes.h>
#include <math.h>

#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "lang/functions.h"

static value_t build_reshape(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const value_t extents = call->argument[1];
    require_rank(ev, item_count(extents));
    shape_t shape = {.rank = (int)item_count(extents), .extent = {0}};
    int unknown = NO_AXIS;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.extent[axis] = as_integer(ev, item_of(extents, axis), "an extent");
        if (shape.extent[axis] >= 0)
            continue;
        if (unknown != NO_AXIS)
            refuse(ev, "only one extent can be -1");
        unknown = axis;
    }
    const short_string_t as_written = format_shape(&shape);
    const int64_t count = shape_count(&a->shape);
    if (unknown != NO_AXIS)
        shape.extent[unknown] = 1;
    const int64_t known = shape_count(&shape);
    if (unknown == NO_AXIS ? known != count : known == 0 || count % known != 0)
        refuse_shape(ev, "cannot reshape %s into %s", format_shape(&a->shape).chars,
                     as_written.chars);
    if (unknown != NO_AXIS)
        shape.extent[unknown] = count / known;
    return array_value(graph_reshape(ev->graph, a, &shape));
}

static value_t build_ravel(evaluator_t *ev, const call_t *call)
{
    return array_value(graph_flatten(ev->graph, as_array(ev, call->argument[0])));
}

static value_t build_transpose(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const value_t axes = call->argument[1];
    shape_t shape = a->shape;
    if (as_axes(ev, axes, shape.rank) != (1U << shape.rank) - 1)
        refuse(ev, "transpose needs all %d axes of the array", shape.rank);
    int position[MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        const int from =
            is_given(axes) ? as_axis(ev, item_of(axes, axis), shape.rank) : shape.rank - 1 - axis;
        position[from] = axis;
        shape.extent[axis] = a->shape.extent[from];
    }
    return array_value(graph_spread(ev->graph, a, &shape, position));
}

static value_t build_swapaxes(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const int one = as_axis(ev, call->argument[1], a->shape.rank),
              other = as_axis(ev, call->argument[2], a->shape.rank);
    shape_t shape = a->shape;
    int position[MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        position[axis] = axis;
    position[one] = other;
    position[other] = one;
    shape.extent[one] = a->shape.extent[other];
    shape.extent[other] = a->shape.extent[one];
    return array_value(graph_spread(ev->graph, a, &shape, position));
}

static value_t build_squeeze(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    /* Only extents may change once a selection is counted, and this would change the axes. */
    if (ev->provisional && !is_given(call->argument[1]))
        refuse(ev, "after a selection, squeeze needs its argument 'axis'");
    uint32_t axes = as_axes(ev, call->argument[1], a->shape.rank);
    for (int axis = 0; axis < a->shape.rank; axis++) {
        if (!has_axis(axes, axis) || a->shape.extent[axis] == 1)
            continue;
        if (is_given(call->argument[1]))
            refuse_shape(ev, "axis %d of the shape %s cannot be squeezed, as its length is not 1",
                         axis, format_shape(&a->shape).chars);
        axes &= ~(1U << axis);
    }
    return array_value(graph_drop_axes(ev->graph, a, axes));
}

static value_t build_flip(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const uint32_t axes = as_axes(ev, call->argument[1], a->shape.rank);
    for (int axis = 0; axis < a->shape.rank; axis++)
        if (has_axis(axes, axis))
            a = graph_slice(ev->graph, a, axis, a->shape.extent[axis] - 1, -1,
                            a->shape.extent[axis]);
    return array_value(a);
}

static value_t build_diff(evaluator_t *ev, const call_t *call)
{
    enum { MOST_TIMES = 100 };
    node_t *a = as_array(ev, call->argument[0]);
    const value_t *given = call->argument;
    const int64_t times = is_given(given[1]) ? as_integer(ev, given[1], "n") : 1;
    const int axis =
        as_axis(ev, given[2].is == VALUE_IS_ABSENT ? integer_value(-1) : given[2], a->shape.rank);
    if (times < 0 || times > MOST_TIMES)
        refuse(ev, "n must be from 0 to %d", MOST_TIMES);
    for (int64_t i = 0; i < times; i++) {
        const int64_t count = max64(a->shape.extent[axis] - 1, 0);
        const value_t later = array_value(graph_slice(ev->graph, a, axis, 1, 1, count));
        a = binary_operator(ev, a->dtype == DTYPE_BOOL ? "!=" : "-", later,
                            array_value(graph_slice(ev->graph, a, axis, 0, 1, count)))
                .node;
    }
    return array_value(a);
}

static value_t build_len(evaluator_t *ev, const call_t *call)
{
    if (call->argument[0].is == VALUE_IS_SEQUENCE)
        return integer_value(call->argument[0].count);
    const node_t *a = as_array(ev, call->argument[0]);
    if (a->shape.rank == 0)
        refuse(ev, "a scalar has no length");
    return integer_value(a->shape.extent[0]);
}

/* As NumPy does, this takes the first two values in the result's type and goes on in their step. */
static value_t build_arange(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    const value_t *given = call->argument;
    if (!is_given(given[0]) && !is_given(given[1]))
        refuse(ev, "arange needs its argument 'stop'");
    const value_t range[] = {is_given(given[1]) && is_given(given[0]) ? given[0] : integer_value(0),
                             is_given(given[1]) ? given[1] : given[0],
                             is_given(given[2]) ? given[2] : integer_value(1)};
    for (int k = 0; k < 3; k++)
        as_real(ev, range[k], "each argument of arange");
    const double steps =
        binary_operator(ev, "/", binary_operator(ev, "-", range[1], range[0]), range[2]).real;
    if (!(steps < 0x1p52))
        refuse(ev, "this range is too long");
    const dtype_t dtype = is_given(given[3]) ? as_dtype(ev, given[3])
                                             : promote(DTYPE_INT64, result_type(ev, range, 3));
    if (dtype == DTYPE_BOOL)
        refuse(ev, "arange cannot count in bools");
    const dtype_t wide = dtype == DTYPE_FLOAT16 ? DTYPE_FLOAT32 : dtype;
    node_t *first = cast(graph, as_array_of(ev, range[0], dtype), wide);
    node_t *second =
        cast(graph, cast(graph, as_array(ev, binary_operator(ev, "+", range[0], range[2])), dtype),
             wide);
    /* A step so long that the quotient underflows still leaves the start. */
    const bool underflows =
        steps == 0 && !signbit(steps) && binary_operator(ev, "!=", range[0], range[1]).integer;
    const int64_t count = steps > 0 ? (int64_t)ceil(steps) : underflows;
    if (count == 1 && dtype_is_float(dtype)) /* the second value need not be finite */
        return array_value(graph_broadcast(graph, cast(graph, first, dtype),
                                           &(shape_t){.rank = 1, .extent = {1}}));
    node_t *index = graph_arange(graph, count), *result = cast(graph, index, wide);
    if (as_real(ev, range[0], "start") != 0 || as_real(ev, range[2], "step") != 1)
        result = choose(
            graph, apply_number(graph, OP_EQUAL, index, 1), second,
            apply(graph, OP_ADD, first,
                  apply(graph, OP_MULTIPLY, result, apply(graph, OP_SUBTRACT, second, first))));
    return array_value(cast(graph, result, dtype));
}

static value_t build_flatnonzero(evaluator_t *ev, const call_t *call)
{
    return array_value(flat_nonzero(ev, as_array(ev, call->argument[0])));
}

const function_t shape_functions[] = {
    {.name = "reshape",
     .summary = "The same elements in another shape.",
     .parameters = "a shape...",
     .build = build_reshape,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "ravel",
     .summary = "All elements along one axis.",
     .parameters = "a",
     .build = build_ravel,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "flatten",
     .summary = "All elements along one axis.",
     .parameters = "a",
     .build = build_ravel,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "transpose",
     .summary = "Reverses or permutes the axes.",
     .parameters = "a | axes...",
     .build = build_transpose,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "swapaxes",
     .summary = "Exchanges two axes.",
     .parameters = "a axis1 axis2",
     .build = build_swapaxes,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "squeeze",
     .summary = "Removes axes of length 1.",
     .parameters = "a | axis",
     .build = build_squeeze,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "flip",
     .summary = "Reverses the elements along axes.",
     .parameters = "m | axis",
     .build = build_flip,
     .takes_complex = true},
    {.name = "diff",
     .summary = "The differences between neighbours.",
     .parameters = "a | n axis",
     .build = build_diff,
     .takes_complex = true},
    {.name = "len",
     .summary = "The length of axis 0.",
     .parameters = "a",
     .build = build_len,
     .use = LOOKS_BEHIND_VALUES,
     .takes_complex = true},
    {.name = "arange",
     .summary = "Numbers a step apart.",
     .parameters = "| start stop step dtype",
     .build = build_arange},
    {.name = "flatnonzero",
     .summary = "The flat indices of what is not zero.",
     .parameters = "a",
     .build = build_flatnonzero,
     .takes_complex = true},
    {0},
};
