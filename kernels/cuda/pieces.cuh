/* Storing the elements of a chunk that a piece wants (kernels/codecs/batch.h). */
#pragma once

#include "kernels/codecs/batch.h"
#include "kernels/cuda/octets.cuh"

/* Where element number `index` of the chunk goes. `along` is set to its place in the piece's row,
 * which may be outside. Returns false if its row is not wanted. */
__device__ inline bool find_row(const int64_t *stride, const compressed_piece_t &piece,
                                unsigned index, int64_t &row, unsigned &along)
{
    constexpr int LAST = COMPRESSED_RANK - 1;
    along = index % piece.chunk[LAST];
    index /= piece.chunk[LAST];
    row = piece.target;
    for (int axis = LAST - 1; axis >= 0; axis--) {
        const unsigned step = index % piece.chunk[axis] - piece.start[axis];
        if (step >= piece.count[axis])
            return false;
        index /= piece.chunk[axis];
        row += step * stride[axis];
    }
    return true;
}

template <typename T> __device__ void store_octet(T *target, const Octet<T> &octet)
{
    if (holds_octets(target)) {
        *reinterpret_cast<Octet<T> *>(target) = octet;
        return;
    }
#pragma unroll
    for (unsigned i = 0; i < 8; i++)
        target[i] = octet.element[i];
}

/* Stores those that are wanted of `count` elements from number `index` on. */
template <typename T>
__device__ __noinline__ void place(T *box, const int64_t *stride, const compressed_piece_t &piece,
                                   unsigned index, Octet<T> octet, unsigned count)
{
    constexpr int LAST = COMPRESSED_RANK - 1;
    int64_t row;
    unsigned along;
    bool is_wanted = find_row(stride, piece, index, row, along);
    if (is_wanted && count == 8 && stride[LAST] == 1 && along >= piece.start[LAST] &&
        along + 8 <= piece.start[LAST] + piece.count[LAST])
        return store_octet(box + row + (along - piece.start[LAST]), octet);
#pragma unroll 1
    for (unsigned i = 0; i < count; i++, along++) {
        if (along == piece.chunk[LAST])
            is_wanted = find_row(stride, piece, index + i, row, along);
        if (is_wanted && along - piece.start[LAST] < piece.count[LAST])
            box[row + (along - piece.start[LAST]) * stride[LAST]] = octet.element[i];
    }
}
