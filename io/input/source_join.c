/* Opening the datasets of an input, and joining them along axis 0. */
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/attributes.h"
#include "io/input/formats/table.h"
#include "io/input/match.h"
#include "io/input/netcdf.h"
#include "io/input/store_format.h"
#include "io/input/widen.h"

/* Puts an axis of one element in front of the others. */
static status_t add_first_axis(extent_map_t *part, diag_t *diag)
{
    const int rank = part->shape.rank;
    if (rank == MAX_RANK)
        return FAIL(diag, "'stack' would give it more than %d axes", MAX_RANK);
    extent_map_t stacked = {.dtype = part->dtype, .shape = {.rank = rank + 1, .extent = {1}}};
    for (int axis = 0; axis < rank; axis++)
        stacked.shape.extent[axis + 1] = part->shape.extent[axis];
    for (int64_t i = 0; i < part->regions.count; i++) {
        extent_axis_t axes[MAX_RANK] = {{.count = 1, .store_axis = -1}};
        for (int axis = 0; axis < rank; axis++)
            axes[axis + 1] = part->regions.items[i].axes[axis];
        extent_map_add(&stacked, part->regions.items[i].store, axes);
    }
    extent_map_free(part);
    *part = stacked;
    return STATUS_OK;
}

static shape_t without_first_axis(const shape_t *shape)
{
    shape_t rest = {.rank = shape->rank - 1};
    for (int axis = 1; axis < shape->rank; axis++)
        rest.extent[axis - 1] = shape->extent[axis];
    return rest;
}

static status_t fail_on_shape(const source_t *source, const shape_t *shape, diag_t *diag)
{
    const source_part_t *first = source->parts.items;
    shape_t first_shape = source->map.shape;
    if (source->options.stack) {
        const shape_t own = without_first_axis(shape), other = without_first_axis(&first_shape);
        return FAIL(diag, "its shape %s cannot be stacked with the %s of %s:%s",
                    format_shape(&own).chars, format_shape(&other).chars, first->file,
                    first->dataset);
    }
    if (source->parts.count > 1)
        first_shape.extent[0] = first[1].first_row;
    return FAIL(diag, "its shape %s cannot be joined along axis 0 to the %s of %s:%s",
                format_shape(shape).chars, format_shape(&first_shape).chars, first->file,
                first->dataset);
}

static status_t check_joinable(const source_t *source, const extent_map_t *part, diag_t *diag)
{
    if (part->shape.rank == 0)
        return FAIL(diag, "it is a scalar, which has no axis 0 to be joined along; 'stack: true' "
                          "in a job's input joins along a new axis");
    shape_t expected = source->map.shape;
    expected.extent[0] = part->shape.extent[0];
    if (!shape_equal(&part->shape, &expected))
        return fail_on_shape(source, &part->shape, diag);
    expected.extent[0] += source->map.shape.extent[0];
    if (expected.extent[0] > INT64_MAX / 16 || shape_count(&expected) > INT64_MAX / 16)
        return FAIL(diag, "joining it gives an impossibly large array");
    return STATUS_OK;
}

static const char *copy_name(source_t *source, const char *name)
{
    PUSH(source->names, mem_string(name));
    return source->names.items[source->names.count - 1];
}

status_t source_append_part(source_t *source, const char *file, const char *path,
                            extent_map_t *part, diag_t *diag)
{
    extent_map_t *whole = &source->map;
    const int64_t first_row = whole->shape.extent[0];
    if (source->options.stack)
        TRY(add_first_axis(part, diag));
    if (source->parts.count == 0) {
        whole->shape = part->shape;
    } else {
        TRY(check_joinable(source, part, diag));
        whole->shape.extent[0] += part->shape.extent[0];
    }
    for (int64_t i = 0; i < part->regions.count; i++) {
        extent_t *region = &part->regions.items[i];
        region->axes[0].start += first_row;
        extent_map_add(whole, region->store, region->axes);
    }
    const source_part_t added = {.file = copy_name(source, file),
                                 .dataset = copy_name(source, path),
                                 .first_row = first_row,
                                 .dtype = part->dtype};
    PUSH(source->parts, added);
    return STATUS_OK;
}

/* A failure leaves the attributes unknown, and is reported by whoever then asks for one.
 * Those of a netCDF variable will be read in any case, so they are not listed. */
void source_note_metadata(source_t *source, const object_t *dataset, const store_t *store)
{
    source_part_t *part = &source->parts.items[source->parts.count - 1];
    part->defines_fill = store->defines_fill;
    names_t names = {0};
    diag_t ignored = {0};
    if (netcdf_file_is_signed(dataset->id, &part->in_netcdf_file, &ignored) == STATUS_OK &&
        !part->in_netcdf_file && attributes_list(dataset->id, &names, &ignored) == STATUS_OK) {
        text_t list = {0};
        text_add(&list, "\n");
        for (int64_t i = 0; i < names.count; i++)
            text_add(&list, "%s\n", names.items[i]);
        PUSH(source->names, list.chars);
        part->attributes = list.chars;
    }
    names_free(&names);
}

static status_t add_dataset(source_t *source, const object_t *root, const char *path, diag_t *diag)
{
    const char *file = file_path(root->file);
    search_t search = {.files = &source->open_files.files};
    object_t dataset = {0};
    extent_map_t part = {0};
    const int64_t first_store = source->open_files.stores.count;
    status_t status = STATUS_OK;
    TRY_OUT(object_open_from(root, path, &search, &dataset, diag));
    TRY_OUT(netcdf_open(&dataset, &source->open_files, &part, diag));
    TRY_OUT(source_append_part(source, file, path, &part, diag));
    source_note_metadata(source, &dataset, source->open_files.stores.items[first_store]);
out:
    if (status != STATUS_OK)
        diag_prefix(diag, "%s:%s: ", file, path);
    extent_map_free(&part);
    object_close(&dataset);
    return status;
}

static status_t add_array(source_t *source, const input_format_t *format, const char *file,
                          const char *path, diag_t *diag)
{
    if (source->options.field)
        return FAIL(diag, "it holds plain numbers, and so no field '%s'", source->options.field);
    store_t *store = NULL;
    TRY(store_open_format(format, file, path, &store, diag));
    PUSH(source->open_files.stores, store);
    store_note_files(store, &source->open_files.files);
    extent_map_t map = {0};
    extent_map_of_store(&map, store);
    const status_t status = source_append_part(source, file, path, &map, diag);
    extent_map_free(&map);
    TRY(status);
    PUSH(source->names, store_attribute_names(store));
    source_part_t *part = &source->parts.items[source->parts.count - 1];
    part->attributes = source->names.items[source->names.count - 1];
    part->other_format = store;
    return STATUS_OK;
}

static status_t add_arrays(source_t *source, const input_format_t *format, const char *file,
                           const char *pattern, diag_t *diag)
{
    names_t paths = {0};
    status_t status = format_match_arrays(format, file, pattern, &paths, diag);
    for (int64_t i = 0; i < paths.count && status == STATUS_OK; i++) {
        status = add_array(source, format, file, paths.items[i], diag);
        if (status != STATUS_OK) {
            char *label = label_of_array(file, paths.items[i]);
            diag_prefix(diag, "%s: ", label);
            free(label);
        }
    }
    names_free(&paths);
    return status;
}

static status_t add_file(source_t *source, const char *file, const char *pattern, diag_t *diag)
{
    const input_format_t *format = input_format_for(file);
    if (format)
        return add_arrays(source, format, file, pattern, diag);
    search_t search = {.files = &source->open_files.files};
    SCOPED_OBJECT object_t root = {0};
    if (object_open(file, "/", &search, &root, diag) != STATUS_OK) {
        diag_prefix(diag, "%s:%s: ", file, pattern);
        return STATUS_FAILED;
    }
    names_t paths = {0};
    status_t status = match_datasets(&root, pattern, &paths, diag);
    for (int64_t i = 0; i < paths.count && status == STATUS_OK; i++)
        status = add_dataset(source, &root, paths.items[i], diag);
    names_free(&paths);
    return status;
}

bool location_is_glob(const location_t *location)
{
    bool exists = false;
    return !location->literal && name_is_pattern(location->file) &&
           (path_examine(location->file, &exists, NULL, &(diag_t){0}) != STATUS_OK || !exists);
}

static status_t add_location(source_t *source, const location_t *location, diag_t *diag)
{
    if (location->literal && strcmp(location->dataset, "/") == 0 &&
        !input_format_for(location->file))
        return REFUSE(diag, "'files_from' needs 'dataset', to say what to read of %s",
                      location->file);
    if (location->literal)
        return add_file(source, location->file, location->dataset, diag);
    names_t files = {0};
    status_t status = match_files(location->file, &files, diag);
    for (int64_t i = 0; i < files.count && status == STATUS_OK; i++)
        status = add_file(source, files.items[i], location->dataset, diag);
    names_free(&files);
    return status;
}

/* Whether a part has attributes that say what its numbers mean, whatever their type. */
static status_t find_conventions(const source_t *source, bool *found, diag_t *diag)
{
    static const char *const names[] = {"units",      "scale_factor",   "add_offset",
                                        "_FillValue", "DIMENSION_LIST", "CLASS"};
    for (int64_t part = 0; part < source->parts.count && !*found; part++) {
        attribute_t attributes[COUNT_OF(names)];
        TRY(source_attributes(source, part, names, COUNT_OF(names), attributes, diag));
        *found = strstr(attributes[0].string, " since ") != NULL;
        for (int64_t i = 1; i < COUNT_OF(names); i++)
            *found |= attributes[i].present;
    }
    return STATUS_OK;
}

/* A detector marks bad pixels with an extreme of its integer type. In a wider integer type such a
 * mark would pass for a count, so plain integers have to agree. */
static status_t choose_type(source_t *source, diag_t *diag)
{
    const source_part_t *parts = source->parts.items, *odd = NULL;
    bool used[DTYPE_COUNT] = {false};
    for (int64_t i = 0; i < source->parts.count; i++) {
        used[parts[i].dtype] = true;
        if (!odd && parts[i].dtype != parts[0].dtype)
            odd = &parts[i];
    }
    source->map.dtype = widen_common_type(used);
    bool allowed = !odd || dtype_is_inexact(source->map.dtype);
    TRY(find_conventions(source, &allowed, diag));
    if (!odd || allowed)
        return STATUS_OK;
    return FAIL(diag, "%s:%s: its type %s cannot be joined to the %s of %s:%s", odd->file,
                odd->dataset, dtype_name(odd->dtype), dtype_name(parts->dtype), parts->file,
                parts->dataset);
}

status_t source_join(source_t *source, const location_t *locations, int64_t count, diag_t *diag)
{
    if (count == 0)
        return REFUSE(diag, "an input names no dataset");
    status_t status = STATUS_OK;
    hdf5_lock();
    netcdf_hold_cache();
    source->holds_netcdf_cache = true;
    for (int64_t i = 0; i < count && status == STATUS_OK; i++)
        status = add_location(source, &locations[i], diag);
    TRY(hdf5_leave(status, diag));
    extent_map_sort(&source->map);
    return choose_type(source, diag);
}
