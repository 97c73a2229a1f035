/* Collective operations of a one-dimensional thread block of whole warps. All its threads must call
 * them. CUB has these too, but only code that is built from intrinsics also runs on the host, under
 * tests/support/cuda_on_host.h. */
#pragma once

#include <stdint.h>

constexpr unsigned WARP = 32, ALL_LANES = ~0U;

/* In shared memory. Each operation ends with a barrier, after which this is free again. */
struct Collective {
    uint64_t of_warp[WARP];
};

template <typename T> __device__ T warp_inclusive_sum(T value)
{
#pragma unroll
    for (unsigned apart = 1; apart < WARP; apart *= 2) {
        const T below = __shfl_up_sync(ALL_LANES, value, apart);
        value += threadIdx.x % WARP >= apart ? below : 0;
    }
    return value;
}

template <typename T> struct PrefixSum {
    T before, total;
};

template <typename T> __device__ PrefixSum<T> block_prefix_sum(Collective &shared, T value)
{
    const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const T inclusive = warp_inclusive_sum(value);
    if (lane == WARP - 1)
        shared.of_warp[warp] = inclusive;
    __syncthreads();
    const T of_warp = lane < blockDim.x / WARP ? T(shared.of_warp[lane]) : 0;
    const T up_to_warp = warp_inclusive_sum(of_warp);
    const PrefixSum<T> sum = {__shfl_sync(ALL_LANES, up_to_warp - of_warp, warp) + inclusive -
                                  value,
                              __shfl_sync(ALL_LANES, up_to_warp, WARP - 1)};
    __syncthreads();
    return sum;
}

__device__ inline uint32_t warp_first_nonzero(uint32_t value)
{
    return __shfl_sync(ALL_LANES, value, __ffs(__ballot_sync(ALL_LANES, value != 0)) - 1);
}

/* The value of the first thread whose value is not 0, or else 0. */
__device__ inline uint32_t block_first_nonzero(Collective &shared, uint32_t value)
{
    const unsigned lane = threadIdx.x % WARP;
    value = warp_first_nonzero(value);
    if (lane == 0)
        shared.of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = warp_first_nonzero(lane < blockDim.x / WARP ? uint32_t(shared.of_warp[lane]) : 0);
    __syncthreads();
    return value;
}
