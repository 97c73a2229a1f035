/* Phase retrieval from one distance, for an object of one material: Paganin, Mayo, Gureyev, Miller
 * and Wilkins, Journal of Microscopy 206 (2002) 33. The transmissions are divided, in Fourier
 * space, by 1 + (2 pi f reach)^2, where reach^2 = wavelength * distance * delta_beta / (4 pi). */
#include <math.h>

#include "graph/arithmetic.h"
#include "graph/complex.h"
#include "graph/joining.h"
#include "graph/shaping.h"
#include "lang/fourier.h"
#include "lang/functions.h"

static double as_quantity(evaluator_t *ev, value_t value, const char *what, bool may_be_zero)
{
    const double number = as_real(ev, value, what);
    if (!isfinite(number) || number < 0 || (number == 0 && !may_be_zero))
        refuse(ev, "%s must be %s, not %g", what, may_be_zero ? "0 or more" : "above 0", number);
    return number;
}

/* In pixels. Across an edge, the filter's weights fall as exp(-pixels / reach). */
static double reach_of(evaluator_t *ev, const call_t *call)
{
    static const double HC = 1.2398419843320026e-9; /* in keV metres */
    enum { LONGEST_REACH = 1000 };
    const double pixel = as_quantity(ev, call->argument[1], "pixel (in metres)", false);
    const double distance = as_quantity(ev, call->argument[2], "distance (in metres)", true);
    const double energy = as_quantity(ev, call->argument[3], "energy (in keV)", false);
    const double delta_beta = as_quantity(ev, call->argument[4], "delta_beta", true);
    const double reach = sqrt(HC / energy * distance * delta_beta / (4 * M_PI)) / pixel;
    if (!(reach <= LONGEST_REACH))
        refuse(ev,
               "paganin would blur over %.4g pixels, and the limit is %d; are pixel and distance "
               "in metres, and energy in keV?",
               reach, LONGEST_REACH);
    if (reach > 0 && pixel >= 0.01)
        warn_of_trap(ev, "paganin takes pixel in metres, and %g m is very large", pixel);
    if (reach > 0 && distance >= 50)
        warn_of_trap(ev, "paganin takes distance in metres, and %g m is very far", distance);
    if (reach > 0 && energy >= 1000)
        warn_of_trap(ev, "paganin takes energy in keV, and %g keV is very high", energy);
    return reach;
}

/* The transform is periodic. With this margin of edge values on each side, the opposite edge has a
 * weight below exp(-8) / 2, which is 0.0002. */
static int64_t padded_length(int64_t length, double reach)
{
    enum { REACHES = 8, LEAST_MARGIN = 16 };
    if (length == 1)
        return 1;
    return fft_fast_length(length + 2 * max64((int64_t)ceil(REACHES * reach), LEAST_MARGIN));
}

/* (2 pi f reach)^2 at the frequencies f of one step. */
static node_t *damping_along(graph_t *graph, fourier_step_t step, double reach, dtype_t dtype)
{
    node_t *cycles = fourier_frequencies(graph, step.length, step.kind == FFT_R2C);
    node_t *term = apply_real(graph, OP_MULTIPLY, cast(graph, cycles, dtype),
                              2 * M_PI * reach / (double)step.length);
    return apply(graph, OP_MULTIPLY, term, term);
}

/* The filter, which also scales for the inverse transform. */
static node_t *filter_for(graph_t *graph, fourier_step_t rows, fourier_step_t columns, double reach,
                          dtype_t dtype)
{
    node_t *down = graph_reshape(graph, damping_along(graph, rows, reach, dtype),
                                 &(shape_t){.rank = 2, .extent = {rows.length, 1}});
    node_t *damping = apply(graph, OP_ADD, down, damping_along(graph, columns, reach, dtype));
    node_t *scale = scalar_real(graph, dtype, 1 / ((double)rows.length * (double)columns.length));
    return apply(graph, OP_DIVIDE, scale, apply_real(graph, OP_ADD, damping, 1));
}

static value_t build_paganin(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *x = as_array(ev, call->argument[0]);
    const shape_t shape = x->shape;
    if (shape.rank < 2)
        refuse(ev, "paganin filters frames of rows and columns, not an array of shape %s",
               format_shape(&shape).chars);
    const double reach = reach_of(ev, call);
    const dtype_t dtype = promote(x->dtype, DTYPE_FLOAT32);
    x = cast(graph, x, dtype);
    if (reach == 0 || shape_count(&shape) == 0)
        return array_value(x);

    fourier_step_t columns = {.kind = FFT_R2C, .axis = shape.rank - 1};
    fourier_step_t rows = {.kind = FFT_C2C, .axis = shape.rank - 2};
    shape_t padded = shape;
    columns.length = padded.extent[columns.axis] = padded_length(shape.extent[columns.axis], reach);
    rows.length = padded.extent[rows.axis] = padded_length(shape.extent[rows.axis], reach);
    require_size(ev, &padded);
    for (int axis = rows.axis; axis <= columns.axis; axis++) {
        const int64_t added = padded.extent[axis] - shape.extent[axis];
        x = graph_pad(graph, x, axis, added / 2, added - added / 2, PAD_EDGE);
    }

    x = fourier_transform(ev, x, FFT_FORWARD, (fourier_step_t[]){columns, rows}, 2);
    x = complex_scaled(graph, x, filter_for(graph, rows, columns, reach, dtype));
    columns.kind = FFT_C2R;
    x = fourier_transform(ev, x, FFT_INVERSE, (fourier_step_t[]){rows, columns}, 2);

    for (int axis = rows.axis; axis <= columns.axis; axis++) {
        const int64_t added = padded.extent[axis] - shape.extent[axis];
        x = graph_slice(graph, x, axis, added / 2, 1, shape.extent[axis]);
    }
    return array_value(x);
}

const function_t phase_functions[] = {
    {.name = "paganin",
     .summary = "Retrieves the phase from transmissions at one distance.",
     .parameters = "x pixel distance energy delta_beta",
     .build = build_paganin},
    {0},
};
