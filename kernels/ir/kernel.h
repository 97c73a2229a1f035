/* A fused kernel, in the form that both back ends take: straight-line code that runs once for every
 * point of a box. Strides are fixed; a launch gives the box's extents and each operand's address.
 */
#pragma once

#include "base/array.h"
#include "base/mem.h"
#include "kernels/ir/ops.h"

enum { KERNEL_MAX_OPERANDS = 400 }; /* so that a launch fits CUDA's 4 KiB of parameters */

/* A buffer seen from the box: point i is at element sum(i[axis] * stride[axis]). */
typedef struct {
    dtype_t dtype;
    int64_t stride[MAX_RANK];
} operand_t;

typedef enum {
    WINDOW_SUM, /* in order, in the instruction's type */
    WINDOW_MINIMUM,
    WINDOW_MAXIMUM,
    WINDOW_RANK, /* of integers: the element that `immediate` others precede in sorted order */
    /* Of one axis, in float64, with the weights at operand[1]. The
     * value arg[0] is 1 for symmetric weights, -1 for antisymmetric ones, and otherwise 0; as in
     * SciPy it decides the order of the additions. */
    WINDOW_CORRELATE,
} window_op_t;

/* The elements from a point on: size[0] x size[1] x ..., row-major. */
typedef struct {
    window_op_t op;
    int rank;
    int64_t size[MAX_RANK], stride[MAX_RANK];
} window_t;

/* An instruction's value is named by its position; `arg` holds such positions, or NO_VALUE. */
typedef enum {
    DO_CONSTANT, /* the bits `immediate` */
    DO_INDEX,    /* int64: the point's element in operand[0], counted on from the launch's word */
    DO_LOAD,     /* from operand[0], `immediate` elements past the point */
    DO_GATHER,   /* from operand[0], arg[0] elements past the point */
    DO_OP,
    DO_CAST,    /* as C converts, but floats saturate; float16 only to float32 and from float64 */
    DO_BITCAST, /* between types of one size */
    DO_WINDOW,  /* windows[window] over operand[0] */
    /* In float64 and in order, for j from arg[0] up to arg[1]: the sum of operand[1][j] times the
     * element operand[2][j] * immediate past the point in operand[0]. */
    DO_SPARSE_DOT,
    DO_CHECK, /* raises the status word to `immediate` where arg[0] is false; no value */
    DO_STORE, /* arg[0] to operand[0]; no value */
    /* Combines the integer arg[0] into operand[0] by OP_ADD, OP_MINIMUM or OP_MAXIMUM, across the
     * reduced axes. With arg[1], into the bin of that number, `immediate` elements apart; a
     * negative number is no bin. The type has 32 or 64 bits. No value. */
    DO_FOLD,
} action_t;

enum { NO_VALUE = -1 };

typedef struct {
    action_t action;
    dtype_t dtype;
    op_t op;
    int arg[3], operand[3], window;
    int64_t immediate;
    int64_t bins; /* of a DO_FOLD with arg[1] */
} instruction_t;

typedef struct {
    shape_t box;      /* the most that a launch covers */
    uint32_t ragged;  /* the axes along which a launch may cover less */
    uint32_t reduced; /* the axes along which folds combine; such a kernel stores nothing */
    LIST(operand_t) operands;
    LIST(instruction_t) code;
    LIST(window_t) windows;
} kernel_t;

/* One run of a kernel. No extent is zero. */
typedef struct {
    int64_t extent[MAX_RANK];
    const int64_t *words; /* for each operand: its address, or for DO_INDEX its first number */
    int64_t word_count;
    int32_t *status; /* device memory */
} launch_t;

static inline bool has_axis(uint32_t axes, int axis)
{
    return axes >> axis & 1;
}

void kernel_free(kernel_t *kernel);

/* Whether one of its instructions has this action. */
bool kernel_does(const kernel_t *kernel, action_t action);

dtype_t op_result_dtype(op_t op, dtype_t operands);

/* An instruction with no arguments and no operands yet. */
instruction_t instruction_blank(action_t action, dtype_t dtype);

/* These append an instruction, or find the same one, and return its position. */
int kernel_emit(kernel_t *kernel, const instruction_t *instruction);
int kernel_constant(kernel_t *kernel, dtype_t dtype, int64_t bits);
int kernel_op(kernel_t *kernel, op_t op, int a, int b, int c);
int kernel_op_number(kernel_t *kernel, op_t op, int a, int64_t b); /* of integers */
int kernel_cast(kernel_t *kernel, action_t action, dtype_t dtype, int value);
int kernel_load(kernel_t *kernel, int operand, int64_t offset);
void kernel_store(kernel_t *kernel, int operand, int value);

/* Drops unused instructions, drops axes of extent 1, and joins axes that run on in every operand.
 * At least one axis remains. Old axis i becomes a factor of the new axis joined[i]. */
void kernel_simplify(kernel_t *kernel, int joined[MAX_RANK]);

/* The bits of the value that a fold starts from. */
int64_t fold_identity(op_t op, dtype_t dtype);

int64_t window_taps(const window_t *window);
/* How many elements past the point a tap lies. */
int64_t window_offset(const window_t *window, int64_t tap);
