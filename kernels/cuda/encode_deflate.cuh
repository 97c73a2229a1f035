/* HDF5's shuffle filter, and then a zlib stream (RFC 1950 and 1951).
 *
 * The shuffle puts byte k of every element into plane k. The planes differ in their statistics, so
 * each is cut into segments of its own. A segment becomes one deflate block that ends on a whole
 * byte, so the segments of a chunk are encoded at the same time and merely joined, as pigz does. */
#pragma once

#include "kernels/cuda/encode_chunk.cuh"
#include "kernels/cuda/encode_huffman.cuh"
#include "kernels/cuda/encode_lz77.cuh"
#include "kernels/cuda/zlib_format.cuh"

namespace deflate
{

constexpr unsigned SHUFFLING_THREADS = 256, SHUFFLED_BY_BLOCK = 16 * SHUFFLING_THREADS;
static_assert(MAX_DISTANCE + DEFLATE_SEGMENT_BYTES <= 1 << 16, "positions have 16 bits");

__host__ __device__ inline unsigned shuffling_blocks_per_chunk(const encoding_t &encoding)
{
    return (encoding.chunk_elements + SHUFFLED_BY_BLOCK - 1) / SHUFFLED_BY_BLOCK;
}

/* Also adds to the chunk's two sums for Adler-32, which start at zero: that of the bytes, and that
 * of each byte times its distance from the end. */
template <typename T>
__device__ void shuffle_bytes(const encoding_t &encoding, const T *box,
                              const EncodingScratch &scratch)
{
    const unsigned blocks = shuffling_blocks_per_chunk(encoding), index = blockIdx.x / blocks;
    const unsigned elements = encoding.chunk_elements, bytes = elements * sizeof(T);
    const unsigned first = blockIdx.x % blocks * SHUFFLED_BY_BLOCK;
    const unsigned end = min(first + SHUFFLED_BY_BLOCK, elements);
    const Chunk<T> chunk(encoding, box, index);
    uint8_t *shuffled = scratch.shuffled + uint64_t{index} * bytes;
    unsigned long long sum = 0, weighted = 0;
    for (unsigned i = first + threadIdx.x; i < end; i += SHUFFLING_THREADS) {
        const T element = chunk.element(encoding, i);
#pragma unroll
        for (unsigned k = 0; k < sizeof(T); k++) {
            const unsigned at = k * elements + i;
            const uint8_t byte = element >> 8 * k;
            shuffled[at] = byte;
            sum += byte;
            weighted += uint64_t{bytes - at} * byte;
        }
    }
    sum = warp_sum(sum);
    weighted = warp_sum(weighted) % ADLER_MODULUS;
    if (threadIdx.x % WARP == 0) {
        atomicAdd(&scratch.adler_sums[2 * index], sum);
        atomicAdd(&scratch.adler_sums[2 * index + 1], weighted);
    }
}

struct Bits {
    uint64_t value;
    unsigned count;

    __device__ Bits then(Bits next) const
    {
        return {value | next.value << count, count + next.count};
    }
};

/* Appends the bits of all lanes, which a prefix sum places. They meet in a ring of words in shared
 * memory, which starts as zeros. */
struct BitWriter {
    static constexpr unsigned RING_WORDS = 64;
    uint32_t *ring, *out;
    unsigned written = 0; /* bits */

    /* Up to 48 bits of each lane. */
    __device__ void put(Bits bits)
    {
        const unsigned end = written + warp_inclusive_sum(bits.count), at = end - bits.count;
        const uint32_t low = bits.value << at % 32;
        const uint64_t high = bits.value >> (32 - at % 32);
        const uint32_t parts[] = {low, uint32_t(high), uint32_t(high >> 32)};
#pragma unroll
        for (unsigned i = 0; i < 3; i++)
            if (parts[i])
                atomicOr(&ring[(at / 32 + i) % RING_WORDS], parts[i]);
        const unsigned first_word = written / 32;
        written = __shfl_sync(ALL_LANES, end, WARP - 1);
        __syncwarp();
        for (unsigned word = first_word + threadIdx.x; word < written / 32; word += WARP) {
            out[word] = ring[word % RING_WORDS];
            ring[word % RING_WORDS] = 0;
        }
        __syncwarp();
    }

    __device__ void put_once(Bits bits)
    {
        put(threadIdx.x == 0 ? bits : Bits{});
    }

    __device__ void pad_to(unsigned multiple)
    {
        put_once({0, -written % multiple});
    }
};

__device__ inline Bits bits_of(const Codes &codes, Symbol symbol)
{
    return Bits{codes.bits[symbol.index], codes.length[symbol.index]}.then(
        {symbol.extra, extra_bits(symbol.index)});
}

/* Its last three fields, and then 3 bits for each symbol of the code lengths' alphabet. */
constexpr unsigned MOST_HEADER_BITS = 5 + 5 + 4 + 3 * (SYMBOLS - FIRST_CODE_LENGTH);

__device__ inline void write_header(BitWriter &writer, const Codes &codes, bool is_final)
{
    constexpr unsigned DYNAMIC = 2;
    const unsigned lane = threadIdx.x;
    const unsigned length =
        lane < LENGTH_CODE_SYMBOLS ? codes.length[FIRST_CODE_LENGTH + length_code_symbol(lane)] : 0;
    const unsigned lengths = WARP - __clz(__ballot_sync(ALL_LANES, length || lane < 4));
    writer.put_once(Bits{is_final, 1}
                        .then({DYNAMIC, 2})
                        .then({codes.literal_codes - FIRST_LENGTH, 5})
                        .then({codes.distance_codes - 1, 5})
                        .then({lengths - 4, 4}));
    writer.put({length, lane < lengths ? 3U : 0});
    for (unsigned i = lane; i - lane < codes.header_symbols; i += WARP)
        writer.put(i < codes.header_symbols ? bits_of(codes, codes.header[i]) : Bits{});
}

/* Each lane takes two tokens. No two distances are neighbours, so they fit into 48 bits. */
__device__ inline void write_tokens(BitWriter &writer, const Codes &codes, const uint16_t *tokens,
                                    unsigned count)
{
    for (unsigned first = 0; first < count; first += 2 * WARP) {
        Bits bits = {};
#pragma unroll
        for (unsigned k = 0; k < 2; k++)
            if (const unsigned i = first + 2 * threadIdx.x + k; i < count)
                bits = bits.then(bits_of(codes, symbol_of(tokens[i])));
        writer.put(bits);
    }
    writer.put_once(bits_of(codes, {END_OF_BLOCK, 0}));
}

__device__ inline void write_stored(BitWriter &writer, const uint8_t *bytes, unsigned size,
                                    bool is_final)
{
    writer.put_once({is_final, 3});
    writer.pad_to(8);
    writer.put_once({size | ~size << 16, 32});
    for (unsigned first = 0; first < size; first += 6 * WARP) {
        const unsigned at = min(first + 6 * threadIdx.x, size), bits = 8 * min(size - at, 6U);
        writer.put({load_unaligned(bytes + at).low & ((uint64_t{1} << bits) - 1), bits});
    }
}

__device__ inline void write_adler32(BitWriter &writer, const unsigned long long *sums,
                                     unsigned bytes)
{
    const uint32_t checksum =
        (bytes + sums[1]) % ADLER_MODULUS << 16 | (1 + sums[0]) % ADLER_MODULUS;
    writer.pad_to(8);
    writer.put(threadIdx.x < 4 ? Bits{checksum >> (24 - 8 * threadIdx.x) & 255, 8} : Bits{});
}

/* In shared memory. */
struct Workspace {
    uint32_t counts[SYMBOLS], ring[BitWriter::RING_WORDS];
    union {
        Matcher matcher;
        Codes codes;
    };
};

/* Returns the bytes written to `out`. */
__device__ inline unsigned encode_segment(Workspace &shared, const encoding_t &encoding,
                                          const EncodingScratch &scratch, unsigned index,
                                          uint32_t *out)
{
    constexpr unsigned ZLIB_HEADER = 0x0178; /* a window of 32 KiB, and the fastest level */
    const unsigned per_chunk = encoding.segments_per_chunk, elements = encoding.chunk_elements;
    const unsigned per_plane = per_chunk / unsigned(encoding.element_size);
    const unsigned chunk = index / per_chunk, number = index % per_chunk;
    const auto start_of = [&](uint64_t segment) -> unsigned {
        return segment * elements / per_plane;
    };
    const unsigned start = start_of(number), size = start_of(number + 1) - start;
    const unsigned chunk_bytes = start_of(per_chunk), history = min(start, MAX_DISTANCE);
    const uint8_t *bytes = scratch.shuffled + uint64_t{chunk} * chunk_bytes + start;
    uint16_t *tokens = scratch.tokens + blockIdx.x * encoding.tokens_per_warp;
    const bool is_final = number == per_chunk - 1;

    for (unsigned i = threadIdx.x; i < SYMBOLS; i += WARP)
        shared.counts[i] = 0;
    __syncwarp();
    const unsigned count =
        tokenize(shared.matcher, {bytes - history, history, history + size}, tokens, shared.counts);
    const unsigned bits = build_codes(shared.codes, shared.counts) + MOST_HEADER_BITS;

    BitWriter writer = {shared.ring, out};
    if (number == 0)
        writer.put_once({ZLIB_HEADER, 16});
    if (bits / 8 + 1 >= size) {
        write_stored(writer, bytes, size, is_final);
    } else {
        write_header(writer, shared.codes, is_final);
        write_tokens(writer, shared.codes, tokens, count);
        if (!is_final) /* an empty stored block ends on a whole byte */
            write_stored(writer, bytes, 0, false);
    }
    if (is_final)
        write_adler32(writer, scratch.adler_sums + 2 * chunk, chunk_bytes);
    const unsigned stored = writer.written / 8;
    writer.pad_to(32);
    return stored;
}

/* For `encoding.warps` blocks of one warp. */
__device__ inline void encode_segments(Workspace &shared, const encoding_t &encoding,
                                       const EncodingScratch &scratch)
{
    for (unsigned i = threadIdx.x; i < BitWriter::RING_WORDS; i += WARP)
        shared.ring[i] = 0;
    for (unsigned index = blockIdx.x; index < encoding.chunks * encoding.segments_per_chunk;
         index += gridDim.x) {
        uint8_t *buffer = scratch.buffers + index * encoding.segment_capacity;
        const unsigned size =
            encode_segment(shared, encoding, scratch, index, reinterpret_cast<uint32_t *>(buffer));
        if (threadIdx.x == 0)
            scratch.sizes[index] = size;
    }
}

} // namespace deflate
