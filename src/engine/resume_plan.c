/* Making the interrupted run's plan again, and running what is left of it. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "engine/resume.h"

/* In the journal's order. The other members follow from the back end, which does not change. */
static const size_t limit_members[] = {
    offsetof(limits_t, buffers),
    offsetof(limits_t, streams),
    offsetof(limits_t, batch),
    offsetof(limits_t, threads),
    offsetof(limits_t, ranks),
    offsetof(limits_t, host_memory),
    offsetof(limits_t, device_memory),
    offsetof(limits_t, host_soft_limit),
    offsetof(limits_t, device_soft_limit),
    offsetof(limits_t, device_decodes_lz77),
    offsetof(limits_t, is_live),
    offsetof(limits_t, counts_chunk_lists),
};

static void record_limits(journal_t *journal, const limits_t *limits)
{
    journal->limits.count = 0;
    for (int64_t i = 0; i < COUNT_OF(limit_members); i++)
        PUSH(journal->limits, *(const int64_t *)((const char *)limits + limit_members[i]));
}

/* False if the user has asked for another ring since. */
static bool recall_limits(const journal_t *journal, const limits_t *present, limits_t *recalled)
{
    *recalled = *present;
    /* An earlier release neither saved these, nor did what they ask for. */
    recalled->device_decodes_lz77 = recalled->is_live = recalled->counts_chunk_lists = false;
    for (int64_t i = 0; i < min64(COUNT_OF(limit_members), journal->limits.count); i++)
        *(int64_t *)((char *)recalled + limit_members[i]) = journal->limits.items[i];
    return recalled->threads > 0 && recalled->ranks > 0 &&
           (!present->buffers || present->buffers == recalled->buffers) &&
           (!present->streams || present->streams == recalled->streams) &&
           (!present->batch || present->batch == recalled->batch);
}

static bool fits(const pass_t *pass, const intermediates_t *intermediates, const limits_t *limits)
{
    const memory_use_t use = pass_memory(pass, intermediates, limits);
    return use.host <= limits->host_memory && use.device <= limits->device_memory;
}

/* The threads are no part of the tiling, so they follow the present cores. */
static bool adapt(plan_t *plan, const intermediates_t *intermediates, const limits_t *limits)
{
    for (int64_t i = 0; i < plan->passes.count; i++) {
        pass_t *pass = &plan->passes.items[i];
        const int64_t planned = pass->threads;
        pass->threads = limits->threads;
        if (!fits(pass, intermediates, limits))
            pass->threads = min64(planned, limits->threads);
        if (!fits(pass, intermediates, limits))
            return false;
    }
    return true;
}

static void *copy_of(const void *items, int64_t count, size_t size)
{
    void *copy = mem_zeroed(count, size);
    return count ? memcpy(copy, items, (size_t)count * size) : copy;
}

/* Leaves the program as it was if it returns false. */
static bool replay(program_t *program, const limits_t *recalled, const limits_t *present,
                   plan_t *plan)
{
    intermediates_t *intermediates = &program->intermediates;
    const int64_t intermediate_count = intermediates->by_node.count,
                  memory_bytes = intermediates->memory_bytes;
    intermediate_t *intermediate =
        copy_of(intermediates->by_node.items, intermediate_count, sizeof *intermediate);
    result_t *results = copy_of(program->results.items, program->results.count, sizeof *results);
    limits_t limits = *present;
    limits.counts_chunk_lists = recalled->counts_chunk_lists;
    const bool suits = program_plan(program, recalled, false, plan, &(diag_t){0}) == STATUS_OK &&
                       adapt(plan, intermediates, &limits);
    if (!suits) {
        plan_free(plan);
        for (int64_t i = 0; i < intermediates->by_node.count; i++)
            intermediates->by_node.items[i] =
                i < intermediate_count ? intermediate[i] : (intermediate_t){0};
        intermediates->memory_bytes = memory_bytes;
        memcpy(program->results.items, results, (size_t)program->results.count * sizeof *results);
    }
    free(intermediate);
    free(results);
    return suits;
}

static void keep_saved_files(execution_t *execution, const plan_t *plan)
{
    for (int64_t p = 0; p < plan->passes.count; p++) {
        const pass_t *pass = &plan->passes.items[p];
        for (const sink_t *sink = pass->sinks.items; sink < pass->sinks.items + pass->sinks.count;
             sink++)
            if (sink->kind != SINK_DATASET && checkpoint_array(&execution->checkpoint, sink))
                intermediate_of(&execution->program->intermediates, sink->node)->needs_file = true;
    }
}

status_t resume_plan(execution_t *execution, const limits_t *limits, plan_t *plan, diag_t *diag)
{
    checkpoint_t *checkpoint = &execution->checkpoint;
    limits_t usable = *limits, recalled;
    usable.device_encodes &= execution->output->format->takes_encoded_chunks;
    usable.writes_memory = !execution->output->format->is_persistent;
    usable.keeps_folds_whole =
        execution->program->typed.uncounted.count > 0 || options_want_snapshots(execution->options);
    status_t status = STATUS_OK;
    checkpoint->replays = checkpoint->replays &&
                          recall_limits(&checkpoint->journal, &usable, &recalled) &&
                          replay(execution->program, &recalled, &usable, plan);
    if (checkpoint->replays) {
        usable.counts_chunk_lists = recalled.counts_chunk_lists;
    } else {
        record_limits(&checkpoint->journal, &usable);
        status = program_plan(execution->program, &usable, false, plan, diag);
    }
    fingerprint_nodes(execution->program, &checkpoint->digests);
    keep_saved_files(execution, plan);
    if (status == STATUS_OK)
        status = plan_use_spare_memory(plan, &execution->program->intermediates, &usable, diag);
    return comm_agree(execution->comm, status, diag);
}

static bool is_finished(const execution_t *execution, const sink_t *sink)
{
    const saved_array_t *array = checkpoint_array(&execution->checkpoint, sink);
    return array && array->finished;
}

/* Another release may give an expression another type. Returns whether any was dropped. */
static bool drop_misfits(execution_t *execution, const pass_t *pass)
{
    bool dropped = false;
    for (const sink_t *sink = pass->sinks.items; sink < pass->sinks.items + pass->sinks.count;
         sink++) {
        saved_array_t *array = checkpoint_array(&execution->checkpoint, sink);
        if (array && array->finished &&
            (array->dtype != sink->node->dtype ||
             !shape_equal(&array->shape, &sink->node->shape))) {
            journal_drop(&execution->checkpoint.journal, array);
            dropped = true;
        }
    }
    return dropped;
}

static void want_holder(intermediates_t *intermediates, node_t *node, bool *wanted)
{
    const node_t *holder = node ? intermediate_holder(intermediates, node) : NULL;
    if (holder)
        wanted[holder->id] = true;
}

/* What is left to do of a pass. */
typedef enum {
    WORK_NONE,
    WORK_LOST, /* only intermediates that are lost; see execute_lost */
    WORK_OPEN, /* those, and then the remaining tiles of the journal's open pass */
    WORK_ALL,
} work_left_t;

/* Sets which passes have to run, and which intermediate results are read. A later round may read
 * any, but computes for itself the large ones that are not saved. */
static void find_work(execution_t *execution, const plan_t *plan, work_left_t *work, bool *wanted)
{
    program_t *program = execution->program;
    const bool is_last_round = program->typed.uncounted.count == 0;
    for (int64_t i = 0; i < program->graph->nodes.count; i++) {
        const intermediate_t *intermediate =
            intermediate_of(&program->intermediates, program->graph->nodes.items[i]);
        wanted[i] = !is_last_round && (!intermediate->is_large || intermediate->needs_file);
    }
    for (int64_t p = plan->passes.count - 1; p >= 0; p--) {
        const pass_t *pass = &plan->passes.items[p];
        const sink_t *sinks = pass->sinks.items;
        if (pass_lends(pass) && !is_last_round)
            continue;
        for (int64_t i = 0; i < pass->sinks.count && work[p] != WORK_ALL; i++)
            if ((sinks[i].kind == SINK_DATASET || wanted[sinks[i].node->id]) &&
                !is_finished(execution, &sinks[i]))
                work[p] = sink_is_lost(execution, &sinks[i]) ? WORK_LOST : WORK_ALL;
        if (work[p] == WORK_NONE)
            continue;
        if (sinks[0].kind == SINK_NONZERO)
            want_holder(&program->intermediates, sinks[0].node->operand[0], wanted);
        for (int64_t i = 0; i < pass->buffers.count; i++) {
            const buffer_t *buffer = &pass->buffers.items[i];
            want_holder(&program->intermediates, buffer->original ? NULL : buffer->from, wanted);
            want_holder(&program->intermediates, buffer->rows, wanted);
        }
    }
}

static bool is_open_pass(execution_t *execution, const pass_t *pass)
{
    const journal_t *journal = &execution->checkpoint.journal;
    const tile_spans_t *remaining = &journal->pass.remaining;
    bool has_arrays = true;
    for (const sink_t *sink = pass->sinks.items; sink < pass->sinks.items + pass->sinks.count;
         sink++)
        has_arrays &=
            checkpoint_array(&execution->checkpoint, sink) || sink_is_lost(execution, sink);
    return has_arrays && remaining->items[remaining->count - 1].end <= pass->tiles &&
           journal->pass.fingerprint == checkpoint_pass_fingerprint(&execution->checkpoint, pass);
}

static bool goes_to_disk(const execution_t *execution, const sink_t *sink)
{
    return sink->kind != SINK_DATASET &&
           intermediate_on_disk(intermediate_of(&execution->program->intermediates, sink->node));
}

/* What the passes are known to add to the disk; compressed datasets come on top. */
static int64_t bytes_to_come(execution_t *execution, const plan_t *plan, const work_left_t *work)
{
    const tile_spans_t *remaining = &execution->checkpoint.journal.pass.remaining;
    double bytes = 0;
    for (int64_t p = 0; p < plan->passes.count; p++) {
        const pass_t *pass = &plan->passes.items[p];
        if (work[p] == WORK_NONE)
            continue;
        const double share =
            work[p] == WORK_OPEN ? (double)spans_count(remaining) / (double)pass->tiles : 1;
        for (const sink_t *sink = pass->sinks.items; sink < pass->sinks.items + pass->sinks.count;
             sink++) {
            const node_t *node = sink->node;
            if (goes_to_disk(execution, sink))
                bytes += (sink_is_lost(execution, sink) ? 1 : share) * (double)node_bytes(node);
            if (sink->kind == SINK_DATASET && execution->output->format->is_persistent &&
                !is_finished(execution, sink))
                bytes +=
                    share * (double)storage_fixed_bytes(
                                node->dtype, &node->shape,
                                &execution->program->results.items[sink->dataset].dataset.storage);
        }
    }
    return bytes < 0x1p62 ? (int64_t)bytes : INT64_C(1) << 62;
}

/* A scratch file is worth checkpoints, which a pass can have unless another one is open. */
static void prefer_checkpoints(const execution_t *execution, const plan_t *plan, work_left_t *work)
{
    bool is_open = execution->checkpoint.journal.pass.remaining.count > 0;
    for (int64_t p = 0; p < plan->passes.count; p++) {
        const pass_t *pass = &plan->passes.items[p];
        for (int64_t i = 0; i < pass->sinks.count && !is_open; i++)
            if (work[p] == WORK_LOST && goes_to_disk(execution, &pass->sinks.items[i]))
                work[p] = WORK_ALL;
        is_open &= work[p] != WORK_OPEN;
    }
}

/* Leaves the journal with no open pass but the first that has more to do than lost intermediates.
 */
static status_t prepare_round(execution_t *execution, const plan_t *plan, work_left_t *work,
                              bool *wanted, diag_t *diag)
{
    journal_t *journal = &execution->checkpoint.journal;
    bool dropped = false;
    for (int64_t p = 0; p < plan->passes.count; p++)
        dropped |= drop_misfits(execution, &plan->passes.items[p]);
    find_work(execution, plan, work, wanted);
    int64_t first = 0;
    while (first < plan->passes.count && work[first] != WORK_ALL)
        first++;
    if (first < plan->passes.count && journal->pass.remaining.count > 0) {
        if (is_open_pass(execution, &plan->passes.items[first])) {
            work[first] = WORK_OPEN;
        } else {
            diag_notice("the unfinished pass starts again, because other options, less memory or "
                        "another release have changed its plan");
            journal_drop_pass(journal);
            dropped = true;
        }
    }
    prefer_checkpoints(execution, plan, work);
    if (dropped)
        TRY(resume_tidy(execution, diag));
    status_t status = STATUS_OK;
    if (comm_rank(execution->comm) == 0 && output_is_open(execution->output))
        status = output_check_space(execution->output, bytes_to_come(execution, plan, work), diag);
    return comm_agree(execution->comm, status, diag);
}

static status_t resume_pass(execution_t *execution, const pass_t *pass, work_left_t work,
                            const bool *wanted, diag_t *diag)
{
    bool has_lost = false;
    for (int64_t i = 0; i < pass->sinks.count && work != WORK_ALL; i++) {
        const sink_t *sink = &pass->sinks.items[i];
        has_lost |= sink_is_lost(execution, sink);
        if (sink->kind != SINK_DATASET && is_finished(execution, sink) &&
            (wanted[sink->node->id] || work == WORK_OPEN))
            TRY(sink_restore(execution, sink, diag));
    }
    if (work == WORK_NONE)
        return STATUS_OK;
    if (has_lost)
        TRY(execute_lost(execution, pass, diag));
    if (work != WORK_LOST)
        TRY(execute_pass(execution, pass, diag));
    return checkpoint_consider(&execution->checkpoint, diag);
}

/* Only rank 0 warns, and of a large index it sees only the chunks that it reads itself. */
static status_t warn_for_other_ranks(const execution_t *execution, diag_t *diag)
{
    const program_t *program = execution->program;
    const int64_t count = program->job->inputs.count;
    int64_t *absent = NEW(int64_t, count);
    for (int64_t i = 0; i < count; i++)
        absent[i] = source_absent_chunks(program->inputs[i]);
    const status_t status =
        comm_allreduce(execution->comm, absent, count, DTYPE_INT64, COMM_MAX, diag);
    for (int64_t i = 0; i < count; i++)
        if (absent[i] > 0 && source_absent_chunks(program->inputs[i]) == 0)
            diag_warn("chunks of the input %s were never written, and read as the fill value",
                      program->job->inputs.items[i].name);
    free(absent);
    return status;
}

status_t resume_passes(execution_t *execution, const plan_t *plan, diag_t *diag)
{
    work_left_t *work = NEW(work_left_t, plan->passes.count);
    bool *wanted = NEW(bool, execution->program->graph->nodes.count);
    status_t status = STATUS_OK;
    TRY_OUT(prepare_round(execution, plan, work, wanted, diag));
    for (int64_t p = 0; p < plan->passes.count; p++) {
        TRY_OUT(resume_pass(execution, &plan->passes.items[p], work[p], wanted, diag));
        if (plan->passes.items[p].reads_held)
            TRY_OUT(comm_agree(execution->comm, sinks_release(execution, p, diag), diag));
    }
    TRY_OUT(warn_for_other_ranks(execution, diag));
    if (comm_rank(execution->comm) == 0)
        status = checkpoint_check_inputs(&execution->checkpoint, diag);
    status = comm_agree(execution->comm, status, diag);
out:
    free(work);
    free(wanted);
    return status;
}
