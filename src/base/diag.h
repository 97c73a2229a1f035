/* How every layer reports failure: the call that fails records the cause once, callers pass the
 * status up, and src/api hands both to its caller. */
#pragma once

/* The values are the program's exit codes. */
typedef enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,   /* bad data, or a failure while running */
    STATUS_USAGE = 2,    /* a wrong call or job */
    STATUS_STOPPED = 75, /* on a signal, with the work saved */
} status_t;

enum { DIAG_CAPACITY = 4096 };

/* Starts zeroed and belongs to one thread at a time. */
typedef struct {
    status_t status;
    char message[DIAG_CAPACITY]; /* no program name and no final newline */
} diag_t;

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* Records a failure unless `diag` already holds one. */
void diag_record(diag_t *diag, status_t status, const char *format, ...) PRINTF_LIKE(3, 4);

/* As diag_record with STATUS_FAILED, followed by ": " and the text of the error number. */
void diag_record_errno(diag_t *diag, int number, const char *format, ...) PRINTF_LIKE(3, 4);

/* Record a failure and evaluate to its status: `return FAIL(diag, "...")`. */
#define FAIL(diag, ...) (diag_record(diag, STATUS_FAILED, __VA_ARGS__), STATUS_FAILED)
#define REFUSE(diag, ...) (diag_record(diag, STATUS_USAGE, __VA_ARGS__), STATUS_USAGE)
#define FAIL_ERRNO(diag, number, ...) (diag_record_errno(diag, number, __VA_ARGS__), STATUS_FAILED)

/* Puts context in front of the recorded message. */
void diag_prefix(diag_t *diag, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns a failed status at once: for functions that hold nothing. */
#define TRY(call)                       \
    do {                                \
        const status_t tried_ = (call); \
        if (tried_ != STATUS_OK)        \
            return tried_;              \
    } while (0)

/* Stores the status in `status` and leaves through the label `out` if it is a failure. */
#define TRY_OUT(call)            \
    do {                         \
        status = (call);         \
        if (status != STATUS_OK) \
            goto out;            \
    } while (0)

typedef enum { DIAG_NOTICE, DIAG_WARNING, DIAG_FATAL, DIAG_FROZEN } diag_level_t;

/* Where the messages of one run go. */
typedef struct {
    void (*deliver)(void *user_data, diag_level_t level, const char *text);
    void *user_data;
    _Bool output_is_complete; /* not _Atomic, which CUDA C++ lacks */
} diag_sink_t;

/* Sets the sink of this thread and of those that it starts from now on, and returns the one before.
 * Without a sink even a fatal message is dropped, so silence warnings with diag_quiet_sink. */
diag_sink_t *diag_use_sink(diag_sink_t *sink);
diag_sink_t *diag_sink(void);
/* One that passes on only fatal messages, to this thread's present sink, which is its user_data. */
diag_sink_t diag_quiet_sink(void);
/* This thread's sink, or the one behind it if it is quiet. It tells the runs of a process apart. */
const diag_sink_t *diag_run_sink(void);

void diag_notice(const char *format, ...) PRINTF_LIKE(1, 2);
void diag_warn(const char *format, ...) PRINTF_LIKE(1, 2);
/* Names a frozen rank. The sink may end the job, whose threads might never return otherwise. */
void diag_frozen(const char *format, ...) PRINTF_LIKE(1, 2);

/* For where no caller could recover: no memory for bookkeeping, or a broken mutex. The sink may end
 * the process in its own way; if it returns, this aborts. */
_Noreturn void diag_fatal(const char *format, ...) PRINTF_LIKE(1, 2);
/* While set, a fatal message says that the output is complete all the same. */
void diag_after_output(_Bool complete);
