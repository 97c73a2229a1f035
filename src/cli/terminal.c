#include "cli/terminal.h"

#include <stdatomic.h>

#define CLEAR_LINE "\r\033[K"

static bool is_quiet;
static atomic_bool line_is_drawn;

void terminal_be_quiet(void)
{
    is_quiet = true;
}

/* One write per line, so that lines of several ranks do not interleave. */
void terminal_print(h5mill_level level, const char *text)
{
    static const char *const labels[] = {[H5MILL_NOTICE] = "",
                                         [H5MILL_WARNING] = "warning: ",
                                         [H5MILL_FATAL] = "error: ",
                                         [H5MILL_FROZEN] = "error: "};
    if (level != H5MILL_NOTICE || !is_quiet)
        (void)fprintf(stderr, "%sh5mill: %s%s\n",
                      atomic_exchange(&line_is_drawn, false) ? CLEAR_LINE : "", labels[level],
                      text);
}

/* With wrapping off, so that a narrow terminal does not scroll. */
void terminal_draw_line(const char *line)
{
    if (line && !is_quiet) {
        line_is_drawn = true;
        (void)fprintf(stderr, CLEAR_LINE "\033[?7lh5mill: %s\033[?7h", line);
    } else if (atomic_exchange(&line_is_drawn, false)) {
        (void)fputs(CLEAR_LINE, stderr);
    }
}
