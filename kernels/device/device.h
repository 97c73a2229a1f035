/* What the ring needs from a device. It follows CUDA's model, which the CPU back end imitates:
 * work in one stream runs in order and apart from the caller; nothing orders two streams except a
 * wait for an event; a wait takes the event's latest record at the time the wait is issued; and a
 * thread must select a device before it uses it. */
#pragma once

#include "base/strided.h"
#include "kernels/codecs/encoding.h"
#include "kernels/device/operator.h"
#include "kernels/ir/kernel.h"

/* Each back end converts these to its own types. */
typedef struct device device_t;
typedef struct stream stream_t;
typedef struct event event_t;
typedef struct module module_t;

typedef struct {
    char name[256];
    char bus_id[32]; /* empty if it has none */
    uint8_t uuid[16];
    int index;            /* for `open` */
    int64_t memory_bytes; /* in all; 0 on the CPU */
    /* Compute capabilities, 75 for 7.5: the GPU's, and the lowest that this build has code for.
     * Both are 0 on the CPU. */
    int capability, least_capability;
} device_info_t;

/* Removes the devices that this build cannot run on, and keeps the order of the others. Fails,
 * saying why, if none is left. `*count` is at least 1. */
status_t devices_keep_usable(device_info_t *devices, int *count, diag_t *diag);

typedef enum {
    MEMORY_PINNED, /* the host side of copies */
    MEMORY_DEVICE,
} memory_kind_t;

/* For event_record: all streams of the device, the host program's too. It is H5MILL_ALL_STREAMS. */
static inline bool is_all_streams(const stream_t *stream)
{
    return (intptr_t)stream == -1;
}

typedef struct {
    const char *name;
    bool shares_host_memory;
    bool decodes_lz77; /* all decode bitshuffle-LZ4 */

    /* Fails, saying why, where there is no device. It then sets `count` to 1 if there is one that
     * the driver cannot use, and otherwise to 0 or not at all. */
    status_t (*count)(int *count, diag_t *diag);
    status_t (*describe)(int index, device_info_t *info, diag_t *diag);
    /* The calling thread's present device, or 0. NULL where threads have none. */
    status_t (*current)(int *index, diag_t *diag);

    /* Selects the device too. `threads` is how many the back end may keep busy on the host. */
    status_t (*open)(int index, int threads, device_t **device, diag_t *diag);
    /* Releases every buffer, stream, event and module that is left. No stream may be busy. */
    status_t (*close)(device_t *device, diag_t *diag);
    status_t (*select)(device_t *device, diag_t *diag);
    status_t (*free_bytes)(device_t *device, int64_t *bytes, diag_t *diag);

    /* Aligned to 256 bytes. */
    status_t (*allocate)(device_t *device, memory_kind_t kind, int64_t bytes, void **memory,
                         diag_t *diag);
    status_t (*release)(device_t *device, void *memory, diag_t *diag);

    status_t (*stream_create)(device_t *device, stream_t **stream, diag_t *diag);
    status_t (*stream_finish)(stream_t *stream, diag_t *diag);
    status_t (*stream_wait)(stream_t *stream, event_t *event, diag_t *diag);

    /* `role` says what the event stands for. Waiting for one never recorded returns at once. */
    status_t (*event_create)(device_t *device, const char *role, event_t **event, diag_t *diag);
    status_t (*event_record)(stream_t *stream, event_t *event, diag_t *diag);
    status_t (*event_wait)(event_t *event, diag_t *diag);
    /* Between two events that have both happened. */
    status_t (*event_seconds)(event_t *from, event_t *to, double *seconds, diag_t *diag);

    status_t (*upload)(stream_t *stream, void *device, const void *host, int64_t bytes,
                       diag_t *diag);
    status_t (*download)(stream_t *stream, void *host, const void *device, int64_t bytes,
                         diag_t *diag);
    /* Within the device's memory, between places that do not overlap. */
    status_t (*copy)(stream_t *stream, void *to, const void *from, const strided_t *strided,
                     diag_t *diag);
    /* Into pinned memory, with `scratch` on the device. NULL where the writer threads do as well.
     */
    status_t (*download_encoded)(stream_t *stream, const encoding_t *encoding, const void *box,
                                 void *scratch, void *host, diag_t *diag);
    /* Runs `body` on some host thread, in stream order. It must not call the back end. */
    status_t (*call)(stream_t *stream, void (*body)(void *), void *argument, diag_t *diag);
    status_t (*decode)(stream_t *stream, const decode_request_t *request, diag_t *diag);

    /* The kernels are simplified, and stay as they are while the module is launched. */
    status_t (*compile)(device_t *device, const kernel_t *kernels, int64_t count, module_t **module,
                        diag_t *diag);
    status_t (*launch)(stream_t *stream, module_t *module, int64_t kernel, const launch_t *launch,
                       diag_t *diag);

    /* The operator's code for this back end; NULL if it has none. */
    const operator_code_t *(*operator_code)(const operator_t *op);
    /* Runs that code in stream order, on a copy of the batch that has the stream or the pool. */
    status_t (*launch_operator)(stream_t *stream, const operator_code_t *code, void *instance,
                                const operator_batch_t *batch, diag_t *diag);

    /* Compiles as `compile` does, with no device and only to find errors. NULL where fused kernels
     * need no compiler. */
    status_t (*try_compile)(const kernel_t *kernels, int64_t count, int threads, diag_t *diag);
    status_t (*check_compiler)(diag_t *diag); /* fails where it is missing; may be NULL likewise */

    /* Brackets a stretch of the calling thread for the device's profiler; NULL if it has none. */
    void (*range_begin)(const char *name);
    void (*range_end)(void);

    /* One line for --version. */
    short_string_t (*versions)(void);
} backend_t;

/* "cuda" or "cpu"; NULL for one that was not compiled in. */
const backend_t *backend_find(const char *name);
