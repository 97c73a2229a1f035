/* Running a job beside the writer of its inputs. */
#pragma once

#include "engine/pass.h"
#include "engine/schedule.h"

/* Collective. A run that was saved or finished with --follow goes on that way, without waiting if
 * the option is left out. */
status_t follow_choose(comm_t *comm, const job_t *job, const run_options_t *options,
                       follow_options_t *following, diag_t *diag);

/* Whether passes go through the frames in order, for snapshots or because those are still coming.
 */
bool follow_is_live(const execution_t *execution);

/* Without --follow: fails unless every input has all its `frames`. */
status_t follow_require_all(const program_t *program, diag_t *diag);

/* Collective, after the last pass. Waits until the writers have closed the files that the job
 * copies from, and saves the work if it gives that up. */
status_t follow_await_copies(execution_t *execution, diag_t *diag);

/* Lets through the tiles whose frames are there. When none has come for too long, it halts the
 * ring and leaves the cause in `starved`. */
typedef struct {
    const execution_t *execution;
    const pass_t *pass;
    const schedule_t *schedule;
    ring_t *const *ring;
    diag_t *starved;
    batch_t batch;
    int64_t tiles; /* that it has let through */
} follow_gate_t;

/* Fills in `gate` and puts it in front of the schedule, if the run follows its inputs. It starts
 * zeroed and must stay in place. Free its batch afterwards. */
void follow_attach_gate(follow_gate_t *gate, const execution_t *execution, const pass_t *pass,
                        schedule_t *schedule, ring_t *const *ring, diag_t *starved);
