/* Whether a followed input is still the acquisition that it was. Sizes and times cannot tell, since
 * its files keep changing. */
#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/digest.h"
#include "io/input/follow_state.h"

/* Mixes into `digest` the stored bytes of the last chunk of the first `rows`, and of every
 * `stride`th before it, at most `most_bytes` of each. */
static status_t digest_store(const store_t *store, int64_t rows, int64_t stride, int64_t most_bytes,
                             uint64_t *digest, diag_t *diag)
{
    if (store->kind == STORE_MEMORY)
        *digest = XXH3_64bits_withSeed(
            store->memory, (size_t)(shape_count(&store->shape) * dtype_size(store->element.dtype)),
            *digest);
    if (store->kind == STORE_MEMORY || (store->kind == STORE_HDF5 && !store->chunked))
        return STATUS_OK;
    /* A contiguous dataset is taken in pieces. */
    const int64_t plain_bytes = store->chunk_bytes / shape_rows(&store->shape) * rows;
    const int64_t count =
        store->chunked ? ceil_div(rows, store->chunk.extent[0]) * store_chunks_in_layer(store)
                       : ceil_div(plain_bytes, TASK_BYTES);
    const int64_t room = min64(most_bytes, store->chunked ? store->chunk_bytes : TASK_BYTES);
    char *bytes = NEW(char, room);
    status_t status = STATUS_OK;
    for (int64_t chunk = count - 1; chunk >= 0 && status == STATUS_OK; chunk -= stride) {
        chunk_place_t place;
        if (store->chunked)
            place = *growth_place(store->growth, chunk);
        else
            place = (chunk_place_t){.address = store->places->address + chunk * TASK_BYTES,
                                    .bytes = plain_bytes - chunk * TASK_BYTES};
        status = store_read(store, bytes, min64(place.bytes, room), place.address, diag);
        *digest = XXH3_64bits_withSeed(bytes, (size_t)min64(place.bytes, room), *digest);
    }
    if (status != STATUS_OK)
        store_blame(store, -1, diag);
    free(bytes);
    return status;
}

/* Notes in each store how many of its rows are among the first `rows`, and counts those stores. */
static int64_t mark_stores(const source_t *joined, int64_t rows)
{
    const extent_map_t *map = &joined->map;
    int64_t count = 0;
    for (int64_t i = 0; i < map->regions.count && map->regions.items[i].axes[0].start < rows; i++) {
        growth_t *growth = map->regions.items[i].store->growth;
        const extent_axis_t *along = map->regions.items[i].axes;
        const int64_t beyond = along->store_axis == 0 ? along->start + along->count - rows : 0;
        if (!growth)
            continue;
        count += growth->digested == 0;
        growth->digested =
            max64(growth->digested, region_reach(&map->regions.items[i]) - max64(beyond, 0));
    }
    return count;
}

status_t follow_digest(const source_t *source, int64_t frames, uint64_t *digest, diag_t *diag)
{
    enum { SAMPLE_BYTES = 256 << 20, LEAST_BYTES = 64 << 10 };
    const extent_map_t *map = &source->follow->joined->map;
    shape_t shape = source->info.shape;
    const int64_t layout = (int64_t)digest_words(DIGEST_START, shape.extent, shape.rank);
    shape.extent[0] = frames;
    const int64_t stride =
        max64(shape_count(&shape) * dtype_size(source->info.dtype) / SAMPLE_BYTES, 1);
    status_t status = STATUS_OK;
    *digest = 0;
    monitor_enter(&source->follow->lock);
    const int64_t stores = max64(mark_stores(source->follow->joined, frames), 1);
    for (int64_t i = 0; i < map->regions.count; i++) {
        const extent_t *region = &map->regions.items[i];
        growth_t *growth = region->store->growth;
        /* A sum, because the regions that start in one row are in no fixed order. */
        uint64_t own = digest_word(DIGEST_START, region->axes[0].start);
        if (!growth || growth->digested == 0)
            continue;
        if (status == STATUS_OK)
            status = digest_store(region->store, growth->digested, stride,
                                  max64(SAMPLE_BYTES / stores, LEAST_BYTES), &own, diag);
        *digest += own;
        growth->digested = 0;
    }
    monitor_leave(&source->follow->lock);
    *digest = digest_word(digest_word(*digest, layout), source->info.dtype);
    return status;
}

/* Frames beyond the length are an error if a master file gave it, since the user did not. */
static status_t check_length(follow_t *follow, diag_t *diag)
{
    const open_files_t *open_files = &follow->joined->open_files;
    const growth_t *last = open_files->stores.items[open_files->stores.count - 1]->growth;
    const arrivals_t *arrivals = &follow->arrivals;
    const bool has_more = follow->is_cut_short || (last && last->extent > last->wanted) ||
                          arrivals->next_dataset < arrivals->datasets.count ||
                          arrivals->next_file < arrivals->files.count;
    const char *file = follow->joined->parts.items->file;
    const bool may_go_on = last && last->can_grow && !last->is_bounded && !last->has_been_awaited &&
                           !follow->patience.is_constant;
    if (may_go_on && follow->patience.expects_writers && !follow->has_warned) {
        diag_warn("%s could grow further, but was taken to end at its %" PRId64
                  " frames; 'frames' gives another length",
                  file, follow->rows);
        follow->has_warned = true;
    }
    if (follow->ready < follow->rows || !has_more || follow->has_warned)
        return STATUS_OK;
    if (!follow->options.frames)
        return FAIL(diag,
                    "%s announces %" PRId64 " frames, but leads to more; give the input 'frames'",
                    file, follow->rows);
    follow->has_warned = true;
    diag_warn(
        "the input that starts with %s goes on beyond its 'frames', and only the first %" PRId64
        " were read",
        file, follow->rows);
    return STATUS_OK;
}

static status_t check_files(follow_t *follow, diag_t *diag)
{
    const open_files_t *open_files = &follow->joined->open_files;
    diag_t listing = {0};
    if (arrivals_relist(&follow->arrivals, &listing) == STATUS_USAGE)
        return FAIL(diag, "%s", listing.message);
    for (int64_t i = 0; i < open_files->stores.count; i++) {
        const growth_t *growth = open_files->stores.items[i]->growth;
        if (growth && growth->finished)
            TRY(file_check_unchanged(growth->finished, diag));
    }
    return check_length(follow, diag);
}

status_t follow_check_unchanged(const source_t *source, diag_t *diag)
{
    follow_t *follow = source->follow;
    int64_t frames = 0;
    uint64_t digest = 0;
    TRY(follow_catch_up(source, &frames, diag));
    TRY(follow_digest(source, follow_first_rows(follow), &digest, diag));
    if (digest != follow->first_digest)
        return FAIL(diag, "%s:%s was written anew while it was being followed",
                    source->parts.items->file, source->parts.items->dataset);
    monitor_enter(&follow->lock);
    const status_t status = check_files(follow, diag);
    monitor_leave(&follow->lock);
    return status;
}
