/* Shared among the files that make a snapshot. */
#pragma once

#include "engine/snapshot.h"
#include "graph/prefix.h"

/* In bytes: the largest result that a snapshot has, and the largest input that it reads again. */
enum { LARGEST_IN_SNAPSHOT = 256 << 20 };

/* A node of the running job that is in memory, wholly or in part. */
typedef struct {
    const node_t *node;
    shape_t done; /* as for prefix_is_done */
    void *fields[MAX_FIELDS];
    bool owns_fields;
} seed_t;

/* All that a snapshot needs of a pass, as it stood between two intervals. */
typedef struct {
    const program_t *program;
    const node_t *frames;
    int64_t frames_done;
    int64_t frames_read;    /* more than that, if tiles have a halo or an offset */
    source_list_t cut;      /* the inputs that have a row for each frame */
    source_list_t readable; /* the inputs that the snapshot may read */
    LIST(seed_t) seeds;
    int threads;
} capture_t;

/* snapshot_capture.c */

/* The pass of the plan that can take snapshots, or NULL. */
const pass_t *capture_choose_pass(const program_t *program, const plan_t *plan);
/* The tiles that share their frames. Folds stand for whole frames only after a multiple of them. */
int64_t capture_tiles_across(const pass_t *pass);
/* Collective, when the first `tiles` are done and no others. Only rank 0 gets seeds. Free the
 * capture whatever the status. */
status_t capture_pass(execution_t *execution, const pass_t *pass, int64_t tiles, capture_t *capture,
                      diag_t *diag);
void capture_free(capture_t *capture);

/* snapshot_compute.c */

/* Leaves out the datasets that it cannot have. Free the snapshot whatever the status. */
status_t snapshot_compute(const capture_t *capture, int64_t frames, snapshot_t *snapshot,
                          diag_t *diag);
void snapshot_free(snapshot_t *snapshot);

/* snapshot_file.c */

status_t snapshot_write(const char *path, const capture_t *capture, const snapshot_t *snapshot,
                        diag_t *diag);
