#include "engine/follow.h"

#include <stdlib.h>

#include "checkpoint/identity.h"
#include "io/hdf5/superblock.h"
#include "io/journal/journal_file.h"
#include "io/output/formats/table.h"
#include "io/output/hdf5/copy.h"

static bool was_finished_by_following(const job_t *job, const run_options_t *options)
{
    const output_format_t *format = output_format_for(job->output, options->shards);
    const short_string_t mark = format->read_attribute(job->output, IDENTITY_ATTRIBUTE);
    char *identity = identity_of_job(job);
    const bool is_same_job =
        identity_marks_share_job(identity_mark(identity, "").chars, mark.chars);
    free(identity);
    return is_same_job && identity_mark_is_of_following(mark.chars);
}

static status_t was_following(const job_t *job, const run_options_t *options, bool *followed,
                              diag_t *diag)
{
    journal_t saved = {0};
    bool usable = false;
    diag_sink_t quiet = diag_quiet_sink(); /* the resume itself warns of damage */
    diag_use_sink(&quiet);
    const status_t status = journal_file_read(job->output, &saved, &usable, diag);
    if (status == STATUS_OK)
        *followed = usable ? identity_is_of_following(saved.inputs)
                           : was_finished_by_following(job, options);
    diag_use_sink(quiet.user_data);
    journal_free(&saved);
    return status;
}

status_t follow_choose(comm_t *comm, const job_t *job, const run_options_t *options,
                       follow_options_t *following, diag_t *diag)
{
    *following = options_following(options);
    if (following->expects_writers || !options->resume || !job->output)
        return STATUS_OK;
    bool *follows = &following->expects_writers;
    TRY(comm_agree(
        comm, comm_rank(comm) == 0 ? was_following(job, options, follows, diag) : STATUS_OK, diag));
    return comm_broadcast(comm, follows, sizeof *follows, diag);
}

bool follow_is_live(const execution_t *execution)
{
    return options_are_live(execution->options) || execution->program->following.expects_writers;
}

status_t follow_require_all(const program_t *program, diag_t *diag)
{
    for (int64_t i = 0; i < program->job->inputs.count && !program->following.expects_writers;
         i++) {
        const source_t *source = program->inputs[i];
        if (source_is_followed(source) &&
            follow_await(source, shape_rows(&source_info(source)->shape), diag) != STATUS_OK) {
            diag_prefix(diag, "%s: ", program->job->inputs.items[i].origin);
            return diag->status;
        }
    }
    return STATUS_OK;
}

/* Any other trouble is for the copy itself to report. */
static bool is_being_written(const output_copy_t *copy, file_identity_t *version)
{
    object_t from = {0};
    file_t *file = NULL;
    writer_t writer = WRITER_NONE;
    diag_t ignored = {0};
    hdf5_lock();
    if (copy_open_source(copy, NULL, &from, &ignored) == STATUS_OK)
        file = file_share(from.file);
    if (file || file_open(copy->from.file, &file, &ignored) == STATUS_OK) {
        *version = file_identity(file);
        (void)superblock_writer(file, &writer, &ignored);
    }
    file_close(&file);
    object_close(&from);
    hdf5_unlock();
    return writer != WRITER_NONE;
}

static status_t await_copy(const execution_t *execution, const output_copy_t *copy, diag_t *diag)
{
    const double seconds = execution->program->following.seconds;
    const double begin = clock_seconds();
    double last_news = begin;
    bool has_told = false;
    for (file_identity_t before = {0}, now = {0}; is_being_written(copy, &now); before = now) {
        if (!file_identity_same_version(now, before))
            last_news = clock_seconds();
        TRY(options_check_stop(execution->options, diag));
        if (!nap_within(last_news, seconds)) {
            diag_record(diag, STATUS_STOPPED,
                        "stopped after %g s without news (%s:%s is copied only once the file is "
                        "closed)",
                        seconds, copy->from.file, copy->from.dataset);
            return STATUS_STOPPED;
        }
        if (!has_told && clock_seconds() - begin >= 10) {
            diag_notice("waiting for %s to be closed, to copy from it", copy->from.file);
            has_told = true;
        }
    }
    return STATUS_OK;
}

status_t follow_await_copies(execution_t *execution, diag_t *diag)
{
    const job_t *job = execution->program->job;
    if (!execution->program->following.expects_writers || !job->output)
        return STATUS_OK;
    diag_t stop = {0};
    for (int64_t i = 0; i < job->copies.count && stop.status == STATUS_OK; i++)
        (void)await_copy(execution, &job->copies.items[i], &stop);
    if (comm_agree(execution->comm, stop.status, &stop) == STATUS_STOPPED)
        TRY(checkpoint_save(&execution->checkpoint, clock_seconds(), diag));
    *diag = stop;
    return stop.status;
}

/* Sets `lacking` to a source that does not have the frames of this batch, if there is one. */
static status_t find_lacking(follow_gate_t *gate, int64_t number, const source_t **lacking,
                             diag_t *diag)
{
    const pass_t *pass = gate->pass;
    batch_place(&gate->batch, pass, number);
    for (int64_t i = 0; i < pass->buffers.count && !*lacking; i++) {
        const buffer_t *buffer = &pass->buffers.items[i];
        if (!buffer->from || !gate->batch.buffer_needed[i])
            continue;
        const source_t *source = intermediate_source(&gate->execution->program->intermediates,
                                                     buffer->from, buffer->original);
        if (!source || !source_is_followed(source))
            continue;
        const int64_t needed = buffer_frames_needed(buffer, &gate->batch.box[i], source);
        int64_t frames = 0;
        TRY(follow_poll(source, needed, &frames, diag));
        if (frames < needed)
            *lacking = source;
    }
    return STATUS_OK;
}

static status_t count_available(void *context, int64_t *tiles, diag_t *diag)
{
    /* So that a backlog is indexed bit by bit, beside the work on it. */
    enum { MOST_AHEAD = 64 };
    follow_gate_t *gate = context;
    const pass_t *pass = gate->pass;
    const int64_t next = schedule_next_tile(gate->schedule), batches = batches_a_tile(pass);
    const source_t *lacking = NULL;
    gate->tiles = max64(gate->tiles, next);
    while (gate->tiles < min64(next + MOST_AHEAD, pass->tiles) && !lacking) {
        for (int64_t i = 0; i < batches && !lacking; i++)
            TRY(find_lacking(gate, gate->tiles * batches + i, &lacking, diag));
        gate->tiles += !lacking;
    }
    *tiles = gate->tiles;
    if (lacking && gate->tiles == next &&
        follow_check_patience(lacking, gate->starved) != STATUS_OK)
        ring_halt(*gate->ring);
    return STATUS_OK;
}

void follow_attach_gate(follow_gate_t *gate, const execution_t *execution, const pass_t *pass,
                        schedule_t *schedule, ring_t *const *ring, diag_t *starved)
{
    if (!execution->program->following.expects_writers)
        return;
    *gate = (follow_gate_t){.execution = execution,
                            .pass = pass,
                            .schedule = schedule,
                            .ring = ring,
                            .starved = starved};
    schedule->gate = (tile_gate_t){.available = count_available, .context = gate};
}
