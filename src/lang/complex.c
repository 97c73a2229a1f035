/* The parts of complex numbers, and arithmetic on Python's own. */
#include "graph/complex.h"

#include <complex.h>
#include <math.h>

#include "graph/arithmetic.h"
#include "lang/functions.h"

static double complex as_complex(evaluator_t *ev, value_t value)
{
    if (value.is == VALUE_IS_COMPLEX)
        return __builtin_complex(value.real, value.imag);
    return as_real(ev, value, "an operand");
}

static value_t from_complex(double complex z)
{
    return complex_value(creal(z), cimag(z));
}

bool is_small_whole_exponent(value_t exponent, int64_t *whole)
{
    enum { MOST = 100 };
    if (!is_python_scalar(exponent) || (exponent.is == VALUE_IS_COMPLEX && exponent.imag != 0))
        return false;
    const double real = exponent.is <= VALUE_IS_INTEGER ? (double)exponent.integer : exponent.real;
    if (!(fabs(real) <= MOST) || real != floor(real))
        return false;
    *whole = (int64_t)real;
    return true;
}

static double complex python_power(evaluator_t *ev, double complex base, value_t exponent)
{
    const double complex power = as_complex(ev, exponent);
    if (base == 0 && (creal(power) < 0 || cimag(power) != 0))
        refuse(ev, "zero has no negative or complex power");
    int64_t whole = 0;
    if (!is_small_whole_exponent(exponent, &whole))
        return base == 0 ? 0 : cpow(base, power);
    double complex result = 1;
    for (int64_t rest = whole < 0 ? -whole : whole; rest > 0; rest /= 2, base *= base)
        if (rest % 2)
            result *= base;
    return whole < 0 ? 1 / result : result;
}

value_t python_complex_numbers(evaluator_t *ev, op_t op, value_t a, value_t b)
{
    const double complex left = as_complex(ev, a), right = as_complex(ev, b);
    switch (op) {
    case OP_ADD:
        return from_complex(left + right);
    case OP_SUBTRACT:
        return from_complex(left - right);
    case OP_MULTIPLY:
        return from_complex(left * right);
    case OP_DIVIDE:
        if (right == 0)
            refuse_shape(ev, "division by zero");
        return from_complex(left / right);
    case OP_POWER:
        return from_complex(python_power(ev, left, b));
    default:
        return bool_value((left == right) == (op == OP_EQUAL));
    }
}

static value_t build_complex(evaluator_t *ev, const call_t *call)
{
    const value_t real = call->argument[0], imag = call->argument[1];
    if (!is_python_scalar(real) || (is_given(imag) && !is_python_scalar(imag)))
        refuse(ev, "complex(...) takes plain numbers; for data write a + 1j * b, or complex64(a)");
    if (!is_given(imag))
        return from_complex(as_complex(ev, real));
    return complex_value(as_real(ev, real, "the real part"),
                         as_real(ev, imag, "the imaginary part"));
}

/* As in NumPy, the part of a plain number is a plain number. */
static value_t build_part(evaluator_t *ev, const call_t *call)
{
    const value_t z = call->argument[0];
    const bool wants_real = call->function->variant == OP_REAL;
    if (z.is == VALUE_IS_COMPLEX)
        return real_value(wants_real ? z.real : z.imag);
    if (z.is == VALUE_IS_REAL)
        return real_value(wants_real ? z.real : 0);
    if (is_python_scalar(z))
        return integer_value(wants_real ? z.integer : 0);
    return array_value((wants_real ? real_part : imag_part)(ev->graph, as_array(ev, z)));
}

static value_t build_conjugate(evaluator_t *ev, const call_t *call)
{
    node_t *z = as_array(ev, call->argument[0]);
    if (z->dtype == DTYPE_BOOL) /* NumPy's has no loop for bool */
        return array_value(cast(ev->graph, z, DTYPE_INT8));
    return array_value(conjugate(ev->graph, z));
}

static value_t build_angle(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *z = as_array(ev, call->argument[0]);
    z = cast(graph, z, z->dtype == DTYPE_BOOL ? DTYPE_FLOAT64 : float_type_for(z->dtype));
    node_t *imag = imag_part(graph, z);
    node_t *angle = apply(graph, OP_ARCTAN2, imag, real_part(graph, z));
    if (as_flag(ev, call->argument[1], "deg"))
        angle = apply_real(graph, OP_MULTIPLY, angle, 180 / M_PI);
    return array_value(angle);
}

const function_t complex_functions[] = {
    {.name = "complex",
     .summary = "A complex number from two plain numbers.",
     .parameters = "real | imag",
     .build = build_complex,
     .takes_complex = true},
    {.name = "real",
     .summary = "The real part.",
     .parameters = "val",
     .build = build_part,
     .variant = OP_REAL,
     .takes_complex = true},
    {.name = "imag",
     .summary = "The imaginary part.",
     .parameters = "val",
     .build = build_part,
     .variant = OP_IMAG,
     .takes_complex = true},
    {.name = "conj",
     .summary = "The complex conjugate.",
     .parameters = "x",
     .build = build_conjugate,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "conjugate",
     .summary = "The complex conjugate.",
     .parameters = "x",
     .build = build_conjugate,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "angle",
     .summary = "The argument of complex numbers.",
     .parameters = "z | deg",
     .build = build_angle,
     .takes_complex = true},
    {0},
};
