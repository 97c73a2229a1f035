#include <math.h>

#include "graph/arithmetic.h"
#include "graph/complex.h"
#include "graph/shaping.h"
#include "lang/functions.h"

/* The bits of a function's variant. */
enum { SKIP_NAN = 1, LEAST = 2, ROOT = 2, ALL = 2 };

typedef struct {
    node_t *a;
    over_t over;
    node_t *mask;               /* of the elements that count; NULL for all */
    bool skip_nan, alternative; /* the variant's second bit */
} reduction_t;

static reduction_t begin(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const int variant = call->function->variant;
    uint32_t axes = as_axes(ev, call->argument[1], call->mask ? 1 : a->shape.rank);
    if (call->mask && axes)
        axes = all_axes(a->shape.rank);
    else if (call->mask) /* axis=() keeps every element */
        a = subscripted(ev, call->argument[0], &(subscript_t){.value = array_value(call->mask)}, 1)
                .node;
    return (reduction_t){.a = a,
                         .over = {.axes = axes},
                         .mask = axes ? call->mask : NULL,
                         .skip_nan = variant & SKIP_NAN && dtype_is_inexact(a->dtype),
                         .alternative = variant & ~SKIP_NAN};
}

static value_t finish(evaluator_t *ev, const call_t *call, const reduction_t *reduction,
                      node_t *result)
{
    if (as_flag(ev, argument_named(call, "keepdims"), "keepdims"))
        return array_value(reduction->mask ? graph_flatten(ev->graph, result) : result);
    return array_value(graph_drop_axes(ev->graph, result, reduction->over.axes));
}

static void require_elements(evaluator_t *ev, const call_t *call, const reduction_t *reduction)
{
    if (over_count(reduction->a, reduction->over.axes) == 0)
        refuse_shape(ev, "%s has no value for an empty array, and this one has shape %s",
                     call->function->name, format_shape(&reduction->a->shape).chars);
}

node_t *nan_as_zero(graph_t *graph, node_t *a)
{
    return choose(graph, is_nan(graph, a), scalar_integer(graph, a->dtype, 0), a);
}

/* With a value that changes nothing in place of each element that the mask leaves out. */
static node_t *filled(graph_t *graph, node_t *a, node_t *mask, double value)
{
    return mask ? choose(graph, mask, a,
                         cast(graph, scalar_real(graph, DTYPE_FLOAT64, value), a->dtype))
                : a;
}

/* NumPy converts every term to the type that is asked for. */
static node_t *terms_as(evaluator_t *ev, node_t *a, dtype_t dtype)
{
    if (cast_is_exact(a->dtype, dtype) || (dtype == DTYPE_FLOAT64 && !dtype_is_complex(a->dtype)))
        return a;
    return as_array_of(ev, array_value(a), dtype);
}

/* The float64 sums of both parts, divided by `count` unless that is NULL, in the type `dtype`. */
static node_t *complex_sum(evaluator_t *ev, node_t *a, const over_t *over, node_t *count,
                           dtype_t dtype)
{
    graph_t *graph = ev->graph;
    a = as_array_of(ev, array_value(a), dtype);
    node_t *parts[2];
    for (int k = 0; k < 2; k++) {
        parts[k] = reduce_real_sum(graph, (k == 0 ? real_part : imag_part)(graph, a), over);
        if (count)
            parts[k] = apply(graph, OP_DIVIDE, parts[k], count);
    }
    return cast(graph, make_complex(graph, parts[0], parts[1]), dtype);
}

node_t *numpy_sum(evaluator_t *ev, node_t *a, const over_t *over, value_t wanted)
{
    graph_t *graph = ev->graph;
    const dtype_t widest = dtype_is_unsigned(a->dtype) ? DTYPE_UINT64 : DTYPE_INT64;
    const dtype_t natural = dtype_is_inexact(a->dtype) ? a->dtype : widest;
    const dtype_t dtype = is_given(wanted) ? as_dtype(ev, wanted) : natural;
    if (dtype_is_complex(dtype))
        return complex_sum(ev, a, over, NULL, dtype);
    a = terms_as(ev, a, dtype);
    if (dtype_is_float(dtype))
        return cast(graph, reduce_real_sum(graph, a, over), dtype);
    return cast(graph,
                reduce_integer_sum(graph, a, over, dtype == DTYPE_BOOL ? DTYPE_INT64 : dtype),
                dtype);
}

/* How many elements go into each result, as float64. */
static node_t *term_count(graph_t *graph, node_t *a, const over_t *over, bool skip_nan,
                          node_t *mask)
{
    if (mask)
        return reduce_real_sum(
            graph,
            skip_nan ? apply(graph, OP_AND, mask, logical_not(graph, is_nan(graph, a))) : mask,
            over);
    const node_t *selector = over->labels ? over->labels : over->in_group;
    if (!skip_nan && !selector)
        return scalar_integer(graph, DTYPE_FLOAT64, over_count(a, over->axes));
    node_t *counted = skip_nan ? logical_not(graph, is_nan(graph, a))
                               : graph_constant(graph, DTYPE_BOOL, &selector->shape, 1);
    return reduce_real_sum(graph, counted, over);
}

static dtype_t mean_dtype(evaluator_t *ev, const node_t *a, value_t wanted)
{
    if (is_given(wanted))
        return as_dtype(ev, wanted);
    return dtype_is_inexact(a->dtype) ? a->dtype : DTYPE_FLOAT64;
}

static node_t *masked_mean(evaluator_t *ev, node_t *a, const over_t *over, value_t wanted,
                           bool skip_nan, node_t *mask)
{
    graph_t *graph = ev->graph;
    const dtype_t dtype = mean_dtype(ev, a, wanted);
    skip_nan &= dtype_is_inexact(a->dtype);
    node_t *terms = filled(graph, skip_nan ? nan_as_zero(graph, a) : a, mask, 0);
    if (dtype_is_complex(dtype))
        return complex_sum(ev, terms, over, term_count(graph, a, over, skip_nan, mask), dtype);
    node_t *total = dtype_is_float(dtype)
                        ? reduce_real_sum(graph, terms_as(ev, terms, dtype), over)
                        : cast(graph, numpy_sum(ev, terms, over, wanted), DTYPE_FLOAT64);
    return cast(graph, apply(graph, OP_DIVIDE, total, term_count(graph, a, over, skip_nan, mask)),
                dtype);
}

node_t *numpy_mean(evaluator_t *ev, node_t *a, const over_t *over, value_t wanted, bool skip_nan)
{
    return masked_mean(ev, a, over, wanted, skip_nan, NULL);
}

node_t *numpy_variance(graph_t *graph, node_t *a, const over_t *over, double ddof, bool skip_nan,
                       node_t *mask)
{
    node_t *count = term_count(graph, a, over, skip_nan, mask);
    node_t *freedom = apply_real(graph, OP_SUBTRACT, count, ddof);
    node_t *none = scalar_real(graph, DTYPE_FLOAT64, skip_nan ? (double)NAN : 0);
    freedom = choose(graph, apply_real(graph, OP_LESS_EQUAL, freedom, 0), none, freedom);
    node_t *terms = filled(graph, skip_nan ? nan_as_zero(graph, a) : a, mask, 0);
    node_t *squares = reduce_squared_deviations(graph, real_part(graph, terms), over, count);
    if (dtype_is_complex(terms->dtype))
        squares = apply(graph, OP_ADD, squares,
                        reduce_squared_deviations(graph, imag_part(graph, terms), over, count));
    return apply(graph, OP_DIVIDE, squares, freedom);
}

static value_t build_sum(evaluator_t *ev, const call_t *call)
{
    const reduction_t it = begin(ev, call);
    node_t *terms =
        filled(ev->graph, it.skip_nan ? nan_as_zero(ev->graph, it.a) : it.a, it.mask, 0);
    return finish(ev, call, &it, numpy_sum(ev, terms, &it.over, call->argument[2]));
}

static value_t build_mean(evaluator_t *ev, const call_t *call)
{
    const reduction_t it = begin(ev, call);
    return finish(ev, call, &it,
                  masked_mean(ev, it.a, &it.over, call->argument[2], it.skip_nan, it.mask));
}

static value_t build_variance(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    const reduction_t it = begin(ev, call);
    dtype_t dtype = mean_dtype(ev, it.a, call->argument[2]);
    if (!is_given(call->argument[2]))
        dtype = dtype_component(dtype);
    else if (dtype_is_complex(it.a->dtype))
        refuse(ev, "%s of complex numbers takes no dtype; convert the array", call->function->name);
    if (!dtype_is_float(dtype))
        refuse(ev, "the dtype of %s must be a floating type", call->function->name);
    const value_t ddof = argument_named(call, "ddof");
    node_t *result =
        numpy_variance(graph, it.a, &it.over, is_given(ddof) ? as_real(ev, ddof, "ddof") : 0,
                       it.skip_nan, it.mask);
    if (it.alternative)
        result = apply(graph, OP_SQRT, result, NULL);
    return finish(ev, call, &it, cast(graph, result, dtype));
}

/* A value that any element beats. Cast to an integer type, an infinity saturates. */
static double losing_value(const reduction_t *it)
{
    if (it->skip_nan)
        return (double)NAN;
    if (it->alternative)
        return (double)INFINITY;
    return it->a->dtype == DTYPE_BOOL ? 0 : -(double)INFINITY;
}

static value_t build_extreme(evaluator_t *ev, const call_t *call)
{
    const value_t axis = call->argument[1];
    if (axis.is == VALUE_IS_ARRAY || axis.is == VALUE_IS_REAL ||
        (is_python_scalar(call->argument[0]) && is_python_scalar(axis)))
        refuse(ev, "the second argument of %s is an axis; for two values write %s(a, b)",
               call->function->name, call->function->variant & LEAST ? "minimum" : "maximum");
    const reduction_t it = begin(ev, call);
    require_elements(ev, call, &it);
    node_t *extreme = reduce_extreme(ev->graph, it.alternative ? OP_MINIMUM : OP_MAXIMUM,
                                     filled(ev->graph, it.a, it.mask, losing_value(&it)),
                                     it.over.axes, it.skip_nan);
    if (it.mask) {
        node_t *count = reduce_integer_sum(ev->graph, it.mask, &it.over, DTYPE_INT64);
        const short_string_t message =
            format_short("%s has no value for an empty array, and the condition keeps nothing",
                         call->function->name);
        extreme = checked(ev->graph, extreme, cast(ev->graph, count, DTYPE_BOOL), message.chars);
        /* A requirement may explain an empty selection better, so it is tested first. */
        ev->provisional |= ev->typed->open_requirements > 0;
    }
    return finish(ev, call, &it, extreme);
}

static value_t build_place_of_extreme(evaluator_t *ev, const call_t *call)
{
    if (call->argument[1].is == VALUE_IS_SEQUENCE)
        refuse(ev, "%s takes one axis, or none", call->function->name);
    const reduction_t it = begin(ev, call);
    require_elements(ev, call, &it);
    return finish(ev, call, &it,
                  reduce_place_of_extreme(ev->graph, it.alternative ? OP_MINIMUM : OP_MAXIMUM, it.a,
                                          it.over.axes));
}

static node_t *count_true(graph_t *graph, const reduction_t *it)
{
    node_t *truth = filled(graph, cast(graph, it->a, DTYPE_BOOL), it->mask, it->alternative);
    return reduce_integer_sum(graph, truth, &it->over, DTYPE_INT64);
}

static value_t build_count_nonzero(evaluator_t *ev, const call_t *call)
{
    const reduction_t it = begin(ev, call);
    return finish(ev, call, &it, count_true(ev->graph, &it));
}

static value_t build_any_or_all(evaluator_t *ev, const call_t *call)
{
    const reduction_t it = begin(ev, call);
    return finish(ev, call, &it,
                  apply_number(ev->graph, it.alternative ? OP_EQUAL : OP_NOT_EQUAL,
                               count_true(ev->graph, &it),
                               it.alternative ? over_count(it.a, it.over.axes) : 0));
}

static value_t build_median(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    const reduction_t it = begin(ev, call);
    const int64_t count = over_count(it.a, it.over.axes);
    if (shape_count(&it.a->shape) == 0)
        return finish(ev, call, &it, numpy_mean(ev, it.a, &it.over, (value_t){0}, false));
    const dtype_t dtype = mean_dtype(ev, it.a, (value_t){0});
    const dtype_t wide = dtype == DTYPE_FLOAT16 ? DTYPE_FLOAT32 : dtype;
    node_t *middle = cast(graph, reduce_rank(graph, it.a, it.over.axes, count / 2), wide);
    if (count % 2 == 0) {
        node_t *lower = cast(graph, reduce_rank(graph, it.a, it.over.axes, count / 2 - 1), wide);
        middle = apply_real(graph, OP_DIVIDE, apply(graph, OP_ADD, lower, middle), 2);
    }
    return finish(ev, call, &it, cast(graph, middle, dtype));
}

#define PLAIN "a | axis * keepdims"
#define TYPED "a | axis dtype * keepdims"
#define SPREAD "a | axis dtype * ddof keepdims"

const function_t reduction_functions[] = {
    {.name = "sum",
     .summary = "The sum, rounded only once.",
     .parameters = TYPED,
     .build = build_sum,
     .use = ALSO_METHOD,
     .takes_complex = true,
     .takes_mask = true},
    {.name = "nansum",
     .summary = "sum without NaN.",
     .parameters = TYPED,
     .build = build_sum,
     .variant = SKIP_NAN,
     .use = ALSO_METHOD,
     .takes_complex = true,
     .takes_mask = true},
    {.name = "mean",
     .summary = "The mean.",
     .parameters = TYPED,
     .build = build_mean,
     .use = ALSO_METHOD,
     .takes_complex = true,
     .takes_mask = true},
    {.name = "nanmean",
     .summary = "mean without NaN.",
     .parameters = TYPED,
     .build = build_mean,
     .variant = SKIP_NAN,
     .use = ALSO_METHOD,
     .takes_complex = true,
     .takes_mask = true},
    {.name = "var",
     .summary = "The variance.",
     .parameters = SPREAD,
     .build = build_variance,
     .use = ALSO_METHOD,
     .takes_complex = true,
     .takes_mask = true},
    {.name = "nanvar",
     .summary = "var without NaN.",
     .parameters = SPREAD,
     .build = build_variance,
     .variant = SKIP_NAN,
     .use = ALSO_METHOD,
     .takes_complex = true,
     .takes_mask = true},
    {.name = "std",
     .summary = "The standard deviation.",
     .parameters = SPREAD,
     .build = build_variance,
     .variant = ROOT,
     .use = ALSO_METHOD,
     .takes_complex = true,
     .takes_mask = true},
    {.name = "nanstd",
     .summary = "std without NaN.",
     .parameters = SPREAD,
     .build = build_variance,
     .variant = ROOT | SKIP_NAN,
     .use = ALSO_METHOD,
     .takes_complex = true,
     .takes_mask = true},
    {.name = "max",
     .summary = "The largest element.",
     .parameters = PLAIN,
     .build = build_extreme,
     .use = ALSO_METHOD,
     .takes_mask = true},
    {.name = "nanmax",
     .summary = "max without NaN.",
     .parameters = PLAIN,
     .build = build_extreme,
     .variant = SKIP_NAN,
     .use = ALSO_METHOD,
     .takes_mask = true},
    {.name = "min",
     .summary = "The smallest element.",
     .parameters = PLAIN,
     .build = build_extreme,
     .variant = LEAST,
     .use = ALSO_METHOD,
     .takes_mask = true},
    {.name = "nanmin",
     .summary = "min without NaN.",
     .parameters = PLAIN,
     .build = build_extreme,
     .variant = LEAST | SKIP_NAN,
     .use = ALSO_METHOD,
     .takes_mask = true},
    {.name = "argmax",
     .summary = "The index of the first largest element.",
     .parameters = PLAIN,
     .build = build_place_of_extreme,
     .use = ALSO_METHOD},
    {.name = "argmin",
     .summary = "The index of the first smallest element.",
     .parameters = PLAIN,
     .build = build_place_of_extreme,
     .variant = LEAST,
     .use = ALSO_METHOD},
    {.name = "count_nonzero",
     .summary = "How many elements are not zero.",
     .parameters = PLAIN,
     .build = build_count_nonzero,
     .use = ALSO_METHOD,
     .takes_complex = true,
     .takes_mask = true},
    {.name = "any",
     .summary = "Whether any element is not zero.",
     .parameters = PLAIN,
     .build = build_any_or_all,
     .use = ALSO_METHOD,
     .takes_complex = true,
     .takes_mask = true},
    {.name = "all",
     .summary = "Whether no element is zero.",
     .parameters = PLAIN,
     .build = build_any_or_all,
     .variant = ALL,
     .use = ALSO_METHOD,
     .takes_complex = true,
     .takes_mask = true},
    {.name = "median",
     .summary = "The median.",
     .parameters = PLAIN,
     .build = build_median,
     .use = ALSO_METHOD},
    {0},
};
