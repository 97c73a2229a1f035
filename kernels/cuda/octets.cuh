/* What the encoder and the decoder share; kernels/codecs/bitshuffle.h describes the planes. */
#pragma once

#include "kernels/cuda/block.cuh"

/* LZ4's rules: no match starts in the last 12 bytes of a block, or reaches into the last 5. */
constexpr unsigned LZ4_MIN_MATCH = 4, LZ4_NO_START = 12, LZ4_LAST_LITERALS = 5;

/* Calls `use` with an unsigned integer of `size` bytes, which is 1, 2, 4 or 8. */
template <typename Use> auto with_element_type(int64_t size, Use use)
{
    if (size == 1)
        return use(uint8_t{});
    if (size == 2)
        return use(uint16_t{});
    return size == 4 ? use(uint32_t{}) : use(uint64_t{});
}

template <typename T> struct alignas(sizeof(T) == 1 ? 8 : 16) Octet {
    T element[8];
};

template <typename T> __device__ bool holds_octets(const T *address)
{
    return reinterpret_cast<uintptr_t>(address) % alignof(Octet<T>) == 0;
}

/* Transposes the 8 x 8 bits whose rows are the bytes of the two words. */
__device__ inline void transpose_bits(uint32_t (&rows)[2])
{
    for (uint32_t &half : rows) {
        uint32_t moved = (half ^ half >> 7) & 0x00AA00AA;
        half ^= moved ^ moved << 7;
        moved = (half ^ half >> 14) & 0x0000CCCC;
        half ^= moved ^ moved << 14;
    }
    const uint32_t moved = (rows[0] >> 4 ^ rows[1]) & 0x0F0F0F0F;
    rows[1] ^= moved;
    rows[0] ^= moved << 4;
}

/* The elements that byte `column` of every plane describes. */
template <typename T>
__device__ Octet<T> unshuffle(const uint8_t *planes, unsigned plane_bytes, unsigned column)
{
    Octet<T> octet = {};
#pragma unroll
    for (unsigned byte = 0; byte < sizeof(T); byte++) {
        uint32_t rows[2] = {};
#pragma unroll
        for (unsigned bit = 0; bit < 8; bit++)
            rows[bit / 4] |= uint32_t{planes[(8 * byte + bit) * plane_bytes + column]}
                             << bit % 4 * 8;
        transpose_bits(rows);
#pragma unroll
        for (unsigned i = 0; i < 8; i++)
            octet.element[i] |= T(T(rows[i / 4] >> i % 4 * 8 & 255) << 8 * byte);
    }
    return octet;
}

template <typename T>
__device__ void shuffle(uint8_t *planes, unsigned plane_bytes, unsigned column,
                        const Octet<T> &octet)
{
#pragma unroll
    for (unsigned byte = 0; byte < sizeof(T); byte++) {
        uint32_t rows[2] = {};
#pragma unroll
        for (unsigned i = 0; i < 8; i++)
            rows[i / 4] |= uint32_t(octet.element[i] >> 8 * byte & 255) << i % 4 * 8;
        transpose_bits(rows);
#pragma unroll
        for (unsigned bit = 0; bit < 8; bit++)
            planes[(8 * byte + bit) * plane_bytes + column] = rows[bit / 4] >> bit % 4 * 8;
    }
}
