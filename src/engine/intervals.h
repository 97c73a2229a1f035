/* A pass runs in intervals. Between two of them every ring is empty, so what has been written and
 * folded stands for exactly the tiles that are done, and a checkpoint can say so. */
#pragma once

#include "engine/pass.h"
#include "engine/schedule.h"
#include "ring/drain.h"

/* Runs the schedule's tiles, with a checkpoint or a snapshot between each two intervals. */
status_t run_intervals(execution_t *execution, schedule_t *schedule, drain_t *drain, diag_t *diag);
/* Without checkpoints, for a pass of which nothing could be saved before its end. */
status_t run_unsaved(execution_t *execution, schedule_t *schedule, drain_t *drain, diag_t *diag);
