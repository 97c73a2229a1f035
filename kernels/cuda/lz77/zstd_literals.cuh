/* The Huffman-coded literals of a zstd block. One thread reads the code, and one decodes each
 * stream. A table of all 11-bit values would leave shared memory for few blocks, so a code's length
 * is found by comparing it with the first code of each length. */
#pragma once

#include "kernels/cuda/lz77/zstd_fse.cuh"

namespace lz77::zstd
{

constexpr unsigned LONGEST_CODE = 11, LITERAL_STREAMS = 4;

/* Longer codes are the smaller numbers. */
struct Huffman {
    uint16_t first_code[LONGEST_CODE + 1]; /* of each length, padded to 11 bits */
    int16_t first_index[LONGEST_CODE + 1]; /* into `sorted`, less that code without its padding */
    union {
        uint8_t sorted[256];
        struct {
            uint16_t table[64];
            int16_t counts[LONGEST_CODE + 1];
        } of_weights;
    };
    uint8_t weights[256];
    uint32_t description_end;
};

/* Two states take turns until the bits run out. Returns the number of weights, or 0. */
__device__ inline unsigned read_coded_weights(Huffman &code, const uint8_t *in, Range range)
{
    const unsigned log = read_distribution(in, range, code.of_weights.counts, LONGEST_CODE + 1, 6);
    BackwardBits bits;
    if (log == 0 || !bits.open(in, range))
        return 0;
    build_table(code.of_weights.table, code.of_weights.counts, LONGEST_CODE + 1, log);
    State state = {code.of_weights.table, log, 0}, other = state;
    bits.refill();
    state.start(bits);
    other.start(bits);
    unsigned count = 0;
    while (bits.left() >= 0 && count < 254) {
        code.weights[count++] = state.symbol();
        bits.refill();
        state.advance(bits);
        const unsigned entry = state.entry;
        state.entry = other.entry;
        other.entry = entry;
    }
    code.weights[count] = state.symbol();
    return count > 0 && bits.left() < 0 ? count + 1 : 0;
}

/* A symbol of weight w has 2^(w - 1) shares of the code space, and the last one fills that up. */
__device__ inline bool read_huffman(Huffman &code, const uint8_t *in, Range range)
{
    const unsigned header = in[range.begin++];
    unsigned count = header - 127;
    code.description_end = range.begin + (header < 128 ? header : (count + 1) / 2);
    if (code.description_end > range.end)
        return false;
    if (header < 128)
        count = read_coded_weights(code, in, {range.begin, code.description_end});
    for (unsigned i = 0; header >= 128 && i < count; i++)
        code.weights[i] = in[range.begin + i / 2] >> (i % 2 ? 0 : 4) & 15;
    uint32_t shares = 0;
    for (unsigned i = 0; i < count; i++)
        shares += 1U << code.weights[i] >> 1;
    const unsigned longest = highest_bit(shares) + 1;
    if (shares == 0 || longest > LONGEST_CODE || __popc((1U << longest) - shares) != 1)
        return false;
    code.weights[count++] = highest_bit((1U << longest) - shares) + 1;

    /* A counting sort, which fills each length's part of `sorted` from its end. */
    for (int16_t &index : code.first_index)
        index = 0;
    for (unsigned i = 0; i < count; i++)
        if (code.weights[i] > 0)
            code.first_index[longest + 1 - code.weights[i]]++;
    if (code.first_index[longest] == 0)
        return false;
    for (unsigned bits = LONGEST_CODE, next = 0, symbols = 0; bits > 0; bits--) {
        code.first_code[bits] = next;
        next += code.first_index[bits] << (LONGEST_CODE - bits);
        code.first_index[bits] = symbols += code.first_index[bits];
    }
    for (unsigned i = count; i-- > 0;)
        if (code.weights[i] > 0)
            code.sorted[--code.first_index[longest + 1 - code.weights[i]]] = i;
    for (unsigned bits = 1; bits <= LONGEST_CODE; bits++)
        code.first_index[bits] -= code.first_code[bits] >> (LONGEST_CODE - bits);
    return true;
}

__device__ inline bool decode_stream(const Huffman &code, const uint8_t *in, Range range,
                                     uint8_t *out, uint32_t count)
{
    BackwardBits bits;
    if (!bits.open(in, range))
        return false;
    /* Two to a word. Subtracting a code leaves a half's top bit set if the code is smaller. */
    constexpr unsigned PAIRS = LONGEST_CODE / 2;
    uint32_t limits[PAIRS];
#pragma unroll
    for (unsigned i = 0; i < PAIRS; i++)
        limits[i] = 0x7FFF7FFFU + code.first_code[2 * i + 1] + (code.first_code[2 * i + 2] << 16);
    const auto next = [&]() -> uint32_t {
        const uint32_t both = (bits.high >> (32 - LONGEST_CODE)) * 0x10001;
        uint32_t smaller = 0;
#pragma unroll
        for (unsigned i = 0; i < PAIRS; i++)
            smaller |= ((limits[i] - both) & 0x80008000) >> i;
        const unsigned length = 1 + __popc(smaller);
        return code.sorted[code.first_index[length] + int(bits.take(length))];
    };
    const uint8_t *end = out + count;
    while (out < end) {
        bits.refill();
        *out++ = next();
        for (; reinterpret_cast<uintptr_t>(out) % 4 == 0 && out + 4 <= end; out += 4) {
            bits.prefetch_ahead();
            uint32_t word = 0;
#pragma unroll
            for (unsigned i = 0; i < 4; i++) {
                if (i % 2 == 0)
                    bits.refill();
                word |= next() << 8 * i;
            }
            *reinterpret_cast<uint32_t *>(out) = word;
        }
    }
    return bits.left() == 0;
}

/* Of four streams, three have their sizes in front, and a quarter of the literals, rounded up. */
__device__ inline bool decode_literals(const Huffman &code, const Block &block, unsigned stream,
                                       const uint8_t *in, uint8_t *out)
{
    Range range = block.literals;
    uint32_t first = 0, count = block.literal_count;
    if (block.literals_type == COMPRESSED)
        range.begin = code.description_end;
    if (block.has_four_streams) {
        const uint64_t sizes = load_little64(in + range.begin);
        range.begin += 6;
        for (unsigned i = 0; i < stream; i++)
            range.begin += uint16_t(sizes >> 16 * i);
        const uint32_t quarter = (count + 3) / 4;
        const bool is_last = stream == LITERAL_STREAMS - 1;
        range.end = is_last ? range.end : range.begin + uint16_t(sizes >> 16 * stream);
        if (count < 6 || range.end > block.literals.end)
            return false;
        first = stream * quarter;
        count = is_last ? count - first : quarter;
    } else if (stream > 0) {
        return true;
    }
    return count + first > 0 && decode_stream(code, in, range, out + first, count);
}

} // namespace lz77::zstd
