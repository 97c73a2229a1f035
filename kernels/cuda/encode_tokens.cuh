/* What deflate's LZ77 stage hands to its Huffman stage (RFC 1951, section 3.2.5). */
#pragma once

#include "kernels/cuda/block.cuh"

namespace deflate
{

constexpr unsigned MIN_MATCH = 3, MAX_MATCH = 258, MAX_DISTANCE = 32768;

/* The three alphabets, numbered as one: literals and lengths, distances, and code lengths. */
constexpr unsigned END_OF_BLOCK = 256, FIRST_LENGTH = 257, FIRST_DISTANCE = 286;
constexpr unsigned FIRST_CODE_LENGTH = FIRST_DISTANCE + 30, SYMBOLS = FIRST_CODE_LENGTH + 19;
constexpr unsigned REPEAT = FIRST_CODE_LENGTH + 16, FEW_ZEROS = REPEAT + 1, MANY_ZEROS = REPEAT + 2;

struct Symbol {
    unsigned index, extra; /* the value of its extra bits */
};

__device__ inline unsigned extra_bits(unsigned symbol)
{
    if (symbol < FIRST_LENGTH + 8 || symbol == FIRST_DISTANCE - 1)
        return 0;
    if (symbol < FIRST_DISTANCE)
        return (symbol - FIRST_LENGTH) / 4 - 1;
    if (symbol < FIRST_CODE_LENGTH)
        return max((symbol - FIRST_DISTANCE) / 2, 1U) - 1;
    if (symbol < REPEAT)
        return 0;
    return symbol == MANY_ZEROS ? 7 : symbol - REPEAT + 2;
}

__device__ inline unsigned distance_extra_bits(unsigned distance)
{
    return 30 - __clz((distance - 1) | 2);
}

/* A token has 16 bits. A literal is one, and a match is two: its length and its distance. */
constexpr unsigned LENGTH_TOKEN = 1 << 9, DISTANCE_TOKEN = 1 << 15;

__device__ inline unsigned length_token(unsigned length)
{
    return LENGTH_TOKEN | (length - MIN_MATCH);
}

__device__ inline unsigned distance_token(unsigned distance)
{
    return DISTANCE_TOKEN | (distance - 1);
}

__device__ inline Symbol symbol_of(unsigned token)
{
    if (token & DISTANCE_TOKEN) {
        const unsigned value = token - DISTANCE_TOKEN, bits = distance_extra_bits(value + 1);
        return {FIRST_DISTANCE + 2 * bits + (value >> bits), value & ((1U << bits) - 1)};
    }
    if (token == length_token(MAX_MATCH))
        return {FIRST_DISTANCE - 1, 0};
    if (token & LENGTH_TOKEN) {
        const unsigned value = token - LENGTH_TOKEN, bits = 29 - __clz(value | 4);
        return {FIRST_LENGTH + 4 * bits + (value >> bits), value & ((1U << bits) - 1)};
    }
    return {token, 0};
}

template <typename T> __device__ T warp_sum(T value)
{
    return __shfl_sync(ALL_LANES, warp_inclusive_sum(value), WARP - 1);
}

} // namespace deflate
