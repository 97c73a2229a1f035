/* Stands in for <mpi.h> in a build without MPI. Such a build has only communicators of one rank,
 * which call none of this, and every function fails. */
#pragma once

typedef int MPI_Comm, MPI_Request, MPI_Op, MPI_Datatype;
typedef struct {
    int MPI_SOURCE;
} MPI_Status;
typedef void MPI_User_function(void *, void *, int *, MPI_Datatype *);

enum { MPI_SUCCESS, MPI_ERR_OTHER };
enum { MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED };
enum { MPI_MAX_ERROR_STRING = 32, MPI_MAX_LIBRARY_VERSION_STRING = 32 };
enum { MPI_COMM_NULL, MPI_COMM_WORLD, MPI_REQUEST_NULL, MPI_OP_NULL, MPI_INFO_NULL };
enum {
    MPI_STATUS_IGNORE,
    MPI_IN_PLACE,
    MPI_ANY_SOURCE,
    MPI_MIN,
    MPI_ERRORS_RETURN,
    MPI_COMM_TYPE_SHARED
};
enum {
    MPI_BYTE,
    MPI_INT,
    MPI_INT8_T,
    MPI_INT16_T,
    MPI_INT32_T,
    MPI_INT64_T,
    MPI_UINT8_T,
    MPI_UINT16_T,
    MPI_UINT32_T,
    MPI_UINT64_T
};

static inline int mpi_is_absent(int error, ...)
{
    return error;
}

#define MPI_Abort(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Bcast(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Comm_dup(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Comm_free(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Comm_rank(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Comm_set_errhandler(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Comm_size(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Comm_split_type(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Error_string(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Finalized(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Get_count(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Get_library_version(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Iallgather(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Iallreduce(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Ibcast(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Init_thread(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Initialized(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Iprobe(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Irecv(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Is_thread_main(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Isend(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Issend(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Op_create(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Op_free(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Query_thread(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Test(...) mpi_is_absent(MPI_ERR_OTHER, __VA_ARGS__)
#define MPI_Finalize() mpi_is_absent(MPI_ERR_OTHER)
