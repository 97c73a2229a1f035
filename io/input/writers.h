/* Whether a file can be read beside its writer. */
#pragma once

#include "io/posix/file.h"

/* What all stores of a followed input have in common. */
typedef struct {
    bool expects_writers; /* otherwise a file that was not closed is read as it is */
    double seconds;       /* for which nothing may happen */
    /* A mask or a dark image, which is written in one go. It is taken from a file that is still
     * open as soon as all of it has storage. */
    bool is_constant;
    bool found_chunks; /* in this poll: that is news, even if they cannot be trusted yet */
    bool met_unwritten, warned_of_network, warned_of_doubt;
} patience_t;

/* How long a file may be expected to take to appear, or to be opened again. */
double patience_settling_seconds(const patience_t *patience);
/* Since the file was last written to. */
double file_quiet_seconds(const file_t *file);

/* For a `sign` that a closed file is unfinished, which a finished one may show too. Fails until the
 * file has long been quiet, and then warns unless it is old. */
status_t patience_wait_out(patience_t *patience, const file_t *file, const char *sign,
                           diag_t *diag);

/* Fails unless the file can be read now. It may then still be open for a SWMR writer. Expects the
 * HDF5 lock to be held. */
status_t writer_check(file_t *file, patience_t *patience, bool *is_open, diag_t *diag);
