/* How every layer reports failure: the call that fails records the cause once, callers pass the
 * status up, and only the command line turns it into a message and an exit code. */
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

/* Notices and warnings go to standard error, from the one process that speaks for the run. */
void diag_set_voice(_Bool notices, _Bool warnings);
void diag_notice(const char *format, ...) PRINTF_LIKE(1, 2);
void diag_warn(const char *format, ...) PRINTF_LIKE(1, 2);

/* For a terminal: a notice that the next one, or any message, replaces. NULL takes it away. */
void diag_draw_line(const char *line);

/* Ends the process where no caller could recover: no memory for bookkeeping, or a broken lock.
 * The handler runs after the message is printed, to end the other ranks. */
_Noreturn void diag_fatal(const char *format, ...) PRINTF_LIKE(1, 2);
void diag_on_fatal(void (*handler)(void));
/* While set, a fatal message says that the output is complete all the same. */
void diag_after_output(_Bool complete);
