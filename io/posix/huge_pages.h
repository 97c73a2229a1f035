/* What mapped.c and cold.c need to get huge pages into the page cache. */
#pragma once

#include <stdbool.h>
#include <sys/mman.h>

#include "base/pages.h"

/* Older C libraries lack these, and kernels before 5.14 and 6.1 refuse them. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* One page fault at the start of each huge page. Where an access would get SIGBUS, this fails. */
static inline bool fault_huge_pages(char *start, int64_t bytes, int populate)
{
    for (int64_t at = 0; at < bytes; at += HUGE_PAGE)
        if (madvise(start + at, 1, populate) != 0)
            return false;
    return true;
}
