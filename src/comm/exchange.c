/* One step of a pairwise exchange, which is a non-blocking MPI_Sendrecv. */
#include "base/mem.h"
#include "comm/comm_state.h"

enum { PIECE_BYTES = 16 << 20 }; /* MPI counts in ints */

status_t comm_exchange(comm_t *comm, comm_parcel_t out, comm_parcel_t in, diag_t *diag)
{
    for (int64_t at = 0; at < max64(out.bytes, in.bytes); at += PIECE_BYTES) {
        const int64_t sent = min64(out.bytes - at, PIECE_BYTES),
                      received = min64(in.bytes - at, PIECE_BYTES);
        MPI_Request sending = MPI_REQUEST_NULL, receiving = MPI_REQUEST_NULL;
        if (received > 0)
            TRY(MPI_CHECKED(comm,
                            MPI_Irecv((char *)in.data + at, (int)received, MPI_BYTE, in.rank,
                                      TAG_GATHER, comm->mpi, &receiving),
                            diag));
        if (sent > 0)
            TRY(MPI_CHECKED(comm,
                            MPI_Isend((char *)out.data + at, (int)sent, MPI_BYTE, out.rank,
                                      TAG_GATHER, comm->mpi, &sending),
                            diag));
        TRY(comm_wait(comm, &receiving, received, diag));
        TRY(comm_wait(comm, &sending, sent, diag));
    }
    return STATUS_OK;
}
