#include "kernels/cuda/backend.h"

#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/pages.h"
#include "kernels/cuda/codecs.h"
#include "kernels/cuda/compile.h"
#include "kernels/cuda/copy.h"
#include "kernels/cuda/driver.h"
#include "kernels/cuda/fused.h"
#include "kernels/cuda/generate.h"
#include "kernels/cuda/module_cache.h"

typedef struct {
    void *start;
    memory_kind_t kind;
} allocation_t;

typedef struct {
    CUmodule code; /* NULL for a pass's fused kernels, whose programs the device has */
    LIST(CUfunction) entries;
    const kernel_t *kernels;
    int64_t threads_wanted;
} cuda_module_t;

typedef struct {
    int index, host_threads;
    int64_t resident_threads;
    LIST(allocation_t) buffers;
    LIST(cudaStream_t) streams;
    LIST(cudaEvent_t) events;
    LIST(cuda_module_t *) modules;
    fused_code_t fused;
    LIST(CUmodule) fused_programs;
} cuda_device_t;

static status_t runtime_status(cudaError_t error, const char *call, diag_t *diag)
{
    if (error == cudaSuccess)
        return STATUS_OK;
    return FAIL(diag, "%.*s failed: %s", (int)strcspn(call, "("), call, cudaGetErrorString(error));
}

#define RUNTIME(call) runtime_status(call, #call, diag)

static status_t cuda_count(int *count, diag_t *diag)
{
    TRY(cuda_driver_load(diag));
    const cudaError_t error = cudaGetDeviceCount(count);
    if (error == cudaSuccess && *count > 0)
        return STATUS_OK;
    *count = error != cudaSuccess && error != cudaErrorNoDevice;
    return FAIL(diag, "%s", cudaGetErrorString(error ? error : cudaErrorNoDevice));
}

static status_t cuda_describe(int index, device_info_t *info, diag_t *diag)
{
    struct cudaDeviceProp properties;
    TRY(RUNTIME(cudaGetDeviceProperties(&properties, index)));
    TRY(RUNTIME(cudaDeviceGetPCIBusId(info->bus_id, sizeof info->bus_id, index)));
    (void)snprintf(info->name, sizeof info->name, "%s", properties.name);
    memcpy(info->uuid, properties.uuid.bytes, sizeof info->uuid);
    info->capability = 10 * properties.major + properties.minor;
    info->memory_bytes = (int64_t)properties.totalGlobalMem;
    info->least_capability = cuda_least_capability();
    return STATUS_OK;
}

static status_t cuda_current(int *index, diag_t *diag)
{
    return RUNTIME(cudaGetDevice(index));
}

static status_t select_index(int index, diag_t *diag)
{
    TRY(RUNTIME(cudaSetDevice(index)));
    return RUNTIME(cudaFree(NULL)); /* makes the context current for the driver's calls too */
}

static status_t cuda_select(device_t *device, diag_t *diag)
{
    return select_index(((cuda_device_t *)device)->index, diag);
}

static status_t cuda_open(int index, int threads, device_t **result, diag_t *diag)
{
    int major = 0, minor = 0, processors = 0, each = 0;
    TRY(select_index(index, diag));
    TRY(RUNTIME(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index)));
    TRY(RUNTIME(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, index)));
    TRY(RUNTIME(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, index)));
    TRY(RUNTIME(cudaDeviceGetAttribute(&each, cudaDevAttrMaxThreadsPerMultiProcessor, index)));
    cuda_device_t *device = NEW(cuda_device_t, 1);
    *device = (cuda_device_t){.index = index,
                              .fused = {.architecture = 10 * major + minor, .threads = threads},
                              .host_threads = threads,
                              .resident_threads = (int64_t)processors * each};
    *result = (device_t *)device;
    return STATUS_OK;
}

static status_t free_buffer(allocation_t buffer, diag_t *diag)
{
    if (buffer.kind == MEMORY_DEVICE)
        return RUNTIME(cudaFree(buffer.start));
    TRY(RUNTIME(cudaHostUnregister(buffer.start)));
    pages_free(buffer.start);
    return STATUS_OK;
}

static status_t cuda_close(device_t *handle, diag_t *diag)
{
    cuda_device_t *device = (cuda_device_t *)handle;
    bool failed = false;
    for (int64_t i = 0; i < device->streams.count; i++)
        failed |= RUNTIME(cudaStreamDestroy(device->streams.items[i])) != STATUS_OK;
    for (int64_t i = 0; i < device->events.count; i++)
        failed |= RUNTIME(cudaEventDestroy(device->events.items[i])) != STATUS_OK;
    for (int64_t i = 0; i < device->buffers.count; i++)
        failed |= free_buffer(device->buffers.items[i], diag) != STATUS_OK;
    for (int64_t i = 0; i < device->modules.count; i++) {
        cuda_module_t *module = device->modules.items[i];
        if (module->code)
            failed |= DRIVER(cuModuleUnload(module->code)) != STATUS_OK;
        free(module->entries.items);
        free(module);
    }
    for (int64_t i = 0; i < device->fused_programs.count; i++)
        failed |= module_cache_release(device->fused_programs.items[i], diag) != STATUS_OK;
    free(device->fused_programs.items);
    fused_free(&device->fused);
    free(device->streams.items);
    free(device->events.items);
    free(device->buffers.items);
    free(device->modules.items);
    free(device);
    return failed ? STATUS_FAILED : STATUS_OK;
}

static status_t cuda_free_bytes(device_t *device, int64_t *bytes, diag_t *diag)
{
    (void)device;
    size_t available = 0, total = 0;
    TRY(RUNTIME(cudaMemGetInfo(&available, &total)));
    *bytes = (int64_t)available;
    return STATUS_OK;
}

/* Registering huge pages is several times faster than cudaMallocHost. */
static status_t allocate_pinned(const cuda_device_t *device, int64_t bytes, void **memory,
                                diag_t *diag)
{
    pages_t pages;
    TRY(pages_allocate(bytes, &pages, diag));
    status_t status = pages_touch(&pages, device->host_threads, diag);
    if (status == STATUS_OK)
        status =
            RUNTIME(cudaHostRegister(pages.start, (size_t)pages.bytes, cudaHostRegisterMapped));
    if (status == STATUS_OK)
        *memory = pages.start;
    else
        pages_free(pages.start);
    return status;
}

static status_t cuda_allocate(device_t *device, memory_kind_t kind, int64_t bytes, void **memory,
                              diag_t *diag)
{
    const status_t status = kind == MEMORY_PINNED
                                ? allocate_pinned((cuda_device_t *)device, bytes, memory, diag)
                                : RUNTIME(cudaMalloc(memory, (size_t)bytes));
    if (status == STATUS_OK)
        PUSH(((cuda_device_t *)device)->buffers, (allocation_t){.start = *memory, .kind = kind});
    else
        diag_prefix(diag, "cannot get %s of %s memory: ", format_bytes(bytes).chars,
                    kind == MEMORY_PINNED ? "pinned" : "GPU");
    return status;
}

static status_t cuda_release(device_t *handle, void *memory, diag_t *diag)
{
    cuda_device_t *device = (cuda_device_t *)handle;
    for (int64_t i = 0; i < device->buffers.count; i++) {
        const allocation_t buffer = device->buffers.items[i];
        if (buffer.start == memory) {
            device->buffers.items[i] = device->buffers.items[--device->buffers.count];
            return free_buffer(buffer, diag);
        }
    }
    return FAIL(diag, "a buffer does not belong to device %d", device->index);
}

static status_t cuda_stream_create(device_t *device, stream_t **result, diag_t *diag)
{
    cudaStream_t stream = NULL;
    TRY(RUNTIME(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
    PUSH(((cuda_device_t *)device)->streams, stream);
    *result = (stream_t *)stream;
    return STATUS_OK;
}

static status_t cuda_stream_finish(stream_t *stream, diag_t *diag)
{
    return RUNTIME(cudaStreamSynchronize((cudaStream_t)stream));
}

static status_t cuda_stream_wait(stream_t *stream, event_t *event, diag_t *diag)
{
    return RUNTIME(cudaStreamWaitEvent((cudaStream_t)stream, (cudaEvent_t)event, 0));
}

/* Waiting threads sleep: the readers need the cores. */
static status_t cuda_event_create(device_t *device, const char *role, event_t **result,
                                  diag_t *diag)
{
    (void)role;
    cudaEvent_t event = NULL;
    TRY(RUNTIME(cudaEventCreateWithFlags(&event, cudaEventBlockingSync)));
    PUSH(((cuda_device_t *)device)->events, event);
    *result = (event_t *)event;
    return STATUS_OK;
}

static status_t cuda_event_record(stream_t *stream, event_t *event, diag_t *diag)
{
    if (!is_all_streams(stream))
        return RUNTIME(cudaEventRecord((cudaEvent_t)event, (cudaStream_t)stream));
    if (!cuda_driver.cuCtxRecordEvent)
        return RUNTIME(cudaDeviceSynchronize());
    CUcontext context = NULL;
    TRY(DRIVER(cuCtxGetCurrent(&context)));
    return DRIVER(cuCtxRecordEvent(context, (CUevent)event));
}

static status_t cuda_event_wait(event_t *event, diag_t *diag)
{
    return RUNTIME(cudaEventSynchronize((cudaEvent_t)event));
}

static status_t cuda_event_seconds(event_t *from, event_t *to, double *seconds, diag_t *diag)
{
    float milliseconds = 0;
    TRY(RUNTIME(cudaEventElapsedTime(&milliseconds, (cudaEvent_t)from, (cudaEvent_t)to)));
    *seconds = (double)milliseconds / 1000;
    return STATUS_OK;
}

static status_t cuda_upload(stream_t *stream, void *to, const void *from, int64_t bytes,
                            diag_t *diag)
{
    return RUNTIME(
        cudaMemcpyAsync(to, from, (size_t)bytes, cudaMemcpyHostToDevice, (cudaStream_t)stream));
}

static status_t cuda_download(stream_t *stream, void *to, const void *from, int64_t bytes,
                              diag_t *diag)
{
    return RUNTIME(
        cudaMemcpyAsync(to, from, (size_t)bytes, cudaMemcpyDeviceToHost, (cudaStream_t)stream));
}

static status_t cuda_copy(stream_t *stream, void *to, const void *from, const strided_t *strided,
                          diag_t *diag)
{
    return RUNTIME(cuda_copy_strided((cudaStream_t)stream, to, from, strided));
}

static status_t cuda_call(stream_t *stream, void (*body)(void *), void *argument, diag_t *diag)
{
    return RUNTIME(cudaLaunchHostFunc((cudaStream_t)stream, body, argument));
}

static status_t cuda_submit_decode(stream_t *stream, const decode_request_t *request, diag_t *diag)
{
    if (request->layout.codec == DEVICE_CODEC_LZ77)
        return RUNTIME(cuda_decode_lz77((cudaStream_t)stream, request));
    return RUNTIME(cuda_decode_bitshuffle_lz4((cudaStream_t)stream, request));
}

static status_t cuda_download_encoded(stream_t *stream, const encoding_t *encoding, const void *box,
                                      void *scratch, void *host, diag_t *diag)
{
    void *mapped = NULL;
    TRY(RUNTIME(cudaHostGetDevicePointer(&mapped, host, 0)));
    return RUNTIME(cuda_encode((cudaStream_t)stream, encoding, box, scratch, mapped));
}

int cuda_architecture(const device_t *device)
{
    return ((const cuda_device_t *)device)->fused.architecture;
}

static cuda_module_t *new_module(cuda_device_t *device, CUmodule code)
{
    cuda_module_t *module = NEW(cuda_module_t, 1);
    *module = (cuda_module_t){.code = code, .threads_wanted = 2 * device->resident_threads};
    PUSH(device->modules, module);
    return module;
}

static status_t add_entry(cuda_module_t *module, CUmodule code, const char *name, diag_t *diag)
{
    CUfunction entry = NULL;
    TRY(DRIVER(cuModuleGetFunction(&entry, code, name)));
    PUSH(module->entries, entry);
    return STATUS_OK;
}

status_t cuda_module_load(device_t *handle, const blob_t *code, module_t **result, diag_t *diag)
{
    CUmodule loaded = NULL;
    TRY(DRIVER(cuModuleLoadData(&loaded, code->bytes)));
    *result = (module_t *)new_module((cuda_device_t *)handle, loaded);
    return STATUS_OK;
}

status_t cuda_module_add_entry(module_t *handle, const char *name, diag_t *diag)
{
    cuda_module_t *module = (cuda_module_t *)handle;
    return add_entry(module, module->code, name, diag);
}

static status_t load_new_programs(cuda_device_t *device, diag_t *diag)
{
    for (int64_t i = device->fused_programs.count; i < device->fused.programs.count; i++) {
        CUmodule loaded = NULL;
        TRY(module_cache_acquire(&device->fused.programs.items[i], &loaded, diag));
        PUSH(device->fused_programs, loaded);
    }
    return STATUS_OK;
}

static status_t cuda_compile(device_t *handle, const kernel_t *kernels, int64_t count,
                             module_t **result, diag_t *diag)
{
    cuda_device_t *device = (cuda_device_t *)handle;
    cuda_module_t *module = new_module(device, NULL);
    module->kernels = kernels;
    *result = (module_t *)module;
    int64_t *numbers = NEW(int64_t, count);
    status_t status = fused_compile(&device->fused, kernels, count, numbers, diag);
    if (status == STATUS_OK)
        status = load_new_programs(device, diag);
    for (int64_t i = 0; i < count && status == STATUS_OK; i++) {
        const fused_entry_t *entry = &device->fused.entries.items[numbers[i]];
        status = add_entry(module, device->fused_programs.items[entry->program], entry->name.chars,
                           diag);
    }
    free(numbers);
    return status;
}

static status_t launch_entry(stream_t *stream, CUfunction entry, int64_t blocks, void *parameter,
                             diag_t *diag)
{
    if (blocks > INT32_MAX)
        return FAIL(diag, "a batch is too large for one kernel; use a smaller --batch");
    return DRIVER(cuLaunchKernel(entry, (unsigned)blocks, 1, 1, THREADS_A_BLOCK, 1, 1, 0,
                                 (CUstream)stream, &parameter, NULL));
}

static status_t cuda_launch(stream_t *stream, module_t *handle, int64_t kernel,
                            const launch_t *launch, diag_t *diag)
{
    const cuda_module_t *module = (cuda_module_t *)handle;
    int64_t parameters[MAX_PARAMETERS];
    const int64_t blocks =
        generate_launch(&module->kernels[kernel], launch, module->threads_wanted, parameters);
    return launch_entry(stream, module->entries.items[kernel], blocks, parameters, diag);
}

status_t cuda_module_launch(stream_t *stream, module_t *handle, int64_t items, void *parameter,
                            diag_t *diag)
{
    const cuda_module_t *module = (cuda_module_t *)handle;
    const int64_t threads = min64(items, module->threads_wanted);
    return launch_entry(stream, module->entries.items[0], ceil_div(threads, THREADS_A_BLOCK),
                        parameter, diag);
}

static const operator_code_t *cuda_operator_code(const operator_t *op)
{
    return op->cuda;
}

static status_t cuda_launch_operator(stream_t *stream, const operator_code_t *code, void *instance,
                                     const operator_batch_t *batch, diag_t *diag)
{
    operator_batch_t on_stream = *batch;
    on_stream.cuda_stream = (cudaStream_t)stream;
    TRY(code->run(instance, &on_stream, diag));
    return runtime_status(cudaGetLastError(), batch->call->op->name, diag);
}

static status_t cuda_try_compile(const kernel_t *kernels, int64_t count, int threads, diag_t *diag)
{
    fused_code_t code = {.architecture = ARCHITECTURE_WITHOUT_DEVICE, .threads = threads};
    const status_t status = fused_compile(&code, kernels, count, NULL, diag);
    fused_free(&code);
    return status;
}

/* NVTX answers with the depth of nesting, which tells nothing. */
static void cuda_range_begin(const char *name)
{
    (void)nvtxRangePushA(name);
}

static void cuda_range_end(void)
{
    (void)nvtxRangePop();
}

static short_string_t cuda_versions(void)
{
    int newest = 0;
    const short_string_t driver_version =
        cudaDriverGetVersion(&newest) == cudaSuccess && newest > 0
            ? format_short("driver for CUDA %d.%d", newest / 1000, newest % 1000 / 10)
            : (short_string_t){"no driver"};
    return format_short("CUDA Toolkit %d.%d, %s, %s", CUDART_VERSION / 1000,
                        CUDART_VERSION % 1000 / 10, compile_version().chars, driver_version.chars);
}

const backend_t cuda_backend = {
    .name = "cuda",
    .decodes_lz77 = true,
    .count = cuda_count,
    .describe = cuda_describe,
    .current = cuda_current,
    .open = cuda_open,
    .close = cuda_close,
    .select = cuda_select,
    .free_bytes = cuda_free_bytes,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .stream_create = cuda_stream_create,
    .stream_finish = cuda_stream_finish,
    .stream_wait = cuda_stream_wait,
    .event_create = cuda_event_create,
    .event_record = cuda_event_record,
    .event_wait = cuda_event_wait,
    .event_seconds = cuda_event_seconds,
    .upload = cuda_upload,
    .download = cuda_download,
    .copy = cuda_copy,
    .download_encoded = cuda_download_encoded,
    .call = cuda_call,
    .decode = cuda_submit_decode,
    .compile = cuda_compile,
    .launch = cuda_launch,
    .operator_code = cuda_operator_code,
    .launch_operator = cuda_launch_operator,
    .check_compiler = compile_check,
    .try_compile = cuda_try_compile,
    .range_begin = cuda_range_begin,
    .range_end = cuda_range_end,
    .versions = cuda_versions,
};
