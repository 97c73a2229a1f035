#include "ring/submit.h"

#include <stdlib.h>

#include "plan/packed.h"
#include "plan/scatter.h"
#include "ring/held.h"

enum { STATUS_BYTES = 256 }; /* keeps what follows the status word aligned */

static status_t provide_streams_and_events(device_context_t *dev, const pass_t *pass, diag_t *diag)
{
    TRY(device_context_provide_events(dev, EVENT_ORIGIN, 1, diag));
    TRY(device_context_provide_streams(dev, pass->streams, diag));
    for (event_role_t role = EVENT_BEGUN; role < BATCH_EVENTS; role++)
        TRY(device_context_provide_events(dev, role, pass->slots, diag));
    return STATUS_OK;
}

/* Pinned memory holds the bounce buffers and then the slots. Device memory holds the resident
 * buffers, the streams' workspaces, the slots' staging buffers and the slots' outputs. */
status_t submitter_allocate(submitter_t *submitter, diag_t *diag)
{
    device_context_t *dev = submitter->task->dev;
    const pass_t *pass = submitter->task->pass;
    const footprint_t *footprint = &pass->footprint;
    const int64_t slot_bytes = footprint->slot_in + footprint->slot_out + STATUS_BYTES;
    const int64_t staging_at =
        footprint->resident + pass->streams * (footprint->workspace + STATUS_BYTES);
    const int64_t outputs_at = staging_at + pass->slots * footprint->staging;
    TRY(provide_streams_and_events(dev, pass, diag));
    TRY(device_context_provide_memory(dev, MEMORY_PINNED,
                                      pass_bounce_bytes(pass) + pass->slots * slot_bytes, diag));
    TRY(device_context_provide_memory(dev, MEMORY_DEVICE,
                                      outputs_at + pass->slots * footprint->slot_device, diag));
    char *pinned = dev->memory[MEMORY_PINNED].start, *device = dev->memory[MEMORY_DEVICE].start;
    if (pass->pipelined_upload)
        TRY(uploader_create(dev, pass, pinned, device + staging_at, &submitter->uploader, diag));
    submitter->slots = NEW(slot_t, pass->slots);
    for (int64_t i = 0; i < pass->slots; i++) {
        slot_t *slot = &submitter->slots[i];
        slot->in = pinned + pass_bounce_bytes(pass) + i * slot_bytes;
        slot->out = slot->in + footprint->slot_in;
        slot->status = (int32_t *)(slot->out + footprint->slot_out);
        slot->device_out = device + outputs_at + i * footprint->slot_device;
        for (event_role_t role = EVENT_BEGUN; role < BATCH_EVENTS; role++)
            slot->events[role] = device_context_event(dev, role, i);
        if (submitter->uploader)
            slot->reads.staging = uploader_staging(submitter->uploader, i);
    }
    return STATUS_OK;
}

static arena_t arena_of_stream(const submitter_t *submitter, int64_t stream)
{
    const footprint_t *footprint = &submitter->task->pass->footprint;
    char *resident = submitter->task->dev->memory[MEMORY_DEVICE].start;
    char *status = resident + footprint->resident + stream * (footprint->workspace + STATUS_BYTES);
    return (arena_t){.resident = resident, .workspace = status + STATUS_BYTES};
}

/* Each stream has its own, in front of its workspace. A failure ends the run, so it is never reset.
 */
static int32_t *status_word(arena_t arena)
{
    return (int32_t *)(arena.workspace - STATUS_BYTES);
}

/* Decodes a buffer on the host, outside the slots. The caller frees the transfer. */
static status_t read_on_host(const submitter_t *submitter, int64_t tile, int64_t buffer,
                             char *memory, transfer_t *transfer, diag_t *diag)
{
    transfer_begin(transfer, submitter->task->pass, tile);
    TRY(transfer_plan_read(transfer, submitter->task, buffer, memory, false, diag));
    transfer_submit(transfer, submitter->readers);
    return transfer_finish(transfer, diag);
}

/* The slow way to the device, for what is loaded once and for a batch that the device cannot
 * decode. */
static status_t load_through_fallback(submitter_t *submitter, stream_t *stream, int64_t tile,
                                      int64_t index, arena_t arena, diag_t *diag)
{
    const backend_t *backend = submitter->task->dev->backend;
    const buffer_t *buffer = &submitter->task->pass->buffers.items[index];
    transfer_t transfer = {0};
    status_t status = STATUS_OK;
    activity_count(submitter->task->dev->activity, &(totals_t){.fallbacks = tile != RESIDENT_TILE});
    if (!submitter->fallback)
        TRY(mem_bulk(submitter->task->pass->footprint.fallback_bytes, "an array that is read whole",
                     (void **)&submitter->fallback, diag));
    TRY_OUT(read_on_host(submitter, tile, index, submitter->fallback, &transfer, diag));
    if (transfer.parts[index].planned)
        TRY_OUT(backend->upload(stream, buffer_address(buffer, 0, arena), submitter->fallback,
                                box_bytes(&transfer.batch.box[index], buffer->node->dtype), diag));
    TRY_OUT(backend->stream_finish(stream, diag));
out:
    transfer_free(&transfer);
    return status;
}

/* Behind the uploads, which cover whole boxes. */
static status_t load_held(const submitter_t *submitter, stream_t *stream, const batch_t *batch,
                          arena_t arena, diag_t *diag)
{
    const ring_task_t *task = submitter->task;
    for (int64_t i = 0; i < task->pass->buffers.count; i++) {
        const buffer_t *buffer = &task->pass->buffers.items[i];
        const holding_t *holding = holding_of_load(task->intermediates, buffer);
        if (holding && batch->buffer_needed[i])
            TRY(held_load(task->dev, stream, holding, &batch->box[i],
                          buffer_address(buffer, 0, arena), diag));
    }
    return STATUS_OK;
}

static status_t fail_check(const submitter_t *submitter, int32_t number, diag_t *diag)
{
    const char *message = graph_check_message(submitter->task->graph, number);
    return FAIL(diag, "%s",
                message ? message : "a kernel has overwritten memory that is not its own");
}

static status_t fill_resident(submitter_t *submitter, const batch_t *batch, diag_t *diag)
{
    const device_context_t *dev = submitter->task->dev;
    const pass_t *pass = submitter->task->pass;
    stream_t *stream = dev->streams.items[0];
    const arena_t arena = arena_of_stream(submitter, 0);
    int32_t *status = submitter->slots[0].status;
    *status = 0;
    for (int64_t i = 0; i < pass->streams; i++)
        TRY(dev->backend->upload(stream, status_word(arena_of_stream(submitter, i)), status,
                                 sizeof *status, diag));
    for (int64_t i = 0; i < pass->buffers.count; i++)
        if (batch->buffer_needed[i] && pass->buffers.items[i].role == BUFFER_LOADED)
            TRY(load_through_fallback(submitter, stream, RESIDENT_TILE, i, arena, diag));
    TRY(load_held(submitter, stream, batch, arena, diag));
    TRY(steps_launch(submitter->steps, 0, batch, arena, status_word(arena), diag));
    TRY(dev->backend->download(stream, status, status_word(arena), sizeof *status, diag));
    TRY(dev->backend->event_record(stream, device_context_event(dev, EVENT_ORIGIN, 0), diag));
    TRY(dev->backend->stream_finish(stream, diag));
    submitter->origin = clock_seconds();
    return *status ? fail_check(submitter, *status, diag) : STATUS_OK;
}

status_t submitter_prepare(submitter_t *submitter, diag_t *diag)
{
    activity_t *activity = submitter->task->dev->activity;
    const double begin = clock_seconds();
    const device_context_t *dev = submitter->task->dev;
    TRY(steps_create(dev->backend, dev->device, dev->streams.items, submitter->task->pass,
                     &submitter->steps, diag));
    activity_add_setup(activity, SETUP_ROW_RING, "compile", begin);
    const double compiled = clock_seconds();
    batch_t batch = {0};
    batch_place(&batch, submitter->task->pass, RESIDENT_TILE);
    const status_t status = fill_resident(submitter, &batch, diag);
    batch_free(&batch);
    free(submitter->fallback);
    submitter->fallback = NULL;
    activity_add_setup(activity, SETUP_ROW_RING, "fill resident", compiled);
    return status;
}

static bool arrives_compressed(const transfer_part_t *part)
{
    return part->planned && part->compressed && !reading_is_irregular(part->reading);
}

/* The stored bytes are on their way already. */
static status_t await_staging(stream_t *stream, const slot_t *slot, diag_t *diag)
{
    const transfer_t *reads = &slot->reads;
    for (const transfer_part_t *part = reads->parts; part < reads->parts + reads->part_count;
         part++)
        if (arrives_compressed(part))
            TRY(staging_send_tables(reads->staging, part->compressed,
                                    slot->in + part->compressed->host_offset,
                                    part->layout.stored_offset, diag));
    return staging_await(reads->staging, stream, diag);
}

static status_t upload_loads(submitter_t *submitter, stream_t *stream, const slot_t *slot,
                             arena_t arena, diag_t *diag)
{
    const backend_t *backend = submitter->task->dev->backend;
    const pass_t *pass = submitter->task->pass;
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        const buffer_t *buffer = &pass->buffers.items[i];
        const transfer_part_t *part = &slot->reads.parts[i];
        const char *from = slot->in + buffer->host_offset;
        if (!part->planned || buffer->is_zero_copy)
            continue;
        if (!buffer->compressed.bytes)
            TRY(backend->upload(stream, buffer_address(buffer, 0, arena), from,
                                box_bytes(&slot->reads.batch.box[i], buffer->node->dtype), diag));
        else if (reading_is_irregular(part->reading))
            TRY(load_through_fallback(submitter, stream, slot->reads.tile, i, arena, diag));
        else if (!slot->reads.staging)
            TRY(backend->upload(stream, arena.workspace + buffer->compressed_offset, from,
                                part->layout.bytes, diag));
    }
    return STATUS_OK;
}

static status_t decode_loads(const submitter_t *submitter, stream_t *stream, const slot_t *slot,
                             arena_t arena, diag_t *diag)
{
    const transfer_t *reads = &slot->reads;
    for (const transfer_part_t *part = reads->parts; part < reads->parts + reads->part_count;
         part++) {
        if (!arrives_compressed(part))
            continue;
        const buffer_t *buffer = part->compressed;
        const char *from = reads->staging ? staging_address(reads->staging, buffer)
                                          : arena.workspace + buffer->compressed_offset;
        const decode_request_t request = {
            .layout = part->layout,
            .compressed = from,
            .scratch = arena.workspace + submitter->task->pass->operator_workspace_offset,
            .box = buffer_address(buffer, 0, arena),
            .status = status_word(arena)};
        TRY(submitter->task->dev->backend->decode(stream, &request, diag));
    }
    return STATUS_OK;
}

static status_t download_outputs(const submitter_t *submitter, stream_t *stream, const slot_t *slot,
                                 arena_t arena, char *host, diag_t *diag)
{
    const backend_t *backend = submitter->task->dev->backend;
    const pass_t *pass = submitter->task->pass;
    const batch_t *batch = &slot->reads.batch;
    for (const sink_t *sink = pass->sinks.items; sink < pass->sinks.items + pass->sinks.count;
         sink++) {
        const buffer_t *buffer = &pass->buffers.items[sink->buffer];
        const box_t *box = &batch->box[sink->buffer];
        if (buffer->role != BUFFER_OUTPUT || buffer->in_slot || !batch->buffer_needed[sink->buffer])
            continue;
        char *to = host + buffer->host_offset, *from = buffer_address(buffer, 0, arena);
        const holding_t *holding = holding_of_sink(submitter->task->intermediates, sink);
        if (holding)
            TRY(held_store(submitter->task->dev, stream, holding, box, from, diag));
        if (buffer->stays_on_device)
            continue;
        if (buffer->encoded) {
            encoding_t encoding =
                encoding_plan(buffer->encoded, box, &sink->chunks, buffer->node->dtype);
            encoding.padding = sink->padding;
            TRY(backend->download_encoded(stream, &encoding, from,
                                          arena.workspace + buffer->compressed_offset, to, diag));
        } else if (sink->kind == SINK_PACKED) {
            TRY(backend->download(stream, to, from, packed_bytes(sink, box), diag));
        } else {
            TRY(backend->download(stream, to, from, box_bytes(box, buffer->node->dtype), diag));
        }
    }
    return backend->download(stream, slot->status, status_word(arena), sizeof *slot->status, diag);
}

/* A workspace belongs to one stream, whose order protects it. The state of folds belongs to all, so
 * each batch's kernels wait for those of the batch before; copies and decoding still overlap. */
status_t submitter_submit(submitter_t *submitter, int64_t number, const destination_t *destination,
                          diag_t *diag)
{
    const backend_t *backend = submitter->task->dev->backend;
    const pass_t *pass = submitter->task->pass;
    const slot_t *slot = &submitter->slots[number % pass->slots];
    stream_t *stream = submitter->task->dev->streams.items[number % pass->streams];
    arena_t arena = arena_of_stream(submitter, number % pass->streams);
    arena.slot = destination->device;
    arena.slot_in = slot->in;
    if (slot->reads.staging)
        TRY(await_staging(stream, slot, diag));
    TRY(backend->event_record(stream, slot->events[EVENT_BEGUN], diag));
    TRY(upload_loads(submitter, stream, slot, arena, diag));
    TRY(backend->event_record(stream, slot->events[EVENT_UPLOADED], diag));
    TRY(load_held(submitter, stream, &slot->reads.batch, arena, diag));
    TRY(decode_loads(submitter, stream, slot, arena, diag));
    TRY(backend->event_record(stream, slot->events[EVENT_DECODED], diag));
    if (pass->footprint.state && number > 0)
        TRY(backend->stream_wait(
            stream, submitter->slots[(number - 1) % pass->slots].events[EVENT_COMPUTED], diag));
    if (destination->free_after)
        TRY(backend->stream_wait(stream, destination->free_after, diag));
    TRY(backend->event_record(stream, slot->events[EVENT_COMPUTING], diag));
    TRY(steps_launch(submitter->steps, number % pass->streams, &slot->reads.batch, arena,
                     status_word(arena), diag));
    TRY(backend->event_record(stream, slot->events[EVENT_COMPUTED], diag));
    TRY(download_outputs(submitter, stream, slot, arena, destination->host, diag));
    return backend->event_record(stream, slot->events[EVENT_DOWNLOADED], diag);
}

/* The device knows only that a block is bad. The host's decoder, given the same chunks, says which.
 */
static status_t explain_bad_block(const submitter_t *submitter, int64_t tile, diag_t *diag)
{
    const pass_t *pass = submitter->task->pass;
    const char *file = "an input";
    transfer_t transfer = {0};
    status_t status = STATUS_OK;
    for (int64_t i = 0; i < pass->buffers.count && status == STATUS_OK; i++) {
        transfer_begin(&transfer, pass, tile);
        if (!pass->buffers.items[i].compressed.bytes || !transfer.batch.buffer_needed[i])
            continue;
        void *memory = NULL;
        file = source_part(pass->buffers.items[i].from->source, 0).file;
        status = mem_bulk(pass->buffers.items[i].bytes, "a damaged batch", &memory, diag);
        if (status == STATUS_OK)
            status = read_on_host(submitter, tile, i, memory, &transfer, diag);
        free(memory);
    }
    transfer_free(&transfer);
    return FAIL(diag,
                "%s, or a file that is joined to it: a block does not decode on the device, which "
                "is stricter than the host's "
                "library; try --backend cpu",
                file);
}

/* Each event ends the stage that began at the one before. */
static status_t record_times(const submitter_t *submitter, int64_t number, int64_t tile,
                             diag_t *diag)
{
    static const stage_t stage_before[BATCH_EVENTS] = {[EVENT_UPLOADED] = STAGE_UPLOAD,
                                                       [EVENT_DECODED] = STAGE_DECODE,
                                                       [EVENT_COMPUTED] = STAGE_COMPUTE,
                                                       [EVENT_DOWNLOADED] = STAGE_DOWNLOAD};
    const device_context_t *dev = submitter->task->dev;
    const pass_t *pass = submitter->task->pass;
    const slot_t *slot = &submitter->slots[number % pass->slots];
    event_t *previous = device_context_event(dev, EVENT_ORIGIN, 0);
    double now = submitter->origin;
    for (event_role_t role = EVENT_BEGUN; role < BATCH_EVENTS; role++) {
        double seconds = 0;
        TRY(dev->backend->event_seconds(previous, slot->events[role], &seconds, diag));
        const bool was_waiting = role == EVENT_BEGUN || role == EVENT_COMPUTING;
        if (!was_waiting)
            activity_add(dev->activity, (timed_span_t){.stage = stage_before[role],
                                                       .row = (int)(number % pass->streams),
                                                       .batch = tile,
                                                       .begin = now,
                                                       .end = now + seconds});
        previous = slot->events[role];
        now += seconds;
    }
    return STATUS_OK;
}

status_t submitter_review(const submitter_t *submitter, int64_t number, int64_t tile, diag_t *diag)
{
    const slot_t *slot = &submitter->slots[number % submitter->task->pass->slots];
    if (*slot->status == DEVICE_BAD_BLOCK)
        return explain_bad_block(submitter, tile, diag);
    if (*slot->status)
        return fail_check(submitter, *slot->status, diag);
    if (slot->reads.staging)
        TRY(staging_finish(slot->reads.staging, tile, submitter->origin, diag));
    TRY(record_times(submitter, number, tile, diag));
    activity_count(submitter->task->dev->activity, &(totals_t){.batches = 1});
    return STATUS_OK;
}

/* A saved term must count once, so each element of an accumulator goes back to one rank. */
static element_range_t restored_elements(const ring_task_t *task, const node_t *node)
{
    const scatter_t *scatter = intermediate_of(task->intermediates, node)->scatter;
    if (scatter)
        return scatter_owned(scatter, task->rank);
    return (element_range_t){.end = task->rank == 0 ? shape_count(&node->shape) : 0};
}

static status_t move_field(const submitter_t *submitter, const buffer_t *state, int field, bool up,
                           diag_t *diag)
{
    const device_context_t *dev = submitter->task->dev;
    const node_t *node = state->node;
    const intermediate_t *intermediate = intermediate_of(submitter->task->intermediates, node);
    const int64_t size = dtype_size(field_dtype(node, field));
    char *host = intermediate->memory[field];
    char *device = buffer_address(state, field, arena_of_stream(submitter, 0));
    if (up) {
        const element_range_t range = restored_elements(submitter->task, node);
        const int64_t at = range.first * size, bytes = element_range_count(range) * size;
        return bytes ? dev->backend->upload(dev->streams.items[0], device + at, host + at, bytes,
                                            diag)
                     : STATUS_OK;
    }
    if (intermediate->scatter) {
        intermediate->scatter->on_device[field] = device;
        return STATUS_OK;
    }
    return dev->backend->download(dev->streams.items[0], host, device,
                                  shape_count(&node->shape) * size, diag);
}

static status_t move_state(const submitter_t *submitter, bool up, diag_t *diag)
{
    const pass_t *pass = submitter->task->pass;
    for (const buffer_t *buffer = pass->buffers.items;
         buffer < pass->buffers.items + pass->buffers.count; buffer++)
        for (int field = 0; buffer->role == BUFFER_STATE && field < field_count(buffer->node);
             field++)
            TRY(move_field(submitter, buffer, field, up, diag));
    return STATUS_OK;
}

/* Even after a failure, no copy may be under way when the host's memory is freed. */
status_t submitter_fetch_state(const submitter_t *submitter, diag_t *diag)
{
    const status_t status = move_state(submitter, false, diag);
    return device_context_finish_streams(submitter->task->dev, diag) == STATUS_OK ? status
                                                                                  : STATUS_FAILED;
}

status_t submitter_restore_state(const submitter_t *submitter, diag_t *diag)
{
    TRY(move_state(submitter, true, diag));
    return device_context_finish_streams(submitter->task->dev, diag);
}

void submitter_free(submitter_t *submitter)
{
    for (int64_t i = 0; submitter->slots && i < submitter->task->pass->slots; i++)
        transfer_free(&submitter->slots[i].reads);
    uploader_destroy(&submitter->uploader);
    free(submitter->slots);
    steps_destroy(&submitter->steps);
    free(submitter->fallback);
}
