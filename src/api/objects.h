/* What lies behind the handles of h5mill.h, and the frame around each of its calls. */
#pragma once

#include <fenv.h>
#include <locale.h>

#include "api/h5mill.h"
#include "base/sync.h"
#include "comm/comm.h"
#include "job/load.h"
#include "program/options.h"

struct h5mill_context {
    comm_t *comm;
    run_options_t options; /* owns its strings */
    diag_t diag;           /* of the present call, or the last */
    char *report;
    int64_t open_batches; /* they use the context, even after h5mill_context_destroy */
    bool is_destroyed;

    diag_sink_t sink;
    monitor_t message_lock;
    h5mill_message_callback *on_message;
    h5mill_progress_callback *on_progress;
    h5mill_snapshot_callback *on_snapshot;
    void *message_data, *progress_data, *snapshot_data;

    /* The calling thread's own, which it gets back after a call. */
    struct {
        diag_sink_t *sink;
        locale_t locale;
        fenv_t floating_point;
    } caller;
    locale_t c_locale;
};

struct h5mill_job {
    h5mill_context *context;
    char *name;  /* of the job file, for messages; NULL for an expression */
    text_t text; /* the file's contents, or the expression */
    LIST(char *) settings;
    LIST(bool) are_texts; /* for each of them */
    LIST(job_array_t) arrays;
    char *output, *compression, *chunks, *like, *each, *each_part;
};

/* Every function that can fail or send a message is `return call_end(context, work(...,
 * call_begin(context)))`. In between, the thread and those that it starts have the context's
 * message sink, the C locale and the default floating-point modes, whatever the host has chosen. */
diag_t *call_begin(h5mill_context *context);
h5mill_status call_end(h5mill_context *context, status_t status);
/* As call_end, for the last call of a run. A request to cancel that came too late ends with it. */
h5mill_status call_end_run(h5mill_context *context, status_t status);

/* Frees the context if it has been destroyed, and no batches use it any more. */
void context_free_if_unused(h5mill_context *context);

/* Refuses an argument that is NULL. */
#define REQUIRE(argument, diag) \
    ((argument) ? STATUS_OK : REFUSE(diag, "the argument '%s' is NULL", #argument))

/* commands.c. Collective: only rank 0 needs a stream. */
status_t require_stream(comm_t *comm, const FILE *out, diag_t *diag);

/* options.c */
void options_free(run_options_t *options);
/* Frees the old string, and copies the new one, which may be NULL. */
void replace_string(char **string, const char *value);

/* job.c. The arguments point into the job. */
job_arguments_t job_arguments(const h5mill_job *job);
/* For this rank alone. Without `keeps_output` the result names no output file. */
status_t load_job(const h5mill_job *job, bool keeps_output, job_t **loaded, diag_t *diag);
/* Collective. Hashes the lent arrays, for --resume and to compare them between the ranks. */
status_t digest_lent_arrays(h5mill_job *job, diag_t *diag);
/* Collective. Both of those, for a run. Destroy the result whatever the status. */
status_t load_job_on_all_ranks(h5mill_job *job, bool keeps_output, job_t **loaded, diag_t *diag);

/* results.c */
h5mill_ndarray ndarray_of(dtype_t dtype, const shape_t *shape, void *data);
/* Refuses an array that makes no sense. */
status_t ndarray_check(const h5mill_ndarray *array, dtype_t *dtype, shape_t *shape, diag_t *diag);
h5mill_results *results_create(void);
/* Takes over the array's data. */
void results_add(h5mill_results *results, const char *path, const h5mill_ndarray *array);
/* Of the array that was added last. */
void results_set_chunks(h5mill_results *results, const shape_t *chunks);
