/* Functions that ask for the dimensions that a file gives its datasets. */
#include <string.h>

#include "io/conventions/related.h"
#include "lang/functions.h"

/* Arrays in memory have no dimensions. */
static status_t describe(const source_t *source, related_t *variable, diag_t *diag)
{
    return source_part_count(source) > 0 ? related_of_source(source, variable, diag) : STATUS_OK;
}

static status_t find_axis(const node_t *data, const node_t *list, int *found, diag_t *diag)
{
    related_t of_data = {0}, of_list = {0};
    status_t status = STATUS_OK;
    *found = NO_AXIS;
    TRY_OUT(describe(data->source, &of_data, diag));
    TRY_OUT(describe(list->source, &of_list, diag));
    for (int axis = 0; axis < data->shape.rank && *found == NO_AXIS; axis++) {
        const int own = source_part_axis(data->source, axis);
        const char *one = own < 0 ? NULL : of_data.dimension[own], *other = of_list.dimension[0];
        if (data->shape.extent[axis] == list->shape.extent[0] &&
            (!one || !other || strcmp(one, other) == 0))
            *found = axis;
    }
out:
    related_free(&of_data);
    related_free(&of_list);
    return status;
}

static value_t build_axis_of(evaluator_t *ev, const call_t *call)
{
    const node_t *data = as_array(ev, call->argument[0]), *list = as_array(ev, call->argument[1]);
    if (shape_count(&data->shape) == 0 || shape_count(&list->shape) == 0)
        refuse(ev, "axis_of takes no empty arrays");
    if (!data->is_input || !list->is_input)
        refuse(ev, "axis_of reads the dimensions of two inputs, so it takes them as they are");
    if (list->shape.rank != 1)
        refuse(ev, "the second argument of axis_of needs one axis, not %d", list->shape.rank);
    int axis = NO_AXIS;
    if (find_axis(data, list, &axis, ev->diag) != STATUS_OK)
        give_up(ev);
    return integer_value(axis);
}

const function_t dimension_functions[] = {
    {.name = "axis_of",
     .summary = "The axis of an input that another input is the coordinate of, or -1.",
     .parameters = "x t",
     .build = build_axis_of,
     .use = READS_ATTRIBUTES},
    {0},
};
