#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/mem.h"
#include "kernels/codecs/bitshuffle.h"

/* Of the bytes, every `step`-th is set and the others are zero. */
static void check(int64_t count, int64_t size, int64_t step)
{
    /* One byte in, so that nothing is aligned and the ends are those of the allocations. */
    const int64_t bytes = count * size;
    uint8_t *elements = NEW(uint8_t, bytes + 1), *expected = NEW(uint8_t, bytes + 1);
    uint8_t *result = NEW(uint8_t, bytes + 1);
    for (int64_t i = 0; i < bytes; i += step)
        elements[1 + i] = (uint8_t)(((uint64_t)(i * i + count) * 0x9e3779b97f4a7c15U) >> 56);
    for (int64_t i = 0; i < count; i++)
        for (int64_t bit = 0; bit < 8 * size; bit++)
            if (elements[1 + i * size + bit / 8] >> bit % 8 & 1)
                expected[1 + bit * (count / 8) + i / 8] |= (uint8_t)(1 << i % 8);

    bitshuffle_block(result + 1, elements + 1, count, size);
    assert_memory_equal(result, expected, (size_t)bytes + 1);
    bitunshuffle_block(result + 1, expected + 1, count, size);
    assert_memory_equal(result, elements, (size_t)bytes + 1);
    free(elements);
    free(expected);
    free(result);
}

static void both_directions_match_a_loop_over_bits(void **state)
{
    (void)state;
    static const int64_t sizes[] = {1, 2, 3, 4, 8, 12};
    for (int64_t i = 0; i < COUNT_OF(sizes); i++) {
        for (int64_t count = 0; count <= 800; count += 8)
            check(count, sizes[i], 1);
        check(8192, sizes[i], 1);
        check(8192, sizes[i], 333);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_directions_match_a_loop_over_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
