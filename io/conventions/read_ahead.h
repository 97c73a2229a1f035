#pragma once

#include "io/input/source.h"

/* Reads, and discards, what giving a job its meaning may read of each part: its attributes, its
 * coordinates and the variables that they name. For filling a catalog, so failures are ignored. */
void conventions_read_ahead(const source_t *source);
