/* The Huffman codes of a deflate block (RFC 1951), and the header that describes them. */
#pragma once

#include "kernels/cuda/lz77/batch.cuh"
#include "kernels/cuda/zlib_format.cuh"

namespace lz77::inflate
{

constexpr unsigned LONGEST_CODE = 15, END_OF_BLOCK = 256, INVALID_SYMBOL = 511;
constexpr unsigned LITERAL_SYMBOLS = 288, DISTANCE_SYMBOLS = 32;

/* A table's entry. In a word, the compiler would load each member by itself. */
struct Entry {
    static constexpr uint32_t IS_LENGTH = 1 << 12, IS_END = 1 << 13, IS_INVALID = 1 << 14;
    uint32_t word; /* 0 where the code is longer than the table's index */

    __device__ static Entry make(unsigned code_bits, unsigned extra_bits, unsigned base,
                                 uint32_t flags)
    {
        return {base << 16 | flags | code_bits << 8 | (code_bits + extra_bits)};
    }
    __device__ unsigned bits() const
    {
        return word & 31;
    }
    __device__ unsigned value(uint32_t stream) const
    {
        return (word >> 16) + (low_bits(stream, bits()) >> (word >> 8 & 15));
    }
};

struct Literals {
    static constexpr unsigned SYMBOLS = LITERAL_SYMBOLS, TABLE_BITS = 11;
    __device__ static Entry entry(unsigned symbol, unsigned bits)
    {
        if (symbol < END_OF_BLOCK)
            return Entry::make(bits, 0, symbol, 0);
        if (symbol == END_OF_BLOCK || symbol > 285)
            return Entry::make(bits, 0, 0, symbol > 285 ? Entry::IS_INVALID : Entry::IS_END);
        if (symbol == 285)
            return Entry::make(bits, 0, 258, Entry::IS_LENGTH);
        const unsigned i = symbol - 257, extra = i < 4 ? 0 : i / 4 - 1;
        return Entry::make(bits, extra, 3 + (i < 4 ? i : (4 + i % 4) << extra), Entry::IS_LENGTH);
    }
};

struct Distances {
    static constexpr unsigned SYMBOLS = DISTANCE_SYMBOLS, TABLE_BITS = 9;
    __device__ static Entry entry(unsigned symbol, unsigned bits)
    {
        if (symbol > 29)
            return Entry::make(bits, 0, 0, Entry::IS_INVALID);
        const unsigned extra = symbol < 2 ? 0 : symbol / 2 - 1;
        return Entry::make(bits, extra, 1 + (symbol < 2 ? symbol : (2 + symbol % 2) << extra), 0);
    }
};

/* The code in which the header gives the lengths of the other two. */
struct CodeLengths {
    static constexpr unsigned SYMBOLS = LENGTH_CODE_SYMBOLS, TABLE_BITS = 7;
    __device__ static Entry entry(unsigned symbol, unsigned bits)
    {
        return Entry::make(bits, 0, symbol, 0);
    }
};

/* A canonical code. With all codes padded to 15 bits, those of up to n bits lie below limit[n], and
 * there are count[n] of them. */
template <typename Alphabet> struct Code {
    static constexpr unsigned SYMBOLS = Alphabet::SYMBOLS, TABLE_BITS = Alphabet::TABLE_BITS;
    static constexpr unsigned SORTING_JOBS = SYMBOLS + LONGEST_CODE;
    Entry table[1 << TABLE_BITS];
    uint32_t limit[LONGEST_CODE + 1];
    uint16_t count[LONGEST_CODE + 1], sorted[SYMBOLS];

    /* A rank sort by length and then symbol. The last jobs rank the end of each length instead. */
    __device__ void sort(const uint8_t *lengths, unsigned job)
    {
        const unsigned length = job < SYMBOLS ? lengths[job] : job - SYMBOLS + 1;
        unsigned rank = 0, space = 0;
#pragma unroll 4
        for (unsigned other = 0; other < SYMBOLS && length > 0; other++) {
            const unsigned its = lengths[other];
            if (its > 0 && (its < length || (its == length && other < job))) {
                rank++;
                space += 1U << LONGEST_CODE >> its;
            }
        }
        if (job >= SYMBOLS) {
            count[length] = rank;
            limit[length] = space;
        } else if (length > 0) {
            sorted[rank] = job;
        }
    }

    __device__ bool is_complete() const
    {
        return limit[LONGEST_CODE] == 1U << LONGEST_CODE;
    }

    /* As zlib has it: a code may also have no symbol, or a single one of one bit. */
    __device__ bool is_allowed() const
    {
        return is_complete() || (count[LONGEST_CODE] <= 1 && count[LONGEST_CODE] == count[1]);
    }

    __device__ Entry search(uint32_t stream, unsigned shortest, unsigned longest) const
    {
        const uint32_t code = __brev(stream) >> (32 - LONGEST_CODE);
#pragma unroll 1
        for (unsigned bits = shortest; bits <= longest; bits++)
            if (code < limit[bits]) {
                const unsigned from_last = (limit[bits] - 1 - code) >> (LONGEST_CODE - bits);
                return Alphabet::entry(sorted[count[bits] - 1 - from_last], bits);
            }
        return longest < LONGEST_CODE ? Entry{0} : Alphabet::entry(INVALID_SYMBOL, 1);
    }

    __device__ void fill_table()
    {
        for (unsigned i = threadIdx.x; i < 1U << TABLE_BITS; i += THREADS)
            table[i] = search(i, 1, TABLE_BITS);
    }

    __device__ Entry look_up(uint32_t stream) const
    {
        const Entry entry = table[low_bits(stream, TABLE_BITS)];
        return entry.word ? entry : search(stream, TABLE_BITS + 1, LONGEST_CODE);
    }
};

struct Codes {
    Code<Literals> literals;
    Code<Distances> distances;
    Code<CodeLengths> code_lengths;
    uint8_t lengths[LITERAL_SYMBOLS + DISTANCE_SYMBOLS], lengths_of_lengths[LENGTH_CODE_SYMBOLS];
    uint32_t header_end; /* 0 if it is damaged */
};

/* The 32 bits from `bit` on. */
__device__ inline uint32_t peek(const uint32_t *words, unsigned bit)
{
    return __funnelshift_r(words[bit / 32], words[bit / 32 + 1], bit);
}

/* A header has at most 14 + 19 * 3 + 316 * 7 bits; a repeat takes fewer than its lengths would. */
constexpr unsigned HEADER_WORDS = 80;

/* By one thread, into zeroed lengths. Returns the bit behind them, or 0. */
__device__ inline unsigned read_lengths(Codes &codes, const uint32_t *words, unsigned bit,
                                        unsigned literals, unsigned distances)
{
    unsigned length = 0;
    for (unsigned i = 0; i < literals + distances;) {
        const uint32_t stream = peek(words, bit);
        const Entry entry = codes.code_lengths.table[low_bits(stream, CodeLengths::TABLE_BITS)];
        const unsigned symbol = entry.word >> 16;
        unsigned repeats = 1;
        bit += entry.bits();
        if (symbol < 16) {
            length = symbol;
        } else {
            const unsigned extra = symbol == 18 ? 7 : symbol - 14;
            repeats = (symbol == 18 ? 11 : 3) + low_bits(stream >> entry.bits(), extra);
            bit += extra;
            length = symbol == 16 ? length : 0;
            if ((symbol == 16 && i == 0) || i + repeats > literals + distances)
                return 0;
        }
        for (unsigned j = i; length > 0 && j < i + repeats; j++)
            codes.lengths[j < literals ? j : j - literals + LITERAL_SYMBOLS] = length;
        i += repeats;
    }
    return bit;
}

/* Returns the bit behind the header, or 0. */
__device__ inline unsigned read_dynamic_header(Codes &codes, const uint32_t *words, unsigned bit)
{
    const uint32_t counts = peek(words, bit);
    const unsigned literals = 257 + (counts & 31), distances = 1 + (counts >> 5 & 31);
    const unsigned given = 4 + (counts >> 10 & 15), i = threadIdx.x;
    bit += 14;
    if (i < LENGTH_CODE_SYMBOLS)
        codes.lengths_of_lengths[length_code_symbol(i)] =
            i < given ? peek(words, bit + 3 * i) & 7 : 0;
    for (unsigned symbol = i; symbol < sizeof codes.lengths; symbol += THREADS)
        codes.lengths[symbol] = 0;
    __syncthreads();
    if (i < codes.code_lengths.SORTING_JOBS)
        codes.code_lengths.sort(codes.lengths_of_lengths, i);
    __syncthreads();
    if (literals > 286 || distances > 30 || !codes.code_lengths.is_complete())
        return 0;
    codes.code_lengths.fill_table();
    __syncthreads();
    if (i == 0)
        codes.header_end = read_lengths(codes, words, bit + 3 * given, literals, distances);
    __syncthreads();
    return codes.header_end;
}

__device__ inline void set_fixed_lengths(Codes &codes)
{
    for (unsigned symbol = threadIdx.x; symbol < sizeof codes.lengths; symbol += THREADS) {
        const bool is_long = symbol >= 144 && symbol < 256,
                   is_short = symbol >= 256 && symbol < 280;
        codes.lengths[symbol] = symbol < LITERAL_SYMBOLS ? 8 + is_long - is_short : 5;
    }
    __syncthreads();
}

/* From the lengths. The tables are ready after the next barrier. */
__device__ inline bool build_codes(Codes &codes)
{
    constexpr unsigned FIRST = Code<Literals>::SORTING_JOBS, SECOND = Code<Distances>::SORTING_JOBS;
    for (unsigned job = threadIdx.x; job < FIRST + SECOND; job += THREADS) {
        if (job < FIRST)
            codes.literals.sort(codes.lengths, job);
        else
            codes.distances.sort(codes.lengths + LITERAL_SYMBOLS, job - FIRST);
    }
    __syncthreads();
    if (!codes.literals.is_allowed() || !codes.distances.is_allowed())
        return false;
    codes.literals.fill_table();
    codes.distances.fill_table();
    return true;
}

} // namespace lz77::inflate
