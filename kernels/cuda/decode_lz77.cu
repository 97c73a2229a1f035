/* Launching the kernels of kernels/cuda/lz77. */
#include <algorithm>

#include "kernels/cuda/codecs.h"
#include "kernels/cuda/lz77/kernels.cuh"

namespace
{

/* 1,024 threads on a multiprocessor leave each 64 registers. */
template <typename Kernel>
__global__ void __launch_bounds__(Kernel::BLOCK, Kernel::BLOCK > WARP ? 1024 / Kernel::BLOCK : 1)
    run(const __grid_constant__ lz77::Batch batch)
{
    extern __shared__ uint4 shared[];
    Kernel::run(batch, *reinterpret_cast<typename Kernel::Shared *>(shared));
}

} // namespace

cudaError_t cuda_decode_lz77(cudaStream_t stream, const decode_request_t *request)
{
    int device = 0, most_shared = 0;
    cudaError_t error = cudaGetDevice(&device);
    if (error == cudaSuccess)
        error =
            cudaDeviceGetAttribute(&most_shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    if (error != cudaSuccess)
        return error;
    const lz77::Batch batch = lz77::make_batch(*request, most_shared);
    const bool launched = lz77::decode_batch(batch, [&](auto kernel, int64_t blocks) {
        using Kernel = decltype(kernel);
        const int bytes = std::min(int{sizeof(typename Kernel::Shared)}, most_shared);
        error =
            cudaFuncSetAttribute(run<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
        if (error == cudaSuccess) {
            run<Kernel><<<unsigned(blocks), Kernel::BLOCK, bytes, stream>>>(batch);
            error = cudaGetLastError();
        }
        return error == cudaSuccess;
    });
    return launched || error != cudaSuccess ? error : cudaErrorInvalidValue;
}
