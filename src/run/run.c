#include "run/run.h"

#include <stdlib.h>

#include "run/execution.h"
#include "run/leftovers.h"
#include "run/report.h"

typedef struct {
    const job_t *job;
    program_t program;
    station_t station;
    limits_t limits;
    activity_t activity;
    rig_t rig;
    execution_t execution;
    diag_t opening; /* how program_open went, on its own thread */
    double mark;    /* the end of the last step that the trace has */
} run_t;

static void trace_step(run_t *run, const char *name)
{
    const double now = clock_seconds();
    activity_add(&run->activity,
                 (timed_span_t){STAGE_SETUP, 0, name, RESIDENT_TILE, run->mark, now});
    run->mark = now;
}

static void *open_program(void *argument)
{
    run_t *run = argument;
    (void)program_open(&run->program, run->job, &run->opening);
    return NULL;
}

static status_t open_device(run_t *run, diag_t *diag)
{
    team_t *team = run->execution.team;
    const run_options_t *options = run->execution.options;
    station_t *station = &run->station;
    TRY(station_choose_backend(team, options->backend, true, station, diag));
    TRY(station_place(team, station, diag));
    trace_step(run, "find devices");
    const backend_t *backend = run->rig.backend = station->backend;
    const int threads = options->threads ? (int)options->threads : station->cores.cores;
    TRY(team_agree(team, backend->open(station->choice.device, threads, &run->rig.device, diag),
                   diag));
    /* After all ranks' contexts exist, which take memory too. */
    int64_t free_bytes = 0;
    TRY(team_agree(team, backend->free_bytes(run->rig.device, &free_bytes, diag), diag));
    trace_step(run, "open device");
    return station_limits(team, station, options, free_bytes / station->choice.sharers,
                          &run->limits, diag);
}

/* Ranks that disagree about an input would make different plans. */
static status_t compare_inputs(const run_t *run, diag_t *diag)
{
    for (int64_t i = 0; i < run->job->inputs.count; i++) {
        const source_info_t *info = source_info(run->program.inputs[i]);
        const int64_t count = shape_count(&info->shape);
        int64_t least[] = {count, -count, info->stored_bytes, -info->stored_bytes};
        TRY(team_allreduce(run->execution.team, least, COUNT_OF(least), DTYPE_INT64, TEAM_MIN,
                           diag));
        if (least[0] != -least[1] || least[2] != -least[3])
            return FAIL(diag,
                        "%s: the ranks see different data; is it still being written, or on a disk "
                        "of each node's own?",
                        run->job->inputs.items[i].origin);
    }
    return STATUS_OK;
}

/* Starting CUDA takes most of a second, in which the inputs are opened and indexed. */
static status_t start(run_t *run, diag_t *diag)
{
    team_t *team = run->execution.team;
    const run_options_t *options = run->execution.options;
    thread_t opener = {0};
    status_t status = team_agree(team, thread_start(&opener, open_program, run, diag), diag);
    if (status == STATUS_OK)
        status = open_device(run, diag);
    thread_join(&opener);
    TRY(status);
    *diag = run->opening;
    if (diag->status == STATUS_OK && team_rank(team) == 0 &&
        program_check_output(&run->program, options->overwrite, diag) == STATUS_OK)
        (void)report_check_paths(&run->program, options, diag);
    TRY(team_agree(team, diag->status, diag));
    trace_step(run, "open inputs");
    return compare_inputs(run, diag);
}

static status_t open_output(run_t *run, diag_t *diag)
{
    execution_t *execution = &run->execution;
    const run_options_t *options = execution->options;
    const bool creates = team_rank(execution->team) == 0;
    output_ticket_t ticket = {0};
    status_t status = leftovers_watch(diag);
    if (creates && status == STATUS_OK)
        status = output_create(run->job->output, options->overwrite, !options->no_sync,
                               &execution->output, &ticket, diag);
    TRY(team_agree(execution->team, status, diag));
    TRY(team_broadcast(execution->team, &ticket, sizeof ticket, diag));
    if (!creates)
        status = output_join(&ticket, !options->no_sync, &execution->output, diag);
    if (status == STATUS_OK)
        leftovers_add(output_temporary_path(execution->output));
    execution->data_end = OUTPUT_DATA_START;
    return team_agree(execution->team, status, diag);
}

/* A round ends with conditions counted, which settles the shapes that the next one needs. */
static status_t run_round(run_t *run, bool *more, diag_t *diag)
{
    execution_t *execution = &run->execution;
    program_t *program = &run->program;
    plan_t plan = {0};
    status_t status = STATUS_OK;
    TRY_OUT(
        team_agree(execution->team, program_plan(program, &run->limits, false, &plan, diag), diag));
    if (!execution->output) {
        TRY_OUT(station_announce(execution->team, &run->station, diag));
        for (int64_t i = 0; i < program->meaning.warnings.count; i++)
            diag_notice("warning: %s", program->meaning.warnings.items[i]);
        TRY_OUT(open_output(run, diag));
    }
    trace_step(run, "plan");
    for (int64_t i = 0; i < plan.passes.count; i++) {
        TRY_OUT(execute_pass(execution, &plan.passes.items[i], diag));
        trace_step(run, "pass");
    }
    *more = program->meaning.uncounted.count > 0;
    for (int64_t i = 0; i < program->meaning.uncounted.count; i++)
        TRY_OUT(count_condition(execution, program->meaning.uncounted.items[i], diag));
    /* What goes wrong now depends on the data. */
    if (*more)
        status = team_agree(execution->team,
                            program_reconsider(program, diag) == STATUS_OK
                                ? STATUS_OK
                                : (diag->status = STATUS_FAILED),
                            diag);
out:
    plan_free(&plan);
    return status;
}

static status_t write_index(const run_t *run, diag_t *diag)
{
    const program_t *program = &run->program;
    output_dataset_t *datasets = NEW(output_dataset_t, program->results.count);
    for (int64_t i = 0; i < program->results.count; i++)
        datasets[i] = program->results.items[i].dataset;
    LIST(char *) inputs = {0};
    for (int64_t i = 0; i < run->job->inputs.count; i++) {
        for (int64_t k = 0; k < source_part_count(program->inputs[i]); k++) {
            const source_part_t part = source_part(program->inputs[i], k);
            PUSH(inputs,
                 mem_format("%s=%s:%s", run->job->inputs.items[i].name, part.file, part.dataset));
        }
    }
    char *texts[] = {job_to_yaml(run->job), mem_string(run->execution.options->command),
                     mem_string(H5MILL_VERSION)};
    const output_attribute_t attributes[] = {
        {"h5mill_job", VALUE_STRING, false, 1, .strings = &texts[0]},
        {"h5mill_command", VALUE_STRING, false, 1, .strings = &texts[1]},
        {"h5mill_version", VALUE_STRING, false, 1, .strings = &texts[2]},
        {"h5mill_inputs", VALUE_STRING, true, inputs.count, .strings = inputs.items}};
    const output_index_t index = {datasets,
                                  program->results.count,
                                  run->job->copies.items,
                                  run->job->copies.count,
                                  attributes,
                                  COUNT_OF(attributes) - !inputs.count,
                                  run->execution.data_end};
    const status_t status = output_commit(run->execution.output, &index, diag);
    for (int64_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    for (int64_t i = 0; i < inputs.count; i++)
        free(inputs.items[i]);
    free(inputs.items);
    free(datasets);
    return status;
}

static status_t run_all(run_t *run, diag_t *diag)
{
    team_t *team = run->execution.team;
    TRY(start(run, diag));
    for (bool more = true; more;)
        TRY(run_round(run, &more, diag));
    TRY(team_agree(team, output_flush(run->execution.output, diag), diag));
    TRY(team_agree(team, team_rank(team) == 0 ? write_index(run, diag) : STATUS_OK, diag));
    trace_step(run, "write index");
    return report_run(&run->execution, &run->station, diag);
}

status_t run_job(team_t *team, const job_t *job, const run_options_t *options, diag_t *diag)
{
    run_t run = {.job = job,
                 .rig.activity = &run.activity,
                 .execution = {.team = team, options, &run.program, &run.rig}};
    activity_init(&run.activity, options->trace != NULL);
    run.mark = run.activity.origin;
    const status_t status = run_all(&run, diag);
    output_close(&run.execution.output);
    leftovers_remove();
    /* The result stands, or has failed for a better reason, whatever happens here. */
    diag_t closing = {0};
    if (run.rig.device && run.rig.backend->close(run.rig.device, &closing) != STATUS_OK &&
        status == STATUS_OK)
        diag_warn("%s", closing.message);
    rig_free(&run.rig);
    program_close(&run.program);
    activity_destroy(&run.activity);
    return status;
}
