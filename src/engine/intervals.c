#include "engine/intervals.h"

#include <math.h>
#include <stdlib.h>

#include "engine/snapshot.h"

/* The schedule's own gate, shut from tile `end` on. */
typedef struct {
    tile_gate_t gate;
    int64_t end;
} shortened_gate_t;

static status_t tiles_before_end(void *context, int64_t *tiles, diag_t *diag)
{
    const shortened_gate_t *shortened = context;
    *tiles = shortened->end;
    if (shortened->gate.available)
        TRY(shortened->gate.available(shortened->gate.context, tiles, diag));
    *tiles = min64(*tiles, shortened->end);
    return STATUS_OK;
}

static status_t drain_before(execution_t *execution, schedule_t *schedule, drain_t *drain,
                             double deadline, int64_t end_tile, diag_t *diag)
{
    shortened_gate_t shortened = {.gate = schedule->gate, .end = end_tile};
    if (end_tile < drain->task->pass->tiles)
        schedule->gate = (tile_gate_t){.available = tiles_before_end, .context = &shortened};
    const status_t status = drain_interval(drain, execution->comm, deadline, diag);
    schedule->gate = shortened.gate;
    return status;
}

/* Runs until a checkpoint or a snapshot is due, and leaves in the journal the tiles that remain.
 * `stall` is about what the break costs the ring. */
static status_t run_interval(execution_t *execution, schedule_t *schedule, drain_t *drain,
                             bool *checkpoint_is_due, double *stall, diag_t *diag)
{
    comm_t *comm = execution->comm;
    journal_t *journal = &execution->checkpoint.journal;
    const int64_t before = schedule->finished;
    double seconds = 0;
    TRY(checkpoint_delay(&execution->checkpoint, drain->task->pass, &seconds, diag));
    snapshot_limit_t limit;
    TRY(snapshots_limit(execution->snapshots, drain->task->pass, &limit, diag));
    *checkpoint_is_due = seconds <= limit.seconds;
    TRY(sinks_begin_interval(execution, diag));
    const double begin = clock_seconds();
    TRY(drain_before(execution, schedule, drain, begin + fmin(seconds, limit.seconds), limit.tiles,
                     diag));
    const int64_t own = schedule->finished;
    *stall = own > before ? (clock_seconds() - begin) / (double)(own - before) / 2 : 0;
    TRY(sinks_end_interval(execution, diag));
    return schedule_remaining(schedule, comm, &journal->pass.remaining, diag);
}

static status_t agree_on_stop(const execution_t *execution, diag_t *diag)
{
    if (options_check_stop(execution->options, diag) == STATUS_OK)
        *diag = execution->starved;
    return comm_agree(execution->comm, diag->status, diag);
}

status_t run_intervals(execution_t *execution, schedule_t *schedule, drain_t *drain, diag_t *diag)
{
    const pass_t *pass = drain->task->pass;
    for (;;) {
        bool checkpoint_is_due = false;
        double stall = 0;
        TRY(run_interval(execution, schedule, drain, &checkpoint_is_due, &stall, diag));
        const bool is_done = execution->checkpoint.journal.pass.remaining.count == 0;
        /* The last snapshot comes before the checkpoint, which combines the ranks' folds in place.
         * So with snapshots, a request to stop that arrives later waits for the next interval. */
        const bool stops =
            execution->snapshots && agree_on_stop(execution, &(diag_t){0}) != STATUS_OK;
        TRY(snapshots_consider(execution->snapshots, pass, is_done || stops, diag));
        if (is_done)
            return STATUS_OK;
        if (checkpoint_is_due || stops) {
            TRY(sinks_save(execution, pass, drain->array_writers, diag));
            execution->checkpoint.last_cost += stall;
        }
        if (stops || !execution->snapshots)
            TRY(agree_on_stop(execution, diag));
    }
}

status_t run_unsaved(execution_t *execution, schedule_t *schedule, drain_t *drain, diag_t *diag)
{
    tile_spans_t remaining = {0};
    status_t status = STATUS_OK;
    do {
        TRY_OUT(drain_interval(drain, execution->comm, INFINITY, diag));
        TRY_OUT(schedule_remaining(schedule, execution->comm, &remaining, diag));
        if (remaining.count > 0)
            TRY_OUT(agree_on_stop(execution, diag));
    } while (remaining.count > 0);
out:
    free(remaining.items);
    return status;
}
