/* The headers that run-time compilers get as text. */
#pragma once

/* The contents of scalar.h and user_kernel.h, embedded by the build. */
extern const char scalar_text[], fused_kernel_text[], user_kernel_text[];
