#include "kernels/codecs/encoding.h"

enum { ALIGNMENT = 256, MOST_CHUNKS = 1 << 30 };

static void plan_bitshuffle_lz4_segments(encoding_t *encoding)
{
    enum { HEADER = 12, LENGTH = 4, LZ4_MARGIN = 16, MOST_TAIL = 7 * 8 };
    const int64_t shuffled = encoding->chunk_elements / 8 * 8 * encoding->element_size;
    const int64_t block = min64(shuffled, ENCODING_BLOCK_BYTES);
    encoding->segments_per_chunk = max64(1, ceil_div(shuffled, ENCODING_BLOCK_BYTES));
    encoding->segment_capacity = HEADER + LENGTH + block + block / 255 + LZ4_MARGIN + MOST_TAIL;
}

static void plan_deflate_segments(encoding_t *encoding)
{
    /* zlib's header and checksum, a block's header, an empty block, and the rest of a word. */
    enum { MARGIN = 2 + 4 + 1 + 5 + 4 };
    const int64_t per_plane = ceil_div(encoding->chunk_elements, DEFLATE_SEGMENT_BYTES);
    const int64_t longest = ceil_div(encoding->chunk_elements, per_plane);
    encoding->segments_per_chunk = per_plane * encoding->element_size;
    encoding->segment_capacity = round_up(longest + MARGIN, 4);
    encoding->tokens_per_warp = longest;
}

static int64_t claim_scratch(encoding_t *encoding, int64_t bytes)
{
    const int64_t offset = encoding->scratch_bytes;
    encoding->scratch_bytes += round_up(bytes, ALIGNMENT);
    return offset;
}

static void claim_deflate_scratch(encoding_t *encoding, int64_t chunks)
{
    /* More warps than a GPU runs at once would only need more room for tokens. */
    enum { MOST_WARPS = 2048, READ_BEYOND = 512 };
    const int64_t bytes = chunks * encoding->chunk_elements * encoding->element_size;
    encoding->warps = min64(chunks * encoding->segments_per_chunk, MOST_WARPS);
    encoding->sums_offset = claim_scratch(encoding, chunks * 2 * (int64_t)sizeof(uint64_t));
    encoding->shuffled_offset = claim_scratch(encoding, bytes + READ_BEYOND);
    encoding->tokens_offset = claim_scratch(encoding, encoding->warps * encoding->tokens_per_warp *
                                                          (int64_t)sizeof(uint16_t));
}

encoding_t encoding_plan(device_codec_t codec, const box_t *box, const shape_t *chunk,
                         dtype_t dtype)
{
    encoding_t encoding = {.codec = codec,
                           .element_size = dtype_size(dtype),
                           .chunks = 1,
                           .chunk_elements = shape_count(chunk)};
    for (int slot = 0; slot < COMPRESSED_RANK; slot++) {
        const int axis = slot - (COMPRESSED_RANK - box->rank);
        encoding.chunk[slot] = axis < 0 ? 1 : chunk->extent[axis];
        encoding.count[slot] = axis < 0 ? 1 : box->count[axis];
        encoding.stride[slot] = axis < 0 ? 0 : box->stride[axis];
        encoding.chunks *= ceil_div(encoding.count[slot], encoding.chunk[slot]);
    }
    const bool is_deflate = codec == DEVICE_CODEC_SHUFFLE_DEFLATE;
    if (is_deflate)
        plan_deflate_segments(&encoding);
    else
        plan_bitshuffle_lz4_segments(&encoding);
    /* The planner asks about boxes far too large for any memory; those need only look so. */
    const int64_t chunks = min64(encoding.chunks, MOST_CHUNKS);
    const int64_t segments = chunks * encoding.segments_per_chunk;
    encoding.bytes_offset = round_up(encoding.chunks * (int64_t)sizeof(int64_t), ALIGNMENT);
    encoding.host_bytes =
        encoding.bytes_offset + round_up(segments * encoding.segment_capacity, ALIGNMENT);
    claim_scratch(&encoding, (segments + 1) * (int64_t)sizeof(int64_t));
    encoding.buffers_offset = claim_scratch(&encoding, segments * encoding.segment_capacity);
    if (is_deflate)
        claim_deflate_scratch(&encoding, chunks);
    return encoding;
}
