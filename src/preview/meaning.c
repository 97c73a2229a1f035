#include "preview/meaning.h"

#include <float.h>
#include <strings.h>

#include "io/file.h"
#include "kernels/scalar.h"

enum {
    UNSIGNED,
    FILL_VALUE,
    MISSING_VALUE,
    VALID_RANGE,
    VALID_MIN,
    VALID_MAX,
    SCALE_FACTOR,
    ADD_OFFSET,
    LONG_NAME,
    UNITS,
    ATTRIBUTES
};
static const char *const names[ATTRIBUTES] = {
    "_Unsigned", "_FillValue",   "missing_value", "valid_range", "valid_min",
    "valid_max", "scale_factor", "add_offset",    "long_name",   "units"};

static dtype_t meant_dtype(dtype_t dtype, const char *is_unsigned)
{
    if (dtype_is_signed(dtype) && strcasecmp(is_unsigned, "true") == 0)
        return dtype - DTYPE_INT8 + DTYPE_UINT8;
    if (dtype_is_unsigned(dtype) && strcasecmp(is_unsigned, "false") == 0)
        return dtype - DTYPE_UINT8 + DTYPE_INT8;
    return dtype;
}

/* A limit or a mark, as an element of type `stored` with that value reads. */
static double as_read(double value, dtype_t stored, dtype_t meant)
{
    const double span = ldexp(1.0, 8 * (int)dtype_size(meant));
    if (meant == DTYPE_FLOAT32)
        return (double)(float)value;
    if (meant == stored)
        return value;
    if (dtype_is_unsigned(meant))
        return value < 0 ? value + span : value;
    return value >= span / 2 ? value - span : value;
}

status_t meaning_read(const source_t *source, int64_t part, const numbers_t *gaps,
                      meaning_t *meaning, diag_t *diag)
{
    attribute_t found[ATTRIBUTES];
    TRY(source_attributes(source, part, names, ATTRIBUTES, found, diag));
    const dtype_t stored = source_info(source)->dtype;
    const dtype_t meant = meant_dtype(stored, found[UNSIGNED].string);
    const char *name = found[LONG_NAME].string, *units = found[UNITS].string;
    if (!*name)
        name = path_name(source_part(source, part).dataset);
    *meaning = (meaning_t){
        .dtype = meant,
        .valid = {-DBL_MAX, DBL_MAX},
        .scale = found[SCALE_FACTOR].count ? found[SCALE_FACTOR].real[0] : 1,
        .offset = found[ADD_OFFSET].count ? found[ADD_OFFSET].real[0] : 0,
        .label = *units ? label_format("%s (%s)", name, units) : label_format("%s", name),
    };
    for (int i = FILL_VALUE; i <= VALID_MAX; i++)
        meaning->is_declared |= found[i].count > 0 && !isnan(found[i].real[0]);
    for (int side = 0; side < 2; side++) {
        if (found[VALID_RANGE].count == 2)
            meaning->valid[side] = as_read(found[VALID_RANGE].real[side], stored, meant);
        else if (found[VALID_MIN + side].count == 1)
            meaning->valid[side] = as_read(found[VALID_MIN + side].real[0], stored, meant);
    }
    for (const attribute_t *marks = &found[FILL_VALUE]; marks <= &found[MISSING_VALUE]; marks++)
        for (int64_t i = 0; i < marks->count; i++)
            meaning->marks[meaning->mark_count++] = as_read(marks->real[i], stored, meant);
    for (int i = 0; i < gaps->count; i++)
        meaning->marks[meaning->mark_count++] = as_read(gaps->at[i], stored, meant);
    return STATUS_OK;
}

static void widen(dtype_t dtype, const void *stored, int64_t count, double *values)
{
#define WIDEN(name, type, convert)                          \
    case name:                                              \
        for (int64_t i = 0; i < count; i++)                 \
            values[i] = convert(((const type *)stored)[i]); \
        break
    switch (dtype) {
        WIDEN(DTYPE_BOOL, u8, (double));
        WIDEN(DTYPE_INT8, i8, (double));
        WIDEN(DTYPE_INT16, i16, (double));
        WIDEN(DTYPE_INT32, i32, (double));
        WIDEN(DTYPE_INT64, i64, (double));
        WIDEN(DTYPE_UINT8, u8, (double));
        WIDEN(DTYPE_UINT16, u16, (double));
        WIDEN(DTYPE_UINT32, u32, (double));
        WIDEN(DTYPE_UINT64, u64, (double));
        WIDEN(DTYPE_FLOAT16, u16, (double)half_to_float);
        WIDEN(DTYPE_FLOAT32, f32, (double));
        WIDEN(DTYPE_FLOAT64, f64, (double));
    case DTYPE_COUNT:
        break;
    }
#undef WIDEN
}

void meaning_apply(const meaning_t *meaning, const void *stored, int64_t count, double *values)
{
    widen(meaning->dtype, stored, count, values);
    for (int m = 0; m < meaning->mark_count; m++) {
        const double mark = meaning->marks[m];
        for (int64_t i = 0; i < count; i++)
            values[i] = values[i] == mark ? NAN : values[i];
    }
    const double low = meaning->valid[0], high = meaning->valid[1];
    const double scale = meaning->scale, offset = meaning->offset;
    for (int64_t i = 0; i < count; i++) {
        const double value = values[i] * scale + offset;
        values[i] = values[i] < low || values[i] > high || !isfinite(value) ? NAN : value;
    }
}
