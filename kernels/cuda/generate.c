#include "kernels/cuda/generate.h"

#include "kernels/cuda/instructions.h"
#include "kernels/device/source_text.h"

static bool is_written(const kernel_t *kernel, int operand)
{
    for (int64_t i = 0; i < kernel->code.count; i++)
        if (kernel->code.items[i].action >= DO_STORE && kernel->code.items[i].operand[0] == operand)
            return true;
    return false;
}

/* For operand N: its word WORDN, its memory mN, and ATN, its element at the point, which
 * in a pack is `item` points on. */
static void write_operands(const writer_t *writer)
{
    const kernel_t *kernel = writer->kernel;
    for (int i = 0; i < kernel->operands.count; i++) {
        const operand_t *operand = &kernel->operands.items[i];
        const bool written = is_written(kernel, i);
        text_add(writer->out,
                 "const i64 WORD%d = p.w[%d]; %s%s *%sconst m%d = "
                 "in_global_memory<%s>(WORD%d);\n#undef AT%d\n#define AT%d (0LL",
                 i, PARAMETER_EXTENTS + kernel->box.rank + i, written ? "" : "const ",
                 type_names[operand->dtype], written ? "" : "__restrict__ ", i,
                 type_names[operand->dtype], i, i, i);
        for (int axis = 0; axis < kernel->box.rank; axis++)
            if (operand->stride[axis])
                text_add(writer->out, " + (i64)i%d * " I64, axis, operand->stride[axis]);
        if (writer->mapping.pack > 1)
            text_add(writer->out, " + item * " I64, operand->stride[writer->mapping.fastest]);
        text_add(writer->out, ")\n");
    }
}

/* The reduced or the kept axes, from the slowest to the fastest. */
static int order_axes(const kernel_t *kernel, const mapping_t *mapping, bool reduced,
                      int axes[MAX_RANK])
{
    int count = 0;
    for (int k = 1; k <= kernel->box.rank; k++) {
        const int axis = (mapping->fastest + k) % kernel->box.rank;
        if (has_axis(kernel->reduced, axis) == reduced)
            axes[count++] = axis;
    }
    return count;
}

/* Splits `place` into the indices iN of the reduced or of the kept axes, and clears `inside` if
 * they lie beyond a ragged axis. Inner axes count by their largest extents, which are constants. */
static void write_indices(const writer_t *writer, bool reduced, const char *inside)
{
    const kernel_t *kernel = writer->kernel;
    int axes[MAX_RANK];
    const int count = order_axes(kernel, &writer->mapping, reduced, axes);
    for (int k = count - 1; k > 0; k--) {
        const int axis = axes[k], step = mapping_step(&writer->mapping, axis);
        const int64_t places = ceil_div(kernel->box.extent[axis], step);
        text_add(writer->out,
                 "const Index i%d = place %% (Index)" I64 " * %d; place /= (Index)" I64 ";\n", axis,
                 places, step, places);
        if (has_axis(kernel->ragged, axis))
            text_add(writer->out, "%s &= i%d < (Index)p.w[%d];\n", inside, axis,
                     PARAMETER_EXTENTS + axis);
    }
    if (count > 0)
        text_add(writer->out, "const auto i%d = place * %d;\n", axes[0],
                 mapping_step(&writer->mapping, axes[0]));
}

/* Declares packN for each load and store N, and fills those of the loads. */
static void open_packs(const writer_t *writer)
{
    const kernel_t *kernel = writer->kernel;
    const int pack = writer->mapping.pack, axis = writer->mapping.fastest;
    text_t *out = writer->out;
    if (has_axis(kernel->ragged, axis) || kernel->box.extent[axis] % pack != 0)
        text_add(out, "const int items = min(%dLL, p.w[%d] - (i64)i%d);\n", pack,
                 PARAMETER_EXTENTS + axis, axis);
    else
        text_add(out, "const int items = %d;\n", pack);
    for (int i = 0; i < kernel->code.count; i++) {
        const instruction_t *it = &kernel->code.items[i];
        const int operand = it->operand[0];
        if (it->action == DO_LOAD)
            text_add(out,
                     "const auto pack%d = load_pack<%d, " I64 ">(m%d + AT%d + " I64 ", items);\n",
                     i, pack, kernel->operands.items[operand].stride[axis], operand, operand,
                     it->immediate);
        if (it->action == DO_STORE)
            text_add(out, "Pack<%s, %d> pack%d;\n", type_names[it->dtype], pack, i);
    }
    text_add(out, "#pragma unroll\nfor (int item = 0; item < %d; item++) if (item < items) {\n",
             pack);
}

static void close_packs(const writer_t *writer)
{
    const kernel_t *kernel = writer->kernel;
    text_add(writer->out, "}\n");
    for (int i = 0; i < kernel->code.count; i++) {
        const int operand = kernel->code.items[i].operand[0];
        if (kernel->code.items[i].action == DO_STORE)
            text_add(writer->out, "store_pack<%d, " I64 ">(m%d + AT%d, pack%d, items);\n",
                     writer->mapping.pack,
                     kernel->operands.items[operand].stride[writer->mapping.fastest], operand,
                     operand, i);
    }
}

static void write_body(const writer_t *writer)
{
    if (writer->mapping.pack > 1)
        open_packs(writer);
    /* The compiler moves no load up across the branches of a fold, so those come last. */
    for (int folds = 0; folds < 2; folds++)
        for (int i = 0; i < writer->kernel->code.count; i++)
            if ((writer->kernel->code.items[i].action == DO_FOLD) == folds)
                write_instruction(writer, i);
    if (writer->mapping.pack > 1)
        close_packs(writer);
}

static void write_map(const writer_t *writer)
{
    text_add(writer->out, "Index place = thread; bool inside = thread < kept;\n");
    write_indices(writer, false, "inside");
    text_add(writer->out, "if (!inside) return;\n");
    write_body(writer);
}

static void write_fold_start(const writer_t *writer, int position)
{
    const instruction_t *fold = &writer->kernel->code.items[position];
    const char *type = type_names[fold->dtype];
    text_add(writer->out, "const %s none%d = (%s)" BITS "; auto total%d = none%d; i64 bin%d = 0;\n",
             type, position, type, (uint64_t)fold_identity(fold->op, fold->dtype), position,
             position, position);
    if (fold->bins && writer->mapping.private_bins)
        text_add(writer->out,
                 "__shared__ %s bins%d[%d][%" PRId64 "];\n"
                 "for (int k = lane; k < %" PRId64 "; k += lanes) bins%d[set][k] = none%d;\n"
                 "__syncthreads();\n",
                 type, position, THREADS_A_BLOCK / writer->mapping.lanes, fold->bins, fold->bins,
                 position, position);
}

static void write_fold_end(const writer_t *writer, int position)
{
    const instruction_t *fold = &writer->kernel->code.items[position];
    const short_string_t total = format_short("total%d", position);
    text_t *out = writer->out;
    if (!fold->bins) {
        for (int64_t apart = min64(writer->mapping.lanes, WARP_THREADS) / 2; apart > 0; apart /= 2)
            write_op(
                out, total.chars, fold->op, fold->dtype, total.chars,
                format_short("__shfl_xor_sync(~0U, %s, %" PRId64 ")", total.chars, apart).chars,
                "0");
        text_add(out, "if (lane %% %d == 0) ", WARP_THREADS);
    } else if (writer->mapping.private_bins) {
        if (fold_joins_runs(writer, fold))
            write_flush(out, fold, position, true);
        text_add(out,
                 "__syncthreads();\nfor (bin%d = lane; bin%d < %" PRId64 "; bin%d += lanes) {\n"
                 "total%d = bins%d[set][bin%d];\n",
                 position, position, fold->bins, position, position, position, position);
        write_flush(out, fold, position, false);
        text_add(out, "}\n");
        return;
    }
    write_flush(out, fold, position, false);
}

/* Threads without a point stay, with an empty stretch, because shuffles and barriers need them. */
static void write_reduction(const writer_t *writer)
{
    const kernel_t *kernel = writer->kernel;
    text_t *out = writer->out;
    text_add(out,
             "const Index lanes = %d, lane = thread %% lanes, set = threadIdx.x / lanes;\n"
             "const Index stretch = p.w[%d];\n"
             "const u64 from = (u64)(thread / lanes / kept) * stretch;\n"
             "Index place = thread / lanes %% kept; bool inside = from < p.w[%d];\n",
             writer->mapping.lanes, PARAMETER_STRETCH, PARAMETER_REDUCED);
    write_indices(writer, false, "inside");
    for (int i = 0; i < kernel->code.count; i++)
        if (kernel->code.items[i].action == DO_FOLD)
            write_fold_start(writer, i);
    /* Only with the turns counted beforehand does the compiler overlap their loads; and it turns
     * their addresses into constant offsets only where `place` cannot wrap. */
    const int reduced_axes = order_axes(kernel, &writer->mapping, true, (int[MAX_RANK]){0});
    text_add(
        out,
        "const Index to = inside ? min(from + stretch, (u64)p.w[%d]) : 0, first = from + lane;\n"
        "const Index turns = first < to ? (to - first + lanes - 1) / lanes : 0;\n"
        "#pragma unroll %d\nfor (Index turn = 0; turn < turns; turn++) {\n"
        "%s place = (i64)first + (i64)turn * lanes; bool wanted = true;\n",
        PARAMETER_REDUCED, writer->mapping.unrolled, reduced_axes > 1 ? "Index" : "i64");
    write_indices(writer, true, "wanted");
    text_add(out, "if (!wanted) continue;\n");
    write_body(writer);
    text_add(out, "}\n");
    for (int i = 0; i < kernel->code.count; i++)
        if (kernel->code.items[i].action == DO_FOLD)
            write_fold_end(writer, i);
}

text_t generate_prelude(void)
{
    text_t out = {0};
    text_add(&out, "%s%s", scalar_text, fused_kernel_text);
    return out;
}

char *generate_kernel(const kernel_t *kernel)
{
    text_t out = {0};
    const writer_t writer = {.out = &out, .kernel = kernel, .mapping = mapping_choose(kernel)};
    text_add(&out,
             "extern \"C\" __global__ void __launch_bounds__(%d) ENTRY(const Parameters<%" PRId64
             "> p) {\ntypedef %s Index; const int item = 0;\n"
             "const Index thread = blockIdx.x * (Index)%d + threadIdx.x, kept = p.w[%d];\n",
             THREADS_A_BLOCK, PARAMETER_EXTENTS + kernel->box.rank + kernel->operands.count,
             shape_count(&kernel->box) < 1 << 30 ? "u32" : "u64", THREADS_A_BLOCK, PARAMETER_KEPT);
    write_operands(&writer);
    if (kernel_does(kernel, DO_FOLD))
        write_reduction(&writer);
    else
        write_map(&writer);
    text_add(&out, "}\n");
    return out.chars;
}

/* The number of places that write_indices splits. */
static int64_t count_places(const kernel_t *kernel, const mapping_t *mapping,
                            const launch_t *launch, bool reduced)
{
    int axes[MAX_RANK];
    const int count = order_axes(kernel, mapping, reduced, axes);
    int64_t places = 1;
    for (int k = 0; k < count; k++)
        places *= ceil_div(k == 0 ? launch->extent[axes[k]] : kernel->box.extent[axes[k]],
                           mapping_step(mapping, axes[k]));
    return places;
}

int64_t generate_launch(const kernel_t *kernel, const launch_t *launch, int64_t threads_wanted,
                        int64_t parameters[MAX_PARAMETERS])
{
    /* Every stretch ends in atomics on the same few addresses. */
    enum { LEAST_TERMS = 16, TERMS_A_BIN = 8, MOST_STRETCHES = 8192 };
    const mapping_t mapping = mapping_choose(kernel);
    const int64_t kept = count_places(kernel, &mapping, launch, false), lanes = mapping.lanes;
    const int64_t reduced = count_places(kernel, &mapping, launch, true);
    const int64_t stretches = min64(ceil_div(threads_wanted, kept * lanes), MOST_STRETCHES);
    const int64_t least = TERMS_A_BIN * mapping.private_bins / mapping.pack;
    const int64_t stretch =
        round_up(max64(ceil_div(reduced, stretches), least), lanes * LEAST_TERMS / mapping.pack);
    parameters[PARAMETER_STATUS] = (intptr_t)launch->status;
    parameters[PARAMETER_KEPT] = kept;
    parameters[PARAMETER_REDUCED] = reduced;
    parameters[PARAMETER_STRETCH] = stretch;
    for (int axis = 0; axis < kernel->box.rank; axis++)
        parameters[PARAMETER_EXTENTS + axis] = launch->extent[axis];
    for (int64_t i = 0; i < launch->word_count; i++)
        parameters[PARAMETER_EXTENTS + kernel->box.rank + i] = launch->words[i];
    return ceil_div(kept * lanes * ceil_div(reduced, stretch), THREADS_A_BLOCK);
}
