/* Faster loops for the floating sum of float32 numbers or of their squares, which give the same
 * accumulators as those of loops_of_digits.h. loops_of_all_types.h includes this after that. */

static inline i64 bits_of_term(f32 single, bool squared)
{
    const f64 real = single;
    return (i64)f64_to_bits(squared ? real * real : real);
}

/* The exponent rises with the magnitude, whose bits order as integers do, with NaN on top. */
#define T i32
DEFINE_LOOP(raise_magnitude, i32, i32, a > (b & INT32_MAX) ? a : b & INT32_MAX)
#undef T

static void take_exponents(int64_t count, i32 *magnitudes, bool squared)
{
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++)
    {
        const u64 bits = (u64)bits_of_term(f32_from_bits((u32)magnitudes[i]), squared);
        magnitudes[i] = (i32)(bits >> 52 & 0x7ff);
    }
}

#ifdef __AVX2__
static void add_digits_of_point(int64_t i, const singles_t *singles, const digits_t *digits,
                                bool skips_finite)
{
    for (int64_t row = 0; row < singles->rows; row++) {
        const f32 single = singles->values[row * singles->pitch + i];
        if (skips_finite && isfinite(single))
            continue;
        for (int k = 0; k < USUAL_DIGITS; k++)
            digits->total[k][i] += sum_digit(bits_of_term(single, singles->squared),
                                             digits->position[k][i], digits->width);
    }
}

/* For LANES points: how many digits, from the one at `top` down, the bits of any term reach. */
static inline int count_used_digits(int64_t i, const singles_t *singles, __m128i top, __m128i width)
{
    const __m128i ones = _mm_set1_epi32(-1);
    __m128i least = ones; /* magnitude, doubled and less one, so that zero wraps round to the top */
#pragma GCC unroll 4
    for (int64_t row = 0; row < singles->rows; row++) {
        const __m128i bits =
            _mm_loadu_si128((const __m128i *)(singles->values + row * singles->pitch + i));
        least = _mm_min_epu32(least, _mm_add_epi32(_mm_add_epi32(bits, bits), ones));
    }
    /* The last bit of a float32 with the exponent field e is worth at least 2^(e - 150). */
    __m128i last_bit = _mm_sub_epi32(_mm_srli_epi32(least, 24), _mm_set1_epi32(150));
    if (singles->squared)
        last_bit = _mm_add_epi32(last_bit, last_bit);
    const __m128i below_top = _mm_sub_epi32(top, _mm_add_epi32(last_bit, _mm_set1_epi32(1074)));
    if (_mm_movemask_epi8(_mm_cmpgt_epi32(below_top, width)))
        return 3;
    return _mm_movemask_epi8(_mm_cmpgt_epi32(below_top, _mm_setzero_si128())) ? 2 : 1;
}

/* The sums of the top `used` digits of LANES points, in floating-point arithmetic that is all
 * exact. `scale` makes the top digit a term's whole part. Fast2Sum with a large bias splits a digit
 * into a multiple of 2^32 and the rest, whose sums lie as integers in two significands. */
__attribute__((always_inline)) static inline void
sum_top_digits(int64_t i, const singles_t *singles, __m256d scale, __m256d radix, bool squared,
               int used, __m256i sum[USUAL_DIGITS])
{
    const __m256d high_bias = _mm256_set1_pd(0x1.8p84), low_bias = _mm256_set1_pd(0x1.8p52);
    __m256d high[] = {high_bias, high_bias, high_bias}, low[] = {low_bias, low_bias, low_bias};
#pragma GCC unroll 4
    for (int64_t row = 0; row < singles->rows; row++) {
        const __m256d real =
            _mm256_cvtps_pd(_mm_loadu_ps(singles->values + row * singles->pitch + i));
        __m256d rest = squared ? real * scale * real : real * scale;
#pragma GCC unroll 3
        for (int k = 0; k < used; k++) {
            const bool is_whole = k == used - 1 && used < USUAL_DIGITS;
            const __m256d digit =
                is_whole ? rest : _mm256_round_pd(rest, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
            const __m256d raised = high[k] + digit;
            low[k] += digit - (raised - high[k]);
            high[k] = raised;
            rest = (rest - digit) * radix;
        }
    }
#pragma GCC unroll 3
    for (int k = 0; k < USUAL_DIGITS; k++)
        sum[k] = (__m256i)(((lanes_t)high[k] << 32) + ((lanes_t)low[k] - (lanes_t)low_bias));
}

__attribute__((always_inline)) static inline void
add_digits_of_lanes(int64_t i, const singles_t *singles, const digits_t *digits, bool squared)
{
    const __m128i width = _mm_set1_epi32((int)digits->width);
    __m128i position[USUAL_DIGITS];
    for (int k = 0; k < USUAL_DIGITS; k++)
        position[k] = _mm_loadu_si128((const __m128i *)(digits->position[k] + i));
    const __m128i top = _mm_max_epi32(_mm_max_epi32(position[0], position[1]), position[2]);
    /* 2^(1074 - top). The bounds only bind where all terms are zero, or one is not finite. */
    __m128i exponent = _mm_sub_epi32(_mm_set1_epi32(1023 + 1074), top);
    exponent = _mm_max_epi32(_mm_min_epi32(exponent, _mm_set1_epi32(2046)), _mm_setzero_si128());
    const __m256d scale = (__m256d)_mm256_slli_epi64(_mm256_cvtepi32_epi64(exponent), 52);
    const __m256d radix = _mm256_set1_pd(f64_from_bits((u64)(1023 + digits->width) << 52));

    __m256i sum[USUAL_DIGITS];
    const int used = count_used_digits(i, singles, top, width);
    if (used == 1)
        sum_top_digits(i, singles, scale, radix, squared, 1, sum);
    else if (used == 2)
        sum_top_digits(i, singles, scale, radix, squared, 2, sum);
    else
        sum_top_digits(i, singles, scale, radix, squared, 3, sum);

    /* Which accumulator has which digit differs from point to point. */
    const __m128i is_finite = _mm_cmplt_epi32(top, _mm_set1_epi32(SUM_NOT_FINITE));
#pragma GCC unroll 3
    for (int k = 0; k < USUAL_DIGITS; k++) {
        const __m128i depth = _mm_sub_epi32(top, position[k]);
        const __m256i is_first = _mm256_cvtepi32_epi64(_mm_cmpeq_epi32(top, position[k]));
        const __m256i is_second = _mm256_cvtepi32_epi64(_mm_cmpeq_epi32(depth, width));
        const __m256i own =
            _mm256_blendv_epi8(_mm256_blendv_epi8(sum[2], sum[1], is_second), sum[0], is_first);
        *(lanes_t *)(digits->total[k] + i) += (lanes_t)(own & _mm256_cvtepi32_epi64(is_finite));
    }
    for (int lane = 0; _mm_movemask_epi8(is_finite) != 0xffff && lane < LANES; lane++)
        if (digits->position[0][i + lane] >= SUM_NOT_FINITE)
            add_digits_of_point(i + lane, singles, digits, true);
}

static void add_digits_of_singles(int64_t count, singles_t singles, digits_t digits)
{
    enum { SINGLES_A_LINE = 16 };
    const int64_t done = count / LANES * LANES;
    for (int64_t i = 0; i < done; i += LANES) {
        /* Memory is idle meanwhile, and its own prefetcher does not follow so many short rows. */
        for (int64_t row = 0; i % SINGLES_A_LINE == 0 && row < singles.rows; row++)
            __builtin_prefetch((const f32 *)singles.sources[row] + count + i, 0, 2);
        if (singles.squared)
            add_digits_of_lanes(i, &singles, &digits, true);
        else
            add_digits_of_lanes(i, &singles, &digits, false);
    }
    for (int64_t i = done; i < count; i++)
        add_digits_of_point(i, &singles, &digits, false);
}
#endif
