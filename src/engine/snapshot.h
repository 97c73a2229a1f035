/* Snapshots: every two seconds, what the job gives on the frames so far.
 *
 * One pass of a job takes them: the first that goes through its largest input, the frames. Between
 * two intervals rank 0 copies that pass's accumulators (snapshot_capture.c). While the pass goes
 * on, a thread of rank 0 compiles the job again for just those frames, and finishes it from the
 * copy on the CPU (snapshot_compute.c). The results go to a file (snapshot_file.c) or a callback.
 *
 * Every function accepts NULL, which stands for a run without snapshots. */
#pragma once

#include "engine/pass.h"

/* For the execution's present job. Reads H5MILL_SNAPSHOT_SECONDS. Collective. */
status_t snapshots_create(execution_t *execution, snapshots_t **snapshots, diag_t *diag);
/* Waits for the last one, and clears the pointer. */
void snapshots_destroy(snapshots_t **snapshots);

/* For each round, before its passes run. */
void snapshots_choose_pass(snapshots_t *snapshots, const plan_t *plan);

/* What the next snapshot asks of the next interval. */
typedef struct {
    double seconds; /* after which it should end */
    int64_t tiles;  /* from this one on, it should start none */
} snapshot_limit_t;

/* Before an interval. Collective. */
status_t snapshots_limit(snapshots_t *snapshots, const pass_t *pass, snapshot_limit_t *limit,
                         diag_t *diag);
/* After it: starts a snapshot if one is due or the interval `is_last`, unless no frame has been
 * added. Collective. */
status_t snapshots_consider(snapshots_t *snapshots, const pass_t *pass, bool is_last, diag_t *diag);

/* Both hand a finished snapshot to the callback, so they are for the calling thread. The second
 * waits for it, which has to happen before the job's graph changes. */
void snapshots_poll(snapshots_t *snapshots);
void snapshots_wait(snapshots_t *snapshots);

/* Refuses a path that a snapshot may not replace: without `overwrite`, any file but an empty one or
 * an earlier snapshot. For one rank. */
status_t snapshot_check_path(const char *path, bool overwrite, diag_t *diag);
