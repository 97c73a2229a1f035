/* Three steps: a codec's kernels compress each segment into a buffer of its own; one block of
 * threads adds up the sizes; and a few write the finished bytes straight into pinned memory. How
 * many bytes there are is known only on the device, so a copy issued by the host could not be that
 * short. */
#include "kernels/cuda/codecs.h"
#include "kernels/cuda/encode.cuh"

namespace
{

constexpr unsigned SCAN_THREADS = 1024, DELIVERING_BLOCKS = 128, DELIVERING_THREADS = 256;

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

cudaError_t encode_segments(cudaStream_t stream, const encoding_t &encoding, const void *box,
                            const EncodingScratch &scratch)
{
    switch (encoding.codec) {
    case DEVICE_CODEC_BITSHUFFLE_LZ4:
        return encode_bitshuffle_lz4(stream, encoding, box, scratch);
    case DEVICE_CODEC_SHUFFLE_DEFLATE:
        return encode_shuffle_deflate(stream, encoding, box, scratch);
    default:
        return cudaErrorInvalidValue;
    }
}

} // namespace

cudaError_t cuda_encode(cudaStream_t stream, const encoding_t *encoding, const void *box,
                        void *scratch, void *host)
{
    const EncodingScratch parts(*encoding, static_cast<uint8_t *>(scratch));
    if (const cudaError_t error = encode_segments(stream, *encoding, box, parts))
        return error;
    place_segments<<<1, SCAN_THREADS, 0, stream>>>(
        parts.sizes, encoding->chunks, encoding->segments_per_chunk, static_cast<int64_t *>(host));
    if (const cudaError_t error = cudaGetLastError())
        return error;
    deliver<<<DELIVERING_BLOCKS, DELIVERING_THREADS, 0, stream>>>(
        parts.sizes, encoding->chunks * encoding->segments_per_chunk, parts.buffers,
        encoding->segment_capacity,
        reinterpret_cast<uint4 *>(static_cast<uint8_t *>(host) + encoding->bytes_offset));
    return cudaGetLastError();
}
