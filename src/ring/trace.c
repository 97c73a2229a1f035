#include "ring/trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "plan/pass.h"

const char *stage_name(stage_t stage)
{
    static const char *const names[] = {
        [STAGE_READ] = "read",       [STAGE_UPLOAD] = "upload",     [STAGE_DECODE] = "decode",
        [STAGE_COMPUTE] = "compute", [STAGE_DOWNLOAD] = "download", [STAGE_WRITE] = "write",
        [STAGE_SETUP] = "setup"};
    return names[stage];
}

void activity_init(activity_t *activity, bool tracing)
{
    *activity = (activity_t){.tracing = tracing, .origin = clock_seconds()};
    monitor_init(&activity->lock);
}

void activity_destroy(activity_t *activity)
{
    monitor_destroy(&activity->lock);
    free(activity->spans.items);
}

double activity_enter(activity_t *activity, stage_t stage)
{
    monitor_enter(&activity->lock);
    const double now = clock_seconds();
    if (activity->running[stage]++ == 0)
        activity->counted_until[stage] = now;
    monitor_leave(&activity->lock);
    return now;
}

void activity_leave(activity_t *activity, timed_span_t span)
{
    monitor_enter(&activity->lock);
    span.end = clock_seconds();
    activity->tasks++;
    if (--activity->running[span.stage] == 0)
        activity->totals.busy[span.stage] += span.end - activity->counted_until[span.stage];
    if (span.stage == STAGE_WRITE)
        activity->totals.storing += span.end - span.begin;
    if (activity->tracing)
        PUSH(activity->spans, span);
    monitor_leave(&activity->lock);
}

int64_t activity_tasks(activity_t *activity)
{
    monitor_enter(&activity->lock);
    const int64_t tasks = activity->tasks;
    monitor_leave(&activity->lock);
    return tasks;
}

static void add_span(activity_t *activity, timed_span_t span, bool counts_whole)
{
    monitor_enter(&activity->lock);
    if (counts_whole) {
        activity->totals.busy[span.stage] += fmax(span.end - span.begin, 0);
    } else if (span.stage != STAGE_SETUP && span.end > activity->counted_until[span.stage]) {
        activity->totals.busy[span.stage] +=
            span.end - fmax(span.begin, activity->counted_until[span.stage]);
        activity->counted_until[span.stage] = span.end;
    }
    if (activity->tracing)
        PUSH(activity->spans, span);
    monitor_leave(&activity->lock);
}

void activity_add(activity_t *activity, timed_span_t span)
{
    add_span(activity, span, false);
}

void activity_add_whole(activity_t *activity, timed_span_t span)
{
    add_span(activity, span, true);
}

void activity_add_setup(activity_t *activity, setup_row_t row, const char *name, double begin)
{
    activity_add(activity, (timed_span_t){.stage = STAGE_SETUP,
                                          .row = (int)row,
                                          .name = name,
                                          .batch = RESIDENT_TILE,
                                          .begin = begin,
                                          .end = clock_seconds()});
}

void activity_count(activity_t *activity, const totals_t *more)
{
    monitor_enter(&activity->lock);
    activity->totals.streaming += more->streaming;
    activity->totals.syncing += more->syncing;
    activity->totals.compressing += more->compressing;
    activity->totals.fallbacks += more->fallbacks;
    activity->totals.batches += more->batches;
    activity->totals.bytes_read += more->bytes_read;
    activity->totals.bytes_decoded += more->bytes_decoded;
    activity->totals.bytes_written += more->bytes_written;
    monitor_leave(&activity->lock);
}

void activity_mark(activity_t *activity)
{
    monitor_enter(&activity->lock);
    activity->marked = activity->totals;
    monitor_leave(&activity->lock);
}

int64_t activity_bytes(activity_t *activity)
{
    monitor_enter(&activity->lock);
    const int64_t decoded = activity->totals.bytes_decoded - activity->marked.bytes_decoded,
                  written = activity->totals.bytes_written - activity->marked.bytes_written;
    monitor_leave(&activity->lock);
    return decoded > 0 ? decoded : written;
}

typedef enum { ROW_CONTROL, ROW_READER, ROW_STREAM, ROW_WRITER, ROW_KINDS } row_kind_t;

/* The events are formatted directly: every name is a literal of the program that needs no escaping,
 * and json-c takes three times as long over the million spans of a long run. */
void activity_trace(const activity_t *activity, int rank, text_t *json)
{
    enum { ROWS_A_KIND = 100000 };
    static const char *const kind_names[ROW_KINDS] = {[ROW_CONTROL] = "control",
                                                      [ROW_READER] = "reader",
                                                      [ROW_STREAM] = "stream",
                                                      [ROW_WRITER] = "writer"};
    static const row_kind_t kind_of_stage[] = {
        [STAGE_READ] = ROW_READER,    [STAGE_UPLOAD] = ROW_STREAM,   [STAGE_DECODE] = ROW_STREAM,
        [STAGE_COMPUTE] = ROW_STREAM, [STAGE_DOWNLOAD] = ROW_STREAM, [STAGE_WRITE] = ROW_WRITER,
        [STAGE_SETUP] = ROW_CONTROL};
    int rows[ROW_KINDS] = {0};
    for (int64_t i = 0; i < activity->spans.count; i++) {
        const timed_span_t *span = &activity->spans.items[i];
        const int kind = (int)kind_of_stage[span->stage];
        if (span->row >= rows[kind])
            rows[kind] = span->row + 1;
        text_add(json,
                 "{\"name\":\"%s\",\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"ts\":%.1f,\"dur\":%.1f,"
                 "\"args\":{\"batch\":%" PRId64 "}},\n",
                 span->name ? span->name : stage_name(span->stage), rank,
                 kind * ROWS_A_KIND + span->row, (span->begin - activity->origin) * 1e6,
                 fmax(span->end - span->begin, 0) * 1e6, span->batch);
    }
    for (int kind = 0; kind < ROW_KINDS; kind++)
        for (int row = 0; row < rows[kind]; row++)
            text_add(json,
                     "{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"args\":{"
                     "\"name\":\"%s %d\"}},\n",
                     rank, kind * ROWS_A_KIND + row, kind_names[kind], row);
    text_add(
        json,
        "{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"args\":{\"name\":\"rank %d\"}},\n",
        rank, rank);
}
