/* The counter that the ranks share. It lives on rank 0, and the others add to it by message
 * (watch.c), or with an atomic fetch-and-add where they can map its memory. That is faster, and
 * does not wait for a rank 0 that is starved of CPU time.
 *
 * The memory is a System V segment and not an MPI window, because MPI_Win_free is a barrier, which
 * neither a failed run nor a garbage collector can take part in. */
#include <stdatomic.h>
#include <sys/random.h>
#include <sys/shm.h>

#include "comm/comm_state.h"

struct shared_counter {
    _Atomic int64_t value;
    uint64_t token;
};

/* In a container of its own, a rank may know another segment by this number, but not this token. */
typedef struct {
    int64_t segment; /* negative if there is none */
    uint64_t token;
} counter_offer_t;

static shared_counter_t *attach_segment(int segment)
{
    void *memory = shmat(segment, NULL, 0);
    return (intptr_t)memory == -1 ? NULL : memory;
}

void counter_detach(comm_t *comm)
{
    if (comm->shared_counter)
        (void)shmdt(comm->shared_counter); /* fails only for an address that is not attached */
    comm->shared_counter = NULL;
}

/* The segment is marked for removal at once, so that a killed job leaves none behind. Linux lets
 * others attach it for as long as this rank has it. */
static counter_offer_t create_segment(comm_t *comm)
{
    counter_offer_t offer = {.segment = -1};
    if (getrandom(&offer.token, sizeof offer.token, 0) != (ssize_t)sizeof offer.token)
        return offer;
    const int segment = shmget(IPC_PRIVATE, sizeof(shared_counter_t), 0600);
    if (segment < 0)
        return offer;
    comm->shared_counter = attach_segment(segment);
    if (shmctl(segment, IPC_RMID, NULL) == 0 && comm->shared_counter) {
        comm->shared_counter->token = offer.token;
        offer.segment = segment;
    }
    return offer;
}

static void take_offer(comm_t *comm, counter_offer_t offer)
{
    if (offer.segment < 0)
        return;
    comm->shared_counter = attach_segment((int)offer.segment);
    if (comm->shared_counter && comm->shared_counter->token != offer.token)
        counter_detach(comm);
}

status_t comm_counter_place(comm_t *comm, bool in_shared_memory, diag_t *diag)
{
    counter_detach(comm);
    if (!in_shared_memory || comm->size == 1)
        return STATUS_OK;
    counter_offer_t offer = comm->rank == 0 ? create_segment(comm) : (counter_offer_t){0};
    TRY(comm_broadcast(comm, &offer, sizeof offer, diag));
    if (comm->rank != 0)
        take_offer(comm, offer);
    return STATUS_OK;
}

static _Atomic int64_t *counter_of(comm_t *comm)
{
    return comm->shared_counter ? &comm->shared_counter->value : &comm->counter;
}

int64_t counter_add_here(comm_t *comm, int64_t amount)
{
    return atomic_fetch_add(counter_of(comm), amount);
}

/* The broadcast keeps the others from adding too early. */
status_t comm_counter_set(comm_t *comm, int64_t value, diag_t *diag)
{
    if (comm->rank == 0)
        *counter_of(comm) = value;
    comm->counter_in_use = true;
    return comm_broadcast(comm, &value, sizeof value, diag);
}

status_t comm_counter_get(comm_t *comm, int64_t *value, diag_t *diag)
{
    *value = *counter_of(comm);
    return comm_broadcast(comm, value, sizeof *value, diag);
}

status_t comm_counter_add(comm_t *comm, int64_t amount, int64_t *before, diag_t *diag)
{
    if (!comm->counter_in_use)
        return FAIL(diag, "the ranks' counter is used before it was set");
    if (comm->rank == 0 || comm->shared_counter) {
        *before = counter_add_here(comm, amount);
        return STATUS_OK;
    }
    monitor_enter(&comm->monitor);
    claim_t claim = {.amount = amount, .next = comm->claims};
    comm->claims = &claim;
    monitor_notify(&comm->monitor);
    while (!claim.answered && !comm->abandoned)
        monitor_wait(&comm->monitor);
    if (comm->abandoned)
        comm->claims = NULL;
    monitor_leave(&comm->monitor);
    *before = claim.before;
    return claim.answered ? STATUS_OK : FAIL(diag, "this rank has lost contact with rank 0");
}
