/* Running a prepared kernel; prepared.h explains the words. */
#include <stdlib.h>
#include <string.h>

#include "base/sync.h"
#include "kernels/cpu/prepared.h"

typedef struct {
    const prepared_kernel_t *prepared;
    const launch_t *launch;
    int64_t places[MAX_RANK]; /* along each axis: points, or vectors */
    int64_t items, turns, items_a_task, parts;
    monitor_t folding; /* where several parts fold into one item */
} job_t;

typedef struct {
    job_t *job;
    const kernel_t *kernel;
    const loops_t *const *loops;
    int64_t point[MAX_RANK], count;
    char *vectors;
    const void **value;
    char **own_bins; /* of each fold into bins that other parts share */
    int64_t *bin; /* that each fold is gathering for: 0 unless that is uniform; negative for none */
    int64_t *rows; /* of terms that each fold has collected, and not added yet */
    const void *sources[SINGLES_ROWS]; /* of the latest rows, only for prefetching */
} frame_t;

void status_raise(int32_t *status, int32_t value)
{
    int32_t seen = __atomic_load_n(status, __ATOMIC_RELAXED);
    while (seen < value && !__atomic_compare_exchange_n(status, &seen, value, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

static int64_t element_at_point(const frame_t *frame, int operand)
{
    int64_t element = 0;
    for (int axis = 0; axis < frame->kernel->box.rank; axis++)
        element += frame->point[axis] * frame->kernel->operands.items[operand].stride[axis];
    return element;
}

static char *address_at_point(const frame_t *frame, int operand, int64_t past)
{
    const int64_t size = dtype_size(frame->kernel->operands.items[operand].dtype);
    const int64_t bytes = (element_at_point(frame, operand) + past) * size;
    return (char *)(intptr_t)(frame->job->launch->words[operand] + bytes);
}

static int64_t vector_stride(const frame_t *frame, int operand)
{
    return frame->kernel->operands.items[operand].stride[frame->job->prepared->vector_axis];
}

static char *home_of(const frame_t *frame, int position)
{
    return frame->vectors + frame->job->prepared->code[position].home;
}

static void fill(const frame_t *frame, dtype_t dtype, int64_t bits, int64_t count, void *out)
{
    static const dtype_t same_size[] = {
        [1] = DTYPE_UINT8, [2] = DTYPE_UINT16, [4] = DTYPE_UINT32, [8] = DTYPE_UINT64};
    const dtype_t integer = same_size[dtype_size(dtype)];
    _Alignas(8) char element[8];
    frame->loops[DTYPE_INT64]->cast[integer](1, element, &bits, &bits, &bits);
    frame->loops[integer]->move(count, out, 1, element, 0);
}

static void run_window(const frame_t *frame, const instruction_t *instruction, void *out)
{
    const int in = instruction->operand[0];
    window_run_t run = {.loops = frame->loops,
                        .window = &frame->kernel->windows.items[instruction->window],
                        .instruction = instruction,
                        .count = frame->count,
                        .stride = vector_stride(frame, in),
                        .in_dtype = frame->kernel->operands.items[in].dtype,
                        .in = address_at_point(frame, in, 0),
                        .spare = frame->vectors};
    if (run.window->op == WINDOW_CORRELATE) {
        run.weights = (const double *)address_at_point(frame, instruction->operand[1], 0);
        run.symmetry = *(const int64_t *)frame->value[instruction->arg[0]];
    }
    window_run(&run, out);
}

static void run_sparse_dot(const frame_t *frame, const instruction_t *instruction, double *out)
{
    const int64_t *from = frame->value[instruction->arg[0]],
                  *to = frame->value[instruction->arg[1]];
    const int in = instruction->operand[0];
    const double *weight = (const double *)address_at_point(frame, instruction->operand[1], 0);
    const int64_t *column = (const int64_t *)address_at_point(frame, instruction->operand[2], 0);
    const sparse_dot_t dot = frame->loops[frame->kernel->operands.items[in].dtype]->sparse_dot;
    for (int64_t i = 0; i < frame->count; i++)
        out[i] =
            dot(to[i] - from[i], weight + from[i], column + from[i],
                address_at_point(frame, in, i * vector_stride(frame, in)), instruction->immediate);
}

static digits_t digits_of(const frame_t *frame, int last)
{
    const vector_op_t *code = frame->job->prepared->code;
    digits_t digits = {.width = code[last].width};
    for (int fold = last; fold != NO_VALUE; fold = code[fold].sibling) {
        digits.position[digits.count] = frame->value[code[fold].it.arg[2]];
        digits.total[digits.count++] = (int64_t *)home_of(frame, fold);
    }
    return digits;
}

/* Of the item's longest vector. Along a reduced axis, the last one may be shorter. */
static int64_t item_points(const frame_t *frame)
{
    const prepared_kernel_t *prepared = frame->job->prepared;
    if (!has_axis(frame->kernel->reduced, prepared->vector_axis))
        return frame->count;
    return min64(prepared->points, frame->job->launch->extent[prepared->vector_axis]);
}

static void add_collected(frame_t *frame, int position)
{
    const vector_op_t *op = &frame->job->prepared->code[position];
    if (frame->rows[position] == 0)
        return;
    const singles_t singles = {.values = (const float *)(frame->vectors + op->rows_home),
                               .rows = frame->rows[position],
                               .pitch = SINGLES_PITCH,
                               .squared = op->terms == TERMS_SQUARED_SINGLES,
                               .sources = frame->sources};
    frame->loops[DTYPE_FLOAT32]->add_digits_of_singles(item_points(frame), singles,
                                                       digits_of(frame, position));
    frame->rows[position] = 0;
}

static void add_digits(frame_t *frame, int last, const void *terms)
{
    const vector_op_t *op = &frame->job->prepared->code[last];
    if (op->terms == TERMS_AS_GIVEN) {
        const digits_t digits = digits_of(frame, last);
        frame->loops[DTYPE_INT64]->add_digits(frame->count, terms, &digits);
        return;
    }
    frame->sources[frame->rows[last]] = terms;
    float *row = (float *)(frame->vectors + op->rows_home) + frame->rows[last]++ * SINGLES_PITCH;
    memcpy(row, terms, (size_t)frame->count * sizeof *row);
    memset(row + frame->count, 0, (size_t)(item_points(frame) - frame->count) * sizeof *row);
    if (frame->rows[last] == SINGLES_ROWS)
        add_collected(frame, last);
}

static void start_fold(frame_t *frame, int position)
{
    const vector_op_t *fold = &frame->job->prepared->code[position];
    const int64_t identity = fold_identity(fold->it.op, fold->dtype), bins = fold->it.bins;
    frame->bin[position] = fold->has_uniform_bin ? -1 : 0;
    if (!bins) {
        fill(frame, fold->dtype, identity, frame->count, home_of(frame, position));
    } else if (frame->job->parts > 1) {
        frame->own_bins[position] = mem_zeroed(bins, (size_t)dtype_size(fold->dtype));
        fill(frame, fold->dtype, identity, bins, frame->own_bins[position]);
    }
}

/* Folds `count` gathered values, from number `first` on, into memory. */
static void merge(const frame_t *frame, int position, char *gathered, int64_t first, int64_t count)
{
    const vector_op_t *op = &frame->job->prepared->code[position];
    const instruction_t *fold = &op->it;
    const loops_t *loops = frame->loops[fold->dtype];
    const int64_t stride = fold->bins ? fold->immediate : vector_stride(frame, fold->operand[0]);
    char *values = gathered + first * dtype_size(op->dtype), *wide = frame->vectors + SPARE_BYTES;
    /* Most terms of a floating sum reach only one or two of its digits. */
    if (op->width && !values[0] && !memcmp(values, values + 1, (size_t)count * sizeof(int64_t) - 1))
        return;
    if (!op->width && op->terms != TERMS_AS_GIVEN)
        loops->take_exponents(count, (int32_t *)values, op->terms == TERMS_SQUARED_SINGLES);
    if (op->dtype != fold->dtype) {
        frame->loops[op->dtype]->cast[fold->dtype](count, wide, values, values, values);
        values = wide;
    }
    if (!fold->bins && has_axis(frame->kernel->reduced, frame->job->prepared->vector_axis))
        for (; count > 1; count -= count / 2)
            loops->op[fold->op](count / 2, values, values,
                                values + (count - count / 2) * dtype_size(fold->dtype), values);
    char *total = address_at_point(frame, fold->operand[0],
                                   first * stride + frame->bin[position] * fold->immediate);
    char *dense = stride == 1 ? total : frame->vectors;
    if (dense != total)
        loops->move(count, dense, 1, total, stride);
    loops->op[fold->op](count, dense, dense, values, dense);
    if (dense != total)
        loops->move(count, total, stride, dense, 1);
}

static void finish_fold(frame_t *frame, int position)
{
    const vector_op_t *fold = &frame->job->prepared->code[position];
    char *gathered = fold->it.bins ? frame->own_bins[position] : home_of(frame, position);
    const int64_t count = fold->it.bins ? fold->it.bins : frame->count;
    if (frame->bin[position] < 0)
        return;
    if (frame->job->parts > 1)
        monitor_enter(&frame->job->folding);
    for (int64_t done = 0; gathered && done < count; done += SPARE_POINTS)
        merge(frame, position, gathered, done, min64(SPARE_POINTS, count - done));
    if (frame->job->parts > 1)
        monitor_leave(&frame->job->folding);
    free(frame->own_bins[position]);
    frame->own_bins[position] = NULL;
}

/* Returns whether the terms at hand belong to any bin. */
static bool move_to_bin(frame_t *frame, int position)
{
    const vector_op_t *code = frame->job->prepared->code;
    const int64_t bin = *(const int64_t *)frame->value[code[position].it.arg[1]];
    for (int fold = position; fold != NO_VALUE && bin >= 0; fold = code[fold].sibling) {
        if (frame->bin[fold] >= 0 && frame->bin[fold] != bin) {
            finish_fold(frame, fold);
            start_fold(frame, fold);
        }
        frame->bin[fold] = bin;
    }
    return bin >= 0;
}

static void run_fold(frame_t *frame, int position)
{
    const vector_op_t *op = &frame->job->prepared->code[position];
    const instruction_t *fold = &op->it;
    const loops_t *loops = frame->loops[fold->dtype];
    const void *value = frame->value[fold->arg[0]];
    if (op->has_uniform_bin && !move_to_bin(frame, position))
        return;
    if (op->width) {
        add_digits(frame, position, value);
    } else if (!fold->bins) {
        char *gathered = home_of(frame, position);
        op->loop(frame->count, gathered, gathered, value, value);
    } else if (frame->own_bins[position]) {
        loops->scatter[fold->op](frame->count, frame->own_bins[position], 0,
                                 frame->value[fold->arg[1]], 1, value);
    } else {
        loops->scatter[fold->op](frame->count, address_at_point(frame, fold->operand[0], 0),
                                 vector_stride(frame, fold->operand[0]), frame->value[fold->arg[1]],
                                 fold->immediate, value);
    }
}

/* A dense vector is used where it lies. */
static void load(frame_t *frame, int position, int64_t past, int64_t count)
{
    const instruction_t *it = &frame->job->prepared->code[position].it;
    const char *from = address_at_point(frame, it->operand[0], past);
    const int64_t stride = vector_stride(frame, it->operand[0]);
    if (stride == 1)
        frame->value[position] = from;
    else
        frame->loops[it->dtype]->move(count, home_of(frame, position), 1, from, stride);
}

static void run_instruction(frame_t *frame, int position)
{
    const vector_op_t *op = &frame->job->prepared->code[position];
    const instruction_t *it = &op->it;
    const int64_t count = op->is_uniform ? 1 : frame->count;
    const bool a_is_uniform =
        it->arg[0] != NO_VALUE && frame->job->prepared->code[it->arg[0]].is_uniform;
    const int operand = it->operand[0];
    const void *a = it->arg[0] == NO_VALUE ? frame->vectors : frame->value[it->arg[0]];
    const void *b = it->arg[1] == NO_VALUE ? a : frame->value[it->arg[1]];
    const void *c = it->arg[2] == NO_VALUE ? a : frame->value[it->arg[2]];
    void *out = home_of(frame, position);
    frame->value[position] = out;
    switch (it->action) {
    case DO_CONSTANT:
        fill(frame, it->dtype, it->immediate, count, out);
        break;
    case DO_INDEX: {
        const int64_t first = frame->job->launch->words[operand] + element_at_point(frame, operand);
        frame->loops[DTYPE_INT64]->count_up(count, out, first, vector_stride(frame, operand));
        break;
    }
    case DO_LOAD:
        load(frame, position, it->immediate, count);
        break;
    case DO_GATHER:
        if (a_is_uniform)
            load(frame, position, *(const int64_t *)a, count);
        else
            frame->loops[it->dtype]->gather(count, out, address_at_point(frame, operand, 0),
                                            vector_stride(frame, operand), a);
        break;
    case DO_OP:
    case DO_CAST:
        if (op->unpack)
            op->unpack(count, out, a, b, op->packing);
        else if (it->action == DO_OP && it->op == OP_WHERE && a_is_uniform)
            frame->loops[it->dtype]->move(count, out, 1, *(const uint8_t *)a ? b : c, 1);
        else
            op->loop(count, out, a, b, c);
        break;
    case DO_BITCAST:
        frame->value[position] = a;
        break;
    case DO_WINDOW:
        run_window(frame, it, out);
        break;
    case DO_SPARSE_DOT:
        run_sparse_dot(frame, it, out);
        break;
    case DO_CHECK:
        if (memchr(a, 0, (size_t)count))
            status_raise(frame->job->launch->status, (int32_t)it->immediate);
        break;
    case DO_STORE: {
        char *to = address_at_point(frame, operand, 0);
        if (!op->is_conditional)
            frame->loops[it->dtype]->move(count, to, vector_stride(frame, operand), a, 1);
        else if (memchr(a, 0, (size_t)count))
            op->loop(count, to, a, to, b);
        break;
    }
    case DO_FOLD:
        run_fold(frame, position);
        break;
    }
    if (op->is_uniform && op->is_spread && it->action != DO_BITCAST)
        frame->loops[it->dtype]->move(frame->count - 1, (char *)out + dtype_size(it->dtype), 1, out,
                                      0);
}

static void run_level(frame_t *frame, level_t level)
{
    const prepared_kernel_t *prepared = frame->job->prepared;
    for (int64_t i = 0; i < prepared->order[level].count; i++)
        run_instruction(frame, prepared->order[level].items[i]);
}

/* Moves to place number `place` among the reduced axes, or among the kept ones. */
static void move_to(frame_t *frame, bool reduced, int64_t place)
{
    const job_t *job = frame->job;
    const int vector_axis = job->prepared->vector_axis;
    const int64_t points = job->prepared->points;
    for (int axis = frame->kernel->box.rank - 1; axis >= 0; axis--) {
        if (has_axis(frame->kernel->reduced, axis) != reduced)
            continue;
        frame->point[axis] = place % job->places[axis] * (axis == vector_axis ? points : 1);
        place /= job->places[axis];
    }
    frame->count = min64(points, job->launch->extent[vector_axis] - frame->point[vector_axis]);
}

static void for_each_fold(frame_t *frame, void (*visit)(frame_t *, int))
{
    move_to(frame, true, 0);
    for (int64_t i = 0; i < frame->job->prepared->folds.count; i++)
        visit(frame, frame->job->prepared->folds.items[i]);
}

static void run_item(frame_t *frame, int64_t item, int64_t part)
{
    const job_t *job = frame->job;
    move_to(frame, false, item);
    run_level(frame, EACH_ITEM);
    const int64_t end = job->turns * (part + 1) / job->parts;
    for (int64_t turn = job->turns * part / job->parts; turn < end;) {
        for_each_fold(frame, start_fold);
        for (const int64_t stop = min64(end, turn + MOST_TURNS_GATHERED); turn < stop; turn++) {
            move_to(frame, true, turn);
            run_level(frame, EACH_TURN);
        }
        for_each_fold(frame, add_collected);
        for_each_fold(frame, finish_fold);
    }
}

static status_t run_task(void *context, int64_t task, int worker, diag_t *diag)
{
    (void)worker;
    job_t *job = context;
    const prepared_kernel_t *prepared = job->prepared;
    frame_t frame = {.job = job, .kernel = prepared->kernel, .loops = prepared->loops};
    frame.vectors = aligned_alloc(64, (size_t)prepared->bytes);
    if (!frame.vectors)
        return FAIL(diag, "out of memory for the vectors of a kernel");
    frame.value = NEW(const void *, frame.kernel->code.count);
    frame.own_bins = NEW(char *, frame.kernel->code.count);
    frame.bin = NEW(int64_t, frame.kernel->code.count);
    frame.rows = NEW(int64_t, frame.kernel->code.count);
    move_to(&frame, false, 0);
    run_level(&frame, ONCE);
    const int64_t first = task / job->parts * job->items_a_task;
    for (int64_t item = first; item < min64(first + job->items_a_task, job->items); item++)
        run_item(&frame, item, task % job->parts);
    free(frame.vectors);
    free(frame.value);
    free(frame.own_bins);
    free(frame.bin);
    free(frame.rows);
    return STATUS_OK;
}

status_t interpreter_run(const prepared_kernel_t *prepared, const launch_t *launch, pool_t *pool,
                         diag_t *diag)
{
    enum { TASKS_A_THREAD = 4, LEAST_VECTORS_A_TASK = 32, MOST_OWN_BINS = 1 << 19 };
    const kernel_t *kernel = prepared->kernel;
    job_t job = {.prepared = prepared, .launch = launch, .items = 1, .turns = 1, .parts = 1};
    for (int axis = 0; axis < kernel->box.rank; axis++) {
        job.places[axis] =
            ceil_div(launch->extent[axis], axis == prepared->vector_axis ? prepared->points : 1);
        *(has_axis(kernel->reduced, axis) ? &job.turns : &job.items) *= job.places[axis];
    }
    const int64_t least = kernel->windows.count ? 1 : LEAST_VECTORS_A_TASK;
    const int64_t wanted =
        min64((int64_t)pool_threads(pool) * TASKS_A_THREAD, ceil_div(job.items * job.turns, least));
    job.items_a_task = ceil_div(job.items, wanted);
    if (!prepared->bins_by_item)
        job.parts = max64(
            1, min64(wanted / job.items, MOST_OWN_BINS / max64(prepared->bins * job.items, 1)));
    const int64_t tasks = ceil_div(job.items, job.items_a_task) * job.parts;
    monitor_init(&job.folding);
    const status_t status =
        tasks == 1 ? run_task(&job, 0, 0, diag) : pool_run(pool, run_task, &job, tasks, diag);
    monitor_destroy(&job.folding);
    return status;
}
