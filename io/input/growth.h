/* A store whose dataset is still being written. Its shape is the largest that it may reach, and
 * only its first rows can be read. All of this expects the HDF5 lock to be held.
 *
 * Here and in the rest of following, STATUS_FAILED means "not yet", since a file that is half
 * written can fail in any way. What waiting cannot mend is STATUS_USAGE. */
#pragma once

#include "io/input/store.h"
#include "io/input/writers.h"

enum { PLACES_IN_PAGE = 1024 };

typedef struct growth {
    int64_t rows;   /* that can be read; a scalar has one */
    int64_t wanted; /* the rows that the input takes of it */
    int64_t extent; /* the dataset's rows when it was last looked at */
    bool can_grow;
    bool holds_frames;     /* along its axis 0, and is not itself one frame */
    bool is_bounded;       /* by `frames`; otherwise to grow is an error */
    bool is_preallocated;  /* so storage does not show what has been written */
    bool has_been_awaited; /* it was once seen unfinished */
    bool was_seen_open;    /* under SWMR */
    bool may_have_ended;   /* its writer has closed the file, or has long been silent */
    int64_t layers_seen;   /* of chunks along axis 0, in the last look */
    int64_t poll;          /* the number of the one in which that was */
    int64_t digested;      /* scratch space of follow_digest */
    int64_t first_bytes;   /* stored, of its first chunk */
    chunk_place_t **pages; /* the places, in pages that never move */
    file_t *finished;      /* its file, where that must not change any more */
} growth_t;

static inline chunk_place_t *growth_place(const growth_t *growth, int64_t chunk)
{
    return &growth->pages[chunk / PLACES_IN_PAGE][chunk % PLACES_IN_PAGE];
}

/* Those that have one index along axis 0. */
int64_t store_chunks_in_layer(const store_t *store);

/* For a store that was just opened. It may grow to `most_rows`, or with 0 not at all. */
status_t growth_begin(store_t *store, const object_t *dataset, int64_t most_rows,
                      patience_t *patience, diag_t *diag);
void growth_free(store_t *store);

/* Opens the file anew, and finds up to about `*budget` more chunks, which it subtracts. Fails,
 * naming what is missing, unless that gives all wanted rows or uses up the budget. `successor` is
 * the file of the input's next part, if that exists: the store may then end short. */
status_t growth_look(store_t *store, patience_t *patience, const file_t *successor, int64_t *budget,
                     diag_t *diag);
