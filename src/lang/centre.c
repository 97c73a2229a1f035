/* The column of a tomographic scan's rotation axis.
 *
 * The projection at theta + pi is the mirror image, about the axis, of the one at theta. So with
 * the right centre a sinogram joins its mirror image without a step (Vo, Drakopoulos, Atwood and
 * Reinhard, Optics Express 22 (2014) 19078). They measure the step in Fourier space. Here it is
 * fitted to the projections around the joint, which allows for any angles and reads few of them,
 * and it is judged only where the two sides overlap, which allows for wide samples.
 *
 * The work is done at four scales. Noise and coarse angles spoil the fine ones, and an uneven
 * background the coarse ones, so their results are weighted by their estimated errors.
 *
 * Axes are named in the comments: scale, pair (of opposite views), side (of a pair), neighbour (one
 * of the projections nearest to a view), row, column, and shift, which is twice a trial centre. */
#include <string.h>

#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "lang/angles.h"
#include "lang/formulas.h"
#include "lang/functions.h"

enum { LEAST_ANGLES = 4, LEAST_COLUMNS = 16 };

static const formula_t method[] = {
    {.name = "x"},
    {.name = "theta"},
    {.name = "columns", .text = "x.shape[2]"},

    /* The scales, as the sigma of a Gaussian in pixels, along the first of three axes. */
    {.name = "scales",
     .text = "4 if columns >= 180 else 3 if columns >= 90 else 2 if columns >= 48 else 1"},
    {.name = "ratio", .text = "(columns / 60) ** (1 / 3) if columns > 480 else 2.0"},
    {.name = "sigma", .text = "1.5 * ratio ** arange(scales)[:, None, None]"},

    /* The scan is the circle without its widest gap. The pairs lie evenly over the part that was
     * seen from both sides or, in a scan of half a turn, in the gap between its ends. */
    {.name = "turn", .text = "theta % (2 * pi)"},
    {.name = "ordered", .text = "sort(turn)"},
    {.name = "following", .text = "concatenate([ordered[1:], ordered[:1] + 2 * pi])"},
    {.name = "gaps", .text = "following - ordered"},
    {.name = "start", .text = "min(where(gaps == max(gaps), following, inf))"},
    {.name = "span", .text = "2 * pi - max(gaps)"},
    /* Gaps count by their size, so that repeated angles do not. */
    {.name = "step", .text = "(sum(gaps ** 2) - max(gaps) ** 2) / span"},
    {.name = "views", /* (pair, side) */
     .text = "start + (span - pi) * (arange(4)[:, None] + 0.5) / 4 + array([0, pi])"},
    {.name = "away", .text = "(turn - views[..., None] + pi) % (2 * pi) - pi"},
    {.name = "nearest", .text = "argsort(abs(away), axis=-1)[..., :32]"},
    {.name = "distance", /* (pair, side, neighbour) */
     .text = "take_along_axis(away, nearest, axis=-1)"},

    /* Detail that moves by more than its size across the joint gives a false shift. The factor is
     * empirical, from phantoms that fill the detector. */
    {.name = "travel", .text = "mean(abs(distance[..., 0])) * columns"},
    {.name = "bias", .text = "0.1 * travel * (travel / sigma) ** 2"},
    {.name = "has_opposite_views", .text = "(min(bias) < 2) & (span > 0.9 * pi)"},

    /* The weighted least-squares fit of a cubic in the angle, plus a step between the sides. The
     * step's weights are what is left of it after taking out the orthogonal polynomials p0 to p3,
     * which come from their three-term recurrence. All are (scale, pair, side and neighbour). */
    {.name = "width",
     .text = "maximum(1.6 * sigma / columns,"
             "        0.6 * maximum(max(abs(distance[..., 2:3]), axis=1), 1.5 * step))"},
    {.name = "t", .text = "distance.reshape(4, -1) / width"},
    {.name = "sides", .text = "where(arange(t.shape[2]) < nearest.shape[2], 1.0, -1.0)"},
    {.name = "p0", .text = "exp(-t * t / 4)"},
    {.name = "q0", .text = "p0 / (sum(p0 * p0, axis=2, keepdims=True) + 1e-12)"},
    {.name = "p1", .text = "t * p0 - p0 * sum(t * p0 * q0, axis=2, keepdims=True)"},
    {.name = "q1", .text = "p1 / (sum(p1 * p1, axis=2, keepdims=True) + 1e-12)"},
    {.name = "p2",
     .text = "t * p1 - p1 * sum(t * p1 * q1, axis=2, keepdims=True)"
             "       - p0 * sum(t * p1 * q0, axis=2, keepdims=True)"},
    {.name = "q2", .text = "p2 / (sum(p2 * p2, axis=2, keepdims=True) + 1e-12)"},
    {.name = "p3",
     .text = "t * p2 - p2 * sum(t * p2 * q2, axis=2, keepdims=True)"
             "       - p1 * sum(t * p2 * q1, axis=2, keepdims=True)"},
    {.name = "q3", .text = "p3 / (sum(p3 * p3, axis=2, keepdims=True) + 1e-12)"},
    {.name = "left_over",
     .text = "sides * p0 * (sides * p0 - sum([p0, p1, p2, p3] *"
             "    sum(sides * p0 * [q0, q1, q2, q3], axis=3, keepdims=True), axis=0))"},
    {.name = "weights", /* which add up to 1 on each side */
     .text = "(2 * left_over / sum(left_over, axis=2, keepdims=True)).reshape(scales, 4, 2, -1)"},

    /* What is read: 32 rows at most, of the neighbours. The median removes zingers and stripes. */
    {.name = "every", .text = "(x.shape[1] + 31) // 32"},
    {.name = "read", .text = "float32(x[:, (every - 1) // 2::every][nearest.flatten()])"},
    {.name = "clean", .text = "median_filter(where(isfinite(read), read, 0), size=(1, 1, 3))"},
    {.name = "lines", /* (scale, pair, side, row, column) */
     .text = "sum(weights[..., None, None] * clean.reshape(4, 2, weights.shape[3], -1, columns),"
             "    axis=3)"},

    /* Their slopes, which an offset does not change, where the Gaussian lies on the detector. */
    {.name = "shift", .text = "arange(2 * columns)"},
    {.name = "lag", .text = "where(shift < columns, shift, shift - 2 * columns)"},
    {.name = "radius", .text = "floor(2.5 * sigma + 0.5)"},
    {.name = "derivative",
     .text = "where(abs(lag) <= radius, lag * exp(-(lag / sigma) ** 2 / 2) / sigma ** 3, 0)"},
    {.name = "window", .text = "float64((shift >= radius) & (shift < columns - radius))"},
    {.name = "slopes",
     .text = "irfft(rfft(lines, 2 * columns) * rfft(derivative)[:, None, None])"
             "    * window[:, None, None]"},

    /* The correlation of one side with the other's mirror image, over their overlap, is 1 where
     * they match. Convolutions give it for all shifts at once: (scale, row, shift). The last two
     * terms keep rounding errors from matching. */
    {.name = "spectra", .text = "rfft(slopes)"},
    {.name = "energy", .text = "sum(slopes ** 2, axis=(1, 2))"},
    {.name = "match",
     .text = "-2 * irfft(sum(spectra[:, :, 0] * spectra[:, :, 1], axis=1))"
             "    / (irfft(rfft(energy) * rfft(window)) + 1e-4 * sum(energy, axis=2, keepdims=True)"
             "       + 1e-14 * sum(lines ** 2, axis=(1, 2, 4))[..., None] + 1e-100)"},
    /* Fisher's z, by the number of independent values in the overlap. */
    {.name = "freedom",
     .text = "maximum(irfft(rfft(window) * rfft(window)) / (2.5 * sigma) - 3, 0)"},
    {.name = "z", .text = "sum(log((1 + match) / (1 - match)) / 2 * sqrt(freedom), axis=0)"},
    /* Rows count by their best match, so that empty and unlit ones hardly do. */
    {.name = "merit", .text = "maximum(max(z, axis=1, keepdims=True), 1e-6) ** 6"},
    {.name = "share", .text = "merit / sum(merit)"},
    {.name = "rough", .text = "argmax(sum(share * z, axis=0))"},
    {.name = "pooled", .text = "sum(share * match, axis=1, keepdims=True)"},

    /* Each scale's peak near there, refined by a parabola, and its variance in pixels. */
    {.name = "top",
     .text = "clip(argmax(where(abs(shift - rough) <= 2 * sigma + 2, pooled, -2), axis=2,"
             "            keepdims=True), 1, 2 * columns - 2)"},
    {.name = "three", .text = "take_along_axis(pooled, top + array([-1, 0, 1]), axis=2)"},
    {.name = "curvature", .text = "2 * three[..., 1:2] - three[..., :1] - three[..., 2:]"},
    {.name = "offset", .text = "(three[..., 2:] - three[..., :1]) / (2 * curvature)"},
    {.name = "peak", .text = "minimum(three[..., 1:2] + curvature * offset ** 2 / 2, 0.9999)"},
    {.name = "values", .text = "take_along_axis(freedom, top, axis=2)"},
    {.name = "is_peak",
     .text = "(curvature > 0) & (abs(offset) <= 0.51) & (peak > 0) & (values > 0)"},
    {.name = "variance",
     .text = "(1 - peak) * sum(share ** 2) / (4 * peak * curvature * values) + bias ** 2"},
    {.name = "trust", .text = "where(is_peak, variance ** -2, 0)"},
    {.name = "centre", .text = "sum(where(is_peak, trust * (top + offset), 0)) / (2 * sum(trust))"},
    /* Noise and stripes alone reach a z of about 3.5, and a poor correlation. */
    {.name = "is_certain",
     .text = "any(is_peak & (peak > 0.75) & (log((1 + peak) / (1 - peak)) / 2 * sqrt(values) > 4))"
             "    & any(is_peak & (variance < 4))"},
};

static value_t build_find_centre(evaluator_t *ev, const call_t *call)
{
    node_t *x = as_array(ev, call->argument[0]);
    if (x->shape.rank == 2)
        x = graph_reshape(
            ev->graph, x,
            &(shape_t){.rank = 3, .extent = {x->shape.extent[0], 1, x->shape.extent[1]}});
    if (x->shape.rank != 3)
        refuse(ev,
               "find_centre takes a stack (angle, row, column) or one sinogram, not the shape %s",
               format_shape(&x->shape).chars);
    if (x->shape.extent[0] < LEAST_ANGLES || x->shape.extent[1] < 1 ||
        x->shape.extent[2] < LEAST_COLUMNS)
        refuse_shape(ev,
                     "find_centre needs at least %d angles, a row and %d columns, not the shape %s",
                     LEAST_ANGLES, LEAST_COLUMNS, format_shape(&x->shape).chars);
    formula_t *formulas = graph_allocate(ev->graph, COUNT_OF(method), sizeof *formulas);
    memcpy(formulas, method, sizeof method);
    formulas[0].value = array_value(x);
    formulas[1].value = array_value(checked_angles(ev, call->argument[1], x->shape.extent[0]));
    formulas_evaluate(ev, formulas, COUNT_OF(method));

    node_t *has_views = formula_value(formulas, "has_opposite_views").node;
    node_t *is_certain = formula_value(formulas, "is_certain").node;
    node_t *centre = formula_value(formulas, "centre").node;
    centre = checked(ev->graph, centre, has_views,
                     "find_centre needs projections from opposite sides, but no two angles are "
                     "close enough to pi apart");
    return array_value(checked(
        ev->graph, centre, is_certain,
        "find_centre cannot tell the centre: no column makes opposite projections mirror images. "
        "The sample may be too faint, the axis off the detector, or the angles wrong. Give "
        "the centre as a number"));
}

const function_t centre_functions[] = {
    {.name = "find_centre",
     .summary = "The rotation axis of a tomographic scan, in pixels.",
     .parameters = "x theta",
     .build = build_find_centre},
    {0},
};
