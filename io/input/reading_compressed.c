/* Plans that leave chunks compressed, for a device to decode. They fix the place of every piece,
 * block and stored byte, so that tasks share nothing. */
#include "io/input/reading_plan.h"

#include "kernels/codecs/lz77.h"

enum { ALIGNMENT = 64 };

static int64_t tables_bytes(const device_part_t *device, int64_t pieces, int64_t blocks)
{
    return round_up(pieces * (int64_t)sizeof(compressed_piece_t), ALIGNMENT) +
           round_up(blocks * device->entry_bytes, ALIGNMENT);
}

static int64_t buffer_bytes(const device_part_t *device, int64_t pieces, int64_t blocks,
                            int64_t stored)
{
    return tables_bytes(device, pieces, blocks) + stored + COMPRESSED_SLACK;
}

/* Each region may cut a chunk at both of its ends. */
int64_t reading_most_layers(const source_t *source, int64_t rows)
{
    if (source->device.shortest_rows == 0)
        return 0;
    const int64_t regions = rows / source->device.shortest_rows + 2;
    return min64(rows, rows / source->info.chunk.extent[0] + 2 * regions);
}

compressed_capacity_t reading_compressed_capacity(const source_t *source, int64_t chunks,
                                                  int64_t pieces)
{
    /* The parts of a virtual dataset can cut more pieces than its chunks suggest. */
    enum { TABLES_MARGIN = 4 };
    const store_t *model = source->device.model;
    if (!model)
        return (compressed_capacity_t){0};
    const device_part_t *device = model->device;
    const int64_t most = UINT32_MAX / ALIGNMENT * ALIGNMENT;
    pieces = min64(pieces, most);
    /* A cut between two pieces may fall inside a block, which is then listed for both. */
    const int64_t blocks = min64(mul_saturated(chunks, source->device.chunk_blocks), most) + pieces;
    const int64_t stored = min64(mul_saturated(chunks, source->device.chunk_bytes), most);
    const int64_t bytes =
        min64(round_up(buffer_bytes(device, pieces, blocks, stored), ALIGNMENT), most);
    compressed_capacity_t capacity = {
        .bytes = bytes,
        .tables = min64(bytes, TABLES_MARGIN * tables_bytes(device, pieces, blocks))};
    if (device == &lz77_device) {
        capacity.chunks = chunks;
        const lz77_work_t work = lz77_work(&model->scheme, chunks);
        capacity.scratch_bytes = work.scratch_bytes;
        capacity.tasks = lz77_has_long_streams(&model->scheme) ? work.tasks : 0;
    }
    return capacity;
}

typedef struct {
    reading_t *reading;
    compressed_layout_t *layout;
    compressed_capacity_t capacity;
    int64_t stored;
} batch_builder_t;

static bool add_piece(batch_builder_t *builder, const store_t *store, compressed_piece_t piece)
{
    const device_part_t *device = store->device;
    strided_t strided = {.run = 1};
    int64_t below = 1, first = 0;
    for (int axis = COMPRESSED_RANK - 1; axis >= 0; axis--) {
        strided_add_axis(&strided, piece.count[axis], below, builder->layout->stride[axis]);
        first += piece.start[axis] * below;
        below *= piece.chunk[axis];
    }
    if (strided.rank == 0) {
        piece.run_first = (uint32_t)first;
        piece.run_count = (uint32_t)strided.run;
    }
    PUSH(builder->reading->pieces, piece);
    const block_index_t block_index = store_block_index(store);
    builder->layout->block_count += device->piece_blocks(&block_index, &piece);
    const int64_t pieces = builder->reading->pieces.count, blocks = builder->layout->block_count;
    return tables_bytes(device, pieces, blocks) <= builder->capacity.tables &&
           buffer_bytes(device, pieces, blocks, builder->stored) <= builder->capacity.bytes;
}

/* A piece has no steps, so a span with a step gives one piece per element. False once too large. */
static bool add_pieces(batch_builder_t *builder, const unit_t *unit, int axis,
                       compressed_piece_t piece)
{
    const reading_t *reading = builder->reading;
    if (axis == reading->rank)
        return add_piece(builder, unit->patch->store, piece);
    const int slot = axis + COMPRESSED_RANK - reading->rank;
    const cell_t *cell = unit->cells[axis];
    const int64_t chunk = unit->patch->axes[axis].chunk, step = reading->step[axis];
    const int64_t target = piece.target;
    piece.chunk[slot] = (uint32_t)chunk;
    for (int64_t i = 0; i < cell->span_count; i++) {
        const selected_span_t *span = &reading->spans.items[cell->first_span + i];
        piece.count[slot] = step == 1 ? (uint32_t)span->count : 1;
        for (int64_t done = 0; done < span->count; done += piece.count[slot]) {
            piece.start[slot] = (uint32_t)(span->first + done * step - cell->chunk * chunk);
            piece.target = target + (span->target + done) * reading->stride[axis];
            if (!add_pieces(builder, unit, axis + 1, piece))
                return false;
        }
    }
    return true;
}

static bool add_chunk(batch_builder_t *builder, const unit_t *unit, const chunk_place_t *place)
{
    reading_t *reading = builder->reading;
    const store_t *store = unit->patch->store;
    if (reading->device && !stores_share_batches(reading->chunks.items[0].store, store))
        return false;
    if (store->device == &lz77_device && reading->chunks.count >= builder->capacity.chunks)
        return false;
    reading->device = store->device;
    if (!store_sends_chunk(store, place))
        return false;
    compressed_chunk_t chunk = {.store = store,
                                .chunk = unit->chunk,
                                .place = *place,
                                .offset = builder->stored,
                                .first_piece = reading->pieces.count,
                                .first_block = builder->layout->block_count};
    builder->stored += place->bytes;
    if (!add_pieces(builder, unit, 0,
                    (compressed_piece_t){.chunk = {1, 1, 1, 1}, .count = {1, 1, 1, 1}}))
        return false;
    chunk.piece_count = reading->pieces.count - chunk.first_piece;
    PUSH(reading->chunks, chunk);
    reading->decoded_bytes += store->chunk_bytes;
    builder->layout->block_bytes =
        max64(builder->layout->block_bytes, min64(store->scheme.block_bytes, store->chunk_bytes));
    return true;
}

/* Clears `regular` where a device cannot decode the batch. */
static status_t add_patch_chunks(batch_builder_t *builder, const patch_t *patch, bool *regular,
                                 diag_t *diag)
{
    const reading_t *reading = builder->reading;
    located_t located;
    *regular = patch->store->device_chunks > 0 && patch->store->element.dtype == reading->dtype;
    for (int64_t first = 0; first < patch->units && *regular; first += located.count) {
        TRY(plan_locate(reading, patch, first, patch->units, &located, diag));
        for (int64_t i = 0; i < located.count && *regular; i++) {
            const unit_t unit = plan_unit(reading, patch, first + i);
            *regular = add_chunk(builder, &unit, &located.places[i]);
        }
    }
    return STATUS_OK;
}

static status_t add_chunks(batch_builder_t *builder, bool *regular, diag_t *diag)
{
    const reading_t *reading = builder->reading;
    const int missing = COMPRESSED_RANK - reading->rank;
    *regular = missing >= 0;
    for (int axis = 0; axis < reading->rank && *regular; axis++)
        builder->layout->stride[missing + axis] = reading->stride[axis];
    for (int64_t i = 0; i < reading->patches.count && *regular; i++)
        TRY(add_patch_chunks(builder, &reading->patches.items[i], regular, diag));
    return STATUS_OK;
}

/* A bounce buffer costs as much empty as full, so a task takes all the chunks that fit. */
static void cut_tasks(reading_t *reading)
{
    const compressed_chunk_t *chunks = reading->chunks.items;
    const int64_t count = reading->chunks.count, most = max64(reading->bounce_bytes, TASK_BYTES);
    for (int64_t first = 0, next = 1; first < count; first = next++) {
        while (next < count && compressed_chunk_end(&chunks[next]) - chunks[first].offset <= most)
            next++;
        PUSH(reading->tasks, (task_t){.first = first, .count = next - first});
    }
}

status_t reading_plan_compressed(reading_t *reading, const source_t *source,
                                 const selection_t *selection, void *buffer,
                                 compressed_capacity_t capacity, compressed_layout_t *layout,
                                 diag_t *diag)
{
    TRY(plan_patches(reading, source, selection, buffer, diag));
    reading->compressed = true;
    reading->device = NULL;
    *layout = (compressed_layout_t){.element_size = reading->size};
    batch_builder_t builder = {.reading = reading, .layout = layout, .capacity = capacity};
    builder.capacity.bytes = min64(capacity.bytes, UINT32_MAX);
    bool regular = false;
    TRY(add_chunks(&builder, &regular, diag));
    if (!regular || !reading->device) {
        *layout = (compressed_layout_t){.element_size = reading->size};
        reading->decoded_bytes = 0;
        atomic_store(&reading->irregular, true);
        return STATUS_OK;
    }
    const device_part_t *device = reading->device;
    const int64_t pieces = reading->pieces.count;
    layout->codec = device->id;
    layout->chunk_count = reading->chunks.count;
    layout->scheme = reading->chunks.items[0].store->scheme;
    layout->bytes = buffer_bytes(device, pieces, layout->block_count, builder.stored);
    layout->blocks_offset = tables_bytes(device, pieces, 0);
    layout->stored_offset = tables_bytes(device, pieces, layout->block_count);
    reading->layout = *layout;
    reading->bounce_bytes = capacity.bounce_bytes;
    reading->stored_bytes = builder.stored;

    cut_tasks(reading);
    return STATUS_OK;
}
