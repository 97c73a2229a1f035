/* The framing of bitshuffle (32008) and LZ4 (32004) chunks: a big-endian 64-bit decoded size and
 * 32-bit block size, then each block behind its 32-bit length. Bitshuffle cuts its last block to a
 * multiple of 8 elements, and the rest follow as they are. All stored bytes are untrusted. */
#pragma once

#include "io/codec/codec.h"

enum { BLOCKS_HEADER_BYTES = 12, BLOCK_LENGTH_BYTES = 4 };

static inline int64_t load_big32(const uint8_t *at)
{
    return (int64_t)((uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3]);
}

static inline uint32_t load_little32(const uint8_t *at)
{
    return __builtin_bswap32((uint32_t)load_big32(at));
}

typedef struct {
    int64_t decoded_bytes, block_bytes;
} blocks_header_t;

/* Refuses a decoded size above `most`. */
status_t blocks_read_header(bytes_t stored, int64_t most, blocks_header_t *header, diag_t *diag);

/* Records that a block's length is impossible. */
void blocks_record_bad_length(int64_t block, diag_t *diag);

/* Takes the block at the front of `rest`, which is block number `block` of its chunk. */
static inline status_t blocks_take(bytes_t *rest, int64_t block, bytes_t *taken, diag_t *diag)
{
    const int64_t length = rest->count >= BLOCK_LENGTH_BYTES ? load_big32(rest->data) : 0;
    if (length == 0 || length > rest->count - BLOCK_LENGTH_BYTES || length > INT32_MAX) {
        blocks_record_bad_length(block, diag);
        return STATUS_FAILED;
    }
    *taken = (bytes_t){.data = rest->data + BLOCK_LENGTH_BYTES, .count = length};
    *rest =
        (bytes_t){.data = taken->data + length, .count = rest->count - BLOCK_LENGTH_BYTES - length};
    return STATUS_OK;
}

/* Decodes an LZ4 block to exactly `bytes` bytes. */
status_t blocks_expand_lz4(bytes_t stored, int64_t block, uint8_t *to, int64_t bytes, diag_t *diag);

/* The decoded size that the header claims, up to 4 GiB. */
int64_t blocks_decoded_bound(const filter_t *filter, bytes_t stored);

/* Sets a scheme's framing, and its block size to the header's or else 0. Returns false if the
 * header claims another size than the scheme. */
bool blocks_describe(const uint8_t *header, framing_t framing, chunk_scheme_t *scheme);
