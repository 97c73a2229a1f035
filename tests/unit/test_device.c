/* The back ends' codecs against liblz4 and a plain loop over bits, and the CPU's posing as devices.
 * H5MILL_DAMAGED_BLOCKS sets how many damaged blocks each back end gets. */
#include <lz4.h>
#include <lz4hc.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/device/device.h"
#include "tests/unit/seeded.h"

enum { BUFFER_BYTES = 1 << 20, GUARD = 0x5c, BLOCKS_AT = 256, STORED_AT = 512 };

static diag_t diag;
#define OK(call) assert_string_equal((call) == STATUS_OK ? "" : diag.message, "")

typedef struct {
    const backend_t *backend;
    device_t *device;
    stream_t *stream;
    uint8_t *host, *in, *out;
} bench_t;

static bench_t open_bench(const char *name)
{
    bench_t bench = {.backend = backend_find(name)};
    int count = 0;
    if (!bench.backend || bench.backend->count(&count, &(diag_t){0}) != STATUS_OK) {
        skip();
        abort(); /* skip jumps away, which cmocka does not declare */
    }
    OK(bench.backend->open(0, 2, &bench.device, &diag));
    OK(bench.backend->stream_create(bench.device, &bench.stream, &diag));
    OK(bench.backend->allocate(bench.device, MEMORY_PINNED, BUFFER_BYTES, (void **)&bench.host,
                               &diag));
    OK(bench.backend->allocate(bench.device, MEMORY_DEVICE, BUFFER_BYTES, (void **)&bench.in,
                               &diag));
    OK(bench.backend->allocate(bench.device, MEMORY_DEVICE, BUFFER_BYTES, (void **)&bench.out,
                               &diag));
    return bench;
}

/* Noise, runs and repeats at every distance, which is all that LZ4 distinguishes. */
static void draw_planes(uint8_t *planes, int64_t bytes)
{
    const int64_t longest = (int64_t)1 << (2 + draw(12));
    for (int64_t at = 0; at < bytes;) {
        const int64_t back = at && draw(3) ? 1 + draw(min64(at, (int64_t)1 << draw(13))) : 0;
        for (int64_t end = min64(bytes, at + 1 + draw(longest)); at < end; at++)
            planes[at] = back ? planes[at - back] : (uint8_t)draw(256);
    }
}

static void unshuffle_plainly(uint8_t *elements, const uint8_t *planes, int64_t count, int64_t size)
{
    memset(elements, 0, (size_t)(count * size));
    for (int64_t plane = 0; plane < 8 * size; plane++)
        for (int64_t i = 0; i < count; i++)
            elements[i * size + plane / 8] |=
                (uint8_t)((planes[(plane * count + i) / 8] >> i % 8 & 1) << plane % 8);
}

/* Unpacks one block between two guards. Returns whether the device took it; the elements are then
 * at BLOCKS_AT in the bench's host memory. */
static bool unpack_one(const bench_t *bench, const char *stored, int bytes, uint32_t count,
                       int64_t size)
{
    const uint32_t offset = STORED_AT + (uint32_t)draw(16);
    const int64_t decoded = count * size, shift = draw(2) * size;
    const compressed_layout_t layout = {.bytes = (int64_t)offset + bytes + COMPRESSED_SLACK,
                                        .blocks_offset = BLOCKS_AT,
                                        .block_count = 1,
                                        .stored_offset = offset,
                                        .element_size = size,
                                        .block_bytes = decoded,
                                        .stride = {0, 0, 0, 1},
                                        .codec = DEVICE_CODEC_BITSHUFFLE_LZ4};
    const backend_t *backend = bench->backend;
    memset(bench->host, GUARD, (size_t)decoded + 2 * STORED_AT);
    *(int32_t *)bench->host = 0;
    OK(backend->upload(bench->stream, bench->out, bench->host, decoded + 2 * STORED_AT, &diag));
    OK(backend->stream_finish(bench->stream, &diag));
    *(compressed_piece_t *)bench->host =
        (compressed_piece_t){0, {1, 1, 1, count}, {0}, {1, 1, 1, count}, 0, count};
    *(compressed_block_t *)(bench->host + BLOCKS_AT) =
        (compressed_block_t){offset, 0, 0, (uint16_t)bytes, (uint16_t)count};
    memcpy(bench->host + offset, stored, (size_t)bytes);
    OK(backend->upload(bench->stream, bench->in, bench->host, layout.bytes, &diag));
    const decode_request_t request = {.layout = layout,
                                      .compressed = bench->in,
                                      .box = bench->out + BLOCKS_AT + shift,
                                      .status = (int32_t *)bench->out};
    OK(backend->decode(bench->stream, &request, &diag));
    OK(backend->download(bench->stream, bench->host, bench->out, decoded + 2 * STORED_AT, &diag));
    OK(backend->stream_finish(bench->stream, &diag));
    assert_int_equal(bench->host[BLOCKS_AT + shift - 1], GUARD);
    assert_int_equal(bench->host[BLOCKS_AT + shift + decoded], GUARD);
    memmove(bench->host + BLOCKS_AT, bench->host + BLOCKS_AT + shift, (size_t)decoded);
    return *(int32_t *)bench->host == 0;
}

/* A sound block must decode. A damaged one may be refused, but what is taken equals liblz4's. */
static void decodes_as_liblz4(void **state)
{
    static uint8_t planes[COMPRESSED_MAX_BLOCK], expected[COMPRESSED_MAX_BLOCK];
    static char stored[2 * COMPRESSED_MAX_BLOCK];
    const bench_t bench = open_bench(*state);
    const char *asked = getenv("H5MILL_DAMAGED_BLOCKS");
    int64_t refused = 0;
    for (int64_t round = 0; round < 2 * (asked ? strtol(asked, NULL, 10) : 300); round++) {
        const int64_t size = (int64_t)1 << draw(4),
                      most = (draw(8) ? 8192 : COMPRESSED_MAX_BLOCK) / size / 8;
        const uint32_t count = 8 * (uint32_t)(draw(2) ? most : 1 + draw(most));
        const int decoded = (int)(count * size);
        draw_planes(planes, decoded);
        int bytes = draw(4) ? LZ4_compress_default((char *)planes, stored, decoded, sizeof stored)
                            : LZ4_compress_HC((char *)planes, stored, decoded, sizeof stored, 4);
        for (int64_t flaws = round % 2 * (1 + draw(3)); flaws > 0; flaws--) {
            stored[draw(bytes)] = (char)(draw(2) ? draw(256) : 255);
            bytes -= draw(4) ? 0 : (int)draw(bytes);
        }
        const bool taken = unpack_one(&bench, stored, bytes, count, size);
        assert_true(taken || round % 2);
        refused += !taken;
        if (taken) {
            assert_int_equal(LZ4_decompress_safe(stored, (char *)planes, bytes, decoded), decoded);
            unshuffle_plainly(expected, planes, count, size);
            assert_memory_equal(bench.host + BLOCKS_AT, expected, (size_t)decoded);
        }
    }
    assert_true(refused > 0);
    OK(bench.backend->close(bench.device, &diag));
}

static int64_t big_endian(const uint8_t *at, int bytes)
{
    int64_t value = 0;
    for (int i = 0; i < bytes; i++)
        value = value << 8 | at[i];
    return value;
}

static void encodes_what_liblz4_decodes(void **state)
{
    enum { MOST = 4 * ENCODING_BLOCK_BYTES };
    static uint8_t planes[MOST], elements[MOST], decoded[ENCODING_BLOCK_BYTES];
    const bench_t bench = open_bench(*state);
    for (int round = 0; round < 200; round++) {
        const dtype_t dtype = (dtype_t)(DTYPE_UINT8 + draw(4));
        const int64_t size = dtype_size(dtype), count = 1 + draw(draw(3) ? MOST / size : 40);
        const int64_t shuffled = count / 8 * 8 * size;
        draw_planes(planes, count * size);
        memcpy(elements, planes, (size_t)(count * size));
        for (int64_t at = 0; at < shuffled; at += ENCODING_BLOCK_BYTES)
            unshuffle_plainly(elements + at, planes + at,
                              min64(shuffled - at, ENCODING_BLOCK_BYTES) / size, size);
        const encoding_t encoding =
            encoding_plan(DEVICE_CODEC_BITSHUFFLE_LZ4,
                          &(box_t){.rank = 1, .step = {1}, .count = {count}, .stride = {1}},
                          &(shape_t){.rank = 1, .extent = {count}}, dtype);
        OK(bench.backend->upload(bench.stream, bench.in, elements, count * size, &diag));
        OK(bench.backend->download_encoded(bench.stream, &encoding, bench.in, bench.out, bench.host,
                                           &diag));
        OK(bench.backend->stream_finish(bench.stream, &diag));

        const uint8_t *const chunk = bench.host + encoding.bytes_offset, *next = chunk + 12;
        assert_int_equal(big_endian(chunk, 8), count * size);
        assert_int_equal(big_endian(chunk + 8, 4), ENCODING_BLOCK_BYTES);
        for (int64_t at = 0; at < shuffled; at += ENCODING_BLOCK_BYTES) {
            const int bytes = (int)min64(shuffled - at, ENCODING_BLOCK_BYTES),
                      stored = (int)big_endian(next, 4);
            assert_int_equal(
                LZ4_decompress_safe((const char *)next + 4, (char *)decoded, stored, bytes), bytes);
            assert_memory_equal(decoded, planes + at, (size_t)bytes);
            next += 4 + stored;
        }
        assert_memory_equal(next, elements + shuffled, (size_t)(count * size - shuffled));
        assert_int_equal(*(const int64_t *)bench.host, next - chunk + count * size - shuffled);
    }
    OK(bench.backend->close(bench.device, &diag));
}

static void a_posed_device_must_be_selected(void **state)
{
    const bench_t first = open_bench(*state);
    const backend_t *cpu = first.backend;
    device_t *second = NULL;
    stream_t *stream = NULL;
    OK(cpu->open(1, 1, &second, &diag));
    OK(cpu->stream_create(second, &stream, &diag));
    diag_t of_stream = {0}, of_buffer = {0};
    assert_int_equal(cpu->upload(first.stream, first.in, first.host, 8, &of_stream), STATUS_FAILED);
    assert_non_null(strstr(of_stream.message, "has selected device 1"));
    assert_int_equal(cpu->upload(stream, first.in, first.host, 8, &of_buffer), STATUS_FAILED);
    assert_non_null(strstr(of_buffer.message, "does not belong to device 1"));
    OK(cpu->close(second, &diag));
    OK(cpu->select(first.device, &diag));
    OK(cpu->close(first.device, &diag));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {.name = "the CPU decodes as liblz4",
         .test_func = decodes_as_liblz4,
         .initial_state = "cpu"},
        {.name = "the GPU decodes as liblz4",
         .test_func = decodes_as_liblz4,
         .initial_state = "cuda"},
        {.name = "the GPU encodes what liblz4 decodes",
         .test_func = encodes_what_liblz4_decodes,
         .initial_state = "cuda"},
        cmocka_unit_test_prestate(a_posed_device_must_be_selected, "cpu"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
