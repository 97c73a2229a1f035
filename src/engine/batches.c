#include "engine/batches.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/follow.h"

struct batches {
    runner_t *runner;
    const execution_t *execution;
    batches_info_t info;
    schedule_t schedule;
    follow_gate_t gate; /* so that no read waits for a frame, and holds up closing */
    diag_t starved;
    ring_task_t task;
    ring_t *ring;     /* NULL for a dataset without elements */
    int64_t next_row; /* the first that has not been lent */
    LIST(ring_batch_t *) held;
    LIST(void *) kept;
    stream_t *copying; /* for those; created with the first */
    diag_t failure;    /* the first that the caller has been given */
};

static status_t check_request(const job_t *job, const batches_request_t *request, diag_t *diag)
{
    if (job->datasets.count != 1)
        return REFUSE(diag, "batches come from a job with one dataset, and this has %" PRId64,
                      job->datasets.count);
    if (job->output)
        return REFUSE(diag, "batches come from a job without an output file, and this names %s",
                      job->output);
    if (request->rows < 0)
        return REFUSE(diag, "a batch cannot have %" PRId64 " rows", request->rows);
    return STATUS_OK;
}

static void start_ring(batches_t *batches, const pass_t *pass)
{
    const execution_t *execution = batches->execution;
    batches_info_t *info = &batches->info;
    const int64_t rows = shape_rows(&info->shape);
    const tile_spans_t every_tile = {.items = &(tile_span_t){.end = pass->tiles}, .count = 1};
    batches->schedule = schedule_create(&every_tile, execution->comm);
    info->rows = pass->rank > 0 ? pass->dimension[0].tile : 1;
    info->most_held = pass->slots;
    info->first_row = rows;
    if (batches->schedule.own.count > 0) {
        const tile_span_t own = batches->schedule.own.items[0];
        info->first_row = own.first * info->rows;
        info->own_rows = min64(own.end * info->rows, rows) - info->first_row;
    }
    batches->next_row = info->first_row;
    follow_attach_gate(&batches->gate, execution, pass, &batches->schedule, &batches->ring,
                       &batches->starved);
    batches->task = (ring_task_t){.dev = execution->dev,
                                  .graph = execution->program->graph,
                                  .intermediates = &execution->program->intermediates,
                                  .pass = pass,
                                  .tiles = schedule_source(&batches->schedule, SCHEDULE_FIXED),
                                  .stop_reason = &execution->options->stop_reason};
    batches->ring = ring_create(&batches->task);
    ring_start(batches->ring, INFINITY);
}

status_t batches_open(runner_t *runner, const job_t *job, const batches_request_t *request,
                      batches_t **result, diag_t *diag)
{
    const execution_t *execution = runner_execution(runner);
    const lending_t lending = {.where = request->on_device ? LEND_ON_DEVICE : LEND_ON_HOST,
                               .rows = request->rows};
    const pass_t *pass = NULL;
    *result = NULL;
    TRY(comm_agree(execution->comm, check_request(job, request, diag), diag));
    TRY(runner_begin_lending(runner, job, lending, &pass, diag));

    const node_t *node = execution->program->results.items[0].node;
    const bool in_gpu_memory = request->on_device && !execution->dev->backend->shares_host_memory;
    batches_t *batches = NEW(batches_t, 1);
    batches->runner = runner;
    batches->execution = execution;
    batches->info =
        (batches_info_t){.dtype = node->dtype,
                         .shape = node->shape,
                         .rows = request->rows,
                         .device = in_gpu_memory ? runner_placement(runner)->choice.device : -1};
    if (pass)
        start_ring(batches, pass);
    *result = batches;
    return STATUS_OK;
}

const batches_info_t *batches_info(const batches_t *batches)
{
    return &batches->info;
}

static void *data_of(const batches_t *batches, const ring_batch_t *batch)
{
    const pass_t *pass = batches->task.pass;
    const buffer_t *buffer = &pass->buffers.items[pass->sinks.items[0].buffer];
    return buffer->in_slot ? batch->device + buffer->offset[0] : batch->host + buffer->host_offset;
}

/* The caller may be on another thread than last time, or have used another device since. */
static status_t select_device(const batches_t *batches, diag_t *diag)
{
    const device_context_t *dev = batches->execution->dev;
    return dev->backend->select(dev->device, diag);
}

static status_t explain_early_end(const batches_t *batches, diag_t *diag)
{
    TRY(options_check_stop(batches->execution->options, diag));
    if (batches->starved.status == STATUS_OK)
        return FAIL(diag, "internal error: the ring has ended before its last batch");
    *diag = batches->starved;
    return diag->status;
}

static status_t take_batch(batches_t *batches, stream_t *stream, lent_batch_t *lent, diag_t *diag)
{
    ring_batch_t *batch = NULL;
    TRY(options_check_stop(batches->execution->options, diag));
    TRY(select_device(batches, diag));
    TRY(ring_next(batches->ring, is_all_streams(stream) ? NULL : stream, &batch, diag));
    if (!batch)
        return explain_early_end(batches, diag);
    PUSH(batches->held, batch);
    const batches_info_t *info = &batches->info;
    lent->data = data_of(batches, batch);
    lent->first_row = batch->tile * info->rows;
    lent->rows = min64(info->rows, shape_rows(&info->shape) - lent->first_row);
    batches->next_row += lent->rows;
    return STATUS_OK;
}

static status_t repeat_failure(const batches_t *batches, diag_t *diag)
{
    if (batches->failure.status != STATUS_OK)
        diag_record(diag, batches->failure.status, "%s", batches->failure.message);
    return batches->failure.status;
}

status_t batches_next(batches_t *batches, void *stream, lent_batch_t *batch, diag_t *diag)
{
    const batches_info_t *info = &batches->info;
    *batch = (lent_batch_t){.first_row = batches->next_row};
    TRY(repeat_failure(batches, diag));
    if (batches->next_row == info->first_row + info->own_rows) {
        (void)program_check_inputs(batches->execution->program, &batches->failure);
        return repeat_failure(batches, diag);
    }
    if (batches->held.count == info->most_held)
        return REFUSE(diag,
                      "all %" PRId64 " batches that the ring has are held; release one first, or "
                      "ask for more buffers",
                      info->most_held);
    if (take_batch(batches, stream, batch, &batches->failure) != STATUS_OK)
        ring_cancel(batches->ring);
    return repeat_failure(batches, diag);
}

/* Takes it off the list of those that are held. */
static status_t find_held(batches_t *batches, const void *data, ring_batch_t **batch, diag_t *diag)
{
    for (int64_t i = 0; i < batches->held.count; i++) {
        *batch = batches->held.items[i];
        if (data_of(batches, *batch) == data) {
            batches->held.items[i] = batches->held.items[--batches->held.count];
            return STATUS_OK;
        }
    }
    return REFUSE(diag, "this is not a batch that is held");
}

static status_t copy_batch(batches_t *batches, const void *data, void **copy, diag_t *diag)
{
    const device_context_t *dev = batches->execution->dev;
    const pass_t *pass = batches->task.pass;
    const buffer_t *buffer = &pass->buffers.items[pass->sinks.items[0].buffer];
    TRY(dev->backend->allocate(dev->device, buffer->in_slot ? MEMORY_DEVICE : MEMORY_PINNED,
                               buffer->bytes, copy, diag));
    PUSH(batches->kept, *copy);
    if (!buffer->in_slot) {
        memcpy(*copy, data, (size_t)buffer->bytes);
        return STATUS_OK;
    }
    if (!batches->copying)
        TRY(dev->backend->stream_create(dev->device, &batches->copying, diag));
    TRY(dev->backend->copy(batches->copying, *copy, data, &(strided_t){.run = buffer->bytes},
                           diag));
    return dev->backend->stream_finish(batches->copying, diag);
}

status_t batches_keep(batches_t *batches, void **data, diag_t *diag)
{
    ring_batch_t *batch = NULL;
    void *copy = NULL;
    TRY(select_device(batches, diag));
    TRY(find_held(batches, *data, &batch, diag));
    if (copy_batch(batches, *data, &copy, diag) != STATUS_OK) {
        PUSH(batches->held, batch);
        return diag->status;
    }
    *data = copy;
    return ring_release(batches->ring, batch, NULL, diag);
}

status_t batches_release(batches_t *batches, void *data, void *stream, diag_t *diag)
{
    const device_context_t *dev = batches->execution->dev;
    ring_batch_t *batch = NULL;
    TRY(select_device(batches, diag));
    for (int64_t i = 0; i < batches->kept.count; i++) {
        if (batches->kept.items[i] == data) {
            batches->kept.items[i] = batches->kept.items[--batches->kept.count];
            return dev->backend->release(dev->device, data, diag);
        }
    }
    TRY(find_held(batches, data, &batch, diag));
    /* The host program has no streams on the CPU back end. */
    const bool has_none = is_all_streams(stream) && dev->backend->shares_host_memory;
    return ring_release(batches->ring, batch, has_none ? NULL : stream, diag);
}

status_t batches_close(batches_t **handle, diag_t *diag)
{
    batches_t *batches = *handle;
    if (!batches)
        return STATUS_OK;
    const execution_t *execution = batches->execution;
    diag_t *failure = &batches->failure;
    status_t ring_status = STATUS_OK;
    if (batches->ring) {
        /* What has failed in batches that the caller never asked for is no failure of theirs. */
        (void)select_device(batches, failure);
        ring_cancel(batches->ring);
        ring_status = ring_finish(batches->ring, &(diag_t){0});
        ring_destroy(&batches->ring);
    }
    if (failure->status == STATUS_OK && comm_rank(execution->comm) == 0)
        (void)program_check_inputs(execution->program, failure);
    const status_t status = comm_agree(execution->comm, repeat_failure(batches, diag), diag);
    runner_end_lending(batches->runner, status != STATUS_OK || ring_status != STATUS_OK);
    batch_free(&batches->gate.batch);
    schedule_free(&batches->schedule);
    free(batches->held.items);
    free(batches->kept.items);
    free(batches);
    *handle = NULL;
    return status;
}
