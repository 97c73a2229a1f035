/* The tasks of a reading that decodes on the host. */
#include "io/plan.h"

enum {
    CALL_BYTES = 8 << 10,  /* one more pread costs about as much as copying this */
    MOST_MERGED = 2 << 20, /* bytes of one read that serves several chunks */
    LARGEST_GAP = 4 << 10, /* between merged chunks, where HDF5 puts nodes of its index */
};

/* A dense array that holds the elements of a unit. */
typedef struct {
    int64_t origin[MAX_RANK]; /* in the store */
    int64_t stride[MAX_RANK]; /* bytes */
} frame_t;

/* Moving one span of each axis from a frame to the buffer. */
typedef struct {
    strided_t strided;
    int64_t from;
    uint8_t *to;
} move_t;

static frame_t chunk_frame(const reading_t *reading, const unit_t *unit)
{
    frame_t frame;
    int64_t below = reading->size;
    for (int axis = reading->rank - 1; axis >= 0; axis--) {
        frame.origin[axis] = unit->cells[axis]->chunk * unit->patch->axes[axis].chunk;
        frame.stride[axis] = below;
        below *= unit->patch->axes[axis].chunk;
    }
    return frame;
}

static int64_t move_count(const reading_t *reading, const unit_t *unit)
{
    return reading->row_axis < 0 ? 1 : unit->cells[reading->row_axis]->span_count;
}

/* Without a frame, only the side of the buffer means anything. */
static void plan_move(const reading_t *reading, const unit_t *unit, const frame_t *frame,
                      int64_t index, move_t *move)
{
    move->strided.run = reading->size;
    move->strided.rank = 0;
    move->from = 0;
    move->to = reading->buffer;
    for (int axis = reading->rank - 1; axis >= 0; axis--) {
        const span_t *span =
            &reading->spans
                 .items[unit->cells[axis]->first_span + (axis == reading->row_axis ? index : 0)];
        const int64_t to = reading->stride[axis] * reading->size;
        const int64_t from = frame ? frame->stride[axis] * reading->step[axis] : to;
        strided_add_axis(&move->strided, span->count, from, to);
        move->from += frame ? (span->first - frame->origin[axis]) * frame->stride[axis] : 0;
        move->to += span->target * to;
    }
}

/* `data` holds the frame from byte `first` on. */
static void copy_out(const reading_t *reading, const unit_t *unit, const frame_t *frame,
                     const uint8_t *data, int64_t first)
{
    for (int64_t i = 0; i < move_count(reading, unit); i++) {
        move_t move;
        plan_move(reading, unit, frame, i, &move);
        strided_copy(&move.strided, move.to, data + (move.from - first));
    }
}

static void fill_out(const reading_t *reading, const unit_t *unit)
{
    for (int64_t i = 0; i < move_count(reading, unit); i++) {
        move_t move;
        plan_move(reading, unit, NULL, i, &move);
        strided_fill(&move.strided, move.to, unit->patch->region->store->fill, reading->size);
    }
}

static status_t read_runs(const reading_t *reading, const unit_t *unit, const frame_t *frame,
                          diag_t *diag)
{
    const store_t *store = unit->patch->region->store;
    for (int64_t i = 0; i < move_count(reading, unit); i++) {
        move_t move;
        plan_move(reading, unit, frame, i, &move);
        const int64_t address = store->places[unit->chunk].address + move.from;
        cursor_t cursor = {0};
        do {
            uint8_t *run = move.to + cursor.to;
            TRY(file_read(store->file, run, move.strided.run, address + cursor.from, diag));
            element_normalise(&store->element, run, move.strided.run);
        } while (strided_advance(&move.strided, &cursor));
    }
    return STATUS_OK;
}

/* Long runs go straight to the buffer; short ones close together are read as one and picked out. */
static status_t read_ranges(const reading_t *reading, const unit_t *unit, codec_scratch_t *scratch,
                            diag_t *diag)
{
    const store_t *store = unit->patch->region->store;
    const frame_t frame = chunk_frame(reading, unit);
    int64_t first = 0, bytes = reading->size, runs = 0;
    for (int axis = 0; axis < reading->rank; axis++) {
        first += (unit->cells[axis]->low - frame.origin[axis]) * frame.stride[axis];
        bytes += (unit->cells[axis]->high - 1 - unit->cells[axis]->low) * frame.stride[axis];
    }
    for (int64_t i = 0; i < move_count(reading, unit); i++) {
        move_t move;
        plan_move(reading, unit, &frame, i, &move);
        runs += strided_run_count(&move.strided);
    }
    if ((runs - 1) * CALL_BYTES < bytes)
        return read_runs(reading, unit, &frame, diag);
    uint8_t *hull = NULL;
    TRY(scratch_buffer(scratch, SCRATCH_STORED, bytes, &hull, diag));
    TRY(file_read(store->file, hull, bytes, store->places[unit->chunk].address + first, diag));
    element_normalise(&store->element, hull, bytes);
    copy_out(reading, unit, &frame, hull, first);
    return STATUS_OK;
}

static status_t read_through_library(const reading_t *reading, const unit_t *unit,
                                     codec_scratch_t *scratch, diag_t *diag)
{
    const region_t *region = unit->patch->region;
    frame_t frame;
    int64_t start[MAX_RANK] = {0}, bytes = reading->size;
    shape_t count = {.rank = region->store->shape.rank};
    for (int axis = reading->rank - 1; axis >= 0; axis--) {
        const cell_t *cell = unit->cells[axis];
        const int store_axis = region->axes[axis].store_axis;
        frame.origin[axis] = cell->low;
        frame.stride[axis] = bytes;
        bytes *= cell->high - cell->low;
        if (store_axis >= 0) {
            start[store_axis] = cell->low;
            count.extent[store_axis] = cell->high - cell->low;
        }
    }
    uint8_t *hull = NULL;
    TRY(scratch_buffer(scratch, SCRATCH_CHUNK, bytes, &hull, diag));
    TRY(store_read_box(region->store, start, &count, hull, diag));
    copy_out(reading, unit, &frame, hull, 0);
    return STATUS_OK;
}

/* Bytes of the file that are in the scratch buffer. */
typedef struct {
    uint8_t *data;
    int64_t address, end;
} loaded_t;

/* Reads the chunk of unit `index`, and with it those of the task's next units that follow it. */
static status_t load_chunks(const reading_t *reading, const task_t *task, int64_t index,
                            loaded_t *loaded, codec_scratch_t *scratch, diag_t *diag)
{
    const patch_t *patch = &reading->patches.items[task->patch];
    const store_t *store = patch->region->store;
    const chunk_place_t *place = &store->places[plan_unit(reading, patch, index).chunk];
    const int64_t address = place->address;
    int64_t end = address + place->bytes;
    while (++index < task->first + task->count) {
        place = &store->places[plan_unit(reading, patch, index).chunk];
        if (place->address < end || place->address > end + LARGEST_GAP ||
            place->address + place->bytes - address > MOST_MERGED)
            break;
        end = place->address + place->bytes;
    }
    *loaded = (loaded_t){.address = address, .end = end};
    TRY(scratch_buffer(scratch, SCRATCH_STORED, end - address, &loaded->data, diag));
    return file_read(store->file, loaded->data, end - address, address, diag);
}

static status_t decode_chunk(const reading_t *reading, const unit_t *unit, const loaded_t *loaded,
                             codec_scratch_t *scratch, diag_t *diag)
{
    const store_t *store = unit->patch->region->store;
    const chunk_place_t *place = &store->places[unit->chunk];
    const frame_t frame = chunk_frame(reading, unit);
    move_t move;
    plan_move(reading, unit, &frame, 0, &move);
    const bool in_place = move_count(reading, unit) == 1 && move.strided.run == store->chunk_bytes;
    uint8_t *decoded = move.to;
    if (!in_place)
        TRY(scratch_buffer(scratch, SCRATCH_CHUNK, store->chunk_bytes, &decoded, diag));
    const bytes_t stored = {loaded->data + (place->address - loaded->address), place->bytes};
    TRY(codec_decode(&store->pipeline, place->skipped, stored, decoded, store->chunk_bytes, scratch,
                     diag));
    element_normalise(&store->element, decoded, store->chunk_bytes);
    if (!in_place)
        copy_out(reading, unit, &frame, decoded, 0);
    return STATUS_OK;
}

status_t plan_run_units(const reading_t *reading, const task_t *task, codec_scratch_t *scratch,
                        diag_t *diag)
{
    const patch_t *patch = &reading->patches.items[task->patch];
    const store_t *store = patch->region->store;
    loaded_t loaded = {0};
    for (int64_t index = task->first; index < task->first + task->count; index++) {
        const unit_t unit = plan_unit(reading, patch, index);
        const chunk_place_t *place = &store->places[unit.chunk];
        status_t status = STATUS_OK;
        if (store->kind == STORE_LIBRARY) {
            TRY(read_through_library(reading, &unit, scratch, diag));
        } else if (store->kind == STORE_MEMORY) {
            const frame_t frame = chunk_frame(reading, &unit);
            copy_out(reading, &unit, &frame, store->memory, 0);
        } else if (store->kind == STORE_FILL || place->address == NO_ADDRESS) {
            fill_out(reading, &unit);
        } else if (store->kind == STORE_RANGES) {
            status = read_ranges(reading, &unit, scratch, diag);
        } else {
            if (!loaded.data || place->address < loaded.address ||
                place->address + place->bytes > loaded.end)
                status = load_chunks(reading, task, index, &loaded, scratch, diag);
            if (status == STATUS_OK)
                status = decode_chunk(reading, &unit, &loaded, scratch, diag);
        }
        if (status != STATUS_OK) {
            store_blame(store, unit.chunk, diag);
            return status;
        }
    }
    return STATUS_OK;
}
