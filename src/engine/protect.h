/* Keeps the output, the report, the trace and the snapshot from replacing each other or any file
 * that the job reads. These checks are for one rank. */
#pragma once

#include <stdio.h>

#include "program/options.h"
#include "program/program.h"

/* Refuses, before any work, one of them that would replace such a file, and one that
 * protect_check_report or snapshot_check_path refuses. */
status_t protect_check_paths(const program_t *program, const run_options_t *options, diag_t *diag);

/* Whether a report or trace can be written to `path`. Without `overwrite` it replaces only an empty
 * file, or one that h5mill wrote for either option. `role` is "report" or "trace". */
status_t protect_check_report(const char *path, const char *role, bool overwrite, diag_t *diag);

/* Standard output or standard error if `path` is where it goes, as with /dev/stdout; else NULL. */
FILE *standard_stream_at(const char *path);
