/* NumPy's quantiles and nanmedian. They pick one or two elements by rank and interpolate, with
 * NumPy's own order of operations, so that the results have its bits. */
#include <math.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "kernels/ops/sort/sort.h"
#include "lang/order.h"

/* The bits of a function's variant. */
enum { SKIP_NAN = 1, IN_PERCENT = 2 };

/* The samples that the results come from. Unit axes in front stand for those of q. */
typedef struct {
    node_t *values;
    uint32_t axes; /* only one if `is_sorted` */
    bool is_sorted;
    int64_t length;  /* of each sample */
    node_t *numbers; /* int64: how many of its values are not NaN */
} samples_t;

static node_t *with_leading_axes(graph_t *graph, node_t *a, int count)
{
    shape_t shape = {.rank = count + a->shape.rank};
    for (int k = 0; k < shape.rank; k++)
        shape.extent[k] = k < count ? 1 : a->shape.extent[k - count];
    return graph_broadcast(graph, a, &shape);
}

/* Joins the axes into one, in the place of the last of them, and returns that place in `axis`.
 * With no axes, each element is a sample of its own. */
static node_t *joined(evaluator_t *ev, node_t *a, uint32_t axes, int *axis)
{
    if (axes == 0) {
        *axis = 0;
        require_rank(ev, a->shape.rank + 1);
        return with_leading_axes(ev->graph, a, 1);
    }
    const int count = __builtin_popcount(axes), last = 31 - __builtin_clz(axes);
    *axis = last - count + 1;
    shape_t moved = {.rank = a->shape.rank}, merged = {.rank = a->shape.rank - count + 1};
    int position[MAX_RANK] = {0};
    for (int k = 0, kept = 0, reduced = *axis; k < a->shape.rank; k++) {
        if (k > last)
            position[k] = k;
        else
            position[k] = has_axis(axes, k) ? reduced++ : kept++;
        moved.extent[position[k]] = a->shape.extent[k];
    }
    for (int k = 0; k < merged.rank; k++)
        merged.extent[k] = moved.extent[k < *axis ? k : k + count - 1];
    merged.extent[*axis] = over_count(a, axes);
    return graph_reshape(ev->graph, graph_spread(ev->graph, a, &moved, position), &merged);
}

/* One sort serves all quantiles, but needs a whole sample in memory. So a few quantiles of a large
 * sample, such as a whole volume, are selected digit by digit instead, as its median is. */
static samples_t samples_of(evaluator_t *ev, node_t *a, uint32_t axes, const shape_t *q)
{
    enum { LARGE_SAMPLE = 1 << 22, FEW_QUANTILES = 8 };
    graph_t *graph = ev->graph;
    samples_t samples = {.length = over_count(a, axes)};
    samples.is_sorted = samples.length <= LARGE_SAMPLE ||
                        (shape_count(q) > FEW_QUANTILES && samples.length <= SORT_MAX_LENGTH);
    int axis = 0;
    if (samples.is_sorted) {
        a = joined(ev, a, axes, &axis);
        a = sort_along(ev, a, axis);
        axes = 1U << axis;
    }
    shape_t results = a->shape;
    for (int k = 0; k < results.rank; k++)
        if (has_axis(axes, k))
            results.extent[k] = 1;
    node_t *numbers;
    if (!dtype_is_float(a->dtype))
        numbers = graph_constant(graph, DTYPE_INT64, &results, samples.length);
    else if (samples.is_sorted)
        numbers = count_leading(
            graph, a, axis, OP_LESS_EQUAL,
            graph_constant(graph, a->dtype, &results, bits_of_real(a->dtype, INFINITY)));
    else
        numbers = reduce_integer_sum(graph, logical_not(graph, is_nan(graph, a)),
                                     &(over_t){.axes = axes}, DTYPE_INT64);
    require_rank(ev, q->rank + a->shape.rank);
    samples.values = with_leading_axes(graph, a, q->rank);
    samples.numbers = with_leading_axes(graph, numbers, q->rank);
    samples.axes = axes << q->rank;
    return samples;
}

/* The elements of these ranks, which are whole numbers of any type, among the first `count`. */
static node_t *pick(graph_t *graph, const samples_t *samples, node_t *rank, node_t *count)
{
    rank = apply(graph, OP_MINIMUM, cast(graph, rank, DTYPE_INT64),
                 apply_number(graph, OP_SUBTRACT, count, 1));
    rank = apply_number(graph, OP_MAXIMUM, rank, 0);
    if (samples->is_sorted)
        return gather_along(graph, samples->values, rank, first_axis(samples->axes));
    shape_t shape = samples->values->shape;
    shape_broadcast(&shape, &rank->shape, &shape);
    return reduce_select(graph, graph_broadcast(graph, samples->values, &shape), samples->axes,
                         rank);
}

/* The shape of the result: q's axes, and then those of `a` that remain. */
static shape_t result_shape(evaluator_t *ev, const call_t *call, const node_t *a, uint32_t axes,
                            const shape_t *q)
{
    const bool keepdims = as_flag(ev, argument_named(call, "keepdims"), "keepdims");
    require_rank(ev, q->rank + a->shape.rank);
    shape_t shape = *q;
    for (int k = 0; k < a->shape.rank; k++)
        if (keepdims || !has_axis(axes, k))
            shape.extent[shape.rank++] = has_axis(axes, k) ? 1 : a->shape.extent[k];
    require_size(ev, &shape);
    return shape;
}

static value_t all_nan(graph_t *graph, dtype_t dtype, const shape_t *shape)
{
    return array_value(graph_constant(graph, dtype, shape, bits_of_real(dtype, NAN)));
}

static dtype_t mean_type(dtype_t dtype)
{
    return dtype_is_float(dtype) ? dtype : DTYPE_FLOAT64;
}

static value_t build_nanmedian(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]);
    const uint32_t axes = as_axes(ev, call->argument[1], a->shape.rank);
    const shape_t scalar = {0}, shape = result_shape(ev, call, a, axes, &scalar);
    const dtype_t dtype = mean_type(a->dtype), wide = promote(dtype, DTYPE_FLOAT32);
    if (shape_count(&a->shape) == 0)
        return all_nan(graph, dtype, &shape);
    const samples_t samples = samples_of(ev, a, axes, &scalar);
    node_t *count = samples.numbers;
    node_t *above = apply_number(graph, OP_SHIFT_RIGHT, count, 1);
    node_t *below =
        apply_number(graph, OP_SHIFT_RIGHT, apply_number(graph, OP_SUBTRACT, count, 1), 1);
    node_t *high = cast(graph, pick(graph, &samples, above, count), wide);
    node_t *low = cast(graph, pick(graph, &samples, below, count), wide);
    node_t *mean = apply_real(graph, OP_DIVIDE, apply(graph, OP_ADD, low, high), 2);
    node_t *middle = choose(graph, apply(graph, OP_EQUAL, above, below), high, mean);
    return array_value(graph_reshape(graph, cast(graph, middle, dtype), &shape));
}

/* The first five pick an element, and the others interpolate. */
typedef enum {
    LOWER,
    HIGHER,
    NEAREST,
    INVERTED_CDF,
    CLOSEST_OBSERVATION,
    LINEAR,
    MIDPOINT,
    AVERAGED_INVERTED_CDF,
    PLOTTING_POSITION, /* Hyndman and Fan's (1996) family, with the constants alpha and beta */
} rule_t;

typedef struct {
    const char *name;
    rule_t rule;
    double alpha, beta;
} method_t;

static const method_t methods[] = {
    {.name = "linear", .rule = LINEAR},
    {.name = "lower", .rule = LOWER},
    {.name = "higher", .rule = HIGHER},
    {.name = "nearest", .rule = NEAREST},
    {.name = "midpoint", .rule = MIDPOINT},
    {.name = "inverted_cdf", .rule = INVERTED_CDF},
    {.name = "averaged_inverted_cdf", .rule = AVERAGED_INVERTED_CDF},
    {.name = "closest_observation", .rule = CLOSEST_OBSERVATION},
    {.name = "interpolated_inverted_cdf", .rule = PLOTTING_POSITION, .alpha = 0, .beta = 1},
    {.name = "hazen", .rule = PLOTTING_POSITION, .alpha = 0.5, .beta = 0.5},
    {.name = "weibull", .rule = PLOTTING_POSITION, .alpha = 0, .beta = 0},
    {.name = "median_unbiased", .rule = PLOTTING_POSITION, .alpha = 1 / 3.0, .beta = 1 / 3.0},
    {.name = "normal_unbiased", .rule = PLOTTING_POSITION, .alpha = 3 / 8.0, .beta = 3 / 8.0},
};

static const method_t *as_method(evaluator_t *ev, value_t name)
{
    if (!is_given(name))
        return &methods[0];
    if (name.is != VALUE_IS_STRING)
        refuse(ev, "method must be a name such as 'linear' or 'nearest'");
    suggestion_t suggestion = {.word = name.string};
    for (int i = 0; i < COUNT_OF(methods); i++) {
        if (strcmp(name.string, methods[i].name) == 0)
            return &methods[i];
        suggestion_offer(&suggestion, methods[i].name);
    }
    refuse(ev, "NumPy's quantiles have no method '%s'%s", name.string,
           suggestion_format(&suggestion).chars);
}

/* The rank of quantile q among `count` values, in q's type. It may have a fraction, and may lie a
 * little outside the values. */
static node_t *rank_of(graph_t *graph, const method_t *method, node_t *q, node_t *count)
{
    node_t *last = cast(graph, apply_number(graph, OP_SUBTRACT, count, 1), q->dtype);
    node_t *linear = apply(graph, OP_MULTIPLY, last, q);
    node_t *share = apply(graph, OP_MULTIPLY, cast(graph, count, q->dtype), q);
    node_t *inverted = apply_real(graph, OP_SUBTRACT, share, 1);
    node_t *below = apply(graph, OP_FLOOR, linear, NULL),
           *above = apply(graph, OP_CEIL, linear, NULL);
    switch (method->rule) {
    case LINEAR:
        return linear;
    case LOWER:
        return below;
    case HIGHER:
        return above;
    case NEAREST:
        return apply(graph, OP_RINT, linear, NULL);
    case MIDPOINT:
        return apply_real(graph, OP_MULTIPLY, apply(graph, OP_ADD, below, above), 0.5);
    case INVERTED_CDF:
        return apply(graph, OP_CEIL, inverted, NULL);
    case AVERAGED_INVERTED_CDF:
        return inverted;
    case CLOSEST_OBSERVATION: /* halves go to the even one, counting from 1 */
        return apply_real(graph, OP_SUBTRACT, apply(graph, OP_RINT, share, NULL), 1);
    case PLOTTING_POSITION:
        break;
    }
    node_t *shift = apply_real(graph, OP_MULTIPLY, q, 1 - method->alpha - method->beta);
    shift = apply_real(graph, OP_ADD, shift, method->alpha);
    return apply_real(graph, OP_SUBTRACT, apply(graph, OP_ADD, share, shift), 1);
}

/* From the nearer end, so that both ends are met exactly. The gap between signed integers is taken
 * as unsigned, where NumPy's can overflow. */
static node_t *lerp(graph_t *graph, node_t *low, node_t *high, node_t *fraction, dtype_t dtype)
{
    node_t *gap = apply(graph, OP_SUBTRACT, high, low);
    if (dtype_is_signed(gap->dtype))
        gap = cast(graph, gap, dtype_find(DTYPE_KIND_UNSIGNED, dtype_size(gap->dtype)));
    gap = cast(graph, gap, dtype);
    node_t *rest = apply(graph, OP_SUBTRACT, scalar_real(graph, fraction->dtype, 1), fraction);
    node_t *up = apply(graph, OP_MULTIPLY, gap, cast(graph, fraction, dtype));
    node_t *down = apply(graph, OP_MULTIPLY, gap, cast(graph, rest, dtype));
    return choose(graph, apply_real(graph, OP_LESS, fraction, 0.5),
                  apply(graph, OP_ADD, cast(graph, low, dtype), up),
                  apply(graph, OP_SUBTRACT, cast(graph, high, dtype), down));
}

static node_t *interpolate(graph_t *graph, const samples_t *samples, rule_t rule, node_t *rank,
                           node_t *count, dtype_t dtype)
{
    node_t *below = apply(graph, OP_FLOOR, rank, NULL);
    node_t *fraction = apply(graph, OP_SUBTRACT, rank, below);
    if (rule == AVERAGED_INVERTED_CDF)
        fraction = choose(graph, apply_real(graph, OP_EQUAL, fraction, 0),
                          scalar_real(graph, rank->dtype, 0.5), scalar_real(graph, rank->dtype, 1));
    below = cast(graph, below, DTYPE_INT64);
    return lerp(graph, pick(graph, samples, below, count),
                pick(graph, samples, apply_number(graph, OP_ADD, below, 1), count), fraction,
                dtype);
}

/* Floating fractions from 0 to 1. Numbers that are written out are checked before the run. */
static node_t *as_fractions(evaluator_t *ev, value_t value, bool in_percent)
{
    graph_t *graph = ev->graph;
    const double most = in_percent ? 100 : 1;
    const char *message =
        in_percent ? "percentiles must lie from 0 to 100" : "quantiles must lie from 0 to 1";
    for (int64_t i = 0; i < item_count(value); i++) {
        const value_t item = item_of(value, i);
        const double number = is_python_scalar(item) ? as_real(ev, item, "q") : 0;
        if (!(number >= 0 && number <= most))
            refuse(ev, "%s, not at %g", message, number);
    }
    node_t *q = as_array(ev, value);
    q = cast(graph, q, mean_type(q->dtype));
    if (in_percent)
        q = apply_real(graph, OP_DIVIDE, q, most);
    node_t *valid =
        apply(graph, OP_AND, apply(graph, OP_LESS_EQUAL, scalar_real(graph, q->dtype, 0), q),
              apply_real(graph, OP_LESS_EQUAL, q, 1));
    return checked(graph, q, valid, message);
}

static value_t build_quantile(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    const bool skip_nan = call->function->variant & SKIP_NAN;
    const bool in_percent = call->function->variant & IN_PERCENT;
    node_t *a = as_array(ev, call->argument[0]);
    node_t *q = as_fractions(ev, call->argument[1], in_percent);
    const uint32_t axes = as_axes(ev, call->argument[2], a->shape.rank);
    const method_t *method = as_method(ev, argument_named(call, "method"));
    const shape_t shape = result_shape(ev, call, a, axes, &q->shape);
    /* NumPy takes the integer quantiles 0 and 1 as they are, in the array's type. */
    const bool picks =
        method->rule < LINEAR || (method->rule == LINEAR && !in_percent &&
                                  !dtype_is_float(as_array(ev, call->argument[1])->dtype));
    dtype_t dtype = a->dtype;
    if (!picks)
        dtype = is_python_scalar(call->argument[1]) ? mean_type(dtype) : promote(dtype, q->dtype);
    if (shape_count(&shape) == 0)
        return array_value(graph_constant(graph, dtype, &shape, 0));
    if (over_count(a, axes) == 0 && skip_nan)
        return all_nan(graph, mean_type(dtype), &shape);
    if (over_count(a, axes) == 0)
        refuse_shape(ev, "%s has no value for an empty array, and this one has shape %s",
                     call->function->name, format_shape(&a->shape).chars);

    const samples_t samples = samples_of(ev, a, axes, &q->shape);
    shape_t in_front = q->shape;
    while (in_front.rank < samples.values->shape.rank)
        in_front.extent[in_front.rank++] = 1;
    node_t *count = skip_nan ? samples.numbers : scalar_integer(graph, DTYPE_INT64, samples.length);
    node_t *rank = rank_of(graph, method, graph_reshape(graph, q, &in_front), count);
    node_t *result = picks ? pick(graph, &samples, rank, count)
                           : interpolate(graph, &samples, method->rule, rank, count, dtype);
    if (!skip_nan && dtype_is_float(a->dtype))
        result = choose(graph, apply(graph, OP_LESS, samples.numbers, count),
                        scalar_real(graph, dtype, NAN), result);
    return array_value(graph_reshape(graph, result, &shape));
}

#define QUANTILE "a q | axis * method keepdims"

const function_t quantile_functions[] = {
    {.name = "quantile",
     .summary = "Quantiles, for q from 0 to 1.",
     .parameters = QUANTILE,
     .build = build_quantile},
    {.name = "nanquantile",
     .summary = "quantile without NaN.",
     .parameters = QUANTILE,
     .build = build_quantile,
     .variant = SKIP_NAN},
    {.name = "percentile",
     .summary = "Percentiles, for q from 0 to 100.",
     .parameters = QUANTILE,
     .build = build_quantile,
     .variant = IN_PERCENT},
    {.name = "nanpercentile",
     .summary = "percentile without NaN.",
     .parameters = QUANTILE,
     .build = build_quantile,
     .variant = IN_PERCENT | SKIP_NAN},
    {.name = "nanmedian",
     .summary = "median without NaN.",
     .parameters = "a | axis * keepdims",
     .build = build_nanmedian},
    {0},
};
