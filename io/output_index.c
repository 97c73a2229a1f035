/* The HDF5 metadata of the output, written last. */
#include <inttypes.h>
#include <stdlib.h>

#include "io/attributes.h"
#include "io/copy.h"
#include "io/filters.h"
#include "io/scales.h"
#include "io/shards.h"
#include "io/strided.h"
#include "io/types.h"

status_t index_create_with(hid_t file, const char *path, dtype_t dtype, hid_t space, hid_t creation,
                           diag_t *diag)
{
    SCOPED const hid_t type = type_from_dtype(dtype);
    SCOPED const hid_t links = H5Pcreate(H5P_LINK_CREATE);
    TRY_H5(H5Pset_create_intermediate_group(links, 1), "cannot create its groups");
    TRY_H5(H5Pset_char_encoding(links, H5T_CSET_UTF8), "cannot name it");
    TRY_H5(H5Pset_obj_track_times(creation, false), "cannot create it");
    SCOPED const hid_t dataset = H5Dcreate2(file, path, type, space, links, creation, H5P_DEFAULT);
    TRY_H5(dataset, "cannot create it");
    return STATUS_OK;
}

static status_t create_contiguous(hid_t file, const output_dataset_t *dataset, diag_t *diag)
{
    SCOPED const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    SCOPED const hid_t space = library_space(&dataset->shape);
    if (shape_count(&dataset->shape) == 0)
        return index_create_with(file, dataset->path, dataset->dtype, space, creation, diag);
    TRY_H5(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY), "cannot set its layout");
    TRY_H5(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER), "cannot set its layout");
    driver_place_next(dataset->address);
    const status_t status =
        index_create_with(file, dataset->path, dataset->dtype, space, creation, diag);
    driver_place_next(NO_ADDRESS);
    TRY(status);
    SCOPED const hid_t created = H5Dopen2(file, dataset->path, H5P_DEFAULT);
    if (H5Dget_offset(created) != (haddr_t)dataset->address)
        return FAIL(diag, "HDF5 did not place it at the address it was given");
    return STATUS_OK;
}

static int compare_records(const void *first, const void *second)
{
    const int64_t a = ((const chunk_record_t *)first)->index;
    const int64_t b = ((const chunk_record_t *)second)->index;
    return (a > b) - (a < b);
}

/* A chunk that was left out would read as zeros. */
static status_t adopt_chunks(hid_t file, const output_dataset_t *dataset, diag_t *diag)
{
    const shape_t grid = shape_grid(&dataset->shape, &dataset->storage.chunks);
    if (dataset->chunk_count != shape_count(&grid))
        return FAIL(diag, "internal error: %" PRId64 " chunks were written instead of %" PRId64,
                    dataset->chunk_count, shape_count(&grid));
    qsort(dataset->chunks, (size_t)dataset->chunk_count, sizeof *dataset->chunks, compare_records);
    SCOPED const hid_t created = H5Dopen2(file, dataset->path, H5P_DEFAULT);
    for (int64_t index = 0; index < dataset->chunk_count; index++) {
        const chunk_record_t *record = &dataset->chunks[index];
        if (record->index != index)
            return FAIL(diag, "internal error: chunk %" PRId64 " was not written exactly once",
                        min64(index, record->index));
        const shape_t origin = shape_tile_origin(&grid, &dataset->storage.chunks, index);
        hsize_t offset[MAX_RANK];
        library_extents(origin.extent, origin.rank, offset);
        TRY(driver_adopt_chunk(created, offset, record->address, record->bytes, diag));
    }
    TRY_H5(H5Dflush(created), "cannot write the index of its chunks");
    return STATUS_OK;
}

status_t index_create_dataset(hid_t file, const output_dataset_t *dataset, diag_t *diag)
{
    const int rank = dataset->storage.chunks.rank;
    if (rank == 0)
        return create_contiguous(file, dataset, diag);
    hsize_t extent[MAX_RANK], chunk[MAX_RANK], limit[MAX_RANK];
    library_extents(dataset->shape.extent, rank, extent);
    library_extents(dataset->storage.chunks.extent, rank, chunk);
    /* A shard at the edge of an array can be smaller than a chunk. */
    for (int axis = 0; axis < rank; axis++)
        limit[axis] = extent[axis] > chunk[axis] ? extent[axis] : chunk[axis];
    SCOPED const hid_t space = H5Screate_simple(rank, extent, limit);
    SCOPED const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    TRY_H5(H5Pset_chunk(creation, rank, chunk), "cannot set its chunks");
    TRY(filters_write(creation, &dataset->storage, dtype_size(dataset->dtype), diag));
    TRY(index_create_with(file, dataset->path, dataset->dtype, space, creation, diag));
    return adopt_chunks(file, dataset, diag);
}

static status_t describe_dataset(hid_t file, const output_dataset_t *dataset, diag_t *diag)
{
    SCOPED const hid_t object = H5Oopen(file, dataset->path, H5P_DEFAULT);
    TRY_H5(object, "cannot open it");
    TRY(attributes_write(object, dataset->attributes, dataset->attribute_count, diag));
    return dataset->like ? attributes_inherit(object, dataset->like, dataset->same_encoding, diag)
                         : STATUS_OK;
}

bool index_has_shards(const output_index_t *index)
{
    for (int64_t i = 0; i < index->dataset_count; i++)
        if (index->datasets[i].shard_count > 0)
            return true;
    return false;
}

static status_t blame(const output_dataset_t *dataset, status_t status, diag_t *diag)
{
    if (status != STATUS_OK)
        diag_prefix(diag, "%s: ", dataset->path);
    return status;
}

static status_t write_objects(const output_t *output, hid_t file, const output_index_t *index,
                              diag_t *diag)
{
    const output_dataset_t *datasets = index->datasets;
    for (int64_t i = 0; i < index->dataset_count; i++)
        if (datasets[i].shard_count == 0)
            TRY(blame(&datasets[i], index_create_dataset(file, &datasets[i], diag), diag));
    for (int64_t i = 0; i < index->dataset_count; i++) {
        if (datasets[i].shard_count > 0)
            TRY(blame(&datasets[i], shards_join(output, file, &datasets[i], diag), diag));
        TRY(blame(&datasets[i], describe_dataset(file, &datasets[i], diag), diag));
    }
    if (index_has_shards(index))
        TRY(shards_mark(output, file, diag));
    TRY(attributes_write(file, index->attributes, index->attribute_count, diag));

    scales_t scales = {0};
    status_t status = copy_all(file, output->path, index->copies, index->copy_count, &scales, diag);
    for (int64_t i = 0; i < index->dataset_count; i++)
        scales_note_dataset(&scales, &index->datasets[i]);
    if (status == STATUS_OK)
        status = scales_write(file, &scales, diag);
    scales_free(&scales);
    return status;
}

status_t index_write(const output_t *output, const output_index_t *index, diag_t *diag)
{
    hid_t file = H5I_INVALID_HID;
    TRY(driver_create_around(output->temporary, OUTPUT_DATA_START, index->data_end, &file, diag));
    return driver_finish(file, write_objects(output, file, index, diag), diag);
}
