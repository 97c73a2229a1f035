#include "io/input/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/filters.h"
#include "io/input/growth.h"
#include "io/input/matlab.h"
#include "src/base/strided.h"

enum {
    TINY_CHUNK_BYTES = 32 << 10,     /* reading more than is selected beats one call per chunk */
    VIRTUAL_WINDOW_BYTES = 16 << 20, /* each H5Dread visits every mapping */
};

int64_t store_record_bytes(const store_t *store, int64_t elements)
{
    const field_t *field = &store->field;
    return mul_saturated(ceil_div(elements, shape_count(&field->array)), field->record_bytes);
}

bool store_is_interleaved(const store_t *store)
{
    const field_t *field = &store->field;
    return field->record_bytes > shape_count(&field->array) * dtype_size(store->element.dtype);
}

void store_choose_window(store_t *store, int64_t bytes)
{
    const int64_t size = ceil_div(store->field.record_bytes, shape_count(&store->field.array));
    const shape_t ones = shape_ones(store->shape.rank);
    store->chunk_bytes = store_record_bytes(store, shape_count(&store->chunk));
    if (store->kind == STORE_CHUNKS || store->kind == STORE_FORMAT)
        store->window = store->chunk;
    else if (store->kind == STORE_HDF5 && store->chunked)
        store->window = shape_window(&store->shape, &store->chunk, size, bytes);
    else
        store->window = shape_window(&store->chunk, &ones, size, bytes);
}

store_t *store_create(store_kind_t kind, dtype_t dtype, const shape_t *shape)
{
    store_t *store = NEW(store_t, 1);
    store->kind = kind;
    store->element.dtype = dtype;
    store->field.record_bytes = dtype_size(dtype);
    store->shape = store->chunk = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        store->chunk.extent[axis] = max64(shape->extent[axis], 1);
    store_choose_window(store, TASK_BYTES);
    store->places = NEW(chunk_place_t, 1);
    store->places->bytes = store->chunk_bytes;
    store->chunk_count = 1;
    return store;
}

void store_close(store_t **store)
{
    if (!*store)
        return;
    if ((*store)->kind == STORE_HDF5 ||
        ((*store)->chunked && !(*store)->places && !(*store)->growth))
        store_close_recent();
    if ((*store)->format)
        input_array_close((*store)->format, &(*store)->array);
    growth_free(*store);
    free((*store)->label);
    file_close(&(*store)->file);
    free((*store)->path);
    free((*store)->owned_memory);
    free((*store)->member);
    for (int64_t i = 0; i < (*store)->segments.count; i++)
        file_close(&(*store)->segments.items[i].file);
    free((*store)->segments.items);
    free((*store)->places);
    free(*store);
    *store = NULL;
}

static status_t read_fill(store_t *store, hid_t creation, hid_t transfer_type, diag_t *diag)
{
    H5D_fill_value_t defined = H5D_FILL_VALUE_UNDEFINED;
    H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
    TRY_H5(H5Pfill_value_defined(creation, &defined), "cannot read the fill value");
    TRY_H5(H5Pget_fill_time(creation, &time), "cannot read the fill value");
    store->defines_fill = defined == H5D_FILL_VALUE_USER_DEFINED;
    /* HDF5 leaves the buffer alone where filling is off, and h5py then shows zeros. */
    if (defined != H5D_FILL_VALUE_USER_DEFINED || time == H5D_FILL_TIME_NEVER)
        return STATUS_OK;
    const int64_t size = dtype_size(store->element.dtype), count = shape_count(&store->field.array);
    void *values = NULL;
    TRY(mem_bulk(count * size, "the fill value", &values, diag));
    status_t status = STATUS_OK;
    if (H5Pget_fill_value(creation, transfer_type, values) < 0)
        status = FAIL_H5(diag, "cannot read the fill value");
    else if (memcmp(values, (char *)values + size, (size_t)((count - 1) * size)) != 0)
        status =
            FAIL(diag, "its fill value is an array of differing numbers, which cannot be read");
    memcpy(store->fill, values, (size_t)size);
    free(values);
    element_normalise(&store->element, store->fill, size);
    store->has_fill = true;
    return status;
}

static status_t describe_compact(store_t *store, hid_t dataset, hid_t transfer_type, diag_t *diag)
{
    if (store->stored_bytes < shape_count(&store->shape))
        return FAIL(diag, "it holds fewer bytes than its shape needs");
    store->kind = STORE_MEMORY;
    TRY(mem_bulk(store->chunk_bytes, "a compact dataset", &store->owned_memory, diag));
    store->memory = store->owned_memory;
    TRY_H5(H5Dread(dataset, transfer_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, store->owned_memory),
           "cannot read it");
    /* chunk_bytes also counts the other members of a compound type, which were not read. */
    element_normalise(&store->element, store->owned_memory,
                      shape_count(&store->shape) * dtype_size(store->element.dtype));
    return STATUS_OK;
}

static status_t describe_contiguous(store_t *store, hid_t dataset, hid_t creation, diag_t *diag)
{
    const int raw_files = H5Pget_external_count(creation);
    TRY_H5(raw_files, "cannot read the layout");
    if (raw_files > 0)
        return store_open_raw_files(store, dataset, creation, raw_files, diag);
    if (store->stored_bytes == 0) {
        store->kind = STORE_FILL;
        store->absent_chunks = 1;
        return STATUS_OK;
    }
    store->kind = store->element.converted ? STORE_HDF5 : STORE_RANGES;
    const haddr_t address = H5Dget_offset(dataset);
    const int64_t bytes = store->element.converted ? store->stored_bytes : store->chunk_bytes;
    if (bytes > store->stored_bytes)
        return FAIL(diag, "it holds fewer bytes than its shape needs");
    if (address > INT64_MAX || bytes > file_size(store->file) - (int64_t)address)
        return FAIL(diag, "the file is truncated: it ends before the data does");
    store->places->address = (int64_t)address;
    return STATUS_OK;
}

static status_t describe_chunked(store_t *store, hid_t creation, diag_t *diag)
{
    hsize_t chunk[MAX_RANK];
    unsigned options = 0;
    const int rank = store->shape.rank - store->field.array.rank;
    if (H5Pget_chunk(creation, MAX_RANK, chunk) != rank ||
        H5Pget_chunk_opts(creation, &options) < 0)
        return FAIL_H5(diag, "cannot read the shape of the chunks");
    for (int axis = 0; axis < rank; axis++) {
        if (chunk[axis] == 0 || chunk[axis] > INT64_MAX)
            return FAIL(diag, "the shape of its chunks is not valid");
        store->chunk.extent[axis] = (int64_t)chunk[axis];
    }
    const int64_t chunk_bytes = store_record_bytes(store, shape_count(&store->chunk));
    if (shape_count(&store->chunk) > INT64_MAX / 256 || chunk_bytes > INT64_MAX / 32)
        return FAIL(diag, "its chunks of %s are impossibly large",
                    format_shape(&store->chunk).chars);
    const shape_t grid = shape_grid(&store->shape, &store->chunk);
    store->chunk_count = shape_count(&grid);
    store->chunked = true;
    store->plain_edges = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
    free(store->places);
    store->places = NULL;
    TRY(filters_read(creation, &store->pipeline, diag));

    bool known = !store->element.converted;
    for (int i = 0; i < store->pipeline.count; i++)
        known &= codec_knows(&store->pipeline.filters[i]);
    const bool tiny = chunk_bytes <= TINY_CHUNK_BYTES;
    if (known) {
        store->kind = store->pipeline.count > 0 || tiny ? STORE_CHUNKS : STORE_RANGES;
        return STATUS_OK;
    }
    store->kind = STORE_HDF5;
    return filters_check_available(&store->pipeline, diag);
}

status_t store_measure(store_t *store, hid_t dataset, diag_t *diag)
{
    const hsize_t stored = H5Dget_storage_size(dataset);
    if (stored == 0 && hdf5_trouble()->status != STATUS_OK)
        return FAIL_H5(diag, "cannot read the size of its data");
    store->stored_bytes = stored > INT64_MAX / 2 ? 0 : (int64_t)stored;
    return STATUS_OK;
}

static status_t describe_layout(store_t *store, hid_t dataset, hid_t transfer_type, diag_t *diag)
{
    SCOPED const hid_t creation = H5Dget_create_plist(dataset);
    TRY_H5(creation, "cannot read the layout");
    TRY(read_fill(store, creation, transfer_type, diag));
    const H5D_layout_t layout = H5Pget_layout(creation);
    if (layout != H5D_CHUNKED)
        TRY(store_measure(store, dataset, diag));
    store->is_virtual = layout == H5D_VIRTUAL;
    if (layout == H5D_CHUNKED)
        TRY(describe_chunked(store, creation, diag));
    else if (shape_count(&store->shape) == 0)
        store->kind = STORE_FILL;
    else if (layout == H5D_COMPACT)
        TRY(describe_compact(store, dataset, transfer_type, diag));
    else if (layout == H5D_CONTIGUOUS)
        TRY(describe_contiguous(store, dataset, creation, diag));
    else if (!store->is_virtual)
        return FAIL_H5(diag, "cannot read the layout");
    store_choose_window(store, store->is_virtual ? VIRTUAL_WINDOW_BYTES : TASK_BYTES);
    return STATUS_OK;
}

/* The dataset's axes, and then those of an array type. */
static status_t read_shape(hid_t dataset, const field_t *field, shape_t *shape, diag_t *diag)
{
    SCOPED const hid_t space = H5Dget_space(dataset);
    TRY_H5(space, "cannot read the shape");
    TRY(hdf5_shape(space, shape, diag));
    if (shape->rank + field->array.rank > MAX_RANK)
        return FAIL(diag, "with those of its array type, it has more than %d axes", MAX_RANK);
    if (mul_saturated(shape_count(shape), field->record_bytes) > INT64_MAX / 2)
        return FAIL(diag, "its shape %s is impossibly large", format_shape(shape).chars);
    for (int axis = 0; axis < field->array.rank; axis++)
        shape->extent[shape->rank++] = field->array.extent[axis];
    return STATUS_OK;
}

status_t store_open(const object_t *dataset, const char *member, store_t **store, diag_t *diag)
{
    *store = NULL;
    matlab_empty_t empty;
    TRY(matlab_examine(dataset, &empty, diag));
    if (empty.is_empty) {
        *store = store_create(STORE_FILL, empty.dtype, &empty.shape);
        return STATUS_OK;
    }
    if (!object_is_dataset(dataset))
        return FAIL(diag, "it is a %s, not a dataset; 'h5mill info' lists what a file holds",
                    object_is_group(dataset) ? "group" : "named type");
    element_t element;
    field_t field;
    shape_t shape;
    SCOPED const hid_t type = H5Dget_type(dataset->id);
    SCOPED hid_t transfer_type = H5I_INVALID_HID;
    TRY_H5(type, "cannot read the type");
    TRY(field_select(type, member, &field, &element, &transfer_type, diag));
    TRY(read_shape(dataset->id, &field, &shape, diag));

    *store = store_create(STORE_HDF5, element.dtype, &shape);
    (*store)->element = element;
    (*store)->field = field;
    (*store)->member = member ? mem_string(member) : NULL;
    (*store)->chunk_bytes = store_record_bytes(*store, shape_count(&(*store)->chunk));
    (*store)->file = file_share(dataset->file);
    (*store)->path = mem_string(dataset->path);
    const status_t status = describe_layout(*store, dataset->id, transfer_type, diag);
    if (status != STATUS_OK)
        store_close(store);
    return status;
}

/* A device delivers the elements as they are stored, so they must need no further conversion. */
const device_part_t *store_device_decoder(const store_t *store, const uint8_t *header,
                                          chunk_scheme_t *scheme)
{
    if (store->kind != STORE_CHUNKS || store_is_interleaved(store) || store->element.swapped ||
        store->element.dtype == DTYPE_BOOL)
        return NULL;
    if (store->shape.rank > COMPRESSED_RANK || store->chunk_bytes > INT32_MAX)
        return NULL;
    return codec_device_decoder(&store->pipeline, dtype_size(store->element.dtype),
                                store->chunk_bytes, header, scheme);
}

bool stores_share_batches(const store_t *a, const store_t *b)
{
    return a->device == b->device &&
           (a->device != &lz77_device || memcmp(&a->scheme, &b->scheme, sizeof a->scheme) == 0);
}

block_index_t store_block_index(const store_t *store)
{
    return (block_index_t){.size = dtype_size(store->element.dtype),
                           .elements = shape_count(&store->chunk),
                           .block_elements = store->scheme.block_bytes / store->scheme.element_size,
                           .scheme = &store->scheme};
}

void store_blame(const store_t *store, int64_t chunk, diag_t *diag)
{
    if (store->chunked && chunk >= 0) {
        const shape_t grid = shape_grid(&store->shape, &store->chunk);
        const shape_t origin = shape_tile_origin(&grid, &store->chunk, chunk);
        diag_prefix(diag, "chunk %" PRId64 " at %s: ", chunk, format_shape(&origin).chars);
    }
    if (store->label)
        diag_prefix(diag, "%s: ", store->label);
    else if (store->file)
        diag_prefix(diag, "%s%s%s: ", file_path(store->file), store->path ? ":" : "",
                    store->path ? store->path : "");
}
