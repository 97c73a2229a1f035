/* The graph of a job on the first frames of its inputs, and how its nodes relate to those of the
 * graph for all frames, the whole graph. A node is a prefix of a whole one if its values are that
 * one's leading corner: whole[:a, :b, ...]. Structural induction proves it, with the axis rules. */
#pragma once

#include "graph/graph.h"

typedef LIST(const source_t *) source_list_t;

/* A graph in which the inputs `cut` have only `frames` rows. Both arguments must outlive it, and
 * the whole graph must gain no nodes meanwhile. */
graph_t *graph_create_prefix(const graph_t *whole, const source_list_t *cut, int64_t frames);

/* These are for such a graph alone. */

void prefix_free(graph_t *graph); /* graph_destroy calls it */
bool prefix_cuts(const graph_t *graph, const source_t *source);
shape_t prefix_input_shape(const graph_t *graph, const source_t *source);

/* Whether `node` is a prefix of what `whole` holds when its leading corner `done` is computed. For
 * a reduction, `done` is the corner of its operand that has been folded. */
bool prefix_is_done(graph_t *graph, const node_t *node, const node_t *whole, const shape_t *done);

/* The terms that the whole graph sums over these axes in place of `terms`; else `terms` itself. */
const node_t *prefix_whole_terms(graph_t *graph, const node_t *terms, uint32_t axes);
