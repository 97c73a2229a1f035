#include "kernels/cuda/module_cache.h"

#include <pthread.h>
#include <xxhash.h>

#include "base/mem.h"

enum { CACHED_MODULES = 128 };

typedef struct {
    CUmodule module; /* NULL in a free entry */
    /* An id, since a context that the host program has reset has the same handle but no modules. */
    unsigned long long context;
    XXH128_hash_t hash;
    int64_t users, last_use;
} entry_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry_t entries[CACHED_MODULES];
static int64_t uses;

/* The entry with this code, or else the least recently used of those that can be replaced. */
static entry_t *find_entry(const entry_t *wanted)
{
    entry_t *oldest = NULL;
    for (entry_t *entry = entries; entry < entries + CACHED_MODULES; entry++) {
        if (entry->module && entry->context != wanted->context)
            continue;
        if (entry->module && XXH128_isEqual(entry->hash, wanted->hash))
            return entry;
        if (entry->users == 0 && (!oldest || entry->last_use < oldest->last_use))
            oldest = entry;
    }
    return oldest;
}

static status_t acquire(const blob_t *code, entry_t wanted, CUmodule *module, diag_t *diag)
{
    entry_t *entry = cuda_driver.cuCtxGetId ? find_entry(&wanted) : NULL;
    if (!entry)
        return DRIVER(cuModuleLoadData(module, code->bytes));
    if (!entry->module || !XXH128_isEqual(entry->hash, wanted.hash)) {
        CUmodule replaced = entry->module;
        *entry = (entry_t){0};
        if (replaced)
            TRY(DRIVER(cuModuleUnload(replaced)));
        TRY(DRIVER(cuModuleLoadData(&wanted.module, code->bytes)));
        *entry = wanted;
    }
    entry->users++;
    entry->last_use = ++uses;
    *module = entry->module;
    return STATUS_OK;
}

status_t module_cache_acquire(const blob_t *code, CUmodule *module, diag_t *diag)
{
    entry_t wanted = {.hash = XXH3_128bits(code->bytes, (size_t)code->size)};
    if (cuda_driver.cuCtxGetId)
        TRY(DRIVER(cuCtxGetId(NULL, &wanted.context)));
    pthread_mutex_lock(&lock);
    const status_t status = acquire(code, wanted, module, diag);
    pthread_mutex_unlock(&lock);
    return status;
}

status_t module_cache_release(CUmodule module, diag_t *diag)
{
    entry_t *entry = entries;
    pthread_mutex_lock(&lock);
    while (entry < entries + CACHED_MODULES && (entry->module != module || entry->users == 0))
        entry++;
    const bool is_cached = entry < entries + CACHED_MODULES;
    if (is_cached)
        entry->users--;
    pthread_mutex_unlock(&lock);
    return is_cached ? STATUS_OK : DRIVER(cuModuleUnload(module));
}
