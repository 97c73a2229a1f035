/* A metadata cache that ranks can exchange: the matches of globs, which files exist, their
 * identities, and the bytes that were read of them. While a thread uses one, match_files,
 * path_examine, file_open and file_read ask it first, and go to the file system for what it lacks.
 * It is for one thread at a time, apart from the reads of its files. */
#pragma once

#include "io/posix/excerpts.h"
#include "io/posix/file.h"
#include "io/posix/names.h"

typedef enum { ENTRY_FILE, ENTRY_GLOB, ENTRY_ABSENT, ENTRY_KINDS } entry_kind_t;

typedef struct catalog_entry {
    char *path; /* or the glob */
    entry_kind_t kind;
    names_t names; /* a glob's matches; a file's real path, if anyone has asked for that */
    file_t *file;
    excerpts_t excerpts;
} catalog_entry_t;

typedef struct {
    LIST(catalog_entry_t *) entries;
    void *tree;   /* of the same, by path */
    int64_t room; /* the bytes left for excerpts */
    bool records; /* what it lacks is added to it */
} catalog_t;

catalog_t *catalog_create(int64_t room);
/* Its files stay usable. Accepts NULL, and clears the pointer. */
void catalog_destroy(catalog_t **catalog);

/* For the calling thread, from now on; NULL ends that. */
void catalog_use(catalog_t *catalog);
bool catalog_is_recording(void);

/* Both give NULL where the thread uses no catalog, the first also where that has no such entry, and
 * the second where it does not record. */
catalog_entry_t *catalog_find(const char *path, entry_kind_t kind);
catalog_entry_t *catalog_note(const char *path, entry_kind_t kind);
void catalog_note_read(catalog_entry_t *entry, const void *buffer, int64_t bytes, int64_t address);

/* Finds an entry, or adds an empty one. */
catalog_entry_t *catalog_enter(catalog_t *catalog, const char *path, entry_kind_t kind);

/* As realpath, of a file that is open. */
char *catalog_real_path(const char *path);
/* Whether the file has been surveyed without any need for its real path, so that it does not matter
 * whether it is a symbolic link. */
bool catalog_needs_no_real_path(const char *path);
