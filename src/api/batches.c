/* Pulling batches. Each h5mill_batches has a runner of its own, so that a context can have several
 * open, and run other jobs meanwhile. */
#include <stdlib.h>

#include "api/objects.h"
#include "engine/batches.h"

struct h5mill_batches {
    h5mill_context *context;
    job_t *job;
    runner_t *runner;
    batches_t *batches;
    h5mill_batches_info info;
};

static void free_batches(h5mill_batches *batches)
{
    runner_destroy(&batches->runner);
    job_destroy(&batches->job);
    free(batches);
}

static status_t open_batches(h5mill_job *job, const batches_request_t *request,
                             h5mill_batches *batches, diag_t *diag)
{
    batches->context = job->context;
    TRY(load_job_on_all_ranks(job, false, &batches->job, diag));
    batches->runner = runner_create(job->context->comm, &job->context->options);
    TRY(batches_open(batches->runner, batches->job, request, &batches->batches, diag));
    const batches_info_t *info = batches_info(batches->batches);
    batches->info = (h5mill_batches_info){.dataset = ndarray_of(info->dtype, &info->shape, NULL),
                                          .rows = info->rows,
                                          .first_row = info->first_row,
                                          .own_rows = info->own_rows,
                                          .most_held = info->most_held,
                                          .device = info->device};
    return STATUS_OK;
}

h5mill_status h5mill_batches_open(h5mill_job *job, int64_t rows, bool on_device,
                                  h5mill_batches **batches)
{
    *batches = NULL;
    if (!job)
        return H5MILL_USAGE;
    diag_t *diag = call_begin(job->context);
    const batches_request_t request = {.rows = rows, .on_device = on_device};
    *batches = NEW(h5mill_batches, 1);
    comm_t *comm = job->context->comm;
    status_t status = comm_start_watchdog(comm, job->context->options.rank_timeout, diag);
    if (status == STATUS_OK)
        status = open_batches(job, &request, *batches, diag);
    status = comm_stop_watchdog(comm, status, diag);
    if (status != STATUS_OK) {
        (void)batches_close(&(*batches)->batches, diag); /* if only the watchdog has failed */
        free_batches(*batches);
        *batches = NULL;
        return call_end_run(job->context, status);
    }
    job->context->open_batches++;
    return call_end(job->context, status);
}

const h5mill_batches_info *h5mill_batches_describe(const h5mill_batches *batches)
{
    return batches ? &batches->info : NULL;
}

h5mill_status h5mill_batches_next(h5mill_batches *batches, void *stream, h5mill_lent_batch *batch)
{
    *batch = (h5mill_lent_batch){0};
    if (!batches)
        return H5MILL_USAGE;
    lent_batch_t lent = {0};
    const status_t status =
        batches_next(batches->batches, stream, &lent, call_begin(batches->context));
    *batch = (h5mill_lent_batch){.data = lent.data, .first_row = lent.first_row, .rows = lent.rows};
    return call_end(batches->context, status);
}

h5mill_status h5mill_batches_keep(h5mill_batches *batches, h5mill_lent_batch *batch)
{
    if (!batches)
        return H5MILL_USAGE;
    diag_t *diag = call_begin(batches->context);
    void *none = NULL;
    return call_end(batches->context,
                    batches_keep(batches->batches, batch ? &batch->data : &none, diag));
}

h5mill_status h5mill_batches_release(h5mill_batches *batches, const h5mill_lent_batch *batch,
                                     void *stream)
{
    if (!batches)
        return H5MILL_USAGE;
    diag_t *diag = call_begin(batches->context);
    void *data = batch ? batch->data : NULL;
    return call_end(batches->context, batches_release(batches->batches, data, stream, diag));
}

h5mill_status h5mill_batches_close(h5mill_batches *batches)
{
    if (!batches)
        return H5MILL_OK;
    h5mill_context *context = batches->context;
    const status_t status = batches_close(&batches->batches, call_begin(context));
    free_batches(batches);
    const h5mill_status result = call_end_run(context, status);
    context->open_batches--;
    context_free_if_unused(context);
    return result;
}
