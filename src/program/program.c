#include "program/program.h"

#include <stdlib.h>
#include <string.h>

#include "io/conventions/grid_check.h"
#include "io/hdf5/driver.h"
#include "io/hdf5/opened_files.h"
#include "io/hdf5/superblock.h"
#include "io/output/formats/table.h"
#include "io/output/hdf5/copy_check.h"
#include "io/output/hdf5/output_file.h"
#include "program/frame_results.h"
#include "program/inputs.h"

static status_t build_and_describe(program_t *program, diag_t *diag)
{
    typed_job_free(&program->typed);
    TRY(lang_build(program->graph, program->job, program->inputs, &program->typed, diag));
    return results_describe(program, false, diag);
}

status_t program_reconsider(program_t *program, diag_t *diag)
{
    file_set_t *outer = opened_files_record(&program->opened);
    const status_t status = build_and_describe(program, diag);
    opened_files_record(outer);
    TRY(status);
    /* A dataset that waited for a count has only now opened its coordinates. */
    return program_refuse_input(program, program->job->output, "output", diag);
}

static status_t open_and_index(program_t *program, diag_t *diag)
{
    const job_t *job = program->job;
    TRY(inputs_open(job, &program->following, program->inputs, diag));
    TRY(build_and_describe(program, diag));
    for (int64_t i = 0; i < job->inputs.count; i++)
        TRY(source_index(program->inputs[i], diag));
    grid_check_inputs(program->inputs, job->inputs.count);
    return STATUS_OK;
}

status_t program_open(program_t *program, const job_t *job, follow_options_t following,
                      diag_t *diag)
{
    *program = (program_t){.job = job,
                           .following = following,
                           .inputs = NEW(source_t *, job->inputs.count),
                           .graph = graph_create()};
    for (int64_t i = 0; i < job->datasets.count; i++)
        PUSH(program->results, (result_t){.dataset.path = job->datasets.items[i].path});
    file_set_t *outer = opened_files_record(&program->opened);
    driver_begin_keeping();
    const status_t status = open_and_index(program, diag);
    driver_end_keeping();
    opened_files_record(outer);
    return status;
}

void program_close(program_t *program)
{
    for (int64_t i = 0; program->job && i < program->job->inputs.count; i++)
        source_close(&program->inputs[i]);
    results_free(program);
    intermediates_free(&program->intermediates);
    typed_job_free(&program->typed);
    graph_destroy(&program->graph);
    free(program->inputs);
    free(program->opened.items);
    superblock_forget_warnings();
    *program = (program_t){0};
}

status_t program_refuse_input(const program_t *program, const char *path, const char *role,
                              diag_t *diag)
{
    for (int64_t i = 0; path && i < program->job->inputs.count; i++) {
        bool uses = false;
        TRY(source_uses_file(program->inputs[i], path, &uses, diag));
        if (uses)
            return REFUSE(
                diag,
                "%s is read by the input %s, so it cannot be the %s; inputs are never written",
                path, program->job->inputs.items[i].name, role);
    }
    bool opened = false;
    if (path)
        TRY(file_set_has(&program->opened, path, &opened, diag));
    if (opened)
        return REFUSE(diag,
                      "%s is read by the job, so it cannot be the %s; inputs are never written",
                      path, role);
    return STATUS_OK;
}

status_t program_check_inputs(const program_t *program, diag_t *diag)
{
    for (int64_t i = 0; i < program->job->inputs.count; i++)
        TRY(source_check_unchanged(program->inputs[i], diag));
    /* A file that has arrived since the start may have the output's name. */
    return program->following.expects_writers
               ? program_refuse_input(program, program->job->output, "output", diag)
               : STATUS_OK;
}

static status_t refuse_opened_shards(const program_t *program, diag_t *diag)
{
    const char *output = program->job->output;
    file_set_t replaced = {0};
    hdf5_lock();
    const status_t status = hdf5_leave(output_replaced_files(output, &replaced, diag), diag);
    const bool meet = file_sets_meet(&program->opened, &replaced);
    free(replaced.items);
    TRY(status);
    if (meet)
        return REFUSE(diag, "the job reads shards of %s, which replacing that would remove",
                      output);
    return STATUS_OK;
}

static status_t refuse_replaced_inputs(const program_t *program, diag_t *diag)
{
    const char *output = program->job->output;
    const output_format_t *format = output_format_for(output, false);
    file_set_t replaced = {0};
    const status_t status =
        format->replaced_files ? format->replaced_files(output, &replaced, diag) : STATUS_OK;
    const bool meet = file_sets_meet(&program->opened, &replaced);
    free(replaced.items);
    TRY(status);
    if (meet)
        return REFUSE(diag,
                      "the job reads files that the output %s would replace; inputs are never "
                      "written",
                      output);
    return STATUS_OK;
}

status_t program_check_output(const program_t *program, bool overwrite, diag_t *diag)
{
    const job_t *job = program->job;
    if (!job->output)
        return STATUS_OK;
    TRY(program_refuse_input(program, job->output, "output", diag));
    int64_t reader = 0;
    TRY(output_find_reader(job->output, program->inputs, job->inputs.count, &reader, diag));
    if (reader < job->inputs.count)
        return REFUSE(diag, "the input %s reads shards of %s, which replacing that would remove",
                      job->inputs.items[reader].name, job->output);
    TRY(refuse_opened_shards(program, diag));
    TRY(refuse_replaced_inputs(program, diag));
    const char **paths = NEW(const char *, program->results.count);
    int64_t count = 0;
    for (int64_t i = 0; i < program->results.count; i++)
        if (!program->results.items[i].dataset.is_copy)
            paths[count++] = program->results.items[i].dataset.path;
    const status_t status =
        output_check_copies(job->output, job->copies.items, job->copies.count, paths, count, diag);
    free(paths);
    TRY(status);
    return output_format_for(job->output, false)->check(job->output, overwrite, diag);
}

/* For each node, whether it reads an input that an uncounted condition reads too. Free the result.
 */
static bool *find_shared_reads(const program_t *program)
{
    node_t *const *nodes = program->graph->nodes.items;
    const int64_t count = program->graph->nodes.count;
    bool *shares = NEW(bool, count);
    for (int64_t i = 0; i < program->typed.uncounted.count; i++)
        shares[program->typed.uncounted.items[i]->id] = true;
    for (int64_t i = count - 1; i >= 0; i--)
        for (int k = 0; k < MAX_OPERANDS && shares[i]; k++)
            if (nodes[i]->operand[k])
                shares[nodes[i]->operand[k]->id] = true;
    for (int64_t i = 0; i < count; i++) {
        shares[i] &= nodes[i]->is_input;
        for (int k = 0; k < MAX_OPERANDS; k++)
            shares[i] |= nodes[i]->operand[k] && shares[nodes[i]->operand[k]->id];
    }
    return shares;
}

static device_codec_t device_encodes(const limits_t *limits, const storage_t *storage,
                                     dtype_t dtype)
{
    /* To deflate a chunk, the device needs four times its size besides. */
    enum { LEAST_CHUNKS = 32 };
    const int64_t chunk_bytes = shape_count(&storage->chunks) * dtype_size(dtype);
    const bool has_room = storage->compression != COMPRESSION_DEFLATE ||
                          chunk_bytes <= limits->device_memory / LEAST_CHUNKS;
    return limits->device_encodes && has_room ? compression_on_device(storage, dtype)
                                              : DEVICE_CODEC_NONE;
}

static status_t plan_results(program_t *program, const limits_t *limits, const bool *chosen,
                             plan_t *plan, diag_t *diag)
{
    LIST(output_request_t) requests = {0};
    for (int64_t i = 0; i < program->typed.uncounted.count; i++)
        PUSH(requests, (output_request_t){.node = program->typed.uncounted.items[i],
                                          .dataset = NO_DATASET,
                                          .place = program->typed.uncounted.items[i]->place});
    for (int64_t i = 0; i < program->results.count; i++) {
        const result_t *result = &program->results.items[i];
        if (result->state != RESULT_DESCRIBED || (chosen && !chosen[result->node->id]) ||
            node_bytes(result->node) == 0)
            continue;
        const bool may_copy = limits->is_live && limits->lending.where == LEND_NOTHING;
        node_t *copy = may_copy ? frame_result_copy(program->graph, result->node) : NULL;
        node_t *node = copy && !result->is_materialized ? copy : result->node;
        if (copy || result->is_materialized)
            PUSH(requests,
                 (output_request_t){.node = node, .dataset = NO_DATASET, .place = result->place});
        PUSH(requests,
             (output_request_t){
                 .node = node,
                 .dataset = i,
                 .chunks = result->dataset.storage.chunks,
                 .padding = result->dataset.storage.padding,
                 .place = result->place,
                 .encoded = device_encodes(limits, &result->dataset.storage, result->node->dtype)});
    }
    const status_t status = plan_make(program->graph, &program->intermediates, limits,
                                      requests.items, requests.count, plan, diag);
    free(requests.items);
    return status;
}

status_t program_plan(program_t *program, const limits_t *limits, bool everything, plan_t *plan,
                      diag_t *diag)
{
    *plan = (plan_t){0};
    if (everything)
        TRY(results_describe(program, true, diag));
    /* A format of many files wants as many writes under way as shards do. */
    const output_format_t *format = output_format_for(program->job->output, false);
    limits_t for_format = *limits;
    for_format.writes_shards |= format->file_name != NULL;
    for_format.device_encodes &= format->takes_encoded_chunks || !format->is_persistent;
    limits = &for_format;
    TRY(results_resolve_storage(program, limits, diag));
    TRY(plan_results(program, limits, NULL, plan, diag));
    /* What shares no read with the conditions waits for the round in which it may; having planned
     * it all the same, the run has refused what cannot fit before any work. */
    bool *chosen =
        everything || !program->typed.uncounted.count ? NULL : find_shared_reads(program);
    status_t status = STATUS_OK;
    if (chosen) {
        plan_free(plan);
        status = plan_results(program, limits, chosen, plan, diag);
    }
    for (result_t *result = program->results.items;
         result < program->results.items + program->results.count; result++)
        if (result->state == RESULT_DESCRIBED && (!chosen || chosen[result->node->id]))
            result->state = RESULT_PLANNED;
    free(chosen);
    return status;
}
