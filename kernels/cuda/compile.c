#include "kernels/cuda/compile.h"

#include <cuda_runtime_api.h>
#include <nvrtc.h>
#include <stdlib.h>

#include "kernels/cuda/toolkit.h"

/* NVRTC is over 100 MB, and a run whose kernels are cached does without it. */
#define NVRTC_FUNCTIONS(X)       \
    X(nvrtcVersion)              \
    X(nvrtcGetErrorString)       \
    X(nvrtcGetNumSupportedArchs) \
    X(nvrtcGetSupportedArchs)    \
    X(nvrtcCreateProgram)        \
    X(nvrtcDestroyProgram)       \
    X(nvrtcCompileProgram)       \
    X(nvrtcGetProgramLogSize)    \
    X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)

static struct {
    NVRTC_FUNCTIONS(TOOLKIT_POINTER)
} nvrtc;

#define TRY_NVRTC(call)                                                                    \
    do {                                                                                   \
        const nvrtcResult result_ = nvrtc.call;                                            \
        if (result_ != NVRTC_SUCCESS)                                                      \
            return FAIL(diag, "%s failed: %s", #call, nvrtc.nvrtcGetErrorString(result_)); \
    } while (0)

enum { MAJOR = CUDART_VERSION / 1000 };

static short_string_t nvrtc_file(void)
{
    return format_short("libnvrtc.so.%d%s", MAJOR, MAJOR == 11 ? ".2" : "");
}

status_t compile_check(diag_t *diag)
{
    return toolkit_check("NVRTC", nvrtc_file().chars, diag);
}

static status_t load_nvrtc(diag_t *diag)
{
#define SYMBOL(function) {.name = #function, .pointer = (void **)&nvrtc.function},
    const toolkit_symbol_t symbols[] = {NVRTC_FUNCTIONS(SYMBOL)};
    const short_string_t file = nvrtc_file();
    const short_string_t builtins = format_short("libnvrtc-builtins.so.%d.", MAJOR);
    return toolkit_load("NVRTC", file.chars, builtins.chars, symbols, COUNT_OF(symbols), diag);
}

short_string_t compile_version(void)
{
    diag_t ignored = {0};
    int major = 0, minor = 0;
    if (load_nvrtc(&ignored) != STATUS_OK || nvrtc.nvrtcVersion(&major, &minor) != NVRTC_SUCCESS)
        return (short_string_t){"no NVRTC"};
    return format_short("NVRTC %d.%d", major, minor);
}

/* The newest architecture that NVRTC knows and that is no newer than the device's. */
static status_t closest_architecture(int wanted, int *closest, diag_t *diag)
{
    int count = 0, known[256];
    TRY_NVRTC(nvrtcGetNumSupportedArchs(&count));
    if (count > COUNT_OF(known))
        return FAIL(diag, "NVRTC lists %d architectures", count);
    TRY_NVRTC(nvrtcGetSupportedArchs(known));
    *closest = 0;
    for (int i = 0; i < count; i++)
        if (known[i] <= wanted && known[i] > *closest)
            *closest = known[i];
    return *closest ? STATUS_OK
                    : FAIL(diag, "this CUDA Toolkit does not support the GPU (sm_%d)", wanted);
}

static status_t fail_with_log(nvrtcProgram program, nvrtcResult result, diag_t *diag)
{
    size_t size = 0;
    TRY_NVRTC(nvrtcGetProgramLogSize(program, &size));
    char *log = NEW(char, (int64_t)size + 1);
    const bool has_log = nvrtc.nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS && *log;
    const status_t status = result == NVRTC_ERROR_COMPILATION ? STATUS_USAGE : STATUS_FAILED;
    diag_record(diag, status, "%s", has_log ? log : nvrtc.nvrtcGetErrorString(result));
    free(log);
    return status;
}

/* For a GPU newer than the toolkit the result is PTX, which the driver compiles. */
static status_t build(nvrtcProgram program, int architecture, const char *option, blob_t *code,
                      diag_t *diag)
{
    int closest = 0;
    TRY(closest_architecture(architecture, &closest, diag));
    const bool exact = closest == architecture;
    const short_string_t target = format_short("-arch=%s_%d", exact ? "sm" : "compute", closest);
    const char *const options[] = {target.chars, "--fmad=false", "-std=c++17", "-w", option};
    const nvrtcResult result = nvrtc.nvrtcCompileProgram(program, option ? 5 : 4, options);
    if (result != NVRTC_SUCCESS)
        return fail_with_log(program, result, diag);
    size_t size = 0;
    if (exact)
        TRY_NVRTC(nvrtcGetCUBINSize(program, &size));
    else
        TRY_NVRTC(nvrtcGetPTXSize(program, &size));
    *code = (blob_t){.bytes = NEW(char, (int64_t)size), .size = (int64_t)size};
    if (exact)
        TRY_NVRTC(nvrtcGetCUBIN(program, code->bytes));
    else
        TRY_NVRTC(nvrtcGetPTX(program, code->bytes));
    return STATUS_OK;
}

static status_t compile_anew(const char *source, int architecture, const char *option, blob_t *code,
                             diag_t *diag)
{
    nvrtcProgram program = NULL;
    TRY(load_nvrtc(diag));
    TRY_NVRTC(nvrtcCreateProgram(&program, source, "h5mill.cu", 0, NULL, NULL));
    const status_t status = build(program, architecture, option, code, diag);
    TRY_NVRTC(nvrtcDestroyProgram(&program));
    return status;
}

status_t compile_source(const char *source, int architecture, const char *option, bool cacheable,
                        blob_t *code, diag_t *diag)
{
    char *key =
        mem_format("%s CUDA %d sm_%d\n%s", H5MILL_VERSION, CUDART_VERSION, architecture, source);
    status_t status = STATUS_OK;
    if (!cacheable || !cache_find(key, code)) {
        status = compile_anew(source, architecture, option, code, diag);
        if (status == STATUS_OK && cacheable)
            cache_store(key, code);
    }
    free(key);
    return status;
}
