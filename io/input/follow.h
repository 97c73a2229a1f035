/* Inputs that are still being written. Such a source has its final shape from the start, and what
 * it says of itself comes from its first part and its first frame alone. Every rank, and every
 * later run, therefore makes the same plan. A read of frames that are not there yet waits. */
#pragma once

#include <stdatomic.h>

#include "io/input/source.h"

typedef struct {
    int64_t frames; /* the length that axis 0 will reach; 0 if the files have to tell */
    /* Without writers nothing is waited for, and a file that was not closed is read as it is. */
    bool expects_writers;
    double seconds;                           /* without news, after which a wait is given up */
    const _Atomic(const char *) *stop_reason; /* which also ends a wait; it outlives the source */
} follow_options_t;

/* A wait that is given up has STATUS_STOPPED, or without writers STATUS_FAILED. This one is for the
 * source's shape, and source_index then waits for its first frame. */
status_t source_open_followed(const location_t *locations, int64_t count,
                              const source_options_t *options, const follow_options_t *following,
                              source_t **source, diag_t *diag);

bool source_is_followed(const source_t *source);

/* All that follows is for a followed source, and for any thread. */

/* Before source_index: it is no series of frames, but something like a mask. */
void follow_take_as_constant(source_t *source);

/* Says how many frames can be read. If fewer than `wanted`, it first looks for more, unless it did
 * so a moment ago. */
status_t follow_poll(const source_t *source, int64_t wanted, int64_t *frames, diag_t *diag);
/* Fails if those looks have shown nothing new for the allowed time. */
status_t follow_check_patience(const source_t *source, diag_t *diag);
status_t follow_await(const source_t *source, int64_t frames, diag_t *diag);
/* Gives at least as many frames as any process that has looked before. */
status_t follow_catch_up(const source_t *source, int64_t *frames, diag_t *diag);

/* Tells one acquisition from another by the stored bytes of its first `frames`, which must be
 * there: all of a small input, and a sample from each file of a large one. */
status_t follow_digest(const source_t *source, int64_t frames, uint64_t *digest, diag_t *diag);
/* That of the first frame, or of all of a constant, as source_index found it. */
uint64_t follow_first_digest(const source_t *source);

/* The parts that have been found, as an ordinary source; or `source` itself if it is not followed.
 * Only while no other thread uses it. */
const source_t *source_with_all_parts(const source_t *source);
