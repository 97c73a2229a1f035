/* HDF5's filters, without HDF5, so that any number of threads decode and encode at once.
 * Messages say what is wrong with a chunk; the caller says which chunk it is. */
#pragma once

#include "base/mem.h"
#include "io/codec/compression.h"
#include "io/codec/scratch.h"

/* HDF5's registered filter ids. */
enum {
    FILTER_DEFLATE = 1,
    FILTER_SHUFFLE = 2,
    FILTER_FLETCHER32 = 3,
    FILTER_LZF = 32000,
    FILTER_BLOSC = 32001,
    FILTER_LZ4 = 32004,
    FILTER_BITSHUFFLE = 32008,
    FILTER_ZSTD = 32015,
    /* Zarr's, which HDF5 lacks. Its ids have 16 bits, so no HDF5 file can name these. */
    FILTER_GZIP = 1 << 16,
    FILTER_SIZED_LZ4,
    FILTER_CRC32C,
};

enum { FILTER_MAX_VALUES = 5, PIPELINE_MAX_FILTERS = 32 };

typedef struct {
    int id;
    unsigned values[FILTER_MAX_VALUES]; /* the first that the file gives, then zeros */
} filter_t;

/* In the order in which the filters were applied. */
typedef struct {
    int count;
    filter_t filters[PIPELINE_MAX_FILTERS];
} pipeline_t;

typedef struct {
    const uint8_t *data;
    int64_t count;
} bytes_t;

/* The arguments of decoding one filter. */
typedef struct {
    const filter_t *filter;
    bytes_t stored;
    uint8_t *decoded;
    int64_t capacity;
    int64_t decoded_bytes; /* the result */
    codec_scratch_t *scratch;
} decoding_t;

/* The arguments of encoding one chunk. */
typedef struct {
    bytes_t chunk;
    int64_t element_size;
    int level;
    uint8_t *stored; /* holds the encoder's bound */
    codec_scratch_t *scratch;
} chunk_encoding_t;

/* The part of a codec that writes. */
typedef struct {
    compression_t compression;
    compression_info_t info;
    bool after_shuffle; /* the shuffle filter comes first */
    int64_t (*bound)(int64_t bytes);
    /* Returns the number of stored bytes, or 0 on failure. */
    int64_t (*encode)(const chunk_encoding_t *encoding);
    /* Sets the filter's values for HDF5, and returns their number. `for_plugin` says that the
     * filter's own plugin is loaded, and may rewrite them in its set_local callback. */
    int (*filter_values)(int level, int64_t element_size, bool for_plugin,
                         unsigned values[FILTER_MAX_VALUES]);
    /* How a device encodes such a dataset, or DEVICE_CODEC_NONE. NULL if none ever does. */
    device_codec_t (*on_device)(const storage_t *storage, int64_t element_size);
} encoder_t;

/* One HDF5 filter. Each has a file of its own and a row in table.h. */
typedef struct {
    int filter_id;
    const char *name;
    status_t (*decode)(decoding_t *decoding, diag_t *diag);
    /* The most that these stored bytes decode to. A codec that has this is lent to HDF5, which does
     * not tell a filter the size of the chunk. NULL for the filters built into HDF5. */
    int64_t (*decoded_bound)(const filter_t *filter, bytes_t stored);

    /* The rest may be zero. */
    /* A checksum has this in place of `decode`. It verifies the bytes and shortens them. */
    status_t (*strip)(bytes_t *stored, diag_t *diag);
    /* The exact stored size, where it follows from the decoded size alone. */
    int64_t (*stored_size)(int64_t bytes);
    /* The name of the variant that the filter's values select; NULL if we cannot decode that. */
    const char *(*variant)(const filter_t *filter);
    const encoder_t *encoder;
    /* Adds the filter to the scheme of those before it, or returns false if no device decodes the
     * two. `header` is the start of a stored chunk; with NULL, it assumes the usual. */
    bool (*describe)(const filter_t *filter, const uint8_t *header, chunk_scheme_t *scheme);
} codec_t;

/* The rows of the table, from 0 on; NULL past the last. */
const codec_t *codec_at(int64_t row);
/* NULL if there is none. */
const codec_t *codec_of_filter(int filter_id);
const codec_t *codec_of_compression(compression_t compression);

/* Whether the functions below can decode the filter with these values. */
bool codec_knows(const filter_t *filter);

status_t codec_undo_filter(decoding_t *decoding, diag_t *diag);

/* Undoes all filters but those with a bit in `skipped`; exactly `bytes` have to result. */
status_t codec_decode(const pipeline_t *pipeline, uint32_t skipped, bytes_t stored,
                      uint8_t *decoded, int64_t bytes, codec_scratch_t *scratch, diag_t *diag);

int64_t codec_encoded_bound(compression_t compression, int64_t bytes);

/* Compresses a chunk of elements of `size` bytes; `stored` holds codec_encoded_bound bytes. */
status_t codec_encode(const storage_t *storage, bytes_t chunk, int64_t size, uint8_t *stored,
                      int64_t *stored_bytes, codec_scratch_t *scratch, diag_t *diag);
