/* Making a job: from a job file, or from the words of `h5mill eval`. */
#pragma once

#include "base/text.h"
#include "job/job.h"

/* With the lets substituted no expression is deeper, so that recursion through them is safe. */
enum { JOB_MAX_DEPTH = 2 * AST_MAX_DEPTH };

/* What the caller adds. Its text is taken as typed. */
typedef struct {
    const char *const *settings; /* NAME=VALUE: --set, or the inputs and params of eval */
    int64_t setting_count;
    const bool *are_texts;     /* for each setting, or NULL: it is a text, whatever it looks like */
    const job_array_t *arrays; /* lent, each in the place of the input of its name */
    int64_t array_count;
    const char *output;                      /* -o, or NULL */
    const char *compression, *chunks, *like; /* of eval, or NULL */
} job_arguments_t;

/* Reads a job file's bytes, which may include NULs; "-" is standard input. Free `contents->chars`
 * whatever the result. */
status_t job_read_file(const char *path, text_t *contents, diag_t *diag);

/* `name` is the file's, for messages. */
status_t job_parse(const char *name, const char *bytes, int64_t length,
                   const job_arguments_t *arguments, job_t **job, diag_t *diag);

status_t job_from_expression(const char *expression, const job_arguments_t *arguments, job_t **job,
                             diag_t *diag);
