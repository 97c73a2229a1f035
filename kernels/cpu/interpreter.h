/* Runs a fused kernel on the CPU, a vector of points at a time, so that the values between its
 * instructions stay in the first-level cache. */
#pragma once

#include "base/pool.h"
#include "kernels/cpu/loops.h"

typedef struct prepared_kernel prepared_kernel_t;

prepared_kernel_t *interpreter_prepare(const kernel_t *kernel);
void interpreter_free(prepared_kernel_t *prepared);
status_t interpreter_run(const prepared_kernel_t *prepared, const launch_t *launch, pool_t *pool,
                         diag_t *diag);

/* One DO_WINDOW for a vector of points, which lie `stride` elements apart from `in` on. */
typedef struct {
    const loops_t *const *loops;
    const window_t *window;
    const instruction_t *instruction;
    int64_t count, stride;
    dtype_t in_dtype;
    const char *in;
    const double *weights;
    int64_t symmetry;
    char *spare; /* WINDOW_SPARE_VECTORS of them */
} window_run_t;

enum { WINDOW_SPARE_VECTORS = 3, SPARE_POINTS = 1024, SPARE_BYTES = SPARE_POINTS * 8 };

void window_run(const window_run_t *run, void *out);

/* Raises a status word; safe among threads. */
void status_raise(int32_t *status, int32_t value);
