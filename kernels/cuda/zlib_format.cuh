/* What the deflate encoder and decoder share of RFC 1950 and 1951. */
#pragma once

#include "kernels/cuda/block.cuh"

constexpr unsigned ADLER_MODULUS = 65521, LENGTH_CODE_SYMBOLS = 19;

/* The symbol whose code length comes at this place in the header of a dynamic block. */
__device__ inline unsigned length_code_symbol(unsigned place)
{
    static constexpr uint8_t ORDER[LENGTH_CODE_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                           11, 4,  12, 3, 13, 2, 14, 1, 15};
    return ORDER[place];
}
