/* The device calls that h5mill_faulty can fail, on the back end that H5MILL_FAULT_BACKEND names. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/device/device.h"
#include "tests/support/faults.h"

static const backend_t *real;

static status_t strike(diag_t *diag)
{
    (void)fault_strike(EIO);
    return FAIL(diag, "the device has failed");
}

/* CUDA's runtime is linked statically, so its own allocations and writes would be failed too. */
#define FAILING(member, arguments, ...)                 \
    static status_t failing_##member(__VA_ARGS__)       \
    {                                                   \
        if (FAULT_IS_DUE(FAULT_DEVICE))                 \
            return strike(diag);                        \
        fault_exempt = !real->shares_host_memory;       \
        const status_t status = real->member arguments; \
        fault_exempt = false;                           \
        return status;                                  \
    }

/* A device that fails a wait has stopped its work, and one that fails to close has let go. */
#define FAILING_AFTER(member, arguments, ...)                      \
    static status_t failing_##member(__VA_ARGS__)                  \
    {                                                              \
        fault_exempt = !real->shares_host_memory;                  \
        const status_t status = real->member arguments;            \
        fault_exempt = false;                                      \
        return FAULT_IS_DUE(FAULT_DEVICE) ? strike(diag) : status; \
    }

FAILING(count, (count, diag), int *count, diag_t *diag)
FAILING(describe, (index, info, diag), int index, device_info_t *info, diag_t *diag)
FAILING(open, (index, threads, device, diag), int index, int threads, device_t **device,
        diag_t *diag)
FAILING_AFTER(close, (device, diag), device_t *device, diag_t *diag)
FAILING(select, (device, diag), device_t *device, diag_t *diag)
FAILING(free_bytes, (device, bytes, diag), device_t *device, int64_t *bytes, diag_t *diag)
FAILING(allocate, (device, kind, bytes, memory, diag), device_t *device, memory_kind_t kind,
        int64_t bytes, void **memory, diag_t *diag)
FAILING(release, (device, memory, diag), device_t *device, void *memory, diag_t *diag)
FAILING(stream_create, (device, stream, diag), device_t *device, stream_t **stream, diag_t *diag)
FAILING_AFTER(stream_finish, (stream, diag), stream_t *stream, diag_t *diag)
FAILING(stream_wait, (stream, event, diag), stream_t *stream, event_t *event, diag_t *diag)
FAILING(event_create, (device, role, event, diag), device_t *device, const char *role,
        event_t **event, diag_t *diag)
FAILING(event_record, (stream, event, diag), stream_t *stream, event_t *event, diag_t *diag)
FAILING_AFTER(event_wait, (event, diag), event_t *event, diag_t *diag)
FAILING(event_seconds, (from, to, seconds, diag), event_t *from, event_t *to, double *seconds,
        diag_t *diag)
FAILING(upload, (stream, device, host, bytes, diag), stream_t *stream, void *device,
        const void *host, int64_t bytes, diag_t *diag)
FAILING(download, (stream, host, device, bytes, diag), stream_t *stream, void *host,
        const void *device, int64_t bytes, diag_t *diag)
FAILING(copy, (stream, to, from, strided, diag), stream_t *stream, void *to, const void *from,
        const strided_t *strided, diag_t *diag)
FAILING(call, (stream, body, argument, diag), stream_t *stream, void (*body)(void *),
        void *argument, diag_t *diag)
FAILING(decode, (stream, request, diag), stream_t *stream, const decode_request_t *request,
        diag_t *diag)
FAILING(compile, (device, kernels, count, module, diag), device_t *device, const kernel_t *kernels,
        int64_t count, module_t **module, diag_t *diag)
FAILING(launch, (stream, module, kernel, launch, diag), stream_t *stream, module_t *module,
        int64_t kernel, const launch_t *launch, diag_t *diag)

WRAP(const backend_t *, backend_find, const char *name)
{
    static backend_t faulty;
    const char *wanted = getenv("H5MILL_FAULT_BACKEND");
    const backend_t *found = real_backend_find(name);
    if (!found || strcmp(name, wanted ? wanted : "cpu") != 0)
        return found;
    if (real)
        return &faulty;
    real = found;
    faulty = *found;
    faulty.count = failing_count;
    faulty.describe = failing_describe;
    faulty.open = failing_open;
    faulty.close = failing_close;
    faulty.select = failing_select;
    faulty.free_bytes = failing_free_bytes;
    faulty.allocate = failing_allocate;
    faulty.release = failing_release;
    faulty.stream_create = failing_stream_create;
    faulty.stream_finish = failing_stream_finish;
    faulty.stream_wait = failing_stream_wait;
    faulty.event_create = failing_event_create;
    faulty.event_record = failing_event_record;
    faulty.event_wait = failing_event_wait;
    faulty.event_seconds = failing_event_seconds;
    faulty.upload = failing_upload;
    faulty.download = failing_download;
    faulty.copy = failing_copy;
    faulty.call = failing_call;
    faulty.decode = failing_decode;
    faulty.compile = failing_compile;
    faulty.launch = failing_launch;
    return &faulty;
}
