#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "graph/arithmetic.h"
#include "graph/complex.h"
#include "graph/shaping.h"
#include "lang/functions.h"

static value_t build_float_function(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    return array_value(apply(ev->graph, (op_t)call->function->variant,
                             cast(ev->graph, a, float_type_for(a->dtype)), NULL));
}

static value_t build_floor_or_ceil(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    return dtype_is_float(a->dtype) ? build_float_function(ev, call) : array_value(a);
}

static value_t build_abs(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const bool has_sign = dtype_is_inexact(a->dtype) || dtype_is_signed(a->dtype);
    return array_value(has_sign ? apply(ev->graph, OP_ABS, a, NULL) : a);
}

static node_t *apply_as(evaluator_t *ev, op_t op, value_t a, value_t b, dtype_t dtype)
{
    node_t *const nodes[] = {as_array_of(ev, a, dtype), as_array_of(ev, b, dtype)};
    require_broadcast(ev, nodes, 2);
    return apply(ev->graph, op, nodes[0], nodes[1]);
}

static value_t build_float_pair(evaluator_t *ev, const call_t *call)
{
    const value_t *both = call->argument;
    dtype_t dtype = float_type_for(result_type(ev, both, 2));
    if (!is_python_scalar(both[0]) && !is_python_scalar(both[1])) /* int8 with uint8 is float16 */
        dtype = promote(float_type_for(result_type(ev, both, 1)),
                        float_type_for(result_type(ev, both + 1, 1)));
    return array_value(apply_as(ev, (op_t)call->function->variant, both[0], both[1], dtype));
}

static value_t build_trunc(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]);
    if (!dtype_is_float(a->dtype))
        return array_value(a);
    node_t *negative = apply_number(graph, OP_LESS, a, 0), *up = apply(graph, OP_CEIL, a, NULL);
    return array_value(choose(graph, negative, up, apply(graph, OP_FLOOR, a, NULL)));
}

/* Calls the function on each part of its complex first argument. */
static value_t on_each_part(evaluator_t *ev, const call_t *call, node_t *z)
{
    call_t of_part = *call;
    of_part.argument[0] = array_value(real_part(ev->graph, z));
    node_t *real = call->function->build(ev, &of_part).node;
    of_part.argument[0] = array_value(imag_part(ev->graph, z));
    return array_value(make_complex(ev->graph, real, call->function->build(ev, &of_part).node));
}

/* As NumPy does, this scales by a power of ten in the array's type, or for integers in float64. */
static value_t build_round(evaluator_t *ev, const call_t *call)
{
    enum { MOST_DECIMALS = 22 }; /* up to here a power of ten is exact */
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]);
    if (dtype_is_complex(a->dtype))
        return on_each_part(ev, call, a);
    const int64_t decimals =
        is_given(call->argument[1]) ? as_integer(ev, call->argument[1], "decimals") : 0;
    if (llabs(decimals) > MOST_DECIMALS)
        refuse(ev, "decimals must be from -%d to %d", MOST_DECIMALS, MOST_DECIMALS);
    if (a->dtype == DTYPE_BOOL)
        refuse(ev, "bools cannot be rounded; convert them");
    if (!dtype_is_float(a->dtype) && decimals >= 0)
        return array_value(a);
    if (decimals == 0)
        return array_value(apply(graph, OP_RINT, a, NULL));
    double scale = 1;
    for (int64_t i = 0; i < llabs(decimals); i++)
        scale *= 10;
    node_t *scaled =
        apply_real(graph, decimals > 0 ? OP_MULTIPLY : OP_DIVIDE,
                   dtype_is_float(a->dtype) ? a : cast(graph, a, DTYPE_FLOAT64), scale);
    return array_value(cast(graph,
                            apply_real(graph, decimals > 0 ? OP_DIVIDE : OP_MULTIPLY,
                                       apply(graph, OP_RINT, scaled, NULL), scale),
                            a->dtype));
}

static value_t build_sign(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]);
    if (a->dtype == DTYPE_BOOL)
        refuse(ev, "bools have no sign; convert them");
    node_t *zero = scalar_integer(graph, a->dtype, 0);
    node_t *above = cast(graph, apply(graph, OP_LESS, zero, a), a->dtype);
    node_t *sign =
        apply(graph, OP_SUBTRACT, above, cast(graph, apply(graph, OP_LESS, a, zero), a->dtype));
    return array_value(choose(graph, is_nan(graph, a), a, sign));
}

static value_t build_square(evaluator_t *ev, const call_t *call)
{
    return binary_operator(ev, "**", array_value(as_array(ev, call->argument[0])),
                           integer_value(2));
}

/* Unlike **, this treats plain numbers and bools as it does any array. */
static value_t build_power(evaluator_t *ev, const call_t *call)
{
    node_t *base = as_array_of(ev, call->argument[0], result_type(ev, call->argument, 2));
    return binary_operator(ev, "**", array_value(base), call->argument[1]);
}

enum { TO_RADIANS, TO_DEGREES };

/* NumPy divides its constants in float32 for all but float64. */
static value_t build_angle(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]);
    const dtype_t dtype = float_type_for(a->dtype), wide = promote(dtype, DTYPE_FLOAT32);
    const double pi = wide == DTYPE_FLOAT32 ? (double)(float)M_PI : M_PI;
    const double factor = call->function->variant == TO_RADIANS ? pi / 180 : 180 / pi;
    return array_value(
        cast(graph, apply_real(graph, OP_MULTIPLY, cast(graph, a, wide), factor), dtype));
}

static value_t build_logical(evaluator_t *ev, const call_t *call)
{
    return array_value(apply_as(ev, (op_t)call->function->variant, call->argument[0],
                                call->argument[1], DTYPE_BOOL));
}

static value_t build_logical_not(evaluator_t *ev, const call_t *call)
{
    return array_value(logical_not(ev->graph, as_array(ev, call->argument[0])));
}

static value_t build_extreme(evaluator_t *ev, const call_t *call)
{
    return array_value(apply_as(ev, (op_t)call->function->variant, call->argument[0],
                                call->argument[1], result_type(ev, call->argument, 2)));
}

static value_t build_clip(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    value_t values[3] = {array_value(a)};
    const dtype_t own = a->dtype;
    op_t ops[3] = {0};
    int count = 1;
    for (int k = 1; k <= 2; k++) {
        if (is_given(call->argument[k]) && is_given(call->argument[k + 2]))
            refuse(ev, "clip gets its %s bound twice", k == 1 ? "lower" : "upper");
        const value_t bound =
            is_given(call->argument[k]) ? call->argument[k] : call->argument[k + 2];
        const bool never_binds = bound.is == VALUE_IS_INTEGER && !dtype_is_float(own) &&
                                 own != DTYPE_BOOL &&
                                 side_of_range(bound.integer, own) == (k == 1 ? -1 : 1);
        if (is_given(bound) && !never_binds) {
            ops[count] = k == 1 ? OP_MAXIMUM : OP_MINIMUM;
            values[count++] = bound;
        }
    }
    const dtype_t dtype = result_type(ev, values, count);
    for (int k = 1; k < count; k++)
        values[0].node = apply_as(ev, ops[k], values[0], values[k], dtype);
    return values[0];
}

static value_t build_where(evaluator_t *ev, const call_t *call)
{
    if (is_given(call->argument[1]) != is_given(call->argument[2]))
        refuse(ev, "where needs both x and y, or neither");
    if (!is_given(call->argument[1])) {
        const argument_t mask = {.value =
                                     array_value(as_array_of(ev, call->argument[0], DTYPE_BOOL))};
        return function_call(ev, function_find("nonzero"), &mask, 1);
    }
    const dtype_t dtype = result_type(ev, call->argument + 1, 2);
    node_t *const nodes[] = {as_array_of(ev, call->argument[0], DTYPE_BOOL),
                             as_array_of(ev, call->argument[1], dtype),
                             as_array_of(ev, call->argument[2], dtype)};
    require_broadcast(ev, nodes, 3);
    return array_value(choose(ev->graph, nodes[0], nodes[1], nodes[2]));
}

static value_t build_isnan(evaluator_t *ev, const call_t *call)
{
    return array_value(is_nan(ev->graph, as_array(ev, call->argument[0])));
}

/* Compares the magnitude of each part with infinity. */
static value_t build_finiteness(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]);
    const op_t op = (op_t)call->function->variant;
    if (!dtype_is_inexact(a->dtype))
        return array_value(graph_constant(graph, DTYPE_BOOL, &a->shape, op == OP_LESS));
    node_t *result =
        apply_real(graph, op, apply(graph, OP_ABS, real_part(graph, a), NULL), INFINITY);
    if (dtype_is_complex(a->dtype))
        result =
            apply(graph, op == OP_LESS ? OP_AND : OP_OR, result,
                  apply_real(graph, op, apply(graph, OP_ABS, imag_part(graph, a), NULL), INFINITY));
    return array_value(result);
}

static value_t build_nan_to_num(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]), *result = a;
    if (dtype_is_complex(a->dtype))
        return on_each_part(ev, call, a);
    if (!dtype_is_float(a->dtype))
        return array_value(a);
    double largest = a->dtype == DTYPE_FLOAT32 ? (double)FLT_MAX : DBL_MAX;
    if (a->dtype == DTYPE_FLOAT16)
        largest = 65504;
    const double defaults[] = {0, largest, -largest};
    node_t *const cases[] = {is_nan(graph, a), apply_real(graph, OP_EQUAL, a, INFINITY),
                             apply_real(graph, OP_EQUAL, a, -INFINITY)};
    for (int k = 0; k < 3; k++) {
        const value_t given = call->argument[k + 1];
        node_t *const nodes[] = {
            result, as_array_of(ev, is_given(given) ? given : real_value(defaults[k]), a->dtype)};
        require_broadcast(ev, nodes, 2);
        result = choose(graph, cases[k], nodes[1], result);
    }
    return array_value(result);
}

static value_t build_astype(evaluator_t *ev, const call_t *call)
{
    const value_t a = call->argument[0], dtype = call->argument[1];
    return array_value(is_given(dtype) ? as_array_of(ev, a, as_dtype(ev, dtype)) : as_array(ev, a));
}

const function_t elementwise_functions[] = {
    {.name = "abs",
     .summary = "The absolute value.",
     .parameters = "x",
     .build = build_abs,
     .takes_complex = true},
    {.name = "sqrt",
     .summary = "The square root.",
     .parameters = "x",
     .build = build_float_function,
     .variant = OP_SQRT,
     .takes_complex = true},
    {.name = "exp",
     .summary = "The exponential.",
     .parameters = "x",
     .build = build_float_function,
     .variant = OP_EXP,
     .takes_complex = true},
    {.name = "log",
     .summary = "The natural logarithm.",
     .parameters = "x",
     .build = build_float_function,
     .variant = OP_LOG,
     .takes_complex = true},
    {.name = "log2",
     .summary = "The logarithm to base 2.",
     .parameters = "x",
     .build = build_float_function,
     .variant = OP_LOG2},
    {.name = "log10",
     .summary = "The logarithm to base 10.",
     .parameters = "x",
     .build = build_float_function,
     .variant = OP_LOG10},
    {.name = "log1p",
     .summary = "The natural logarithm of 1 + x.",
     .parameters = "x",
     .build = build_float_function,
     .variant = OP_LOG1P},
    {.name = "sin",
     .summary = "The sine of radians.",
     .parameters = "x",
     .build = build_float_function,
     .variant = OP_SIN},
    {.name = "cos",
     .summary = "The cosine of radians.",
     .parameters = "x",
     .build = build_float_function,
     .variant = OP_COS},
    {.name = "tan",
     .summary = "The tangent of radians.",
     .parameters = "x",
     .build = build_float_function,
     .variant = OP_TAN},
    {.name = "tanh",
     .summary = "The hyperbolic tangent.",
     .parameters = "x",
     .build = build_float_function,
     .variant = OP_TANH},
    {.name = "rint",
     .summary = "The nearest whole number; halves go to the even one.",
     .parameters = "x",
     .build = build_float_function,
     .variant = OP_RINT},
    {.name = "floor",
     .summary = "Rounds down.",
     .parameters = "x",
     .build = build_floor_or_ceil,
     .variant = OP_FLOOR},
    {.name = "ceil",
     .summary = "Rounds up.",
     .parameters = "x",
     .build = build_floor_or_ceil,
     .variant = OP_CEIL},
    {.name = "trunc", .summary = "Rounds towards zero.", .parameters = "x", .build = build_trunc},
    {.name = "round",
     .summary = "Rounds to a number of decimals.",
     .parameters = "a | decimals",
     .build = build_round,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "sign", .summary = "-1, 0 or 1.", .parameters = "x", .build = build_sign},
    {.name = "square",
     .summary = "Each element times itself.",
     .parameters = "x",
     .build = build_square,
     .takes_complex = true},
    {.name = "power",
     .summary = "x1 to the power of x2.",
     .parameters = "x1 x2",
     .build = build_power,
     .takes_complex = true},
    {.name = "deg2rad",
     .summary = "Radians from degrees.",
     .parameters = "x",
     .build = build_angle,
     .variant = TO_RADIANS},
    {.name = "rad2deg",
     .summary = "Degrees from radians.",
     .parameters = "x",
     .build = build_angle,
     .variant = TO_DEGREES},
    {.name = "logical_and",
     .summary = "Whether both are not zero.",
     .parameters = "x1 x2",
     .build = build_logical,
     .variant = OP_AND,
     .takes_complex = true},
    {.name = "logical_or",
     .summary = "Whether either is not zero.",
     .parameters = "x1 x2",
     .build = build_logical,
     .variant = OP_OR,
     .takes_complex = true},
    {.name = "logical_not",
     .summary = "Whether it is zero.",
     .parameters = "x",
     .build = build_logical_not,
     .takes_complex = true},
    {.name = "arctan2",
     .summary = "The angle of the point (x2, x1).",
     .parameters = "x1 x2",
     .build = build_float_pair,
     .variant = OP_ARCTAN2},
    {.name = "hypot",
     .summary = "The length of the vector (x1, x2).",
     .parameters = "x1 x2",
     .build = build_float_pair,
     .variant = OP_HYPOT},
    {.name = "minimum",
     .summary = "The smaller of two values, or NaN.",
     .parameters = "x1 x2",
     .build = build_extreme,
     .variant = OP_MINIMUM},
    {.name = "maximum",
     .summary = "The larger of two values, or NaN.",
     .parameters = "x1 x2",
     .build = build_extreme,
     .variant = OP_MAXIMUM},
    {.name = "clip",
     .summary = "Limits values to an interval.",
     .parameters = "a | a_min a_max * min max",
     .build = build_clip,
     .use = ALSO_METHOD},
    {.name = "where",
     .summary = "x where the condition holds, and y elsewhere.",
     .parameters = "condition | x y",
     .build = build_where,
     .takes_complex = true},
    {.name = "isnan",
     .summary = "Whether it is NaN.",
     .parameters = "x",
     .build = build_isnan,
     .takes_complex = true},
    {.name = "isfinite",
     .summary = "Whether it is neither NaN nor infinite.",
     .parameters = "x",
     .build = build_finiteness,
     .variant = OP_LESS,
     .takes_complex = true},
    {.name = "isinf",
     .summary = "Whether it is infinite.",
     .parameters = "x",
     .build = build_finiteness,
     .variant = OP_EQUAL,
     .takes_complex = true},
    {.name = "nan_to_num",
     .summary = "Replaces NaN and the infinities.",
     .parameters = "x * nan posinf neginf",
     .build = build_nan_to_num,
     .takes_complex = true},
    {.name = "astype",
     .summary = "Converts to a type. A float that becomes an integer saturates.",
     .parameters = "x dtype",
     .build = build_astype,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "array",
     .summary = "An array from a list.",
     .parameters = "object | dtype",
     .build = build_astype,
     .takes_complex = true},
    {0},
};
