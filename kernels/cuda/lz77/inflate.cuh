/* One thread block parses a zlib stream (RFC 1950 and 1951), a window of one deflate block at a
 * time. Each thread decodes a segment of the window, from a guess at its first token. Huffman codes
 * synchronise themselves, so it has usually met the true tokens by the segment's end. Then each
 * starts again where the thread before it ended, until no start changes. Every round settles at
 * least one more thread, so a code that never synchronises is only slow. */
#pragma once

#include "kernels/cuda/lz77/checksums.cuh"
#include "kernels/cuda/lz77/inflate_codes.cuh"
#include "kernels/cuda/lz77/runs.cuh"

namespace lz77::inflate
{

/* Of a segment. They are odd, so that the threads start in different banks. */
constexpr unsigned FEWEST_WORDS = 3, MOST_WORDS = 15;
constexpr unsigned MOST_RUNS = 64 * THREADS;
static_assert(MOST_RUNS * sizeof(StoredRuns::Record) <= ZLIB_ARENA_BYTES);

struct Segment {
    uint32_t exit; /* the bit behind its last token */
    uint32_t stop; /* Entry::IS_END or IS_INVALID, if that is where it ended */
};

struct Shared {
    union {
        uint32_t words[THREADS * MOST_WORDS + 4];
        Tile tile;
    };
    Codes codes;
    uint32_t exits[THREADS];
    Segment last_segment; /* of a window, and all that the window yields */
    Yield yield;
    Collective collective;
};

/* Bits count from the aligned word in which the stream begins. */
struct Stream {
    const uint32_t *words;
    uint32_t bit, end_bit;
    uint8_t *out;
    uint32_t written, size;

    __device__ const uint8_t *next_byte() const
    {
        return reinterpret_cast<const uint8_t *>(words) + (bit + 7) / 8;
    }
};

/* Copies words from the stream's present one on to shared memory, with zeros beyond its end. */
__device__ inline void stage(Shared &shared, const Stream &stream, unsigned count)
{
    const uint32_t first = stream.bit / 32;
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < count; i += THREADS)
        shared.words[i] = 32 * (first + i) < stream.end_bit ? stream.words[first + i] : 0;
    __syncthreads();
}

/* Calls `take` with the bytes and the head of each token that starts before `limit`. */
template <typename Take>
__device__ Segment walk(const Shared &shared, uint32_t bit, uint32_t limit, Take take)
{
    while (bit < limit) {
        uint32_t bits = peek(shared.words, bit);
        Entry entry = shared.codes.literals.look_up(bits);
        uint32_t bytes = 1, head = HEAD_BYTE | entry.word >> 16;
        bit += entry.bits();
        if (entry.word & Entry::IS_LENGTH) {
            bytes = entry.value(bits);
            bits = peek(shared.words, bit);
            entry = shared.codes.distances.look_up(bits);
            head = HEAD_MATCH | entry.value(bits);
            bit += entry.bits();
        }
        if (const uint32_t stop = entry.word & (Entry::IS_END | Entry::IS_INVALID))
            return {bit, stop};
        take(bytes, head);
    }
    return {bit, 0};
}

/* Finds the true first bit of each thread up to the block's end, and what it yields. Returns the
 * number of those threads. Behind them lie other blocks, whose starts need not settle. */
__device__ inline unsigned synchronise(Shared &shared, uint32_t &entry, uint32_t limit,
                                       Segment &segment, Yield &yield)
{
    constexpr uint32_t CHANGED = THREADS + 1;
    for (bool changed = true;;) {
        if (changed) {
            uint32_t bytes = 0, runs = 0;
            segment = walk(shared, entry, limit, [&](uint32_t more, uint32_t) {
                bytes += more;
                runs++;
            });
            yield = {};
            yield.add(bytes, runs);
            shared.exits[threadIdx.x] = segment.stop ? limit : segment.exit;
        }
        __syncthreads();
        const uint32_t better = threadIdx.x ? shared.exits[threadIdx.x - 1] : entry;
        changed = better != entry;
        entry = better;
        const uint32_t threads = segment.stop || threadIdx.x == THREADS - 1 ? threadIdx.x + 1 : 0;
        const uint32_t first = block_first_nonzero(shared.collective, changed ? CHANGED : threads);
        if (first != CHANGED)
            return first;
    }
}

/* Returns Entry::IS_END, IS_INVALID, or 0 if the block goes on. */
__device__ inline uint32_t decode_window(Shared &shared, Stream &stream, unsigned segment_words,
                                         StoredRuns::Record *records)
{
    stage(shared, stream, THREADS * segment_words + 4);
    const uint32_t origin = stream.bit / 32 * 32, left = stream.end_bit - origin;
    const uint32_t begin = 32 * segment_words * threadIdx.x;
    const uint32_t limit = min(begin + 32 * segment_words, left);
    uint32_t entry = threadIdx.x ? min(begin, left) : stream.bit - origin;
    Segment segment;
    Yield own;
    unsigned threads = synchronise(shared, entry, limit, segment, own);

    /* The window ends early if the arena might not hold another thread's runs. */
    const Yield before = {block_prefix_sum(shared.collective, own.packed).before};
    const Yield after = {before.packed + own.packed};
    const bool is_last = threadIdx.x + 1 == threads || after.runs() + 32 * MOST_WORDS > MOST_RUNS;
    threads = block_first_nonzero(shared.collective, is_last ? threadIdx.x + 1 : 0);
    if (threadIdx.x < threads) {
        uint32_t position = stream.written + before.bytes();
        StoredRuns::Record *record = records + before.runs();
        walk(shared, entry, limit, [&](uint32_t bytes, uint32_t head) {
            *record++ = {position += bytes, head};
        });
    }
    if (threadIdx.x + 1 == threads) {
        shared.last_segment = segment;
        shared.yield = after;
    }
    __syncthreads();
    const uint32_t stop = shared.last_segment.stop, begun = stream.written;
    stream.bit = origin + shared.last_segment.exit;
    stream.written += shared.yield.bytes();
    if (stream.bit >= stream.end_bit || stream.written > stream.size ||
        !expand_runs(shared.tile, StoredRuns{records, begun}, shared.yield.runs(), begun,
                     stream.written, stream.out, stream.out))
        return Entry::IS_INVALID;
    return stop;
}

/* The best window is a little longer than the block, and blocks resemble the one before. */
__device__ inline unsigned words_of_segment(uint32_t block_bits)
{
    return min(max((block_bits + block_bits / 16) / (32 * THREADS) + 1, FEWEST_WORDS) | 1,
               MOST_WORDS);
}

__device__ inline bool copy_stored_block(Stream &stream)
{
    const uint8_t *header = stream.next_byte();
    const uint32_t lengths = load_little32(header), bytes = lengths & 0xFFFF;
    stream.bit = (stream.bit + 7) / 8 * 8 + 32 + 8 * bytes;
    if ((bytes ^ lengths >> 16) != 0xFFFF || stream.bit > stream.end_bit ||
        bytes > stream.size - stream.written)
        return false;
    copy_bytes(stream.out + stream.written, header + 4, bytes);
    stream.written += bytes;
    return true;
}

__device__ inline bool read_codes(Shared &shared, Stream &stream, bool is_fixed)
{
    if (is_fixed) {
        set_fixed_lengths(shared.codes);
        return build_codes(shared.codes);
    }
    stage(shared, stream, HEADER_WORDS);
    const unsigned end = read_dynamic_header(shared.codes, shared.words, stream.bit % 32);
    stream.bit = stream.bit / 32 * 32 + end;
    return end > 0 && stream.bit < stream.end_bit && build_codes(shared.codes);
}

__device__ inline bool decode(Shared &shared, const Batch &batch, const uint8_t *in,
                              uint32_t stored, uint8_t *out, uint32_t size)
{
    enum { STORED, FIXED, DYNAMIC };
    constexpr unsigned DEFLATE = 8, NEEDS_DICTIONARY = 0x20, ADLER_BITS = 32;
    const unsigned skew = reinterpret_cast<uintptr_t>(in) % 4, header = load_big32(in) >> 16;
    if (header % 31 != 0 || (header >> 8 & 0x8F) != DEFLATE || header & NEEDS_DICTIONARY)
        return false;
    Stream stream = {reinterpret_cast<const uint32_t *>(in - skew),
                     8 * (skew + 2),
                     8 * (skew + stored),
                     out,
                     0,
                     size};
    uint32_t expected_bits = 8 * stored;
    for (bool is_last = false; !is_last;) {
        if (stream.bit + ADLER_BITS > stream.end_bit)
            return false;
        const uint32_t bits = peek(stream.words, stream.bit), type = bits >> 1 & 3;
        is_last = bits & 1;
        stream.bit += 3;
        if (type == STORED) {
            if (!copy_stored_block(stream))
                return false;
            continue;
        }
        if (type > DYNAMIC || !read_codes(shared, stream, type == FIXED))
            return false;
        const uint32_t first_bit = stream.bit;
        uint32_t stop = 0;
        while (stop == 0) {
            expected_bits = max(expected_bits, 2 * (stream.bit - first_bit));
            stop = decode_window(shared, stream,
                                 words_of_segment(min(expected_bits, stream.end_bit - stream.bit)),
                                 reinterpret_cast<StoredRuns::Record *>(batch.arena()));
        }
        if (stop == Entry::IS_INVALID)
            return false;
        expected_bits = stream.bit - first_bit;
    }
    __syncthreads();
    return stream.written == size && stream.bit + ADLER_BITS <= stream.end_bit &&
           adler32(shared.collective, out, size) == load_big32(stream.next_byte());
}

} // namespace lz77::inflate
