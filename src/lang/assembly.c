/* NumPy's functions that put an array together from others: concatenate, stack, roll and pad. */
#include <inttypes.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "graph/joining.h"
#include "graph/shaping.h"
#include "lang/functions.h"

typedef struct {
    node_t **items;
    int64_t count;
} arrays_t;

/* The first argument of concatenate or stack, as arrays of the result's type. An array stands for
 * the list of its rows. */
static arrays_t arrays_to_join(evaluator_t *ev, const call_t *call)
{
    enum { MOST_ARRAYS = 128 }; /* each has buffers of its own in every batch */
    const char *name = call->function->name;
    const value_t list = call->argument[0], wanted = argument_named(call, "dtype");
    const shape_t rows = list.is == VALUE_IS_SEQUENCE ? (shape_t){.rank = 1, .extent = {list.count}}
                                                      : as_array(ev, list)->shape;
    if (rows.rank == 0 || rows.extent[0] == 0)
        refuse_shape(ev, "%s needs a list of arrays, as in %s([a, b])", name, name);
    if (rows.extent[0] > MOST_ARRAYS)
        refuse_shape(ev,
                     "%s takes at most %d arrays, not %" PRId64 "; an input can join any number "
                     "of files",
                     name, MOST_ARRAYS, rows.extent[0]);
    value_t *values = graph_allocate(ev->graph, rows.extent[0], sizeof *values);
    const arrays_t arrays = {.items = graph_allocate(ev->graph, rows.extent[0], sizeof(node_t *)),
                             .count = rows.extent[0]};
    for (int64_t i = 0; i < arrays.count; i++) {
        const subscript_t row = {.is = SUBSCRIPT_VALUE, .value = integer_value(i)};
        values[i] = array_value(as_array(ev, subscripted(ev, list, &row, 1)));
    }
    const dtype_t dtype =
        is_given(wanted) ? as_dtype(ev, wanted) : result_type(ev, values, (int)arrays.count);
    for (int64_t i = 0; i < arrays.count; i++)
        arrays.items[i] = as_array_of(ev, values[i], dtype);
    return arrays;
}

static int axis_or_first(evaluator_t *ev, value_t axis, int rank)
{
    if (axis.is == VALUE_IS_ARRAY && axis.node->shape.rank > 0)
        refuse(ev, "the second argument is the axis; put the arrays in a list, as in [a, b]");
    return as_axis(ev, axis.is == VALUE_IS_ABSENT ? integer_value(0) : axis, rank);
}

static value_t joined(evaluator_t *ev, arrays_t arrays, int axis)
{
    shape_t shape = arrays.items[0]->shape;
    for (int64_t i = 1; i < arrays.count; i++) {
        shape.extent[axis] += arrays.items[i]->shape.extent[axis];
        require_size(ev, &shape);
    }
    return array_value(graph_concatenate(ev->graph, arrays.items, arrays.count, axis));
}

static value_t build_concatenate(evaluator_t *ev, const call_t *call)
{
    const bool flattens = call->argument[1].is == VALUE_IS_NONE;
    const arrays_t arrays = arrays_to_join(ev, call);
    for (int64_t i = 0; i < arrays.count && flattens; i++)
        arrays.items[i] = graph_flatten(ev->graph, arrays.items[i]);
    const shape_t *first = &arrays.items[0]->shape;
    if (first->rank == 0)
        refuse(ev, "scalars cannot be concatenated; stack joins them along a new axis");
    const int axis = flattens ? 0 : axis_or_first(ev, call->argument[1], first->rank);
    for (int64_t i = 1; i < arrays.count; i++) {
        shape_t others = arrays.items[i]->shape;
        others.extent[axis] = first->extent[axis];
        if (!shape_equal(&others, first))
            refuse_shape(ev,
                         "shapes %s and %s cannot be concatenated along axis %d: they must "
                         "agree in all other axes",
                         format_shape(first).chars, format_shape(&arrays.items[i]->shape).chars,
                         axis);
    }
    return joined(ev, arrays, axis);
}

static value_t build_stack(evaluator_t *ev, const call_t *call)
{
    const arrays_t arrays = arrays_to_join(ev, call);
    const shape_t first = arrays.items[0]->shape;
    require_rank(ev, first.rank + 1);
    const int axis = axis_or_first(ev, call->argument[1], first.rank + 1);
    shape_t shape = {.rank = first.rank + 1};
    int position[MAX_RANK] = {0};
    shape.extent[axis] = 1;
    for (int k = 0; k < first.rank; k++) {
        position[k] = k < axis ? k : k + 1;
        shape.extent[position[k]] = first.extent[k];
    }
    for (int64_t i = 0; i < arrays.count; i++) {
        if (!shape_equal(&arrays.items[i]->shape, &first))
            refuse_shape(ev, "stack needs arrays of one shape, not %s and %s",
                         format_shape(&first).chars, format_shape(&arrays.items[i]->shape).chars);
        arrays.items[i] = graph_spread(ev->graph, arrays.items[i], &shape, position);
    }
    return joined(ev, arrays, axis);
}

/* An item of a list that is broadcast to some length. */
static value_t broadcast_item(value_t list, int64_t index)
{
    return item_of(list, item_count(list) == 1 ? 0 : index);
}

static value_t build_roll(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const shape_t shape = a->shape;
    const value_t shifts = call->argument[1];
    const bool flattens = !is_given(call->argument[2]);
    const value_t axes = flattens ? integer_value(0) : call->argument[2];
    const int64_t count = item_count(shifts) == 1 ? item_count(axes) : item_count(shifts);
    if (item_count(axes) != 1 && item_count(axes) != count)
        refuse(ev, "roll has %" PRId64 " shifts for %" PRId64 " axes", count, item_count(axes));
    if (flattens)
        a = graph_flatten(ev->graph, a);
    int64_t total[MAX_RANK] = {0};
    for (int64_t i = 0; i < count; i++) {
        const int axis = as_axis(ev, broadcast_item(axes, i), a->shape.rank);
        total[axis] += as_integer(ev, broadcast_item(shifts, i), "a shift");
        total[axis] %= max64(a->shape.extent[axis], 1);
    }
    for (int axis = 0; axis < a->shape.rank; axis++)
        a = graph_roll(ev->graph, a, axis, total[axis]);
    return array_value(flattens ? graph_reshape(ev->graph, a, &shape) : a);
}

enum { BEFORE, AFTER, SIDES };

/* NumPy broadcasts pad's widths and constants to one pair for each axis. */
static value_t side_of_axis(evaluator_t *ev, const call_t *call, const char *name, int rank,
                            int axis, int side)
{
    const value_t all = argument_named(call, name);
    const bool nested = item_count(all) > 0 && item_of(all, 0).is == VALUE_IS_SEQUENCE;
    if (!nested || item_count(all) == 1 || item_count(all) == rank) {
        const value_t pair = nested ? broadcast_item(all, axis) : all;
        const bool fits = item_count(pair) == 1 || item_count(pair) == SIDES;
        if (fits && (!nested || pair.is == VALUE_IS_SEQUENCE))
            return broadcast_item(pair, side);
    }
    refuse(ev,
           "%s must be one number, a pair (before, after), or such a pair for each of the %d "
           "axes",
           name, rank);
}

static pad_mode_t pad_mode_named(evaluator_t *ev, value_t mode)
{
    static const char *const names[] = {[PAD_EDGE] = "edge",
                                        [PAD_REFLECT] = "reflect",
                                        [PAD_SYMMETRIC] = "symmetric",
                                        [PAD_WRAP] = "wrap"};
    for (pad_mode_t found = 0; mode.is == VALUE_IS_STRING && found < COUNT_OF(names); found++)
        if (strcmp(mode.string, names[found]) == 0)
            return found;
    refuse(ev, "the mode of pad must be 'constant', 'edge', 'reflect', 'symmetric' or 'wrap'");
}

static node_t *pad_constant(evaluator_t *ev, const call_t *call, const node_t *a, int axis,
                            int side)
{
    if (!is_given(argument_named(call, "constant_values")))
        return scalar_integer(ev->graph, a->dtype, 0);
    const value_t value = side_of_axis(ev, call, "constant_values", a->shape.rank, axis, side);
    node_t *constant = as_fill_value(ev, value, a->dtype);
    if (constant->shape.rank > 0)
        refuse(ev, "each of constant_values must be a scalar, not an array of shape %s",
               format_shape(&constant->shape).chars);
    return constant;
}

/* Axis by axis, so that the corners get the constants of the later axis, as in NumPy. */
static value_t build_pad(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const value_t mode_name = argument_named(call, "mode");
    const bool constant = !is_given(mode_name) || (mode_name.is == VALUE_IS_STRING &&
                                                   strcmp(mode_name.string, "constant") == 0);
    const pad_mode_t mode = constant ? PAD_EDGE : pad_mode_named(ev, mode_name);
    if (!constant && is_given(argument_named(call, "constant_values")))
        refuse(ev, "constant_values needs the mode 'constant', not '%s'", mode_name.string);
    for (int axis = 0; axis < a->shape.rank; axis++) {
        int64_t width[SIDES];
        shape_t shape = a->shape;
        for (int side = 0; side < SIDES; side++) {
            width[side] = as_integer(
                ev, side_of_axis(ev, call, "pad_width", shape.rank, axis, side), "a width");
            if (width[side] < 0)
                refuse_shape(ev, "a width cannot be negative, as %" PRId64 " is", width[side]);
            shape.extent[axis] += width[side];
        }
        require_size(ev, &shape);
        if (constant)
            a = graph_pad_constant(ev->graph, a, axis, width[BEFORE], width[AFTER],
                                   pad_constant(ev, call, a, axis, BEFORE),
                                   pad_constant(ev, call, a, axis, AFTER));
        else if (a->shape.extent[axis] == 0 && shape.extent[axis] > 0)
            refuse_shape(ev, "axis %d is empty, so only the mode 'constant' can pad it", axis);
        else
            a = graph_pad(ev->graph, a, axis, width[BEFORE], width[AFTER], mode);
    }
    return array_value(a);
}

const function_t assembly_functions[] = {
    {.name = "concatenate",
     .summary = "Joins arrays along an axis that they have.",
     .parameters = "arrays | axis * dtype",
     .build = build_concatenate,
     .takes_complex = true},
    {.name = "stack",
     .summary = "Joins arrays along a new axis.",
     .parameters = "arrays | axis * dtype",
     .build = build_stack,
     .takes_complex = true},
    {.name = "roll",
     .summary = "Shifts elements along axes, and wraps them around.",
     .parameters = "a shift | axis",
     .build = build_roll,
     .takes_complex = true},
    {.name = "pad",
     .summary = "Extends an array with a constant or with its own values.",
     .parameters = "array pad_width | mode * constant_values",
     .build = build_pad,
     .takes_complex = true},
    {0},
};
