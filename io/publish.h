/* Giving a file its name only when it is complete. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/diag.h"

/* As rename, but fails with EEXIST where `to` exists. */
int rename_without_replacing(const char *from, const char *to);

/* Writes a small file whole or not at all. Without `overwrite` an existing one is left alone. */
status_t publish_bytes(const char *path, const void *bytes, int64_t count, bool overwrite,
                       diag_t *diag);
