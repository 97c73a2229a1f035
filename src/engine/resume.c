/* Opening the output, on the saved state of an earlier run if that is there and intact. */
#include "engine/resume.h"

#include <stdlib.h>
#include <string.h>

#include "checkpoint/identity.h"
#include "io/journal/journal_file.h"
#include "io/output/formats/table.h"
#include "io/output/state.h"

typedef enum { FOUND_NOTHING, FOUND_STATE, FOUND_OUTPUT } finding_t;

static status_t compare_runs(const char *path, const journal_t *saved, const journal_t *now,
                             diag_t *diag)
{
    static const char advice[] = "leave out --resume to start afresh";
    if (strcmp(saved->job, now->job) != 0)
        return REFUSE(diag, "cannot resume %s: the job has changed (%s); %s", path,
                      identity_difference(saved->job, now->job).chars, advice);
    if (identity_is_of_following(now->inputs) && !identity_is_of_following(saved->inputs))
        return REFUSE(
            diag, "cannot resume %s with --follow, since it began without; go on without it, or %s",
            path, advice);
    if (strcmp(saved->inputs, now->inputs) != 0)
        return REFUSE(diag, "cannot resume %s: the inputs have changed (%s); %s", path,
                      identity_difference(saved->inputs, now->inputs).chars, advice);
    if (strcmp(saved->backend, now->backend) != 0)
        return REFUSE(diag, "cannot resume %s on another back end: go on with --backend %s, or %s",
                      path, saved->backend, advice);
    return STATUS_OK;
}

static status_t find_state(execution_t *execution, finding_t *finding, diag_t *diag)
{
    const char *path = execution->program->job->output;
    journal_t saved = {0}, *journal = &execution->checkpoint.journal;
    bool found = false;
    status_t status = state_read(execution->output, &saved, &found, diag);
    if (status == STATUS_OK && found) {
        if (execution->program->following.expects_writers && strcmp(saved.job, journal->job) == 0)
            TRY_OUT(identity_of_inputs(execution->program, saved.inputs, &journal->inputs, diag));
        TRY_OUT(compare_runs(path, &saved, journal, diag));
        TRY_OUT(execution->output->format->check(path, execution->options->overwrite, diag));
        const journal_t blank = *journal;
        *journal = saved;
        saved = blank;
        *finding = FOUND_STATE;
    }
out:
    journal_free(&saved);
    return status;
}

static status_t check_finished(const output_t *output, const job_t *job, diag_t *diag)
{
    for (int64_t i = 0; i < job->datasets.count; i++)
        TRY(output->format->check_dataset(output->path, job->datasets.items[i].path, diag));
    return STATUS_OK;
}

static status_t find_output(execution_t *execution, finding_t *finding, diag_t *diag)
{
    const char *path = execution->program->job->output;
    const output_t *output = execution->output;
    const journal_t *journal = &execution->checkpoint.journal;
    const short_string_t mark = output->format->read_attribute(path, IDENTITY_ATTRIBUTE);
    short_string_t own = identity_mark(journal->job, journal->inputs);
    if (*mark.chars && identity_mark_is_of_following(own.chars) &&
        !identity_mark_is_of_following(mark.chars)) {
        char *inputs = NULL;
        TRY(identity_of_finished_inputs(execution->program, &inputs, diag));
        own = identity_mark(journal->job, inputs);
        free(inputs);
    }
    if (strcmp(own.chars, mark.chars) == 0) {
        diag_t damage = {0};
        if (check_finished(output, execution->program->job, &damage) == STATUS_OK)
            *finding = FOUND_OUTPUT;
        else if (!execution->options->overwrite)
            return FAIL(
                diag, "%s was finished, but is no longer whole; --overwrite computes it again: %s",
                path, damage.message);
        return STATUS_OK;
    }
    const status_t status = output->format->check(path, execution->options->overwrite, diag);
    if (status != STATUS_OK && *mark.chars)
        diag_prefix(diag, "the %s changed since an earlier run finished: ",
                    identity_marks_share_job(own.chars, mark.chars) ? "inputs have" : "job has");
    return status;
}

static status_t inspect_earlier_runs(execution_t *execution, finding_t *finding, diag_t *diag)
{
    const char *path = execution->program->job->output;
    checkpoint_t *checkpoint = &execution->checkpoint;
    bool inherited = false, has_state = false;
    const output_format_t *format = execution->output->format;
    if (format->make_folder)
        TRY(format->make_folder(path, diag));
    TRY(lock_take(path, &checkpoint->lock, &inherited, diag));
    if (format->finish_commit)
        TRY(format->finish_commit(execution->output, diag));
    TRY(journal_file_exists(path, &has_state, diag));
    /* With the lock goes the only sign of a run that died before its first checkpoint. */
    if (inherited && !has_state)
        state_remove(execution->output);
    checkpoint->journal.backend = mem_string(execution->dev->backend->name);
    checkpoint->journal.job = identity_of_job(execution->program->job);
    TRY(identity_of_inputs(execution->program, NULL, &checkpoint->journal.inputs, diag));
    if (!execution->options->resume)
        return STATUS_OK;
    TRY(find_state(execution, finding, diag));
    if (*finding != FOUND_STATE)
        TRY(find_output(execution, finding, diag));
    if (*finding == FOUND_OUTPUT && has_state)
        state_remove(execution->output);
    return STATUS_OK;
}

/* Rank 0 has opened the output with this status. */
static status_t join_output(execution_t *execution, status_t status, output_join_info_t *join_info,
                            diag_t *diag)
{
    comm_t *comm = execution->comm;
    TRY(comm_agree(comm, status, diag));
    TRY(comm_broadcast(comm, join_info, sizeof *join_info, diag));
    if (comm_rank(comm) != 0)
        status = output_join(execution->output, join_info, diag);
    execution->checkpoint.saved_at = clock_seconds();
    TRY(comm_agree(comm, status, diag));
    bool shares_blocks = output_needs_sharing(execution->output);
    TRY(comm_allreduce(comm, &shares_blocks, 1, DTYPE_BOOL, COMM_MAX, diag));
    output_set_sharing(execution->output, shares_blocks);
    return comm_counter_place(comm, !shares_blocks, diag);
}

static status_t share_journal(execution_t *execution, diag_t *diag)
{
    comm_t *comm = execution->comm;
    journal_t *journal = &execution->checkpoint.journal;
    word_list_t words = {0};
    status_t status = STATUS_OK;
    if (comm_rank(comm) == 0)
        words = journal_encode(journal, JOURNAL_OUTLINE);
    TRY_OUT(comm_broadcast(comm, &words.count, sizeof words.count, diag));
    const int64_t bytes = words.count * (int64_t)sizeof *words.items;
    words.items = mem_grow(words.items, &words.capacity, words.count, sizeof *words.items);
    TRY_OUT(comm_broadcast(comm, words.items, bytes, diag));
    if (comm_rank(comm) != 0 && journal_decode(words.items, bytes, journal) != JOURNAL_USABLE)
        status = FAIL(diag, "the ranks are not the same release of h5mill");
out:
    free(words.items);
    return comm_agree(comm, status, diag);
}

/* Each rank reads its share, and clears `intact` if it finds a difference. */
static status_t check_ranges(execution_t *execution, const saved_array_t *array, bool *intact,
                             diag_t *diag)
{
    enum { PIECE = 1 << 14 };
    comm_t *comm = execution->comm;
    const range_t *all = array->records.of[RECORDS_RANGES].items;
    int64_t count = array->records.of[RECORDS_RANGES].count;
    TRY(comm_broadcast(comm, &count, sizeof count, diag));
    range_t *ranges = NEW(range_t, min64(count, PIECE));
    status_t status = STATUS_OK;
    for (int64_t first = 0; first < count; first += PIECE) {
        const int64_t some = min64(PIECE, count - first), bytes = some * (int64_t)sizeof *ranges;
        if (all)
            memcpy(ranges, all + first, (size_t)bytes);
        TRY_OUT(comm_broadcast(comm, ranges, bytes, diag));
        for (int64_t i = comm_rank(comm); i < some && *intact && status == STATUS_OK;
             i += comm_size(comm))
            status = state_check_range(execution->output, array, &ranges[i], intact, diag);
        TRY_OUT(comm_agree(comm, status, diag));
    }
out:
    free(ranges);
    return status;
}

static status_t check_array(execution_t *execution, saved_array_t *array, bool *intact,
                            diag_t *diag)
{
    comm_t *comm = execution->comm;
    status_t status = STATUS_OK;
    *intact = true;
    TRY(check_ranges(execution, array, intact, diag));
    if (comm_rank(comm) == 0 && *intact)
        status = state_recover_array(execution->output, array, intact, diag);
    TRY(comm_agree(comm, status, diag));
    return comm_allreduce(comm, intact, 1, DTYPE_BOOL, COMM_MIN, diag);
}

static status_t drop_damaged(execution_t *execution, diag_t *diag)
{
    journal_t *journal = &execution->checkpoint.journal;
    bool pass_is_intact = true;
    for (int64_t i = journal->arrays.count - 1; i >= 0; i--) {
        saved_array_t *array = &journal->arrays.items[i];
        bool intact = false;
        TRY(check_array(execution, array, &intact, diag));
        if (intact)
            continue;
        diag_warn("what was saved of %s is damaged or missing, so it is computed again",
                  saved_is_dataset(array) ? array->name : "an intermediate result");
        pass_is_intact &= array->finished;
        journal_drop(journal, array);
    }
    if (!pass_is_intact)
        journal_drop_pass(journal);
    return STATUS_OK;
}

status_t resume_tidy(execution_t *execution, diag_t *diag)
{
    status_t status = STATUS_OK;
    TRY(checkpoint_save(&execution->checkpoint, clock_seconds(), diag));
    execution->checkpoint.last_cost = 0; /* it says nothing about the checkpoints to come */
    if (comm_rank(execution->comm) == 0)
        status = state_tidy(execution->output, &execution->checkpoint.journal, diag);
    return comm_agree(execution->comm, status, diag);
}

static status_t take_up_state(execution_t *execution, diag_t *diag)
{
    const char *path = execution->program->job->output;
    const journal_t *journal = &execution->checkpoint.journal;
    output_join_info_t join_info = {0};
    status_t status = STATUS_OK;
    if (comm_rank(execution->comm) == 0)
        status = output_reopen(execution->output, journal->token,
                               lock_was_remote(execution->checkpoint.lock), &join_info, diag);
    TRY(join_output(execution, status, &join_info, diag));
    diag_notice("resuming %s from its last checkpoint", path);
    TRY(share_journal(execution, diag));
    TRY(drop_damaged(execution, diag));
    /* Finished datasets alone do not tie the run to the old plan. */
    for (int64_t i = 0; i < journal->arrays.count; i++)
        execution->checkpoint.replays |=
            !journal->arrays.items[i].finished || !saved_is_dataset(&journal->arrays.items[i]);
    return resume_tidy(execution, diag);
}

static void send_to_rank(void *comm, int rank, const void *message, int32_t bytes)
{
    comm_send(comm, rank, message, bytes);
}

static status_t reserve_space(void *comm, int64_t bytes, int64_t *address, diag_t *diag)
{
    return comm_counter_add(comm, bytes, address, diag);
}

static status_t merge_bytes(void *comm, void *memory, int64_t bytes, diag_t *diag)
{
    return comm_allreduce(comm, memory, bytes, DTYPE_UINT8, COMM_OR, diag);
}

static output_t *new_output(comm_t *comm, const char *path, const run_options_t *options)
{
    const output_settings_t settings = {
        .overwrite = options->overwrite,
        .sync = !options->no_sync,
        .peers = {.rank = comm_rank(comm),
                  .ranks = comm_size(comm),
                  .one_host = comm_size(comm) == comm_local_size(comm),
                  .send = send_to_rank,
                  .reserve = reserve_space,
                  .merge = merge_bytes,
                  .context = comm},
        .receive = options->consumer.take,
        .user_data = options->consumer.user_data};
    return output_new(output_format_for(path, options->shards), path, &settings);
}

status_t resume_begin(execution_t *execution, bool *complete, diag_t *diag)
{
    comm_t *comm = execution->comm;
    finding_t finding = FOUND_NOTHING;
    execution->output = new_output(comm, execution->program->job->output, execution->options);
    execution->format = execution->output->format;
    execution->checkpoint = (checkpoint_t){.comm = comm,
                                           .options = execution->options,
                                           .program = execution->program,
                                           .activity = execution->dev->activity,
                                           .output = execution->output};
    TRY(checkpoint_begin(&execution->checkpoint, diag));
    if (!execution->output->format->is_persistent)
        return STATUS_OK;
    TRY(comm_agree(
        comm, comm_rank(comm) == 0 ? inspect_earlier_runs(execution, &finding, diag) : STATUS_OK,
        diag));
    TRY(comm_broadcast(comm, &finding, sizeof finding, diag));
    *complete = finding == FOUND_OUTPUT;
    return finding == FOUND_STATE ? take_up_state(execution, diag) : STATUS_OK;
}

static status_t create_output(output_t *output, output_join_info_t *join_info, diag_t *diag)
{
    bool has_state = false;
    if (output->format->is_persistent)
        TRY(journal_file_exists(output->path, &has_state, diag));
    if (has_state) {
        diag_warn("starting afresh, and removing what an earlier run saved of %s", output->path);
        state_remove(output);
    }
    return output_create(output, join_info, diag);
}

static bool needs_scratch_files(intermediates_t *intermediates, const plan_t *plan)
{
    for (const pass_t *pass = plan->passes.items; pass < plan->passes.items + plan->passes.count;
         pass++)
        for (int64_t i = 0; i < pass->sinks.count; i++)
            if (pass->sinks.items[i].kind != SINK_DATASET &&
                intermediate_on_disk(intermediate_of(intermediates, pass->sinks.items[i].node)))
                return true;
    return false;
}

status_t resume_afresh(execution_t *execution, const plan_t *plan, diag_t *diag)
{
    output_t *output = execution->output;
    const bool needs_files = output->format->is_persistent ||
                             needs_scratch_files(&execution->program->intermediates, plan);
    if (output_is_open(output) || !needs_files)
        return STATUS_OK;
    output_join_info_t join_info = {0};
    status_t status = STATUS_OK;
    if (comm_rank(execution->comm) == 0)
        status = create_output(output, &join_info, diag);
    return join_output(execution, status, &join_info, diag);
}

bool resume_end(execution_t *execution)
{
    lock_t *lock = execution->checkpoint.lock;
    if (!execution->output)
        return false;
    if (lock && execution->output->owner && lock_check(lock, &(diag_t){0}) != STATUS_OK)
        output_abandon(execution->output);
    if (execution->program->typed.requirement_failed)
        output_give_up(execution->output);
    const bool remains = output_is_resumable(execution->output);
    output_close(&execution->output);
    checkpoint_end(&execution->checkpoint);
    return remains;
}
