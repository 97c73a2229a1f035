/* The program with one idea taken out, to measure what the idea gains:
 * H5MILL_WITHOUT=pinning puts the slots in pageable memory, and H5MILL_WITHOUT=gpu-decoding has the
 * reader threads decode bitshuffle-LZ4. */
#include <stdlib.h>
#include <string.h>

#include "base/pages.h"
#include "io/reading.h"
#include "kernels/device.h"

/* The linker gives these their names. */
const backend_t *real_backend_find(const char *name) __asm__("__real_backend_find");
const backend_t *ablated_backend_find(const char *name) __asm__("__wrap_backend_find");
int64_t real_packed_capacity(const source_t *source, int64_t chunks,
                             int64_t pieces) __asm__("__real_reading_packed_capacity");
int64_t ablated_packed_capacity(const source_t *source, int64_t chunks,
                                int64_t pieces) __asm__("__wrap_reading_packed_capacity");

static pages_t slots;

static bool without(const char *idea)
{
    const char *named = getenv("H5MILL_WITHOUT");
    return named && strcmp(named, idea) == 0;
}

int64_t ablated_packed_capacity(const source_t *source, int64_t chunks, int64_t pieces)
{
    return without("gpu-decoding") ? 0 : real_packed_capacity(source, chunks, pieces);
}

static status_t allocate(device_t *device, memory_kind_t kind, int64_t bytes, void **memory,
                         diag_t *diag)
{
    if (kind != MEMORY_PINNED)
        return real_backend_find("cuda")->allocate(device, kind, bytes, memory, diag);
    TRY(pages_allocate(bytes, &slots, diag));
    *memory = slots.start;
    return STATUS_OK;
}

static status_t release(device_t *device, void *memory, diag_t *diag)
{
    if (memory != slots.start)
        return real_backend_find("cuda")->release(device, memory, diag);
    free(memory);
    return STATUS_OK;
}

const backend_t *ablated_backend_find(const char *name)
{
    static backend_t pageable;
    const backend_t *found = real_backend_find(name);
    if (!found || strcmp(name, "cuda") != 0 || !without("pinning"))
        return found;
    pageable = *found;
    pageable.allocate = allocate;
    pageable.release = release;
    pageable.download_encoded = NULL;
    return &pageable;
}
