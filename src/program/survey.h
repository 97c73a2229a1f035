/* Reading one rank's share of the metadata of a job's HDF5 inputs, to fill the calling thread's
 * catalog. Failures and warnings are dropped, since program_open meets them again. */
#pragma once

#include "job/job.h"

void survey_globs(const job_t *job);
void survey_share(const job_t *job, int rank, int ranks);
