/* Reading, writing and copying attributes. */
#pragma once

#include "io/object.h"
#include "io/output.h"

/* One that is neither a string nor a few numbers reads as present and empty. */
status_t attribute_read(hid_t object, const char *name, attribute_t *attribute, diag_t *diag);
bool attribute_equal(const attribute_t *a, const attribute_t *b);

/* Appends the names. */
status_t attributes_list(hid_t object, names_t *names, diag_t *diag);

/* Replaces an attribute of the same name. */
status_t attribute_write_raw(hid_t object, const char *name, hid_t type, hid_t space,
                             const void *values, diag_t *diag);
status_t attributes_write(hid_t object, const output_attribute_t *attributes, int64_t count,
                          diag_t *diag);

/* Leaves out one that `to` has already, and one that holds references, which would dangle. */
status_t attribute_copy(hid_t from, hid_t to, const char *name, diag_t *diag);

/* Copies those attributes of a source that still hold for a dataset computed from it. */
status_t attributes_inherit(hid_t object, const source_t *like, bool same_encoding, diag_t *diag);
