/* What the host and device parts of the bitshuffle codec share. */
#pragma once

#include "io/codec/blocks.h"

/* Places among bitshuffle's values, and its methods. */
enum { BITSHUFFLE_ELEMENT_SIZE = 2, BITSHUFFLE_BLOCK = 3, BITSHUFFLE_METHOD = 4 };
enum { BITSHUFFLE_PLAIN = 0, BITSHUFFLE_LZ4 = 2, BITSHUFFLE_ZSTD = 3 };

/* The elements in a block of `block_bytes` (0: the default); 0 if that is not valid. */
int64_t bitshuffle_block_elements(int64_t block_bytes, int64_t size);
