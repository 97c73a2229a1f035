/* SciPy's ndimage filters. Like SciPy they return the input's type, and those that go axis by axis
 * round to it after each. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "graph/windows.h"
#include "kernels/ops/sliding/sliding.h"
#include "kernels/ops/table.h"
#include "lang/functions.h"

enum { MAX_TAPS = 1 << 24 };

typedef struct {
    node_t *a;
    dtype_t dtype;
    int axes, axis[MAX_RANK]; /* in the order given */
    edge_t edge;
    double fill;
} filter_t;

static edge_t edge_of(evaluator_t *ev, value_t mode)
{
    static const char *const names[] = {
        [EDGE_REFLECT] = "reflect", [EDGE_NEAREST] = "nearest", [EDGE_CONSTANT] = "constant"};
    if (!is_given(mode))
        return EDGE_REFLECT;
    for (edge_t edge = 0; mode.is == VALUE_IS_STRING && edge < COUNT_OF(names); edge++)
        if (strcmp(mode.string, names[edge]) == 0)
            return edge;
    refuse(ev, "mode must be 'reflect', 'nearest' or 'constant'");
}

static filter_t begin(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const value_t axes = argument_named(call, "axes"), fill = argument_named(call, "cval");
    filter_t filter = {.a = a,
                       .dtype = a->dtype,
                       .axes = __builtin_popcount(as_axes(ev, axes, a->shape.rank)),
                       .edge = edge_of(ev, argument_named(call, "mode"))};
    for (int i = 0; i < filter.axes; i++)
        filter.axis[i] = is_given(axes) ? as_axis(ev, item_of(axes, i), a->shape.rank) : i;
    if (filter.edge == EDGE_CONSTANT && is_given(fill))
        filter.fill = as_real(ev, fill, "cval");
    return filter;
}

static value_t for_axis(evaluator_t *ev, const filter_t *filter, value_t value, int i,
                        const char *what)
{
    if (value.is == VALUE_IS_SEQUENCE && value.count != filter->axes)
        refuse(ev, "%s needs one value, or one for each of the %d axes", what, filter->axes);
    return item_of(value, i);
}

static int64_t as_taps(evaluator_t *ev, int64_t taps)
{
    if (taps < 1 || taps > MAX_TAPS)
        refuse_shape(ev, "a window must hold from 1 to %d elements, not %" PRId64, MAX_TAPS, taps);
    return taps;
}

static int64_t size_for_axis(evaluator_t *ev, const filter_t *filter, const call_t *call, int i)
{
    const value_t size =
        call->argument[1].is == VALUE_IS_ABSENT ? integer_value(3) : call->argument[1];
    return as_integer(ev, for_axis(ev, filter, size, i, "size"), "size");
}

typedef struct {
    int64_t extent[MAX_RANK];
} window_size_t;

static window_size_t along(int axis, int64_t taps)
{
    window_size_t size;
    for (int k = 0; k < MAX_RANK; k++)
        size.extent[k] = k == axis ? taps : 1;
    return size;
}

/* float64 where the array's own type cannot hold the constant. */
static dtype_t padded_dtype(const filter_t *filter)
{
    const double fill = filter->fill;
    const bool fits =
        fill == rint(fill) && fabs(fill) <= 2048 &&
        (dtype_is_float(filter->dtype) || !side_of_range((wide_t)fill, filter->dtype));
    return fits ? filter->dtype : DTYPE_FLOAT64;
}

static node_t *fill_of(evaluator_t *ev, const filter_t *filter)
{
    const dtype_t dtype = padded_dtype(filter);
    if (dtype_is_float(dtype))
        return scalar_real(ev->graph, dtype, filter->fill);
    return scalar_integer(ev->graph, dtype, (int64_t)filter->fill);
}

static node_t *padded(evaluator_t *ev, const filter_t *filter, const window_size_t *size)
{
    node_t *a = cast(ev->graph, filter->a, padded_dtype(filter));
    return window_pad(ev->graph, a, size->extent, filter->edge, fill_of(ev, filter));
}

/* SciPy cuts off a fraction before it takes a number as a bool. */
static node_t *rounded(evaluator_t *ev, const filter_t *filter, node_t *a)
{
    return cast(ev->graph, filter->dtype == DTYPE_BOOL ? cast(ev->graph, a, DTYPE_INT64) : a,
                filter->dtype);
}

static void correlate(evaluator_t *ev, filter_t *filter, int axis, node_t *weights)
{
    const window_size_t size = along(axis, as_taps(ev, weights->shape.extent[0]));
    if (shape_count(&filter->a->shape) > 0)
        filter->a = rounded(ev, filter,
                            window_correlate(ev->graph, padded(ev, filter, &size), axis, weights));
}

static value_t build_median(evaluator_t *ev, const call_t *call)
{
    const filter_t filter = begin(ev, call);
    window_size_t size = along(NO_AXIS, 1);
    int64_t taps = 1;
    for (int i = 0; i < filter.axes; i++) {
        const int64_t extent = as_taps(ev, size_for_axis(ev, &filter, call, i));
        /* SciPy gives these sizes to the axes in rising order, however the axes are listed. */
        for (int k = 0; k < i; k++)
            if (filter.axis[k] > filter.axis[i] && size.extent[filter.axis[k]] != extent)
                refuse(ev,
                       "list the axes of median_filter in rising order, and the sizes with them");
        size.extent[filter.axis[i]] = extent;
        taps = as_taps(ev, taps * extent);
    }
    if (shape_count(&filter.a->shape) == 0)
        return array_value(filter.a);
    return array_value(
        cast(ev->graph, window_rank(ev->graph, padded(ev, &filter, &size), size.extent, taps / 2),
             filter.dtype));
}

/* The `sliding` operator adds up floats and takes the maxima of signed integers. Extremes become
 * such maxima by an exclusive or of their keys: it turns the order round, or moves uint64's down.
 */
static int64_t key_mask(window_op_t op, dtype_t dtype)
{
    return (op == WINDOW_MINIMUM ? -1 : 0) ^ (dtype == DTYPE_UINT64 ? INT64_MIN : 0);
}

static node_t *sliding_operand(graph_t *graph, window_op_t op, node_t *a)
{
    if (op == WINDOW_SUM)
        return cast(graph, a,
                    cast_is_exact(a->dtype, DTYPE_FLOAT32) ? DTYPE_FLOAT32 : DTYPE_FLOAT64);
    node_t *key = order_key(graph, a, op == WINDOW_MAXIMUM);
    key = cast(graph, key, cast_is_exact(key->dtype, DTYPE_INT32) ? DTYPE_INT32 : DTYPE_INT64);
    const int64_t mask = key_mask(op, a->dtype);
    return mask ? apply_number(graph, OP_XOR, key, mask) : key;
}

static node_t *fold_long_windows(evaluator_t *ev, const filter_t *filter, window_op_t op, int axis,
                                 int64_t taps)
{
    graph_t *graph = ev->graph;
    const dtype_t dtype = padded_dtype(filter);
    node_t *const operands[] = {sliding_operand(graph, op, cast(graph, filter->a, dtype)),
                                sliding_operand(graph, op, fill_of(ev, filter))};
    const sliding_parameters_t window = {.size = taps,
                                         .reflects = filter->edge == EDGE_REFLECT,
                                         .fills = filter->edge == EDGE_CONSTANT};
    const operator_call_t call = {.op = operator_find("sliding"),
                                  .axes = 1U << axis,
                                  .parameters = &window,
                                  .parameter_bytes = sizeof window};
    node_t *result = call_operator(ev, call, operands, 2, 0);
    if (op == WINDOW_SUM)
        return result;
    const int64_t mask = key_mask(op, dtype);
    return from_order_key(graph, mask ? apply_number(graph, OP_XOR, result, mask) : result, dtype);
}

/* A short window is faster tap by tap, in a fused kernel. Narrow types fill vectors with more. */
static node_t *fold_windows(evaluator_t *ev, const filter_t *filter, window_op_t op, int axis,
                            int64_t taps)
{
    enum { MOST_FUSED_BYTES = 128 };
    const dtype_t dtype = op == WINDOW_SUM ? DTYPE_FLOAT64 : padded_dtype(filter);
    if (taps * dtype_size(dtype) > MOST_FUSED_BYTES)
        return fold_long_windows(ev, filter, op, axis, taps);
    const window_size_t size = along(axis, taps);
    return window_fold(ev->graph, op, padded(ev, filter, &size), size.extent, dtype);
}

static value_t build_separable(evaluator_t *ev, const call_t *call)
{
    filter_t filter = begin(ev, call);
    const window_op_t op = (window_op_t)call->function->variant;
    for (int i = 0; i < filter.axes; i++) {
        const int64_t asked = size_for_axis(ev, &filter, call, i);
        const int64_t taps = asked == 0 ? 1 : as_taps(ev, asked);
        if (taps == 1 || shape_count(&filter.a->shape) == 0)
            continue;
        node_t *a = fold_windows(ev, &filter, op, filter.axis[i], taps);
        filter.a = op == WINDOW_SUM
                       ? rounded(ev, &filter, apply_number(ev->graph, OP_DIVIDE, a, taps))
                       : cast(ev->graph, a, filter.dtype);
    }
    return array_value(filter.a);
}

/* In the order of NumPy's sum. An integer image is cut off after filtering, so in flat regions the
 * last bit of the weights decides between a level and the one below. */
static double pairwise_sum(const double *values, int64_t count)
{
    enum { LANES = 8, BLOCK = 128 };
    if (count > BLOCK) {
        const int64_t half = count / 2 / LANES * LANES;
        return pairwise_sum(values, half) + pairwise_sum(values + half, count - half);
    }
    double lane[LANES] = {0};
    int64_t i = 0;
    for (; i < count / LANES * LANES; i++)
        lane[i % LANES] += values[i];
    double total =
        ((lane[0] + lane[1]) + (lane[2] + lane[3])) + ((lane[4] + lane[5]) + (lane[6] + lane[7]));
    for (; i < count; i++)
        total += values[i];
    return total;
}

static node_t *gaussian_weights(evaluator_t *ev, double sigma, int64_t radius)
{
    const int64_t taps = as_taps(ev, 2 * radius + 1);
    double *weights = graph_allocate(ev->graph, taps, sizeof *weights);
    for (int64_t i = 0; i < taps; i++)
        weights[i] = exp(-0.5 / (sigma * sigma) * (double)((i - radius) * (i - radius)));
    const double total = pairwise_sum(weights, taps);
    for (int64_t i = 0; i < taps; i++)
        weights[i] /= total;
    return graph_literal(ev->graph, DTYPE_FLOAT64, &(shape_t){.rank = 1, .extent = {taps}},
                         weights);
}

static value_t build_gaussian(evaluator_t *ev, const call_t *call)
{
    filter_t filter = begin(ev, call);
    const value_t truncate = argument_named(call, "truncate");
    const double reach = is_given(truncate) ? as_real(ev, truncate, "truncate") : 4;
    for (int i = 0; i < filter.axes; i++) {
        const double sigma =
            as_real(ev, for_axis(ev, &filter, call->argument[1], i, "sigma"), "sigma");
        const value_t radius = for_axis(ev, &filter, argument_named(call, "radius"), i, "radius");
        if (!(sigma >= 0 && reach >= 0 && reach * sigma < MAX_TAPS))
            refuse(ev,
                   "sigma and truncate must not be negative, and their product must be below %d",
                   MAX_TAPS);
        if (sigma > 1e-15)
            correlate(ev, &filter, filter.axis[i],
                      gaussian_weights(ev, sigma,
                                       is_given(radius) ? as_integer(ev, radius, "radius")
                                                        : (int64_t)(reach * sigma + 0.5)));
    }
    return array_value(filter.a);
}

static value_t build_correlate1d(evaluator_t *ev, const call_t *call)
{
    filter_t filter = begin(ev, call);
    node_t *weights = as_array_of(ev, call->argument[1], DTYPE_FLOAT64);
    if (weights->shape.rank != 1)
        refuse(ev, "the weights must have one axis, not the shape %s",
               format_shape(&weights->shape).chars);
    correlate(ev, &filter,
              as_axis(ev, is_given(call->argument[2]) ? call->argument[2] : integer_value(-1),
                      filter.a->shape.rank),
              weights);
    return array_value(filter.a);
}

const function_t filter_functions[] = {
    {.name = "median_filter",
     .summary = "The median of a sliding window.",
     .parameters = "input size * mode cval axes",
     .build = build_median},
    {.name = "uniform_filter",
     .summary = "The mean of a sliding window.",
     .parameters = "input | size * mode cval axes",
     .build = build_separable,
     .variant = WINDOW_SUM},
    {.name = "minimum_filter",
     .summary = "The minimum of a sliding window.",
     .parameters = "input size * mode cval axes",
     .build = build_separable,
     .variant = WINDOW_MINIMUM},
    {.name = "maximum_filter",
     .summary = "The maximum of a sliding window.",
     .parameters = "input size * mode cval axes",
     .build = build_separable,
     .variant = WINDOW_MAXIMUM},
    {.name = "gaussian_filter",
     .summary = "Smooths with a Gaussian.",
     .parameters = "input sigma * mode cval truncate radius axes",
     .build = build_gaussian},
    {.name = "correlate1d",
     .summary = "Correlates with weights along one axis.",
     .parameters = "input weights | axis * mode cval",
     .build = build_correlate1d},
    {0},
};
