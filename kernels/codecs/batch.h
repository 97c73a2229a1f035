/* A batch of chunks on its way to the device, still compressed. A reader lays it out
 * in one buffer, [pieces][blocks][stored bytes], and a back end decodes it into a dense box. The
 * reader vouches for both tables; the contents of a block are untrusted. */
#pragma once

#include "kernels/codecs/scheme.h"

/* The formats that the back ends decode and encode themselves. */
typedef enum {
    DEVICE_CODEC_NONE,
    DEVICE_CODEC_BITSHUFFLE_LZ4,
    DEVICE_CODEC_SHUFFLE_DEFLATE, /* only encoded */
    DEVICE_CODEC_LZ77,            /* decoded only, and only on a GPU; see lz77.h */
} device_codec_t;

enum {
    COMPRESSED_RANK = 4,          /* arrays of fewer axes get leading axes of extent 1 */
    COMPRESSED_MAX_ELEMENT = 8,   /* bytes; the kernels hold an element in one integer */
    COMPRESSED_MAX_BLOCK = 32768, /* decoded bytes */
    COMPRESSED_SLACK = 64,        /* readable bytes behind the last stored byte */
};

/* The wanted part of one chunk: along each axis, `count` elements from `start` on. */
typedef struct {
    int64_t target; /* where its first element goes, in elements from the start of the box */
    uint32_t chunk[COMPRESSED_RANK], start[COMPRESSED_RANK], count[COMPRESSED_RANK];
    /* Set where the piece is one run in both the chunk and the box: then element e of the chunk is
     * wanted if e - run_first < run_count (unsigned), and goes to target + e - run_first. */
    uint32_t run_first, run_count;
} compressed_piece_t;

/* An entry of the table of blocks, for bitshuffle-LZ4. Each codec defines its own. */
typedef struct {
    uint32_t offset; /* of the stored bytes, from the start of the buffer */
    uint32_t piece;
    uint32_t first;  /* the index in the chunk of the block's first element */
    uint16_t stored; /* bytes */
    /* Elements. A multiple of 8 is an LZ4 block of shuffled bits; fewer than 8 is the tail of the
     * chunk, stored as it is; 0 is an entry to skip. */
    uint16_t count;
} compressed_block_t;

typedef struct {
    int64_t bytes; /* of the whole buffer that is in use, COMPRESSED_SLACK included */
    int64_t blocks_offset, block_count; /* the pieces start at offset 0 */
    int64_t stored_offset;
    int64_t element_size;
    int64_t block_bytes;             /* no block decodes to more */
    int64_t stride[COMPRESSED_RANK]; /* of the box, in elements */
    device_codec_t codec;
    int64_t chunk_count; /* this and the scheme are for DEVICE_CODEC_LZ77 */
    chunk_scheme_t scheme;
} compressed_layout_t;

/* All pointers are to the device's memory. */
typedef struct {
    compressed_layout_t layout;
    const void *compressed;
    void *scratch; /* see lz77_work_t */
    void *box;
    int32_t *status; /* raised to DEVICE_BAD_BLOCK if something does not decode */
} decode_request_t;

/* DO_CHECK uses smaller positive numbers. */
enum { DEVICE_BAD_BLOCK = INT32_MAX };
