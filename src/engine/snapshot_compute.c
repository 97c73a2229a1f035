/* Runs the job on its first frames without reading them. In the graph for those frames, each node
 * that is a prefix of a seed counts as materialized already, so only the work behind those is left:
 * dividing a sum by the count, listing the hits. This rank does it alone, on the CPU back end. */
#include <stdlib.h>

#include "base/box.h"
#include "engine/index.h"
#include "engine/placement.h"
#include "engine/resume.h"
#include "engine/snapshot_parts.h"
#include "ring/host_io.h"

enum { NO_CULPRIT = -1 };

typedef struct {
    const capture_t *capture;
    bool *has_failed; /* for each dataset */
    int64_t culprit;  /* the dataset whose passes are running */
    snapshot_t *snapshot;
    int64_t taken; /* datasets that take_result has seen */

    job_t job;
    program_t program;
    LIST(bool) is_at_hand; /* for each node: it needs only seeds and readable inputs */
    run_options_t options;
    limits_t limits;
    activity_t activity;
    device_context_t dev;
    execution_t execution;
} short_run_t;

/* The datasets' values and their own attributes, and no file. It borrows from `job`. */
static job_t bare_job(const job_t *job)
{
    job_t bare = {
        .params = job->params, .inputs = job->inputs, .lets = job->lets, .kernels = job->kernels};
    for (int64_t i = 0; i < job->datasets.count; i++) {
        const job_dataset_t *dataset = &job->datasets.items[i];
        PUSH(bare.datasets, (job_dataset_t){.path = dataset->path,
                                            .expression = dataset->expression,
                                            .fill_value = dataset->fill_value});
    }
    return bare;
}

static status_t plant(short_run_t *run, node_t *node, const seed_t *seed, diag_t *diag)
{
    intermediate_t *intermediate = intermediate_of(&run->program.intermediates, node);
    intermediate->wanted = intermediate->ready = true;
    const box_t corner = box_whole(&node->shape);
    for (int field = 0; field < field_count(node); field++) {
        const dtype_t dtype = field_dtype(node, field);
        source_t **source = &intermediate->source[field];
        *source = source_from_memory(seed->fields[field], dtype, &seed->node->shape);
        if (shape_equal(&node->shape, &seed->node->shape))
            continue;
        void **memory = &intermediate->memory[field];
        TRY(mem_bulk(shape_count(&node->shape) * dtype_size(dtype), "a snapshot", memory, diag));
        TRY(read_box(*source, &corner, *memory, &(totals_t){0}, diag));
        source_close(source);
        *source = source_from_memory(*memory, dtype, &node->shape);
    }
    return STATUS_OK;
}

static bool follows_from_operands(const short_run_t *run, const node_t *node)
{
    bool follows = !node->is_input;
    for (int64_t i = 0; i < run->capture->readable.count; i++)
        follows |= run->capture->readable.items[i] == node->source;
    for (int k = 0; k < MAX_OPERANDS; k++)
        follows &= !node->operand[k] || run->is_at_hand.items[node->operand[k]->id];
    return follows;
}

static status_t seed_new_nodes(short_run_t *run, diag_t *diag)
{
    graph_t *graph = run->program.graph;
    const seed_t *seeds = run->capture->seeds.items, *end = seeds + run->capture->seeds.count;
    while (run->is_at_hand.count < graph->nodes.count) {
        node_t *node = graph->nodes.items[run->is_at_hand.count];
        /* The planner takes an input to be read from its file. */
        const seed_t *seed = node->kind == NODE_SOURCE ? end : seeds;
        while (seed < end && !prefix_is_done(graph, node, seed->node, &seed->done))
            seed++;
        if (seed < end)
            TRY(plant(run, node, seed, diag));
        const bool is_at_hand = seed < end || follows_from_operands(run, node);
        PUSH(run->is_at_hand, is_at_hand);
    }
    return STATUS_OK;
}

/* Computes the program's uncounted conditions, and its datasets in the state RESULT_DESCRIBED. */
static status_t run_passes(short_run_t *run, diag_t *diag)
{
    execution_t *execution = &run->execution;
    plan_t plan = {0};
    status_t status = STATUS_OK;
    TRY_OUT(resume_plan(execution, &run->limits, &plan, diag));
    TRY_OUT(resume_afresh(execution, &plan, diag));
    progress_begin_round(&execution->progress_display, &run->options, &plan, false);
    for (int64_t i = 0; i < plan.passes.count; i++)
        TRY_OUT(execute_pass(execution, &plan.passes.items[i], diag));
out:
    if (sinks_release(execution, INT64_MAX, diag) != STATUS_OK)
        status = diag->status;
    holding_forget(&run->program.intermediates);
    plan_free(&plan);
    return status;
}

/* Builds the graph again until every condition that is at hand has been counted. */
static status_t settle_shapes(short_run_t *run, diag_t *diag)
{
    program_t *program = &run->program;
    typed_job_t *typed = &program->typed;
    do {
        typed_job_free(typed);
        TRY(lang_build_leniently(program->graph, &run->job, program->inputs, typed, diag));
        TRY(seed_new_nodes(run, diag));
        int64_t kept = 0;
        for (int64_t i = 0; i < typed->uncounted.count; i++)
            if (run->is_at_hand.items[typed->uncounted.items[i]->id])
                typed->uncounted.items[kept++] = typed->uncounted.items[i];
        typed->uncounted.count = kept;
        TRY(run_passes(run, diag));
        for (int64_t i = 0; i < kept; i++)
            TRY(count_condition(&run->execution, typed->uncounted.items[i], diag));
    } while (typed->uncounted.count > 0);
    TRY(results_describe(program, false, diag));
    return seed_new_nodes(run, diag);
}

static bool is_wanted(const short_run_t *run, int64_t index)
{
    const program_t *whole = run->capture->program;
    const node_t *node = run->program.results.items[index].node;
    const node_t *written = whole->results.items[index].node;
    /* The job's `like` may give values another type, or mark the missing ones. */
    const bool is_recoded = whole->job->datasets.items[index].like && written &&
                            written != whole->typed.datasets[index].node;
    return node && run->is_at_hand.items[node->id] && node_bytes(node) <= LARGEST_IN_SNAPSHOT &&
           !is_recoded && !run->has_failed[index];
}

static status_t take_result(void *user_data, const char *path, dtype_t dtype, const shape_t *shape,
                            void *data, diag_t *diag)
{
    (void)diag;
    short_run_t *run = user_data;
    const int64_t index = run->taken++;
    if (is_wanted(run, index))
        run->snapshot->arrays[run->snapshot->count++] = (struct snapshot_array){
            .index = index, .path = path, .dtype = dtype, .shape = *shape, .data = data};
    return STATUS_OK;
}

/* One at a time, since a dataset may fail on few frames, as max(x[hits]) does without a hit. */
static status_t compute_datasets(short_run_t *run, diag_t *diag)
{
    result_t *results = run->program.results.items;
    for (int64_t i = 0; i < run->job.datasets.count; i++)
        results[i].state = RESULT_UNKNOWN;
    for (int64_t i = 0; i < run->job.datasets.count; i++) {
        if (!is_wanted(run, i))
            continue;
        results[i].state = RESULT_DESCRIBED;
        run->culprit = i;
        TRY(run_passes(run, diag));
    }
    run->culprit = NO_CULPRIT;
    return index_commit(&run->execution, diag);
}

static status_t open_and_compute(short_run_t *run, diag_t *diag)
{
    comm_t *comm = run->execution.comm;
    placement_t placement;
    bool complete = false;
    TRY(placement_choose_backend(comm, &run->options, true, &placement, diag));
    TRY(placement_limits(comm, &placement, &run->options, placement_guess_device_memory(&placement),
                         &run->limits, diag));
    run->dev.backend = placement.backend;
    TRY(run->dev.backend->open(0, run->capture->threads, &run->dev.device, diag));
    TRY(resume_begin(&run->execution, &complete, diag));
    TRY(settle_shapes(run, diag));
    return compute_datasets(run, diag);
}

/* The run has its first four members. */
static status_t attempt(short_run_t *run, diag_t *diag)
{
    const program_t *whole = run->capture->program;
    run->job = bare_job(whole->job);
    run->program = (program_t){
        .job = &run->job,
        .inputs = whole->inputs,
        .graph = graph_create_prefix(whole->graph, &run->capture->cut, run->snapshot->frames_done)};
    for (int64_t i = 0; i < run->job.datasets.count; i++)
        PUSH(run->program.results, (result_t){.dataset.path = run->job.datasets.items[i].path});
    run->options = (run_options_t){.backend = BACKEND_CPU,
                                   .threads = run->capture->threads,
                                   .consumer = {.take = take_result, .user_data = run}};
    activity_init(&run->activity, false);
    run->dev.activity = &run->activity;
    run->execution = (execution_t){.comm = comm_create(),
                                   .options = &run->options,
                                   .program = &run->program,
                                   .dev = &run->dev};

    status_t status = open_and_compute(run, diag);

    (void)resume_end(&run->execution);
    if (run->dev.device && run->dev.backend->close(run->dev.device, diag) != STATUS_OK)
        status = diag->status;
    device_context_free(&run->dev);
    comm_destroy(&run->execution.comm);
    activity_destroy(&run->activity);
    results_free(&run->program);
    intermediates_free(&run->program.intermediates);
    typed_job_free(&run->program.typed);
    graph_destroy(&run->program.graph);
    free(run->job.datasets.items);
    free(run->is_at_hand.items);
    return status;
}

status_t snapshot_compute(const capture_t *capture, int64_t frames, snapshot_t *snapshot,
                          diag_t *diag)
{
    const int64_t datasets = capture->program->job->datasets.count;
    bool *has_failed = NEW(bool, datasets);
    *snapshot = (snapshot_t){.frames_done = frames, .arrays = NEW(struct snapshot_array, datasets)};
    for (;;) {
        short_run_t run = {.capture = capture,
                           .has_failed = has_failed,
                           .culprit = NO_CULPRIT,
                           .snapshot = snapshot};
        if (attempt(&run, diag) == STATUS_OK || run.culprit == NO_CULPRIT)
            break;
        has_failed[run.culprit] = true;
        *diag = (diag_t){0};
    }
    free(has_failed);
    return diag->status;
}

void snapshot_free(snapshot_t *snapshot)
{
    for (int64_t i = 0; i < snapshot->count; i++)
        free(snapshot->arrays[i].data);
    free(snapshot->arrays);
    *snapshot = (snapshot_t){0};
}
