/* A heartbeat failure detector. A thread on each rank sends heartbeats to the next rank in a ring
 * and listens for those of the one before, whatever the main thread is doing. So a rank that writes
 * an index for an hour is alive, and one that is stopped or whose node is dead is not.
 *
 * The thread also watches its own rank during a pass: that is stuck if it neither gets further, nor
 * waits for another rank or for frames, nor computes. Outside a pass it is stuck only in a call
 * that opens or reads a file.
 *
 * Time is counted in the thread's own ticks, so it stands still while the whole job is suspended.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/mem.h"
#include "base/watched_calls.h"
#include "comm/comm_state.h"

static const double DEFAULT_TIMEOUT = 600, LONGEST_TICK = 0.2; /* seconds */
static const double TICKS_A_TIMEOUT = 50, BEATS_A_TIMEOUT = 10;
/* Of one core. Threads that only poll take less. */
static const double LEAST_LOAD = 0.05;

/* GOODBYE is a rank's last signal, so none is left over for the next run. */
typedef enum { SIGNAL_BEAT, SIGNAL_GOODBYE, SIGNAL_SILENT, SIGNAL_STUCK } signal_kind_t;

typedef struct {
    int kind, rank; /* the rank that it is about */
} signal_t;

typedef struct {
    double timeout; /* infinite if the rank cannot take part */
    char host[HOST_NAME_MAX + 1];
} member_t;

struct watchdog {
    comm_t *comm;
    member_t *members;
    double timeout;
    clockid_t main_clock;
    thread_t thread;
    monitor_t lock; /* guards `is_leaving` */
    bool is_leaving;

    signal_t beat, goodbye, verdict; /* they outlive their sends */
    MPI_Request sending;
    bool said_goodbye, heard_goodbye;
    double since_beat, silence, standstill; /* seconds */
    int64_t pulse;                          /* when the standstill began, */
    double worked;                          /* as this is */
    diag_t diag;
};

static void fail_with(watchdog_t *dog, signal_t verdict, diag_t *diag)
{
    diag_record(diag, STATUS_FAILED,
                "rank %d on %s is frozen: %s for %g s (--rank-timeout). --resume goes on from the "
                "last checkpoint, if there is one",
                verdict.rank, dog->members[verdict.rank].host,
                verdict.kind == SIGNAL_SILENT ? "it has not answered"
                                              : "its reads, writes or kernels have not returned",
                dog->timeout);
}

static status_t send_signal(watchdog_t *dog, int rank, const signal_t *signal, MPI_Request *request)
{
    return MPI_CHECKED(
        dog->comm,
        MPI_Isend(signal, sizeof *signal, MPI_BYTE, rank, TAG_WATCHDOG, dog->comm->mpi, request),
        &dog->diag);
}

static status_t test_request(watchdog_t *dog, MPI_Request *request, int *is_done)
{
    return MPI_CHECKED(dog->comm, MPI_Test(request, is_done, MPI_STATUS_IGNORE), &dog->diag);
}

/* Some of them may never take it. */
static status_t tell_all(watchdog_t *dog)
{
    const int size = dog->comm->size;
    MPI_Request *requests = NEW(MPI_Request, size);
    status_t status = STATUS_OK;
    for (int rank = 0; rank < size; rank++) {
        requests[rank] = MPI_REQUEST_NULL;
        if (rank != dog->comm->rank && rank != dog->verdict.rank)
            TRY_OUT(send_signal(dog, rank, &dog->verdict, &requests[rank]));
    }
    const double begin = clock_seconds(), patience = 2;
    for (int rank = 0, is_done = 0; rank < size; rank++) {
        do
            TRY_OUT(test_request(dog, &requests[rank], &is_done));
        while (!is_done && nap_within(begin, patience));
    }
out:
    free(requests);
    return status;
}

/* The owner of MPI hears of it first, and may end the job at once. */
static status_t declare_frozen(watchdog_t *dog, signal_kind_t kind, int rank)
{
    dog->verdict = (signal_t){.kind = (int)kind, .rank = rank};
    fail_with(dog, dog->verdict, &dog->diag);
    monitor_enter(&dog->comm->mpi_lock);
    diag_frozen("%s", dog->diag.message);
    monitor_leave(&dog->comm->mpi_lock);
    (void)tell_all(dog);
    return STATUS_FAILED;
}

static status_t hear(watchdog_t *dog, double seconds)
{
    comm_t *comm = dog->comm;
    dog->silence += seconds;
    while (!dog->heard_goodbye || !dog->said_goodbye) {
        signal_t signal = {0};
        int sender = -1;
        TRY(comm_try_receive(comm, TAG_WATCHDOG, &signal, sizeof signal, &sender, &dog->diag));
        if (sender < 0)
            break;
        if (signal.kind == SIGNAL_SILENT || signal.kind == SIGNAL_STUCK) {
            fail_with(dog, signal, &dog->diag);
            return STATUS_FAILED;
        }
        dog->silence = 0;
        dog->heard_goodbye = signal.kind == SIGNAL_GOODBYE;
    }
    if (dog->heard_goodbye || dog->silence < dog->timeout)
        return STATUS_OK;
    return declare_frozen(dog, SIGNAL_SILENT, (comm->rank + comm->size - 1) % comm->size);
}

/* Sets `is_out` if no send is under way afterwards. */
static status_t speak(watchdog_t *dog, double seconds, bool is_leaving, int *is_out)
{
    const int next = (dog->comm->rank + 1) % dog->comm->size;
    dog->since_beat += seconds;
    TRY(test_request(dog, &dog->sending, is_out));
    if (!*is_out || dog->said_goodbye ||
        (!is_leaving && dog->since_beat < dog->timeout / BEATS_A_TIMEOUT))
        return STATUS_OK;
    dog->since_beat = 0;
    dog->said_goodbye = is_leaving;
    TRY(send_signal(dog, next, is_leaving ? &dog->goodbye : &dog->beat, &dog->sending));
    return test_request(dog, &dog->sending, is_out);
}

/* NaN if the clock cannot be read. */
static double cpu_seconds(clockid_t clock)
{
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? (double)time.tv_sec + (double)time.tv_nsec / 1e9
                                            : NAN;
}

static status_t examine_own_rank(watchdog_t *dog, double seconds)
{
    const comm_t *comm = dog->comm;
    const double worked = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_seconds(dog->main_clock) -
                          cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
    const bool is_idle = worked - dog->worked < LEAST_LOAD * dog->timeout;
    const bool is_in_pass = comm->expects_pulse;
    const int64_t pulse = is_in_pass ? comm->pulse : watched_calls_pulse();
    dog->standstill += seconds;
    if ((!is_in_pass && pulse == 0) || pulse != dog->pulse || !is_idle) {
        dog->standstill = 0;
        dog->pulse = pulse;
        dog->worked = worked;
    }
    return dog->standstill < dog->timeout ? STATUS_OK
                                          : declare_frozen(dog, SIGNAL_STUCK, comm->rank);
}

/* Returns whether the rank is leaving. News of that ends the sleep. */
static bool sleep_until(watchdog_t *dog, double until, bool was_leaving)
{
    monitor_enter(&dog->lock);
    while (dog->is_leaving == was_leaving && monitor_wait_until(&dog->lock, until))
        continue;
    const bool is_leaving = dog->is_leaving;
    monitor_leave(&dog->lock);
    return is_leaving;
}

static status_t keep_watch(watchdog_t *dog)
{
    const double tick = fmin(dog->timeout / TICKS_A_TIMEOUT, LONGEST_TICK);
    double now = clock_seconds(), leaving_for = 0;
    bool is_leaving = false;
    for (int is_out = 0; !(dog->said_goodbye && dog->heard_goodbye && is_out);) {
        const double before = now;
        is_leaving =
            sleep_until(dog, now + (is_leaving ? comm_nap(leaving_for, tick) : tick), is_leaving);
        now = clock_seconds();
        const double seconds = fmin(now - before, 2 * tick);
        if (dog->said_goodbye)
            leaving_for += seconds;
        TRY(speak(dog, seconds, is_leaving, &is_out));
        TRY(hear(dog, seconds));
        TRY(examine_own_rank(dog, seconds));
    }
    return STATUS_OK;
}

static void *run_watchdog(void *argument)
{
    watchdog_t *dog = argument;
    if (keep_watch(dog) != STATUS_OK)
        comm_fail(dog->comm, &dog->diag);
    return NULL;
}

void watchdog_destroy(watchdog_t **handle)
{
    watchdog_t *dog = *handle;
    if (!dog)
        return;
    monitor_destroy(&dog->lock);
    free(dog->members);
    free(dog);
    *handle = NULL;
}

status_t comm_start_watchdog(comm_t *comm, double timeout, diag_t *diag)
{
    if (comm->size == 1)
        return STATUS_OK;
    if (comm_has_failed(comm))
        return FAIL(diag, "%s", comm->failure.message);
    watchdog_t *dog = comm->watchdog = NEW(watchdog_t, 1);
    *dog = (watchdog_t){.comm = comm,
                        .members = NEW(member_t, comm->size),
                        .beat = {.kind = SIGNAL_BEAT, .rank = comm->rank},
                        .goodbye = {.kind = SIGNAL_GOODBYE, .rank = comm->rank},
                        .sending = MPI_REQUEST_NULL};
    monitor_init(&dog->lock);
    member_t *own = &dog->members[comm->rank];
    own->timeout = timeout > 0 ? timeout : DEFAULT_TIMEOUT;
    if (!comm->takes_any_thread || pthread_getcpuclockid(pthread_self(), &dog->main_clock) != 0)
        own->timeout = INFINITY;
    memcpy(own->host, comm->host, sizeof own->host);
    TRY(comm_allgather(comm, own, sizeof *own, dog->members, diag));
    for (int rank = 0; rank < comm->size; rank++)
        dog->timeout = fmax(dog->timeout, dog->members[rank].timeout);
    if (isinf(dog->timeout) || thread_start(&dog->thread, run_watchdog, dog, diag) == STATUS_OK)
        return STATUS_OK;
    comm_fail(comm, diag);
    return STATUS_FAILED;
}

status_t comm_stop_watchdog(comm_t *comm, status_t status, diag_t *diag)
{
    watchdog_t *dog = comm->watchdog;
    if (!dog)
        return status;
    monitor_enter(&dog->lock);
    dog->is_leaving = true;
    monitor_notify(&dog->lock);
    monitor_leave(&dog->lock);
    thread_join(&dog->thread);
    if (comm_has_failed(comm)) { /* MPI may still read the signals */
        *diag = comm->failure;
        return STATUS_FAILED;
    }
    watchdog_destroy(&comm->watchdog);
    return status;
}
