/* Finding every chunk of a dataset. */
#include <inttypes.h>
#include <stdlib.h>

#include "io/input/store.h"
#include "src/base/strided.h"

static bool crosses_edge(const store_t *store, const hsize_t *offset)
{
    for (int axis = 0; axis < store->shape.rank; axis++)
        if ((int64_t)offset[axis] + store->chunk.extent[axis] > store->shape.extent[axis])
            return true;
    return false;
}

static void advance(const store_t *store, hsize_t *offset)
{
    for (int axis = store->shape.rank - 1; axis >= 0; axis--) {
        offset[axis] += (hsize_t)store->chunk.extent[axis];
        if (offset[axis] < (hsize_t)store->shape.extent[axis])
            return;
        offset[axis] = 0;
    }
}

static status_t check_place(const store_t *store, const chunk_place_t *place, diag_t *diag)
{
    if (place->address < 0 || place->bytes < 0 ||
        place->bytes > file_size(store->file) - place->address)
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

/* A look-up fails alike for a chunk never written and for a damaged index. Only counting the
 * entries of the index tells the two apart. Sets `blamed` to the chunk at fault. */
static status_t find_chunks(store_t *store, hid_t dataset, int64_t *blamed, diag_t *diag)
{
    hsize_t offset[MAX_RANK] = {0};
    int64_t found = 0, written = -1, first_absent = -1;
    for (int64_t chunk = 0; chunk < store->chunk_count; chunk++, advance(store, offset)) {
        chunk_place_t *place = &store->places[chunk];
        *blamed = chunk;
        if (found != written && driver_find_chunk(dataset, offset, place)) {
            TRY(check_place(store, place, diag));
            if (store->plain_edges && crosses_edge(store, offset))
                place->skipped = UINT32_MAX;
            found++;
            continue;
        }
        *place = (chunk_place_t){.address = NO_ADDRESS};
        if (hdf5_trouble()->status != STATUS_OK)
            return FAIL_H5(diag, "cannot read the index of the chunks");
        if (written < 0) {
            first_absent = chunk;
            TRY(count_written(dataset, &written, diag));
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
static status_t survey_for_device(store_t *store, int64_t *blamed, diag_t *diag)
{
    store->device = store_device_decoder(store, NULL, &store->scheme);
    for (int64_t chunk = 0; chunk < store->chunk_count && store->device; chunk++) {
        const chunk_place_t *place = &store->places[chunk];
        if (store->scheme.framing != FRAMING_NONE && store->scheme.header_bytes == 0 &&
            store_sends_chunk(store, place) && place->bytes > SCHEME_HEADER_BYTES) {
            uint8_t header[SCHEME_HEADER_BYTES];
            *blamed = chunk;
            TRY(file_read(store->file, header, sizeof header, place->address, diag));
            store->device = store_device_decoder(store, header, &store->scheme);
        }
        const bool is_known = store->scheme.framing == FRAMING_NONE || store->scheme.header_bytes;
        if (store->device && is_known && store_sends_chunk(store, place)) {
            store->device_chunks++;
            store->largest_device_chunk = max64(store->largest_device_chunk, place->bytes);
        }
    }
    return STATUS_OK;
}

static status_t build_index(store_t *store, int64_t *blamed, diag_t *diag)
{
    const shape_t grid = shape_grid(&store->shape, &store->chunk);
    store->chunk_count = shape_count(&grid);
    void *places = NULL;
    TRY(mem_bulk(mul_saturated(store->chunk_count, sizeof(chunk_place_t)),
                 "the index of the chunks", &places, diag));
    store->places = places;
    SCOPED_OBJECT object_t dataset = {0};
    TRY(object_reopen(store->file, store->path, &dataset, diag));
    TRY(find_chunks(store, dataset.id, blamed, diag));
    return survey_for_device(store, blamed, diag);
}

status_t store_index(store_t *store, diag_t *diag)
{
    if (store->places)
        return STATUS_OK;
    int64_t blamed = -1;
    status_t status = STATUS_OK;
    if (!store->format)
        status = build_index(store, &blamed, diag);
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
