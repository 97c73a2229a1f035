/* Large buffers straight from the kernel, in huge pages where it grants them. */
#pragma once

#include <stdint.h>

#include "base/diag.h"

typedef struct {
    void *start; /* aligned to a page */
    int64_t bytes;
} pages_t;

/* Released with free(pages->start). The pages are not touched. */
status_t pages_allocate(int64_t bytes, pages_t *pages, diag_t *diag);
