#include "engine/schedule.h"

#include <stdlib.h>

/* A rank whose gate is shut still has to learn when the others have taken the last tile. */
static const double SHUT_GATE_ASK_SECONDS = 0.1;

/* The words of a claim in order. */
enum { CLAIM_AVAILABLE, CLAIM_PLACE, CLAIM_IS_GRANTED };

static int64_t places_before(const tile_spans_t *tiles, int64_t tile)
{
    int64_t count = 0;
    for (int64_t i = 0; i < tiles->count; i++)
        count += max64(min64(tiles->items[i].end, tile) - tiles->items[i].first, 0);
    return count;
}

static void append_tiles(const tile_spans_t *all, tile_span_t places, tile_spans_t *tiles)
{
    for (int64_t i = 0, before = 0; i < all->count && before < places.end; i++) {
        const tile_span_t span = all->items[i];
        const tile_span_t part = {.first = span.first + max64(places.first - before, 0),
                                  .end = min64(span.end, span.first + places.end - before)};
        if (part.first < part.end)
            PUSH(*tiles, part);
        before += span.end - span.first;
    }
}

static tile_span_t share_of(int64_t count, const comm_t *comm)
{
    return (tile_span_t){.first = share_start(count, comm_rank(comm), comm_size(comm)),
                         .end = share_start(count, comm_rank(comm) + 1, comm_size(comm))};
}

static schedule_t create(const tile_spans_t *tiles, tile_span_t share, comm_t *comm)
{
    schedule_t schedule = {.comm = comm, .count = spans_count(tiles), .unstarted = share};
    for (int64_t i = 0; i < tiles->count; i++)
        PUSH(schedule.all, tiles->items[i]);
    append_tiles(tiles, share, &schedule.own);
    return schedule;
}

schedule_t schedule_create(const tile_spans_t *tiles, comm_t *comm)
{
    return create(tiles, share_of(spans_count(tiles), comm), comm);
}

schedule_t schedule_create_fixed(const tile_spans_t *tiles, int64_t count, comm_t *comm)
{
    const tile_span_t share = share_of(count, comm);
    return create(tiles,
                  (tile_span_t){.first = places_before(tiles, share.first),
                                .end = places_before(tiles, share.end)},
                  comm);
}

void schedule_free(schedule_t *schedule)
{
    stealing_destroy(&schedule->stealing);
    free(schedule->all.items);
    free(schedule->own.items);
    *schedule = (schedule_t){0};
}

/* The number of places that the gate lets through. */
static status_t ask_gate(const schedule_t *schedule, int64_t *places, diag_t *diag)
{
    int64_t tiles = INT64_MAX;
    if (schedule->gate.available)
        TRY(schedule->gate.available(schedule->gate.context, &tiles, diag));
    *places = places_before(&schedule->all, tiles);
    return STATUS_OK;
}

static status_t claim_own(schedule_t *schedule, tile_answer_t *answer, int64_t *place, diag_t *diag)
{
    int64_t available = 0;
    *answer = TILE_DONE;
    if (schedule->unstarted.first == schedule->unstarted.end)
        return STATUS_OK;
    TRY(ask_gate(schedule, &available, diag));
    *answer = schedule->unstarted.first < available ? TILE_READY : TILE_WAIT;
    if (*answer == TILE_READY)
        *place = schedule->unstarted.first++;
    return STATUS_OK;
}

/* On rank 0, whose feeder and main thread may be here at once. */
static void grant_in_order(schedule_t *schedule, comm_note_t *claim)
{
    const int64_t available = claim->words[CLAIM_AVAILABLE];
    int64_t place = schedule->next_in_order;
    while (place < available &&
           !atomic_compare_exchange_weak(&schedule->next_in_order, &place, place + 1))
        continue;
    claim->words[CLAIM_PLACE] = place;
    claim->words[CLAIM_IS_GRANTED] = place < available;
}

static status_t claim_in_order(schedule_t *schedule, tile_answer_t *answer, int64_t *place,
                               diag_t *diag)
{
    comm_note_t claim = {0};
    *answer = TILE_DONE;
    if (schedule->next_in_order == schedule->count)
        return STATUS_OK;
    TRY(ask_gate(schedule, &claim.words[CLAIM_AVAILABLE], diag));
    if (comm_rank(schedule->comm) == 0) {
        grant_in_order(schedule, &claim);
    } else if (schedule->next_in_order < claim.words[CLAIM_AVAILABLE] ||
               clock_seconds() >= schedule->ask_again) {
        TRY(comm_ask(schedule->comm, 0, &claim, diag));
        schedule->next_in_order = claim.words[CLAIM_PLACE] + claim.words[CLAIM_IS_GRANTED];
        schedule->ask_again = clock_seconds() + SHUT_GATE_ASK_SECONDS;
    }
    *place = claim.words[CLAIM_PLACE];
    if (claim.words[CLAIM_IS_GRANTED])
        *answer = TILE_READY;
    else if (schedule->next_in_order < schedule->count)
        *answer = TILE_WAIT;
    return STATUS_OK;
}

/* This rank's part of the tiles that all ranks have finished; 1 while that is unknown. */
static double own_part(const schedule_t *schedule)
{
    comm_standing_t standing = comm_standing(schedule->comm);
    if (standing.all < schedule->last_standing.all)
        standing = schedule->last_standing;
    return standing.all > 0 ? ((double)standing.own + 0.5) / (double)standing.all : 1;
}

/* At under half the mean speed. */
static bool is_slow(void *context)
{
    const schedule_t *schedule = context;
    return own_part(schedule) * comm_size(schedule->comm) < 0.5;
}

/* No other rank can take a tile out of a ring. So once a slow rank has started most of its part of
 * the pass, it runs one tile at a time. */
static bool has_started_enough(schedule_t *schedule)
{
    const double most = 0.75; /* the others' counts lag, which flatters this rank */
    return schedule->started > schedule->finished && is_slow(schedule) &&
           (double)schedule->started + 1 > most * own_part(schedule) * (double)schedule->count;
}

static status_t next_tile(void *context, tile_answer_t *answer, int64_t *tile, diag_t *diag)
{
    schedule_t *schedule = context;
    int64_t place = 0;
    if (schedule->kind == SCHEDULE_FIXED)
        TRY(claim_own(schedule, answer, &place, diag));
    else if (has_started_enough(schedule))
        *answer = TILE_WAIT;
    else if (schedule->kind == SCHEDULE_IN_ORDER)
        TRY(claim_in_order(schedule, answer, &place, diag));
    else
        TRY(stealing_claim(schedule->stealing, answer, &place, diag));
    if (*answer == TILE_READY) {
        *tile = spans_tile(&schedule->all, place);
        schedule->started++;
    }
    return STATUS_OK;
}

static void answer_rank(void *context, int rank, comm_note_t *note)
{
    schedule_t *schedule = context;
    if (schedule->kind == SCHEDULE_IN_ORDER)
        grant_in_order(schedule, note);
    else
        stealing_answer(schedule->stealing, rank, note);
}

static void count_tile(void *context, int64_t tile)
{
    (void)tile;
    ((schedule_t *)context)->finished++;
}

int64_t schedule_next_tile(const schedule_t *schedule)
{
    const int64_t place =
        schedule->kind == SCHEDULE_IN_ORDER ? schedule->next_in_order : schedule->unstarted.first;
    return spans_tile(&schedule->all, min64(place, schedule->count - 1));
}

tile_source_t schedule_source(schedule_t *schedule, schedule_kind_t kind)
{
    schedule->kind = kind;
    if (kind == SCHEDULE_STEALING)
        schedule->stealing =
            stealing_create(schedule->comm, schedule->unstarted, &schedule->finished);
    return (tile_source_t){.next = next_tile,
                           .finished = count_tile,
                           .is_slow = kind == SCHEDULE_FIXED ? NULL : is_slow,
                           .answer = kind == SCHEDULE_FIXED ? NULL : answer_rank,
                           .context = schedule};
}

static int compare_spans(const void *first, const void *second)
{
    const tile_span_t *a = first, *b = second;
    return (a->first > b->first) - (a->first < b->first);
}

/* An interval finishes every tile that it starts, so those that remain are the unstarted ones. */
status_t schedule_remaining(schedule_t *schedule, comm_t *comm, tile_spans_t *remaining,
                            diag_t *diag)
{
    tile_span_t own = schedule->unstarted;
    if (schedule->kind == SCHEDULE_STEALING)
        own = stealing_unstarted(schedule->stealing);
    if (schedule->kind == SCHEDULE_IN_ORDER)
        own = (tile_span_t){.first = schedule->next_in_order,
                            .end = comm_rank(comm) == 0 ? schedule->count : 0};
    tile_span_t *unstarted = NEW(tile_span_t, comm_size(comm));
    const status_t status = comm_allgather(comm, &own, sizeof own, unstarted, diag);
    qsort(unstarted, (size_t)comm_size(comm), sizeof *unstarted, compare_spans);
    remaining->count = 0;
    for (int rank = 0; rank < comm_size(comm); rank++)
        append_tiles(&schedule->all, unstarted[rank], remaining);
    schedule->last_standing = (comm_standing_t){.own = schedule->finished,
                                                .all = schedule->count - spans_count(remaining)};
    free(unstarted);
    return status;
}
