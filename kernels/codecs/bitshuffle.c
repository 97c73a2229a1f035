#include "kernels/codecs/bitshuffle.h"

#include <stdbool.h>

/* Transposes the 8 by 8 bit matrix whose rows are the bytes of `bits`. */
static inline uint64_t transpose_bits(uint64_t bits)
{
    uint64_t moved = (bits ^ (bits >> 7)) & 0x00aa00aa00aa00aaU;
    bits ^= moved ^ (moved << 7);
    moved = (bits ^ (bits >> 14)) & 0x0000cccc0000ccccU;
    bits ^= moved ^ (moved << 14);
    moved = (bits ^ (bits >> 28)) & 0x00000000f0f0f0f0U;
    return bits ^ moved ^ (moved << 28);
}

static inline void transpose_eight(uint8_t *to, int64_t to_stride, const uint8_t *from,
                                   int64_t from_stride)
{
    uint64_t bits = 0;
    for (int i = 0; i < 8; i++)
        bits |= (uint64_t)from[i * from_stride] << (8 * i);
    bits = transpose_bits(bits);
    for (int i = 0; i < 8; i++)
        to[i * to_stride] = (uint8_t)(bits >> (8 * i));
}

static void shuffle_portable(uint8_t *planes, const uint8_t *elements, int64_t count, int64_t size)
{
    const int64_t plane = count / 8;
    for (int64_t byte = 0; byte < size; byte++)
        for (int64_t i = 0; i < plane; i++)
            transpose_eight(planes + byte * count + i, plane, elements + 8 * i * size + byte, size);
}

static void unshuffle_portable(uint8_t *elements, const uint8_t *planes, int64_t count,
                               int64_t size)
{
    const int64_t plane = count / 8;
    for (int64_t byte = 0; byte < size; byte++)
        for (int64_t i = 0; i < plane; i++)
            transpose_eight(elements + 8 * i * size + byte, size, planes + byte * count + i, plane);
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX2_INLINE __attribute__((target("avx2"), always_inline)) static inline

/* A tile is as many elements as one vector of a plane has bits. */
enum { TILE = 256, VECTOR = 32 };

AVX2_INLINE __m256i load(const uint8_t *from)
{
    return _mm256_loadu_si256((const __m256i *)from);
}

AVX2_INLINE void store(uint8_t *to, __m256i value)
{
    _mm256_storeu_si256((__m256i *)to, value);
}

/* Transposes bits across eight vectors, one distance at a time. */
AVX2_INLINE void exchange_bits(__m256i row[8], int distance, char mask)
{
    for (int i = 0; i < 8; i++) {
        if (i & distance)
            continue;
        const __m256i differ =
            _mm256_xor_si256(_mm256_srli_epi16(row[i], distance), row[i + distance]);
        const __m256i moved = _mm256_and_si256(differ, _mm256_set1_epi8(mask));
        row[i + distance] = _mm256_xor_si256(row[i + distance], moved);
        row[i] = _mm256_xor_si256(row[i], _mm256_slli_epi16(moved, distance));
    }
}

/* Stores byte j of row k at to[j * rows + k], for 1, 2, 4 or 8 rows. Zipping each row with the one
 * half the rows further on, log2(rows) times, does that within each half of the vectors. */
AVX2_INLINE void store_interleaved(uint8_t *to, __m256i row[8], int64_t rows)
{
    for (int64_t round = 1; round < rows; round *= 2) {
        __m256i zipped[8];
        for (int64_t i = 0; i < rows / 2; i++) {
            zipped[2 * i] = _mm256_unpacklo_epi8(row[i], row[i + rows / 2]);
            zipped[2 * i + 1] = _mm256_unpackhi_epi8(row[i], row[i + rows / 2]);
        }
        for (int64_t i = 0; i < rows; i++)
            row[i] = zipped[i];
    }
    if (rows == 1)
        store(to, row[0]);
    for (int64_t i = 0; i + 1 < rows; i += 2) {
        store(to + 16 * i, _mm256_permute2x128_si256(row[i], row[i + 1], 0x20));
        store(to + 16 * (i + rows), _mm256_permute2x128_si256(row[i], row[i + 1], 0x31));
    }
}

/* The inverse of store_interleaved: four rounds of zipping undo any number of rows. */
AVX2_INLINE void load_separated(__m256i row[8], const uint8_t *from, int64_t rows)
{
    for (int64_t i = 0; i < rows; i++)
        row[i] = _mm256_loadu2_m128i((const __m128i *)(from + 16 * (i + rows)),
                                     (const __m128i *)(from + 16 * i));
    for (int round = 0; rows > 1 && round < 4; round++) {
        __m256i zipped[8];
        for (int64_t i = 0; i < rows / 2; i++) {
            zipped[2 * i] = _mm256_unpacklo_epi8(row[i], row[i + rows / 2]);
            zipped[2 * i + 1] = _mm256_unpackhi_epi8(row[i], row[i + rows / 2]);
        }
        for (int64_t i = 0; i < rows; i++)
            row[i] = zipped[i];
    }
}

AVX2_INLINE void unshuffle_tile(uint8_t *elements, const uint8_t *planes, int64_t plane,
                                int64_t size)
{
    _Alignas(VECTOR) uint8_t bytes[8][TILE];
    __m256i row[8];
    for (int64_t byte = 0; byte < size; byte++) {
        uint8_t *const to = size == 1 ? elements : bytes[byte];
        __m256i any = _mm256_setzero_si256();
        for (int bit = 0; bit < 8; bit++) {
            row[bit] = load(planes + (8 * byte + bit) * plane);
            any = _mm256_or_si256(any, row[bit]);
        }
        /* The high bytes of photon counts are mostly zero. */
        if (byte > 0 && _mm256_testz_si256(any, any)) {
            for (int i = 0; i < TILE; i += VECTOR)
                store(to + i, any);
            continue;
        }
        exchange_bits(row, 1, 0x55);
        exchange_bits(row, 2, 0x33);
        exchange_bits(row, 4, 0x0f);
        store_interleaved(to, row, 8);
    }
    for (int64_t i = 0; size > 1 && i < TILE; i += VECTOR) {
        for (int64_t byte = 0; byte < size; byte++)
            row[byte] = load(bytes[byte] + i);
        store_interleaved(elements + i * size, row, size);
    }
}

AVX2_INLINE void shuffle_tile(uint8_t *planes, const uint8_t *elements, int64_t plane, int64_t size)
{
    _Alignas(VECTOR) uint8_t bytes[8][TILE];
    __m256i row[8];
    for (int64_t i = 0; size > 1 && i < TILE; i += VECTOR) {
        load_separated(row, elements + i * size, size);
        for (int64_t byte = 0; byte < size; byte++)
            store(bytes[byte] + i, row[byte]);
    }
    for (int64_t byte = 0; byte < size; byte++) {
        load_separated(row, size == 1 ? elements : bytes[byte], 8);
        exchange_bits(row, 1, 0x55);
        exchange_bits(row, 2, 0x33);
        exchange_bits(row, 4, 0x0f);
        for (int bit = 0; bit < 8; bit++)
            store(planes + (8 * byte + bit) * plane, row[bit]);
    }
}

/* The last tile is moved back to end with the block; doing some elements twice is harmless. */
AVX2_INLINE void each_tile(uint8_t *to, const uint8_t *from, int64_t count, int64_t size, bool undo)
{
    for (int64_t next = 0; next < count; next += TILE) {
        const int64_t first = next + TILE > count ? count - TILE : next;
        if (undo)
            unshuffle_tile(to + first * size, from + first / 8, count / 8, size);
        else
            shuffle_tile(to + first / 8, from + first * size, count / 8, size);
    }
}

AVX2 static void transpose_avx2(uint8_t *to, const uint8_t *from, int64_t count, int64_t size,
                                bool undo)
{
    if (size == 1)
        each_tile(to, from, count, 1, undo);
    else if (size == 2)
        each_tile(to, from, count, 2, undo);
    else if (size == 4)
        each_tile(to, from, count, 4, undo);
    else
        each_tile(to, from, count, 8, undo);
}

static bool suits_avx2(int64_t count, int64_t size)
{
    return count >= TILE && (size == 1 || size == 2 || size == 4 || size == 8) &&
           __builtin_cpu_supports("avx2");
}
#endif

void bitshuffle_block(void *planes, const void *elements, int64_t count, int64_t size)
{
#ifdef __x86_64__
    if (suits_avx2(count, size)) {
        transpose_avx2(planes, elements, count, size, false);
        return;
    }
#endif
    shuffle_portable(planes, elements, count, size);
}

void bitunshuffle_block(void *elements, const void *planes, int64_t count, int64_t size)
{
#ifdef __x86_64__
    if (suits_avx2(count, size)) {
        transpose_avx2(elements, planes, count, size, true);
        return;
    }
#endif
    unshuffle_portable(elements, planes, count, size);
}
