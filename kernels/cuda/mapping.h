/* How the points of a fused kernel are mapped to threads. It follows from the kernel alone, and
 * changes no result. */
#pragma once

#include "kernels/ir/kernel.h"

enum { THREADS_A_BLOCK = 256, WARP_THREADS = 32 };

typedef struct {
    /* The axis along which neighbouring threads lie: the last one, or axis 0 where the frames of a
     * sparse product are neighbours in memory or walk the same entries of the matrix. */
    int fastest;
    /* A thread takes a pack of this many points in a row along that axis. Each of their loads and
     * stores is then one wide instruction. */
    int pack;
    /* How many threads share a stretch of the reduced axes, so that their loads coalesce. */
    int lanes;
    /* If not 0, the lanes have this many bins of their own in shared memory, which they merge into
     * the global ones at the end (a privatized histogram). */
    int64_t private_bins;
    int unrolled; /* turns of the loop over a stretch */
} mapping_t;

mapping_t mapping_choose(const kernel_t *kernel);

/* The points that a thread takes in a row along the axis. */
static inline int mapping_step(const mapping_t *mapping, int axis)
{
    return axis == mapping->fastest ? mapping->pack : 1;
}
