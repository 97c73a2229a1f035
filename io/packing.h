/* The walk over the block lengths of one stored bitshuffle-LZ4 chunk, which yields its part of the
 * table of blocks. Everything that a back end trusts is checked here. */
#pragma once

#include "base/array.h"
#include "base/diag.h"
#include "base/packed.h"

typedef struct {
    int64_t size, elements, block_elements; /* as expected */
    const uint8_t *buffer;
    int64_t offset, bytes; /* of the stored chunk in the buffer */
} packing_t;

/* The unshuffled tail of a chunk counts as one more block. */
typedef struct {
    int64_t first, count;
} block_range_t;

/* The blocks from a piece's first element to its last. Needs only the expected sizes. */
block_range_t packing_blocks(const packing_t *packing, const packed_piece_t *piece);

/* Lists the packing_blocks of `count` pieces from `first` on. Clears `regular` instead, leaving the
 * list unfinished, for a chunk that may be sound but is not cut as expected. */
status_t packing_list_blocks(const packing_t *packing, const packed_piece_t *pieces, int64_t first,
                             int64_t count, packed_block_t *blocks, bool *regular, diag_t *diag);
