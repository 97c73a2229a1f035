/* `attribute`: what a file says of a dataset, as a plain number or a text. */
#include <ctype.h>
#include <string.h>

#include "lang/functions.h"

/* Fortran pads text with blanks. */
static value_t trimmed_text(evaluator_t *ev, const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    char *copy = graph_allocate(ev->graph, (int64_t)length + 1, 1);
    memcpy(copy, text, length);
    copy[length] = '\0';
    return (value_t){.is = VALUE_IS_STRING, .string = copy};
}

/* None if the part lacks the attribute. */
static value_t attribute_of_part(evaluator_t *ev, const source_t *source, int64_t part,
                                 const char *name)
{
    attribute_t attribute;
    if (source_attributes(source, part, &name, 1, &attribute, ev->diag) != STATUS_OK)
        give_up(ev);
    if (!attribute.present)
        return (value_t){.is = VALUE_IS_NONE};
    if (attribute.count == 0)
        return trimmed_text(ev, attribute.string);
    if (attribute.count > 1)
        refuse(ev, "the attribute %s of %s:%s holds several numbers", name,
               source_part(source, part).file, source_part(source, part).dataset);
    if (dtype_is_float(attribute.dtype))
        return real_value(attribute.real[0]);
    return integer_value((wide_t)attribute_number(&attribute, 0));
}

static bool is_same(evaluator_t *ev, value_t a, value_t b)
{
    if (a.is == VALUE_IS_STRING && b.is == VALUE_IS_STRING)
        return strcmp(a.string, b.string) == 0;
    if (!is_python_scalar(a) || !is_python_scalar(b))
        return a.is == b.is;
    const double one = as_real(ev, a, "an attribute"), other = as_real(ev, b, "an attribute");
    return one == other || (one != one && other != other);
}

static value_t build_attribute(evaluator_t *ev, const call_t *call)
{
    const value_t name = call->argument[1], otherwise = call->argument[2];
    if (name.is != VALUE_IS_STRING)
        refuse(ev, "the name of an attribute is a text, as in 'units'");
    const node_t *input = as_array(ev, call->argument[0]);
    /* An input without elements has become a constant. */
    if (!input->is_input && shape_count(&input->shape) > 0)
        refuse(ev, "attribute takes an input as it is");
    const source_t *source = shape_count(&input->shape) > 0 ? input->source : NULL;
    value_t value = {.is = VALUE_IS_NONE};
    for (int64_t part = 0; source && part < source_part_count(source); part++) {
        const value_t own = attribute_of_part(ev, source, part, name.string);
        if (part > 0 && !is_same(ev, value, own))
            refuse(ev, "%s:%s and %s:%s differ in their attribute %s", source_part(source, 0).file,
                   source_part(source, 0).dataset, source_part(source, part).file,
                   source_part(source, part).dataset, name.string);
        value = own;
    }
    return value.is == VALUE_IS_NONE && is_given(otherwise) ? otherwise : value;
}

const function_t attribute_functions[] = {
    {.name = "attribute",
     .summary = "An input's attribute, as a number or a text.",
     .parameters = "x name | default",
     .build = build_attribute,
     .use = READS_ATTRIBUTES},
    {0},
};
