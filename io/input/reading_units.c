/* The tasks of a reading that decodes on the host. */
#include <string.h>

#include "io/input/reading_plan.h"
#include "io/input/widen.h"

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
    frame_t frame = {0};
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
        const selected_span_t *span = &reading->spans.items[unit->cells[axis]->first_span];
        if (axis == reading->row_axis)
            span += index;
        const int64_t to = reading->stride[axis] * reading->size;
        const int64_t from = frame ? frame->stride[axis] * reading->step[axis] : to;
        strided_add_axis(&move->strided, span->count, from, to);
        move->from += frame ? (span->first - frame->origin[axis]) * frame->stride[axis] : 0;
        move->to += span->target * to;
    }
}

/* Whether the stored bytes are the buffer's, but for their order. */
static bool is_stored_as_wanted(const reading_t *reading, const store_t *store)
{
    return store->element.dtype == reading->dtype && !store_is_interleaved(store);
}

/* From the first to the last element of a frame that a unit takes. */
typedef struct {
    int64_t first, count;
} hull_t;

static hull_t unit_hull(const reading_t *reading, const unit_t *unit, const frame_t *frame)
{
    int64_t first = 0, bytes = reading->size;
    for (int axis = 0; axis < reading->rank; axis++) {
        first += (unit->cells[axis]->low - frame->origin[axis]) * frame->stride[axis];
        bytes += (unit->cells[axis]->high - 1 - unit->cells[axis]->low) * frame->stride[axis];
    }
    return (hull_t){.first = first / reading->size, .count = bytes / reading->size};
}

/* `data` holds the frame from element `first` on, normalised and in the store's own type. */
static status_t copy_out(const reading_t *reading, const unit_t *unit, const frame_t *frame,
                         const uint8_t *data, int64_t first, codec_scratch_t *scratch, diag_t *diag)
{
    const dtype_t own = unit->patch->store->element.dtype;
    if (own != reading->dtype) {
        const hull_t hull = unit_hull(reading, unit, frame);
        uint8_t *wide = NULL;
        TRY(scratch_buffer(scratch, SCRATCH_STAGE_A, hull.count * reading->size, &wide, diag));
        TRY(widen(own, data + (hull.first - first) * dtype_size(own), reading->dtype, wide,
                  hull.count, diag));
        data = wide;
        first = hull.first;
    }
    for (int64_t i = 0; i < move_count(reading, unit); i++) {
        move_t move;
        plan_move(reading, unit, frame, i, &move);
        strided_copy(&move.strided, move.to, data + (move.from - first * reading->size));
    }
    return STATUS_OK;
}

/* A caller's array cannot be changed, so its booleans become 0 or 1 in the copy. */
static status_t copy_from_memory(const reading_t *reading, const unit_t *unit,
                                 codec_scratch_t *scratch, diag_t *diag)
{
    const store_t *store = unit->patch->store;
    const frame_t frame = chunk_frame(reading, unit);
    TRY(copy_out(reading, unit, &frame, store->memory, 0, scratch, diag));
    for (int64_t i = 0; reading->dtype == DTYPE_BOOL && i < move_count(reading, unit); i++) {
        move_t move;
        plan_move(reading, unit, &frame, i, &move);
        cursor_t cursor = {0};
        do
            element_normalise(&store->element, move.to + cursor.to, move.strided.run);
        while (strided_advance(&move.strided, &cursor));
    }
    return STATUS_OK;
}

static status_t fill_out(const reading_t *reading, const unit_t *unit, diag_t *diag)
{
    const store_t *store = unit->patch->store;
    uint8_t fill[sizeof store->fill];
    memcpy(fill, store->fill, sizeof fill);
    if (store->element.dtype != reading->dtype)
        TRY(widen(store->element.dtype, store->fill, reading->dtype, fill, 1, diag));
    for (int64_t i = 0; i < move_count(reading, unit); i++) {
        move_t move;
        plan_move(reading, unit, NULL, i, &move);
        strided_fill(&move.strided, move.to, fill, reading->size);
    }
    return STATUS_OK;
}

static status_t read_runs(const reading_t *reading, const unit_t *unit, const frame_t *frame,
                          int64_t chunk_address, diag_t *diag)
{
    const store_t *store = unit->patch->store;
    for (int64_t i = 0; i < move_count(reading, unit); i++) {
        move_t move;
        plan_move(reading, unit, frame, i, &move);
        const int64_t address = chunk_address + move.from;
        cursor_t cursor = {0};
        do {
            uint8_t *run = move.to + cursor.to;
            TRY(store_read(store, run, move.strided.run, address + cursor.from, diag));
            element_normalise(&store->element, run, move.strided.run);
        } while (strided_advance(&move.strided, &cursor));
    }
    return STATUS_OK;
}

/* Long runs go straight to the buffer; short ones close together are read as one and picked out. */
static status_t read_ranges(const reading_t *reading, const unit_t *unit, int64_t chunk_address,
                            codec_scratch_t *scratch, diag_t *diag)
{
    const store_t *store = unit->patch->store;
    const frame_t frame = chunk_frame(reading, unit);
    const hull_t hull = unit_hull(reading, unit, &frame);
    int64_t runs = 0;
    for (int64_t i = 0; i < move_count(reading, unit); i++) {
        move_t move;
        plan_move(reading, unit, &frame, i, &move);
        runs += strided_run_count(&move.strided);
    }
    if (is_stored_as_wanted(reading, store) && (runs - 1) * CALL_BYTES < hull.count * reading->size)
        return read_runs(reading, unit, &frame, chunk_address, diag);
    const field_t *field = &store->field;
    const int64_t per_record = shape_count(&field->array), first = hull.first / per_record;
    const int64_t records = ceil_div(hull.first + hull.count, per_record) - first;
    uint8_t *data = NULL;
    TRY(scratch_buffer(scratch, SCRATCH_STORED, records * field->record_bytes, &data, diag));
    TRY(store_read(store, data, records * field->record_bytes,
                   chunk_address + first * field->record_bytes, diag));
    field_extract(field, &store->element, data, records);
    return copy_out(reading, unit, &frame, data, first * per_record, scratch, diag);
}

static status_t read_through_hdf5(const reading_t *reading, const unit_t *unit,
                                  codec_scratch_t *scratch, diag_t *diag)
{
    const store_t *store = unit->patch->store;
    frame_t frame = {0};
    int64_t start[MAX_RANK] = {0}, bytes = reading->size;
    shape_t count = {.rank = store->shape.rank};
    for (int axis = reading->rank - 1; axis >= 0; axis--) {
        const int store_axis = unit->patch->axes[axis].store_axis;
        int64_t low = unit->cells[axis]->low, high = unit->cells[axis]->high;
        if (store_axis >= count.rank - store->field.array.rank) {
            low = 0;
            high = store->shape.extent[store_axis];
        }
        frame.origin[axis] = low;
        frame.stride[axis] = bytes;
        bytes *= high - low;
        if (store_axis >= 0) {
            start[store_axis] = low;
            count.extent[store_axis] = high - low;
        }
    }
    uint8_t *hull = NULL;
    TRY(scratch_buffer(scratch, SCRATCH_CHUNK, bytes, &hull, diag));
    TRY(store_read_box(store, start, &count, hull, diag));
    const status_t status = copy_out(reading, unit, &frame, hull, 0, scratch, diag);
    if (status != STATUS_OK)
        store_blame(store, -1, diag);
    return status;
}

/* Bytes of the file that are in the scratch buffer. */
typedef struct {
    uint8_t *data;
    int64_t address, end;
} loaded_t;

/* Reads the first of these chunks, and with it those that follow it in the file. */
static status_t load_chunks(const store_t *store, const chunk_place_t *places, int64_t count,
                            loaded_t *loaded, codec_scratch_t *scratch, diag_t *diag)
{
    const int64_t address = places->address;
    int64_t end = address + places->bytes;
    for (const chunk_place_t *place = places + 1; place < places + count; place++) {
        if (place->address < end || place->address > end + LARGEST_GAP ||
            place->address + place->bytes - address > MOST_MERGED)
            break;
        end = place->address + place->bytes;
    }
    *loaded = (loaded_t){.address = address, .end = end};
    TRY(scratch_buffer(scratch, SCRATCH_STORED, end - address, &loaded->data, diag));
    return file_read(store->file, loaded->data, end - address, address, diag);
}

static status_t decode_loaded(const store_t *store, const chunk_place_t *place,
                              const loaded_t *loaded, uint8_t *decoded, codec_scratch_t *scratch,
                              diag_t *diag)
{
    const bytes_t stored = {.data = loaded->data + (place->address - loaded->address),
                            .count = place->bytes};
    return codec_decode(&store->pipeline, place->skipped, stored, decoded, store->chunk_bytes,
                        scratch, diag);
}

/* Another format reads its chunks itself, and needs neither `place` nor `loaded`. */
static status_t decode_chunk(const reading_t *reading, const unit_t *unit,
                             const chunk_place_t *place, const loaded_t *loaded,
                             codec_scratch_t *scratch, diag_t *diag)
{
    const store_t *store = unit->patch->store;
    const frame_t frame = chunk_frame(reading, unit);
    move_t move;
    plan_move(reading, unit, &frame, 0, &move);
    const bool in_place = is_stored_as_wanted(reading, store) && move_count(reading, unit) == 1 &&
                          move.strided.run == store->chunk_bytes;
    uint8_t *decoded = move.to;
    if (!in_place)
        TRY(scratch_buffer(scratch, SCRATCH_CHUNK, store->chunk_bytes, &decoded, diag));
    if (store->kind == STORE_FORMAT)
        TRY(store->format->read_chunk(&store->array, unit->chunk, decoded, scratch, diag));
    else
        TRY(decode_loaded(store, place, loaded, decoded, scratch, diag));
    field_extract(&store->field, &store->element, decoded,
                  store->chunk_bytes / store->field.record_bytes);
    return in_place ? STATUS_OK : copy_out(reading, unit, &frame, decoded, 0, scratch, diag);
}

/* Adds to `stored` what it takes from a located chunk. */
static status_t run_unit(const reading_t *reading, const unit_t *unit, const located_t *located,
                         int64_t index, loaded_t *loaded, int64_t *stored, codec_scratch_t *scratch,
                         diag_t *diag)
{
    const store_t *store = unit->patch->store;
    const chunk_place_t *place = &located->places[index];
    if (store->kind == STORE_MEMORY)
        return copy_from_memory(reading, unit, scratch, diag);
    if (store->kind == STORE_FORMAT)
        return decode_chunk(reading, unit, NULL, loaded, scratch, diag);
    if (store->kind == STORE_FILL || place->address == NO_ADDRESS)
        return fill_out(reading, unit, diag);
    if (store->kind == STORE_RANGES) {
        *stored += store_record_bytes(store, unit_selected_bytes(reading, unit) / reading->size);
        return read_ranges(reading, unit, place->address, scratch, diag);
    }
    *stored += place->bytes;
    if (!loaded->data || place->address < loaded->address ||
        place->address + place->bytes > loaded->end)
        TRY(load_chunks(store, place, located->count - index, loaded, scratch, diag));
    return decode_chunk(reading, unit, place, loaded, scratch, diag);
}

status_t plan_run_units(reading_t *reading, const task_t *task, codec_scratch_t *scratch,
                        diag_t *diag)
{
    const patch_t *patch = &reading->patches.items[task->patch];
    const int64_t end = task->first + task->count;
    int64_t stored = 0;
    loaded_t loaded = {0};
    located_t located;
    for (int64_t first = task->first; first < end; first += located.count) {
        TRY(plan_locate(reading, patch, first, end, &located, diag));
        for (int64_t i = 0; i < located.count; i++) {
            const unit_t unit = plan_unit(reading, patch, first + i);
            if (patch->store->kind == STORE_HDF5) {
                TRY(read_through_hdf5(reading, &unit, scratch, diag));
            } else if (run_unit(reading, &unit, &located, i, &loaded, &stored, scratch, diag) !=
                       STATUS_OK) {
                store_blame(patch->store, unit.chunk, diag);
                return diag->status;
            }
        }
    }
    if (patch->store->path)
        reading->stored_bytes += stored;
    return STATUS_OK;
}
