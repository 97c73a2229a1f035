#include "run/report.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    totals_t totals;
    int device;
    int64_t peak_host_bytes;
    char host[256], device_name[256];
} rank_report_t;

/* The file's folder with links resolved, and its name; NULL with errno set if there is no folder.
 */
static char *resolved_path(const char *path)
{
    char *whole = realpath(path, NULL);
    if (whole)
        return whole;
    const char *slash = strrchr(path, '/');
    char *folder = slash ? mem_format("%.*s/", (int)(slash - path), path) : mem_string(".");
    char *resolved = access(folder, W_OK | X_OK) == 0 ? realpath(folder, NULL) : NULL;
    const int error = errno;
    whole = resolved ? mem_format("%s/%s", resolved, slash ? slash + 1 : path) : NULL;
    free(resolved);
    free(folder);
    errno = error;
    return whole;
}

static status_t check_path(const program_t *program, const char *path, const char *role,
                           diag_t *diag)
{
    if (!path)
        return STATUS_OK;
    TRY(program_refuse_input(program, path, role, diag));
    struct stat found;
    if (stat(path, &found) == 0 && !S_ISREG(found.st_mode))
        return S_ISDIR(found.st_mode) ? REFUSE(diag, "the %s %s is a folder", role, path)
                                      : STATUS_OK;
    char *own = resolved_path(path);
    if (!own)
        return REFUSE(diag, "cannot write the %s %s: %s", role, path, strerror(errno));
    status_t status = STATUS_OK;
    for (int64_t i = -1; i < program->job->copies.count && status == STATUS_OK; i++) {
        char *other =
            resolved_path(i < 0 ? program->job->output : program->job->copies.items[i].from.file);
        if (other && strcmp(own, other) == 0)
            status = REFUSE(diag, "%s is %s, so it cannot be the %s", path,
                            i < 0 ? "the output" : "copied from", role);
        free(other);
    }
    free(own);
    return status;
}

status_t report_check_paths(const program_t *program, const run_options_t *options, diag_t *diag)
{
    TRY(check_path(program, options->report, "report", diag));
    return check_path(program, options->trace, "trace", diag);
}

static status_t write_text(const char *path, const text_t *text, diag_t *diag)
{
    FILE *file = fopen(path, "we");
    const bool written = file && fputs(text->chars, file) >= 0;
    if (!file || fclose(file) != 0 || !written)
        return FAIL_ERRNO(diag, errno, "the output is complete, but %s cannot be written", path);
    return STATUS_OK;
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
