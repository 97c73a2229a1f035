/* Loads the large libraries of the CUDA Toolkit on first use, so that start-up does not pay. */
#pragma once

#include <stdint.h>

#include "base/diag.h"

/* Declares a member that points to the function of that name. */
#define TOOLKIT_POINTER(function) __typeof__(function) *function;

typedef struct {
    const char *name;
    void **pointer; /* starts as NULL */
} toolkit_symbol_t;

/* Sets the pointers, unless an earlier call has. Any thread may call it. `title` is for messages.
 * `companion` is how the name starts of a library that `file` opens by that bare name, or NULL. */
status_t toolkit_load(const char *title, const char *file, const char *companion,
                      const toolkit_symbol_t *symbols, int64_t count, diag_t *diag);

/* Fails, saying how to get it, where the library is absent. If it can, it loads nothing. */
status_t toolkit_check(const char *title, const char *file, diag_t *diag);
