#include "base/pages.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/pool.h"

enum { PAGE = 4096 };

void pages_prefer_huge(void *start, int64_t bytes)
{
    const int64_t before = round_up((intptr_t)start, HUGE_PAGE) - (intptr_t)start;
    const int64_t whole = (bytes - before) / HUGE_PAGE * HUGE_PAGE;
    if (whole > 0) /* only advice: small pages work too */
        (void)madvise((char *)start + before, (size_t)whole, MADV_HUGEPAGE);
}

status_t pages_allocate(int64_t bytes, pages_t *pages, diag_t *diag)
{
    const int64_t unit = bytes < HUGE_PAGE ? PAGE : HUGE_PAGE;
    pages->bytes = round_up(max64(bytes, 1), unit);
    pages->start = aligned_alloc((size_t)unit, (size_t)pages->bytes);
    if (!pages->start)
        return FAIL(diag, "out of memory: cannot allocate %s of buffers",
                    format_bytes(bytes).chars);
    pages_prefer_huge(pages->start, pages->bytes);
    return STATUS_OK;
}

/* malloc keeps freed blocks of up to 32 MiB, so one pass's ring would stay beside the next one's.
 */
void pages_free(void *start)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (start) /* only advice, and only on pages that are wholly ours */
        (void)madvise(start, malloc_usable_size(start) / page * page, MADV_DONTNEED);
    free(start);
}

static status_t touch_huge_page(void *context, int64_t number, int worker, diag_t *diag)
{
    (void)worker, (void)diag;
    char *start = (char *)((const pages_t *)context)->start + number * HUGE_PAGE;
    for (int64_t at = 0; at < HUGE_PAGE; at += PAGE)
        start[at] = 0;
    return STATUS_OK;
}

status_t pages_touch(const pages_t *pages, int threads, diag_t *diag)
{
    const int64_t count = pages->bytes / HUGE_PAGE;
    pool_t *pool = NULL;
    if (count < 2)
        return STATUS_OK;
    TRY(pool_create((int)min64(threads, count), &pool, diag));
    const status_t status = pool_run(pool, touch_huge_page, (void *)pages, count, diag);
    pool_destroy(&pool);
    return status;
}
