#include "cli/ranks.h"

#include <mpi.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/launcher.h"
#include "cli/terminal.h"

static atomic_bool mpi_is_running;
static int own_rank;

static status_t refuse_launcher(const launcher_t *launcher, diag_t *diag)
{
    char library[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length = 0;
    if (launcher->rank != 0)
        return REFUSE(diag, "%s", "");
    if (MPI_Get_library_version(library, &length) != MPI_SUCCESS)
        return REFUSE(diag,
                      "the launcher started several tasks (%s=%s), but this build of h5mill has no "
                      "MPI, so each would do the whole job",
                      launcher->variable, getenv(launcher->variable));
    return REFUSE(diag,
                  "the launcher started several tasks (%s=%s), but MPI sees each of them alone, so "
                  "each would do the whole job. Use the mpirun of the MPI library that h5mill was "
                  "built with (%.*s), or srun --mpi=pmix; srun --mpi=list shows the choices",
                  launcher->variable, getenv(launcher->variable), (int)strcspn(library, ",\n"),
                  library);
}

status_t ranks_start(const void **world, diag_t *diag)
{
    static MPI_Comm all_ranks;
    *world = NULL;
    /* A launcher objects to a rank that never starts MPI only if another rank did start it. */
    const launcher_t launcher = launcher_detect();
    if (launcher.size == 1)
        return STATUS_OK;
    if (!H5MILL_HAS_MPI)
        return refuse_launcher(&launcher, diag);

    int level = MPI_THREAD_SINGLE, size = 0;
    launcher_before_init(&launcher);
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level) != MPI_SUCCESS)
        return FAIL(diag, "cannot start MPI");
    mpi_is_running = true;
    launcher_after_init();
    all_ranks = MPI_COMM_WORLD;
    if (MPI_Comm_set_errhandler(all_ranks, MPI_ERRORS_RETURN) != MPI_SUCCESS ||
        MPI_Comm_rank(all_ranks, &own_rank) != MPI_SUCCESS ||
        MPI_Comm_size(all_ranks, &size) != MPI_SUCCESS)
        return FAIL(diag, "cannot find this process's rank");
    if (size == 1 && (launcher.size > 1 || launcher.rank > 0))
        return refuse_launcher(&launcher, diag);
    if (level < MPI_THREAD_FUNNELED)
        return FAIL(diag, "this MPI library was built without threads");
    *world = &all_ranks;
    return STATUS_OK;
}

void ranks_finish(void)
{
    /* The work is done and agreed on, so this cannot change the outcome. */
    if (atomic_exchange(&mpi_is_running, false) && MPI_Finalize() != MPI_SUCCESS)
        terminal_print(H5MILL_WARNING, "MPI did not shut down cleanly");
}

void ranks_abort(void)
{
    /* MPI makes no promise for a call from another thread, so an alarm ends the process if this one
     * sticks; the launcher then sees a lost rank. */
    enum { PATIENCE_SECONDS = 5 };
    if (mpi_is_running) {
        (void)signal(SIGALRM, SIG_DFL);
        (void)alarm(PATIENCE_SECONDS);
        (void)MPI_Abort(MPI_COMM_WORLD, STATUS_FAILED);
    }
    _exit(STATUS_FAILED);
}

int ranks_own(void)
{
    return own_rank;
}
