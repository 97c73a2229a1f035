/* Saving a run's progress. The functions that return a status are collective, and return with the
 * ranks agreed. Nothing is saved of an output that is not persistent. */
#pragma once

#include "checkpoint/fingerprint.h"
#include "comm/comm.h"
#include "io/output/output.h"
#include "io/posix/lock.h"
#include "program/options.h"
#include "ring/trace.h"

/* What has been done, and how much of it has been saved. */
typedef struct {
    /* Borrowed for the run. */
    comm_t *comm;
    const run_options_t *options;
    program_t *program;
    activity_t *activity;
    output_t *output;

    lock_t *lock;      /* rank 0's */
    journal_t journal; /* the same on all ranks, but only rank 0 has the records and the identity */
    node_digests_t digests;
    bool replays;                 /* plans are made with the journal's limits */
    LIST(const node_t *) unsaved; /* intermediate results finished since the last checkpoint */
    word_list_t obsolete;         /* the serials of files that only the last checkpoint claims */
    double interval;              /* the user's, in seconds; negative for none */
    double saved_at, last_cost;   /* of the last checkpoint */
    double last_bytes,
        bytes_written; /* of intermediate results, by the last checkpoint and since */
} checkpoint_t;

/* Readies a checkpoint_t that has only its borrowed members. Reads H5MILL_CHECKPOINT_SECONDS. */
status_t checkpoint_begin(checkpoint_t *checkpoint, diag_t *diag);
/* Releases the lock, and zeroes it. Not collective. */
void checkpoint_end(checkpoint_t *checkpoint);

/* The seconds from now until one is due; `pass` is the one under way, or NULL. */
status_t checkpoint_delay(checkpoint_t *checkpoint, const pass_t *pass, double *seconds,
                          diag_t *diag);

/* Saves the journal as it stands, after all that it claims. The run has been held up since `since`.
 * Within a pass, the caller has brought the pass's own arrays up to date. */
status_t checkpoint_save(checkpoint_t *checkpoint, double since, diag_t *diag);

/* Between passes: saves if that is due or the run has been asked to stop, and then stops it. */
status_t checkpoint_consider(checkpoint_t *checkpoint, diag_t *diag);

/* Waits until the disk has what a persistent output holds so far, which counts as writing. */
status_t checkpoint_flush_output(checkpoint_t *checkpoint, diag_t *diag);

/* Equal where one run can continue the other's pass. */
int64_t checkpoint_pass_fingerprint(checkpoint_t *checkpoint, const pass_t *pass);

/* The journal's entry for a sink, or NULL. */
saved_array_t *checkpoint_array(const checkpoint_t *checkpoint, const sink_t *sink);

/* Drops an intermediate's entry, if it has one. Its file is removed after the next checkpoint. */
void checkpoint_forget(checkpoint_t *checkpoint, const node_t *node);
/* The same, and then adds a new entry. */
saved_array_t *checkpoint_renew(checkpoint_t *checkpoint, const node_t *node);

/* These two move an intermediate result that is in memory to and from its file. Of a scattered
 * accumulator, a rank moves the elements that it owns. */
status_t checkpoint_write_intermediate(checkpoint_t *checkpoint, const node_t *node, diag_t *diag);
status_t checkpoint_read_intermediate(checkpoint_t *checkpoint, const node_t *node, diag_t *diag);

/* For rank 0 alone: fails if an input has changed, and notes how far the followed ones have come.
 */
status_t checkpoint_check_inputs(checkpoint_t *checkpoint, diag_t *diag);
