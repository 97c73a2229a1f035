/* An array as a map of boxes (extents), each from one store. Joined files and virtual datasets are
 * both such maps, so reading knows of neither. */
#pragma once

#include "io/input/source.h"
#include "io/input/store.h"

typedef struct {
    int64_t start, count; /* in the extent map */
    int64_t from;         /* in the store */
    int store_axis;       /* -1 for an axis of one element that the store lacks */
} extent_axis_t;

typedef struct {
    const store_t *store;
    extent_axis_t *axes;
    int64_t reach; /* the end along axis 0 of this region or an earlier one, whichever is last */
} extent_t;

/* The regions cover every element once. They are sorted by their start along axis 0. */
typedef struct {
    dtype_t dtype;
    shape_t shape;
    LIST(extent_t) regions;
} extent_map_t;

/* Copies the axes. Leaves out an empty region. */
void extent_map_add(extent_map_t *map, const store_t *store, const extent_axis_t *axes);
/* Starts an extent map that is all of one store. */
void extent_map_of_store(extent_map_t *map, const store_t *store);
/* Gives `fill` what the regions leave uncovered. False if they overlap or are too many to tell, and
 * for a scalar. */
bool extent_map_fill_gaps(extent_map_t *map, const store_t *fill);
/* Once all regions are added. */
void extent_map_sort(extent_map_t *map);
void extent_map_free(extent_map_t *map);

/* No region before this one holds `row` or a later row. */
int64_t extent_map_first_region(const extent_map_t *map, int64_t row);

/* What an input gathers while its datasets are opened. */
typedef struct {
    LIST(store_t *) stores;
    file_set_t files;
    missing_t missing;
    const char *field; /* the member to read of a compound type */
    bool measures;     /* chunked stores get their stored bytes without being indexed */
    int nesting;       /* of the virtual datasets being opened */
} open_files_t;

void open_files_free(open_files_t *open_files);

/* Resolves a dataset of any layout; the stores go to `open_files`. The caller names the dataset in
 * a failure, and frees the extent map either way. */
status_t extent_map_open(const object_t *dataset, open_files_t *open_files, extent_map_t *map,
                         diag_t *diag);

/* The inside of source_t. */
struct source {
    source_options_t options;
    source_info_t info;
    extent_map_t map;
    open_files_t open_files;
    LIST(source_part_t) parts;
    names_t names; /* owns the parts' strings */
    bool indexed, holds_netcdf_cache;
    struct {
        const store_t *model; /* of all that it decodes; NULL if the host does better */
        int64_t chunk_bytes, chunk_blocks; /* the most stored bytes and blocks of a chunk */
        /* If some region is off the grid of chunks along axis 0: the rows of the shortest one that
         * lies between two others, or of all. Otherwise 0. */
        int64_t shortest_rows;
    } device;
};

/* Fills in the extent map and the parts of a source that has its options. Takes the HDF5 lock. */
status_t source_join(source_t *source, const location_t *locations, int64_t count, diag_t *diag);
