#include "io/input/virtual_sources.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "io/input/growth.h"

enum { MOST_NESTING = 8 };

static int compare_origins(const void *a, const void *b)
{
    return strcmp(((const origin_t *)a)->name, ((const origin_t *)b)->name);
}

static void origin_free(void *node)
{
    origin_t *origin = node;
    extent_map_free(&origin->map);
    free(origin->name);
    free(origin);
}

status_t origin_miss(resolver_t *resolver, const char *cause, diag_t *diag)
{
    const open_files_t *open_files = resolver->open_files;
    const missing_t missing = open_files->following.patience ? MISSING_FAILS : open_files->missing;
    if (missing != MISSING_READS_AS_FILL)
        return FAIL(diag, "a source of this virtual dataset is missing: %s%s", cause,
                    missing == MISSING_FAILS
                        ? ""
                        : " (give the input 'missing: fill' to read the fill value instead)");
    if (!resolver->warned)
        diag_warn("%s:%s: missing sources read as the fill value; the first: %s",
                  file_path(resolver->dataset->file), resolver->dataset->path, cause);
    resolver->warned = true;
    return STATUS_OK;
}

status_t origin_fail_on_damage(const diag_t *cause, diag_t *diag)
{
    return FAIL(diag, "a source of this virtual dataset: %s", cause->message);
}

static status_t load_origin(resolver_t *resolver, const char *file, const char *path,
                            origin_t *origin, diag_t *diag)
{
    open_files_t *open_files = resolver->open_files;
    search_t search = {.files = &open_files->files};
    diag_t cause = {0};
    SCOPED_OBJECT object_t source = {0};
    if (object_open_once(file, path, &search, &source, &cause) != STATUS_OK) {
        origin->absent = search.absent;
        if (search.absent)
            return origin_miss(resolver, cause.message, diag);
        return origin_fail_on_damage(&cause, diag);
    }
    if (open_files->nesting >= MOST_NESTING)
        return FAIL(diag, "virtual datasets map each other in a loop");
    open_files->nesting++;
    const status_t status = extent_map_open(&source, open_files, &origin->map, diag);
    open_files->nesting--;
    if (status != STATUS_OK && open_files->nesting < 2)
        diag_prefix(diag, "its source %s: ", origin->name);
    return status;
}

status_t origin_open(resolver_t *resolver, const mapping_t *mapping, int64_t block,
                     const origin_t **origin, diag_t *diag)
{
    *origin = NULL;
    char *file = NULL;
    TRY(mapping_locate(mapping, resolver->dataset, block, &file, diag));
    status_t status = STATUS_OK;
    if (!file) {
        char *name = mapping_expand(mapping->file, block);
        char *cause = mem_format("there is no file %s", name);
        status = origin_miss(resolver, cause, diag);
        free(cause);
        free(name);
        return status;
    }
    char *path = mapping_expand(mapping->dataset, block);
    origin_t *wanted = NEW(origin_t, 1);
    wanted->name = mem_format("%s:%s", file, path);
    origin_t **found = tsearch(wanted, resolver->origins, compare_origins);
    if (!found)
        diag_fatal("out of memory");
    if (*found == wanted)
        status = load_origin(resolver, file, path, wanted, diag);
    else
        origin_free(wanted);
    *origin = (*found)->absent || status != STATUS_OK ? NULL : *found;
    if (status != STATUS_OK) { /* so that it is tried again */
        (void)tdelete(wanted, resolver->origins, compare_origins);
        origin_free(wanted);
    }
    free(path);
    free(file);
    return status;
}

status_t origin_await(resolver_t *resolver, const mapping_t *mapping, int64_t block,
                      const origin_t **origin, diag_t *diag)
{
    open_files_t *open_files = resolver->open_files;
    following_t *following = &open_files->following;
    const int64_t row = mapping_first_row(mapping, block), stores = open_files->stores.count;
    diag_t cause = {0};
    if (row >= min64(following->known_rows, shape_rows(&resolver->map->shape)) ||
        origin_open(resolver, mapping, block, origin, &cause) == STATUS_OK)
        return STATUS_OK;
    if (cause.status == STATUS_USAGE)
        return REFUSE(diag, "%s", cause.message);
    open_files_drop(open_files, stores);
    file_close(&following->awaited_from);
    free(following->awaited_file);
    free(following->awaited_dataset);
    following->known_rows = row;
    following->awaited_from = file_share(resolver->dataset->file);
    following->awaited_file = mapping_expand(mapping->file, block);
    following->awaited_dataset = mapping_expand(mapping->dataset, block);
    following->awaited_cause = cause;
    return STATUS_OK;
}

status_t virtual_check_awaited(const open_files_t *open_files, diag_t *diag)
{
    const following_t *following = &open_files->following;
    char *file = NULL;
    TRY(mapping_locate_name(following->awaited_from, following->awaited_file, &file, diag));
    if (!file)
        return FAIL(diag, "there is no file %s", following->awaited_file);
    SCOPED_OBJECT object_t source = {0};
    bool is_open = false;
    const status_t status = object_open_once(file, following->awaited_dataset, NULL, &source, diag);
    free(file);
    TRY(status);
    return writer_check(source.file, following->patience, &is_open, diag);
}

void origins_free(void *origins)
{
    tdestroy(origins, origin_free);
}

void virtual_forget_sources(open_files_t *open_files)
{
    origins_free(open_files->following.sources);
    open_files->following.sources = NULL;
}
