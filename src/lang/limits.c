/* NumPy's iinfo and finfo. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "lang/names.h"

static const char *const limit_names[] = {"max",
                                          "min",
                                          "bits",
                                          "dtype",
                                          "eps",
                                          "epsneg",
                                          "tiny",
                                          "smallest_normal",
                                          "smallest_subnormal",
                                          "resolution",
                                          "precision",
                                          "nmant",
                                          "nexp",
                                          "iexp",
                                          "maxexp",
                                          "minexp",
                                          "machep",
                                          "negep"};

enum { OF_INTEGERS, OF_FLOATS };

static value_t build_limits(evaluator_t *ev, const call_t *call)
{
    const value_t type = call->argument[0];
    const dtype_t dtype = type.is == VALUE_IS_ARRAY ? type.node->dtype : as_dtype(ev, type);
    const bool of_floats = call->function->variant == OF_FLOATS;
    if (dtype == DTYPE_BOOL)
        refuse(ev, "%s does not take the type bool", call->function->name);
    if (dtype_is_inexact(dtype) != of_floats)
        refuse(ev, "%s does not take the type %s; write %s", call->function->name,
               dtype_name(dtype), of_floats ? "iinfo" : "finfo");
    return (value_t){.is = VALUE_IS_LIMITS, .dtype = dtype_component(dtype)};
}

bool is_limit_name(const char *name)
{
    for (int64_t i = 0; i < COUNT_OF(limit_names); i++)
        if (strcmp(limit_names[i], name) == 0)
            return true;
    return false;
}

/* These are Python's integers, which adapt to the array beside them. */
static value_t integer_limit(evaluator_t *ev, dtype_t dtype, const char *name)
{
    const int64_t sign_bits = dtype_is_signed(dtype) ? 1 : 0;
    const wide_t end = (wide_t)1 << (8 * dtype_size(dtype) - sign_bits);
    if (strcmp(name, "max") == 0)
        return integer_value(end - 1);
    if (strcmp(name, "min") == 0)
        return integer_value(dtype_is_signed(dtype) ? -end : 0);
    refuse(ev, "iinfo has the attributes max, min, bits and dtype, but not '%s'", name);
}

/* Values have the type itself, as in NumPy; counts and exponents are Python's integers. */
static value_t float_limit(evaluator_t *ev, dtype_t dtype, const char *name)
{
    static const int fraction_bits[DTYPE_COUNT] = {[DTYPE_FLOAT16] = 10,
                                                   [DTYPE_FLOAT32] = FLT_MANT_DIG - 1,
                                                   [DTYPE_FLOAT64] = DBL_MANT_DIG - 1};
    const int nmant = fraction_bits[dtype], nexp = 8 * (int)dtype_size(dtype) - 1 - nmant;
    const int maxexp = 1 << (nexp - 1), minexp = 2 - maxexp, precision = (int)(nmant * log10(2));
    const double eps = ldexp(1, -nmant), max = ldexp(2 - eps, maxexp - 1);
    const struct {
        const char *name;
        double value;
    } values[] = {{"max", max},
                  {"min", -max},
                  {"eps", eps},
                  {"epsneg", eps / 2},
                  {"tiny", ldexp(1, minexp)},
                  {"smallest_normal", ldexp(1, minexp)},
                  {"smallest_subnormal", ldexp(1, minexp - nmant)},
                  {"resolution", 1 / pow(10, precision)}},
      counts[] = {{"precision", precision}, {"nmant", nmant},     {"nexp", nexp},
                  {"iexp", nexp},           {"maxexp", maxexp},   {"minexp", minexp},
                  {"machep", -nmant},       {"negep", -nmant - 1}};
    for (int64_t i = 0; i < COUNT_OF(values); i++)
        if (strcmp(values[i].name, name) == 0)
            return array_value(scalar_real(ev->graph, dtype, values[i].value));
    for (int64_t i = 0; i < COUNT_OF(counts); i++)
        if (strcmp(counts[i].name, name) == 0)
            return integer_value((wide_t)counts[i].value);
    refuse(ev, "finfo has no attribute '%s'", name);
}

value_t limit_of(evaluator_t *ev, dtype_t dtype, const char *name)
{
    if (strcmp(name, "bits") == 0)
        return integer_value((wide_t)8 * dtype_size(dtype));
    if (strcmp(name, "dtype") == 0)
        return (value_t){.is = VALUE_IS_DTYPE, .dtype = dtype};
    return dtype_is_float(dtype) ? float_limit(ev, dtype, name) : integer_limit(ev, dtype, name);
}

const function_t limit_functions[] = {
    {.name = "iinfo",
     .summary = "The limits of an integer type.",
     .parameters = "int_type",
     .build = build_limits,
     .variant = OF_INTEGERS,
     .use = LOOKS_BEHIND_VALUES},
    {.name = "finfo",
     .summary = "The limits of a floating type.",
     .parameters = "dtype",
     .build = build_limits,
     .variant = OF_FLOATS,
     .use = LOOKS_BEHIND_VALUES,
     .takes_complex = true},
    {0},
};
