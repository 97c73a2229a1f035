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
    switch (codec) {
    case DEVICE_CODEC_BITSHUFFLE_LZ4:
        plan_bitshuffle_lz4_segments(&encoding);
        break;
    case DEVICE_CODEC_SHUFFLE_DEFLATE:
    case DEVICE_CODEC_NONE:
        break;
    }
    /* The planner asks about boxes far too large for any memory; those need only look so. */
    const int64_t segments = min64(encoding.chunks, MOST_CHUNKS) * encoding.segments_per_chunk;
    encoding.bytes_offset = round_up(encoding.chunks * (int64_t)sizeof(int64_t), ALIGNMENT);
    encoding.host_bytes =
        encoding.bytes_offset + round_up(segments * encoding.segment_capacity, ALIGNMENT);
    encoding.scratch_bytes =
        (segments + 1) * (int64_t)sizeof(int64_t) + segments * encoding.segment_capacity;
    return encoding;
}
