/* Writing through a mapping, and the reasons to give that up. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "io/posix/mapped.h"

enum { PIECE = 300001 };

static const char *folder;
static long faults_a_call;
static char piece[PIECE], back[PIECE];

/* Takes the place of the C library's, so that the kernel's kind of pages does not matter. */
int getrusage(__rusage_who_t who, struct rusage *usage) /* NOLINT(readability-inconsistent-*) */
{
    static long faults;
    (void)who;
    *usage = (struct rusage){.ru_minflt = faults += faults_a_call};
    return 0;
}

static bool put(mapped_t *mapped, int64_t address)
{
    memset(piece, 1 + (int)(address % 251), PIECE);
    return mapped_write(mapped, piece, PIECE, address);
}

static mapped_t *open_mapped(int64_t begin, int64_t end, int *descriptor)
{
    short_string_t path = format_short("%s/h5mill-mapped-XXXXXX", folder);
    *descriptor = mkstemp(path.chars);
    if (*descriptor < 0)
        skip();
    assert_int_equal(unlink(path.chars), 0);
    faults_a_call = 1;
    mapped_t *mapped = mapped_create(*descriptor, begin, end);
    /* Another file system, no huge pages, or a sandbox that forbids the copy. */
    if (!mapped || !put(mapped, begin)) {
        mapped_destroy(&mapped);
        skip();
    }
    return mapped;
}

static void close_mapped(mapped_t *mapped, int descriptor)
{
    mapped_destroy(&mapped);
    assert_int_equal(close(descriptor), 0);
}

static void bytes_arrive_and_the_file_ends_where_it_may(void **state)
{
    (void)state;
    const int64_t window = INT64_C(16) << 30, begin = window - 2 * PIECE - 5;
    int descriptor = -1;
    mapped_t *mapped = open_mapped(begin, begin + 5 * PIECE, &descriptor);
    for (int64_t i = 4; i > 0; i--) {
        const int64_t address = begin + i * PIECE;
        assert_int_equal(put(mapped, address), i != 2); /* that one lies in two windows */
        assert_int_equal(pread(descriptor, back, PIECE, address), PIECE);
        assert_int_equal(memcmp(piece, back, PIECE) == 0, i != 2);
    }
    struct stat facts;
    assert_int_equal(fstat(descriptor, &facts), 0);
    assert_int_equal(facts.st_size, begin + 5 * PIECE);
    close_mapped(mapped, descriptor);
}

static void small_pages_end_it(void **state)
{
    (void)state;
    int descriptor = -1, taken = 0;
    mapped_t *mapped = open_mapped(0, PIECE, &descriptor);
    faults_a_call = PIECE / 4096;
    for (int i = 0; i < 100; i++)
        taken += put(mapped, 0);
    assert_in_range(taken, 1, 20);
    close_mapped(mapped, descriptor);
}

static void a_file_cut_short_is_no_signal(void **state)
{
    (void)state;
    int descriptor = -1;
    mapped_t *mapped = open_mapped(0, INT64_C(2) * PIECE, &descriptor);
    assert_int_equal(ftruncate(descriptor, 0), 0);
    assert_false(put(mapped, PIECE));
    close_mapped(mapped, descriptor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_arrive_and_the_file_ends_where_it_may),
        cmocka_unit_test(small_pages_end_it),
        cmocka_unit_test(a_file_cut_short_is_no_signal),
    };
    folder = "/tmp";
    const int failed = cmocka_run_group_tests_name("on a disk", tests, NULL, NULL);
    folder = "/dev/shm";
    return failed + cmocka_run_group_tests_name("on tmpfs", tests, NULL, NULL);
}
