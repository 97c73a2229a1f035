/* Lists of names, and globs over files. A path component that exists as it is written is never a
 * pattern. */
#pragma once

#include <stdbool.h>

#include "base/mem.h"

typedef LIST(char *) names_t;
void names_free(names_t *names);
#define SCOPED_NAMES __attribute__((cleanup(names_free)))

/* Appends the names in a folder. One that does not exist has none. */
status_t list_folder(const char *path, names_t *names, diag_t *diag);
/* The paths in the folder of `start` that begin with it. */
names_t paths_from(const char *start);
/* Sorts in natural order from `first` on. */
void names_sort(names_t *names, int64_t first);

/* Appends the matches in natural order, and warns of a gap in their numbering. Fails if there is
 * none, and at a folder or link that could hide one. */
status_t match_files(const char *pattern, names_t *files, diag_t *diag);

bool name_is_pattern(const char *name);

/* Sorts the matches of a pattern in natural order, and warns of a gap in their numbering. */
void match_put_in_order(const char *pattern, names_t *matches);

/* As strcmp, but runs of digits compare by value. */
int natural_compare(const char *a, const char *b);

/* The place of the first name that does not follow on from the one before; 0 if there is none. */
int64_t numbering_gap(char *const *names, int64_t count);
