#include "io/codec/blocks.h"

#include <inttypes.h>
#include <lz4.h>

status_t blocks_read_header(bytes_t stored, int64_t most, blocks_header_t *header, diag_t *diag)
{
    if (stored.count < BLOCKS_HEADER_BYTES)
        return FAIL(diag, "its %" PRId64 " bytes are too few for a header", stored.count);
    const uint64_t claimed =
        (uint64_t)load_big32(stored.data) << 32 | (uint64_t)load_big32(stored.data + 4);
    if (claimed > (uint64_t)most)
        return FAIL(diag, "its header claims %" PRIu64 " bytes, where at most %" PRId64 " belong",
                    claimed, most);
    *header = (blocks_header_t){.decoded_bytes = (int64_t)claimed,
                                .block_bytes = load_big32(stored.data + 8)};
    return STATUS_OK;
}

void blocks_record_bad_length(int64_t block, diag_t *diag)
{
    diag_record(diag, STATUS_FAILED, "block %" PRId64 " has a wrong length", block);
}

status_t blocks_expand_lz4(bytes_t stored, int64_t block, uint8_t *to, int64_t bytes, diag_t *diag)
{
    if (bytes > LZ4_MAX_INPUT_SIZE || LZ4_decompress_safe((const char *)stored.data, (char *)to,
                                                          (int)stored.count, (int)bytes) != bytes)
        return FAIL(diag, "LZ4 block %" PRId64 " does not decode", block);
    return STATUS_OK;
}

int64_t blocks_decoded_bound(const filter_t *filter, bytes_t stored)
{
    (void)filter;
    return stored.count >= BLOCKS_HEADER_BYTES ? load_big32(stored.data + 4) : 0;
}

bool blocks_describe(const uint8_t *header, framing_t framing, chunk_scheme_t *scheme)
{
    scheme->framing = framing;
    scheme->block_bytes = header ? load_big32(header + 8) : 0;
    return !header || (load_big32(header) == 0 && load_big32(header + 4) == scheme->expanded_bytes);
}
