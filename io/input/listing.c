#include "io/input/listing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "io/hdf5/filters.h"
#include "io/hdf5/scales.h"
#include "io/input/formats/table.h"
#include "io/input/netcdf.h"
#include "io/input/store_format.h"
#include "kernels/codecs/lz77.h"

enum { PATH, SHAPE, TYPE, CHUNKS, FILTERS, RATIO, READ_PATH, COLUMNS };

typedef struct {
    char *cells[COLUMNS]; /* NULL prints as "-" */
    /* What JSON gives in another form; each holds where its cell is set. */
    shape_t shape, chunk;
    double ratio;
    const char *dtype;
    bool readable;
    names_t members, member_types; /* of a compound type */
} row_t;

typedef struct {
    file_identity_t file;
    hobj_ref_t address;
} visited_t;

typedef struct {
    LIST(row_t) rows;
    LIST(visited_t) groups; /* those above the one being listed; links can lead back to them */
} listing_t;

static const char *read_path(const store_t *store, bool has_gaps)
{
    chunk_scheme_t scheme;
    const device_part_t *device = store_device_decoder(store, NULL, &scheme);
    if (device == &bitshuffle_device)
        return has_gaps ? "decoded on reader threads near gaps" : "decoded on the device";
    if (device && !has_gaps && lz77_has_long_streams(&scheme))
        return "decoded on a GPU or reader threads";
    if (store->kind == STORE_HDF5)
        return "through HDF5, on one thread";
    if (store->kind == STORE_FILL)
        return shape_count(&store->shape) > 0 ? "never written" : "empty";
    const bool decodes = store->pipeline.count > 0 || store->kind == STORE_FORMAT;
    return decodes ? "decoded on reader threads" : "direct";
}

/* A virtual dataset is described by its first source. */
static void describe_storage(const open_files_t *open_files, const extent_map_t *map, row_t *row)
{
    const store_t *own = open_files->stores.items[0], *shown = own;
    bool gaps = false;
    for (int64_t i = map->regions.count - 1; i >= 0; i--) {
        const store_t *store = map->regions.items[i].store;
        shown = store->path ? store : shown;
        gaps |= !store->path;
    }
    int64_t stored = 0;
    for (int64_t i = 0; i < open_files->stores.count; i++)
        stored += open_files->stores.items[i]->stored_bytes;
    if (stored > 0 && shown->pipeline.count > 0) {
        row->ratio = (double)store_record_bytes(own, shape_count(&own->shape)) / (double)stored;
        row->cells[RATIO] = mem_format("%.2f", row->ratio);
    }
    if (shown->chunked) {
        row->chunk = shown->chunk;
        row->chunk.rank -= shown->field.array.rank;
        row->cells[CHUNKS] = mem_string(format_shape(&row->chunk).chars);
    }
    row->cells[FILTERS] = mem_string(format_filters(&shown->pipeline).chars);
    row->cells[READ_PATH] =
        mem_format("%s%s", own->is_virtual ? "virtual, " : "", read_path(shown, gaps));
}

static void set_shape(row_t *row, const shape_t *shape)
{
    row->shape = *shape;
    free(row->cells[SHAPE]);
    row->cells[SHAPE] = mem_string(format_shape(shape).chars);
}

/* Its first member that is a number, or NULL. */
static const char *first_readable(hid_t type, const names_t *members)
{
    for (int64_t i = 0; i < members->count; i++) {
        SCOPED hid_t transfer = H5I_INVALID_HID;
        if (field_select(type, members->items[i], &(field_t){0}, &(element_t){0}, &transfer,
                         &(diag_t){0}) == STATUS_OK)
            return members->items[i];
    }
    return NULL;
}

static void describe_dataset(const object_t *dataset, row_t *row)
{
    SCOPED const hid_t type = H5Dget_type(dataset->id);
    SCOPED hid_t transfer = H5I_INVALID_HID;
    shape_t shape;
    if (netcdf_shape(dataset, &shape, &(diag_t){0}) == STATUS_OK)
        set_shape(row, &shape);
    open_files_t open_files = {.measures = true};
    if (H5Tget_class(type) == H5T_COMPOUND && !element_from_complex_type(type, &(element_t){0}) &&
        field_list(type, &row->members, &row->member_types, &(diag_t){0}) == STATUS_OK)
        open_files.field = first_readable(type, &row->members);
    element_t element;
    const bool numeric = field_select(type, open_files.field, &(field_t){0}, &element, &transfer,
                                      &(diag_t){0}) == STATUS_OK;
    const bool plain = numeric && !open_files.field;
    row->dtype = plain ? dtype_name(element.dtype) : type_class_name(type);

    extent_map_t map = {0};
    diag_t cause = {0};
    row->readable = numeric && netcdf_open(dataset, &open_files, &map, &cause) == STATUS_OK;
    if (row->readable)
        describe_storage(&open_files, &map, row);
    else if (numeric)
        row->cells[READ_PATH] = mem_format("unreadable: %s", cause.message);
    else
        row->cells[READ_PATH] = mem_string("not a supported number");
    if (row->readable && plain) {
        set_shape(row, &map.shape);
        row->dtype = dtype_name(map.dtype);
    }
    row->cells[TYPE] = mem_format("%s%s", row->dtype, plain && element.swapped ? " (swapped)" : "");
    extent_map_free(&map);
    open_files_free(&open_files);
}

static status_t list_group(listing_t *listing, const object_t *group, const char *path,
                           diag_t *diag);

static status_t list_member(listing_t *listing, const object_t *group, const char *name,
                            const char *path, diag_t *diag)
{
    SCOPED_OBJECT object_t member = {0};
    diag_t cause = {0};
    row_t row = {0};
    if (object_open_from(group, name, NULL, &member, &cause) != STATUS_OK)
        row.cells[READ_PATH] = mem_format("unreadable: %s", cause.message);
    else if (scale_is_bare_dimension(member.id))
        return STATUS_OK;
    else if (object_is_dataset(&member))
        describe_dataset(&member, &row);
    else
        return object_is_group(&member) ? list_group(listing, &member, path, diag) : STATUS_OK;
    row.cells[PATH] = mem_string(path);
    PUSH(listing->rows, row);
    return STATUS_OK;
}

static status_t list_group(listing_t *listing, const object_t *group, const char *path,
                           diag_t *diag)
{
    visited_t visit = {.file = file_identity(group->file)};
    TRY_H5(H5Rcreate(&visit.address, group->id, ".", H5R_OBJECT, -1), "cannot identify %s", path);
    for (int64_t i = 0; i < listing->groups.count; i++)
        if (listing->groups.items[i].address == visit.address &&
            file_identity_equal(listing->groups.items[i].file, visit.file))
            return STATUS_OK;
    PUSH(listing->groups, visit);
    names_t names = {0};
    status_t status = object_members(group, &names, diag);
    names_sort(&names, 0);
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++) {
        char *member = object_path_join(path, netcdf_visible_name(names.items[i]));
        status = list_member(listing, group, names.items[i], member, diag);
        free(member);
    }
    names_free(&names);
    listing->groups.count--;
    return status;
}

static status_t list_hdf5(listing_t *listing, const char *file, diag_t *diag)
{
    object_t root = {0};
    hdf5_lock();
    netcdf_hold_cache();
    status_t status = object_open(file, "/", NULL, &root, diag);
    if (status == STATUS_OK)
        status = list_group(listing, &root, "/", diag);
    object_close(&root);
    netcdf_release_cache();
    hdf5_unlock();
    return status;
}

static void describe_array(const store_t *store, row_t *row)
{
    const input_array_t *array = &store->array;
    set_shape(row, &array->shape);
    row->readable = true;
    row->dtype = dtype_name(array->dtype);
    row->cells[TYPE] = mem_format("%s%s", row->dtype, array->swapped ? " (swapped)" : "");
    row->chunk = array->chunk;
    if (store->chunked)
        row->cells[CHUNKS] = mem_string(format_shape(&row->chunk).chars);
    if (*array->filters.chars)
        row->cells[FILTERS] = mem_string(array->filters.chars);
    if (*array->filters.chars && array->stored_bytes > 0) {
        row->ratio = (double)store_record_bytes(store, shape_count(&array->shape)) /
                     (double)array->stored_bytes;
        row->cells[RATIO] = mem_format("%.2f", row->ratio);
    }
    row->cells[READ_PATH] = mem_string(read_path(store, false));
}

static status_t list_arrays(listing_t *listing, const input_format_t *format, const char *file,
                            diag_t *diag)
{
    names_t paths = {0};
    const status_t status = format->list(file, &paths, diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "%s: ", file);
    names_sort(&paths, 0);
    for (int64_t i = 0; i < paths.count && status == STATUS_OK; i++) {
        row_t row = {.cells[PATH] = mem_string(paths.items[i])};
        store_t *store = NULL;
        diag_t cause = {0};
        if (store_open_format(format, file, paths.items[i], &store, &cause) == STATUS_OK &&
            store_index(store, true, &cause) == STATUS_OK)
            describe_array(store, &row);
        else
            row.cells[READ_PATH] = mem_format("unreadable: %s", cause.message);
        store_close(&store);
        PUSH(listing->rows, row);
    }
    names_free(&paths);
    return status;
}

static char *format_table(const listing_t *listing)
{
    static const char *const titles[COLUMNS] = {"dataset", "shape", "type",     "chunks",
                                                "filters", "ratio", "read path"};
    text_t text = {0};
    int width[COLUMNS] = {0};
    for (int column = 0; column < READ_PATH; column++) {
        width[column] = (int)strlen(titles[column]);
        for (int64_t i = 0; i < listing->rows.count; i++) {
            const char *cell = listing->rows.items[i].cells[column];
            width[column] = (int)max64(width[column], cell ? (int64_t)strlen(cell) : 1);
        }
        text_add(&text, "%-*s  ", width[column], titles[column]);
    }
    text_add(&text, "%s\n", titles[READ_PATH]);
    for (int64_t i = 0; i < listing->rows.count; i++) {
        const row_t *row = &listing->rows.items[i];
        for (int column = 0; column < COLUMNS; column++)
            text_add(&text, "%-*s%s", width[column], row->cells[column] ? row->cells[column] : "-",
                     column == READ_PATH ? "\n" : "  ");
        for (int64_t k = 0; k < row->members.count; k++)
            text_add(&text, "  field %s: %s\n", row->members.items[k], row->member_types.items[k]);
    }
    return text.chars;
}

static void add_to_json(const row_t *row, json_object *entry)
{
    json_set_text(entry, "path", row->cells[PATH]);
    if (row->cells[SHAPE])
        json_set_shape(entry, "shape", &row->shape);
    if (row->dtype)
        json_set_text(entry, "dtype", row->dtype);
    if (row->members.count > 0) {
        json_object *fields = json_set(entry, "fields", json_object_new_array());
        for (int64_t i = 0; i < row->members.count; i++) {
            json_object *field = json_append(fields, json_create());
            json_set_text(field, "name", row->members.items[i]);
            json_set_text(field, "dtype", row->member_types.items[i]);
        }
    }
    if (row->cells[CHUNKS])
        json_set_shape(entry, "chunks", &row->chunk);
    if (row->cells[FILTERS] && strcmp(row->cells[FILTERS], "-") != 0)
        json_set_text(entry, "filters", row->cells[FILTERS]);
    if (row->cells[RATIO])
        json_set_real(entry, "ratio", row->ratio);
    json_set_text(entry, row->readable ? "read_path" : "problem", row->cells[READ_PATH]);
}

static char *format_json(const char *file, const listing_t *listing)
{
    json_object *document = json_create();
    json_set_text(document, "file", file);
    json_object *datasets = json_set(document, "datasets", json_object_new_array());
    for (int64_t i = 0; i < listing->rows.count; i++)
        add_to_json(&listing->rows.items[i], json_append(datasets, json_create()));
    char *text = json_format(document);
    json_object_put(document);
    return text;
}

static void listing_free(listing_t *listing)
{
    for (int64_t i = 0; i < listing->rows.count; i++) {
        row_t *row = &listing->rows.items[i];
        for (int column = 0; column < COLUMNS; column++)
            free(row->cells[column]);
        names_free(&row->members);
        names_free(&row->member_types);
    }
    free(listing->rows.items);
    free(listing->groups.items);
}

status_t listing_print(const char *file, bool as_json, FILE *out, diag_t *diag)
{
    listing_t listing = {0};
    const input_format_t *format = input_format_for(file);
    status_t status =
        format ? list_arrays(&listing, format, file, diag) : list_hdf5(&listing, file, diag);
    if (status == STATUS_OK) {
        char *text = as_json ? format_json(file, &listing) : format_table(&listing);
        if (fputs(text, out) < 0)
            status = FAIL_ERRNO(diag, errno, "cannot print the list");
        free(text);
    }
    listing_free(&listing);
    return status;
}
