/* CUDA C++ to machine code, through NVRTC and the disk cache. This needs no GPU. */
#pragma once

#include "kernels/device/cache.h"
#include "kernels/device/device.h"

enum { ARCHITECTURE_WITHOUT_DEVICE = 90 }; /* for compiling only to find errors */

/* `architecture` is the compute capability times ten, and `option` one more for NVRTC, or NULL.
 * Code is `cacheable` if it depends on `source` alone. Free its bytes. */
status_t compile_source(const char *source, int architecture, const char *option, bool cacheable,
                        blob_t *code, diag_t *diag);

/* Fails where there is no NVRTC. */
status_t compile_check(diag_t *diag);

/* "NVRTC 13.0", or "no NVRTC" where it cannot be loaded. */
short_string_t compile_version(void);
