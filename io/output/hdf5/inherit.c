/* The attributes that a result takes from the input that it is `like`. */
#include <string.h>
#include <strings.h>

#include "io/conventions/cf.h"
#include "io/conventions/time_units.h"
#include "io/conventions/variable.h"
#include "io/input/extent_map.h"
#include "io/input/source_metadata.h"
#include "io/output/hdf5/output_file.h"
#include "io/output/hdf5/write_attributes.h"
#include "io/output/hdf5/write_scales.h"

static const char *const unit_names[] = {"units", "calendar"};

/* These describe a dataset's place in its file, or values that it no longer holds. */
static const char *const local_names[] = {
    "_Netcdf4Dimid", "_Netcdf4Coordinates", "DIMENSION_LABELS",  "target", "_ChunkSizes",
    "actual_range",  "MATLAB_class",        "MATLAB_int_decode", "cdi",
};

/* These describe the stored numbers, as those of `cf_names` do. */
static const char *const coding_names[] = {
    "flag_values",
    "flag_masks",
    "flag_meanings",
    "_Encoding",
    "unpacked_valid_range",
    "least_significant_digit",
    "quantization",
    "quantization_nsd",
    "quantization_nsb",
    "saturation_value",
    "underload_value",
    "_QuantizeBitGroomNumberOfSignificantDigits",
    "_QuantizeBitRoundNumberOfSignificantBits",
    "_QuantizeGranularBitRoundNumberOfSignificantDigits",
};

/* So do these, in any mix of capitals, where they are one number. NWB, weather radars and satellite
 * products name their factors and their marks so. */
static const char *const factor_names[] = {"conversion", "gain", "scale", "slope", "ScaleFactor"};
static const char *const mark_names[] = {"nodata", "undetect", "FillValue", "fill_value"};
/* These only beside a factor: NeXus has an `offset` of another meaning. */
static const char *const beside_factor_names[] = {"offset", "intercept", "resolution"};

static bool is_among(const char *name, const char *const *names, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* Whether attributes of part 0 hold for all parts; warns if not. */
static status_t check_shared(const source_t *like, const char *const *names, int64_t count,
                             const char *what, bool *shared, diag_t *diag)
{
    int64_t differing = 0;
    TRY(source_compare_parts(like, 1, names, count, &differing, diag));
    *shared = differing == 0;
    const source_part_t *parts = like->parts.items;
    if (!*shared)
        diag_warn("%s:%s and %s:%s differ in their %s, so the output takes neither's", parts->file,
                  parts->dataset, parts[differing].file, parts[differing].dataset, what);
    return STATUS_OK;
}

/* Times are converted to the units of the first part as they are read. */
static status_t times_convert(const source_t *like, bool *convert, diag_t *diag)
{
    cf_units_t first = {0}, other;
    *convert = true;
    for (int64_t part = 0; part < like->parts.count && *convert; part++) {
        SCOPED_OBJECT object_t dataset = {0};
        TRY(source_open_part(like, part, &dataset, diag));
        TRY(units_of_dataset(&dataset, part == 0 ? &first : &other, diag));
        *convert = time_conversion(part == 0 ? &first : &other, &first, &(time_conversion_t){0});
    }
    return STATUS_OK;
}

/* Some meanings of the stored numbers are not carried by attributes that the output can take. */
static status_t check_encoding(output_dataset_t *dataset, diag_t *diag)
{
    const source_t *like = dataset->like;
    SCOPED_OBJECT object_t first = {0};
    SCOPED_OBJECT object_t factors = {0};
    TRY(source_open_part(like, 0, &first, diag));
    if (H5Aexists(first.id, nwb_names[NWB_CONVERSION]) > 0)
        TRY(variable_open_named(&first, "channel_conversion", &factors, diag));
    if (factors.file)
        diag_warn("%s holds stored numbers without the factors in %s; unpack applies those",
                  dataset->path, factors.path);
    bool widened = false;
    for (int64_t part = 0; part < like->parts.count; part++)
        widened |= like->parts.items[part].dtype != like->info.dtype;
    if (widened && H5Aexists(first.id, cf_names[CF_UNSIGNED]) > 0) {
        diag_warn("the parts of %s differ in type, so %s takes none of their packing attributes",
                  first.path, dataset->path);
        dataset->same_encoding = false;
    }
    if (dataset->same_encoding)
        TRY(check_shared(like, cf_names, CF_ATTRIBUTES, "packing attributes",
                         &dataset->same_encoding, diag));
    if (dataset->same_encoding && H5Aexists(first.id, nwb_names[NWB_CONVERSION]) > 0)
        TRY(check_shared(like, nwb_names, NWB_ATTRIBUTES, "conversion or offset",
                         &dataset->same_encoding, diag));
    return STATUS_OK;
}

status_t attributes_settle(output_dataset_t *dataset, diag_t *diag)
{
    const source_t *like = dataset->like;
    if (like && dataset->same_encoding)
        TRY(check_encoding(dataset, diag));
    dataset->same_units = true;
    if (like)
        TRY(times_convert(like, &dataset->same_units, diag));
    if (!dataset->same_units)
        TRY(check_shared(like, unit_names, COUNT_OF(unit_names), "units", &dataset->same_units,
                         diag));
    return STATUS_OK;
}

/* Whether it is one number, and its name is among `names` in any mix of capitals. */
static status_t is_number_among(hid_t from, const char *name, const char *const *names,
                                int64_t count, bool *found, diag_t *diag)
{
    attribute_t attribute = {0};
    for (int64_t i = 0; i < count; i++)
        if (strcasecmp(name, names[i]) == 0)
            TRY(attribute_read(from, name, &attribute, diag));
    *found |= attribute.count == 1;
    return STATUS_OK;
}

/* `all` has the names of all the dataset's attributes. */
static status_t describes_coding(hid_t from, const names_t *all, const char *name, bool *describes,
                                 diag_t *diag)
{
    bool needs_factor = false;
    *describes = is_among(name, cf_names, CF_ATTRIBUTES) ||
                 is_among(name, coding_names, COUNT_OF(coding_names));
    TRY(is_number_among(from, name, factor_names, COUNT_OF(factor_names), describes, diag));
    TRY(is_number_among(from, name, mark_names, COUNT_OF(mark_names), describes, diag));
    TRY(is_number_among(from, name, beside_factor_names, COUNT_OF(beside_factor_names),
                        &needs_factor, diag));
    for (int64_t i = 0; i < all->count && needs_factor; i++)
        TRY(is_number_among(from, all->items[i], factor_names, COUNT_OF(factor_names), describes,
                            diag));
    return STATUS_OK;
}

/* HDF5's tables and PyTables describe their columns so. */
static bool describes_table(const char *name)
{
    static const char *const names[] = {"CLASS", "VERSION", "NROWS"};
    return is_among(name, names, COUNT_OF(names)) || strncmp(name, "FIELD_", strlen("FIELD_")) == 0;
}

static status_t inherit_one(hid_t from, hid_t to, const output_dataset_t *dataset,
                            const names_t *all, const char *name, diag_t *diag)
{
    if (dataset->like && source_options(dataset->like)->field && describes_table(name))
        return STATUS_OK;
    if (is_among(name, local_names, COUNT_OF(local_names)))
        return STATUS_OK;
    if ((strcmp(name, "CLASS") == 0 || strcmp(name, "NAME") == 0) && scale_is_marked(from))
        return STATUS_OK;
    /* Those that still hold have been written, with the names that their variables have now. */
    if (is_among(name, reference_names, REFERENCE_KINDS) && file_tracks_order(to))
        return STATUS_OK;
    if (!dataset->same_units && is_among(name, unit_names, COUNT_OF(unit_names)))
        return STATUS_OK;
    if (dataset->replaces_missing && strcmp(name, cf_names[CF_MISSING_VALUE]) == 0)
        return STATUS_OK;
    /* netCDF needs it in the type of the data, in which it is written later if it fits. */
    if (strcmp(name, cf_names[CF_FILL_VALUE]) == 0 && !dataset->original && file_tracks_order(to))
        return STATUS_OK;
    bool outdated = false;
    if (!dataset->same_encoding)
        TRY(describes_coding(from, all, name, &outdated, diag));
    return outdated ? STATUS_OK : attribute_copy(from, to, name, diag);
}

status_t attributes_inherit(hid_t object, const output_dataset_t *dataset, diag_t *diag)
{
    SCOPED_OBJECT object_t from = {0};
    if (dataset->original)
        TRY(object_open(dataset->original->location.file, dataset->original->location.dataset, NULL,
                        &from, diag));
    else if (dataset->like)
        TRY(source_open_part(dataset->like, 0, &from, diag));
    else
        return STATUS_OK;
    names_t names = {0};
    status_t status = attributes_list(from.id, &names, diag);
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++)
        status = inherit_one(from.id, object, dataset, &names, names.items[i], diag);
    names_free(&names);
    if (status != STATUS_OK)
        diag_prefix(diag, "%s:%s: ", file_path(from.file), from.path);
    return status;
}
