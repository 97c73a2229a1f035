#include "engine/protect.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/snapshot.h"
#include "io/output/hdf5/copy_check.h"
#include "io/posix/file.h"

static bool are_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Under any names, whether or not the file exists yet. */
static status_t compare_files(const char *a, const char *b, bool *same, diag_t *diag)
{
    file_identity_t identities[2];
    bool exists[2];
    TRY(path_examine(a, &exists[0], &identities[0], diag));
    TRY(path_examine(b, &exists[1], &identities[1], diag));
    char *places[] = {path_place(a), path_place(b)};
    *same = exists[0] && exists[1] ? file_identity_equal(identities[0], identities[1])
                                   : strcmp(places[0], places[1]) == 0;
    free(places[0]);
    free(places[1]);
    return STATUS_OK;
}

/* Refuses `path` for its `role` if it is the file `taken`, of which `use` says what it is. */
static status_t refuse_if_same(const char *path, const char *role, const char *taken,
                               const char *use, diag_t *diag)
{
    bool same = false;
    if (taken)
        TRY(compare_files(path, taken, &same, diag));
    return same ? REFUSE(diag, "%s is %s, so it cannot be the %s", path, use, role) : STATUS_OK;
}

/* Whether `path` is named like a shard of `output`, or like its hidden lock and state. */
static bool belongs_to_output(const char *path, const char *output)
{
    char *place = path_place(path), *owner = path_place(output);
    const int folder = (int)(path_name(owner) - owner);
    char *shard = mem_format("%s.shard-", owner);
    char *hidden = mem_format("%.*s.%s.", folder, owner, path_name(owner));
    const bool belongs =
        strncmp(place, shard, strlen(shard)) == 0 || strncmp(place, hidden, strlen(hidden)) == 0;
    free(place);
    free(owner);
    free(shard);
    free(hidden);
    return belongs;
}

FILE *standard_stream_at(const char *path)
{
    FILE *streams[] = {stdout, stderr};
    struct stat named, stream;
    for (int i = 0; i < COUNT_OF(streams); i++)
        if (stat(path, &named) == 0 && fstat(fileno(streams[i]), &stream) == 0 &&
            are_same(&named, &stream))
            return streams[i];
    return NULL;
}

/* Judges by the first bytes, since a trace can be very long. */
static status_t is_earlier_report(const char *path, bool *is_report, diag_t *diag)
{
    static const char *const beginnings[] = {
        "",
        "{\n  \"seconds\": *,\n  \"streaming_seconds\": *",
        "{\n  \"command\": \"h5mill check\",\n*",
        "{\"traceEvents\":\\[\n{\"name\":*,\"args\":{\"batch\":*",
    };
    char head[256] = "";
    file_t *file = NULL;
    TRY(file_open(path, &file, diag));
    const int64_t bytes = min64(file_size(file), sizeof head - 1);
    const status_t status = file_read(file, head, bytes, 0, diag);
    file_close(&file);
    if (status != STATUS_OK)
        diag_prefix(diag, "%s: ", path);
    const bool is_text = (int64_t)strlen(head) == bytes;
    *is_report = false;
    for (int i = 0; is_text && i < COUNT_OF(beginnings); i++)
        *is_report |= fnmatch(beginnings[i], head, 0) == 0;
    return status;
}

static status_t check_writable(const char *place, const char *path, const char *role, diag_t *diag)
{
    if (access(place, W_OK) != 0)
        return REFUSE(diag, "cannot write the %s %s: %s", role, path, strerror(errno));
    return STATUS_OK;
}

status_t protect_check_report(const char *path, const char *role, bool overwrite, diag_t *diag)
{
    struct stat found;
    if (!*path)
        return REFUSE(diag, "the %s has an empty name", role);
    if (stat(path, &found) != 0) {
        if (errno != ENOENT)
            return REFUSE(diag, "cannot write the %s %s: %s", role, path, strerror(errno));
        if (lstat(path, &found) == 0)
            return REFUSE(diag, "the %s %s is a link to nothing", role, path);
        char *folder = path_beside(path, ".");
        const status_t status = check_writable(folder, path, role, diag);
        free(folder);
        return status;
    }
    if (S_ISDIR(found.st_mode))
        return REFUSE(diag, "the %s %s is a folder", role, path);
    if (S_ISBLK(found.st_mode))
        return REFUSE(diag, "the %s %s is a disk", role, path);
    if (!S_ISREG(found.st_mode) || standard_stream_at(path))
        return STATUS_OK;
    TRY(check_writable(path, path, role, diag));
    bool may_replace = overwrite;
    if (!may_replace)
        TRY(is_earlier_report(path, &may_replace, diag));
    if (!may_replace)
        return REFUSE(diag,
                      "the %s %s exists and is no report or trace of h5mill's; choose another "
                      "name, or give --overwrite",
                      role, path);
    return STATUS_OK;
}

static status_t refuse_own_file(const job_t *job, const char *path, const char *role, diag_t *diag)
{
    const char *use = "part of the job (its file, a list of inputs or a kernel)";
    for (int64_t i = 0; i < job->own_files.count; i++)
        TRY(refuse_if_same(path, role, job->own_files.items[i], use, diag));
    /* The job file may have come through standard input. */
    struct stat input, named;
    if (fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode) && stat(path, &named) == 0 &&
        are_same(&input, &named))
        return REFUSE(diag, "%s is standard input, so it cannot be the %s", path, role);
    return STATUS_OK;
}

static status_t refuse_copied_file(const job_t *job, const char *path, const char *role,
                                   diag_t *diag)
{
    for (int64_t i = 0; i < job->copies.count; i++)
        TRY(refuse_if_same(path, role, job->copies.items[i].from.file, "copied from", diag));
    struct stat found;
    if (stat(path, &found) != 0 || !S_ISREG(found.st_mode))
        return STATUS_OK; /* protect_check_report judges it */
    /* A copy may also reach its source through an external link. */
    const status_t status =
        output_check_copies(path, job->copies.items, job->copies.count, NULL, 0, diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "with the %s %s: ", role, path);
    return status;
}

static status_t refuse_job_files(const program_t *program, const char *path, const char *role,
                                 diag_t *diag)
{
    const job_t *job = program->job;
    TRY(program_refuse_input(program, path, role, diag));
    TRY(refuse_own_file(job, path, role, diag));
    TRY(refuse_copied_file(job, path, role, diag));
    TRY(refuse_if_same(path, role, job->output, "the output", diag));
    if (job->output && belongs_to_output(path, job->output))
        return REFUSE(diag,
                      "%s is named like the shards or saved state of %s, so it cannot be the %s",
                      path, job->output, role);
    return STATUS_OK;
}

static status_t check_path(const program_t *program, const char *path, const char *role,
                           bool overwrite, diag_t *diag)
{
    if (!path)
        return STATUS_OK;
    TRY(refuse_job_files(program, path, role, diag));
    return protect_check_report(path, role, overwrite, diag);
}

/* A snapshot appears while the run goes on, so a glob that is followed or resumed would find it. */
static status_t refuse_matched_name(const job_input_t *input, const char *path, diag_t *diag)
{
    char *place = path_place(path);
    bool matches = false;
    for (int64_t i = 0; i < input->locations.count && !matches; i++) {
        char *pattern = path_place(input->locations.items[i].location.file);
        matches = fnmatch(pattern, place, FNM_PATHNAME | FNM_PERIOD) == 0;
        free(pattern);
    }
    free(place);
    if (matches)
        return REFUSE(diag,
                      "%s is named like the files of the input %s, so it cannot be the "
                      "snapshot",
                      path, input->name);
    return STATUS_OK;
}

static status_t check_snapshot(const program_t *program, const run_options_t *options, diag_t *diag)
{
    const char *path = options->snapshot;
    if (!path)
        return STATUS_OK;
    TRY(refuse_job_files(program, path, "snapshot", diag));
    for (int64_t i = 0; i < program->job->inputs.count; i++)
        TRY(refuse_matched_name(&program->job->inputs.items[i], path, diag));
    TRY(refuse_if_same(path, "snapshot", options->report, "the report", diag));
    TRY(refuse_if_same(path, "snapshot", options->trace, "the trace", diag));
    return snapshot_check_path(path, options->overwrite, diag);
}

status_t protect_check_paths(const program_t *program, const run_options_t *options, diag_t *diag)
{
    const char *report = options->report, *trace = options->trace;
    /* program_check_output compares the output with the inputs and the copies. */
    if (program->job->output)
        TRY(refuse_own_file(program->job, program->job->output, "output", diag));
    TRY(check_path(program, report, "report", options->overwrite, diag));
    TRY(check_path(program, trace, "trace", options->overwrite, diag));
    TRY(check_snapshot(program, options, diag));
    /* One stream can take both. */
    struct stat found;
    if (!trace || standard_stream_at(trace) ||
        (stat(trace, &found) == 0 && !S_ISREG(found.st_mode)))
        return STATUS_OK;
    return refuse_if_same(trace, "trace", report, "the report", diag);
}
