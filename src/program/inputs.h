/* Opening the inputs of a job, as finished files or as followed ones. */
#pragma once

#include "io/input/follow.h"
#include "job/job.h"

/* Close the sources even on failure. The `frames` of `following` are not used. */
status_t inputs_open(const job_t *job, const follow_options_t *following, source_t **sources,
                     diag_t *diag);
