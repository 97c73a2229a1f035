/* SciPy's filters of second-order sections. */
#include <inttypes.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "graph/complex.h"
#include "graph/joining.h"
#include "graph/shaping.h"
#include "lang/functions.h"
#include "lang/known.h"
#include "lang/scans.h"

/* Of the roots of z^2 + a1 z + a2. */
static double largest_pole(const section_t *section)
{
    const double discriminant = section->a1 * section->a1 - 4 * section->a2;
    return discriminant < 0 ? sqrt(section->a2) : (fabs(section->a1) + sqrt(discriminant)) / 2;
}

static scan_t as_filter(evaluator_t *ev, node_t *sos)
{
    const shape_t *shape = &sos->shape;
    if (shape->rank < 1 || shape->rank > 2 || shape->extent[shape->rank - 1] != 6 ||
        shape_count(shape) == 0)
        refuse_shape(ev,
                     "sos must have a row [b0, b1, b2, 1, a1, a2] for each section, not shape %s",
                     format_shape(shape).chars);
    scan_t filter = {.kind = SCAN_SECTIONS, .stages = shape_count(shape) / 6};
    if (filter.stages > MAX_SECTIONS)
        refuse_shape(ev, "sos has %" PRId64 " sections, and the limit is %d", filter.stages,
                     MAX_SECTIONS);
    double rows[6 * MAX_SECTIONS];
    read_known_values(ev, sos, "sos", rows);
    for (int64_t i = 0; i < filter.stages; i++) {
        const double *row = &rows[6 * i];
        for (int k = 0; k < 6; k++)
            if (!isfinite(row[k]))
                refuse(ev, "sos must be finite, but section %" PRId64 " holds %g", i, row[k]);
        if (row[3] != 1)
            refuse(ev, "sos[:, 3] must be all ones, but section %" PRId64 " has %g", i, row[3]);
        section_t *section = &filter.section[i];
        *section =
            (section_t){.b0 = row[0], .b1 = row[1], .b2 = row[2], .a1 = row[4], .a2 = row[5]};
        /* The stability triangle, which needs no root and so has no rounding to speak of. */
        if (!(section->a2 < 1 && 1 - fabs(section->a1) + section->a2 > 0))
            refuse(ev,
                   "the filter is unstable: section %" PRId64
                   " has a pole of magnitude %.9g, and all must be below 1",
                   i, largest_pole(section));
    }
    return filter;
}

/* The state after an endless run of ones, as a vector. */
static node_t *steady_state(graph_t *graph, const scan_t *filter)
{
    double state[2 * MAX_SECTIONS], level = 1;
    for (int64_t i = 0; i < filter->stages; i++) {
        const section_t *s = &filter->section[i];
        const double gain = (s->b0 + s->b1 + s->b2) / (1 + s->a1 + s->a2);
        state[2 * i] = level * (gain - s->b0);
        state[2 * i + 1] = level * (s->b2 - s->a2 * gain);
        level *= gain;
    }
    return graph_literal(graph, DTYPE_FLOAT64,
                         &(shape_t){.rank = 1, .extent = {2 * filter->stages}}, state);
}

static value_t build_sosfilt_zi(evaluator_t *ev, const call_t *call)
{
    node_t *sos = as_array(ev, call->argument[0]);
    const scan_t filter = as_filter(ev, sos);
    node_t *zi = graph_reshape(ev->graph, steady_state(ev->graph, &filter),
                               &(shape_t){.rank = 2, .extent = {filter.stages, 2}});
    return array_value(dtype_is_float(sos->dtype) ? cast(ev->graph, zi, sos->dtype) : zi);
}

/* The first three arguments of sosfilt and sosfiltfilt. */
typedef struct {
    scan_t filter;
    node_t *x;
    int axis;
    dtype_t dtype; /* of the result */
} filtering_t;

static filtering_t begin(evaluator_t *ev, const call_t *call)
{
    node_t *sos = as_array(ev, call->argument[0]);
    filtering_t it = {.filter = as_filter(ev, sos), .x = as_array(ev, call->argument[1])};
    if (it.x->shape.rank == 0)
        refuse(ev, "%s needs a signal with at least one axis", call->function->name);
    it.axis = as_axis(ev, is_given(call->argument[2]) ? call->argument[2] : integer_value(-1),
                      it.x->shape.rank);
    it.dtype = promote(sos->dtype, it.x->dtype);
    if (!dtype_is_inexact(it.dtype))
        it.dtype = DTYPE_FLOAT64;
    return it;
}

/* The filter is real, so it takes the parts of a complex signal one by one. */
static int count_parts(const filtering_t *it)
{
    return dtype_is_complex(it->dtype) ? 2 : 1;
}

static node_t *part_of(graph_t *graph, node_t *a, int part)
{
    return cast(graph, (part == 0 ? real_part : imag_part)(graph, a), DTYPE_FLOAT64);
}

static node_t *from_parts(graph_t *graph, const filtering_t *it, node_t *const parts[2])
{
    return cast(graph, parts[1] ? make_complex(graph, parts[0], parts[1]) : parts[0], it->dtype);
}

static bool is_constant(const node_t *node, double value)
{
    return node->kind == NODE_CONSTANT && node->dtype == DTYPE_FLOAT64 &&
           node->number == bits_of_real(DTYPE_FLOAT64, value);
}

/* This is how `unpack` looks for missing values in an input that declares none. */
static bool tests_beyond_infinity(const node_t *condition, int depth)
{
    if (condition->kind != NODE_OP || depth == 0)
        return false;
    const node_t *a = condition->operand[0], *b = condition->operand[1];
    if (condition->op == OP_OR)
        return tests_beyond_infinity(a, depth - 1) && tests_beyond_infinity(b, depth - 1);
    return condition->op == OP_LESS && (is_constant(a, INFINITY) || is_constant(b, -INFINITY));
}

/* Whether the values along the axis are integers, scaled and shifted at most. Those hold no NaN,
 * and no outlier that would outlast a filter's margin. `depth` limits the search. */
static bool is_scaled_integer(const node_t *node, int axis, int depth)
{
    if (!dtype_is_inexact(node->dtype) || node->kind == NODE_CONSTANT || axis == NO_AXIS)
        return true;
    if (depth == 0)
        return false;
    if (node->kind == NODE_VIEW)
        return is_scaled_integer(node->operand[0], node->map.target[axis], depth - 1);
    const bool is_op = node->kind == NODE_OP;
    if (is_op && node->op == OP_WHERE && tests_beyond_infinity(node->operand[0], depth))
        return is_scaled_integer(node->operand[2], axis, depth - 1);
    if ((node->kind == NODE_CAST && node->dtype != DTYPE_FLOAT16) ||
        (is_op && node->op == OP_DIVIDE && node->operand[1]->kind == NODE_CONSTANT))
        return is_scaled_integer(node->operand[0], axis, depth - 1);
    return is_op && (node->op == OP_ADD || node->op == OP_SUBTRACT || node->op == OP_MULTIPLY) &&
           is_scaled_integer(node->operand[0], axis, depth - 1) &&
           is_scaled_integer(node->operand[1], axis, depth - 1);
}

/* After how many samples the rest of the impulse response adds up to less than a rounding error of
 * the whole; at least `least`. Returns 0 where the filter cannot do with such a margin. */
static int64_t settling_margin(const filtering_t *it, int64_t least)
{
    enum { FOLLOWED = 2 * LONGEST_MARGIN, DEEPEST = 10 };
    if (it->x->shape.extent[it->axis] <= (int64_t)4 * LONGEST_MARGIN ||
        shape_count(&it->x->shape) == 0 || dtype_is_complex(it->dtype) ||
        !is_scaled_integer(it->x, it->axis, DEEPEST))
        return 0;
    double state[2 * MAX_SECTIONS] = {0}, response[FOLLOWED], whole = 0, rest = 0;
    for (int64_t n = 0; n < FOLLOWED; n++) {
        double y = n == 0;
        for (int64_t i = 0; i < it->filter.stages; i++)
            y = scan_step(SCAN_SECTIONS, &it->filter.section[i], &state[2 * i], &state[2 * i + 1],
                          y);
        whole += response[n] = fabs(y);
    }
    int64_t margin = FOLLOWED;
    while (margin > least && (rest += response[margin - 1]) < 0x1p-53 * whole)
        margin--;
    return margin <= LONGEST_MARGIN ? margin : 0;
}

/* SciPy's zi has the sections along a first axis, and the two words of each along the signal's. */
static node_t *state_from_zi(evaluator_t *ev, const filtering_t *it, node_t *zi)
{
    shape_t state = it->x->shape;
    require_rank(ev, state.rank + 1);
    shape_t wanted = {.rank = state.rank + 1, .extent = {it->filter.stages}};
    for (int axis = 0; axis < state.rank; axis++)
        wanted.extent[axis + 1] = axis == it->axis ? 2 : state.extent[axis];
    if (!shape_equal(&zi->shape, &wanted))
        refuse_shape(ev, "zi must have shape %s for this filter and signal, not %s",
                     format_shape(&wanted).chars, format_shape(&zi->shape).chars);
    state.extent[it->axis] = 2 * it->filter.stages;
    return graph_reshape(ev->graph, graph_move_axes(ev->graph, zi, 0, 1, it->axis), &state);
}

static value_t build_sosfilt(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    filtering_t it = begin(ev, call);
    node_t *zi = is_given(call->argument[3]) ? as_array(ev, call->argument[3]) : NULL;
    node_t *start = zi ? state_from_zi(ev, &it, zi) : NULL;
    if (zi)
        it.dtype = promote(it.dtype, zi->dtype);
    const int64_t margin = zi ? 0 : settling_margin(&it, 1);
    if (margin > 0) {
        node_t *y = scan_with_margins(ev, &it.filter, it.x, it.axis, margin);
        return array_value(with_coordinates_of(cast(graph, y, it.dtype), it.x));
    }
    node_t *values[2] = {it.x}, *ends[2] = {start};
    for (int part = 0; part < count_parts(&it) && shape_count(&it.x->shape) > 0; part++) {
        const scanned_t result = scan_along(ev, &it.filter, part_of(graph, it.x, part), it.axis,
                                            start ? part_of(graph, start, part) : NULL);
        values[part] = result.values;
        ends[part] = result.end;
    }
    const value_t y = array_value(with_coordinates_of(from_parts(graph, &it, values), it.x));
    if (!zi)
        return y;
    const shape_t *moved = &graph_move_axes(graph, zi, 0, 1, it.axis)->shape;
    node_t *zf = graph_reshape(graph, from_parts(graph, &it, ends), moved);
    value_t *pair = graph_allocate(graph, 2, sizeof *pair);
    pair[0] = y;
    pair[1] = array_value(graph_move_axes(graph, zf, it.axis, 1, 0));
    return (value_t){.is = VALUE_IS_SEQUENCE, .items = pair, .count = 2};
}

typedef struct {
    enum { PADDING_ODD, PADDING_EVEN, PADDING_CONSTANT } type;
    int64_t length;
} padding_t;

/* Three times the taps of the filter, where a first-order section has one less. */
static int64_t default_padding(const scan_t *filter)
{
    int64_t without_b2 = 0, without_a2 = 0;
    for (int64_t i = 0; i < filter->stages; i++) {
        without_b2 += filter->section[i].b2 == 0;
        without_a2 += filter->section[i].a2 == 0;
    }
    return 3 * (2 * filter->stages + 1 - min64(without_b2, without_a2));
}

static padding_t as_padding(evaluator_t *ev, const call_t *call, const scan_t *filter)
{
    static const char *const names[] = {"odd", "even", "constant"};
    const value_t type = call->argument[3], length = call->argument[4];
    if (type.is == VALUE_IS_NONE)
        return (padding_t){0};
    padding_t padding = {.length = is_given(length) ? as_integer(ev, length, "padlen")
                                                    : default_padding(filter)};
    if (padding.length < 0)
        refuse(ev, "padlen must be 0 or more, not %" PRId64, padding.length);
    while (is_given(type) &&
           (type.is != VALUE_IS_STRING || strcmp(type.string, names[padding.type]) != 0))
        if (++padding.type == COUNT_OF(names))
            refuse(ev, "padtype must be 'odd', 'even', 'constant' or None");
    return padding;
}

/* The samples beyond the one at `edge`, in rising order. They mirror those from `first` down. */
static node_t *extension(graph_t *graph, node_t *x, int axis, padding_t padding, int64_t edge,
                         int64_t first)
{
    node_t *mirrored = graph_slice(graph, x, axis, first, -1, padding.length);
    node_t *level = graph_slice(graph, x, axis, edge, 1, 1);
    if (padding.type == PADDING_CONSTANT)
        return graph_broadcast(graph, level, &mirrored->shape);
    if (padding.type == PADDING_EVEN)
        return mirrored;
    return apply(graph, OP_SUBTRACT, apply_real(graph, OP_MULTIPLY, level, 2), mirrored);
}

static node_t *zero_phase(evaluator_t *ev, const filtering_t *it, node_t *x, padding_t padding)
{
    graph_t *graph = ev->graph;
    const int axis = it->axis;
    const int64_t last = x->shape.extent[axis] - 1;
    shape_t state = x->shape;
    state.extent[axis] = 2 * it->filter.stages;
    require_size(ev, &state);
    node_t *steady =
        graph_spread(graph, steady_state(graph, &it->filter), &state, (const int[MAX_RANK]){axis});
    node_t *before = extension(graph, x, axis, padding, 0, padding.length);
    node_t *first = graph_slice(graph, padding.length > 0 ? before : x, axis, 0, 1, 1);
    node_t *start = apply(graph, OP_MULTIPLY, steady, first);
    if (padding.length > 0)
        start = scan_along(ev, &it->filter, before, axis, start).end;
    return scan_there_and_back(ev, &it->filter, x,
                               extension(graph, x, axis, padding, last, last - 1), axis, start,
                               steady);
}

/* Only the ends feel the padding, so they are filtered as short signals of their own. */
static node_t *zero_phase_with_margins(evaluator_t *ev, const filtering_t *it, node_t *x,
                                       padding_t padding, int64_t margin)
{
    graph_t *graph = ev->graph;
    const int axis = it->axis;
    const int64_t inside = x->shape.extent[axis] - 2 * margin;
    node_t *head = zero_phase(ev, it, graph_slice(graph, x, axis, 0, 1, 2 * margin), padding);
    node_t *tail = zero_phase(ev, it, graph_slice(graph, x, axis, inside, 1, 2 * margin), padding);
    scan_t both_ways = it->filter;
    both_ways.and_back = true;
    node_t *all = scan_with_margins(ev, &both_ways, it->x, axis, margin);
    node_t *const parts[] = {graph_slice(graph, head, axis, 0, 1, margin),
                             graph_slice(graph, all, axis, margin, 1, inside),
                             graph_slice(graph, tail, axis, margin, 1, margin)};
    return graph_concatenate(graph, parts, COUNT_OF(parts), axis);
}

static value_t build_sosfiltfilt(evaluator_t *ev, const call_t *call)
{
    const filtering_t it = begin(ev, call);
    const padding_t padding = as_padding(ev, call, &it.filter);
    if (it.x->shape.extent[it.axis] <= padding.length)
        refuse_shape(ev,
                     "the signal must be longer than its padding: axis %d has %" PRId64
                     " samples, and padlen is %" PRId64 "%s",
                     it.axis, it.x->shape.extent[it.axis], padding.length,
                     is_given(call->argument[2]) || it.axis == 0 ? "" : "; is axis=0 missing?");
    const int64_t margin = settling_margin(&it, padding.length + 1);
    node_t *parts[2] = {it.x};
    for (int part = 0; part < count_parts(&it) && shape_count(&it.x->shape) > 0; part++) {
        node_t *x = part_of(ev->graph, it.x, part);
        parts[part] = margin > 0 ? zero_phase_with_margins(ev, &it, x, padding, margin)
                                 : zero_phase(ev, &it, x, padding);
    }
    return array_value(with_coordinates_of(from_parts(ev->graph, &it, parts), it.x));
}

const function_t section_functions[] = {
    {.name = "sosfilt",
     .summary = "Filters with second-order sections.",
     .parameters = "sos x | axis zi",
     .build = build_sosfilt,
     .takes_complex = true},
    {.name = "sosfiltfilt",
     .summary = "Filters forwards and backwards with second-order sections.",
     .parameters = "sos x | axis padtype padlen",
     .build = build_sosfiltfilt,
     .takes_complex = true},
    {.name = "sosfilt_zi",
     .summary = "The steady state of sosfilt for a signal of ones.",
     .parameters = "sos",
     .build = build_sosfilt_zi},
    {0},
};
