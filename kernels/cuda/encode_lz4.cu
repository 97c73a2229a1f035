/* Bitshuffle-LZ4: a warp shuffles and compresses each block in shared memory. */
#include "kernels/cuda/encode.cuh"

namespace
{

constexpr unsigned WARPS = 2, HASH_BITS = 11;

struct alignas(16) Workshop {
    uint8_t planes[ENCODING_BLOCK_BYTES + 16]; /* words are read across the end */
    uint16_t seen[1 << HASH_BITS];             /* the last position with each hash */
};

__device__ uint32_t word_at(const uint8_t *bytes, unsigned position)
{
    const uint32_t *words = reinterpret_cast<const uint32_t *>(bytes) + position / 4;
    return __funnelshift_r(words[0], words[1], position % 4 * 8);
}

__device__ unsigned hash_of(uint32_t word)
{
    return word * 2654435761U >> (32 - HASH_BITS);
}

/* Writes the part of a length that its token cannot hold. */
__device__ uint8_t *write_length(uint8_t *out, unsigned length, unsigned lane)
{
    if (length < 15)
        return out;
    const unsigned full = (length - 15) / 255;
    for (unsigned i = lane; i <= full; i += WARP)
        out[i] = i < full ? 255 : (length - 15) % 255;
    return out + full + 1;
}

/* The last sequence has no match. */
__device__ uint8_t *write_sequence(uint8_t *out, const uint8_t *literals, unsigned count,
                                   unsigned offset, unsigned match, unsigned lane)
{
    if (lane == 0)
        *out = min(count, 15U) << 4 | (match ? min(match - LZ4_MIN_MATCH, 15U) : 0);
    out = write_length(out + 1, count, lane);
    for (unsigned i = lane; i < count; i += WARP)
        out[i] = literals[i];
    out += count;
    if (!match)
        return out;
    if (lane < 2)
        out[lane] = offset >> 8 * lane;
    return write_length(out + 2, match - LZ4_MIN_MATCH, lane);
}

/* Tries 32 positions at once, and finds what trying them in turn would: the first whose four bytes
 * stand at the latest earlier position with their hash. Returns its offset, or 0, and moves on. */
__device__ unsigned find_match(Workshop &shop, unsigned &position, unsigned end, unsigned lane)
{
    const unsigned own = min(position + lane, end - 1);
    const uint32_t word = word_at(shop.planes, own);
    const unsigned hash = hash_of(word), peers = __match_any_sync(ALL_LANES, hash);
    const unsigned earlier = peers & ((1U << lane) - 1);
    const unsigned candidate = earlier ? position + 31 - __clz(earlier) : shop.seen[hash];
    const unsigned found = __ballot_sync(ALL_LANES, position + lane < end && candidate < own &&
                                                        word_at(shop.planes, candidate) == word);
    const unsigned first = found ? __ffs(found) - 1 : WARP - 1;
    __syncwarp();
    if ((peers & (ALL_LANES >> (31 - first))) >> lane == 1)
        shop.seen[hash] = own;
    __syncwarp();
    position += found ? first : WARP;
    return found ? __shfl_sync(ALL_LANES, own - candidate, first) : 0;
}

/* The first position from `from` on, up to `limit`, whose byte differs from the one `offset` back.
 */
__device__ unsigned match_end(const uint8_t *bytes, unsigned from, unsigned offset, unsigned limit,
                              unsigned lane)
{
    for (;; from += 4 * WARP) {
        const unsigned own = min(from + 4 * lane, limit);
        const uint32_t difference = word_at(bytes, own) ^ word_at(bytes, own - offset);
        const unsigned end = min(own + (difference ? (__ffs(difference) - 1) / 8 : 4), limit);
        const unsigned stopped = __ballot_sync(ALL_LANES, difference || end == limit);
        if (stopped)
            return __shfl_sync(ALL_LANES, end, __ffs(stopped) - 1);
    }
}

__device__ uint8_t *compress(Workshop &shop, unsigned size, uint8_t *out, unsigned lane)
{
    const uint8_t *bytes = shop.planes;
    const unsigned end = size > LZ4_NO_START ? size - LZ4_NO_START : 0;
    unsigned written = 0;
    for (unsigned position = 0; position < end;) {
        const unsigned offset = find_match(shop, position, end, lane);
        if (!offset)
            continue;
        const unsigned stop =
            match_end(bytes, position + LZ4_MIN_MATCH, offset, size - LZ4_LAST_LITERALS, lane);
        const bool reaches_back = lane < min(position - written, position - offset) &&
                                  bytes[position - 1 - lane] == bytes[position - 1 - lane - offset];
        const unsigned start = position - __clz(__brev(~__ballot_sync(ALL_LANES, reaches_back)));
        out = write_sequence(out, bytes + written, start - written, offset, stop - start, lane);
        position = written = stop;
        if (lane == 0)
            shop.seen[hash_of(word_at(bytes, stop - 2))] = stop - 2;
        __syncwarp();
    }
    return write_sequence(out, bytes + written, size - written, 0, 0, lane);
}

__device__ void write_big_endian(uint8_t *out, uint64_t value, unsigned bytes, unsigned lane)
{
    if (lane < bytes)
        out[lane] = value >> 8 * (bytes - 1 - lane);
}

template <typename T>
__global__ void __launch_bounds__(WARPS *WARP)
    encode(const __grid_constant__ encoding_t encoding, const T *box, int64_t *sizes,
           uint8_t *buffers)
{
    __shared__ Workshop shops[WARPS];
    Workshop &shop = shops[threadIdx.y];
    const unsigned lane = threadIdx.x, segment = blockIdx.x * WARPS + threadIdx.y;
    if (segment >= encoding.chunks * encoding.segments_per_chunk)
        return;
    const unsigned block = segment % unsigned(encoding.segments_per_chunk);
    const Chunk<T> chunk(encoding, box, segment / unsigned(encoding.segments_per_chunk));
    constexpr unsigned FULL = ENCODING_BLOCK_BYTES / sizeof(T);
    const unsigned first = block * FULL, left = encoding.chunk_elements - first;
    const unsigned plane_bytes = min(left, FULL) / 8, size = 8 * plane_bytes * sizeof(T);
    uint8_t *const buffer = buffers + segment * encoding.segment_capacity, *out = buffer;
    if (block == 0) {
        write_big_endian(out, encoding.chunk_elements * sizeof(T), 8, lane);
        write_big_endian(out + 8, ENCODING_BLOCK_BYTES, 4, lane);
        out += 12;
    }
    if (size) {
        for (unsigned column = lane; column < plane_bytes; column += WARP)
            shuffle(shop.planes, plane_bytes, column, chunk.octet(encoding, first + 8 * column));
        if (lane < 8)
            shop.planes[size + lane] = 0;
        for (unsigned i = lane; i < sizeof shop.seen / sizeof(uint4); i += WARP)
            reinterpret_cast<uint4 *>(shop.seen)[i] = {};
        __syncwarp();
        uint8_t *const end = compress(shop, size, out + 4, lane);
        write_big_endian(out, end - out - 4, 4, lane);
        out = end;
    }
    if (block == encoding.segments_per_chunk - 1) {
        if (lane < left % 8) {
            const T value = chunk.element(encoding, first + 8 * plane_bytes + lane);
            memcpy(out + lane * sizeof(T), &value, sizeof(T));
        }
        out += left % 8 * sizeof(T);
    }
    if (lane == 0)
        sizes[segment] = out - buffer;
}

} // namespace

cudaError_t encode_bitshuffle_lz4(cudaStream_t stream, const encoding_t &encoding, const void *box,
                                  const EncodingScratch &scratch)
{
    const unsigned blocks = (encoding.chunks * encoding.segments_per_chunk + WARPS - 1) / WARPS;
    with_element_type(encoding.element_size, [&](auto element) {
        const auto *elements = static_cast<const decltype(element) *>(box);
        encode<<<blocks, dim3(WARP, WARPS), 0, stream>>>(encoding, elements, scratch.sizes,
                                                         scratch.buffers);
    });
    return cudaGetLastError();
}
