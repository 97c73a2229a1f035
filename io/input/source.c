#include "io/input/source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/digest.h"
#include "io/input/follow_state.h"
#include "io/input/netcdf.h"
#include "io/input/source_files.h"
#include "io/input/store_format.h"
#include "src/base/strided.h"

void source_summarise(source_t *source)
{
    const extent_map_t *map = &source->map;
    source_info_t *info = &source->info;
    *info = (source_info_t){
        .dtype = map->dtype, .shape = map->shape, .chunk = shape_ones(map->shape.rank)};
    int64_t largest = 0;
    for (int64_t i = 0; i < map->regions.count; i++) {
        const extent_t *region = &map->regions.items[i];
        const store_t *store = region->store;
        info->whole_chunks |= store->pipeline.count > 0 || store->kind == STORE_FORMAT;
        if (!store->chunked || store->chunk_bytes <= largest)
            continue;
        largest = store->chunk_bytes;
        info->chunked = true;
        info->chunk_bytes = store->chunk_bytes;
        if (store->element.dtype != map->dtype)
            info->chunk_bytes += shape_count(&store->chunk) * dtype_size(map->dtype);
        for (int axis = 0; axis < map->shape.rank; axis++) {
            const int store_axis = region->axes[axis].store_axis;
            info->chunk.extent[axis] = store_axis < 0 ? 1 : store->chunk.extent[store_axis];
        }
    }
    for (int64_t i = 0; i < source->open_files.stores.count; i++)
        info->stored_bytes += source->open_files.stores.items[i]->stored_bytes;
}

source_t *source_create(const source_options_t *options)
{
    source_t *source = NEW(source_t, 1);
    source->options = *options;
    source->open_files.missing = options->missing;
    source->open_files.field = options->field;
    return source;
}

status_t source_open(const location_t *locations, int64_t count, const source_options_t *options,
                     source_t **source, diag_t *diag)
{
    *source = source_create(options);
    const status_t status = source_join(*source, locations, count, diag);
    if (status != STATUS_OK) {
        source_close(source);
        return status;
    }
    source_summarise(*source);
    return STATUS_OK;
}

static source_t *source_of_store(store_t *store)
{
    source_t *source = NEW(source_t, 1);
    PUSH(source->open_files.stores, store);
    extent_map_of_store(&source->map, store);
    source_summarise(source);
    source->indexed = true;
    return source;
}

source_t *source_from_memory(const void *data, dtype_t dtype, const shape_t *shape)
{
    store_t *store = store_create(STORE_MEMORY, dtype, shape);
    store->memory = data;
    return source_of_store(store);
}

status_t source_from_file(const char *path, dtype_t dtype, const shape_t *shape,
                          const shape_t *chunks, source_t **source, diag_t *diag)
{
    store_t *store = store_create(STORE_RANGES, dtype, shape);
    if (chunks->rank > 0) {
        store->chunk = *chunks;
        store->chunked = store->chunks_in_order = true;
        store_choose_window(store, TASK_BYTES);
    }
    *source = source_of_store(store);
    /* Never released: an unlinked file could not be opened again. */
    int descriptor = -1;
    status_t status = file_open(path, &store->file, diag);
    if (status == STATUS_OK)
        status = file_acquire(store->file, &descriptor, diag);
    if (status != STATUS_OK)
        source_close(source);
    return status;
}

void source_close(source_t **source)
{
    if (!*source)
        return;
    if ((*source)->follow)
        follow_free((*source)->follow);
    hdf5_lock();
    open_files_free(&(*source)->open_files);
    if ((*source)->holds_netcdf_cache)
        netcdf_release_cache();
    hdf5_unlock();
    extent_map_free(&(*source)->map);
    names_free(&(*source)->names);
    free((*source)->parts.items);
    free(*source);
    *source = NULL;
}

const source_info_t *source_info(const source_t *source)
{
    return &source->info;
}

const source_options_t *source_options(const source_t *source)
{
    return &source->options;
}

static short_string_t format_likewise(int64_t others)
{
    if (others == 0)
        return (short_string_t){0};
    return format_short("; likewise in %" PRId64 " more dataset%s", others, others > 1 ? "s" : "");
}

static void warn_of_padding(const source_t *source)
{
    const store_t *first = NULL;
    int64_t others = 0;
    for (int64_t i = 0; i < source->open_files.stores.count; i++) {
        const store_t *store = source->open_files.stores.items[i];
        if (!store->is_padded)
            continue;
        if (first)
            others++;
        else
            first = store;
    }
    if (first)
        diag_warn("%s:%s is shorter than its unlimited dimension, and the rest reads as the fill "
                  "value%s",
                  file_path(first->file), first->path, format_likewise(others).chars);
}

static void warn_of_absent_chunks(const source_t *source)
{
    const store_t *first = NULL;
    int64_t others = 0;
    for (int64_t i = 0; i < source->open_files.stores.count; i++) {
        const store_t *store = source->open_files.stores.items[i];
        if (store->absent_chunks == 0)
            continue;
        if (first)
            others++;
        else
            first = store;
    }
    if (first)
        store_warn_of_absent_chunks(first, format_likewise(others).chars);
}

int64_t source_absent_chunks(const source_t *source)
{
    int64_t count = 0;
    for (int64_t i = 0; i < source->open_files.stores.count; i++)
        count += source->open_files.stores.items[i]->absent_chunks;
    return count;
}

/* Whether each region's chunks lie where one grid over the whole source would have them. */
static bool is_on_grid(const extent_map_t *map, const shape_t *chunk, int axis)
{
    for (int64_t i = 0; i < map->regions.count; i++) {
        const extent_t *region = &map->regions.items[i];
        const extent_axis_t *along = &region->axes[axis];
        const int64_t extent = chunk->extent[axis];
        const int64_t own =
            along->store_axis < 0 ? 1 : region->store->chunk.extent[along->store_axis];
        if (region->store->device &&
            (own != extent || along->start % extent || along->from % extent))
            return false;
    }
    return true;
}

/* Batches of LZ77 streams have room for a certain number of chunks, so the planner has to know how
 * many a box can meet. Returns false if that is not simple. */
static bool bound_chunks(source_t *source)
{
    const extent_map_t *map = &source->map;
    for (int axis = 1; axis < map->shape.rank; axis++)
        if (!is_on_grid(map, &source->info.chunk, axis))
            return false;
    if (is_on_grid(map, &source->info.chunk, 0))
        return true;
    int64_t *shortest = &source->device.shortest_rows;
    *shortest = map->shape.extent[0];
    for (int64_t i = 0; i < map->regions.count; i++) {
        const extent_axis_t *along = &map->regions.items[i].axes[0];
        if (along->start > 0 && along->start + along->count < map->shape.extent[0])
            *shortest = min64(*shortest, along->count);
    }
    return true;
}

/* One chunk that a device cannot decode sends its whole batch to the host, so nearly all must do.
 */
static void judge_device_decoding(source_t *source)
{
    const extent_map_t *map = &source->map;
    const store_t *model = NULL;
    double on_device = 0;
    int64_t chunk_bytes = 0, chunk_blocks = 0;
    for (int64_t i = 0; i < map->regions.count; i++) {
        const extent_t *region = &map->regions.items[i];
        const store_t *store = region->store;
        if (store->device_chunks == 0 || store->element.dtype != map->dtype ||
            (model && !stores_share_batches(model, store))) {
            /* A gap between detector modules is in every batch, however narrow. */
            for (int axis = 1; axis < map->shape.rank; axis++)
                if (region->axes[axis].count < map->shape.extent[axis])
                    return;
            continue;
        }
        model = store;
        double share = (double)store->device_chunks / (double)store->chunk_count;
        for (int axis = 0; axis < map->shape.rank; axis++)
            share *= (double)region->axes[axis].count / (double)map->shape.extent[axis];
        on_device += share;
        chunk_bytes = max64(chunk_bytes, store->largest_device_chunk);
        chunk_blocks =
            max64(chunk_blocks, ceil_div(store->chunk_bytes, store->scheme.block_bytes) + 1);
    }
    /* Batches of LZ77 streams have more chunks, and gain less. */
    const bool is_lz77 = model && model->device == &lz77_device;
    if (on_device >= (is_lz77 ? 0.9999 : 0.9) && map->shape.rank <= COMPRESSED_RANK &&
        (!is_lz77 || bound_chunks(source))) {
        source->device.model = model;
        source->device.chunk_bytes = chunk_bytes;
        source->device.chunk_blocks = chunk_blocks;
    }
}

static status_t index_stores(source_t *source, diag_t *diag)
{
    /* Their places take 3 MiB, and about 0.1 s to find. */
    enum { MOST_KEPT_CHUNKS = 1 << 17 };
    int64_t chunks = 0;
    for (int64_t i = 0; i < source->open_files.stores.count && chunks <= MOST_KEPT_CHUNKS; i++)
        chunks += source->open_files.stores.items[i]->chunk_count;
    status_t status = STATUS_OK;
    hdf5_lock();
    for (int64_t i = 0; i < source->open_files.stores.count && status == STATUS_OK; i++) {
        store_t *store = source->open_files.stores.items[i];
        const int64_t shares = max64(source->options.shares, 1);
        status = store_index(store, chunks <= MOST_KEPT_CHUNKS / shares, diag);
        if (store->kind == STORE_FORMAT && store->format->index)
            store_note_files(store, &source->open_files.files);
    }
    TRY(hdf5_leave(status, diag));
    source_summarise(source);
    warn_of_padding(source);
    warn_of_absent_chunks(source);
    return STATUS_OK;
}

status_t source_index(source_t *source, diag_t *diag)
{
    if (source->indexed)
        return STATUS_OK;
    TRY(source->follow ? follow_index(source, diag) : index_stores(source, diag));
    judge_device_decoding(source);
    source->indexed = true;
    return STATUS_OK;
}

int64_t source_part_count(const source_t *source)
{
    return source->parts.count;
}

source_part_t source_part(const source_t *source, int64_t part)
{
    return source->parts.items[part];
}

int source_part_axis(const source_t *source, int axis)
{
    return source->options.stack ? axis - 1 : axis;
}

status_t source_uses_file(const source_t *source, const char *path, bool *uses, diag_t *diag)
{
    return file_set_has(&source_with_all_parts(source)->open_files.files, path, uses, diag);
}

static int compare_digests(const void *first, const void *second)
{
    const uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

uint64_t source_digest_files(const source_t *source)
{
    const file_set_t *files = &source->open_files.files;
    uint64_t *each = NEW(uint64_t, files->count), digest = DIGEST_START;
    for (int64_t i = 0; i < files->count; i++) {
        const file_identity_t *file = &files->items[i];
        const int64_t size_and_time[] = {file->size, file->seconds, file->nanoseconds};
        each[i] = digest_words(DIGEST_START, size_and_time, COUNT_OF(size_and_time));
    }
    qsort(each, (size_t)files->count, sizeof *each, compare_digests);
    for (int64_t i = 0; i < files->count; i++)
        if (i == 0 || each[i] != each[i - 1])
            digest = digest_word(digest, (int64_t)each[i]);
    free(each);
    return digest;
}

status_t source_check_unchanged(const source_t *source, diag_t *diag)
{
    if (source->follow)
        return follow_check_unchanged(source, diag);
    const files_t files = source_files(source);
    status_t status = STATUS_OK;
    for (int64_t i = 0; i < files.count && status == STATUS_OK; i++)
        status = file_check_unchanged(files.items[i], diag);
    free(files.items);
    return status;
}
