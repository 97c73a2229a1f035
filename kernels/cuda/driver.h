/* The functions of CUDA's driver. They are found at run time, so that the program starts where
 * there is none. */
#pragma once

#include <cuda.h>

#include "base/diag.h"

#define DRIVER_FUNCTIONS(X) \
    X(cuGetErrorString)     \
    X(cuCtxGetCurrent)      \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel)
#define AS_MEMBER(name) __typeof__(name) *name;
typedef struct {
    DRIVER_FUNCTIONS(AS_MEMBER)
    CUresult (*cuCtxGetId)(CUcontext, unsigned long long *); /* NULL before CUDA 12 */
    CUresult (*cuCtxRecordEvent)(CUcontext, CUevent);        /* NULL before CUDA 12.5 */
} cuda_driver_t;

/* Filled in once in a process, by the first call of cuda_driver_load. */
extern cuda_driver_t cuda_driver;
status_t cuda_driver_load(diag_t *diag);

status_t cuda_driver_status(CUresult result, const char *call, diag_t *diag);
#define DRIVER(call) cuda_driver_status(cuda_driver.call, #call, diag)
