/* The codecs on the GPU. */
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/codecs/encoding.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The lowest compute capability that these kernels were compiled for, 75 for 7.5. */
int cuda_least_capability(void);

cudaError_t cuda_decode_bitshuffle_lz4(cudaStream_t stream, const decode_request_t *request);
cudaError_t cuda_decode_lz77(cudaStream_t stream, const decode_request_t *request);

/* `host` is pinned memory, by the address that the device has for it. */
cudaError_t cuda_encode(cudaStream_t stream, const encoding_t *encoding, const void *box,
                        void *scratch, void *host);

#ifdef __cplusplus
}
#endif
