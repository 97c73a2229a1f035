/* An MPI program that uses the library, for test_mpi_host.py.
 *
 * usage: h5mill_mpi_host halves|unequal|single|frozen|FUNCTION:N
 * The last makes the Nth call of MPI_Isend or MPI_Iallreduce on rank 1 fail. */
#include <h5mill.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH = 1 << 20, ABORT_STATUS = 42 };

static const char *scenario;
static int world_rank;

static bool is_due(const char *function)
{
    static long calls;
    const size_t length = strlen(function);
    return world_rank == 1 && strncmp(scenario, function, length) == 0 && scenario[length] == ':' &&
           ++calls == strtol(scenario + length + 1, NULL, 10);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return is_due("MPI_Isend") ? MPI_ERR_OTHER
                               : PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request)
{
    if (world_rank == 1 && strcmp(scenario, "frozen") == 0)
        (void)raise(SIGSTOP);
    return is_due("MPI_Iallreduce")
               ? MPI_ERR_OTHER
               : PMPI_Iallreduce(sendbuf, recvbuf, count, datatype, op, comm, request);
}

/* Writes 0, k, 2k, ... to outK.h5, and prints their sum. */
static h5mill_status work(h5mill_context *context, int64_t k)
{
    static int64_t values[LENGTH];
    for (int64_t i = 0; i < LENGTH; i++)
        values[i] = k * i;
    const h5mill_ndarray array = {.dtype = "int64", .ndim = 1, .shape = {LENGTH}, .data = values};
    h5mill_job *job = h5mill_job_from_text(
        context, "params: {k: 0}\ninputs: {x: }\noutput: out${k}.h5\n"
                 "datasets: {total: sum(x), y: {expr: x, compression: zstd, chunks: [4096]}}\n");
    h5mill_job_set(job, "k", k == 1 ? "1" : "2");
    h5mill_results *results = NULL;
    h5mill_status status = h5mill_job_lend(job, "x", &array);
    if (status == H5MILL_OK)
        status = h5mill_set_option(context, "batch", "65536");
    if (status == H5MILL_OK)
        status = h5mill_set_option(context, "rank-timeout", "1");
    if (status == H5MILL_OK)
        status = h5mill_run(job);
    if (status == H5MILL_OK)
        status = h5mill_compute(job, &results);
    if (status == H5MILL_OK)
        printf("rank %d: %lld %d\n", world_rank,
               *(long long *)h5mill_results_array(results, 0)->data,
               memcmp(h5mill_results_array(results, 1)->data, values, sizeof values));
    h5mill_results_destroy(results);
    h5mill_job_destroy(job);
    return status;
}

int main(int argc, char **argv)
{
    int level = 0, own_message = 0, arrived = 0;
    scenario = argc > 1 ? argv[1] : "";
    int wanted = strcmp(scenario, "single") ? MPI_THREAD_FUNNELED : MPI_THREAD_SINGLE;
    if (strcmp(scenario, "frozen") == 0)
        wanted = MPI_THREAD_SERIALIZED;
    MPI_Init_thread(NULL, NULL, wanted, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    const int half = strcmp(scenario, "halves") == 0 ? world_rank % 2 : 0;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, half, 0, &comm);
    /* A receive of the program's own, which none of the library's messages may match. */
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&own_message, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);

    h5mill_context *context = h5mill_context_create();
    h5mill_status status = h5mill_set_comm(context, &comm);
    if (status == H5MILL_OK)
        status = work(context, 1 + (strcmp(scenario, "unequal") == 0 ? world_rank : half));
    if (status != H5MILL_OK)
        printf("rank %d: status %d: %s\n", world_rank, status, h5mill_error(context));
    if (fflush(stdout) != 0 || h5mill_comm_failed(context))
        MPI_Abort(MPI_COMM_WORLD, ABORT_STATUS);
    h5mill_context_destroy(context);

    MPI_Request_get_status(request, &arrived, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return arrived;
}
