/* Deflate in a zlib wrapper, which h5py calls gzip, and in a gzip wrapper, as Zarr has it. */
#include <libdeflate.h>

#include "io/codec/table.h"

enum { DEFAULT_LEVEL = 4 };

static void *create_decompressor(int level)
{
    (void)level;
    return libdeflate_alloc_decompressor();
}

static void destroy_decompressor(void *decompressor)
{
    libdeflate_free_decompressor(decompressor);
}

static const context_kind_t decompressor_kind = {.create = create_decompressor,
                                                 .destroy = destroy_decompressor};

static void *create_compressor(int level)
{
    return libdeflate_alloc_compressor(level);
}

static void destroy_compressor(void *compressor)
{
    libdeflate_free_compressor(compressor);
}

static const context_kind_t compressor_kind = {.create = create_compressor,
                                               .destroy = destroy_compressor};

static status_t decode(decoding_t *decoding, diag_t *diag)
{
    void *decompressor = scratch_context(decoding->scratch, &decompressor_kind, 0);
    if (!decompressor)
        return FAIL(diag, "out of memory");
    size_t used = 0, bytes = 0;
    if (libdeflate_zlib_decompress_ex(
            decompressor, decoding->stored.data, (size_t)decoding->stored.count, decoding->decoded,
            (size_t)decoding->capacity, &used, &bytes) != LIBDEFLATE_SUCCESS)
        return FAIL(diag, "its deflate stream does not decode");
    decoding->decoded_bytes = (int64_t)bytes;
    return STATUS_OK;
}

static int64_t bound(int64_t bytes)
{
    return (int64_t)libdeflate_zlib_compress_bound(NULL, (size_t)bytes);
}

static int64_t encode(const chunk_encoding_t *encoding)
{
    const bytes_t chunk = encoding->chunk;
    void *compressor = scratch_context(encoding->scratch, &compressor_kind, encoding->level);
    if (!compressor)
        return 0;
    return (int64_t)libdeflate_zlib_compress(compressor, chunk.data, (size_t)chunk.count,
                                             encoding->stored, (size_t)bound(chunk.count));
}

static int filter_values(int level, int64_t element_size, bool for_plugin,
                         unsigned values[FILTER_MAX_VALUES])
{
    (void)element_size, (void)for_plugin;
    values[0] = (unsigned)level;
    return 1;
}

/* The GPU's encoder has one effort, which gives about the size of the default level. Who asks for
 * more wants small files. Short chunks would pay too much for a block's header in each plane, and
 * very long ones would need too much scratch space. */
static device_codec_t on_device(const storage_t *storage, int64_t element_size)
{
    enum { LEAST_ELEMENTS = 4096, MOST_BYTES = 128 << 20 };
    const int64_t elements = shape_count(&storage->chunks);
    const bool suits = storage->level >= 1 && storage->level <= DEFAULT_LEVEL &&
                       elements >= LEAST_ELEMENTS && elements * element_size <= MOST_BYTES;
    return suits ? DEVICE_CODEC_SHUFFLE_DEFLATE : DEVICE_CODEC_NONE;
}

static const encoder_t encoder = {
    .compression = COMPRESSION_DEFLATE,
    .info = {.name = "deflate", .alias = "gzip", .default_level = DEFAULT_LEVEL, .most_level = 9},
    .after_shuffle = true,
    .bound = bound,
    .encode = encode,
    .filter_values = filter_values,
    .on_device = on_device,
};

static bool describe(const filter_t *filter, const uint8_t *header, chunk_scheme_t *scheme)
{
    (void)filter, (void)header;
    scheme->format = LZ77_ZLIB;
    return true;
}

const codec_t deflate_codec = {
    .filter_id = FILTER_DEFLATE,
    .name = "deflate",
    .decode = decode,
    .encoder = &encoder,
    .describe = describe,
};

static status_t decode_gzip(decoding_t *decoding, diag_t *diag)
{
    void *decompressor = scratch_context(decoding->scratch, &decompressor_kind, 0);
    if (!decompressor)
        return FAIL(diag, "out of memory");
    size_t bytes = 0;
    if (libdeflate_gzip_decompress(decompressor, decoding->stored.data,
                                   (size_t)decoding->stored.count, decoding->decoded,
                                   (size_t)decoding->capacity, &bytes) != LIBDEFLATE_SUCCESS)
        return FAIL(diag, "its gzip stream does not decode");
    decoding->decoded_bytes = (int64_t)bytes;
    return STATUS_OK;
}

int64_t gzip_encode(const chunk_encoding_t *encoding)
{
    const bytes_t chunk = encoding->chunk;
    void *compressor = scratch_context(encoding->scratch, &compressor_kind, encoding->level);
    if (!compressor)
        return 0;
    return (int64_t)libdeflate_gzip_compress(compressor, chunk.data, (size_t)chunk.count,
                                             encoding->stored,
                                             (size_t)(bound(chunk.count) + ZARR_FRAMING_BYTES));
}

const codec_t gzip_codec = {.filter_id = FILTER_GZIP, .name = "gzip", .decode = decode_gzip};
