/* What must be unchanged for saved work, or a finished output, to be a job's. An identity is a
 * text whose lines are a label, a space and a digest. It is stored, so a job must give the same one
 * in every release. */
#pragma once

#include "program/program.h"

/* Free the results. */
char *identity_of_job(const job_t *job);
/* Replaces `*identity`. A followed input is told by as many frames as `saved` has of it, which are
 * waited for, or with NULL by all that are there. */
status_t identity_of_inputs(const program_t *program, const char *saved, char **identity,
                            diag_t *diag);
/* The one that a run without --follow would give the files that are there. */
status_t identity_of_finished_inputs(const program_t *program, char **identity, diag_t *diag);
bool identity_is_of_following(const char *inputs);

/* The label of the first line in which two unequal identities differ. */
short_string_t identity_difference(const char *a, const char *b);

/* The output has both in short, in this attribute of its root group. */
#define IDENTITY_ATTRIBUTE "h5mill_identity"
short_string_t identity_mark(const char *job, const char *inputs);
bool identity_marks_share_job(const char *a, const char *b);
bool identity_mark_is_of_following(const char *mark);
