#include "io/mapping.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static char *read_name(ssize_t (*get)(hid_t, size_t, char *, size_t), hid_t creation, size_t index)
{
    const ssize_t length = get(creation, index, NULL, 0);
    char *name = length < 0 ? NULL : NEW(char, length + 1);
    if (name && get(creation, index, name, (size_t)length + 1) < 0) {
        free(name);
        return NULL;
    }
    return name;
}

status_t mapping_read(hid_t creation, size_t index, mapping_t *mapping, diag_t *diag)
{
    *mapping = (mapping_t){0};
    TRY_H5(mapping->target = H5Pget_virtual_vspace(creation, index), "cannot read a mapping");
    TRY_H5(mapping->source = H5Pget_virtual_srcspace(creation, index), "cannot read a mapping");
    mapping->file = read_name(H5Pget_virtual_filename, creation, index);
    mapping->dataset = mapping->file ? read_name(H5Pget_virtual_dsetname, creation, index) : NULL;
    return mapping->dataset ? STATUS_OK : FAIL_H5(diag, "cannot read a mapping");
}

void mapping_free(mapping_t *mapping)
{
    library_release(&mapping->target);
    library_release(&mapping->source);
    free(mapping->file);
    free(mapping->dataset);
    *mapping = (mapping_t){0};
}

static bool has_number(const char *pattern)
{
    for (const char *at = strchr(pattern, '%'); at && at[1]; at = strchr(at + 2, '%'))
        if (at[1] == 'b')
            return true;
    return false;
}

bool mapping_is_numbered(const mapping_t *mapping)
{
    return has_number(mapping->file) || has_number(mapping->dataset);
}

char *mapping_expand(const char *pattern, int64_t block)
{
    text_t name = {0};
    for (const char *at = pattern;; at += 2) {
        const size_t plain = strcspn(at, "%");
        text_add(&name, "%.*s", (int)plain, at);
        at += plain;
        if (!at[0] || !at[1])
            return name.chars;
        if (at[1] == 'b')
            text_add(&name, "%" PRId64, block);
        else
            text_add(&name, "%c", at[1]);
    }
}

char *mapping_escape(const char *name)
{
    text_t pattern = {0};
    text_add(&pattern, "%s", "");
    for (const char *at = name; *at; at++)
        text_add(&pattern, "%c%s", *at, *at == '%' ? "%" : "");
    return pattern.chars;
}

char *mapping_locate(const mapping_t *mapping, const object_t *dataset, int64_t block)
{
    if (strcmp(mapping->file, ".") == 0)
        return mem_string(file_path(dataset->file));
    char *name = mapping_expand(mapping->file, block);
    char *located = object_locate_file(dataset->file, name, "HDF5_VDS_PREFIX");
    free(name);
    return located;
}
