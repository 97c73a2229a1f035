/* Preloaded by scaling.py. Through MPI's profiling interface it counts a rank's calls that
 * communicate, and their payload, and prints those at the end. A collective counts once, with the
 * bytes of its result, however many messages the library makes of it. */
#include <mpi.h>
#include <stdio.h>

static long long collectives, messages, bytes;

static void count(long long *calls, long long elements, MPI_Datatype type)
{
    int size = 0;
    (void)PMPI_Type_size(type, &size);
    ++*calls;
    bytes += elements * size;
}

int MPI_Bcast(void *data, int n, MPI_Datatype type, int root, MPI_Comm comm)
{
    count(&collectives, n, type);
    return PMPI_Bcast(data, n, type, root, comm);
}

int MPI_Ibcast(void *data, int n, MPI_Datatype type, int root, MPI_Comm comm, MPI_Request *request)
{
    count(&collectives, n, type);
    return PMPI_Ibcast(data, n, type, root, comm, request);
}

int MPI_Iallreduce(const void *from, void *to, int n, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                   MPI_Request *request)
{
    count(&collectives, n, type);
    return PMPI_Iallreduce(from, to, n, type, op, comm, request);
}

int MPI_Iallgather(const void *from, int sent, MPI_Datatype sent_type, void *to, int n,
                   MPI_Datatype type, MPI_Comm comm, MPI_Request *request)
{
    int ranks = 0;
    (void)PMPI_Comm_size(comm, &ranks);
    count(&collectives, (long long)n * ranks, type);
    return PMPI_Iallgather(from, sent, sent_type, to, n, type, comm, request);
}

int MPI_Isend(const void *data, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    count(&messages, n, type);
    return PMPI_Isend(data, n, type, to, tag, comm, request);
}

int MPI_Issend(const void *data, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    count(&messages, n, type);
    return PMPI_Issend(data, n, type, to, tag, comm, request);
}

int MPI_Irecv(void *data, int n, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    count(&messages, n, type);
    return PMPI_Irecv(data, n, type, from, tag, comm, request);
}

int MPI_Finalize(void)
{
    int rank = 0;
    (void)PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    (void)printf("mpi %d %lld %lld %lld\n", rank, collectives, messages, bytes);
    (void)fflush(stdout);
    return PMPI_Finalize();
}
