/* Polling a followed input, and waiting for it. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/digest.h"
#include "io/hdf5/opened_files.h"
#include "io/hdf5/superblock.h"
#include "io/input/follow_state.h"
#include "io/input/netcdf.h"

/* A poll takes about 50 ms at most, so that a backlog does not hold up the first batch. */
enum { CHUNKS_A_POLL = 1 << 16 };

static const double SHORTEST_PAUSE = 0.005, LONGEST_PAUSE = 0.1;

static bool has_length(const follow_t *follow)
{
    return follow->joined->parts.count > 0 && follow->rows != UNKNOWN_ROWS;
}

/* A file that changes shows that its writer is alive, even if it cannot be read yet. */
static uint64_t digest_changes(const file_set_t *files)
{
    uint64_t digest = DIGEST_START;
    for (const file_identity_t *it = files->items; it < files->items + files->count; it++)
        digest = digest_words(digest, (int64_t[]){it->size, it->seconds, it->nanoseconds}, 3);
    return digest;
}

/* Under the source's lock. Keeps as the obstacle what waiting may mend. */
static status_t poll_now(follow_t *follow, diag_t *diag)
{
    const double begin = clock_seconds();
    const int64_t ready = follow->ready;
    file_set_t files = {0}, *outer = opened_files_record(&files);
    follow->obstacle = (diag_t){0};
    follow->budget = CHUNKS_A_POLL;
    follow->polls++;
    follow->patience.found_chunks = false;
    hdf5_lock();
    const status_t status = has_length(follow) ? follow_advance(follow, &follow->obstacle)
                                               : follow_find_length(follow, &follow->obstacle);
    hdf5_unlock();
    opened_files_record(outer);

    const double now = clock_seconds();
    follow->last_poll = begin; /* it may have missed what came later, if it was suspended */
    const uint64_t seen = digest_changes(&files);
    free(files.items);
    if (status == STATUS_OK || follow->ready > ready || follow->patience.found_chunks ||
        seen != follow->files_seen)
        follow->last_news = now;
    follow->files_seen = seen;
    follow->has_told &= follow->ready == ready;
    /* A fifth of the time at most, and less often while nothing happens. */
    const double pause = fmin(fmax(SHORTEST_PAUSE, (now - follow->last_news) / 10), LONGEST_PAUSE);
    follow->next_poll = status == STATUS_OK ? now : now + fmax(pause, 4 * (now - begin));
    return status == STATUS_USAGE ? FAIL(diag, "%s", follow->obstacle.message) : STATUS_OK;
}

static status_t poll_if_due(follow_t *follow, diag_t *diag)
{
    if (follow->obstacle.status == STATUS_USAGE)
        return FAIL(diag, "%s", follow->obstacle.message);
    if ((has_length(follow) && follow->ready == follow->rows) ||
        clock_seconds() < follow->next_poll)
        return STATUS_OK;
    return poll_now(follow, diag);
}

static status_t check_patience(follow_t *follow, diag_t *diag)
{
    const double quiet = follow->last_poll - follow->last_news;
    if (quiet <= 0 || follow->obstacle.status == STATUS_OK)
        return STATUS_OK;
    const char *cause = follow->obstacle.message;
    short_string_t count = format_short("0 frames");
    if (has_length(follow))
        count = format_short("%" PRId64 " of %" PRId64 " frames", follow->ready, follow->rows);
    if (!follow->options.expects_writers)
        return FAIL(diag, "it has %s, and --follow would wait for the rest: %s", count.chars,
                    cause);
    if (quiet >= follow->options.seconds) {
        const double seconds = follow->options.seconds;
        const short_string_t why = seconds > 0 ? format_short("after %g s without news", seconds)
                                               : format_short("for want of --follow");
        diag_record(diag, STATUS_STOPPED, "stopped %s, at %s (%s)", why.chars, count.chars, cause);
        return STATUS_STOPPED;
    }
    /* A misspelt name should show at once, and a detector's pauses should not. */
    if (!follow->has_told && quiet >= (follow->ready == 0 ? 1 : 10)) {
        diag_notice("waiting at %s: %s", count.chars, cause);
        follow->has_told = true;
    }
    return STATUS_OK;
}

/* Under the source's lock, which it gives up while it sleeps. */
static status_t await(follow_t *follow, int64_t rows, diag_t *diag)
{
    for (;;) {
        if (!has_length(follow) || follow->ready < rows)
            TRY(poll_if_due(follow, diag));
        if (has_length(follow) && follow->ready >= rows)
            return STATUS_OK;
        const char *reason = *follow->options.stop_reason;
        if (reason) {
            diag_record(diag, STATUS_STOPPED, "%s", reason);
            return STATUS_STOPPED;
        }
        TRY(check_patience(follow, diag));
        (void)monitor_wait_until(&follow->lock, follow->next_poll);
    }
}

static status_t leave(follow_t *follow, status_t status)
{
    monitor_leave(&follow->lock);
    return status;
}

status_t follow_await(const source_t *source, int64_t frames, diag_t *diag)
{
    monitor_enter(&source->follow->lock);
    return leave(source->follow, await(source->follow, frames, diag));
}

status_t follow_poll(const source_t *source, int64_t wanted, int64_t *frames, diag_t *diag)
{
    monitor_enter(&source->follow->lock);
    const status_t status =
        source->follow->ready < wanted ? poll_if_due(source->follow, diag) : STATUS_OK;
    *frames = source->follow->ready;
    return leave(source->follow, status);
}

status_t follow_check_patience(const source_t *source, diag_t *diag)
{
    monitor_enter(&source->follow->lock);
    return leave(source->follow, check_patience(source->follow, diag));
}

/* It takes two looks to trust a chunk of several frames. */
status_t follow_catch_up(const source_t *source, int64_t *frames, diag_t *diag)
{
    follow_t *follow = source->follow;
    status_t status = STATUS_OK;
    monitor_enter(&follow->lock);
    for (int held_up = 0; held_up < 2 && follow->ready < follow->rows && status == STATUS_OK;) {
        follow->next_poll = 0;
        status = poll_if_due(follow, diag);
        held_up += follow->obstacle.status != STATUS_OK;
    }
    *frames = follow->ready;
    return leave(follow, status);
}

status_t source_open_followed(const location_t *locations, int64_t count,
                              const source_options_t *options, const follow_options_t *following,
                              source_t **source, diag_t *diag)
{
    follow_t *follow = NEW(follow_t, 1);
    *follow = (follow_t){
        .options = *following,
        .patience = {.expects_writers = following->expects_writers, .seconds = following->seconds},
        .arrivals = arrivals_create(locations, count),
        .joined = source_create(options),
        .rows = following->frames ? following->frames : UNKNOWN_ROWS,
        .last_news = clock_seconds()};
    monitor_init(&follow->lock);
    source_t *joined = follow->joined;
    joined->open_files.following.patience = &follow->patience;
    joined->open_files.following.known_rows = INT64_MAX;
    joined->holds_netcdf_cache = true;
    hdf5_lock();
    netcdf_hold_cache();
    hdf5_unlock();
    *source = source_create(options);
    (*source)->follow = follow;
    status_t status = follow_await(*source, 0, diag);
    shape_t shape = joined->map.shape;
    shape.extent[0] = shape.rank > 0 ? follow->rows : 0;
    if (status == STATUS_OK && shape_count(&shape) > INT64_MAX / 256)
        status = REFUSE(diag, "the shape %s is impossibly large", format_shape(&shape).chars);
    if (status != STATUS_OK) {
        source_close(source);
        return status;
    }
    (*source)->map = (extent_map_t){.dtype = joined->map.dtype, .shape = shape};
    for (int64_t i = 0; i < joined->parts.count; i++)
        PUSH((*source)->parts, joined->parts.items[i]);
    source_summarise(*source);
    return STATUS_OK;
}

void follow_free(follow_t *follow)
{
    source_close(&follow->joined);
    arrivals_free(&follow->arrivals);
    monitor_destroy(&follow->lock);
    free(follow);
}

bool source_is_followed(const source_t *source)
{
    return source->follow != NULL;
}

const source_t *source_with_all_parts(const source_t *source)
{
    return source->follow ? source->follow->joined : source;
}

void follow_take_as_constant(source_t *source)
{
    source->follow->patience.is_constant = true;
}

/* The planner gets the regions of the first frame, drawn out to the final length. */
status_t follow_index(source_t *source, diag_t *diag)
{
    follow_t *follow = source->follow;
    TRY(follow_await(source, follow_first_rows(follow), diag));
    const extent_map_t *map = &follow->joined->map;
    double stored_bytes = 0;
    for (int64_t i = 0; i < map->regions.count && map->regions.items[i].axes[0].start == 0; i++) {
        const store_t *store = map->regions.items[i].store;
        extent_axis_t axes[MAX_RANK] = {0};
        double chunks = 1 / (double)shape_count(&store->chunk);
        for (int axis = 0; axis < map->shape.rank; axis++) {
            axes[axis] = map->regions.items[i].axes[axis];
            axes[0].count = follow->rows;
            chunks *= (double)axes[axis].count;
        }
        extent_map_add(&source->map, store, axes);
        stored_bytes += store->growth ? chunks * (double)store->growth->first_bytes : 0;
    }
    source_summarise(source);
    source->info.stored_bytes = (int64_t)stored_bytes;
    return follow_digest(source, follow_first_rows(follow), &follow->first_digest, diag);
}

uint64_t follow_first_digest(const source_t *source)
{
    return source->follow->first_digest;
}
