/* Fused kernels as CUDA C++. A thread takes one point of the kept axes and walks a stretch of the
 * reduced ones; mapping.h has the details. Folds are on integers, so atomics cannot change their
 * results. */
#pragma once

#include "base/text.h"
#include "kernels/cuda/mapping.h"

/* A generated kernel takes one array of 64-bit parameters, laid out like this. */
enum {
    PARAMETER_STATUS,
    PARAMETER_KEPT,    /* the number of kept points */
    PARAMETER_REDUCED, /* the number of reduced points for each */
    PARAMETER_STRETCH, /* how many of those one group of lanes takes */
    PARAMETER_EXTENTS, /* one per axis, then one word per operand */
    MAX_PARAMETERS = PARAMETER_EXTENTS + MAX_RANK + KERNEL_MAX_OPERANDS
};

/* A program is the prelude and then kernels, each named by the macro ENTRY. Free the results. */
text_t generate_prelude(void);
char *generate_kernel(const kernel_t *kernel);

/* Fills in the parameters of a launch and returns its number of blocks. `threads_wanted` is about
 * what keeps the device busy. */
int64_t generate_launch(const kernel_t *kernel, const launch_t *launch, int64_t threads_wanted,
                        int64_t parameters[MAX_PARAMETERS]);
