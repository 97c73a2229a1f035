#include "io/input/match.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/scales.h"
#include "io/input/netcdf.h"

static bool is_variable(const object_t *object)
{
    return object_is_dataset(object) && !scale_is_bare_dimension(object->id);
}

static status_t is_of_kind(const object_t *group, const char *name, bool datasets,
                           bool trusts_links, bool *is_wanted, diag_t *diag)
{
    link_t link = {0};
    if (datasets && trusts_links)
        TRY(link_read(group, name, &link, diag));
    *is_wanted = link.file != NULL;
    link_free(&link);
    if (*is_wanted)
        return STATUS_OK;
    SCOPED_OBJECT object_t member = {0};
    TRY(object_open_from(group, name, NULL, &member, diag));
    *is_wanted = datasets ? is_variable(&member) : object_is_group(&member);
    return STATUS_OK;
}

/* Appends the members of `parent` that match and are of the wanted kind. A link that dangles fails,
 * since it may stand for data that is lost. */
static status_t match_members(const object_t *root, const char *parent, const char *pattern,
                              bool datasets, bool trusts_links, names_t *paths, diag_t *diag)
{
    SCOPED_OBJECT object_t group = {0};
    TRY(object_open_from(root, parent, NULL, &group, diag));
    if (!object_is_group(&group))
        return FAIL(diag, "%s is not a group", parent);
    if (H5Lexists(group.id, pattern, H5P_DEFAULT) > 0) {
        PUSH(*paths, object_path_join(parent, pattern));
        return STATUS_OK;
    }
    names_t members = {0};
    status_t status = object_members(&group, &members, diag);
    for (int64_t i = 0; i < members.count && status == STATUS_OK; i++) {
        const char *name = netcdf_visible_name(members.items[i]);
        if (!datasets || fnmatch(pattern, name, 0) != 0)
            name = members.items[i];
        if (fnmatch(pattern, name, 0) != 0)
            continue;
        bool matches = false;
        status = is_of_kind(&group, members.items[i], datasets, trusts_links, &matches, diag);
        if (matches)
            PUSH(*paths, object_path_join(parent, name));
    }
    names_free(&members);
    return status;
}

static status_t match(const object_t *root, const char *pattern, bool trusts_links, names_t *paths,
                      diag_t *diag)
{
    status_t status = STATUS_OK;
    names_t level = {0};
    PUSH(level, mem_string("/"));
    char *names = object_path_normalise(pattern), *rest = NULL;
    for (const char *name = strtok_r(names, "/", &rest); name && status == STATUS_OK;) {
        const char *following = strtok_r(NULL, "/", &rest);
        names_t next = {0};
        for (int64_t i = 0; i < level.count && status == STATUS_OK; i++)
            if (name_is_pattern(name))
                status = match_members(root, level.items[i], name, !following, trusts_links, &next,
                                       diag);
            else
                PUSH(next, object_path_join(level.items[i], name));
        names_free(&level);
        level = next;
        name = following;
    }
    if (status == STATUS_OK && level.count == 0)
        status = FAIL(diag, "no dataset matches; 'h5mill info' lists what a file holds");
    if (status == STATUS_OK) {
        match_put_in_order(pattern, &level);
        for (int64_t i = 0; i < level.count; i++)
            PUSH(*paths, netcdf_stored_path(root, level.items[i]));
    } else {
        diag_prefix(diag, "%s:%s: ", file_path(root->file), pattern);
    }
    names_free(&level);
    free(names);
    return status;
}

status_t match_datasets(const object_t *root, const char *pattern, names_t *paths, diag_t *diag)
{
    return match(root, pattern, false, paths, diag);
}

status_t match_future_datasets(const object_t *root, const char *pattern, names_t *paths,
                               diag_t *diag)
{
    return match(root, pattern, true, paths, diag);
}
