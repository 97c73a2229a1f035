/* One thread lists the streams of one chunk. The host has checked the header's first bytes. */
#pragma once

#include "kernels/cuda/lz77/batch.cuh"

namespace lz77
{

struct Lister {
    const uint8_t *compressed;
    uint32_t begin, end; /* of the chunk, without a checksum */
    lz77_stream_t *next;
    int64_t target;

    /* Moves `at` behind the stream. */
    __device__ bool add(uint32_t &at, uint32_t stored, uint32_t bytes, bool is_raw)
    {
        if (at > end || stored > end - at)
            return false;
        *next++ = {target, at, stored, bytes, is_raw};
        at += stored;
        target += bytes;
        return true;
    }

    __device__ bool list_chain(const chunk_scheme_t &scheme)
    {
        const bool is_bitshuffle = scheme.framing == FRAMING_BITSHUFFLE;
        const uint32_t tail = is_bitshuffle ? scheme.expanded_bytes % (8 * scheme.element_size) : 0;
        uint32_t at = begin + SCHEME_HEADER_BYTES;
        for (uint32_t left = scheme.expanded_bytes - tail; left > 0;) {
            const uint32_t bytes = min(int64_t{left}, scheme.block_bytes);
            const uint32_t stored = load_big32(compressed + at);
            at += 4;
            if (!add(at, stored, bytes, !is_bitshuffle && stored == bytes))
                return false;
            left -= bytes;
        }
        return tail == 0 || add(at, tail, tail, true);
    }

    /* Blosc's header ends with the chunk's stored size, and is followed by where each block starts.
     */
    __device__ bool list_blosc(const chunk_scheme_t &scheme)
    {
        const uint32_t size = scheme.expanded_bytes, block_bytes = scheme.block_bytes;
        const uint32_t blocks = (size + block_bytes - 1) / block_bytes, stored = end - begin;
        const uint8_t *header_end = compressed + begin + SCHEME_HEADER_BYTES + 4;
        if (stored < SCHEME_HEADER_BYTES + 4 + 4 * blocks ||
            load_little32(header_end - 4) != stored)
            return false;
        for (uint32_t block = 0; block < blocks; block++) {
            const uint32_t bytes = min(size - block * block_bytes, block_bytes);
            const unsigned splits = bytes == block_bytes ? scheme.splits : 1;
            uint32_t at = begin + min(load_little32(header_end + 4 * block), stored);
            for (unsigned split = 0; split < splits; split++) {
                const uint32_t length = load_little32(compressed + at);
                at += 4;
                if (!add(at, length, bytes / splits, length == bytes / splits))
                    return false;
            }
        }
        return true;
    }

    __device__ bool list(const chunk_scheme_t &scheme)
    {
        uint32_t at = begin;
        if (scheme.framing == FRAMING_NONE)
            return add(at, end - begin, scheme.expanded_bytes, false);
        return scheme.framing == FRAMING_BLOSC ? list_blosc(scheme) : list_chain(scheme);
    }
};

/* One thread for each piece. */
struct ListStreams {
    struct Shared {
    };
    static constexpr unsigned BLOCK = WARP;

    __device__ static void run(const Batch &batch, Shared &)
    {
        const int64_t piece = int64_t{blockIdx.x} * BLOCK + threadIdx.x;
        if (piece == 0)
            *batch.next_task() = 0;
        if (piece >= batch.layout.block_count || batch.entry(piece).stored == 0)
            return;
        const chunk_scheme_t &scheme = batch.layout.scheme;
        const lz77_entry_t entry = batch.entry(piece);
        const uint32_t checksum = scheme.fletcher == FLETCHER_OF_STORED ? FLETCHER_BYTES : 0;
        lz77_stream_t *streams = batch.streams() + entry.chunk * batch.work.streams_a_chunk;
        Lister lister = {batch.compressed, entry.offset, entry.offset + entry.stored - checksum,
                         streams, entry.chunk * batch.work.chunk_stride};
        if (!lister.list(scheme))
            batch.report_damage();
        while (lister.next < streams + batch.work.streams_a_chunk)
            *lister.next++ = {0, 0, 0, 0, true};
    }
};

} // namespace lz77
