#define LOOP_SET loops_avx2
#include "kernels/cpu/loops_of_all_types.h"
