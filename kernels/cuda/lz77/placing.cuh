/* The last step: each thread unshuffles eight elements of an expanded chunk, and stores those that
 * the piece wants. */
#pragma once

#include "kernels/cuda/lz77/batch.cuh"
#include "kernels/cuda/pieces.cuh"

namespace lz77
{

template <typename T>
__device__ Octet<T> unshuffled_octet(const chunk_scheme_t &scheme, const uint8_t *chunk,
                                     uint32_t index)
{
    const uint32_t size = scheme.expanded_bytes, block_bytes = scheme.shuffled_bytes;
    if (scheme.shuffle == SHUFFLE_NONE)
        return reinterpret_cast<const Octet<T> *>(chunk)[index / 8];
    const uint32_t start = index * uint32_t{sizeof(T)} / block_bytes * block_bytes;
    const uint32_t elements = min(size - start, block_bytes) / sizeof(T);
    const uint32_t inside = index - start / sizeof(T);
    if (scheme.shuffle == SHUFFLE_BITS) {
        /* Of a block that is no multiple of 8, bitshuffle leaves the tail as it is, and Blosc all.
         */
        if (inside + 8 > elements || (scheme.framing == FRAMING_BLOSC && elements % 8 != 0))
            return reinterpret_cast<const Octet<T> *>(chunk)[index / 8];
        return unshuffle<T>(chunk + start, elements / 8, inside / 8);
    }
    Octet<T> octet = {};
#pragma unroll
    for (unsigned byte = 0; byte < sizeof(T); byte++) {
        const uint64_t plane = load_little64(chunk + start + byte * elements + inside);
#pragma unroll
        for (unsigned i = 0; i < 8; i++)
            octet.element[i] |= T(T(plane >> 8 * i & 255) << 8 * byte);
    }
    return octet;
}

/* The same number of thread blocks for each piece. */
template <typename T> struct PlaceElements {
    struct Shared {
    };
    static constexpr unsigned BLOCK = THREADS < 256 ? THREADS : 256;

    __device__ static void run(const Batch &batch, Shared &)
    {
        const unsigned parts = gridDim.x / unsigned(batch.layout.block_count);
        const unsigned number = blockIdx.x / parts,
                       thread = blockIdx.x % parts * BLOCK + threadIdx.x;
        const compressed_piece_t &piece =
            reinterpret_cast<const compressed_piece_t *>(batch.compressed)[number];
        const uint8_t *chunk = batch.scratch + batch.entry(number).chunk * batch.work.chunk_stride;
        uint32_t first = 0, last = 0;
        for (int axis = 0; axis < COMPRESSED_RANK; axis++) {
            first = first * piece.chunk[axis] + piece.start[axis];
            last = last * piece.chunk[axis] + piece.start[axis] + piece.count[axis] - 1;
        }
        T *box = static_cast<T *>(batch.box), *run = box + piece.target;
        const bool is_run = piece.run_count > 0;
        for (uint32_t index = first / 8 * 8 + 8 * thread; index <= last;
             index += 8 * parts * BLOCK) {
            const Octet<T> octet = unshuffled_octet<T>(batch.layout.scheme, chunk, index);
            if (is_run && index >= first && index + 7 <= last)
                store_octet(run + (index - first), octet);
            else
                place(box, batch.layout.stride, piece, index, octet, min(last + 1 - index, 8U));
        }
    }
};

} // namespace lz77
