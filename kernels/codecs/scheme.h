/* All that a device needs to know of a dataset's filters. A chunk is a header and blocks, and a
 * block is one or more LZ77 streams, which expand independently of each other. Together they give
 * the chunk's expanded bytes, which may still be shuffled. */
#pragma once

#include <stdint.h>

typedef enum { LZ77_NONE, LZ77_LZ4, LZ77_ZLIB, LZ77_ZSTD, LZ77_BLOSCLZ, LZ77_LZF } lz77_format_t;

typedef enum {
    FRAMING_NONE,       /* the chunk is one stream */
    FRAMING_LZ4,        /* see io/codec/blocks.h */
    FRAMING_BITSHUFFLE, /* likewise */
    FRAMING_BLOSC,
} framing_t;

typedef enum { SHUFFLE_NONE, SHUFFLE_BYTES, SHUFFLE_BITS } shuffle_t;

/* h5py applies Fletcher-32 last, and netCDF first. */
typedef enum { FLETCHER_NONE, FLETCHER_OF_STORED, FLETCHER_OF_ELEMENTS } fletcher_t;

enum { SCHEME_HEADER_BYTES = 12, FLETCHER_BYTES = 4 };

/* It has no padding, so memcmp compares two. */
typedef struct {
    int64_t element_size, chunk_bytes;
    int64_t expanded_bytes; /* with a checksum of the elements */
    int64_t block_bytes;    /* expanded; the last block may have fewer */
    int64_t splits;         /* streams in a whole block; a shorter one has one */
    int64_t shuffled_bytes; /* that are shuffled together */
    lz77_format_t format;
    framing_t framing;
    shuffle_t shuffle;
    fletcher_t fletcher;
    /* A chunk has this scheme if it begins with these bytes. */
    uint32_t header_bytes;
    uint8_t header[SCHEME_HEADER_BYTES];
} chunk_scheme_t;
