/* The GPU's LZ4 decoder on an emulated warp, against liblz4. The input chooses a block, and how to
 * damage its stored bytes. A sound block must decode, and any that decodes must agree with liblz4.
 */
#include <lz4.h>
#include <lz4hc.h>
#include <string.h>

#include <memory>
#include <random>
#include <vector>

#include "kernels/codecs/batch.h"
#include "tests/support/cuda_on_host.h"

/* After the emulator, which stands in for CUDA's headers. */
#include "kernels/cuda/lz4_block.cuh"

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

namespace
{

struct Input {
    const uint8_t *data;
    size_t count;

    /* A number below `limit`; 0 once the input is used up. */
    unsigned take(unsigned limit)
    {
        unsigned value = 0;
        for (unsigned range = 1; range < limit && count > 0; range *= 256, count--)
            value = value * 256 + *data++;
        return value % limit;
    }
};

/* Literals and repeats in turn, with lengths and offsets on both sides of the decoder's limits. */
std::vector<char> make_block(unsigned size, unsigned seed)
{
    std::minstd_rand random(seed + 1);
    const unsigned longest = 4U << random() % 11;
    std::vector<char> block;
    while (block.size() < size) {
        for (unsigned literals = 1 + random() % (random() % 4 ? 4 : longest); literals > 0;
             literals--)
            block.push_back(char(random() >> 8));
        size_t offset = 1 + random() % min(block.size(), size_t{1} << random() % 13);
        if (offset > VECTOR && random() % 2)
            offset -= offset % VECTOR;
        for (unsigned match = random() % longest; match > 0; match--)
            block.push_back(char{block[block.size() - offset]});
    }
    block.resize(size);
    return block;
}

/* Aligned as on the GPU, with no byte to spare: the sanitizer sees the first one past the end. */
std::unique_ptr<uint8_t, decltype(&free)> allocate(size_t bytes)
{
    void *memory = nullptr;
    REQUIRE(posix_memalign(&memory, sizeof(uint4), bytes) == 0);
    return {static_cast<uint8_t *>(memset(memory, 0xa5, bytes)), free};
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t count)
{
    Input input = {data, count};
    const unsigned most = input.take(16) == 15 ? COMPRESSED_MAX_BLOCK : 2048;
    const unsigned size = 8 * (1 + input.take(most / 8));
    const std::vector<char> block = make_block(size, input.take(1 << 16));
    const unsigned skew = input.take(sizeof(uint4)), order = input.take(WARP);

    std::vector<char> stored(LZ4_compressBound(size));
    const int bound = stored.size();
    stored.resize(input.take(4) == 3
                      ? LZ4_compress_HC(block.data(), stored.data(), size, bound, 4)
                      : LZ4_compress_default(block.data(), stored.data(), size, bound));
    const bool sound = input.count == 0;
    if (input.take(4) == 3)
        stored.resize(1 + input.take(bound + 16), char(input.take(256)));
    while (input.count > 0) {
        const unsigned at = input.take(stored.size());
        stored[at] = char(input.take(256));
    }

    const unsigned capacity = buffer_bytes(size);
    const auto global = allocate(skew + stored.size() + COMPRESSED_SLACK),
               shared = allocate(capacity);
    memcpy(global.get() + skew, stored.data(), stored.size());
    unsigned accepting = 0;
    emulator::launch(1, WARP, order, [&] {
        const unsigned lane = threadIdx.x;
        if (!is_possible_length(stored.size(), size))
            return;
        const unsigned in = stage(shared.get(), capacity, global.get() + skew, stored.size(), lane);
        if (decode_lz4(shared.get(), in, in + stored.size(), size, lane))
            accepting++;
    });

    REQUIRE(accepting == WARP || (accepting == 0 && !sound));
    if (accepting == WARP) {
        std::vector<char> expected(size);
        REQUIRE(LZ4_decompress_safe(stored.data(), expected.data(), stored.size(), size) ==
                int(size));
        REQUIRE(memcmp(shared.get(), expected.data(), size) == 0);
    }
    return 0;
}
