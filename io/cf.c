#include "io/cf.h"

#include <math.h>
#include <strings.h>

const char *const cf_names[CF_ATTRIBUTES] = {"_Unsigned",    "_FillValue", "missing_value",
                                             "valid_range",  "valid_min",  "valid_max",
                                             "scale_factor", "add_offset"};

static dtype_t meant_dtype(dtype_t dtype, const char *is_unsigned)
{
    if (dtype_is_signed(dtype) && strcasecmp(is_unsigned, "true") == 0)
        return dtype - DTYPE_INT8 + DTYPE_UINT8;
    if (dtype_is_unsigned(dtype) && strcasecmp(is_unsigned, "false") == 0)
        return dtype - DTYPE_UINT8 + DTYPE_INT8;
    return dtype;
}

double cf_as_read(const cf_t *cf, dtype_t stored, double value)
{
    const double span = ldexp(1, 8 * (int)dtype_size(stored));
    if (stored == DTYPE_FLOAT32)
        return (double)(float)value;
    if (cf->dtype == stored)
        return value;
    if (dtype_is_unsigned(cf->dtype))
        return value < 0 ? value + span : value;
    return value >= span / 2 ? value - span : value;
}

/* Clears `present` of those that are malformed. */
static void survey(attribute_t *found, dtype_t stored, cf_t *cf)
{
    const bool is_packed =
        !dtype_is_float(stored) && (found[CF_SCALE_FACTOR].present || found[CF_ADD_OFFSET].present);
    for (int i = 0; i < CF_ATTRIBUTES; i++) {
        const bool is_limit = i >= CF_VALID_RANGE && i <= CF_VALID_MAX;
        if (!found[i].present)
            continue;
        const bool is_nan = found[i].count == 1 && isnan(found[i].real[0]);
        cf->in_force = is_nan ? cf->in_force : cf_names[i];
        if (i != CF_UNSIGNED &&
            (i <= CF_MISSING_VALUE ? found[i].count < 1
                                   : found[i].count != 1 + (i == CF_VALID_RANGE))) {
            cf->malformed = cf_names[i];
            found[i].present = false;
            continue;
        }
        cf->names_missing |= !is_nan && i >= CF_FILL_VALUE && i <= CF_VALID_MAX;
        if (is_packed && is_limit && dtype_is_float(found[i].dtype))
            cf->float_limit = cf_names[i];
    }
}

static void add_marks(const attribute_t *marks, dtype_t stored, cf_t *cf)
{
    for (int64_t i = 0; marks->present && i < marks->count; i++) {
        cf_mark_t *mark = &cf->marks[cf->mark_count++];
        *mark = (cf_mark_t){cf_as_read(cf, stored, marks->real[i]), true, marks->integer[i]};
        if (dtype_is_float(marks->dtype)) {
            mark->is_whole = mark->real == rint(mark->real) && fabs(mark->real) < 0x1p63;
            mark->whole = mark->is_whole ? (int64_t)mark->real : 0;
        }
    }
}

status_t cf_read(const source_t *source, int64_t part, cf_t *cf, diag_t *diag)
{
    attribute_t found[CF_ATTRIBUTES];
    TRY(source_attributes(source, part, cf_names, CF_ATTRIBUTES, found, diag));
    const dtype_t stored = source_info(source)->dtype;
    *cf = (cf_t){meant_dtype(stored, found[CF_UNSIGNED].string),
                 .valid = {-(double)INFINITY, (double)INFINITY}};
    survey(found, stored, cf);
    cf->scale = found[CF_SCALE_FACTOR].present ? found[CF_SCALE_FACTOR].real[0] : 1;
    cf->offset = found[CF_ADD_OFFSET].present ? found[CF_ADD_OFFSET].real[0] : -0.0;
    for (int side = 0; side < 2; side++) {
        if (found[CF_VALID_RANGE].present)
            cf->valid[side] = cf_as_read(cf, stored, found[CF_VALID_RANGE].real[side]);
        else if (found[CF_VALID_MIN + side].present)
            cf->valid[side] = cf_as_read(cf, stored, found[CF_VALID_MIN + side].real[0]);
    }
    add_marks(&found[CF_FILL_VALUE], stored, cf);
    add_marks(&found[CF_MISSING_VALUE], stored, cf);
    return STATUS_OK;
}
