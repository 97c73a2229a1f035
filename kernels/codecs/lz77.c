#include "kernels/codecs/lz77.h"

#include "base/array.h"

enum {
    ALIGNMENT = 256,
    ZSTD_TASK_BYTES = 2 << 20,
    ZSTD_MOST_ARENA_BYTES = 5 << 20,
    LEAST_GOOD_CHUNK = 16000,
    LEAST_GOOD_STREAM = 4096,
};

static int64_t streams_a_chunk(const chunk_scheme_t *scheme)
{
    /* Besides the whole blocks, there may be a short one, and bitshuffle's tail. */
    const int64_t rest = scheme->expanded_bytes % scheme->block_bytes;
    const bool has_tail = scheme->framing == FRAMING_BITSHUFFLE && rest > 0;
    return scheme->expanded_bytes / scheme->block_bytes * scheme->splits + (rest > 0) + has_tail;
}

lz77_work_t lz77_work(const chunk_scheme_t *scheme, int64_t chunks)
{
    const int64_t stream_bytes =
        min64(scheme->block_bytes / scheme->splits, scheme->expanded_bytes);
    /* The planner asks about batches far too large for any memory; those need only look so. */
    chunks = min64(chunks, INT32_MAX / 2);
    lz77_work_t work = {.streams_a_chunk = streams_a_chunk(scheme),
                        .streams_a_task = 1,
                        .arena_bytes =
                            scheme->format == LZ77_ZLIB ? ZLIB_ARENA_BYTES : BYTEWISE_ARENA_BYTES,
                        .chunk_stride = round_up(scheme->expanded_bytes + 64, ALIGNMENT)};
    if (scheme->format == LZ77_ZSTD) {
        /* A sequence gives at least three bytes, and takes eight in the arena. */
        work.streams_a_task = min64(ceil_div(ZSTD_TASK_BYTES, stream_bytes), ZSTD_MOST_BLOCKS);
        work.arena_bytes = round_up(
            min64(3 * work.streams_a_task * (stream_bytes + 16), ZSTD_MOST_ARENA_BYTES), ALIGNMENT);
    }
    work.streams = chunks * work.streams_a_chunk;
    work.tasks = ceil_div(work.streams, work.streams_a_task);
    work.thread_blocks = min64(work.tasks, LZ77_MOST_THREAD_BLOCKS);
    work.streams_offset = chunks * work.chunk_stride;
    work.counter_offset = work.streams_offset + work.streams * (int64_t)sizeof(lz77_stream_t);
    work.arenas_offset = round_up(work.counter_offset + 1, ALIGNMENT);
    work.scratch_bytes = work.arenas_offset + work.thread_blocks * work.arena_bytes;
    return work;
}

bool lz77_has_long_streams(const chunk_scheme_t *scheme)
{
    return scheme->expanded_bytes >= LEAST_GOOD_CHUNK &&
           scheme->block_bytes / scheme->splits >= LEAST_GOOD_STREAM;
}
