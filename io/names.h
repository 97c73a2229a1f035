/* Lists of names, and globs over files. A name that exists as it is written is never a pattern. */
#pragma once

#include "base/mem.h"

typedef LIST(char *) names_t;
void names_free(names_t *names);

/* Appends the matches in natural order, fails if there is none, and warns of a gap in their
 * numbering. */
status_t match_files(const char *pattern, names_t *files, diag_t *diag);
