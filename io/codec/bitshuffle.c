/* Bitshuffle: the bits of each block are transposed, and then compressed with LZ4, zstd or nothing.
 */
#include "io/codec/bitshuffle.h"

#include <inttypes.h>
#include <lz4.h>
#include <string.h>
#include <zstd.h>

#include "io/codec/table.h"
#include "kernels/codecs/bitshuffle.h"

enum { DEFAULT_BLOCK_BYTES = 8192, LEAST_DEFAULT_ELEMENTS = 128 };

int64_t bitshuffle_block_elements(int64_t block_bytes, int64_t size)
{
    if (block_bytes == 0)
        return max64(DEFAULT_BLOCK_BYTES / size / 8 * 8, LEAST_DEFAULT_ELEMENTS);
    return block_bytes / size % 8 == 0 ? block_bytes / size : 0;
}

static const char *variant(const filter_t *filter)
{
    if (filter->values[BITSHUFFLE_ELEMENT_SIZE] == 0)
        return NULL;
    switch (filter->values[BITSHUFFLE_METHOD]) {
    case BITSHUFFLE_PLAIN:
        return "bitshuffle";
    case BITSHUFFLE_LZ4:
        return "bitshuffle-lz4";
    case BITSHUFFLE_ZSTD:
        return "bitshuffle-zstd";
    default:
        return NULL;
    }
}

static int64_t decoded_bound(const filter_t *filter, bytes_t stored)
{
    if (filter->values[BITSHUFFLE_METHOD] == BITSHUFFLE_PLAIN)
        return stored.count;
    return blocks_decoded_bound(filter, stored);
}

/* Points `planes` at the shuffled bits of the next block. */
static status_t next_planes(decoding_t *decoding, bytes_t *rest, int64_t block, int64_t bytes,
                            const uint8_t **planes, diag_t *diag)
{
    const unsigned method = decoding->filter->values[BITSHUFFLE_METHOD];
    if (method == BITSHUFFLE_PLAIN) {
        *planes = rest->data;
        *rest = (bytes_t){.data = rest->data + bytes, .count = rest->count - bytes};
        return STATUS_OK;
    }
    bytes_t stored;
    uint8_t *expanded = NULL;
    TRY(blocks_take(rest, block, &stored, diag));
    TRY(scratch_buffer(decoding->scratch, SCRATCH_BLOCK, bytes, &expanded, diag));
    *planes = expanded;
    if (method == BITSHUFFLE_LZ4)
        return blocks_expand_lz4(stored, block, expanded, bytes, diag);
    if (ZSTD_decompressDCtx(zstd_decoder(decoding->scratch), expanded, (size_t)bytes, stored.data,
                            (size_t)stored.count) != (size_t)bytes)
        return FAIL(diag, "zstd block %" PRId64 " does not decode", block);
    return STATUS_OK;
}

static status_t decode(decoding_t *decoding, diag_t *diag)
{
    const unsigned *values = decoding->filter->values;
    const int64_t size = values[BITSHUFFLE_ELEMENT_SIZE];
    bytes_t rest = decoding->stored;
    blocks_header_t header = {.decoded_bytes = rest.count,
                              .block_bytes = mul_saturated(values[BITSHUFFLE_BLOCK], size)};
    if (values[BITSHUFFLE_METHOD] != BITSHUFFLE_PLAIN) {
        TRY(blocks_read_header(rest, decoding->capacity, &header, diag));
        rest = (bytes_t){.data = rest.data + BLOCKS_HEADER_BYTES,
                         .count = rest.count - BLOCKS_HEADER_BYTES};
    }
    const int64_t per_block = bitshuffle_block_elements(header.block_bytes, size);
    if (per_block == 0)
        return FAIL(diag, "its block size of %" PRId64 " bytes is not valid", header.block_bytes);
    if (header.decoded_bytes > decoding->capacity || header.decoded_bytes % size != 0)
        return FAIL(diag, "its size of %" PRId64 " bytes is wrong", header.decoded_bytes);

    const int64_t shuffled = header.decoded_bytes / size / 8 * 8;
    for (int64_t first = 0, block = 0; first < shuffled; first += per_block, block++) {
        const int64_t count = min64(per_block, shuffled - first);
        const uint8_t *planes = NULL;
        TRY(next_planes(decoding, &rest, block, count * size, &planes, diag));
        bitunshuffle_block(decoding->decoded + first * size, planes, count, size);
    }
    const int64_t tail = header.decoded_bytes - shuffled * size;
    if (rest.count < tail)
        return FAIL(diag, "it ends before its last elements");
    memcpy(decoding->decoded + shuffled * size, rest.data, (size_t)tail);
    decoding->decoded_bytes = header.decoded_bytes;
    return STATUS_OK;
}

static bool describe(const filter_t *filter, const uint8_t *header, chunk_scheme_t *scheme)
{
    const unsigned method = filter->values[BITSHUFFLE_METHOD];
    const int64_t size = scheme->element_size;
    if (method == BITSHUFFLE_PLAIN || filter->values[BITSHUFFLE_ELEMENT_SIZE] != size ||
        scheme->shuffle != SHUFFLE_NONE || scheme->fletcher != FLETCHER_NONE ||
        !blocks_describe(header, FRAMING_BITSHUFFLE, scheme))
        return false;
    scheme->format = method == BITSHUFFLE_LZ4 ? LZ77_LZ4 : LZ77_ZSTD;
    scheme->shuffle = SHUFFLE_BITS;
    scheme->block_bytes = bitshuffle_block_elements(scheme->block_bytes, size) * size;
    scheme->shuffled_bytes = scheme->block_bytes;
    return scheme->block_bytes > 0;
}

static void store_big32(uint8_t *at, int64_t value)
{
    for (int byte = 0; byte < 4; byte++)
        at[byte] = (uint8_t)(value >> (24 - 8 * byte));
}

static int64_t bound(int64_t bytes)
{
    const int64_t growth =
        LZ4_COMPRESSBOUND(DEFAULT_BLOCK_BYTES) - DEFAULT_BLOCK_BYTES + BLOCK_LENGTH_BYTES;
    return BLOCKS_HEADER_BYTES + bytes + ceil_div(bytes, DEFAULT_BLOCK_BYTES) * growth;
}

static int64_t encode(const chunk_encoding_t *encoding)
{
    const bytes_t chunk = encoding->chunk;
    const int64_t size = encoding->element_size;
    uint8_t *stored = encoding->stored;
    store_big32(stored, chunk.count >> 32);
    store_big32(stored + 4, chunk.count);
    store_big32(stored + 8, DEFAULT_BLOCK_BYTES);
    uint8_t *next = stored + BLOCKS_HEADER_BYTES;
    const int64_t shuffled = chunk.count / size / 8 * 8 * size;
    for (int64_t at = 0; at < shuffled; at += DEFAULT_BLOCK_BYTES) {
        char planes[DEFAULT_BLOCK_BYTES];
        const int bytes = (int)min64(DEFAULT_BLOCK_BYTES, shuffled - at);
        bitshuffle_block(planes, chunk.data + at, bytes / size, size);
        /* With a buffer of its bound, LZ4 cannot fail. */
        const int length = LZ4_compress_default(planes, (char *)next + BLOCK_LENGTH_BYTES, bytes,
                                                LZ4_compressBound(bytes));
        store_big32(next, length);
        next += BLOCK_LENGTH_BYTES + length;
    }
    memcpy(next, chunk.data + shuffled, (size_t)(chunk.count - shuffled));
    return next - stored + chunk.count - shuffled;
}

/* The values are the major and minor version, the element size, the block size (0: the default) and
 * the method. The plugin takes the first two for block size and method, and puts its own three in
 * front. A minor version equal to the method makes the list right with or without that. */
static int filter_values(int level, int64_t element_size, bool for_plugin,
                         unsigned values[FILTER_MAX_VALUES])
{
    enum { MINOR_VERSION = 4 };
    (void)level;
    values[0] = 0;
    values[1] = for_plugin ? BITSHUFFLE_LZ4 : MINOR_VERSION;
    values[BITSHUFFLE_ELEMENT_SIZE] = (unsigned)element_size;
    values[BITSHUFFLE_BLOCK] = 0;
    values[BITSHUFFLE_METHOD] = BITSHUFFLE_LZ4;
    return BITSHUFFLE_METHOD + 1;
}

static device_codec_t on_device(const storage_t *storage, int64_t element_size)
{
    (void)storage, (void)element_size;
    return DEVICE_CODEC_BITSHUFFLE_LZ4;
}

static const encoder_t encoder = {
    .compression = COMPRESSION_BITSHUFFLE_LZ4,
    .info = {.name = "bitshuffle-lz4", .alias = "bslz4"},
    .bound = bound,
    .encode = encode,
    .filter_values = filter_values,
    .on_device = on_device,
};

const codec_t bitshuffle_codec = {
    .filter_id = FILTER_BITSHUFFLE,
    .name = "bitshuffle",
    .decode = decode,
    .decoded_bound = decoded_bound,
    .variant = variant,
    .encoder = &encoder,
    .describe = describe,
};
