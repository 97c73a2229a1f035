/* Zstandard: one frame for each chunk. */
#include <zstd.h>

#include "io/codec/table.h"

static void *create_decompressor(int level)
{
    (void)level;
    return ZSTD_createDCtx();
}

static void destroy_decompressor(void *decompressor)
{
    ZSTD_freeDCtx(decompressor);
}

static const context_kind_t decompressor_kind = {.create = create_decompressor,
                                                 .destroy = destroy_decompressor};

static void *create_compressor(int level)
{
    (void)level;
    return ZSTD_createCCtx();
}

static void destroy_compressor(void *compressor)
{
    ZSTD_freeCCtx(compressor);
}

static const context_kind_t compressor_kind = {.create = create_compressor,
                                               .destroy = destroy_compressor};

struct ZSTD_DCtx_s *zstd_decoder(codec_scratch_t *scratch)
{
    ZSTD_DCtx *decompressor = scratch_context(scratch, &decompressor_kind, 0);
    if (!decompressor)
        diag_fatal("out of memory");
    return decompressor;
}

static status_t decode(decoding_t *decoding, diag_t *diag)
{
    const size_t bytes = ZSTD_decompressDCtx(zstd_decoder(decoding->scratch), decoding->decoded,
                                             (size_t)decoding->capacity, decoding->stored.data,
                                             (size_t)decoding->stored.count);
    if (ZSTD_isError(bytes))
        return FAIL(diag, "its zstd stream does not decode: %s", ZSTD_getErrorName(bytes));
    decoding->decoded_bytes = (int64_t)bytes;
    return STATUS_OK;
}

static int64_t decoded_bound(const filter_t *filter, bytes_t stored)
{
    (void)filter;
    const unsigned long long bytes = ZSTD_getFrameContentSize(stored.data, (size_t)stored.count);
    return bytes <= UINT32_MAX ? (int64_t)bytes : 0;
}

static int64_t bound(int64_t bytes)
{
    return (int64_t)ZSTD_compressBound((size_t)bytes);
}

static int64_t encode(const chunk_encoding_t *encoding)
{
    const bytes_t chunk = encoding->chunk;
    ZSTD_CCtx *compressor = scratch_context(encoding->scratch, &compressor_kind, 0);
    if (!compressor)
        return 0;
    const size_t count = ZSTD_compressCCtx(compressor, encoding->stored, (size_t)bound(chunk.count),
                                           chunk.data, (size_t)chunk.count, encoding->level);
    return ZSTD_isError(count) ? 0 : (int64_t)count;
}

static int filter_values(int level, int64_t element_size, bool for_plugin,
                         unsigned values[FILTER_MAX_VALUES])
{
    (void)element_size, (void)for_plugin;
    values[0] = (unsigned)level;
    return 1;
}

static const encoder_t encoder = {
    .compression = COMPRESSION_ZSTD,
    .info = {.name = "zstd",
             .alias = "zstandard",
             .least_level = 1,
             .default_level = 3,
             .most_level = 22},
    .after_shuffle = true,
    .bound = bound,
    .encode = encode,
    .filter_values = filter_values,
};

/* The magic number keeps the formats from before zstd 1.0 on the host. */
static bool describe(const filter_t *filter, const uint8_t *header, chunk_scheme_t *scheme)
{
    (void)filter, (void)header;
    scheme->format = LZ77_ZSTD;
    for (; scheme->header_bytes < 4; scheme->header_bytes++)
        scheme->header[scheme->header_bytes] =
            (uint8_t)(ZSTD_MAGICNUMBER >> 8 * scheme->header_bytes);
    return true;
}

const codec_t zstd_codec = {
    .filter_id = FILTER_ZSTD,
    .name = "zstd",
    .decode = decode,
    .decoded_bound = decoded_bound,
    .encoder = &encoder,
    .describe = describe,
};
