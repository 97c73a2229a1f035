/* The program with the idea that H5MILL_WITHOUT names taken out, to measure what it gains:
 *   pinning        slots and bounce buffers lie in pageable memory
 *   gpu-encoding   the writer threads compress
 *   gpu-decoding   the reader threads decode every codec
 *   pipelining     the readers fill whole slots
 *   mapping        all writes go through pwrite */
#include <stdlib.h>
#include <string.h>

#include "base/pages.h"
#include "io/posix/mapped.h"
#include "kernels/device/device.h"
#include "plan/tiling.h"
#include "tests/support/wrap.h"

static const backend_t *cuda;
static pages_t slots;

static bool without(const char *idea)
{
    const char *named = getenv("H5MILL_WITHOUT");
    return named && strcmp(named, idea) == 0;
}

WRAP(compressed_capacity_t, reading_compressed_capacity, const source_t *source, int64_t chunks,
     int64_t pieces)
{
    return without("gpu-decoding") ? (compressed_capacity_t){0}
                                   : real_reading_compressed_capacity(source, chunks, pieces);
}

WRAP(status_t, tiling_pipeline_upload, pass_t *pass, intermediates_t *intermediates,
     const limits_t *limits, diag_t *diag)
{
    return without("pipelining") ? STATUS_OK
                                 : real_tiling_pipeline_upload(pass, intermediates, limits, diag);
}

WRAP(mapped_t *, mapped_create, int descriptor, int64_t begin, int64_t end)
{
    return without("mapping") ? NULL : real_mapped_create(descriptor, begin, end);
}

static status_t allocate(device_t *device, memory_kind_t kind, int64_t bytes, void **memory,
                         diag_t *diag)
{
    if (kind != MEMORY_PINNED)
        return cuda->allocate(device, kind, bytes, memory, diag);
    TRY(pages_allocate(bytes, &slots, diag));
    *memory = slots.start;
    return STATUS_OK;
}

static status_t release(device_t *device, void *memory, diag_t *diag)
{
    if (memory != slots.start)
        return cuda->release(device, memory, diag);
    free(memory);
    return STATUS_OK;
}

WRAP(const backend_t *, backend_find, const char *name)
{
    static backend_t ablated;
    const backend_t *found = real_backend_find(name);
    if (!found || strcmp(name, "cuda") != 0 || !(without("pinning") || without("gpu-encoding")))
        return found;
    cuda = found;
    ablated = *found;
    ablated.download_encoded = NULL;
    if (without("pinning")) {
        ablated.allocate = allocate;
        ablated.release = release;
    }
    return &ablated;
}
