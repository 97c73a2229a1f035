/* Defines the loops of one type, as `loops_<T>`. loops_of_all_types.h includes this once per type,
 * with T and U as ops.h describes them, and OPS(X) listing the type's operations. */

#define DEFINE_OP(op, ...) DEFINE_LOOP(OF_TYPE(loop_##op), T, T, __VA_ARGS__)
#define DEFINE_COMPARISON(op, ...) DEFINE_LOOP(OF_TYPE(loop_##op), u8, T, __VA_ARGS__)
OPS(DEFINE_OP)
COMPARISONS(DEFINE_COMPARISON)
DEFINE_LOOP(OF_TYPE(loop_where), T, u8, a ? b : c)
DEFINE_LOOP(OF_TYPE(add_to_int32), i32, i32, a + (i32)b)

#define DEFINE_CAST(dtype, Result, least, most)                            \
    static inline Result OF_TYPE(as_##Result)(T a)                         \
    {                                                                      \
        typedef Result R;                                                  \
        const R LEAST = least, MOST = most;                                \
        return IS_FLOAT(T) && !IS_FLOAT(R) ? SATURATED(AS_WRITTEN) : (R)a; \
    }                                                                      \
    DEFINE_LOOP(OF_TYPE(loop_as_##Result), Result, T, OF_TYPE(as_##Result)(a))
CAST_RESULTS(DEFINE_CAST)
DEFINE_LOOP(OF_TYPE(loop_as_half), u16, T, half_from_double((f64)a))

#include "kernels/cpu/loops_of_moves.h"

#define DEFINE_SCATTER(name, ...)                                                           \
    static void OF_TYPE(name)(int64_t count, void *out, int64_t stride, const int64_t *bin, \
                              int64_t bin_stride, const void *value)                        \
    {                                                                                       \
        for (int64_t i = 0; i < count; i++) {                                               \
            if (bin[i] < 0)                                                                 \
                continue;                                                                   \
            T *const total = (T *)out + i * stride + bin[i] * bin_stride;                   \
            const T a = *total, b = ((const T *)value)[i];                                  \
            *total = (T)(__VA_ARGS__);                                                      \
        }                                                                                   \
    }
DEFINE_SCATTER(scatter_add, (U)a + (U)b)
DEFINE_SCATTER(scatter_minimum, a < b ? a : b)
DEFINE_SCATTER(scatter_maximum, a > b ? a : b)

static double OF_TYPE(sparse_dot)(int64_t count, const double *weight, const int64_t *column,
                                  const void *in, int64_t stride)
{
    double total = 0;
    for (int64_t j = 0; j < count; j++)
        total += weight[j] * (double)((const T *)in)[column[j] * stride];
    return total;
}

static void OF_TYPE(unpack)(int64_t count, double *out, const u8 *missing, const void *in,
                            packing_t packing)
{
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++)
    {
        const double value = (double)((const T *)in)[i] * packing.scale + packing.offset;
        out[i] = missing[i] ? packing.fill : value;
    }
}

#define LIST_OP(op, ...) [op] = OF_TYPE(loop_##op),
#define LIST_CAST(dtype, Result, least, most) [dtype] = OF_TYPE(loop_as_##Result),
static const loops_t OF_TYPE(loops) = {
    .op = {[OP_WHERE] = OF_TYPE(loop_where), OPS(LIST_OP) COMPARISONS(LIST_OP)},
    .cast = {[DTYPE_BOOL] = OF_TYPE(loop_as_u8),
             [DTYPE_FLOAT16] = OF_TYPE(loop_as_half),
             CAST_RESULTS(LIST_CAST)},
    .move = OF_TYPE(move),
    .gather = OF_TYPE(gather),
    .scatter = {[OP_ADD] = OF_TYPE(scatter_add),
                [OP_MINIMUM] = OF_TYPE(scatter_minimum),
                [OP_MAXIMUM] = OF_TYPE(scatter_maximum)},
    .sparse_dot = OF_TYPE(sparse_dot),
    .unpack = OF_TYPE(unpack),
    .count_up = count_up,
    .add_to_int32 = OF_TYPE(add_to_int32),
    .two_sum_error = two_sum_error,
    .scale_masked = scale_masked,
    .raise_exponent = raise_exponent,
    .add_digits = add_digits,
    .raise_magnitude = raise_magnitude,
    .take_exponents = take_exponents,
#ifdef __AVX2__
    .add_digits_of_singles = add_digits_of_singles,
#endif
};

#undef T
#undef U
#undef OPS
