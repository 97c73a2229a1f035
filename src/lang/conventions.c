/* The CF conventions for packed and missing values, which each joined file applies in its own way.
 */
#include <math.h>
#include <strings.h>

#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "lang/functions.h"

enum {
    UNSIGNED,
    FILL_VALUE,
    MISSING_VALUE,
    VALID_RANGE,
    VALID_MIN,
    VALID_MAX,
    SCALE_FACTOR,
    ADD_OFFSET,
    ATTRIBUTES
};
static const char *const names[ATTRIBUTES] = {"_Unsigned",    "_FillValue", "missing_value",
                                              "valid_range",  "valid_min",  "valid_max",
                                              "scale_factor", "add_offset"};

enum { MAX_MARKS = 2 * ATTRIBUTE_MAX_NUMBERS };

/* The rows of a table that has a column for each part. */
enum { WRAP, LOW, HIGH, SCALE, OFFSET, MARK_COUNT, FIRST_MARK, ROWS = FIRST_MARK + MAX_MARKS };

void warn_if_packed(evaluator_t *ev, const char *name, const source_t *source)
{
    attribute_t attributes[ATTRIBUTES];
    if (source_attributes(source, 0, names, ATTRIBUTES, attributes, ev->diag) != STATUS_OK)
        give_up(ev);
    for (int i = ATTRIBUTES - 1; i >= 0; i--) {
        const bool marks_by_nan = attributes[i].count == 1 && isnan(attributes[i].real[0]);
        if (attributes[i].present && !marks_by_nan) {
            warn_of_trap(
                ev, "%s has the attribute %s but is used as it is stored; unpack(%s) applies it",
                name, names[i], name);
            return;
        }
    }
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

/* A limit or a mark, as the float64 that the stored value with that meaning becomes. */
static double as_stored(const attribute_t *attribute, int64_t i, dtype_t dtype, double wrap)
{
    const double value = attribute->real[i];
    if (dtype == DTYPE_FLOAT32)
        return (double)(float)value;
    return (wrap > 0 && value < 0) || (wrap < 0 && value >= -wrap / 2) ? value + wrap : value;
}

/* What must be added to a stored value whose top bit is set, because _Unsigned overrules its type.
 */
static double wrap_of(const attribute_t *flag, dtype_t dtype)
{
    const double span = ldexp(1, 8 * (int)dtype_size(dtype));
    if (flag->present && dtype_is_signed(dtype) && strcasecmp(flag->string, "true") == 0)
        return span;
    return flag->present && dtype_is_unsigned(dtype) && strcasecmp(flag->string, "false") == 0
               ? -span
               : 0;
}

/* Marks are compared in float64, except those of 64-bit integers, which it cannot tell apart. */
static bool marks_are_bits(dtype_t dtype)
{
    return dtype == DTYPE_INT64 || dtype == DTYPE_UINT64;
}

/* Some files give the limits of packed integers in the unpacked units, against the conventions. */
static void warn_of_unpacked_limits(evaluator_t *ev, const node_t *input, const attribute_t *found)
{
    if (dtype_is_float(input->dtype) || !(found[SCALE_FACTOR].present || found[ADD_OFFSET].present))
        return;
    for (int i = VALID_RANGE; i <= VALID_MAX; i++) {
        if (found[i].present && dtype_is_float(found[i].dtype)) {
            warn_of_trap(ev,
                         "%s holds floats, but applies to the stored integers; if it is meant for "
                         "the unpacked values, apply scale_factor and add_offset yourself",
                         names[i]);
            return;
        }
    }
}

static void read_part(evaluator_t *ev, const node_t *input, int64_t part, int64_t *const *table)
{
    attribute_t found[ATTRIBUTES];
    if (source_attributes(input->source, part, names, ATTRIBUTES, found, ev->diag) != STATUS_OK)
        give_up(ev);
    for (int i = FILL_VALUE; i < ATTRIBUTES; i++)
        if (found[i].present &&
            (i <= MISSING_VALUE ? found[i].count < 1 : found[i].count != 1 + (i == VALID_RANGE)))
            refuse(ev, "%s:%s: the attribute %s is not %s", source_part(input->source, part).file,
                   source_part(input->source, part).dataset, names[i],
                   i == VALID_RANGE ? "two numbers" : "a number");
    if (part == 0)
        warn_of_unpacked_limits(ev, input, found);
    const double wrap = wrap_of(&found[UNSIGNED], input->dtype);
    double reals[MARK_COUNT] = {
        [WRAP] = wrap,
        [LOW] = -(double)INFINITY,
        [HIGH] = (double)INFINITY,
        [SCALE] = found[SCALE_FACTOR].present ? found[SCALE_FACTOR].real[0] : 1,
        [OFFSET] = found[ADD_OFFSET].present ? found[ADD_OFFSET].real[0] : -0.0};
    for (int side = 0; side < 2; side++) {
        if (found[VALID_RANGE].present)
            reals[LOW + side] = as_stored(&found[VALID_RANGE], side, input->dtype, wrap);
        else if (found[VALID_MIN + side].present)
            reals[LOW + side] = as_stored(&found[VALID_MIN + side], 0, input->dtype, wrap);
    }
    for (int row = 0; row < MARK_COUNT; row++)
        table[row][part] = bits_of_real(DTYPE_FLOAT64, reals[row]);
    for (const attribute_t *marks = &found[FILL_VALUE]; marks <= &found[MISSING_VALUE]; marks++) {
        for (int64_t i = 0; marks->present && i < marks->count; i++) {
            const double real = as_stored(marks, i, input->dtype, wrap);
            const bool is_whole =
                !dtype_is_float(marks->dtype) || (real == rint(real) && fabs(real) < 0x1p63);
            if (!marks_are_bits(input->dtype))
                table[FIRST_MARK + table[MARK_COUNT][part]++][part] =
                    bits_of_real(DTYPE_FLOAT64, real);
            else if (is_whole)
                table[FIRST_MARK + table[MARK_COUNT][part]++][part] =
                    dtype_is_float(marks->dtype) ? (int64_t)real : marks->integer[i];
        }
    }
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
