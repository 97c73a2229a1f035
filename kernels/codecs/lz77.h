/* How the work on a batch of DEVICE_CODEC_LZ77 divides, and the device memory that it needs. A
 * thread block takes one task after another: a stream, or for zstd several. */
#pragma once

#include <stdbool.h>

#include "kernels/codecs/scheme.h"

/* Positions and distances have 27 bits, and a stored bit's position has 31. */
enum { LZ77_MOST_EXPANDED = 100 << 20, LZ77_MOST_STORED = 1 << 28 };

/* An entry of the batch's table of blocks: one for each piece. */
typedef struct {
    uint32_t offset, stored; /* of the piece's chunk; `stored` is 0 in all but its first piece */
    uint32_t chunk;          /* its number in the batch */
} lz77_entry_t;

/* The device makes a table of these. */
typedef struct {
    int64_t target;          /* among the expanded bytes */
    uint32_t offset, stored; /* in the batch */
    uint32_t bytes, is_raw;
} lz77_stream_t;

/* The scratch memory holds the expanded chunks, the table of streams, the number of the next task,
 * and an arena for each thread block, in which its parser leaves work for its copier. */
typedef struct {
    int64_t streams_a_chunk, streams_a_task, streams, tasks, thread_blocks;
    int64_t chunk_stride, streams_offset, counter_offset, arenas_offset, arena_bytes;
    int64_t scratch_bytes;
} lz77_work_t;

enum {
    LZ77_MOST_THREAD_BLOCKS = 264, /* two for each multiprocessor of an H100 */
    BYTEWISE_ARENA_BYTES = 128 << 10,
    ZLIB_ARENA_BYTES = 512 << 10,
    ZSTD_MOST_BLOCKS = 24, /* whose entropy codes a thread block decodes at once */
};

#ifdef __cplusplus
extern "C" {
#endif

lz77_work_t lz77_work(const chunk_scheme_t *scheme, int64_t chunks);

/* Whether they are long enough to keep a thread block busy. */
bool lz77_has_long_streams(const chunk_scheme_t *scheme);

#ifdef __cplusplus
}
#endif
