/* The CUDA C++ of single instructions. Value N is the variable vN; generate.c declares the rest. */
#pragma once

#include <inttypes.h>

#include "kernels/cuda/mapping.h"

/* Formats for a signed and an unsigned 64-bit literal. */
#define I64 "%" PRId64 "LL"
#define BITS "0x%" PRIx64 "ULL"

/* As scalar.h names them. */
extern const char *const type_names[DTYPE_COUNT];

typedef struct {
    text_t *out;
    const kernel_t *kernel;
    mapping_t mapping;
} writer_t;

void write_instruction(const writer_t *writer, int position);

/* Writes `target = op(a, b, c);` for operands of type `dtype`. */
void write_op(text_t *out, const char *target, op_t op, dtype_t dtype, const char *a, const char *b,
              const char *c);

/* Whether a thread's run of terms with one bin takes one atomic. Private bins are so cheap that it
 * pays only for a histogram, where all threads may count in the same bin. */
bool fold_joins_runs(const writer_t *writer, const instruction_t *fold);

/* Folds what the thread has gathered into the global bins, or into the private ones. */
void write_flush(text_t *out, const instruction_t *fold, int position, bool is_private);
