#include "kernels/ir/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/ir/algebra.h"

void kernel_free(kernel_t *kernel)
{
    free(kernel->operands.items);
    free(kernel->code.items);
    free(kernel->windows.items);
    *kernel = (kernel_t){0};
}

bool kernel_does(const kernel_t *kernel, action_t action)
{
    for (int64_t i = 0; i < kernel->code.count; i++)
        if (kernel->code.items[i].action == action)
            return true;
    return false;
}

instruction_t instruction_blank(action_t action, dtype_t dtype)
{
    return (instruction_t){.action = action,
                           .dtype = dtype,
                           .arg = {NO_VALUE, NO_VALUE, NO_VALUE},
                           .operand = {NO_VALUE, NO_VALUE, NO_VALUE}};
}

static bool same_instruction(const instruction_t *a, const instruction_t *b)
{
    return a->action == b->action && a->dtype == b->dtype && a->op == b->op &&
           a->immediate == b->immediate && a->window == b->window && a->bins == b->bins &&
           memcmp(a->arg, b->arg, sizeof a->arg) == 0 &&
           memcmp(a->operand, b->operand, sizeof a->operand) == 0;
}

int kernel_emit(kernel_t *kernel, const instruction_t *instruction)
{
    /* An equal instruction can only stand behind the arguments. */
    const int64_t after =
        max64(instruction->arg[0], max64(instruction->arg[1], instruction->arg[2]));
    for (int64_t i = after + 1; i < kernel->code.count; i++)
        if (same_instruction(&kernel->code.items[i], instruction))
            return (int)i;
    PUSH(kernel->code, *instruction);
    return (int)kernel->code.count - 1;
}

int kernel_constant(kernel_t *kernel, dtype_t dtype, int64_t bits)
{
    if (dtype_is_complex(dtype)) {
        const int real = kernel_constant(kernel, dtype_component(dtype), bits);
        const int imag = kernel_constant(kernel, dtype_component(dtype), 0);
        return kernel_op(kernel, OP_COMPLEX, real, imag, NO_VALUE);
    }
    instruction_t instruction = instruction_blank(DO_CONSTANT, dtype);
    instruction.immediate = bits;
    return kernel_emit(kernel, &instruction);
}

dtype_t op_result_dtype(op_t op, dtype_t operands)
{
    if (op == OP_COMPLEX)
        return dtype_find(DTYPE_KIND_COMPLEX, 2 * dtype_size(operands));
    if (op == OP_REAL || op == OP_IMAG)
        return dtype_component(operands);
    return op_compares(op) ? DTYPE_BOOL : operands;
}

/* `part` is OP_REAL or OP_IMAG. */
static int choose_part(kernel_t *kernel, op_t part, int condition, int yes, int no)
{
    const int first = kernel_op(kernel, part, yes, NO_VALUE, NO_VALUE);
    const int second = kernel_op(kernel, part, no, NO_VALUE, NO_VALUE);
    return kernel_op(kernel, OP_WHERE, condition, first, second);
}

int kernel_op(kernel_t *kernel, op_t op, int a, int b, int c)
{
    const dtype_t operands = kernel->code.items[op == OP_WHERE ? b : a].dtype;
    if (op == OP_WHERE && dtype_is_complex(operands)) {
        const int real = choose_part(kernel, OP_REAL, a, b, c);
        return kernel_op(kernel, OP_COMPLEX, real, choose_part(kernel, OP_IMAG, a, b, c), NO_VALUE);
    }
    const instruction_t *first = &kernel->code.items[a];
    if ((op == OP_REAL || op == OP_IMAG) && first->action == DO_OP && first->op == OP_COMPLEX)
        return first->arg[op == OP_REAL ? 0 : 1];
    const int cheaper = algebra_rewrite(kernel, op, a, b, c);
    if (cheaper != NO_VALUE)
        return cheaper;
    instruction_t instruction = instruction_blank(DO_OP, op_result_dtype(op, operands));
    instruction.op = op;
    instruction.arg[0] = a;
    instruction.arg[1] = b;
    instruction.arg[2] = c;
    return kernel_emit(kernel, &instruction);
}

int kernel_op_number(kernel_t *kernel, op_t op, int a, int64_t b)
{
    return kernel_op(kernel, op, a, kernel_constant(kernel, kernel->code.items[a].dtype, b),
                     NO_VALUE);
}

int kernel_cast(kernel_t *kernel, action_t action, dtype_t dtype, int value)
{
    if (kernel->code.items[value].dtype == dtype)
        return value;
    instruction_t instruction = instruction_blank(action, dtype);
    instruction.arg[0] = value;
    return kernel_emit(kernel, &instruction);
}

int kernel_load(kernel_t *kernel, int operand, int64_t offset)
{
    instruction_t instruction = instruction_blank(DO_LOAD, kernel->operands.items[operand].dtype);
    instruction.operand[0] = operand;
    instruction.immediate = offset;
    return kernel_emit(kernel, &instruction);
}

void kernel_store(kernel_t *kernel, int operand, int value)
{
    instruction_t instruction = instruction_blank(DO_STORE, kernel->operands.items[operand].dtype);
    instruction.operand[0] = operand;
    instruction.arg[0] = value;
    kernel_emit(kernel, &instruction);
}

static void drop_unused(kernel_t *kernel)
{
    instruction_t *code = kernel->code.items;
    int *moved = NEW(int, kernel->code.count); /* first whether it is used, then where it goes */
    for (int64_t i = kernel->code.count - 1; i >= 0; i--) {
        moved[i] |= code[i].action >= DO_CHECK;
        for (int k = 0; k < 3 && moved[i]; k++)
            if (code[i].arg[k] != NO_VALUE)
                moved[code[i].arg[k]] = 1;
    }
    int live = 0;
    for (int64_t i = 0; i < kernel->code.count; i++) {
        if (!moved[i])
            continue;
        for (int k = 0; k < 3; k++)
            if (code[i].arg[k] != NO_VALUE)
                code[i].arg[k] = moved[code[i].arg[k]];
        code[live] = code[i];
        moved[i] = live++;
    }
    kernel->code.count = live;
    free(moved);
}

/* Whether the old axis `inner` continues the new axis `outer` in every operand. */
static bool runs_on(const kernel_t *kernel, int outer, int inner, int64_t extent)
{
    for (int64_t i = 0; i < kernel->operands.count; i++) {
        const int64_t *stride = kernel->operands.items[i].stride;
        if (stride[outer] != stride[inner] * extent)
            return false;
    }
    return true;
}

void kernel_simplify(kernel_t *kernel, int joined[MAX_RANK])
{
    drop_unused(kernel);
    shape_t box = {0};
    uint32_t ragged = 0, reduced = 0;
    int last = 0;
    for (int axis = 0; axis < kernel->box.rank; axis++) {
        const int64_t extent = kernel->box.extent[axis];
        joined[axis] = 0;
        if (extent == 1)
            continue;
        const bool is_ragged = has_axis(kernel->ragged, axis);
        const bool is_reduced = has_axis(kernel->reduced, axis);
        if (box.rank == 0 || is_ragged || is_reduced != has_axis(reduced, last) ||
            !runs_on(kernel, last, axis, extent))
            box.extent[last = box.rank++] = 1;
        joined[axis] = last;
        box.extent[last] *= extent;
        ragged |= is_ragged ? 1U << last : 0;
        reduced |= is_reduced ? 1U << last : 0;
        for (int64_t i = 0; i < kernel->operands.count; i++)
            kernel->operands.items[i].stride[last] = kernel->operands.items[i].stride[axis];
    }
    for (int64_t i = 0; i < kernel->operands.count; i++)
        for (int axis = box.rank; axis < MAX_RANK; axis++)
            kernel->operands.items[i].stride[axis] = 0;
    kernel->box = box.rank ? box : (shape_t){.rank = 1, .extent = {1}};
    kernel->ragged = ragged;
    kernel->reduced = reduced;
}

int64_t fold_identity(op_t op, dtype_t dtype)
{
    if (op == OP_ADD)
        return 0;
    if (!dtype_is_signed(dtype))
        return op == OP_MINIMUM ? -1 : 0;
    const int64_t most = INT64_MAX >> (64 - 8 * dtype_size(dtype));
    return op == OP_MINIMUM ? most : -most - 1;
}

int64_t window_taps(const window_t *window)
{
    int64_t taps = 1;
    for (int axis = 0; axis < window->rank; axis++)
        taps *= window->size[axis];
    return taps;
}

int64_t window_offset(const window_t *window, int64_t tap)
{
    int64_t offset = 0;
    for (int axis = window->rank - 1; axis > 0; axis--) {
        offset += tap % window->size[axis] * window->stride[axis];
        tap /= window->size[axis];
    }
    return offset + tap * window->stride[0];
}
