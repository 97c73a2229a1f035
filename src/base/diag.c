#include "base/diag.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool print_notices = true, print_warnings = true;
static _Atomic bool output_is_complete, line_is_drawn;
static void (*fatal_handler)(void);

void diag_record(diag_t *diag, status_t status, const char *format, ...)
{
    if (diag->status != STATUS_OK)
        return;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(diag->message, sizeof diag->message, format, args);
    va_end(args);
    diag->status = status;
}

void diag_record_errno(diag_t *diag, int number, const char *format, ...)
{
    char what[DIAG_CAPACITY], cause[256];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(what, sizeof what, format, args);
    va_end(args);
    diag_record(diag, STATUS_FAILED, "%s: %s", what, strerror_r(number, cause, sizeof cause));
}

void diag_prefix(diag_t *diag, const char *format, ...)
{
    char context[DIAG_CAPACITY];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(context, sizeof context, format, args);
    va_end(args);
    const diag_t inner = *diag;
    diag->status = STATUS_OK;
    diag_record(diag, inner.status, "%s%s", context, inner.message);
}

void diag_set_voice(bool notices, bool warnings)
{
    print_notices = notices;
    print_warnings = warnings;
}

#define CLEAR_LINE "\r\033[K"

/* With wrapping off, so that a narrow terminal does not scroll. */
void diag_draw_line(const char *line)
{
    if (line && print_notices) {
        line_is_drawn = true;
        (void)fprintf(stderr, CLEAR_LINE "\033[?7lh5mill: %s\033[?7h", line);
    } else if (atomic_exchange(&line_is_drawn, false)) {
        (void)fputs(CLEAR_LINE, stderr);
    }
}

/* One write per line, so that lines of several ranks do not interleave. */
PRINTF_LIKE(2, 0) static void say(const char *label, const char *format, va_list args)
{
    char line[DIAG_CAPACITY];
    (void)vsnprintf(line, sizeof line, format, args);
    (void)fprintf(stderr, "%sh5mill: %s%s\n",
                  atomic_exchange(&line_is_drawn, false) ? CLEAR_LINE : "", label, line);
}

void diag_notice(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (print_notices)
        say("", format, args);
    va_end(args);
}

void diag_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (print_warnings)
        say("warning: ", format, args);
    va_end(args);
}

void diag_on_fatal(void (*handler)(void))
{
    fatal_handler = handler;
}

void diag_after_output(bool complete)
{
    output_is_complete = complete;
}

void diag_fatal(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(output_is_complete ? "error: the output is complete, but the run ends: " : "error: ",
        format, args);
    va_end(args);
    if (fatal_handler)
        fatal_handler();
    _exit(STATUS_FAILED);
}
