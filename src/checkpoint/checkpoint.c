#include "checkpoint/checkpoint.h"

#include <math.h>
#include <stdlib.h>

#include "base/digest.h"
#include "checkpoint/identity.h"
#include "checkpoint/scattered.h"
#include "io/output/state.h"

/* Work goes on for this many times as long as a checkpoint takes, which keeps them under 5%. Until
 * one has been timed, the disk is taken to be a modest one. */
static const double least_interval = 3, work_over_saving = 20, bytes_a_second = 250e6;

status_t checkpoint_begin(checkpoint_t *checkpoint, diag_t *diag)
{
    journal_t *journal = &checkpoint->journal;
    journal->data_end = journal->pass.data_start = OUTPUT_DATA_START;
    const status_t status =
        seconds_from_environment("H5MILL_CHECKPOINT_SECONDS", &checkpoint->interval, diag);
    return comm_agree(checkpoint->comm, status, diag);
}

void checkpoint_end(checkpoint_t *checkpoint)
{
    lock_release(&checkpoint->lock);
    journal_free(&checkpoint->journal);
    free(checkpoint->digests.items);
    free(checkpoint->unsaved.items);
    free(checkpoint->obsolete.items);
    *checkpoint = (checkpoint_t){0};
}

static double bytes_to_write(checkpoint_t *checkpoint, const pass_t *pass)
{
    intermediates_t *intermediates = &checkpoint->program->intermediates;
    double bytes = 0;
    for (int64_t i = 0; i < checkpoint->unsaved.count; i++) {
        const node_t *node = checkpoint->unsaved.items[i];
        if (!intermediate_of(intermediates, node)->is_large)
            bytes += (double)intermediate_bytes(node);
    }
    for (int64_t i = 0; pass && i < pass->sinks.count; i++) {
        const sink_t *sink = &pass->sinks.items[i];
        if (sink->kind != SINK_DATASET && !intermediate_of(intermediates, sink->node)->is_large)
            bytes += (double)intermediate_bytes(sink->node);
    }
    return bytes;
}

status_t checkpoint_delay(checkpoint_t *checkpoint, const pass_t *pass, double *seconds,
                          diag_t *diag)
{
    *seconds = INFINITY;
    if (!checkpoint->output->format->is_persistent)
        return STATUS_OK;
    const double cost =
        checkpoint->last_cost +
        fmax(bytes_to_write(checkpoint, pass) - checkpoint->last_bytes, 0) / bytes_a_second;
    const double interval = checkpoint->interval >= 0
                                ? checkpoint->interval
                                : fmax(least_interval, work_over_saving * cost);
    *seconds = checkpoint->saved_at + interval - clock_seconds();
    return comm_broadcast(checkpoint->comm, seconds, sizeof *seconds, diag);
}

static saved_array_t *array_of_node(const checkpoint_t *checkpoint, const node_t *node)
{
    return journal_find(&checkpoint->journal,
                        fingerprint_name(checkpoint->program, &checkpoint->digests, node).chars);
}

saved_array_t *checkpoint_array(const checkpoint_t *checkpoint, const sink_t *sink)
{
    if (sink->kind != SINK_DATASET)
        return array_of_node(checkpoint, sink->node);
    return journal_find(&checkpoint->journal,
                        checkpoint->program->results.items[sink->dataset].dataset.path);
}

int64_t checkpoint_pass_fingerprint(checkpoint_t *checkpoint, const pass_t *pass)
{
    uint64_t digest = fingerprint_pass(checkpoint->program, &checkpoint->digests, pass);
    digest = digest_word(digest, checkpoint->output->format->id);
    /* A dataset that was finished under another plan is left out of the pass. */
    for (int64_t i = 0; i < pass->sinks.count; i++) {
        const sink_t *sink = &pass->sinks.items[i];
        const saved_array_t *array = checkpoint_array(checkpoint, sink);
        digest = digest_word(digest, sink->kind == SINK_DATASET && array && array->finished);
    }
    return (int64_t)digest;
}

void checkpoint_forget(checkpoint_t *checkpoint, const node_t *node)
{
    saved_array_t *old = array_of_node(checkpoint, node);
    if (old) {
        PUSH(checkpoint->obsolete, old->serial);
        journal_drop(&checkpoint->journal, old);
    }
}

saved_array_t *checkpoint_renew(checkpoint_t *checkpoint, const node_t *node)
{
    checkpoint_forget(checkpoint, node);
    return journal_add(&checkpoint->journal,
                       fingerprint_name(checkpoint->program, &checkpoint->digests, node).chars,
                       node->dtype, &node->shape);
}

static void list_fields(checkpoint_t *checkpoint, const node_t *node,
                        memory_block_t fields[MAX_FIELDS])
{
    for (int field = 0; field < field_count(node); field++)
        fields[field] = (memory_block_t){
            .memory = intermediate_of(&checkpoint->program->intermediates, node)->memory[field],
            .bytes = shape_count(&node->shape) * dtype_size(field_dtype(node, field))};
}

status_t checkpoint_write_intermediate(checkpoint_t *checkpoint, const node_t *node, diag_t *diag)
{
    memory_block_t fields[MAX_FIELDS];
    status_t status = STATUS_OK;
    list_fields(checkpoint, node, fields);
    checkpoint->bytes_written += (double)intermediate_bytes(node);
    if (intermediate_of(&checkpoint->program->intermediates, node)->scatter)
        return scattered_write(checkpoint, node, array_of_node(checkpoint, node), diag);
    if (comm_rank(checkpoint->comm) == 0)
        status = scratch_file_write(&checkpoint->output->scratch, array_of_node(checkpoint, node),
                                    fields, field_count(node), diag);
    return comm_agree(checkpoint->comm, status, diag);
}

status_t checkpoint_read_intermediate(checkpoint_t *checkpoint, const node_t *node, diag_t *diag)
{
    memory_block_t fields[MAX_FIELDS];
    status_t status = STATUS_OK;
    list_fields(checkpoint, node, fields);
    if (intermediate_of(&checkpoint->program->intermediates, node)->scatter)
        return scattered_read(checkpoint, node, array_of_node(checkpoint, node), diag);
    if (comm_rank(checkpoint->comm) == 0)
        status = scratch_file_read(&checkpoint->output->scratch, array_of_node(checkpoint, node),
                                   fields, field_count(node), diag);
    TRY(comm_agree(checkpoint->comm, status, diag));
    for (int field = 0; field < field_count(node); field++)
        TRY(comm_broadcast(checkpoint->comm, fields[field].memory, fields[field].bytes, diag));
    return STATUS_OK;
}

static status_t save_intermediate(checkpoint_t *checkpoint, const node_t *node, diag_t *diag)
{
    if (!intermediate_of(&checkpoint->program->intermediates, node)->is_large)
        return checkpoint_write_intermediate(checkpoint, node, diag);
    return comm_agree(checkpoint->comm,
                      scratch_file_flush(&checkpoint->output->scratch,
                                         array_of_node(checkpoint, node)->serial, diag),
                      diag);
}

status_t checkpoint_check_inputs(checkpoint_t *checkpoint, diag_t *diag)
{
    const program_t *program = checkpoint->program;
    TRY(program_check_inputs(program, diag));
    if (!program->following.expects_writers || !checkpoint->output->format->is_persistent)
        return STATUS_OK;
    checkpoint->journal.inputs_grow = true;
    return identity_of_inputs(program, NULL, &checkpoint->journal.inputs, diag);
}

static status_t write_journal(checkpoint_t *checkpoint, diag_t *diag)
{
    journal_t *journal = &checkpoint->journal;
    TRY(lock_check(checkpoint->lock, diag));
    TRY(checkpoint_check_inputs(checkpoint, diag));
    TRY(state_save(checkpoint->output, journal, diag));
    for (int64_t i = 0; i < checkpoint->obsolete.count; i++)
        scratch_file_remove(&checkpoint->output->scratch, checkpoint->obsolete.items[i]);
    return STATUS_OK;
}

status_t checkpoint_flush_output(checkpoint_t *checkpoint, diag_t *diag)
{
    activity_t *activity = checkpoint->activity;
    const double begin = activity_enter(activity, STAGE_WRITE);
    const status_t status = checkpoint->output->format->flush(checkpoint->output, diag);
    activity_leave(activity, (timed_span_t){.stage = STAGE_WRITE,
                                            .name = "sync",
                                            .batch = RESIDENT_TILE,
                                            .begin = begin});
    activity_count(activity, &(totals_t){.syncing = clock_seconds() - begin});
    return comm_agree(checkpoint->comm, status, diag);
}

status_t checkpoint_save(checkpoint_t *checkpoint, double since, diag_t *diag)
{
    comm_t *comm = checkpoint->comm;
    if (!checkpoint->output->format->is_persistent)
        return STATUS_OK;
    for (int64_t i = 0; i < checkpoint->unsaved.count; i++)
        TRY(save_intermediate(checkpoint, checkpoint->unsaved.items[i], diag));
    TRY(checkpoint_flush_output(checkpoint, diag));
    TRY(comm_agree(comm, comm_rank(comm) == 0 ? write_journal(checkpoint, diag) : STATUS_OK, diag));
    checkpoint->unsaved.count = checkpoint->obsolete.count = 0;
    checkpoint->saved_at = clock_seconds();
    checkpoint->last_cost = checkpoint->saved_at - since;
    checkpoint->last_bytes = checkpoint->bytes_written;
    checkpoint->bytes_written = 0;
    activity_add(checkpoint->activity, (timed_span_t){.stage = STAGE_SETUP,
                                                      .row = 2,
                                                      .name = "checkpoint",
                                                      .batch = RESIDENT_TILE,
                                                      .begin = since,
                                                      .end = checkpoint->saved_at});
    return STATUS_OK;
}

status_t checkpoint_consider(checkpoint_t *checkpoint, diag_t *diag)
{
    diag_t stop = {0};
    double seconds = 0;
    const bool stops = comm_agree(checkpoint->comm, options_check_stop(checkpoint->options, &stop),
                                  &stop) != STATUS_OK;
    TRY(checkpoint_delay(checkpoint, NULL, &seconds, diag));
    if (stops || seconds <= 0)
        TRY(checkpoint_save(checkpoint, clock_seconds(), diag));
    if (stops)
        *diag = stop;
    return stop.status;
}
