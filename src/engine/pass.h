/* Running passes across the ranks. Everything here is collective, and returns with the ranks
 * agreed. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "engine/progress.h"
#include "io/output/writing.h"
#include "plan/holding.h"
#include "plan/scatter.h"
#include "program/options.h"
#include "ring/ring.h"

typedef struct snapshots snapshots_t;

typedef struct {
    comm_t *comm;
    const run_options_t *options;
    program_t *program;
    device_context_t *dev;
    output_t *output; /* of the present job */
    checkpoint_t checkpoint;
    progress_t progress_display;
    snapshots_t *snapshots;            /* of the present job, or NULL */
    diag_t starved;                    /* why the present pass has given up waiting for frames */
    int64_t passes;                    /* that have read the inputs */
    LIST(whereabouts_t) intermediates; /* of the latest job */
    const output_format_t *format;     /* likewise */
} execution_t;

/* Continues it if the journal has an open pass, which must be this one. Stops when asked to. */
status_t execute_pass(execution_t *execution, const pass_t *pass, diag_t *diag);

/* Runs all tiles of a pass for those sinks alone that are lost, and leaves the journal's open pass
 * as it is. If it is asked to stop, they stay lost. */
status_t execute_lost(execution_t *execution, const pass_t *pass, diag_t *diag);

/* Whether it is a large intermediate that is neither ready nor in the journal, as a held one is in
 * a new process. Not collective. */
bool sink_is_lost(const execution_t *execution, const sink_t *sink);
/* Opens the writer of each sink that is lost. The caller closes the writers. */
status_t sinks_open_lost(execution_t *execution, const pass_t *pass, array_writer_t **array_writers,
                         diag_t *diag);
/* Frees the held intermediates that no pass behind number `pass` needs. Not collective. */
status_t sinks_release(execution_t *execution, int64_t pass, diag_t *diag);

/* Opens the writer of each sink but a fold or one that is finished, and notes the pass in the
 * journal. The caller closes the writers. */
status_t sinks_open(execution_t *execution, const pass_t *pass, bool continues,
                    array_writer_t **array_writers, diag_t *diag);
/* Writers run only between these two, since ranks then share out the output's free space. */
status_t sinks_begin_interval(execution_t *execution, diag_t *diag);
status_t sinks_end_interval(execution_t *execution, diag_t *diag);
/* Between two intervals: saves a checkpoint with what the sinks hold so far. */
status_t sinks_save(execution_t *execution, const pass_t *pass,
                    array_writer_t *const *array_writers, diag_t *diag);
/* Whether it is a fold or a small intermediate. Not collective. */
bool sink_stays_in_memory(const execution_t *execution, const sink_t *sink);
/* Between two intervals, for such a sink: gives rank 0 a copy of each field, combined over all
 * ranks, to free. The others get NULLs, as all do on failure. Every rank's state stays as it is. As
 * at the end of a pass, the key of dependent accumulators is not valid. */
status_t sink_copy_combined(execution_t *execution, const sink_t *sink, void *fields[MAX_FIELDS],
                            diag_t *diag);
status_t sink_finish(execution_t *execution, const sink_t *sink, array_writer_t **writer,
                     diag_t *diag);
/* Makes an intermediate result readable that an earlier run has finished. */
status_t sink_restore(execution_t *execution, const sink_t *sink, diag_t *diag);

/* Sets `selected` of a 1-D condition, or of a list's counts, once that is materialized. */
status_t count_condition(execution_t *execution, node_t *condition, diag_t *diag);
/* Writes the indices at which the condition is true. */
status_t write_places(execution_t *execution, node_t *condition, array_writer_t *writer,
                      diag_t *diag);

/* Gives every rank the reduction over all ranks' accumulator fields. */
status_t combine_fields(comm_t *comm, const node_t *reduction, void *const *fields, diag_t *diag);
/* Combines what that leaves out, because only a fold that goes on needs it. */
status_t combine_keys(comm_t *comm, const node_t *reduction, void *const *fields, diag_t *diag);
/* Merges `count` elements of each field into those of another accumulator, and spoils `from`. Not
 * collective. */
void merge_fields(const node_t *reduction, void *const *from, void *const *into, int64_t count);

/* Sets the elements that this rank owns of `fields` to the reduction over all ranks' devices. */
status_t scattered_reduce(execution_t *execution, const node_t *node, void *const *fields,
                          diag_t *diag);
/* Then gives each rank r the elements read[r] from their owners. */
status_t scattered_distribute(execution_t *execution, const node_t *node, void *const *fields,
                              const element_range_t *read, diag_t *diag);
