/* The encoders. Each fills the buffer of every segment, and sets its size, which is never 0. */
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/encode_chunk.cuh"

cudaError_t encode_bitshuffle_lz4(cudaStream_t stream, const encoding_t &encoding, const void *box,
                                  const EncodingScratch &scratch);
cudaError_t encode_shuffle_deflate(cudaStream_t stream, const encoding_t &encoding, const void *box,
                                   const EncodingScratch &scratch);
