/* NumPy's fft module. */
#include "lang/fourier.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "graph/complex.h"
#include "graph/joining.h"
#include "graph/shaping.h"
#include "kernels/ops/fft/transform.h"
#include "lang/functions.h"

/* A function's variant is a sum of these. With neither ONE_AXIS nor TWO_AXES it takes all axes. */
enum { INVERSE = 1, REAL = 2, ONE_AXIS = 4, TWO_AXES = 8 };

static node_t *fitted(evaluator_t *ev, node_t *a, const fourier_step_t *step)
{
    const int64_t wanted = step->kind == FFT_C2R ? step->length / 2 + 1 : step->length;
    const int64_t extent = a->shape.extent[step->axis];
    if (wanted <= extent)
        return graph_slice(ev->graph, a, step->axis, 0, 1, wanted);
    shape_t shape = a->shape;
    shape.extent[step->axis] = wanted;
    require_size(ev, &shape);
    node_t *zero = scalar_integer(ev->graph, a->dtype, 0);
    return graph_pad_constant(ev->graph, a, step->axis, 0, wanted - extent, zero, zero);
}

/* Whether two steps are one 2-D transform of each frame. Any others are taken one by one, so that
 * a batch needs only whole lines, and the planner can re-slice the array in between. */
static bool is_frame_transform(const fourier_step_t steps[2], int rank)
{
    enum { LARGEST_FRAME = 1 << 25 };
    if (steps[0].axis + steps[1].axis != 2 * rank - 3)
        return false;
    for (int i = 0; i < 2; i++)
        if (steps[i].length == 1 || (steps[i].kind != FFT_C2C && steps[i].axis != rank - 1))
            return false;
    return mul_saturated(steps[0].length, steps[1].length) <= LARGEST_FRAME;
}

static node_t *call_fft(evaluator_t *ev, node_t *a, uint32_t axes, transform_t transform)
{
    const operator_call_t call = {.op = operator_find("fft"),
                                  .axes = axes,
                                  .parameters = &transform,
                                  .parameter_bytes = sizeof transform};
    return call_operator(ev, call, &a, 1, 0);
}

/* One call of the operator, for one step or two. */
static node_t *transform_once(evaluator_t *ev, node_t *a, fft_direction_t direction,
                              const fourier_step_t *steps, int count)
{
    const fourier_step_t *last = &steps[0];
    uint32_t axes = 0;
    for (int i = 0; i < count; i++) {
        a = fitted(ev, a, &steps[i]);
        axes |= 1U << steps[i].axis;
        if (steps[i].axis > last->axis)
            last = &steps[i];
    }
    if (last->length == 1) {
        a = graph_forget_coordinates(ev->graph, a, last->axis);
        if (last->kind == FFT_C2R)
            return real_part(ev->graph, a);
        return cast(ev->graph, a, complex_type_for(a->dtype));
    }
    const transform_t transform = {
        .kind = last->kind, .direction = direction, .length = last->length};
    return call_fft(ev, a, axes, transform);
}

node_t *fourier_transform_rows(evaluator_t *ev, node_t *a, fft_direction_t direction,
                               fourier_step_t step)
{
    const transform_t transform = {
        .kind = step.kind, .direction = direction, .length = step.length, .rows_only = true};
    return call_fft(ev, fitted(ev, a, &step), 3U << (step.axis - 1), transform);
}

node_t *fourier_transform(evaluator_t *ev, node_t *a, fft_direction_t direction,
                          const fourier_step_t *steps, int64_t count)
{
    for (int64_t i = 0; i < count;) {
        const int together = i + 1 < count && is_frame_transform(&steps[i], a->shape.rank) ? 2 : 1;
        a = transform_once(ev, a, direction, &steps[i], together);
        i += together;
    }
    return a;
}

/* What is given as `n` or as an item of `s`, or else NumPy's default. */
static int64_t length_of(evaluator_t *ev, const call_t *call, value_t given, fourier_step_t step)
{
    const bool is_single = call->function->variant & ONE_AXIS;
    const int64_t extent = as_array(ev, call->argument[0])->shape.extent[step.axis];
    int64_t length = step.kind == FFT_C2R ? 2 * (extent - 1) : extent;
    if (is_given(given))
        length = as_integer(ev, given, is_single ? "n" : "each item of s");
    if (is_given(given) && length == -1 && !is_single)
        length = extent;
    if (length < 1)
        refuse_shape(ev, "%s needs at least 1 point along axis %d, not %" PRId64,
                     call->function->name, step.axis, length);
    return length;
}

static int count_axes(evaluator_t *ev, const call_t *call, int rank)
{
    const value_t lengths = call->argument[1], axes = call->argument[2];
    const int variant = call->function->variant;
    if (variant & ONE_AXIS)
        return 1;
    int64_t count = is_given(lengths) ? item_count(lengths) : rank;
    if (is_given(axes))
        count = item_count(axes);
    else if (variant & TWO_AXES && axes.is == VALUE_IS_ABSENT)
        count = 2;
    if (is_given(lengths) && item_count(lengths) != count)
        refuse(ev, "%s transforms %" PRId64 " axes, but s has a length for %" PRId64,
               call->function->name, count, item_count(lengths));
    if (count > MAX_RANK || (count == 0 && variant & REAL))
        refuse(ev, "%s transforms 1 to %d axes, not %" PRId64, call->function->name, MAX_RANK,
               count);
    return (int)count;
}

/* In NumPy's order: from the last of the axes to the first, but a real result comes last. */
static int list_steps(evaluator_t *ev, const call_t *call, int rank, fourier_step_t *steps)
{
    const int variant = call->function->variant, count = count_axes(ev, call, rank);
    const bool to_real = variant & REAL && variant & INVERSE;
    if (!is_given(call->argument[2]) && count > rank)
        refuse(ev, "%s needs an array of at least %d %s, not of %d", call->function->name, count,
               count == 1 ? "axis" : "axes", rank);
    for (int i = 0; i < count; i++) {
        value_t length = call->argument[1], axis = call->argument[2];
        if (!(variant & ONE_AXIS)) {
            length = item_of(length, i);
            axis = item_of(axis, i);
        }
        fourier_step_t step = {.kind = FFT_C2C, .axis = rank - count + i};
        if (is_given(call->argument[2]))
            step.axis = as_axis(ev, axis, rank);
        if (variant & REAL && i == count - 1)
            step.kind = to_real ? FFT_C2R : FFT_R2C;
        step.length = length_of(ev, call, length, step);
        steps[to_real ? i : count - 1 - i] = step;
    }
    return count;
}

static bool is_text(value_t value, const char *text)
{
    return value.is == VALUE_IS_STRING && strcmp(value.string, text) == 0;
}

static double scale_of(evaluator_t *ev, value_t norm, bool inverse, double points)
{
    if (!is_given(norm) || is_text(norm, "backward"))
        return inverse ? 1 / points : 1;
    if (is_text(norm, "forward"))
        return inverse ? 1 : 1 / points;
    if (!is_text(norm, "ortho"))
        refuse(ev, "norm must be 'backward', 'ortho' or 'forward'");
    return 1 / sqrt(points);
}

static node_t *scaled(graph_t *graph, node_t *a, double scale)
{
    if (scale == 1)
        return a;
    node_t *factor = scalar_real(graph, dtype_component(a->dtype), scale);
    if (dtype_is_complex(a->dtype))
        return complex_scaled(graph, a, factor);
    return apply(graph, OP_MULTIPLY, a, factor);
}

static value_t build_transform(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const dtype_t given = a->dtype;
    const bool inverse = call->function->variant & INVERSE;
    fourier_step_t steps[MAX_RANK] = {0};
    const int count = list_steps(ev, call, a->shape.rank, steps);
    double points = 1;
    for (int i = 0; i < count; i++)
        points *= (double)steps[i].length;
    const double scale = scale_of(ev, call->argument[3], inverse, points);
    if (count == 0)
        return array_value(a);

    const bool is_inexact = dtype_is_float(given) || dtype_is_complex(given);
    dtype_t dtype = is_inexact ? complex_type_for(given) : DTYPE_COMPLEX128;
    if (steps[0].kind == FFT_R2C) {
        if (dtype_is_complex(given))
            refuse(ev, "%s takes real numbers, not %s; use %s", call->function->name,
                   dtype_name(given), call->function->name + 1);
        dtype = dtype_component(dtype);
    }
    a = fourier_transform(ev, cast(ev->graph, a, dtype), inverse ? FFT_INVERSE : FFT_FORWARD, steps,
                          count);
    a = scaled(ev->graph, a, scale);
    if (given == DTYPE_FLOAT16 && steps[0].kind == FFT_C2R)
        a = cast(ev->graph, a, DTYPE_FLOAT16);
    return array_value(a);
}

static value_t build_shift(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const value_t axes = call->argument[1];
    const int64_t sign = call->function->variant & INVERSE ? -1 : 1;
    for (int64_t i = 0; i < (is_given(axes) ? item_count(axes) : a->shape.rank); i++) {
        const int axis = is_given(axes) ? as_axis(ev, item_of(axes, i), a->shape.rank) : (int)i;
        a = graph_roll(ev->graph, a, axis, sign * (a->shape.extent[axis] / 2));
    }
    return array_value(a);
}

node_t *fourier_frequencies(graph_t *graph, int64_t length, bool halved)
{
    if (halved)
        return graph_arange(graph, length / 2 + 1);
    node_t *index = graph_arange(graph, length);
    return choose(graph, apply_number(graph, OP_LESS, index, (length + 1) / 2), index,
                  apply_number(graph, OP_SUBTRACT, index, length));
}

static value_t build_frequencies(evaluator_t *ev, const call_t *call)
{
    const int64_t length = as_integer(ev, call->argument[0], "n");
    if (length < 1)
        refuse_shape(ev, "n must be at least 1, not %" PRId64, length);
    require_size(ev, &(shape_t){.rank = 1, .extent = {length}});
    const value_t spacing = is_given(call->argument[1]) ? call->argument[1] : real_value(1);
    if (spacing.is != VALUE_IS_ARRAY && as_real(ev, spacing, "d") == 0)
        refuse(ev, "d, the spacing of the samples, must not be 0");
    const value_t span = binary_operator(ev, "*", integer_value(length), spacing);
    node_t *cycles = fourier_frequencies(ev->graph, length, call->function->variant & REAL);
    return binary_operator(ev, "*", array_value(cycles),
                           binary_operator(ev, "/", real_value(1), span));
}

#define TRANSFORM(function, text, arguments, flags)                         \
    {                                                                       \
        .name = (function), .summary = (text), .parameters = (arguments),   \
        .build = build_transform, .variant = (flags), .takes_complex = true \
    }

const function_t fourier_functions[] = {
    TRANSFORM("fft", "The Fourier transform along one axis.", "a | n axis norm", ONE_AXIS),
    TRANSFORM("ifft", "The inverse of fft.", "a | n axis norm", ONE_AXIS | INVERSE),
    TRANSFORM("rfft", "fft of real values, without the negative frequencies.", "a | n axis norm",
              ONE_AXIS | REAL),
    TRANSFORM("irfft", "The inverse of rfft.", "a | n axis norm", ONE_AXIS | REAL | INVERSE),
    TRANSFORM("fft2", "The Fourier transform along two axes.", "a | s axes norm", TWO_AXES),
    TRANSFORM("ifft2", "The inverse of fft2.", "a | s axes norm", TWO_AXES | INVERSE),
    TRANSFORM("rfft2", "fft2 of real values.", "a | s axes norm", TWO_AXES | REAL),
    TRANSFORM("irfft2", "The inverse of rfft2.", "a | s axes norm", TWO_AXES | REAL | INVERSE),
    TRANSFORM("fftn", "The Fourier transform along any axes.", "a | s axes norm", 0),
    TRANSFORM("ifftn", "The inverse of fftn.", "a | s axes norm", INVERSE),
    TRANSFORM("rfftn", "fftn of real values.", "a | s axes norm", REAL),
    TRANSFORM("irfftn", "The inverse of rfftn.", "a | s axes norm", REAL | INVERSE),
    {.name = "fftshift",
     .summary = "Moves frequency 0 to the middle.",
     .parameters = "x | axes",
     .build = build_shift,
     .takes_complex = true},
    {.name = "ifftshift",
     .summary = "The inverse of fftshift.",
     .parameters = "x | axes",
     .build = build_shift,
     .variant = INVERSE,
     .takes_complex = true},
    {.name = "fftfreq",
     .summary = "The frequencies of fft.",
     .parameters = "n | d",
     .build = build_frequencies},
    {.name = "rfftfreq",
     .summary = "The frequencies of rfft.",
     .parameters = "n | d",
     .build = build_frequencies,
     .variant = REAL},
    {0},
};
