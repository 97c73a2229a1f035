/* Filtered back-projection by Fourier gridding. By the Fourier slice theorem, the spectrum of a
 * projection is a line through the slice's spectrum. So the projections are transformed and
 * filtered, the gridding operator resamples the lines to a grid, and one 2-D transform gives the
 * slice. Each slice has transforms of its own, so none depends on its neighbours. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"
#include "graph/arithmetic.h"
#include "graph/complex.h"
#include "graph/joining.h"
#include "graph/shaping.h"
#include "kernels/ops/gridding/gridding.h"
#include "lang/angles.h"
#include "lang/fourier.h"
#include "lang/functions.h"

enum { ANGLE_AXIS, ROW_AXIS, COLUMN_AXIS };
enum { MOST_COLUMNS = 1 << 15, MOST_ANGLES = 1 << 24 };

typedef enum {
    FILTER_RAMP,
    FILTER_SHEPP_LOGAN,
    FILTER_COSINE,
    FILTER_HAMMING,
    FILTER_HANN,
    FILTER_NONE,
} filter_t;

typedef struct {
    int64_t columns, size;
    int64_t padded, margin; /* a projection's length in the transform, and where it starts there */
    int64_t grid;
} geometry_t;

static filter_t as_filter(evaluator_t *ev, value_t value)
{
    static const char *const names[] = {"ramp", "shepp-logan", "cosine", "hamming", "hann"};
    if (value.is == VALUE_IS_ABSENT)
        return FILTER_RAMP;
    if (value.is == VALUE_IS_NONE)
        return FILTER_NONE;
    for (filter_t filter = 0; value.is == VALUE_IS_STRING && filter < FILTER_NONE; filter++)
        if (strcmp(value.string, names[filter]) == 0)
            return filter;
    refuse(ev, "filter must be 'ramp', 'shepp-logan', 'cosine', 'hamming', 'hann' or None");
}

static double sinc(double x)
{
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

/* The filter at `frequency` cycles a pixel, from 0 to 0.5, given the ramp there. */
static double filter_at(filter_t filter, double ramp, double frequency)
{
    switch (filter) {
    case FILTER_RAMP:
        return ramp;
    case FILTER_SHEPP_LOGAN:
        return ramp * sinc(frequency);
    case FILTER_COSINE:
        return ramp * cos(M_PI * frequency);
    case FILTER_HAMMING:
        return ramp * (0.54 + 0.46 * cos(2 * M_PI * frequency));
    case FILTER_HANN:
        return ramp * (0.5 + 0.5 * cos(2 * M_PI * frequency));
    case FILTER_NONE:
        break;
    }
    return 0.5; /* scikit-image's scale */
}

/* The transform of the gridding window, at `frequency` cycles a cell. */
static double window_transform(double frequency)
{
    const double root = sqrt(pow(GRIDDING_BETA, 2) - pow(M_PI * GRIDDING_WIDTH * frequency, 2));
    return GRIDDING_WIDTH * sinh(root) / root;
}

/* The transform of the ramp's band-limited spatial form (Kak and Slaney, equation 3.61). Sampling
 * |f| instead would lose the mean, and make the image cup. */
static double *ramp_spectrum(evaluator_t *ev, int64_t length)
{
    double *real = graph_allocate(ev->graph, 2 * length, sizeof *real), *imag = real + length;
    real[0] = 0.25;
    for (int64_t i = 1; i <= length / 2; i += 2)
        real[i] = real[length - i] = -1 / pow(M_PI * (double)i, 2);
    host_fft_t *plan = NULL;
    if (host_fft_create(length, DTYPE_FLOAT64, &plan, ev->diag) != STATUS_OK)
        give_up(ev);
    char *work = NEW(char, host_fft_work_bytes(length, DTYPE_FLOAT64, 1));
    host_fft_run(plan, FFT_FORWARD, 1, real, imag, work);
    free(work);
    host_fft_destroy(&plan);
    return real;
}

/* The lines go on to twice the Nyquist frequency, under the sinc^2 of linear interpolation. Cut off
 * at the Nyquist frequency they ring, with up to four times iradon's error in flat regions. The
 * last sample is next to 0, and leaving it out keeps the lines from being a power of two apart,
 * which would make them collide in the cache. */
static int64_t line_length(const geometry_t *geometry)
{
    return geometry->padded - 1;
}

/* What each line is multiplied by: the filter, the interpolation, the scale of the transforms and
 * of the window, and the phase ramp that moves the centre to 0. Its shape is (centres, length). */
static node_t *line_response(evaluator_t *ev, const geometry_t *geometry, filter_t filter,
                             node_t *centres)
{
    graph_t *graph = ev->graph;
    const double padded = (double)geometry->padded, scale = padded * pow(window_transform(0), 2);
    const shape_t shape = {.rank = 1, .extent = {line_length(geometry)}};
    double *gains = ramp_spectrum(ev, geometry->padded);
    for (int64_t k = 0; k < shape.extent[0]; k++) {
        const double frequency = (double)k / padded;
        gains[k] = filter_at(filter, gains[k], fmin(frequency, 1 - frequency)) *
                   pow(sinc(frequency), 2) / scale;
    }
    node_t *k = cast(graph, graph_arange(graph, shape.extent[0]), DTYPE_FLOAT64);
    node_t *phase = apply(graph, OP_MULTIPLY, apply_real(graph, OP_MULTIPLY, k, 2 * M_PI / padded),
                          apply_real(graph, OP_ADD, centres, (double)geometry->margin));
    node_t *ramp =
        make_complex(graph, apply(graph, OP_COS, phase, NULL), apply(graph, OP_SIN, phase, NULL));
    ramp = complex_scaled(graph, ramp, graph_literal(graph, DTYPE_FLOAT64, &shape, gains));
    return cast(graph, ramp, DTYPE_COMPLEX64);
}

static node_t *swap_angles_and_rows(graph_t *graph, node_t *a)
{
    const int64_t *extent = a->shape.extent;
    const shape_t shape = {.rank = 3, .extent = {extent[1], extent[0], extent[2]}};
    return graph_spread(graph, a, &shape, (int[]){1, 0, 2});
}

/* The projections' spectra, continued beyond the Nyquist frequency by their symmetry. Padding with
 * edge values keeps a sample that is wider than the detector from getting a bright rim. */
static node_t *spectra_of(evaluator_t *ev, const geometry_t *geometry, node_t *x)
{
    graph_t *graph = ev->graph;
    const int64_t after = geometry->padded - geometry->columns - geometry->margin;
    x = swap_angles_and_rows(graph, cast(graph, x, DTYPE_FLOAT32));
    x = graph_pad(graph, x, COLUMN_AXIS, geometry->margin, after, PAD_EDGE);
    const fourier_step_t step = {.kind = FFT_R2C, .axis = COLUMN_AXIS, .length = geometry->padded};
    node_t *half = swap_angles_and_rows(graph, fourier_transform_rows(ev, x, FFT_FORWARD, step));
    const int64_t nyquist = geometry->padded / 2;
    node_t *mirrored =
        graph_slice(graph, half, COLUMN_AXIS, nyquist - 1, -1, line_length(geometry) - nyquist - 1);
    return graph_concatenate(graph, (node_t *[]){half, conjugate(graph, mirrored)}, 2, COLUMN_AXIS);
}

/* A projection at theta lies along (cos, -sin) of it, in columns and rows. */
static node_t *grid_lines(evaluator_t *ev, const geometry_t *geometry, node_t *spectra,
                          node_t *response, node_t *theta)
{
    graph_t *graph = ev->graph;
    node_t *angles = apply(graph, OP_NEGATE, theta, NULL);
    node_t *directions = apply_real(graph, OP_REMAINDER, angles, M_PI);
    node_t *order = call_on_arrays(ev, "argsort", &directions, 1);
    node_t *weights = cast(graph, angle_weights(ev, directions), DTYPE_FLOAT32);
    weights = graph_reshape(graph, weights,
                            &(shape_t){.rank = 3, .extent = {theta->shape.extent[0], 1, 1}});

    const double step = (double)geometry->grid / (double)geometry->padded;
    node_t *operands[GRIDDING_OPERANDS] = {
        [GRIDDING_SAMPLES] =
            complex_scaled(graph, apply(graph, OP_MULTIPLY, spectra, response), weights),
        [GRIDDING_DIRECTIONS] = directions,
        [GRIDDING_STEPS_U] =
            apply_real(graph, OP_MULTIPLY, apply(graph, OP_COS, angles, NULL), step),
        [GRIDDING_STEPS_V] =
            apply_real(graph, OP_MULTIPLY, apply(graph, OP_SIN, angles, NULL), step),
        [GRIDDING_ORDER] = order};
    for (int k = GRIDDING_DIRECTIONS; k < GRIDDING_ORDER; k++)
        operands[k] = graph_look_up(graph, cast(graph, operands[k], DTYPE_FLOAT32), 0, order);
    const gridding_parameters_t parameters = {.grid = geometry->grid, .size = geometry->size};
    const operator_call_t call = {.op = operator_find("gridding"),
                                  .parameters = &parameters,
                                  .parameter_bytes = sizeof parameters};
    return call_operator(ev, call, operands, GRIDDING_OPERANDS, 0);
}

/* Transforms the grids, divides the window out, and clears what lies outside the circle. */
static node_t *slices_of(evaluator_t *ev, const geometry_t *geometry, node_t *grids)
{
    graph_t *graph = ev->graph;
    const int64_t size = geometry->size, radius = size / 2;
    const fourier_step_t steps[] = {{.kind = FFT_C2C, .axis = 1, .length = geometry->grid},
                                    {.kind = FFT_C2R, .axis = 2, .length = geometry->grid}};
    node_t *slices = fourier_transform(ev, grids, FFT_INVERSE, steps, 2);
    slices = graph_slice(graph, graph_slice(graph, slices, 1, 0, 1, size), 2, 0, 1, size);

    float *gains = graph_allocate(graph, size, sizeof *gains);
    int32_t *squares = graph_allocate(graph, size, sizeof *squares);
    for (int64_t i = 0; i < size; i++) {
        const int64_t half_pixels = 2 * i - (size - 1);
        const double frequency = (double)half_pixels / 2 / (double)geometry->grid;
        gains[i] = (float)(window_transform(0) / window_transform(frequency));
        squares[i] = (int32_t)(half_pixels * half_pixels);
    }
    const shape_t across = {.rank = 1, .extent = {size}}, down = {.rank = 2, .extent = {size, 1}};
    node_t *gain = graph_literal(graph, DTYPE_FLOAT32, &across, gains);
    node_t *square = graph_literal(graph, DTYPE_INT32, &across, squares);
    slices = apply(graph, OP_MULTIPLY, apply(graph, OP_MULTIPLY, slices, gain),
                   graph_reshape(graph, gain, &down));
    node_t *distance = apply(graph, OP_ADD, square, graph_reshape(graph, square, &down));
    return choose(graph, apply_number(graph, OP_LESS_EQUAL, distance, 4 * radius * radius), slices,
                  scalar_real(graph, DTYPE_FLOAT32, 0));
}

/* As float64, with the shape (centres, 1). */
static node_t *checked_centres(evaluator_t *ev, value_t centre, int64_t rows, int64_t columns)
{
    graph_t *graph = ev->graph;
    const double first = -0.5, last = (double)columns - 0.5;
    if (is_python_scalar(centre)) {
        const double column = as_real(ev, centre, "centre");
        if (!(column >= first && column <= last))
            refuse_shape(ev, "the centre %g is outside the detector, which has %" PRId64 " columns",
                         column, columns);
    }
    node_t *centres = cast(graph, as_array(ev, centre), DTYPE_FLOAT64);
    const int64_t count = shape_count(&centres->shape);
    if (centres->shape.rank > 1 || (count != 1 && rows != 1 && count != rows))
        refuse_shape(ev, "centre is a number or one for each of the %" PRId64 " rows, not %s", rows,
                     format_shape(&centres->shape).chars);
    node_t *inside =
        apply(graph, OP_AND,
              apply(graph, OP_LESS_EQUAL, scalar_real(graph, DTYPE_FLOAT64, first), centres),
              apply_real(graph, OP_LESS_EQUAL, centres, last));
    centres = checked(graph, centres, inside, "a centre is outside the detector");
    return graph_reshape(graph, centres, &(shape_t){.rank = 2, .extent = {count, 1}});
}

static geometry_t geometry_of(evaluator_t *ev, const shape_t *shape, value_t size)
{
    enum { LEAST_PADDED = 64, LEAST_GRID = 16 };
    geometry_t geometry = {.columns = shape->extent[COLUMN_AXIS]};
    geometry.size = is_given(size) ? as_integer(ev, size, "size") : geometry.columns;
    if (geometry.columns < 1 || geometry.columns > MOST_COLUMNS ||
        shape->extent[ANGLE_AXIS] > MOST_ANGLES)
        refuse_shape(ev, "fbp takes 1 to %d columns and at most %d angles, not %s", MOST_COLUMNS,
                     MOST_ANGLES, format_shape(shape).chars);
    if (geometry.size < 1 || geometry.size > MOST_COLUMNS)
        refuse(ev, "size must be from 1 to %d, not %" PRId64, MOST_COLUMNS, geometry.size);
    geometry.padded =
        fft_fast_length(max64(2 * max64(geometry.columns, geometry.size), LEAST_PADDED));
    geometry.margin = (geometry.padded - geometry.columns) / 2;
    geometry.grid = fft_fast_length(max64(2 * geometry.size, LEAST_GRID));
    return geometry;
}

static value_t build_fbp(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *x = as_array(ev, call->argument[0]);
    const shape_t given = x->shape;
    if (given.rank != 2 && given.rank != 3)
        refuse(ev, "fbp takes a stack (angle, row, column) or one sinogram (angle, column), not %s",
               format_shape(&given).chars);
    if (given.rank == 2)
        x = graph_reshape(graph, x,
                          &(shape_t){.rank = 3, .extent = {given.extent[0], 1, given.extent[1]}});
    const geometry_t geometry = geometry_of(ev, &x->shape, call->argument[4]);
    const filter_t filter = as_filter(ev, call->argument[3]);
    node_t *theta = checked_angles(ev, call->argument[1], x->shape.extent[ANGLE_AXIS]);
    node_t *centres =
        checked_centres(ev, call->argument[2], x->shape.extent[ROW_AXIS], geometry.columns);

    node_t *response = line_response(ev, &geometry, filter, centres);
    node_t *grids = grid_lines(ev, &geometry, spectra_of(ev, &geometry, x), response, theta);
    node_t *slices = slices_of(ev, &geometry, grids);
    if (given.rank == 2 && as_array(ev, call->argument[2])->shape.rank == 0)
        slices = graph_drop_axes(graph, slices, 1);
    return array_value(slices);
}

const function_t tomography_functions[] = {
    {.name = "fbp",
     .summary = "Reconstructs a volume by filtered back-projection.",
     .parameters = "x theta centre | filter size",
     .build = build_fbp},
    {0},
};
