/* Bitshuffle-LZ4 decoding on the GPU. */
#pragma once

#include <cuda_runtime_api.h>

#include "base/packed.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Raises *status to `bad_block` for a block that does not decode. */
cudaError_t cuda_unpack(cudaStream_t stream, const packed_layout_t *layout, const void *packed,
                        void *box, int32_t *status, int32_t bad_block);

#ifdef __cplusplus
}
#endif
