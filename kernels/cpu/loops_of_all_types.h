/* Defines one set of loops under the name LOOP_SET, for the instruction set of the file that
 * includes it. */

#include "kernels/cpu/loops.h"
#include "kernels/ir/scalar.h"

#define JOIN_EXPANDED(a, b) a##_##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define OF_TYPE(name) JOIN(name, T)
#define AS_WRITTEN(...) (__VA_ARGS__)
#define IS_FLOAT(type) ((type)0.5 != 0)
#define SIGNED_OPS(X) OPS_OF_INTEGERS(X) OPS_OF_SIGNED(X)
#define UNSIGNED_OPS(X) OPS_OF_INTEGERS(X) OPS_OF_UNSIGNED(X)

#define CAST_RESULTS(X)                       \
    X(DTYPE_INT8, i8, INT8_MIN, INT8_MAX)     \
    X(DTYPE_INT16, i16, INT16_MIN, INT16_MAX) \
    X(DTYPE_INT32, i32, INT32_MIN, INT32_MAX) \
    X(DTYPE_INT64, i64, INT64_MIN, INT64_MAX) \
    X(DTYPE_UINT8, u8, 0, UINT8_MAX)          \
    X(DTYPE_UINT16, u16, 0, UINT16_MAX)       \
    X(DTYPE_UINT32, u32, 0, UINT32_MAX)       \
    X(DTYPE_UINT64, u64, 0, UINT64_MAX)       \
    X(DTYPE_FLOAT32, f32, 0, 0)               \
    X(DTYPE_FLOAT64, f64, 0, 0)

#define DEFINE_LOOP(name, Result, First, ...)                                      \
    static void name(int64_t count, void *out, const void *in_a, const void *in_b, \
                     const void *in_c)                                             \
    {                                                                              \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++)                    \
        {                                                                          \
            const First a = ((const First *)in_a)[i];                              \
            const T b = ((const T *)in_b)[i], c = ((const T *)in_c)[i];            \
            (void)b, (void)c;                                                      \
            ((Result *)out)[i] = (Result)(__VA_ARGS__);                            \
        }                                                                          \
    }

static void count_up(int64_t count, int64_t *out, int64_t first, int64_t step)
{
    for (int64_t i = 0; i < count; i++)
        out[i] = first + i * step;
}

#include "kernels/cpu/loops_of_digits.h"
#include "kernels/cpu/loops_of_singles.h"

#define T i8
#define U u32
#define OPS(X) SIGNED_OPS(X)
#include "kernels/cpu/loops_of_type.h"

#define T i16
#define U u32
#define OPS(X) SIGNED_OPS(X)
#include "kernels/cpu/loops_of_type.h"

#define T i32
#define U u32
#define OPS(X) SIGNED_OPS(X)
#include "kernels/cpu/loops_of_type.h"

#define T i64
#define U u64
#define OPS(X) SIGNED_OPS(X) OPS_OF_INT64(X)
#include "kernels/cpu/loops_of_type.h"

#define T u8
#define U u32
#define OPS(X) UNSIGNED_OPS(X)
#include "kernels/cpu/loops_of_type.h"

#define T u16
#define U u32
#define OPS(X) UNSIGNED_OPS(X)
#include "kernels/cpu/loops_of_type.h"

#define T u32
#define U u32
#define OPS(X) UNSIGNED_OPS(X)
#include "kernels/cpu/loops_of_type.h"

#define T u64
#define U u64
#define OPS(X) UNSIGNED_OPS(X)
#include "kernels/cpu/loops_of_type.h"

#define T f32
#define U f32
#define OPS(X) OPS_OF_FLOATS(X)
#include "kernels/cpu/loops_of_type.h"

#define T f64
#define U f64
#define OPS(X) OPS_OF_FLOATS(X) OPS_OF_FLOAT64(X)
#include "kernels/cpu/loops_of_type.h"

#define DEFINE_PART(part)                                                                        \
    static void OF_TYPE(loop_##part)(int64_t count, void *out, const void *pairs, const void *b, \
                                     const void *c)                                              \
    {                                                                                            \
        (void)b, (void)c;                                                                        \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++)                                  \
        {                                                                                        \
            ((PART *)out)[i] = ((const T *)pairs)[i].part;                                       \
        }                                                                                        \
    }

#define T c64
#define PART f32
#include "kernels/cpu/loops_of_complex.h"

#define T c128
#define PART f64
#include "kernels/cpu/loops_of_complex.h"

#define T u16
DEFINE_LOOP(loop_half_to_float, f32, u16, half_to_float(a))

static const loops_t loops_half = {
    .op = {[OP_WHERE] = loop_where_u16},
    .cast = {[DTYPE_FLOAT32] = loop_half_to_float},
    .move = move_u16,
    .gather = gather_u16,
};

_Static_assert(DTYPE_COUNT == 14, "a new type needs loops here, or a refusal in src/lang");
const loops_t *const LOOP_SET[DTYPE_COUNT] = {
    [DTYPE_BOOL] = &loops_u8,       [DTYPE_INT8] = &loops_i8,         [DTYPE_INT16] = &loops_i16,
    [DTYPE_INT32] = &loops_i32,     [DTYPE_INT64] = &loops_i64,       [DTYPE_UINT8] = &loops_u8,
    [DTYPE_UINT16] = &loops_u16,    [DTYPE_UINT32] = &loops_u32,      [DTYPE_UINT64] = &loops_u64,
    [DTYPE_FLOAT16] = &loops_half,  [DTYPE_FLOAT32] = &loops_f32,     [DTYPE_FLOAT64] = &loops_f64,
    [DTYPE_COMPLEX64] = &loops_c64, [DTYPE_COMPLEX128] = &loops_c128,
};
