#include <stdlib.h>

#define LOOP_SET loops_portable
#include "kernels/cpu/loops_of_all_types.h"

const loops_t *const *loops_choose(void)
{
#ifdef __x86_64__
    const char *portable = getenv("H5MILL_PORTABLE");
    if (!(portable && strcmp(portable, "1") == 0) && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma"))
        return loops_avx2;
#endif
    return loops_portable;
}
