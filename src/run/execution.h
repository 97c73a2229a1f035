/* Running passes across the ranks. Everything here is collective, and returns with the ranks
 * agreed. */
#pragma once

#include "ring/ring.h"
#include "run/program.h"
#include "run/run.h"

typedef struct {
    team_t *team;
    const run_options_t *options;
    program_t *program;
    rig_t *rig;
    output_t *output;
    int64_t data_end; /* of the output so far */
    int64_t passes;   /* that have read the inputs */
} execution_t;

status_t execute_pass(execution_t *execution, const pass_t *pass, diag_t *diag);

/* Sets `selected` of a 1-D condition that is kept and ready. */
status_t count_condition(execution_t *execution, node_t *condition, diag_t *diag);
/* Writes this rank's share of the condition's true places; the ranks are not agreed afterwards. */
status_t write_places(execution_t *execution, node_t *condition, target_t *target, diag_t *diag);

/* Gives every rank the reduction over all ranks' planes. */
status_t combine_planes(team_t *team, const node_t *reduction, void *const *planes, diag_t *diag);
