/* Contexts: their ranks, callbacks and errors. */
#include <stdlib.h>

#include "api/objects.h"
#include "io/hdf5/hdf5_start.h"
#include "lang/functions.h"

_Static_assert((int)H5MILL_FAILED == STATUS_FAILED && (int)H5MILL_USAGE == STATUS_USAGE &&
                   (int)H5MILL_STOPPED == STATUS_STOPPED,
               "statuses are passed on as they are");
_Static_assert((int)H5MILL_NOTICE == DIAG_NOTICE && (int)H5MILL_WARNING == DIAG_WARNING &&
                   (int)H5MILL_FATAL == DIAG_FATAL && (int)H5MILL_FROZEN == DIAG_FROZEN,
               "levels are passed on as they are");

const char *h5mill_version(void)
{
    return H5MILL_VERSION;
}

void h5mill_function_at(int64_t index, h5mill_function *function)
{
    const function_t *row = function_at(index);
    *function = (h5mill_function){0};
    if (row)
        *function = (h5mill_function){.name = row->name,
                                      .parameters = row->parameters,
                                      .summary = row->summary,
                                      .is_method = row->use == ALSO_METHOD};
}

void h5mill_claim_hdf5(void)
{
    hdf5_start();
}

static void deliver_message(void *user_data, diag_level_t level, const char *text)
{
    h5mill_context *context = user_data;
    if (level == DIAG_FATAL) { /* the lock may be what has failed */
        if (context->on_message)
            context->on_message(context->message_data, H5MILL_FATAL, text);
    } else if (level == DIAG_FROZEN || comm_rank(context->comm) == 0) {
        /* Of notices and warnings, the other ranks have the same to say. */
        monitor_enter(&context->message_lock);
        if (context->on_message)
            context->on_message(context->message_data, (h5mill_level)level, text);
        monitor_leave(&context->message_lock);
    }
}

static void deliver_progress(void *user_data, const run_progress_t *progress)
{
    const h5mill_context *context = user_data;
    if (context->on_progress)
        context->on_progress(context->progress_data,
                             &(h5mill_progress){.fraction = progress->fraction,
                                                .seconds = progress->seconds,
                                                .seconds_left = progress->seconds_left,
                                                .bytes = progress->bytes,
                                                .more_rounds = progress->selects,
                                                .ended = progress->ended});
}

h5mill_context *h5mill_context_create(void)
{
    h5mill_context *context = NEW(h5mill_context, 1);
    context->comm = comm_create();
    context->options.on_progress = deliver_progress;
    context->options.progress_data = context;
    context->sink.deliver = deliver_message;
    context->sink.user_data = context;
    monitor_init(&context->message_lock);
    context->c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!context->c_locale)
        diag_fatal("out of memory");
    return context;
}

void context_free_if_unused(h5mill_context *context)
{
    if (!context->is_destroyed || context->open_batches > 0)
        return;
    comm_destroy(&context->comm);
    options_free(&context->options);
    monitor_destroy(&context->message_lock);
    freelocale(context->c_locale);
    free(context->report);
    free(context);
}

void h5mill_context_destroy(h5mill_context *context)
{
    if (!context)
        return;
    h5mill_on_message(context, NULL, NULL);
    context->is_destroyed = true;
    context_free_if_unused(context);
}

/* A decimal comma would misread the numbers of a job, and flushing denormals, which -ffast-math
 * turns on for a whole program, would change results. */
diag_t *call_begin(h5mill_context *context)
{
    context->diag.status = STATUS_OK;
    context->diag.message[0] = '\0';
    context->sink.output_is_complete = false;
    context->caller.sink = diag_use_sink(&context->sink);
    context->caller.locale = uselocale(context->c_locale);
    if (fegetenv(&context->caller.floating_point) != 0 || fesetenv(FE_DFL_ENV) != 0)
        diag_fatal("cannot set the floating-point modes");
    return &context->diag;
}

h5mill_status call_end(h5mill_context *context, status_t status)
{
    if (status == STATUS_STOPPED)
        context->options.stop_reason = NULL;
    if (status != STATUS_OK && comm_has_failed(context->comm) && context->sink.output_is_complete)
        diag_prefix(&context->diag, "the output is complete, but the run ends: ");
    if (fesetenv(&context->caller.floating_point) != 0)
        diag_fatal("cannot restore the floating-point modes");
    (void)uselocale(context->caller.locale); /* it was in use, so it is valid */
    (void)diag_use_sink(context->caller.sink);
    return (h5mill_status)status;
}

h5mill_status call_end_run(h5mill_context *context, status_t status)
{
    context->options.stop_reason = NULL;
    return call_end(context, status);
}

const char *h5mill_error(const h5mill_context *context)
{
    return context->diag.message;
}

h5mill_status h5mill_set_comm(h5mill_context *context, const void *mpi_comm)
{
    diag_t *diag = call_begin(context);
    if (context->open_batches > 0)
        return call_end(context, REFUSE(diag, "the ranks cannot change while batches are open"));
    return call_end(context, comm_join(context->comm, mpi_comm, diag));
}

h5mill_status h5mill_agree(h5mill_context *context, h5mill_status status, const char *message)
{
    /* The message may be h5mill_error's, which the call clears. */
    diag_t own = {0};
    if (status != H5MILL_OK)
        diag_record(&own, (status_t)status, "%s", message ? message : "");
    diag_t *diag = call_begin(context);
    *diag = own;
    return call_end(context, comm_agree(context->comm, own.status, diag));
}

bool h5mill_comm_failed(const h5mill_context *context)
{
    return comm_has_failed(context->comm);
}

void h5mill_on_message(h5mill_context *context, h5mill_message_callback *callback, void *user_data)
{
    monitor_enter(&context->message_lock); /* the threads of open batches may be sending one */
    context->on_message = callback;
    context->message_data = user_data;
    monitor_leave(&context->message_lock);
}

void h5mill_on_progress(h5mill_context *context, h5mill_progress_callback *callback,
                        void *user_data)
{
    context->on_progress = callback;
    context->progress_data = user_data;
}

void h5mill_cancel(h5mill_context *context, const char *reason)
{
    context->options.stop_reason = reason ? reason : "cancelled";
}

const char *h5mill_report(const h5mill_context *context)
{
    return context->report;
}
