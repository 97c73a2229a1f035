#include "base/pages.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/array.h"

status_t pages_allocate(int64_t bytes, pages_t *pages, diag_t *diag)
{
    enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };
    const int64_t unit = bytes < HUGE_PAGE ? PAGE : HUGE_PAGE;
    pages->bytes = round_up(max64(bytes, 1), unit);
    pages->start = aligned_alloc((size_t)unit, (size_t)pages->bytes);
    if (!pages->start)
        return FAIL(diag, "out of memory: cannot allocate %s of buffers", label_bytes(bytes).chars);
    if (unit == HUGE_PAGE) /* only advice: small pages work too */
        (void)madvise(pages->start, (size_t)pages->bytes, MADV_HUGEPAGE);
    return STATUS_OK;
}
