/* Sliding windows. */
#pragma once

#include "graph/graph.h"

typedef enum { EDGE_REFLECT, EDGE_NEAREST, EDGE_CONSTANT } edge_t;

/* Extends `a` so that a window of `size` lies around every element, size / 2 of it in front.
 * `fill` is a scalar of a's type, for EDGE_CONSTANT. */
node_t *window_pad(graph_t *graph, node_t *a, const int64_t *size, edge_t edge, node_t *fill);

/* These shorten each axis by its size less 1. */

/* WINDOW_SUM in the type `result`, or WINDOW_MINIMUM or WINDOW_MAXIMUM, which give NaN for a NaN.
 */
node_t *window_fold(graph_t *graph, window_op_t op, node_t *a, const int64_t *size, dtype_t result);
/* The element that `rank` others precede in sorted order; NaN if any is NaN. */
node_t *window_rank(graph_t *graph, node_t *a, const int64_t *size, int64_t rank);
/* float64, with 1-D float64 weights. */
node_t *window_correlate(graph_t *graph, node_t *a, int axis, node_t *weights);
