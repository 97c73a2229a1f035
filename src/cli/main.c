/* What belongs to the process and not to the library: signals, MPI's start and end, standard error
 * and the exit code. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cli/binding.h"
#include "cli/perform.h"
#include "cli/ranks.h"
#include "cli/signals.h"
#include "cli/terminal.h"

/* Memory runs out for several threads at once. The first speaks and aborts, and the others wait for
 * that, since MPI may not be entered twice. */
static _Noreturn void end_with(const char *text)
{
    static atomic_bool is_ending;
    while (atomic_exchange(&is_ending, true))
        (void)pause();
    terminal_print(H5MILL_FATAL, text);
    ranks_abort();
}

static void show_message(void *unused, h5mill_level level, const char *text)
{
    (void)unused;
    if (level == H5MILL_FATAL || level == H5MILL_FROZEN)
        end_with(text);
    terminal_print(level, text);
}

/* The command's own allocations can fail too. */
static void show_own_failure(void *unused, diag_level_t level, const char *text)
{
    show_message(unused, (h5mill_level)level, text);
}

static status_t prepare_process(diag_t *diag)
{
    /* Otherwise the output file could become descriptor 2, and get the warnings written into it. */
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            return FAIL_ERRNO(diag, errno, "cannot open /dev/null");
    /* The write then fails instead, which is reported and cleaned up like any other failure. */
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
        return FAIL_ERRNO(diag, errno, "cannot ignore signals");
    TRY(signals_catch_warning(diag));
    binding_widen();
    h5mill_claim_hdf5();
    return STATUS_OK;
}

static h5mill_status parse_and_perform(h5mill_context *context, int argc, char **argv)
{
    diag_t diag = {0};
    args_t args = {0};
    (void)args_parse(argc, (const char *const *)argv, &args, &diag);
    h5mill_status status = h5mill_agree(context, (h5mill_status)diag.status, diag.message);
    if (args_value(&args, "--quiet"))
        terminal_be_quiet();
    if (status == H5MILL_OK)
        status = perform(context, &args);
    args_free(&args);
    return status;
}

static status_t run(h5mill_context *context, int argc, char **argv, diag_t *diag)
{
    const void *world = NULL;
    TRY(prepare_process(diag));
    TRY(ranks_start(&world, diag));
    h5mill_status status = world ? h5mill_set_comm(context, world) : H5MILL_OK;
    if (status == H5MILL_OK)
        status = parse_and_perform(context, argc, argv);
    if (h5mill_comm_failed(context))
        end_with(h5mill_error(context));
    if (status != H5MILL_OK) {
        diag_record(diag, (status_t)status, "%s", h5mill_error(context));
        return diag->status;
    }
    if (fflush(stdout) != 0)
        return FAIL_ERRNO(diag, errno, "cannot write to standard output");
    if (ferror(stdout))
        return FAIL(diag, "cannot write to standard output");
    return STATUS_OK;
}

int main(int argc, char **argv)
{
    static diag_sink_t own_sink = {.deliver = show_own_failure};
    (void)diag_use_sink(&own_sink);
    h5mill_context *context = h5mill_context_create();
    h5mill_on_message(context, show_message, NULL);
    signals_stop(context);

    diag_t diag = {0};
    const status_t status = run(context, argc, argv, &diag);
    /* Before MPI ends, because the first rank to exit with a failure gets the others killed. */
    if (status != STATUS_OK && *diag.message && ranks_own() == 0)
        (void)fprintf(stderr, "h5mill: %s%s\n",
                      status == STATUS_STOPPED ? "" : "error: ", diag.message);
    signals_stop(NULL);
    h5mill_context_destroy(context);
    ranks_finish();
    return (int)status;
}
