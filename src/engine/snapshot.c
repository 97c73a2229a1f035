/* When a snapshot is taken, and the thread that makes it. */
#include <math.h>
#include <stdlib.h>

#include "engine/snapshot_parts.h"

static const double USUAL_SECONDS = 2;
/* Of an interval that only finishes the frames that are begun, or that follows a busy thread. */
static const double SHORT_SECONDS = 0.1;

struct snapshots {
    execution_t *execution;
    double seconds;     /* from one to the next */
    const pass_t *pass; /* that takes them, during its round */
    bool has_chosen;
    int64_t tiles; /* that the latest one stands for */

    /* The rest is rank 0's. */
    double due;
    thread_t thread;
    atomic_bool is_finished;
    /* These are the thread's until it is joined. */
    capture_t capture;
    snapshot_t latest;
    diag_t computing, writing;
    bool has_written;

    bool *is_named; /* for each dataset: a notice has said that it is left out */
    bool has_warned;
};

status_t snapshots_create(execution_t *execution, snapshots_t **snapshots, diag_t *diag)
{
    double seconds = 0;
    *snapshots = NULL;
    if (!options_want_snapshots(execution->options))
        return STATUS_OK;
    TRY(comm_agree(execution->comm,
                   seconds_from_environment("H5MILL_SNAPSHOT_SECONDS", &seconds, diag), diag));
    *snapshots = NEW(snapshots_t, 1);
    (*snapshots)->execution = execution;
    (*snapshots)->seconds = seconds < 0 ? USUAL_SECONDS : seconds;
    (*snapshots)->is_named = NEW(bool, execution->program->job->datasets.count);
    return STATUS_OK;
}

void snapshots_destroy(snapshots_t **snapshots)
{
    if (!*snapshots)
        return;
    snapshots_wait(*snapshots);
    free((*snapshots)->is_named);
    free(*snapshots);
    *snapshots = NULL;
}

void snapshots_choose_pass(snapshots_t *snapshots, const plan_t *plan)
{
    if (!snapshots)
        return;
    const program_t *program = snapshots->execution->program;
    snapshots->pass = snapshots->has_chosen ? NULL : capture_choose_pass(program, plan);
    snapshots->has_chosen |= snapshots->pass != NULL;
    snapshots->due = clock_seconds() + snapshots->seconds;
    if (!snapshots->has_chosen && program->typed.uncounted.count == 0)
        diag_warn("there are no snapshots, because no pass goes through the frames of the largest "
                  "input in order");
}

/* The number of finished tiles if those are the first ones, and otherwise 0. A run without
 * snapshots may have left gaps, which a resume fills first. */
static int64_t leading_tiles(const snapshots_t *snapshots)
{
    const tile_spans_t *remaining = &snapshots->execution->checkpoint.journal.pass.remaining;
    const int64_t tiles = snapshots->pass->tiles;
    if (remaining->count == 0)
        return tiles;
    const int64_t first = remaining->items[0].first;
    return spans_count(remaining) == tiles - first ? first : 0;
}

status_t snapshots_limit(snapshots_t *snapshots, const pass_t *pass, snapshot_limit_t *limit,
                         diag_t *diag)
{
    *limit = (snapshot_limit_t){.seconds = INFINITY, .tiles = pass->tiles};
    if (!snapshots || pass != snapshots->pass)
        return STATUS_OK;
    const int64_t tiles = leading_tiles(snapshots), across = capture_tiles_across(pass);
    limit->seconds = snapshots->due - clock_seconds();
    if (across == pass->tiles) {
        limit->seconds = INFINITY; /* no frame is done before all are */
    } else if (limit->seconds <= 0) {
        limit->seconds = fmin(SHORT_SECONDS, snapshots->seconds);
        limit->tiles = tiles % across ? round_up(tiles, across) : pass->tiles;
    }
    return comm_broadcast(snapshots->execution->comm, limit, sizeof *limit, diag);
}

/* A sum of x[1:] - x[:-1] stands for one frame more than its tiles have steps. */
static void compute(snapshots_t *snapshots)
{
    const capture_t *capture = &snapshots->capture;
    snapshot_t *latest = &snapshots->latest, other = {0};
    if (snapshot_compute(capture, capture->frames_done, latest, &snapshots->computing) !=
            STATUS_OK ||
        latest->count == capture->program->job->datasets.count ||
        capture->frames_read <= capture->frames_done)
        return;
    if (snapshot_compute(capture, capture->frames_read, &other, &(diag_t){0}) == STATUS_OK &&
        other.count > latest->count) {
        const snapshot_t fewer = *latest;
        *latest = other;
        other = fewer;
    }
    snapshot_free(&other);
}

/* A file that has taken the name since may be one that the detector has just delivered. */
static status_t replace_file(snapshots_t *snapshots, diag_t *diag)
{
    const run_options_t *options = snapshots->execution->options;
    TRY(snapshot_check_path(options->snapshot, options->overwrite && !snapshots->has_written,
                            diag));
    TRY(snapshot_write(options->snapshot, &snapshots->capture, &snapshots->latest, diag));
    snapshots->has_written = true;
    return STATUS_OK;
}

static void *make_snapshot(void *argument)
{
    snapshots_t *snapshots = argument;
    diag_sink_t quiet = diag_quiet_sink(); /* its messages would repeat those of the real run */
    (void)diag_use_sink(&quiet);
    compute(snapshots);
    if (snapshots->execution->options->snapshot && snapshots->computing.status == STATUS_OK)
        (void)replace_file(snapshots, &snapshots->writing);
    capture_free(&snapshots->capture);
    (void)diag_use_sink(quiet.user_data);
    snapshots->is_finished = true;
    return NULL;
}

static void name_what_is_left_out(snapshots_t *snapshots)
{
    const job_t *job = snapshots->execution->program->job;
    const snapshot_t *latest = &snapshots->latest;
    text_t names = {0};
    for (int64_t i = 0, next = 0; i < job->datasets.count; i++) {
        if (next < latest->count && latest->arrays[next].index == i) {
            next++;
        } else if (!snapshots->is_named[i]) {
            snapshots->is_named[i] = true;
            text_add(&names, "%s%s", names.length ? ", " : "", job->datasets.items[i].path);
        }
    }
    if (names.length)
        diag_notice("the snapshot leaves out what is large, needs the frames again or has no value "
                    "yet: %s",
                    names.chars);
    free(names.chars);
}

static void warn_once(snapshots_t *snapshots, const diag_t *trouble)
{
    if (trouble->status != STATUS_OK && !snapshots->has_warned)
        diag_warn("a snapshot has failed, and the run goes on: %s", trouble->message);
    snapshots->has_warned = trouble->status != STATUS_OK;
}

void snapshots_wait(snapshots_t *snapshots)
{
    if (!snapshots || !snapshots->thread.started)
        return;
    const run_options_t *options = snapshots->execution->options;
    thread_join(&snapshots->thread);
    snapshots->thread = (thread_t){0};
    const bool is_computed = snapshots->computing.status == STATUS_OK;
    warn_once(snapshots, is_computed ? &snapshots->writing : &snapshots->computing);
    if (is_computed)
        name_what_is_left_out(snapshots);
    if (is_computed && options->on_snapshot)
        options->on_snapshot(options->snapshot_data, &snapshots->latest);
    snapshot_free(&snapshots->latest);
}

void snapshots_poll(snapshots_t *snapshots)
{
    if (snapshots && snapshots->is_finished)
        snapshots_wait(snapshots);
}

/* Rank 0 decides. The pass does not wait for a snapshot that takes longer than the period. */
static bool wants_one(snapshots_t *snapshots, bool is_last)
{
    const int64_t tiles = leading_tiles(snapshots);
    if (is_last || snapshots->seconds == 0)
        snapshots_wait(snapshots);
    snapshots_poll(snapshots);
    if ((!is_last && clock_seconds() < snapshots->due) || snapshots->thread.started ||
        tiles % capture_tiles_across(snapshots->pass) != 0)
        return false;
    snapshots->due = clock_seconds() + snapshots->seconds;
    return tiles > snapshots->tiles;
}

status_t snapshots_consider(snapshots_t *snapshots, const pass_t *pass, bool is_last, diag_t *diag)
{
    if (!snapshots || pass != snapshots->pass)
        return STATUS_OK;
    comm_t *comm = snapshots->execution->comm;
    bool takes_one = comm_rank(comm) == 0 && wants_one(snapshots, is_last);
    TRY(comm_broadcast(comm, &takes_one, sizeof takes_one, diag));
    if (!takes_one)
        return STATUS_OK;
    diag_t trouble = {0};
    snapshots->tiles = leading_tiles(snapshots);
    snapshots->computing = snapshots->writing = (diag_t){0};
    snapshots->is_finished = false;
    const status_t status =
        capture_pass(snapshots->execution, pass, snapshots->tiles, &snapshots->capture, &trouble);
    /* Over one frame, a reduction is no fold. */
    if (status == STATUS_OK && comm_rank(comm) == 0 && snapshots->capture.frames_done > 1 &&
        thread_start(&snapshots->thread, make_snapshot, snapshots, &trouble) == STATUS_OK)
        return STATUS_OK;
    capture_free(&snapshots->capture);
    if (comm_has_failed(comm))
        return FAIL(diag, "%s", trouble.message);
    warn_once(snapshots, &trouble);
    return STATUS_OK;
}
