#include "commands/report.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "base/system.h"
#include "engine/protect.h"
#include "io/output/format.h"
#include "io/posix/file.h"
#include "io/posix/publish.h"

typedef struct {
    totals_t totals;
    int device;
    int64_t peak_host_bytes;
    char host[256], device_name[256];
} rank_report_t;

static status_t write_in_place(const char *path, const char *text, diag_t *diag)
{
    FILE *stream = standard_stream_at(path);
    FILE *file = stream ? stream : fopen(path, "we");
    if (!file)
        return FAIL_ERRNO(diag, errno, "cannot open %s", path);
    const bool written = fputs(text, file) >= 0;
    if ((stream ? fflush(file) : fclose(file)) != 0 || !written)
        return FAIL_ERRNO(diag, errno, "cannot write %s", path);
    return STATUS_OK;
}

status_t report_save(const char *path, const char *role, const char *text, bool overwrite,
                     diag_t *diag)
{
    /* Again, because something else may have taken the name during the run. */
    TRY(protect_check_report(path, role, overwrite, diag));
    const int64_t bytes = (int64_t)strlen(text);
    struct stat found;
    if (stat(path, &found) != 0) {
        if (errno != ENOENT)
            return FAIL_ERRNO(diag, errno, "cannot examine %s", path);
        return publish_bytes(path, text, bytes, (publish_options_t){.overwrite = false}, diag);
    }
    if (!S_ISREG(found.st_mode) || standard_stream_at(path))
        return write_in_place(path, text, diag);
    /* A symbolic link stays, and its target is replaced. */
    char *target = realpath(path, NULL);
    if (!target)
        return FAIL_ERRNO(diag, errno, "cannot examine %s", path);
    char *folder = path_folder(target);
    const status_t status =
        access(folder, W_OK) == 0
            ? publish_bytes(target, text, bytes, (publish_options_t){.overwrite = true}, diag)
            : write_in_place(target, text, diag);
    free(folder);
    free(target);
    return status;
}

static status_t save_after_run(const char *path, const char *role, const char *text,
                               const run_options_t *options, diag_t *diag)
{
    if (report_save(path, role, text, options->overwrite, diag) == STATUS_OK)
        return STATUS_OK;
    diag_prefix(diag, "the output is complete, but the %s cannot be written: ", role);
    return diag->status = STATUS_FAILED;
}

static status_t write_trace(const execution_t *execution, diag_t *diag)
{
    text_t own = {0}, json = {0};
    void *all = NULL;
    int64_t bytes = 0;
    activity_trace(execution->dev->activity, comm_rank(execution->comm), &own);
    status_t status = comm_gather(execution->comm, own.chars, own.length, &all, &bytes, diag);
    if (all) {
        text_add(&json, "{\"traceEvents\":[\n");
        for (int64_t done = 0, end = bytes - (int64_t)strlen(",\n"); done < end; done += INT16_MAX)
            text_add(&json, "%.*s", (int)min64(INT16_MAX, end - done), (const char *)all + done);
        text_add(&json, "\n]}\n");
        status = save_after_run(execution->options->trace, "trace", json.chars, execution->options,
                                diag);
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

static const char *advise_on_writing(const totals_t *sum, const output_format_t *format)
{
    if (sum->syncing > sum->busy[STAGE_WRITE] / 2)
        return "a faster disk would help, or --no-sync";
    if (sum->compressing > sum->storing / 2)
        return "most of that was compressing, so more cores would help, or a faster compression: a "
               "lower level, bitshuffle-lz4 or none";
    return format && format->advice ? format->advice : "faster storage or more cores would help";
}

static summary_t summarise(const execution_t *execution, const rank_report_t *ranks)
{
    static const char *const on_gpu[TIMED_STAGES] = {
        [STAGE_READ] = "faster storage or more cores would help, or inputs that the GPU decodes",
        [STAGE_UPLOAD] =
            "more GPUs would help, or inputs that a GPU decodes, which cross PCIe compressed",
        [STAGE_DECODE] = "more GPUs would help",
        [STAGE_COMPUTE] = "more GPUs would help",
        [STAGE_DOWNLOAD] = "more GPUs would help, or narrower result types"};
    const int count = comm_size(execution->comm);
    summary_t summary = {.seconds = clock_seconds() - execution->dev->activity->origin};
    stage_t busiest = STAGE_READ;
    for (const rank_report_t *rank = ranks; rank < ranks + count; rank++) {
        summary.sum.streaming = fmax(summary.sum.streaming, rank->totals.streaming);
        summary.sum.syncing += rank->totals.syncing / count;
        summary.sum.storing += rank->totals.storing;
        summary.sum.compressing += rank->totals.compressing;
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
    const bool kept_up =
        execution->options->follow > 0 && summary.sum.busy[busiest] < summary.seconds / 3;
    const stage_t limit = is_short ? STAGE_SETUP : busiest;
    summary.bottleneck = stage_name(kept_up ? STAGE_READ : limit);
    if (kept_up)
        summary.advice = "it kept up with the frames as they came";
    else if (is_short)
        summary.advice = "larger jobs would help, or --each, which starts once for many files";
    else if (busiest == STAGE_WRITE)
        summary.advice = advise_on_writing(&summary.sum, execution->format);
    else if (execution->dev->backend->shares_host_memory)
        summary.advice = busiest == STAGE_READ ? "faster storage or more cores would help"
                                               : "a GPU or more cores would help";
    else
        summary.advice = on_gpu[busiest];
    return summary;
}

static void add_rank(json_object *ranks, int number, const rank_report_t *rank, const char *backend)
{
    json_object *json = json_append(ranks, json_create());
    json_set_integer(json, "rank", number);
    json_set_text(json, "host", rank->host);
    json_set_text(json, "backend", backend);
    json_set_integer(json, "device", rank->device);
    json_set_text(json, "device_name", rank->device_name);
    json_set_integer(json, "peak_host_bytes", rank->peak_host_bytes);
    json_set_integer(json, "batches", rank->totals.batches);
    json_set_integer(json, "host_fallbacks", rank->totals.fallbacks);
    json_set_integer(json, "bytes_read", rank->totals.bytes_read);
    json_object *busy = json_set(json, "busy", json_create());
    for (stage_t stage = 0; stage < TIMED_STAGES; stage++)
        json_set_real(busy, stage_name(stage), rank->totals.busy[stage]);
}

json_object *report_intermediate(const whereabouts_t *whereabouts)
{
    const int64_t device = whereabouts->rank_bytes[TIER_DEVICE],
                  host = whereabouts->rank_bytes[TIER_HOST];
    const char *place = host > 0 ? "memory" : "scratch";
    if (device > 0)
        place = host > 0 ? "device and memory" : "device";
    json_object *json = json_create();
    json_set_shape(json, "shape", &whereabouts->shape);
    json_set_integer(json, "bytes", whereabouts->bytes);
    json_set_text(json, "in", place);
    json_set_integer(json, "device_bytes", device);
    json_set_integer(json, "host_bytes", host);
    return json;
}

/* protect.c knows a report by its first two fields. */
static char *format_report(const execution_t *execution, const summary_t *summary,
                           const rank_report_t *ranks)
{
    json_object *json = json_create();
    json_set_real(json, "seconds", summary->seconds);
    json_set_real(json, "streaming_seconds", summary->sum.streaming);
    json_set_integer(json, "bytes_read", summary->sum.bytes_read);
    json_set_integer(json, "bytes_decoded", summary->sum.bytes_decoded);
    json_set_integer(json, "bytes_written", summary->sum.bytes_written);
    json_set_integer(json, "passes", execution->passes);
    json_set_text(json, "bottleneck", summary->bottleneck);
    json_set_text(json, "advice", summary->advice);
    json_set_real(json, "writer_seconds", summary->sum.storing);
    json_set_real(json, "compressing_seconds", summary->sum.compressing);
    json_object *keeps = json_set(json, "keeps", json_object_new_array());
    for (int64_t i = 0; i < execution->intermediates.count; i++)
        json_append(keeps, report_intermediate(&execution->intermediates.items[i]));
    json_object *list = json_set(json, "ranks", json_object_new_array());
    for (int rank = 0; rank < comm_size(execution->comm); rank++)
        add_rank(list, rank, &ranks[rank], execution->dev->backend->name);
    char *text = json_format(json);
    json_object_put(json);
    return text;
}

status_t report_run(const runner_t *runner, const char *written, char **report, diag_t *diag)
{
    const execution_t *execution = runner_execution(runner);
    const placement_t *placement = runner_placement(runner);
    comm_t *comm = execution->comm;
    rank_report_t own = {.totals = execution->dev->activity->totals,
                         .device = placement->choice.device};
    (void)snprintf(own.host, sizeof own.host, "%s", comm_host(comm));
    (void)snprintf(own.device_name, sizeof own.device_name, "%s", placement->device.name);
    own.peak_host_bytes = system_peak_memory("");
    void *ranks = NULL;
    int64_t bytes = 0;
    TRY(comm_gather(comm, &own, sizeof own, &ranks, &bytes, diag));
    status_t status = STATUS_OK;
    if (ranks) {
        const summary_t summary = summarise(execution, ranks);
        *report = format_report(execution, &summary, ranks);
        if (execution->options->report)
            status = save_after_run(execution->options->report, "report", *report,
                                    execution->options, diag);
        if (written)
            diag_notice("wrote %s in %.2f s: read %s (%s decoded, %.2f GB/s), wrote %s; the "
                        "limit was %s: %s",
                        written, summary.seconds, format_bytes(summary.sum.bytes_read).chars,
                        format_bytes(summary.sum.bytes_decoded).chars,
                        (double)summary.sum.bytes_decoded / 1e9 / summary.seconds,
                        format_bytes(summary.sum.bytes_written).chars, summary.bottleneck,
                        summary.advice);
    }
    free(ranks);
    TRY(comm_agree(comm, status, diag));
    return execution->options->trace ? comm_agree(comm, write_trace(execution, diag), diag)
                                     : STATUS_OK;
}
