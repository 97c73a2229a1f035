/* Adler-32 and Fletcher-32 are a plain and a weighted sum, so each thread adds up its own share. */
#pragma once

#include "kernels/cuda/lz77/batch.cuh"
#include "kernels/cuda/zlib_format.cuh"

namespace lz77
{

__device__ inline uint32_t adler32(Collective &collective, const uint8_t *bytes, uint32_t count)
{
    uint64_t plain = 0, weighted = 0;
    const int words = count / 4;
#pragma unroll 8
    for (int i = threadIdx.x; i < words; i += int{THREADS}) {
        const uint32_t word = load_little32(bytes + 4 * i), sum = __dp4a(word, 0x01010101U, 0U);
        plain += sum;
        weighted += uint64_t{sum} * (count - 4 * i) - __dp4a(word, 0x03020100U, 0U);
    }
    if (const uint32_t last = 4 * words + threadIdx.x; last < count) {
        plain += bytes[last];
        weighted += bytes[last] * (count - last);
    }
    plain = block_prefix_sum(collective, plain).total + 1;
    weighted = block_prefix_sum(collective, weighted).total + count;
    return weighted % ADLER_MODULUS << 16 | plain % ADLER_MODULUS;
}

/* Sums modulo 65535 in which only a sum of zeros is 0. */
__device__ inline uint32_t fletcher_fold(uint64_t sum)
{
    return sum == 0 ? 0 : (sum - 1) % 65535 + 1;
}

/* The checksum follows the `count` bytes. They lie in `planes` planes, as the shuffle filter left
 * them together with it. */
__device__ inline bool has_right_fletcher32(Collective &collective, const uint8_t *bytes,
                                            uint32_t count, unsigned planes)
{
    const unsigned shift = highest_bit(planes);
    const uint32_t plane_bytes = (count + FLETCHER_BYTES) >> shift, words = (count + 1) / 2;
    const auto byte = [&](uint32_t i) -> uint32_t {
        return bytes[i >> shift < plane_bytes ? low_bits(i, shift) * plane_bytes + (i >> shift)
                                              : i];
    };
    uint64_t plain = 0, weighted = 0;
#pragma unroll 8
    for (int i = threadIdx.x; i < int(words); i += int{THREADS}) {
        const uint32_t word = byte(2 * i) << 8 | (2U * i + 1 < count ? byte(2 * i + 1) : 0);
        plain += word;
        weighted += uint64_t{word} * (words - i);
    }
    const uint32_t sum = fletcher_fold(block_prefix_sum(collective, fletcher_fold(weighted)).total)
                             << 16 |
                         fletcher_fold(block_prefix_sum(collective, fletcher_fold(plain)).total);
    uint32_t expected = 0;
    for (unsigned i = 0; i < FLETCHER_BYTES; i++)
        expected |= byte(count + i) << 8 * i;
    /* HDF5 before 1.6.3 swapped the bytes of each half. */
    return expected == sum || expected == __byte_perm(sum, 0, 0x2301);
}

/* One thread block for each piece. */
struct VerifyFletcher32 {
    using Shared = Collective;
    static constexpr unsigned BLOCK = THREADS;

    __device__ static void run(const Batch &batch, Shared &shared)
    {
        const chunk_scheme_t &scheme = batch.layout.scheme;
        const lz77_entry_t entry = batch.entry(blockIdx.x);
        if (entry.stored == 0)
            return;
        const uint8_t *bytes = batch.compressed + entry.offset;
        uint32_t count = entry.stored - FLETCHER_BYTES;
        unsigned planes = 1;
        if (scheme.fletcher == FLETCHER_OF_ELEMENTS) {
            bytes = batch.scratch + entry.chunk * batch.work.chunk_stride;
            count = scheme.chunk_bytes;
            planes = scheme.shuffle == SHUFFLE_BYTES ? scheme.element_size : 1;
        }
        if (!has_right_fletcher32(shared, bytes, count, planes) && threadIdx.x == 0)
            batch.report_damage();
    }
};

/* XXH64 with seed 0, by one warp. Its four accumulators are all the parallelism that it has. */
__device__ inline uint64_t xxh64(const uint8_t *bytes, uint32_t count)
{
    constexpr uint64_t P1 = 0x9E3779B185EBCA87, P2 = 0xC2B2AE3D27D4EB4F, P3 = 0x165667B19E3779F9,
                       P4 = 0x85EBCA77C2B2AE63, P5 = 0x27D4EB2F165667C5;
    const auto rotate = [](uint64_t word, unsigned by) { return word << by | word >> (64 - by); };
    const auto mix = [&](uint64_t sum, uint64_t word) { return rotate(sum + word * P2, 31) * P1; };
    const unsigned lane = threadIdx.x % 4;
    const uint32_t whole = count / 32 * 32;
    uint64_t own = (lane == 0) * (P1 + P2) + (lane == 1) * P2 - (lane == 3) * P1, hash = P5;
#pragma unroll 8
    for (int at = 8 * lane; at < int(whole); at += 32) {
        prefetch(bytes + min(at + 2048U, count));
        own = mix(own, load_little64(bytes + at));
    }
    if (whole > 0) {
        hash = 0;
        constexpr unsigned ROTATIONS[] = {1, 7, 12, 18};
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
            hash += rotate(__shfl_sync(ALL_LANES, own, i), ROTATIONS[i]);
        for (unsigned i = 0; i < 4; i++)
            hash = (hash ^ mix(0, __shfl_sync(ALL_LANES, own, i))) * P1 + P4;
    }
    hash += count;
    uint32_t at = whole;
    for (; at + 8 <= count; at += 8)
        hash = rotate(hash ^ mix(0, load_little64(bytes + at)), 27) * P1 + P4;
    for (; at + 4 <= count; at += 4)
        hash = rotate(hash ^ load_little32(bytes + at) * P1, 23) * P2 + P3;
    for (; at < count; at++)
        hash = rotate(hash ^ bytes[at] * P5, 11) * P1;
    hash = (hash ^ hash >> 33) * P2;
    hash = (hash ^ hash >> 29) * P3;
    return hash ^ hash >> 32;
}

} // namespace lz77
