#include "io/input/extent_map.h"

#include <stdlib.h>

void extent_map_add(extent_map_t *map, const store_t *store, const extent_axis_t *axes)
{
    const int rank = map->shape.rank;
    for (int axis = 0; axis < rank; axis++)
        if (axes[axis].count <= 0)
            return;
    /* A scalar gets one zeroed axis, so that every region has a start along axis 0. */
    extent_axis_t *copy = NEW(extent_axis_t, rank);
    for (int axis = 0; axis < rank; axis++)
        copy[axis] = axes[axis];
    PUSH(map->regions, (extent_t){.store = store, .axes = copy});
}

void extent_map_of_store(extent_map_t *map, const store_t *store)
{
    *map = (extent_map_t){.dtype = store->element.dtype, .shape = store->shape};
    extent_axis_t axes[MAX_RANK] = {0};
    for (int axis = 0; axis < store->shape.rank; axis++)
        axes[axis] = (extent_axis_t){.count = store->shape.extent[axis], .store_axis = axis};
    extent_map_add(map, store, axes);
    extent_map_sort(map);
}

static int compare_starts(const void *first, const void *second)
{
    const int64_t a = ((const extent_t *)first)->axes[0].start;
    const int64_t b = ((const extent_t *)second)->axes[0].start;
    return (a > b) - (a < b);
}

void extent_map_sort(extent_map_t *map)
{
    extent_t *regions = map->regions.items;
    if (map->regions.count > 1)
        qsort(regions, (size_t)map->regions.count, sizeof *regions, compare_starts);
    int64_t reach = 1;
    for (int64_t i = 0; i < map->regions.count; i++) {
        reach = max64(reach, regions[i].axes[0].start + regions[i].axes[0].count);
        regions[i].reach = reach;
    }
}

void extent_map_cut(extent_map_t *map, int64_t rows)
{
    map->shape.extent[0] = rows;
    while (map->regions.count > 0 &&
           map->regions.items[map->regions.count - 1].axes[0].start >= rows)
        free(map->regions.items[--map->regions.count].axes);
    for (int64_t i = extent_map_first_region(map, rows); i < map->regions.count; i++) {
        extent_t *region = &map->regions.items[i];
        region->axes[0].count = min64(region->axes[0].count, rows - region->axes[0].start);
        region->reach = rows;
    }
}

void extent_map_free(extent_map_t *map)
{
    for (int64_t i = 0; i < map->regions.count; i++)
        free(map->regions.items[i].axes);
    free(map->regions.items);
    *map = (extent_map_t){0};
}

int64_t extent_map_first_region(const extent_map_t *map, int64_t row)
{
    int64_t low = 0, high = map->regions.count;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (map->regions.items[middle].reach > row)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void open_files_drop(open_files_t *open_files, int64_t first)
{
    for (int64_t i = first; i < open_files->stores.count; i++)
        store_close(&open_files->stores.items[i]);
    open_files->stores.count = first;
}

void open_files_free(open_files_t *open_files)
{
    virtual_forget_sources(open_files);
    file_close(&open_files->following.awaited_from);
    free(open_files->following.awaited_file);
    free(open_files->following.awaited_dataset);
    open_files_drop(open_files, 0);
    free(open_files->stores.items);
    free(open_files->files.items);
    *open_files = (open_files_t){0};
}
