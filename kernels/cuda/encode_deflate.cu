#include "kernels/cuda/encode.cuh"
#include "kernels/cuda/encode_deflate.cuh"

namespace
{

template <typename T>
__global__ void __launch_bounds__(deflate::SHUFFLING_THREADS)
    shuffle_chunks(const __grid_constant__ encoding_t encoding, const T *box,
                   const EncodingScratch scratch)
{
    deflate::shuffle_bytes(encoding, box, scratch);
}

__global__ void __launch_bounds__(WARP)
    deflate_chunks(const __grid_constant__ encoding_t encoding, const EncodingScratch scratch)
{
    __shared__ deflate::Workspace shared;
    deflate::encode_segments(shared, encoding, scratch);
}

} // namespace

cudaError_t encode_shuffle_deflate(cudaStream_t stream, const encoding_t &encoding, const void *box,
                                   const EncodingScratch &scratch)
{
    if (const cudaError_t error = cudaMemsetAsync(
            scratch.adler_sums, 0, 2 * encoding.chunks * sizeof *scratch.adler_sums, stream))
        return error;
    const unsigned blocks = encoding.chunks * deflate::shuffling_blocks_per_chunk(encoding);
    with_element_type(encoding.element_size, [&](auto element) {
        const auto *elements = static_cast<const decltype(element) *>(box);
        shuffle_chunks<<<blocks, deflate::SHUFFLING_THREADS, 0, stream>>>(encoding, elements,
                                                                          scratch);
    });
    if (const cudaError_t error = cudaGetLastError())
        return error;
    deflate_chunks<<<encoding.warps, WARP, 0, stream>>>(encoding, scratch);
    return cudaGetLastError();
}
