/* libh5mill: NumPy-style expressions over HDF5 datasets, on GPUs or the CPU. docs/library.md is the
 * manual of this header.
 *
 * The library does not exit, print, install a signal handler or start MPI. One thread at a time may
 * use a context with its jobs and batches; different contexts may be used at once. A "collective"
 * function is called by every rank of the context's communicator, if it has one, and gives all of
 * them the same status and message. Strings are copied unless a function says otherwise.
 *
 * A context, and the place for a result, must not be NULL. Any other NULL that a function does not
 * allow gives H5MILL_USAGE. For a job or batches, which are NULL after a failure, h5mill_error then
 * still has that failure. */
#ifndef H5MILL_H
#define H5MILL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The values are the command's exit codes. h5mill_error names the cause of a failure. */
typedef enum {
    H5MILL_OK = 0,
    H5MILL_FAILED = 1,   /* bad data, or a failure while running */
    H5MILL_USAGE = 2,    /* a wrong call or job */
    H5MILL_STOPPED = 75, /* by h5mill_cancel or "follow"; the work on an output file is saved */
} h5mill_status;

enum { H5MILL_MAX_NDIM = 16 };

/* A dense array in C order and native byte order. In a lent bool, any byte but 0 is true. */
typedef struct {
    const char *dtype; /* NumPy's name: "bool", "uint16", "float32", "complex64" */
    int32_t ndim;
    int64_t shape[H5MILL_MAX_NDIM];
    void *data;
} h5mill_ndarray;

/* "0.1.0" */
const char *h5mill_version(void);

/* For a program that uses HDF5 only through h5mill: turns off HDF5's exit handler, and registers
 * h5mill's decoders for good. Call it before MPI starts, or not at all. */
void h5mill_claim_hdf5(void);

/* A function of the language. In `parameters`, names are separated by spaces; those after "|" are
 * optional, those after "*" optional and by keyword only, and one that ends in "..." takes any
 * number of arguments. */
typedef struct {
    const char *name, *parameters, *summary;
    bool is_method; /* x.name(...) is name(x, ...) */
} h5mill_function;

/* The functions from 0 on. Past the last, `name` is NULL. */
void h5mill_function_at(int64_t index, h5mill_function *function);

/* --- Contexts: the ranks, the options, the callbacks and the last error --- */

typedef struct h5mill_context h5mill_context;

/* Of this process alone, with default options and no callbacks. Never NULL. */
h5mill_context *h5mill_context_create(void);
/* Collective. Its jobs can afterwards only be destroyed, and its batches only be closed, which has
 * to come before MPI_Finalize. Accepts NULL. */
void h5mill_context_destroy(h5mill_context *context);

/* The cause of the last call's failure, or "". It is valid until the next call on the context. */
const char *h5mill_error(const h5mill_context *context);

/* Sets an option of `h5mill run` by its name without the dashes, such as "backend" to "cpu" or
 * "overwrite" to "true". A value of NULL restores the default. */
h5mill_status h5mill_set_option(h5mill_context *context, const char *name, const char *value);

/* Shares the context's work among the ranks of the MPI_Comm that `mpi_comm` points to, which is
 * duplicated. MPI needs MPI_THREAD_FUNNELED or more, and MPI_THREAD_SERIALIZED for the option
 * "rank-timeout". At most once, and collective. */
h5mill_status h5mill_set_comm(h5mill_context *context, const void *mpi_comm);

/* Collective. Makes a failure in one rank's own code known to all: every rank gets the status, and
 * as h5mill_error the message, of the lowest rank that passes a failure. */
h5mill_status h5mill_agree(h5mill_context *context, h5mill_status status, const char *message);

/* Whether this rank has lost contact with the others, as when MPI itself has failed or a rank is
 * frozen. They may wait for it for ever, so print the error and call MPI_Abort. */
bool h5mill_comm_failed(const h5mill_context *context);

typedef enum {
    H5MILL_NOTICE,
    H5MILL_WARNING,
    /* A small allocation or a mutex has failed. If the callback returns, the process aborts. */
    H5MILL_FATAL,
    /* Some rank is frozen. It comes at once, on the rank that has noticed, from another thread, and
     * the callback may call MPI_Abort. Otherwise the call fails on each rank that can return. */
    H5MILL_FROZEN,
} h5mill_level;

/* Notices and warnings come on rank 0 only, one at a time, from any of the call's threads. A
 * callback may call h5mill_cancel, and no other function of the library. */
typedef void h5mill_message_callback(void *user_data, h5mill_level level, const char *text);
void h5mill_on_message(h5mill_context *context, h5mill_message_callback *callback, void *user_data);

/* Of all ranks, in the present round of passes. A job has one round unless it selects rows. */
typedef struct {
    double fraction, seconds;
    double seconds_left; /* negative until it can be estimated */
    int64_t bytes;       /* decoded, or written where nothing is read */
    bool more_rounds;    /* another round follows, whose size is not known yet */
    bool ended;          /* this is the round's last report */
} h5mill_progress;

/* On rank 0's calling thread, several times a second. On its context it may only cancel. */
typedef void h5mill_progress_callback(void *user_data, const h5mill_progress *progress);
void h5mill_on_progress(h5mill_context *context, h5mill_progress_callback *callback,
                        void *user_data);

/* Asks the present run, or else the next, to stop on all ranks; it returns H5MILL_STOPPED, unless
 * it is nearly done, and later runs are not affected. Batches count as a run until they are closed.
 * Any thread or signal handler may call this. `reason` begins the error's text and is not copied;
 * it may be NULL. */
void h5mill_cancel(h5mill_context *context, const char *reason);

/* --- Jobs. Each function that runs one parses its text anew, and reports its faults. --- */

typedef struct h5mill_job h5mill_job;

/* Collective: rank 0 reads the file, which may be "-" for standard input. `*job` is NULL after a
 * failure. */
h5mill_status h5mill_job_from_file(h5mill_context *context, const char *path, h5mill_job **job);
/* The contents of a job file, and one expression. Never NULL. */
h5mill_job *h5mill_job_from_text(h5mill_context *context, const char *yaml);
h5mill_job *h5mill_job_from_expression(h5mill_context *context, const char *expression);
/* Accepts NULL. */
void h5mill_job_destroy(h5mill_job *job);

/* Sets a param of a job file, as --set does. In an expression it makes `name` a number, or the
 * input "FILE:/DATASET". It replaces what the name was set or lent as before; NULL only removes
 * that. */
h5mill_status h5mill_job_set(h5mill_job *job, const char *name, const char *value);
/* The same for a text, even one that looks like a number or an input. */
h5mill_status h5mill_job_set_text(h5mill_job *job, const char *name, const char *text);

/* Makes an array in host memory an input of an expression, or puts it in the place of a job file's
 * input. The data is not copied. It has to stay, unchanged, during each run and while batches are
 * open. All ranks lend the same values. */
h5mill_status h5mill_job_lend(h5mill_job *job, const char *name, const h5mill_ndarray *array);

/* As the command's options: "output"; "compression", "chunks" and "like" for an expression; "each"
 * and "each-part" for a job file. A value of NULL restores the default. */
h5mill_status h5mill_job_set_option(h5mill_job *job, const char *name, const char *value);

/* --- Running --- */

typedef struct h5mill_results h5mill_results;

/* Collective. Writes the job's output file, which is complete or absent. */
h5mill_status h5mill_run(h5mill_job *job);

/* Collective. Gives every rank the job's datasets in memory, and writes no output file. `*results`
 * is NULL after a failure. */
h5mill_status h5mill_compute(h5mill_job *job, h5mill_results **results);

/* Opens the inputs and gives the datasets' types and shapes, without data. Where a shape depends on
 * the values, ndim is -1 and dtype may be NULL. */
h5mill_status h5mill_describe(h5mill_job *job, h5mill_results **results);

/* The datasets are in the job's order; an expression has one. An index out of range gives NULL.
 * NULL results have none. The results own the arrays, and may outlive the context. An empty array
 * has no data. */
int64_t h5mill_results_count(const h5mill_results *results);
const char *h5mill_results_path(const h5mill_results *results, int64_t index);
const h5mill_ndarray *h5mill_results_array(const h5mill_results *results, int64_t index);
/* From h5mill_describe, of a dataset that is an input itself: the shape of its chunks, or else
 * NULL.
 */
const int64_t *h5mill_results_chunks(const h5mill_results *results, int64_t index);
/* Accepts NULL. */
void h5mill_results_destroy(h5mill_results *results);

/* Gets what the option "snapshot" writes: the job's results on its first `frames_done` frames, as
 * far as they are to be had. They are valid during the call. It comes on rank 0's calling thread,
 * and on its context it may only cancel. Every rank sets a callback, or none does. */
typedef void h5mill_snapshot_callback(void *user_data, const h5mill_results *results,
                                      int64_t frames_done);
void h5mill_on_snapshot(h5mill_context *context, h5mill_snapshot_callback *callback,
                        void *user_data);

/* The JSON that --report writes, of the last h5mill_run or h5mill_compute. It is valid until the
 * next of them, and NULL after a failure and on other ranks than 0. */
const char *h5mill_report(const h5mill_context *context);

/* --- Batches: a job's one dataset, some rows at a time, while the next are computed --- */

typedef struct h5mill_batches h5mill_batches;

typedef struct {
    h5mill_ndarray dataset;      /* without data; a scalar counts as one row */
    int64_t rows;                /* in each batch but the dataset's last */
    int64_t first_row, own_rows; /* this rank's share */
    int64_t most_held;           /* batches that may be held at once; see the option "buffers" */
    int32_t device;              /* the CUDA device that the batches are on; -1 for host memory */
} h5mill_batches_info;

typedef struct {
    void *data; /* dense, in C order; NULL once this rank has had all of its batches */
    int64_t first_row, rows;
} h5mill_lent_batch;

/* Collective. With `rows` 0 h5mill chooses. The batches are in pinned host memory unless they are
 * wanted `on_device` and a GPU is used. `*batches` is NULL after a failure. */
h5mill_status h5mill_batches_open(h5mill_job *job, int64_t rows, bool on_device,
                                  h5mill_batches **batches);
const h5mill_batches_info *h5mill_batches_describe(const h5mill_batches *batches);

/* Waits for this rank's next batch, and lends it until it is released. `stream` is the cudaStream_t
 * that will read it (cudaStreamLegacy for the default stream), or NULL for none. Asking for more
 * than `most_held` gives H5MILL_USAGE and does no harm; any other failure is final. */
h5mill_status h5mill_batches_next(h5mill_batches *batches, void *stream, h5mill_lent_batch *batch);
/* Copies a held batch to memory of its own, and changes `batch->data`. It then no longer counts
 * against `most_held`, and is released as any other. */
h5mill_status h5mill_batches_keep(h5mill_batches *batches, h5mill_lent_batch *batch);
/* In any order. The memory is used again once the work that `stream` holds now is done. A caller
 * that does not know the streams passes H5MILL_ALL_STREAMS. */
#define H5MILL_ALL_STREAMS ((void *)-1)
h5mill_status h5mill_batches_release(h5mill_batches *batches, const h5mill_lent_batch *batch,
                                     void *stream);
/* Collective, at any time; batches that are still held become invalid. Returns any rank's failure,
 * including an input that has changed meanwhile. Accepts NULL. */
h5mill_status h5mill_batches_close(h5mill_batches *batches);

/* --- The other commands. They write to the caller's stream, which the caller checks for errors;
 * as JSON where the command has --json and the option "json" is set. --- */

/* Collective; rank 0 writes. */
h5mill_status h5mill_check(h5mill_job *job, FILE *out);
h5mill_status h5mill_info(h5mill_context *context, const char *file, FILE *out);
h5mill_status h5mill_devices(h5mill_context *context, FILE *out);

/* As `h5mill eval` prints its result. */
h5mill_status h5mill_print(h5mill_context *context, const h5mill_ndarray *array, FILE *out);
/* The back ends and the libraries in use, as `h5mill --version` prints them. */
void h5mill_print_versions(FILE *out);

/* The options of `h5mill preview`, as typed; NULL where one is not given. */
typedef struct {
    const char *output, *frame, *range, *percentiles, *gaps;
    bool log, overwrite;
} h5mill_preview_options;

/* Collective; rank 0 draws the dataset "FILE:/DATASET" into a PNG file. */
h5mill_status h5mill_preview(h5mill_context *context, const char *dataset,
                             const h5mill_preview_options *options);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
