/* The kernels that decode a batch, in their order. Each is a struct, so that the tests can launch
 * it on the host: `run` is its body, BLOCK its number of threads, and Shared its shared memory. */
#pragma once

#include <stddef.h>

#include "kernels/cuda/lz77/bytewise.cuh"
#include "kernels/cuda/lz77/framing.cuh"
#include "kernels/cuda/lz77/inflate.cuh"
#include "kernels/cuda/lz77/placing.cuh"
#include "kernels/cuda/lz77/zstd.cuh"

namespace lz77
{

/* For the formats whose tasks have one stream. */
template <typename Memory, auto decode> struct ExpandStreams {
    using Shared = Memory;
    static constexpr unsigned BLOCK = THREADS;

    __device__ static void run(const Batch &batch, Shared &shared)
    {
        for_each_task(batch, shared.collective, [&](const lz77_stream_t *stream, unsigned) {
            const uint8_t *in = batch.compressed + stream->offset;
            uint8_t *out = batch.scratch + stream->target;
            if (!stream->is_raw)
                return decode(shared, batch, in, stream->stored, out, stream->bytes);
            copy_bytes(out, in, stream->bytes);
            return true;
        });
    }
};

struct ExpandZstd {
    using Shared = zstd::Shared;
    static constexpr unsigned BLOCK = THREADS;

    __device__ static void run(const Batch &batch, Shared &shared)
    {
        if (threadIdx.x < zstd::FIELDS)
            shared.length_codes.fill(threadIdx.x);
        for_each_task(batch, shared.collective, [&](const lz77_stream_t *streams, unsigned count) {
            return zstd::decode(shared, batch, streams, count);
        });
    }
};

/* `launch` gets a kernel and its number of thread blocks, and returns whether to go on. */
template <typename Launch> bool expand_streams(const Batch &batch, Launch launch)
{
    const int64_t blocks = batch.work.thread_blocks;
    switch (batch.layout.scheme.format) {
    case LZ77_LZ4:
    case LZ77_BLOSCLZ:
    case LZ77_LZF:
        return launch(ExpandStreams<bytewise::Shared, bytewise::decode>{}, blocks);
    case LZ77_ZLIB:
        return launch(ExpandStreams<inflate::Shared, inflate::decode>{}, blocks);
    case LZ77_ZSTD:
        return launch(ExpandZstd{}, blocks);
    case LZ77_NONE:
        break;
    }
    return false;
}

template <typename Launch> bool place_elements(const Batch &batch, Launch launch)
{
    constexpr int64_t ENOUGH_BLOCKS = 8192, LEAST_BYTES_A_BLOCK = 32 << 10;
    const chunk_scheme_t &scheme = batch.layout.scheme;
    const int64_t pieces = batch.layout.block_count;
    const int64_t by_size = scheme.chunk_bytes / LEAST_BYTES_A_BLOCK,
                  by_count = ENOUGH_BLOCKS / pieces;
    const int64_t blocks = pieces * (1 + (by_size < by_count ? by_size : by_count));
    return with_element_type(scheme.element_size, [&](auto element) {
        return launch(PlaceElements<decltype(element)>{}, blocks);
    });
}

template <typename Launch> bool decode_batch(const Batch &batch, Launch launch)
{
    const int64_t pieces = batch.layout.block_count;
    return launch(ListStreams{}, (pieces + WARP - 1) / WARP) && expand_streams(batch, launch) &&
           (batch.layout.scheme.fletcher == FLETCHER_NONE || launch(VerifyFletcher32{}, pieces)) &&
           place_elements(batch, launch);
}

} // namespace lz77
