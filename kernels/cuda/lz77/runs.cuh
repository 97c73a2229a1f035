/* The half of LZ77 that all formats share: turning runs (a byte, some literals or a match) into
 * bytes. A match may copy what the one before it wrote, so the output is made a tile at a time,
 * with a cell of shared memory for each byte:
 *
 *   1. Each run leaves its head in the cell of its first byte.
 *   2. Each cell finds the last head before it, and becomes its byte if that is a literal or lies
 *      before the tile, and otherwise a pointer to an earlier cell.
 *   3. Pointer jumping turns the pointers into bytes, in at most log2(tile) rounds. */
#pragma once

#include "kernels/cuda/lz77/batch.cuh"

namespace lz77
{

/* A warp has a span of this many rows of 32 cells. */
constexpr unsigned ROWS = 16, SPAN = ROWS * WARP, TILE_BYTES = WARPS * SPAN;

/* A head is its kind and a value: the byte, the literals' index less their position, or the
 * distance. */
constexpr uint32_t HEAD_BYTE = 1U << 30, HEAD_LITERALS = 2U << 30, HEAD_MATCH = 3U << 30;
constexpr uint32_t HEAD_VALUE = HEAD_BYTE - 1;

__device__ inline uint32_t literals_head(uint32_t index, uint32_t position)
{
    return HEAD_LITERALS | ((index - position) & HEAD_VALUE);
}

struct Run {
    uint32_t start, end, head;
};

/* Runs as a parser leaves them in the arena. */
struct StoredRuns {
    struct alignas(8) Record {
        uint32_t end, head;
    };
    const Record *records;
    uint32_t begin;

    __device__ Run operator[](unsigned i) const
    {
        const Record own = records[i];
        return {i ? records[i - 1].end : begin, own.end, own.head};
    }
    __device__ const void *address(unsigned i) const
    {
        return records + i;
    }
};

struct alignas(uint4) Tile {
    uint32_t cells[TILE_BYTES];
    unsigned last_run; /* which has the tile's last byte */
};

/* Step 1. A run also leaves its head at the start of each span, so that no warp looks into
 * another's. Returns whether all distances are possible. */
template <typename Runs>
__device__ bool leave_heads(Tile &tile, const Runs &runs, unsigned first, unsigned count,
                            uint32_t begin, uint32_t end)
{
    bool sound = true;
    if (threadIdx.x == 0 && end - begin < TILE_BYTES)
        tile.cells[end - begin] = HEAD_BYTE; /* ends the last run */
    for (unsigned i = first + threadIdx.x; i < count; i += THREADS) {
        const Run run = runs[i];
        if (run.start >= end)
            break;
        const unsigned stop = min(run.end, end) - begin;
        for (unsigned at = max(run.start, begin) - begin; at < stop; at = (at | (SPAN - 1)) + 1)
            tile.cells[at] = run.head;
        if (run.end >= end)
            tile.last_run = i;
        /* A distance of 0 wraps around, and so fails too. */
        sound &= run.head < HEAD_MATCH || (run.head & HEAD_VALUE) - 1 < run.start;
    }
    return sound;
}

constexpr uint32_t POINTER = 256; /* what a cell holds to point to cell 0 */

/* Step 2, for one row. `carried` is the head of the last cell of the row before. */
__device__ inline uint32_t first_value(uint32_t head, uint32_t &carried, unsigned cell,
                                       uint32_t begin, const uint8_t *literals, const uint8_t *out)
{
    const unsigned lane = threadIdx.x % WARP;
    const unsigned heads = __ballot_sync(ALL_LANES, head != 0) & (ALL_LANES >> (31 - lane));
    head = __shfl_sync(ALL_LANES, head, highest_bit(heads));
    head = heads ? head : carried;
    carried = __shfl_sync(ALL_LANES, head, WARP - 1);
    const bool is_match = head >= HEAD_MATCH;
    const uint32_t value = head & HEAD_VALUE;
    const uint32_t index = (begin + cell + (is_match ? -value : value)) & HEAD_VALUE;
    if (head >= HEAD_LITERALS && !(is_match && value <= cell))
        return (is_match ? out : literals)[index];
    return is_match ? POINTER + cell - value : head & 255;
}

/* One round of step 3; returns all values ORed. Each row sees what the rows before have just found.
 * That saves more rounds than overlapping their loads would save time. */
__device__ inline uint32_t jump(volatile uint32_t *cells, unsigned first, uint32_t (&values)[ROWS])
{
    uint32_t all = 0;
#pragma unroll
    for (unsigned row = 0; row < ROWS; row++) {
        if (values[row] >= POINTER)
            cells[first + row * WARP] = values[row] = cells[values[row] - POINTER];
        all |= values[row];
    }
    return all;
}

/* Steps 2 and 3. A cell that another warp is changing gives its old or its new value, and both lead
 * to the same byte. So one barrier a round is enough. */
__device__ inline void resolve_cells(Tile &tile, uint32_t begin, uint32_t end,
                                     const uint8_t *literals, uint8_t *out)
{
    const unsigned span = threadIdx.x / WARP * SPAN, first = span + threadIdx.x % WARP;
    uint32_t values[ROWS] = {}, carried = 0, all = 0;
    if (begin + span < end) {
#pragma unroll
        for (unsigned row = 0; row < ROWS; row++)
            values[row] = tile.cells[first + row * WARP];
#pragma unroll
        for (unsigned row = 0; row < ROWS; row++)
            values[row] =
                first_value(values[row], carried, first + row * WARP, begin, literals, out);
#pragma unroll
        for (unsigned row = 0; row < ROWS; row++)
            all |= tile.cells[first + row * WARP] = values[row];
    }
    while (__syncthreads_or(all >= POINTER))
        if (all >= POINTER)
            all = jump(tile.cells, first, values);
    uint8_t *own = out + begin + first;
    const int left = end - begin - first;
#pragma unroll
    for (int row = 0; row < int{ROWS}; row++)
        if (row * int{WARP} < left)
            own[row * WARP] = values[row];
}

/* Writes out[begin] to out[end - 1], which `count` runs cover in order; some may be empty. The
 * caller vouches for the literals. Returns false, in all threads, if a match reaches before out[0].
 * No thread may still be using the tile's memory. */
template <typename Runs>
__device__ bool expand_runs(Tile &tile, const Runs &runs, unsigned count, uint32_t begin,
                            uint32_t end, const uint8_t *literals, uint8_t *out)
{
    for (unsigned first = 0; begin < end; begin += TILE_BYTES) {
        const uint32_t tile_end = min(begin + TILE_BYTES, end);
#pragma unroll
        for (unsigned i = 0; i < ROWS / 4; i++)
            reinterpret_cast<uint4 *>(tile.cells)[i * THREADS + threadIdx.x] = {};
        __syncthreads();
        if (__syncthreads_or(!leave_heads(tile, runs, first, count, begin, tile_end)))
            return false;
        first = tile.last_run;
        prefetch(runs.address(min(first + 4 * threadIdx.x, count)));
        resolve_cells(tile, begin, tile_end, literals, out);
    }
    return true;
}

/* What a thread's part of a window gives, packed so that one prefix sum serves both counts. */
struct Yield {
    static constexpr unsigned RUN_BITS = 24;
    uint64_t packed;

    __device__ void add(uint32_t bytes, unsigned runs)
    {
        packed += uint64_t{bytes} << RUN_BITS | runs;
    }
    __device__ uint64_t bytes() const
    {
        return packed >> RUN_BITS;
    }
    __device__ unsigned runs() const
    {
        return low_bits(packed, RUN_BITS);
    }
};

} // namespace lz77
