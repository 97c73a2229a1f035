/* The JSON in a TIFF's ImageDescription. */
#include <stdlib.h>
#include <string.h>

#include "io/conventions/cf.h"
#include "io/input/source_metadata.h"
#include "io/input/widen.h"
#include "io/output/tiff/contents.h"
#include "io/tiff/keys.h"

static json_object *member_object(json_object *parent, const char *key)
{
    json_object *found = json_object_object_get(parent, key);
    return found ? found : json_set(parent, key, json_create());
}

static json_object *attributes_at(json_object *description, const char *path)
{
    return member_object(member_object(description, TIFF_KEY_ATTRIBUTES), path);
}

static json_object *new_number(dtype_t dtype, long double number)
{
    if (!dtype_is_integer(dtype))
        return json_object_new_double((double)number);
    return number < 0 ? json_object_new_int64((int64_t)number)
                      : json_object_new_uint64((uint64_t)number);
}

/* Takes over the list, and sets the member to it or to its only item. */
static void set_list(json_object *object, const char *key, json_object *list, bool stays_list)
{
    json_set(object, key, json_object_get(stays_list ? list : json_object_array_get_idx(list, 0)));
    json_object_put(list);
}

static json_object *new_item(const output_attribute_t *attribute, int64_t index)
{
    if (attribute->kind == VALUE_STRING)
        return json_new_text(attribute->strings[index]);
    if (attribute->kind == VALUE_REAL)
        return json_object_new_double(attribute->reals[index]);
    if (attribute->kind == VALUE_BOOL)
        return json_object_new_boolean(attribute->integers[index] != 0);
    return json_object_new_int64(attribute->integers[index]);
}

static void add_attributes(json_object *description, const char *path,
                           const output_attribute_t *attributes, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const output_attribute_t *attribute = &attributes[i];
        json_object *object = attributes_at(description, path);
        if (attribute->is_default && json_object_object_get(object, attribute->name))
            continue;
        json_object *list = json_object_new_array();
        for (int64_t k = 0; k < attribute->count; k++)
            json_append(list, new_item(attribute, k));
        set_list(object, attribute->name, list, attribute->is_array);
    }
}

/* Takes those attributes of `like` in which all its parts agree. */
static status_t inherit(json_object *description, const output_dataset_t *dataset,
                        const char *const *names, int64_t count, diag_t *diag)
{
    for (int64_t i = 0; i < count; i++) {
        attribute_t attribute;
        int64_t differing = 0;
        TRY(source_attributes(dataset->like, 0, &names[i], 1, &attribute, diag));
        if (!*attribute.string && attribute.count == 0)
            continue;
        hdf5_lock();
        TRY(hdf5_leave(source_compare_parts(dataset->like, 1, &names[i], 1, &differing, diag),
                       diag));
        if (differing > 0)
            continue;
        json_object *list = json_object_new_array();
        if (*attribute.string)
            json_append(list, json_new_text(attribute.string));
        for (int64_t k = 0; k < attribute.count; k++)
            json_append(list, new_number(attribute.dtype, attribute_number(&attribute, k)));
        set_list(attributes_at(description, dataset->path), names[i], list, attribute.count > 1);
    }
    return STATUS_OK;
}

static status_t describe_dataset(json_object *description, const output_dataset_t *dataset,
                                 diag_t *diag)
{
    static const char *const meaning[] = {"units", "calendar", "long_name", "standard_name"};
    if (dataset->like)
        TRY(inherit(description, dataset, meaning, COUNT_OF(meaning), diag));
    if (dataset->like && dataset->same_encoding) {
        TRY(inherit(description, dataset, cf_names, CF_ATTRIBUTES, diag));
        TRY(inherit(description, dataset, nwb_names, NWB_ATTRIBUTES, diag));
    }
    if (dataset->has_fill) {
        json_object *object = attributes_at(description, dataset->path);
        json_set(object, cf_names[CF_FILL_VALUE], new_number(dataset->dtype, dataset->fill));
        if (dataset->replaces_missing)
            json_object_object_del(object, cf_names[CF_MISSING_VALUE]);
    }
    add_attributes(description, dataset->path, dataset->attributes, dataset->attribute_count);
    return STATUS_OK;
}

status_t tiff_describe_image(const output_dataset_t *image, const shape_t *shape,
                             json_object **description, diag_t *diag)
{
    *description = json_create();
    json_set_shape(*description, "shape", shape);
    json_set_text(*description, TIFF_KEY_DATASET, image->path);
    return describe_dataset(*description, image, diag);
}

static status_t append_element(json_object *list, dtype_t dtype, const void *element, diag_t *diag)
{
    union {
        int64_t whole;
        uint64_t natural;
        double parts[2];
    } wide = {0};
    if (dtype == DTYPE_BOOL) {
        json_append(list, json_object_new_boolean(*(const uint8_t *)element));
    } else if (dtype == DTYPE_UINT64) {
        memcpy(&wide, element, sizeof wide.natural);
        json_append(list, json_object_new_uint64(wide.natural));
    } else if (dtype_is_integer(dtype)) {
        if (dtype == DTYPE_INT64)
            memcpy(&wide, element, sizeof wide.whole);
        else
            TRY(widen(dtype, element, DTYPE_INT64, &wide, 1, diag));
        json_append(list, json_object_new_int64(wide.whole));
    } else if (dtype_is_float(dtype)) {
        TRY(widen(dtype, element, DTYPE_FLOAT64, &wide, 1, diag));
        json_append(list, json_object_new_double(wide.parts[0]));
    } else {
        TRY(widen(dtype_component(dtype), element, DTYPE_FLOAT64, &wide, 2, diag));
        json_object *number = json_append(list, json_create());
        json_set(number, "real", json_object_new_double(wide.parts[0]));
        json_set(number, "imag", json_object_new_double(wide.parts[1]));
    }
    return STATUS_OK;
}

static status_t add_values(const output_t *output, const output_dataset_t *dataset,
                           json_object *description, diag_t *diag)
{
    const int64_t count = shape_count(&dataset->shape), size = dtype_size(dataset->dtype);
    uint8_t *elements = NEW(uint8_t, count * size);
    json_object *list = json_object_new_array();
    status_t status =
        descriptor_read(output->descriptor, elements, count * size, dataset->address, diag);
    for (int64_t i = 0; i < count && status == STATUS_OK; i++)
        status = append_element(list, dataset->dtype, elements + i * size, diag);
    set_list(member_object(description, TIFF_KEY_VALUES), dataset->path, list,
             dataset->shape.rank > 0 || status != STATUS_OK);
    free(elements);
    return status;
}

status_t tiff_describe_rest(const output_t *output, const output_index_t *index,
                            json_object *description, diag_t *diag)
{
    descriptor_drop_remote_cache(output->descriptor);
    for (int64_t i = 0; i < index->dataset_count; i++) {
        const output_dataset_t *dataset = &index->datasets[i];
        if (tiff_is_image(&dataset->shape))
            continue;
        TRY(add_values(output, dataset, description, diag));
        TRY(describe_dataset(description, dataset, diag));
    }
    descriptor_drop_remote_cache(output->descriptor);
    for (int64_t i = 0; i < index->text_count; i++) {
        const output_text_t *text = &index->texts[i];
        json_set_text(member_object(description, TIFF_KEY_VALUES), text->path, text->text);
        add_attributes(description, text->path, text->attributes.items, text->attributes.count);
    }
    for (int64_t i = 0; i < index->group_count; i++) {
        const output_group_t *group = &index->groups[i];
        add_attributes(description, group->path, group->attributes.items, group->attributes.count);
    }
    add_attributes(description, "/", index->attributes, index->attribute_count);
    return STATUS_OK;
}

const char *tiff_description_text(json_object *description)
{
    const char *text = json_object_to_json_string_ext(
        description, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
    if (!text)
        diag_fatal("out of memory");
    return text;
}

short_string_t tiff_read_attribute(const char *path, const char *name)
{
    tiff_summary_t summary;
    if (tiff_summarise(path, &summary, &(diag_t){0}) != STATUS_OK)
        return (short_string_t){0};
    json_object *all = json_object_object_get(summary.description, TIFF_KEY_ATTRIBUTES);
    json_object *value = json_object_object_get(json_object_object_get(all, "/"), name);
    const short_string_t text = format_short("%s", value ? json_object_get_string(value) : "");
    json_object_put(summary.description);
    return text;
}
