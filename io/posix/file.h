/* Input files, any number of them over a bounded number of descriptors, and whole transfers. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/mem.h"

typedef struct {
    dev_t device;
    ino_t inode;
    int64_t size, seconds, nanoseconds; /* as of then, with the last change; no part of equality */
} file_identity_t;

typedef LIST(file_identity_t) file_set_t;

struct stat;
file_identity_t file_identity_of(const struct stat *info);
bool file_identity_equal(file_identity_t a, file_identity_t b);
/* Whether they have the same size and time. */
bool file_identity_same_version(file_identity_t a, file_identity_t b);
/* Whether `path` is, under any name, one of the files. */
status_t file_set_has(const file_set_t *files, const char *path, bool *has, diag_t *diag);
bool file_sets_meet(const file_set_t *a, const file_set_t *b);
/* Only ENOENT and ENOTDIR mean that nothing has that name; any other error of stat is a failure.
 * `identity` may be NULL. */
status_t path_examine(const char *path, bool *exists, file_identity_t *identity, diag_t *diag);

typedef enum {
    SYSTEM_UNKNOWN, /* so other hosts may cache its files too */
    SYSTEM_SMB,
    SYSTEM_NETWORK,  /* NFS, CephFS or BeeGFS */
    SYSTEM_PARALLEL, /* Lustre or GPFS, which keep their clients' caches coherent */
    SYSTEM_EXT4,     /* this one and those below are local */
    SYSTEM_XFS,
    SYSTEM_TMPFS,
    SYSTEM_OTHER_LOCAL,
} file_system_t;

/* Shared by counting references. Safe in any number of threads. */
typedef struct file file_t;

/* Only a regular file opens. */
status_t file_open(const char *path, file_t **file, diag_t *diag);
/* A file that another rank has examined. It is opened by the first read that needs it, which fails
 * unless it still has this identity. With `checked_elsewhere`, file_check_unchanged skips it until
 * then. */
file_t *file_adopt(const char *path, file_identity_t identity, file_system_t system,
                   bool checked_elsewhere);
/* Its reads go to this entry of a catalog first; NULL ends that. Not while it is being read. */
struct catalog_entry;
void file_attach(file_t *file, struct catalog_entry *entry);
file_t *file_share(file_t *file);
/* Accepts NULL, and clears the pointer. */
void file_close(file_t **file);

const char *file_path(const file_t *file);
file_identity_t file_identity(const file_t *file);
int64_t file_size(const file_t *file); /* when it was opened */
/* Of one that a catalog has, or that was adopted. */
file_system_t file_system(const file_t *file);
/* As descriptor_is_local. */
status_t file_is_local(file_t *file, bool *is_local, diag_t *diag);

/* Fails if it has been written to since. One that was removed or replaced still reads as it was. */
status_t file_check_unchanged(const file_t *file, diag_t *diag);

/* The descriptor stays open until file_release. Takes no lock unless it has to be opened again. */
status_t file_acquire(file_t *file, int *descriptor, diag_t *diag);
void file_release(file_t *file);

/* For the handlers of fork, so that a child does not inherit the lock from another thread. */
void file_pool_lock(void);
void file_pool_unlock(void);

/* False, whatever the cause, unless it gets all the bytes without waiting for a disk. */
bool file_read_at_once(file_t *file, void *buffer, int64_t bytes, int64_t address);

/* These three leave it to the caller to name the file. To meet its end is a failure. */
status_t file_read(file_t *file, void *buffer, int64_t bytes, int64_t address, diag_t *diag);
status_t descriptor_read(int descriptor, void *buffer, int64_t bytes, int64_t address,
                         diag_t *diag);
status_t descriptor_write(int descriptor, const void *buffer, int64_t bytes, int64_t address,
                          diag_t *diag);

/* Makes what was written durable or, without `sync`, at least visible to other hosts. */
status_t descriptor_flush(int descriptor, bool sync, const char *name, diag_t *diag);

/* Takes an flock, waiting at most `seconds`. Returns 0 or an error number: ENOLCK on SMB, where
 * the lock would be mandatory, and fail the reads and writes of every other descriptor. */
int descriptor_lock(int descriptor, int operation, double seconds);

/* Sets `bytes` to -1 where nothing has that name. */
status_t path_bytes(const char *path, int64_t *bytes, diag_t *diag);

/* The seconds since it was last written to or renamed. */
status_t path_age(const char *path, double *seconds, diag_t *diag);

/* For a file that is no longer needed, so that a failure is only worth a warning. */
void path_remove(const char *path);

/* What follows the last slash. */
const char *path_name(const char *path);
/* What precedes it, or "."; released with free. */
char *path_folder(const char *path);
/* `name` in the folder of `path`; released with free. */
char *path_beside(const char *path, const char *name);

/* One spelling for a name in a folder, whether or not the file exists. Free the result. */
char *path_place(const char *path);

file_system_t descriptor_system(int descriptor);
/* Whether it is known to lie on this host's own disk or memory. */
bool descriptor_is_local(int descriptor);

/* After reading what other hosts wrote. A client of NFS may write back all of a cached page or
 * large folio for one changed byte, so it must not keep pages that other hosts will change. */
void descriptor_drop_remote_cache(int descriptor);
