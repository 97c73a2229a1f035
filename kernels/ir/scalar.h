/* Scalar functions that operations call. This text is compiled both as C for the CPU back end and
 * by NVRTC in front of every generated kernel, so it keeps to what the two have in common. */
#ifndef H5MILL_SCALAR_H
#define H5MILL_SCALAR_H

#ifdef __CUDACC_RTC__
#define SCALAR static __device__ __forceinline__
typedef long long i64;
typedef unsigned long long u64;
#else
#include <stdint.h>
#include <string.h>
#include <tgmath.h>
#define SCALAR static inline
typedef int64_t i64;
typedef uint64_t u64;
#endif

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef float f32;
typedef double f64;

/* Aligned on the GPU, so that both parts move in one instruction. */
#ifdef __CUDACC_RTC__
#define PAIR_ALIGNMENT(bytes) __align__(bytes)
#else
#define PAIR_ALIGNMENT(bytes)
#endif
typedef struct PAIR_ALIGNMENT(8) {
    f32 real, imag;
} c64;
typedef struct PAIR_ALIGNMENT(16) {
    f64 real, imag;
} c128;

#define DEFINE_BITCAST(name, To, From)      \
    SCALAR To name(From value)              \
    {                                       \
        To bits;                            \
        memcpy(&bits, &value, sizeof bits); \
        return bits;                        \
    }
DEFINE_BITCAST(f32_from_bits, f32, u32)
DEFINE_BITCAST(f64_from_bits, f64, u64)
DEFINE_BITCAST(f32_to_bits, u32, f32)
DEFINE_BITCAST(f64_to_bits, u64, f64)

SCALAR f32 half_to_float(u16 half)
{
    const u32 sign = (u32)(half & 0x8000) << 16, rest = half & 0x7fffU;
    if (rest < 0x400)
        return f32_from_bits(sign | f32_to_bits((f32)rest * 5.9604644775390625e-8F));
    return f32_from_bits(sign | ((rest << 13) + (rest < 0x7c00 ? 0x38000000U : 0x70000000U)));
}

/* Rounds once, to nearest even. */
SCALAR u16 half_from_double(f64 value)
{
    const u64 sign = f64_to_bits(value) >> 48 & 0x8000;
    const f64 size = fabs(value);
    if (!(size < 65520))
        return (u16)(sign | (size != size ? 0x7e00 : 0x7c00));
    if (size < 6.103515625e-5)
        return (u16)(sign | (u32)rint(size * 16777216));
    const u64 bits = f64_to_bits(size) - ((u64)(1023 - 15) << 52);
    return (u16)(sign | (bits + ((u64)1 << 41) - 1 + (bits >> 42 & 1)) >> 42);
}

SCALAR u64 integer_power(u64 base, u64 exponent)
{
    u64 result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            result *= base;
    return result;
}

/* Whether b adds nothing to a hypotenuse. CUDA's hypot may be an ulp too large, which turns the
 * largest double into infinity. */
SCALAR int dwarfs(f64 a, f64 b)
{
    return fabs(a) > fabs(b) * 1e9;
}

/* Python's // and %: the remainder takes the sign of the divisor, and the quotient is the whole
 * number that goes with that remainder. */
#define DEFINE_FLOORED(quotient_name, remainder_name, T)                           \
    SCALAR T remainder_name(T a, T b)                                              \
    {                                                                              \
        const T rest = fmod(a, b);                                                 \
        if (rest == 0)                                                             \
            return copysign((T)0, b);                                              \
        return (rest < 0) != (b < 0) ? rest + b : rest;                            \
    }                                                                              \
    SCALAR T quotient_name(T a, T b)                                               \
    {                                                                              \
        if (b == 0)                                                                \
            return a / b;                                                          \
        const T rest = fmod(a, b);                                                 \
        const T nearly = (a - rest) / b - (T)(rest != 0 && (rest < 0) != (b < 0)); \
        if (nearly == 0)                                                           \
            return copysign((T)0, a / b);                                          \
        const T whole = floor(nearly);                                             \
        return nearly - whole > (T)0.5 ? whole + 1 : whole;                        \
    }
DEFINE_FLOORED(floor_divide32, remainder32, f32)
DEFINE_FLOORED(floor_divide64, remainder64, f64)

/* In three steps, because the power itself need not be a finite double. */
SCALAR f64 scale_by_power_of_two(f64 value, i32 power)
{
    const i32 bounded = power < -3000 ? -3000 : power > 3000 ? 3000 : power, third = bounded / 3;
    const f64 step = f64_from_bits((u64)(1023 + third) << 52);
    return value * step * step * f64_from_bits((u64)(1023 + bounded - 2 * third) << 52);
}

SCALAR u64 all_if_below_64(u64 number)
{
    return 0 - (((number >> 6) - 1) >> 63);
}

/* Positions from here on ask sum_digit to count infinities instead. */
enum { SUM_NOT_FINITE = 1 << 20 };

/* Reads the double with these bits as a whole multiple of 2^-1074, and gives the `width` bits of
 * its magnitude from bit `position` up, with its sign. At position SUM_NOT_FINITE the digit is 1
 * for +inf and NaN, and one position further for -inf and NaN. */
#ifndef __CUDACC_RTC__ /* fused_kernel.h has the GPU's */
SCALAR i64 sum_digit(i64 bits, i64 position, i64 width)
{
    /* Masks instead of branches, so that the CPU's loop vectorises. */
    const u64 hidden = (u64)1 << 52, exponent = (u64)bits >> 52 & 0x7ff, negative = (u64)bits >> 63;
    const u64 fraction = (u64)bits & (hidden - 1), normal = (exponent + 0x7ff) >> 11;
    const u64 significand = fraction | normal << 52;
    const u64 up = exponent - normal - (u64)position, down = 0 - up;
    const u64 moved = (significand << (up & 63) & all_if_below_64(up)) |
                      (significand >> (down & 63) & all_if_below_64(down));
    const u64 digit = moved << (64 - (u64)width) >> (64 - (u64)width);
    const u64 which = (u64)position - SUM_NOT_FINITE, is_nan = (fraction + hidden - 1) >> 52;
    const u64 counted =
        (exponent + 1) >> 11 & (is_nan | (which ^ negative ^ 1)) & all_if_below_64(which);
    return (i64)(((digit ^ (0 - negative)) + negative) | counted);
}
#endif

#endif
