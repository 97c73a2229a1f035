/* One array as it is stored: what it takes to get at its elements without HDF5, where possible. */
#pragma once

#include "io/codec/block_index.h"
#include "io/hdf5/field.h"
#include "io/hdf5/object.h"
#include "io/input/format/format.h"

typedef enum {
    STORE_MEMORY, /* an intermediate result, or a compact dataset */
    STORE_RANGES, /* unfiltered: read only where selected */
    STORE_CHUNKS, /* filtered or tiny chunks: read whole */
    STORE_HDF5,   /* through H5Dread */
    STORE_FORMAT, /* chunks that another format decodes */
    STORE_FILL,   /* nothing but the fill value */
} store_kind_t;

/* About the work of one task. */
enum { TASK_BYTES = 1 << 20 };

/* The next bytes of a dataset with external storage. */
typedef struct {
    file_t *file;
    int64_t offset, bytes;
} segment_t;

typedef struct store {
    store_kind_t kind;
    file_t *file;
    char *path; /* of the dataset; NULL for an intermediate result or a gap in a virtual dataset */
    element_t element;
    char *member; /* of a compound type, or NULL */
    field_t field;
    uint8_t fill[DTYPE_MAX_SIZE]; /* normalised */
    bool has_fill;                /* the writer chose it */
    bool defines_fill;            /* even if filling is turned off */
    bool is_padded;               /* a netCDF variable that is shorter than its dimensions */
    shape_t shape;                /* with the axes of an array type */
    bool is_virtual, chunked;
    shape_t chunk;        /* the whole array where it is not chunked */
    shape_t window;       /* the most that one step of reading covers */
    int64_t chunk_bytes;  /* decoded, in whole records */
    int64_t stored_bytes; /* of a chunked dataset, known once it is indexed */
    int64_t chunk_count;
    pipeline_t pipeline;
    bool plain_edges; /* chunks that cross the array's edge are not filtered */
    const void *memory;
    void *owned_memory;
    LIST(segment_t) segments;
    bool hidden_from_hdf5;        /* HDF5 would not find the files of the segments */
    const input_format_t *format; /* NULL for HDF5 */
    input_array_t array;          /* as that format has opened it */
    char *label;                  /* of that array, in messages */
    bool chunks_in_order;         /* back to back from address 0, so that they need no places */

    /* Known once indexed. Without places, the sizes are estimates from a sample. */
    chunk_place_t *places;         /* row-major; NULL where each read looks up its own chunks */
    _Atomic int64_t absent_chunks; /* without places, 0 until a read meets one */
    const device_part_t *device;   /* NULL unless a device can decode its filters */
    int64_t device_chunks, largest_device_chunk;
    chunk_scheme_t scheme; /* of the chunks that a device can decode */
    struct growth *growth; /* of a followed input, which has the places there; or NULL */
} store_t;

/* A virtual dataset becomes STORE_HDF5, with its sources unchecked. `member` is as for
 * field_select. */
status_t store_open(const object_t *dataset, const char *member, store_t **store, diag_t *diag);

/* Sets stored_bytes. For chunks, HDF5 walks the whole index. */
status_t store_measure(store_t *store, hid_t dataset, diag_t *diag);

/* Not yet tied to any data; with STORE_RANGES, at address 0. */
store_t *store_create(store_kind_t kind, dtype_t dtype, const shape_t *shape);

/* Sets chunk_bytes, and a window of about `bytes`, from the kind and the chunk. */
void store_choose_window(store_t *store, int64_t bytes);

/* Accepts NULL, and clears the pointer. */
void store_close(store_t **store);

/* The part of store_open for `count` segments of external storage. */
status_t store_open_raw_files(store_t *store, hid_t dataset, hid_t creation, int count,
                              diag_t *diag);
/* Fails if H5Dread would not find its raw files. */
status_t store_check_for_hdf5(const store_t *store, diag_t *diag);

/* The bytes of the records that hold so many elements. */
int64_t store_record_bytes(const store_t *store, int64_t elements);
/* Whether its records hold other members, or padding, besides its elements. */
bool store_is_interleaved(const store_t *store);

/* Reads stored bytes: at an address of its file, or of its segments put end to end. */
status_t store_read(const store_t *store, void *buffer, int64_t bytes, int64_t address,
                    diag_t *diag);

/* Keeps the places of all chunks if `whole`, or if they are few. */
status_t store_index(store_t *store, bool whole, diag_t *diag);
/* The places of some chunks of an indexed STORE_RANGES or STORE_CHUNKS. Safe in any number of
 * threads, and may take the HDF5 lock. A failure names the chunk. */
status_t store_locate(const store_t *store, const int64_t *chunks, int64_t count,
                      chunk_place_t *places, diag_t *diag);
void store_warn_of_absent_chunks(const store_t *store, const char *more);

/* The steps of indexing. A chunk gets NO_ADDRESS if it was never written, and also where the index
 * is damaged. Surveying adds a chunk to the store's sizes, and extrapolating scales those up. */
status_t store_find_chunk(const store_t *store, const object_t *dataset, int64_t chunk,
                          chunk_place_t *place, diag_t *diag);
status_t store_survey_chunk(store_t *store, const chunk_place_t *place, diag_t *diag);
void store_extrapolate(store_t *store, int64_t surveyed);

static inline bool chunk_skips_filters(const store_t *store, const chunk_place_t *place)
{
    return (place->skipped & ((UINT64_C(1) << store->pipeline.count) - 1)) != 0;
}

/* As codec_device_decoder, for a store whose type and shape allow it. */
const device_part_t *store_device_decoder(const store_t *store, const uint8_t *header,
                                          chunk_scheme_t *scheme);

/* Of a store that has a device part. */
static inline bool store_sends_chunk(const store_t *store, const chunk_place_t *place)
{
    return place->address != NO_ADDRESS && !chunk_skips_filters(store, place) &&
           device_takes_chunk(store->device, &store->scheme, place->bytes);
}

/* Whether a device can decode chunks of both in one batch. */
bool stores_share_batches(const store_t *a, const store_t *b);

/* The expected sizes of a chunk that a device decodes. */
block_index_t store_block_index(const store_t *store);

/* Puts the file, the dataset and, if it has any, the chunk in front of the message. */
void store_blame(const store_t *store, int64_t chunk, diag_t *diag);

/* Reads a box of a STORE_HDF5 densely and normalised. The axes of an array type must be whole.
 * Takes the HDF5 lock. */
status_t store_read_box(const store_t *store, const int64_t *start, const shape_t *count,
                        void *buffer, diag_t *diag);

/* The same for any chunked or contiguous store, from its open dataset and under the HDF5 lock. The
 * elements are not normalised, and those that were never written may be left as they are. */
status_t store_read_dataset(const store_t *store, hid_t dataset, const int64_t *start,
                            const shape_t *count, void *buffer, diag_t *diag);

/* The last few datasets stay open. This one is valid until the HDF5 lock is given up. */
status_t store_borrow_dataset(const store_t *store, const object_t **dataset, diag_t *diag);
/* Closes them all. */
void store_close_recent(void);
