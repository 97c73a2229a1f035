/* Decides which call of h5mill_faulty goes wrong. The environment says, in these variables:
 *
 * H5MILL_FAULT_RANK    the one rank concerned (0)
 * H5MILL_FAULT_KIND    allocation, read, stat, write, sync, rename or device; or index, for the
 *                      writes, syncs and renames from the start of the output's index on
 * H5MILL_FAULT_SITE    counts only the calls from this site, as the log spells it
 * H5MILL_FAULT_AT      which of the calls, from 1
 * H5MILL_FAULT_EFFECT  once (the default), lasting (all later calls fail too) or kill (SIGKILL); or
 *                      stop (SIGSTOP) or a number of seconds to sleep, after which the call
 * succeeds H5MILL_FAULT_LOG     a file that gets a line "KIND SITE" for each call that goes wrong,
 * or without H5MILL_FAULT_KIND for every call
 *
 * A site is two return addresses, of the call and of the function that made it, so the users of
 * mem_zeroed or descriptor_write count apart. addr2line reads them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "tests/support/wrap.h"

typedef enum {
    FAULT_ALLOCATION,
    FAULT_READ,
    FAULT_STAT,
    FAULT_WRITE,
    FAULT_SYNC,
    FAULT_RENAME,
    FAULT_DEVICE,
    FAULT_INDEX,
    FAULT_KIND_COUNT
} fault_kind_t;

/* Counts a call, and says whether it is to go wrong. For any thread. */
bool fault_is_due(fault_kind_t kind, void *return_address);
#define FAULT_IS_DUE(kind) fault_is_due(kind, __builtin_return_address(0))

/* See pretended_system.c. */
void log_write(int descriptor, int64_t address, int64_t bytes);

/* Ends the process if the effect is a kill, and otherwise sets errno and returns -1. */
int fault_strike(int error);

/* While this is set, the thread's calls are neither counted nor failed. */
extern _Thread_local bool fault_exempt;
