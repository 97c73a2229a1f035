/* Virtual datasets. Mappings that move boxes, repeated along axis 0 or not, become regions; a
 * dataset with any other mapping is left to H5Dread. */
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/superblock.h"
#include "io/input/growth.h"
#include "io/input/virtual_sources.h"

enum { MOST_REGIONS = 1 << 22, LONGEST_GAP = 100 };

static status_t miss_part(resolver_t *resolver, const origin_t *origin, diag_t *diag)
{
    char *cause = mem_format("%s has the shape %s, which is less than is mapped", origin->name,
                             format_shape(&origin->map.shape).chars);
    const status_t status = origin_miss(resolver, cause, diag);
    free(cause);
    return status;
}

/* Finds for each axis of the target the source's axis that runs along it, or -1. A source may lack
 * axes along which the target takes one element. */
static bool pair_axes(const pattern_t *target, const pattern_t *source, int paired[MAX_RANK])
{
    int next = source->rank - 1;
    for (int axis = target->rank - 1; axis > 0; axis--) {
        const bool pairs = next >= 0 && source->count[next] == target->count[axis] &&
                           (next > 0 || (source->blocks == 1 && pattern_rows(target) == 1));
        if (!pairs && target->count[axis] != 1)
            return false;
        paired[axis] = pairs ? next-- : -1;
    }
    paired[0] = next;
    return next == 0 || (next < 0 && pattern_rows(target) == 1);
}

/* Adds the source's regions within a box; its `from` and `store_axis` refer to the source. */
static void place_box(resolver_t *resolver, const extent_map_t *source, const extent_axis_t *box)
{
    const int rank = resolver->map->shape.rank;
    const bool by_rows = box[0].store_axis == 0;
    for (int64_t i = by_rows ? extent_map_first_region(source, box[0].from) : 0;
         i < source->regions.count; i++) {
        const extent_t *region = &source->regions.items[i];
        if (by_rows && region->axes[0].start >= box[0].from + box[0].count)
            break;
        extent_axis_t axes[MAX_RANK];
        for (int axis = 0; axis < rank; axis++) {
            axes[axis] = box[axis];
            if (box[axis].store_axis < 0)
                continue;
            const extent_axis_t *inner = &region->axes[box[axis].store_axis];
            const int64_t low = max64(inner->start, box[axis].from);
            const int64_t high =
                min64(inner->start + inner->count, box[axis].from + box[axis].count);
            axes[axis] = (extent_axis_t){.start = box[axis].start + low - box[axis].from,
                                         .count = high - low,
                                         .from = inner->from + low - inner->start,
                                         .store_axis = inner->store_axis};
        }
        extent_map_add(resolver->map, region->store, axes);
    }
}

/* Pairs the rows of both patterns in order, in runs that are unbroken on both sides. */
static status_t place_rows(resolver_t *resolver, const origin_t *origin, const pattern_t *target,
                           const pattern_t *source, extent_axis_t *box, diag_t *diag)
{
    const int64_t end = resolver->map->shape.extent[0];
    for (int64_t row = 0; row < pattern_rows(target) && resolver->resolved; row += box[0].count) {
        int64_t run = 0, source_run = 1;
        box[0].start = pattern_row(target, row, &run);
        if (box[0].start >= end)
            break;
        if (box[0].store_axis == 0) {
            box[0].from = pattern_row(source, row, &source_run);
            source_run = min64(source_run, origin->map.shape.extent[0] - box[0].from);
            if (source_run <= 0 || row >= pattern_rows(source))
                return miss_part(resolver, origin, diag);
        }
        box[0].count = min64(min64(run, source_run), end - box[0].start);
        place_box(resolver, &origin->map, box);
        resolver->resolved = resolver->map->regions.count <= MOST_REGIONS;
    }
    return STATUS_OK;
}

static status_t place(resolver_t *resolver, const mapping_t *mapping, int64_t block,
                      const origin_t *origin, diag_t *diag)
{
    const shape_t *shape = &resolver->map->shape;
    pattern_t target, source;
    int paired[MAX_RANK] = {0};
    if (!resolver->resolved || origin->map.dtype != resolver->map->dtype ||
        !mapping_patterns(mapping, block, shape, &origin->map.shape, &target, &source) ||
        !pair_axes(&target, &source, paired)) {
        resolver->resolved = false;
    } else {
        extent_axis_t box[MAX_RANK] = {0};
        bool inside = true;
        for (int axis = 0; axis < shape->rank; axis++) {
            const int other = paired[axis];
            box[axis] = (extent_axis_t){.start = target.start[axis],
                                        .count = target.count[axis],
                                        .from = other < 0 ? 0 : source.start[other],
                                        .store_axis = other};
            if (axis > 0 && other >= 0)
                inside &= box[axis].from + box[axis].count <= origin->map.shape.extent[other];
        }
        TRY(place_rows(resolver, origin, &target, &source, box, diag));
        if (!inside)
            return miss_part(resolver, origin, diag);
    }
    if (!resolver->resolved && !mapping_fits_source(mapping, shape, &origin->map.shape))
        return miss_part(resolver, origin, diag);
    return STATUS_OK;
}

/* HDF5 ends a dataset at the first numbered source that does not open, even if later ones exist. */
static status_t find_source_from(const resolver_t *resolver, const mapping_t *mapping,
                                 int64_t first, bool *found, diag_t *diag)
{
    for (int64_t block = first; block <= first + LONGEST_GAP && !*found; block++) {
        char *file = NULL;
        TRY(mapping_locate(mapping, resolver->dataset, block, &file, diag));
        char *path = mapping_expand(mapping->dataset, block);
        SCOPED_OBJECT object_t source = {0};
        search_t search = {0};
        *found =
            file && (mapping_has_number(mapping->file) ||
                     object_open_once(file, path, &search, &source, &(diag_t){0}) == STATUS_OK ||
                     !search.absent);
        free(path);
        free(file);
    }
    return STATUS_OK;
}

static status_t add_mapping(resolver_t *resolver, hid_t creation, size_t index, diag_t *diag)
{
    SCOPED_MAPPING mapping_t mapping = {0};
    TRY(mapping_read(creation, index, &mapping, diag));
    if (mapping_is_empty(&mapping))
        return STATUS_OK;
    const int64_t blocks = mapping_source_count(&mapping, &resolver->map->shape);
    for (int64_t block = 0; block < blocks; block++) {
        const origin_t *origin = NULL;
        TRY((resolver->awaits ? origin_await : origin_open)(resolver, &mapping, block, &origin,
                                                            diag));
        if (origin)
            TRY(place(resolver, &mapping, block, origin, diag));
    }
    bool goes_on = false;
    if (mapping_is_numbered(&mapping) && !resolver->awaits)
        TRY(find_source_from(resolver, &mapping, blocks, &goes_on, diag));
    const origin_t *skipped = NULL;
    return goes_on ? origin_open(resolver, &mapping, blocks, &skipped, diag) : STATUS_OK;
}

/* What lies beyond all mappings will never be written, and is no gap between them. */
static void end_with_mappings(const resolver_t *resolver)
{
    extent_map_t *map = resolver->map;
    int64_t end = resolver->rows;
    for (int64_t i = 0; i < map->regions.count; i++)
        end = max64(end, map->regions.items[i].axes[0].start + map->regions.items[i].axes[0].count);
    map->shape.extent[0] = end;
}

static status_t resolve(resolver_t *resolver, const store_t *store, hid_t creation, diag_t *diag)
{
    const int64_t first_source = resolver->open_files->stores.count;
    size_t count = 0;
    TRY_H5(H5Pget_virtual_count(creation, &count), "cannot read its mappings");
    for (size_t index = 0; index < count; index++)
        TRY(add_mapping(resolver, creation, index, diag));
    const bool lacks_sources =
        resolver->awaits && following_lacks_sources(&resolver->open_files->following);
    if (resolver->resolved && !lacks_sources)
        end_with_mappings(resolver);
    store_t *gaps = store_create(STORE_FILL, store->element.dtype, &store->shape);
    memcpy(gaps->fill, store->fill, sizeof gaps->fill);
    PUSH(resolver->open_files->stores, gaps);
    if (resolver->resolved && extent_map_fill_gaps(resolver->map, gaps)) {
        extent_map_sort(resolver->map);
    } else {
        extent_map_free(resolver->map);
        extent_map_of_store(resolver->map, store);
        for (int64_t i = first_source; i < resolver->open_files->stores.count; i++)
            TRY(store_check_for_hdf5(resolver->open_files->stores.items[i], diag));
    }
    return STATUS_OK;
}

/* Whether a source before the first absent one is there but does not open; `cause` says why. */
static bool has_damaged_source(const object_t *dataset, const mapping_t *mapping, diag_t *cause)
{
    for (int64_t block = 0; block == 0 || mapping_is_numbered(mapping); block++) {
        char *file = NULL;
        *cause = (diag_t){0};
        if (mapping_locate(mapping, dataset, block, &file, cause) != STATUS_OK)
            return true;
        char *path = mapping_expand(mapping->dataset, block);
        search_t search = {.absent = !file};
        SCOPED_OBJECT object_t source = {0};
        const bool opens =
            file && object_open_once(file, path, &search, &source, cause) == STATUS_OK;
        free(path);
        free(file);
        if (!opens)
            return !search.absent;
    }
    return false;
}

/* Newer HDF5 gives no shape where a source that decides it is damaged, and does not say which.
 * Replaces the failure in `diag` if that is its cause. */
static status_t name_damaged_source(const object_t *dataset, diag_t *diag)
{
    SCOPED const hid_t space = H5Dget_space(dataset->id);
    SCOPED const hid_t creation = H5Dget_create_plist(dataset->id);
    size_t count = 0;
    if (space >= 0 || creation < 0 || H5Pget_virtual_count(creation, &count) < 0)
        return diag->status;
    for (size_t index = 0; index < count; index++) {
        SCOPED_MAPPING mapping_t mapping = {0};
        diag_t cause = {0};
        if (mapping_read(creation, index, &mapping, &cause) == STATUS_OK &&
            has_damaged_source(dataset, &mapping, &cause)) {
            *diag = (diag_t){0};
            return origin_fail_on_damage(&cause, diag);
        }
    }
    return diag->status;
}

status_t extent_map_open(const object_t *dataset, open_files_t *open_files, extent_map_t *map,
                         diag_t *diag)
{
    store_t *store = NULL;
    if (store_open(dataset, open_files->field, &store, diag) != STATUS_OK)
        return name_damaged_source(dataset, diag);
    PUSH(open_files->stores, store);
    if (open_files->measures && store->chunked)
        TRY(store_measure(store, dataset->id, diag));
    for (int64_t i = 0; i < store->segments.count; i++)
        PUSH(open_files->files, file_identity(store->segments.items[i].file));
    following_t *following = &open_files->following;
    const int64_t rows = shape_rows(&store->shape);
    if (following->patience)
        TRY(growth_begin(store, dataset, following->most_rows, following->patience, diag));
    else
        TRY(superblock_refuse_expected_writer(dataset->file, diag));
    if (!store->is_virtual) {
        extent_map_of_store(map, store);
        return STATUS_OK;
    }
    if (store->field.array.rank > 0)
        return FAIL(diag, "an array type cannot be read from a virtual dataset");
    SCOPED const hid_t creation = H5Dget_create_plist(dataset->id);
    *map = (extent_map_t){.dtype = store->element.dtype, .shape = store->shape};
    const bool awaits = following->patience && open_files->nesting == 0;
    void *origins = NULL;
    following->most_rows = max64(following->most_rows, shape_rows(&store->shape));
    resolver_t resolver = {.dataset = dataset,
                           .origins = awaits ? &following->sources : &origins,
                           .awaits = awaits,
                           .rows = rows,
                           .open_files = open_files,
                           .map = map,
                           .resolved = store->shape.rank > 0 && !store->element.converted};
    const status_t status = resolve(&resolver, store, creation, diag);
    origins_free(origins);
    return status;
}
