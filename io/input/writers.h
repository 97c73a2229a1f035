/* Whether a file can be read beside its writer. */
#pragma once

#include "io/posix/file.h"

/* What all stores of a followed input have in common. */
typedef struct {
    bool expects_writers; /* otherwise a file that was not closed is read as it is */
    double seconds;       /* for which nothing may happen */
    /* A mask or a dark field, which is written in one go. It is taken from a file that is still
     * open as soon as all of it has storage. */
    bool is_constant;
    bool met_unwritten, warned_of_network;
} patience_t;

/* How long a sign of disorder is waited out: a gap in a numbering, or a hole in a file. */
double patience_settling_seconds(const patience_t *patience);
/* Since the file was last written to. */
double file_quiet_seconds(file_identity_t file);

/* Fails unless the file can be read now. It may then still be open for a SWMR writer. Expects the
 * HDF5 lock to be held. */
status_t writer_check(file_t *file, patience_t *patience, bool *is_open, diag_t *diag);
