/* Sharing the opening of a job's inputs, in three steps. They leave every rank a catalog from which
 * program_open gets nearly all that it would ask of the file system. Those that return a status are
 * collective, and return with the ranks agreed. */
#pragma once

#include "comm/comm.h"
#include "io/posix/catalog.h"
#include "job/job.h"
#include "program/options.h"

/* Rank 0 expands the globs for all. Leaves `catalog` NULL where nothing is to be shared, and the
 * other steps are then left out. Destroy it even on failure. */
status_t opening_begin(comm_t *comm, const job_t *job, const run_options_t *options,
                       catalog_t **catalog, diag_t *diag);

/* Each rank reads its share. For any thread. */
void opening_survey(const comm_t *comm, const job_t *job, catalog_t *catalog);

/* Rank 0 gathers the shares, and broadcasts their union. */
status_t opening_exchange(comm_t *comm, const run_options_t *options, catalog_t *catalog,
                          diag_t *diag);
