/* Reads that wait for a disk. The kernel would fill the page cache for them in small pages, and
 * send the disk requests of many segments. Huge pages come close to O_DIRECT, and unlike it they
 * leave the data cached for the next pass. All of this is only a hint, and safe in any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the latest large reads of this process went to a disk. */
bool cold_reads_expected(void);

/* Call these before and after a read. The first may wait for the disk. */
void cold_prefetch(int descriptor, int64_t bytes, int64_t address);
void cold_observe(int64_t bytes);
