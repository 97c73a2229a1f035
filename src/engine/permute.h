/* External permutation. For x[rows] with short rows in random order, every batch would read from
 * all over x. So a rank first copies the rows of its own tiles into a private file, in the list's
 * order. The plan and the journal know nothing of that copy. */
#pragma once

#include "base/spans.h"
#include "engine/pass.h"

/* One for each buffer of the pass; those that are better read in place have no source. It takes the
 * memory of the pass's ring, so call it before that exists. Not collective. */
picked_copy_t *permute_rows(execution_t *execution, const pass_t *pass, const tile_spans_t *tiles);
/* Whether any rank has a copy. Collective. */
status_t permute_has_copies(execution_t *execution, const pass_t *pass, const picked_copy_t *copies,
                            bool *any, diag_t *diag);
void permute_free(const pass_t *pass, picked_copy_t *copies);
