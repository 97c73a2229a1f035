#include "kernels/cuda/mapping.h"

enum { WIDEST_ACCESS = 16, SHARED_BYTES = 48 << 10 };

static bool stores_along_first_axis(const kernel_t *kernel)
{
    for (const instruction_t *it = kernel->code.items; it < kernel->code.items + kernel->code.count;
         it++)
        if (it->action == DO_STORE && kernel->operands.items[it->operand[0]].stride[0] == 1)
            return kernel->box.rank > 1;
    return false;
}

/* Repeating the code overlaps its loads, but takes several times as long to compile. */
static bool is_worth_repeating(const kernel_t *kernel, int64_t few_points)
{
    enum { SHORT_CODE = 48 };
    return kernel->code.count < SHORT_CODE && !kernel->windows.count &&
           shape_count(&kernel->box) > few_points;
}

/* Whether all packs of the operand are aligned if its first one is. */
static bool keeps_packs_aligned(const kernel_t *kernel, const operand_t *operand, int fastest,
                                int pack)
{
    for (int axis = 0; axis < kernel->box.rank; axis++)
        if (axis != fastest && operand->stride[axis] % pack != 0)
            return false;
    return true;
}

/* With one element of 1 or 2 bytes a thread, too few bytes are in flight to keep DRAM busy. */
static int choose_pack(const kernel_t *kernel, int fastest)
{
    enum { FEW_POINTS = 1 << 20, LEAST_PACK = 4, MOST_PACK = 8 };
    const bool is_last = fastest == kernel->box.rank - 1;
    if (!is_worth_repeating(kernel, FEW_POINTS) || kernel_does(kernel, DO_SPARSE_DOT))
        return 1;
    int64_t narrowest = WIDEST_ACCESS, widest = 1;
    for (const instruction_t *it = kernel->code.items; it < kernel->code.items + kernel->code.count;
         it++) {
        if (it->action != DO_LOAD && it->action != DO_STORE)
            continue;
        const operand_t *operand = &kernel->operands.items[it->operand[0]];
        if (operand->stride[fastest] == 0 || (!is_last && operand->stride[fastest] != 1))
            continue;
        if (operand->stride[fastest] != 1 ||
            !keeps_packs_aligned(kernel, operand, fastest, LEAST_PACK))
            return 1;
        narrowest = min64(narrowest, dtype_size(operand->dtype));
        widest = max64(widest, dtype_size(operand->dtype));
    }
    if (is_last && (narrowest > 2 || kernel->box.extent[fastest] < WARP_THREADS * MOST_PACK))
        return 1;
    for (int64_t i = 0; i < kernel->operands.count; i++)
        if (kernel->operands.items[i].stride[fastest] == 1 &&
            !keeps_packs_aligned(kernel, &kernel->operands.items[i], fastest, MOST_PACK))
            return LEAST_PACK;
    return widest * MOST_PACK <= WIDEST_ACCESS ? MOST_PACK : LEAST_PACK;
}

/* A block has as many sets of bins as fit, up to one for each warp. The sets are those of
 * neighbouring frames, which then share their labels in the L1 cache. */
static void privatize(const kernel_t *kernel, mapping_t *mapping)
{
    enum { TERMS_A_BIN = 64 };
    int64_t bins = 0, bytes = 0, terms = 1;
    for (const instruction_t *it = kernel->code.items; it < kernel->code.items + kernel->code.count;
         it++) {
        bins = max64(bins, it->bins);
        bytes += min64(it->bins, SHARED_BYTES) * dtype_size(it->dtype);
    }
    for (int axis = 0; axis < kernel->box.rank; axis++)
        terms *= has_axis(kernel->reduced, axis) ? kernel->box.extent[axis] : 1;
    if (bins == 0 || bytes > SHARED_BYTES || terms < TERMS_A_BIN * max64(bins, THREADS_A_BLOCK))
        return;
    mapping->private_bins = bins;
    while (mapping->lanes < THREADS_A_BLOCK &&
           THREADS_A_BLOCK / mapping->lanes * bytes > SHARED_BYTES)
        mapping->lanes *= 2;
}

mapping_t mapping_choose(const kernel_t *kernel)
{
    enum { FEW_POINTS = 1 << 16, POINTS_IN_FLIGHT = 8 };
    const int last = kernel->box.rank - 1;
    mapping_t mapping = {.fastest = last, .pack = 1, .lanes = 1, .unrolled = 1};
    if (kernel_does(kernel, DO_SPARSE_DOT) || stores_along_first_axis(kernel))
        mapping.fastest = 0;
    while (has_axis(kernel->reduced, last) && mapping.lanes < WARP_THREADS &&
           2 * mapping.lanes <= kernel->box.extent[last])
        mapping.lanes *= 2;
    if (mapping.lanes == WARP_THREADS)
        privatize(kernel, &mapping);
    if (!kernel_does(kernel, DO_FOLD) || mapping.private_bins) /* other folds gain nothing */
        mapping.pack = choose_pack(kernel, mapping.fastest);
    if (is_worth_repeating(kernel, FEW_POINTS))
        mapping.unrolled = POINTS_IN_FLIGHT / mapping.pack;
    return mapping;
}
