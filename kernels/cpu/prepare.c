#include <stdlib.h>

#include "kernels/cpu/prepared.h"
#include "kernels/ir/scalar.h"

static int choose_vector_axis(const shape_t *box)
{
    enum { LONG_ENOUGH = 32 };
    int best = box->rank - 1;
    for (int axis = best - 1; axis >= 0 && box->extent[best] < LONG_ENOUGH; axis--)
        if (box->extent[axis] > box->extent[best])
            best = axis;
    return best;
}

static bool is_op(const instruction_t *it, op_t op)
{
    return it->action == DO_OP && it->op == op;
}

static bool widens(const instruction_t *code, int position)
{
    if (code[position].action != DO_CAST)
        return false;
    const dtype_t from = code[code[position].arg[0]].dtype, to = code[position].dtype;
    return !dtype_is_float(from) && !dtype_is_float(to) && dtype_size(from) < dtype_size(to) &&
           (dtype_is_signed(to) || !dtype_is_signed(from));
}

static int before_widening(const instruction_t *code, int position)
{
    while (widens(code, position))
        position = code[position].arg[0];
    return position;
}

/* The first operand, if the instruction is this operation on int64 with this number. */
static int operand_of(const instruction_t *code, int position, op_t op, int64_t number)
{
    if (position == NO_VALUE)
        return NO_VALUE;
    const instruction_t *it = &code[position];
    return is_op(it, op) && it->dtype == DTYPE_INT64 && code[it->arg[1]].action == DO_CONSTANT &&
                   code[it->arg[1]].immediate == number
               ? it->arg[0]
               : NO_VALUE;
}

/* The bits of which the instruction takes the exponent as int32, if it does. */
static int bits_of_exponent(const instruction_t *code, int position)
{
    if (code[position].action != DO_CAST || code[position].dtype != DTYPE_INT32)
        return NO_VALUE;
    return operand_of(code, operand_of(code, code[position].arg[0], OP_AND, 0x7ff), OP_SHIFT_RIGHT,
                      52);
}

static bool is_digit(const instruction_t *code, int position)
{
    const instruction_t *it = &code[position];
    return is_op(it, OP_DIGIT) && code[it->arg[2]].action == DO_CONSTANT &&
           code[before_widening(code, it->arg[1])].dtype == DTYPE_INT32;
}

static void gather_digits(prepared_kernel_t *prepared, int position)
{
    const instruction_t *code = prepared->kernel->code.items, *digit = &code[code[position].arg[0]];
    vector_op_t *fold = &prepared->code[position];
    fold->it.arg[0] = digit->arg[0];
    fold->it.arg[2] = before_widening(code, digit->arg[1]);
    fold->width = code[digit->arg[2]].immediate;
    int siblings = 0;
    for (int i = position - 1; i >= 0; i--) {
        const vector_op_t *other = &prepared->code[i];
        if (other->width == fold->width && other->it.arg[0] == fold->it.arg[0] &&
            other->it.arg[1] == fold->it.arg[1] && !siblings++)
            fold->sibling = i;
    }
    if (siblings % MOST_DIGITS == 0)
        fold->sibling = NO_VALUE;
    else
        prepared->code[fold->sibling].is_delegated = true;
}

/* The float32 whose value or square has these bits as a float64, or NO_VALUE. */
static int single_behind(const instruction_t *code, int bits, terms_t *terms)
{
    if (code[bits].action != DO_BITCAST)
        return NO_VALUE;
    const instruction_t *real = &code[code[bits].arg[0]];
    const bool squared = is_op(real, OP_MULTIPLY) && real->arg[0] == real->arg[1];
    if (squared)
        real = &code[real->arg[0]];
    if (real->action != DO_CAST || real->dtype != DTYPE_FLOAT64 ||
        code[real->arg[0]].dtype != DTYPE_FLOAT32)
        return NO_VALUE;
    *terms = squared ? TERMS_SQUARED_SINGLES : TERMS_SINGLES;
    return real->arg[0];
}

/* A superinstruction for all digits of a sum without bins, whose positions stay for all turns. */
static void choose_digits_of_singles(prepared_kernel_t *prepared, int last)
{
    enum { LEAST_WIDTH = 36 }; /* a sum with narrower digits has more of them */
    vector_op_t *code = prepared->code;
    if (code[last].width < LEAST_WIDTH || code[last].is_delegated || code[last].has_uniform_bin ||
        !prepared->loops[DTYPE_FLOAT32]->add_digits_of_singles)
        return;
    int digits = 0;
    for (int fold = last; fold != NO_VALUE; fold = code[fold].sibling)
        digits++;
    if (digits != USUAL_DIGITS)
        return;
    const int single =
        single_behind(prepared->kernel->code.items, code[last].it.arg[0], &code[last].terms);
    for (int fold = last; fold != NO_VALUE && single != NO_VALUE; fold = code[fold].sibling)
        code[fold].it.arg[0] = single;
}

static void gather_exponents(const prepared_kernel_t *prepared, vector_op_t *fold, int bits)
{
    const int single = single_behind(prepared->kernel->code.items, bits, &fold->terms);
    const loops_t *loops = prepared->loops[DTYPE_INT64];
    fold->it.arg[0] = single == NO_VALUE ? bits : single;
    fold->loop = single == NO_VALUE ? loops->raise_exponent : loops->raise_magnitude;
}

/* Wide vectors are what a fold spends its time on, so it takes its terms from as early as it can.
 */
static void choose_gathering(prepared_kernel_t *prepared, int position)
{
    const instruction_t *code = prepared->kernel->code.items;
    vector_op_t *fold = &prepared->code[position];
    const op_t op = fold->it.op;
    const int term = fold->it.arg[0], narrow = before_widening(code, term);
    const loops_t *narrow_loops = prepared->loops[code[narrow].dtype];
    fold->loop = prepared->loops[fold->dtype]->op[op];
    if (op == OP_ADD && is_digit(code, term)) {
        gather_digits(prepared, position);
    } else if (op == OP_MAXIMUM && bits_of_exponent(code, term) != NO_VALUE) {
        gather_exponents(prepared, fold, bits_of_exponent(code, term));
    } else if (dtype_size(code[narrow].dtype) <= 2) {
        fold->it.arg[0] = narrow;
        fold->dtype = op == OP_ADD ? DTYPE_INT32 : code[narrow].dtype;
        fold->loop = op == OP_ADD ? narrow_loops->add_to_int32 : narrow_loops->op[op];
    }
}

/* Passes over the instruction if it is this operation with a float64 constant, which it notes. */
static bool skip_real_op(const instruction_t *code, int *position, op_t op, double *constant)
{
    const instruction_t *it = &code[*position];
    if (!is_op(it, op) || code[it->arg[1]].action != DO_CONSTANT)
        return false;
    *constant = f64_from_bits((u64)code[it->arg[1]].immediate);
    *position = it->arg[0];
    return true;
}

/* A superinstruction: one loop instead of up to four over vectors of float64. */
static void choose_unpacking(const prepared_kernel_t *prepared, vector_op_t *op)
{
    const instruction_t *code = prepared->kernel->code.items, *fill = &code[op->it.arg[1]];
    packing_t packing = {.scale = 1, .fill = f64_from_bits((u64)fill->immediate)};
    int value = op->it.arg[2];
    if (fill->action != DO_CONSTANT || prepared->code[op->it.arg[0]].is_uniform ||
        !skip_real_op(code, &value, OP_ADD, &packing.offset))
        return;
    (void)skip_real_op(code, &value, OP_MULTIPLY, &packing.scale);
    if (code[value].action == DO_CAST)
        value = code[value].arg[0];
    op->unpack = prepared->loops[code[value].dtype]->unpack;
    op->packing = packing;
    op->it.arg[1] = value;
    op->it.arg[2] = NO_VALUE;
}

/* A superinstruction for the five operations of Knuth's TwoSum that follow s = a + b:
 * (a - (s - (s - a))) + (b - (s - a)). */
static void choose_two_sum(const prepared_kernel_t *prepared, vector_op_t *op)
{
    const instruction_t *code = prepared->kernel->code.items, *of_a = &code[op->it.arg[0]],
                        *of_b = &code[op->it.arg[1]];
    if (!is_op(of_a, OP_SUBTRACT) || !is_op(of_b, OP_SUBTRACT))
        return;
    const instruction_t *a_part = &code[of_a->arg[1]], *b_part = &code[of_b->arg[1]];
    if (!is_op(a_part, OP_SUBTRACT) || !is_op(b_part, OP_SUBTRACT) ||
        a_part->arg[1] != of_b->arg[1] || a_part->arg[0] != b_part->arg[0] ||
        b_part->arg[1] != of_a->arg[0])
        return;
    op->loop = prepared->loops[DTYPE_FLOAT64]->two_sum_error;
    op->it.arg[0] = of_a->arg[0];
    op->it.arg[1] = of_b->arg[0];
    op->it.arg[2] = a_part->arg[0];
}

/* A superinstruction for the half of a digit, times its power of two. */
static void choose_scaled_half(const prepared_kernel_t *prepared, vector_op_t *op)
{
    const instruction_t *code = prepared->kernel->code.items, *real = &code[op->it.arg[0]];
    if (real->action != DO_CAST)
        return;
    const instruction_t *half = &code[real->arg[0]];
    if (!is_op(half, OP_AND) || half->dtype != DTYPE_INT64)
        return;
    op->loop = prepared->loops[DTYPE_FLOAT64]->scale_masked;
    op->it.arg[2] = op->it.arg[1];
    op->it.arg[0] = half->arg[0];
    op->it.arg[1] = half->arg[1];
}

/* A superinstruction for the reset of a digit's total, which is rare: without it the total is
 * neither read nor written. */
static void choose_conditional_store(const prepared_kernel_t *prepared, vector_op_t *op)
{
    const instruction_t *code = prepared->kernel->code.items, *choice = &code[op->it.arg[0]];
    if (!is_op(choice, OP_WHERE))
        return;
    const instruction_t *old = &code[choice->arg[1]];
    const int64_t *stride = prepared->kernel->operands.items[op->it.operand[0]].stride;
    if (old->action != DO_LOAD || old->operand[0] != op->it.operand[0] || old->immediate != 0 ||
        stride[prepared->vector_axis] != 1)
        return;
    op->is_conditional = true;
    op->loop = prepared->loops[choice->dtype]->op[OP_WHERE];
    op->it.arg[0] = choice->arg[0];
    op->it.arg[1] = choice->arg[2];
}

static bool is_uniform(const prepared_kernel_t *prepared, const instruction_t *it)
{
    bool uniform = it->action < DO_WINDOW;
    for (int k = 0; k < 3; k++) {
        if (it->arg[k] != NO_VALUE)
            uniform &= prepared->code[it->arg[k]].is_uniform;
        if (it->operand[k] != NO_VALUE)
            uniform &=
                prepared->kernel->operands.items[it->operand[k]].stride[prepared->vector_axis] == 0;
    }
    return uniform;
}

/* Whether the instruction looks only at the first point of argument k, if that is uniform. */
static bool takes_scalar(const vector_op_t *op, int k)
{
    if (op->is_uniform)
        return op->it.action != DO_BITCAST || !op->is_spread;
    if (op->it.action == DO_FOLD)
        return k == 1 && op->has_uniform_bin;
    return k == 0 && (op->it.action == DO_GATHER || is_op(&op->it, OP_WHERE));
}

static void find_spread(prepared_kernel_t *prepared, const int *last_use)
{
    for (int i = (int)prepared->kernel->code.count - 1; i >= 0; i--) {
        const vector_op_t *op = &prepared->code[i];
        for (int k = 0; k < 3 && last_use[i] != NO_VALUE; k++)
            if (op->it.arg[k] != NO_VALUE && !takes_scalar(op, k))
                prepared->code[op->it.arg[k]].is_spread = true;
    }
}

static void choose_loop(prepared_kernel_t *prepared, int position)
{
    const instruction_t *code = prepared->kernel->code.items, *it = &code[position];
    vector_op_t *op = &prepared->code[position];
    *op = (vector_op_t){
        .it = *it, .dtype = it->dtype, .sibling = NO_VALUE, .is_uniform = is_uniform(prepared, it)};
    op->has_uniform_bin = it->bins && prepared->code[it->arg[1]].is_uniform &&
                          !has_axis(prepared->kernel->reduced, prepared->vector_axis);
    if (op->has_uniform_bin)
        op->it.bins = 0;
    if (is_op(it, OP_COMPLEX))
        op->loop = prepared->loops[it->dtype]->op[OP_COMPLEX];
    else if (it->action == DO_OP)
        op->loop = prepared->loops[code[it->arg[it->op == OP_WHERE]].dtype]->op[it->op];
    if (is_op(it, OP_WHERE) && it->dtype == DTYPE_FLOAT64)
        choose_unpacking(prepared, op);
    if (is_op(it, OP_ADD) && it->dtype == DTYPE_FLOAT64)
        choose_two_sum(prepared, op);
    if (is_op(it, OP_SCALE))
        choose_scaled_half(prepared, op);
    if (it->action == DO_STORE)
        choose_conditional_store(prepared, op);
    if (it->action == DO_CAST)
        op->loop = prepared->loops[code[it->arg[0]].dtype]->cast[it->dtype];
    if (it->action == DO_FOLD && !op->it.bins)
        choose_gathering(prepared, position);
    if (it->action == DO_FOLD)
        PUSH(prepared->folds, position);
    prepared->bins += op->it.bins;
    prepared->bins_by_item |=
        op->it.bins && !has_axis(prepared->kernel->reduced, prepared->vector_axis);
}

static level_t level_of(const kernel_t *kernel, const instruction_t *instruction,
                        const level_t *levels)
{
    if (instruction->action == DO_STORE || instruction->action == DO_FOLD)
        return EACH_TURN;
    const level_t innermost_kept = kernel->reduced ? EACH_ITEM : EACH_TURN;
    level_t level = ONCE;
    for (int k = 0; k < 3; k++) {
        if (instruction->arg[k] != NO_VALUE && levels[instruction->arg[k]] > level)
            level = levels[instruction->arg[k]];
        for (int axis = 0; instruction->operand[k] != NO_VALUE && axis < kernel->box.rank; axis++) {
            const level_t moves = has_axis(kernel->reduced, axis) ? EACH_TURN : innermost_kept;
            if (kernel->operands.items[instruction->operand[k]].stride[axis] && moves > level)
                level = moves;
        }
    }
    return level;
}

/* A bit cast has no vector of its own. */
static int holder_of(const prepared_kernel_t *prepared, int position)
{
    while (prepared->code[position].it.action == DO_BITCAST)
        position = prepared->code[position].it.arg[0];
    return position;
}

/* For each instruction, the last that needs its vector; NO_VALUE for one that need not run. A fold
 * that does its siblings' work needs their arguments too, so those of digits are kept to the end.
 */
static int *find_last_uses(const prepared_kernel_t *prepared)
{
    const int count = (int)prepared->kernel->code.count;
    int *last_use = NEW(int, count);
    for (int i = 0; i < count; i++)
        last_use[i] = prepared->code[i].it.action >= DO_CHECK ? count : NO_VALUE;
    for (int i = count - 1; i >= 0; i--) {
        const vector_op_t *op = &prepared->code[i];
        int until = op->width ? count : i;
        if (op->it.action == DO_BITCAST)
            until = last_use[i];
        for (int k = 0; k < 3 && last_use[i] != NO_VALUE; k++)
            if (op->it.arg[k] != NO_VALUE && last_use[op->it.arg[k]] < until)
                last_use[op->it.arg[k]] = until;
    }
    return last_use;
}

/* Values of the innermost level share the vectors of their size; all others outlive a turn. Vectors
 * lie a cache line further apart than they need, so that they fall into different sets. */
static void assign_homes(prepared_kernel_t *prepared, const level_t *levels, int *last_use)
{
    enum { CACHE_LINE = 64 };
    LIST(int64_t) unused[DTYPE_MAX_SIZE + 1] = {0};
    prepared->bytes = (int64_t)WINDOW_SPARE_VECTORS * SPARE_BYTES;
    for (int i = 0; i < prepared->kernel->code.count; i++) {
        vector_op_t *op = &prepared->code[i];
        const action_t action = op->it.action;
        const int64_t size = dtype_size(op->dtype);
        if (last_use[i] == NO_VALUE || action == DO_BITCAST)
            continue;
        if (action < DO_CHECK && levels[i] == EACH_TURN && unused[size].count) {
            op->home = unused[size].items[--unused[size].count];
        } else if (action < DO_CHECK || action == DO_FOLD) {
            op->home = prepared->bytes;
            prepared->bytes += prepared->points * size + CACHE_LINE;
        }
        if (op->width && op->terms != TERMS_AS_GIVEN) {
            op->rows_home = prepared->bytes;
            prepared->bytes += (int64_t)sizeof(float) * SINGLES_ROWS * SINGLES_PITCH;
        }
        for (int k = 0; k < 3; k++) {
            const int arg = op->it.arg[k] == NO_VALUE ? i : holder_of(prepared, op->it.arg[k]);
            if (last_use[arg] == i && levels[arg] == EACH_TURN) {
                PUSH(unused[dtype_size(prepared->code[arg].dtype)], prepared->code[arg].home);
                last_use[arg] = NO_VALUE;
            }
        }
    }
    for (int64_t size = 0; size < COUNT_OF(unused); size++)
        free(unused[size].items);
}

/* Vectors of narrow types can be longer in the same cache. Windows work in the spare ones. */
static int64_t choose_points(const prepared_kernel_t *prepared, const int *last_use)
{
    bool is_wide = prepared->kernel->windows.count > 0;
    for (int i = 0; i < prepared->kernel->code.count; i++)
        is_wide |= last_use[i] != NO_VALUE &&
                   dtype_size(prepared->code[i].dtype) >= (int64_t)sizeof(int64_t);
    return is_wide ? SPARE_POINTS : 2 * SPARE_POINTS;
}

prepared_kernel_t *interpreter_prepare(const kernel_t *kernel)
{
    const int count = (int)kernel->code.count;
    prepared_kernel_t *prepared = NEW(prepared_kernel_t, 1);
    *prepared = (prepared_kernel_t){.kernel = kernel,
                                    .loops = loops_choose(),
                                    .vector_axis = choose_vector_axis(&kernel->box),
                                    .code = NEW(vector_op_t, count)};
    for (int i = 0; i < count; i++)
        choose_loop(prepared, i);
    for (int i = 0; i < count; i++)
        choose_digits_of_singles(prepared, i);
    int *last_use = find_last_uses(prepared);
    find_spread(prepared, last_use);
    level_t *levels = NEW(level_t, count);
    for (int i = 0; i < count; i++) {
        const vector_op_t *op = &prepared->code[i];
        levels[i] = level_of(kernel, &op->it, levels);
        if (last_use[i] != NO_VALUE && !op->is_delegated)
            PUSH(prepared->order[levels[i]], i);
    }
    prepared->points = choose_points(prepared, last_use);
    assign_homes(prepared, levels, last_use);
    free(last_use);
    free(levels);
    return prepared;
}

void interpreter_free(prepared_kernel_t *prepared)
{
    for (int level = 0; level < LEVELS; level++)
        free(prepared->order[level].items);
    free(prepared->folds.items);
    free(prepared->code);
    free(prepared);
}
