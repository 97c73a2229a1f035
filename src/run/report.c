#include "run/report.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/file.h"

typedef struct {
    totals_t totals;
    int device;
    int64_t peak_host_bytes;
    char host[256], device_name[256];
} rank_report_t;

static bool are_one_file(const char *a, const char *b)
{
    file_identity_t identities[2];
    if (file_identify(a, &identities[0]) && file_identify(b, &identities[1]))
        return file_identity_equal(identities[0], identities[1]);
    char *places[] = {path_place(a), path_place(b)};
    const bool same = strcmp(places[0], places[1]) == 0;
    free(places[0]);
    free(places[1]);
    return same;
}

/* `report` is NULL, or a path that is taken already. */
static status_t check_path(const program_t *program, const char *path, const char *role,
                           const char *report, diag_t *diag)
{
    const job_t *job = program->job;
    if (!path)
        return STATUS_OK;
    TRY(program_refuse_input(program, path, role, diag));
    struct stat found;
    const bool exists = stat(path, &found) == 0;
    if (exists && !S_ISREG(found.st_mode))
        return S_ISDIR(found.st_mode) ? REFUSE(diag, "the %s %s is a folder", role, path)
                                      : STATUS_OK;
    if (!exists && lstat(path, &found) == 0)
        return REFUSE(diag, "the %s %s is a link to nothing", role, path);
    char *folder = path_beside(path, ".");
    const int error = access(exists ? path : folder, W_OK) == 0 ? 0 : errno;
    free(folder);
    if (error)
        return REFUSE(diag, "cannot write the %s %s: %s", role, path, strerror(error));
    const char *other = are_one_file(path, job->output)        ? "the output"
                        : report && are_one_file(path, report) ? "the report"
                                                               : NULL;
    for (int64_t i = 0; i < job->copies.count; i++)
        if (are_one_file(path, job->copies.items[i].from.file))
            other = "copied from";
    return other ? REFUSE(diag, "%s is %s, so it cannot be the %s", path, other, role) : STATUS_OK;
}

status_t report_check_paths(const program_t *program, const run_options_t *options, diag_t *diag)
{
    TRY(check_path(program, options->report, "report", NULL, diag));
    return check_path(program, options->trace, "trace", options->report, diag);
}

static status_t write_text(const char *path, const text_t *text, diag_t *diag)
{
    const int error = text_save(text, path);
    return error ? FAIL_ERRNO(diag, error, "the output is complete, but %s cannot be written", path)
                 : STATUS_OK;
}

static status_t write_trace(const execution_t *execution, diag_t *diag)
{
    text_t own = {0}, json = {0};
    void *all = NULL;
    int64_t bytes = 0;
    activity_trace(execution->rig->activity, team_rank(execution->team), &own);
    status_t status = team_gather(execution->team, own.chars, own.length, &all, &bytes, diag);
    if (all) {
        text_add(&json, "{\"traceEvents\":[\n");
        for (int64_t done = 0, end = bytes - (int64_t)strlen(",\n"); done < end; done += INT16_MAX)
            text_add(&json, "%.*s", (int)min64(INT16_MAX, end - done), (const char *)all + done);
        text_add(&json, "\n]}\n");
        status = write_text(execution->options->trace, &json, diag);
    }
    free(all);
    free(own.chars);
    free(json.chars);
    return status;
}

typedef struct {
    totals_t sum;
    double seconds;
    const char *bottleneck, *advice;
} summary_t;

static summary_t summarise(const execution_t *execution, const rank_report_t *ranks)
{
    static const char *const on_gpu[TIMED_STAGES] = {
        [STAGE_READ] = "faster storage or more cores would help, or inputs in bitshuffle-LZ4, "
                       "which the GPU decodes",
        [STAGE_UPLOAD] =
            "more GPUs would help, or inputs in bitshuffle-LZ4, which cross PCIe compressed",
        [STAGE_DECODE] = "more GPUs would help",
        [STAGE_COMPUTE] = "more GPUs would help",
        [STAGE_DOWNLOAD] = "more GPUs would help, or narrower result types"};
    const int count = team_size(execution->team);
    summary_t summary = {.seconds = clock_seconds() - execution->rig->activity->origin};
    stage_t busiest = STAGE_READ;
    for (const rank_report_t *rank = ranks; rank < ranks + count; rank++) {
        summary.sum.streaming = fmax(summary.sum.streaming, rank->totals.streaming);
        summary.sum.syncing += rank->totals.syncing / count;
        summary.sum.bytes_read += rank->totals.bytes_read;
        summary.sum.bytes_decoded += rank->totals.bytes_decoded;
        summary.sum.bytes_written += rank->totals.bytes_written;
        for (stage_t stage = 0; stage < TIMED_STAGES; stage++)
            summary.sum.busy[stage] += rank->totals.busy[stage] / count;
    }
    for (stage_t stage = 0; stage < TIMED_STAGES; stage++)
        busiest = summary.sum.busy[stage] > summary.sum.busy[busiest] ? stage : busiest;
    const bool is_short =
        fmax(summary.sum.streaming, summary.sum.busy[busiest]) < summary.seconds / 3;
    summary.bottleneck = stage_name(is_short ? STAGE_SETUP : busiest);
    if (is_short)
        summary.advice = "larger jobs would help, or --each, which starts once for many files";
    else if (busiest == STAGE_WRITE && summary.sum.syncing > summary.sum.busy[busiest] / 2)
        summary.advice = "a faster disk would help, or --no-sync";
    else if (busiest == STAGE_WRITE)
        summary.advice = execution->options->shards ? "faster storage or more cores would help"
                                                    : "--shards would help, or faster storage";
    else if (execution->rig->backend->shares_host_memory)
        summary.advice = busiest == STAGE_READ ? "faster storage or more cores would help"
                                               : "a GPU or more cores would help";
    else
        summary.advice = on_gpu[busiest];
    return summary;
}

static void add_rank(text_t *json, int number, const rank_report_t *rank, const char *backend)
{
    text_add(json, "%s\n    {\"rank\": %d, \"host\": ", number ? "," : "", number);
    text_add_json(json, rank->host);
    text_add(json, ", \"backend\": \"%s\", \"device\": %d, \"device_name\": ", backend,
             rank->device);
    text_add_json(json, rank->device_name);
    text_add(json, ", \"peak_host_bytes\": %" PRId64, rank->peak_host_bytes);
    text_add(json, ", \"batches\": %" PRId64 ", \"bytes_read\": %" PRId64 ",\n     \"busy\": {",
             rank->totals.batches, rank->totals.bytes_read);
    for (stage_t stage = 0; stage < TIMED_STAGES; stage++)
        text_add(json, "%s\"%s\": %.6f", stage ? ", " : "", stage_name(stage),
                 rank->totals.busy[stage]);
    text_add(json, "}}");
}

static status_t write_report(const execution_t *execution, const summary_t *summary,
                             const rank_report_t *ranks, diag_t *diag)
{
    text_t json = {0};
    text_add(&json,
             "{\n  \"seconds\": %.6f,\n  \"streaming_seconds\": %.6f,\n  \"bytes_read\": %" PRId64
             ",\n  \"bytes_decoded\": %" PRId64 ",\n  \"bytes_written\": %" PRId64
             ",\n  \"passes\": %" PRId64
             ",\n  \"bottleneck\": \"%s\",\n  \"advice\": \"%s\",\n  \"ranks\": [",
             summary->seconds, summary->sum.streaming, summary->sum.bytes_read,
             summary->sum.bytes_decoded, summary->sum.bytes_written, execution->passes,
             summary->bottleneck, summary->advice);
    for (int rank = 0; rank < team_size(execution->team); rank++)
        add_rank(&json, rank, &ranks[rank], execution->rig->backend->name);
    text_add(&json, "\n  ]\n}\n");
    const status_t status = write_text(execution->options->report, &json, diag);
    free(json.chars);
    return status;
}

status_t report_run(const execution_t *execution, const station_t *station, const char *written,
                    diag_t *diag)
{
    team_t *team = execution->team;
    rank_report_t own = {.totals = execution->rig->activity->totals, station->choice.device};
    (void)snprintf(own.host, sizeof own.host, "%s", team_host(team));
    (void)snprintf(own.device_name, sizeof own.device_name, "%s", station->device.name);
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0)
        own.peak_host_bytes = (int64_t)usage.ru_maxrss * 1024;
    void *ranks = NULL;
    int64_t bytes = 0;
    TRY(team_gather(team, &own, sizeof own, &ranks, &bytes, diag));
    status_t status = STATUS_OK;
    if (ranks) {
        const summary_t summary = summarise(execution, ranks);
        if (execution->options->report)
            status = write_report(execution, &summary, ranks, diag);
        if (written)
            diag_notice("wrote %s in %.2f s: read %s (%s decoded, %.2f GB/s), wrote %s; the "
                        "limit was %s: %s",
                        written, summary.seconds, label_bytes(summary.sum.bytes_read).chars,
                        label_bytes(summary.sum.bytes_decoded).chars,
                        (double)summary.sum.bytes_decoded / 1e9 / summary.seconds,
                        label_bytes(summary.sum.bytes_written).chars, summary.bottleneck,
                        summary.advice);
    }
    free(ranks);
    TRY(team_agree(team, status, diag));
    return execution->options->trace ? team_agree(team, write_trace(execution, diag), diag)
                                     : STATUS_OK;
}
