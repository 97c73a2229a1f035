/* Shapes and parts of arrays. All arrays are row-major and in native byte order. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/dtype.h"
#include "base/text.h"

enum { MAX_RANK = 16 };

/* Extents past `rank` are zero. Rank 0 is a scalar. */
typedef struct {
    int rank;
    int64_t extent[MAX_RANK];
} shape_t;

/* The number of elements; INT64_MAX where that overflows. */
int64_t shape_count(const shape_t *shape);

/* The length of axis 0; a scalar has one row. */
static inline int64_t shape_rows(const shape_t *shape)
{
    return shape->rank > 0 ? shape->extent[0] : 1;
}

bool shape_equal(const shape_t *a, const shape_t *b);
/* The strides, in elements, of a dense array of this shape. */
void shape_strides(const shape_t *shape, int64_t stride[MAX_RANK]);
/* "(3, 4)", as Python prints it */
short_string_t format_shape(const shape_t *shape);

/* A part of an array, and the buffer that holds it: element i of the part along an axis is element
 * start + i * step of the array, and lies i * stride elements into the buffer. The last stride is
 * 1, and the others are those of a dense array that may be larger than the part. */
typedef struct {
    int rank;
    int64_t start[MAX_RANK], step[MAX_RANK], count[MAX_RANK], stride[MAX_RANK];
} box_t;

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* These three take a positive `b`. */
static inline int64_t floor_div(int64_t a, int64_t b)
{
    return a % b < 0 ? a / b - 1 : a / b;
}

static inline int64_t ceil_div(int64_t a, int64_t b)
{
    return a % b > 0 ? a / b + 1 : a / b;
}

static inline int64_t round_up(int64_t a, int64_t b)
{
    return ceil_div(a, b) * b;
}

/* The product of two sizes; INT64_MAX where that overflows. */
static inline int64_t mul_saturated(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}
