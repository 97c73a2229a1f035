/* The file of a scattered accumulator (plan/scatter.h). Each rank writes and reads the elements
 * that it owns, and the file is the same as that of an accumulator that is whole, so any number of
 * ranks can read it. Both functions are collective, and return with the ranks agreed. */
#pragma once

#include "checkpoint/checkpoint.h"

/* Notes the checksums in rank 0's `array`. */
status_t scattered_write(checkpoint_t *checkpoint, const node_t *node, saved_array_t *array,
                         diag_t *diag);
status_t scattered_read(checkpoint_t *checkpoint, const node_t *node, const saved_array_t *array,
                        diag_t *diag);
