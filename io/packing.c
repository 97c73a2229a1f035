#include "io/packing.h"

#include <inttypes.h>

#include "io/blocks.h"

static int64_t shuffled_elements(const packing_t *packing)
{
    return packing->elements / 8 * 8;
}

static int64_t block_of(const packing_t *packing, int64_t element)
{
    const int64_t shuffled = shuffled_elements(packing);
    return element < shuffled ? element / packing->block_elements
                              : ceil_div(shuffled, packing->block_elements);
}

block_range_t packing_blocks(const packing_t *packing, const packed_piece_t *piece)
{
    int64_t first = 0, last = 0;
    for (int axis = 0; axis < PACKED_RANK; axis++) {
        first = first * piece->chunk[axis] + piece->start[axis];
        last = last * piece->chunk[axis] + piece->start[axis] + piece->count[axis] - 1;
    }
    first = block_of(packing, first);
    return (block_range_t){first, block_of(packing, last) - first + 1};
}

typedef struct {
    int64_t block;
    bytes_t rest; /* from that block on */
} position_t;

/* Steps over one block. The caller fills in the piece. */
static inline status_t step(const packing_t *packing, position_t *position, packed_block_t *entry,
                            diag_t *diag)
{
    const int64_t shuffled = shuffled_elements(packing);
    const int64_t first = min64(position->block * packing->block_elements, shuffled);
    int64_t count = min64(packing->block_elements, shuffled - first);
    bytes_t stored;
    if (count > 0) {
        TRY(blocks_take(&position->rest, position->block, &stored, diag));
    } else {
        count = packing->elements - shuffled;
        stored = (bytes_t){position->rest.data, count * packing->size};
        if (stored.count > position->rest.count)
            return FAIL(diag, "it ends before its last elements");
    }
    /* LZ4 cannot make twice as much of a block, so no sound length is lost to the 16 bits. */
    if (stored.count > UINT16_MAX) {
        blocks_record_bad_length(position->block, diag);
        return STATUS_FAILED;
    }
    *entry = (packed_block_t){.offset = (uint32_t)(stored.data - packing->buffer),
                              .first = (uint32_t)first,
                              .stored = (uint16_t)stored.count,
                              .count = (uint16_t)count};
    position->block++;
    return STATUS_OK;
}

static status_t skip_to(const packing_t *packing, position_t *position, int64_t block, diag_t *diag)
{
    packed_block_t unwanted;
    while (position->block < block)
        TRY(step(packing, position, &unwanted, diag));
    return STATUS_OK;
}

status_t packing_list_blocks(const packing_t *packing, const packed_piece_t *pieces, int64_t first,
                             int64_t count, packed_block_t *blocks, bool *regular, diag_t *diag)
{
    const bytes_t stored = {packing->buffer + packing->offset, packing->bytes};
    const int64_t bytes = packing->elements * packing->size;
    blocks_header_t header;
    TRY(blocks_read_header(stored, bytes, &header, diag));
    if (header.decoded_bytes != bytes)
        return FAIL(diag, "it decodes to %" PRId64 " bytes instead of %" PRId64,
                    header.decoded_bytes, bytes);
    if (blocks_elements(header.block_bytes, packing->size) != packing->block_elements) {
        *regular = false;
        return STATUS_OK;
    }
    const position_t start = {
        0, {stored.data + BLOCKS_HEADER_BYTES, stored.count - BLOCKS_HEADER_BYTES}};
    position_t piece_start = start, position = start;
    for (int64_t piece = first; piece < first + count; piece++) {
        const block_range_t range = packing_blocks(packing, &pieces[piece]);
        if (range.first < position.block)
            position = range.first < piece_start.block ? start : piece_start;
        TRY(skip_to(packing, &position, range.first, diag));
        piece_start = position;
        for (int64_t i = 0; i < range.count; i++, blocks++) {
            TRY(step(packing, &position, blocks, diag));
            blocks->piece = (uint32_t)piece;
        }
    }
    /* A wrong length shows only further on, so the walk goes to the end whatever is wanted. */
    return skip_to(packing, &position, block_of(packing, packing->elements - 1) + 1, diag);
}
