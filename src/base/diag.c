#include "base/diag.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local diag_sink_t *thread_sink;

void diag_record(diag_t *diag, status_t status, const char *format, ...)
{
    if (diag->status != STATUS_OK)
        return;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(diag->message, sizeof diag->message, format, args);
    va_end(args);
    diag->status = status;
}

void diag_record_errno(diag_t *diag, int number, const char *format, ...)
{
    char what[DIAG_CAPACITY], cause[256];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(what, sizeof what, format, args);
    va_end(args);
    diag_record(diag, STATUS_FAILED, "%s: %s", what, strerror_r(number, cause, sizeof cause));
}

void diag_prefix(diag_t *diag, const char *format, ...)
{
    char context[DIAG_CAPACITY];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(context, sizeof context, format, args);
    va_end(args);
    const diag_t inner = *diag;
    diag->status = STATUS_OK;
    diag_record(diag, inner.status, "%s%s", context, inner.message);
}

diag_sink_t *diag_use_sink(diag_sink_t *sink)
{
    diag_sink_t *before = thread_sink;
    thread_sink = sink;
    return before;
}

diag_sink_t *diag_sink(void)
{
    return thread_sink;
}

static void deliver_if_fatal(void *outer, diag_level_t level, const char *text)
{
    const diag_sink_t *sink = outer;
    if (sink && level == DIAG_FATAL)
        sink->deliver(sink->user_data, level, text);
}

diag_sink_t diag_quiet_sink(void)
{
    return (diag_sink_t){.deliver = deliver_if_fatal, .user_data = diag_sink()};
}

const diag_sink_t *diag_run_sink(void)
{
    const diag_sink_t *sink = thread_sink;
    while (sink && sink->deliver == deliver_if_fatal)
        sink = sink->user_data;
    return sink;
}

PRINTF_LIKE(2, 0) static void deliver(diag_level_t level, const char *format, va_list args)
{
    if (!thread_sink)
        return;
    char text[DIAG_CAPACITY] = "";
    if (level >= DIAG_FATAL && __atomic_load_n(&thread_sink->output_is_complete, __ATOMIC_RELAXED))
        (void)snprintf(text, sizeof text, "the output is complete, but the run ends: ");
    (void)vsnprintf(text + strlen(text), sizeof text - strlen(text), format, args);
    thread_sink->deliver(thread_sink->user_data, level, text);
}

void diag_notice(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    deliver(DIAG_NOTICE, format, args);
    va_end(args);
}

void diag_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    deliver(DIAG_WARNING, format, args);
    va_end(args);
}

void diag_frozen(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    deliver(DIAG_FROZEN, format, args);
    va_end(args);
}

void diag_after_output(bool complete)
{
    if (thread_sink)
        __atomic_store_n(&thread_sink->output_is_complete, complete, __ATOMIC_RELAXED);
}

void diag_fatal(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    deliver(DIAG_FATAL, format, args);
    va_end(args);
    abort();
}
