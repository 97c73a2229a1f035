#include "engine/intervals.h"

#include <math.h>
#include <stdlib.h>

/* Leaves in the journal the tiles that remain. `stall` is about what the break costs the ring. */
static status_t run_interval(execution_t *execution, schedule_t *schedule, drain_t *drain,
                             double *stall, diag_t *diag)
{
    comm_t *comm = execution->comm;
    journal_t *journal = &execution->checkpoint.journal;
    const int64_t before = schedule->finished;
    double seconds = 0;
    TRY(checkpoint_delay(&execution->checkpoint, drain->task->pass, &seconds, diag));
    TRY(sinks_begin_interval(execution, diag));
    const double begin = clock_seconds();
    TRY(drain_interval(drain, comm, begin + seconds, diag));
    const int64_t own = schedule->finished;
    *stall = own > before ? (clock_seconds() - begin) / (double)(own - before) / 2 : 0;
    TRY(sinks_end_interval(execution, diag));
    return schedule_remaining(schedule, comm, &journal->pass.remaining, diag);
}

status_t run_intervals(execution_t *execution, schedule_t *schedule, drain_t *drain, diag_t *diag)
{
    const pass_t *pass = drain->task->pass;
    for (;;) {
        double stall = 0;
        TRY(run_interval(execution, schedule, drain, &stall, diag));
        if (execution->checkpoint.journal.pass.remaining.count == 0)
            return STATUS_OK;
        TRY(sinks_save(execution, pass, drain->array_writers, diag));
        execution->checkpoint.last_cost += stall;
        TRY(comm_agree(execution->comm, options_check_stop(execution->options, diag), diag));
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
            TRY_OUT(
                comm_agree(execution->comm, options_check_stop(execution->options, diag), diag));
    } while (remaining.count > 0);
out:
    free(remaining.items);
    return status;
}
