/* The device part of bitshuffle-LZ4: the scan follows the length in front of each block. */
#include <inttypes.h>
#include <string.h>

#include "io/codec/bitshuffle.h"
#include "io/codec/block_index.h"

/* The unshuffled tail of a chunk counts as one more block. */
typedef struct {
    int64_t first, count;
} block_range_t;

static int64_t shuffled_elements(const block_index_t *block_index)
{
    return block_index->elements / 8 * 8;
}

static int64_t block_of(const block_index_t *block_index, int64_t element)
{
    const int64_t shuffled = shuffled_elements(block_index);
    return element < shuffled ? element / block_index->block_elements
                              : ceil_div(shuffled, block_index->block_elements);
}

/* The blocks from a piece's first element to its last. */
static block_range_t blocks_of_piece(const block_index_t *block_index,
                                     const compressed_piece_t *piece)
{
    int64_t first = 0, last = 0;
    for (int axis = 0; axis < COMPRESSED_RANK; axis++) {
        first = first * piece->chunk[axis] + piece->start[axis];
        last = last * piece->chunk[axis] + piece->start[axis] + piece->count[axis] - 1;
    }
    first = block_of(block_index, first);
    return (block_range_t){.first = first, .count = block_of(block_index, last) - first + 1};
}

static int64_t piece_blocks(const block_index_t *block_index, const compressed_piece_t *piece)
{
    return blocks_of_piece(block_index, piece).count;
}

static int64_t most_blocks(const block_index_t *block_index)
{
    return block_of(block_index, block_index->elements) + 1;
}

static status_t take_header(block_scan_t *scan, bytes_t field, diag_t *diag)
{
    const block_index_t *block_index = &scan->block_index;
    const int64_t bytes = block_index->elements * block_index->size;
    blocks_header_t header;
    TRY(blocks_read_header(field, bytes, &header, diag));
    if (header.decoded_bytes != bytes)
        return FAIL(diag, "it decodes to %" PRId64 " bytes instead of %" PRId64,
                    header.decoded_bytes, bytes);
    scan->irregular = bitshuffle_block_elements(header.block_bytes, block_index->size) !=
                      block_index->block_elements;
    scan->next = BLOCKS_HEADER_BYTES;
    return STATUS_OK;
}

static status_t take_length(block_scan_t *scan, const uint8_t *field, diag_t *diag)
{
    const int64_t length = load_big32(field);
    scan->next += BLOCK_LENGTH_BYTES + length;
    /* LZ4 cannot make twice as much of a block, so no sound length is lost to the 16 bits. */
    if (length == 0 || length > UINT16_MAX || scan->next > scan->block_index.bytes) {
        blocks_record_bad_length(scan->fields - 1, diag);
        return STATUS_FAILED;
    }
    return STATUS_OK;
}

/* A wrong length shows only further on, so the scan goes to the end whatever is wanted. */
static status_t scan_stretch(block_scan_t *scan, bytes_t stretch, diag_t *diag)
{
    const int64_t fields = most_blocks(&scan->block_index), begin = scan->seen;
    scan->seen += stretch.count;
    while (scan->fields < fields && scan->next < scan->seen && !scan->irregular) {
        const int64_t bytes = scan->fields ? BLOCK_LENGTH_BYTES : BLOCKS_HEADER_BYTES;
        const int64_t from = max64(scan->next, begin), to = min64(scan->next + bytes, scan->seen);
        const uint8_t *field = stretch.data + (from - begin);
        if (to - from < bytes) {
            memcpy(scan->split + (from - scan->next), field, (size_t)(to - from));
            field = scan->split;
            if (to < scan->next + bytes)
                break;
        }
        TRY(scan->fields ? take_length(scan, field, diag)
                         : take_header(scan, (bytes_t){.data = field, .count = bytes}, diag));
        scan->starts[scan->fields++] = (uint32_t)scan->next;
    }
    return STATUS_OK;
}

static compressed_block_t entry_of(const block_scan_t *scan, int64_t block, int64_t piece)
{
    const block_index_t *block_index = &scan->block_index;
    const int64_t shuffled = shuffled_elements(block_index);
    const int64_t first = min64(block * block_index->block_elements, shuffled);
    const bool is_tail = first == shuffled;
    const int64_t count = is_tail ? block_index->elements - shuffled
                                  : min64(block_index->block_elements, shuffled - first);
    const int64_t start = scan->starts[block] + (is_tail ? 0 : BLOCK_LENGTH_BYTES);
    const int64_t stored = is_tail ? count * block_index->size : scan->starts[block + 1] - start;
    return (compressed_block_t){.offset = (uint32_t)(block_index->offset + start),
                                .piece = (uint32_t)piece,
                                .first = (uint32_t)first,
                                .stored = (uint16_t)stored,
                                .count = (uint16_t)count};
}

static status_t list_blocks(const block_scan_t *scan, const compressed_piece_t *pieces,
                            int64_t first, int64_t count, void *entries, diag_t *diag)
{
    compressed_block_t *blocks = entries;
    const block_index_t *block_index = &scan->block_index;
    if (scan->irregular)
        return STATUS_OK;
    if (scan->fields == 0) /* which says that the bytes are too few */
        return blocks_read_header((bytes_t){.data = scan->split, .count = scan->seen}, 0,
                                  &(blocks_header_t){0}, diag);
    if (scan->fields < most_blocks(block_index)) {
        blocks_record_bad_length(scan->fields - 1, diag);
        return STATUS_FAILED;
    }
    if (scan->next + block_index->elements % 8 * block_index->size > block_index->bytes)
        return FAIL(diag, "it ends before its last elements");
    for (int64_t piece = first; piece < first + count; piece++) {
        const block_range_t range = blocks_of_piece(block_index, &pieces[piece]);
        for (int64_t i = 0; i < range.count; i++)
            *blocks++ = entry_of(scan, range.first + i, piece);
    }
    return STATUS_OK;
}

const device_part_t bitshuffle_device = {
    .id = DEVICE_CODEC_BITSHUFFLE_LZ4,
    .entry_bytes = sizeof(compressed_block_t),
    .most_blocks = most_blocks,
    .piece_blocks = piece_blocks,
    .scan = scan_stretch,
    .list_blocks = list_blocks,
};
