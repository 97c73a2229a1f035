/* What the kernels of this folder share. They decode a batch in four steps:
 *
 *   framing.cuh                              lists the streams of each chunk
 *   bytewise.cuh, inflate.cuh or zstd.cuh    parses each into runs, which runs.cuh expands
 *   checksums.cuh                            verifies Fletcher-32
 *   placing.cuh                              unshuffles the wanted elements into the box
 *
 * All stored bytes are untrusted. The tests compile these files for the host too. */
#pragma once

#include "kernels/codecs/batch.h"
#include "kernels/codecs/lz77.h"
#include "kernels/cuda/block.cuh"

/* The tests choose fewer, so that short streams cross the edges of windows and tiles. */
#ifndef LZ77_THREADS
#define LZ77_THREADS 512
#endif

namespace lz77
{

constexpr unsigned THREADS = LZ77_THREADS, WARPS = THREADS / WARP;

struct Batch {
    compressed_layout_t layout;
    lz77_work_t work;
    const uint8_t *compressed;
    uint8_t *scratch;
    void *box;
    int32_t *status;
    unsigned shared_bytes; /* that a thread block may have */

    __device__ const lz77_entry_t &entry(int64_t piece) const
    {
        return reinterpret_cast<const lz77_entry_t *>(compressed + layout.blocks_offset)[piece];
    }
    __device__ lz77_stream_t *streams() const
    {
        return reinterpret_cast<lz77_stream_t *>(scratch + work.streams_offset);
    }
    __device__ uint32_t *next_task() const
    {
        return reinterpret_cast<uint32_t *>(scratch + work.counter_offset);
    }
    __device__ uint8_t *arena() const
    {
        return scratch + work.arenas_offset + blockIdx.x * work.arena_bytes;
    }
    __device__ void report_damage() const
    {
        atomicMax(status, int32_t{DEVICE_BAD_BLOCK});
    }
};

inline Batch make_batch(const decode_request_t &request, unsigned shared_bytes)
{
    return {request.layout,
            lz77_work(&request.layout.scheme, request.layout.chunk_count),
            static_cast<const uint8_t *>(request.compressed),
            static_cast<uint8_t *>(request.scratch),
            request.box,
            request.status,
            shared_bytes};
}

/* The four bytes from any address on. It may read the three before and the four behind them. */
__device__ inline uint32_t load_little32(const uint8_t *at)
{
    const unsigned skew = reinterpret_cast<uintptr_t>(at) % 4;
    const uint32_t *words = reinterpret_cast<const uint32_t *>(at - skew);
    return __funnelshift_r(words[0], words[1], 8 * skew);
}

__device__ inline uint64_t load_little64(const uint8_t *at)
{
    return uint64_t{load_little32(at + 4)} << 32 | load_little32(at);
}

__device__ inline uint32_t load_big32(const uint8_t *at)
{
    return __byte_perm(load_little32(at), 0, 0x0123);
}

/* For a count below 32. */
__device__ inline uint32_t low_bits(uint32_t word, unsigned count)
{
    return word & ~(~0U << count);
}

__device__ inline unsigned highest_bit(uint32_t word)
{
    return 31 - __clz(word);
}

__device__ inline void prefetch(const void *address)
{
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L1 [%0];" : : "l"(address));
#else
    (void)address;
#endif
}

/* By the whole thread block. Only with a signed counter are the unrolled loads issued together. */
__device__ inline void copy_bytes(uint8_t *__restrict__ to, const uint8_t *__restrict__ from,
                                  unsigned bytes)
{
    const unsigned head = min(unsigned(-reinterpret_cast<uintptr_t>(to) % 4), bytes);
    const unsigned words = (bytes - head) / 4, tail = head + 4 * words + threadIdx.x;
    if (threadIdx.x < head)
        to[threadIdx.x] = from[threadIdx.x];
#pragma unroll 8
    for (int i = threadIdx.x; i < int(words); i += int{THREADS})
        reinterpret_cast<uint32_t *>(to + head)[i] = load_little32(from + head + 4 * i);
    if (tail < bytes)
        to[tail] = from[tail];
}

/* Streams differ in their cost, so thread blocks take tasks from a counter. `decode` gets the
 * task's first stream and their number, and returns the same in all threads. */
template <typename Decode>
__device__ void for_each_task(const Batch &batch, Collective &collective, Decode decode)
{
    for (;;) {
        const int64_t task =
            block_first_nonzero(collective, threadIdx.x ? 0 : atomicAdd(batch.next_task(), 1U));
        if (task >= batch.work.tasks)
            return;
        const int64_t first = task * batch.work.streams_a_task;
        const unsigned count = min(batch.work.streams_a_task, batch.work.streams - first);
        if (!decode(batch.streams() + first, count) && threadIdx.x == 0)
            batch.report_damage();
    }
}

} // namespace lz77
