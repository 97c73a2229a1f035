/* Writes to one file take turns in the kernel, but page faults do not. So where the page cache has
 * huge pages, many threads fill a file several times faster through a mapping than with pwrite. */
#pragma once

#include "io/posix/huge_pages.h"

typedef struct mapped mapped_t;

/* For writes from `begin` up to `end` of a file that is open for reading and writing. The file may
 * grow ahead of them, but not beyond `end`. NULL unless it lies on ext4, XFS or tmpfs, where all
 * writers share one page cache, and the address space has no limit. */
mapped_t *mapped_create(int descriptor, int64_t begin, int64_t end);
/* Accepts NULL, and clears the pointer. */
void mapped_destroy(mapped_t **mapped);

/* From any thread. After false, which is no error, the caller writes all the bytes with pwrite:
 * that also finds the cause if something is wrong. A write dirties every huge page that it touches,
 * so on a disk its neighbours should follow soon. */
bool mapped_write(mapped_t *mapped, const void *data, int64_t bytes, int64_t address);
