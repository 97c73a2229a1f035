#include <string.h>

#include "kernels/cpu/cpu.h"
#include "kernels/device.h"
#ifdef H5MILL_HAS_CUDA
#include "kernels/cuda/backend.h"
#endif

static const backend_t *const backends[] = {
#ifdef H5MILL_HAS_CUDA
    &cuda_backend,
#endif
    &cpu_backend,
    NULL,
};

const backend_t *backend_find(const char *name)
{
    const backend_t *const *backend = backends;
    while (*backend && strcmp((*backend)->name, name) != 0)
        backend++;
    return *backend;
}
