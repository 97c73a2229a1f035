/* Holding large intermediates in the ranks' memory, instead of scratch files.
 *
 * Each rank holds the boxes that its own share of the tiles reads in later passes: as much as fits
 * on its device, and the rest on the host. The pass that computes the array sends every part to
 * the ranks that hold it. This is decided after the tiles are, and changes none of them, so a
 * resumed run with other ranks or less memory can decide otherwise. */
#pragma once

#include "plan/plan.h"

typedef enum { TIER_DEVICE, TIER_HOST, TIERS } tier_t;

/* The boxes are dense, and have the axes of the sink's space. */
typedef struct {
    int rank; /* that holds it */
    box_t whole;
    box_t part[TIERS];                   /* `whole`, cut in two along one axis */
    int64_t bytes[TIERS], offset[TIERS]; /* in that rank's block; a part may have no bytes */
    source_t *source;                    /* of the host's part, on the rank that holds it */
} held_box_t;

struct holding {
    const node_t *node;
    LIST(held_box_t) boxes;
    int64_t most_bytes[TIERS]; /* of any rank's block */
    int64_t message_bytes;     /* of the elements that go to another rank at once; 0 for one rank */
    int64_t last_pass;         /* that needs it; the number of passes if the lending one does */

    /* Set by ring/held.c. */
    int own_rank;
    char *block[TIERS];
};

/* Chooses what is held, within what the passes leave of the limits. Every rank makes the same
 * choice. The earlier plan's holdings must have been forgotten. */
status_t holding_choose(plan_t *plan, intermediates_t *intermediates, const limits_t *limits,
                        diag_t *diag);
/* Their memory must have been released. A later plan that needs such an array computes it again. */
void holding_forget(intermediates_t *intermediates);

/* Of the array that a buffer loads; NULL if that is not held. */
holding_t *holding_of_load(intermediates_t *intermediates, const buffer_t *buffer);
/* The same for the array that a sink produces. */
holding_t *holding_of_sink(intermediates_t *intermediates, const sink_t *sink);

/* A box around all that a load reads for a rank's share of the tiles; false if it reads nothing. */
bool holding_bound_reads(const pass_t *pass, const buffer_t *load, int rank, int64_t ranks,
                         box_t *box);

/* A box of the sink's space with the node's own axes, which differ for a merged array. */
box_t holding_node_box(const holding_t *holding, const box_t *box);

/* Where an intermediate lives, for `check` and the report. */
typedef struct {
    shape_t shape;
    int64_t bytes;
    int64_t rank_bytes[TIERS]; /* the most that one rank has; both are 0 for a scratch file */
} whereabouts_t;

whereabouts_t whereabouts_of(intermediates_t *intermediates, const node_t *node);
