/* Three kernels: a warp shuffles and compresses each block in shared memory; one block of threads
 * adds up the sizes; and a few write the finished bytes straight into pinned memory. How many bytes
 * there are is known only on the device, so a copy issued by the host could not be that short. */
#include "kernels/cuda/codecs.h"
#include "kernels/cuda/octets.cuh"

namespace
{

constexpr unsigned WARPS = 2, HASH_BITS = 11, SCAN_THREADS = 1024;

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

/* One chunk of the box. */
template <typename T> struct Chunk {
    const T *first;
    int64_t inside[COMPRESSED_RANK]; /* how much of each axis lies in the box */
    bool dense = true;

    __device__ Chunk(const encoding_t &encoding, const T *box, unsigned index) : first(box)
    {
        int64_t below = 1;
#pragma unroll
        for (int axis = COMPRESSED_RANK - 1; axis >= 0; axis--) {
            const unsigned extent = encoding.chunk[axis];
            const unsigned across = (encoding.count[axis] + extent - 1) / extent;
            const int64_t start = int64_t{index % across} * extent;
            index /= across;
            first += start * encoding.stride[axis];
            inside[axis] = encoding.count[axis] - start;
            dense &= inside[axis] >= extent && (extent == 1 || encoding.stride[axis] == below);
            below *= extent;
        }
    }

    /* What lies beyond the box's edge is zero. */
    __device__ T element(const encoding_t &encoding, unsigned index) const
    {
        if (dense)
            return first[index];
        int64_t offset = 0;
#pragma unroll
        for (int axis = COMPRESSED_RANK - 1; axis >= 0; axis--) {
            const unsigned extent = encoding.chunk[axis], along = index % extent;
            if (along >= inside[axis])
                return 0;
            index /= extent;
            offset += along * encoding.stride[axis];
        }
        return first[offset];
    }

    __device__ Octet<T> octet(const encoding_t &encoding, unsigned index) const
    {
        if (dense && holds_octets(first))
            return *reinterpret_cast<const Octet<T> *>(first + index);
        Octet<T> octet;
#pragma unroll
        for (unsigned i = 0; i < 8; i++)
            octet.element[i] = element(encoding, index + i);
        return octet;
    }
};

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

/* Turns the segments' sizes into their places, with the total behind them. */
__global__ void __launch_bounds__(SCAN_THREADS)
    place_segments(int64_t *places, int64_t chunks, int64_t segments_per_chunk,
                   int64_t *chunk_sizes)
{
    __shared__ int64_t sums[SCAN_THREADS];
    const int64_t count = chunks * segments_per_chunk, share = count / SCAN_THREADS + 1;
    const int64_t from = threadIdx.x * share, to = min(from + share, count + 1);
    int64_t own = 0;
    for (int64_t i = from; i < min(to, count); i++)
        own += places[i];
    int64_t sum = sums[threadIdx.x] = own;
    for (unsigned apart = 1; apart < SCAN_THREADS; apart *= 2) {
        __syncthreads();
        sum += threadIdx.x >= apart ? sums[threadIdx.x - apart] : 0;
        __syncthreads();
        sums[threadIdx.x] = sum;
    }
    for (int64_t i = from, place = sum - own; i < to; i++) {
        const int64_t size = i < count ? places[i] : 0;
        places[i] = place;
        place += size;
    }
    __syncthreads();
    for (int64_t i = threadIdx.x; i < chunks; i += SCAN_THREADS)
        chunk_sizes[i] = places[(i + 1) * segments_per_chunk] - places[i * segments_per_chunk];
}

/* Each thread gathers 16 aligned bytes of the result, so that PCIe gets whole packets. */
__global__ void deliver(const int64_t *places, unsigned segments, const uint8_t *buffers,
                        int64_t capacity, uint4 *host)
{
    const int64_t total = places[segments];
    for (int64_t word = blockIdx.x * blockDim.x + threadIdx.x; 16 * word < total;
         word += gridDim.x * blockDim.x) {
        unsigned segment = 0;
        for (unsigned step = 1U << (31 - __clz(segments)); step; step /= 2)
            if (segment + step < segments && places[segment + step] <= 16 * word)
                segment += step;
        int64_t start = places[segment], end = places[segment + 1];
        uint32_t parts[4] = {};
#pragma unroll
        for (unsigned i = 0; i < 16; i++) {
            const int64_t at = 16 * word + i;
            if (at == end && at < total) { /* no segment is empty */
                start = end;
                end = places[++segment + 1];
            }
            if (at < total)
                parts[i / 4] |= uint32_t{buffers[segment * capacity + at - start]} << i % 4 * 8;
        }
        host[word] = {parts[0], parts[1], parts[2], parts[3]};
    }
}

template <typename T>
void launch_encode(cudaStream_t stream, const encoding_t *encoding, const void *box, int64_t *sizes,
                   uint8_t *buffers)
{
    const unsigned blocks = (encoding->chunks * encoding->segments_per_chunk + WARPS - 1) / WARPS;
    encode<T><<<blocks, dim3(WARP, WARPS), 0, stream>>>(*encoding, static_cast<const T *>(box),
                                                        sizes, buffers);
}

cudaError_t encode_bitshuffle_lz4(cudaStream_t stream, const encoding_t *encoding, const void *box,
                                  void *scratch, void *host)
{
    constexpr unsigned DELIVERING_BLOCKS = 128, DELIVERING_THREADS = 256;
    const unsigned segments = encoding->chunks * encoding->segments_per_chunk;
    int64_t *places = static_cast<int64_t *>(scratch);
    uint8_t *buffers = reinterpret_cast<uint8_t *>(places + segments + 1);
    switch (encoding->element_size) {
    case 1:
        launch_encode<uint8_t>(stream, encoding, box, places, buffers);
        break;
    case 2:
        launch_encode<uint16_t>(stream, encoding, box, places, buffers);
        break;
    case 4:
        launch_encode<uint32_t>(stream, encoding, box, places, buffers);
        break;
    case 8:
        launch_encode<uint64_t>(stream, encoding, box, places, buffers);
        break;
    default:
        return cudaErrorInvalidValue;
    }
    if (const cudaError_t error = cudaGetLastError())
        return error;
    place_segments<<<1, SCAN_THREADS, 0, stream>>>(
        places, encoding->chunks, encoding->segments_per_chunk, static_cast<int64_t *>(host));
    if (const cudaError_t error = cudaGetLastError())
        return error;
    deliver<<<DELIVERING_BLOCKS, DELIVERING_THREADS, 0, stream>>>(
        places, segments, buffers, encoding->segment_capacity,
        reinterpret_cast<uint4 *>(static_cast<uint8_t *>(host) + encoding->bytes_offset));
    return cudaGetLastError();
}

} // namespace

cudaError_t cuda_encode(cudaStream_t stream, const encoding_t *encoding, const void *box,
                        void *scratch, void *host)
{
    switch (encoding->codec) {
    case DEVICE_CODEC_BITSHUFFLE_LZ4:
        return encode_bitshuffle_lz4(stream, encoding, box, scratch, host);
    case DEVICE_CODEC_SHUFFLE_DEFLATE:
    case DEVICE_CODEC_NONE:
        break;
    }
    return cudaErrorInvalidValue;
}
