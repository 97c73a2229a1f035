/* One mapping of a virtual dataset. */
#pragma once

#include "io/object.h"

typedef struct {
    char *file, *dataset; /* patterns, in which %% is a percent sign and %b a block's number */
    hid_t target, source; /* selections */
} mapping_t;

status_t mapping_read(hid_t creation, size_t index, mapping_t *mapping, diag_t *diag);
void mapping_free(mapping_t *mapping);

/* Marks a mapping that is freed on every way out of its block. */
#define SCOPED_MAPPING __attribute__((cleanup(mapping_free)))

/* Whether each block of the target has a source of its own. */
bool mapping_is_numbered(const mapping_t *mapping);

/* From a pattern to a name, and back; released with free. */
char *mapping_expand(const char *pattern, int64_t block);
char *mapping_escape(const char *name);

/* The file that holds a block of a mapping of `dataset`, to free; NULL if it is missing. */
char *mapping_locate(const mapping_t *mapping, const object_t *dataset, int64_t block);
