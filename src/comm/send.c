/* Messages between the workers of different ranks. MPI is funneled, so a worker queues its message
 * and sleeps while the main thread sends it. The sends are synchronous: that bounds the memory in
 * flight, and a rank whose work has ended has no message left on the way. */
#include "base/mem.h"
#include "comm/comm_state.h"

void comm_send(comm_t *comm, int rank, const void *message, int32_t bytes)
{
    monitor_enter(&comm->monitor);
    send_t send = {.rank = rank, .message = message, .bytes = bytes, .next = comm->sends};
    comm->sends = &send;
    monitor_notify(&comm->monitor);
    while (!send.done && !comm->abandoned)
        monitor_wait(&comm->monitor);
    if (comm->abandoned)
        comm->sends = NULL;
    monitor_leave(&comm->monitor);
}

static status_t start_sends(comm_t *comm, traffic_t *traffic, bool *moved, diag_t *diag)
{
    monitor_enter(&comm->monitor);
    send_t *queued = comm->sends;
    comm->sends = NULL;
    monitor_leave(&comm->monitor);
    while (queued) {
        send_t *send = queued;
        queued = send->next;
        send->next = traffic->under_way;
        traffic->under_way = send;
        *moved = true;
        TRY(MPI_CHECKED(comm,
                        MPI_Issend(send->message, send->bytes, MPI_BYTE, send->rank, TAG_SEND,
                                   comm->mpi, &send->request),
                        diag));
    }
    return STATUS_OK;
}

static status_t complete_sends(comm_t *comm, traffic_t *traffic, bool *moved, diag_t *diag)
{
    for (send_t **link = &traffic->under_way; *link;) {
        send_t *send = *link;
        int done = 0;
        TRY(MPI_CHECKED(comm, MPI_Test(&send->request, &done, MPI_STATUS_IGNORE), diag));
        if (!done) {
            link = &send->next;
            continue;
        }
        *link = send->next;
        *moved = true;
        monitor_enter(&comm->monitor);
        send->done = true;
        monitor_notify(&comm->monitor);
        monitor_leave(&comm->monitor);
    }
    return STATUS_OK;
}

static status_t receive_one(comm_t *comm, const comm_work_t *work, traffic_t *traffic, bool *moved,
                            diag_t *diag)
{
    int arrived = 0, bytes = 0;
    MPI_Status sender;
    TRY(MPI_CHECKED(comm, MPI_Iprobe(MPI_ANY_SOURCE, TAG_SEND, comm->mpi, &arrived, &sender),
                    diag));
    if (!arrived)
        return STATUS_OK;
    TRY(MPI_CHECKED(comm, MPI_Get_count(&sender, MPI_BYTE, &bytes), diag));
    traffic->buffer = mem_grow(traffic->buffer, &traffic->capacity, bytes, 1);
    MPI_Request request = MPI_REQUEST_NULL;
    TRY(MPI_CHECKED(comm,
                    MPI_Irecv(traffic->buffer, bytes, MPI_BYTE, sender.MPI_SOURCE, TAG_SEND,
                              comm->mpi, &request),
                    diag));
    TRY(comm_wait(comm, &request, bytes, diag));
    work->receive(work->context, traffic->buffer, bytes);
    comm->pulse++;
    *moved = true;
    return STATUS_OK;
}

status_t traffic_progress(comm_t *comm, const comm_work_t *work, traffic_t *traffic, bool *moved,
                          diag_t *diag)
{
    TRY(start_sends(comm, traffic, moved, diag));
    TRY(receive_one(comm, work, traffic, moved, diag));
    return complete_sends(comm, traffic, moved, diag);
}
