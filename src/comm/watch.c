/* Watching the other ranks while work runs, and carrying their claims on the counter.
 *
 * Every rank talks to rank 0 alone. Messages between two ranks keep their order, ENDED is a rank's
 * last and RELEASE is rank 0's last to it, so none is left over for the next watch.
 *
 * The main thread sleeps on the comm's monitor, where a worker's claim wakes it at once. It cannot
 * sleep in the work's own `wait` at the same time, so a polling thread does that. */
#include <math.h>
#include <stdlib.h>

#include "base/mem.h"
#include "comm/comm_state.h"

typedef enum {
    MESSAGE_ADD, /* to rank 0, with an amount */
    MESSAGE_COUNTERS,
    MESSAGE_FAILED,
    MESSAGE_INTERRUPTED,
    MESSAGE_ENDED,
    MESSAGE_BEFORE, /* from rank 0, with the counter before the addition */
    MESSAGE_TOTAL,  /* answers COUNTERS with the batches of all ranks */
    MESSAGE_CANCEL,
    MESSAGE_HALT,
    MESSAGE_RELEASE,
    MESSAGE_KINDS
} message_kind_t;

typedef struct {
    int64_t kind, value;
    comm_counters_t counters; /* the sender's, with every message */
} message_t;

enum { MESSAGE_WORDS = sizeof(message_t) / sizeof(int64_t) };

typedef struct {
    message_t message;
    MPI_Request request;
} mailbox_t;

/* What the work has come to. */
typedef struct {
    bool failed, interrupted, ended;
    comm_counters_t counters;
} work_state_t;

typedef struct {
    comm_t *comm;
    const comm_work_t *work;
    work_state_t progress;           /* under the comm's monitor, */
    bool cancel_wanted, halt_wanted; /* as these are */

    diag_t *diag;
    mailbox_t inbox;
    mailbox_t *outbox; /* one for each peer and kind of message, so that no send has to wait */
    int64_t outbox_count;
    work_state_t told; /* the progress that has been passed on */
    claim_t *asked;    /* the claims whose answer is awaited */
    int ended_peers;   /* on rank 0 */
    bool cancel_sent, halt_sent, released;
    double last_event;
    comm_counters_t *peer_counters; /* on rank 0, of each peer; negative until it has told */
    int64_t peer_batches;           /* their sum */
    double begin, counters_due;
    traffic_t traffic;
} watch_t;

/* Seconds. A failure takes two of the first and one of the second to reach every rank. */
static const double poll_step = 0.02, idle_nap = 0.02;

/* A rank looks for claims and messages less often once none has come for a while. */
static const double busy_counter_nap = 100e-6, quiet_counter_nap = 500e-6, quiet_after = 0.05;

/* The step between counters grows with the age of the watch, so that a slow rank learns of it early
 * in a short pass too. It is longer where they would add up to more messages a second than this. */
static const double first_counters_step = 0.02, counters_step = 0.2, most_reports_a_second = 1000;

static void *poll_work(void *argument)
{
    watch_t *watch = argument;
    const comm_work_t *work = watch->work;
    monitor_t *monitor = &watch->comm->monitor;
    work_state_t progress = {0};
    int64_t pulse = 0;
    for (bool cancelled = false, halted = false; !progress.ended;) {
        progress.ended = work->wait(work->context, poll_step);
        progress.failed = progress.failed || (work->failed && work->failed(work->context));
        progress.interrupted = work->interrupted && work->interrupted(work->context);
        if (work->counters)
            progress.counters = work->counters(work->context);
        const int64_t last_pulse = pulse;
        pulse = work->pulse ? work->pulse(work->context) : 0;
        if (pulse != last_pulse)
            watch->comm->pulse++;
        if (work->show && watch->comm->size == 1)
            work->show(work->context, progress.counters);
        monitor_enter(monitor);
        if (progress.ended || progress.failed != watch->progress.failed)
            monitor_notify(monitor);
        watch->progress = progress;
        const bool cancel = watch->cancel_wanted || progress.failed;
        const bool halt = watch->halt_wanted || progress.interrupted;
        monitor_leave(monitor);
        if (halt && !halted && !progress.ended) {
            work->halt(work->context);
            halted = true;
        }
        if (cancel && work->cancel && !cancelled && !progress.ended) {
            work->cancel(work->context);
            cancelled = true;
        }
    }
    return NULL;
}

static void cancel_here(watch_t *watch)
{
    monitor_enter(&watch->comm->monitor);
    watch->cancel_wanted = true;
    monitor_leave(&watch->comm->monitor);
}

static status_t send_message(watch_t *watch, int peer, message_kind_t kind, int64_t value)
{
    mailbox_t *mailbox = &watch->outbox[(int64_t)peer * MESSAGE_KINDS + kind];
    /* ADD and BEFORE are sent again only once the last has been answered, and COUNTERS once it is
     * out.
     */
    TRY(comm_wait(watch->comm, &mailbox->request, 0, watch->diag));
    mailbox->message = (message_t){.kind = kind, .value = value, .counters = watch->told.counters};
    if (kind != MESSAGE_COUNTERS && kind != MESSAGE_TOTAL)
        watch->last_event = clock_seconds();
    return MPI_CHECKED(watch->comm,
                       MPI_Isend(&mailbox->message, MESSAGE_WORDS, MPI_INT64_T, peer, TAG_WATCH,
                                 watch->comm->mpi, &mailbox->request),
                       watch->diag);
}

static status_t send_to_all(watch_t *watch, message_kind_t kind)
{
    for (int peer = 1; peer < watch->comm->size; peer++)
        TRY(send_message(watch, peer, kind, 0));
    return STATUS_OK;
}

static status_t cancel_everywhere(watch_t *watch)
{
    if (watch->cancel_sent)
        return STATUS_OK;
    watch->cancel_sent = true;
    cancel_here(watch);
    return send_to_all(watch, MESSAGE_CANCEL);
}

/* Rank 0 passes it on. */
static status_t halt_here(watch_t *watch)
{
    monitor_enter(&watch->comm->monitor);
    watch->halt_wanted = true;
    monitor_leave(&watch->comm->monitor);
    if (watch->comm->rank != 0 || watch->halt_sent)
        return STATUS_OK;
    watch->halt_sent = true;
    return send_to_all(watch, MESSAGE_HALT);
}

static void answer_claims(watch_t *watch, int64_t before)
{
    monitor_enter(&watch->comm->monitor);
    for (claim_t *claim = watch->asked; claim; claim = claim->next) {
        claim->before = before;
        claim->answered = true;
        before += claim->amount;
    }
    watch->asked = NULL;
    monitor_notify(&watch->comm->monitor);
    monitor_leave(&watch->comm->monitor);
}

static void set_standing(comm_t *comm, int64_t own, int64_t all)
{
    monitor_enter(&comm->monitor);
    comm->standing = (comm_standing_t){.own = own, .all = all};
    monitor_leave(&comm->monitor);
}

comm_standing_t comm_standing(comm_t *comm)
{
    monitor_enter(&comm->monitor);
    const comm_standing_t standing = comm->standing;
    monitor_leave(&comm->monitor);
    return standing;
}

static int64_t all_batches(const watch_t *watch)
{
    return watch->told.counters.batches + watch->peer_batches;
}

static status_t handle_message(watch_t *watch, int peer, message_t message)
{
    if (watch->comm->rank == 0) {
        watch->peer_batches +=
            message.counters.batches - max64(watch->peer_counters[peer].batches, 0);
        watch->peer_counters[peer] = message.counters;
    }
    if (message.kind == MESSAGE_COUNTERS && watch->work->answer)
        return send_message(watch, peer, MESSAGE_TOTAL, all_batches(watch));
    if (message.kind == MESSAGE_TOTAL)
        set_standing(watch->comm, watch->told.counters.batches, message.value);
    if (message.kind == MESSAGE_COUNTERS || message.kind == MESSAGE_TOTAL)
        return STATUS_OK;
    watch->last_event = clock_seconds();
    if (message.kind == MESSAGE_ADD)
        return send_message(watch, peer, MESSAGE_BEFORE,
                            counter_add_here(watch->comm, message.value));
    if (message.kind == MESSAGE_FAILED)
        return cancel_everywhere(watch);
    if (message.kind == MESSAGE_INTERRUPTED || message.kind == MESSAGE_HALT)
        return halt_here(watch);
    if (message.kind == MESSAGE_BEFORE)
        answer_claims(watch, message.value);
    if (message.kind == MESSAGE_CANCEL)
        cancel_here(watch);
    if (message.kind == MESSAGE_ENDED)
        watch->ended_peers++;
    watch->released = message.kind == MESSAGE_RELEASE;
    return STATUS_OK;
}

static status_t receive_all(watch_t *watch)
{
    comm_t *comm = watch->comm;
    mailbox_t *inbox = &watch->inbox;
    while (comm->rank == 0 ? watch->ended_peers < comm->size - 1 : !watch->released) {
        if (inbox->request == MPI_REQUEST_NULL)
            TRY(MPI_CHECKED(comm,
                            MPI_Irecv(&inbox->message, MESSAGE_WORDS, MPI_INT64_T, MPI_ANY_SOURCE,
                                      TAG_WATCH, comm->mpi, &inbox->request),
                            watch->diag));
        int arrived = 0;
        MPI_Status sender;
        TRY(MPI_CHECKED(comm, MPI_Test(&inbox->request, &arrived, &sender), watch->diag));
        if (!arrived)
            break;
        TRY(handle_message(watch, sender.MPI_SOURCE, inbox->message));
    }
    return STATUS_OK;
}

/* Passes on what has happened on this rank. All waiting claims travel as one. */
static status_t report_changes(watch_t *watch)
{
    comm_t *comm = watch->comm;
    claim_t *claims = NULL;
    monitor_enter(&comm->monitor);
    const work_state_t now = watch->progress, told = watch->told;
    if (!watch->asked) {
        watch->asked = claims = comm->claims;
        comm->claims = NULL;
    }
    monitor_leave(&comm->monitor);
    watch->told = now;

    if (claims) {
        int64_t amount = 0;
        for (const claim_t *claim = claims; claim; claim = claim->next)
            amount += claim->amount;
        TRY(send_message(watch, 0, MESSAGE_ADD, amount));
    }
    if (now.failed && !told.failed)
        TRY(comm->rank == 0 ? cancel_everywhere(watch) : send_message(watch, 0, MESSAGE_FAILED, 0));
    if (now.interrupted && !told.interrupted)
        TRY(comm->rank == 0 ? halt_here(watch) : send_message(watch, 0, MESSAGE_INTERRUPTED, 0));
    if (now.ended && !told.ended) {
        watch->last_event = clock_seconds();
        if (comm->rank != 0)
            TRY(send_message(watch, 0, MESSAGE_ENDED, 0));
    }
    if (comm->rank == 0 && now.ended && watch->ended_peers == comm->size - 1) {
        watch->released = true;
        TRY(send_to_all(watch, MESSAGE_RELEASE));
    }
    return STATUS_OK;
}

static void show_counters(const watch_t *watch)
{
    comm_counters_t all = watch->told.counters;
    for (int peer = 1; peer < watch->comm->size; peer++) {
        if (watch->peer_counters[peer].batches < 0)
            return;
        all.batches += watch->peer_counters[peer].batches;
        all.bytes += watch->peer_counters[peer].bytes;
    }
    watch->comm->expects_pulse = false; /* a terminal may hold it up, and the workers with it */
    watch->work->show(watch->work->context, all);
    watch->comm->expects_pulse = watch->work->pulse != NULL;
}

static status_t pass_on_counters(watch_t *watch)
{
    comm_t *comm = watch->comm;
    if (!watch->work->counters || clock_seconds() < watch->counters_due)
        return STATUS_OK;
    const double now = clock_seconds();
    const double step = fmin(fmax((now - watch->begin) / 4, first_counters_step), counters_step);
    watch->counters_due = now + fmax(step, comm->size / most_reports_a_second);
    if (comm->rank == 0) {
        set_standing(comm, watch->told.counters.batches, all_batches(watch));
        show_counters(watch);
        return STATUS_OK;
    }
    int is_out = 0;
    TRY(MPI_CHECKED(comm,
                    MPI_Test(&watch->outbox[MESSAGE_COUNTERS].request, &is_out, MPI_STATUS_IGNORE),
                    watch->diag));
    return is_out && !watch->told.ended ? send_message(watch, 0, MESSAGE_COUNTERS, 0) : STATUS_OK;
}

/* Until something happens here, or it is time to look for messages again. */
static void sleep_until_event(watch_t *watch)
{
    comm_t *comm = watch->comm;
    const double now = clock_seconds(), waited = now - watch->last_event;
    double nap = idle_nap;
    if ((comm->rank == 0 && (comm->counter_in_use || watch->work->answer)) || watch->work->receive)
        nap = comm_nap(waited, waited < quiet_after ? busy_counter_nap : quiet_counter_nap);
    else if (watch->asked || watch->told.ended || watch->work->answer)
        nap = comm_nap(waited, comm->longest_nap);

    monitor_enter(&comm->monitor);
    if (watch->told.ended || watch->asked || watch->traffic.under_way ||
        comm->question.stage == QUESTION_ASKED)
        comm->pulse++; /* it is up to another rank */
    while (watch->progress.ended == watch->told.ended &&
           watch->progress.failed == watch->told.failed && (watch->asked || !comm->claims) &&
           !comm->sends && comm->question.stage != QUESTION_QUEUED &&
           monitor_wait_until(&comm->monitor, now + nap))
        continue;
    monitor_leave(&comm->monitor);
}

static status_t exchange_messages(watch_t *watch)
{
    for (;;) {
        TRY(receive_all(watch));
        TRY(report_changes(watch));
        TRY(pass_on_counters(watch));
        if (watch->released)
            break;
        bool moved = false;
        if (watch->work->receive)
            TRY(traffic_progress(watch->comm, watch->work, &watch->traffic, &moved, watch->diag));
        if (watch->work->answer)
            TRY(questions_progress(watch->comm, watch->work, &moved, watch->diag));
        if (moved)
            watch->last_event = clock_seconds();
        else
            sleep_until_event(watch);
    }
    for (int64_t i = 0; i < watch->outbox_count; i++)
        TRY(comm_wait(watch->comm, &watch->outbox[i].request, 0, watch->diag));
    return STATUS_OK;
}

/* Nobody can tell the other ranks any more. This ends the work, and wakes the workers that wait for
 * an answer. */
static void abandon(watch_t *watch)
{
    monitor_enter(&watch->comm->monitor);
    watch->cancel_wanted = watch->comm->abandoned = true;
    monitor_notify(&watch->comm->monitor);
    monitor_leave(&watch->comm->monitor);
}

status_t comm_watch(comm_t *comm, const comm_work_t *work, diag_t *diag)
{
    watch_t watch = {.comm = comm, .work = work, .diag = diag, .inbox.request = MPI_REQUEST_NULL};
    if (comm->size == 1) {
        poll_work(&watch);
        return STATUS_OK;
    }
    watch.outbox_count = (int64_t)(comm->rank == 0 ? comm->size : 1) * MESSAGE_KINDS;
    watch.outbox = NEW(mailbox_t, watch.outbox_count);
    for (int64_t i = 0; i < watch.outbox_count; i++)
        watch.outbox[i].request = MPI_REQUEST_NULL;
    watch.peer_counters = NEW(comm_counters_t, comm->rank == 0 ? comm->size : 0);
    for (int peer = 1; comm->rank == 0 && peer < comm->size; peer++)
        watch.peer_counters[peer].batches = -1;
    if (work->counters)
        watch.progress.counters = work->counters(work->context);
    watch.begin = watch.last_event = clock_seconds();

    thread_t poller = {0};
    status_t status = thread_start(&poller, poll_work, &watch, diag);
    comm->expects_pulse = work->pulse != NULL;
    if (status == STATUS_OK)
        status = exchange_messages(&watch);
    comm->expects_pulse = false;
    if (status != STATUS_OK) {
        comm_fail(comm, diag);
        abandon(&watch);
    }
    if (!poller.started)
        poll_work(&watch);
    thread_join(&poller);
    set_standing(comm, 0, 0);
    free(watch.outbox);
    free(watch.peer_counters);
    free(watch.traffic.buffer);
    return status;
}
