/* Joining the parts of a followed input as they arrive, and finding how far they can be read. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/input/follow_state.h"
#include "io/input/netcdf.h"
#include "io/input/source_metadata.h"

/* What opening a file costs, in chunks that could be found in that time. */
enum { OPENING_COST = 500 };

static source_part_t *last_part(const follow_t *follow)
{
    return &follow->joined->parts.items[follow->joined->parts.count - 1];
}

/* The compiler has seen the first part alone, so the others must mean the same by their numbers. */
static status_t require_like_first(const follow_t *follow, diag_t *diag)
{
    static const char *const names[] = {"units",         "calendar",    "_Unsigned",  "_FillValue",
                                        "missing_value", "valid_range", "valid_min",  "valid_max",
                                        "scale_factor",  "add_offset",  "conversion", "offset"};
    static const char *const grid_names[] = {"DIMENSION_LIST", "coordinates"};
    const source_t *joined = follow->joined;
    const source_part_t *first = joined->parts.items, *last = last_part(follow);
    if (last->dtype != first->dtype)
        return REFUSE(diag, "its type %s is not the %s of %s", dtype_name(last->dtype),
                      dtype_name(first->dtype), first->file);
    if (follow->shows_all_parts || last == first)
        return STATUS_OK;
    int64_t differing = 0;
    attribute_t grid[COUNT_OF(grid_names)];
    TRY(source_compare_parts(joined, last - first, names, COUNT_OF(names), &differing, diag));
    TRY(source_read_attributes(joined, 0, grid_names, COUNT_OF(grid_names), grid, diag));
    if (differing > 0 || last->defines_fill != first->defines_fill)
        return REFUSE(diag, "its units, packing or fill value are not those of %s", first->file);
    if ((grid[0].present || grid[1].present) && !joined->options.ignore_coordinates)
        return REFUSE(diag,
                      "its coordinates cannot be compared with those of %s while it is followed; "
                      "give the input 'coordinates: ignore'",
                      first->file);
    return STATUS_OK;
}

static void note_wanted_rows(follow_t *follow, int64_t first_row)
{
    extent_map_t *map = &follow->joined->map;
    extent_map_sort(map);
    if (follow->rows != UNKNOWN_ROWS && shape_rows(&map->shape) > follow->rows) {
        follow->is_cut_short = true;
        extent_map_cut(map, follow->rows);
    }
    for (int64_t i = extent_map_first_region(map, first_row); i < map->regions.count; i++) {
        growth_t *growth = map->regions.items[i].store->growth;
        if (!growth)
            continue;
        growth->wanted = max64(growth->wanted, region_reach(&map->regions.items[i]));
        growth->holds_frames = map->regions.items[i].axes[0].store_axis == 0;
    }
}

static status_t open_part(follow_t *follow, location_t name, object_t *dataset, extent_map_t *part,
                          diag_t *diag)
{
    open_files_t *open_files = &follow->joined->open_files;
    search_t search = {.files = &open_files->files};
    TRY(object_open_once(name.file, name.dataset, &search, dataset, diag));
    status_t status = netcdf_open(dataset, open_files, part, diag);
    if (status == STATUS_OK && follow->joined->options.stack &&
        following_lacks_sources(&open_files->following))
        status = FAIL(diag, "%s", open_files->following.awaited_cause.message);
    for (int64_t i = 0; i < part->regions.count && status == STATUS_OK; i++)
        if (part->regions.items[i].store->is_virtual)
            status = REFUSE(diag, "only HDF5 can read its mappings, so it cannot be followed");
    if (status != STATUS_OK)
        diag_prefix(diag, "%s:%s: ", name.file, name.dataset);
    return status;
}

/* Appends a part or, with `again`, puts it in the place of the last one. */
static status_t join_part(follow_t *follow, location_t name, bool again, diag_t *diag)
{
    source_t *joined = follow->joined;
    open_files_t *open_files = &joined->open_files;
    const int64_t first_row = again ? last_part(follow)->first_row : joined->map.shape.extent[0];
    const int64_t stores = open_files->stores.count, files = open_files->files.count;
    const int64_t known_rows = open_files->following.known_rows;
    const bool is_bounded = follow->rows != UNKNOWN_ROWS && !joined->options.stack;
    open_files->following.most_rows = is_bounded ? follow->rows - first_row : 0;
    open_files->following.known_rows = INT64_MAX;
    if (!again)
        virtual_forget_sources(open_files);
    follow->budget -= OPENING_COST;
    SCOPED_OBJECT object_t dataset = {0};
    extent_map_t part = {0};
    status_t status = open_part(follow, name, &dataset, &part, diag);
    if (status != STATUS_OK) {
        virtual_forget_sources(open_files);
        open_files_drop(open_files, stores);
        open_files->files.count = files;
        open_files->following.known_rows = known_rows;
    } else {
        if (again) {
            extent_map_cut(&joined->map, first_row);
            joined->parts.count--;
        }
        status = source_append_part(joined, name.file, name.dataset, &part, diag);
        if (status == STATUS_OK) {
            source_note_metadata(joined, &dataset, open_files->stores.items[stores]);
            joined->map.dtype = joined->parts.items->dtype;
            note_wanted_rows(follow, first_row);
            status = require_like_first(follow, diag);
        }
        if (status != STATUS_OK) {
            status = diag->status = STATUS_USAGE;
            diag_prefix(diag, "%s:%s: ", name.file, name.dataset);
        }
    }
    extent_map_free(&part);
    return status;
}

static status_t join_next(follow_t *follow, location_t next, diag_t *diag)
{
    TRY(join_part(follow, next, false, diag));
    follow->arrivals.next_dataset++;
    return STATUS_OK;
}

static bool lacks_sources(const follow_t *follow)
{
    return following_lacks_sources(&follow->joined->open_files.following);
}

/* Maps the last part, a virtual dataset, again once the first of its missing sources is there. */
static status_t join_again(follow_t *follow, diag_t *diag)
{
    TRY(virtual_check_awaited(&follow->joined->open_files, diag));
    const source_part_t *part = last_part(follow);
    const int64_t before = follow->joined->open_files.following.known_rows;
    TRY(join_part(follow,
                  (location_t){.file = (char *)part->file, .dataset = (char *)part->dataset}, true,
                  diag));
    if (follow->joined->open_files.following.known_rows == before)
        return FAIL(diag, "%s", follow->joined->open_files.following.awaited_cause.message);
    return STATUS_OK;
}

status_t follow_find_length(follow_t *follow, diag_t *diag)
{
    const source_t *joined = follow->joined;
    while (joined->parts.count == 0 || follow->rows == UNKNOWN_ROWS) {
        location_t next;
        TRY(arrivals_peek(&follow->arrivals, &follow->patience, &next, diag));
        if (follow->rows == UNKNOWN_ROWS && follow->arrivals.promised && !joined->options.stack)
            follow->rows = follow->arrivals.promised;
        follow->shows_all_parts = follow->rows == UNKNOWN_ROWS;
        if (!next.file)
            follow->rows = shape_rows(&joined->map.shape);
        else if (lacks_sources(follow))
            TRY(join_again(follow, diag));
        else
            TRY(join_next(follow, next, diag));
    }
    if (joined->map.shape.rank == 0 && follow->options.frames)
        return REFUSE(diag, "it is a scalar, and so has no 'frames'");
    return STATUS_OK;
}

/* Raises `ready` to the first row that one of the regions lacks. */
static status_t look_at_regions(follow_t *follow, diag_t *diag)
{
    const source_t *joined = follow->joined;
    const extent_map_t *map = &joined->map;
    int64_t end = shape_rows(&map->shape);
    if (lacks_sources(follow))
        end = min64(end, last_part(follow)->first_row + joined->open_files.following.known_rows);
    for (int64_t i = extent_map_first_region(map, follow->ready);
         i < map->regions.count && map->regions.items[i].axes[0].start < end; i++) {
        const extent_t *region = &map->regions.items[i];
        growth_t *growth = region->store->growth;
        diag_t cause = {0};
        if (!growth || growth->rows >= region_reach(region))
            continue;
        if (growth->poll != follow->polls && follow->budget > 0) {
            growth->poll = follow->polls;
            follow->budget -= OPENING_COST;
            (void)growth_look((store_t *)region->store, &follow->patience, NULL, &follow->budget,
                              &cause);
        }
        const extent_axis_t *along = region->axes;
        const int64_t held = along->store_axis == 0 ? max64(growth->rows - along->from, 0) : 0;
        const bool limits = growth->rows < region_reach(region) && along->start + held < end;
        if (cause.status == STATUS_USAGE || (limits && cause.status != STATUS_OK))
            *diag = cause;
        if (cause.status == STATUS_USAGE)
            return STATUS_USAGE;
        if (limits)
            end = along->start + held;
    }
    follow->ready = max64(follow->ready, end);
    return diag->status;
}

/* A dataset that could grow further ends where it is once the next part exists. */
static status_t end_last_part(follow_t *follow, bool *has_ended, diag_t *diag)
{
    source_t *joined = follow->joined;
    store_t *store = joined->open_files.stores.items[joined->open_files.stores.count - 1];
    const growth_t *growth = store->growth; /* a virtual dataset's last store has none */
    location_t next = {0};
    SCOPED_OBJECT object_t successor = {0};
    if (!growth || !growth->can_grow || !growth->is_bounded || !growth->may_have_ended ||
        growth->extent >= growth->wanted)
        return STATUS_OK;
    TRY(arrivals_peek(&follow->arrivals, &follow->patience, &next, diag));
    if (!next.file)
        return STATUS_OK;
    TRY(object_open_once(next.file, next.dataset, NULL, &successor, diag));
    TRY(growth_look(store, &follow->patience, successor.file, &follow->budget, diag));
    *has_ended = growth->rows >= growth->wanted;
    if (*has_ended)
        extent_map_cut(&joined->map, last_part(follow)->first_row + growth->rows);
    return STATUS_OK;
}

status_t follow_advance(follow_t *follow, diag_t *diag)
{
    const source_t *joined = follow->joined;
    while (follow->ready < follow->rows && follow->budget > 0) {
        diag_t cause = {0};
        if (look_at_regions(follow, &cause) != STATUS_OK) {
            bool has_ended = false;
            if (cause.status != STATUS_USAGE)
                TRY(end_last_part(follow, &has_ended, diag));
            if (has_ended)
                continue;
            *diag = cause;
            return diag->status;
        }
        const int64_t known = joined->open_files.following.known_rows;
        if (follow->ready == follow->rows)
            break;
        if (lacks_sources(follow) && follow->ready - last_part(follow)->first_row >= known) {
            TRY(join_again(follow, diag));
            continue;
        }
        if (follow->ready < shape_rows(&joined->map.shape))
            return follow->budget > 0 ? FAIL(diag, "the next one has not been written") : STATUS_OK;
        location_t next;
        TRY(arrivals_peek(&follow->arrivals, &follow->patience, &next, diag));
        if (!next.file)
            return FAIL(diag, "the files hold no more");
        TRY(join_next(follow, next, diag));
    }
    return STATUS_OK;
}
