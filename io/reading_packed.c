/* Readings that leave bitshuffle-LZ4 chunks compressed. The plan fixes the place of every piece,
 * block and stored byte, so that tasks share nothing. */
#include <string.h>

#include "io/blocks.h"
#include "io/packing.h"
#include "io/plan.h"

enum { ALIGNMENT = 64 };

static int64_t buffer_bytes(int64_t pieces, int64_t blocks, int64_t stored)
{
    return round_up(pieces * (int64_t)sizeof(packed_piece_t), ALIGNMENT) +
           round_up(blocks * (int64_t)sizeof(packed_block_t), ALIGNMENT) + stored + PACKED_SLACK;
}

int64_t reading_packed_capacity(const source_t *source, int64_t chunks, int64_t pieces)
{
    if (source->packing.chunk_bytes == 0)
        return 0;
    const int64_t most = UINT32_MAX / ALIGNMENT * ALIGNMENT;
    pieces = min64(pieces, most);
    /* A cut between two pieces may fall inside a block, which is then listed for both. */
    const int64_t blocks =
        min64(mul_saturated(chunks, source->packing.chunk_blocks), most) + pieces;
    const int64_t stored = min64(mul_saturated(chunks, source->packing.chunk_bytes), most);
    return min64(round_up(buffer_bytes(pieces, blocks, stored), ALIGNMENT), most);
}

typedef struct {
    reading_t *reading;
    packed_layout_t *layout;
    int64_t capacity, stored;
} packer_t;

static packing_t packing_of(const store_t *store)
{
    return (packing_t){.size = dtype_size(store->element.dtype),
                       .elements = shape_count(&store->chunk),
                       .block_elements = store->block_elements};
}

static bool add_piece(packer_t *packer, const store_t *store, packed_piece_t piece)
{
    strided_t strided = {.run = 1};
    int64_t below = 1, first = 0;
    for (int axis = PACKED_RANK - 1; axis >= 0; axis--) {
        strided_add_axis(&strided, piece.count[axis], below, packer->layout->stride[axis]);
        first += piece.start[axis] * below;
        below *= piece.chunk[axis];
    }
    if (strided.rank == 0) {
        piece.run_first = (uint32_t)first;
        piece.run_count = (uint32_t)strided.run;
    }
    PUSH(packer->reading->pieces, piece);
    const packing_t packing = packing_of(store);
    packer->layout->block_count += packing_blocks(&packing, &piece).count;
    return buffer_bytes(packer->reading->pieces.count, packer->layout->block_count,
                        packer->stored) <= packer->capacity;
}

/* A piece has no steps, so a span with a step gives one piece per element. False once too large. */
static bool add_pieces(packer_t *packer, const unit_t *unit, int axis, packed_piece_t piece)
{
    const reading_t *reading = packer->reading;
    if (axis == reading->rank)
        return add_piece(packer, unit->patch->region->store, piece);
    const int slot = axis + PACKED_RANK - reading->rank;
    const cell_t *cell = unit->cells[axis];
    const int64_t chunk = unit->patch->axes[axis].chunk, step = reading->step[axis];
    const int64_t target = piece.target;
    piece.chunk[slot] = (uint32_t)chunk;
    for (int64_t i = 0; i < cell->span_count; i++) {
        const span_t *span = &reading->spans.items[cell->first_span + i];
        piece.count[slot] = step == 1 ? (uint32_t)span->count : 1;
        for (int64_t done = 0; done < span->count; done += piece.count[slot]) {
            piece.start[slot] = (uint32_t)(span->first + done * step - cell->chunk * chunk);
            piece.target = target + (span->target + done) * reading->stride[axis];
            if (!add_pieces(packer, unit, axis + 1, piece))
                return false;
        }
    }
    return true;
}

static bool add_chunk(packer_t *packer, const unit_t *unit)
{
    reading_t *reading = packer->reading;
    const store_t *store = unit->patch->region->store;
    if (store->packable_chunks == 0)
        return false;
    const chunk_place_t *place = &store->places[unit->chunk];
    if (place->address == NO_ADDRESS || place->skipped & 1)
        return false;
    packed_chunk_t chunk = {.store = store,
                            .chunk = unit->chunk,
                            .offset = packer->stored,
                            .first_piece = reading->pieces.count,
                            .first_block = packer->layout->block_count};
    packer->stored += place->bytes;
    if (!add_pieces(packer, unit, 0,
                    (packed_piece_t){.chunk = {1, 1, 1, 1}, .count = {1, 1, 1, 1}}))
        return false;
    chunk.piece_count = reading->pieces.count - chunk.first_piece;
    PUSH(reading->chunks, chunk);
    reading->decoded_bytes += store->chunk_bytes;
    packer->layout->block_bytes =
        max64(packer->layout->block_bytes,
              min64(store->block_elements * reading->size, store->chunk_bytes));
    return true;
}

static bool add_chunks(packer_t *packer)
{
    const reading_t *reading = packer->reading;
    if (reading->rank > PACKED_RANK)
        return false;
    const int missing = PACKED_RANK - reading->rank;
    for (int axis = 0; axis < reading->rank; axis++)
        packer->layout->stride[missing + axis] = reading->stride[axis];
    for (int64_t i = 0; i < reading->patches.count; i++)
        for (int64_t index = 0; index < reading->patches.items[i].units; index++) {
            const unit_t unit = plan_unit(reading, &reading->patches.items[i], index);
            if (!add_chunk(packer, &unit))
                return false;
        }
    return true;
}

status_t reading_plan_packed(reading_t *reading, const source_t *source,
                             const selection_t *selection, void *buffer, int64_t capacity,
                             packed_layout_t *layout, diag_t *diag)
{
    TRY(plan_patches(reading, source, selection, buffer, diag));
    reading->packed = true;
    *layout = (packed_layout_t){.element_size = reading->size};
    packer_t packer = {reading, layout, min64(capacity, UINT32_MAX), 0};
    if (!add_chunks(&packer)) {
        *layout = (packed_layout_t){.element_size = reading->size};
        reading->decoded_bytes = 0;
        atomic_store(&reading->irregular, true);
        return STATUS_OK;
    }
    const int64_t pieces = reading->pieces.count;
    layout->bytes = buffer_bytes(pieces, layout->block_count, packer.stored);
    layout->blocks_offset = buffer_bytes(pieces, 0, 0) - PACKED_SLACK;
    reading->blocks_offset = layout->blocks_offset;
    reading->stored_offset = layout->bytes - PACKED_SLACK - packer.stored;
    reading->stored_bytes = packer.stored;

    const packed_chunk_t *chunks = reading->chunks.items;
    for (int64_t first = 0, next = 0; first < reading->chunks.count; first = next) {
        while (next < reading->chunks.count &&
               chunks[next].offset - chunks[first].offset < TASK_BYTES / 2)
            next++;
        PUSH(reading->tasks, (task_t){.first = first, .count = next - first});
    }
    return STATUS_OK;
}

static const chunk_place_t *place_of(const packed_chunk_t *chunk)
{
    return &chunk->store->places[chunk->chunk];
}

static status_t list_blocks(reading_t *reading, const packed_chunk_t *chunk, diag_t *diag)
{
    const packed_piece_t *pieces = reading->pieces.items + chunk->first_piece;
    memcpy((packed_piece_t *)reading->buffer + chunk->first_piece, pieces,
           (size_t)chunk->piece_count * sizeof *pieces);
    packing_t packing = packing_of(chunk->store);
    packing.buffer = reading->buffer;
    packing.offset = reading->stored_offset + chunk->offset;
    packing.bytes = place_of(chunk)->bytes;
    packed_block_t *blocks = (packed_block_t *)(reading->buffer + reading->blocks_offset);
    bool regular = true;
    TRY(packing_list_blocks(&packing, reading->pieces.items, chunk->first_piece, chunk->piece_count,
                            blocks + chunk->first_block, &regular, diag));
    if (!regular)
        atomic_store(&reading->irregular, true);
    return STATUS_OK;
}

status_t plan_run_packed(reading_t *reading, const task_t *task, diag_t *diag)
{
    const packed_chunk_t *end = reading->chunks.items + task->first + task->count;
    const packed_chunk_t *loaded = reading->chunks.items + task->first;
    for (const packed_chunk_t *chunk = loaded; chunk < end; chunk++) {
        status_t status = STATUS_OK;
        if (chunk == loaded) {
            const int64_t address = place_of(chunk)->address;
            int64_t bytes = 0;
            for (; loaded < end && loaded->store == chunk->store &&
                   place_of(loaded)->address == address + bytes;
                 loaded++)
                bytes += place_of(loaded)->bytes;
            uint8_t *stored = reading->buffer + reading->stored_offset + chunk->offset;
            status = file_read(chunk->store->file, stored, bytes, address, diag);
        }
        if (status == STATUS_OK)
            status = list_blocks(reading, chunk, diag);
        if (status != STATUS_OK) {
            store_blame(chunk->store, chunk->chunk, diag);
            return status;
        }
    }
    return STATUS_OK;
}
