/* The kernels of kernels/cuda/lz77 on the host. */
#pragma once

#include "kernels/codecs/batch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* For one thread at a time. `variant` chooses the order in which the GPU's threads run, and whether
 * it has little shared memory. */
void emulated_decode(const decode_request_t *request, unsigned variant);

#ifdef __cplusplus
}
#endif
