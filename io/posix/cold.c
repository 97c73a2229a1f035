#include "io/posix/cold.h"

#include <stdatomic.h>
#include <sys/resource.h>

#include "io/posix/file.h"
#include "io/posix/huge_pages.h"

enum { LARGE_READ = 256 << 10, MOST_CREDIT = 64, MOST_EXCESS = 64 << 20, SECTOR = 512 };

/* No lock guards these, since a child of fork could inherit it from another thread's read. */
static atomic_int credit;      /* how many more reads count as cold if none goes to a disk */
static _Atomic int64_t excess; /* bytes that came from the disk, and that no read has asked for */

bool cold_reads_expected(void)
{
    return atomic_load(&credit) > 0 && atomic_load(&excess) < MOST_EXCESS;
}

/* A fault in a mapping with this advice reads one huge page. Linux has no call that does so. */
void cold_prefetch(int descriptor, int64_t bytes, int64_t address)
{
    if (bytes < LARGE_READ || !cold_reads_expected())
        return;
    const file_system_t system = descriptor_system(descriptor);
    if (system != SYSTEM_EXT4 && system != SYSTEM_XFS)
        return;
    const int64_t skew = address % HUGE_PAGE, span = round_up(skew + bytes, HUGE_PAGE);
    char *start = mmap(NULL, (size_t)span, PROT_READ, MAP_SHARED, descriptor, address - skew);
    if (start == MAP_FAILED)
        return;
    if (madvise(start, (size_t)span, MADV_HUGEPAGE) == 0 &&
        madvise(start, (size_t)span, MADV_RANDOM) == 0)
        (void)fault_huge_pages(start, span, MADV_POPULATE_READ);
    (void)munmap(start, (size_t)span);
}

/* Whole huge pages are too much for reads that lie far apart. A leaky bucket keeps that waste to a
 * quarter of what is read. */
void cold_observe(int64_t bytes)
{
    static _Thread_local int64_t sectors_before;
    struct rusage usage;
    if (bytes < LARGE_READ || getrusage(RUSAGE_THREAD, &usage) != 0)
        return;
    const int64_t fetched = (usage.ru_inblock - sectors_before) * SECTOR;
    sectors_before = usage.ru_inblock;
    if (fetched == 0 && credit == 0 && excess == 0)
        return;
    int reads = credit;
    while (!atomic_compare_exchange_weak(&credit, &reads,
                                         fetched > 0 ? MOST_CREDIT : (int)max64(reads - 1, 0)))
        continue;
    const int64_t change = fetched - bytes - bytes / 4;
    int64_t level = excess;
    while (!atomic_compare_exchange_weak(&excess, &level,
                                         max64(min64(level + change, INT64_C(4) * MOST_EXCESS), 0)))
        continue;
}
