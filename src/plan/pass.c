#include "plan/pass.h"

#include <stdlib.h>
#include <string.h>

#include "base/box.h"
#include "plan/packed.h"

int64_t buffer_frames_needed(const buffer_t *buffer, const box_t *box, const source_t *source)
{
    if (box->rank == 0 || (buffer->rows && buffer->row_axis == 0))
        return shape_rows(&source_info(source)->shape);
    return box_last_index(box, 0) + 1;
}

bool pass_starts_early(const pass_t *pass)
{
    if (!pass->primary || !pass->primary->is_input)
        return false;
    const int64_t first_tile[MAX_RANK] = {0}, frames = shape_rows(&pass->primary->shape);
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        const buffer_t *buffer = &pass->buffers.items[i];
        box_t box;
        if (buffer->role == BUFFER_LOADED && buffer->from == pass->primary &&
            region_box(&buffer->region, first_tile, &box) &&
            buffer_frames_needed(buffer, &box, pass->primary->source) > frames / 2)
            return false;
    }
    return true;
}

void pass_clear_lowering(pass_t *pass)
{
    for (int64_t i = 0; i < pass->steps.count; i++)
        free(pass->steps.items[i].accesses.items);
    for (int64_t i = 0; i < pass->kernels.count; i++)
        kernel_free(&pass->kernels.items[i]);
    pass->steps.count = pass->kernels.count = pass->buffers.count = 0;
}

void pass_free(pass_t *pass)
{
    pass_clear_lowering(pass);
    free(pass->sinks.items);
    free(pass->buffers.items);
    free(pass->steps.items);
    free(pass->kernels.items);
    *pass = (pass_t){0};
}

int64_t share_start(int64_t tiles, int64_t rank, int64_t ranks)
{
    return tiles / ranks * rank + min64(rank, tiles % ranks);
}

/* A step is needed if it has something to do for a buffer that is. Those that only a shorter sink
 * asks for drop out behind its end, and so are not read. */
static void find_needed(batch_t *batch, const pass_t *pass, bool resident)
{
    for (int64_t i = pass->steps.count - 1; i >= 0; i--) {
        const step_t *step = &pass->steps.items[i];
        bool needed = false;
        for (int64_t k = 0; k < step->accesses.count; k++)
            needed |= step->accesses.items[k].written &&
                      batch->buffer_needed[step->accesses.items[k].buffer];
        needed &= !step->starts_tile || batch->tile[pass->rank] == 0;
        box_t box;
        batch->step_needed[i] =
            needed && step->resident == resident && region_box(&step->region, batch->tile, &box);
        for (int64_t k = 0; k < step->accesses.count && batch->step_needed[i]; k++)
            if (step->accesses.items[k].buffer != NO_BUFFER)
                batch->buffer_needed[step->accesses.items[k].buffer] = true;
    }
}

void batch_place(batch_t *batch, const pass_t *pass, int64_t number)
{
    if (!batch->box) {
        batch->box = NEW(box_t, pass->buffers.count);
        batch->buffer_needed = NEW(bool, pass->buffers.count);
        batch->step_needed = NEW(bool, pass->steps.count);
    }
    const bool resident = number == RESIDENT_TILE, ends_tile = batch_ends_tile(pass, number);
    int64_t rest = resident ? 0 : number;
    for (int dim = pass->rank + pass->has_inner - 1; dim >= 0; dim--) {
        const int64_t count = ceil_div(pass->dimension[dim].extent, pass->dimension[dim].tile);
        batch->tile[dim] = rest % count;
        rest /= count;
    }
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        const buffer_t *buffer = &pass->buffers.items[i];
        const bool filled = region_box(&buffer->region, batch->tile, &batch->box[i]);
        if (buffer->is_interleaved)
            buffer_strides(buffer, batch->box[i].stride);
        const bool is_result = buffer->is_carried || (ends_tile && buffer->role >= BUFFER_OUTPUT);
        batch->buffer_needed[i] = filled && (resident ? buffer->resident : is_result);
    }
    /* Nothing is read for a list to which the tile adds no row. */
    for (const sink_t *sink = pass->sinks.items; sink < pass->sinks.items + pass->sinks.count;
         sink++)
        if (sink->kind == SINK_PACKED && batch->buffer_needed[sink->buffer])
            batch->buffer_needed[sink->buffer] = packed_bytes(sink, &batch->box[sink->buffer]) > 0;
    find_needed(batch, pass, resident);
    for (int64_t i = 0; i < pass->buffers.count; i++)
        batch->buffer_needed[i] &= pass->buffers.items[i].resident == resident;
}

void batch_free(batch_t *batch)
{
    free(batch->box);
    free(batch->buffer_needed);
    free(batch->step_needed);
    *batch = (batch_t){0};
}

void buffer_strides(const buffer_t *buffer, int64_t stride[MAX_RANK])
{
    const shape_t capacity = region_capacity(&buffer->region);
    shape_strides(&capacity, stride);
    for (int axis = 0; buffer->is_interleaved && axis < capacity.rank; axis++)
        stride[axis] = axis == 0 ? 1 : stride[axis] * capacity.extent[0];
}

char *buffer_address(const buffer_t *buffer, int field, arena_t arena)
{
    if (buffer->is_zero_copy)
        return arena.slot_in + buffer->host_offset;
    if (buffer->in_slot)
        return arena.slot + buffer->offset[field];
    return (buffer->resident || buffer->is_carried ? arena.resident : arena.workspace) +
           buffer->offset[field];
}

int64_t box_bytes(const box_t *box, dtype_t dtype)
{
    int64_t elements = 1;
    for (int axis = 0; axis < box->rank; axis++)
        elements += (box->count[axis] - 1) * box->stride[axis];
    return elements * dtype_size(dtype);
}

/* The address, or the index, that an access has at the first point of a step's box. It may lie
 * outside the buffer where the kernel adds an index of its own. */
static int64_t access_word(const pass_t *pass, const access_t *access, const box_t *at,
                           const batch_t *batch, arena_t arena)
{
    int64_t index[MAX_RANK];
    memcpy(index, access->map.offset, sizeof index);
    for (int axis = 0; axis < at->rank; axis++)
        if (access->map.target[axis] != NO_AXIS)
            index[access->map.target[axis]] += access->map.step[axis] * at->start[axis];
    if (access->buffer == NO_BUFFER)
        return index[0];
    const buffer_t *buffer = &pass->buffers.items[access->buffer];
    const box_t *box = &batch->box[access->buffer];
    int64_t element = 0;
    for (int axis = 0; axis < box->rank; axis++)
        element += (index[axis] - box->start[axis]) / box->step[axis] * box->stride[axis];
    return (intptr_t)buffer_address(buffer, access->field, arena) +
           element * dtype_size(field_dtype(buffer->node, access->field));
}

void step_launch(const pass_t *pass, const step_t *step, const batch_t *batch, arena_t arena,
                 int64_t *words, launch_t *launch)
{
    box_t box;
    region_box(&step->region, batch->tile, &box);
    for (int axis = 0; axis < MAX_RANK; axis++)
        launch->extent[axis] = 1;
    for (int axis = 0; axis < box.rank; axis++)
        launch->extent[step->joined[axis]] *= box.count[axis];
    for (int64_t i = 0; i < step->accesses.count; i++)
        words[i] = access_word(pass, &step->accesses.items[i], &box, batch, arena);
    launch->words = words;
    launch->word_count = step->accesses.count;
}

/* The access's map has the loop axes; the core axes are whole. */
static operator_array_t operator_array(const pass_t *pass, const access_t *access,
                                       const operator_type_t *type, const box_t *at,
                                       const batch_t *batch, arena_t arena)
{
    operator_array_t array = {.data = (void *)(intptr_t)access_word(pass, access, at, batch, arena),
                              .rank = type->shape.rank,
                              .core_axes = type->core_axes};
    for (int axis = 0; axis < array.rank; axis++) {
        array.extent[axis] = type->shape.extent[axis];
        array.stride[axis] = batch->box[access->buffer].stride[axis];
    }
    for (int axis = 0; axis < at->rank; axis++) {
        const int target = access->map.target[axis];
        if (target != NO_AXIS) {
            array.extent[target] = at->count[axis];
            array.origin[target] = at->start[axis];
        }
    }
    return array;
}

operator_batch_t step_operator_batch(const pass_t *pass, const step_t *step, const batch_t *batch,
                                     arena_t arena)
{
    const operator_call_t *call = step->call->call;
    box_t box;
    region_box(&step->region, batch->tile, &box);
    operator_batch_t arrays = {
        .call = call, .loops = 1, .workspace = arena.workspace + pass->operator_workspace_offset};
    for (int axis = 0; axis < box.rank; axis++)
        if (!has_axis(call->result[step->call->number].core_axes, axis))
            arrays.loops *= box.count[axis];
    const access_t *access = step->accesses.items;
    for (int k = 0; k < call->result_count; k++)
        arrays.result[k] = operator_array(pass, access++, &call->result[k], &box, batch, arena);
    for (int k = 0; k < call->operand_count; k++)
        arrays.operand[k] = operator_array(pass, access++, &call->operand[k], &box, batch, arena);
    return arrays;
}
