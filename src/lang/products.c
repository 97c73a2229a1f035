/* Sums by weight, by label and by bin. */
#include <inttypes.h>
#include <math.h>

#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "lang/functions.h"

/* Finds for each axis of b the axis of a that it is summed against, or NO_AXIS. */
static void pair_axes(evaluator_t *ev, const node_t *a, const node_t *b, value_t axes, int *partner)
{
    for (int axis = 0; axis < MAX_RANK; axis++)
        partner[axis] = NO_AXIS;
    if (axes.is != VALUE_IS_SEQUENCE) {
        const int64_t count = is_given(axes) ? as_integer(ev, axes, "axes") : 2;
        if (count < 0 || count > a->shape.rank || count > b->shape.rank)
            refuse(ev, "tensordot cannot sum over %" PRId64 " axes of shapes %s and %s", count,
                   format_shape(&a->shape).chars, format_shape(&b->shape).chars);
        for (int axis = 0; axis < count; axis++)
            partner[axis] = a->shape.rank - (int)count + axis;
        return;
    }
    if (axes.count != 2 || item_count(axes.items[0]) != item_count(axes.items[1]))
        refuse(ev, "the axes of tensordot are a number, or two lists of one length");
    as_axes(ev, axes.items[0], a->shape.rank);
    as_axes(ev, axes.items[1], b->shape.rank);
    for (int64_t i = 0; i < item_count(axes.items[0]); i++)
        partner[as_axis(ev, item_of(axes.items[1], i), b->shape.rank)] =
            as_axis(ev, item_of(axes.items[0], i), a->shape.rank);
}

static value_t build_tensordot(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]), *b = as_array(ev, call->argument[1]);
    int partner[MAX_RANK], a_position[MAX_RANK] = {0}, b_position[MAX_RANK] = {0};
    pair_axes(ev, a, b, call->argument[2], partner);
    uint32_t summed = 0;
    for (int axis = 0; axis < b->shape.rank; axis++) {
        if (partner[axis] == NO_AXIS)
            continue;
        if (a->shape.extent[partner[axis]] != b->shape.extent[axis])
            refuse_shape(ev, "the summed axes of shapes %s and %s differ in length",
                         format_shape(&a->shape).chars, format_shape(&b->shape).chars);
        summed |= 1U << partner[axis];
    }
    require_rank(ev, a->shape.rank + b->shape.rank - __builtin_popcount(summed));

    /* The free axes of a, those of b, then the summed ones. */
    shape_t shape = {0};
    over_t over = {0};
    for (int axis = 0; axis < a->shape.rank; axis++)
        if (!has_axis(summed, axis))
            shape.extent[a_position[axis] = shape.rank++] = a->shape.extent[axis];
    for (int pass = 0; pass < 2; pass++) {
        for (int axis = 0; axis < b->shape.rank; axis++) {
            if ((partner[axis] != NO_AXIS) != pass)
                continue;
            over.axes |= (uint32_t)pass << shape.rank;
            if (pass)
                a_position[partner[axis]] = shape.rank;
            shape.extent[b_position[axis] = shape.rank++] = b->shape.extent[axis];
        }
    }
    require_size(ev, &shape);
    const dtype_t dtype = promote(a->dtype, b->dtype);
    const dtype_t wide = dtype_is_inexact(dtype) ? promote(dtype, DTYPE_FLOAT64) : dtype;
    node_t *terms =
        apply(graph, OP_MULTIPLY, graph_spread(graph, cast(graph, a, wide), &shape, a_position),
              graph_spread(graph, cast(graph, b, wide), &shape, b_position));
    node_t *total = numpy_sum(ev, terms, &over, (value_t){.is = VALUE_IS_DTYPE, .dtype = wide});
    return array_value(graph_drop_axes(graph, cast(graph, total, dtype), over.axes));
}

int64_t as_bin_count(evaluator_t *ev, value_t value, const char *what, int64_t least)
{
    const int64_t count = as_integer(ev, value, what);
    if (count < least || count > INT32_MAX)
        refuse(ev, "%s must be from %" PRId64 " to %d", what, least, INT32_MAX);
    return count;
}

/* Sums the last axes, which the labels span, into one axis of bins. */
static node_t *sum_by_label(evaluator_t *ev, node_t *a, node_t *labels, int64_t bins)
{
    const int last = a->shape.rank - 1;
    const over_t over = {.axes = (2U << last) - (2U << last >> labels->shape.rank),
                         .labels = labels,
                         .axis = last,
                         .bins = bins};
    return graph_drop_axes(ev->graph, numpy_sum(ev, a, &over, (value_t){0}),
                           over.axes & ~(1U << last));
}

static value_t build_label_sum(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]),
           *labels = as_indices(ev, call->argument[1], "labels");
    const int leading = a->shape.rank - labels->shape.rank;
    bool fits = leading >= 0 && labels->shape.rank > 0;
    for (int axis = 0; fits && axis < labels->shape.rank; axis++)
        fits = labels->shape.extent[axis] == a->shape.extent[leading + axis];
    if (!fits)
        refuse_shape(ev, "label_sum needs labels shaped like the last axes of %s, not %s",
                     format_shape(&a->shape).chars, format_shape(&labels->shape).chars);
    return array_value(sum_by_label(ev, a, labels, as_bin_count(ev, call->argument[2], "n", 0)));
}

/* Estimates the bin, then settles it against the edges that NumPy's linspace gives. */
static node_t *bin_of(graph_t *graph, node_t *a, double low, double high, int64_t bins)
{
    node_t *steps = cast(graph, graph_arange(graph, bins + 1), DTYPE_FLOAT64);
    node_t *edges = apply_real(
        graph, OP_ADD, apply_real(graph, OP_MULTIPLY, steps, (high - low) / (double)bins), low);
    edges = cast(graph,
                 choose(graph, apply_number(graph, OP_EQUAL, steps, bins),
                        scalar_real(graph, DTYPE_FLOAT64, high), edges),
                 a->dtype);
    node_t *above = apply_real(graph, OP_SUBTRACT, cast(graph, a, DTYPE_FLOAT64), low);
    node_t *bin = cast(graph, apply_real(graph, OP_MULTIPLY, above, (double)bins / (high - low)),
                       DTYPE_INT64);
    bin = apply_number(graph, OP_MINIMUM, apply_number(graph, OP_MAXIMUM, bin, 0), bins - 1);
    node_t *too_high = apply(graph, OP_LESS, a, graph_look_up(graph, edges, 0, bin));
    node_t *too_low = apply(graph, OP_LESS_EQUAL,
                            graph_look_up(graph, edges, 0, apply_number(graph, OP_ADD, bin, 1)), a);
    bin = apply(graph, OP_ADD, bin,
                apply(graph, OP_SUBTRACT, cast(graph, too_low, DTYPE_INT64),
                      cast(graph, too_high, DTYPE_INT64)));
    node_t *inside =
        apply(graph, OP_AND, apply(graph, OP_LESS_EQUAL, scalar_real(graph, a->dtype, low), a),
              apply_real(graph, OP_LESS_EQUAL, a, high));
    return choose(graph, inside, apply_number(graph, OP_MINIMUM, bin, bins - 1),
                  scalar_integer(graph, DTYPE_INT64, -1));
}

static value_t build_histogram(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]);
    const value_t range = call->argument[2];
    const int64_t bins =
        is_given(call->argument[1]) ? as_bin_count(ev, call->argument[1], "bins", 1) : 10;
    if (range.is != VALUE_IS_SEQUENCE || range.count != 2)
        refuse(ev, "histogram needs range=(low, high), because it returns no edges");
    double low = as_real(ev, range.items[0], "the range"),
           high = as_real(ev, range.items[1], "the range");
    if (!(low <= high) || !isfinite(high - low))
        refuse(ev, "the range of a histogram must be finite and rising");
    if (low == high) {
        low -= 0.5;
        high += 0.5;
    }
    if (a->shape.rank == 0)
        a = graph_reshape(graph, a, &(shape_t){.rank = 1, .extent = {1}});
    node_t *labels = bin_of(graph, dtype_is_float(a->dtype) ? a : cast(graph, a, DTYPE_FLOAT64),
                            low, high, bins);
    return array_value(
        sum_by_label(ev, graph_constant(graph, DTYPE_INT64, &a->shape, 1), labels, bins));
}

/* One thread adds up one stretch of a row, so long rows are cut to give a GPU enough of them. */
static node_t *rows_in_pieces(graph_t *graph, node_t *frames, node_t *first, node_t *end,
                              node_t *weights, node_t *columns)
{
    enum { LEAST_ENTRIES = 64, MOST_PIECES = 256 };
    const int64_t rows = first->shape.extent[0];
    const int64_t pieces =
        max64(1, min64(MOST_PIECES, weights->shape.extent[0] / max64(rows, 1) / LEAST_ENTRIES));
    const shape_t column = {.rank = 2, .extent = {rows, 1}},
                  shape = {2, {frames->shape.extent[0], rows * pieces}};
    node_t *length = graph_reshape(graph, apply(graph, OP_SUBTRACT, end, first), &column),
           *bounds[2];
    for (int k = 0; k < 2; k++) {
        node_t *share = apply(graph, OP_MULTIPLY, length,
                              apply_number(graph, OP_ADD, graph_arange(graph, pieces), k));
        node_t *bound = apply(graph, OP_ADD, graph_reshape(graph, first, &column),
                              apply_number(graph, OP_FLOOR_DIVIDE, share, pieces));
        bounds[k] = graph_broadcast(
            graph, graph_reshape(graph, bound, &(shape_t){.rank = 1, .extent = {rows * pieces}}),
            &shape);
    }
    node_t *parts =
        graph_intern(graph, &(node_t){.kind = NODE_SPARSE_DOT,
                                      .dtype = DTYPE_FLOAT64,
                                      .shape = shape,
                                      .operand = {frames, bounds[0], bounds[1], weights, columns}});
    parts = graph_reshape(graph, parts,
                          &(shape_t){.rank = 3, .extent = {shape.extent[0], rows, pieces}});
    return graph_drop_axes(graph, reduce_real_sum(graph, parts, &(over_t){.axes = 1U << 2}),
                           1U << 2);
}

static value_t build_sparse_dot(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]),
           *weights = as_array_of(ev, call->argument[1], DTYPE_FLOAT64);
    node_t *columns = as_indices(ev, call->argument[2], "indices"),
           *starts = as_indices(ev, call->argument[3], "indptr");
    if (a->shape.rank == 0 || weights->shape.rank != 1 ||
        !shape_equal(&weights->shape, &columns->shape) || starts->shape.rank != 1 ||
        starts->shape.extent[0] == 0)
        refuse_shape(
            ev,
            "sparse_dot needs frames, 1-D data and indices of one length, and a 1-D indptr;"
            " their shapes are %s, %s, %s and %s",
            format_shape(&a->shape).chars, format_shape(&weights->shape).chars,
            format_shape(&columns->shape).chars, format_shape(&starts->shape).chars);
    const int64_t entries = weights->shape.extent[0], rows = starts->shape.extent[0] - 1;
    const int64_t width = over_count(a, ~1U);
    const shape_t shape = {.rank = 2, .extent = {a->shape.extent[0], rows}};
    if (entries == 0)
        return array_value(graph_constant(graph, DTYPE_FLOAT64, &shape, 0));
    if (width == 0)
        refuse_shape(ev, "sparse_dot has indices, but the frames are empty");
    columns = checked(
        graph, columns, in_range(graph, columns, 0, width),
        format_short("an entry of indices lies outside a frame of %" PRId64 " elements", width)
            .chars);
    starts = checked(graph, starts, in_range(graph, starts, 0, entries + 1),
                     "an entry of indptr lies outside the data");
    node_t *first = graph_slice(graph, starts, 0, 0, 1, rows),
           *end = graph_slice(graph, starts, 0, 1, 1, rows);
    end = checked(graph, end, apply(graph, OP_LESS_EQUAL, first, end), "indptr must not decrease");
    a = graph_reshape(graph, a->dtype == DTYPE_FLOAT16 ? cast(graph, a, DTYPE_FLOAT32) : a,
                      &(shape_t){.rank = 2, .extent = {shape.extent[0], width}});
    return array_value(rows_in_pieces(graph, a, first, end, weights, columns));
}

const function_t product_functions[] = {
    {.name = "tensordot",
     .summary = "Sums products over the trailing axes of a.",
     .parameters = "a b | axes",
     .build = build_tensordot,
     .takes_complex = true},
    {.name = "label_sum",
     .summary = "The sum of each frame's elements with each label.",
     .parameters = "x labels n",
     .build = build_label_sum,
     .takes_complex = true},
    {.name = "histogram",
     .summary = "The counts in bins of equal width, without the edges.",
     .parameters = "a | bins range",
     .build = build_histogram},
    {.name = "sparse_dot",
     .summary = "A CSR matrix times each flattened frame.",
     .parameters = "x data indices indptr",
     .build = build_sparse_dot},
    {0},
};
