/* Creating a communicator, and waiting for its requests. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/system.h"
#include "comm/comm_state.h"

/* With the lock on MPI. */
static void record_failure(comm_t *comm, const diag_t *cause)
{
    diag_record(&comm->failure, STATUS_FAILED, "%s", cause->message);
    comm->has_failed = true;
}

void comm_fail(comm_t *comm, const diag_t *cause)
{
    monitor_enter(&comm->mpi_lock);
    record_failure(comm, cause);
    monitor_leave(&comm->mpi_lock);
}

bool comm_begin_call(comm_t *comm)
{
    monitor_enter(&comm->mpi_lock);
    return !comm->has_failed;
}

status_t comm_end_call(comm_t *comm, int code, const char *call, diag_t *diag)
{
    if (code != MPI_SUCCESS) {
        char text[MPI_MAX_ERROR_STRING] = "";
        int length = 0;
        diag_t cause = {0};
        if (MPI_Error_string(code, text, &length) != MPI_SUCCESS)
            (void)snprintf(text, sizeof text, "error %d", code);
        diag_record(&cause, STATUS_FAILED, "%.*s failed on rank %d (%s): %s",
                    (int)strcspn(call, "("), call, comm->rank, comm->host, text);
        record_failure(comm, &cause);
    }
    monitor_leave(&comm->mpi_lock);
    return code == MPI_SUCCESS ? STATUS_OK : FAIL(diag, "%s", comm->failure.message);
}

double comm_nap(double waited, double longest)
{
    return fmin(fmax(waited / 16, 10e-6), longest);
}

status_t comm_wait(comm_t *comm, MPI_Request *request, int64_t bytes, diag_t *diag)
{
    enum { BULK_BYTES = 32768 };
    const double start = clock_seconds();
    for (;;) {
        int done = 0;
        TRY(MPI_CHECKED(comm, MPI_Test(request, &done, MPI_STATUS_IGNORE), diag));
        if (done)
            return STATUS_OK;
        comm->pulse++;
        /* Ranks that arrive together are done sooner than the shortest sleep. */
        const double waited = clock_seconds() - start;
        if (waited < 20e-6 + (bytes > BULK_BYTES ? (double)bytes / 100e6 : 0)) {
            (void)sched_yield();
        } else {
            const double nap = comm_nap(waited, bytes > BULK_BYTES ? 0 : comm->longest_nap);
            (void)nanosleep(&(struct timespec){.tv_nsec = 1 + (long)(nap * 1e9)}, NULL);
        }
    }
}

status_t comm_try_receive(comm_t *comm, int tag, void *message, int bytes, int *sender,
                          diag_t *diag)
{
    int arrived = 0;
    MPI_Status envelope;
    MPI_Request request = MPI_REQUEST_NULL;
    TRY(MPI_CHECKED(comm, MPI_Iprobe(MPI_ANY_SOURCE, tag, comm->mpi, &arrived, &envelope), diag));
    *sender = arrived ? envelope.MPI_SOURCE : -1;
    if (!arrived)
        return STATUS_OK;
    TRY(MPI_CHECKED(comm, MPI_Irecv(message, bytes, MPI_BYTE, *sender, tag, comm->mpi, &request),
                    diag));
    return comm_wait(comm, &request, 0, diag);
}

static status_t find_node(comm_t *comm, diag_t *diag)
{
    status_t status = STATUS_OK;
    MPI_Comm node = MPI_COMM_NULL;
    TRY(MPI_CHECKED(
        comm,
        MPI_Comm_split_type(comm->mpi, MPI_COMM_TYPE_SHARED, comm->rank, MPI_INFO_NULL, &node),
        diag));
    comm->node = comm->rank;
    TRY_OUT(MPI_CHECKED(comm, MPI_Comm_rank(node, &comm->local_rank), diag));
    TRY_OUT(MPI_CHECKED(comm, MPI_Comm_size(node, &comm->local_size), diag));
    TRY_OUT(MPI_CHECKED(comm, MPI_Bcast(&comm->node, 1, MPI_INT, 0, node), diag));
out:
    TRY(MPI_CHECKED(comm, MPI_Comm_free(&node), diag));
    return status;
}

static status_t check_mpi_is_usable(bool *takes_any_thread, diag_t *diag)
{
    int started = 0, finished = 0, level = MPI_THREAD_SINGLE, is_main = 0;
    if (!H5MILL_HAS_MPI)
        return REFUSE(diag, "this build of h5mill has no MPI");
    if (MPI_Initialized(&started) != MPI_SUCCESS || MPI_Finalized(&finished) != MPI_SUCCESS ||
        !started || finished)
        return REFUSE(diag, "MPI is not running; h5mill does not start it");
    if (MPI_Query_thread(&level) != MPI_SUCCESS || MPI_Is_thread_main(&is_main) != MPI_SUCCESS)
        return FAIL(diag, "cannot find MPI's level of thread support");
    if (level < MPI_THREAD_FUNNELED)
        return REFUSE(diag, "h5mill uses threads, so MPI has to be started by MPI_Init_thread with "
                            "MPI_THREAD_FUNNELED or more");
    if (level == MPI_THREAD_FUNNELED && !is_main)
        return REFUSE(diag,
                      "under MPI_THREAD_FUNNELED only the thread that started MPI may use it");
    *takes_any_thread = level > MPI_THREAD_FUNNELED;
    return STATUS_OK;
}

status_t comm_join(comm_t *comm, const void *mpi_comm, diag_t *diag)
{
    TRY(check_mpi_is_usable(&comm->takes_any_thread, diag));
    if (comm->mpi != MPI_COMM_NULL)
        return REFUSE(diag, "the context has a communicator already");
    if (!mpi_comm || *(const MPI_Comm *)mpi_comm == MPI_COMM_NULL)
        return REFUSE(diag, "the communicator is null");
    TRY(MPI_CHECKED(comm, MPI_Comm_dup(*(const MPI_Comm *)mpi_comm, &comm->mpi), diag));
    TRY(MPI_CHECKED(comm, MPI_Comm_set_errhandler(comm->mpi, MPI_ERRORS_RETURN), diag));
    TRY(MPI_CHECKED(comm, MPI_Comm_rank(comm->mpi, &comm->rank), diag));
    TRY(MPI_CHECKED(comm, MPI_Comm_size(comm->mpi, &comm->size), diag));
    TRY(find_node(comm, diag));

    /* A poll costs some microseconds, and all the ranks of a core should take a few percent. */
    const cores_t cores = cores_of_process(0);
    const double ranks_per_core = (double)comm->local_size / fmax(cores_count(&cores), 1);
    comm->longest_nap = fmin(fmax(ranks_per_core * 250e-6, 1e-3), 10e-3);
    return STATUS_OK;
}

comm_t *comm_create(void)
{
    comm_t *comm = NEW(comm_t, 1);
    comm->mpi = MPI_COMM_NULL;
    comm->size = comm->local_size = 1;
    monitor_init(&comm->monitor);
    monitor_init(&comm->mpi_lock);
    if (gethostname(comm->host, sizeof comm->host - 1) != 0)
        (void)snprintf(comm->host, sizeof comm->host, "unknown");
    return comm;
}

void comm_destroy(comm_t **comm)
{
    comm_t *old = *comm;
    if (!old)
        return;
    /* A caller's garbage collector may get here after MPI has ended. A failure changes no result.
     */
    int finished = 0;
    if (old->mpi != MPI_COMM_NULL && MPI_Finalized(&finished) == MPI_SUCCESS && !finished)
        (void)MPI_CHECKED(old, MPI_Comm_free(&old->mpi), &(diag_t){0});
    watchdog_destroy(&old->watchdog);
    counter_detach(old);
    monitor_destroy(&old->mpi_lock);
    monitor_destroy(&old->monitor);
    free(old);
    *comm = NULL;
}

bool comm_has_failed(const comm_t *comm)
{
    return comm->has_failed;
}

int comm_rank(const comm_t *comm)
{
    return comm->rank;
}

int comm_size(const comm_t *comm)
{
    return comm->size;
}

const char *comm_host(const comm_t *comm)
{
    return comm->host;
}

int comm_node(const comm_t *comm)
{
    return comm->node;
}

int comm_local_rank(const comm_t *comm)
{
    return comm->local_rank;
}

int comm_local_size(const comm_t *comm)
{
    return comm->local_size;
}
