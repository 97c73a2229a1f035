/* The sources of a virtual dataset. Each is opened and checked, since HDF5 would read a missing one
 * as the fill value without a word. */
#pragma once

#include "io/hdf5/mapping.h"
#include "io/input/extent_map.h"

typedef struct {
    char *name; /* FILE:DATASET */
    bool absent;
    extent_map_t map;
} origin_t;

typedef struct {
    const object_t *dataset;
    open_files_t *open_files;
    extent_map_t *map;
    void **origins; /* a search tree, so that each source is opened once */
    bool awaits;    /* a missing source is yet to come */
    int64_t rows;   /* that it has now; the map of a followed one may have more */
    bool resolved, warned;
} resolver_t;

/* Data that a mapping promises is not there; `cause` says why. */
status_t origin_miss(resolver_t *resolver, const char *cause, diag_t *diag);
status_t origin_fail_on_damage(const diag_t *cause, diag_t *diag);
/* Leaves `origin` NULL where the source is absent and that is allowed. */
status_t origin_open(resolver_t *resolver, const mapping_t *mapping, int64_t block,
                     const origin_t **origin, diag_t *diag);
/* As origin_open, but a source that cannot be read yet ends the known rows. */
status_t origin_await(resolver_t *resolver, const mapping_t *mapping, int64_t block,
                      const origin_t **origin, diag_t *diag);

/* Frees a tree of sources. */
void origins_free(void *origins);
