/* The decoders of kernels/cuda/lz77 on an emulated thread block, against the reference
 * libraries. The input seeds a chunk, and says how to damage it. A sound chunk must decode, and any
 * that decodes must give the libraries' bytes. */
#include "kernels/codecs/lz77.h"
#include "tests/decoders/emulated.h"
#include "tests/decoders/samples.h"
#include "tests/fuzz/fuzz.h"

enum { POISON = 0xa5 };

/* Aligned as on the GPU, with no byte to spare. */
static uint8_t *allocate(int64_t bytes)
{
    void *memory = NULL;
    REQUIRE(posix_memalign(&memory, 16, (size_t)bytes) == 0);
    return memset(memory, POISON, (size_t)bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static codec_scratch_t *host_scratch;
    if (!host_scratch)
        host_scratch = codec_scratch_create();
    bytes_t input = {.data = data, .count = (int64_t)size};
    const lz77_format_t format = (lz77_format_t)(LZ77_LZ4 + take(&input, LZ77_LZF));
    random_t random = {(uint64_t)take(&input, 1 << 24)};
    sample_t sample = sample_draw(&random, format, random_below(&random, 200) ? 3000 : 200000);
    const bool sound = input.count == 0;
    if (input.count == 1)
        sample_damage(&sample, &(random_t){(uint64_t)take(&input, 256)});
    while (input.count > 0) {
        const int64_t at = take(&input, sample.stored_bytes);
        sample.stored[at] ^= (uint8_t)take(&input, 256);
    }

    const lz77_work_t work = lz77_work(&sample.scheme, 1);
    uint8_t *batch = allocate(SAMPLE_TABLES_BYTES + sample.stored_bytes + COMPRESSED_SLACK);
    uint8_t *scratch = allocate(work.scratch_bytes), *box = allocate(sample.scheme.chunk_bytes);
    int32_t status = 0;
    decode_request_t request = {
        .compressed = batch, .scratch = scratch, .box = box, .status = &status};
    if (sample_lay_out(&sample, &random, batch, &request.layout)) {
        emulated_decode(&request, (unsigned)random_below(&random, 128));
        REQUIRE(status == 0 ? sample_decodes_to(&sample, box, host_scratch) : !sound);
        for (int64_t i = sample.scheme.expanded_bytes; i < work.chunk_stride; i++)
            REQUIRE(scratch[i] == POISON);
    } else {
        REQUIRE(!sound);
    }
    free(batch);
    free(scratch);
    free(box);
    free(sample.stored);
    return 0;
}
