/* A catalog as a message between ranks. `node` is a number that names this rank's host. */
#pragma once

#include "io/posix/catalog.h"

typedef LIST(char) catalog_message_t;

/* Free its items. */
catalog_message_t catalog_pack(const catalog_t *catalog, int node, bool with_globs);

/* Adds the entries of any number of messages, put end to end, where this rank sees the same files
 * as their sender. With `sender_checks`, file_check_unchanged leaves a file to the sender for as
 * long as this rank has not opened it. */
void catalog_merge(catalog_t *catalog, int node, const char *messages, int64_t bytes,
                   bool sender_checks);
