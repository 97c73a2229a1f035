/* The ring: runs one rank's tiles of a pass through N pinned slots and S streams. */
#pragma once

#include "io/writing.h"
#include "plan/pass.h"
#include "ranks/team.h"
#include "ring/activity.h"

/* The moments in a batch's life on its stream, each with an event in its slot. */
typedef enum {
    AT_BEGUN,
    AT_UPLOADED,
    AT_DECODED,
    AT_COMPUTING,
    AT_COMPUTED,
    AT_DOWNLOADED,
    MOMENTS
} moment_t;

typedef struct {
    event_t *at[MOMENTS];
} slot_events_t;

/* A rank's device, with what rings have created on it and leave for the next. The caller sets the
 * first three members; closing the device and then rig_free release the rest. */
typedef struct {
    const backend_t *backend;
    device_t *device;
    activity_t *activity;
    LIST(stream_t *) streams;
    LIST(slot_events_t) events;
    event_t *origin; /* of the device's clock */
    struct {
        char *start;
        int64_t bytes;
    } memory[MEMORY_DEVICE + 1];
} rig_t;

void rig_free(rig_t *rig);

typedef struct {
    rig_t *rig;
    const graph_t *graph;
    keeping_t *keeping; /* a fold leaves its planes in its node's memory there */
    const pass_t *pass;
    target_t *const *targets; /* for each sink that is not a fold */
    int64_t first_tile, end_tile;
} ring_task_t;

/* Collective. Returns with the ranks agreed. */
status_t ring_run(team_t *team, const ring_task_t *task, diag_t *diag);
