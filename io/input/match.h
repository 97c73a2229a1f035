/* Globs over file and dataset names. A name that exists as it is written is never a pattern. */
#pragma once

#include "io/hdf5/object.h"

/* As match_files. It knows netCDF's variables by their names, and gives the paths of their
 * datasets. */
status_t match_datasets(const object_t *root, const char *pattern, names_t *paths, diag_t *diag);
/* The same, taking every link into another file for a dataset, which need not exist yet. */
status_t match_future_datasets(const object_t *root, const char *pattern, names_t *paths,
                               diag_t *diag);
