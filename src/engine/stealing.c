/* A thief asks rank 0 for a victim, asks the victim for tiles, and tells rank 0 the outcome. Rank 0
 * keeps only a guess of how many tiles each rank has left. Each refusal strikes one rank off that
 * list, so all ranks together ask about as often as there are ranks and steals. */
#include "engine/stealing.h"

#include <stdlib.h>

/* A steal that shortens the victim's pass by less than this part is not worth reading other files
 * and index pages, nor another run in a shard. */
static const double LEAST_GAIN = 0.01;

enum { NO_RANK = -1 };
enum { FIND_VICTIM, STEAL };

/* The words of the two questions, whose first is their kind, and of their answers. */
enum { QUESTION_KIND, FIND_LAST_VICTIM, FIND_VICTIM_LEFT, FIND_THIEF_LEFT };
enum { FOUND_VICTIM, FOUND_OPEN_STEALS };
enum { STEAL_FINISHED = QUESTION_KIND + 1, STEAL_IN_RING };
enum { STOLEN_FIRST, STOLEN_END, STOLEN_VICTIM_LEFT };

struct stealing {
    comm_t *comm;
    const _Atomic int64_t *finished;
    monitor_t lock; /* guards the rest */
    tile_span_t run;
    int64_t started;
    int64_t kept;        /* its first tiles, which it gives to no thief however late it starts */
    int64_t *left;       /* on rank 0: the guess for each rank */
    int64_t open_steals; /* on rank 0: those whose outcome it has not heard */
};

stealing_t *stealing_create(comm_t *comm, tile_span_t own, const _Atomic int64_t *finished)
{
    const int guesses = comm_rank(comm) == 0 ? comm_size(comm) : 0;
    stealing_t *stealing = NEW(stealing_t, 1);
    *stealing =
        (stealing_t){.comm = comm, .finished = finished, .run = own, .left = NEW(int64_t, guesses)};
    stealing->kept = getenv("H5MILL_FIXED_SHARES") ? INT64_MAX : 2;
    for (int rank = 0; rank < guesses; rank++)
        stealing->left[rank] = own.end - own.first + 1; /* shares differ by at most one */
    monitor_init(&stealing->lock);
    return stealing;
}

void stealing_destroy(stealing_t **handle)
{
    stealing_t *stealing = *handle;
    if (!stealing)
        return;
    monitor_destroy(&stealing->lock);
    free(stealing->left);
    free(stealing);
    *handle = NULL;
}

tile_span_t stealing_unstarted(const stealing_t *stealing)
{
    return stealing->run;
}

/* On rank 0. Halving the victim's guess sends the next thief elsewhere. */
static comm_note_t find_victim(stealing_t *stealing, int thief, const int64_t *question)
{
    int64_t *left = stealing->left;
    if (question[FIND_LAST_VICTIM] != NO_RANK) {
        left[question[FIND_LAST_VICTIM]] = question[FIND_VICTIM_LEFT];
        stealing->open_steals--;
    }
    left[thief] = question[FIND_THIEF_LEFT];
    int victim = thief;
    for (int rank = 0; rank < comm_size(stealing->comm) && left[thief] == 0; rank++)
        if (left[rank] > left[victim])
            victim = rank;
    if (victim == thief)
        return (comm_note_t){
            .words = {[FOUND_VICTIM] = NO_RANK, [FOUND_OPEN_STEALS] = stealing->open_steals}};
    left[victim] = ceil_div(left[victim], 2);
    stealing->open_steals++;
    return (comm_note_t){.words = {[FOUND_VICTIM] = victim}};
}

/* Splits the run so that both ranks end together, counting what their rings already hold. They have
 * worked for equally long, so their finished tiles stand for their speeds. */
static comm_note_t give_tiles(stealing_t *stealing, const int64_t *question)
{
    tile_span_t *run = &stealing->run;
    const int64_t finished = *stealing->finished, left = run->end - run->first;
    const double own_speed = (double)finished + 1,
                 own_work = (double)(left + stealing->started - finished);
    const double thief_speed = (double)question[STEAL_FINISHED] + 1,
                 thief_work = (double)question[STEAL_IN_RING];
    const double fair =
        (thief_speed * own_work - own_speed * thief_work) / (thief_speed + own_speed);
    const int64_t count = min64((int64_t)fair, left - max64(stealing->kept - stealing->started, 0));
    if ((double)count < LEAST_GAIN * own_speed)
        return (comm_note_t){0};
    run->end -= count;
    return (comm_note_t){.words = {[STOLEN_FIRST] = run->end,
                                   [STOLEN_END] = run->end + count,
                                   [STOLEN_VICTIM_LEFT] = left - count}};
}

void stealing_answer(stealing_t *stealing, int rank, comm_note_t *note)
{
    monitor_enter(&stealing->lock);
    if (note->words[QUESTION_KIND] == FIND_VICTIM)
        *note = find_victim(stealing, rank, note->words);
    else
        *note = give_tiles(stealing, note->words);
    monitor_leave(&stealing->lock);
}

static status_t ask(stealing_t *stealing, int rank, comm_note_t *note, diag_t *diag)
{
    if (rank != comm_rank(stealing->comm))
        return comm_ask(stealing->comm, rank, note, diag);
    stealing_answer(stealing, rank, note);
    return STATUS_OK;
}

static bool take_own(stealing_t *stealing, int64_t *place)
{
    monitor_enter(&stealing->lock);
    const bool has_one = stealing->run.first < stealing->run.end;
    if (has_one) {
        *place = stealing->run.first++;
        stealing->started++;
    }
    monitor_leave(&stealing->lock);
    return has_one;
}

/* Makes what the victim gives this rank's run, and sets the question that tells rank 0 so. */
static status_t steal_from(stealing_t *stealing, int victim, comm_note_t *find, diag_t *diag)
{
    const int64_t finished = *stealing->finished;
    comm_note_t note = {.words = {[QUESTION_KIND] = STEAL,
                                  [STEAL_FINISHED] = finished,
                                  [STEAL_IN_RING] = stealing->started - finished}};
    TRY(ask(stealing, victim, &note, diag));
    const tile_span_t stolen = {.first = note.words[STOLEN_FIRST], .end = note.words[STOLEN_END]};
    monitor_enter(&stealing->lock);
    stealing->run = stolen;
    monitor_leave(&stealing->lock);
    *find = (comm_note_t){.words = {[QUESTION_KIND] = FIND_VICTIM,
                                    [FIND_LAST_VICTIM] = victim,
                                    [FIND_VICTIM_LEFT] = note.words[STOLEN_VICTIM_LEFT],
                                    [FIND_THIEF_LEFT] = stolen.end - stolen.first}};
    return STATUS_OK;
}

status_t stealing_claim(stealing_t *stealing, tile_answer_t *answer, int64_t *place, diag_t *diag)
{
    *answer = TILE_READY;
    if (take_own(stealing, place))
        return STATUS_OK;
    comm_note_t find = {.words = {[QUESTION_KIND] = FIND_VICTIM, [FIND_LAST_VICTIM] = NO_RANK}};
    TRY(ask(stealing, 0, &find, diag));
    bool has_tile = false;
    while (find.words[FOUND_VICTIM] != NO_RANK) {
        TRY(steal_from(stealing, (int)find.words[FOUND_VICTIM], &find, diag));
        has_tile = take_own(stealing, place);
        TRY(ask(stealing, 0, &find, diag));
    }
    /* An open steal may give its thief tiles to spare. */
    if (!has_tile)
        *answer = find.words[FOUND_OPEN_STEALS] > 0 ? TILE_WAIT : TILE_DONE;
    return STATUS_OK;
}
