/* Three threads move the batches on, and each raises one counter: the feeder starts a batch's reads
 * (`fed`), the submitter queues its device work (`submitted`), and the consumer takes its results
 * (`taken`).
 *
 * Batch b has the input half of slot b % N, with that slot's events. It gets the output half that
 * has been free for longest, so a batch that is held for long does not stall the others.
 *
 *   An input half is refilled only after the event behind its upload. With the pipelined upload,
 *   which also fills device memory, it is refilled only after the batch has been taken.
 *   An output half is read only after the event behind its download. It is filled again only after
 *   its release, the end of its writes, and the event on the consumer's stream.
 *
 * A thread waits for an event only once the counters show it recorded for the batch in question,
 * and it is not recorded again until that thread has raised its own counter. */
#include "ring/ring.h"

#include <math.h>
#include <stdlib.h>

#include "ring/submit.h"

/* The pauses between questions to a source that has no tile double from the first to the last. */
static const double FIRST_PAUSE_SECONDS = 0.0005, LAST_PAUSE_SECONDS = 0.01;

typedef struct {
    ring_batch_t batch; /* first, so that a pointer to it leads here */
    event_t *released;
    bool awaits_event; /* its last release has recorded `released` */
} output_half_t;

struct ring {
    const ring_task_t *task;
    int64_t depth;
    io_pool_t readers;
    submitter_t submitter;
    output_half_t *outputs;
    thread_t feeder_thread, submitter_thread;
    int64_t intervals; /* that have been finished */
    double first_read, deadline;
    double pace; /* the feeder's latest estimate of the seconds for a batch */

    monitor_t lock; /* guards the rest */
    int64_t fed, submitted, taken, released;
    int64_t idle_pauses; /* for the source, while the ring was empty */
    /* A circular queue of the output halves: batch b gets entry b % N, which release number b - N
     * has put there. */
    output_half_t **output_queue;
    int64_t end; /* the first batch beyond this interval; INT64_MAX until that is known */
    bool halted, stopping;
    diag_t failure;
};

/* Waits, on behalf of `batch`, until the counter has reached `least`. Returns false if the ring is
 * stopping, or the interval ends before that batch. */
static bool await_counter(ring_t *ring, int64_t batch, const int64_t *counter, int64_t least)
{
    monitor_enter(&ring->lock);
    while (*counter < least && batch < ring->end && !ring->stopping)
        monitor_wait(&ring->lock);
    const bool goes_on = batch < ring->end && !ring->stopping;
    monitor_leave(&ring->lock);
    return goes_on;
}

static void set_counter(ring_t *ring, int64_t *counter, int64_t value)
{
    monitor_enter(&ring->lock);
    *counter = value;
    monitor_notify(&ring->lock);
    monitor_leave(&ring->lock);
}

static void set_flag(ring_t *ring, bool *flag)
{
    monitor_enter(&ring->lock);
    *flag = true;
    monitor_notify(&ring->lock);
    monitor_leave(&ring->lock);
}

static bool read_flag(ring_t *ring, const bool *flag)
{
    monitor_enter(&ring->lock);
    const bool value = *flag;
    monitor_leave(&ring->lock);
    return value;
}

void ring_halt(ring_t *ring)
{
    set_flag(ring, &ring->halted);
}

void ring_cancel(ring_t *ring)
{
    set_flag(ring, &ring->stopping);
}

/* What fails after the ring was told to stop is a consequence, not the cause. */
void ring_fail(ring_t *ring, status_t status, const diag_t *diag)
{
    if (status == STATUS_OK)
        return;
    monitor_enter(&ring->lock);
    if (!ring->stopping)
        diag_record(&ring->failure, status, "%s", diag->message);
    ring->stopping = true;
    monitor_notify(&ring->lock);
    monitor_leave(&ring->lock);
}

/* Ends the interval before `batch`, because of `cause` if that holds a failure. The batches before
 * it are sound, so the consumer still gets them. */
static void end_before(ring_t *ring, int64_t batch, const diag_t *cause)
{
    monitor_enter(&ring->lock);
    if (cause->status != STATUS_OK && !ring->stopping)
        diag_record(&ring->failure, cause->status, "%s", cause->message);
    ring->end = min64(ring->end, batch);
    monitor_notify(&ring->lock);
    monitor_leave(&ring->lock);
}

status_t ring_failure(ring_t *ring, diag_t *diag)
{
    monitor_enter(&ring->lock);
    const status_t status = ring->failure.status;
    if (status != STATUS_OK)
        diag_record(diag, status, "%s", ring->failure.message);
    monitor_leave(&ring->lock);
    return status;
}

int64_t ring_pulse(ring_t *ring)
{
    monitor_enter(&ring->lock);
    const int64_t moves = ring->fed + ring->submitted + ring->released + ring->idle_pauses;
    monitor_leave(&ring->lock);
    return moves + activity_tasks(ring->task->dev->activity);
}

/* Returns whether to ask the source again. */
static bool pause_for_source(ring_t *ring, double seconds)
{
    const double until = clock_seconds() + seconds;
    monitor_enter(&ring->lock);
    while (!ring->halted && !ring->stopping && monitor_wait_until(&ring->lock, until))
        continue;
    if (ring->released == ring->fed)
        ring->idle_pauses++;
    const bool goes_on = !ring->halted && !ring->stopping && ring->fed < ring->end;
    monitor_leave(&ring->lock);
    return goes_on && !*ring->task->stop_reason && clock_seconds() < ring->deadline;
}

/* A slow rank holds the next tile back while the batches under way will last until the deadline.
 * Otherwise all ranks would wait while it empties its ring. The interval began with batch `first`.
 */
static status_t ask_source(ring_t *ring, int64_t first, tile_answer_t *answer, int64_t *tile,
                           diag_t *diag)
{
    const tile_source_t *source = &ring->task->tiles;
    const double now = clock_seconds();
    monitor_enter(&ring->lock);
    const int64_t done = ring->taken - first, under_way = ring->fed - ring->taken;
    monitor_leave(&ring->lock);
    if (done > 0)
        ring->pace = (now - ring->first_read) / (double)done;
    *answer = TILE_WAIT;
    if (ring->pace * (double)under_way > fmax(ring->deadline - now, 0) && source->is_slow &&
        source->is_slow(source->context))
        return STATUS_OK;
    return source->next(source->context, answer, tile, diag);
}

/* Anything but TILE_READY ends the interval. Its first tile is asked for once even after the
 * deadline, so that every interval gets some work done if there is any. */
static status_t await_tile(ring_t *ring, int64_t first, tile_answer_t *answer, int64_t *tile,
                           diag_t *diag)
{
    *answer = TILE_WAIT;
    if (ring->fed > first && (read_flag(ring, &ring->halted) || clock_seconds() >= ring->deadline))
        return STATUS_OK;
    double pause = FIRST_PAUSE_SECONDS;
    TRY(ask_source(ring, first, answer, tile, diag));
    while (*answer == TILE_WAIT && pause_for_source(ring, pause)) {
        TRY(ask_source(ring, first, answer, tile, diag));
        pause = fmin(2 * pause, LAST_PAUSE_SECONDS);
    }
    return STATUS_OK;
}

static status_t start_reads(ring_t *ring, int64_t number, int64_t tile, diag_t *diag)
{
    const ring_task_t *task = ring->task;
    slot_t *slot = &ring->submitter.slots[number % ring->depth];
    const event_role_t last_use =
        task->pass->footprint.has_zero_copy ? EVENT_COMPUTED : EVENT_UPLOADED;
    if (number >= ring->depth)
        TRY(task->dev->backend->event_wait(slot->events[last_use], diag));
    transfer_begin(&slot->reads, task->pass, tile);
    for (int64_t i = 0; i < task->pass->buffers.count; i++) {
        const buffer_t *buffer = &task->pass->buffers.items[i];
        if (buffer->role == BUFFER_LOADED && slot->reads.batch.buffer_needed[i])
            TRY(transfer_plan_read(&slot->reads, task, i, slot->in + buffer->host_offset,
                                   buffer->compressed.bytes > 0, diag));
    }
    transfer_submit(&slot->reads, &ring->readers);
    return STATUS_OK;
}

static status_t feed(ring_t *ring, diag_t *diag)
{
    const ring_task_t *task = ring->task;
    const int64_t *frees_input = task->pass->pipelined_upload ? &ring->taken : &ring->submitted;
    const int64_t first = ring->fed;
    TRY(task->dev->backend->select(task->dev->device, diag));
    int64_t in_pass = -1; /* the batch's number there */
    for (int64_t b = first; await_counter(ring, b, frees_input, b - ring->depth + 1); b++) {
        if (batch_ends_tile(task->pass, in_pass++)) {
            tile_answer_t answer;
            int64_t tile = 0;
            TRY(await_tile(ring, first, &answer, &tile, diag));
            if (answer != TILE_READY)
                break;
            in_pass = tile * batches_a_tile(task->pass);
        }
        TRY(start_reads(ring, b, in_pass, diag));
        set_counter(ring, &ring->fed, b + 1);
    }
    return STATUS_OK;
}

static status_t submit_batch(ring_t *ring, int64_t number, diag_t *diag)
{
    output_half_t *output = ring->output_queue[number % ring->depth];
    slot_t *slot = &ring->submitter.slots[number % ring->depth];
    TRY(transfer_finish(&slot->reads, diag));
    TRY(transfer_finish(&output->batch.writes, diag));
    output->batch.tile = slot->reads.tile;
    const destination_t destination = {.host = output->batch.host,
                                       .device = output->batch.device,
                                       .free_after =
                                           output->awaits_event ? output->released : NULL};
    return submitter_submit(&ring->submitter, number, &destination, diag);
}

/* No more batches are released than taken, so waiting for the output half of batch b also shows
 * that batch b - N is done with the slot's events and status word. */
static status_t submit(ring_t *ring, diag_t *diag)
{
    TRY(ring->task->dev->backend->select(ring->task->dev->device, diag));
    if (ring->intervals == 0)
        TRY(submitter_prepare(&ring->submitter, diag));
    if (ring->intervals == 0 && ring->task->continues_folds)
        TRY(submitter_restore_state(&ring->submitter, diag));
    for (int64_t b = ring->submitted; await_counter(ring, b, &ring->fed, b + 1) &&
                                      await_counter(ring, b, &ring->released, b - ring->depth + 1);
         b++) {
        TRY(submit_batch(ring, b, diag));
        set_counter(ring, &ring->submitted, b + 1);
    }
    return STATUS_OK;
}

/* Unless something fails, only the feeder ends an interval, so every tile that it starts is run. */
static void *run_feeder(void *argument)
{
    ring_t *ring = argument;
    diag_t diag = {0};
    (void)feed(ring, &diag);
    end_before(ring, ring->fed, &diag);
    return NULL;
}

static void *run_submitter(void *argument)
{
    ring_t *ring = argument;
    diag_t diag = {0};
    (void)submit(ring, &diag);
    end_before(ring, ring->submitted, &diag);
    return NULL;
}

static status_t allocate(ring_t *ring, diag_t *diag)
{
    const ring_task_t *task = ring->task;
    const double begin = clock_seconds();
    TRY(io_pool_start(&ring->readers, task->dev, (int)task->pass->threads, diag));
    TRY(submitter_allocate(&ring->submitter, diag));
    TRY(device_context_provide_events(task->dev, EVENT_RELEASED, ring->depth, diag));
    for (int64_t i = 0; i < ring->depth; i++) {
        const slot_t *slot = &ring->submitter.slots[i];
        ring->outputs[i] =
            (output_half_t){.batch = {.host = slot->out, .device = slot->device_out},
                            .released = device_context_event(task->dev, EVENT_RELEASED, i)};
        ring->output_queue[i] = &ring->outputs[i];
    }
    activity_add_setup(task->dev->activity, SETUP_ROW_RING, "allocate", begin);
    return STATUS_OK;
}

/* The feeder does not wait for the submitter to prepare, so reading overlaps compiling. */
static status_t start_threads(ring_t *ring, diag_t *diag)
{
    if (ring->intervals == 0)
        TRY(allocate(ring, diag));
    ring->first_read = clock_seconds();
    TRY(thread_start(&ring->feeder_thread, run_feeder, ring, diag));
    return thread_start(&ring->submitter_thread, run_submitter, ring, diag);
}

void ring_start(ring_t *ring, double deadline)
{
    diag_t diag = {0};
    ring->deadline = deadline;
    set_counter(ring, &ring->end, INT64_MAX);
    ring_fail(ring, start_threads(ring, &diag), &diag);
}

/* The host waits too, even for a consumer with a stream: only the status word shows whether the
 * batch is sound. */
static status_t await_results(ring_t *ring, int64_t number, int64_t tile, stream_t *stream,
                              diag_t *diag)
{
    const backend_t *backend = ring->task->dev->backend;
    event_t *downloaded = ring->submitter.slots[number % ring->depth].events[EVENT_DOWNLOADED];
    TRY(backend->event_wait(downloaded, diag));
    TRY(submitter_review(&ring->submitter, number, tile, diag));
    return stream ? backend->stream_wait(stream, downloaded, diag) : STATUS_OK;
}

status_t ring_next(ring_t *ring, stream_t *stream, ring_batch_t **batch, diag_t *diag)
{
    const int64_t number = ring->taken;
    *batch = NULL;
    if (number - ring->released == ring->depth)
        return REFUSE(diag, "all %d batches of the ring are held; release one first",
                      (int)ring->depth);
    if (!await_counter(ring, number, &ring->submitted, number + 1))
        return ring_failure(ring, diag);
    ring_batch_t *ready = &ring->output_queue[number % ring->depth]->batch;
    diag_t cause = {0};
    const status_t status = await_results(ring, number, ready->tile, stream, &cause);
    if (status != STATUS_OK) {
        ring_fail(ring, status, &cause);
        return ring_failure(ring, diag);
    }
    set_counter(ring, &ring->taken, number + 1);
    *batch = ready;
    return STATUS_OK;
}

status_t ring_release(ring_t *ring, ring_batch_t *batch, stream_t *stream, diag_t *diag)
{
    const ring_task_t *task = ring->task;
    output_half_t *output = (output_half_t *)batch;
    const status_t status =
        stream ? task->dev->backend->event_record(stream, output->released, diag) : STATUS_OK;
    ring_fail(ring, status, diag);
    output->awaits_event = stream != NULL;
    if (batch_ends_tile(task->pass, batch->tile))
        task->tiles.finished(task->tiles.context, batch->tile / batches_a_tile(task->pass));
    ring->output_queue[ring->released % ring->depth] = output;
    set_counter(ring, &ring->released, ring->released + 1);
    return status;
}

status_t ring_finish(ring_t *ring, diag_t *diag)
{
    const device_context_t *dev = ring->task->dev;
    diag_t cause = {0};
    thread_join(&ring->feeder_thread);
    thread_join(&ring->submitter_thread);
    for (int64_t i = 0; ring->submitter.slots && i < ring->depth; i++) {
        output_half_t *output = &ring->outputs[i];
        ring_fail(ring, transfer_finish(&ring->submitter.slots[i].reads, &cause), &cause);
        ring_fail(ring, transfer_finish(&output->batch.writes, &cause), &cause);
        if (output->awaits_event)
            ring_fail(ring, dev->backend->event_wait(output->released, &cause), &cause);
    }
    if (ring->first_read > 0)
        activity_count(dev->activity, &(totals_t){.streaming = clock_seconds() - ring->first_read});
    ring_fail(ring, device_context_finish_streams(dev, &cause), &cause);
    if (!ring->task->drops_folds && !read_flag(ring, &ring->stopping) &&
        ring_failure(ring, &cause) == STATUS_OK)
        ring_fail(ring, submitter_fetch_state(&ring->submitter, &cause), &cause);
    ring->intervals++;
    return ring_failure(ring, diag);
}

ring_t *ring_create(const ring_task_t *task)
{
    const int64_t depth = task->pass->slots;
    ring_t *ring = NEW(ring_t, 1);
    *ring = (ring_t){.task = task,
                     .depth = depth,
                     .submitter = {.task = task, .readers = &ring->readers},
                     .outputs = NEW(output_half_t, depth),
                     .output_queue = NEW(output_half_t *, depth)};
    monitor_init(&ring->lock);
    return ring;
}

void ring_destroy(ring_t **handle)
{
    ring_t *ring = *handle;
    if (!ring)
        return;
    io_pool_stop(&ring->readers);
    submitter_free(&ring->submitter);
    for (int64_t i = 0; i < ring->depth; i++)
        transfer_free(&ring->outputs[i].batch.writes);
    free(ring->outputs);
    free(ring->output_queue);
    monitor_destroy(&ring->lock);
    free(ring);
    *handle = NULL;
}
