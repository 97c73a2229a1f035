/* A dense box of whole chunks on its way from the device, compressed. The host gets the size
 * of each chunk as an int64, and from `bytes_offset` on the chunks, back to back in row-major
 * order. */
#pragma once

#include "kernels/codecs/batch.h"

enum {
    ENCODING_BLOCK_BYTES = 8192, /* bitshuffle's default */
    DEFLATE_SEGMENT_BYTES = 32768,
};

typedef struct {
    int64_t element_size;
    int64_t chunk[COMPRESSED_RANK];
    int64_t count[COMPRESSED_RANK], stride[COMPRESSED_RANK]; /* of the box */
    int64_t chunks, chunk_elements;
    int64_t padding; /* the element that fills a chunk beyond the box's edge */
    /* A segment is one block of the codec, behind the chunk's header if it is the first and in
     * front of the chunk's tail if it is the last. Each is encoded into `segment_capacity` bytes of
     * its own. */
    int64_t segments_per_chunk, segment_capacity;
    int64_t warps, tokens_per_warp; /* that deflate launches */
    /* The parts of the scratch space; see EncodingScratch in kernels/cuda/encode_chunk.cuh. */
    int64_t buffers_offset, sums_offset, shuffled_offset, tokens_offset;
    int64_t bytes_offset;
    int64_t host_bytes, scratch_bytes; /* at most */
    device_codec_t codec;
} encoding_t;

#ifndef __cplusplus
#include "base/array.h"

/* Of at most COMPRESSED_RANK axes. The padding is left 0. */
encoding_t encoding_plan(device_codec_t codec, const box_t *box, const shape_t *chunk,
                         dtype_t dtype);
#endif
