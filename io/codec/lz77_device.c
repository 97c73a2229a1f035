/* The device part of all other codecs that a GPU decodes. The GPU finds a chunk's blocks itself, so
 * the scan only compares the header with the scheme's. */
#include <string.h>

#include "io/codec/block_index.h"
#include "kernels/codecs/lz77.h"

static int64_t most_blocks(const block_index_t *block_index)
{
    (void)block_index;
    return 1;
}

static int64_t piece_blocks(const block_index_t *block_index, const compressed_piece_t *piece)
{
    (void)block_index, (void)piece;
    return 1;
}

static status_t scan_stretch(block_scan_t *scan, bytes_t stretch, diag_t *diag)
{
    (void)diag;
    const chunk_scheme_t *scheme = scan->block_index.scheme;
    const int64_t compared = min64(stretch.count, scheme->header_bytes - scan->seen);
    if (compared > 0 && memcmp(stretch.data, scheme->header + scan->seen, (size_t)compared) != 0)
        scan->irregular = true;
    scan->seen += stretch.count;
    return STATUS_OK;
}

static status_t list_blocks(const block_scan_t *scan, const compressed_piece_t *pieces,
                            int64_t first, int64_t count, void *entries, diag_t *diag)
{
    (void)pieces, (void)first, (void)diag;
    const block_index_t *block_index = &scan->block_index;
    for (int64_t i = 0; i < count; i++)
        ((lz77_entry_t *)entries)[i] =
            (lz77_entry_t){.offset = (uint32_t)block_index->offset,
                           .stored = i ? 0 : (uint32_t)block_index->bytes,
                           .chunk = (uint32_t)block_index->number};
    return STATUS_OK;
}

const device_part_t lz77_device = {
    .id = DEVICE_CODEC_LZ77,
    .entry_bytes = sizeof(lz77_entry_t),
    .most_blocks = most_blocks,
    .piece_blocks = piece_blocks,
    .scan = scan_stretch,
    .list_blocks = list_blocks,
};
