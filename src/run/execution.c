#include "run/execution.h"

#include <inttypes.h>
#include <stdlib.h>

#include "run/leftovers.h"

static status_t reserve_space(void *team, int64_t bytes, int64_t *address, diag_t *diag)
{
    return team_counter_add(team, bytes, address, diag);
}

static output_dataset_t *dataset_of(const execution_t *execution, const sink_t *sink)
{
    return &execution->program->results.items[sink->dataset].dataset;
}

static bool goes_to_shards(const execution_t *execution, const sink_t *sink)
{
    return execution->options->shards && sink->node->shape.rank > 0;
}

static status_t open_dataset(execution_t *execution, const pass_t *pass, const sink_t *sink,
                             target_t **target, diag_t *diag)
{
    enum { PAGE = 4096, WORD = 8, LEAST_SHARD = 256 << 20 };
    output_dataset_t *dataset = dataset_of(execution, sink);
    if (goes_to_shards(execution, sink)) {
        const int64_t files =
            ceil_div(node_bytes(sink->node) / team_size(execution->team) + 1, LEAST_SHARD);
        return target_in_shards(execution->output, sink->dataset, team_rank(execution->team),
                                min64(files, pass->threads), dataset->dtype, &dataset->shape,
                                &dataset->storage, target, diag);
    }
    const int64_t bytes = target_fixed_bytes(dataset->dtype, &dataset->shape, &dataset->storage);
    dataset->address = round_up(execution->data_end, bytes >= PAGE ? PAGE : WORD);
    execution->data_end = dataset->address + bytes;
    *target =
        target_in_output(execution->output, dataset->dtype, &dataset->shape, &dataset->storage,
                         dataset->address, (space_t){reserve_space, execution->team});
    return STATUS_OK;
}

static char *scratch_path(const execution_t *execution, const node_t *node)
{
    return mem_format("%s.scratch%" PRId64, output_temporary_path(execution->output), node->id);
}

static status_t open_kept(execution_t *execution, const sink_t *sink, target_t **target,
                          diag_t *diag)
{
    const node_t *node = sink->node;
    kept_t *kept = kept_of(&execution->program->keeping, node);
    const shape_t *shape = &sink->space->shape;
    if (kept->on_disk) {
        char *path = scratch_path(execution, node);
        leftovers_add(path);
        const status_t status = target_in_file(path, node->dtype, shape, target, diag);
        free(path);
        return status;
    }
    for (int plane = 0; plane < plane_count(node); plane++)
        TRY(mem_bulk(shape_count(&node->shape) * dtype_size(plane_dtype(node, plane)),
                     "an intermediate result", &kept->memory[plane], diag));
    if (sink->kind != SINK_FOLD)
        *target = target_in_memory(kept->memory[0], node->dtype, shape);
    return STATUS_OK;
}

/* Rank 0 gets every rank's records of where the dataset's pieces went. */
static status_t gather_records(execution_t *execution, const sink_t *sink, target_t *target,
                               diag_t *diag)
{
    output_dataset_t *dataset = dataset_of(execution, sink);
    int64_t count = 0;
    void *all = NULL;
    status_t status = STATUS_OK;
    if (goes_to_shards(execution, sink)) {
        const shard_record_t *records = NULL;
        TRY(team_agree(execution->team, target_finish_shards(target, &records, &count, diag),
                       diag));
        status = team_gather(execution->team, records, count * (int64_t)sizeof *records, &all,
                             &count, diag);
        dataset->shards = all;
        dataset->shard_count = count / (int64_t)sizeof *records;
    } else if (dataset->storage.chunks.rank) {
        const chunk_record_t *records = target_chunks(target, &count);
        status = team_gather(execution->team, records, count * (int64_t)sizeof *records, &all,
                             &count, diag);
        dataset->chunks = all;
        dataset->chunk_count = count / (int64_t)sizeof *records;
    }
    return status;
}

/* Makes a kept node whole and readable on every rank. */
static status_t publish_kept(execution_t *execution, const sink_t *sink, target_t **target,
                             diag_t *diag)
{
    const node_t *node = sink->node;
    kept_t *kept = kept_of(&execution->program->keeping, node);
    kept->ready = true;
    if (kept->on_disk) {
        TRY(team_agree(execution->team, target_close(target, diag), diag));
        char *path = scratch_path(execution, node);
        const status_t status =
            source_from_file(path, node->dtype, &node->shape, &kept->source[0], diag);
        free(path);
        return team_agree(execution->team, status, diag);
    }
    for (int plane = 0; plane < plane_count(node); plane++)
        kept->source[plane] =
            source_from_memory(kept->memory[plane], plane_dtype(node, plane), &node->shape);
    if (sink->kind == SINK_FOLD)
        return combine_planes(execution->team, node, kept->memory, diag);
    /* Each byte has been written by one rank, and is zero on the others. */
    return team_allreduce(execution->team, kept->memory[0], node_bytes(node), DTYPE_UINT8, TEAM_OR,
                          diag);
}

static status_t fill_targets(execution_t *execution, const pass_t *pass, target_t *const *targets,
                             diag_t *diag)
{
    team_t *team = execution->team;
    if (pass->sinks.items[0].kind == SINK_NONZERO)
        return team_agree(
            team, write_places(execution, pass->sinks.items[0].node->operand[0], targets[0], diag),
            diag);
    const ring_task_t task = {execution->rig,
                              execution->program->graph,
                              &execution->program->keeping,
                              pass,
                              targets,
                              pass_first_tile(pass, team_rank(team), team_size(team)),
                              pass_first_tile(pass, team_rank(team) + 1, team_size(team))};
    execution->passes += pass->needs.reads_inputs;
    TRY(team_counter_set(team, execution->data_end, diag));
    TRY(ring_run(team, &task, diag));
    return team_counter_get(team, &execution->data_end, diag);
}

status_t execute_pass(execution_t *execution, const pass_t *pass, diag_t *diag)
{
    const sink_t *sinks = pass->sinks.items;
    target_t **targets = NEW(target_t *, pass->sinks.count);
    status_t status = STATUS_OK;
    for (int64_t i = 0; i < pass->sinks.count && status == STATUS_OK; i++)
        status = sinks[i].kind == SINK_DATASET
                     ? open_dataset(execution, pass, &sinks[i], &targets[i], diag)
                     : open_kept(execution, &sinks[i], &targets[i], diag);
    TRY_OUT(team_agree(execution->team, status, diag));
    TRY_OUT(fill_targets(execution, pass, targets, diag));
    for (int64_t i = 0; i < pass->sinks.count; i++)
        TRY_OUT(sinks[i].kind == SINK_DATASET
                    ? gather_records(execution, &sinks[i], targets[i], diag)
                    : publish_kept(execution, &sinks[i], &targets[i], diag));
out:
    for (int64_t i = 0; i < pass->sinks.count; i++)
        if (target_close(&targets[i], diag) != STATUS_OK)
            status = diag->status;
    free(targets);
    return team_agree(execution->team, status, diag);
}
