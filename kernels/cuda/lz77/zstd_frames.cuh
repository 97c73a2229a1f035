/* The headers of zstd's frames and blocks (RFC 8878). One thread reads them, and lists the blocks.
 * Offsets count from the start of the batch. */
#pragma once

#include "kernels/cuda/lz77/batch.cuh"

namespace lz77::zstd
{

constexpr uint32_t LARGEST_BLOCK = 128 << 10, UNKNOWN_SIZE = ~0U;

/* Of a block, and of its literals. */
enum Type : uint8_t { RAW, RLE, COMPRESSED, TREELESS };
/* The three codes of a sequence, in the order of their descriptions, and how each is given. */
enum Field { LITERAL_LENGTH, OFFSET, MATCH_LENGTH, FIELDS };
enum Mode { PREDEFINED, ONE_SYMBOL, DESCRIBED, REPEATED };

struct Range {
    uint32_t begin, end;
};

__device__ inline unsigned mode_of(unsigned modes, unsigned field)
{
    return modes >> (6 - 2 * field) & 3;
}

/* A raw or RLE block counts as one with such literals, and no sequence. */
struct Block {
    uint32_t stream;       /* its number in the task */
    uint32_t content_size; /* of its frame */
    uint32_t most_bytes;
    bool starts_frame, ends_frame, has_checksum, has_four_streams;
    Type literals_type;
    uint32_t literal_count, sequence_count;
    Range literals, sequences; /* the latter from the byte of the modes to the block's end */
    /* A block may use an earlier one's codes. These are that block's two ranges. */
    Range huffman_source, field_source[FIELDS];
    uint32_t arena_offset; /* of its sequences, which its literals follow */
};

/* The arena that a block needs, with one more record for the literals behind its last sequence. */
__device__ inline uint32_t arena_bytes(uint32_t sequences, uint32_t literals)
{
    return 8 * (sequences + 1) + (literals + 7) / 8 * 8;
}

struct Walker {
    uint32_t streams_begun, at, end;
    bool in_frame;
    Block block; /* the last one, from which the next inherits */

    __device__ bool take(uint32_t bytes)
    {
        return (at += bytes) <= end;
    }

    __device__ bool read_frame_header(const uint8_t *in)
    {
        constexpr unsigned SINGLE_SEGMENT = 0x20, RESERVED = 8, CHECKSUM = 4;
        const unsigned flags = in[at + 4], size_flag = flags >> 6;
        const bool has_window = !(flags & SINGLE_SEGMENT);
        const unsigned exponent = 10 + (in[at + 5] >> 3), eighths = 8 + (in[at + 5] & 7);
        const unsigned id_bytes = 1 << (flags & 3) >> 1;
        const unsigned size_bytes = size_flag ? 1 << size_flag : !has_window;
        const uint8_t *id = in + at + 5 + has_window;
        uint64_t size = load_little64(id + id_bytes);
        if (size_bytes < 8)
            size = (size & ((uint64_t{1} << 8 * size_bytes) - 1)) + (size_bytes == 2 ? 256 : 0);
        const uint64_t window = has_window ? uint64_t{eighths} << (exponent - 3) : size;
        const bool needs_dictionary = id_bytes > 0 && load_little32(id) << (32 - 8 * id_bytes) != 0;
        block.content_size = size_bytes ? uint32_t(size) : UNKNOWN_SIZE;
        block.most_bytes = min(window, uint64_t{LARGEST_BLOCK});
        block.has_checksum = flags & CHECKSUM;
        block.huffman_source = {};
        for (Range &source : block.field_source)
            source = {};
        return take(5 + has_window + id_bytes + size_bytes) && !(flags & RESERVED) &&
               !needs_dictionary && size <= LZ77_MOST_EXPANDED && !(has_window && exponent > 31);
    }

    __device__ bool read_literals_header(const uint8_t *in, Range content)
    {
        const uint64_t header = load_little64(in + content.begin);
        const unsigned format = header >> 2 & 3;
        unsigned header_bytes, stored;
        block.literals_type = Type(header & 3);
        if (block.literals_type <= RLE) {
            header_bytes = format & 1 ? 2 + format / 2 : 1;
            block.literal_count = low_bits(header, 8 * header_bytes) >> (format & 1 ? 4 : 3);
            stored = block.literals_type == RLE ? 1 : block.literal_count;
        } else {
            header_bytes = max(format + 2, 3U);
            const unsigned bits = 4 * header_bytes - 2;
            block.literal_count = low_bits(header >> 4, bits);
            stored = low_bits(header >> (4 + bits), bits);
            block.has_four_streams = format > 0;
        }
        block.literals = {content.begin + header_bytes, content.begin + header_bytes + stored};
        if (block.literals_type == COMPRESSED)
            block.huffman_source = block.literals;
        return block.literals.end < content.end &&
               (block.literals_type != TREELESS || block.huffman_source.end > 0);
    }

    __device__ bool read_sequences_header(const uint8_t *in, Range content)
    {
        uint32_t next = block.literals.end;
        const uint32_t header = load_little32(in + next), first = header & 255;
        if (first < 128)
            block.sequence_count = first;
        else if (first < 255)
            block.sequence_count = (first - 128) << 8 | (header >> 8 & 255);
        else
            block.sequence_count = (header >> 8 & 0xFFFF) + 0x7F00;
        next += 1 + (first >= 128) + (first == 255);
        block.sequences = {next, content.end};
        if (block.sequence_count == 0)
            return next == content.end;
        bool sound = next < content.end && in[next] % 4 == 0;
        for (unsigned field = 0; field < FIELDS; field++) {
            if (mode_of(in[next], field) != REPEATED)
                block.field_source[field] = block.sequences;
            sound &= block.field_source[field].end > 0;
        }
        return sound;
    }

    __device__ bool read_block(const uint8_t *in, uint32_t stream_bytes)
    {
        const uint32_t header = load_little32(in + at), size = low_bits(header, 24) >> 3;
        const Type type = Type(header >> 1 & 3);
        const Range content = {at + 3, at + 3 + (type == RLE ? 1 : size)};
        block.ends_frame = header & 1;
        block.literals_type = type;
        block.literal_count = size;
        block.sequence_count = 0;
        block.literals = block.sequences = content;
        in_frame = !block.ends_frame;
        if (!take(content.end - at + (block.ends_frame && block.has_checksum ? 4 : 0)) ||
            type == TREELESS || size > block.most_bytes)
            return false;
        if (type == COMPRESSED &&
            !(read_literals_header(in, content) && read_sequences_header(in, content)))
            return false;
        return block.literal_count + 3 * block.sequence_count <=
               min(block.most_bytes, stream_bytes);
    }

    enum Outcome { FOUND, FINISHED, DAMAGED };

    /* As a frame of one raw block. */
    __device__ Outcome take_raw_stream(uint32_t bytes)
    {
        block.starts_frame = block.ends_frame = true;
        block.has_checksum = false;
        block.literals_type = RAW;
        block.content_size = block.literal_count = bytes;
        block.sequence_count = 0;
        block.literals = {at, end};
        at = end;
        return FOUND;
    }

    /* Sets `block` to the next one of the task's streams. */
    __device__ Outcome advance(const uint8_t *in, const lz77_stream_t *streams, unsigned count)
    {
        constexpr uint32_t MAGIC = 0xFD2FB528, SKIPPABLE = 0x184D2A50;
        block.starts_frame = !in_frame;
        for (bool is_empty = false; !in_frame;) {
            if (at == end) {
                if (is_empty)
                    return DAMAGED;
                if (streams_begun == count)
                    return FINISHED;
                const lz77_stream_t &stream = streams[block.stream = streams_begun++];
                at = stream.offset;
                end = at + stream.stored;
                is_empty = true;
                if (stream.is_raw)
                    return take_raw_stream(stream.bytes);
            }
            const uint32_t magic = load_little32(in + at);
            in_frame = magic == MAGIC;
            if (in_frame ? !read_frame_header(in)
                         : magic / 16 != SKIPPABLE / 16 ||
                               !take(8 + min(load_little32(in + at + 4), end - at)))
                return DAMAGED;
        }
        return read_block(in, streams[block.stream].bytes) ? FOUND : DAMAGED;
    }
};

} // namespace lz77::zstd
