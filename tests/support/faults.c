#include "tests/support/faults.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "io/output/hdf5/output_file.h"

enum { BROKEN_TEST = 98, SITE_BYTES = 40 };

static const char *const kind_names[FAULT_KIND_COUNT] = {"allocation", "read",   "stat",   "write",
                                                         "sync",       "rename", "device", "index"};

static struct {
    bool armed, lasting, kills, stops;
    long seconds;
    const char *kind, *site;
    long long at;
    int log;
} fault = {.log = -1};

static atomic_llong calls;
static atomic_bool in_index;
_Thread_local bool fault_exempt;

extern const char program_start[] __asm__("__executable_start");

static void name_site(void *return_address, char *site)
{
    enum { DEPTH = 8 };
    void *frames[DEPTH];
    const int count = backtrace(frames, DEPTH);
    uintptr_t outer = 0;
    for (int i = count - 2; i >= 0; i--)
        if (frames[i] == return_address)
            outer = (uintptr_t)frames[i + 1] - (uintptr_t)program_start;
    /* A library's address differs from run to run. */
    (void)snprintf(site, SITE_BYTES, "%zx,%zx",
                   (uintptr_t)return_address - (uintptr_t)program_start,
                   outer > INT32_MAX ? 0 : outer);
}

static bool counts_as(fault_kind_t kind, void *return_address)
{
    if (fault.kind && strcmp(fault.kind, kind_names[kind]) != 0)
        return false;
    char site[SITE_BYTES];
    name_site(return_address, site);
    if (fault.kind) {
        const bool counted = !fault.site || strcmp(fault.site, site) == 0;
        const long long number = counted ? ++calls : calls;
        const bool is_due = fault.lasting ? number >= fault.at : counted && number == fault.at;
        if (!is_due)
            return false;
    }
    if (fault.log >= 0 && dprintf(fault.log, "%s %s\n", kind_names[kind], site) < 0)
        _exit(BROKEN_TEST);
    return fault.kind != NULL;
}

bool fault_is_due(fault_kind_t kind, void *return_address)
{
    if (!fault.armed || fault_exempt)
        return false;
    const bool stores = kind == FAULT_WRITE || kind == FAULT_SYNC || kind == FAULT_RENAME;
    const bool is_due = counts_as(kind, return_address) ||
                        (stores && in_index && counts_as(FAULT_INDEX, return_address));
    if (is_due && fault.stops)
        (void)raise(SIGSTOP);
    for (struct timespec left = {.tv_sec = fault.seconds};
         is_due && fault.seconds && nanosleep(&left, &left) != 0;)
        continue;
    return is_due && !fault.stops && !fault.seconds;
}

int fault_strike(int error)
{
    if (fault.kills)
        (void)raise(SIGKILL);
    errno = error;
    return -1;
}

WRAP(status_t, index_write, const output_t *output, const output_index_t *index, diag_t *diag)
{
    in_index = true;
    return real_index_write(output, index, diag);
}

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

/* Libraries' constructors have run by now, undisturbed. */
WRAP(int, main, int argc, char **argv)
{
    const char *rank = variable("OMPI_COMM_WORLD_RANK", variable("PMI_RANK", "0"));
    if (strcmp(rank, variable("H5MILL_FAULT_RANK", "0")) != 0)
        return real_main(argc, argv);
    const char *log = variable("H5MILL_FAULT_LOG", NULL);
    if (log && (fault.log = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) < 0)
        return BROKEN_TEST;
    fault.kind = variable("H5MILL_FAULT_KIND", NULL);
    fault.site = variable("H5MILL_FAULT_SITE", NULL);
    fault.at = strtoll(variable("H5MILL_FAULT_AT", "1"), NULL, 10);
    fault.lasting = strcmp(variable("H5MILL_FAULT_EFFECT", "once"), "lasting") == 0;
    fault.kills = strcmp(variable("H5MILL_FAULT_EFFECT", "once"), "kill") == 0;
    fault.stops = strcmp(variable("H5MILL_FAULT_EFFECT", "once"), "stop") == 0;
    fault.seconds = strtol(variable("H5MILL_FAULT_EFFECT", "once"), NULL, 10);
    fault.armed = true;
    return real_main(argc, argv);
}
