/* Inputs by what their attributes say: `unpack`, and the warnings where that is left undone. */
#include "graph/arithmetic.h"
#include "graph/shaping.h"
#include "io/conventions/default_fill.h"
#include "lang/functions.h"
#include "lang/joins.h"

static parts_t *parts_of_input(evaluator_t *ev, const source_t *source)
{
    parts_t *parts = NULL;
    if (parts_of(ev->graph, source, &parts, ev->diag) != STATUS_OK)
        give_up(ev);
    return parts;
}

node_t *input_values(evaluator_t *ev, source_t *source)
{
    node_t *values = graph_input(ev->graph, source);
    if (source_part_count(source) < 2)
        return values;
    parts_t *parts = parts_of_input(ev, source);
    if (joins_check(ev->graph, parts, ev->diag) != STATUS_OK)
        give_up(ev);
    for (int64_t i = 0; i < parts->warning_count; i++)
        add_warning(ev, parts->warnings[i]);
    if (!times_need_converting(parts))
        return values;
    if (dtype_is_complex(values->dtype))
        refuse(ev,
               "the joined parts are complex, so their differing time units cannot be converted");
    ev->has_converted_input = true;
    if (!ev->as_stored && joined_values(ev->graph, source, &values, ev->diag) != STATUS_OK)
        give_up(ev);
    return values;
}

/* Nearly every netCDF variable has a default fill, so the warning waits for one to be seen. A part
 * that cannot be read is left for the run to report. */
static void warn_of_default_fill(evaluator_t *ev, const char *name, const parts_t *parts)
{
    const int64_t last = parts->count - 1;
    for (int64_t part = 0; part <= last; part += max64(last, 1)) {
        bool occurs = false;
        if (parts->variable[part]->cf.has_default_fill)
            (void)default_fill_occurs(parts->source, part, &occurs, &(diag_t){0});
        if (occurs) {
            const source_part_t where = source_part(parts->source, part);
            warn_of_trap(ev,
                         "%s holds netCDF's default fill value, %.10g, in %s but is used as it is "
                         "stored; unpack(%s) makes that NaN",
                         name, cf_default_fill(where.dtype), where.file, name);
            return;
        }
    }
}

void warn_if_packed(evaluator_t *ev, const char *name, const node_t *values, const source_t *source)
{
    if (!values->is_input && dtype_is_float(values->dtype)) /* converting has unpacked it */
        return;
    const parts_t *parts = parts_of_input(ev, source);
    const char *in_force = NULL;
    int64_t differing = 0;
    for (int64_t part = parts->count - 1; part >= 0; part--) {
        const cf_variable_t *variable = parts->variable[part];
        in_force = variable->cf.in_force ? variable->cf.in_force : in_force;
        differing = same_encoding(variable, parts->variable[0]) ? differing : part;
    }
    if (in_force && differing > 0)
        warn_of_trap(ev,
                     "%s has the attribute %s but is used as it is stored, although %s and %s "
                     "differ in what their numbers stand for; unpack(%s) applies each file's own",
                     name, in_force, source_part(source, 0).file,
                     source_part(source, differing).file, name);
    else if (in_force)
        warn_of_trap(ev,
                     "%s has the attribute %s but is used as it is stored; unpack(%s) applies it",
                     name, in_force, name);
    else
        warn_of_default_fill(ev, name, parts);
}

/* Of each kind of doubt, the first part that raises it. */
static void warn_of_doubts(evaluator_t *ev, const parts_t *parts)
{
    bool of_text = false, of_limit = false;
    for (int64_t part = 0; part < parts->count; part++) {
        const cf_t *cf = &parts->variable[part]->cf;
        const source_part_t where = source_part(parts->source, part);
        if (cf->ignored && !of_text)
            warn_of_trap(ev, "%s:%s: the attribute %s is not a number, and is left out", where.file,
                         where.dataset, cf->ignored);
        if (cf->float_limit && !of_limit)
            warn_of_trap(ev, "%s:%s: %s holds floats for packed integers, and is taken to limit %s",
                         where.file, where.dataset, cf->float_limit,
                         cf->limits_are_unpacked
                             ? "the unpacked values"
                             : "the stored values, since no unpacked one comes near it");
        of_text |= cf->ignored != NULL;
        of_limit |= cf->float_limit != NULL;
    }
}

const parts_t *parts_to_unpack(evaluator_t *ev, const node_t *input)
{
    const parts_t *parts = parts_of_input(ev, input->source);
    diag_t fault = {0};
    if (parts_check_attributes(parts, &fault) != STATUS_OK)
        refuse(ev, "%s", fault.message);
    warn_of_doubts(ev, parts);
    return parts;
}

node_t *convert_input(evaluator_t *ev, node_t *node, const call_t *call,
                      node_t *(*convert)(evaluator_t *ev, node_t *input, const call_t *call))
{
    if (node->is_input)
        return convert(ev, node, call);
    if (shape_count(&node->shape) == 0)
        return node;
    if (!node_only_moves(node))
        refuse(ev,
               "%s reads the attributes of an input, so it must come before any arithmetic"
               " or joining",
               call->function->name);
    return graph_move_alike(ev->graph, node, convert_input(ev, node->origin, call, convert));
}

static void warn_if_no_convention(evaluator_t *ev, const parts_t *parts, bool is_optional)
{
    const source_part_t first = source_part(parts->source, 0);
    bool has_convention = times_need_converting(parts);
    for (int64_t part = 0; part < parts->count; part++)
        has_convention |= parts->variable[part]->cf.has_convention;
    if (parts->variable[0]->foreign)
        warn_of_trap(ev,
                     "%s:%s has the attribute %s, which unpack does not know and does not apply",
                     first.file, first.dataset, parts->variable[0]->foreign);
    else if (!has_convention && !is_optional)
        warn_of_trap(ev,
                     "unpack finds no CF or NWB attribute on %s:%s, and gives the stored numbers; "
                     "if the file keeps its scaling elsewhere, apply that yourself",
                     first.file, first.dataset);
}

static node_t *unpack_input(evaluator_t *ev, node_t *input, const call_t *call)
{
    const bool is_optional = as_flag(ev, call->argument[1], "optional");
    if (source_part_count(input->source) == 0) {
        if (!is_optional)
            warn_of_trap(
                ev,
                "an array in memory has no attributes, so unpack gives its numbers as they are");
        return input;
    }
    const parts_t *parts = parts_to_unpack(ev, input);
    warn_if_no_convention(ev, parts, is_optional);
    return joined_unpacked(ev->graph, input, parts);
}

static value_t build_unpack(evaluator_t *ev, const call_t *call)
{
    return array_value(cast(ev->graph,
                            convert_input(ev, as_array(ev, call->argument[0]), call, unpack_input),
                            DTYPE_FLOAT64));
}

const function_t convention_functions[] = {
    {.name = "unpack",
     .summary = "An input's values with CF's or NWB's packing undone, and NaN where missing.",
     .parameters = "x * optional",
     .build = build_unpack,
     .use = READS_ATTRIBUTES},
    {0},
};
