#include "engine/index.h"

#include <stdlib.h>
#include <time.h>

#include "checkpoint/identity.h"
#include "io/posix/names.h"

/* A line for netCDF's `history`. Free the result. */
static char *describe_run(const char *command)
{
    const time_t now = time(NULL);
    struct tm fields = {0};
    char date[32] = "";
    if (gmtime_r(&now, &fields))
        (void)strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", &fields);
    return mem_format("%s: %s", date, command);
}

/* Many netCDF tools cannot pass on a list of strings. */
static void join_lines(names_t *lines)
{
    text_t joined = {0};
    for (int64_t i = 0; i < lines->count; i++)
        text_add(&joined, "%s%s", i > 0 ? "\n" : "", lines->items[i]);
    names_free(lines);
    PUSH(*lines, joined.chars);
}

static names_t list_inputs(const program_t *program)
{
    names_t inputs = {0};
    for (int64_t i = 0; i < program->job->inputs.count; i++) {
        const source_t *source = source_with_all_parts(program->inputs[i]);
        for (int64_t k = 0; k < source_part_count(source); k++) {
            const source_part_t part = source_part(source, k);
            PUSH(inputs, mem_format("%s=%s:%s", program->job->inputs.items[i].name, part.file,
                                    part.dataset));
        }
    }
    return inputs;
}

static output_attribute_t text_attribute(char *name, char **text)
{
    return (output_attribute_t){.name = name, .kind = VALUE_STRING, .count = 1, .strings = text};
}

/* Adds to the datasets of `index` all that the job and the run say about them. For rank 0. */
static status_t commit_with_metadata(const execution_t *execution, output_index_t index,
                                     diag_t *diag)
{
    const job_t *job = execution->program->job;
    const journal_t *journal = &execution->checkpoint.journal;
    TRY(lock_check(execution->checkpoint.lock, diag));
    const source_t *netcdf = results_netcdf_input(execution->program);
    names_t inputs = list_inputs(execution->program);
    if (netcdf)
        join_lines(&inputs);
    char *yaml = job_to_yaml(job), *version = mem_string(H5MILL_VERSION);
    char *command =
        mem_string(execution->options->command ? execution->options->command : "libh5mill");
    char *identity = mem_string(identity_mark(journal->job, journal->inputs).chars);
    char *history = describe_run(command);
    const output_attribute_t attributes[] = {text_attribute("h5mill_job", &yaml),
                                             text_attribute("h5mill_command", &command),
                                             text_attribute("h5mill_version", &version),
                                             text_attribute(IDENTITY_ATTRIBUTE, &identity),
                                             {.name = "h5mill_inputs",
                                              .kind = VALUE_STRING,
                                              .is_array = !netcdf,
                                              .count = inputs.count,
                                              .strings = inputs.items}};
    index.attributes = attributes;
    index.attribute_count = inputs.count > 0 ? COUNT_OF(attributes) : COUNT_OF(attributes) - 1;
    index.copies = job->copies.items;
    index.copy_count = job->copies.count;
    index.texts = job->texts.items;
    index.text_count = job->texts.count;
    index.groups = job->groups.items;
    index.group_count = job->groups.count;
    index.netcdf = netcdf;
    index.history = history;
    const status_t status = output_commit(execution->output, journal, &index, diag);
    free(history);
    free(identity);
    free(command);
    free(version);
    free(yaml);
    names_free(&inputs);
    return status;
}

static status_t commit_datasets(execution_t *execution, diag_t *diag)
{
    const program_t *program = execution->program;
    output_dataset_t *datasets = NEW(output_dataset_t, program->results.count);
    for (int64_t i = 0; i < program->results.count; i++)
        datasets[i] = program->results.items[i].dataset;
    output_index_t index = {.datasets = datasets, .dataset_count = program->results.count};
    status_t status = STATUS_OK;
    if (execution->output->format->is_persistent) {
        status = commit_with_metadata(execution, index, diag);
    } else {
        /* The caller gets the job's own datasets, without the coordinates that `like` adds. */
        index.dataset_count = program->job->datasets.count;
        status = output_commit(execution->output, &execution->checkpoint.journal, &index, diag);
    }
    free(datasets);
    return status;
}

status_t index_commit(execution_t *execution, diag_t *diag)
{
    const bool is_persistent = execution->output->format->is_persistent;
    if (is_persistent)
        TRY(checkpoint_flush_output(&execution->checkpoint, diag));
    /* Other ranks do nothing that can fail meanwhile: they could not tell if the output stands. */
    const bool commits = !is_persistent || comm_rank(execution->comm) == 0;
    TRY(comm_agree(execution->comm, commits ? commit_datasets(execution, diag) : STATUS_OK, diag));
    diag_after_output(is_persistent);
    return STATUS_OK;
}
