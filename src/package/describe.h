/* The rows of cli/tables.c in other languages. This runs during the build, and is not installed. */
#pragma once

#include "base/text.h"

/* Sections of a man page, in roff. */
void describe_for_man(text_t *text);

/* The arrays that h5mill.bash works from. */
void describe_for_bash(text_t *text);
