#include "io/hdf5/object.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "base/sync.h"
#include "io/hdf5/opened_files.h"
#include "io/hdf5/superblock.h"
#include "io/posix/catalog.h"

enum { MOST_LINKS = 16 }; /* as in HDF5 */
enum { RETRY_SECONDS = 2 };

void object_close(object_t *object)
{
    hdf5_release(&object->id);
    file_close(&object->file);
    free(object->path);
    *object = (object_t){0};
}

bool object_is_group(const object_t *object)
{
    return H5Iget_type(object->id) == H5I_GROUP;
}

bool object_is_dataset(const object_t *object)
{
    return H5Iget_type(object->id) == H5I_DATASET;
}

char *object_path_join(const char *group, const char *name)
{
    return mem_format("%s/%s", strcmp(group, "/") == 0 ? "" : group, name);
}

char *object_path_normalise(const char *path)
{
    text_t text = {0};
    for (const char *at = path; *at; at += strspn(at, "/")) {
        const size_t length = strcspn(at, "/");
        if (length > 1 || (length == 1 && *at != '.'))
            text_add(&text, "/%.*s", (int)length, at);
        at += length;
    }
    return text.chars ? text.chars : mem_string("/");
}

static herr_t collect_name(hid_t group, const char *name, const H5L_info_t *info, void *context)
{
    (void)group;
    (void)info;
    names_t *names = context;
    PUSH(*names, mem_string(name));
    return 0;
}

status_t object_members(const object_t *group, names_t *names, diag_t *diag)
{
    TRY_H5(H5Literate(group->id, H5_INDEX_NAME, H5_ITER_INC, NULL, collect_name, names),
           "cannot list %s:%s", file_path(group->file), group->path);
    return STATUS_OK;
}

status_t link_read(const object_t *group, const char *name, link_t *link, diag_t *diag)
{
    *link = (link_t){0};
    H5L_info_t info;
    TRY_H5(H5Lget_info(group->id, name, &info, H5P_DEFAULT), "cannot read the link '%s'", name);
    if (info.type == H5L_TYPE_HARD)
        return STATUS_OK;
    if (info.type != H5L_TYPE_SOFT && info.type != H5L_TYPE_EXTERNAL)
        return FAIL(diag, "the link '%s' is of a user-defined kind", name);
    char *value = NEW(char, (int64_t)info.u.val_size + 1);
    const char *file = NULL, *path = value;
    status_t status = STATUS_OK;
    if (H5Lget_val(group->id, name, value, info.u.val_size, H5P_DEFAULT) < 0 ||
        (info.type == H5L_TYPE_EXTERNAL &&
         H5Lunpack_elink_val(value, info.u.val_size, NULL, &file, &path) < 0))
        status = FAIL_H5(diag, "cannot read the link '%s'", name);
    else
        *link = (link_t){.file = file ? mem_string(file) : NULL, .path = mem_string(path)};
    free(value);
    return status;
}

void link_free(link_t *link)
{
    free(link->file);
    free(link->path);
    *link = (link_t){0};
}

static void add_listed_folders(const char *folders, const char *parent, const char *name,
                               names_t *places)
{
    static const char origin[] = "${ORIGIN}";
    char *home = path_folder(parent);
    for (const char *at = folders; *at; at += strspn(at, ":")) {
        const bool from_home = strncmp(at, origin, strlen(origin)) == 0;
        at += from_home ? strlen(origin) : 0;
        const size_t length = strcspn(at, ":");
        PUSH(*places, mem_format("%s%.*s/%s", from_home ? home : "", (int)length, at, name));
        at += length;
    }
    free(home);
}

/* Takes the first of the places that exists. */
static status_t find_first(const names_t *places, char **found, diag_t *diag)
{
    for (int64_t i = 0; i < places->count && !*found; i++) {
        bool exists = false;
        TRY(path_examine(places->items[i], &exists, NULL, diag));
        if (exists)
            *found = mem_string(places->items[i]);
    }
    return STATUS_OK;
}

status_t object_locate_file(const file_t *parent, const char *name, const char *variable,
                            char **found, diag_t *diag)
{
    *found = NULL;
    /* The writer's own folder is often closed to others, who have a copy in one of the later
     * places. So a failure here counts only if nothing is found. */
    diag_t cause = {0};
    if (name[0] == '/') {
        (void)find_first(&(names_t){.items = (char **)&name, .count = 1}, found, &cause);
        name = path_name(name);
    }
    names_t places = {0};
    const char *folders = getenv(variable);
    if (folders)
        add_listed_folders(folders, file_path(parent), name, &places);
    PUSH(places, path_beside(file_path(parent), name));
    PUSH(places, mem_string(name));
    status_t status = find_first(&places, found, diag);
    names_free(&places);
    if (status != STATUS_OK || *found)
        return status;

    char *real = catalog_real_path(file_path(parent));
    if (!real)
        return FAIL_ERRNO(diag, errno, "cannot examine %s", file_path(parent));
    PUSH(places, path_beside(real, name));
    free(real);
    status = find_first(&places, found, diag);
    names_free(&places);
    if (status == STATUS_OK && !*found && cause.status != STATUS_OK)
        return FAIL(diag, "%s", cause.message);
    return status;
}

status_t object_reopen(file_t *file, const char *path, object_t *object, diag_t *diag)
{
    *object = (object_t){0};
    SCOPED hid_t handle = H5I_INVALID_HID;
    TRY(driver_open(file, &handle, diag));
    const hid_t id = H5Oopen(handle, path, H5P_DEFAULT);
    TRY_H5(id, "cannot open %s:%s", file_path(file), path);
    *object = (object_t){.id = id, .file = file_share(file), .path = mem_string(path)};
    return STATUS_OK;
}

static status_t open_root(const char *path, search_t *search, object_t *root, diag_t *diag)
{
    file_t *file = NULL;
    TRY(opened_files_open(path, &file, diag));
    if (search->files)
        PUSH(*search->files, file_identity(file));
    const status_t status = object_reopen(file, "/", root, diag);
    file_close(&file);
    return status;
}

static status_t fail_absent_member(const object_t *group, const char *name, diag_t *diag)
{
    names_t members = {0};
    diag_t ignored = {0};
    suggestion_t suggestion = {.word = name};
    if (object_members(group, &members, &ignored) == STATUS_OK)
        for (int64_t i = 0; i < members.count; i++)
            suggestion_offer(&suggestion, members.items[i]);
    const short_string_t hint = suggestion_format(&suggestion);
    names_free(&members);
    return FAIL(diag, "no such dataset: the group %s has no '%s'%s", group->path, name,
                hint.chars[0] ? hint.chars : "; 'h5mill info' lists what a file holds");
}

static status_t walk(const object_t *from, const char *path, int links, search_t *search,
                     object_t *object, diag_t *diag);

static status_t follow(const object_t *group, const link_t *link, int links, search_t *search,
                       object_t *object, diag_t *diag)
{
    if (!link->file)
        return walk(group, link->path, links, search, object, diag);
    char *located = NULL;
    TRY(object_locate_file(group->file, link->file, "HDF5_EXT_PREFIX", &located, diag));
    if (!located) {
        search->absent = true;
        return FAIL(diag, "that file is missing");
    }
    SCOPED_OBJECT object_t root = {0};
    const status_t status = open_root(located, search, &root, diag);
    free(located);
    return status == STATUS_OK ? walk(&root, link->path, links, search, object, diag) : status;
}

static status_t open_member(const object_t *group, const char *name, int links, search_t *search,
                            object_t *object, diag_t *diag)
{
    const htri_t exists = object_is_group(group) ? H5Lexists(group->id, name, H5P_DEFAULT) : 0;
    TRY_H5(exists, "cannot search the group %s", group->path);
    if (!exists) {
        search->absent = true;
        if (!object_is_group(group))
            return FAIL(diag, "%s is not a group", group->path);
        return fail_absent_member(group, name, diag);
    }
    link_t link;
    TRY(link_read(group, name, &link, diag));
    if (!link.path) {
        const hid_t id = H5Oopen(group->id, name, H5P_DEFAULT);
        TRY_H5(id, "cannot open '%s'", name);
        *object = (object_t){
            .id = id, .file = file_share(group->file), .path = object_path_join(group->path, name)};
        return STATUS_OK;
    }
    status_t status = STATUS_OK;
    if (links < MOST_LINKS)
        status = follow(group, &link, links + 1, search, object, diag);
    else
        status = FAIL(diag, "the links form a loop");
    if (status != STATUS_OK && links < 2)
        diag_prefix(diag, "'%s' is a link to %s%s%s: ", name, link.file ? link.file : "",
                    link.file ? ":" : "", link.path);
    link_free(&link);
    return status;
}

static status_t walk(const object_t *from, const char *path, int links, search_t *search,
                     object_t *object, diag_t *diag)
{
    const bool absolute = path[0] == '/';
    const hid_t start = H5Oopen(from->id, absolute ? "/" : ".", H5P_DEFAULT);
    TRY_H5(start, "cannot open a group of %s", file_path(from->file));
    *object = (object_t){.id = start,
                         .file = file_share(from->file),
                         .path = mem_string(absolute ? "/" : from->path)};

    status_t status = STATUS_OK;
    char *names = object_path_normalise(path), *rest = NULL;
    for (const char *name = strtok_r(names, "/", &rest); name && status == STATUS_OK;
         name = strtok_r(NULL, "/", &rest)) {
        SCOPED_OBJECT object_t group = *object;
        *object = (object_t){0};
        status = open_member(&group, name, links, search, object, diag);
    }
    free(names);
    return status;
}

status_t object_open_from(const object_t *from, const char *path, search_t *search,
                          object_t *object, diag_t *diag)
{
    search_t unwatched = {0};
    *object = (object_t){0};
    return walk(from, path, 0, search ? search : &unwatched, object, diag);
}

status_t object_open_once(const char *file, const char *path, search_t *search, object_t *object,
                          diag_t *diag)
{
    search_t unwatched = {0};
    SCOPED_OBJECT object_t root = {0};
    *object = (object_t){0};
    search = search ? search : &unwatched;
    search->absent = false;
    TRY(open_root(file, search, &root, diag));
    const status_t status = object_open_from(&root, path, search, object, diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "%s:%s: ", file, path);
    return status;
}

/* HDF5 takes a file's size and then reads its superblock, so it calls the file truncated if a
 * writer has added to it and closed it in between. A writer without SWMR also leaves the metadata
 * inconsistent during each flush. */
status_t object_open(const char *file, const char *path, search_t *search, object_t *object,
                     diag_t *diag)
{
    const double begin = clock_seconds();
    while (superblock_expects_writers()) {
        if (object_open_once(file, path, search, object, &(diag_t){0}) == STATUS_OK)
            return STATUS_OK;
        if (!nap_within(begin, RETRY_SECONDS))
            break;
    }
    return object_open_once(file, path, search, object, diag);
}

bool file_tracks_order(hid_t object)
{
    SCOPED const hid_t root = H5Gopen2(object, "/", H5P_DEFAULT);
    SCOPED const hid_t creation = H5Gget_create_plist(root);
    unsigned order = 0;
    return H5Pget_link_creation_order(creation, &order) >= 0 && order != 0;
}
