/* Where a rank's time goes: totals for the report, and optionally every span for the trace. */
#pragma once

#include "base/mem.h"
#include "base/sync.h"
#include "base/text.h"

typedef enum {
    STAGE_READ,
    STAGE_UPLOAD,
    STAGE_DECODE,
    STAGE_COMPUTE,
    STAGE_DOWNLOAD,
    STAGE_WRITE,
    STAGE_SETUP, /* on the main thread, or before a pass's first batch; it has no total */
    TIMED_STAGES = STAGE_SETUP
} stage_t;

const char *stage_name(stage_t stage);

/* Plain data. A stage is busy while at least one thread or stream is in it. */
typedef struct {
    double busy[TIMED_STAGES];
    double streaming;   /* from each pass's first read to its last write */
    double syncing;     /* a part of busy[STAGE_WRITE] */
    double storing;     /* the seconds of all writer threads, added up */
    double compressing; /* a part of `storing` */
    int64_t batches, bytes_read, bytes_decoded, bytes_written;
    int64_t fallbacks; /* loads that were planned for the device, and decoded on the host */
} totals_t;

typedef struct {
    stage_t stage;
    int row; /* the number of the thread or stream among its kind */
    const char *name;
    int64_t batch;
    double begin, end; /* by clock_seconds */
} timed_span_t;

typedef struct {
    monitor_t lock;
    bool tracing;
    double origin;
    totals_t totals, marked;
    int64_t tasks; /* that have ended */
    int running[TIMED_STAGES];
    double counted_until[TIMED_STAGES];
    LIST(timed_span_t) spans;
} activity_t;

void activity_init(activity_t *activity, bool tracing);
void activity_destroy(activity_t *activity);

/* The rest is safe among threads. A task on the host is bracketed by these two. */
double activity_enter(activity_t *activity, stage_t stage);
void activity_leave(activity_t *activity, timed_span_t span); /* fills in `end` */
int64_t activity_tasks(activity_t *activity);                 /* how many have ended */

/* A span that is over. Those of one stage must come roughly in order. */
void activity_add(activity_t *activity, timed_span_t span);
/* Counts all of a span, in any order, because it has taken turns with the others of its stage. */
void activity_add_whole(activity_t *activity, timed_span_t span);
/* A span of STAGE_SETUP that ends now. */
typedef enum { SETUP_ROW_RUN, SETUP_ROW_RING, SETUP_ROW_CHECKPOINT } setup_row_t;
void activity_add_setup(activity_t *activity, setup_row_t row, const char *name, double begin);
void activity_count(activity_t *activity, const totals_t *more); /* adds all but `busy` */

/* A measure of the work since the last mark: the bytes decoded, or those written where nothing is
 * read. */
void activity_mark(activity_t *activity);
int64_t activity_bytes(activity_t *activity);

/* Appends this rank's events in Chrome's trace format, each followed by a comma. */
void activity_trace(const activity_t *activity, int rank, text_t *json);
