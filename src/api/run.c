/* Running a job into a file or into memory, and looking at it without running it. */
#include "api/objects.h"
#include "commands/each.h"
#include "program/program.h"

static each_t each_of(const h5mill_job *job, const job_arguments_t *arguments)
{
    return (each_t){.name = job->name,
                    .contents = &job->text,
                    .arguments = arguments,
                    .values = job->each,
                    .part = job->each_part};
}

static status_t require_output(const h5mill_job *job, const job_t *loaded, diag_t *diag)
{
    if (loaded->output)
        return STATUS_OK;
    if (!job->name)
        return REFUSE(diag, "the expression has no output; set its option \"output\" to "
                            "FILE:/DATASET, or call h5mill_compute");
    return REFUSE(diag, "%s names no output file; add 'output: FILE' to it, or give -o FILE",
                  job->name);
}

static diag_t *begin_run(h5mill_context *context)
{
    replace_string(&context->report, NULL);
    return call_begin(context);
}

static h5mill_status end_run(h5mill_context *context, status_t status)
{
    if (status != STATUS_OK)
        replace_string(&context->report, NULL);
    return call_end_run(context, status);
}

static status_t run_to_file(h5mill_job *job, diag_t *diag)
{
    h5mill_context *context = job->context;
    if (job->each) {
        TRY(digest_lent_arrays(job, diag));
        const job_arguments_t arguments = job_arguments(job);
        const each_t each = each_of(job, &arguments);
        return each_run(context->comm, &each, &context->options, &context->report, diag);
    }
    job_t *loaded = NULL;
    status_t status = STATUS_OK;
    TRY_OUT(load_job_on_all_ranks(job, true, &loaded, diag));
    TRY_OUT(comm_agree(context->comm, require_output(job, loaded, diag), diag));
    status = run_job(context->comm, loaded, &context->options, &context->report, diag);
out:
    job_destroy(&loaded);
    return status;
}

h5mill_status h5mill_run(h5mill_job *job)
{
    if (!job)
        return H5MILL_USAGE;
    h5mill_context *context = job->context;
    diag_t *diag = begin_run(context);
    status_t status = comm_start_watchdog(context->comm, context->options.rank_timeout, diag);
    if (status == STATUS_OK)
        status = run_to_file(job, diag);
    return end_run(context, comm_stop_watchdog(context->comm, status, diag));
}

static status_t take_result(void *results, const char *path, dtype_t dtype, const shape_t *shape,
                            void *data, diag_t *diag)
{
    (void)diag;
    const h5mill_ndarray array = ndarray_of(dtype, shape, data);
    results_add(results, path, &array);
    return STATUS_OK;
}

static void lend_snapshot(void *user_data, snapshot_t *snapshot)
{
    const h5mill_context *context = user_data;
    h5mill_results *results = results_create();
    for (struct snapshot_array *it = snapshot->arrays; it < snapshot->arrays + snapshot->count;
         it++) {
        const h5mill_ndarray array = ndarray_of(it->dtype, &it->shape, it->data);
        results_add(results, it->path, &array);
        it->data = NULL;
    }
    context->on_snapshot(context->snapshot_data, results, snapshot->frames_done);
    h5mill_results_destroy(results);
}

void h5mill_on_snapshot(h5mill_context *context, h5mill_snapshot_callback *callback,
                        void *user_data)
{
    context->on_snapshot = callback;
    context->snapshot_data = user_data;
    context->options.on_snapshot = callback ? lend_snapshot : NULL;
    context->options.snapshot_data = context;
}

/* Gives the results to the caller, unless the call has failed. */
static status_t hand_over(status_t status, h5mill_results *made, h5mill_results **results)
{
    if (status == STATUS_OK)
        *results = made;
    else
        h5mill_results_destroy(made);
    return status;
}

h5mill_status h5mill_compute(h5mill_job *job, h5mill_results **results)
{
    *results = NULL;
    if (!job)
        return H5MILL_USAGE;
    h5mill_context *context = job->context;
    diag_t *diag = begin_run(context);
    h5mill_results *made = results_create();
    context->options.consumer.take = take_result;
    context->options.consumer.user_data = made;
    job_t *loaded = NULL;
    status_t status = comm_start_watchdog(context->comm, context->options.rank_timeout, diag);
    if (status == STATUS_OK)
        status = load_job_on_all_ranks(job, false, &loaded, diag);
    if (status == STATUS_OK)
        status = run_job(context->comm, loaded, &context->options, &context->report, diag);
    job_destroy(&loaded);
    status = comm_stop_watchdog(context->comm, status, diag);
    return end_run(context, hand_over(status, made, results));
}

static status_t describe_datasets(const job_t *job, const run_options_t *options,
                                  h5mill_results *results, diag_t *diag)
{
    program_t program;
    status_t status = STATUS_OK;
    TRY_OUT(program_open(&program, job, options_following(options), diag));
    TRY_OUT(results_describe(&program, true, diag));
    for (int64_t i = 0; i < job->datasets.count; i++) {
        const node_t *node = program.results.items[i].node;
        h5mill_ndarray array = {.dtype = node ? dtype_name(node->dtype) : NULL, .ndim = -1};
        if (node && !program.typed.datasets[i].provisional)
            array = ndarray_of(node->dtype, &node->shape, NULL);
        results_add(results, job->datasets.items[i].path, &array);
        if (node && node->kind == NODE_SOURCE && source_info(node->source)->chunked)
            results_set_chunks(results, &source_info(node->source)->chunk);
    }
out:
    program_close(&program);
    return status;
}

h5mill_status h5mill_describe(h5mill_job *job, h5mill_results **results)
{
    *results = NULL;
    if (!job)
        return H5MILL_USAGE;
    diag_t *diag = call_begin(job->context);
    h5mill_results *made = results_create();
    job_t *loaded = NULL;
    status_t status = load_job(job, false, &loaded, diag);
    if (status == STATUS_OK)
        status = describe_datasets(loaded, &job->context->options, made, diag);
    job_destroy(&loaded);
    return call_end(job->context, hand_over(status, made, results));
}

static status_t check(const h5mill_job *job, FILE *out, diag_t *diag)
{
    h5mill_context *context = job->context;
    TRY(require_stream(context->comm, out, diag));
    if (job->each) {
        const job_arguments_t arguments = job_arguments(job);
        const each_t each = each_of(job, &arguments);
        return each_check(context->comm, &each, &context->options, out, diag);
    }
    job_t *loaded = NULL;
    status_t status = comm_agree(context->comm, load_job(job, true, &loaded, diag), diag);
    if (status == STATUS_OK)
        status = check_job(context->comm, loaded, &context->options, out, diag);
    job_destroy(&loaded);
    return status;
}

h5mill_status h5mill_check(h5mill_job *job, FILE *out)
{
    if (!job)
        return H5MILL_USAGE;
    return call_end(job->context, check(job, out, call_begin(job->context)));
}
