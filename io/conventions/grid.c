#include "io/conventions/grid.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/conventions/references.h"
#include "io/hdf5/attributes.h"
#include "io/hdf5/scales.h"
#include "io/input/source_metadata.h"

typedef struct {
    object_t dataset;
    shape_t shape;
    int64_t part;
    bool is_stacked;
    grid_t *grid;
} finder_t;

void grid_free(grid_t *grid)
{
    for (int64_t i = 0; i < grid->members.count; i++) {
        coordinate_close(&grid->members.items[i].coordinate);
        free(grid->members.items[i].name);
    }
    free(grid->members.items);
    names_free(&grid->dimensions);
    *grid = (grid_t){0};
}

bool grid_may_exist(const source_t *source, int64_t part)
{
    static const char *const names[] = {"DIMENSION_LIST", "coordinates", "grid_mapping", "units",
                                        "axes"};
    return source_part_may_have(source, part, names, COUNT_OF(names));
}

/* Appends the words of an attribute. A key, as in "ap: hyam", keeps its colon. */
static status_t read_words(hid_t object, const char *attribute, names_t *words, diag_t *diag)
{
    char *text = NULL;
    const status_t status = attribute_read_text(object, attribute, &text, diag);
    *words = reference_words(text ? text : "");
    free(text);
    return status;
}

/* Removes the colon of a key. */
static bool take_key(char *word)
{
    char *colon = strchr(word, ':');
    if (colon)
        *colon = '\0';
    return colon != NULL;
}

/* Besides CF's "days since", there are CDO's "day as %Y%m%d.%f" and a model's elapsed time. */
static status_t judge_time(grid_member_t *member, diag_t *diag)
{
    const coordinate_t *coordinate = &member->coordinate;
    attribute_t axis, name;
    TRY(attribute_read(coordinate->object.id, "axis", &axis, diag));
    TRY(attribute_read(coordinate->object.id, "standard_name", &name, diag));
    member->is_time =
        !coordinate->is_text &&
        (units_are_time(coordinate->units.units) || strstr(coordinate->units.units, " as %") ||
         strcasecmp(axis.string, "T") == 0 || strcmp(name.string, "time") == 0);
    return STATUS_OK;
}

/* Takes over `found`. Sets `added` to NULL where that is no coordinate, or is known already. */
static status_t add_member(finder_t *finder, object_t *found, int axis, const char *name,
                           grid_member_t **added, diag_t *diag)
{
    grid_t *grid = finder->grid;
    *added = NULL;
    bool is_new =
        found->file && (axis == GRID_ITSELF || strcmp(found->path, finder->dataset.path) != 0);
    for (int64_t i = 0; is_new && i < grid->members.count; i++)
        is_new = strcmp(grid->members.items[i].coordinate.object.path, found->path) != 0;
    if (!is_new)
        return STATUS_OK;
    grid_member_t member = {.axis = axis, .part = finder->part};
    const status_t status = coordinate_adopt(found, &member.coordinate, diag);
    if (!member.coordinate.object.file)
        return status;
    member.name = mem_string(name);
    PUSH(grid->members, member);
    TRY(status);
    *added = &grid->members.items[grid->members.count - 1];
    return judge_time(*added, diag);
}

/* By its dimensions where it has any. Otherwise by whether it has the shape of the last axes. */
static status_t runs_along_axis_0(const finder_t *finder, const coordinate_t *coordinate,
                                  bool *along, diag_t *diag)
{
    const shape_t *shape = &finder->shape, *own = &coordinate->shape;
    bool has_dimensions = scale_is_marked(coordinate->object.id);
    *along = false;
    for (int axis = 0; axis < own->rank; axis++) {
        SCOPED_OBJECT object_t scale = {0};
        TRY(scale_open(&coordinate->object, axis, &scale, diag));
        has_dimensions |= scale.file != NULL;
        *along |=
            scale.file && strcmp(path_name(scale.path), finder->grid->dimensions.items[0]) == 0;
    }
    if (!has_dimensions || !*finder->grid->dimensions.items[0])
        *along = own->rank >= shape->rank ||
                 (own->extent[0] == shape->extent[0] &&
                  memcmp(own->extent, shape->extent + shape->rank - own->rank,
                         (size_t)own->rank * sizeof *own->extent) != 0);
    return STATUS_OK;
}

/* netCDF's classic model stores a string as a list of characters. */
static bool is_one_string(const coordinate_t *coordinate)
{
    SCOPED const hid_t type = H5Dget_type(coordinate->object.id);
    return coordinate->is_text && coordinate->shape.rank == 1 && H5Tget_size(type) == 1;
}

static status_t add_auxiliary(finder_t *finder, object_t *found, const char *name,
                              grid_member_t **added, diag_t *diag)
{
    TRY(add_member(finder, found, GRID_NAMED, name, added, diag));
    grid_member_t *member = *added;
    if (!member)
        return STATUS_OK;
    const coordinate_t *coordinate = &member->coordinate;
    const bool is_scalar = coordinate->shape.rank == 0 || is_one_string(coordinate);
    bool along = false;
    if (!is_scalar && !finder->is_stacked && finder->shape.rank > 0)
        TRY(runs_along_axis_0(finder, coordinate, &along, diag));
    /* Stacked files, and those with one time each, are told apart by their scalars. */
    if (is_scalar)
        member->role = finder->is_stacked || member->is_time ? ROLE_JOINED : ROLE_ADVISED;
    else
        member->role = along ? ROLE_JOINED : ROLE_GRID;
    return STATUS_OK;
}

static status_t add_scales(finder_t *finder, diag_t *diag)
{
    for (int axis = 0; axis < finder->shape.rank; axis++) {
        SCOPED_OBJECT object_t scale = {0};
        TRY(scale_open(&finder->dataset, axis, &scale, diag));
        char *name = mem_string(scale.file ? path_name(scale.path) : "");
        PUSH(finder->grid->dimensions, name);
        grid_member_t *added = NULL;
        TRY(add_member(finder, &scale, axis, name, &added, diag));
        if (added)
            added->role = axis == 0 && !finder->is_stacked ? ROLE_JOINED : ROLE_GRID;
    }
    return STATUS_OK;
}

static status_t add_named(finder_t *finder, diag_t *diag)
{
    SCOPED_NAMES names_t names = {0};
    TRY(read_words(finder->dataset.id, "coordinates", &names, diag));
    for (int64_t i = 0; i < names.count; i++) {
        SCOPED_OBJECT object_t found = {0};
        TRY(variable_open_named(&finder->dataset, names.items[i], &found, diag));
        TRY(add_auxiliary(finder, &found, names.items[i], &(grid_member_t *){NULL}, diag));
    }
    return STATUS_OK;
}

/* Whether it has axes, and each is a dimension of the dataset. */
static status_t shares_dimensions(const finder_t *finder, const object_t *other, bool *shares,
                                  diag_t *diag)
{
    const names_t *dimensions = &finder->grid->dimensions;
    SCOPED const hid_t space = H5Dget_space(other->id);
    const int rank = H5Sget_simple_extent_ndims(space);
    *shares = rank > 0;
    for (int axis = 0; axis < rank && *shares; axis++) {
        SCOPED_OBJECT object_t scale = {0};
        TRY(scale_open(other, axis, &scale, diag));
        *shares = false;
        for (int64_t i = 0; scale.file && i < dimensions->count; i++)
            *shares |= strcmp(path_name(scale.path), dimensions->items[i]) == 0;
    }
    return STATUS_OK;
}

static bool has_member(const grid_t *grid, const char *name)
{
    for (int64_t i = 0; i < grid->members.count; i++)
        if (strcmp(grid->members.items[i].name, name) == 0)
            return true;
    return false;
}

/* xarray lists coordinates in an attribute of the root, and many models list theirs nowhere. */
static status_t add_unnamed(finder_t *finder, diag_t *diag)
{
    static const char *const usual[] = {"lat",       "lon",     "latitude",
                                        "longitude", "nav_lat", "nav_lon"};
    if (H5Aexists(finder->dataset.id, "DIMENSION_LIST") <= 0)
        return STATUS_OK;
    SCOPED_OBJECT object_t root = {0};
    SCOPED_NAMES names_t names = {0};
    TRY(object_open_from(&finder->dataset, "/", NULL, &root, diag));
    TRY(read_words(root.id, "coordinates", &names, diag));
    for (int64_t i = 0; i < COUNT_OF(usual); i++) {
        const htri_t exists = H5Lexists(root.id, usual[i], H5P_DEFAULT);
        TRY_H5(exists, "cannot look for %s", usual[i]);
        if (exists)
            PUSH(names, mem_string(usual[i]));
    }
    for (int64_t i = 0; i < names.count; i++) {
        SCOPED_OBJECT object_t found = {0};
        bool shares = false;
        if (!has_member(finder->grid, names.items[i]))
            TRY(variable_open_named(&finder->dataset, names.items[i], &found, diag));
        if (found.file)
            TRY(shares_dimensions(finder, &found, &shares, diag));
        if (shares)
            TRY(add_auxiliary(finder, &found, names.items[i], &(grid_member_t *){NULL}, diag));
    }
    return STATUS_OK;
}

/* The levels of a parametric vertical coordinate are in its terms. One with several axes, such as
 * the surface pressure, is a field that may change from file to file. */
static status_t add_formula_terms(finder_t *finder, hid_t coordinate, diag_t *diag)
{
    SCOPED_NAMES names_t words = {0};
    TRY(read_words(coordinate, "formula_terms", &words, diag));
    for (int64_t i = 0; i < words.count; i++) {
        SCOPED_OBJECT object_t found = {0};
        grid_member_t *added = NULL;
        if (!take_key(words.items[i]))
            TRY(variable_open_named(&finder->dataset, words.items[i], &found, diag));
        TRY(add_auxiliary(finder, &found, words.items[i], &added, diag));
        if (added && added->role == ROLE_GRID && added->coordinate.shape.rank > 1)
            added->role = finder->is_stacked ? ROLE_JOINED : ROLE_ADVISED;
    }
    return STATUS_OK;
}

/* The attribute is "crs", or "crs: x y" and more such clauses, of which the first counts. */
static status_t add_mapping(finder_t *finder, diag_t *diag)
{
    SCOPED_NAMES names_t words = {0};
    SCOPED_OBJECT object_t found = {0};
    TRY(read_words(finder->dataset.id, "grid_mapping", &words, diag));
    if (words.count == 0)
        return STATUS_OK;
    char *name = words.items[0];
    take_key(name);
    grid_member_t *added = NULL;
    TRY(variable_open_named(&finder->dataset, name, &found, diag));
    TRY(add_member(finder, &found, GRID_MAPPING, name, &added, diag));
    if (added)
        added->role = ROLE_MAPPING;
    return STATUS_OK;
}

/* An NXdata group lists the axes of its signal in order, with "." for none; in older files the
 * signal does, with colons between them. They often hold what a motor read back. */
static status_t add_nexus_axes(finder_t *finder, source_part_t where, diag_t *diag)
{
    SCOPED_OBJECT object_t group = {0};
    SCOPED_NAMES names_t names = {0};
    attribute_t signal;
    if (where.other_format)
        return STATUS_OK;
    TRY(variable_open_named_group(where, &group, diag));
    TRY(attribute_read(group.id, "signal", &signal, diag));
    const bool is_signal = strcmp(signal.string, path_name(where.dataset)) == 0;
    TRY(read_words(is_signal ? group.id : finder->dataset.id, "axes", &names, diag));
    if (names.count != finder->shape.rank)
        return STATUS_OK;
    for (int64_t axis = finder->is_stacked ? 0 : 1; axis < names.count; axis++) {
        char *name = names.items[axis];
        take_key(name);
        SCOPED_OBJECT object_t found = {0};
        search_t search = {0};
        diag_t failure = {0};
        if (object_open_from(&group, name, &search, &found, &failure) != STATUS_OK &&
            !search.absent)
            return FAIL(diag, "%s: %s", name, failure.message);
        grid_member_t *added = NULL;
        if (found.file && object_is_dataset(&found))
            TRY(add_member(finder, &found, GRID_NAMED, name, &added, diag));
        if (added) {
            /* One with as many axes as the signal runs along the joined one too. */
            const bool along =
                !finder->is_stacked && added->coordinate.shape.rank >= finder->shape.rank;
            added->role = along ? ROLE_JOINED : ROLE_ADVISED;
            added->is_nexus = true;
        }
    }
    return STATUS_OK;
}

/* Forecasts of many times share one reference time. */
static status_t is_reference_time(const grid_member_t *member, bool *is_reference, diag_t *diag)
{
    attribute_t name;
    TRY(attribute_read(member->coordinate.object.id, "standard_name", &name, diag));
    *is_reference = strcmp(name.string, "forecast_reference_time") == 0;
    return STATUS_OK;
}

/* The first list of times along the joined axis, which may be the dataset itself, or else the first
 * scalar time. */
static status_t choose_clock(finder_t *finder, diag_t *diag)
{
    cf_units_t units;
    TRY(units_of_dataset(&finder->dataset, &units, diag));
    if (units_are_time(units.units)) {
        SCOPED_OBJECT object_t itself = {0};
        grid_member_t *added = NULL;
        const char *path = finder->dataset.path;
        TRY(object_open_from(&finder->dataset, path, NULL, &itself, diag));
        TRY(add_member(finder, &itself, GRID_ITSELF, path_name(path), &added, diag));
        if (added)
            added->role = ROLE_JOINED;
    }
    for (int rank = finder->is_stacked ? 0 : 1; rank >= 0; rank--) {
        for (int64_t i = 0; i < finder->grid->members.count; i++) {
            grid_member_t *member = &finder->grid->members.items[i];
            if (member->role != ROLE_JOINED || !member->is_time ||
                member->coordinate.shape.rank != rank)
                continue;
            bool is_reference = false;
            if (rank == 0)
                TRY(is_reference_time(member, &is_reference, diag));
            if (!is_reference) {
                member->role = ROLE_CLOCK;
                return STATUS_OK;
            }
        }
    }
    return STATUS_OK;
}

static status_t find_members(finder_t *finder, source_part_t where, diag_t *diag)
{
    SCOPED const hid_t space = H5Dget_space(finder->dataset.id);
    TRY(hdf5_shape(space, &finder->shape, diag));
    TRY(add_scales(finder, diag));
    TRY(add_mapping(finder, diag));
    TRY(add_named(finder, diag));
    TRY(add_unnamed(finder, diag));
    const int64_t count = finder->grid->members.count;
    for (int64_t i = 0; i < count; i++) {
        const grid_member_t *member = &finder->grid->members.items[i];
        if (member->role != ROLE_JOINED)
            TRY(add_formula_terms(finder, member->coordinate.object.id, diag));
    }
    TRY(add_nexus_axes(finder, where, diag));
    return choose_clock(finder, diag);
}

status_t grid_read(const source_t *source, int64_t part, grid_t *grid, diag_t *diag)
{
    *grid = (grid_t){0};
    finder_t finder = {.part = part, .is_stacked = source_options(source)->stack, .grid = grid};
    TRY(source_open_part(source, part, &finder.dataset, diag));
    const status_t status = find_members(&finder, source_part(source, part), diag);
    object_close(&finder.dataset);
    return source_blame_part(source, part, status, diag);
}

/* Parameters are float32 in some files and float64 in others. */
static status_t compare_parameter(hid_t first, hid_t other, const char *name,
                                  short_string_t *difference, diag_t *diag)
{
    attribute_t a, b;
    TRY(attribute_read(first, name, &a, diag));
    TRY(attribute_read(other, name, &b, diag));
    for (int64_t i = 0; i < min64(a.count, b.count); i++)
        if (fabs(a.real[i] - b.real[i]) > (double)FLT_EPSILON * fabs(a.real[i]))
            *difference = format_short("its %s is %.9g, not %.9g", name, b.real[i], a.real[i]);
    return STATUS_OK;
}

static status_t compare_description(hid_t first, hid_t other, const char *name,
                                    short_string_t *difference, diag_t *diag)
{
    char *a = NULL, *b = NULL;
    status_t status = attribute_read_text(first, name, &a, diag);
    if (status == STATUS_OK)
        status = attribute_read_text(other, name, &b, diag);
    if (a && b && strcmp(a, b) != 0)
        *difference = format_short("it has another %s", name);
    free(a);
    free(b);
    return status;
}

status_t grid_compare_mappings(const object_t *first, const object_t *other,
                               short_string_t *difference, bool *in_text_only, diag_t *diag)
{
    static const char *const descriptions[] = {"crs_wkt", "spatial_ref", "epsg_code", "proj4",
                                               "GeoTransform"};
    *difference = (short_string_t){0};
    SCOPED_NAMES names_t names = {0};
    TRY(attributes_list(first->id, &names, diag));
    for (int64_t i = 0; i < names.count; i++)
        if (names.items[i][0] != '_')
            TRY(compare_parameter(first->id, other->id, names.items[i], difference, diag));
    TRY(compare_description(first->id, other->id, "grid_mapping_name", difference, diag));
    *in_text_only = !*difference->chars;
    for (int64_t i = 0; i < COUNT_OF(descriptions) && *in_text_only; i++)
        TRY(compare_description(first->id, other->id, descriptions[i], difference, diag));
    return STATUS_OK;
}
