/* Only non-blocking calls, because the blocking ones spin on a core while a rank is late. */
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"
#include "comm/comm_state.h"

/* MPI counts in ints, and a reduction allocates as much again, so data goes in pieces. */
enum { PIECE_BYTES = 16 << 20 };

/* Starts a call that sets `request`, and waits for it. */
#define COMPLETE(comm, call, bytes, diag)            \
    do {                                             \
        MPI_Request request = MPI_REQUEST_NULL;      \
        TRY(MPI_CHECKED(comm, call, diag));          \
        TRY(comm_wait(comm, &request, bytes, diag)); \
    } while (0)

static int piece_at(int64_t offset, int64_t bytes)
{
    return (int)min64(bytes - offset, PIECE_BYTES);
}

static status_t broadcast_from(comm_t *comm, int root, void *data, int64_t bytes, diag_t *diag)
{
    for (int64_t at = 0; at < bytes && comm->size > 1; at += PIECE_BYTES) {
        const int piece = piece_at(at, bytes);
        COMPLETE(comm, MPI_Ibcast((char *)data + at, piece, MPI_BYTE, root, comm->mpi, &request),
                 piece, diag);
    }
    return STATUS_OK;
}

status_t comm_broadcast(comm_t *comm, void *data, int64_t bytes, diag_t *diag)
{
    return broadcast_from(comm, 0, data, bytes, diag);
}

static status_t share_failure(comm_t *comm, status_t status, diag_t *shared, diag_t *diag)
{
    int lowest = status == STATUS_OK ? comm->size : comm->rank;
    COMPLETE(comm, MPI_Iallreduce(MPI_IN_PLACE, &lowest, 1, MPI_INT, MPI_MIN, comm->mpi, &request),
             0, diag);
    if (lowest == comm->size)
        return STATUS_OK;
    *shared = *diag;
    shared->status = status;
    return broadcast_from(comm, lowest, shared, sizeof *shared, diag);
}

status_t comm_agree(comm_t *comm, status_t status, diag_t *diag)
{
    if (comm->size == 1)
        return status;
    diag_t shared = {0};
    if (share_failure(comm, status, &shared, diag) != STATUS_OK)
        shared = comm->failure;
    if (shared.status != STATUS_OK)
        *diag = shared;
    return shared.status;
}

status_t comm_allgather(comm_t *comm, const void *mine, int64_t bytes, void *all, diag_t *diag)
{
    if (bytes == 0)
        return STATUS_OK;
    memmove((char *)all + comm->rank * bytes, mine, (size_t)bytes);
    if (comm->size > 1 && bytes <= PIECE_BYTES && bytes * comm->size <= INT_MAX) {
        COMPLETE(comm,
                 MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all, (int)bytes, MPI_BYTE, comm->mpi,
                                &request),
                 bytes * comm->size, diag);
        return STATUS_OK;
    }
    for (int root = 0; root < comm->size; root++)
        TRY(broadcast_from(comm, root, (char *)all + root * bytes, bytes, diag));
    return STATUS_OK;
}

static status_t send_part(comm_t *comm, const char *data, int64_t bytes, diag_t *diag)
{
    for (int64_t at = 0; at < bytes; at += PIECE_BYTES) {
        const int piece = piece_at(at, bytes);
        COMPLETE(comm, MPI_Isend(data + at, piece, MPI_BYTE, 0, TAG_GATHER, comm->mpi, &request),
                 piece, diag);
    }
    return STATUS_OK;
}

static status_t receive_part(comm_t *comm, int rank, char *data, int64_t bytes, diag_t *diag)
{
    for (int64_t at = 0; at < bytes; at += PIECE_BYTES) {
        const int piece = piece_at(at, bytes);
        COMPLETE(comm, MPI_Irecv(data + at, piece, MPI_BYTE, rank, TAG_GATHER, comm->mpi, &request),
                 piece, diag);
    }
    return STATUS_OK;
}

status_t comm_gather(comm_t *comm, const void *mine, int64_t bytes, void **all, int64_t *total,
                     diag_t *diag)
{
    status_t status = STATUS_OK;
    int64_t *sizes = NEW(int64_t, comm->size), sum = 0;
    void *joined = NULL;
    TRY_OUT(comm_allgather(comm, &bytes, sizeof bytes, sizes, diag));
    for (int rank = 0; rank < comm->size && comm->rank == 0; rank++)
        sum += sizes[rank];
    if (comm->rank == 0)
        status = mem_bulk(sum, "the results of all ranks", &joined, diag);
    TRY_OUT(comm_agree(comm, status, diag));
    if (!joined) {
        status = send_part(comm, mine, bytes, diag);
        goto out;
    }
    if (bytes > 0)
        memcpy(joined, mine, (size_t)bytes);
    for (int64_t rank = 1, at = bytes; rank < comm->size; at += sizes[rank++])
        TRY_OUT(receive_part(comm, (int)rank, (char *)joined + at, sizes[rank], diag));
out:
    free(sizes);
    if (status != STATUS_OK)
        free(joined);
    *all = status == STATUS_OK ? joined : NULL;
    *total = status == STATUS_OK ? sum : 0;
    return status;
}

/* MPI's own operations are not used: signed sums may not wrap, and Open MPI 4.1's vectorised sums
 * of narrow types saturate. A callback takes no context, so each type and operation has its own. */
#define DEFINE_OPERATION(name, type, result)                                        \
    static void name(void *from, void *into, int *count, MPI_Datatype *unused)      \
    {                                                                               \
        typedef type element_t;                                                     \
        (void)unused;                                                               \
        for (int i = 0, end = *count; i < end; i++) {                               \
            const element_t a = ((element_t *)from)[i], b = ((element_t *)into)[i]; \
            ((element_t *)into)[i] = (element_t)(result);                           \
        }                                                                           \
    }

/* Wrapping sums and ORs have the same bits for signed integers. */
#define DEFINE_OPERATIONS(bits)                                     \
    DEFINE_OPERATION(sum_##bits, uint##bits##_t, a + b)             \
    DEFINE_OPERATION(or_##bits, uint##bits##_t, a | b)              \
    DEFINE_OPERATION(min_int##bits, int##bits##_t, a < b ? a : b)   \
    DEFINE_OPERATION(max_int##bits, int##bits##_t, a > b ? a : b)   \
    DEFINE_OPERATION(min_uint##bits, uint##bits##_t, a < b ? a : b) \
    DEFINE_OPERATION(max_uint##bits, uint##bits##_t, a > b ? a : b)

DEFINE_OPERATIONS(8)
DEFINE_OPERATIONS(16)
DEFINE_OPERATIONS(32)
DEFINE_OPERATIONS(64)

#define OPERATIONS(sign, bits)                                                         \
    {                                                                                  \
        [COMM_SUM] = sum_##bits, [COMM_OR] = or_##bits, [COMM_MIN] = min_##sign##bits, \
        [COMM_MAX] = max_##sign##bits                                                  \
    }

static MPI_User_function *const operations[DTYPE_COUNT][COMM_OP_COUNT] = {
    [DTYPE_BOOL] =
        {[COMM_SUM] = or_8, [COMM_OR] = or_8, [COMM_MIN] = min_uint8, [COMM_MAX] = max_uint8},
    [DTYPE_INT8] = OPERATIONS(int, 8),
    [DTYPE_INT16] = OPERATIONS(int, 16),
    [DTYPE_INT32] = OPERATIONS(int, 32),
    [DTYPE_INT64] = OPERATIONS(int, 64),
    [DTYPE_UINT8] = OPERATIONS(uint, 8),
    [DTYPE_UINT16] = OPERATIONS(uint, 16),
    [DTYPE_UINT32] = OPERATIONS(uint, 32),
    [DTYPE_UINT64] = OPERATIONS(uint, 64),
};

void comm_reduce_local(void *from, void *into, int count, dtype_t dtype, comm_op_t op)
{
    operations[dtype][op](from, into, &count, NULL);
}

static status_t reduce_pieces(comm_t *comm, char *data, int64_t count, int size, MPI_Op op,
                              diag_t *diag)
{
    const MPI_Datatype types_by_size[] = {
        [1] = MPI_UINT8_T, [2] = MPI_UINT16_T, [4] = MPI_UINT32_T, [8] = MPI_UINT64_T};
    const int64_t bytes = count * size;
    for (int64_t at = 0; at < bytes; at += PIECE_BYTES) {
        const int piece = piece_at(at, bytes);
        COMPLETE(comm,
                 MPI_Iallreduce(MPI_IN_PLACE, data + at, piece / size, types_by_size[size], op,
                                comm->mpi, &request),
                 piece, diag);
    }
    return STATUS_OK;
}

status_t comm_allreduce(comm_t *comm, void *data, int64_t count, dtype_t dtype, comm_op_t op,
                        diag_t *diag)
{
    if (!operations[dtype][op])
        return FAIL(diag, "ranks combine integers only, not %s", dtype_name(dtype));
    if (comm->size == 1)
        return STATUS_OK;
    MPI_Op handle = MPI_OP_NULL;
    TRY(MPI_CHECKED(comm, MPI_Op_create(operations[dtype][op], true, &handle), diag));
    TRY(reduce_pieces(comm, data, count, (int)dtype_size(dtype), handle, diag));
    return MPI_CHECKED(comm, MPI_Op_free(&handle), diag);
}
