/* A rough measure of arithmetic, which decides whether a value is kept or computed again. The unit
 * is the time in which a CPU core copies one byte. */
#pragma once

#include "graph/graph.h"

enum { GPU_SPEEDUP = 128 }; /* of arithmetic and of device memory, over that core's copying */

/* Of one element of the node, given its operands. */
double element_work(const node_t *node);
