/* One thread block decodes some zstd streams. Within a zstd block the entropy codes are serial, but
 * blocks give their stored sizes. So a group of blocks is listed, from one frame or from many;
 * their literals and sequences are decoded side by side into the arena; and then all threads expand
 * one block after another. */
#pragma once

#include "kernels/cuda/lz77/checksums.cuh"
#include "kernels/cuda/lz77/zstd_literals.cuh"
#include "kernels/cuda/lz77/zstd_sequences.cuh"

namespace lz77::zstd
{

struct Tables {
    Huffman huffman;
    SequenceTables sequences;
};

/* What is left of a block's tables once the tile has taken their memory. */
struct Decoded {
    uint32_t bytes;
    Repeats repeats;
};

struct Shared {
    Collective collective;
    LengthCodes length_codes;
    Walker walker;
    Walker::Outcome outcome;
    unsigned block_count;
    Block blocks[ZSTD_MOST_BLOCKS];
    Decoded decoded[ZSTD_MOST_BLOCKS];
    union {
        Tile tile;
        Tables tables[ZSTD_MOST_BLOCKS]; /* on an older GPU, as many as its shared memory holds */
    };
};

/* By one thread. */
__device__ inline void list_blocks(Shared &shared, const Batch &batch, const lz77_stream_t *streams,
                                   unsigned count)
{
    const unsigned most =
        min(unsigned((batch.shared_bytes - offsetof(Shared, tables)) / sizeof(Tables)),
            unsigned{ZSTD_MOST_BLOCKS});
    const chunk_scheme_t &scheme = batch.layout.scheme;
    const uint32_t largest =
        min(min(scheme.block_bytes, scheme.expanded_bytes), int64_t{LARGEST_BLOCK});
    const uint32_t reserve = min(int64_t{arena_bytes(largest / 3, 2)}, batch.work.arena_bytes);
    Walker walker = shared.walker;
    unsigned listed = 0;
    for (uint32_t used = 0; listed < most && used + reserve <= batch.work.arena_bytes; listed++) {
        shared.outcome = walker.advance(batch.compressed, streams, count);
        if (shared.outcome != Walker::FOUND)
            break;
        Block &block = shared.blocks[listed] = walker.block;
        block.arena_offset = used;
        used +=
            arena_bytes(block.sequence_count, block.literals_type > RLE ? block.literal_count : 0);
        if (used > batch.work.arena_bytes)
            shared.outcome = Walker::DAMAGED;
    }
    shared.walker = walker;
    shared.block_count = listed;
}

__device__ inline Record *records_of(const Block &block, uint8_t *arena)
{
    return reinterpret_cast<Record *>(arena + block.arena_offset);
}

__device__ inline uint8_t *literals_of(const Block &block, uint8_t *arena)
{
    return arena + block.arena_offset + arena_bytes(block.sequence_count, 0);
}

/* A warp has jobs of one kind, a lane for each block. */
__device__ inline bool build_tables(Shared &shared, const uint8_t *in)
{
    bool sound = true;
    const unsigned number = threadIdx.x % WARP;
    if (number >= shared.block_count)
        return true;
    const Block &block = shared.blocks[number];
    for (unsigned job = threadIdx.x / WARP; job <= FIELDS + 1; job += WARPS) {
        if (job <= FIELDS && block.sequence_count > 0)
            sound &= prepare_field(shared.tables[number].sequences, block, job, in);
        else if (job > FIELDS && block.literals_type > RLE)
            sound &= read_huffman(shared.tables[number].huffman, in, block.huffman_source);
    }
    return sound;
}

/* A warp has the literals or the sequences of a few blocks. Its lanes wait for each other's loads,
 * so fewer are faster, but more warps take more of the multiprocessor's issue slots. */
__device__ inline bool decode_entropy(Shared &shared, const uint8_t *in, uint8_t *arena)
{
    constexpr unsigned LITERAL_WARPS = ZSTD_MOST_BLOCKS * LITERAL_STREAMS / WARP;
    constexpr unsigned SEQUENCE_WARPS = 3;
    const unsigned lane = threadIdx.x % WARP;
    bool sound = true;
    for (unsigned job = threadIdx.x / WARP; job < SEQUENCE_WARPS + LITERAL_WARPS; job += WARPS) {
        const bool has_sequences = job < SEQUENCE_WARPS;
        const unsigned number = has_sequences
                                    ? lane * SEQUENCE_WARPS + job
                                    : lane / LITERAL_STREAMS * LITERAL_WARPS + job - SEQUENCE_WARPS;
        if (number >= shared.block_count)
            continue;
        const Block &block = shared.blocks[number];
        Tables &tables = shared.tables[number];
        if (has_sequences && block.sequence_count > 0) {
            sound &= decode_sequences(tables.sequences, shared.length_codes, block, in,
                                      records_of(block, arena));
            shared.decoded[number] = {tables.sequences.bytes, tables.sequences.repeats};
        } else if (!has_sequences && block.literals_type > RLE) {
            sound &= decode_literals(tables.huffman, block, lane % LITERAL_STREAMS, in,
                                     literals_of(block, arena));
        }
    }
    return sound;
}

/* The same in all threads. */
struct Progress {
    uint32_t stream;  /* its number in the task */
    uint32_t missing; /* bytes of that stream */
    uint8_t *frame;
    uint32_t written; /* of the frame */
    Repeats repeats;
};

__device__ inline bool start_frame(Progress &progress, const Block &block, const Batch &batch,
                                   const lz77_stream_t *streams)
{
    progress.frame += progress.written;
    progress.written = 0;
    progress.repeats = {1, 4, 8};
    if (block.stream == progress.stream)
        return true;
    const bool is_complete = progress.missing == 0;
    progress.stream = block.stream;
    progress.missing = streams[block.stream].bytes;
    progress.frame = batch.scratch + streams[block.stream].target;
    return is_complete;
}

__device__ inline bool end_frame(const Progress &progress, const Block &block, const uint8_t *in)
{
    if (block.content_size != UNKNOWN_SIZE && block.content_size != progress.written)
        return false;
    if (!block.has_checksum)
        return true;
    __syncthreads();
    return !__syncthreads_or(threadIdx.x < WARP &&
                             uint32_t(xxh64(progress.frame, progress.written)) !=
                                 load_little32(in + block.sequences.end));
}

__device__ inline bool expand_block(Shared &shared, Progress &progress, unsigned number,
                                    const uint8_t *in, uint8_t *arena)
{
    const Block &block = shared.blocks[number];
    const Decoded &decoded = shared.decoded[number];
    const uint32_t begin = progress.written;
    const uint32_t bytes = block.sequence_count ? decoded.bytes : block.literal_count;
    const uint8_t *literals =
        block.literals_type > RLE ? literals_of(block, arena) : in + block.literals.begin;
    if (bytes > progress.missing)
        return false;
    progress.missing -= bytes;
    progress.written += bytes;
    if (block.sequence_count == 0) {
        if (block.literals_type != RLE)
            copy_bytes(progress.frame + begin, literals, bytes);
        for (unsigned i = threadIdx.x; block.literals_type == RLE && i < bytes; i += THREADS)
            progress.frame[begin + i] = __ldg(literals);
        return true;
    }
    const Repeats known = progress.repeats;
    const SequenceRuns runs = {records_of(block, arena), begin, known,
                               block.literals_type == RLE ? HEAD_BYTE | *literals : 0};
    progress.repeats = {known.resolve(decoded.repeats.first), known.resolve(decoded.repeats.second),
                        known.resolve(decoded.repeats.third)};
    return expand_runs(shared.tile, runs, 2 * block.sequence_count + 1, begin, begin + bytes,
                       literals, progress.frame);
}

__device__ inline bool decode(Shared &shared, const Batch &batch, const lz77_stream_t *streams,
                              unsigned count)
{
    const uint8_t *in = batch.compressed;
    Progress progress = {~0U, 0, batch.scratch, 0, {}};
    if (threadIdx.x == 0)
        shared.walker = {};
    /* The walker would wait for main memory several times for each short frame. */
    for (unsigned i = threadIdx.x; i < count * WARP; i += THREADS)
        prefetch(in + streams[i / WARP].offset + min(i % WARP * 32, streams[i / WARP].stored));
    for (;;) {
        if (threadIdx.x == 0)
            list_blocks(shared, batch, streams, count);
        __syncthreads();
        const Walker::Outcome outcome = shared.outcome;
        if (outcome == Walker::DAMAGED || __syncthreads_or(!build_tables(shared, in)) ||
            __syncthreads_or(!decode_entropy(shared, in, batch.arena())))
            return false;
        for (unsigned i = 0; i < shared.block_count; i++) {
            const Block &block = shared.blocks[i];
            if ((block.starts_frame && !start_frame(progress, block, batch, streams)) ||
                !expand_block(shared, progress, i, in, batch.arena()) ||
                (block.ends_frame && !end_frame(progress, block, in)))
                return false;
        }
        if (outcome == Walker::FINISHED)
            return progress.missing == 0;
        __syncthreads();
    }
}

} // namespace lz77::zstd
