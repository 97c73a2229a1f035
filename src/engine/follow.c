#include "engine/follow.h"

#include "checkpoint/identity.h"
#include "io/input/growth.h"
#include "io/journal/journal_file.h"

static status_t was_following(const char *output, bool *followed, diag_t *diag)
{
    journal_t saved = {0};
    bool usable = false;
    diag_sink_t *sink = diag_use_sink(NULL); /* the resume itself warns of damage */
    const status_t status = journal_file_read(output, &saved, &usable, diag);
    diag_use_sink(sink);
    *followed = status == STATUS_OK && usable && identity_is_of_following(saved.inputs);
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
        comm, comm_rank(comm) == 0 ? was_following(job->output, follows, diag) : STATUS_OK, diag));
    return comm_broadcast(comm, follows, sizeof *follows, diag);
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

/* The frames of its source that a load needs; picked rows may be any. */
static int64_t frames_needed(const buffer_t *buffer, const box_t *box, const source_t *source)
{
    if (box->rank == 0 || (buffer->rows && buffer->row_axis == 0))
        return shape_rows(&source_info(source)->shape);
    return box->start[0] + (box->count[0] - 1) * box->step[0] + 1;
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
        const int64_t needed = frames_needed(buffer, &gate->batch.box[i], source);
        int64_t frames = 0;
        TRY(follow_poll(source, needed, &frames, diag));
        if (frames < needed)
            *lacking = source;
    }
    return STATUS_OK;
}

status_t follow_gate_available(void *context, int64_t *tiles, diag_t *diag)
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
