/* The `check` command. */
#include <inttypes.h>
#include <stdlib.h>

#include "run/program.h"
#include "run/station.h"

static void describe_storage(text_t *text, const storage_t *storage)
{
    static const char *const names[] = {"uncompressed", "bitshuffle-lz4", "deflate", "zstd"};
    if (storage->chunks.rank)
        text_add(text, "  %s chunks of %s", names[storage->compression],
                 label_shape(&storage->chunks).chars);
}

static void describe_arrays(text_t *text, const program_t *program)
{
    const job_t *job = program->job;
    for (int64_t i = 0; i < job->inputs.count; i++) {
        const source_info_t *info = source_info(program->inputs[i]);
        text_add(text, "input %s  %s %s  %s, stored in %s\n", job->inputs.items[i].name,
                 label_shape(&info->shape).chars, dtype_name(info->dtype),
                 label_bytes(shape_count(&info->shape) * dtype_size(info->dtype)).chars,
                 label_bytes(info->stored_bytes).chars);
    }
    for (int64_t i = 0; i < program->results.count; i++) {
        const result_t *result = &program->results.items[i];
        text_add(text, "dataset %s", result->dataset.path);
        if (result->node) {
            text_add(text, "  %s %s  %s", label_shape(&result->node->shape).chars,
                     dtype_name(result->node->dtype), label_bytes(node_bytes(result->node)).chars);
            describe_storage(text, &result->dataset.storage);
        }
        if (i < job->datasets.count && program->meaning.datasets[i].provisional)
            text_add(text, result->node ? "  if its condition keeps everything"
                                        : "  its shape depends on what a condition keeps");
        text_add(text, "\n");
    }
}

static void describe_pass(text_t *text, program_t *program, const pass_t *pass,
                          const limits_t *limits)
{
    const memory_use_t use = pass_memory(pass, &program->keeping, limits);
    text_add(text,
             "reads %s in %" PRId64 " %s, %" PRId64 " %s and %" PRId64
             " %s; memory a rank: %s host, %s device\n",
             label_bytes((int64_t)pass->needs.stored_bytes).chars, pass->tiles,
             pass->tiles == 1 ? "batch" : "batches", pass->slots,
             pass->slots == 1 ? "buffer" : "buffers", pass->streams,
             pass->streams == 1 ? "stream" : "streams", label_bytes(use.host).chars,
             label_bytes(use.device).chars);
    for (const sink_t *sink = pass->sinks.items; sink < pass->sinks.items + pass->sinks.count;
         sink++) {
        if (sink->kind == SINK_DATASET)
            text_add(text, "  writes %s\n", program->results.items[sink->dataset].dataset.path);
        else
            text_add(text, "  %s %s %s (%s)\n", sink->kind == SINK_FOLD ? "reduces to" : "keeps",
                     label_shape(&sink->node->shape).chars,
                     kept_of(&program->keeping, sink->node)->on_disk ? "in a scratch file"
                                                                     : "in memory",
                     label_bytes(kept_bytes(sink->node)).chars);
    }
}

static void describe_plan(text_t *text, program_t *program, const plan_t *plan,
                          const limits_t *limits)
{
    int64_t reading = 0;
    double bytes = 0;
    for (const pass_t *pass = plan->passes.items; pass < plan->passes.items + plan->passes.count;
         pass++) {
        if (pass->sinks.items[0].kind == SINK_NONZERO)
            continue;
        if (pass->needs.reads_inputs)
            text_add(text, "pass %" PRId64 " ", ++reading);
        else
            text_add(text, "a step on results alone ");
        describe_pass(text, program, pass, limits);
        bytes += pass->needs.stored_bytes;
    }
    text_add(text, "%" PRId64 " %s over the inputs, reading about %s\n", reading,
             reading == 1 ? "pass" : "passes", label_bytes((int64_t)bytes).chars);
}

/* Generated kernels are compiled only on request: that takes a while, and they do compile. */
static status_t try_compiling(const backend_t *backend, const plan_t *plan, bool generated_too,
                              diag_t *diag)
{
    for (const pass_t *pass = plan->passes.items; pass < plan->passes.items + plan->passes.count;
         pass++) {
        for (int64_t i = 0; i < pass->steps.count; i++)
            if (pass->steps.items[i].user)
                TRY(backend->try_compile_user(pass->steps.items[i].user->kernel, diag));
        if (generated_too && pass->kernels.count)
            TRY(backend->try_compile(pass->kernels.items, pass->kernels.count, diag));
    }
    return STATUS_OK;
}

static status_t check_and_print(const job_t *job, const run_options_t *options,
                                const station_t *station, const limits_t *limits, diag_t *diag)
{
    program_t program;
    plan_t plan = {0};
    text_t text = {0};
    diag_t existing = {0};
    status_t status = STATUS_OK;
    TRY_OUT(program_open(&program, job, diag));
    TRY_OUT(program_check_output(&program, true, diag));
    TRY_OUT(program_plan(&program, limits, true, &plan, diag));
    TRY_OUT(plan_add_relays(&plan, &program.keeping, limits, diag));
    TRY_OUT(try_compiling(station->backend, &plan, options->backend == BACKEND_CUDA, diag));
    describe_arrays(&text, &program);
    describe_plan(&text, &program, &plan, limits);
    (void)fputs(text.chars, stdout); /* main checks the stream for errors */
    for (int64_t i = 0; i < program.meaning.warnings.count; i++)
        diag_warn("%s", program.meaning.warnings.items[i]);
    if (job->output &&
        output_check(job->output, options->overwrite || options->resume, &existing) != STATUS_OK)
        diag_warn("%s", existing.message);
out:
    free(text.chars);
    plan_free(&plan);
    program_close(&program);
    return status;
}

status_t check_job(team_t *team, const job_t *job, const run_options_t *options, diag_t *diag)
{
    station_t station;
    limits_t limits;
    TRY(station_choose_backend(team, options->backend, false, &station, diag));
    TRY(team_agree(team, placement_bind(team, NULL, &station.cores, diag), diag));
    /* The GPU is not opened, so without --device-memory it is taken to be as large as the host. */
    TRY(station_limits(team, &station, options, placement_available_memory(), &limits, diag));
    return team_agree(team,
                      team_rank(team) == 0 ? check_and_print(job, options, &station, &limits, diag)
                                           : STATUS_OK,
                      diag);
}
