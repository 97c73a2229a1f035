/* The program with a CPU back end that runs the GPU's decoders, so that the planner, the readers
 * and the ring are tried with them on any machine. */
#include <pthread.h>

#include "kernels/cpu/cpu.h"
#include "tests/decoders/emulated.h"
#include "tests/support/wrap.h"

WRAP(const backend_t *, backend_find, const char *name)
{
    static backend_t emulated;
    if (real_backend_find(name) != &cpu_backend)
        return NULL;
    emulated = cpu_backend;
    emulated.decodes_lz77 = true;
    return &emulated;
}

WRAP(status_t, cpu_decode, decode_request_t *request, pool_t *pool, diag_t *diag)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static unsigned batches;
    if (request->layout.codec != DEVICE_CODEC_LZ77)
        return real_cpu_decode(request, pool, diag);
    pthread_mutex_lock(&lock);
    emulated_decode(request, 37 * batches++);
    pthread_mutex_unlock(&lock);
    return STATUS_OK;
}
