/* The CF conventions for packed and missing values, which each joined file applies in its own way.
 */
#include <math.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "io/cf.h"
#include "lang/functions.h"

/* The rows of a table that has a column for each part. */
enum { WRAP, LOW, HIGH, SCALE, OFFSET, MARK_COUNT, FIRST_MARK, ROWS = FIRST_MARK + CF_MOST_MARKS };

void warn_if_packed(evaluator_t *ev, const char *name, const source_t *source)
{
    cf_t cf;
    if (cf_read(source, 0, &cf, ev->diag) != STATUS_OK)
        give_up(ev);
    if (cf.in_force)
        warn_of_trap(ev,
                     "%s has the attribute %s but is used as it is stored; unpack(%s) applies it",
                     name, cf.in_force, name);
}

node_t *value_by_part(evaluator_t *ev, const node_t *input, dtype_t dtype, const int64_t *bits)
{
    graph_t *graph = ev->graph;
    const int64_t parts = source_part_count(input->source);
    int64_t differing = 1;
    while (differing < parts && bits[differing] == bits[0])
        differing++;
    if (differing == parts)
        return graph_constant(graph, dtype, &(shape_t){0}, bits[0]);

    /* A binary search for each row's part. */
    int64_t *firsts = graph_allocate(graph, parts, sizeof *firsts);
    for (int64_t i = 0; i < parts; i++)
        firsts[i] = source_part(input->source, i).first_row;
    const shape_t list = {1, {parts}};
    shape_t column = input->shape;
    for (int axis = 1; axis < column.rank; axis++)
        column.extent[axis] = 1;
    node_t *row = graph_axis_index(graph, &column, 0),
           *part = scalar_integer(graph, DTYPE_INT64, 0);
    for (int64_t step = (int64_t)1 << (63 - __builtin_clzll((uint64_t)parts - 1)); step;
         step /= 2) {
        node_t *later =
            apply_number(graph, OP_MINIMUM, apply_number(graph, OP_ADD, part, step), parts - 1);
        node_t *first =
            graph_look_up(graph, graph_literal(graph, DTYPE_INT64, &list, firsts), 0, later);
        part = choose(graph, apply(graph, OP_LESS_EQUAL, first, row), later, part);
    }
    return graph_look_up(graph, graph_literal(graph, dtype, &list, bits), 0, part);
}

node_t *convert_input(evaluator_t *ev, node_t *node, const call_t *call,
                      node_t *(*convert)(evaluator_t *ev, node_t *input, const call_t *call))
{
    if (node->is_input)
        return convert(ev, node, call);
    if (shape_count(&node->shape) == 0)
        return node;
    if (!node_only_moves(node))
        refuse(ev, "%s reads the attributes of an input, so it must come before any arithmetic",
               call->function->name);
    node_t *whole = convert_input(ev, node->operand[0], call, convert);
    if (node->kind == NODE_VIEW)
        return graph_view(ev->graph, whole, &node->shape, &node->map);
    if (node->kind == NODE_TAKE)
        return graph_take(ev->graph, whole, node->axis, node->operand[1]);
    node_t moved = *node;
    moved.dtype = whole->dtype;
    moved.operand[0] = whole;
    return graph_intern(ev->graph, &moved);
}

/* Marks are compared in float64, except those of 64-bit integers, which it cannot tell apart. */
static bool marks_are_bits(dtype_t dtype)
{
    return dtype == DTYPE_INT64 || dtype == DTYPE_UINT64;
}

static void read_part(evaluator_t *ev, const node_t *input, int64_t part, int64_t *const *table)
{
    cf_t cf;
    if (cf_read(input->source, part, &cf, ev->diag) != STATUS_OK)
        give_up(ev);
    if (cf.malformed)
        refuse(ev, "%s:%s: the attribute %s is not %s", source_part(input->source, part).file,
               source_part(input->source, part).dataset, cf.malformed,
               strcmp(cf.malformed, "valid_range") == 0 ? "two numbers" : "a number");
    if (part == 0 && cf.float_limit)
        warn_of_trap(ev,
                     "%s holds floats, but applies to the stored integers; if it is meant for "
                     "the unpacked values, apply scale_factor and add_offset yourself",
                     cf.float_limit);
    /* This is added to a stored value whose top bit is set. */
    const double span = ldexp(1, 8 * (int)dtype_size(input->dtype));
    const double wrap = cf.dtype == input->dtype ? 0 : dtype_is_unsigned(cf.dtype) ? span : -span;
    const double reals[MARK_COUNT] = {wrap, cf.valid[0], cf.valid[1], cf.scale, cf.offset};
    for (int row = 0; row < MARK_COUNT; row++)
        table[row][part] = bits_of_real(DTYPE_FLOAT64, reals[row]);
    for (const cf_mark_t *mark = cf.marks; mark < cf.marks + cf.mark_count; mark++)
        if (!marks_are_bits(input->dtype) || mark->is_whole)
            table[FIRST_MARK + table[MARK_COUNT][part]++][part] =
                marks_are_bits(input->dtype) ? mark->whole
                                             : bits_of_real(DTYPE_FLOAT64, mark->real);
}

node_t *unpacked(evaluator_t *ev, node_t *input)
{
    graph_t *graph = ev->graph;
    const int64_t parts = source_part_count(input->source);
    int64_t *table[ROWS], most_marks = 0;
    for (int row = 0; row < ROWS; row++)
        table[row] = graph_allocate(graph, parts, sizeof **table);
    for (int64_t part = 0; part < parts; part++) {
        read_part(ev, input, part, table);
        most_marks = max64(most_marks, table[MARK_COUNT][part]);
    }
    node_t *real[MARK_COUNT];
    for (int row = 0; row < MARK_COUNT; row++)
        real[row] = value_by_part(ev, input, DTYPE_FLOAT64, table[row]);

    node_t *value = cast(graph, input, DTYPE_FLOAT64);
    if (real[WRAP]->kind != NODE_CONSTANT || real[WRAP]->number != 0) {
        node_t *top_bit = cast(
            graph, apply_number(graph, OP_SHIFT_RIGHT, input, 8 * dtype_size(input->dtype) - 1),
            DTYPE_BOOL);
        value = choose(graph, top_bit, apply(graph, OP_ADD, value, real[WRAP]), value);
    }
    node_t *missing = apply(graph, OP_OR, apply(graph, OP_LESS, value, real[LOW]),
                            apply(graph, OP_LESS, real[HIGH], value));
    node_t *compared = marks_are_bits(input->dtype) ? input : value;
    node_t *mark_count = value_by_part(ev, input, DTYPE_INT64, table[MARK_COUNT]);
    for (int64_t i = 0; i < most_marks; i++) {
        node_t *marked = apply(graph, OP_EQUAL, compared,
                               value_by_part(ev, input, compared->dtype, table[FIRST_MARK + i]));
        node_t *in_use = apply(graph, OP_LESS, scalar_integer(graph, DTYPE_INT64, i), mark_count);
        missing = apply(graph, OP_OR, missing, apply(graph, OP_AND, marked, in_use));
    }
    return choose(
        graph, missing, scalar_real(graph, DTYPE_FLOAT64, NAN),
        apply(graph, OP_ADD, apply(graph, OP_MULTIPLY, value, real[SCALE]), real[OFFSET]));
}

static node_t *unpack_input(evaluator_t *ev, node_t *input, const call_t *call)
{
    (void)call;
    return unpacked(ev, input);
}

static value_t build_unpack(evaluator_t *ev, const call_t *call)
{
    return array_value(cast(ev->graph,
                            convert_input(ev, as_array(ev, call->argument[0]), call, unpack_input),
                            DTYPE_FLOAT64));
}

const function_t convention_functions[] = {
    {"unpack", "x", build_unpack, 0, LOOKS_BEHIND_VALUES},
    {"year_of", "t", build_calendar_field, FIELD_YEAR, LOOKS_BEHIND_VALUES},
    {"month_of", "t", build_calendar_field, FIELD_MONTH, LOOKS_BEHIND_VALUES},
    {"day_of_year", "t", build_calendar_field, FIELD_DAY_OF_YEAR, LOOKS_BEHIND_VALUES},
    {0},
};
