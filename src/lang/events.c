/* Where a mask is true: its places, and the connected components of its frames. */
#include "kernels/device/events.h"

#include <inttypes.h>

#include "graph/arithmetic.h"
#include "graph/joining.h"
#include "graph/packing.h"
#include "graph/shaping.h"
#include "lang/functions.h"
#include "lang/picking.h"

static value_t build_nonzero(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    if (a->shape.rank == 0)
        refuse(ev, "nonzero needs an array with at least one axis");
    node_t *places = flat_nonzero(ev, a);
    value_t *items = graph_allocate(ev->graph, a->shape.rank, sizeof *items);
    for (int axis = 0; axis < a->shape.rank; axis++)
        items[axis] = array_value(unravelled(ev->graph, places, &a->shape, axis));
    return (value_t){
        .is = VALUE_IS_SEQUENCE, .is_tuple = true, .items = items, .count = a->shape.rank};
}

static value_t build_argwhere(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]);
    node_t *places = flat_nonzero(ev, a);
    shape_t shape = {.rank = 2, .extent = {places->shape.extent[0], a->shape.rank > 0}};
    node_t *columns[MAX_RANK] = {graph_constant(graph, DTYPE_INT64, &shape, 0)};
    for (int axis = 0; axis < a->shape.rank; axis++)
        columns[axis] = graph_reshape(graph, unravelled(graph, places, &a->shape, axis), &shape);
    return array_value(graph_concatenate(graph, columns, max64(a->shape.rank, 1), 1));
}

static int as_connectivity(evaluator_t *ev, const call_t *call)
{
    const value_t value = argument_named(call, "connectivity");
    static const char choices[] = "connectivity is 1 for 4 neighbours, or 2 for 8";
    if (!is_given(value))
        return 1;
    const bool is_structure = value.is == VALUE_IS_SEQUENCE || value.is == VALUE_IS_ARRAY;
    if (is_structure && as_array(ev, value)->shape.rank < 3)
        refuse(ev, "%s takes no structure; %s", call->function->name, choices);
    const int64_t connectivity = is_structure ? 3 : as_integer(ev, value, "connectivity");
    if (connectivity > 2)
        refuse(ev, "%s labels each frame by itself, and a component cannot cross frames; %s",
               call->function->name, choices);
    if (connectivity < 1)
        refuse(ev, "%s, not %" PRId64, choices, connectivity);
    return (int)connectivity;
}

static void require_frames(evaluator_t *ev, const call_t *call, const shape_t *shape)
{
    if (shape->rank < 2)
        refuse(ev, "%s needs frames of two axes, not the shape %s", call->function->name,
               format_shape(shape).chars);
    const int64_t rows = shape->extent[shape->rank - 2];
    if (rows > MOST_LABELLED_ROWS ||
        mul_saturated(rows, shape->extent[shape->rank - 1]) > MOST_LABELLED_PIXELS)
        refuse_shape(ev, "%s takes frames of up to %d pixels and %d rows, not the shape %s",
                     call->function->name, MOST_LABELLED_PIXELS, MOST_LABELLED_ROWS,
                     format_shape(shape).chars);
}

static value_t build_label_frames(evaluator_t *ev, const call_t *call)
{
    node_t *mask = cast(ev->graph, as_array(ev, call->argument[0]), DTYPE_BOOL);
    const events_parameters_t parameters = {.connectivity = as_connectivity(ev, call)};
    require_frames(ev, call, &mask->shape);
    const operator_call_t labelling = {.op = operator_find("label_frames"),
                                       .axes = 3U << (mask->shape.rank - 2),
                                       .parameters = &parameters,
                                       .parameter_bytes = sizeof parameters};
    return array_value(call_operator(ev, labelling, &mask, 1, 0));
}

/* The operator reads the types that detectors have, and float64. */
static dtype_t type_for_blobs(dtype_t dtype)
{
    if (dtype == DTYPE_BOOL)
        return DTYPE_UINT8;
    if (dtype == DTYPE_INT8)
        return DTYPE_INT16;
    if (dtype == DTYPE_FLOAT16)
        return DTYPE_FLOAT32;
    return dtype_size(dtype) > 4 ? DTYPE_FLOAT64 : dtype;
}

static value_t build_blobs(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *x = as_array(ev, call->argument[0]), *mask = as_array(ev, call->argument[1]);
    const int connectivity = as_connectivity(ev, call);
    if (x->shape.rank != 3)
        refuse(ev, "blobs takes a stack of frames, not the shape %s; for %s",
               format_shape(&x->shape).chars,
               x->shape.rank < 3 ? "one frame write x[None]"
                                 : "more axes write x.reshape(-1, rows, columns)");
    shape_t both;
    if (!shape_broadcast(&x->shape, &mask->shape, &both) || !shape_equal(&both, &x->shape))
        refuse_shape(ev, "a mask of shape %s does not fit frames of shape %s",
                     format_shape(&mask->shape).chars, format_shape(&x->shape).chars);
    require_frames(ev, call, &x->shape);
    if (shape_count(&x->shape) == 0)
        return array_value(graph_constant(graph, DTYPE_FLOAT64,
                                          &(shape_t){.rank = 2, .extent = {0, BLOB_COLUMNS}}, 0));
    x = cast(graph, x, type_for_blobs(x->dtype));
    mask = graph_broadcast(graph, cast(graph, mask, DTYPE_BOOL), &x->shape);
    node_t *counts = graph_count_blobs(graph, operator_find("count_blobs"), mask, connectivity);
    await_count(ev, counts);
    return array_value(
        graph_pack_blobs(graph, operator_find("blobs"), x, mask, connectivity, counts));
}

const function_t event_functions[] = {
    {.name = "nonzero",
     .summary = "The indices of what is not zero, as one array for each axis.",
     .parameters = "a",
     .build = build_nonzero,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "argwhere",
     .summary = "The indices of what is not zero, as one row for each element.",
     .parameters = "a",
     .build = build_argwhere,
     .takes_complex = true},
    {.name = "label_frames",
     .summary = "Numbers the connected components in each frame of a mask.",
     .parameters = "mask | connectivity",
     .build = build_label_frames},
    {.name = "blobs",
     .summary = "The frame, size, sum and centre of each connected component.",
     .parameters = "x mask | connectivity",
     .build = build_blobs},
    {0},
};
