/* Work stealing. Each rank takes tiles from the front of one run of its own, which needs no
 * message. A rank whose run is used up takes the far end of another's. Tiles are counted by their
 * places in a schedule. */
#pragma once

#include "base/spans.h"
#include "ring/task.h"

typedef struct stealing stealing_t;

/* `own` is this rank's first run, and `finished` counts the tiles that it has finished. */
stealing_t *stealing_create(comm_t *comm, tile_span_t own, const _Atomic int64_t *finished);
/* Accepts NULL, and clears the pointer. */
void stealing_destroy(stealing_t **handle);

/* The two sides of a tile source: for the ring's feeder, and for other ranks' questions. */
status_t stealing_claim(stealing_t *stealing, tile_answer_t *answer, int64_t *place, diag_t *diag);
void stealing_answer(stealing_t *stealing, int rank, comm_note_t *note);

/* Between two intervals: what is left of this rank's run. */
tile_span_t stealing_unstarted(const stealing_t *stealing);
