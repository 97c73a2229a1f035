/* SciPy's welch: the average periodogram of overlapping segments (Welch 1967). The segments are a
 * view of the signal, so a batch holds a few of them and the mean is a reduction like any other. */
#include <inttypes.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "lang/formulas.h"
#include "lang/functions.h"
#include "lang/known.h"
#include "lang/scans.h"

/* The number of the name that an argument is; 0 if it is not given. `names` ends with NULL. */
static int as_choice(evaluator_t *ev, value_t value, const char *const *names, const char *message)
{
    if (!is_given(value))
        return 0;
    for (int i = 0; names[i] && value.is == VALUE_IS_STRING; i++)
        if (strcmp(names[i], value.string) == 0)
            return i;
    refuse(ev, "%s", message);
}

/* Periodic, as get_window makes them. */
static const char *window_formula(evaluator_t *ev, const char *name)
{
#define COSINES(a, b, c, d) \
#a " - " #b " * cos(phase) + " #c " * cos(2 * phase) - " #d " * cos(3 * phase)"
    static const struct {
        const char *name, *text;
    } windows[] = {
        {"hann", "0.5 - 0.5 * cos(phase)"},
        {"hamming", "0.54 - 0.46 * cos(phase)"},
        {"blackman", COSINES(0.42, 0.5, 0.08, 0)},
        {"blackmanharris", COSINES(0.35875, 0.48829, 0.14128, 0.01168)},
        {"nuttall", COSINES(0.3635819, 0.4891775, 0.1365995, 0.0106411)},
        {"flattop", COSINES(0.21557895, 0.41663158, 0.277263158,
                            0.083578947) " + 0.006947368 * cos(4 * phase)"},
        {"bartlett", "1 - abs(phase / pi - 1)"},
        {"boxcar", "ones(length)"},
    };
    for (int64_t i = 0; i < COUNT_OF(windows); i++)
        if (strcmp(name, windows[i].name) == 0 ||
            strcmp(name, format_short("%s_periodic", windows[i].name).chars) == 0)
            return windows[i].text;
    refuse(ev,
           "welch has no window '%s'; give an array of weights, or 'hann', 'hamming', 'blackman', "
           "'blackmanharris', 'nuttall', 'flattop', 'bartlett' or 'boxcar'",
           name);
}

/* As a formula; NULL where the weights are given. */
static const char *as_window(evaluator_t *ev, value_t window)
{
    if (!is_given(window))
        return window_formula(ev, "hann");
    if (window.is == VALUE_IS_SEQUENCE && window.count > 0)
        window = window.items[0]; /* as in ('kaiser', 8) */
    return window.is == VALUE_IS_STRING ? window_formula(ev, window.string) : NULL;
}

typedef struct {
    int64_t length, hop, count, nfft;
} segments_t;

static int64_t segment_length(evaluator_t *ev, value_t nperseg, const node_t *weights,
                              int64_t samples)
{
    enum { DEFAULT_LENGTH = 256 };
    if (weights && weights->shape.rank != 1)
        refuse(ev, "the window must be a name or a 1-D array, not of shape %s",
               format_shape(&weights->shape).chars);
    const int64_t natural = weights ? weights->shape.extent[0] : DEFAULT_LENGTH;
    const int64_t length = is_given(nperseg) ? as_integer(ev, nperseg, "nperseg") : natural;
    if (length < 1)
        refuse_shape(ev, "a segment needs at least 1 sample, not %" PRId64, length);
    if (weights && (length != natural || length > samples))
        refuse_shape(ev,
                     "the window has %" PRId64 " weights, but nperseg is %" PRId64
                     " and the signal has %" PRId64 " samples",
                     natural, length, samples);
    if (length > samples && !ev->provisional)
        warn_of_trap(ev,
                     "nperseg is %" PRId64 ", but the signal has only %" PRId64
                     " samples along that axis, so welch takes those",
                     length, samples);
    return min64(length, samples);
}

static segments_t as_segments(evaluator_t *ev, const call_t *call, const node_t *weights,
                              int64_t samples)
{
    const value_t noverlap = argument_named(call, "noverlap"), nfft = argument_named(call, "nfft");
    segments_t it = {.length =
                         segment_length(ev, argument_named(call, "nperseg"), weights, samples)};
    const int64_t overlap =
        is_given(noverlap) ? as_integer(ev, noverlap, "noverlap") : it.length / 2;
    if (overlap >= it.length)
        refuse_shape(ev, "noverlap must be below nperseg, which is %" PRId64 ", not %" PRId64,
                     it.length, overlap);
    it.nfft = is_given(nfft) ? as_integer(ev, nfft, "nfft") : it.length;
    if (it.nfft < it.length)
        refuse_shape(ev, "nfft must be at least nperseg, which is %" PRId64 ", not %" PRId64,
                     it.length, it.nfft);
    it.hop = it.length - overlap;
    it.count = (samples - it.length) / it.hop + 1;
    return it;
}

/* The argument of reshape that lays a vector along `axis`. */
static value_t shape_along(graph_t *graph, int rank, int axis)
{
    value_t *items = graph_allocate(graph, rank - axis, sizeof *items);
    for (int k = 0; k < rank - axis; k++)
        items[k] = integer_value(k == 0 ? -1 : 1);
    return (value_t){.is = VALUE_IS_SEQUENCE, .items = items, .count = rank - axis};
}

static const char *detrend_formula(evaluator_t *ev, value_t detrend, int64_t length)
{
    static const char *const names[] = {"constant", "linear", NULL};
    if (detrend.is == VALUE_IS_NONE || (detrend.is == VALUE_IS_BOOL && !detrend.integer))
        return "segments";
    if (as_choice(ev, detrend, names, "detrend must be 'constant', 'linear' or False") == 0 ||
        length == 1)
        return "centred";
    return "centred - ramp * (sum(centred * ramp, axis + 1, keepdims=True)"
           " / (length * (length * length - 1) / 12))";
}

/* Of the median of this many exponentially distributed values, over their mean (Allen et al. 2012,
 * appendix B). It tends to log 2. */
static double median_bias(int64_t count)
{
    enum { MOST_TERMS = 1 << 20 };
    const int64_t pairs = (count - 1) / 2;
    if (pairs > MOST_TERMS)
        return 0.6931471805599453 + 1 / (4 * (double)pairs + 3);
    double sum = 0;
    for (int64_t i = pairs; i > 0; i--)
        sum += 1 / (2 * (double)i * (2 * (double)i + 1));
    return 1 - sum;
}

static value_t build_welch(evaluator_t *ev, const call_t *call)
{
    static const char *const scalings[] = {"density", "spectrum", NULL}, *const averages[] = {
                                                                             "mean", "median",
                                                                             NULL};
    node_t *x = as_array(ev, call->argument[0]);
    const value_t given_axis = argument_named(call, "axis"), fs = argument_named(call, "fs"),
                  window = argument_named(call, "window"),
                  return_onesided = argument_named(call, "return_onesided");
    if (x->shape.rank == 0)
        refuse(ev, "welch needs a signal with at least one axis");
    const int axis =
        as_axis(ev, is_given(given_axis) ? given_axis : integer_value(-1), x->shape.rank);
    if (x->shape.extent[axis] == 0)
        refuse_shape(ev, "welch needs at least one sample along axis %d", axis);
    const double rate = is_given(fs) ? as_known_real(ev, fs, "fs") : 1;
    if (!(rate > 0 && rate < 0x1p1023))
        refuse(ev, "the sampling frequency fs must be above 0, not %g", rate);
    const char *named_window = as_window(ev, window);
    node_t *weights = named_window ? NULL : as_array_of(ev, window, DTYPE_FLOAT64);
    const segments_t segments = as_segments(ev, call, weights, x->shape.extent[axis]);
    const bool is_complex = dtype_is_complex(x->dtype);
    const bool one_sided = !is_complex && (return_onesided.is == VALUE_IS_ABSENT ||
                                           as_flag(ev, return_onesided, "return_onesided"));
    const bool is_density = as_choice(ev, argument_named(call, "scaling"), scalings,
                                      "scaling must be 'density' or 'spectrum'") == 0;
    const bool takes_mean = as_choice(ev, argument_named(call, "average"), averages,
                                      "average must be 'mean' or 'median'") == 0;
    if (named_window && segments.length == 1)
        named_window = "ones(1)";

    formula_t formulas[] = {
        {.name = "segments",
         .value = array_value(overlapping_segments(ev, x, axis, segments.length, segments.hop))},
        {.name = "axis", .value = integer_value(axis)},
        {.name = "along", .value = shape_along(ev->graph, x->shape.rank, axis)},
        {.name = "length", .value = integer_value(segments.length)},
        {.name = "nfft", .value = integer_value(segments.nfft)},
        {.name = "fs", .value = real_value(rate)},
        {.name = "bias", .value = real_value(takes_mean ? 1 : median_bias(segments.count))},
        {.name = "phase", .text = "arange(length) * (2 * pi / length)"},
        {.name = "window", .text = named_window, .value = array_value(weights)},
        {.name = "ramp", .text = "(arange(length) - (length - 1) / 2).reshape(along)"},
        {.name = "centred",
         .text = is_complex ? "segments - mean(segments, axis + 1, complex128, keepdims=True)"
                            : "segments - mean(segments, axis + 1, float64, keepdims=True)"},
        {.name = "level",
         .text = detrend_formula(ev, argument_named(call, "detrend"), segments.length)},
        {.name = "z",
         .text = one_sided ? "rfft(level * window.reshape(along), nfft, axis + 1)"
                           : "fft(level * window.reshape(along), nfft, axis + 1)"},
        {.name = "power", .text = "z.real * z.real + z.imag * z.imag"},
        {.name = "average", .text = takes_mean ? "mean(power, axis)" : "median(power, axis)"},
        {.name = "norm", .text = is_density ? "fs * sum(window * window)" : "square(sum(window))"},
        {.name = "f", .text = one_sided ? "rfftfreq(nfft, 1 / fs)" : "fftfreq(nfft, 1 / fs)"},
        /* A positive frequency stands for its negative one too. */
        {.name = "sides",
         .text = one_sided ? "where(2 * arange(len(f)) % nfft == 0, 1, 2).reshape(along)" : "1"},
        {.name = "spectrum", .text = "average * sides / (norm * bias)"},
    };
    formulas_evaluate(ev, formulas, COUNT_OF(formulas));
    value_t *pair = graph_allocate(ev->graph, 2, sizeof *pair);
    pair[0] = formula_value(formulas, "f");
    pair[1] = array_value(cast(ev->graph, formula_value(formulas, "spectrum").node,
                               dtype_component(complex_type_for(x->dtype))));
    return (value_t){.is = VALUE_IS_SEQUENCE, .items = pair, .count = 2};
}

const function_t spectrum_functions[] = {
    {.name = "welch",
     .summary = "The frequencies and the power spectrum by Welch's method.",
     .parameters =
         "x | fs window nperseg noverlap nfft detrend return_onesided scaling axis average",
     .build = build_welch,
     .takes_complex = true},
    {0},
};
