/* Decoding bitshuffle-LZ4: one warp expands one block in shared memory, transposes its bits, and
 * stores the wanted elements. */
#include "kernels/cuda/codecs.h"
#include "kernels/cuda/lz4_block.cuh"
#include "kernels/cuda/pieces.cuh"

namespace
{

constexpr unsigned MOST_WARPS = 4;

/* Transposes the 8 x 8 bits that each of the four bytes of eight words makes. */
__device__ void transpose_bits_of_four(uint32_t (&rows)[8])
{
#pragma unroll
    for (unsigned apart = 1; apart < 8; apart *= 2) {
        /* The lower bits of each pair to swap: 0x55555555, 0x33333333, then 0x0F0F0F0F. */
        const uint32_t low = UINT32_MAX / ((1U << apart) + 1);
#pragma unroll
        for (unsigned i = 0; i < 8; i++) {
            if (i & apart)
                continue;
            const uint32_t a = rows[i], b = rows[i + apart];
            rows[i] = (a & low) | (b << apart & ~low);
            rows[i + apart] = (a >> apart & low) | (b & ~low);
        }
    }
}

/* As `unshuffle`, for four columns from a multiple of 4 on, in a third of the instructions. */
template <typename T>
__device__ void unshuffle_four(Octet<T> *octets, const uint8_t *planes, unsigned plane_bytes,
                               unsigned column)
{
    uint32_t bytes[sizeof(Octet<T>)]; /* each holds that byte of all four octets */
#pragma unroll
    for (unsigned byte = 0; byte < sizeof(T); byte++) {
        uint32_t rows[8];
#pragma unroll
        for (unsigned bit = 0; bit < 8; bit++)
            rows[bit] = *reinterpret_cast<const uint32_t *>(
                planes + (8 * byte + bit) * plane_bytes + column);
        transpose_bits_of_four(rows);
#pragma unroll
        for (unsigned i = 0; i < 8; i++)
            bytes[i * sizeof(T) + byte] = rows[i];
    }
    struct alignas(Octet<T>) Words {
        uint32_t word[sizeof(Octet<T>) / 4];
    };
#pragma unroll
    for (unsigned k = 0; k < 4; k++) {
        const unsigned pair = k / 2 ? 0x7362 : 0x5140, half = k % 2 ? 0x7632 : 0x5410;
        Words octet;
#pragma unroll
        for (unsigned i = 0; i < sizeof(Octet<T>); i += 4)
            octet.word[i / 4] = __byte_perm(__byte_perm(bytes[i], bytes[i + 1], pair),
                                            __byte_perm(bytes[i + 2], bytes[i + 3], pair), half);
        reinterpret_cast<Words *>(octets)[k] = octet;
    }
}

template <typename T>
__device__ void unshuffle_run(T *target, const uint8_t *planes, unsigned plane_bytes, unsigned lane)
{
    if (holds_octets(target) && plane_bytes % 4 == 0) {
        for (unsigned column = 4 * lane; column < plane_bytes; column += 4 * WARP)
            unshuffle_four(reinterpret_cast<Octet<T> *>(target) + column, planes, plane_bytes,
                           column);
        return;
    }
    for (unsigned column = lane; column < plane_bytes; column += WARP)
        store_octet(target + 8 * column, unshuffle<T>(planes, plane_bytes, column));
}

template <typename T>
__global__ void __launch_bounds__(MOST_WARPS *WARP)
    decode(const __grid_constant__ compressed_layout_t layout, const uint8_t *compressed, T *box,
           int32_t *status)
{
    extern __shared__ uint4 shared[];
    const unsigned lane = threadIdx.x, capacity = buffer_bytes(layout.block_bytes);
    const int64_t index = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
    if (index >= layout.block_count)
        return;
    const compressed_block_t block =
        reinterpret_cast<const compressed_block_t *>(compressed + layout.blocks_offset)[index];
    const compressed_piece_t *piece =
        reinterpret_cast<const compressed_piece_t *>(compressed) + block.piece;
    if (block.count < 8) {
        Octet<T> octet = {};
        if (lane < block.count) {
            memcpy(&octet, compressed + block.offset + lane * sizeof(T), sizeof(T));
            place(box, layout.stride, *piece, block.first + lane, octet, 1);
        }
        return;
    }

    uint8_t *buffer = reinterpret_cast<uint8_t *>(shared) + threadIdx.y * capacity;
    const unsigned size = block.count * sizeof(T), plane_bytes = block.count / 8;
    bool valid = is_possible_length(block.stored, size);
    if (valid) {
        const unsigned in = stage(buffer, capacity, compressed + block.offset, block.stored, lane);
        valid = decode_lz4(buffer, in, in + block.stored, size, lane);
    }
    if (!valid) {
        atomicMax(status, DEVICE_BAD_BLOCK);
        return;
    }
    __syncwarp();

    const int64_t into_run = int64_t{block.first} - piece->run_first;
    if (into_run >= 0 && into_run + block.count <= piece->run_count)
        return unshuffle_run(box + piece->target + into_run, buffer, plane_bytes, lane);
    for (unsigned column = lane; column < plane_bytes; column += WARP)
        place(box, layout.stride, *piece, block.first + 8 * column,
              unshuffle<T>(buffer, plane_bytes, column), 8);
}

template <typename T> cudaError_t launch(cudaStream_t stream, const decode_request_t *request)
{
    constexpr unsigned SHARED_LIMIT = 48 << 10;
    const compressed_layout_t &layout = request->layout;
    const unsigned capacity = buffer_bytes(layout.block_bytes);
    const unsigned warps = min(MOST_WARPS, SHARED_LIMIT / capacity);
    const unsigned blocks = (layout.block_count + warps - 1) / warps;
    decode<T><<<blocks, dim3(WARP, warps), warps * capacity, stream>>>(
        layout, static_cast<const uint8_t *>(request->compressed), static_cast<T *>(request->box),
        request->status);
    return cudaGetLastError();
}

} // namespace

cudaError_t cuda_decode_bitshuffle_lz4(cudaStream_t stream, const decode_request_t *request)
{
    return with_element_type(request->layout.element_size, [&](auto element) {
        return launch<decltype(element)>(stream, request);
    });
}

int cuda_least_capability(void)
{
    /* nvcc lists the architectures in ascending order, 750 for 7.5. */
    const int architectures[] = {__CUDA_ARCH_LIST__};
    return architectures[0] / 10;
}
