/* Remote procedure calls between ranks. MPI is funneled, so a worker queues its question and sleeps
 * while the main thread asks it. A rank's work cannot end while it waits for an answer, and no rank
 * leaves the watch before that, so no question or answer is left over for the next watch. */
#include "comm/comm_state.h"

status_t comm_ask(comm_t *comm, int rank, comm_note_t *note, diag_t *diag)
{
    monitor_enter(&comm->monitor);
    comm->question = (question_t){.stage = QUESTION_QUEUED, .rank = rank, .note = *note};
    monitor_notify(&comm->monitor);
    while (comm->question.stage != QUESTION_NONE && !comm->abandoned)
        monitor_wait(&comm->monitor);
    const bool is_answered = comm->question.stage == QUESTION_NONE;
    *note = comm->question.note;
    monitor_leave(&comm->monitor);
    return is_answered ? STATUS_OK : FAIL(diag, "this rank has lost contact with rank %d", rank);
}

/* A message this small is sent eagerly, so the wait does not depend on the receiver. */
static status_t send_note(comm_t *comm, int rank, int tag, const comm_note_t *note, diag_t *diag)
{
    MPI_Request request = MPI_REQUEST_NULL;
    TRY(MPI_CHECKED(comm, MPI_Isend(note, sizeof *note, MPI_BYTE, rank, tag, comm->mpi, &request),
                    diag));
    return comm_wait(comm, &request, 0, diag);
}

static status_t answer_others(comm_t *comm, const comm_work_t *work, bool *moved, diag_t *diag)
{
    comm_note_t note = {0};
    int sender = -1;
    TRY(comm_try_receive(comm, TAG_QUESTION, &note, sizeof note, &sender, diag));
    if (sender < 0)
        return STATUS_OK;
    *moved = true;
    work->answer(work->context, sender, &note);
    return send_note(comm, sender, TAG_ANSWER, &note, diag);
}

status_t questions_progress(comm_t *comm, const comm_work_t *work, bool *moved, diag_t *diag)
{
    monitor_enter(&comm->monitor);
    question_t own = comm->question;
    if (own.stage == QUESTION_QUEUED)
        comm->question.stage = QUESTION_ASKED;
    monitor_leave(&comm->monitor);

    int answerer = -1;
    if (own.stage == QUESTION_QUEUED) {
        *moved = true;
        TRY(send_note(comm, own.rank, TAG_QUESTION, &own.note, diag));
    } else if (own.stage == QUESTION_ASKED) {
        TRY(comm_try_receive(comm, TAG_ANSWER, &own.note, sizeof own.note, &answerer, diag));
    }
    if (answerer >= 0) {
        monitor_enter(&comm->monitor);
        comm->question = (question_t){.stage = QUESTION_NONE, .note = own.note};
        monitor_notify(&comm->monitor);
        monitor_leave(&comm->monitor);
    }
    return answer_others(comm, work, moved, diag);
}
