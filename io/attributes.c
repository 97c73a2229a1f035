#include "io/attributes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/types.h"

static status_t read_string(hid_t handle, hid_t type, attribute_t *attribute, diag_t *diag)
{
    const bool variable = H5Tis_variable_str(type) > 0;
    char *fixed = variable ? NULL : NEW(char, (int64_t)H5Tget_size(type) + 1), *pointed = NULL;
    status_t status = STATUS_OK;
    if (H5Aread(handle, type, variable ? (void *)&pointed : fixed) < 0)
        status = FAIL_H5(diag, "cannot read it");
    else if (fixed || pointed)
        (void)snprintf(attribute->string, sizeof attribute->string, "%s", fixed ? fixed : pointed);
    if (!variable && H5Tget_strpad(type) == H5T_STR_SPACEPAD)
        for (size_t end = strlen(attribute->string); end > 0 && attribute->string[end - 1] == ' ';)
            attribute->string[--end] = '\0';
    (void)H5free_memory(pointed);
    free(fixed);
    return status;
}

static status_t read_numbers(hid_t handle, dtype_t dtype, int64_t count, attribute_t *attribute,
                             diag_t *diag)
{
    attribute->dtype = dtype;
    attribute->count = count;
    TRY_H5(H5Aread(handle, H5T_NATIVE_DOUBLE, attribute->real), "cannot read it");
    if (!dtype_is_float(dtype))
        TRY_H5(H5Aread(handle, dtype == DTYPE_UINT64 ? H5T_NATIVE_UINT64 : H5T_NATIVE_INT64,
                       attribute->integer),
               "cannot read it");
    return STATUS_OK;
}

static status_t read_value(hid_t object, const char *name, attribute_t *attribute, diag_t *diag)
{
    SCOPED const hid_t handle = H5Aopen(object, name, H5P_DEFAULT);
    TRY_H5(handle, "cannot open it");
    SCOPED const hid_t type = H5Aget_type(handle);
    SCOPED const hid_t space = H5Aget_space(handle);
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    TRY_H5(count, "cannot read its shape");
    if (H5Tget_class(type) == H5T_STRING)
        return count == 1 ? read_string(handle, type, attribute, diag) : STATUS_OK;
    element_t element = {0};
    diag_t ignored = {0};
    if (count == 0 || count > ATTRIBUTE_MAX_NUMBERS || H5Tget_class(type) == H5T_BITFIELD ||
        element_from_type(type, &element, &ignored) != STATUS_OK)
        return STATUS_OK;
    return read_numbers(handle, element.dtype, count, attribute, diag);
}

status_t attribute_read(hid_t object, const char *name, attribute_t *attribute, diag_t *diag)
{
    const htri_t exists = H5Aexists(object, name);
    TRY_H5(exists, "cannot look for the attribute '%s'", name);
    *attribute = (attribute_t){.present = exists > 0};
    const status_t status = exists ? read_value(object, name, attribute, diag) : STATUS_OK;
    if (status != STATUS_OK)
        diag_prefix(diag, "attribute '%s': ", name);
    return status;
}

bool attribute_equal(const attribute_t *a, const attribute_t *b)
{
    if (a->present != b->present || a->count != b->count || strcmp(a->string, b->string) != 0)
        return false;
    for (int64_t i = 0; i < a->count; i++) {
        const bool both_nan = __builtin_isnan(a->real[i]) && __builtin_isnan(b->real[i]);
        if ((a->real[i] != b->real[i] && !both_nan) || a->integer[i] != b->integer[i])
            return false;
    }
    return true;
}

static herr_t collect_name(hid_t object, const char *name, const H5A_info_t *info, void *context)
{
    (void)object;
    (void)info;
    names_t *names = context;
    PUSH(*names, mem_string(name));
    return 0;
}

status_t attributes_list(hid_t object, names_t *names, diag_t *diag)
{
    TRY_H5(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, NULL, collect_name, names),
           "cannot list the attributes");
    return STATUS_OK;
}

status_t attribute_write_raw(hid_t object, const char *name, hid_t type, hid_t space,
                             const void *values, diag_t *diag)
{
    if (H5Aexists(object, name) > 0)
        TRY_H5(H5Adelete(object, name), "cannot replace the attribute '%s'", name);
    SCOPED const hid_t handle = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    TRY_H5(handle, "cannot create the attribute '%s'", name);
    if (H5Sget_simple_extent_npoints(space) > 0)
        TRY_H5(H5Awrite(handle, type, values), "cannot write the attribute '%s'", name);
    return STATUS_OK;
}

static status_t write_one(hid_t object, const output_attribute_t *attribute, diag_t *diag)
{
    const char *name = attribute->name;
    const shape_t shape = {attribute->is_array, {attribute->is_array ? attribute->count : 0}};
    SCOPED const hid_t space = library_space(&shape);
    if (attribute->kind == VALUE_INTEGER)
        return attribute_write_raw(object, name, H5T_NATIVE_INT64, space, attribute->integers,
                                   diag);
    if (attribute->kind == VALUE_REAL)
        return attribute_write_raw(object, name, H5T_NATIVE_DOUBLE, space, attribute->reals, diag);
    if (attribute->kind == VALUE_STRING) {
        SCOPED const hid_t type = H5Tcopy(H5T_C_S1);
        TRY_H5(H5Tset_size(type, H5T_VARIABLE), "cannot make a string type");
        TRY_H5(H5Tset_cset(type, H5T_CSET_UTF8), "cannot make a string type");
        return attribute_write_raw(object, name, type, space, attribute->strings, diag);
    }
    SCOPED const hid_t type = type_from_dtype(DTYPE_BOOL);
    int8_t *truths = NEW(int8_t, shape_count(&shape));
    for (int64_t i = 0; i < shape_count(&shape); i++)
        truths[i] = (int8_t)(attribute->integers[i] != 0);
    const status_t status = attribute_write_raw(object, name, type, space, truths, diag);
    free(truths);
    return status;
}

status_t attributes_write(hid_t object, const output_attribute_t *attributes, int64_t count,
                          diag_t *diag)
{
    for (int64_t i = 0; i < count; i++)
        TRY(write_one(object, &attributes[i], diag));
    return STATUS_OK;
}

status_t attribute_copy(hid_t from, hid_t to, const char *name, diag_t *diag)
{
    SCOPED const hid_t handle = H5Aopen(from, name, H5P_DEFAULT);
    TRY_H5(handle, "cannot open the attribute '%s'", name);
    SCOPED const hid_t stored_type = H5Aget_type(handle);
    /* A copy is not tied to a named type of the other file. */
    SCOPED const hid_t type = H5Tcopy(stored_type);
    SCOPED const hid_t space = H5Aget_space(handle);
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    TRY_H5(count, "cannot read the attribute '%s'", name);
    if (H5Aexists(to, name) > 0 || H5Tdetect_class(type, H5T_REFERENCE) > 0)
        return STATUS_OK;

    void *values = NULL;
    TRY(mem_bulk(mul_saturated(count, (int64_t)H5Tget_size(type)), "an attribute", &values, diag));
    status_t status = STATUS_OK;
    if (count > 0 && H5Aread(handle, type, values) < 0)
        status = FAIL_H5(diag, "cannot read the attribute '%s'", name);
    else
        status = attribute_write_raw(to, name, type, space, values, diag);
    library_free_values(type, space, values);
    return status;
}
