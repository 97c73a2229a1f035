#include "io/input/netcdf.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/attributes.h"
#include "io/hdf5/scales.h"
#include "io/input/growth.h"

static const char hidden_prefix[] = "_nc4_non_coord_";

const char *netcdf_visible_name(const char *stored)
{
    const size_t length = strlen(hidden_prefix);
    return strncmp(stored, hidden_prefix, length) == 0 && stored[length] ? stored + length : stored;
}

status_t netcdf_file_is_signed(hid_t object, bool *is_signed, diag_t *diag)
{
    static const char *const names[] = {"_NCProperties", "_nc3_strict"};
    *is_signed = false;
    for (int64_t i = 0; i < COUNT_OF(names) && !*is_signed; i++) {
        const htri_t exists = H5Aexists_by_name(object, "/", names[i], H5P_DEFAULT);
        TRY_H5(exists, "cannot look for the attribute '%s'", names[i]);
        *is_signed = exists > 0;
    }
    return STATUS_OK;
}

char *netcdf_stored_path(const object_t *root, const char *path)
{
    SCOPED_OBJECT object_t group = {0};
    SCOPED_OBJECT object_t plain = {0};
    char *parent = path_folder(path), *hidden = mem_format("%s%s", hidden_prefix, path_name(path));
    /* Whatever fails here fails again, with its cause, when the caller opens the path. */
    diag_t ignored = {0};
    const bool is_hidden = object_open_from(root, parent, NULL, &group, &ignored) == STATUS_OK &&
                           object_is_group(&group) &&
                           H5Lexists(group.id, hidden, H5P_DEFAULT) > 0 &&
                           (object_open_from(root, path, NULL, &plain, &ignored) != STATUS_OK ||
                            scale_is_bare_dimension(plain.id));
    char *stored = is_hidden ? object_path_join(parent, hidden) : mem_string(path);
    free(hidden);
    free(parent);
    return stored;
}

/* The dimension of an axis. Writers attach its scale, or give its number, or both. */
typedef struct {
    hobj_ref_t scale; /* 0 if unknown */
    int64_t number;   /* -1 if unknown */
    bool is_netcdf;   /* and not just an HDF5 dimension scale */
} dimension_t;

static status_t find_dimension(const object_t *dataset, int axis, dimension_t *dimension,
                               diag_t *diag)
{
    attribute_t numbers;
    TRY(attribute_read(dataset->id, "_Netcdf4Coordinates", &numbers, diag));
    *dimension = (dimension_t){.number = axis < numbers.count ? numbers.integer[axis] : -1,
                               .is_netcdf = numbers.present};
    SCOPED_OBJECT object_t attached = {0};
    TRY(scale_open(dataset, axis, &attached, diag));
    const object_t *scale = axis == 0 && scale_is_marked(dataset->id) ? dataset : &attached;
    if (!scale->file)
        return STATUS_OK;
    TRY_H5(H5Rcreate(&dimension->scale, scale->id, ".", H5R_OBJECT, -1), "cannot identify %s",
           scale->path);
    TRY(attribute_read(scale->id, "_Netcdf4Dimid", &numbers, diag));
    if (dimension->number < 0 && numbers.count == 1)
        dimension->number = numbers.integer[0];
    const htri_t stamped = H5Aexists_by_name(scale->id, "/", "_NCProperties", H5P_DEFAULT);
    TRY_H5(stamped, "cannot read the attributes of the file");
    dimension->is_netcdf |= stamped || numbers.present || scale_is_bare_dimension(scale->id);
    return STATUS_OK;
}

static bool is_same_dimension(const dimension_t *a, const dimension_t *b)
{
    if (a->scale && b->scale)
        return a->scale == b->scale;
    return a->number >= 0 && a->number == b->number;
}

/* The length of each unlimited axis, and -1 for the others. */
static status_t read_unlimited(hid_t dataset, int *rank, int64_t length[H5S_MAX_RANK], diag_t *diag)
{
    hsize_t extent[H5S_MAX_RANK], limit[H5S_MAX_RANK];
    SCOPED const hid_t space = H5Dget_space(dataset);
    TRY_H5(*rank = H5Sget_simple_extent_dims(space, extent, limit), "cannot read the shape");
    for (int axis = 0; axis < *rank; axis++)
        length[axis] = limit[axis] == H5S_UNLIMITED ? (int64_t)extent[axis] : -1;
    return STATUS_OK;
}

/* Raises `longest` to the length that the object at `path` has along the dimension. */
static status_t measure(const object_t *dataset, const char *path, const dimension_t *dimension,
                        int64_t *longest, diag_t *diag)
{
    SCOPED const hid_t id = H5Oopen(dataset->id, path, H5P_DEFAULT);
    TRY_H5(id, "cannot open it");
    const object_t other = {.id = id, .file = dataset->file, .path = (char *)path};
    int rank = 0;
    int64_t length[H5S_MAX_RANK];
    if (object_is_dataset(&other))
        TRY(read_unlimited(id, &rank, length, diag));
    for (int axis = 0; axis < rank; axis++) {
        if (length[axis] <= *longest || scale_is_bare_dimension(id))
            continue;
        dimension_t own;
        TRY(find_dimension(&other, axis, &own, diag));
        if (is_same_dimension(&own, dimension))
            *longest = length[axis];
    }
    return STATUS_OK;
}

static herr_t collect_path(hid_t root, const char *name, const H5L_info_t *info, void *context)
{
    (void)root;
    names_t *paths = context;
    if (info->type == H5L_TYPE_HARD)
        PUSH(*paths, object_path_join("/", name));
    return 0;
}

/* The length of an unlimited dimension is stored nowhere: it is that of its longest variable. */
static status_t find_length(const object_t *dataset, const dimension_t *dimension, int64_t *length,
                            diag_t *diag)
{
    names_t paths = {0};
    status_t status = STATUS_OK;
    if (H5Lvisit_by_name(dataset->id, "/", H5_INDEX_NAME, H5_ITER_NATIVE, collect_path, &paths,
                         H5P_DEFAULT) < 0)
        status = FAIL_H5(diag, "cannot list the variables that share its dimensions");
    for (int64_t i = 0; i < paths.count && status == STATUS_OK; i++) {
        status = measure(dataset, paths.items[i], dimension, length, diag);
        if (status != STATUS_OK)
            diag_prefix(diag, "%s, which may share its unlimited dimension: ", paths.items[i]);
    }
    names_free(&paths);
    return status;
}

/* Inputs, their scales and their bounds ask for the same lengths, and finding one opens every
 * variable of the file. So they are cached, by the identity of the unchanged file. */
typedef struct {
    int64_t key[7];
    int64_t length;
} known_length_t;

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(known_length_t, length));
}

/* Under the HDF5 lock. */
static void *known; /* a search tree */
static int64_t cache_holders;

void netcdf_hold_cache(void)
{
    cache_holders++;
}

void netcdf_release_cache(void)
{
    if (--cache_holders > 0)
        return;
    tdestroy(known, free);
    known = NULL;
}

static status_t recall_length(const object_t *dataset, const dimension_t *dimension,
                              int64_t *length, diag_t *diag)
{
    const file_identity_t file = file_identity(dataset->file);
    known_length_t wanted = {.key = {(int64_t)file.device, (int64_t)file.inode, file.size,
                                     file.seconds, file.nanoseconds, (int64_t)dimension->scale,
                                     dimension->number}};
    known_length_t **found = tfind(&wanted, &known, compare_keys);
    if (!found) {
        wanted.length = *length;
        TRY(find_length(dataset, dimension, &wanted.length, diag));
        known_length_t *entry = NEW(known_length_t, 1);
        *entry = wanted;
        found = tsearch(entry, &known, compare_keys);
        if (!found)
            diag_fatal("out of memory");
    }
    *length = max64(*length, (*found)->length);
    return STATUS_OK;
}

status_t netcdf_shape(const object_t *dataset, shape_t *shape, diag_t *diag)
{
    SCOPED const hid_t space = H5Dget_space(dataset->id);
    TRY(hdf5_shape(space, shape, diag));
    int rank = 0;
    int64_t length[H5S_MAX_RANK];
    TRY(read_unlimited(dataset->id, &rank, length, diag));
    for (int axis = 0; axis < rank; axis++) {
        dimension_t dimension = {0};
        if (length[axis] >= 0)
            TRY(find_dimension(dataset, axis, &dimension, diag));
        if (dimension.is_netcdf && (dimension.scale || dimension.number >= 0))
            TRY(recall_length(dataset, &dimension, &shape->extent[axis], diag));
    }
    SCOPED const hid_t padded = hdf5_space(shape);
    return hdf5_shape(padded, shape, diag); /* refuses an impossible size */
}

/* _FillValue, or else the dataset's own fill value, or else netCDF's default for the type. */
static status_t read_padding(hid_t dataset, const store_t *store, uint8_t *fill, diag_t *diag)
{
    static const union {
        int64_t integer; /* little-endian, so that its first bytes serve narrower types */
        float float32;
        double float64;
        uint8_t bytes[DTYPE_MAX_SIZE];
    } defaults[DTYPE_COUNT] = {
        [DTYPE_INT8] = {.integer = -INT8_MAX},       [DTYPE_UINT8] = {.integer = UINT8_MAX},
        [DTYPE_INT16] = {.integer = -INT16_MAX},     [DTYPE_UINT16] = {.integer = UINT16_MAX},
        [DTYPE_INT32] = {.integer = -INT32_MAX},     [DTYPE_UINT32] = {.integer = UINT32_MAX},
        [DTYPE_INT64] = {.integer = -INT64_MAX + 1}, [DTYPE_UINT64] = {.integer = -2},
        [DTYPE_FLOAT32] = {.float32 = 0x1.ep122F},   [DTYPE_FLOAT64] = {.float64 = 0x1.ep122},
    };
    const dtype_t dtype = store->element.dtype;
    attribute_t declared;
    TRY(attribute_read(dataset, "_FillValue", &declared, diag));
    if (declared.count == 1 && dtype != DTYPE_BOOL) {
        SCOPED const hid_t attribute = H5Aopen(dataset, "_FillValue", H5P_DEFAULT);
        SCOPED const hid_t type = type_from_dtype(dtype);
        TRY_H5(H5Aread(attribute, type, fill), "cannot read its _FillValue");
    } else if (store->has_fill || store->member) {
        memcpy(fill, store->fill, sizeof store->fill);
    } else {
        memcpy(fill, &defaults[dtype], sizeof *defaults);
    }
    return STATUS_OK;
}

status_t netcdf_open(const object_t *dataset, open_files_t *open_files, extent_map_t *map,
                     diag_t *diag)
{
    if (scale_is_bare_dimension(dataset->id))
        diag_warn("%s:%s is a netCDF dimension without a variable: it has a length but no values, "
                  "and reads as zeros",
                  file_path(dataset->file), dataset->path);
    const int64_t first = open_files->stores.count;
    TRY(extent_map_open(dataset, open_files, map, diag));
    const store_t *store = open_files->stores.items[first];
    if (!store->chunked || (store->growth && store->growth->is_bounded))
        return STATUS_OK;
    shape_t shape;
    TRY(netcdf_shape(dataset, &shape, diag));
    for (int axis = 0; axis < shape.rank; axis++)
        map->shape.extent[axis] = shape.extent[axis];
    if (shape_equal(&map->shape, &store->shape))
        return STATUS_OK;
    store_t *padding = store_create(STORE_FILL, map->dtype, &map->shape);
    PUSH(open_files->stores, padding);
    TRY(read_padding(dataset->id, store, padding->fill, diag));
    if (!extent_map_fill_gaps(map, padding))
        return FAIL(diag, "it cannot be padded to the shape %s", format_shape(&shape).chars);
    extent_map_sort(map);
    open_files->stores.items[first]->is_padded = true;
    return STATUS_OK;
}
