/* One mapping of a virtual dataset. */
#pragma once

#include "io/hdf5/object.h"

typedef struct {
    char *file, *dataset; /* patterns, in which %% is a percent sign and %b a block's number */
    hid_t target, source; /* selections */
} mapping_t;

/* A mapping that selects nothing gets its target as its source. */
status_t mapping_read(hid_t creation, size_t index, mapping_t *mapping, diag_t *diag);
void mapping_free(mapping_t *mapping);

/* Marks a mapping that is freed on every way out of its block. */
#define SCOPED_MAPPING __attribute__((cleanup(mapping_free)))

bool mapping_is_empty(const mapping_t *mapping);
bool mapping_has_number(const char *pattern);
/* Whether each block of the target has a source of its own. */
bool mapping_is_numbered(const mapping_t *mapping);

/* From a pattern to a name, and back; released with free. */
char *mapping_expand(const char *pattern, int64_t block);
char *mapping_escape(const char *name);

/* `file` gets the file that holds a block of a mapping of `dataset`, to free; NULL if it is
 * missing. */
status_t mapping_locate(const mapping_t *mapping, const object_t *dataset, int64_t block,
                        char **file, diag_t *diag);
/* The same for a name that is expanded already, of a virtual dataset in `parent`. */
status_t mapping_locate_name(const file_t *parent, const char *name, char **file, diag_t *diag);

/* How many sources a mapping has in a dataset of this shape; at least 1. */
int64_t mapping_source_count(const mapping_t *mapping, const shape_t *shape);

/* The first row along axis 0 to which one source gives anything. */
int64_t mapping_first_row(const mapping_t *mapping, int64_t block);

/* The elements that one source provides; 0 where that has no end. */
int64_t mapping_target_elements(const mapping_t *mapping);

/* Whether a source has all that the mapping takes. */
bool mapping_fits_source(const mapping_t *mapping, const shape_t *target_shape,
                         const shape_t *source_shape);

/* A box, repeated along axis 0. A count without end is PATTERN_ENDLESS. */
typedef struct {
    int rank;
    int64_t start[MAX_RANK], count[MAX_RANK];
    int64_t stride, blocks;
} pattern_t;

#define PATTERN_ENDLESS (INT64_MAX / 8)

/* Both selections for one source; false if either is of another form. */
bool mapping_patterns(const mapping_t *mapping, int64_t block, const shape_t *target_shape,
                      const shape_t *source_shape, pattern_t *target, pattern_t *source);

int64_t pattern_rows(const pattern_t *pattern);
/* Where along axis 0 a selected row is; `run` gets how many are adjacent from it on. */
int64_t pattern_row(const pattern_t *pattern, int64_t row, int64_t *run);
