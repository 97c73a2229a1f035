#include "engine/pass.h"

#include <stdlib.h>

#include "engine/follow.h"
#include "engine/intervals.h"
#include "engine/permute.h"
#include "engine/snapshot.h"

static bool writers_exchange(const execution_t *execution, const pass_t *pass)
{
    bool exchange = execution->output->shares_blocks && pass->footprint.slot_out > 0;
    for (int64_t i = 0; i < pass->sinks.count; i++)
        exchange |= comm_size(execution->comm) > 1 &&
                    holding_of_sink(&execution->program->intermediates, &pass->sinks.items[i]);
    return exchange;
}

/* Held intermediates and picked copies have the data of a rank's own share alone. */
static schedule_kind_t choose_schedule(const execution_t *execution, bool has_own_data)
{
    if (has_own_data)
        return SCHEDULE_FIXED;
    return follow_is_live(execution) ? SCHEDULE_IN_ORDER : SCHEDULE_STEALING;
}

static void show(void *user_data, comm_counters_t all)
{
    execution_t *execution = user_data;
    progress_show(&execution->progress_display, all);
    snapshots_poll(execution->snapshots);
}

typedef enum { FILL_ALL, FILL_REMAINING_TILES, FILL_LOST_SINKS } filling_t;

static status_t fill_sinks(execution_t *execution, const pass_t *pass, filling_t filling,
                           array_writer_t *const *array_writers, diag_t *diag)
{
    comm_t *comm = execution->comm;
    if (pass->sinks.items[0].kind == SINK_NONZERO)
        return write_places(execution, pass->sinks.items[0].node->operand[0], array_writers[0],
                            diag);
    const bool continues = filling == FILL_REMAINING_TILES;
    const tile_spans_t every_tile = {.items = &(tile_span_t){.end = pass->tiles}, .count = 1};
    const tile_spans_t *tiles =
        continues ? &execution->checkpoint.journal.pass.remaining : &every_tile;
    progress_begin_pass(&execution->progress_display, pass, pass->tiles - spans_count(tiles));
    schedule_t schedule = pass->reads_held ? schedule_create_fixed(tiles, pass->tiles, comm)
                                           : schedule_create(tiles, comm);
    picked_copy_t *picked = permute_rows(execution, pass, &schedule.own);
    bool has_copies = false;
    status_t status = permute_has_copies(execution, pass, picked, &has_copies, diag);
    const schedule_kind_t kind = choose_schedule(execution, pass->reads_held || has_copies);
    const ring_task_t task = {.dev = execution->dev,
                              .graph = execution->program->graph,
                              .intermediates = &execution->program->intermediates,
                              .pass = pass,
                              .tiles = schedule_source(&schedule, kind),
                              .picked = picked,
                              .rank = comm_rank(comm),
                              .continues_folds = continues,
                              .drops_folds = filling == FILL_LOST_SINKS,
                              .stop_reason = &execution->options->stop_reason};
    drain_t drain = {.task = &task,
                     .ring = ring_create(&task),
                     .array_writers = array_writers,
                     .receives = writers_exchange(execution, pass),
                     .show = show,
                     .user_data = execution};
    follow_gate_t gate = {0};
    follow_attach_gate(&gate, execution, pass, &schedule, &drain.ring, &execution->starved);
    execution->starved = (diag_t){0};
    if (pass->footprint.reads_inputs)
        execution->passes++;
    if (status == STATUS_OK)
        status = filling == FILL_LOST_SINKS ? run_unsaved(execution, &schedule, &drain, diag)
                                            : run_intervals(execution, &schedule, &drain, diag);
    drain_stop(&drain);
    ring_destroy(&drain.ring);
    batch_free(&gate.batch);
    permute_free(pass, picked);
    schedule_free(&schedule);
    return status;
}

static status_t execute(execution_t *execution, const pass_t *pass, filling_t filling, diag_t *diag)
{
    const double begin = clock_seconds();
    const sink_t *sinks = pass->sinks.items;
    array_writer_t **array_writers = NEW(array_writer_t *, pass->sinks.count);
    status_t status = STATUS_OK;
    if (filling == FILL_LOST_SINKS)
        TRY_OUT(sinks_open_lost(execution, pass, array_writers, diag));
    else
        TRY_OUT(sinks_open(execution, pass, filling == FILL_REMAINING_TILES, array_writers, diag));
    TRY_OUT(fill_sinks(execution, pass, filling, array_writers, diag));
    for (int64_t i = 0; i < pass->sinks.count; i++)
        if (filling != FILL_LOST_SINKS || array_writers[i])
            TRY_OUT(sink_finish(execution, &sinks[i], &array_writers[i], diag));
out:
    for (int64_t i = 0; i < pass->sinks.count; i++) {
        if (filling == FILL_LOST_SINKS && array_writers[i] && status != STATUS_OK)
            checkpoint_forget(&execution->checkpoint, sinks[i].node);
        if (array_writer_close(&array_writers[i], diag) != STATUS_OK)
            status = diag->status;
    }
    free(array_writers);
    activity_add_setup(execution->dev->activity, SETUP_ROW_RUN, "pass", begin);
    return comm_agree(execution->comm, status, diag);
}

status_t execute_pass(execution_t *execution, const pass_t *pass, diag_t *diag)
{
    if (pass_lends(pass))
        return STATUS_OK; /* the caller pulls its batches later; see batches.c */
    const bool continues = execution->checkpoint.journal.pass.remaining.count > 0;
    return execute(execution, pass, continues ? FILL_REMAINING_TILES : FILL_ALL, diag);
}

status_t execute_lost(execution_t *execution, const pass_t *pass, diag_t *diag)
{
    const status_t status = execute(execution, pass, FILL_LOST_SINKS, diag);
    diag_t saving = {0}; /* of the passes before it */
    if (status != STATUS_STOPPED ||
        checkpoint_save(&execution->checkpoint, clock_seconds(), &saving) == STATUS_OK)
        return status;
    *diag = saving;
    return diag->status;
}
