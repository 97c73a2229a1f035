/* The program for `check --backend cuda` in the tests, which only want to know that NVRTC accepts
 * every generated kernel. h5mill caches several kernels as one entry. This build notes each
 * kernel's source in the cache on its own, and gives NVRTC only those that it has not yet accepted.
 * It joins them into one program: other tests keep the cores busy, and each program has a fixed
 * cost.
 */
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"
#include "kernels/cuda/compile.h"
#include "kernels/cuda/fused.h"
#include "kernels/cuda/generate.h"
#include "tests/support/wrap.h"

/* While fused_compile runs: the prelude, the kernels of all its programs, and their option. */
static text_t joined;
static size_t prelude_length;
static const char *joined_option;

static bool is_accepted(const char *source)
{
    blob_t note;
    const bool found = cache_find(source, &note);
    free(note.bytes);
    return found;
}

WRAP(status_t, compile_source, const char *source, int architecture, const char *option,
     bool cacheable, blob_t *code, diag_t *diag)
{
    if (!joined.chars)
        return real_compile_source(source, architecture, option, cacheable, code, diag);
    if (strncmp(source, joined.chars, prelude_length) != 0)
        return FAIL(diag, "a program does not start with the prelude");
    text_add(&joined, "%s", source + prelude_length);
    joined_option = option;
    return STATUS_OK;
}

/* It returns no machine code, so nothing must be launched. */
WRAP(status_t, fused_compile, fused_code_t *code, const kernel_t *kernels, int64_t count,
     int64_t *numbers, diag_t *diag)
{
    kernel_t *new_kernels = NEW(kernel_t, count);
    char **sources = NEW(char *, count);
    int64_t new_count = 0;
    for (int64_t i = 0; i < count; i++) {
        char *source = generate_kernel(&kernels[i]);
        if (is_accepted(source)) {
            free(source);
            continue;
        }
        new_kernels[new_count] = kernels[i];
        sources[new_count++] = source;
    }
    joined = generate_prelude();
    prelude_length = strlen(joined.chars);
    code->threads = 1;
    status_t status = real_fused_compile(code, new_kernels, new_count, numbers, diag);
    blob_t unused = {0};
    if (status == STATUS_OK && new_count > 0)
        status = real_compile_source(joined.chars, code->architecture, joined_option, false,
                                     &unused, diag);
    for (int64_t i = 0; i < new_count; i++) {
        if (status == STATUS_OK)
            cache_store(sources[i], &(blob_t){.bytes = "1", .size = 1});
        free(sources[i]);
    }
    free(unused.bytes);
    free(joined.chars);
    joined = (text_t){0};
    free(sources);
    free(new_kernels);
    return status;
}
