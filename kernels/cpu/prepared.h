/* A kernel made ready for the interpreter. Its box is cut into vectors along one axis. An "item" is
 * one place along the axes that are kept, and its "turns" are the places along the reduced ones.
 * Each instruction runs at the outermost level it can. A fold gathers its terms over the turns in a
 * vector of its own, and touches memory once. A value that is the same all along the vector is
 * "uniform", as in a GPU's warp, and is computed for one point. */
#pragma once

#include "kernels/cpu/interpreter.h"

typedef enum { ONCE, EACH_ITEM, EACH_TURN, LEVELS } level_t;

/* So many terms of 16 bits cannot overflow the int32 that gathers them. */
enum { MOST_TURNS_GATHERED = 32768 };

/* A fold of the digits of float32 terms collects those of so many turns, and adds them up in
 * registers. A row is a cache line longer than it needs, as all vectors are. */
enum { SINGLES_ROWS = 16, SINGLES_PITCH = SPARE_POINTS + 16 };

typedef enum { TERMS_AS_GIVEN, TERMS_SINGLES, TERMS_SQUARED_SINGLES } terms_t;

typedef struct {
    instruction_t it; /* its `arg` may pass over instructions whose work `loop` does too */
    loop_t loop;      /* of an operation, a cast, or a fold that gathers */
    dtype_t dtype;    /* of its own vector */
    int64_t home;     /* where that lies among the vectors, in bytes */
    /* A fold of the digits of arg[0] at the positions arg[2] has their `width`, and names the fold
     * before it that takes digits of the same number. The last of those does the work of all. */
    int64_t width;
    int sibling;
    bool is_delegated;
    terms_t terms;     /* of a fold of exponents or digits, whose arg[0] may be a float32 instead */
    int64_t rows_home; /* of the terms that it collects */
    /* A store of where(arg[0], what is there, arg[1]), which has nothing to do if all are true. */
    bool is_conditional;
    unpack_t unpack; /* in place of `loop`, for a choice by arg[0] that unpacks arg[1] */
    packing_t packing;
    bool is_uniform, is_spread; /* the second if something needs it at every point all the same */
    /* A fold whose bin is uniform gathers like one without bins, for as long as the bin stays. */
    bool has_uniform_bin;
} vector_op_t;

struct prepared_kernel {
    const kernel_t *kernel;
    const loops_t *const *loops;
    int vector_axis;
    int64_t points;    /* of a vector */
    int64_t bytes;     /* of all vectors; the spare ones come first */
    int64_t bins;      /* of all folds */
    bool bins_by_item; /* it folds into bins, with the vector along a kept axis */
    vector_op_t *code; /* for each instruction */
    LIST(int) order[LEVELS], folds;
};
