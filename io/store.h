/* One array as it is stored: what it takes to get at its elements without HDF5, where possible. */
#pragma once

#include "io/codec.h"
#include "io/object.h"
#include "io/types.h"

typedef enum {
    STORE_MEMORY,  /* an intermediate result, or a compact dataset */
    STORE_RANGES,  /* unfiltered: read only where selected */
    STORE_CHUNKS,  /* filtered or tiny chunks: read whole */
    STORE_LIBRARY, /* through H5Dread */
    STORE_FILL,    /* nothing but the fill value */
} store_kind_t;

/* About the work of one task. */
enum { TASK_BYTES = 1 << 20 };

typedef struct {
    store_kind_t kind;
    file_t *file;
    char *path; /* of the dataset; NULL for an intermediate result or a gap in a virtual dataset */
    element_t element;
    uint8_t fill[8]; /* normalised */
    shape_t shape;
    bool is_virtual, chunked;
    shape_t chunk;  /* the whole array where it is not chunked */
    shape_t window; /* the most that one step of reading covers */
    int64_t chunk_bytes, stored_bytes;
    pipeline_t pipeline;
    bool plain_edges; /* chunks that cross the array's edge are not filtered */
    const void *memory;
    void *owned_memory;
    file_set_t raw_files; /* of a dataset with external storage */

    /* Known once indexed. */
    chunk_place_t *places; /* row-major */
    int64_t chunk_count, absent_chunks;
    int64_t packable_chunks, largest_packable;
    int64_t block_elements; /* of packable chunks */
} store_t;

/* A virtual dataset becomes STORE_LIBRARY, with its sources unchecked. */
status_t store_open(const object_t *dataset, store_t **store, diag_t *diag);

/* Not yet tied to any data; with STORE_RANGES, at address 0. */
store_t *store_create(store_kind_t kind, dtype_t dtype, const shape_t *shape);

/* Accepts NULL, and clears the pointer. */
void store_close(store_t **store);

status_t store_index(store_t *store, diag_t *diag);

/* Whether the type, filters and chunk size suit packed.h. */
bool store_suits_packing(const store_t *store);

/* Puts the file, the dataset and, if it has any, the chunk in front of the message. */
void store_blame(const store_t *store, int64_t chunk, diag_t *diag);

/* Reads a box of a STORE_LIBRARY densely and normalised. Takes the library's lock. */
status_t store_read_box(const store_t *store, const int64_t *start, const shape_t *count,
                        void *buffer, diag_t *diag);

/* Closes the datasets that store_read_box keeps open. */
void store_close_recent(void);
