/* Files that must not outlive the run, whether it ends in order, fatally or on a signal. */
#pragma once

#include "base/diag.h"

/* Installs the handlers. */
status_t leftovers_watch(diag_t *diag);
/* Copies the path; the file need not exist yet. */
void leftovers_add(const char *path);
/* Removes those that exist, and forgets them all. */
void leftovers_remove(void);
