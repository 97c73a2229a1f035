/* Which frames a pass has been through, and a copy of what it has made of them. */
#include <stdlib.h>
#include <string.h>

#include "base/box.h"
#include "engine/snapshot_parts.h"
#include "program/frame_results.h"

/* The frames that so many steps along the pass's first dimension stand for. */
static int64_t frames_of_steps(const pass_t *pass, int64_t steps)
{
    return mul_saturated(steps, pass->dimension[0].times) / pass->dimension[0].over;
}

/* 0 unless the pass goes through an input of that size along its axis 0. */
static int64_t frames_covered(const pass_t *pass, int64_t input_bytes)
{
    const node_t *primary = pass->primary;
    if (!primary || !primary->is_input || node_bytes(primary) < input_bytes || pass->rank == 0 ||
        pass->dimension[0].primary_axis != 0 || pass_lends(pass))
        return 0;
    return frames_of_steps(pass, pass->dimension[0].extent);
}

/* A short pass may come first, as for a dark image from x[:10]. */
const pass_t *capture_choose_pass(const program_t *program, const plan_t *plan)
{
    const node_t *largest = graph_largest_input(program->graph);
    const int64_t input_bytes = largest ? node_bytes(largest) : 0;
    int64_t most = 0;
    for (int64_t i = 0; i < plan->passes.count; i++)
        most = max64(most, frames_covered(&plan->passes.items[i], input_bytes));
    for (int64_t i = 0; i < plan->passes.count; i++)
        if (frames_covered(&plan->passes.items[i], input_bytes) > most / 2)
            return &plan->passes.items[i];
    return NULL;
}

int64_t capture_tiles_across(const pass_t *pass)
{
    return pass->tiles / ceil_div(pass->dimension[0].extent, pass->dimension[0].tile);
}

static bool loads_input(const buffer_t *buffer, const source_t *input)
{
    return buffer->role == BUFFER_LOADED && buffer->from->source == input;
}

/* The end of the last frame that the tiles before `tiles` have read in order. */
static int64_t frames_read(const pass_t *pass, int64_t tiles)
{
    batch_t batch = {0};
    batch_place(&batch, pass, tiles * batches_a_tile(pass) - 1);
    int64_t end = 0;
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        const box_t *box = &batch.box[i];
        if (loads_input(&pass->buffers.items[i], pass->primary->source) &&
            !pass->buffers.items[i].rows && batch.buffer_needed[i])
            end = max64(end, box_last_index(box, 0) + 1);
    }
    batch_free(&batch);
    return end;
}

static bool has_shape_of_frame(const shape_t *shape, const shape_t *frames)
{
    const int skipped = frames->rank - shape->rank;
    return skipped > 0 && memcmp(shape->extent, frames->extent + skipped,
                                 (size_t)shape->rank * sizeof *shape->extent) == 0;
}

static bool has_side_as_long(const shape_t *frames)
{
    for (int axis = 1; axis < frames->rank; axis++)
        if (frames->extent[axis] == frames->extent[0])
            return true;
    return false;
}

/* An input of the frames' length has a row for each, unless that is also the length of a frame's
 * side, as with a mask of 512 rows for 512 frames. A table of that kind has the shape of a frame,
 * or each tile reads all its rows. */
static void sort_input(const pass_t *pass, const source_t *input, bool follows, capture_t *capture)
{
    const source_info_t *info = source_info(input);
    const shape_t *frames = &pass->primary->shape;
    const bool is_as_long = info->shape.rank > 0 && info->shape.extent[0] == frames->extent[0];
    bool is_read_whole = false, moves = input == pass->primary->source;
    for (int64_t i = 0; i < pass->buffers.count && is_as_long; i++) {
        if (!loads_input(&pass->buffers.items[i], input))
            continue;
        const span_t *rows = &pass->buffers.items[i].region.span[0];
        moves |= rows->slope[0] != 0;
        is_read_whole |= rows->slope[0] == 0 && span_total(rows) == frames->extent[0];
    }
    const bool is_table =
        has_side_as_long(frames) && (is_read_whole || has_shape_of_frame(&info->shape, frames));
    const bool is_cut = is_as_long && (moves || !is_table);
    const int64_t bytes = mul_saturated(shape_count(&info->shape), dtype_size(info->dtype));
    if (is_cut)
        PUSH(capture->cut, input);
    /* Rows that the pass has not waited for may not be written yet. */
    if (input != pass->primary->source && (moves || !is_cut || !follows) &&
        bytes <= (is_cut ? LARGEST_FRAME_RESULT : LARGEST_IN_SNAPSHOT))
        PUSH(capture->readable, input);
}

static shape_t space_of(const node_t *node)
{
    return node->kind == NODE_REDUCE ? node->operand[0]->shape : node->shape;
}

/* What earlier passes have left stays in place until the job ends. */
static void add_earlier_results(program_t *program, capture_t *capture)
{
    for (int64_t i = 0; i < program->intermediates.by_node.count; i++) {
        const intermediate_t *intermediate = &program->intermediates.by_node.items[i];
        const node_t *node = program->graph->nodes.items[i];
        if (!intermediate->ready || intermediate->is_large)
            continue;
        seed_t seed = {.node = node, .done = space_of(node)};
        memcpy((void *)seed.fields, (const void *)intermediate->memory, sizeof seed.fields);
        PUSH(capture->seeds, seed);
    }
}

static bool can_be_seed(const execution_t *execution, const sink_t *sink)
{
    return sink_stays_in_memory(execution, sink) && node_bytes(sink->node) <= LARGEST_IN_SNAPSHOT &&
           (sink->kind == SINK_FOLD ||
            (sink->kind == SINK_INTERMEDIATE && sink->space == sink->node));
}

status_t capture_pass(execution_t *execution, const pass_t *pass, int64_t tiles, capture_t *capture,
                      diag_t *diag)
{
    enum { MOST_THREADS = 4 }; /* the others are for the pass */
    program_t *program = execution->program;
    const int64_t steps = tiles / capture_tiles_across(pass) * pass->dimension[0].tile;
    const int64_t all = pass->primary->shape.extent[0], read = frames_read(pass, tiles);
    *capture = (capture_t){.program = program,
                           .frames = pass->primary,
                           .frames_done = min64(all, frames_of_steps(pass, steps)),
                           .frames_read = read,
                           .threads = (int)min64(pass->threads, MOST_THREADS)};
    /* The last frames may be too few for a step, as with x[::2]. */
    if (tiles == pass->tiles && read > 0)
        capture->frames_done = min64(all, read + max64(frames_of_steps(pass, 1) - 1, 0));
    for (int64_t i = 0; i < program->job->inputs.count; i++)
        sort_input(pass, program->inputs[i], program->following.expects_writers, capture);
    add_earlier_results(program, capture);
    for (const sink_t *sink = pass->sinks.items; sink < pass->sinks.items + pass->sinks.count;
         sink++) {
        if (!can_be_seed(execution, sink))
            continue;
        seed_t seed = {.node = sink->node, .done = sink->space->shape, .owns_fields = true};
        int64_t *done = &seed.done.extent[sink->axis[0]];
        *done = min64(*done, mul_saturated(steps, sink->scale[0]));
        TRY(sink_copy_combined(execution, sink, seed.fields, diag));
        PUSH(capture->seeds, seed);
    }
    return STATUS_OK;
}

void capture_free(capture_t *capture)
{
    for (int64_t i = 0; i < capture->seeds.count; i++)
        for (int field = 0; field < MAX_FIELDS && capture->seeds.items[i].owns_fields; field++)
            free(capture->seeds.items[i].fields[field]);
    free(capture->seeds.items);
    free((void *)capture->cut.items);
    free((void *)capture->readable.items);
    *capture = (capture_t){0};
}
