/* The loops that the interpreter strings together: each applies one operation to a short vector. */
#pragma once

#include "kernels/ir/kernel.h"

/* `out` may be one of the inputs if their elements have one size. Unused inputs repeat `a`. */
typedef void (*loop_t)(int64_t count, void *out, const void *a, const void *b, const void *c);

/* Strides are in elements. */
typedef void (*move_t)(int64_t count, void *out, int64_t out_stride, const void *in,
                       int64_t in_stride);
/* out[i] = in[i * stride + offset[i]] */
typedef void (*gather_t)(int64_t count, void *out, const void *in, int64_t stride,
                         const int64_t *offset);
/* Folds value[i] into out[i * stride + bin[i] * bin_stride], unless bin[i] is negative. */
typedef void (*scatter_t)(int64_t count, void *out, int64_t stride, const int64_t *bin,
                          int64_t bin_stride, const void *value);
/* The sum of weight[j] * in[column[j] * stride], in order. */
typedef double (*sparse_dot_t)(int64_t count, const double *weight, const int64_t *column,
                               const void *in, int64_t stride);

/* out[i] = missing[i] ? fill : in[i] * scale + offset, in float64: all of CF's unpacking. */
typedef struct {
    double scale, offset, fill;
} packing_t;
typedef void (*unpack_t)(int64_t count, double *out, const uint8_t *missing, const void *in,
                         packing_t packing);

enum { USUAL_DIGITS = 3, MOST_DIGITS = 4 };

/* For each of a few digits: its position for each point, and the sums that it is added to. */
typedef struct {
    int count;
    int64_t width;
    const int32_t *position[MOST_DIGITS];
    int64_t *total[MOST_DIGITS];
} digits_t;

/* Several terms for each point, a row at a time: float32 numbers, or their squares in float64. */
typedef struct {
    const float *values;
    int64_t rows, pitch; /* the second in elements */
    bool squared;
    const void *const *sources; /* of the rows; the next vector's terms usually follow there */
} singles_t;

typedef struct {
    loop_t op[OP_COUNT];
    loop_t cast[DTYPE_COUNT]; /* by the result's type */
    move_t move;
    gather_t gather;
    scatter_t scatter[OP_COUNT];
    sparse_dot_t sparse_dot;
    unpack_t unpack;

    void (*count_up)(int64_t count, int64_t *out, int64_t first, int64_t step);

    /* For folds. The first two take the int32 `a` and the terms `b`. */
    loop_t add_to_int32;   /* of integers of up to 16 bits */
    loop_t raise_exponent; /* of int64: the larger of `a` and the exponent in the bits `b` */
    void (*add_digits)(int64_t count, const int64_t *bits, const digits_t *digits); /* of int64 */

    /* The same for float32 terms. The first keeps the bits of the largest magnitude, and the second
     * turns those into the exponent of the float64 term. The third takes all of a sum's
     * USUAL_DIGITS digits; only the AVX2 set has it. */
    loop_t raise_magnitude;
    void (*take_exponents)(int64_t count, int32_t *magnitudes, bool squared);
    void (*add_digits_of_singles)(int64_t count, singles_t singles, digits_t digits);

    /* For adding up the digits at the end. */
    loop_t two_sum_error; /* of float64: the rounding error of c = a + b */
    loop_t scale_masked;  /* OP_SCALE of the int64 a & b, by the float64 c */
} loops_t;

/* By the type of the operands, or for OP_COMPLEX of the result. Both sets give the same bits. */
extern const loops_t *const loops_portable[DTYPE_COUNT];
extern const loops_t *const loops_avx2[DTYPE_COUNT];

/* The best set for this processor; H5MILL_PORTABLE=1 asks for the portable one. */
const loops_t *const *loops_choose(void);
