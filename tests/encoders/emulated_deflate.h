#pragma once

#include "kernels/codecs/encoding.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs the GPU's encoder on the host, and fills `host` as download_encoded does. `order` permutes
 * the lanes. */
void emulate_deflate(const encoding_t *encoding, const void *box, unsigned order, uint8_t *host);

#ifdef __cplusplus
}
#endif
