#include "run/leftovers.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/mem.h"
#include "ranks/team.h"

typedef struct leftover {
    char *path;
    struct leftover *next;
} leftover_t;

static _Atomic(leftover_t *) first;

static void unlink_all(const leftover_t *list)
{
    for (; list; list = list->next)
        (void)unlink(list->path); /* most are gone already, and nobody is left to tell of others */
}

static void on_fatal(void)
{
    unlink_all(atomic_exchange(&first, NULL));
    team_abort();
}

/* The handler has been reset, so the signal then ends the process as it would have. */
static void on_signal(int number)
{
    unlink_all(atomic_exchange(&first, NULL));
    (void)raise(number);
}

status_t leftovers_watch(diag_t *diag)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1};
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    diag_on_fatal(on_fatal);
    for (int64_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction old;
        if (sigaction(signals[i], NULL, &old) != 0 ||
            (old.sa_handler == SIG_DFL && sigaction(signals[i], &action, NULL) != 0))
            return FAIL_ERRNO(diag, errno, "cannot handle signal %d", signals[i]);
    }
    return STATUS_OK;
}

void leftovers_add(const char *path)
{
    leftover_t *leftover = NEW(leftover_t, 1);
    *leftover = (leftover_t){mem_string(path), first};
    first = leftover;
}

void leftovers_remove(void)
{
    leftover_t *list = atomic_exchange(&first, NULL);
    unlink_all(list);
    while (list) {
        leftover_t *next = list->next;
        free(list->path);
        free(list);
        list = next;
    }
}
