#include "kernels/cuda/toolkit.h"

#include <cuda_runtime_api.h>
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/mem.h"
#include "base/text.h"
#include "kernels/device/library_search.h"

#if CUDART_VERSION >= 13000
#define ADVICE "install the CUDA Toolkit 13, or with pip 'h5mill[cuda]'"
#elif CUDART_VERSION >= 12000
#define ADVICE "install the CUDA Toolkit 12, or with pip 'h5mill[cuda12]'"
#else
#define ADVICE "install the CUDA Toolkit 11.8"
#endif

/* NVIDIA's wheels come first: PyTorch and CuPy take the same files, and get whichever library of
 * that name is already loaded. Returns NULL if only the loader could find it. */
static char *find_library(const char *name)
{
    const char *const wheels[] = {"cu13", "cuda_nvrtc", "cufft", "cublas", "cusolver"};
    char *path = NULL;
    for (int64_t i = 0; i < COUNT_OF(wheels) && !path; i++)
        path = library_in_packages(format_short("nvidia/%s/lib/%s", wheels[i], name).chars);
    if (!path)
        path = library_in_folders(H5MILL_CUDA_LIBRARIES, name);
    if (!path)
        path = library_in_folders(getenv("LD_LIBRARY_PATH"), name);
    if (!path)
        path = library_in_folders(getenv("CUDA_HOME"), format_short("lib64/%s", name).chars);
    return path ? path : library_in_folders("/usr/local/cuda/lib64", name);
}

/* The library says so itself if it misses its companion. */
static void open_companion(const char *library_path, const char *start)
{
    char *folder = mem_string(library_path);
    *strrchr(folder, '/') = '\0';
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strncmp(entry->d_name, start, strlen(start)) != 0)
            continue;
        char *path = mem_format("%s/%s", folder, entry->d_name);
        (void)dlopen(path, RTLD_NOW);
        free(path);
    }
    if (listing)
        (void)closedir(listing);
    free(folder);
}

static status_t open_library(const char *title, const char *file, const char *companion,
                             void **library, diag_t *diag)
{
    /* Two releases of cuBLAS in a process would share one libcublasLt. */
    *library = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
    char *path = find_library(file);
    if (path && companion)
        open_companion(path, companion);
    if (path && !*library)
        *library = dlopen(path, RTLD_NOW);
    free(path);
    if (!*library)
        *library = dlopen(file, RTLD_NOW);
    return *library ? STATUS_OK : FAIL(diag, "cannot load %s (%s); " ADVICE, title, dlerror());
}

status_t toolkit_check(const char *title, const char *file, diag_t *diag)
{
    char *path = find_library(file);
    const bool is_found = path || dlopen(file, RTLD_NOW);
    free(path);
    return is_found ? STATUS_OK : FAIL(diag, "%s is missing; " ADVICE, title);
}

static status_t load(const char *title, const char *file, const char *companion,
                     const toolkit_symbol_t *symbols, int64_t count, diag_t *diag)
{
    if (*symbols[count - 1].pointer)
        return STATUS_OK;
    void *library = NULL;
    TRY(open_library(title, file, companion, &library, diag));
    for (int64_t i = 0; i < count; i++) {
        *symbols[i].pointer = dlsym(library, symbols[i].name);
        if (!*symbols[i].pointer)
            return FAIL(diag, "%s lacks %s", title, symbols[i].name);
    }
    return STATUS_OK;
}

/* Two runs in one process may get here at the same time. */
status_t toolkit_load(const char *title, const char *file, const char *companion,
                      const toolkit_symbol_t *symbols, int64_t count, diag_t *diag)
{
    static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
    if (pthread_mutex_lock(&loading) != 0)
        return FAIL(diag, "cannot lock a mutex");
    const status_t status = load(title, file, companion, symbols, count, diag);
    if (pthread_mutex_unlock(&loading) != 0)
        return FAIL(diag, "cannot unlock a mutex");
    return status;
}
