/* The formats whose tokens are whole bytes: LZ4, BloscLZ and LZF. */
#pragma once

#include "kernels/cuda/lz77/batch.cuh"
#include "kernels/cuda/octets.cuh"

namespace lz77::bytewise
{

/* Literals and then a match; either may be empty. */
struct Sequence {
    uint32_t literals_at, literals, match, distance;
    uint32_t next; /* beyond the stream's end if the sequence is damaged */
};

struct Stream {
    static constexpr uint32_t NOWHERE = 1U << 30;
    const uint8_t *in;
    uint32_t end;
    lz77_format_t format;

    /* Adds bytes up to the first that is not 255. It gives up at `limit`. */
    __device__ uint32_t extend(uint32_t &at, uint32_t length, uint32_t limit) const
    {
        for (unsigned byte = 255; byte == 255; length += byte) {
            if (at >= end || length >= limit) {
                at = NOWHERE;
                break;
            }
            byte = in[at++];
        }
        return length;
    }

    /* The token has both lengths. The last sequence has no match. */
    __device__ Sequence read_lz4(uint32_t at, uint32_t limit) const
    {
        const unsigned token = in[at++];
        const uint32_t literals = token >> 4 == 15 ? extend(at, 15, limit) : token >> 4;
        const uint32_t literals_at = at;
        at += literals;
        if (at >= end)
            return {literals_at, literals, 0, 0, at};
        const uint32_t distance = in[at] | in[at + 1] << 8;
        at += 2;
        const uint32_t match = (token & 15) == 15 ? extend(at, 15, limit) : token & 15;
        return {literals_at, literals, match + LZ4_MIN_MATCH, distance, at < end ? at : NOWHERE};
    }

    /* The token has a match's length and the high bits of its distance, or 0 and a number of
     * literals. BloscLZ adds to LZF a mark in the first token, longer lengths and longer distances,
     * and ends with literals. */
    __device__ Sequence read_lzf(uint32_t at, uint32_t limit) const
    {
        constexpr uint32_t FAR = 8191;
        const bool is_blosclz = format == LZ77_BLOSCLZ;
        const unsigned low = in[at] & 31;
        uint32_t match = is_blosclz && at == 0 ? 0 : in[at] >> 5;
        at++;
        if (match == 0)
            return {at, low + 1, 0, 0, at + low + 1};
        if (match == 7)
            match = is_blosclz ? extend(at, match, limit) : match + in[at++];
        if (at >= end)
            return {0, 0, 0, 0, NOWHERE};
        uint32_t back = low << 8 | in[at++];
        if (is_blosclz && back == FAR) {
            back += in[at] << 8 | in[at + 1];
            at += 2;
        }
        return {0, 0, match + 2, back + 1, is_blosclz && at >= end ? NOWHERE : at};
    }

    __device__ Sequence read(uint32_t at, uint32_t limit = LZ77_MOST_EXPANDED) const
    {
        return format == LZ77_LZ4 ? read_lz4(at, limit) : read_lzf(at, limit);
    }

    __device__ bool allows_match(uint32_t begin, uint32_t stop, uint32_t size) const
    {
        return format != LZ77_LZ4 ||
               (begin + LZ4_NO_START <= size && stop + LZ4_LAST_LITERALS <= size);
    }
};

} // namespace lz77::bytewise
