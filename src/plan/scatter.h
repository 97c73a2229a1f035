/* Scattering large accumulators over the ranks.
 *
 * Each rank folds its tiles into a whole accumulator on its device. A reduce-scatter then leaves
 * every rank with the combined fields of the consecutive elements that it owns, which it writes
 * into checkpoints. At the end of the pass it also fetches those that its tiles of later passes
 * read. A field keeps its whole address range on every rank, but the pages of other elements are
 * never touched. Like holding, this is decided after the tiles are and changes none of them. */
#pragma once

#include "plan/plan.h"

/* Consecutive elements of an array, in row-major order. */
typedef struct {
    int64_t first, end;
} element_range_t;

struct scatter {
    int64_t count, ranks;        /* `count` is of the elements */
    char *on_device[MAX_FIELDS]; /* set by the ring after an interval; valid until the next ring */
    element_range_t read[];      /* by each rank, in later passes */
};

/* Chooses the folds of the plan that are scattered. Every rank makes the same choice. */
void scatter_choose(plan_t *plan, intermediates_t *intermediates, const limits_t *limits);

element_range_t scatter_owned(const scatter_t *scatter, int64_t rank);
/* The elements that a rank owns or reads, on the rank that has most. */
int64_t scatter_most_elements(const scatter_t *scatter);
/* Whether the rank has all of a box that is loaded, which is so unless that array is scattered. */
bool scatter_has_load(intermediates_t *intermediates, const buffer_t *load, const box_t *box,
                      int rank);

static inline int64_t element_range_count(element_range_t range)
{
    return max64(range.end - range.first, 0);
}

static inline element_range_t element_range_common(element_range_t a, element_range_t b)
{
    return (element_range_t){.first = max64(a.first, b.first), .end = min64(a.end, b.end)};
}
