/* NumPy's searchsorted and interp: binary searches in a 1-D table. */
#include <math.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "lang/order.h"

static node_t *as_table(evaluator_t *ev, value_t value, const char *what)
{
    node_t *table = as_array(ev, value);
    if (table->shape.rank != 1)
        refuse(ev, "%s must have one axis, not the shape %s", what,
               format_shape(&table->shape).chars);
    return table;
}

/* NumPy searches an unsorted table without a word, and its answers then mean nothing. */
static node_t *checked_rising(graph_t *graph, node_t *table, const char *message)
{
    const int64_t length = table->shape.extent[0];
    node_t *next = apply_number(graph, OP_ADD, graph_arange(graph, length), 1);
    next = graph_look_up(graph, table, 0, apply_number(graph, OP_MINIMUM, next, length - 1));
    return checked(graph, table, apply(graph, OP_LESS_EQUAL, table, next), message);
}

/* For each value, the number of table elements e for which `e op value` holds. */
static node_t *search(graph_t *graph, node_t *table, op_t op, node_t *values)
{
    const shape_t shape = values->shape;
    if (shape.rank == 0)
        values = graph_flatten(graph, values);
    const int last = values->shape.rank - 1;
    shape_t row = values->shape;
    row.extent[last] = table->shape.extent[0];
    node_t *count = count_leading(graph, graph_broadcast(graph, table, &row), last, op, values);
    return graph_drop_axes(graph, count, shape.rank == 0 ? 1 : 0);
}

/* Integers in the order of `sort`. Adding 0 gives the two zeros one key. */
static node_t *search_key(graph_t *graph, node_t *a, dtype_t dtype)
{
    a = cast(graph, a, dtype);
    return order_key(graph, dtype_is_float(dtype) ? apply_real(graph, OP_ADD, a, 0) : a, true);
}

static op_t comparison_for_side(evaluator_t *ev, value_t side)
{
    if (!is_given(side) || (side.is == VALUE_IS_STRING && strcmp(side.string, "left") == 0))
        return OP_LESS;
    if (side.is == VALUE_IS_STRING && strcmp(side.string, "right") == 0)
        return OP_LESS_EQUAL;
    refuse(ev, "side must be 'left' or 'right'");
}

static value_t build_searchsorted(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *table = as_table(ev, call->argument[0], "the first argument of searchsorted");
    node_t *values = as_array(ev, call->argument[1]);
    const op_t op = comparison_for_side(ev, call->argument[2]);
    if (is_given(call->argument[3])) {
        node_t *sorter = as_table(ev, call->argument[3], "sorter");
        if (!shape_equal(&sorter->shape, &table->shape))
            refuse_shape(ev, "sorter must have the shape %s of the array, not %s",
                         format_shape(&table->shape).chars, format_shape(&sorter->shape).chars);
        table = graph_look_up(graph, table, 0, checked_indices(ev, sorter, table->shape.extent[0]));
    }
    const dtype_t dtype = promote(table->dtype, values->dtype);
    table = checked_rising(graph, search_key(graph, table, dtype),
                           "the first argument of searchsorted is not sorted");
    return array_value(search(graph, table, op, search_key(graph, values, dtype)));
}

/* The points (xp, fp) that interp joins by straight lines; both are float64. */
typedef struct {
    node_t *xp, *fp;
} curve_t;

/* One period of the curve, in order, between the last point of the period before and the first of
 * the period after. */
static curve_t wrapped(evaluator_t *ev, curve_t curve, node_t *period)
{
    graph_t *graph = ev->graph;
    const int64_t length = curve.xp->shape.extent[0];
    node_t *xp = apply(graph, OP_REMAINDER, curve.xp, period);
    node_t *place = apply_number(graph, OP_SUBTRACT, graph_arange(graph, length + 2), 1);
    node_t *turns = cast(graph, apply_number(graph, OP_FLOOR_DIVIDE, place, length), DTYPE_FLOAT64);
    node_t *source = graph_look_up(graph, argsort_along(ev, xp, 0), 0,
                                   apply_number(graph, OP_REMAINDER, place, length));
    return (curve_t){.xp = apply(graph, OP_ADD, graph_look_up(graph, xp, 0, source),
                                 apply(graph, OP_MULTIPLY, turns, period)),
                     .fp = graph_look_up(graph, curve.fp, 0, source)};
}

static curve_t point_of(graph_t *graph, curve_t curve, node_t *index)
{
    index = apply_number(graph, OP_MAXIMUM, index, 0);
    index = apply_number(graph, OP_MINIMUM, index, curve.xp->shape.extent[0] - 1);
    return (curve_t){.xp = graph_look_up(graph, curve.xp, 0, index),
                     .fp = graph_look_up(graph, curve.fp, 0, index)};
}

static node_t *line_through(graph_t *graph, curve_t point, node_t *slope, node_t *x)
{
    node_t *rise = apply(graph, OP_MULTIPLY, slope, apply(graph, OP_SUBTRACT, x, point.xp));
    return apply(graph, OP_ADD, rise, point.fp);
}

/* As in NumPy, an infinity at one end gives NaN only if neither end gives anything better. */
static node_t *between(graph_t *graph, curve_t low, curve_t high, node_t *x)
{
    node_t *slope = apply(graph, OP_DIVIDE, apply(graph, OP_SUBTRACT, high.fp, low.fp),
                          apply(graph, OP_SUBTRACT, high.xp, low.xp));
    node_t *y = line_through(graph, low, slope, x);
    y = choose(graph, is_nan(graph, y), line_through(graph, high, slope, x), y);
    node_t *is_level = apply(graph, OP_EQUAL, low.fp, high.fp);
    y = choose(graph, apply(graph, OP_AND, is_nan(graph, y), is_level), low.fp, y);
    return choose(graph, apply(graph, OP_EQUAL, x, low.xp), low.fp, y);
}

static node_t *as_number(evaluator_t *ev, value_t value, const char *what)
{
    node_t *number = as_array_of(ev, value, DTYPE_FLOAT64);
    if (number->shape.rank != 0)
        refuse(ev, "%s must be one number, not an array of shape %s", what,
               format_shape(&number->shape).chars);
    return number;
}

static node_t *as_period(evaluator_t *ev, value_t value)
{
    static const char message[] = "period must be finite, and not 0";
    graph_t *graph = ev->graph;
    if (is_python_scalar(value) && !isnormal(as_real(ev, value, "period")))
        refuse(ev, "%s", message);
    node_t *period = apply(graph, OP_ABS, as_number(ev, value, "period"), NULL);
    node_t *valid = apply(graph, OP_AND, apply_real(graph, OP_NOT_EQUAL, period, 0),
                          apply_real(graph, OP_LESS, period, INFINITY));
    return checked(graph, period, valid, message);
}

static value_t build_interp(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *x = as_array_of(ev, call->argument[0], DTYPE_FLOAT64);
    curve_t curve = {.xp = cast(graph, as_table(ev, call->argument[1], "xp"), DTYPE_FLOAT64),
                     .fp = cast(graph, as_table(ev, call->argument[2], "fp"), DTYPE_FLOAT64)};
    value_t left = call->argument[3], right = call->argument[4];
    if (!shape_equal(&curve.xp->shape, &curve.fp->shape) || curve.xp->shape.extent[0] == 0)
        refuse_shape(ev, "xp and fp must have one length, of at least 1, not the shapes %s and %s",
                     format_shape(&curve.xp->shape).chars, format_shape(&curve.fp->shape).chars);
    if (is_given(call->argument[5])) {
        node_t *period = as_period(ev, call->argument[5]);
        x = apply(graph, OP_REMAINDER, x, period);
        curve = wrapped(ev, curve, period);
        left = right = (value_t){0};
    }
    curve.xp = checked_rising(graph, curve.xp, "the xp of interp must increase, and hold no NaN");
    node_t *count = search(graph, curve.xp, OP_LESS_EQUAL, x);
    /* Outside the curve both are its nearest end. */
    const curve_t low = point_of(graph, curve, apply_number(graph, OP_SUBTRACT, count, 1));
    const curve_t high = point_of(graph, curve, count);
    node_t *y = between(graph, low, high, x);
    if (curve.xp->shape.extent[0] > 1)
        y = choose(graph, is_nan(graph, x), x, y);
    y = choose(graph, apply(graph, OP_LESS, x, low.xp),
               is_given(left) ? as_number(ev, left, "left") : low.fp, y);
    y = choose(graph, apply(graph, OP_LESS, high.xp, x),
               is_given(right) ? as_number(ev, right, "right") : high.fp, y);
    return array_value(y);
}

const function_t search_functions[] = {
    {.name = "searchsorted",
     .summary = "Where values belong in a sorted table.",
     .parameters = "a v | side sorter",
     .build = build_searchsorted,
     .use = ALSO_METHOD},
    {.name = "interp",
     .summary = "Interpolates linearly in a table.",
     .parameters = "x xp fp | left right period",
     .build = build_interp},
    {0},
};
