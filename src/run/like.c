/* `like`: the dimension scales of an input follow its axes through the expression. */
#include <stdlib.h>
#include <string.h>

#include "graph/shaping.h"
#include "run/program.h"

typedef struct {
    program_t *program;
    const source_t *like;
    uint32_t *barren;       /* for each node, the axes found to have no scale */
    const source_t *origin; /* of the scale that was found last */
    diag_t *diag;
} tracing_t;

static node_t *scale_of_input(tracing_t *tracing, int axis)
{
    program_t *program = tracing->program;
    int64_t i = 0;
    while (i < program->scales.count && (program->scales.items[i].input != tracing->like ||
                                         program->scales.items[i].axis != axis))
        i++;
    if (i == program->scales.count) {
        PUSH(program->scales, (known_scale_t){tracing->like, axis, NULL});
        source_t **scale = &program->scales.items[i].scale;
        if (source_open_scale(tracing->like, axis, scale, tracing->diag) != STATUS_OK ||
            (*scale && source_index(*scale, tracing->diag) != STATUS_OK))
            return NULL;
    }
    source_t *scale = program->scales.items[i].scale;
    const shape_t wanted = {1, {source_info(tracing->like)->shape.extent[axis]}};
    tracing->origin = scale;
    return scale && shape_equal(&source_info(scale)->shape, &wanted)
               ? graph_input(program->graph, scale)
               : NULL;
}

static node_t *scale_of(tracing_t *tracing, node_t *node, int axis);

/* A view has forgotten where an axis of extent 1 came from; it is taken to have stayed in place. */
static node_t *scale_of_view(tracing_t *tracing, const node_t *view, int axis)
{
    const bool in_place =
        view->shape.extent[axis] == 1 && view->shape.rank == view->operand[0]->shape.rank;
    const int target = in_place ? axis : view->map.target[axis];
    for (int other = 0; other < view->shape.rank; other++)
        if (target == NO_AXIS || (other != axis && view->map.target[other] == target))
            return NULL;
    node_t *scale = scale_of(tracing, view->operand[0], target);
    return scale ? graph_slice(tracing->program->graph, scale, 0, view->map.offset[target],
                               view->map.step[axis], view->shape.extent[axis])
                 : NULL;
}

/* Only a list of indices selects along one axis. */
static node_t *scale_of_look_up(tracing_t *tracing, const node_t *gather)
{
    graph_t *graph = tracing->program->graph;
    node_t *index = gather->operand[1];
    for (int axis = 0; axis < index->shape.rank; axis++) {
        if (axis != gather->axis && index->shape.extent[axis] > 1 &&
            (index->kind != NODE_VIEW || index->map.target[axis] != NO_AXIS))
            return NULL;
    }
    node_t *scale = scale_of(tracing, gather->operand[0], gather->axis);
    for (int axis = 0; scale && axis < index->shape.rank; axis++)
        index = axis == gather->axis ? index : graph_slice(graph, index, axis, 0, 1, 1);
    return scale ? graph_look_up(graph, scale, 0,
                                 graph_drop_axes(graph, index, ~(1U << gather->axis)))
                 : NULL;
}

static node_t *scale_through(tracing_t *tracing, node_t *node, int axis)
{
    node_t *scale = NULL;
    switch (node->kind) {
    case NODE_SOURCE:
        return node->source == tracing->like ? scale_of_input(tracing, axis) : NULL;
    case NODE_VIEW:
        return scale_of_view(tracing, node, axis);
    case NODE_TAKE:
        scale = scale_of(tracing, node->operand[0], axis);
        return scale && axis == node->axis
                   ? graph_take(tracing->program->graph, scale, 0, node->operand[1])
                   : scale;
    case NODE_MERGE:
        return axis == node->axis
                   ? NULL
                   : scale_of(tracing, node->operand[0],
                              axis < node->axis ? axis : axis + (int)node->number - 1);
    case NODE_WINDOW: /* padding and then a window leave the axis as it was */
    case NODE_USER:
    case NODE_SPARSE_DOT:
        if (axis < node->operand[0]->shape.rank && (axis == 0 || node->kind != NODE_SPARSE_DOT))
            scale = scale_of(tracing, node->operand[0], axis);
        return scale && scale->shape.extent[0] == node->shape.extent[axis] ? scale : NULL;
    case NODE_NONZERO:
        return NULL;
    default:
        if (node->kind == NODE_REDUCE && has_axis(node->axes, axis))
            return NULL;
        if (node->kind == NODE_GATHER && axis == node->axis)
            scale = scale_of_look_up(tracing, node);
        for (int k = node->kind == NODE_GATHER && axis == node->axis; k < MAX_OPERANDS && !scale;
             k++)
            scale = node->operand[k] ? scale_of(tracing, node->operand[k], axis) : NULL;
        return scale;
    }
}

static node_t *scale_of(tracing_t *tracing, node_t *node, int axis)
{
    node_t *scale =
        has_axis(tracing->barren[node->id], axis) ? NULL : scale_through(tracing, node, axis);
    tracing->barren[node->id] |= (uint32_t)!scale << axis;
    return scale;
}

/* Whether a dataset at `path` would be at, above or below `other`. */
static bool collides(const char *path, const char *other)
{
    const size_t common = strlen(path) < strlen(other) ? strlen(path) : strlen(other);
    return strncmp(path, other, common) == 0 && strchr("/", path[common]) &&
           strchr("/", other[common]);
}

/* Whether two nodes are the same part of the same datasets, however often those were opened. */
static bool same_values(const node_t *a, const node_t *b)
{
    if (a == b || a->kind != b->kind || !shape_equal(&a->shape, &b->shape))
        return a == b;
    if (a->kind == NODE_VIEW || a->kind == NODE_TAKE)
        return map_equal(&a->map, &b->map) && a->operand[1] == b->operand[1] &&
               same_values(a->operand[0], b->operand[0]);
    bool same =
        a->is_input && b->is_input && source_part_count(a->source) == source_part_count(b->source);
    for (int64_t i = 0; same && i < source_part_count(a->source); i++) {
        const source_part_t one = source_part(a->source, i), other = source_part(b->source, i);
        same = strcmp(one.file, other.file) == 0 && strcmp(one.dataset, other.dataset) == 0;
    }
    return same;
}

/* The result that holds this scale at `path`, if that place has it or is free; otherwise NULL. */
static result_t *claim_path(program_t *program, const char *path, node_t *scale,
                            const source_t *origin, place_t place)
{
    for (int64_t i = 0; i < program->results.count; i++) {
        result_t *result = &program->results.items[i];
        const bool serves = result->node && same_values(result->node, scale);
        if (collides(path, result->dataset.path))
            return serves && strcmp(path, result->dataset.path) == 0 ? result : NULL;
    }
    char *kept = strcpy(graph_allocate(program->graph, (int64_t)strlen(path) + 1, 1), path);
    const output_dataset_t dataset = {
        .path = kept, scale->dtype, scale->shape, .like = origin, .same_encoding = true};
    PUSH(program->results, (result_t){dataset, scale, place, .state = RESULT_DESCRIBED});
    return &program->results.items[program->results.count - 1];
}

static status_t find_room(const job_t *job, const char *path, bool *room, diag_t *diag)
{
    return output_find_room(job->copies.items, job->copies.count, path, room, diag);
}

/* Beside the dataset and under the scale's own name, numbered if another has that. */
static status_t attach_scale(program_t *program, int64_t index, int axis, node_t *scale,
                             const source_t *origin, diag_t *diag)
{
    const char *path = program->results.items[index].dataset.path,
               *name = source_part(origin, 0).dataset;
    name = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    bool room = false;
    TRY(find_room(program->job, path, &room, diag));
    if (!room) /* such a job is refused, and there may be no room beside the dataset either */
        return STATUS_OK;
    result_t *holder = NULL;
    for (int number = 1; !holder; number++) {
        char *candidate = mem_format("%.*s/%s%s", (int)(strrchr(path, '/') - path), path, name,
                                     number > 1 ? label_format("_%d", number).chars : "");
        const status_t status = find_room(program->job, candidate, &room, diag);
        if (room)
            holder =
                claim_path(program, candidate, scale, origin, program->results.items[index].place);
        free(candidate);
        TRY(status);
    }
    holder->dataset.is_scale = true;
    if (holder != &program->results.items[index])
        program->results.items[index].dataset.scale[axis] = holder->dataset.path;
    return STATUS_OK;
}

/* What holds of a scale for `extent` elements, once a condition has kept nothing. */
static node_t *scale_when_empty(graph_t *graph, node_t *scale, int64_t extent)
{
    if (extent == 0)
        return graph_slice(graph, scale, 0, 0, 1, 0);
    const node_t *whole = scale->kind == NODE_VIEW ? scale->operand[0] : scale;
    return whole->is_input && scale->shape.extent[0] == extent ? scale : NULL;
}

status_t program_apply_like(program_t *program, int64_t index, const source_t *like, diag_t *diag)
{
    /* An empty node is a constant, which has forgotten where it came from. */
    const shape_t shape = program->results.items[index].node->shape;
    node_t *const unselected = program->results.items[index].unselected;
    const bool emptied =
        shape_count(&shape) == 0 && unselected && unselected->shape.rank == shape.rank;
    node_t *const node = emptied ? unselected : program->results.items[index].node, *moved = node;
    while (node_only_moves(moved))
        moved = moved->operand[0];
    program->results.items[index].dataset.like = like;
    program->results.items[index].dataset.same_encoding = moved->source == like;
    tracing_t tracing = {program, like, NEW(uint32_t, program->graph->nodes.count), .diag = diag};
    for (int axis = 0; axis < node->shape.rank && diag->status == STATUS_OK; axis++) {
        node_t *scale = scale_of(&tracing, node, axis);
        if (scale && emptied)
            scale = scale_when_empty(program->graph, scale, shape.extent[axis]);
        if (scale)
            (void)attach_scale(program, index, axis, scale, tracing.origin, diag);
    }
    free(tracing.barren);
    return diag->status;
}
