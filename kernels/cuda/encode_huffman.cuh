/* The Huffman codes of one dynamic deflate block (RFC 1951, section 3.2.7), by a block of one warp.
 */
#pragma once

#include "kernels/cuda/encode_tokens.cuh"

namespace deflate
{

constexpr unsigned MAX_CODE_BITS = 15, MAX_CODE_LENGTH_BITS = 7;

/* In shared memory. */
struct Codes {
    uint16_t bits[SYMBOLS]; /* reversed, as the stream has them */
    uint8_t length[SYMBOLS];

    /* The header lists this many lengths of the first two alphabets, run-length encoded. */
    unsigned literal_codes, distance_codes, header_symbols;
    Symbol header[FIRST_CODE_LENGTH];

    /* The tree that is being built. Its leaves come first, by rising weight. */
    uint16_t symbol_of_leaf[FIRST_DISTANCE], parent[2 * FIRST_DISTANCE];
    uint32_t weight[2 * FIRST_DISTANCE];
};

/* The symbols from `first` to before `end`. */
struct Alphabet {
    unsigned first, end;
};

/* A rank sort of the symbols that occur. Returns their number. */
__device__ inline unsigned sort_leaves(Codes &codes, const uint32_t *counts, Alphabet alphabet)
{
    unsigned leaves = 0;
    for (unsigned symbol = alphabet.first + threadIdx.x; symbol < alphabet.end; symbol += WARP) {
        const unsigned count = counts[symbol];
        codes.length[symbol] = 0;
        if (count == 0)
            continue;
        unsigned rank = 0;
        for (unsigned other = alphabet.first; other < alphabet.end; other++)
            rank += counts[other] && counts[other] < count + (other < symbol);
        codes.symbol_of_leaf[rank] = symbol;
        leaves++;
    }
    __syncwarp();
    return warp_sum(leaves);
}

/* Huffman's algorithm with two queues: inner nodes arise in the order of their weights. */
__device__ inline void join_leaves(Codes &codes, unsigned leaves)
{
    unsigned leaf = 0, inner = leaves;
    for (unsigned node = leaves; node < 2 * leaves - 1; node++) {
        uint32_t weight = 0;
        for (unsigned i = 0; i < 2; i++) {
            const bool takes_leaf =
                leaf < leaves && (inner == node || codes.weight[leaf] <= codes.weight[inner]);
            const unsigned child = takes_leaf ? leaf++ : inner++;
            codes.parent[child] = node;
            weight += codes.weight[child];
        }
        codes.weight[node] = weight;
    }
}

/* While the tree is too deep, the rarest symbols count as more frequent than they are. */
__device__ inline void choose_lengths(Codes &codes, const uint32_t *counts, Alphabet alphabet,
                                      unsigned most_bits)
{
    const unsigned lane = threadIdx.x, leaves = sort_leaves(codes, counts, alphabet);
    for (unsigned least_weight = 1;; least_weight *= 2) {
        for (unsigned leaf = lane; leaf < leaves; leaf += WARP)
            codes.weight[leaf] = max(counts[codes.symbol_of_leaf[leaf]], least_weight);
        __syncwarp();
        if (lane == 0)
            join_leaves(codes, leaves);
        __syncwarp();
        bool fits = true;
        for (unsigned leaf = lane; leaf < leaves; leaf += WARP) {
            unsigned depth = 0;
            for (unsigned node = leaf; node != 2 * leaves - 2; node = codes.parent[node])
                depth++;
            codes.length[codes.symbol_of_leaf[leaf]] = depth;
            fits &= depth <= most_bits;
        }
        __syncwarp();
        if (__all_sync(ALL_LANES, fits))
            return;
    }
}

/* At least two symbols must occur. A canonical code, as a binary fraction, is the sum of 2^-length
 * over the codes before it, in the order of length and then of symbol. */
__device__ inline void build_code(Codes &codes, const uint32_t *counts, Alphabet alphabet,
                                  unsigned most_bits)
{
    choose_lengths(codes, counts, alphabet, most_bits);
    for (unsigned symbol = alphabet.first + threadIdx.x; symbol < alphabet.end; symbol += WARP) {
        const unsigned length = codes.length[symbol];
        uint32_t fraction = 0;
        for (unsigned other = alphabet.first; length && other < alphabet.end; other++)
            if (codes.length[other] && codes.length[other] < length + (other < symbol))
                fraction += 1U << (32 - codes.length[other]);
        codes.bits[symbol] = __brev(fraction);
    }
    __syncwarp();
}

__device__ inline unsigned codes_in_use(const Codes &codes, Alphabet alphabet)
{
    while (codes.length[alphabet.end - 1] == 0)
        alphabet.end--;
    return alphabet.end - alphabet.first;
}

/* For one lane. */
__device__ inline void list_lengths(Codes &codes, uint32_t *counts)
{
    const unsigned literals = codes.literal_codes = codes_in_use(codes, {0, FIRST_DISTANCE});
    codes.distance_codes = codes_in_use(codes, {FIRST_DISTANCE, FIRST_CODE_LENGTH});
    const auto length_at = [&](unsigned i) -> unsigned {
        return codes.length[i < literals ? i : i - literals + FIRST_DISTANCE];
    };
    const unsigned total = literals + codes.distance_codes;
    unsigned listed = 0;
    for (unsigned i = 0, run; i < total; i += run) {
        const unsigned length = length_at(i), longest = min(length ? 6U : 138U, total - i);
        for (run = 1; run < longest && length_at(i + run) == length;)
            run++;
        Symbol symbol = {FIRST_CODE_LENGTH + length, 0};
        if (length == 0 && run >= 11)
            symbol = {MANY_ZEROS, run - 11};
        else if (length == 0 && run >= 3)
            symbol = {FEW_ZEROS, run - 3};
        else if (run >= 3 && i > 0 && length_at(i - 1) == length)
            symbol = {REPEAT, run - 3};
        else
            run = 1;
        codes.header[listed++] = symbol;
        counts[symbol.index]++;
    }
    codes.header_symbols = listed;
}

/* Builds all three codes. Returns at least the bits of all symbols, the header's among them. */
__device__ inline unsigned build_codes(Codes &codes, uint32_t *counts)
{
    const unsigned lane = threadIdx.x;
    const bool occurs = FIRST_DISTANCE + lane < FIRST_CODE_LENGTH && counts[FIRST_DISTANCE + lane];
    /* Some decoders refuse a code of fewer than two symbols. */
    if (__popc(__ballot_sync(ALL_LANES, occurs)) < 2 && lane < 2 && !occurs)
        counts[FIRST_DISTANCE + lane] = 1;
    if (lane == 0)
        counts[END_OF_BLOCK] = 1;
    __syncwarp();
    build_code(codes, counts, {0, FIRST_DISTANCE}, MAX_CODE_BITS);
    build_code(codes, counts, {FIRST_DISTANCE, FIRST_CODE_LENGTH}, MAX_CODE_BITS);
    if (lane == 0)
        list_lengths(codes, counts);
    __syncwarp();
    build_code(codes, counts, {FIRST_CODE_LENGTH, SYMBOLS}, MAX_CODE_LENGTH_BITS);
    unsigned bits = 0;
    for (unsigned symbol = lane; symbol < SYMBOLS; symbol += WARP)
        bits += counts[symbol] * (codes.length[symbol] + extra_bits(symbol));
    return warp_sum(bits);
}

} // namespace deflate
