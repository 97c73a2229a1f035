#include "engine/runner.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/follow.h"
#include "engine/index.h"
#include "engine/protect.h"
#include "engine/resume.h"
#include "engine/same_inputs.h"
#include "engine/share_opening.h"
#include "engine/snapshot.h"

struct runner {
    placement_t placement;
    limits_t limits;
    activity_t activity;
    device_context_t dev;
    execution_t execution;
    double mark;            /* the end of the last step that the trace has */
    int64_t jobs_on_device; /* since it was opened */
    bool placed, has_limits, announced, broken;

    const job_t *job;   /* the present one */
    catalog_t *catalog; /* NULL unless the ranks share its opening, and once it is needless */
    follow_options_t following;
    program_t program;
    plan_t plan;         /* of its latest round */
    int64_t jobs_before; /* jobs_on_device when it began */
    diag_t opening;      /* how program_open went, on its own thread */
};

static void trace_step(runner_t *run, const char *name)
{
    activity_add_setup(&run->activity, SETUP_ROW_RUN, name, run->mark);
    run->mark = clock_seconds();
}

static void *survey_inputs(void *argument)
{
    runner_t *run = argument;
    opening_survey(run->execution.comm, run->job, run->catalog);
    return NULL;
}

static void *open_program(void *argument)
{
    runner_t *run = argument;
    catalog_use(run->catalog);
    if (program_open(&run->program, run->job, run->following, &run->opening) == STATUS_OK)
        (void)follow_require_all(&run->program, &run->opening);
    catalog_use(NULL);
    return NULL;
}

static status_t find_device(runner_t *run, diag_t *diag)
{
    comm_t *comm = run->execution.comm;
    const run_options_t *options = run->execution.options;
    if (run->placed)
        return STATUS_OK;
    TRY(placement_choose_backend(comm, options, true, &run->placement, diag));
    TRY(placement_select_device(comm, options, &run->placement, diag));
    trace_step(run, "find devices");
    run->placed = true;
    return STATUS_OK;
}

static status_t open_device(runner_t *run, diag_t *diag)
{
    comm_t *comm = run->execution.comm;
    const run_options_t *options = run->execution.options;
    placement_t *placement = &run->placement;
    if (run->dev.device)
        return STATUS_OK;
    TRY(find_device(run, diag));
    const backend_t *backend = run->dev.backend = placement->backend;
    const int threads = options->threads ? (int)options->threads : placement->cores.cores;
    TRY(comm_agree(comm, backend->open(placement->choice.device, threads, &run->dev.device, diag),
                   diag));
    if (run->has_limits)
        return STATUS_OK;
    run->has_limits = true;
    /* After all ranks' contexts exist, which take memory too. */
    int64_t free_bytes = 0;
    TRY(comm_agree(comm, backend->free_bytes(run->dev.device, &free_bytes, diag), diag));
    trace_step(run, "open device");
    return placement_limits(comm, placement, options, free_bytes / placement->choice.sharers,
                            &run->limits, diag);
}

/* The results stand, or have failed for a better reason, whatever happens here. */
static void close_device(runner_t *run, bool warns)
{
    diag_t closing = {0};
    if (run->dev.device && run->dev.backend->close(run->dev.device, &closing) != STATUS_OK && warns)
        diag_warn("%s", closing.message);
    device_context_free(&run->dev);
    run->dev = (device_context_t){.backend = run->dev.backend, .activity = &run->activity};
    run->jobs_on_device = 0;
}

/* Runs `background` on a thread of its own during a collective step. */
static status_t overlap(runner_t *run, void *(*background)(void *),
                        status_t (*step)(runner_t *, diag_t *), diag_t *diag)
{
    thread_t thread = {0};
    status_t status =
        comm_agree(run->execution.comm, thread_start(&thread, background, run, diag), diag);
    if (status == STATUS_OK)
        status = step(run, diag);
    thread_join(&thread);
    return status;
}

/* A callback on rank 0 alone is an easy mistake, and would make the collectives differ. */
static status_t require_same_mode(comm_t *comm, const run_options_t *options, diag_t *diag)
{
    const bool snapshots = options_want_snapshots(options), follows = options->follow > 0;
    bool any[] = {snapshots, !snapshots, follows, !follows};
    TRY(comm_allreduce(comm, any, COUNT_OF(any), DTYPE_BOOL, COMM_OR, diag));
    if (any[0] && any[1])
        return REFUSE(diag, "only some ranks ask for snapshots; all must, or none");
    if (any[2] && any[3])
        return REFUSE(diag, "only some ranks have the option follow; all must, or none");
    return STATUS_OK;
}

/* Starting CUDA's driver and making a context take most of a second, in which the inputs are
 * opened and indexed. */
static status_t start(runner_t *run, diag_t *diag)
{
    comm_t *comm = run->execution.comm;
    const run_options_t *options = run->execution.options;
    TRY(require_same_mode(comm, options, diag));
    TRY(follow_choose(comm, run->job, options, &run->following, diag));
    run->broken = true;
    run->opening = (diag_t){0};
    if (!run->following.expects_writers) /* whose files keep changing */
        TRY(opening_begin(comm, run->job, options, &run->catalog, diag));
    if (run->catalog) {
        TRY(overlap(run, survey_inputs, find_device, diag));
        TRY(opening_exchange(comm, options, run->catalog, diag));
    }
    TRY(overlap(run, open_program, open_device, diag));
    run->broken = false;
    *diag = run->opening;
    if (diag->status == STATUS_OK && comm_rank(comm) == 0)
        (void)program_check_output(&run->program, options->overwrite || options->resume, diag);
    TRY(comm_agree(comm, diag->status, diag));
    status_t status =
        comm_rank(comm) == 0 ? protect_check_paths(&run->program, options, diag) : STATUS_OK;
    status = comm_agree(comm, status, diag);
    run->broken = status != STATUS_OK;
    TRY(status);
    trace_step(run, "open inputs");
    return require_same_inputs(comm, &run->program, diag);
}

static status_t refuse_large_results(const runner_t *run, diag_t *diag)
{
    const result_consumer_t *consumer = &run->execution.options->consumer;
    for (int64_t i = 0; consumer->most_elements > 0 && i < run->job->datasets.count; i++) {
        const node_t *node = run->program.results.items[i].node;
        if (node && shape_count(&node->shape) > consumer->most_elements)
            return REFUSE(diag,
                          "the result has the shape %s, more than %" PRId64
                          " elements; take a slice, or give -o FILE:/DATASET",
                          format_shape(&node->shape).chars, consumer->most_elements);
    }
    return STATUS_OK;
}

static bool lends(const runner_t *run)
{
    return run->limits.lending.where != LEND_NOTHING;
}

static void note_intermediates(runner_t *run, bool first_round)
{
    if (first_round)
        run->execution.intermediates.count = 0;
    for (int64_t p = 0; p < run->plan.passes.count; p++) {
        const pass_t *pass = &run->plan.passes.items[p];
        for (int64_t i = 0; i < pass->sinks.count; i++)
            if (pass->sinks.items[i].kind != SINK_DATASET)
                PUSH(run->execution.intermediates,
                     whereabouts_of(&run->program.intermediates, pass->sinks.items[i].node));
    }
}

/* A job is compiled again after its conditions are counted. Any rank may read all the times of
 * joined netCDF files, and rank 0 compares the attributes of all parts when a result takes them. */
static bool needs_catalog(const runner_t *run)
{
    const program_t *program = &run->program;
    bool needs = program->typed.uncounted.count > 0;
    for (int64_t i = 0; i < run->job->inputs.count; i++) {
        const source_t *input = program->inputs[i];
        needs |= source_part_count(input) > 1 && source_part(input, 0).in_netcdf_file;
    }
    for (int64_t i = 0; i < program->results.count && comm_rank(run->execution.comm) == 0; i++) {
        const source_t *like = program->results.items[i].dataset.like;
        needs |= like && source_part_count(like) > 1;
    }
    return needs;
}

static status_t run_round(runner_t *run, bool first, diag_t *diag)
{
    execution_t *execution = &run->execution;
    program_t *program = &run->program;
    if (run->catalog && !needs_catalog(run))
        catalog_destroy(&run->catalog);
    if (!execution->output->format->is_persistent && !lends(run))
        TRY(refuse_large_results(run, diag));
    TRY(comm_agree(execution->comm, sinks_release(execution, INT64_MAX, diag), diag));
    holding_forget(&program->intermediates);
    plan_free(&run->plan);
    TRY(resume_plan(execution, &run->limits, &run->plan, diag));
    note_intermediates(run, first);
    if (!run->announced)
        TRY(placement_announce(execution->comm, &run->placement, diag));
    run->announced = true;
    for (int64_t i = 0; first && i < program->typed.warnings.count; i++)
        diag_warn("%s", program->typed.warnings.items[i]);
    TRY(resume_afresh(execution, &run->plan, diag));
    trace_step(run, "plan");
    if (first)
        run->jobs_on_device++;
    activity_mark(&run->activity);
    progress_begin_round(&execution->progress_display, execution->options, &run->plan,
                         program->typed.uncounted.count > 0);
    snapshots_choose_pass(execution->snapshots, &run->plan);
    const status_t status = resume_passes(execution, &run->plan, diag);
    progress_end_round(&execution->progress_display);
    run->mark = clock_seconds();
    return status;
}

/* Counting a round's conditions settles the shapes that the next one needs. */
static status_t count_conditions(runner_t *run, diag_t *diag)
{
    program_t *program = &run->program;
    snapshots_wait(run->execution.snapshots);
    for (int64_t i = 0; i < program->typed.uncounted.count; i++)
        TRY(count_condition(&run->execution, program->typed.uncounted.items[i], diag));
    /* A lent dataset is not run with its round, so each round plans it again. */
    if (lends(run) && program->results.items[0].state == RESULT_PLANNED)
        program->results.items[0].state = RESULT_DESCRIBED;
    /* What goes wrong now depends on the data, so it is no usage error. */
    catalog_use(run->catalog);
    if (program_reconsider(program, diag) != STATUS_OK)
        diag->status = STATUS_FAILED;
    catalog_use(NULL);
    return comm_agree(run->execution.comm, diag->status, diag);
}

static status_t run_rounds(runner_t *run, const job_t *job, lending_t lending, bool *complete,
                           diag_t *diag)
{
    run->job = job;
    run->jobs_before = run->jobs_on_device;
    *complete = false;
    diag_after_output(false);
    TRY(start(run, diag));
    run->limits.lending = lending;
    run->limits.is_live = follow_is_live(&run->execution);
    TRY(comm_agree(run->execution.comm, options_check_stop(run->execution.options, diag), diag));
    TRY(resume_begin(&run->execution, complete, diag));
    if (*complete)
        return STATUS_OK;
    TRY(snapshots_create(&run->execution, &run->execution.snapshots, diag));
    TRY(run_round(run, true, diag));
    while (run->program.typed.uncounted.count > 0) {
        TRY(count_conditions(run, diag));
        TRY(run_round(run, false, diag));
    }
    return STATUS_OK;
}

static void end_job(runner_t *run, status_t status)
{
    /* A device holds on to compiled code until it is closed, and to the traces of a failure. */
    enum { MOST_JOBS_ON_DEVICE = 256 };
    snapshots_destroy(&run->execution.snapshots);
    /* What cannot be released now goes when the device is closed. */
    (void)sinks_release(&run->execution, INT64_MAX, &(diag_t){0});
    plan_free(&run->plan);
    if (resume_end(&run->execution) && status != STATUS_STOPPED)
        diag_warn("the work on %s up to its last checkpoint is saved, for --resume",
                  run->job->output);
    if ((status != STATUS_OK && (run->broken || run->jobs_on_device > run->jobs_before)) ||
        run->jobs_on_device == MOST_JOBS_ON_DEVICE)
        close_device(run, status == STATUS_OK);
    program_close(&run->program);
    catalog_destroy(&run->catalog);
}

runner_t *runner_create(comm_t *comm, const run_options_t *options)
{
    runner_t *run = NEW(runner_t, 1);
    run->dev.activity = &run->activity;
    run->execution =
        (execution_t){.comm = comm, .options = options, .program = &run->program, .dev = &run->dev};
    activity_init(&run->activity, options->trace != NULL);
    run->mark = run->activity.origin;
    return run;
}

void runner_destroy(runner_t **runner)
{
    if (!*runner)
        return;
    close_device(*runner, true);
    activity_destroy(&(*runner)->activity);
    free((*runner)->execution.intermediates.items);
    free(*runner);
    *runner = NULL;
}

status_t runner_run(runner_t *run, const job_t *job, bool *complete, diag_t *diag)
{
    const run_options_t *options = run->execution.options;
    status_t status = run_rounds(run, job, (lending_t){.where = LEND_NOTHING}, complete, diag);
    if (status == STATUS_OK && !*complete)
        status = follow_await_copies(&run->execution, diag);
    if (status == STATUS_OK && !*complete) {
        catalog_use(run->catalog);
        status = index_commit(&run->execution, diag);
        catalog_use(NULL);
        trace_step(run, "write index");
    }
    end_job(run, status);
    if (status == STATUS_STOPPED && job->output) {
        const diag_t cause = *diag;
        *diag = (diag_t){0};
        if (options->command)
            diag_record(diag, status, "%s before %s was complete; to go on from here, run: %s%s",
                        cause.message, job->output, options->command,
                        options->resume ? "" : " --resume");
        else
            diag_record(diag, status,
                        "%s before %s was complete; the option resume goes on from here",
                        cause.message, job->output);
    }
    return status;
}

status_t runner_begin_lending(runner_t *run, const job_t *job, lending_t lending,
                              const pass_t **pass, diag_t *diag)
{
    bool complete = false;
    const status_t status = run_rounds(run, job, lending, &complete, diag);
    if (status != STATUS_OK)
        end_job(run, status);
    *pass = NULL;
    for (int64_t i = 0; i < run->plan.passes.count; i++)
        if (pass_lends(&run->plan.passes.items[i]))
            *pass = &run->plan.passes.items[i];
    if (*pass && (*pass)->footprint.reads_inputs)
        run->execution.passes++;
    return status;
}

void runner_end_lending(runner_t *run, bool failed)
{
    end_job(run, failed ? STATUS_FAILED : STATUS_OK);
}

bool runner_is_broken(const runner_t *runner)
{
    return runner->broken;
}

const execution_t *runner_execution(const runner_t *runner)
{
    return &runner->execution;
}

const placement_t *runner_placement(const runner_t *runner)
{
    return &runner->placement;
}
