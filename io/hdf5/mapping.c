#include "io/hdf5/mapping.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static char *read_name(ssize_t (*get)(hid_t, size_t, char *, size_t), hid_t creation, size_t index)
{
    const ssize_t length = get(creation, index, NULL, 0);
    char *name = length < 0 ? NULL : NEW(char, length + 1);
    if (name && get(creation, index, name, (size_t)length + 1) < 0) {
        free(name);
        return NULL;
    }
    return name;
}

bool mapping_is_empty(const mapping_t *mapping)
{
    return H5Sget_select_type(mapping->target) == H5S_SEL_NONE ||
           H5Sget_select_npoints(mapping->target) == 0;
}

status_t mapping_read(hid_t creation, size_t index, mapping_t *mapping, diag_t *diag)
{
    *mapping = (mapping_t){0};
    TRY_H5(mapping->target = H5Pget_virtual_vspace(creation, index), "cannot read a mapping");
    /* HDF5 fails to give the source of an empty mapping, as that has no bounds. */
    mapping->source = mapping_is_empty(mapping) ? H5Scopy(mapping->target)
                                                : H5Pget_virtual_srcspace(creation, index);
    TRY_H5(mapping->source, "cannot read a mapping");
    mapping->file = read_name(H5Pget_virtual_filename, creation, index);
    mapping->dataset = mapping->file ? read_name(H5Pget_virtual_dsetname, creation, index) : NULL;
    return mapping->dataset ? STATUS_OK : FAIL_H5(diag, "cannot read a mapping");
}

void mapping_free(mapping_t *mapping)
{
    hdf5_release(&mapping->target);
    hdf5_release(&mapping->source);
    free(mapping->file);
    free(mapping->dataset);
    *mapping = (mapping_t){0};
}

bool mapping_has_number(const char *pattern)
{
    for (const char *at = strchr(pattern, '%'); at && at[1]; at = strchr(at + 2, '%'))
        if (at[1] == 'b')
            return true;
    return false;
}

bool mapping_is_numbered(const mapping_t *mapping)
{
    return mapping_has_number(mapping->file) || mapping_has_number(mapping->dataset);
}

char *mapping_expand(const char *pattern, int64_t block)
{
    text_t name = {0};
    for (const char *at = pattern;; at += 2) {
        const size_t plain = strcspn(at, "%");
        text_add(&name, "%.*s", (int)plain, at);
        at += plain;
        if (!at[0] || !at[1])
            return name.chars;
        if (at[1] == 'b')
            text_add(&name, "%" PRId64, block);
        else
            text_add(&name, "%c", at[1]);
    }
}

char *mapping_escape(const char *name)
{
    text_t pattern = {0};
    text_add(&pattern, "%s", "");
    for (const char *at = name; *at; at++)
        text_add(&pattern, "%c%s", *at, *at == '%' ? "%" : "");
    return pattern.chars;
}

status_t mapping_locate_name(const file_t *parent, const char *name, char **file, diag_t *diag)
{
    if (strcmp(name, ".") != 0)
        return object_locate_file(parent, name, "HDF5_VDS_PREFIX", file, diag);
    *file = mem_string(file_path(parent));
    return STATUS_OK;
}

status_t mapping_locate(const mapping_t *mapping, const object_t *dataset, int64_t block,
                        char **file, diag_t *diag)
{
    char *name = mapping_expand(mapping->file, block);
    const status_t status = mapping_locate_name(dataset->file, name, file, diag);
    free(name);
    return status;
}

/* A selection as H5Sselect_hyperslab takes it. */
typedef struct {
    int rank;
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    int endless_axis; /* or -1 */
} slab_t;

static bool read_slab(hid_t space, slab_t *slab)
{
    slab->rank = H5Sget_simple_extent_ndims(space);
    slab->endless_axis = -1;
    if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS || H5Sis_regular_hyperslab(space) <= 0 ||
        H5Sget_regular_hyperslab(space, slab->start, slab->stride, slab->count, slab->block) < 0)
        return false;
    for (int axis = 0; axis < slab->rank; axis++)
        if (slab->count[axis] == H5S_UNLIMITED || slab->block[axis] == H5S_UNLIMITED)
            slab->endless_axis = axis;
    return true;
}

static int64_t bounded(hsize_t number)
{
    return number < PATTERN_ENDLESS ? (int64_t)number : PATTERN_ENDLESS;
}

static int64_t bounded_product(int64_t a, int64_t b)
{
    return min64(mul_saturated(a, b), PATTERN_ENDLESS);
}

int64_t mapping_source_count(const mapping_t *mapping, const shape_t *shape)
{
    slab_t slab;
    if (!mapping_is_numbered(mapping) || !read_slab(mapping->target, &slab) ||
        slab.endless_axis < 0 || slab.rank != shape->rank)
        return 1;
    const int axis = slab.endless_axis;
    return max64(1, ceil_div(shape->extent[axis] - bounded(slab.start[axis]),
                             max64(bounded(slab.stride[axis]), 1)));
}

int64_t mapping_first_row(const mapping_t *mapping, int64_t block)
{
    slab_t slab;
    hsize_t low[H5S_MAX_RANK] = {0}, high[H5S_MAX_RANK];
    if (!read_slab(mapping->target, &slab))
        return H5Sget_select_bounds(mapping->target, low, high) >= 0 ? bounded(low[0]) : 0;
    const int64_t stride = slab.endless_axis == 0 ? bounded(slab.stride[0]) : 0;
    return bounded(slab.start[0]) + bounded_product(block, stride);
}

int64_t mapping_target_elements(const mapping_t *mapping)
{
    slab_t slab;
    if (!read_slab(mapping->target, &slab) || slab.endless_axis < 0)
        return max64(H5Sget_select_npoints(mapping->target), 0);
    int64_t elements = mapping_is_numbered(mapping);
    slab.count[slab.endless_axis] = 1;
    for (int axis = 0; axis < slab.rank; axis++)
        elements = bounded_product(
            elements, bounded_product(bounded(slab.count[axis]), bounded(slab.block[axis])));
    return elements;
}

/* How many places along an axis the selection has within a shape. */
static int64_t selected_within(const slab_t *slab, int axis, const shape_t *shape)
{
    const int64_t length = max64(shape->extent[axis] - bounded(slab->start[axis]), 0);
    const int64_t block = bounded(slab->block[axis]), blocks = bounded(slab->count[axis]);
    const int64_t stride = max64(bounded(slab->stride[axis]), max64(block, 1));
    return min64(length / stride * block + min64(length % stride, block),
                 bounded_product(blocks, block));
}

static int64_t elements_within(const slab_t *slab, const shape_t *shape)
{
    int64_t elements = slab->rank == shape->rank;
    for (int axis = 0; elements > 0 && axis < shape->rank; axis++)
        elements *= selected_within(slab, axis, shape);
    return elements;
}

bool mapping_fits_source(const mapping_t *mapping, const shape_t *target_shape,
                         const shape_t *source_shape)
{
    if (H5Sget_select_type(mapping->source) == H5S_SEL_ALL)
        return shape_count(source_shape) >= mapping_target_elements(mapping);
    slab_t source, target;
    if (read_slab(mapping->source, &source) && source.endless_axis >= 0)
        return read_slab(mapping->target, &target) &&
               elements_within(&source, source_shape) >= elements_within(&target, target_shape);
    hsize_t low[H5S_MAX_RANK], high[H5S_MAX_RANK];
    bool fits =
        source.rank == source_shape->rank && H5Sget_select_bounds(mapping->source, low, high) >= 0;
    for (int axis = 0; fits && axis < source_shape->rank; axis++)
        fits = bounded(high[axis]) < source_shape->extent[axis];
    return fits;
}

/* With `only` not negative, takes that one of the blocks along an endless axis 0. */
static bool read_pattern(hid_t space, const shape_t *shape, int64_t only, pattern_t *pattern)
{
    *pattern = (pattern_t){.rank = shape->rank, .stride = 1, .blocks = 1};
    memcpy(pattern->count, shape->extent, sizeof pattern->count);
    if (H5Sget_select_type(space) == H5S_SEL_ALL)
        return true;
    slab_t slab;
    if (!read_slab(space, &slab) || slab.rank != shape->rank || slab.endless_axis > 0)
        return false;
    for (int axis = 0; axis < slab.rank; axis++) {
        const int64_t stride = bounded(slab.stride[axis]), blocks = bounded(slab.count[axis]);
        pattern->start[axis] = bounded(slab.start[axis]);
        pattern->count[axis] = bounded(slab.block[axis]);
        if (axis == slab.endless_axis && only >= 0) {
            pattern->start[0] += bounded_product(only, stride);
        } else if (blocks == 1 || stride == pattern->count[axis]) {
            pattern->count[axis] = bounded_product(blocks, pattern->count[axis]);
        } else if (axis == 0 && stride > pattern->count[0]) {
            pattern->stride = stride;
            pattern->blocks = blocks;
        } else {
            return false;
        }
    }
    return true;
}

bool mapping_patterns(const mapping_t *mapping, int64_t block, const shape_t *target_shape,
                      const shape_t *source_shape, pattern_t *target, pattern_t *source)
{
    if (!read_pattern(mapping->target, target_shape, mapping_is_numbered(mapping) ? block : -1,
                      target) ||
        !read_pattern(mapping->source, source_shape, -1, source))
        return false;
    for (int axis = 1; axis < target->rank; axis++)
        if (target->start[axis] + target->count[axis] > target_shape->extent[axis])
            return false;
    return true;
}

int64_t pattern_rows(const pattern_t *pattern)
{
    return bounded_product(pattern->count[0], pattern->blocks);
}

int64_t pattern_row(const pattern_t *pattern, int64_t row, int64_t *run)
{
    const int64_t count = max64(pattern->count[0], 1);
    *run = count - row % count;
    return pattern->start[0] + bounded_product(row / count, pattern->stride) + row % count;
}
