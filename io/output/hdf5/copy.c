/* H5Ocopy serves for single datasets only. On a group it would keep soft links, relative file names
 * and references as they are, and those mean something else in another file. */
#include "io/output/hdf5/copy.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/superblock.h"
#include "io/input/netcdf.h"
#include "io/input/store.h"
#include "io/output/hdf5/output_file.h"
#include "io/output/hdf5/write_attributes.h"

typedef struct {
    file_identity_t file;
    hobj_ref_t address;
} origin_t;

typedef struct {
    origin_t origin;
    file_t *file;
    char *from, *to;
    bool is_result; /* it has been written, with its scales, among the results */
} copied_t;

/* A soft or external link that waits until its target may have been copied. */
typedef struct {
    file_t *file;
    char *group, *name, *to;
} pending_t;

typedef struct {
    hid_t file;
    destination_t output;
    void *by_origin; /* a search tree over `copied` */
    LIST(copied_t *) copied;
    LIST(pending_t) pending;
    int64_t losses; /* datasets and attributes with references that were not carried over */
    short_string_t first_loss;
} copier_t;

static int compare_origins(const void *first, const void *second)
{
    const origin_t *a = first, *b = second;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->file.inode != b->file.inode)
        return a->file.inode < b->file.inode ? -1 : 1;
    if (a->file.device != b->file.device)
        return a->file.device < b->file.device ? -1 : 1;
    return 0;
}

static status_t origin_of(const object_t *object, origin_t *origin, diag_t *diag)
{
    origin->file = file_identity(object->file);
    TRY_H5(H5Rcreate(&origin->address, object->id, ".", H5R_OBJECT, -1), "cannot identify %s",
           object->path);
    return STATUS_OK;
}

/* The path of an object's copy, or NULL. */
static const char *find_copy(const copier_t *copier, origin_t origin)
{
    copied_t *const *found = tfind(&origin, &copier->by_origin, compare_origins);
    return found ? (*found)->to : NULL;
}

static void note_copy(copier_t *copier, const object_t *from, origin_t origin, const char *to)
{
    copied_t *copied = NEW(copied_t, 1);
    *copied = (copied_t){.origin = origin,
                         .file = file_share(from->file),
                         .from = mem_string(from->path),
                         .to = mem_string(to)};
    copier->copied.items = mem_grow(copier->copied.items, &copier->copied.capacity,
                                    copier->copied.count + 1, sizeof(copied_t *));
    copier->copied.items[copier->copied.count++] = copied;
    if (!tsearch(copied, &copier->by_origin, compare_origins))
        diag_fatal("out of memory");
}

static status_t copy_attributes(const copier_t *copier, const object_t *from, const char *to,
                                diag_t *diag)
{
    SCOPED const hid_t copy = H5Oopen(copier->file, to, H5P_DEFAULT);
    TRY_H5(copy, "cannot open the copy");
    names_t names = {0};
    status_t status = attributes_list(from->id, &names, diag);
    /* netCDF numbers its dimensions per file, and finds them without the numbers too. */
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++)
        if (strncmp(names.items[i], "_Netcdf4", strlen("_Netcdf4")) != 0)
            status = attribute_copy(from->id, copy, names.items[i], diag);
    names_free(&names);
    return status;
}

static status_t copy_object(copier_t *copier, const object_t *from, const char *to, diag_t *diag);

static status_t copy_member(copier_t *copier, const object_t *group, const char *name,
                            const char *to, diag_t *diag)
{
    link_t link;
    TRY(link_read(group, name, &link, diag));
    const bool hard = !link.path;
    link_free(&link);
    if (!hard) {
        PUSH(copier->pending, (pending_t){.file = file_share(group->file),
                                          .group = mem_string(group->path),
                                          .name = mem_string(name),
                                          .to = mem_string(to)});
        return STATUS_OK;
    }
    SCOPED_OBJECT object_t member = {0};
    TRY(object_open_from(group, name, NULL, &member, diag));
    return copy_object(copier, &member, to, diag);
}

static status_t copy_group(copier_t *copier, const object_t *from, const char *to, diag_t *diag)
{
    TRY(index_require_group(copier->file, to, diag));
    names_t names = {0};
    status_t status = object_members(from, &names, diag);
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++) {
        char *path = object_path_join(to, names.items[i]);
        status = copy_member(copier, from, names.items[i], path, diag);
        free(path);
    }
    names_free(&names);
    return status;
}

static status_t copy_leaf(const copier_t *copier, const object_t *from, const char *to,
                          diag_t *diag)
{
    SCOPED const hid_t creation = object_is_dataset(from) ? H5Dget_create_plist(from->id) : 0;
    TRY_H5(creation, "cannot read the layout of %s", from->path);
    if (creation > 0 && H5Pget_layout(creation) == H5D_VIRTUAL)
        return copy_virtual(from, copier->file, to, &copier->output, diag);
    if (creation > 0 && H5Pget_external_count(creation) > 0)
        return copy_raw(from, creation, copier->file, to, &copier->output, diag);
    TRY_H5(filters_lend(from->id), "cannot decode %s", from->path);
    if (creation > 0 && copy_has_variable_fill(from, creation))
        return copy_values(from, creation, copier->file, to, diag);
    SCOPED const hid_t options = H5Pcreate(H5P_OBJECT_COPY);
    TRY_H5(H5Pset_copy_object(options, H5O_COPY_WITHOUT_ATTR_FLAG), "cannot set up a copy");
    TRY_H5(H5Ocopy(from->id, ".", copier->file, to, options, H5P_DEFAULT), "cannot copy %s",
           from->path);
    return STATUS_OK;
}

/* A netCDF variable is as long as the longest one along its unlimited dimension, and that one may
 * not be copied. HDF5 gives the fill value for what is added. */
static status_t pad_short_variable(const copier_t *copier, const object_t *from, const char *to,
                                   diag_t *diag)
{
    if (!object_is_dataset(from) ||
        (H5Aexists(from->id, "DIMENSION_LIST") <= 0 && !scale_is_marked(from->id)))
        return STATUS_OK;
    SCOPED const hid_t creation = H5Dget_create_plist(from->id);
    SCOPED const hid_t space = H5Dget_space(from->id);
    if (H5Pget_layout(creation) != H5D_CHUNKED || H5Sget_simple_extent_ndims(space) > MAX_RANK)
        return STATUS_OK;
    shape_t stored, shape;
    TRY(hdf5_shape(space, &stored, diag));
    TRY(netcdf_shape(from, &shape, diag));
    if (shape_equal(&stored, &shape))
        return STATUS_OK;
    if (!copy_has_fill(creation) && !scale_is_bare_dimension(from->id)) {
        diag_warn(
            "%s:%s is shorter than its dimension and was written without filling, so its copy "
            "has the shape %s and not %s",
            file_path(from->file), from->path, format_shape(&stored).chars,
            format_shape(&shape).chars);
        return STATUS_OK;
    }
    hsize_t extent[MAX_RANK];
    hdf5_extents(shape.extent, shape.rank, extent);
    SCOPED const hid_t copy = H5Dopen2(copier->file, to, H5P_DEFAULT);
    TRY_H5(H5Dset_extent(copy, extent), "cannot pad the copy of %s", from->path);
    return STATUS_OK;
}

static status_t copy_object(copier_t *copier, const object_t *from, const char *to, diag_t *diag)
{
    origin_t origin;
    TRY(origin_of(from, &origin, diag));
    const char *earlier = find_copy(copier, origin);
    if (earlier && H5Lexists(copier->file, to, H5P_DEFAULT) <= 0) {
        TRY_H5(H5Lcreate_hard(copier->file, earlier, copier->file, to, H5P_DEFAULT, H5P_DEFAULT),
               "cannot link %s", to);
        return STATUS_OK;
    }
    note_copy(copier, from, origin, to);
    TRY(object_is_group(from) ? copy_group(copier, from, to, diag)
                              : copy_leaf(copier, from, to, diag));
    TRY(pad_short_variable(copier, from, to, diag));
    return copy_attributes(copier, from, to, diag);
}

/* The groups above a copy that keeps its path keep their attributes too, such as NX_class. */
static status_t create_parents(const copier_t *copier, const char *file, const char *from,
                               const char *to, diag_t *diag)
{
    status_t status = STATUS_OK;
    for (const char *end = strchr(to + 1, '/'); end && status == STATUS_OK;
         end = strchr(end + 1, '/')) {
        char *parent = mem_format("%.*s", (int)(end - to), to);
        SCOPED_OBJECT object_t original = {0};
        status = index_require_group(copier->file, parent, diag);
        if (status == STATUS_OK && strncmp(from, to, (size_t)(end - to) + 1) == 0)
            status = object_open(file, parent, NULL, &original, diag);
        if (original.file)
            status = copy_attributes(copier, &original, parent, diag);
        free(parent);
    }
    return status;
}

status_t copy_open_source(const output_copy_t *copy, search_t *search, object_t *object,
                          diag_t *diag)
{
    SCOPED_OBJECT object_t root = {0};
    TRY(object_open(copy->from.file, "/", NULL, &root, diag));
    char *path = object_path_normalise(copy->from.dataset);
    char *stored = netcdf_stored_path(&root, path);
    const status_t status = object_open(copy->from.file, stored, search, object, diag);
    free(stored);
    free(path);
    return status;
}

/* Other copies find their scales and links in a result that stands for this one. */
static status_t adopt_result(copier_t *copier, const object_t *from, const char *to, diag_t *diag)
{
    origin_t origin;
    TRY(origin_of(from, &origin, diag));
    note_copy(copier, from, origin, to);
    copier->copied.items[copier->copied.count - 1]->is_result = true;
    return copy_attributes(copier, from, to, diag);
}

static bool is_result(const output_index_t *index, const char *path)
{
    for (int64_t i = 0; i < index->dataset_count; i++)
        if (index->datasets[i].is_copy && strcmp(index->datasets[i].path, path) == 0)
            return true;
    return false;
}

static status_t start_copy(copier_t *copier, const output_index_t *index, const output_copy_t *copy,
                           diag_t *diag)
{
    SCOPED_OBJECT object_t object = {0};
    TRY(copy_open_source(copy, NULL, &object, diag));
    char *from = object_path_normalise(copy->from.dataset);
    char *to = object_path_normalise(copy->to);
    status_t status = create_parents(copier, copy->from.file, from, to, diag);
    if (status == STATUS_OK)
        status = is_result(index, to) ? adopt_result(copier, &object, to, diag)
                                      : copy_object(copier, &object, to, diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "copying %s:%s: ", copy->from.file, from);
    free(from);
    free(to);
    return status;
}

static status_t link_to_file(const copier_t *copier, const char *name, const char *path,
                             const char *to, diag_t *diag)
{
    TRY_H5(H5Lcreate_external(name, path, copier->file, to, H5P_DEFAULT, H5P_DEFAULT),
           "cannot link %s", to);
    return STATUS_OK;
}

/* A link to something that was copied leads to the copy, and one to another file still leads there.
 * What else a link leads to is copied in its place, and one that dangles stays as it is. */
static status_t settle_link(copier_t *copier, const object_t *group, const pending_t *pending,
                            const link_t *link, diag_t *diag)
{
    SCOPED_OBJECT object_t target = {0};
    diag_t failure = {0};
    const char *path = link->path;
    if (object_open_from(group, pending->name, NULL, &target, &failure) == STATUS_OK) {
        origin_t origin;
        TRY(origin_of(&target, &origin, diag));
        path = find_copy(copier, origin);
        if (!path && file_identity_equal(origin.file, file_identity(group->file)))
            return copy_object(copier, &target, pending->to, diag);
    } else if (link->file) {
        return link_to_file(copier, link->file, link->path, pending->to, diag);
    }
    if (path) {
        TRY_H5(H5Lcreate_soft(path, copier->file, pending->to, H5P_DEFAULT, H5P_DEFAULT),
               "cannot link %s", pending->to);
        return STATUS_OK;
    }
    char *name = NULL;
    TRY(copy_file_name(&copier->output, file_path(target.file), &name, diag));
    const status_t status = link_to_file(copier, name, target.path, pending->to, diag);
    free(name);
    return status;
}

static status_t copy_link(copier_t *copier, pending_t pending, diag_t *diag)
{
    SCOPED_OBJECT object_t group = {0};
    link_t link;
    TRY(object_reopen(pending.file, pending.group, &group, diag));
    TRY(link_read(&group, pending.name, &link, diag));
    const status_t status = settle_link(copier, &group, &pending, &link, diag);
    link_free(&link);
    return status;
}

static status_t note_scales(const copier_t *copier, const object_t *from, const char *to,
                            scales_t *scales, diag_t *diag)
{
    PUSH(
        *scales,
        (scaled_t){.path = mem_string(to), .is_scale = scale_is_marked(from->id), .is_copy = true});
    if (H5Aexists(from->id, "DIMENSION_LIST") <= 0)
        return STATUS_OK;
    for (int axis = 0; axis < MAX_RANK; axis++) {
        SCOPED_OBJECT object_t scale = {0};
        origin_t origin;
        TRY(scale_open(from, axis, &scale, diag));
        if (!scale.file)
            continue;
        TRY(origin_of(&scale, &origin, diag));
        const char *path = find_copy(copier, origin);
        scales->items[scales->count - 1].scale[axis] = path ? mem_string(path) : NULL;
    }
    return STATUS_OK;
}

static void note_loss(copier_t *copier, const object_t *from, const char *attribute)
{
    copier->losses++;
    if (copier->losses > 1)
        return;
    const char *file = file_path(from->file);
    if (attribute)
        copier->first_loss =
            format_short("the attribute '%s' of %s:%s", attribute, file, from->path);
    else
        copier->first_loss = format_short("%s:%s", file, from->path);
}

/* Points references at the copies of their objects, and clears those that have none. */
static status_t translate(const copier_t *copier, const file_t *file, hobj_ref_t *references,
                          int64_t count, int64_t *translated, int64_t *lost, diag_t *diag)
{
    for (int64_t i = 0; i < count; i++) {
        const char *path =
            find_copy(copier, (origin_t){.file = file_identity(file), .address = references[i]});
        if (path)
            ++*translated;
        else if (references[i] != 0)
            ++*lost;
        references[i] = 0;
        if (path)
            TRY_H5(H5Rcreate(&references[i], copier->file, path, H5R_OBJECT, -1),
                   "cannot refer to %s", path);
    }
    return STATUS_OK;
}

/* Of the attribute `name`, or without a name of the dataset itself. */
static status_t copy_references(copier_t *copier, const object_t *from, hid_t copy,
                                const char *name, diag_t *diag)
{
    SCOPED const hid_t attribute = name ? H5Aopen(from->id, name, H5P_DEFAULT) : 0;
    SCOPED const hid_t type = name ? H5Aget_type(attribute) : H5Dget_type(from->id);
    SCOPED const hid_t space = name ? H5Aget_space(attribute) : H5Dget_space(from->id);
    const hssize_t count = H5Sget_simple_extent_npoints(space);
    TRY_H5(count, "cannot look for references in %s", from->path);
    if (count == 0 || H5Tdetect_class(type, H5T_REFERENCE) <= 0)
        return STATUS_OK;
    if (H5Tequal(type, H5T_STD_REF_OBJ) <= 0) {
        note_loss(copier, from, name);
        return STATUS_OK;
    }
    void *values = NULL;
    int64_t translated = 0, lost = 0;
    TRY(mem_bulk(mul_saturated(count, sizeof(hobj_ref_t)), "references", &values, diag));
    const hid_t plain = H5T_STD_REF_OBJ;
    status_t status = STATUS_OK;
    if ((name ? H5Aread(attribute, plain, values)
              : hdf5_read(from->id, plain, H5S_ALL, H5S_ALL, values)) < 0)
        status = FAIL_H5(diag, "cannot read the references of %s", from->path);
    else
        status = translate(copier, from->file, values, count, &translated, &lost, diag);
    if (lost > 0)
        note_loss(copier, from, name);
    if (status == STATUS_OK && name && translated > 0)
        status = attribute_write_raw(copy, name, plain, space, values, diag);
    if (status == STATUS_OK && !name &&
        H5Dwrite(copy, plain, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0)
        status = FAIL_H5(diag, "cannot write the references of %s", from->path);
    free(values);
    return status;
}

static status_t repair_references(copier_t *copier, const copied_t *copied, scales_t *scales,
                                  diag_t *diag)
{
    SCOPED_OBJECT object_t from = {0};
    TRY(object_reopen(copied->file, copied->from, &from, diag));
    SCOPED const hid_t copy = H5Oopen(copier->file, copied->to, H5P_DEFAULT);
    if (object_is_dataset(&from) && !copied->is_result) {
        TRY(note_scales(copier, &from, copied->to, scales, diag));
        TRY(copy_references(copier, &from, copy, NULL, diag));
    }
    names_t names = {0};
    status_t status = attributes_list(from.id, &names, diag);
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++)
        if (!scales_own_attribute(names.items[i]))
            status = copy_references(copier, &from, copy, names.items[i], diag);
    names_free(&names);
    return status;
}

/* The copies might otherwise be of two versions of a file. Only SWMR is meant to be read beside its
 * writer, and has been warned of. */
static status_t check_originals(const copier_t *copier, diag_t *diag)
{
    for (int64_t i = 0; i < copier->copied.count; i++) {
        file_t *file = copier->copied.items[i]->file;
        writer_t writer = WRITER_NONE;
        if (i > 0 && file == copier->copied.items[i - 1]->file)
            continue;
        TRY(superblock_writer(file, &writer, diag));
        if (writer != WRITER_SWMR)
            TRY(file_check_unchanged(file, diag));
    }
    return STATUS_OK;
}

static void copier_free(copier_t *copier)
{
    for (int64_t i = 0; i < copier->copied.count; i++)
        tdelete(copier->copied.items[i], &copier->by_origin, compare_origins);
    for (int64_t i = 0; i < copier->copied.count; i++) {
        copied_t *copied = copier->copied.items[i];
        file_close(&copied->file);
        free(copied->from);
        free(copied->to);
        free(copied);
    }
    for (int64_t i = 0; i < copier->pending.count; i++) {
        pending_t *pending = &copier->pending.items[i];
        file_close(&pending->file);
        free(pending->group);
        free(pending->name);
        free(pending->to);
    }
    free(copier->copied.items);
    free(copier->pending.items);
    free(copier->output.replaced.items);
}

status_t copy_all(hid_t file, const char *output_path, const output_index_t *index,
                  scales_t *scales, diag_t *diag)
{
    /* H5Ocopy encodes anew the chunks that an open dataset has cached, and overruns its buffer. */
    store_close_recent();
    copier_t copier = {.file = file, .output.path = output_path};
    status_t status = STATUS_OK;
    netcdf_hold_cache();
    if (index->copy_count > 0)
        TRY_OUT(output_replaced_files(output_path, &copier.output.replaced, diag));
    for (int64_t i = 0; i < index->copy_count; i++)
        TRY_OUT(start_copy(&copier, index, &index->copies[i], diag));
    for (int64_t i = 0; i < copier.pending.count; i++)
        TRY_OUT(copy_link(&copier, copier.pending.items[i], diag));
    for (int64_t i = 0; i < copier.copied.count; i++)
        TRY_OUT(repair_references(&copier, copier.copied.items[i], scales, diag));
    TRY_OUT(check_originals(&copier, diag));
    if (copier.losses > 0)
        diag_warn("the references in %s%s are not all valid in the copy: only object references to "
                  "what is copied too are kept",
                  copier.first_loss.chars,
                  copier.losses > 1 ? format_short(" and %" PRId64 " more", copier.losses - 1).chars
                                    : "");
out:
    netcdf_release_cache();
    copier_free(&copier);
    return status;
}
