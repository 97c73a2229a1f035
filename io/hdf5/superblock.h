/* What the first bytes of an input say, before HDF5 sees it. */
#pragma once

#include "io/posix/file.h"

typedef enum { WRITER_NONE, WRITER_PLAIN, WRITER_SWMR } writer_t;

/* Who has the file open, or died with it open. Refuses a file that is not HDF5, naming its format
 * if that is known. */
status_t superblock_writer(file_t *file, writer_t *writer, diag_t *diag);

/* The same, and warns once for each file that has a writer. Expects the HDF5 lock to be held. */
status_t superblock_check(file_t *file, writer_t *writer, diag_t *diag);

/* For a job that follows its inputs: from now on it is warned of no writer. Takes the HDF5 lock. */
void superblock_expect_writers(void);
/* These two expect the HDF5 lock to be held. */
bool superblock_expects_writers(void);
/* Such a job must not read as finished what has a writer. */
status_t superblock_refuse_expected_writer(file_t *file, diag_t *diag);

/* Lets the next job with this thread's message sink be warned of all files again. Takes the HDF5
 * lock. */
void superblock_forget_warnings(void);
