#include "tests/encoders/emulated_deflate.h"

#include <vector>

#include "tests/support/cuda_on_host.h"

#include "kernels/cuda/encode_deflate.cuh"

void emulate_deflate(const encoding_t *encoding, const void *box, unsigned order, uint8_t *host)
{
    /* Memory starts with other contents for each order, and none may show in the result. */
    std::vector<uint8_t> memory(encoding->scratch_bytes, order);
    deflate::Workspace shared;
    memset(&shared, order, sizeof shared);
    const EncodingScratch scratch(*encoding, memory.data());
    memset(scratch.adler_sums, 0, 2 * encoding->chunks * sizeof *scratch.adler_sums);
    with_element_type(encoding->element_size, [&](auto element) {
        const auto *elements = static_cast<const decltype(element) *>(box);
        emulator::launch(encoding->chunks * deflate::shuffling_blocks_per_chunk(*encoding),
                         deflate::SHUFFLING_THREADS, order,
                         [&] { deflate::shuffle_bytes(*encoding, elements, scratch); });
    });
    emulator::launch(encoding->warps, WARP, order,
                     [&] { deflate::encode_segments(shared, *encoding, scratch); });

    int64_t *chunk_sizes = reinterpret_cast<int64_t *>(host);
    uint8_t *next = host + encoding->bytes_offset;
    memset(chunk_sizes, 0, encoding->chunks * sizeof *chunk_sizes);
    for (int64_t i = 0; i < encoding->chunks * encoding->segments_per_chunk; i++) {
        memcpy(next, scratch.buffers + i * encoding->segment_capacity, scratch.sizes[i]);
        next += scratch.sizes[i];
        chunk_sizes[i / encoding->segments_per_chunk] += scratch.sizes[i];
    }
}
