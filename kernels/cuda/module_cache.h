/* Generated programs stay loaded from one run of a process to the next, because the driver keeps
 * some memory for every cuModuleLoadData, even after cuModuleUnload. They have no state of their
 * own, so runs may share them. Both functions need the context to be current. */
#pragma once

#include "kernels/cuda/driver.h"
#include "kernels/device/cache.h"

status_t module_cache_acquire(const blob_t *code, CUmodule *module, diag_t *diag);
status_t module_cache_release(CUmodule module, diag_t *diag);
