/* The loops of a floating sum. loops_of_all_types.h includes this. */

#define T f64
DEFINE_LOOP(two_sum_error, f64, f64, (a - (c - (c - a))) + (b - (c - a)))
#undef T

/* (f64)whole, in operations that AVX2 has: each half is put into the significand of a power of two,
 * which is then taken off. */
static inline f64 real_of_int64(i64 whole)
{
    const f64 high = f64_from_bits(((u64)whole >> 32) ^ 0x4530000080000000);
    const f64 low = f64_from_bits(((u64)whole & UINT32_MAX) | 0x4330000000000000);
    return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

#define T i64
DEFINE_LOOP(raise_exponent, i32, i32,
            a > (i32)((u64)b >> 52 & 0x7ff) ? a : (i32)((u64)b >> 52 & 0x7ff))
DEFINE_LOOP(scale_masked, f64, i64,
            scale_by_power_of_two(real_of_int64(a &b), (i32)f64_from_bits((u64)c)))
#undef T

#ifdef __AVX2__
#include <immintrin.h>

enum { LANES = 4 };
typedef u64 lanes_t __attribute__((vector_size(LANES * sizeof(u64)), aligned(1), may_alias));

/* sum_digit for a multiple of LANES numbers, each taken apart once for all its digits. What is not
 * finite adds nothing, its positions being out of reach; the result says whether there is any. */
static inline bool add_finite_digits(int64_t count, const i64 *bits, digits_t digits, int used)
{
    const u64 hidden = (u64)1 << 52, mask = ~(u64)0 >> (64 - digits.width);
    lanes_t seen = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        const lanes_t term = *(const lanes_t *)(bits + i), exponent = term >> 52 & 0x7ff;
        const lanes_t normal = (exponent + 0x7ff) >> 11, negative = 0 - (term >> 63);
        const lanes_t significand = (term & (hidden - 1)) | normal << 52, base = exponent - normal;
        seen |= exponent + 1;
        for (int k = 0; k < used; k++) {
            const lanes_t position = (lanes_t)_mm256_cvtepi32_epi64(
                _mm_loadu_si128((const __m128i *)(digits.position[k] + i)));
            /* These shifts give 0 for any amount from 64 on, which C cannot say. */
            const __m256i up = _mm256_sllv_epi64((__m256i)significand, (__m256i)(base - position));
            const __m256i down =
                _mm256_srlv_epi64((__m256i)significand, (__m256i)(position - base));
            const lanes_t digit = (lanes_t)(up | down) & mask;
            *(lanes_t *)(digits.total[k] + i) += (digit ^ negative) - negative;
        }
    }
    u64 any = 0;
    for (int lane = 0; lane < LANES; lane++)
        any |= seen[lane];
    return any >> 11;
}
#endif

static void add_digits(int64_t count, const i64 *bits, const digits_t *digits)
{
    int64_t done = 0;
#ifdef __AVX2__
    done = count / LANES * LANES;
    const bool has_others = digits->count == USUAL_DIGITS
                                ? add_finite_digits(done, bits, *digits, USUAL_DIGITS)
                                : add_finite_digits(done, bits, *digits, digits->count);
    for (int64_t i = 0; has_others && i < done; i++)
        for (int k = 0; (bits[i] >> 52 & 0x7ff) == 0x7ff && k < digits->count; k++)
            digits->total[k][i] += sum_digit(bits[i], digits->position[k][i], digits->width);
#endif
    for (int k = 0; k < digits->count; k++)
        for (int64_t i = done; i < count; i++)
            digits->total[k][i] += sum_digit(bits[i], digits->position[k][i], digits->width);
}
