/* SciPy's design of digital filters, on the host while the job is compiled. */
#include <complex.h>
#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "kernels/ops/scan/scan.h"
#include "lang/functions.h"
#include "lang/known.h"

typedef enum { LOWPASS, HIGHPASS, BANDPASS, BANDSTOP } band_t;

/* The real roots of a polynomial, and one of each conjugate pair. */
typedef struct {
    double complex root[2 * MAX_SECTIONS];
    int count;
} roots_t;

typedef struct {
    roots_t zeros, poles;
    double gain;
} design_t;

/* Leaves out the lower one of a pair. The list is in SciPy's order, which settles ties later: the
 * pairs and then the real roots, each by their real part. */
static void add_root(roots_t *roots, double complex root)
{
    if (fabs(cimag(root)) <= 100 * DBL_EPSILON * cabs(root))
        root = creal(root);
    if (cimag(root) < 0)
        return;
    int at = roots->count++;
    for (; at > 0; at--) {
        const double complex before = roots->root[at - 1];
        const bool same_kind = (cimag(before) == 0) == (cimag(root) == 0);
        if (same_kind ? creal(before) <= creal(root) : cimag(root) == 0)
            break;
        roots->root[at] = before;
    }
    roots->root[at] = root;
}

/* The bilinear transform, for analog frequencies of tan(pi f / fs). */
static double complex to_digital(double complex s)
{
    return (1 + s) / (1 - s);
}

/* The poles of the analog low-pass lie on the unit circle. Each is moved to the band, with the
 * zeros and the share of the gain that go with it. */
static design_t design_butterworth(int order, band_t band, const double edge[2])
{
    const double width = edge[1] - edge[0], centre_squared = edge[0] * edge[1];
    design_t design = {0};
    double complex gain = 1;
    for (int m = 1 - order; m < order; m += 2) {
        const double complex unit = -cexp(I * (M_PI * m / (2 * order)));
        if (band == LOWPASS || band == HIGHPASS) {
            const double complex pole = band == LOWPASS ? edge[0] * unit : edge[0] / unit;
            add_root(&design.poles, to_digital(pole));
            add_root(&design.zeros, band == LOWPASS ? -1 : 1);
            gain *= (band == LOWPASS ? edge[0] : 1) / (1 - pole);
            continue;
        }
        const double complex middle = band == BANDPASS ? width / 2 * unit : width / 2 / unit;
        const double complex apart = csqrt(middle * middle - centre_squared);
        for (int side = -1; side <= 1; side += 2) {
            add_root(&design.poles, to_digital(middle + side * apart));
            add_root(&design.zeros,
                     band == BANDPASS ? side : to_digital(side * sqrt(centre_squared) * I));
            gain /= 1 - (middle + side * apart);
        }
        gain *= band == BANDPASS ? width : 1 + centre_squared;
    }
    if (order % 2 == 1 && (band == LOWPASS || band == HIGHPASS)) {
        add_root(&design.poles, 0);
        add_root(&design.zeros, 0);
    }
    design.gain = creal(gain);
    return design;
}

/* Removes the root that is nearest to a pole, or without one to the unit circle. */
static double complex take_nearest(roots_t *roots, const double complex *pole, bool only_real)
{
    int best = 0;
    double least = INFINITY;
    for (int i = 0; i < roots->count; i++) {
        const double complex root = roots->root[i];
        const double distance = pole ? cabs(root - *pole) : fabs(1 - cabs(root));
        if (distance < least && (!only_real || cimag(root) == 0)) {
            best = i;
            least = distance;
        }
    }
    const double complex root = roots->root[best];
    roots->count--;
    memmove(&roots->root[best], &roots->root[best + 1],
            (size_t)(roots->count - best) * sizeof root);
    return root;
}

/* Takes two such roots as the coefficients of a real quadratic, and returns the first. */
static double complex take_quadratic(roots_t *roots, const double complex *pole, double row[3])
{
    const double complex first = take_nearest(roots, pole, false);
    const double complex second = cimag(first) == 0 ? take_nearest(roots, pole, true) : conj(first);
    row[0] = 1;
    row[1] = -creal(first + second);
    row[2] = creal(first * second);
    return first;
}

/* SciPy's pairing 'nearest': the poles nearest to the unit circle get their nearest zeros, and come
 * last. The first section has the gain. */
static node_t *pair_into_sections(graph_t *graph, design_t design, int64_t sections)
{
    double rows[MAX_SECTIONS][6] = {0};
    for (int64_t i = sections - 1; i >= 0; i--) {
        const double complex pole = take_quadratic(&design.poles, NULL, &rows[i][3]);
        take_quadratic(&design.zeros, &pole, rows[i]);
    }
    for (int k = 0; k < 3; k++)
        rows[0][k] *= design.gain;
    return graph_literal(graph, DTYPE_FLOAT64, &(shape_t){.rank = 2, .extent = {sections, 6}},
                         rows);
}

static band_t as_band(evaluator_t *ev, value_t value)
{
    static const char *const spellings[] = {[LOWPASS] = " lowpass low lp l ",
                                            [HIGHPASS] = " highpass high hp h ",
                                            [BANDPASS] = " bandpass band pass bp ",
                                            [BANDSTOP] = " bandstop bands stop bs "};
    if (!is_given(value))
        return LOWPASS;
    for (band_t band = 0; band < COUNT_OF(spellings) && value.is == VALUE_IS_STRING; band++)
        if (strcasestr(spellings[band], format_short(" %s ", value.string).chars))
            return band;
    refuse(ev, "btype must be 'lowpass', 'highpass', 'bandpass' or 'bandstop'");
}

/* As a share of the Nyquist frequency. */
static double normalized(evaluator_t *ev, double frequency, value_t fs, const char *what)
{
    const double rate = is_given(fs) ? as_known_real(ev, fs, "fs") : 2;
    if (!(rate > 0 && isfinite(rate)))
        refuse(ev, "the sampling frequency fs must be above 0, not %g", rate);
    if (frequency > 0 && frequency < rate / 2)
        return frequency / (rate / 2);
    if (is_given(fs))
        refuse(ev, "the frequency %s must lie between 0 and fs / 2 = %g, not at %g", what, rate / 2,
               frequency);
    refuse(
        ev,
        "the frequency %s must lie between 0 and 1, the Nyquist frequency, not at %g; for hertz, "
        "give fs",
        what, frequency);
}

static value_t build_butter(evaluator_t *ev, const call_t *call)
{
    const value_t output = call->argument[4];
    if (output.is != VALUE_IS_STRING || strcmp(output.string, "sos") != 0)
        refuse(ev, "butter designs second-order sections only; write output='sos', and filter with "
                   "sosfilt or sosfiltfilt");
    if (as_flag(ev, call->argument[3], "analog"))
        refuse(ev, "butter designs digital filters only");
    const band_t band = as_band(ev, call->argument[2]);
    const int edges = band == BANDPASS || band == BANDSTOP ? 2 : 1;
    const int64_t order = as_integer(ev, call->argument[0], "the order N");
    if (order < 1 || order > 2 * MAX_SECTIONS / edges)
        refuse(ev, "the order N of this filter must be from 1 to %d, not %" PRId64,
               2 * MAX_SECTIONS / edges, order);
    node_t *given = as_array(ev, call->argument[1]);
    if (shape_count(&given->shape) != edges)
        refuse(ev, edges == 2 ? "a band needs two frequencies: Wn = [low, high]"
                              : "a low-pass or high-pass needs one frequency Wn; for a band, write "
                                "btype='bandpass' or 'bandstop'");
    double edge[2] = {0};
    read_known_values(ev, given, "Wn", edge);
    if (edges == 2 && edge[0] >= edge[1])
        refuse(ev, "the frequencies Wn of a band must rise, but they are %g and %g", edge[0],
               edge[1]);
    for (int i = 0; i < edges; i++)
        edge[i] = tan(M_PI / 2 * normalized(ev, edge[i], call->argument[5], "Wn"));
    const design_t design = design_butterworth((int)order, band, edge);
    if (!isnormal(design.gain))
        refuse(ev, "the gain of this filter is too small for float64; lower its order N");
    return array_value(pair_into_sections(ev->graph, design, ceil_div(order * edges, 2)));
}

/* Orfanidis, Introduction to Signal Processing, section 11.3, with the width taken at -3 dB. */
static value_t build_iirnotch(evaluator_t *ev, const call_t *call)
{
    const double frequency = as_known_real(ev, call->argument[0], "w0");
    const double centre = normalized(ev, frequency, call->argument[2], "w0");
    const double quality = as_known_real(ev, call->argument[1], "Q");
    if (!(quality > centre && isfinite(quality)))
        refuse(ev, "Q must be above %g, or the notch would be wider than all frequencies; it is %g",
               centre, quality);
    const double gain = 1 / (1 + tan(M_PI / 2 * centre / quality));
    const double middle = -2 * gain * cos(M_PI * centre);
    const double rows[2][3] = {{gain, middle, gain}, {1, middle, 2 * gain - 1}};
    value_t *pair = graph_allocate(ev->graph, 2, sizeof *pair);
    for (int i = 0; i < 2; i++)
        pair[i] = array_value(
            graph_literal(ev->graph, DTYPE_FLOAT64, &(shape_t){.rank = 1, .extent = {3}}, rows[i]));
    return (value_t){.is = VALUE_IS_SEQUENCE, .items = pair, .count = 2};
}

const function_t design_functions[] = {
    {.name = "butter",
     .summary = "A Butterworth filter, as second-order sections.",
     .parameters = "N Wn | btype analog output fs",
     .build = build_butter},
    {.name = "iirnotch",
     .summary = "The numerator and the denominator of a notch filter.",
     .parameters = "w0 Q | fs",
     .build = build_iirnotch},
    {0},
};
