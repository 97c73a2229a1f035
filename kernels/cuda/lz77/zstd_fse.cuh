/* Finite state entropy as zstd has it, by one thread: reading a distribution, making its table, and
 * reading bits backwards. */
#pragma once

#include "kernels/cuda/lz77/zstd_frames.cuh"

namespace lz77::zstd
{

/* Reads from the end of a range to its beginning, and on into rubbish; `left` then goes below 0. */
struct BackwardBits {
    const uint32_t *words;
    uint32_t high, low, ahead; /* the next bits, and words[index] which follows them */
    int count, index, skew_bits;

    /* The last byte has a 1 in front of the first bit. */
    __device__ bool open(const uint8_t *in, Range range)
    {
        if (range.begin >= range.end || in[range.end - 1] == 0)
            return false;
        words = reinterpret_cast<const uint32_t *>(in) + range.begin / 4;
        skew_bits = range.begin % 4 * 8;
        const int bits =
            skew_bits + 8 * (range.end - 1 - range.begin) + highest_bit(in[range.end - 1]);
        count = bits % 32;
        high = __funnelshift_r(0, words[bits / 32], count);
        low = 0;
        index = bits / 32 - 1;
        ahead = words[max(index, 0)];
        return true;
    }

    /* Afterwards 32 bits may be taken. */
    __device__ void refill()
    {
        if (count < 32) {
            high |= ahead >> count;
            low = __funnelshift_r(0, ahead, count);
            count += 32;
            ahead = words[max(--index, 0)];
        }
    }

    __device__ void prefetch_ahead() const
    {
        prefetch(words + max(index - 32, 0));
    }

    __device__ uint32_t take(unsigned bits)
    {
        const uint32_t value = __funnelshift_lc(high, 0, bits);
        high = __funnelshift_lc(low, high, bits);
        low = __funnelshift_lc(0, low, bits);
        count -= bits;
        return value;
    }

    __device__ int left() const
    {
        return 32 * (index + 1) + count - skew_bits;
    }
};

/* Reads the probabilities of symbols 0 to `symbols` - 1, where -1 stands for "less than 1". With no
 * `counts` it only finds their end. Returns the log2 of their sum, or 0 if they are damaged. */
__device__ inline unsigned read_distribution(const uint8_t *in, Range &range, int16_t *counts,
                                             unsigned symbols, unsigned largest_log)
{
    const unsigned log = 5 + (in[range.begin] & 15);
    if (log > largest_log)
        return 0;
    for (unsigned symbol = 0; counts && symbol < symbols; symbol++)
        counts[symbol] = 0;
    uint32_t bit = 4, left = 1U << log;
    bool after_zero = false;
    for (unsigned symbol = 0; left > 0;) {
        if (symbol >= symbols || range.begin + bit / 8 >= range.end)
            return 0;
        const uint32_t bits = load_little32(in + range.begin + bit / 8) >> bit % 8;
        if (after_zero) {
            symbol += bits & 3;
            after_zero = (bits & 3) == 3;
            bit += 2;
            continue;
        }
        /* A truncated binary code for the values from 0 to left + 1. */
        const unsigned width = highest_bit(left + 1), short_codes = (2U << width) - 2 - left;
        unsigned value = low_bits(bits, width);
        bit += width;
        if (value >= short_codes) {
            value += bits >> width & 1 ? (1U << width) - short_codes : 0;
            bit++;
        }
        if (counts)
            counts[symbol] = int16_t(value - 1);
        symbol++;
        left -= value ? value - 1 : 1;
        after_zero = value == 1;
    }
    range.begin += (bit + 7) / 8;
    return range.begin <= range.end ? log : 0;
}

/* An entry has a state's symbol, and above that a number from the symbol's probability up to twice
 * that. Shifting bits into the number until it reaches the table's size gives the next state. */
constexpr unsigned SYMBOL_BITS = 6;

/* It uses up the counts. */
__device__ inline void build_table(uint16_t *table, int16_t *counts, unsigned symbols, unsigned log)
{
    const unsigned size = 1U << log, step = size / 2 + size / 8 + 3;
    unsigned usable = size, state = 0;
    for (unsigned symbol = 0; symbol < symbols; symbol++)
        if (counts[symbol] < 0)
            table[--usable] = symbol;
    for (unsigned symbol = 0; symbol < symbols; symbol++) {
        const int count = counts[symbol];
        for (int i = 0; i < count; i++) {
            table[state] = symbol;
            do
                state = (state + step) & (size - 1);
            while (state >= usable);
        }
        counts[symbol] = count < 0 ? 1 : count;
    }
    for (state = 0; state < size; state++)
        table[state] |= counts[table[state]]++ << SYMBOL_BITS;
}

struct State {
    const uint16_t *table;
    unsigned log, entry;

    __device__ void start(BackwardBits &bits)
    {
        entry = table[bits.take(log)];
    }
    __device__ unsigned symbol() const
    {
        return low_bits(entry, SYMBOL_BITS);
    }
    __device__ void advance(BackwardBits &bits)
    {
        const unsigned number = entry >> SYMBOL_BITS, missing = log - highest_bit(number);
        entry = table[(number << missing) + bits.take(missing) - (1U << log)];
    }
};

} // namespace lz77::zstd
