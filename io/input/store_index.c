/* Finding the chunks of a dataset: all at once or, where they are too many to keep, a sample for
 * the planner and then those of each read. */
#include <inttypes.h>
#include <stdlib.h>

#include "io/input/growth.h"
#include "src/base/strided.h"

enum {
    /* A sample is a few runs of neighbours, since those share a node of HDF5's index. */
    SAMPLE_RUN = 16,
    MOST_SAMPLE_RUNS = 64,
    CHUNKS_FOR_A_RUN = 8192,
    FEW_CHUNKS = 64, /* their places take less room than the store does */
};

status_t store_find_chunk(const store_t *store, const object_t *dataset, int64_t chunk,
                          chunk_place_t *place, diag_t *diag)
{
    hsize_t offset[MAX_RANK] = {0};
    bool crosses_edge = false;
    for (int axis = store->shape.rank - 1; axis >= 0; axis--) {
        const int64_t extent = store->shape.extent[axis], step = store->chunk.extent[axis];
        const int64_t start = axis == 0 ? chunk * step : chunk % ceil_div(extent, step) * step;
        chunk /= axis == 0 ? 1 : ceil_div(extent, step);
        offset[axis] = (hsize_t)start;
        crosses_edge |= start + step > extent;
    }
    if (!driver_find_chunk(dataset->id, offset, place)) {
        *place = (chunk_place_t){.address = NO_ADDRESS};
        return hdf5_trouble()->status == STATUS_OK
                   ? STATUS_OK
                   : FAIL_H5(diag, "cannot read the index of the chunks");
    }
    if (store->plain_edges && crosses_edge)
        place->skipped = UINT32_MAX;
    if (place->address < 0 || place->bytes < 0 ||
        place->bytes > file_size(dataset->file) - place->address)
        return FAIL(diag, "the file is truncated: it ends before the chunk does");
    if (store->kind == STORE_RANGES && place->bytes != store->chunk_bytes)
        return FAIL(diag, "it holds %" PRId64 " bytes instead of %" PRId64, place->bytes,
                    store->chunk_bytes);
    return STATUS_OK;
}

static status_t count_written(hid_t dataset, int64_t *written, diag_t *diag)
{
    hsize_t count = 0;
    SCOPED const hid_t space = H5Dget_space(dataset);
    TRY_H5(H5Dget_num_chunks(dataset, space, &count), "the index of the chunks is damaged");
    *written = (int64_t)count;
    return STATUS_OK;
}

/* Only counting the entries of the index tells a chunk that was never written from damage. Fills
 * in the store's places, if it has any, and sets `blamed` to the chunk at fault. */
static status_t find_all(store_t *store, const object_t *dataset, int64_t *blamed, diag_t *diag)
{
    int64_t found = 0, written = -1, first_absent = -1;
    for (int64_t chunk = 0; chunk < store->chunk_count; chunk++) {
        chunk_place_t place = {.address = NO_ADDRESS};
        *blamed = chunk;
        if (found != written)
            TRY(store_find_chunk(store, dataset, chunk, &place, diag));
        else if (!store->places)
            break;
        if (store->places)
            store->places[chunk] = place;
        if (place.address != NO_ADDRESS) {
            found++;
        } else if (written < 0) {
            first_absent = chunk;
            TRY(count_written(dataset->id, &written, diag));
        }
    }
    *blamed = first_absent;
    if (found < written)
        return FAIL(diag,
                    "the index lists %" PRId64 " chunks but only %" PRId64
                    " can be found; the file is damaged or truncated",
                    written, found);
    store->absent_chunks = store->chunk_count - found;
    return STATUS_OK;
}

/* The filter's values need not give the block size, so the first chunk has to. */
status_t store_survey_chunk(store_t *store, const chunk_place_t *place, diag_t *diag)
{
    store->stored_bytes += place->bytes;
    if (!store->device || !store_sends_chunk(store, place))
        return STATUS_OK;
    if (store->scheme.framing != FRAMING_NONE && store->scheme.header_bytes == 0 &&
        place->bytes > SCHEME_HEADER_BYTES) {
        uint8_t header[SCHEME_HEADER_BYTES];
        TRY(file_read(store->file, header, sizeof header, place->address, diag));
        store->device = store_device_decoder(store, header, &store->scheme);
    }
    const bool is_known = store->scheme.framing == FRAMING_NONE || store->scheme.header_bytes;
    if (store->device && is_known && store_sends_chunk(store, place)) {
        store->device_chunks++;
        store->largest_device_chunk = max64(store->largest_device_chunk, place->bytes);
    }
    return STATUS_OK;
}

void store_extrapolate(store_t *store, int64_t surveyed)
{
    const double factor = (double)store->chunk_count / (double)surveyed;
    store->stored_bytes = (int64_t)((double)store->stored_bytes * factor);
    store->device_chunks = store->device_chunks == surveyed
                               ? store->chunk_count
                               : (int64_t)((double)store->device_chunks * factor);
}

static status_t index_whole(store_t *store, const object_t *dataset, int64_t *blamed, diag_t *diag)
{
    void *places = NULL;
    TRY(mem_bulk(mul_saturated(store->chunk_count, sizeof(chunk_place_t)),
                 "the index of the chunks", &places, diag));
    store->places = places;
    TRY(find_all(store, dataset, blamed, diag));
    for (*blamed = 0; *blamed < store->chunk_count; ++*blamed)
        TRY(store_survey_chunk(store, &store->places[*blamed], diag));
    return STATUS_OK;
}

static status_t index_sample(store_t *store, const object_t *dataset, int64_t *blamed, diag_t *diag)
{
    const int64_t runs = min64(ceil_div(store->chunk_count, CHUNKS_FOR_A_RUN), MOST_SAMPLE_RUNS);
    for (int64_t i = 0; i < runs * SAMPLE_RUN; i++) {
        chunk_place_t place;
        *blamed = store->chunk_count / runs * (i / SAMPLE_RUN) + i % SAMPLE_RUN;
        TRY(store_find_chunk(store, dataset, *blamed, &place, diag));
        TRY(store_survey_chunk(store, &place, diag));
    }
    store_extrapolate(store, runs * SAMPLE_RUN);
    /* A batch that outgrows this room is decoded on the host. */
    store->largest_device_chunk += store->largest_device_chunk / 4;
    /* H5Dread would not tell of an absent chunk. */
    return store->kind == STORE_HDF5 ? find_all(store, dataset, blamed, diag) : STATUS_OK;
}

static status_t build_index(store_t *store, bool whole, int64_t *blamed, diag_t *diag)
{
    SCOPED_OBJECT object_t dataset = {0};
    TRY(object_reopen(store->file, store->path, &dataset, diag));
    store->stored_bytes = store->device_chunks = 0;
    store->device = store_device_decoder(store, NULL, &store->scheme);
    if (whole || store->chunk_count <= FEW_CHUNKS)
        return index_whole(store, &dataset, blamed, diag);
    return index_sample(store, &dataset, blamed, diag);
}

status_t store_index(store_t *store, bool whole, diag_t *diag)
{
    if (store->places)
        return STATUS_OK;
    int64_t blamed = -1;
    status_t status = STATUS_OK;
    if (!store->format)
        status = build_index(store, whole, &blamed, diag);
    else if (store->format->index)
        status = store->format->index(&store->array, diag);
    if (store->format)
        store->stored_bytes = store->array.stored_bytes;
    if (status != STATUS_OK) {
        store_blame(store, blamed, diag);
        free(store->places);
        store->places = NULL;
    }
    return status;
}

void store_warn_of_absent_chunks(const store_t *store, const char *more)
{
    if (store->chunked)
        diag_warn("%s:%s: %" PRId64 " of %" PRId64
                  " chunks were never written, and read as the fill value%s",
                  file_path(store->file), store->path, (int64_t)store->absent_chunks,
                  store->chunk_count, more);
    else
        diag_warn("%s:%s was never written, and reads as the fill value%s", file_path(store->file),
                  store->path, more);
}

/* The first chunk that is absent has the whole index checked, which keeps none of it. */
static status_t look_up(store_t *store, const int64_t *chunks, int64_t count, chunk_place_t *places,
                        int64_t *blamed, diag_t *diag)
{
    const object_t *dataset = NULL;
    TRY(store_borrow_dataset(store, &dataset, diag));
    for (int64_t i = 0; i < count; i++) {
        *blamed = chunks[i];
        TRY(store_find_chunk(store, dataset, chunks[i], &places[i], diag));
        if (places[i].address == NO_ADDRESS && store->absent_chunks == 0) {
            TRY(find_all(store, dataset, blamed, diag));
            store_warn_of_absent_chunks(store, "");
        }
    }
    return STATUS_OK;
}

status_t store_locate(const store_t *store, const int64_t *chunks, int64_t count,
                      chunk_place_t *places, diag_t *diag)
{
    if (!store->places && !store->growth) {
        int64_t blamed = -1;
        hdf5_lock();
        const status_t status =
            hdf5_leave(look_up((store_t *)store, chunks, count, places, &blamed, diag), diag);
        if (status != STATUS_OK)
            store_blame(store, blamed, diag);
        return status;
    }
    for (int64_t i = 0; i < count; i++)
        if (store->chunks_in_order)
            places[i] = (chunk_place_t){.address = chunks[i] * store->chunk_bytes};
        else
            places[i] =
                store->places ? store->places[chunks[i]] : *growth_place(store->growth, chunks[i]);
    return STATUS_OK;
}
