/* Globs over files, one path component at a time. glob(3) will not do: it takes brackets in a
 * folder that exists for a pattern, and passes over what it cannot examine. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/watched_calls.h"
#include "io/posix/catalog.h"
#include "io/posix/file.h"
#include "io/posix/names.h"

static bool means_absent(int error)
{
    return error == ENOENT || error == ENOTDIR;
}

status_t list_folder(const char *path, names_t *names, diag_t *diag)
{
    WATCH_CALL();
    DIR *folder = opendir(path);
    int error = folder ? 0 : errno;
    while (folder) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            error = errno;
            (void)closedir(folder);
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            PUSH(*names, mem_string(entry->d_name));
    }
    if (error != 0 && !means_absent(error))
        return FAIL_ERRNO(diag, error, "cannot read the folder %s", path);
    return STATUS_OK;
}

/* Appends `folder`, `name` and `slashes` as one path if that exists, and is a folder where slashes
 * follow. A link that dangles fails, since it may stand for data that is lost. */
static status_t add_if_present(const char *folder, const char *name, const char *slashes,
                               bool *exists, names_t *paths, diag_t *diag)
{
    WATCH_CALL();
    char *path = mem_format("%s%s", folder, name);
    status_t status = STATUS_OK;
    struct stat info;
    *exists = stat(path, &info) == 0;
    if (*exists) {
        if (!slashes[0] || S_ISDIR(info.st_mode))
            PUSH(*paths, mem_format("%s%s", path, slashes));
    } else if (!means_absent(errno)) {
        status = FAIL_ERRNO(diag, errno, "cannot examine %s", path);
    } else if (lstat(path, &info) == 0) {
        status = FAIL(diag, "%s is a symbolic link to something that does not exist", path);
    }
    free(path);
    return status;
}

/* `folder` is empty, or ends in a slash. */
static status_t match_component(const char *folder, const char *component, const char *slashes,
                                names_t *paths, diag_t *diag)
{
    bool exists = false;
    TRY(add_if_present(folder, component, slashes, &exists, paths, diag));
    if (exists || (!name_is_pattern(component) && !strchr(component, '\\')))
        return STATUS_OK;
    names_t names = {0};
    status_t status = list_folder(folder[0] ? folder : ".", &names, diag);
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++)
        if (fnmatch(component, names.items[i], FNM_PERIOD) == 0)
            status = add_if_present(folder, names.items[i], slashes, &exists, paths, diag);
    names_free(&names);
    return status;
}

static status_t expand(const char *pattern, names_t *level, diag_t *diag)
{
    const char *at = pattern + strspn(pattern, "/");
    PUSH(*level, mem_format("%.*s", (int)(at - pattern), pattern));
    status_t status = STATUS_OK;
    while (*at && status == STATUS_OK) {
        const size_t length = strcspn(at, "/"), separators = strspn(at + length, "/");
        char *component = mem_format("%.*s", (int)length, at);
        char *slashes = mem_format("%.*s", (int)separators, at + length);
        names_t next = {0};
        for (int64_t i = 0; i < level->count && status == STATUS_OK; i++)
            status = match_component(level->items[i], component, slashes, &next, diag);
        names_free(level);
        *level = next;
        free(slashes);
        free(component);
        at += length + separators;
    }
    return status;
}

/* A glob is noted with its first match, by which other ranks can tell whether they see the same. */
static status_t expand_or_recall(const char *pattern, names_t *found, diag_t *diag)
{
    const catalog_entry_t *known = catalog_find(pattern, ENTRY_GLOB);
    for (int64_t i = 0; known && i < known->names.count; i++)
        PUSH(*found, mem_string(known->names.items[i]));
    if (known)
        return STATUS_OK;
    TRY(expand(pattern, found, diag));
    file_t *first = NULL;
    if (found->count == 0 || !catalog_is_recording() ||
        file_open(found->items[0], &first, &(diag_t){0}) != STATUS_OK)
        return STATUS_OK;
    file_close(&first);
    catalog_entry_t *entry = catalog_note(pattern, ENTRY_GLOB);
    for (int64_t i = 0; i < found->count; i++)
        PUSH(entry->names, mem_string(found->items[i]));
    return STATUS_OK;
}

status_t match_files(const char *pattern, names_t *files, diag_t *diag)
{
    if (!name_is_pattern(pattern)) {
        PUSH(*files, mem_string(pattern));
        return STATUS_OK;
    }
    names_t found = {0};
    status_t status = expand_or_recall(pattern, &found, diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "cannot tell which files match %s: ", pattern);
    else if (found.count == 0)
        status = FAIL(diag, "no file matches %s", pattern);
    else
        match_put_in_order(pattern, &found);
    for (int64_t i = 0; i < found.count && status == STATUS_OK; i++)
        PUSH(*files, mem_string(found.items[i]));
    names_free(&found);
    return status;
}

names_t paths_from(const char *start)
{
    names_t names = {0}, paths = {0};
    const char *name = path_name(start);
    char *folder = path_folder(start);
    diag_t cause = {0};
    if (list_folder(folder, &names, &cause) != STATUS_OK)
        diag_warn("%s, so files that are no longer needed may be left in it", cause.message);
    for (int64_t i = 0; i < names.count; i++)
        if (strncmp(names.items[i], name, strlen(name)) == 0)
            PUSH(paths, path_beside(start, names.items[i]));
    names_free(&names);
    free(folder);
    return paths;
}
