/* Opening a group or dataset by name. Links are followed here and not by HDF5, to learn which files
 * they lead through and to say which one dangles. */
#pragma once

#include "io/hdf5/driver.h"
#include "io/hdf5/filter_loan.h"
#include "io/posix/names.h"

typedef struct {
    hid_t id;
    file_t *file; /* that holds it */
    char *path;   /* in that file, through hard links only */
} object_t;

typedef struct {
    file_set_t *files; /* if set, gets every file on the way */
    bool absent;       /* set by a failure for want of a file or a name, as opposed to damage */
} search_t;

/* `search` may be NULL. On failure there is nothing to close. A job that follows its inputs keeps
 * trying for a moment, since a writer may be at work on a file. */
status_t object_open(const char *file, const char *path, search_t *search, object_t *object,
                     diag_t *diag);
/* For a caller that expects failures, or that polls. */
status_t object_open_once(const char *file, const char *path, search_t *search, object_t *object,
                          diag_t *diag);
/* `path` is absolute in the file of `from`, or relative to that group. */
status_t object_open_from(const object_t *from, const char *path, search_t *search,
                          object_t *object, diag_t *diag);
/* Opens again what was open before, and fails if the file has been replaced. */
status_t object_reopen(file_t *file, const char *path, object_t *object, diag_t *diag);
/* Accepts a zeroed object. */
void object_close(object_t *object);

/* Marks an object that is closed on every way out of its block. */
#define SCOPED_OBJECT __attribute__((cleanup(object_close)))

bool object_is_group(const object_t *object);
bool object_is_dataset(const object_t *object);

/* Looks where HDF5 would for a file that `parent` refers to; `variable` names the environment's
 * list of folders. `found` gets a path to free, or NULL. A place that cannot be examined fails. */
status_t object_locate_file(const file_t *parent, const char *name, const char *variable,
                            char **found, diag_t *diag);

/* Appends the names of a group's links. */
status_t object_members(const object_t *group, names_t *names, diag_t *diag);

/* What a link says. Both are NULL for a hard link, and `file` for a soft one. */
typedef struct {
    char *file, *path;
} link_t;

status_t link_read(const object_t *group, const char *name, link_t *link, diag_t *diag);
void link_free(link_t *link);

/* "/group/name"; released with free. */
char *object_path_join(const char *group, const char *name);
/* Absolute, without "." and without doubled or final slashes; released with free. */
char *object_path_normalise(const char *path);

/* Whether the root group of its file tracks the order of its links, as that of netCDF-4 does. */
bool file_tracks_order(hid_t object);
