/* What the caller of a run asks for besides the job, and how it follows the run. */
#pragma once

#include <stdatomic.h>

#include "base/array.h"
#include "io/input/follow.h"

typedef enum { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU } backend_choice_t;

/* Takes the results of a job that names no output file, on every rank. */
typedef struct {
    int64_t most_elements; /* a larger result is refused before it is computed; 0 for no limit */
    /* It gets the data to free, even if it fails; NULL for an empty result. */
    status_t (*take)(void *user_data, const char *path, dtype_t dtype, const shape_t *shape,
                     void *data, diag_t *diag);
    void *user_data;
} result_consumer_t;

/* What a job gives on its first `frames_done` frames, as far as that is to be had. */
typedef struct {
    int64_t frames_done, count;
    struct snapshot_array {
        int64_t index; /* among the job's datasets */
        const char *path;
        dtype_t dtype;
        shape_t shape;
        void *data; /* NULL if it is empty. A callback may take it, and leave NULL. */
    } * arrays;
} snapshot_t;

/* Of all ranks, in the present round of passes. */
typedef struct {
    double fraction, seconds;
    double seconds_left; /* negative until it can be estimated */
    int64_t bytes;       /* decoded, or written where nothing is read */
    bool selects;        /* another round follows, whose size is not known yet */
    bool ended;          /* this is the round's last report */
} run_progress_t;

/* A zero count or size means the default. */
typedef struct {
    backend_choice_t backend;
    int64_t buffers, streams, batch, threads;
    int64_t device;                     /* 1 + its index */
    int64_t host_memory, device_memory; /* bytes a rank */
    double follow;       /* the most seconds to wait for a frame; 0 for finished inputs */
    double rank_timeout; /* the seconds after which a silent rank counts as frozen */
    char *snapshot;      /* a path, or NULL */
    bool overwrite, resume, shards, no_sync, json;
    bool binds_cores;     /* the calling thread may be moved to the cores near the GPU */
    char *report, *trace; /* paths, or NULL */
    char *command;        /* the command line, quoted for a shell; or NULL */
    result_consumer_t consumer;
    /* On rank 0's calling thread, several times a second; may be NULL. */
    void (*on_progress)(void *user_data, const run_progress_t *progress);
    void *progress_data;
    /* On that thread too, for each snapshot; NULL on all ranks or on none. */
    void (*on_snapshot)(void *user_data, snapshot_t *snapshot);
    void *snapshot_data;
    /* Any thread or signal handler sets it to a reason, such as "stopped on SIGTERM", to have the
     * run save its work and stop. */
    _Atomic(const char *) stop_reason;
} run_options_t;

static inline follow_options_t options_following(const run_options_t *options)
{
    return (follow_options_t){.expects_writers = options->follow > 0,
                              .seconds = options->follow,
                              .stop_reason = &options->stop_reason};
}

static inline bool options_want_snapshots(const run_options_t *options)
{
    return options->snapshot || options->on_snapshot;
}

/* Whether passes have to go through the frames in order. */
static inline bool options_are_live(const run_options_t *options)
{
    return options->follow > 0 || options_want_snapshots(options);
}

/* STATUS_STOPPED, with the reason, if this rank has been asked to stop. */
static inline status_t options_check_stop(const run_options_t *options, diag_t *diag)
{
    const char *reason = options->stop_reason;
    if (reason)
        diag_record(diag, STATUS_STOPPED, "%s", reason);
    return reason ? STATUS_STOPPED : STATUS_OK;
}
