/* HDF5's LZ4 plugin. A block that LZ4 could not shrink is stored as it is. */
#include <string.h>

#include "io/codec/blocks.h"
#include "io/codec/table.h"

static status_t decode(decoding_t *decoding, diag_t *diag)
{
    blocks_header_t header;
    TRY(blocks_read_header(decoding->stored, decoding->capacity, &header, diag));
    if (header.block_bytes == 0)
        return FAIL(diag, "its block size of 0 bytes is not valid");
    bytes_t rest = {.data = decoding->stored.data + BLOCKS_HEADER_BYTES,
                    .count = decoding->stored.count - BLOCKS_HEADER_BYTES};
    for (int64_t at = 0, block = 0; at < header.decoded_bytes; at += header.block_bytes, block++) {
        const int64_t bytes = min64(header.block_bytes, header.decoded_bytes - at);
        bytes_t stored;
        TRY(blocks_take(&rest, block, &stored, diag));
        if (stored.count == bytes)
            memcpy(decoding->decoded + at, stored.data, (size_t)bytes);
        else
            TRY(blocks_expand_lz4(stored, block, decoding->decoded + at, bytes, diag));
    }
    decoding->decoded_bytes = header.decoded_bytes;
    return STATUS_OK;
}

static bool describe(const filter_t *filter, const uint8_t *header, chunk_scheme_t *scheme)
{
    (void)filter;
    scheme->format = LZ77_LZ4;
    return blocks_describe(header, FRAMING_LZ4, scheme) && (!header || scheme->block_bytes > 0);
}

const codec_t lz4_codec = {
    .filter_id = FILTER_LZ4,
    .name = "lz4",
    .decode = decode,
    .decoded_bound = blocks_decoded_bound,
    .describe = describe,
};

/* That of numcodecs: the decoded size in four bytes, the lowest first, and one block. */
static status_t decode_sized(decoding_t *decoding, diag_t *diag)
{
    enum { SIZE_BYTES = 4 };
    const bytes_t stored = decoding->stored;
    if (stored.count <= SIZE_BYTES || stored.count > INT32_MAX)
        return FAIL(diag, "its LZ4 stream has an impossible length");
    const int64_t bytes = load_little32(stored.data);
    if (bytes > min64(decoding->capacity, INT32_MAX))
        return FAIL(diag, "its LZ4 header is damaged");
    const bytes_t block = {.data = stored.data + SIZE_BYTES, .count = stored.count - SIZE_BYTES};
    TRY(blocks_expand_lz4(block, 0, decoding->decoded, bytes, diag));
    decoding->decoded_bytes = bytes;
    return STATUS_OK;
}

const codec_t sized_lz4_codec = {
    .filter_id = FILTER_SIZED_LZ4, .name = "lz4", .decode = decode_sized};
