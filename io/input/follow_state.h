/* The inside of a followed source; growth.h says what a failure means. */
#pragma once

#include "base/sync.h"
#include "io/input/extent_map.h"
#include "io/input/follow.h"
#include "io/input/growth.h"

/* The names of the input's datasets, as far as they are known. */
typedef struct {
    LIST(location_t) locations;
    LIST(location_t) files; /* the latest listing; each borrows its location's `dataset` */
    int64_t next_file;      /* those before it have given their datasets */
    names_t datasets;       /* of the last of those */
    int64_t next_dataset;
    int64_t promised; /* the frames that a master file announces, or 0 */
} arrivals_t;

arrivals_t arrivals_create(const location_t *locations, int64_t count);
void arrivals_free(arrivals_t *arrivals);
/* Names the next dataset, which need not exist yet, until `next_dataset` is raised. The file is
 * NULL if there will be no more. */
status_t arrivals_peek(arrivals_t *arrivals, patience_t *patience, location_t *next, diag_t *diag);
/* Lists the files again, and refuses one that belongs before those that were taken. */
status_t arrivals_relist(arrivals_t *arrivals, diag_t *diag);

enum { UNKNOWN_ROWS = -1 };

typedef struct follow {
    monitor_t lock; /* taken before the HDF5 lock; it guards all of this */
    follow_options_t options;
    patience_t patience;
    arrivals_t arrivals;
    source_t *joined;     /* the parts so far; the last one may be longer than it will become */
    int64_t rows, ready;  /* the final length, and how much of it can be read */
    bool shows_all_parts; /* their lengths make up the final one, so the compiler sees them all */
    bool is_cut_short, has_warned; /* the files hold more than `rows` */
    int64_t polls, budget;         /* the chunks that the present poll may still look for */
    uint64_t first_digest;

    double last_poll, next_poll, last_news;
    uint64_t files_seen; /* a digest of their sizes and times in the last poll */
    diag_t obstacle;     /* why that got no further */
    bool has_told;       /* of a long wait since the last frame */
} follow_t;

/* The rows of its store that a region needs. */
static inline int64_t region_reach(const extent_t *region)
{
    const extent_axis_t *along = region->axes;
    if (along->store_axis != 0 || region->store->shape.rank == 0)
        return shape_rows(&region->store->shape);
    return along->from + along->count;
}

/* What has to be there before the job is planned. */
static inline int64_t follow_first_rows(const follow_t *follow)
{
    return follow->patience.is_constant ? follow->rows : min64(follow->rows, 1);
}

/* The steps of a poll, under both locks. Until the length is known, and from then on. */
status_t follow_find_length(follow_t *follow, diag_t *diag);
status_t follow_advance(follow_t *follow, diag_t *diag);

/* For source.c and reading.c. */
status_t follow_index(source_t *source, diag_t *diag);
status_t follow_check_unchanged(const source_t *source, diag_t *diag);
void follow_free(follow_t *follow);
