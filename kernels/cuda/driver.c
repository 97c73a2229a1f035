#include "kernels/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/array.h"

cuda_driver_t cuda_driver;
static short_string_t problem; /* empty if all functions were found */

static void refuse_after_fork(void)
{
    problem = format_short("CUDA cannot be used in a fork of a process that has used it; "
                           "start the process with 'spawn'");
}

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        problem = format_short("there is no NVIDIA driver");
        return;
    }
#define LOAD(name)                                              \
    if (!(*(void **)&cuda_driver.name = dlsym(library, #name))) \
        problem = format_short("the NVIDIA driver lacks %s", #name);
    DRIVER_FUNCTIONS(LOAD)
    *(void **)&cuda_driver.cuCtxGetId = dlsym(library, "cuCtxGetId");
    *(void **)&cuda_driver.cuCtxRecordEvent = dlsym(library, "cuCtxRecordEvent");
    if (pthread_atfork(NULL, NULL, refuse_after_fork) != 0)
        diag_fatal("out of memory");
}

status_t cuda_driver_load(diag_t *diag)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (pthread_once(&once, load_driver) != 0)
        return FAIL(diag, "cannot load the NVIDIA driver");
    return *problem.chars ? FAIL(diag, "%s", problem.chars) : STATUS_OK;
}

status_t cuda_driver_status(CUresult result, const char *call, diag_t *diag)
{
    const char *cause = NULL;
    if (result == CUDA_SUCCESS)
        return STATUS_OK;
    if (cuda_driver.cuGetErrorString(result, &cause) != CUDA_SUCCESS)
        cause = "unknown error";
    return FAIL(diag, "%.*s failed: %s", (int)strcspn(call, "("), call, cause);
}
