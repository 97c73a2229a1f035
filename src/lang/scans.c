#include "lang/scans.h"

#include "graph/arithmetic.h"
#include "graph/complex.h"
#include "graph/joining.h"
#include "graph/shaping.h"
#include "lang/functions.h"
#include "lang/transitions.h"

/* One level of the scan: along samples, or along the end states of the level below. */
typedef struct {
    evaluator_t *ev;
    const scan_t *scan;
    int axis;
    bool carries;            /* the terms are states, with their words along the next axis */
    transition_t transition; /* of a filter, over one step of this level */
} level_t;

static int64_t state_words(const scan_t *scan)
{
    return scan->stages * words_per_stage(scan->kind) * (scan->and_back ? 2 : 1);
}

node_t *overlapping_segments(evaluator_t *ev, node_t *x, int axis, int64_t length, int64_t hop)
{
    require_rank(ev, x->shape.rank + 1);
    shape_t shape = {.rank = x->shape.rank + 1};
    axis_map_t map = {0};
    for (int k = 0; k < shape.rank; k++) {
        map.target[k] = k > axis ? k - 1 : k;
        map.step[k] = k == axis ? hop : 1;
        shape.extent[k] = x->shape.extent[map.target[k]];
    }
    shape.extent[axis] = (x->shape.extent[axis] - length) / hop + 1;
    shape.extent[axis + 1] = length;
    require_size(ev, &shape);
    return graph_view(ev->graph, x, &shape, &map);
}

static node_t *split_axis(evaluator_t *ev, node_t *a, int axis, int64_t count)
{
    const int64_t length = a->shape.extent[axis] / count;
    return overlapping_segments(ev, a, axis, length, length);
}

static node_t *merge_with_next_axis(graph_t *graph, node_t *a, int axis)
{
    shape_t shape = {.rank = a->shape.rank - 1};
    for (int k = 0; k < shape.rank; k++)
        shape.extent[k] = a->shape.extent[k > axis ? k + 1 : k];
    shape.extent[axis] *= a->shape.extent[axis + 1];
    return graph_reshape(graph, a, &shape);
}

static node_t *range(const level_t *level, node_t *a, int64_t first, int64_t end)
{
    return graph_slice(level->ev->graph, a, level->axis, first, 1, end - first);
}

static node_t *reversed(const level_t *level, node_t *a)
{
    const int64_t extent = a->shape.extent[level->axis];
    return graph_slice(level->ev->graph, a, level->axis, extent - 1, -1, extent);
}

static node_t *joined(graph_t *graph, node_t *first, node_t *second, int axis)
{
    return graph_concatenate(graph, (node_t *[]){first, second}, 2, axis);
}

/* For terms whose steps lie along `axis`. It is -0.0, which changes no sum, not even in sign. */
static node_t *zero_state(const level_t *level, const node_t *terms, int axis)
{
    shape_t shape = {0};
    for (int k = 0; k < terms->shape.rank; k++)
        if (!level->carries || k != axis + 1)
            shape.extent[shape.rank++] = terms->shape.extent[k];
    shape.extent[axis] = state_words(level->scan);
    const int64_t zero = level->scan->kind == SCAN_REALS ? bits_of_real(DTYPE_FLOAT64, -0.0) : 0;
    return graph_constant(level->ev->graph, terms->dtype, &shape, zero);
}

/* Runs every block by itself. The level's axis counts the blocks, and the next one their steps.
 * `starts` may be NULL for zeros. */
static scanned_t run_blocks(const level_t *level, node_t *blocks, node_t *starts)
{
    node_t *operands[] = {blocks, starts ? starts : zero_state(level, blocks, level->axis + 1),
                          NULL};
    if (level->carries && level->scan->kind == SCAN_SECTIONS)
        operands[CARRY_MATRIX] = transition_node(level->ev->graph, level->transition);
    const operator_call_t call = {.op = operator_find(level->carries ? "carry" : "scan"),
                                  .axes = 1U << (level->axis + 1),
                                  .parameters = level->scan,
                                  .parameter_bytes = sizeof *level->scan};
    node_t *values =
        call_operator(level->ev, call, operands, operands[CARRY_MATRIX] ? 3 : 2, SCAN_VALUES);
    return (scanned_t){.values = values, .end = values->results[SCAN_END]};
}

/* The blocks in front of the rest, which is never empty. They depend on the shape alone. */
typedef struct {
    int64_t length, count;
    bool stores_states; /* otherwise a batch holds the whole axis */
} blocks_t;

enum {
    GOOD_BLOCK = 1 << 20, /* elements, with all the axes behind; a batch holds several */
    MOST_SAMPLES = 4096,  /* a GPU's thread takes a block alone */
    MOST_STATES = 256,    /* likewise */
};

static int64_t elements_behind(const node_t *a, int axis)
{
    return over_count(a, all_axes(a->shape.rank) & ~all_axes(axis + 1));
}

/* A power of two, as `most` is. */
static int64_t block_length(int64_t behind, int64_t least, int64_t most)
{
    while (behind > GOOD_BLOCK / most && most / 2 >= least)
        most /= 2;
    return most;
}

static blocks_t blocks_of(const level_t *level, const node_t *terms)
{
    enum {
        LEAST_STATES = 32,       /* keeps the levels few */
        SAMPLES_A_WORD = 16,     /* at least, so that the states stay small beside the samples */
        LARGEST_BLOCK = 1 << 25, /* in elements, as the last two are */
        STRIP_SAMPLES = 1024,
        SMALL_ARRAY = 1 << 18,
        SMALL_FRAME = 1 << 21,
    };
    const int64_t behind = elements_behind(terms, level->axis);
    const int64_t steps = terms->shape.extent[level->axis], frame = steps * behind;
    int64_t length =
        level->carries
            ? block_length(behind, LEAST_STATES, MOST_STATES)
            : block_length(behind, SAMPLES_A_WORD * state_words(level->scan), MOST_SAMPLES);
    /* Frames this large are cut into strips anyway, so short blocks would only cost more states. */
    if (!level->carries && behind > LARGEST_BLOCK / length)
        length = max64(length, STRIP_SAMPLES);
    const bool is_outermost = frame == shape_count(&terms->shape);
    return (blocks_t){.length = length,
                      .count = steps > 2 * length ? (steps - 1) / length : 0,
                      .stores_states = frame > (is_outermost ? SMALL_ARRAY : SMALL_FRAME)};
}

static node_t *cut_into_blocks(const level_t *level, node_t *terms, blocks_t blocks)
{
    return split_axis(level->ev, range(level, terms, 0, blocks.count * blocks.length), level->axis,
                      blocks.count);
}

static node_t *rest_behind(const level_t *level, node_t *terms, blocks_t blocks)
{
    return range(level, terms, blocks.count * blocks.length, terms->shape.extent[level->axis]);
}

static node_t *stored(node_t *states, blocks_t blocks)
{
    states->should_materialize |= blocks.stores_states;
    return states;
}

static scanned_t scan_level(const level_t *level, node_t *terms, node_t *start);

/* From the end states of blocks that start from zero: the true state before each block, and as a
 * further one that after the last. */
static node_t *states_between(const level_t *level, blocks_t blocks, node_t *ends, node_t *start)
{
    graph_t *graph = level->ev->graph;
    level_t above = *level;
    above.carries = true;
    if (level->scan->kind == SCAN_SECTIONS)
        above.transition = transition_repeated(graph, level->transition, blocks.length);
    const scanned_t states = scan_level(&above, ends, start);
    return stored(joined(graph, states.values, states.end, level->axis), blocks);
}

/* `start` and the end state have an axis of one block in front of their words. */
static scanned_t scan_level(const level_t *level, node_t *terms, node_t *start)
{
    graph_t *graph = level->ev->graph;
    const int axis = level->axis;
    const blocks_t blocks = blocks_of(level, terms);
    node_t *front = NULL;
    if (blocks.count > 0) {
        node_t *body = cut_into_blocks(level, terms, blocks);
        node_t *ends = stored(run_blocks(level, body, NULL).end, blocks);
        node_t *states = states_between(level, blocks, ends, start);
        front = run_blocks(level, body, range(level, states, 0, blocks.count)).values;
        start = range(level, states, blocks.count, blocks.count + 1);
    }
    node_t *last_block = split_axis(level->ev, rest_behind(level, terms, blocks), axis, 1);
    scanned_t result = run_blocks(level, last_block, start);
    result.values = merge_with_next_axis(graph, result.values, axis);
    if (front)
        result.values =
            joined(graph, merge_with_next_axis(graph, front, axis), result.values, axis);
    return result;
}

static level_t level_of_samples(evaluator_t *ev, const scan_t *scan, int axis)
{
    level_t level = {.ev = ev, .scan = scan, .axis = axis};
    if (scan->kind == SCAN_SECTIONS)
        level.transition = transition_of_filter(ev->graph, scan);
    return level;
}

scanned_t scan_along(evaluator_t *ev, const scan_t *scan, node_t *x, int axis, node_t *start)
{
    const level_t level = level_of_samples(ev, scan, axis);
    scanned_t result = scan_level(&level, x, start ? split_axis(ev, start, axis, 1) : NULL);
    result.end = merge_with_next_axis(ev->graph, result.end, axis);
    return result;
}

/* Both filters, for the samples at the end. Gives the state in which the backward one leaves. */
static scanned_t turn_around(const level_t *level, node_t *samples, node_t *start, node_t *steady)
{
    node_t *there = reversed(level, scan_level(level, samples, start).values);
    start = apply(level->ev->graph, OP_MULTIPLY, steady, range(level, there, 0, 1));
    scanned_t back = scan_level(level, there, split_axis(level->ev, start, level->axis, 1));
    back.values = reversed(level, back.values);
    return back;
}

/* The forward result is never stored. The first pass takes each block through both filters from
 * zero, and what the true forward state adds to the backward one is a matrix product. */
node_t *scan_there_and_back(evaluator_t *ev, const scan_t *filter, node_t *x, node_t *behind,
                            int axis, node_t *start, node_t *steady)
{
    graph_t *graph = ev->graph;
    const level_t forward = level_of_samples(ev, filter, axis);
    scan_t both_ways = *filter;
    both_ways.and_back = true;
    const level_t both = {.ev = ev, .scan = &both_ways, .axis = axis};
    const int64_t words = state_words(filter);
    const blocks_t blocks = blocks_of(&both, x);
    node_t *rest = rest_behind(&forward, x, blocks), *extended = joined(graph, rest, behind, axis);
    start = split_axis(ev, start, axis, 1);
    if (blocks.count == 0)
        return range(&forward, turn_around(&forward, extended, start, steady).values, 0,
                     x->shape.extent[axis]);

    level_t coupling = forward;
    coupling.carries = true;
    coupling.transition = transition_there_and_back(graph, filter, blocks.length);

    node_t *body = cut_into_blocks(&forward, x, blocks);
    node_t *ends = stored(run_blocks(&both, body, NULL).end, blocks);

    node_t *forward_ends = graph_slice(graph, ends, axis + 1, 0, 1, words);
    node_t *states = states_between(&forward, blocks, forward_ends, start);
    node_t *forward_starts = range(&forward, states, 0, blocks.count);
    const scanned_t last = turn_around(
        &forward, extended, range(&forward, states, blocks.count, blocks.count + 1), steady);

    node_t *back = split_axis(ev, graph_slice(graph, ends, axis + 1, words, 1, words), axis + 1, 1);
    back = run_blocks(&coupling, back, forward_starts).end;
    states = states_between(&forward, blocks, reversed(&forward, back), last.end);
    node_t *backward_starts = reversed(&forward, range(&forward, states, 0, blocks.count));

    node_t *starts = joined(graph, forward_starts, backward_starts, axis + 1);
    node_t *front = run_blocks(&both, body, starts).values;
    return joined(graph, merge_with_next_axis(graph, front, axis),
                  range(&forward, last.values, 0, rest->shape.extent[axis]), axis);
}

node_t *scan_with_margins(evaluator_t *ev, const scan_t *filter, node_t *x, int axis,
                          int64_t margin)
{
    graph_t *graph = ev->graph;
    const level_t level = {.ev = ev, .scan = filter, .axis = axis};
    const int64_t samples = x->shape.extent[axis], after = filter->and_back ? margin : 0;
    const int64_t length = block_length(elements_behind(x, axis), 2 * margin, MOST_SAMPLES);
    node_t *zero = scalar_integer(graph, x->dtype, 0);
    x = graph_pad_constant(graph, x, axis, margin, round_up(samples, length) - samples + after,
                           zero, zero);
    node_t *y = overlapping_segments(ev, x, axis, margin + length + after, length);
    y = run_blocks(&level, cast(graph, y, DTYPE_FLOAT64), NULL).values;
    y = merge_with_next_axis(graph, graph_slice(graph, y, axis + 1, margin, 1, length), axis);
    return range(&level, y, 0, samples);
}

node_t *with_coordinates_of(node_t *result, node_t *x)
{
    if (shape_count(&x->shape) > 0) /* all empty arrays of a shape are one node */
        result->coordinates_from = x;
    return result;
}

static node_t *running_sum(evaluator_t *ev, node_t *a, int axis, dtype_t dtype)
{
    graph_t *graph = ev->graph;
    if (dtype_is_complex(dtype)) {
        const dtype_t part = dtype_component(dtype);
        node_t *real = running_sum(ev, real_part(graph, a), axis, part);
        return make_complex(graph, real, running_sum(ev, imag_part(graph, a), axis, part));
    }
    const bool is_real = dtype_is_float(dtype);
    const scan_t sum = {.kind = is_real ? SCAN_REALS : SCAN_INTEGERS, .stages = 1};
    node_t *terms = cast(graph, a, is_real ? DTYPE_FLOAT64 : DTYPE_UINT64);
    return cast(graph, scan_along(ev, &sum, terms, axis, NULL).values, dtype);
}

enum { SKIP_NAN = 1 };

static value_t build_cumsum(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]);
    if (!is_given(call->argument[1]) || a->shape.rank == 0)
        a = graph_flatten(graph, a);
    const int axis =
        is_given(call->argument[1]) ? as_axis(ev, call->argument[1], a->shape.rank) : 0;
    dtype_t dtype = dtype_is_unsigned(a->dtype) ? DTYPE_UINT64 : DTYPE_INT64;
    if (is_given(call->argument[2]))
        dtype = as_dtype(ev, call->argument[2]);
    else if (dtype_is_inexact(a->dtype))
        dtype = a->dtype;
    if (call->function->variant == SKIP_NAN && dtype_is_inexact(a->dtype))
        a = choose(graph, is_nan(graph, a), scalar_integer(graph, a->dtype, 0), a);
    a = as_array_of(ev, array_value(a), dtype);
    if (shape_count(&a->shape) == 0)
        return array_value(a);
    return array_value(with_coordinates_of(running_sum(ev, a, axis, dtype), a));
}

const function_t scan_functions[] = {
    {.name = "cumsum",
     .summary = "The running sum.",
     .parameters = "a | axis dtype",
     .build = build_cumsum,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "nancumsum",
     .summary = "cumsum with NaN as 0.",
     .parameters = "a | axis dtype",
     .build = build_cumsum,
     .variant = SKIP_NAN,
     .takes_complex = true},
    {0},
};
