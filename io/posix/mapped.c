#include "io/posix/mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/array.h"
#include "base/mem.h"
#include "base/sync.h"
#include "io/posix/file.h"

enum { SEGMENT = 64 << 20, FIRST_CREDIT = 8, MOST_CREDIT = 64 };

static const int64_t WINDOW = INT64_C(16) << 30;

struct mapped {
    int descriptor;
    int64_t begin, end;
    bool on_tmpfs;
    monitor_t lock;       /* guards the rest */
    LIST(bool) allocated; /* for each segment of the file */
    bool cannot_allocate;
    LIST(char *) windows; /* the address range of each, or NULL if it is not mapped yet */
    int credit;           /* rises with each write that met huge pages, and falls with any other */
};

mapped_t *mapped_create(int descriptor, int64_t begin, int64_t end)
{
    /* Windows would use up an address space that is limited. */
    struct rlimit space;
    const file_system_t system = descriptor_system(descriptor);
    if ((system != SYSTEM_EXT4 && system != SYSTEM_XFS && system != SYSTEM_TMPFS) ||
        getrlimit(RLIMIT_AS, &space) != 0 || space.rlim_cur != RLIM_INFINITY)
        return NULL;
    mapped_t *mapped = NEW(mapped_t, 1);
    *mapped = (mapped_t){.descriptor = descriptor,
                         .begin = begin,
                         .end = end,
                         .on_tmpfs = system == SYSTEM_TMPFS,
                         .credit = FIRST_CREDIT};
    monitor_init(&mapped->lock);
    return mapped;
}

void mapped_destroy(mapped_t **mapped)
{
    if (!*mapped)
        return;
    for (int64_t i = 0; i < (*mapped)->windows.count; i++)
        if ((*mapped)->windows.items[i] &&
            munmap((*mapped)->windows.items[i], (size_t)WINDOW + HUGE_PAGE) != 0)
            diag_warn("cannot unmap a part of the output: %s", strerror(errno));
    monitor_destroy(&(*mapped)->lock);
    free((*mapped)->allocated.items);
    free((*mapped)->windows.items);
    free(*mapped);
    *mapped = NULL;
}

/* On a disk that is nearly full, space that is allocated ahead could be what another file lacks. */
static bool has_space_to_spare(const mapped_t *mapped)
{
    const double plenty = 1 << 30;
    struct statvfs info;
    return fstatvfs(mapped->descriptor, &info) == 0 &&
           (double)info.f_bavail * (double)info.f_frsize >= plenty;
}

/* Faults are slow where they have to allocate space on the disk, and pwrite is slower too. On
 * tmpfs that would take small pages, so only the last byte is allocated, to make the file longer.
 */
static bool allocate(mapped_t *mapped, int64_t segment)
{
    while (mapped->allocated.count <= segment)
        PUSH(mapped->allocated, false);
    const int64_t to = min64((segment + 1) * SEGMENT, mapped->end);
    const int64_t from = mapped->on_tmpfs ? to - 1 : max64(segment * SEGMENT, mapped->begin);
    if (!mapped->allocated.items[segment] && !mapped->cannot_allocate)
        mapped->cannot_allocate =
            !has_space_to_spare(mapped) || fallocate(mapped->descriptor, 0, from, to - from) != 0;
    if (!mapped->cannot_allocate)
        mapped->allocated.items[segment] = true;
    return mapped->allocated.items[segment];
}

/* A huge page needs an aligned address, which mmap does not give on tmpfs. */
static char *window_start(char *range)
{
    return range + (round_up((intptr_t)range, HUGE_PAGE) - (intptr_t)range);
}

static bool map(mapped_t *mapped, int64_t window)
{
    while (mapped->windows.count <= window)
        PUSH(mapped->windows, NULL);
    if (mapped->windows.items[window])
        return true;
    char *range =
        mmap(NULL, (size_t)WINDOW + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (range == MAP_FAILED)
        return false;
    mapped->windows.items[window] = range;
    return mmap(window_start(range), (size_t)WINDOW, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                mapped->descriptor, window * WINDOW) != MAP_FAILED &&
           madvise(window_start(range), (size_t)WINDOW, MADV_HUGEPAGE) == 0;
}

/* Where the bytes go; NULL if the mapping is not to be used. */
static char *prepare(mapped_t *mapped, int64_t bytes, int64_t address)
{
    const int64_t last = address + bytes - 1, window = address / WINDOW;
    if (last / WINDOW != window)
        return NULL;
    monitor_enter(&mapped->lock);
    bool ready = true;
    for (int64_t segment = address / SEGMENT; ready && segment <= last / SEGMENT; segment++)
        ready = allocate(mapped, segment);
    ready = ready && mapped->credit > 0 && map(mapped, window);
    char *place = ready ? window_start(mapped->windows.items[window]) + address % WINDOW : NULL;
    if (!ready)
        mapped->credit = 0;
    monitor_leave(&mapped->lock);
    return place;
}

static int64_t faults_of_thread(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_minflt + usage.ru_majflt : -1;
}

/* Only a hint. tmpfs gives a fault no huge page unless it is mounted with an option, but on request
 * it replaces a small page and the holes around it by one. */
static void make_huge(char *start, int64_t bytes)
{
    bool has_holes = false;
    for (int64_t middle = HUGE_PAGE / 2; middle < bytes && !has_holes; middle += HUGE_PAGE) {
        unsigned char present = 0;
        has_holes = mincore(start + middle, 1, &present) != 0 || !(present & 1);
    }
    if (has_holes && fault_huge_pages(start, bytes, MADV_POPULATE_WRITE))
        (void)madvise(start, (size_t)bytes, MADV_COLLAPSE);
}

bool mapped_write(mapped_t *mapped, const void *data, int64_t bytes, int64_t address)
{
    enum { FAULTS_A_PAGE = 16 };
    char *place = prepare(mapped, bytes, address);
    if (!place)
        return false;
    const int64_t skew = address % HUGE_PAGE, span = round_up(skew + bytes, HUGE_PAGE);
    if (mapped->on_tmpfs)
        make_huge(place - skew, span);

    /* Where memcpy would get SIGBUS, this call fails. process_vm_writev would not do: it
     * dirties pages behind the file system's back. */
    const int64_t before = faults_of_thread();
    const struct iovec to = {.iov_base = place, .iov_len = (size_t)bytes};
    const struct iovec from = {.iov_base = (void *)data, .iov_len = (size_t)bytes};
    const bool copied = process_vm_readv(getpid(), &to, 1, &from, 1, 0) == bytes;
    const int64_t faults = faults_of_thread() - before;

    /* The data stays in the page cache, but no longer counts as this process's memory. */
    const bool released = madvise(place - skew, (size_t)span, MADV_DONTNEED) == 0;
    const bool was_huge = before >= 0 && faults <= span / HUGE_PAGE * FAULTS_A_PAGE;
    monitor_enter(&mapped->lock);
    if (!copied || !released)
        mapped->credit = 0;
    if (mapped->credit > 0)
        mapped->credit = (int)min64(mapped->credit + (was_huge ? 1 : -1), MOST_CREDIT);
    monitor_leave(&mapped->lock);
    return copied;
}
