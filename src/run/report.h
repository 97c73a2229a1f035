/* What a finished run says about itself: its last line, --report and --trace. */
#pragma once

#include "run/execution.h"
#include "run/station.h"

/* Refuses, before any work, a report or trace that could not be written or would replace an input.
 */
status_t report_check_paths(const program_t *program, const run_options_t *options, diag_t *diag);

/* Collective. `written` names the outputs in the last line; with NULL there is no such line. */
status_t report_run(const execution_t *execution, const station_t *station, const char *written,
                    diag_t *diag);
