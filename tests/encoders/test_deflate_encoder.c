/* The GPU's deflate encoder against zlib and libdeflate. It runs on the host, and a GPU must then
 * give the same bytes. H5MILL_ENCODER_ROUNDS sets the number of random boxes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "io/codec/codec.h"
#include "kernels/device/device.h"
#include "tests/encoders/emulated_deflate.h"
#include "tests/unit/seeded.h"

enum { MOST_BYTES = 1 << 18, BUFFER_BYTES = 32 * MOST_BYTES };

static diag_t diag;
#define OK(call) assert_string_equal((call) == STATUS_OK ? "" : diag.message, "")

static struct {
    const backend_t *backend; /* NULL without a GPU */
    device_t *device;
    stream_t *stream;
    void *host, *box, *scratch;
} gpu;

static _Alignas(16) uint8_t box[MOST_BYTES], encoded[BUFFER_BYTES], again[BUFFER_BYTES];
static uint8_t planes[MOST_BYTES], decoded[MOST_BYTES];

static int open_gpu(void **state)
{
    (void)state;
    const backend_t *cuda = backend_find("cuda");
    int count = 0;
    if (!cuda || cuda->count(&count, &(diag_t){0}) != STATUS_OK)
        return 0;
    gpu.backend = cuda;
    OK(cuda->open(0, 2, &gpu.device, &diag));
    OK(cuda->stream_create(gpu.device, &gpu.stream, &diag));
    OK(cuda->allocate(gpu.device, MEMORY_PINNED, BUFFER_BYTES, &gpu.host, &diag));
    OK(cuda->allocate(gpu.device, MEMORY_DEVICE, MOST_BYTES, &gpu.box, &diag));
    OK(cuda->allocate(gpu.device, MEMORY_DEVICE, BUFFER_BYTES, &gpu.scratch, &diag));
    return 0;
}

static int close_gpu(void **state)
{
    (void)state;
    return gpu.backend && gpu.backend->close(gpu.device, &diag) != STATUS_OK;
}

/* Encodes the box a second time: on the GPU, or else with the lanes in another order. */
static const uint8_t *encode_again(const encoding_t *encoding)
{
    if (!gpu.backend) {
        emulate_deflate(encoding, box, (unsigned)(1 + draw(63)), again);
        return again;
    }
    OK(gpu.backend->upload(gpu.stream, gpu.box, box, MOST_BYTES, &diag));
    OK(gpu.backend->download_encoded(gpu.stream, encoding, gpu.box, gpu.scratch, gpu.host, &diag));
    OK(gpu.backend->stream_finish(gpu.stream, &diag));
    return gpu.host;
}

/* Leaves in `planes` what a chunk inflates to, and checks that it does. */
static void check_chunk(const encoding_t *encoding, int64_t index, bytes_t stored)
{
    const int64_t size = encoding->element_size, elements = encoding->chunk_elements;
    for (int64_t i = 0; i < elements; i++) {
        const int64_t at = index * elements + i;
        const uint8_t *element = at < encoding->count[COMPRESSED_RANK - 1]
                                     ? box + at * size
                                     : (const uint8_t *)&encoding->padding;
        for (int64_t k = 0; k < size; k++)
            planes[k * elements + i] = element[k];
    }
    uLong made = MOST_BYTES, used = (uLong)stored.count;
    assert_int_equal(uncompress2(decoded, &made, stored.data, &used), Z_OK);
    assert_int_equal(used, stored.count);
    assert_int_equal(made, elements * size);
    assert_memory_equal(decoded, planes, made);

    const pipeline_t pipeline = {.count = 1, .filters = {{.id = FILTER_DEFLATE}}};
    codec_scratch_t *scratch = codec_scratch_create();
    OK(codec_decode(&pipeline, 0, stored, decoded, elements * size, scratch, &diag));
    codec_scratch_destroy(&scratch);
}

/* Returns the stored bytes. */
static int64_t check_box(dtype_t dtype, int64_t count, int64_t chunk)
{
    encoding_t encoding =
        encoding_plan(DEVICE_CODEC_SHUFFLE_DEFLATE,
                      &(box_t){.rank = 1, .step = {1}, .count = {count}, .stride = {1}},
                      &(shape_t){.rank = 1, .extent = {chunk}}, dtype);
    assert_true(encoding.scratch_bytes <= BUFFER_BYTES);
    encoding.padding = draw(INT32_MAX) * draw(INT32_MAX);
    emulate_deflate(&encoding, box, 0, encoded);
    const int64_t *sizes = (const int64_t *)encoded;
    const uint8_t *first = encoded + encoding.bytes_offset;
    int64_t total = 0;
    for (int64_t i = 0; i < encoding.chunks; total += sizes[i++])
        check_chunk(&encoding, i, (bytes_t){.data = first + total, .count = sizes[i]});

    encoding.warps = 1 + draw(encoding.warps);
    const uint8_t *second = encode_again(&encoding);
    assert_memory_equal(second, sizes, (size_t)encoding.chunks * sizeof *sizes);
    assert_memory_equal(second + encoding.bytes_offset, first, (size_t)total);
    return total;
}

/* Runs and repeats at every distance, between literals that are uniform or so skewed that their
 * codes must be shortened. */
static void draw_bytes(int64_t bytes)
{
    const int64_t longest = (int64_t)1 << (2 + draw(11)), alphabet = 1 + draw(256);
    const int64_t matches = draw(4);
    const bool is_skewed = draw(2);
    for (int64_t at = 0; at < bytes;) {
        const int64_t back = at && draw(4) < matches ? 1 + draw(min64(at, 1 << draw(17))) : 0;
        for (int64_t end = min64(bytes, at + 1 + draw(longest)); at < end; at++) {
            const int64_t literal =
                is_skewed ? __builtin_ctzll((uint64_t)draw(1 << 30) | 1 << 30) : draw(alphabet);
            box[at] = back ? box[at - back] : (uint8_t)literal;
        }
    }
}

static void random_boxes_inflate(void **state)
{
    (void)state;
    const char *asked = getenv("H5MILL_ENCODER_ROUNDS");
    for (long round = asked ? strtol(asked, NULL, 10) : 40; round > 0; round--) {
        const dtype_t dtype = (dtype_t)(DTYPE_UINT8 + draw(4));
        const int64_t count = 1 + draw((MOST_BYTES >> draw(12)) / dtype_size(dtype));
        draw_bytes(count * dtype_size(dtype));
        check_box(dtype, count, 1 + count / 4 + draw(count - count / 4));
    }
}

static void matches_reach_the_whole_window_and_no_further(void **state)
{
    (void)state;
    enum { WINDOW = 32768, BYTES = 2 * WINDOW };
    for (int period = WINDOW; period <= WINDOW + 1; period++) {
        for (int i = 0; i < BYTES; i++)
            box[i] = i < period ? (uint8_t)draw(256) : box[i - period];
        const int64_t stored = check_box(DTYPE_UINT8, BYTES, BYTES);
        assert_in_range(stored, period, period == WINDOW ? WINDOW + 1000 : BYTES + 16);
    }
}

/* With Fibonacci numbers as its weights, a Huffman tree has a level for each symbol. */
static void long_codes_are_shortened(void **state)
{
    (void)state;
    int64_t bytes = 0;
    for (int symbol = 0, count = 1, next = 2; symbol < 12; symbol++) {
        memset(box + bytes, symbol, (size_t)count);
        bytes += count;
        next += count;
        count = next - count;
    }
    for (; bytes < DEFLATE_SEGMENT_BYTES; bytes++)
        box[bytes] = (uint8_t)(12 + draw(200));
    for (int64_t i = bytes - 1; i > 0; i--) {
        const int64_t other = draw(i + 1);
        const uint8_t byte = box[i];
        box[i] = box[other];
        box[other] = byte;
    }
    check_box(DTYPE_UINT8, bytes, bytes);
}

static void fields_are_about_as_small_as_zlib_makes_them(void **state)
{
    (void)state;
    enum { COUNT = 40000, ROW = 360 };
    for (int kind = 0; kind < 6; kind++) {
        for (int i = 0; i < COUNT; i++) {
            const int row = i / ROW, column = i % ROW;
            const double wave = 280 + 6 * sin(column / 37.0) * cos(row / 23.0);
            const double noisy = wave + (double)draw(300) / 512;
            const double values[] = {noisy,       wave > 281 ? 1e20 : noisy,
                                     1.234,       (double)(draw(20) == 0),
                                     sin(column), (double)i / COUNT};
            memcpy(box + 4 * i, &(float){(float)values[kind]}, sizeof(float));
        }
        const int64_t stored = check_box(DTYPE_FLOAT32, COUNT, COUNT);
        uLong by_zlib = sizeof decoded;
        assert_int_equal(compress2(decoded, &by_zlib, planes, COUNT * sizeof(float), 1), Z_OK);
        assert_in_range(stored, 1, by_zlib + by_zlib / 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_boxes_inflate),
        cmocka_unit_test(matches_reach_the_whole_window_and_no_further),
        cmocka_unit_test(long_codes_are_shortened),
        cmocka_unit_test(fields_are_about_as_small_as_zlib_makes_them),
    };
    return cmocka_run_group_tests(tests, open_gpu, close_gpu);
}
