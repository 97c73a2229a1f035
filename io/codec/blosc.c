/* Blosc 1. */
#include <blosc.h>

#include "io/codec/blocks.h"
#include "io/codec/table.h"

/* Blosc trusts the lengths in its header unless asked to check them first. */
static bool read_header(bytes_t stored, size_t *decoded_bytes)
{
    return stored.count >= BLOSC_MIN_HEADER_LENGTH &&
           blosc_cbuffer_validate(stored.data, (size_t)stored.count, decoded_bytes) == 0;
}

static status_t decode(decoding_t *decoding, diag_t *diag)
{
    const bytes_t stored = decoding->stored;
    size_t bytes = 0;
    if (!read_header(stored, &bytes) || bytes > (size_t)decoding->capacity)
        return FAIL(diag, "its Blosc header is damaged");
    if (blosc_decompress_ctx(stored.data, decoding->decoded, bytes, 1) != (int)bytes)
        return FAIL(diag, "its Blosc stream does not decode");
    decoding->decoded_bytes = (int64_t)bytes;
    return STATUS_OK;
}

static int64_t decoded_bound(const filter_t *filter, bytes_t stored)
{
    (void)filter;
    size_t bytes = 0;
    return read_header(stored, &bytes) ? (int64_t)bytes : 0;
}

int64_t blosc_encode_bitshuffled(const chunk_encoding_t *encoding)
{
    _Static_assert(BLOSC_MAX_OVERHEAD <= ZARR_FRAMING_BYTES, "the bound covers Blosc's header");
    const bytes_t chunk = encoding->chunk;
    const int bytes = blosc_compress_ctx(
        encoding->level, BLOSC_BITSHUFFLE, (size_t)encoding->element_size, (size_t)chunk.count,
        chunk.data, encoding->stored, (size_t)chunk.count + BLOSC_MAX_OVERHEAD, "lz4", 0, 1);
    return max64(bytes, 0);
}

static lz77_format_t format_of(unsigned blosc_format)
{
    switch (blosc_format) {
    case BLOSC_BLOSCLZ_FORMAT:
        return LZ77_BLOSCLZ;
    case BLOSC_LZ4_FORMAT:
        return LZ77_LZ4;
    case BLOSC_ZLIB_FORMAT:
        return LZ77_ZLIB;
    case BLOSC_ZSTD_FORMAT:
        return LZ77_ZSTD;
    default:
        return LZ77_NONE;
    }
}

/* The header has the versions of Blosc's and the compressor's format, flags, the element size, and
 * in 32 bits each the sizes of the chunk and of a block. A block is shuffled, and may then be split
 * into a stream for each byte of an element. */
static bool describe(const filter_t *filter, const uint8_t *header, chunk_scheme_t *scheme)
{
    enum { RESERVED = 8, NOT_SPLIT = 16, MOST_SPLITS = 16, LEAST_SPLIT_BYTES = 128 };
    (void)filter;
    scheme->framing = FRAMING_BLOSC;
    scheme->format = header ? format_of(header[2] >> 5) : LZ77_LZ4;
    if (!header)
        return true;
    const unsigned flags = header[2];
    const int64_t size = header[3], block_bytes = load_little32(header + 8);
    if (header[0] != BLOSC_VERSION_FORMAT || header[1] != 1 ||
        flags & (BLOSC_MEMCPYED | RESERVED) ||
        load_little32(header + 4) != scheme->expanded_bytes || size == 0 || block_bytes == 0 ||
        block_bytes > scheme->expanded_bytes || block_bytes % size)
        return false;
    scheme->block_bytes = block_bytes;
    if (!(flags & NOT_SPLIT) && size <= MOST_SPLITS && block_bytes / size >= LEAST_SPLIT_BYTES)
        scheme->splits = size;
    const bool shuffles_bytes = flags & BLOSC_DOSHUFFLE && size > 1;
    if (!shuffles_bytes && !(flags & BLOSC_DOBITSHUFFLE))
        return scheme->format != LZ77_NONE;
    const bool is_only_filter =
        scheme->shuffle == SHUFFLE_NONE && scheme->fletcher == FLETCHER_NONE;
    scheme->shuffle = shuffles_bytes ? SHUFFLE_BYTES : SHUFFLE_BITS;
    scheme->shuffled_bytes = block_bytes;
    /* A device unshuffles eight elements at a time. */
    return scheme->format != LZ77_NONE && is_only_filter && size == scheme->element_size &&
           (block_bytes % (8 * size) == 0 || block_bytes == scheme->expanded_bytes);
}

const codec_t blosc_codec = {
    .filter_id = FILTER_BLOSC,
    .name = "blosc",
    .decode = decode,
    .decoded_bound = decoded_bound,
    .describe = describe,
};
