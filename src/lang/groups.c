/* Statistics of the rows that share a label. Rows are folded into a bin for each group, or, where
 * the labels are known to rise, arranged as graph/groups.h describes. Both give the same bits. */
#include "graph/groups.h"

#include <inttypes.h>
#include <math.h>

#include "base/strided.h"
#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "lang/folding.h"
#include "lang/functions.h"

/* A function's variant is a statistic and these bits. With LEAVES_OUT, a label from n on is no
 * error: jobs have relied on that since the first release. */
enum { SUM, MEAN, MINIMUM, MAXIMUM, VARIANCE, DEVIATION, COUNT };
enum { STATISTIC = 7, SKIP_NAN = 8, LEAVES_OUT = 16 };

#define NEGATIVE_LABEL                                                                             \
    "a label is negative, as from period_of where times run backwards; give n to leave such rows " \
    "out"

typedef struct {
    node_t *labels;
    int64_t count;
    const grouping_t *rising; /* or NULL */
} groups_t;

/* The largest label + 1, once the run has computed it. It reaches the host as the counts of two
 * conditions, one for each half of its bits. */
static int64_t count_by_run(evaluator_t *ev, node_t *labels)
{
    enum { HALF = 16 };
    graph_t *graph = ev->graph;
    node_t *end =
        apply_number(graph, OP_ADD, reduce_extreme(graph, OP_MAXIMUM, labels, 1, false), 1);
    node_t *const halves[] = {apply_number(graph, OP_SHIFT_RIGHT, end, HALF),
                              apply_number(graph, OP_AND, end, (1 << HALF) - 1)};
    const bool was_provisional = ev->provisional;
    int64_t count = 0;
    for (int k = 0; k < 2; k++) {
        ev->provisional = was_provisional;
        node_t *below = apply(graph, OP_LESS, graph_arange(graph, 1 << HALF), halves[k]);
        count = count << HALF | shape_count(&flat_nonzero(ev, below)->shape);
    }
    return count > INT32_MAX ? labels->shape.extent[0] : count; /* until they are counted */
}

/* Labels that only the run can compute are checked there. */
static groups_t groups_by_run(evaluator_t *ev, node_t *labels, int64_t count, bool leaves_out)
{
    graph_t *graph = ev->graph;
    const int64_t end = count < 0 ? INT32_MAX : count;
    node_t *valid = labels;
    if (count < 0)
        valid = checked_anywhere(graph, valid,
                                 logical_not(graph, apply_number(graph, OP_LESS, valid, 0)),
                                 NEGATIVE_LABEL);
    if (count < 0 || !leaves_out)
        valid = checked_anywhere(
            graph, valid, apply_number(graph, OP_LESS, valid, end),
            format_short("a label is out of range for %" PRId64 " groups", end).chars);
    if (count < 0)
        return (groups_t){.labels = labels, .count = count_by_run(ev, valid)};
    return (groups_t){.labels = valid, .count = count};
}

static groups_t find_groups(evaluator_t *ev, const call_t *call, node_t *labels, value_t n)
{
    const bool leaves_out = is_given(n) && call->function->variant & LEAVES_OUT;
    int64_t count = is_given(n) ? as_bin_count(ev, n, "n", 0) : -1;
    const int64_t *values = fold_constant(ev->graph, labels);
    if (!values)
        return groups_by_run(ev, labels, count, leaves_out);
    int64_t least = 0, largest = -1;
    for (int64_t i = 0; i < labels->shape.extent[0]; i++) {
        least = min64(least, values[i]);
        largest = max64(largest, values[i]);
    }
    if (count < 0 && least < 0)
        refuse_shape(ev, NEGATIVE_LABEL);
    if (count < 0)
        count = min64(largest, INT32_MAX - 1) + 1;
    if (largest >= count && !leaves_out)
        refuse_shape(ev, "the label %" PRId64 " is out of range for %" PRId64 " groups", largest,
                     count);
    if (largest >= count && !ev->provisional)
        warn_of_trap(ev,
                     "the label %" PRId64 " is out of range for %" PRId64
                     " groups, so its rows are left out; the label -1 does that without a warning",
                     largest, count);
    return (groups_t){.labels = labels,
                      .count = count,
                      .rising = grouping_create(ev->graph, labels, values, count)};
}

/* The list along axis 0 of an array of that rank. */
static node_t *as_column(graph_t *graph, node_t *list, int rank)
{
    shape_t column = shape_ones(rank);
    column.extent[0] = list->shape.extent[0];
    return graph_reshape(graph, list, &column);
}

static node_t *group_sizes(graph_t *graph, const groups_t *groups)
{
    if (groups->rising)
        return grouping_sizes(graph, groups->rising);
    return reduce_integer_sum(graph, graph_constant(graph, DTYPE_INT64, &groups->labels->shape, 1),
                              &(over_t){.axes = 1, .labels = groups->labels, .bins = groups->count},
                              DTYPE_INT64);
}

static node_t *group_extreme(evaluator_t *ev, const groups_t *groups, node_t *a, const over_t *over,
                             int variant)
{
    graph_t *graph = ev->graph;
    const op_t op = (variant & STATISTIC) == MINIMUM ? OP_MINIMUM : OP_MAXIMUM;
    node_t *extreme = reduce_extreme_over(graph, op, a, over, variant & SKIP_NAN);
    if (groups->rising && groups->rising->shortest > 0)
        return extreme;
    node_t *has_rows =
        cast(graph, as_column(graph, group_sizes(graph, groups), a->shape.rank), DTYPE_BOOL);
    if (dtype_is_float(a->dtype))
        return choose(graph, has_rows, extreme, scalar_real(graph, a->dtype, NAN));
    return checked(
        graph, extreme, has_rows,
        "a group has no rows, and so no least or largest integer; floats would give NaN");
}

static node_t *group_statistic(evaluator_t *ev, const call_t *call, const groups_t *groups,
                               node_t *a, const over_t *over)
{
    graph_t *graph = ev->graph;
    const int variant = call->function->variant;
    const bool skip_nan = variant & SKIP_NAN && dtype_is_inexact(a->dtype);
    switch (variant & STATISTIC) {
    case SUM:
        return numpy_sum(ev, skip_nan ? nan_as_zero(graph, a) : a, over, (value_t){0});
    case MEAN:
        return numpy_mean(ev, a, over, (value_t){0}, skip_nan);
    case MINIMUM:
    case MAXIMUM:
        return group_extreme(ev, groups, a, over, variant);
    case COUNT:
        return reduce_integer_sum(graph, logical_not(graph, is_nan(graph, a)), over, DTYPE_INT64);
    default: {
        const value_t ddof = argument_named(call, "ddof");
        node_t *result = numpy_variance(
            graph, a, over, is_given(ddof) ? as_real(ev, ddof, "ddof") : 0, skip_nan, NULL);
        if ((variant & STATISTIC) == DEVIATION)
            result = apply(graph, OP_SQRT, result, NULL);
        return cast(graph, result,
                    dtype_is_inexact(a->dtype) ? dtype_component(a->dtype) : DTYPE_FLOAT64);
    }
    }
}

static node_t *by_group(evaluator_t *ev, const call_t *call, const groups_t *groups, node_t *a)
{
    graph_t *graph = ev->graph;
    over_t over = {0};
    node_t *arranged = groups->rising ? grouping_arrange(graph, groups->rising, a, &over) : NULL;
    if (arranged)
        return graph_drop_axes(graph, group_statistic(ev, call, groups, arranged, &over),
                               over.axes);
    over = (over_t){.axes = 1,
                    .labels = as_column(graph, groups->labels, a->shape.rank),
                    .bins = groups->count};
    return group_statistic(ev, call, groups, a, &over);
}

static value_t build_group(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]),
           *labels = as_indices(ev, call->argument[1], "labels");
    if (a->shape.rank == 0 || labels->shape.rank != 1 ||
        labels->shape.extent[0] != a->shape.extent[0])
        refuse_shape(ev,
                     "%s needs one label for each row: the array has shape %s and the labels %s",
                     call->function->name, format_shape(&a->shape).chars,
                     format_shape(&labels->shape).chars);
    const groups_t groups = find_groups(ev, call, labels, call->argument[2]);
    shape_t shape = a->shape;
    shape.extent[0] = groups.count;
    require_size(ev, &shape);
    node_t *result =
        call->function->variant == COUNT
            ? graph_broadcast(graph, as_column(graph, group_sizes(graph, &groups), shape.rank),
                              &shape)
            : by_group(ev, call, &groups, a);
    return array_value(groups.rising ? grouping_mark(graph, groups.rising, result, a) : result);
}

/* The count of rows needs no array, so that may be left out, as with NumPy's bincount. */
static value_t build_group_count(evaluator_t *ev, const call_t *call)
{
    const value_t first = call->argument[0], second = call->argument[1], n = call->argument[2];
    if (is_given(second) && (second.is != VALUE_IS_INTEGER || is_given(n)))
        return build_group(ev, call);
    return build_group(ev, &(call_t){.function = call->function,
                                     .argument = {first, first, is_given(second) ? second : n}});
}

#define PLAIN "x labels | n"
#define SPREAD "x labels | n * ddof"
#define GROUP_FUNCTION(function, text, list, bits, complex_too)                            \
    {                                                                                      \
        .name = (function), .summary = (text), .parameters = (list), .build = build_group, \
        .variant = (bits), .takes_complex = (complex_too)                                  \
    }

const function_t group_functions[] = {
    GROUP_FUNCTION("group_sum", "The sum of the rows with each label.", PLAIN, SUM | LEAVES_OUT,
                   true),
    GROUP_FUNCTION("group_nansum", "group_sum without NaN.", PLAIN, SUM | SKIP_NAN, true),
    GROUP_FUNCTION("group_mean", "The mean of the rows with each label.", PLAIN, MEAN | LEAVES_OUT,
                   true),
    GROUP_FUNCTION("group_nanmean", "group_mean without NaN.", PLAIN, MEAN | SKIP_NAN | LEAVES_OUT,
                   true),
    GROUP_FUNCTION("group_min", "The minimum of the rows with each label.", PLAIN, MINIMUM, false),
    GROUP_FUNCTION("group_nanmin", "group_min without NaN.", PLAIN, MINIMUM | SKIP_NAN, false),
    GROUP_FUNCTION("group_max", "The maximum of the rows with each label.", PLAIN, MAXIMUM, false),
    GROUP_FUNCTION("group_nanmax", "group_max without NaN.", PLAIN, MAXIMUM | SKIP_NAN, false),
    GROUP_FUNCTION("group_var", "The variance of the rows with each label.", SPREAD, VARIANCE,
                   true),
    GROUP_FUNCTION("group_nanvar", "group_var without NaN.", SPREAD, VARIANCE | SKIP_NAN, true),
    GROUP_FUNCTION("group_std", "The standard deviation of the rows with each label.", SPREAD,
                   DEVIATION, true),
    GROUP_FUNCTION("group_nanstd", "group_std without NaN.", SPREAD, DEVIATION | SKIP_NAN, true),
    GROUP_FUNCTION("group_nancount", "group_count without NaN.", PLAIN, COUNT | SKIP_NAN, true),
    {.name = "group_count",
     .summary = "The number of rows with each label.",
     .parameters = "x | labels n",
     .build = build_group_count,
     .variant = COUNT,
     .takes_complex = true},
    {0},
};
