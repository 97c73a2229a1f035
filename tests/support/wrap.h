/* For builds of the program in which the linker's --wrap replaces some functions. */
#pragma once

/* Declares real_NAME and begins wrapped_NAME, under the names that the linker uses. */
#define WRAP(type, name, ...)                                  \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);    \
    type wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    type wrapped_##name(__VA_ARGS__)
