/* Arrays that are made from a few numbers. They are computed where they are used, so their size
 * costs no memory. */
#include <inttypes.h>
#include <math.h>

#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "lang/functions.h"

node_t *as_fill_value(evaluator_t *ev, value_t value, dtype_t dtype)
{
    if (value.is == VALUE_IS_REAL && dtype_is_integer(dtype) &&
        (!(fabs(value.real) < 0x1p65) || side_of_range((wide_t)value.real, dtype)))
        refuse(ev, "%s cannot hold %g; convert the array to a floating type first",
               dtype_name(dtype), value.real);
    return as_array_of(ev, value, dtype);
}

static shape_t as_shape(evaluator_t *ev, value_t extents)
{
    require_rank(ev, item_count(extents));
    shape_t shape = {.rank = (int)item_count(extents)};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.extent[axis] = as_integer(ev, item_of(extents, axis), "an extent");
        if (shape.extent[axis] < 0)
            refuse_shape(ev, "an extent cannot be negative, as %" PRId64 " is", shape.extent[axis]);
    }
    require_size(ev, &shape);
    return shape;
}

/* zeros, ones and full, and their forms with an array `a` as the model. The variant is the value
 * of those that have no fill_value. */
static value_t build_full(evaluator_t *ev, const call_t *call)
{
    const value_t model = argument_named(call, "a"), extents = argument_named(call, "shape"),
                  wanted = argument_named(call, "dtype");
    value_t fill = argument_named(call, "fill_value");
    if (fill.is == VALUE_IS_ABSENT)
        fill = real_value(call->function->variant);
    const bool has_model = model.is != VALUE_IS_ABSENT;
    const node_t *like = as_array(ev, has_model ? model : fill);
    const shape_t shape = has_model && !is_given(extents) ? like->shape : as_shape(ev, extents);
    node_t *value = as_fill_value(ev, fill, is_given(wanted) ? as_dtype(ev, wanted) : like->dtype);
    shape_t both;
    if (!shape_broadcast(&shape, &value->shape, &both) || !shape_equal(&both, &shape))
        refuse_shape(ev, "a fill_value of shape %s does not broadcast to %s",
                     format_shape(&value->shape).chars, format_shape(&shape).chars);
    return array_value(graph_broadcast(ev->graph, value, &shape));
}

/* NumPy's steps, in its order, so that every value has the same bits. */
static value_t build_linspace(evaluator_t *ev, const call_t *call)
{
    enum { START, STOP, NUM, ENDPOINT, RETSTEP, DTYPE, AXIS, USUAL_NUM = 50 };
    graph_t *graph = ev->graph;
    const value_t *given = call->argument;
    const int64_t num = is_given(given[NUM]) ? as_integer(ev, given[NUM], "num") : USUAL_NUM;
    if (num < 0)
        refuse_shape(ev, "num cannot be negative, as %" PRId64 " is", num);
    const bool endpoint =
        given[ENDPOINT].is == VALUE_IS_ABSENT || as_flag(ev, given[ENDPOINT], "endpoint");
    const dtype_t real =
        result_type(ev, (const value_t[]){given[START], given[STOP], real_value(0)}, 3);
    node_t *const ends[] = {as_array_of(ev, given[START], real),
                            as_array_of(ev, given[STOP], real)};
    require_broadcast(ev, ends, 2);
    node_t *delta = apply(graph, OP_SUBTRACT, ends[STOP], ends[START]);

    require_rank(ev, delta->shape.rank + 1);
    shape_t shape = {.rank = delta->shape.rank + 1, .extent = {num}};
    for (int axis = 1; axis < shape.rank; axis++)
        shape.extent[axis] = delta->shape.extent[axis - 1];
    require_size(ev, &shape);
    node_t *index = graph_axis_index(graph, &shape, 0), *count = cast(graph, index, real);
    const int64_t steps = endpoint ? num - 1 : num;
    node_t *step = scalar_real(graph, DTYPE_FLOAT64, NAN);
    node_t *y = apply(graph, OP_MULTIPLY, count, delta);
    if (steps > 0) {
        step = apply_number(graph, OP_DIVIDE, delta, steps);
        const argument_t is_zero = {.value = array_value(apply_number(graph, OP_EQUAL, step, 0))};
        const value_t underflows = step->shape.rank == 0
                                       ? is_zero.value
                                       : function_call(ev, function_find("any"), &is_zero, 1);
        y = choose(graph, underflows.node,
                   apply(graph, OP_MULTIPLY, apply_number(graph, OP_DIVIDE, count, steps), delta),
                   apply(graph, OP_MULTIPLY, count, step));
    }
    y = apply(graph, OP_ADD, y, ends[START]);
    if (endpoint && num > 1)
        y = choose(graph, apply_number(graph, OP_EQUAL, index, num - 1), ends[STOP], y);

    const dtype_t dtype = is_given(given[DTYPE]) ? as_dtype(ev, given[DTYPE]) : real;
    if (dtype_is_integer(dtype))
        y = apply(graph, OP_FLOOR, y, NULL);
    const int axis = is_given(given[AXIS]) ? as_axis(ev, given[AXIS], shape.rank) : 0;
    value_t *results = graph_allocate(graph, 2, sizeof *results);
    results[0] = array_value(graph_move_axes(graph, cast(graph, y, dtype), 0, 1, axis));
    results[1] = array_value(step);
    if (as_flag(ev, given[RETSTEP], "retstep"))
        return (value_t){.is = VALUE_IS_SEQUENCE, .items = results, .count = 2};
    return results[0];
}

const function_t creation_functions[] = {
    {.name = "zeros",
     .summary = "An array of zeros.",
     .parameters = "shape | dtype",
     .build = build_full,
     .takes_complex = true},
    {.name = "ones",
     .summary = "An array of ones.",
     .parameters = "shape | dtype",
     .build = build_full,
     .variant = 1,
     .takes_complex = true},
    {.name = "full",
     .summary = "An array of one value.",
     .parameters = "shape fill_value | dtype",
     .build = build_full,
     .takes_complex = true},
    {.name = "zeros_like",
     .summary = "Zeros in an array's shape and type.",
     .parameters = "a | dtype * shape",
     .build = build_full,
     .use = LOOKS_BEHIND_VALUES,
     .takes_complex = true},
    {.name = "ones_like",
     .summary = "Ones in an array's shape and type.",
     .parameters = "a | dtype * shape",
     .build = build_full,
     .variant = 1,
     .use = LOOKS_BEHIND_VALUES,
     .takes_complex = true},
    {.name = "full_like",
     .summary = "One value in an array's shape and type.",
     .parameters = "a fill_value | dtype * shape",
     .build = build_full,
     .takes_complex = true},
    {.name = "linspace",
     .summary = "Evenly spaced numbers over an interval.",
     .parameters = "start stop | num endpoint retstep dtype axis",
     .build = build_linspace},
    {0},
};
