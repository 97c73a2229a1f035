/* The datasets that a source joins, as HDF5 objects. The HDF5 lock must be held. */
#pragma once

#include "io/hdf5/object.h"
#include "io/input/source.h"

status_t source_open_part(const source_t *source, int64_t part, object_t *dataset, diag_t *diag);

/* Passes a status on, with the part's file and dataset in front of a failure's message. */
status_t source_blame_part(const source_t *source, int64_t part, status_t status, diag_t *diag);

/* As source_attributes. */
status_t source_read_attributes(const source_t *source, int64_t part, const char *const *names,
                                int64_t count, attribute_t *attributes, diag_t *diag);

/* Sets `differing` to the first part, `from` on, that differs from part 0 in one of the attributes,
 * or 0. */
status_t source_compare_parts(const source_t *source, int64_t from, const char *const *names,
                              int64_t count, int64_t *differing, diag_t *diag);
