/* Copies of some byte ranges of one file. Any number of threads may read while none adds. */
#pragma once

#include <stdbool.h>

#include "base/mem.h"

typedef struct {
    int64_t address, bytes;
    int64_t kept; /* the bytes after these are zeros, as is most of a B-tree's last node */
    char *data;
} excerpt_t;

/* In the order of their addresses, and none lies within another. Starts zeroed. */
typedef LIST(excerpt_t) excerpts_t;

/* Copies `added`, unless it is there already or needs more than `*room`, which it lowers. */
void excerpts_add(excerpts_t *excerpts, excerpt_t added, int64_t *room);
/* False unless they hold all of the range. `buffer` may be NULL. */
bool excerpts_read(const excerpts_t *excerpts, void *buffer, int64_t bytes, int64_t address);
void excerpts_free(excerpts_t *excerpts);
