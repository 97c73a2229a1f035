#include "tests/decoders/samples.h"

#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <lz4hc.h>
#include <lzf.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "io/codec/bitshuffle.h"
#include "io/codec/table.h"
#include "kernels/codecs/bitshuffle.h"

#define REQUIRE(condition) ((condition) ? (void)0 : abort())
#define DRAW(end) random_below(random, end)

int64_t random_below(random_t *random, int64_t end)
{
    REQUIRE(end > 0);
    random->state = random->state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((random->state >> 24) % (uint64_t)end);
}

/* Short ones as often as long ones. */
static int64_t draw_length(random_t *random, int64_t most)
{
    return 1 + DRAW(min64(most, (int64_t)2 << DRAW(65 - __builtin_clzll((uint64_t)most))));
}

/* Stretches of literals and repeats. Literals with geometric frequencies get long Huffman codes. */
static void draw_bytes(random_t *random, uint8_t *bytes, int64_t count)
{
    for (int64_t at = 0; at < count;) {
        const int64_t end = min64(count, at + 1 + DRAW(2 * count));
        const int64_t alphabet = draw_length(random, 256), literals = draw_length(random, count);
        const int64_t repeat = DRAW(4) ? draw_length(random, DRAW(2) ? 20 : count) : 0;
        const bool is_geometric = DRAW(2);
        for (int64_t back = 1; at < end;) {
            for (int64_t left = DRAW(literals + 1) + (at == 0); left > 0 && at < end; left--)
                bytes[at++] =
                    (uint8_t)(DRAW(alphabet) +
                              (is_geometric
                                   ? alphabet * __builtin_ctzll((uint64_t)DRAW(1 << 20) | 1 << 20)
                                   : 0));
            back = DRAW(3) ? draw_length(random, at) : max64(back - DRAW(2), 1);
            for (int64_t left = DRAW(repeat + 1); left > 0 && at < end; left--, at++)
                bytes[at] = bytes[at - back];
        }
    }
}

/* Enough even for a flush or a frame after every few bytes. */
static int64_t bound(int64_t bytes)
{
    return 40 * bytes + 4096;
}

static int64_t compress_zlib(random_t *random, bytes_t from, uint8_t *to)
{
    if (DRAW(4) == 0) {
        struct libdeflate_compressor *compressor = libdeflate_alloc_compressor((int)DRAW(10));
        const size_t bytes = libdeflate_zlib_compress(compressor, from.data, (size_t)from.count, to,
                                                      (size_t)bound(from.count));
        libdeflate_free_compressor(compressor);
        return (int64_t)bytes;
    }
    z_stream stream = {
        .next_in = (uint8_t *)from.data, .next_out = to, .avail_out = (uInt)bound(from.count)};
    REQUIRE(deflateInit2(&stream, (int)DRAW(10), Z_DEFLATED, 9 + (int)DRAW(7), 3 + (int)DRAW(7),
                         DRAW(2) ? Z_DEFAULT_STRATEGY : (int)DRAW(Z_FIXED + 1)) == Z_OK);
    for (int64_t left = from.count; left > 0;) {
        stream.avail_in = (uInt)(DRAW(2) ? left : 1 + DRAW(left));
        left -= stream.avail_in;
        REQUIRE(deflate(&stream, left ? (int)DRAW(Z_FINISH) : Z_FINISH) >= Z_OK);
    }
    REQUIRE(deflateEnd(&stream) == Z_OK);
    return (int64_t)stream.total_out;
}

/* Flushes make short blocks that reuse codes. Now and then there are several frames, some skipped.
 */
static int64_t compress_zstd(random_t *random, bytes_t from, uint8_t *to)
{
    static const uint8_t skipped[] = {0x53, 0x2A, 0x4D, 0x18, 1, 0, 0, 0, 7};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, (int)(DRAW(8) ? DRAW(12) - 3 : 17));
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, DRAW(4) == 0);
    ZSTD_CCtx_setParameter(context, ZSTD_c_contentSizeFlag, DRAW(4) > 0);
    ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, 10 + (int)DRAW(12));
    ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, 12);
    ZSTD_CCtx_setParameter(context, ZSTD_c_chainLog, 12);
    ZSTD_outBuffer out = {.dst = to, .size = (size_t)bound(from.count)};
    const int64_t step = DRAW(2) ? from.count : 16 + DRAW(from.count) / (1 + DRAW(40));
    for (int64_t at = 0; at < from.count; at += step) {
        ZSTD_inBuffer in = {.src = from.data + at, .size = (size_t)min64(step, from.count - at)};
        const bool ends = at + step >= from.count || DRAW(16) == 0;
        REQUIRE(ZSTD_compressStream2(context, &out, &in, ends ? ZSTD_e_end : ZSTD_e_flush) == 0);
        if (ends && DRAW(8) == 0) {
            memcpy(to + out.pos, skipped, sizeof skipped);
            out.pos += sizeof skipped;
        }
    }
    ZSTD_freeCCtx(context);
    return (int64_t)out.pos;
}

static int64_t compress_stream(random_t *random, lz77_format_t format, bytes_t from, uint8_t *to)
{
    if (format == LZ77_ZLIB)
        return compress_zlib(random, from, to);
    if (format == LZ77_ZSTD)
        return compress_zstd(random, from, to);
    const int count = (int)from.count, most = (int)bound(count);
    if (format == LZ77_LZF)
        return lzf_compress(from.data, (unsigned)count, to, (unsigned)most);
    if (DRAW(4))
        return LZ4_compress_default((const char *)from.data, (char *)to, count, most);
    return LZ4_compress_HC((const char *)from.data, (char *)to, count, most, 4);
}

static void store_big32(uint8_t *at, int64_t value)
{
    const uint32_t big = __builtin_bswap32((uint32_t)value);
    memcpy(at, &big, sizeof big);
}

/* For the LZ4 filter, with a `size` of 0, and for bitshuffle. */
static int64_t compress_chain(random_t *random, lz77_format_t format, bytes_t from, int64_t size,
                              uint8_t *to)
{
    const int64_t unit = size ? 8 * size : 1, end = from.count / unit * unit;
    const int64_t block = round_up(32 + DRAW(2 * from.count) / (1 + DRAW(2) * DRAW(60)), unit);
    uint8_t *planes = NEW(uint8_t, block), *next = to + BLOCKS_HEADER_BYTES;
    store_big32(to, 0);
    store_big32(to + 4, from.count);
    store_big32(to + 8, block);
    for (int64_t at = 0; at < end; at += block) {
        bytes_t part = {.data = from.data + at, .count = min64(block, end - at)};
        if (size) {
            bitshuffle_block(planes, part.data, part.count / size, size);
            part.data = planes;
        }
        int64_t length = compress_stream(random, format, part, next + BLOCK_LENGTH_BYTES);
        if (!size && length >= part.count)
            memcpy(next + BLOCK_LENGTH_BYTES, part.data, (size_t)(length = part.count));
        store_big32(next, length);
        next += BLOCK_LENGTH_BYTES + length;
    }
    free(planes);
    memcpy(next, from.data + end, (size_t)(from.count - end));
    return next - to + from.count - end;
}

/* From its definition: sums of big-endian words modulo 65535, in which only zeros give 0. */
static int64_t append_fletcher32(uint8_t *bytes, int64_t count)
{
    uint32_t low = 0, high = 0;
    for (int64_t i = 0; i < count; i += 2) {
        low += (uint32_t)(bytes[i] << 8 | (i + 1 < count ? bytes[i + 1] : 0));
        low -= low > 65535 ? 65535 : 0;
        high += low;
        high -= high > 65535 ? 65535 : 0;
    }
    memcpy(bytes + count, &(uint32_t){high << 16 | low}, FLETCHER_BYTES);
    return count + FLETCHER_BYTES;
}

static filter_t *add_filter(sample_t *sample, int id)
{
    filter_t *filter = &sample->pipeline.filters[sample->pipeline.count++];
    filter->id = id;
    return filter;
}

static void compress_chunk(random_t *random, sample_t *sample, lz77_format_t format, bytes_t from,
                           int64_t size)
{
    static const char *const names[] = {
        [LZ77_LZ4] = "lz4", [LZ77_ZLIB] = "zlib", [LZ77_ZSTD] = "zstd", [LZ77_BLOSCLZ] = "blosclz"};
    const int64_t framing = DRAW(4);
    uint8_t *to = sample->stored;
    if (format == LZ77_BLOSCLZ || (framing == 0 && format != LZ77_LZF)) {
        add_filter(sample, FILTER_BLOSC);
        const size_t block = DRAW(3) ? (size_t)128 << DRAW(10) : 0;
        sample->stored_bytes =
            blosc_compress_ctx(1 + (int)DRAW(5), (int)DRAW(3), (size_t)size, (size_t)from.count,
                               from.data, to, (size_t)bound(from.count), names[format], block, 1);
    } else if (framing == 1 && (format == LZ77_LZ4 || format == LZ77_ZSTD) &&
               sample->pipeline.count == 0) {
        filter_t *filter = add_filter(sample, FILTER_BITSHUFFLE);
        filter->values[BITSHUFFLE_ELEMENT_SIZE] = (unsigned)size;
        filter->values[BITSHUFFLE_METHOD] = format == LZ77_LZ4 ? BITSHUFFLE_LZ4 : BITSHUFFLE_ZSTD;
        sample->stored_bytes = compress_chain(random, format, from, size, to);
    } else if (format == LZ77_LZ4) {
        add_filter(sample, FILTER_LZ4);
        sample->stored_bytes = compress_chain(random, format, from, 0, to);
    } else {
        static const int ids[] = {
            [LZ77_ZLIB] = FILTER_DEFLATE, [LZ77_ZSTD] = FILTER_ZSTD, [LZ77_LZF] = FILTER_LZF};
        add_filter(sample, ids[format]);
        sample->stored_bytes = compress_stream(random, format, from, to);
    }
}

sample_t sample_draw(random_t *random, lz77_format_t format, int64_t most_bytes)
{
    for (;;) {
        const int64_t size = 1 << DRAW(4);
        const int64_t bytes =
            round_up(DRAW(4) ? 1 + DRAW(most_bytes) : draw_length(random, most_bytes), size);
        sample_t sample = {.stored = malloc((size_t)bound(bytes))};
        uint8_t *data = NEW(uint8_t, 2 * (bytes + FLETCHER_BYTES));
        bytes_t chunk = {.data = data, .count = bytes};
        draw_bytes(random, data, bytes);
        const int64_t fletcher = DRAW(12);
        if (fletcher == FLETCHER_OF_ELEMENTS) {
            add_filter(&sample, FILTER_FLETCHER32);
            chunk.count = append_fletcher32(data, bytes);
        }
        if (DRAW(4) == 0) {
            add_filter(&sample, FILTER_SHUFFLE)->values[0] = (unsigned)size;
            shuffle_encode(data + chunk.count, chunk, size);
            chunk.data += chunk.count;
        }
        compress_chunk(random, &sample, format, chunk, size);
        free(data);
        if (fletcher == FLETCHER_OF_STORED) {
            add_filter(&sample, FILTER_FLETCHER32);
            sample.stored_bytes = append_fletcher32(sample.stored, sample.stored_bytes);
        }
        if (codec_device_decoder(&sample.pipeline, size, bytes, sample.stored, &sample.scheme) &&
            device_takes_chunk(&lz77_device, &sample.scheme, sample.stored_bytes))
            return sample;
        free(sample.stored);
    }
}

void sample_damage(sample_t *sample, random_t *random)
{
    for (int64_t left = draw_length(random, 4); left > 0 && sample->stored_bytes > 1; left--) {
        const int64_t count = sample->stored_bytes, kind = DRAW(8);
        /* Headers lie at the start, and zstd reads from the end. */
        const int64_t near = draw_length(random, count) - 1;
        const int64_t places[] = {DRAW(count), near, count - 1 - near}, at = places[DRAW(3)];
        const int64_t length = draw_length(random, count - at);
        uint8_t *byte = sample->stored + at;
        if (kind < 4) {
            *byte ^= (uint8_t)(1 << DRAW(8));
        } else if (kind < 6) {
            *byte = (uint8_t)DRAW(256);
        } else if (kind == 6) {
            memset(byte, DRAW(2) ? 0 : 255, (size_t)length);
        } else {
            memmove(byte, byte + length, (size_t)(count - at - length));
            sample->stored_bytes -= length;
        }
    }
}

bool sample_lay_out(const sample_t *sample, random_t *random, uint8_t *buffer,
                    compressed_layout_t *layout)
{
    enum { ENTRY_AT = 64, STORED_AT = 128 };
    const chunk_scheme_t *scheme = &sample->scheme;
    const uint32_t count = (uint32_t)(scheme->chunk_bytes / scheme->element_size);
    block_scan_t scan = {.block_index = {.scheme = scheme,
                                         .offset = STORED_AT + DRAW(16),
                                         .bytes = sample->stored_bytes}};
    const bytes_t stored = {.data = sample->stored, .count = sample->stored_bytes};
    REQUIRE(lz77_device.scan(&scan, stored, &(diag_t){0}) == STATUS_OK);
    *(compressed_piece_t *)buffer = (compressed_piece_t){
        .chunk = {1, 1, 1, count}, .count = {1, 1, 1, count}, .run_count = count};
    REQUIRE(lz77_device.list_blocks(&scan, NULL, 0, 1, buffer + ENTRY_AT, &(diag_t){0}) ==
            STATUS_OK);
    memcpy(buffer + scan.block_index.offset, stored.data, (size_t)stored.count);
    *layout =
        (compressed_layout_t){.bytes = scan.block_index.offset + stored.count + COMPRESSED_SLACK,
                              .blocks_offset = ENTRY_AT,
                              .block_count = 1,
                              .stored_offset = STORED_AT,
                              .element_size = scheme->element_size,
                              .stride = {0, 0, 0, 1},
                              .codec = DEVICE_CODEC_LZ77,
                              .chunk_count = 1,
                              .scheme = *scheme};
    return !scan.irregular && device_takes_chunk(&lz77_device, scheme, stored.count);
}

bool sample_decodes_to(const sample_t *sample, const uint8_t *elements, codec_scratch_t *scratch)
{
    const int64_t bytes = sample->scheme.chunk_bytes;
    uint8_t *expected = NEW(uint8_t, bytes);
    const bytes_t stored = {.data = sample->stored, .count = sample->stored_bytes};
    const bool agrees = codec_decode(&sample->pipeline, 0, stored, expected, bytes, scratch,
                                     &(diag_t){0}) == STATUS_OK &&
                        memcmp(expected, elements, (size_t)bytes) == 0;
    free(expected);
    return agrees;
}
