#include "ring/drain.h"

#include "io/output/sharing.h"

/* The work under comm_watch. */
typedef struct {
    drain_t *drain;
    double deadline;
    diag_t outcome;
    monitor_t lock; /* guards `ended` */
    bool ended;
} interval_t;

static void start_writes(drain_t *drain, ring_batch_t *batch)
{
    const pass_t *pass = drain->task->pass;
    transfer_begin(&batch->writes, pass, batch->tile);
    for (int64_t i = 0; i < pass->sinks.count; i++) {
        const sink_t *sink = &pass->sinks.items[i];
        const buffer_t *buffer = &pass->buffers.items[sink->buffer];
        if (drain->array_writers[i] && batch->writes.batch.buffer_needed[sink->buffer] &&
            !buffer->stays_on_device)
            transfer_plan_write(&batch->writes, sink, buffer, drain->array_writers[i],
                                batch->host + buffer->host_offset);
    }
    transfer_submit(&batch->writes, &drain->writers);
}

static status_t write_batches(drain_t *drain, diag_t *diag)
{
    for (;;) {
        ring_batch_t *batch = NULL;
        TRY(ring_next(drain->ring, NULL, &batch, diag));
        if (!batch)
            return STATUS_OK;
        if (drain->writers.pool)
            start_writes(drain, batch);
        const bool ends_tile = batch_ends_tile(drain->task->pass, batch->tile);
        TRY(ring_release(drain->ring, batch, NULL, diag));
        drain->batches += ends_tile ? 1 : 0;
    }
}

static status_t run_ring(drain_t *drain, double deadline, diag_t *diag)
{
    const ring_task_t *task = drain->task;
    TRY(task->dev->backend->select(task->dev->device, diag));
    if (task->pass->footprint.slot_out > 0 && !drain->writers.pool)
        TRY(io_pool_start(&drain->writers, task->dev, (int)task->pass->threads, diag));
    ring_start(drain->ring, deadline);
    ring_fail(drain->ring, write_batches(drain, diag), diag);
    return ring_finish(drain->ring, diag);
}

static void *run_interval(void *context)
{
    interval_t *interval = context;
    const status_t status = run_ring(interval->drain, interval->deadline, &interval->outcome);
    ring_fail(interval->drain->ring, status, &interval->outcome);
    monitor_enter(&interval->lock);
    interval->ended = true;
    monitor_notify(&interval->lock);
    monitor_leave(&interval->lock);
    return NULL;
}

static bool has_ended(void *context, double seconds)
{
    interval_t *interval = context;
    const double until = clock_seconds() + seconds;
    monitor_enter(&interval->lock);
    while (!interval->ended && monitor_wait_until(&interval->lock, until))
        continue;
    const bool ended = interval->ended;
    monitor_leave(&interval->lock);
    return ended;
}

static drain_t *drain_of(void *context)
{
    return ((interval_t *)context)->drain;
}

static bool has_failed(void *context)
{
    return ring_failure(drain_of(context)->ring, &(diag_t){0}) != STATUS_OK;
}

static void cancel(void *context)
{
    ring_cancel(drain_of(context)->ring);
}

static bool is_interrupted(void *context)
{
    return *drain_of(context)->task->stop_reason != NULL;
}

static void halt(void *context)
{
    ring_halt(drain_of(context)->ring);
}

static int64_t pulse(void *context)
{
    return ring_pulse(drain_of(context)->ring);
}

static comm_counters_t counters(void *context)
{
    const drain_t *drain = drain_of(context);
    return (comm_counters_t){.batches = drain->batches,
                             .bytes = activity_bytes(drain->task->dev->activity)};
}

static void show(void *context, comm_counters_t all)
{
    const drain_t *drain = drain_of(context);
    drain->show(drain->user_data, all);
}

static void receive(void *context, const void *message, int64_t bytes)
{
    const drain_t *drain = drain_of(context);
    activity_t *activity = drain->task->dev->activity;
    diag_t diag = {0};
    const double begin = activity_enter(activity, STAGE_WRITE);
    ring_fail(drain->ring, sharing_receive(drain->array_writers, message, bytes, &diag), &diag);
    activity_leave(activity, (timed_span_t){.stage = STAGE_WRITE,
                                            .row = (int)drain->task->pass->threads,
                                            .name = "write for another rank",
                                            .batch = RESIDENT_TILE,
                                            .begin = begin});
}

static void answer(void *context, int rank, comm_note_t *note)
{
    const tile_source_t *source = &drain_of(context)->task->tiles;
    source->answer(source->context, rank, note);
}

status_t drain_interval(drain_t *drain, comm_t *comm, double deadline, diag_t *diag)
{
    interval_t interval = {.drain = drain, .deadline = deadline};
    thread_t thread = {0};
    monitor_init(&interval.lock);
    if (thread_start(&thread, run_interval, &interval, &interval.outcome) != STATUS_OK) {
        ring_fail(drain->ring, STATUS_FAILED, &interval.outcome);
        interval.ended = true;
    }
    const comm_work_t work = {.wait = has_ended,
                              .failed = has_failed,
                              .cancel = cancel,
                              .context = &interval,
                              .interrupted = is_interrupted,
                              .halt = halt,
                              .pulse = pulse,
                              .counters = counters,
                              .show = show,
                              .receive = drain->receives ? receive : NULL,
                              .answer = drain->task->tiles.answer ? answer : NULL};
    if (comm_watch(comm, &work, diag) != STATUS_OK)
        ring_cancel(drain->ring);
    thread_join(&thread);
    monitor_destroy(&interval.lock);
    /* Writing for another rank can fail after this rank's own work has ended. */
    (void)ring_failure(drain->ring, diag);
    return comm_agree(comm, diag->status, diag);
}

void drain_stop(drain_t *drain)
{
    io_pool_stop(&drain->writers);
}
