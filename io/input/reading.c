#include "io/input/reading.h"

#include <stdlib.h>

#include "io/input/follow_state.h"
#include "io/input/reading_plan.h"

/* What a unit costs beyond its bytes, in bytes. */
enum { UNIT_OVERHEAD = 256 };

reading_t *reading_create(void)
{
    return NEW(reading_t, 1);
}

void reading_destroy(reading_t **reading)
{
    if (!*reading)
        return;
    free((*reading)->rows.items);
    free((*reading)->spans.items);
    free((*reading)->cells.items);
    free((*reading)->patches.items);
    free((*reading)->tasks.items);
    free((*reading)->chunks.items);
    free((*reading)->pieces.items);
    free(*reading);
    *reading = NULL;
}

static int compare_rows(const void *first, const void *second)
{
    const wanted_row_t *a = first, *b = second;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    return (a->target > b->target) - (a->target < b->target);
}

static void sort_rows(reading_t *reading, const int64_t *rows, int64_t count)
{
    bool sorted = true;
    for (int64_t i = 0; i < count; i++) {
        PUSH(reading->rows, (wanted_row_t){.row = rows[i], .target = i});
        sorted &= i == 0 || rows[i - 1] <= rows[i];
    }
    if (!sorted)
        qsort(reading->rows.items, (size_t)count, sizeof(wanted_row_t), compare_rows);
}

static int64_t first_row_from(const reading_t *reading, int64_t row)
{
    int64_t low = 0, high = reading->rows.count;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (reading->rows.items[middle].row >= row)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* How one axis of a region is cut. Windows start anew in each chunk. */
typedef struct {
    const extent_axis_t *region;
    int64_t chunk, window;
} cutting_t;

/* One past the last element of the store that shares a cell with `first`. */
static int64_t cell_limit(const cutting_t *cutting, int64_t first)
{
    const int64_t inside = first % cutting->chunk;
    const int64_t end = min64(cutting->chunk, round_up(inside + 1, cutting->window));
    return min64(first - inside + end, cutting->region->from + cutting->region->count);
}

static void cut_slice(reading_t *reading, const cutting_t *cutting, const box_t *box, int axis)
{
    const extent_axis_t *region = cutting->region;
    const int64_t step = reading->step[axis];
    int64_t i = max64(0, ceil_div(region->start - box->start[axis], step));
    const int64_t end =
        min64(box->count[axis], ceil_div(region->start + region->count - box->start[axis], step));
    while (i < end) {
        const int64_t first = box->start[axis] + i * step - region->start + region->from;
        const int64_t count = min64(end - i, ceil_div(cell_limit(cutting, first) - first, step));
        PUSH(reading->cells, (cell_t){.chunk = first / cutting->chunk,
                                      .low = first,
                                      .high = first + (count - 1) * step + 1,
                                      .first_span = reading->spans.count,
                                      .span_count = 1});
        PUSH(reading->spans, (selected_span_t){.first = first, .count = count, .target = i});
        i += count;
    }
}

static void cut_rows(reading_t *reading, const cutting_t *cutting)
{
    const extent_axis_t *region = cutting->region;
    const wanted_row_t *rows = reading->rows.items;
    const int64_t shift = region->from - region->start;
    const int64_t end = first_row_from(reading, region->start + region->count);
    for (int64_t i = first_row_from(reading, region->start); i < end;) {
        const int64_t first = rows[i].row + shift, limit = cell_limit(cutting, first);
        cell_t cell = {.chunk = first / cutting->chunk,
                       .low = first,
                       .high = first,
                       .first_span = reading->spans.count,
                       .span_count = 0};
        for (; i < end && rows[i].row + shift < limit; i++) {
            if (cell.span_count > 0 && rows[i].row == rows[i - 1].row + 1 &&
                rows[i].target == rows[i - 1].target + 1) {
                reading->spans.items[reading->spans.count - 1].count++;
            } else {
                PUSH(reading->spans, (selected_span_t){.first = rows[i].row + shift,
                                                       .count = 1,
                                                       .target = rows[i].target});
                cell.span_count++;
            }
            cell.high = rows[i].row + shift + 1;
        }
        PUSH(reading->cells, cell);
    }
}

static void add_patch(reading_t *reading, const extent_t *region, const box_t *box)
{
    const store_t *store = region->store;
    patch_t patch = {.store = store, .units = 1};
    for (int axis = 0; axis < reading->rank && patch.units > 0; axis++) {
        const int store_axis = region->axes[axis].store_axis;
        cutting_t cutting = {.region = &region->axes[axis], .chunk = 1, .window = 1};
        int64_t extent = 1;
        if (store_axis >= 0) {
            extent = store->shape.extent[store_axis];
            /* HDF5 finds the chunks itself, many to a window. */
            cutting.chunk = store->kind == STORE_HDF5 ? extent : store->chunk.extent[store_axis];
            cutting.window = store->window.extent[store_axis];
        }
        const int64_t first_cell = reading->cells.count;
        if (axis == reading->row_axis)
            cut_rows(reading, &cutting);
        else
            cut_slice(reading, &cutting, box, axis);
        patch.axes[axis] = (patch_axis_t){.first_cell = first_cell,
                                          .cell_count = reading->cells.count - first_cell,
                                          .chunk = cutting.chunk,
                                          .chunks = ceil_div(extent, cutting.chunk),
                                          .store_axis = store_axis};
        patch.units *= patch.axes[axis].cell_count;
    }
    if (patch.units > 0)
        PUSH(reading->patches, patch);
}

/* `rows` are the first and the last that are selected along axis 0. */
static void add_patches(reading_t *reading, const extent_map_t *map, const box_t *box,
                        const int64_t rows[2])
{
    for (int64_t i = extent_map_first_region(map, rows[0]);
         i < map->regions.count && map->regions.items[i].axes[0].start <= rows[1]; i++)
        add_patch(reading, &map->regions.items[i], box);
}

static void restart(reading_t *reading, const source_t *source, const selection_t *selection,
                    void *buffer)
{
    const box_t *box = &selection->box;
    reading->rank = box->rank;
    reading->row_axis = selection->rows ? selection->row_axis : -1;
    reading->dtype = source->info.dtype;
    reading->size = dtype_size(source->info.dtype);
    reading->buffer = buffer;
    for (int axis = 0; axis < box->rank; axis++) {
        reading->step[axis] =
            axis == reading->row_axis || box->count[axis] == 1 ? 1 : box->step[axis];
        reading->stride[axis] = box->stride[axis];
    }
    reading->rows.count = reading->spans.count = reading->cells.count = 0;
    reading->patches.count = reading->tasks.count = 0;
    reading->chunks.count = reading->pieces.count = 0;
    reading->stored_bytes = reading->decoded_bytes = 0;
    reading->compressed = false;
    atomic_store(&reading->irregular, false);
    if (selection->rows)
        sort_rows(reading, selection->rows, box->count[selection->row_axis]);
}

/* The first and the last selected element along an axis. */
static void selected_range(const reading_t *reading, const box_t *box, int axis, int64_t range[2])
{
    if (axis == reading->row_axis) {
        range[0] = reading->rows.items[0].row;
        range[1] = reading->rows.items[reading->rows.count - 1].row;
    } else {
        range[0] = box->start[axis];
        range[1] = range[0] + (box->count[axis] - 1) * reading->step[axis];
    }
}

status_t plan_patches(reading_t *reading, const source_t *source, const selection_t *selection,
                      void *buffer, diag_t *diag)
{
    const box_t *box = &selection->box;
    const extent_map_t *map = &source->map;
    restart(reading, source, selection, buffer);
    if (!source->indexed || box->rank != map->shape.rank)
        return FAIL(diag,
                    "internal error: a read of a source without an index, or of another rank");
    int64_t range[2] = {0, 0};
    for (int axis = box->rank - 1; axis >= 0; axis--) {
        if (box->count[axis] > 0)
            selected_range(reading, box, axis, range);
        if (box->count[axis] <= 0 || reading->step[axis] <= 0 || range[0] < 0 ||
            range[1] >= map->shape.extent[axis])
            return FAIL(diag, "internal error: a read outside axis %d of an array of shape %s",
                        axis, format_shape(&map->shape).chars);
    }
    if (!source->follow) {
        add_patches(reading, map, box, range);
        return STATUS_OK;
    }
    TRY(follow_await(source, range[1] + 1, diag));
    monitor_enter(&source->follow->lock);
    add_patches(reading, &source->follow->joined->map, box, range);
    monitor_leave(&source->follow->lock);
    return STATUS_OK;
}

unit_t plan_unit(const reading_t *reading, const patch_t *patch, int64_t index)
{
    unit_t unit = {.patch = patch};
    int64_t below = 1;
    for (int axis = reading->rank - 1; axis >= 0; axis--) {
        const patch_axis_t *along = &patch->axes[axis];
        unit.cells[axis] = &reading->cells.items[along->first_cell];
        if (along->cell_count > 1) {
            unit.cells[axis] += index % along->cell_count;
            index /= along->cell_count;
        }
        unit.chunk += unit.cells[axis]->chunk * below;
        below *= along->chunks;
    }
    return unit;
}

status_t plan_locate(const reading_t *reading, const patch_t *patch, int64_t first, int64_t end,
                     located_t *located, diag_t *diag)
{
    located->count = min64(end - first, LOCATED_UNITS);
    if (patch->store->kind != STORE_RANGES && patch->store->kind != STORE_CHUNKS)
        return STATUS_OK;
    for (int64_t i = 0; i < located->count; i++)
        located->chunks[i] = plan_unit(reading, patch, first + i).chunk;
    return store_locate(patch->store, located->chunks, located->count, located->places, diag);
}

int64_t unit_selected_bytes(const reading_t *reading, const unit_t *unit)
{
    int64_t bytes = reading->size;
    for (int axis = 0; axis < reading->rank; axis++) {
        const cell_t *cell = unit->cells[axis];
        int64_t count = 0;
        for (int64_t i = 0; i < cell->span_count; i++)
            count += reading->spans.items[cell->first_span + i].count;
        bytes *= count;
    }
    return bytes;
}

/* Adds a unit to the reading's totals, and returns about how much work it is. */
static int64_t account_for(reading_t *reading, const unit_t *unit, int64_t *stored_bytes)
{
    const store_t *store = unit->patch->store;
    const int64_t selected = unit_selected_bytes(reading, unit);
    int64_t decoded = store_record_bytes(store, selected / reading->size);
    int64_t stored = 0, hull = reading->size;
    for (int axis = 0; axis < reading->rank; axis++)
        hull *= unit->cells[axis]->high - unit->cells[axis]->low;
    if (store->kind == STORE_CHUNKS) {
        decoded = store->chunk_bytes;
    } else if (store->kind == STORE_FORMAT) {
        stored = ceil_div(store->stored_bytes, store->chunk_count);
        decoded = store->chunk_bytes;
    } else if (store->kind == STORE_HDF5 && store->stored_bytes > 0) {
        const double share = (double)hull / (double)(shape_count(&store->shape) * reading->size);
        stored = (int64_t)(share * (double)store->stored_bytes + 0.5);
        decoded = hull;
    } else if (store->kind == STORE_HDF5 || store->kind == STORE_MEMORY) {
        stored = decoded;
    }
    if (store->path) {
        *stored_bytes += stored;
        reading->decoded_bytes += decoded;
    }
    return max64(max64(decoded, selected), hull) + UNIT_OVERHEAD;
}

status_t reading_plan(reading_t *reading, const source_t *source, const selection_t *selection,
                      void *buffer, diag_t *diag)
{
    TRY(plan_patches(reading, source, selection, buffer, diag));
    int64_t stored_bytes = 0;
    for (int64_t index = 0; index < reading->patches.count; index++) {
        const patch_t *patch = &reading->patches.items[index];
        for (int64_t next = 0; next < patch->units;) {
            const int64_t first = next;
            for (int64_t work = 0; work < TASK_BYTES * 3 / 4 && next < patch->units; next++) {
                const unit_t unit = plan_unit(reading, patch, next);
                work += account_for(reading, &unit, &stored_bytes);
            }
            PUSH(reading->tasks, (task_t){.patch = index, .first = first, .count = next - first});
        }
    }
    reading->stored_bytes = stored_bytes;
    return STATUS_OK;
}

bool reading_is_irregular(const reading_t *reading)
{
    return atomic_load(&reading->irregular);
}

int64_t reading_task_count(const reading_t *reading)
{
    return reading->tasks.count;
}

status_t reading_run_task(reading_t *reading, int64_t task, codec_scratch_t *scratch, diag_t *diag)
{
    if (reading->compressed)
        return reading_run_compressed(reading, task, NULL, scratch, diag);
    return plan_run_units(reading, &reading->tasks.items[task], scratch, diag);
}

status_t reading_run(reading_t *reading, codec_scratch_t *scratch, diag_t *diag)
{
    for (int64_t task = 0; task < reading->tasks.count; task++)
        TRY(reading_run_task(reading, task, scratch, diag));
    return STATUS_OK;
}

int64_t reading_stored_bytes(const reading_t *reading)
{
    return reading->stored_bytes;
}

int64_t reading_decoded_bytes(const reading_t *reading)
{
    return reading->decoded_bytes;
}
