/* A job with its inputs open and its expressions turned into nodes. */
#pragma once

#include "io/input/follow.h"
#include "io/posix/file.h"
#include "lang/lang.h"
#include "program/results.h"

struct program {
    const job_t *job;
    follow_options_t following;
    source_t **inputs;
    graph_t *graph;
    typed_job_t typed;
    intermediates_t intermediates;
    LIST(result_t) results; /* the job's datasets come first */
    LIST(known_scale_t) scales;
    file_set_t opened; /* every file that was read on the inputs' account */
};

/* Opens and indexes the inputs, and gives the job its meaning. Close the program even on failure.
 */
status_t program_open(program_t *program, const job_t *job, follow_options_t following,
                      diag_t *diag);
void program_close(program_t *program);

/* Again, after conditions have been counted. */
status_t program_reconsider(program_t *program, diag_t *diag);

/* Refuses to write `path` if the job reads it; `role` says what it is meant for. */
status_t program_refuse_input(const program_t *program, const char *path, const char *role,
                              diag_t *diag);

/* Fails if an input has been written to, so that its chunks may no longer be where they were. */
status_t program_check_inputs(const program_t *program, diag_t *diag);
/* Whether the job's output, if it names one, could be written. */
status_t program_check_output(const program_t *program, bool overwrite, diag_t *diag);

/* Plans the uncounted conditions, and the datasets that should be computed beside them. With
 * `everything` it plans all, taking each uncounted condition to keep every row; that plan is only
 * for looking at. */
status_t program_plan(program_t *program, const limits_t *limits, bool everything, plan_t *plan,
                      diag_t *diag);
