/* Large buffers straight from the kernel, in huge pages where it grants them. */
#pragma once

#include <stdint.h>

#include "base/diag.h"

enum { HUGE_PAGE = 2 << 20 };

typedef struct {
    void *start; /* aligned to a page */
    int64_t bytes;
} pages_t;

/* For memory from elsewhere that is yet to be touched. */
void pages_prefer_huge(void *start, int64_t bytes);

/* The pages are not touched. */
status_t pages_allocate(int64_t bytes, pages_t *pages, diag_t *diag);
/* Gives them back to the kernel at once. Accepts NULL. */
void pages_free(void *start);

/* The kernel clears each page at its first touch, at about 2 GB/s a thread. */
status_t pages_touch(const pages_t *pages, int threads, diag_t *diag);
