/* The `check` command. */
#include "commands/check.h"

#include <inttypes.h>
#include <stdlib.h>

#include "commands/report.h"
#include "engine/follow.h"
#include "engine/placement.h"
#include "engine/protect.h"
#include "io/output/formats/table.h"
#include "ring/steps.h"

/* Each part of the plan is described twice over: as a line of text, and in JSON. */
typedef struct {
    text_t text;
    json_object *json;
} description_t;

static void describe_array(text_t *text, json_object *json, const shape_t *shape, dtype_t dtype)
{
    const int64_t bytes = shape_count(shape) * dtype_size(dtype);
    text_add(text, "  %s %s  %s", format_shape(shape).chars, dtype_name(dtype),
             format_bytes(bytes).chars);
    json_set_shape(json, "shape", shape);
    json_set_text(json, "dtype", dtype_name(dtype));
    json_set_integer(json, "bytes", bytes);
}

static void describe_storage(text_t *text, json_object *json, const storage_t *storage)
{
    const char *name = compression_name(storage->compression);
    json_set_text(json, "compression", name);
    if (storage->chunks.rank == 0)
        return;
    text_add(text, "  %s chunks of %s",
             storage->compression == COMPRESSION_NONE ? "uncompressed" : name,
             format_shape(&storage->chunks).chars);
    json_set_shape(json, "chunks", &storage->chunks);
}

static void describe_inputs(description_t *description, const program_t *program)
{
    text_t *text = &description->text;
    json_object *inputs = json_set(description->json, "inputs", json_object_new_array());
    for (int64_t i = 0; i < program->job->inputs.count; i++) {
        const char *name = program->job->inputs.items[i].name;
        const source_info_t *info = source_info(program->inputs[i]);
        if (program->job->inputs.items[i].default_is_none &&
            source_part_count(program->inputs[i]) == 0)
            continue;
        json_object *json = json_append(inputs, json_create());
        text_add(text, "input %s", name);
        json_set_text(json, "name", name);
        describe_array(text, json, &info->shape, info->dtype);
        text_add(text, ", stored in %s\n", format_bytes(info->stored_bytes).chars);
        json_set_integer(json, "stored_bytes", info->stored_bytes);
    }
}

static void describe_datasets(description_t *description, const program_t *program)
{
    text_t *text = &description->text;
    json_object *datasets = json_set(description->json, "datasets", json_object_new_array());
    for (int64_t i = 0; i < program->results.count; i++) {
        const result_t *result = &program->results.items[i];
        json_object *json = json_append(datasets, json_create());
        text_add(text, "dataset %s", result->dataset.path);
        json_set_text(json, "path", result->dataset.path);
        if (result->node) {
            describe_array(text, json, &result->node->shape, result->node->dtype);
            describe_storage(text, json, &result->dataset.storage);
        }
        const bool provisional =
            i < program->job->datasets.count && program->typed.datasets[i].provisional;
        json_set(json, "depends_on_selection", json_object_new_boolean(provisional));
        if (provisional)
            text_add(text, result->node ? "  if its condition keeps everything"
                                        : "  its shape depends on what a condition keeps");
        text_add(text, "\n");
    }
}

static void describe_whereabouts(text_t *text, const whereabouts_t *whereabouts)
{
    const int64_t device = whereabouts->rank_bytes[TIER_DEVICE],
                  host = whereabouts->rank_bytes[TIER_HOST];
    const short_string_t size = format_bytes(whereabouts->bytes);
    if (device > 0 && host > 0)
        text_add(text, "in device and host memory (%s; a rank: %s device, %s host)\n", size.chars,
                 format_bytes(device).chars, format_bytes(host).chars);
    else if (device + host == 0)
        text_add(text, "in a scratch file (%s)\n", size.chars);
    else if (device + host < whereabouts->bytes)
        text_add(text, "in %s (%s; a rank: %s)\n", device > 0 ? "device memory" : "memory",
                 size.chars, format_bytes(device + host).chars);
    else
        text_add(text, "in %s (%s)\n", device > 0 ? "device memory" : "memory", size.chars);
}

/* Its length is not known until the run has counted its rows. */
static void describe_list(text_t *text, json_object *keeps, const node_t *list)
{
    whereabouts_t empty = {.shape = list->shape};
    empty.shape.extent[0] = 1;
    const int64_t row_bytes = shape_count(&empty.shape) * dtype_size(list->dtype);
    empty.shape.extent[0] = 0;
    text_add(text, "  keeps a list, of %s for each row that its condition gives\n",
             format_bytes(row_bytes).chars);
    json_set_integer(json_append(keeps, report_intermediate(&empty)), "bytes_per_row", row_bytes);
}

static void describe_sinks(text_t *text, json_object *json, program_t *program, const pass_t *pass)
{
    json_object *writes = json_set(json, "writes", json_object_new_array());
    json_object *keeps = json_set(json, "keeps", json_object_new_array());
    for (const sink_t *sink = pass->sinks.items; sink < pass->sinks.items + pass->sinks.count;
         sink++) {
        if (sink->kind == SINK_DATASET) {
            const char *path = program->results.items[sink->dataset].dataset.path;
            text_add(text, "  writes %s\n", path);
            json_append(writes, json_new_text(path));
            continue;
        }
        if (sink->kind == SINK_PACKED) {
            describe_list(text, keeps, sink->node);
            continue;
        }
        const whereabouts_t whereabouts = whereabouts_of(&program->intermediates, sink->node);
        text_add(text, "  %s %s ", sink->kind == SINK_FOLD ? "reduces to" : "keeps",
                 format_shape(&sink->node->shape).chars);
        describe_whereabouts(text, &whereabouts);
        json_append(keeps, report_intermediate(&whereabouts));
    }
}

static void describe_decoding(text_t *text, json_object *json, const program_t *program,
                              const pass_t *pass)
{
    json_object *decodes = json_set(json, "decodes", json_object_new_array());
    for (int64_t i = 0; i < program->job->inputs.count; i++) {
        bool on_device = false, on_host = false;
        for (const buffer_t *it = pass->buffers.items;
             it < pass->buffers.items + pass->buffers.count; it++)
            if (it->role == BUFFER_LOADED && it->original &&
                it->from->source == program->inputs[i] && it->decoding_cost > 0 && !it->resident)
                *(it->compressed.bytes ? &on_device : &on_host) = true;
        if (!on_device && !on_host)
            continue;
        const char *name = program->job->inputs.items[i].name;
        const char *where = on_device ? "the device" : "reader threads";
        text_add(text, "  decodes %s on %s\n", name, where);
        json_object *entry = json_append(decodes, json_create());
        json_set_text(entry, "input", name);
        json_set(entry, "on_device", json_object_new_boolean(on_device));
    }
}

static void describe_pass(text_t *text, json_object *json, program_t *program, const pass_t *pass,
                          const limits_t *limits)
{
    const memory_use_t use = pass_memory(pass, &program->intermediates, limits);
    if (pass->footprint.reads_inputs || pass->footprint.stored_bytes > 0)
        text_add(text, "reads %s in ", format_bytes((int64_t)pass->footprint.stored_bytes).chars);
    const int64_t batches = pass->tiles * batches_a_tile(pass);
    text_add(text,
             "%" PRId64 " %s, %" PRId64 " %s and %" PRId64
             " %s; memory a rank: %s host, %s device\n",
             batches, batches == 1 ? "batch" : "batches", pass->slots,
             pass->slots == 1 ? "buffer" : "buffers", pass->streams,
             pass->streams == 1 ? "stream" : "streams", format_bytes(use.host).chars,
             format_bytes(use.device).chars);
    json_set(json, "reads_inputs", json_object_new_boolean(pass->footprint.reads_inputs));
    json_set_integer(json, "bytes_read", (int64_t)pass->footprint.stored_bytes);
    json_set_integer(json, "batches", batches);
    json_set_integer(json, "buffers", pass->slots);
    json_set_integer(json, "streams", pass->streams);
    json_set_integer(json, "host_bytes", use.host);
    json_set_integer(json, "device_bytes", use.device);
    describe_decoding(text, json, program, pass);
    describe_sinks(text, json, program, pass);
}

static void describe_plan(description_t *description, program_t *program, const plan_t *plan,
                          const limits_t *limits)
{
    text_t *text = &description->text;
    json_object *steps = json_set(description->json, "steps", json_object_new_array());
    int64_t reading = 0;
    double bytes = 0;
    for (const pass_t *pass = plan->passes.items; pass < plan->passes.items + plan->passes.count;
         pass++) {
        if (pass->sinks.items[0].kind == SINK_NONZERO)
            continue;
        if (pass->footprint.reads_inputs)
            text_add(text, "pass %" PRId64 " ", ++reading);
        else
            text_add(text, "step without input: ");
        describe_pass(text, json_append(steps, json_create()), program, pass, limits);
        bytes += pass->footprint.stored_bytes;
    }
    text_add(text, "%" PRId64 " %s over the inputs, reading about %s\n", reading,
             reading == 1 ? "pass" : "passes", format_bytes((int64_t)bytes).chars);
    json_set_integer(description->json, "passes", reading);
    json_set_integer(description->json, "bytes_read", (int64_t)bytes);
}

static void describe_requirements(description_t *description, const program_t *program)
{
    const int64_t count = program->typed.open_requirements;
    json_set_integer(description->json, "open_requirements", count);
    if (count > 0)
        text_add(&description->text, "the run will test %" PRId64 " more %s on the values\n", count,
                 count == 1 ? "requirement" : "requirements");
}

static void add_warning(json_object *warnings, const char *text)
{
    diag_warn("%s", text);
    json_append(warnings, json_new_text(text));
}

/* An existing output and absent frames would fail a run, but may be otherwise by then. */
static void describe_warnings(description_t *description, const program_t *program,
                              const run_options_t *options)
{
    json_object *warnings = json_set(description->json, "warnings", json_object_new_array());
    for (int64_t i = 0; i < program->typed.warnings.count; i++)
        add_warning(warnings, program->typed.warnings.items[i]);
    const char *output = program->job->output;
    diag_t existing = {0}, absent = {0};
    if (output &&
        output_format_for(output, false)
                ->check(output, options->overwrite || options->resume, &existing) != STATUS_OK)
        add_warning(warnings, existing.message);
    if (follow_require_all(program, &absent) != STATUS_OK)
        add_warning(warnings, absent.message);
}

/* Generated kernels are compiled only on request: that takes a while, and they do compile. */
static status_t try_compiling(const backend_t *backend, const plan_t *plan, bool generated_too,
                              int threads, diag_t *diag)
{
    for (int64_t i = 0; i < plan->passes.count; i++)
        TRY(steps_check(backend, &plan->passes.items[i], diag));
    if (!generated_too)
        return STATUS_OK;
    LIST(kernel_t) kernels = {0};
    for (int64_t i = 0; i < plan->passes.count; i++)
        for (int64_t k = 0; k < plan->passes.items[i].kernels.count; k++)
            PUSH(kernels, plan->passes.items[i].kernels.items[k]);
    const status_t status = backend->try_compile(kernels.items, kernels.count, threads, diag);
    free(kernels.items);
    return status;
}

static status_t check_and_print(const job_t *job, const run_options_t *options,
                                const placement_t *placement, const limits_t *limits,
                                json_object *json, FILE *out, diag_t *diag)
{
    program_t program;
    plan_t plan = {0};
    description_t description = {.json = json};
    status_t status = STATUS_OK;
    TRY_OUT(program_open(&program, job, options_following(options), diag));
    TRY_OUT(program_check_output(&program, true, diag));
    TRY_OUT(protect_check_paths(&program, options, diag));
    TRY_OUT(program_plan(&program, limits, true, &plan, diag));
    limits_t usable = *limits;
    usable.keeps_folds_whole = program.typed.uncounted.count > 0;
    TRY_OUT(plan_use_spare_memory(&plan, &program.intermediates, &usable, diag));
    TRY_OUT(try_compiling(placement->backend, &plan, options->backend == BACKEND_CUDA,
                          (int)limits->threads, diag));
    if (job->output)
        json_set_text(json, "output", job->output);
    describe_inputs(&description, &program);
    describe_datasets(&description, &program);
    describe_requirements(&description, &program);
    describe_plan(&description, &program, &plan, limits);
    if (!options->json)
        (void)fputs(description.text.chars, out);
    describe_warnings(&description, &program, options);
out:
    free(description.text.chars);
    plan_free(&plan);
    program_close(&program);
    return status;
}

status_t check_describe(comm_t *comm, const job_t *job, const run_options_t *options,
                        json_object *json, FILE *out, diag_t *diag)
{
    placement_t placement;
    limits_t limits;
    TRY(placement_choose_backend(comm, options, false, &placement, diag));
    TRY(comm_agree(comm, topology_bind_cores(comm, NULL, &placement.cores, diag), diag));
    TRY(placement_limits(comm, &placement, options, placement_guess_device_memory(&placement),
                         &limits, diag));
    status_t status = STATUS_OK;
    if (comm_rank(comm) == 0)
        status = check_and_print(job, options, &placement, &limits, json, out, diag);
    return comm_agree(comm, status, diag);
}

/* protect.c knows the document by its first field. */
json_object *check_document_create(void)
{
    json_object *document = json_create();
    json_set_text(document, "command", "h5mill check");
    json_set_text(document, "version", H5MILL_VERSION);
    return document;
}

status_t check_document_emit(comm_t *comm, json_object *document, const run_options_t *options,
                             FILE *out, diag_t *diag)
{
    status_t status = STATUS_OK;
    if (comm_rank(comm) == 0) {
        char *text = json_format(document);
        if (options->json)
            (void)fputs(text, out);
        if (options->report)
            status = report_save(options->report, "report", text, options->overwrite, diag);
        free(text);
    }
    if (options->trace)
        diag_warn("check runs nothing, so it writes no trace to %s", options->trace);
    return comm_agree(comm, status, diag);
}

status_t check_job(comm_t *comm, const job_t *job, const run_options_t *options, FILE *out,
                   diag_t *diag)
{
    json_object *document = check_document_create();
    status_t status = check_describe(comm, job, options, document, out, diag);
    if (status == STATUS_OK)
        status = check_document_emit(comm, document, options, out, diag);
    json_object_put(document);
    return status;
}
