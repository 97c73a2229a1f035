/* One thread block parses a stream of bytewise tokens, a window at a time. Where a sequence starts
 * depends on all before it, so every byte is tried as a token, which links it to a later byte.
 * Following these links by rows, then spans, then the window finds the first true token of each
 * row, in a time that does not depend on the data. One thread then reads each row's sequences. */
#pragma once

#include "kernels/cuda/lz77/bytewise_formats.cuh"
#include "kernels/cuda/lz77/runs.cuh"

namespace lz77::bytewise
{

constexpr unsigned WINDOW = WARPS * SPAN;
static_assert((WINDOW / 3 + 1) * 2 * sizeof(StoredRuns::Record) <= BYTEWISE_ARENA_BYTES);

/* For each byte: the first token behind its row and behind its span, if it were a token itself. */
struct Exits {
    uint16_t from_row[WINDOW], from_span[WINDOW];
};

struct Shared {
    union {
        Exits exits;
        Tile tile;
    };
    Collective collective;
    uint32_t next_window;
};

/* A very long length counts as leaving the window, or a stretch of 255s would take quadratic time.
 */
__device__ inline void find_exits(Exits &exits, const Stream &stream, uint32_t window)
{
    constexpr uint32_t LONG = 64 * 255;
    constexpr unsigned DOUBLINGS = 4; /* a row has at most 16 tokens */
    const unsigned span = threadIdx.x / WARP * SPAN, lane = threadIdx.x % WARP;
    const unsigned size = min(stream.end - window, WINDOW);
    if (span >= size)
        return;
    /* Overwritten below. It brings the span into the L1 cache in one trip to memory. */
    exits.from_row[span + lane] = stream.in[min(window + span + ROWS * lane, stream.end)];
#pragma unroll 2
    for (unsigned row = span + SPAN; row > span;) {
        row -= WARP;
        unsigned exit = WINDOW;
        if (row + lane < size)
            exit = stream.read(window + row + lane, LONG).next - window;
        exit = exit < size ? exit : WINDOW;
#pragma unroll
        for (unsigned i = 0; i < DOUBLINGS; i++) {
            const unsigned further = __shfl_sync(ALL_LANES, exit, exit);
            exit = exit < row + WARP ? further : exit;
        }
        exits.from_row[row + lane] = exit;
        exits.from_span[row + lane] = exit < span + SPAN ? exits.from_span[exit] : exit;
        __syncwarp();
    }
}

/* Lane r gets the first token in row r of its warp's span, or WINDOW if there is none. */
__device__ inline unsigned find_entry(const Exits &exits)
{
    const unsigned span = threadIdx.x / WARP * SPAN, row = span + threadIdx.x % WARP * WARP;
    unsigned at = 0;
    while (at < span)
        at = exits.from_span[at];
    if (row >= span + SPAN)
        return WINDOW;
    while (at < row)
        at = exits.from_row[at];
    return at < row + WARP ? at : WINDOW;
}

/* Returns whether the matches keep their distance from the end of the output. */
__device__ inline bool store_runs(StoredRuns::Record *record, const Stream &stream, uint32_t at,
                                  uint32_t stop, uint32_t position, uint32_t size)
{
    bool sound = true;
    while (at < stop) {
        const Sequence sequence = stream.read(at);
        if (sequence.literals)
            *record++ = {position + sequence.literals,
                         literals_head(sequence.literals_at, position)};
        position += sequence.literals;
        if (sequence.match) {
            sound &= stream.allows_match(position, position + sequence.match, size);
            position += sequence.match;
            *record++ = {position, HEAD_MATCH | sequence.distance};
        }
        at = sequence.next;
    }
    return sound;
}

__device__ inline bool decode(Shared &shared, const Batch &batch, const uint8_t *in, uint32_t end,
                              uint8_t *out, uint32_t size)
{
    const Stream stream = {in, end, batch.layout.scheme.format};
    StoredRuns::Record *records = reinterpret_cast<StoredRuns::Record *>(batch.arena());
    uint32_t window = 0, written = 0;
    while (window < end) {
        prefetch(in + min(window + WINDOW + ROWS * threadIdx.x, end));
        find_exits(shared.exits, stream, window);
        __syncthreads();
        const unsigned entry = find_entry(shared.exits);
        const uint32_t stop = entry < WINDOW ? min(window + (entry | (WARP - 1)) + 1, end) : 0;
        Yield own = {};
        uint32_t at = window + entry;
        while (at < stop) {
            const Sequence sequence = stream.read(at);
            own.add(sequence.literals + sequence.match,
                    (sequence.literals > 0) + (sequence.match > 0));
            at = sequence.next;
        }
        if (entry < WINDOW && shared.exits.from_row[entry] == WINDOW)
            shared.next_window = at;
        const PrefixSum<uint64_t> sum = block_prefix_sum(shared.collective, own.packed);
        const Yield before = {sum.before}, total = {sum.total};
        const uint32_t next = shared.next_window;
        if (next > end || total.bytes() > size - written)
            return false;
        const bool sound = store_runs(records + before.runs(), stream, window + entry, stop,
                                      written + before.bytes(), size);
        if (__syncthreads_or(!sound) ||
            !expand_runs(shared.tile, StoredRuns{records, written}, total.runs(), written,
                         written + total.bytes(), in, out))
            return false;
        window = next;
        written += total.bytes();
    }
    return written == size;
}

} // namespace lz77::bytewise
