#include "io/conventions/coordinate.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/scales.h"
#include "io/hdf5/types.h"

enum { SLAB_ELEMENTS = 1 << 20, BLOCK_BYTES = 1 << 15 };

status_t coordinate_adopt(object_t *dataset, coordinate_t *coordinate, diag_t *diag)
{
    *coordinate = (coordinate_t){.object = *dataset, .conversion = NO_TIME_CONVERSION};
    *dataset = (object_t){0};
    object_t *object = &coordinate->object;
    if (!object->file)
        return STATUS_OK;
    SCOPED const hid_t space = H5Dget_space(object->id);
    SCOPED const hid_t type = H5Dget_type(object->id);
    const H5T_class_t class = H5Tget_class(type);
    element_t element = {0};
    diag_t unsuitable = {0};
    coordinate->is_text = class == H5T_STRING;
    const bool is_numeric = (class == H5T_INTEGER || class == H5T_FLOAT) &&
                            element_from_type(type, &element, &unsuitable) == STATUS_OK;
    if (!(is_numeric || coordinate->is_text) || scale_is_bare_dimension(object->id) ||
        hdf5_shape(space, &coordinate->shape, &unsuitable) != STATUS_OK) {
        object_close(object);
        return STATUS_OK;
    }
    if (coordinate->is_text)
        return STATUS_OK;
    TRY(units_of_dataset(object, &coordinate->units, diag));
    return cf_of_dataset(object, element.dtype, &coordinate->cf, diag);
}

void coordinate_close(coordinate_t *coordinate)
{
    object_close(&coordinate->object);
}

void slab_free(slab_t *slab)
{
    free(slab->values);
}

static long double value_of(const coordinate_t *coordinate, long double stored)
{
    const cf_t *cf = &coordinate->cf;
    const time_conversion_t *conversion = &coordinate->conversion;
    const long double value =
        cf->dtype == cf->stored ? stored : (long double)cf_as_read(cf, cf->stored, (double)stored);
    bool missing = (double)value < cf->valid[0] || (double)value > cf->valid[1];
    for (int i = 0; i < cf->mark_count; i++)
        missing |= (double)value == cf->marks[i].real;
    const long double unpacked = value * (long double)cf->scale + (long double)cf->offset;
    return missing ? (long double)NAN
                   : (unpacked * conversion->times + conversion->plus) / conversion->over;
}

status_t coordinate_read_next(const coordinate_t *coordinate, slab_t *slab, diag_t *diag)
{
    shape_t shape = coordinate->shape;
    const int64_t rows = shape_rows(&shape);
    const int64_t row_elements = max64(1, shape_count(&shape) / max64(rows, 1));
    slab->first_row += slab->rows;
    slab->rows = min64(rows - slab->first_row, max64(1, SLAB_ELEMENTS / row_elements));
    if (shape.rank > 0)
        shape.extent[0] = slab->rows;
    slab->count = slab->rows > 0 ? shape_count(&shape) : 0;
    if (slab->count == 0)
        return STATUS_OK;
    const object_t *object = &coordinate->object;
    if (!slab->values) /* the first slab is the largest */
        TRY(mem_bulk(mul_saturated(slab->count, sizeof *slab->values), object->path,
                     (void **)&slab->values, diag));
    SCOPED const hid_t file_space = H5Dget_space(object->id);
    SCOPED const hid_t memory_space = hdf5_space(&shape);
    if (shape.rank > 0)
        TRY(hdf5_select(file_space, (int64_t[MAX_RANK]){slab->first_row}, &shape, diag));
    TRY_H5(hdf5_read(object->id, H5T_NATIVE_LDOUBLE, memory_space, file_space, slab->values),
           "cannot read its coordinate %s", object->path);
    for (int64_t i = 0; i < slab->count; i++)
        slab->values[i] = value_of(coordinate, slab->values[i]);
    return STATUS_OK;
}

long double coordinate_rounding(const coordinate_t *coordinate, long double value)
{
    const cf_t *cf = &coordinate->cf;
    const time_conversion_t *conversion = &coordinate->conversion;
    const long double size = fabsl(value - conversion->plus / conversion->over);
    /* Packing attributes are commonly float32. */
    if (cf->scale != 1 || cf->offset != 0)
        return (size + fabsl((long double)cf->offset)) * (long double)FLT_EPSILON;
    if (!dtype_is_float(cf->stored))
        return 0;
    return size * (long double)(cf->stored == DTYPE_FLOAT64 ? DBL_EPSILON : (double)FLT_EPSILON) /
           2;
}

static status_t compare_bytes(const object_t *a, int64_t a_address, const object_t *b,
                              int64_t b_address, int64_t bytes, bool *same, diag_t *diag)
{
    char a_block[BLOCK_BYTES], b_block[BLOCK_BYTES];
    for (int64_t done = 0; done < bytes && *same; done += BLOCK_BYTES) {
        const int64_t count = min64(bytes - done, BLOCK_BYTES);
        TRY(file_read(a->file, a_block, count, a_address + done, diag));
        TRY(file_read(b->file, b_block, count, b_address + done, diag));
        *same = memcmp(a_block, b_block, (size_t)count) == 0;
    }
    return STATUS_OK;
}

static status_t compare_chunks(const object_t *a, const object_t *b, const shape_t *shape,
                               const hsize_t *chunk, bool *same, diag_t *diag)
{
    hsize_t offset[MAX_RANK] = {0};
    for (int axis = 0; axis >= 0 && *same;) {
        chunk_place_t in_a, in_b;
        *same = driver_find_chunk(a->id, offset, &in_a) &&
                driver_find_chunk(b->id, offset, &in_b) && in_a.bytes == in_b.bytes &&
                in_a.skipped == in_b.skipped;
        if (*same)
            TRY(compare_bytes(a, in_a.address, b, in_b.address, in_a.bytes, same, diag));
        for (axis = shape->rank - 1; axis >= 0; axis--) {
            offset[axis] += chunk[axis];
            if (offset[axis] < (hsize_t)shape->extent[axis])
                break;
            offset[axis] = 0;
        }
    }
    return STATUS_OK;
}

/* The files of one series repeat their grid byte for byte, and that shows without decoding it. */
static status_t is_stored_alike(const coordinate_t *first, const coordinate_t *other, bool *same,
                                diag_t *diag)
{
    const object_t *a = &first->object, *b = &other->object;
    SCOPED const hid_t a_type = H5Dget_type(a->id);
    SCOPED const hid_t b_type = H5Dget_type(b->id);
    SCOPED const hid_t a_creation = H5Dget_create_plist(a->id);
    SCOPED const hid_t b_creation = H5Dget_create_plist(b->id);
    *same = cf_equal(&first->cf, &other->cf) && time_conversion_is_none(&other->conversion) &&
            H5Tequal(a_type, b_type) > 0 && H5Pequal(a_creation, b_creation) > 0;
    if (!*same)
        return STATUS_OK;
    if (H5Pget_layout(a_creation) == H5D_CHUNKED) {
        hsize_t chunk[MAX_RANK] = {0};
        TRY_H5(H5Pget_chunk(a_creation, MAX_RANK, chunk), "cannot read the chunks of %s", a->path);
        return compare_chunks(a, b, &first->shape, chunk, same, diag);
    }
    const int64_t bytes = mul_saturated(shape_count(&first->shape), (int64_t)H5Tget_size(a_type));
    const haddr_t a_address = H5Dget_offset(a->id), b_address = H5Dget_offset(b->id);
    *same = a_address != HADDR_UNDEF && b_address != HADDR_UNDEF &&
            H5Dget_storage_size(a->id) > 0 && H5Dget_storage_size(b->id) > 0;
    return compare_bytes(a, (int64_t)a_address, b, (int64_t)b_address, bytes, same, diag);
}

/* Computed grids differ in their last bits, and where they cross zero that is all of the value. */
static long double noise_in(const coordinate_t *coordinate, const slab_t *slab)
{
    long double largest = 0;
    if (coordinate->cf.stored != DTYPE_FLOAT64 || units_are_time(coordinate->units.units))
        return 0;
    for (int64_t i = 0; i < slab->count; i++)
        if (isfinite(slab->values[i]))
            largest = fmaxl(largest, fabsl(slab->values[i]));
    return largest * 1e-13L;
}

static status_t compare_numbers(const coordinate_t *first, const coordinate_t *other,
                                short_string_t *difference, diag_t *diag)
{
    SCOPED_SLAB slab_t a = {0};
    SCOPED_SLAB slab_t b = {0};
    int64_t done = 0;
    do {
        TRY(coordinate_read_next(first, &a, diag));
        TRY(coordinate_read_next(other, &b, diag));
        const long double noise = noise_in(first, &a);
        for (int64_t i = 0; i < min64(a.count, b.count); i++) {
            const long double x = a.values[i], y = b.values[i];
            const long double slack =
                noise + coordinate_rounding(first, x) + coordinate_rounding(other, y);
            if (x == y || (isnan(x) && isnan(y)) || (isfinite(slack) && fabsl(x - y) <= slack))
                continue;
            *difference =
                format_short("its element %" PRId64 " is %.15Lg, not %.15Lg", done + i, y, x);
            return STATUS_OK;
        }
        done += a.count;
    } while (a.count > 0);
    return STATUS_OK;
}

/* One line for each index of axis 0, which also suits netCDF's arrays of characters. */
static status_t read_text(const coordinate_t *coordinate, text_t *text, diag_t *diag)
{
    const object_t *object = &coordinate->object;
    SCOPED const hid_t type = H5Dget_type(object->id);
    SCOPED const hid_t space = H5Dget_space(object->id);
    const int64_t count = shape_count(&coordinate->shape), size = (int64_t)H5Tget_size(type);
    const int64_t per_line = count / max64(1, coordinate->shape.extent[0]);
    const bool is_variable = H5Tis_variable_str(type) > 0;
    void *values = NULL;
    TRY(mem_bulk(mul_saturated(count, size), object->path, &values, diag));
    status_t status = STATUS_OK;
    if (count > 0 && hdf5_read(object->id, type, H5S_ALL, H5S_ALL, values) < 0)
        status = FAIL_H5(diag, "cannot read its coordinate %s", object->path);
    text_add(text, "%s", "");
    for (int64_t i = 0; i < count && status == STATUS_OK; i++) {
        const char *string = is_variable ? ((char **)values)[i] : (char *)values + i * size;
        text_add(text, "%.*s%s", is_variable ? -1 : (int)size, string ? string : "",
                 (i + 1) % per_line == 0 ? "\n" : "");
    }
    hdf5_free_values(type, space, values);
    return status;
}

static status_t compare_text(const coordinate_t *first, const coordinate_t *other,
                             short_string_t *difference, diag_t *diag)
{
    text_t a = {0}, b = {0};
    status_t status = STATUS_OK;
    TRY_OUT(read_text(first, &a, diag));
    TRY_OUT(read_text(other, &b, diag));
    if (strcmp(a.chars, b.chars) != 0)
        *difference = format_short("it holds other labels");
out:
    free(a.chars);
    free(b.chars);
    return status;
}

status_t coordinate_compare(const coordinate_t *first, const coordinate_t *other,
                            short_string_t *difference, diag_t *diag)
{
    *difference = (short_string_t){0};
    if (first->is_text && other->is_text)
        return compare_text(first, other, difference, diag);
    if (first->is_text || other->is_text) {
        *difference = format_short("one holds text and the other numbers");
        return STATUS_OK;
    }
    if (!shape_equal(&first->shape, &other->shape)) {
        *difference = format_short("its shape is %s, not %s", format_shape(&other->shape).chars,
                                   format_shape(&first->shape).chars);
        return STATUS_OK;
    }
    bool same = false;
    TRY(is_stored_alike(first, other, &same, diag));
    return same ? STATUS_OK : compare_numbers(first, other, difference, diag);
}
