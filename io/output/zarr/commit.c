#include "io/output/zarr/commit.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/box.h"
#include "base/strided.h"
#include "io/hdf5/scales.h"
#include "io/hdf5/types.h"
#include "io/output/folder.h"
#include "io/output/hdf5/output_file.h"
#include "io/output/writing.h"
#include "io/output/zarr/attributes.h"
#include "io/output/zarr/documents.h"
#include "io/output/zarr/writer.h"

typedef struct {
    const output_t *output;
    const output_index_t *index;
} translation_t;

static bool is_in_shards(const output_dataset_t *dataset)
{
    return dataset && dataset->shard_count > 0;
}

/* Takes over the document. */
static status_t write_document(const output_t *output, const char *node, json_object *document,
                               diag_t *diag)
{
    char *path = mem_format("%s%s/zarr.json", output->folder, strcmp(node, "/") == 0 ? "" : node);
    char *text = json_format(document);
    const status_t status = folder_write_whole(output, path, text, (int64_t)strlen(text), diag);
    json_object_put(document);
    free(text);
    free(path);
    return status;
}

static status_t write_only_chunk(const output_t *output, const zarr_output_array_t *array,
                                 const void *data, int64_t bytes, diag_t *diag)
{
    const saved_array_t whole = {
        .name = (char *)array->path, .shape = array->shape, .storage.chunks = array->shape};
    char *path = folder_file_path(output, &whole, 0);
    const status_t status = folder_write_whole(output, path, data, bytes, diag);
    free(path);
    return status;
}

static uint8_t *put_length(uint8_t *at, int64_t length)
{
    const uint32_t stored = htole32((uint32_t)length);
    memcpy(at, &stored, sizeof stored);
    return at + sizeof stored;
}

/* The codec vlen-utf8: the number of strings, then each behind its length. */
static status_t write_strings(const output_t *output, hid_t dataset,
                              const zarr_output_array_t *array, diag_t *diag)
{
    const int64_t count = shape_count(&array->shape);
    json_object *strings = json_object_new_array();
    void *chunk = NULL;
    status_t status = STATUS_OK;
    TRY_OUT(zarr_read_strings(dataset, count, strings, diag));
    int64_t bytes = (count + 1) * (int64_t)sizeof(uint32_t);
    for (int64_t i = 0; i < count; i++)
        bytes += json_object_get_string_len(json_object_array_get_idx(strings, (size_t)i));
    TRY_OUT(mem_bulk(bytes, "text", &chunk, diag));
    uint8_t *at = put_length(chunk, count);
    for (int64_t i = 0; i < count; i++) {
        json_object *string = json_object_array_get_idx(strings, (size_t)i);
        const int length = json_object_get_string_len(string);
        at = mempcpy(put_length(at, length), json_object_get_string(string), (size_t)length);
    }
    status = write_only_chunk(output, array, chunk, bytes, diag);
out:
    free(chunk);
    json_object_put(strings);
    return status;
}

static status_t write_shards(const output_t *output, const zarr_output_array_t *array,
                             const void *values, diag_t *diag)
{
    const saved_array_t saved = {.name = (char *)array->path,
                                 .dtype = array->dtype,
                                 .shape = array->shape,
                                 .storage.chunks = array->layout.shard};
    const box_t box = box_whole(&array->shape);
    array_writer_t *writer = zarr_writer_create(output, &saved, &array->layout);
    writing_t *writing = writing_create();
    codec_scratch_t *scratch = codec_scratch_create();
    status_t status = STATUS_OK;
    writing_plan(writing, writer, &box, values);
    for (int64_t task = 0; task < writing_task_count(writing) && status == STATUS_OK; task++)
        status = writing_run_task(writing, task, scratch, diag);
    codec_scratch_destroy(&scratch);
    writing_destroy(&writing);
    const status_t closed = array_writer_close(&writer, diag);
    return status == STATUS_OK ? closed : status;
}

static status_t write_numbers(const output_t *output, hid_t dataset, zarr_output_array_t *array,
                              diag_t *diag)
{
    const storage_t *storage = array->dataset ? &array->dataset->deferred_storage : NULL;
    if (storage && storage->chunks.rank > 0)
        array->layout = zarr_choose_shards(array->dtype, &array->shape, storage, &array->shape);
    SCOPED const hid_t type = type_from_dtype(array->dtype);
    const int64_t bytes = shape_count(&array->shape) * dtype_size(array->dtype);
    void *values = NULL;
    TRY(mem_bulk(bytes, array->path, &values, diag));
    status_t status = STATUS_OK;
    if (hdf5_read(dataset, type, H5S_ALL, H5S_ALL, values) < 0)
        status = FAIL_H5(diag, "cannot read it back");
    else if (array->layout.storage.chunks.rank > 0)
        status = write_shards(output, array, values, diag);
    else
        status = write_only_chunk(output, array, values, bytes, diag);
    free(values);
    return status;
}

/* The journal has the shard as the storage's chunks, and the chunk as its one box. */
static zarr_layout_t recall_layout(const output_dataset_t *dataset)
{
    zarr_layout_t layout = {.storage = dataset->storage, .shard = dataset->storage.chunks};
    memcpy(layout.storage.chunks.extent, dataset->shards->count, sizeof dataset->shards->count);
    return layout;
}

static status_t write_values(const output_t *output, hid_t dataset, zarr_output_array_t *array,
                             diag_t *diag)
{
    if (is_in_shards(array->dataset)) {
        array->layout = recall_layout(array->dataset);
        return folder_check_complete(array->dataset, diag);
    }
    if (shape_count(&array->shape) == 0)
        return STATUS_OK;
    return array->is_text ? write_strings(output, dataset, array, diag)
                          : write_numbers(output, dataset, array, diag);
}

static const output_dataset_t *find_dataset(const output_index_t *index, const char *path)
{
    for (int64_t i = 0; i < index->dataset_count; i++)
        if (strcmp(index->datasets[i].path, path) == 0)
            return &index->datasets[i];
    return NULL;
}

static status_t translate_dataset(const translation_t *translation, const object_t *dataset,
                                  json_object *attributes, diag_t *diag)
{
    SCOPED const hid_t type = H5Dget_type(dataset->id);
    SCOPED const hid_t space = H5Dget_space(dataset->id);
    zarr_output_array_t array = {.path = dataset->path,
                                 .is_text = H5Tget_class(type) == H5T_STRING,
                                 .dataset = find_dataset(translation->index, dataset->path)};
    element_t element = {0};
    /* Only a variable that `like` brings along in its own type can be neither numbers nor text.
     * A bool is read from the file too, since a netCDF one has it as int8. */
    if (array.dataset && !array.dataset->original && array.dataset->dtype != DTYPE_BOOL) {
        element.dtype = array.dataset->dtype;
    } else if (!array.is_text && element_from_type(type, &element, &(diag_t){0}) != STATUS_OK) {
        diag_warn("Zarr has no %s type for %s, so it is left out", type_class_name(type),
                  array.path);
        return STATUS_OK;
    }
    array.dtype = element.dtype;
    TRY(hdf5_shape(space, &array.shape, diag));
    TRY(write_values(translation->output, dataset->id, &array, diag));
    return write_document(translation->output, array.path,
                          zarr_array_document(&array, json_object_get(attributes)), diag);
}

/* A pyramid's group stands where the job has put a dataset, so it has that one's attributes. */
static status_t translate_group(const translation_t *translation, const object_t *group,
                                json_object *attributes, diag_t *diag)
{
    if (zarr_describe_pyramid(translation->index, group->path, attributes)) {
        SCOPED_OBJECT object_t level = {0};
        TRY(object_open_from(group, "0", NULL, &level, diag));
        TRY(zarr_translate_attributes(&level, attributes, diag));
        json_object_object_del(attributes, "_FillValue");
    }
    return write_document(translation->output, group->path,
                          zarr_group_document(json_object_get(attributes)), diag);
}

static status_t translate_object(const translation_t *translation, const object_t *object,
                                 diag_t *diag)
{
    json_object *attributes = json_create();
    status_t status = zarr_translate_attributes(object, attributes, diag);
    if (status == STATUS_OK && object_is_group(object))
        status = translate_group(translation, object, attributes, diag);
    else if (status == STATUS_OK && !scale_is_bare_dimension(object->id))
        status = translate_dataset(translation, object, attributes, diag);
    json_object_put(attributes);
    if (status != STATUS_OK)
        diag_prefix(diag, "%s: ", object->path);
    return status;
}

static status_t translate_tree(const translation_t *translation, const object_t *object,
                               diag_t *diag)
{
    TRY(translate_object(translation, object, diag));
    names_t names = {0};
    status_t status = object_is_group(object) ? object_members(object, &names, diag) : STATUS_OK;
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++) {
        SCOPED_OBJECT object_t member = {0};
        status = object_open_from(object, names.items[i], NULL, &member, diag);
        if (status == STATUS_OK)
            status = translate_tree(translation, &member, diag);
    }
    names_free(&names);
    return status;
}

/* An array that is in its shards has a dataset without elements in the HDF5 file. */
static status_t write_hdf5(const output_t *output, const output_index_t *index, diag_t *diag)
{
    output_dataset_t *datasets = NEW(output_dataset_t, index->dataset_count);
    for (int64_t i = 0; i < index->dataset_count; i++) {
        datasets[i] = index->datasets[i];
        datasets[i].is_stored_elsewhere = is_in_shards(&datasets[i]);
        datasets[i].storage = (storage_t){.compression = COMPRESSION_NONE};
        datasets[i].shard_count = 0;
    }
    output_index_t in_hdf5 = *index;
    in_hdf5.datasets = datasets;
    const status_t status = index_write(output, &in_hdf5, diag);
    free(datasets);
    return status;
}

static status_t write_and_translate(const output_t *output, const output_index_t *index,
                                    diag_t *diag)
{
    SCOPED_OBJECT object_t root = {0};
    TRY(write_hdf5(output, index, diag));
    TRY(object_open(output->temporary, "/", NULL, &root, diag));
    return translate_tree(&(translation_t){.output = output, .index = index}, &root, diag);
}

status_t zarr_write_index(const output_t *output, const output_index_t *index, diag_t *diag)
{
    hdf5_lock();
    const status_t status = hdf5_leave(write_and_translate(output, index, diag), diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "%s: ", output->path);
    return status;
}
