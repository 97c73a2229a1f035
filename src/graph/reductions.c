#include "graph/reductions.h"

#include <math.h>

#include "graph/arithmetic.h"
#include "graph/prefix.h"
#include "graph/shaping.h"
#include "graph/windows.h"
#include "kernels/ir/scalar.h"

enum {
    SHORT_RUN = 16,  /* so few elements are combined in order, by one thread */
    KEPT_BITS = 72,  /* of every term of a sum, counted down from the top of the largest */
    LONG_RUN = 32768 /* from here on a rank is found by counting digits in parallel */
};

int64_t over_count(const node_t *a, uint32_t axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < a->shape.rank; axis++)
        if (has_axis(axes, axis))
            count = mul_saturated(count, a->shape.extent[axis]);
    return count;
}

/* A sum over the first frames alone has the accumulator of the sum over all, which can then stand
 * in for it. */
static int64_t most_terms(graph_t *graph, node_t *a, const over_t *over)
{
    if (over->in_group)
        return over->all_rows;
    a->summed_axes |= over->axes;
    return over_count(graph->prefix ? prefix_whole_terms(graph, a, over->axes) : a, over->axes);
}

/* An extreme needs no such care, because a repeated term cannot change it. */
static node_t *terms_of_sum(graph_t *graph, node_t *a, const over_t *over)
{
    return over->in_group ? choose(graph, over->in_group, a, scalar_integer(graph, a->dtype, 0))
                          : a;
}

static shape_t reduced_shape(const node_t *a, const over_t *over)
{
    shape_t shape = a->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (has_axis(over->axes, axis))
            shape.extent[axis] = over->labels && axis == over->axis ? over->bins : 1;
    return shape;
}

static void whole_axes(const node_t *a, uint32_t axes, int64_t size[MAX_RANK])
{
    for (int axis = 0; axis < a->shape.rank; axis++)
        size[axis] = has_axis(axes, axis) ? a->shape.extent[axis] : 1;
}

/* Decided by the shape alone. Axis 0 is left out because batches must be free to cut it. */
static bool is_short(const node_t *a, const over_t *over)
{
    const int64_t count = over_count(a, over->axes);
    return !over->labels && !over->in_group && shape_count(&a->shape) > 0 &&
           (count == 1 || (count <= SHORT_RUN && !has_axis(over->axes, 0)));
}

static node_t *short_fold(graph_t *graph, window_op_t op, node_t *a, uint32_t axes, dtype_t result)
{
    int64_t size[MAX_RANK] = {0};
    whole_axes(a, axes, size);
    return window_fold(graph, op, a, size, result);
}

/* The types that atomics have. */
static dtype_t fold_dtype(dtype_t dtype)
{
    if (dtype_size(dtype) >= 4)
        return dtype;
    return dtype_is_signed(dtype) ? DTYPE_INT32 : DTYPE_UINT32;
}

static node_t reduction_of(graph_t *graph, op_t op, node_t *a, const over_t *over)
{
    node_t reduction = {.kind = NODE_REDUCE,
                        .dtype = fold_dtype(a->dtype),
                        .shape = reduced_shape(a, over),
                        .op = op,
                        .axes = over->axes};
    reduction.operand[0] = cast(graph, a, reduction.dtype);
    reduction.size[0] = over->in_group ? 1 : 0;
    if (over->labels) {
        node_t *bin = choose(graph, in_range(graph, over->labels, 0, over->bins), over->labels,
                             scalar_integer(graph, DTYPE_INT64, -1));
        reduction.operand[1] = graph_broadcast(graph, bin, &a->shape);
        reduction.axis = over->axis;
    }
    return reduction;
}

static node_t *field(graph_t *graph, const node_t *pattern, int number)
{
    const dtype_t dtype = field_dtype(pattern, number);
    if (shape_count(&pattern->operand[0]->shape) == 0 || shape_count(&pattern->shape) == 0)
        return graph_constant(graph, dtype, &pattern->shape, 0);
    return graph_intern(graph, &(node_t){.kind = NODE_FIELD,
                                         .dtype = dtype,
                                         .shape = pattern->shape,
                                         .operand = {graph_intern(graph, pattern)},
                                         .number = number});
}

node_t *reduce_integer_sum(graph_t *graph, node_t *a, const over_t *over, dtype_t total)
{
    if (is_short(a, over))
        return cast(graph, short_fold(graph, WINDOW_SUM, a, over->axes, fold_dtype(total)), total);
    a = terms_of_sum(graph, a, over);
    const node_t sum = reduction_of(graph, OP_ADD, cast(graph, a, fold_dtype(total)), over);
    return cast(graph, field(graph, &sum, 0), total);
}

/* A number held as float64 parts of falling size, to which terms add almost without loss. */
typedef struct {
    node_t *part[3];
    int parts;
} expansion_t;

/* Knuth's TwoSum gives the rounding error of each addition, which goes on to the next part. */
static void expansion_add(graph_t *graph, expansion_t *sum, node_t *term)
{
    for (int i = 0; i < sum->parts; i++) {
        node_t *old = sum->part[i];
        sum->part[i] = old ? apply(graph, OP_ADD, old, term) : term;
        if (!old || i == sum->parts - 1)
            return;
        node_t *term_part = apply(graph, OP_SUBTRACT, sum->part[i], old);
        node_t *old_part = apply(graph, OP_SUBTRACT, sum->part[i], term_part);
        term = apply(graph, OP_ADD, apply(graph, OP_SUBTRACT, old, old_part),
                     apply(graph, OP_SUBTRACT, term, term_part));
    }
}

/* TwoProduct: a fused multiply-add gives the rounding error of the product. */
static void expansion_add_product(graph_t *graph, expansion_t *sum, node_t *a, node_t *b)
{
    node_t *rounded = apply(graph, OP_MULTIPLY, a, b);
    expansion_add(graph, sum, rounded);
    expansion_add(graph, sum, apply3(graph, OP_FMA, a, b, apply(graph, OP_NEGATE, rounded, NULL)));
}

static node_t *expansion_value(graph_t *graph, const expansion_t *sum)
{
    node_t *value = sum->part[0];
    for (int i = 1; i < sum->parts && sum->part[i]; i++)
        value = apply(graph, OP_ADD, value, sum->part[i]);
    return value;
}

/* Adds an int64 times 2^power (or times 1), as two halves that are each exact. */
static void expansion_add_integer(graph_t *graph, expansion_t *sum, node_t *whole, node_t *power)
{
    const int64_t masks[] = {~(int64_t)UINT32_MAX, UINT32_MAX};
    for (int i = 0; i < 2; i++) {
        node_t *half = cast(graph, apply_number(graph, OP_AND, whole, masks[i]), DTYPE_FLOAT64);
        expansion_add(graph, sum, power ? apply(graph, OP_SCALE, half, power) : half);
    }
}

static int bits_to_count(int64_t count)
{
    return count ? 64 - __builtin_clzll((uint64_t)count) : 0;
}

/* Whether that many terms of `bits` bits each cannot overflow an int64. */
static bool fits_int64(int64_t bits, int64_t count)
{
    return bits + bits_to_count(count) <= 63;
}

/* Reproducible summation by binning, after Demmel and Nguyen: each term is cut into digits at fixed
 * bit positions, and the digits are added as integers. They are as wide as their sums allow, so no
 * carry ever passes between them. */
static node_t digit_sums(graph_t *graph, node_t *a, const over_t *over)
{
    enum { LEAST_WIDTH = (KEPT_BITS + MAX_DEPENDENTS - 2) / (MAX_DEPENDENTS - 1) };
    node_t *bits =
        bitcast(graph, terms_of_sum(graph, cast(graph, a, DTYPE_FLOAT64), over), DTYPE_INT64);
    node_t *exponent =
        apply_number(graph, OP_AND, apply_number(graph, OP_SHIFT_RIGHT, bits, 52), 0x7ff);
    node_t sums = reduction_of(graph, OP_MAXIMUM, cast(graph, exponent, DTYPE_INT32), over);
    sums.operand[2] = bits;
    sums.number = max64(LEAST_WIDTH, 63 - bits_to_count(most_terms(graph, a, over)));
    sums.dependents = (int)ceil_div(KEPT_BITS, sums.number) + 1;
    return sums;
}

/* Adds the digit sums, as multiples of 2^-1074 times 2^`unit`. */
static void add_digits(graph_t *graph, expansion_t *sum, const node_t *sums, node_t *unit)
{
    for (int k = 0; k < sums->dependents; k++) {
        node_t *position = cast(graph, field(graph, sums, exponent_bin_field(k)), DTYPE_FLOAT64);
        expansion_add_integer(graph, sum, field(graph, sums, dependent_field(k)),
                              apply(graph, OP_SUBTRACT, position, unit));
    }
}

static node_t *has_non_finite_term(graph_t *graph, const node_t *sums)
{
    return apply_number(graph, OP_EQUAL, field(graph, sums, exponent_bin_field(0)), SUM_NOT_FINITE);
}

static bool sums_as_int64(graph_t *graph, node_t *a, const over_t *over, int64_t power)
{
    return !dtype_is_float(a->dtype) &&
           fits_int64(power * 8 * dtype_size(a->dtype), most_terms(graph, a, over));
}

node_t *reduce_real_sum(graph_t *graph, node_t *a, const over_t *over)
{
    if (sums_as_int64(graph, a, over, 1))
        return cast(graph, reduce_integer_sum(graph, a, over, DTYPE_INT64), DTYPE_FLOAT64);
    if (is_short(a, over))
        return short_fold(graph, WINDOW_SUM, a, over->axes, DTYPE_FLOAT64);
    const node_t sums = digit_sums(graph, a, over);
    /* Relative to one of the digits, so that nothing overflows unless the total does. */
    node_t *unit = cast(graph, field(graph, &sums, exponent_bin_field(0)), DTYPE_FLOAT64);
    expansion_t sum = {.parts = 3};
    add_digits(graph, &sum, &sums, unit);
    node_t *finite = apply(graph, OP_SCALE, expansion_value(graph, &sum),
                           apply_real(graph, OP_SUBTRACT, unit, 1074));
    node_t *infinite[2];
    for (int k = 0; k < 2; k++)
        infinite[k] = choose(
            graph, cast(graph, field(graph, &sums, dependent_field(k)), DTYPE_BOOL),
            scalar_real(graph, DTYPE_FLOAT64, INFINITY), scalar_real(graph, DTYPE_FLOAT64, 0));
    return choose(graph, has_non_finite_term(graph, &sums),
                  apply(graph, OP_SUBTRACT, infinite[0], infinite[1]), finite);
}

/* Adds the sum of `terms`, and returns where one of them is not finite. */
static node_t *add_sum(graph_t *graph, expansion_t *sum, node_t *terms, const over_t *over)
{
    const node_t sums = digit_sums(graph, terms, over);
    add_digits(graph, sum, &sums, scalar_real(graph, DTYPE_FLOAT64, 1074));
    return has_non_finite_term(graph, &sums);
}

/* The sums of the values and of their squares are exact wherever they would cancel, so one pass is
 * as stable as two. With m near the mean and r = S - n m, the result is Q - m S - m r - r r / n. */
node_t *reduce_squared_deviations(graph_t *graph, node_t *a, const over_t *over, node_t *count)
{
    expansion_t sum = {.parts = 3}, squares = {.parts = 3};
    node_t *broken = scalar_integer(graph, DTYPE_BOOL, 0), *real = cast(graph, a, DTYPE_FLOAT64);
    if (sums_as_int64(graph, a, over, 1))
        expansion_add_integer(graph, &sum, reduce_integer_sum(graph, a, over, DTYPE_INT64), NULL);
    else
        add_sum(graph, &sum, a, over);
    if (sums_as_int64(graph, a, over, 2)) {
        node_t *wide = cast(graph, a, DTYPE_INT64), *square = apply(graph, OP_MULTIPLY, wide, wide);
        expansion_add_integer(graph, &squares, reduce_integer_sum(graph, square, over, DTYPE_INT64),
                              NULL);
    } else {
        node_t *square = apply(graph, OP_MULTIPLY, real, real);
        broken = add_sum(graph, &squares, square, over);
        if (!cast_is_exact(a->dtype, DTYPE_FLOAT32))
            add_sum(graph, &squares,
                    apply3(graph, OP_FMA, real, real, apply(graph, OP_NEGATE, square, NULL)), over);
    }

    /* The second round corrects m, so that equal values give exactly zero. */
    node_t *minus_mean = scalar_real(graph, DTYPE_FLOAT64, 0), *rest = expansion_value(graph, &sum);
    for (int round = 0; round < 2; round++) {
        minus_mean = apply(graph, OP_SUBTRACT, minus_mean, apply(graph, OP_DIVIDE, rest, count));
        expansion_t difference = sum;
        expansion_add_product(graph, &difference, minus_mean, count);
        rest = expansion_value(graph, &difference);
    }
    for (int i = 0; i < sum.parts && sum.part[i]; i++)
        expansion_add_product(graph, &squares, minus_mean, sum.part[i]);
    expansion_add_product(graph, &squares, minus_mean, rest);
    node_t *result = apply(graph, OP_SUBTRACT, expansion_value(graph, &squares),
                           apply(graph, OP_MULTIPLY, rest, apply(graph, OP_DIVIDE, rest, count)));
    return choose(graph, broken, scalar_real(graph, DTYPE_FLOAT64, NAN),
                  apply_real(graph, OP_MAXIMUM, result, 0));
}

node_t *reduce_extreme_over(graph_t *graph, op_t op, node_t *a, const over_t *over, bool skip_nan)
{
    node_t *keys = order_key(graph, a, (op == OP_MAXIMUM) != skip_nan), *key = NULL;
    if (is_short(a, over)) {
        key = short_fold(graph, op == OP_MAXIMUM ? WINDOW_MAXIMUM : WINDOW_MINIMUM, keys,
                         over->axes, keys->dtype);
    } else {
        const node_t extreme = reduction_of(graph, op, keys, over);
        key = field(graph, &extreme, 0);
    }
    return from_order_key(graph, key, a->dtype);
}

node_t *reduce_extreme(graph_t *graph, op_t op, node_t *a, uint32_t axes, bool skip_nan)
{
    return reduce_extreme_over(graph, op, a, &(over_t){.axes = axes}, skip_nan);
}

node_t *reduce_place_of_extreme(graph_t *graph, op_t op, node_t *a, uint32_t axes)
{
    if (dtype_is_float(a->dtype))
        a = apply_real(graph, OP_ADD, a, 0); /* the two zeros are equal, so they need one key */
    node_t *keys = order_key(graph, a, op == OP_MAXIMUM);
    keys = cast(graph, keys, fold_dtype(keys->dtype));
    if (op == OP_MINIMUM)
        keys = apply_number(graph, OP_XOR, keys, -1);
    shape_t within = a->shape;
    whole_axes(a, axes, within.extent);
    node_t *places = graph_reshape(graph, graph_arange(graph, shape_count(&within)), &within);
    node_t first = reduction_of(graph, OP_MAXIMUM, keys, &(over_t){.axes = axes});
    first.operand[2] = graph_broadcast(graph, places, &a->shape);
    first.dependents = 1;
    return field(graph, &first, dependent_field(0));
}

/* Along `axis`, the sum of each element and all before it. */
static node_t *running_sum(graph_t *graph, node_t *a, int axis)
{
    const int64_t extent = a->shape.extent[axis];
    int64_t size[MAX_RANK] = {0};
    whole_axes(a, 1U << axis, size);
    size[axis] = 2 * extent - 1;
    node_t *padded = window_pad(graph, a, size, EDGE_CONSTANT, scalar_integer(graph, a->dtype, 0));
    size[axis] = extent;
    return graph_slice(graph, window_fold(graph, WINDOW_SUM, padded, size, a->dtype), axis, 0, 1,
                       extent);
}

/* Radix select: finds the key from its top digit down, with one histogram of the keys that match
 * for each digit. */
static node_t *rank_by_digits(graph_t *graph, node_t *keys, uint32_t axes, node_t *left)
{
    const int64_t width = over_count(keys, axes) < 1 << 24 ? 8 : 11,
                  bits = 8 * dtype_size(keys->dtype);
    const int64_t least = fold_identity(OP_MAXIMUM, keys->dtype);
    const int axis = 31 - __builtin_clz(axes);
    node_t *above_least = apply_number(graph, OP_SUBTRACT, cast(graph, keys, DTYPE_UINT64), least);
    node_t *found = scalar_integer(graph, DTYPE_UINT64, 0);
    for (int64_t shift = (bits - 1) / width * width; shift >= 0; shift -= width) {
        found = apply_number(graph, OP_SHIFT_LEFT, found, width);
        node_t *digit = apply(graph, OP_SUBTRACT,
                              apply_number(graph, OP_SHIFT_RIGHT, above_least, shift), found);
        const over_t over = {.axes = axes,
                             .labels = cast(graph, digit, DTYPE_INT64),
                             .axis = axis,
                             .bins = (int64_t)1 << width};
        node_t *counts = reduce_integer_sum(
            graph, graph_constant(graph, DTYPE_INT64, &keys->shape, 1), &over, DTYPE_INT64);
        node_t *passed = apply(graph, OP_LESS_EQUAL, running_sum(graph, counts, axis), left);
        node_t *below = apply(graph, OP_MULTIPLY, counts, cast(graph, passed, DTYPE_INT64));
        found = apply(graph, OP_ADD, found,
                      short_fold(graph, WINDOW_SUM, passed, 1U << axis, DTYPE_UINT64));
        left = apply(graph, OP_SUBTRACT, left,
                     short_fold(graph, WINDOW_SUM, below, 1U << axis, DTYPE_INT64));
    }
    return cast(graph, apply_number(graph, OP_ADD, found, least), keys->dtype);
}

node_t *reduce_select(graph_t *graph, node_t *a, uint32_t axes, node_t *rank)
{
    node_t *keys = order_key(graph, a->dtype == DTYPE_BOOL ? cast(graph, a, DTYPE_UINT8) : a, true);
    return from_order_key(graph, rank_by_digits(graph, keys, axes, rank), a->dtype);
}

node_t *reduce_rank(graph_t *graph, node_t *a, uint32_t axes, int64_t rank)
{
    const int64_t count = over_count(a, axes);
    /* Many results along the last axis keep every thread busy by themselves. */
    if (count < LONG_RUN ||
        (!has_axis(axes, a->shape.rank - 1) && shape_count(&a->shape) / count >= count)) {
        int64_t size[MAX_RANK] = {0};
        whole_axes(a, axes, size);
        return window_rank(graph, a, size, rank);
    }
    node_t *value = reduce_select(graph, a, axes, scalar_integer(graph, DTYPE_INT64, rank));
    if (!dtype_is_float(a->dtype))
        return value;
    node_t *largest = reduce_extreme(graph, OP_MAXIMUM, a, axes, false);
    return choose(graph, is_nan(graph, largest), largest, value);
}
