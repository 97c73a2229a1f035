/* The attributes and dimension scales of a source. */
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/attributes.h"
#include "io/hdf5/scales.h"
#include "io/input/follow_state.h"
#include "io/input/netcdf.h"
#include "io/input/source_metadata.h"
#include "io/input/store_format.h"
#include "io/input/units.h"

status_t source_open_part(const source_t *source, int64_t part, object_t *dataset, diag_t *diag)
{
    const source_part_t *named = &source->parts.items[part];
    if (named->other_format)
        return store_open_metadata(named->other_format, dataset, diag);
    return object_open(named->file, named->dataset, NULL, dataset, diag);
}

status_t source_blame_part(const source_t *source, int64_t part, status_t status, diag_t *diag)
{
    const source_part_t *named = &source->parts.items[part];
    if (status != STATUS_OK)
        diag_prefix(diag, "%s:%s: ", named->file, named->dataset);
    return status;
}

bool source_part_may_have(const source_t *source, int64_t part, const char *const *names,
                          int64_t count)
{
    const char *known = source->parts.items[part].attributes;
    bool found = !known;
    for (int64_t i = 0; i < count && !found; i++) {
        char *line = mem_format("\n%s\n", names[i]);
        found = strstr(known, line) != NULL;
        free(line);
    }
    return found;
}

status_t source_read_attributes(const source_t *source, int64_t part, const char *const *names,
                                int64_t count, attribute_t *attributes, diag_t *diag)
{
    if (!source_part_may_have(source, part, names, count)) {
        memset(attributes, 0, (size_t)count * sizeof *attributes);
        return STATUS_OK;
    }
    SCOPED_OBJECT object_t dataset = {0};
    TRY(source_open_part(source, part, &dataset, diag));
    for (int64_t i = 0; i < count; i++)
        TRY(source_blame_part(source, part,
                              attribute_read(dataset.id, names[i], &attributes[i], diag), diag));
    return STATUS_OK;
}

status_t source_attributes(const source_t *source, int64_t part, const char *const *names,
                           int64_t count, attribute_t *attributes, diag_t *diag)
{
    hdf5_lock();
    return hdf5_leave(source_read_attributes(source, part, names, count, attributes, diag), diag);
}

static bool mean_the_same(const char *name, const attribute_t *a, const attribute_t *b)
{
    if (strcmp(name, "units") == 0 && *a->string && *b->string)
        return units_are_equal(a->string, b->string);
    return attribute_equal(a, b);
}

status_t source_compare_parts(const source_t *source, int64_t from, const char *const *names,
                              int64_t count, int64_t *differing, diag_t *diag)
{
    *differing = 0;
    if (source->parts.count < 2)
        return STATUS_OK;
    attribute_t *first = NEW(attribute_t, 2 * count), *other = first + count;
    status_t status = source_read_attributes(source, 0, names, count, first, diag);
    for (int64_t part = from; part < source->parts.count && status == STATUS_OK && *differing == 0;
         part++) {
        status = source_read_attributes(source, part, names, count, other, diag);
        for (int64_t i = 0; i < count && status == STATUS_OK; i++)
            if (!mean_the_same(names[i], &first[i], &other[i]))
                *differing = part;
    }
    free(first);
    return status;
}

static const char *const unit_names[] = {"units", "calendar"};
static const char *const packing_names[] = {"scale_factor", "add_offset"};

/* Appends the file and the path of a part's scale, if it has one that holds a value per element. */
static status_t find_scale(const source_t *source, int64_t part, int axis, names_t *found,
                           diag_t *diag)
{
    SCOPED_OBJECT object_t dataset = {0};
    SCOPED_OBJECT object_t scale = {0};
    static const char *const scale_names[] = {"DIMENSION_LIST"};
    if (axis < 0 || !source_part_may_have(source, part, scale_names, COUNT_OF(scale_names)))
        return STATUS_OK;
    TRY(source_open_part(source, part, &dataset, diag));
    TRY(source_blame_part(source, part, scale_open(&dataset, axis, &scale, diag), diag));
    if (!scale.file || scale_is_bare_dimension(scale.id))
        return STATUS_OK;
    if (axis == 0 && source->follow && !source->follow->shows_all_parts)
        return source_blame_part(
            source, part, REFUSE(diag, "the coordinates of its axis 0 cannot be followed"), diag);
    SCOPED const hid_t type = H5Dget_type(scale.id);
    shape_t data_shape, shape;
    element_t element = {0};
    diag_t ignored = {0};
    if (element_from_type(type, &element, &ignored) != STATUS_OK)
        return STATUS_OK;
    TRY(source_blame_part(source, part, netcdf_shape(&dataset, &data_shape, diag), diag));
    if (netcdf_shape(&scale, &shape, &ignored) == STATUS_OK && shape.rank == 1 &&
        shape.extent[0] == data_shape.extent[axis]) {
        PUSH(*found, mem_string(file_path(scale.file)));
        PUSH(*found, mem_string(scale.path));
    }
    return STATUS_OK;
}

static status_t find_scales(const source_t *source, int64_t first, int64_t count, int axis,
                            names_t *found, diag_t *diag)
{
    for (int64_t i = 0; i < count; i++) {
        TRY(find_scale(source, first + i, source_part_axis(source, axis), found, diag));
        if (found->count == 0)
            return STATUS_OK;
        if (found->count < 2 * (i + 1))
            return source_blame_part(
                source, first + i,
                FAIL(diag, "it lacks the scale of axis 0 that %s has", *found->items), diag);
    }
    return STATUS_OK;
}

static status_t check_units(const source_t *scale, diag_t *diag)
{
    int64_t differing = 0;
    TRY(source_compare_parts(scale, 1, unit_names, COUNT_OF(unit_names), &differing, diag));
    const char *what = "units or calendar";
    if (differing == 0) {
        TRY(source_compare_parts(scale, 1, packing_names, COUNT_OF(packing_names), &differing,
                                 diag));
        what = "scale_factor or add_offset";
    }
    const source_part_t *parts = scale->parts.items;
    if (differing > 0)
        return FAIL(diag, "the dimension scales %s:%s and %s:%s cannot be joined: their %s differ",
                    parts->file, parts->dataset, parts[differing].file, parts[differing].dataset,
                    what);
    return STATUS_OK;
}

/* Joins the scales of some parts. */
static status_t open_scales(const source_t *source, int64_t first, int64_t parts, int axis,
                            source_t **scale, diag_t *diag)
{
    *scale = NULL;
    names_t found = {0};
    hdf5_lock();
    status_t status = hdf5_leave(find_scales(source, first, parts, axis, &found, diag), diag);
    const int64_t count = found.count / 2;
    location_t *locations = NEW(location_t, count);
    for (int64_t i = 0; i < count; i++)
        locations[i] = (location_t){
            .file = found.items[2 * i], .dataset = found.items[2 * i + 1], .literal = true};
    const source_options_t options = {.missing = source->open_files.missing,
                                      .ignore_coordinates = source->options.ignore_coordinates};
    if (status == STATUS_OK && count > 0)
        status = source_open(locations, count, &options, scale, diag);
    free(locations);
    names_free(&found);
    return status;
}

status_t source_open_scale_as_stored(const source_t *source, int axis, source_t **scale,
                                     diag_t *diag)
{
    const int64_t parts = axis == 0 ? source->parts.count : min64(source->parts.count, 1);
    return open_scales(source, 0, parts, axis, scale, diag);
}

status_t source_open_scale(const source_t *source, int axis, source_t **scale, diag_t *diag)
{
    TRY(source_open_scale_as_stored(source, axis, scale, diag));
    if (!*scale)
        return STATUS_OK;
    hdf5_lock();
    const status_t status = hdf5_leave(check_units(*scale, diag), diag);
    if (status != STATUS_OK)
        source_close(scale);
    return status;
}

status_t source_open_part_scale(const source_t *source, int64_t part, int axis, source_t **scale,
                                diag_t *diag)
{
    return open_scales(source, part, 1, axis, scale, diag);
}
