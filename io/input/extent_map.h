/* An array as a map of boxes (extents), each from one store. Joined files and virtual datasets are
 * both such maps, so reading knows of neither. */
#pragma once

#include "io/input/source.h"
#include "io/input/store.h"
#include "io/input/writers.h"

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
/* Leaves the first `rows` along axis 0, of a map that is sorted and stays so. */
void extent_map_cut(extent_map_t *map, int64_t rows);
void extent_map_free(extent_map_t *map);

/* No region before this one holds `row` or a later row. */
int64_t extent_map_first_region(const extent_map_t *map, int64_t row);

/* How a part of a followed input is opened, and what it still lacks. */
typedef struct {
    patience_t *patience; /* NULL for an input that is not followed */
    int64_t most_rows;    /* see growth_begin */
    /* A virtual dataset is mapped up to the first row of a missing source, the awaited one. */
    int64_t known_rows;
    file_t *awaited_from; /* the virtual dataset's file */
    char *awaited_file, *awaited_dataset;
    diag_t awaited_cause;
    void *sources; /* those that are open, for when it is mapped again */
} following_t;

static inline bool following_lacks_sources(const following_t *following)
{
    return following->known_rows < INT64_MAX;
}

/* What an input gathers while its datasets are opened. */
typedef struct {
    LIST(store_t *) stores;
    file_set_t files;
    missing_t missing;
    const char *field; /* the member to read of a compound type */
    bool measures;     /* chunked stores get their stored bytes without being indexed */
    int nesting;       /* of the virtual datasets being opened */
    following_t following;
} open_files_t;

/* Closes the stores from number `first` on. */
void open_files_drop(open_files_t *open_files, int64_t first);
void open_files_free(open_files_t *open_files);

/* Resolves a dataset of any layout; the stores go to `open_files`. The caller names the dataset in
 * a failure, and frees the extent map either way. */
status_t extent_map_open(const object_t *dataset, open_files_t *open_files, extent_map_t *map,
                         diag_t *diag);

/* Fails while the awaited source is missing or cannot be read. */
status_t virtual_check_awaited(const open_files_t *open_files, diag_t *diag);
void virtual_forget_sources(open_files_t *open_files);

/* The inside of source_t. */
struct source {
    source_options_t options;
    source_info_t info;
    extent_map_t map;
    open_files_t open_files;
    LIST(source_part_t) parts;
    names_t names; /* owns the parts' strings */
    bool indexed, holds_netcdf_cache;
    struct follow *follow; /* or NULL. It has the stores and the regions that reads go through. */
    struct {
        const store_t *model; /* of all that it decodes; NULL if the host does better */
        int64_t chunk_bytes, chunk_blocks; /* the most stored bytes and blocks of a chunk */
        /* If some region is off the grid of chunks along axis 0: the rows of the shortest one that
         * lies between two others, or of all. Otherwise 0. */
        int64_t shortest_rows;
    } device;
};

source_t *source_create(const source_options_t *options);
/* Sets `info` from the map. */
void source_summarise(source_t *source);

/* The steps of joining, under the HDF5 lock. The part's regions are moved behind the others. */
status_t source_append_part(source_t *source, const char *file, const char *path,
                            extent_map_t *part, diag_t *diag);
void source_note_metadata(source_t *source, const object_t *dataset, const store_t *store);

/* Fills in the extent map and the parts of a source that has its options. Takes the HDF5 lock. */
status_t source_join(source_t *source, const location_t *locations, int64_t count, diag_t *diag);
