/* Where the encoders find their elements and their scratch space. */
#pragma once

#include "kernels/codecs/encoding.h"
#include "kernels/cuda/octets.cuh"

struct EncodingScratch {
    int64_t *sizes;   /* of each segment, and room for one more */
    uint8_t *buffers; /* `segment_capacity` bytes for each segment */
    /* For deflate alone. */
    unsigned long long *adler_sums; /* two for each chunk */
    uint8_t *shuffled;
    uint16_t *tokens;

    EncodingScratch(const encoding_t &encoding, uint8_t *scratch)
        : sizes(reinterpret_cast<int64_t *>(scratch)), buffers(scratch + encoding.buffers_offset),
          adler_sums(reinterpret_cast<unsigned long long *>(scratch + encoding.sums_offset)),
          shuffled(scratch + encoding.shuffled_offset),
          tokens(reinterpret_cast<uint16_t *>(scratch + encoding.tokens_offset))
    {
    }
};

/* One chunk of the box. */
template <typename T> struct Chunk {
    const T *first;
    int64_t inside[COMPRESSED_RANK]; /* how much of each axis lies in the box */
    bool dense = true;

    __device__ Chunk(const encoding_t &encoding, const T *box, unsigned index) : first(box)
    {
        int64_t below = 1;
#pragma unroll
        for (int axis = COMPRESSED_RANK - 1; axis >= 0; axis--) {
            const unsigned extent = encoding.chunk[axis];
            const unsigned across = (encoding.count[axis] + extent - 1) / extent;
            const int64_t start = int64_t{index % across} * extent;
            index /= across;
            first += start * encoding.stride[axis];
            inside[axis] = encoding.count[axis] - start;
            dense &= inside[axis] >= extent && (extent == 1 || encoding.stride[axis] == below);
            below *= extent;
        }
    }

    /* What lies beyond the box's edge is padding. */
    __device__ T element(const encoding_t &encoding, unsigned index) const
    {
        if (dense)
            return first[index];
        int64_t offset = 0;
#pragma unroll
        for (int axis = COMPRESSED_RANK - 1; axis >= 0; axis--) {
            const unsigned extent = encoding.chunk[axis], along = index % extent;
            if (along >= inside[axis])
                return T(encoding.padding);
            index /= extent;
            offset += along * encoding.stride[axis];
        }
        return first[offset];
    }

    __device__ Octet<T> octet(const encoding_t &encoding, unsigned index) const
    {
        if (dense && holds_octets(first))
            return *reinterpret_cast<const Octet<T> *>(first + index);
        Octet<T> octet;
#pragma unroll
        for (unsigned i = 0; i < 8; i++)
            octet.element[i] = element(encoding, index + i);
        return octet;
    }
};
