/* The command that draws a frame or a curve of a dataset into a PNG file. */
#pragma once

#include <stdbool.h>

#include "base/diag.h"

/* As typed; NULL where an option was not given. */
typedef struct {
    const char *output, *frame, *range, *percentiles, *gaps;
    bool log, overwrite;
} preview_options_t;

/* `location` is FILE:/DATASET. For one rank. */
status_t preview_write(const char *location, const preview_options_t *options, diag_t *diag);
