#include "ring/host_io.h"

#include <stdlib.h>

#include "plan/packed.h"
#include "plan/scatter.h"
#include "ring/held.h"

status_t io_pool_start(io_pool_t *io_pool, const device_context_t *dev, int threads, diag_t *diag)
{
    TRY(pool_create(threads, &io_pool->pool, diag));
    io_pool->dev = dev;
    io_pool->scratch = NEW(codec_scratch_t *, threads);
    for (int i = 0; i < threads; i++)
        io_pool->scratch[i] = codec_scratch_create();
    return STATUS_OK;
}

void io_pool_stop(io_pool_t *io_pool)
{
    for (int i = 0; io_pool->pool && i < pool_threads(io_pool->pool); i++)
        codec_scratch_destroy(&io_pool->scratch[i]);
    pool_destroy(&io_pool->pool);
    free(io_pool->scratch);
    *io_pool = (io_pool_t){0};
}

void transfer_begin(transfer_t *transfer, const pass_t *pass, int64_t tile)
{
    if (!transfer->parts)
        transfer->parts = NEW(transfer_part_t, pass->buffers.count);
    transfer->part_count = pass->buffers.count;
    transfer->tile = tile;
    for (int64_t i = 0; i < transfer->part_count; i++)
        transfer->parts[i].planned = false;
    batch_place(&transfer->batch, pass, tile);
}

status_t read_box(const source_t *source, const box_t *box, void *memory, totals_t *moved,
                  diag_t *diag)
{
    reading_t *reading = reading_create();
    codec_scratch_t *scratch = codec_scratch_create();
    status_t status = reading_plan(reading, source, &(selection_t){.box = *box}, memory, diag);
    if (status == STATUS_OK)
        status = reading_run(reading, scratch, diag);
    moved->bytes_read += reading_stored_bytes(reading);
    moved->bytes_decoded += reading_decoded_bytes(reading);
    codec_scratch_destroy(&scratch);
    reading_destroy(&reading);
    return status;
}

status_t write_box(array_writer_t *writer, const box_t *box, const void *memory, diag_t *diag)
{
    writing_t *writing = writing_create();
    codec_scratch_t *scratch = codec_scratch_create();
    status_t status = STATUS_OK;
    writing_plan(writing, writer, box, memory);
    for (int64_t task = 0; status == STATUS_OK && task < writing_task_count(writing); task++)
        status = writing_run_task(writing, task, scratch, diag);
    codec_scratch_destroy(&scratch);
    writing_destroy(&writing);
    return status;
}

status_t read_stretch(const source_t *source, int64_t start, int64_t step, int64_t count,
                      void *memory, diag_t *diag)
{
    const box_t box = {
        .rank = 1, .start = {start}, .step = {step}, .count = {count}, .stride = {1}};
    return read_box(source, &box, memory, &(totals_t){0}, diag);
}

status_t transfer_plan_read(transfer_t *transfer, const ring_task_t *task, int64_t index,
                            char *memory, bool compressed, diag_t *diag)
{
    const buffer_t *buffer = &task->pass->buffers.items[index];
    const source_t *source =
        intermediate_source(task->intermediates, buffer->from, buffer->original);
    selection_t selection = {.box = transfer->batch.box[index], .row_axis = buffer->row_axis};
    if (task->picked && task->picked[index].source) {
        source = task->picked[index].source;
        selection.box.start[0] -= task->picked[index].first;
    } else if (buffer->rows) {
        const int axis = buffer->row_axis;
        transfer->rows.items = mem_grow(transfer->rows.items, &transfer->rows.capacity,
                                        selection.box.count[axis], sizeof(int64_t));
        TRY(read_stretch(intermediate_source(task->intermediates, buffer->rows, false),
                         selection.box.start[axis], selection.box.step[axis],
                         selection.box.count[axis], transfer->rows.items, diag));
        selection.rows = transfer->rows.items;
    }
    if (!scatter_has_load(task->intermediates, buffer, &selection.box, task->rank))
        return FAIL(diag, "internal error: a batch needs another rank's part of an accumulator");
    const holding_t *holding = holding_of_load(task->intermediates, buffer);
    if (holding)
        TRY(held_select(holding, &source, &selection, &memory, diag));
    if (holding && !source)
        return STATUS_OK;
    transfer_part_t *part = &transfer->parts[index];
    if (!part->reading)
        part->reading = reading_create();
    part->planned = true;
    part->compressed = compressed ? buffer : NULL;
    if (compressed)
        return reading_plan_compressed(part->reading, source, &selection, memory,
                                       buffer->compressed, &part->layout, diag);
    return reading_plan(part->reading, source, &selection, memory, diag);
}

void transfer_plan_write(transfer_t *transfer, const sink_t *sink, const buffer_t *buffer,
                         array_writer_t *writer, const char *memory)
{
    const box_t *box = &transfer->batch.box[sink->buffer];
    transfer_part_t *part = &transfer->parts[sink->buffer];
    if (!part->writing)
        part->writing = writing_create();
    part->planned = true;
    if (sink->kind == SINK_PACKED) {
        const boxes_t boxes = packed_boxes(sink, box);
        writing_plan_boxes(part->writing, writer, boxes.items, boxes.count, memory);
        free(boxes.items);
        return;
    }
    if (buffer->encoded)
        writing_plan_encoded(
            part->writing, writer, box,
            memory +
                encoding_plan(buffer->encoded, box, &sink->chunks, sink->node->dtype).bytes_offset,
            (const int64_t *)memory);
    else
        writing_plan(part->writing, writer, box, memory);
}

static status_t run_part(transfer_t *transfer, const transfer_part_t *part, int64_t task,
                         int worker, diag_t *diag)
{
    codec_scratch_t *scratch = transfer->io_pool->scratch[worker];
    if (!part->reading)
        return writing_run_task(part->writing, task, scratch, diag);
    if (part->compressed && transfer->staging)
        return staging_run_task(transfer->staging, part->compressed, worker, part->reading, task,
                                scratch, diag);
    return reading_run_task(part->reading, task, scratch, diag);
}

static status_t run_task(void *context, int64_t task, int worker, diag_t *diag)
{
    transfer_t *transfer = context;
    const device_context_t *dev = transfer->io_pool->dev;
    const transfer_part_t *part = transfer->parts;
    for (; task >= part->tasks; part++)
        task -= part->tasks;
    const stage_t stage = part->reading ? STAGE_READ : STAGE_WRITE;
    const double begin = activity_enter(dev->activity, stage);
    if (dev->backend->range_begin)
        dev->backend->range_begin(stage_name(stage));
    const status_t status = run_part(transfer, part, task, worker, diag);
    if (dev->backend->range_end)
        dev->backend->range_end();
    activity_leave(
        dev->activity,
        (timed_span_t){.stage = stage, .row = worker, .batch = transfer->tile, .begin = begin});
    return status;
}

void transfer_submit(transfer_t *transfer, io_pool_t *io_pool)
{
    transfer->io_pool = io_pool;
    transfer->work.body = run_task;
    transfer->work.context = transfer;
    transfer->work.count = 0;
    for (transfer_part_t *part = transfer->parts; part < transfer->parts + transfer->part_count;
         part++) {
        if (!part->planned)
            part->tasks = 0;
        else if (part->reading)
            part->tasks = reading_task_count(part->reading);
        else
            part->tasks = writing_task_count(part->writing);
        transfer->work.count += part->tasks;
    }
    transfer->under_way = true;
    pool_submit(io_pool->pool, &transfer->work);
}

status_t transfer_finish(transfer_t *transfer, diag_t *diag)
{
    if (!transfer->under_way)
        return STATUS_OK;
    transfer->under_way = false;
    TRY(pool_wait(transfer->io_pool->pool, &transfer->work, diag));
    totals_t moved = {0};
    for (const transfer_part_t *part = transfer->parts;
         part < transfer->parts + transfer->part_count; part++) {
        if (part->tasks && part->reading) {
            moved.bytes_read += reading_stored_bytes(part->reading);
            moved.bytes_decoded +=
                reading_is_irregular(part->reading) ? 0 : reading_decoded_bytes(part->reading);
        } else if (part->tasks) {
            moved.bytes_written += writing_stored_bytes(part->writing);
            moved.compressing += writing_compressing_seconds(part->writing);
        }
    }
    activity_count(transfer->io_pool->dev->activity, &moved);
    return STATUS_OK;
}

void transfer_free(transfer_t *transfer)
{
    for (int64_t i = 0; i < transfer->part_count; i++) {
        reading_destroy(&transfer->parts[i].reading);
        writing_destroy(&transfer->parts[i].writing);
    }
    free(transfer->parts);
    free(transfer->rows.items);
    batch_free(&transfer->batch);
    *transfer = (transfer_t){0};
}
