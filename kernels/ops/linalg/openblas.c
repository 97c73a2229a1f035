#include "kernels/ops/linalg/openblas.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/sync.h"
#include "base/text.h"
#include "kernels/device/library_search.h"

static monitor_t monitor = {.mutex = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};

/* Guarded by the monitor. */
static struct {
    bool is_loaded;
    openblas_t functions;
    int (*get_parallel)(void), (*get_threads)(void);
    void (*set_threads)(int), (*set_openmp_threads)(int);
    int callers, threads_before;
} library;

/* As it is loaded, OpenBLAS starts a spinning thread for each further CPU that the caller may run
 * on. So the caller has one CPU for that moment; setenv would not be safe among threads. If the
 * affinity cannot be set, those threads only stay idle. */
static void *open_without_threads(const char *file)
{
    cpu_set_t allowed, one;
    const int cpu = sched_getcpu();
    bool is_confined = cpu >= 0 && sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    if (is_confined) {
        CPU_ZERO(&one);
        CPU_SET((size_t)cpu, &one);
        is_confined = sched_setaffinity(0, sizeof one, &one) == 0;
    }
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (is_confined && sched_setaffinity(0, sizeof allowed, &allowed) != 0)
        diag_warn("a thread stays bound to CPU %d", cpu);
    return handle;
}

static status_t load_from(const char *file, diag_t *diag)
{
    const struct {
        const char *name;
        void **pointer;
    } symbols[] = {{"dgemm_", (void **)&library.functions.dgemm},
                   {"dgesv_", (void **)&library.functions.dgesv},
                   {"dsyevd_", (void **)&library.functions.dsyevd},
                   {"zheevd_", (void **)&library.functions.zheevd},
                   {"dgesdd_", (void **)&library.functions.dgesdd},
                   {"openblas_get_parallel", (void **)&library.get_parallel},
                   {"openblas_get_num_threads", (void **)&library.get_threads},
                   {"openblas_set_num_threads", (void **)&library.set_threads}};
    void *handle = open_without_threads(file);
    if (!handle)
        return FAIL(diag, "cannot load OpenBLAS: %s; install it, or name it in H5MILL_OPENBLAS",
                    dlerror());
    for (int64_t i = 0; i < COUNT_OF(symbols); i++) {
        /* The OpenBLAS in SciPy's wheel has a prefix on every name. */
        *symbols[i].pointer = dlsym(handle, format_short("scipy_%s", symbols[i].name).chars);
        if (!*symbols[i].pointer)
            *symbols[i].pointer = dlsym(handle, symbols[i].name);
        if (!*symbols[i].pointer)
            return FAIL(diag, "%s lacks %s; it must be an OpenBLAS with LAPACK and 32-bit integers",
                        file, symbols[i].name);
    }
    *(void **)&library.set_openmp_threads = dlsym(handle, "omp_set_num_threads");
    library.is_loaded = true;
    return STATUS_OK;
}

static status_t load(diag_t *diag)
{
    const char *named = getenv("H5MILL_OPENBLAS");
    if (named && *named)
        return load_from(named, diag);
    char *in_wheel = library_in_packages("scipy_openblas32/lib/libscipy_openblas.so");
    const status_t status = load_from(in_wheel ? in_wheel : "libopenblas.so.0", diag);
    free(in_wheel);
    return status;
}

/* The program that calls h5mill may use the same copy of OpenBLAS, as conda's NumPy does. It gets
 * its number of threads back when the last caller leaves. */
static void add_caller(void)
{
    enum { SERIAL_BUILD, MOST_CALLERS = 48 }; /* OpenBLAS has buffers for at least 50 */
    /* A serial build may lack locks. */
    while (library.callers >= (library.get_parallel() == SERIAL_BUILD ? 1 : MOST_CALLERS))
        monitor_wait(&monitor);
    if (library.callers++ == 0) {
        library.threads_before = library.get_threads();
        library.set_threads(1);
    }
    if (library.set_openmp_threads) /* in a build with OpenMP, the number is each thread's own */
        library.set_openmp_threads(1);
}

status_t openblas_enter(const openblas_t **functions, diag_t *diag)
{
    monitor_enter(&monitor);
    const status_t status = library.is_loaded ? STATUS_OK : load(diag);
    if (status == STATUS_OK)
        add_caller();
    monitor_leave(&monitor);
    *functions = &library.functions;
    return status;
}

void openblas_leave(void)
{
    monitor_enter(&monitor);
    if (--library.callers == 0)
        library.set_threads(library.threads_before);
    monitor_notify(&monitor);
    monitor_leave(&monitor);
}

status_t openblas_check(diag_t *diag)
{
    const openblas_t *functions = NULL;
    TRY(openblas_enter(&functions, diag));
    openblas_leave();
    return STATUS_OK;
}
