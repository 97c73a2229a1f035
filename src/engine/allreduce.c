/* Merging the fields of accumulators: within a rank, and over all ranks by allreduce. */
#include <stdlib.h>
#include <string.h>

#include "engine/pass.h"

static comm_op_t comm_op(op_t op)
{
    if (op == OP_ADD)
        return COMM_SUM;
    return op == OP_MINIMUM ? COMM_MIN : COMM_MAX;
}

/* A total of dependent `k` counts only where its exponent bin is the highest of all. */
static void drop_lower_totals(const node_t *node, int k, const char *bins, const char *highest,
                              int64_t *totals, int64_t count)
{
    const int64_t size = dtype_size(node->dtype),
                  identity = fold_identity(field_op(node, dependent_field(k)), DTYPE_INT64);
    if (memcmp(bins, highest, (size_t)(count * size)) == 0)
        return;
    for (int64_t i = 0; i < count; i++)
        if (size == 4 ? memcmp(bins + 4 * i, highest + 4 * i, 4) != 0
                      : memcmp(bins + 8 * i, highest + 8 * i, 8) != 0)
            totals[i] = identity;
}

void merge_fields(const node_t *reduction, void *const *from, void *const *into, int64_t count)
{
    const dtype_t dtype = reduction->dtype;
    comm_reduce_local(from[0], into[0], (int)count, dtype, comm_op(reduction->op));
    for (int k = 0; k < reduction->dependents; k++) {
        const int bins = exponent_bin_field(k), totals = dependent_field(k);
        /* The key that has just been merged leaves space for the old bins. */
        const char *old_bins = memcpy(from[0], into[bins], (size_t)(count * dtype_size(dtype)));
        comm_reduce_local(from[bins], into[bins], (int)count, dtype, COMM_MAX);
        drop_lower_totals(reduction, k, old_bins, into[bins], into[totals], count);
        drop_lower_totals(reduction, k, from[bins], into[bins], from[totals], count);
        comm_reduce_local(from[totals], into[totals], (int)count, DTYPE_INT64,
                          comm_op(field_op(reduction, totals)));
    }
}

static status_t combine_dependent(comm_t *comm, const node_t *node, int k, void *const *fields,
                                  diag_t *diag)
{
    enum { PIECE = 1 << 18 };
    const int64_t count = shape_count(&node->shape), size = dtype_size(node->dtype);
    const op_t op = field_op(node, dependent_field(k));
    int64_t *totals = fields[dependent_field(k)];
    char *own = NEW(char, min64(count, PIECE) * size);
    status_t status = STATUS_OK;
    for (int64_t first = 0; first < count && status == STATUS_OK; first += PIECE) {
        const int64_t some = min64(PIECE, count - first);
        char *exponent_bins = (char *)fields[exponent_bin_field(k)] + first * size;
        memcpy(own, exponent_bins, (size_t)(some * size));
        status = comm_allreduce(comm, exponent_bins, some, node->dtype, COMM_MAX, diag);
        drop_lower_totals(node, k, own, exponent_bins, totals + first, some);
    }
    free(own);
    return status == STATUS_OK ? comm_allreduce(comm, totals, count, DTYPE_INT64, comm_op(op), diag)
                               : status;
}

status_t combine_fields(comm_t *comm, const node_t *reduction, void *const *fields, diag_t *diag)
{
    if (comm_size(comm) == 1)
        return STATUS_OK;
    for (int k = 0; k < reduction->dependents; k++)
        TRY(combine_dependent(comm, reduction, k, fields, diag));
    if (reduction->dependents) /* nothing reads the key once its dependents are final */
        return STATUS_OK;
    return comm_allreduce(comm, fields[0], shape_count(&reduction->shape), reduction->dtype,
                          comm_op(reduction->op), diag);
}

status_t combine_keys(comm_t *comm, const node_t *reduction, void *const *fields, diag_t *diag)
{
    if (!reduction->dependents)
        return STATUS_OK;
    return comm_allreduce(comm, fields[0], shape_count(&reduction->shape), reduction->dtype,
                          comm_op(reduction->op), diag);
}
