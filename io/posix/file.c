#include "io/posix/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/sync.h"
#include "base/watched_calls.h"
#include "io/posix/catalog.h"
#include "io/posix/cold.h"

/* Not every linux/magic.h has these. */
#define ZFS_MAGIC 0x2fc12fc1U
#define CIFS_MAGIC 0xff534d42U
#define SMB2_MAGIC 0xfe534d42U
#define CEPH_MAGIC 0x00c36400U
#define BEEGFS_MAGIC 0x19830326U
#define LUSTRE_MAGIC 0x0bd00bd0U
#define GPFS_MAGIC 0x47504653U

enum { CLOSED = -1, MOST_DESCRIPTORS = 1024 };

struct file {
    char *path;
    file_identity_t identity;
    int descriptor;
    atomic_int users; /* of the descriptor, or CLOSED */
    atomic_int references;
    catalog_entry_t *entry; /* NULL unless a catalog has it */
    file_system_t system;
    bool knows_system;
    bool checked_elsewhere; /* see file_adopt */
    atomic_bool was_opened;
};

/* The limit on descriptors is the process's, so all runs share one pool. An eviction only makes the
 * file's next reader open it again. */
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(file_t *) pool; /* the files that hold a descriptor, oldest first */

void file_pool_lock(void)
{
    pthread_mutex_lock(&pool_lock);
}

void file_pool_unlock(void)
{
    pthread_mutex_unlock(&pool_lock);
}

bool file_identity_equal(file_identity_t a, file_identity_t b)
{
    return a.device == b.device && a.inode == b.inode;
}

bool file_identity_same_version(file_identity_t a, file_identity_t b)
{
    return a.size == b.size && a.seconds == b.seconds && a.nanoseconds == b.nanoseconds;
}

file_identity_t file_identity_of(const struct stat *info)
{
    return (file_identity_t){.device = info->st_dev,
                             .inode = info->st_ino,
                             .size = info->st_size,
                             .seconds = info->st_mtim.tv_sec,
                             .nanoseconds = info->st_mtim.tv_nsec};
}

status_t path_examine(const char *path, bool *exists, file_identity_t *identity, diag_t *diag)
{
    WATCH_CALL();
    const catalog_entry_t *known = catalog_find(path, ENTRY_FILE);
    *exists = known != NULL;
    if (known && identity)
        *identity = known->file->identity;
    if (known || catalog_find(path, ENTRY_ABSENT))
        return STATUS_OK;
    struct stat info;
    *exists = stat(path, &info) == 0;
    if (!*exists && errno != ENOENT && errno != ENOTDIR)
        return FAIL_ERRNO(diag, errno, "cannot examine %s", path);
    if (*exists && identity)
        *identity = file_identity_of(&info);
    if (!*exists)
        (void)catalog_note(path, ENTRY_ABSENT);
    return STATUS_OK;
}

bool file_sets_meet(const file_set_t *a, const file_set_t *b)
{
    for (int64_t i = 0; i < a->count; i++)
        for (int64_t k = 0; k < b->count; k++)
            if (file_identity_equal(a->items[i], b->items[k]))
                return true;
    return false;
}

status_t file_set_has(const file_set_t *files, const char *path, bool *has, diag_t *diag)
{
    file_identity_t identity = {0};
    TRY(path_examine(path, has, &identity, diag));
    *has = *has && file_sets_meet(files, &(file_set_t){.items = &identity, .count = 1});
    return STATUS_OK;
}

/* MPI, CUDA and the output need descriptors too. */
static int64_t pool_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur / 4 > MOST_DESCRIPTORS)
        return MOST_DESCRIPTORS;
    return (int64_t)limit.rlim_cur / 4;
}

static bool evict_if_idle(int64_t place)
{
    file_t *file = pool.items[place];
    int idle = 0;
    if (!atomic_compare_exchange_strong(&file->users, &idle, CLOSED))
        return false;
    (void)close(file->descriptor);
    pool.count--;
    memmove(pool.items + place, pool.items + place + 1,
            (size_t)(pool.count - place) * sizeof(file_t *));
    return true;
}

/* With the pool locked. */
static status_t open_descriptor(file_t *file, bool again, diag_t *diag)
{
    WATCH_CALL();
    const int64_t limit = pool_limit();
    for (int64_t place = 0; place < pool.count && pool.count >= limit;)
        if (!evict_if_idle(place))
            place++;

    /* Opening a named pipe would otherwise wait for a writer. */
    const int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return FAIL_ERRNO(diag, errno, "cannot open %s", file->path);
    status_t status = STATUS_OK;
    struct stat info;
    if (fstat(descriptor, &info) != 0 || fcntl(descriptor, F_SETFL, 0) != 0)
        status = FAIL_ERRNO(diag, errno, "cannot examine %s", file->path);
    else if (!S_ISREG(info.st_mode))
        status = FAIL(diag, "%s is %s", file->path,
                      S_ISDIR(info.st_mode) ? "a folder, not a file" : "not a regular file");
    else if (again && info.st_ino != file->identity.inode)
        status = FAIL(diag, "%s was replaced while it was being read", file->path);
    else if (again && !file->was_opened &&
             !file_identity_same_version(file_identity_of(&info), file->identity))
        status = FAIL(diag, "%s has changed while it was being read", file->path);
    if (status != STATUS_OK) {
        (void)close(descriptor);
        return status;
    }
    if (!again)
        file->identity = file_identity_of(&info);
    file->descriptor = descriptor;
    file->was_opened = true;
    pool.items = mem_grow(pool.items, &pool.capacity, pool.count + 1, sizeof(file_t *));
    pool.items[pool.count++] = file;
    atomic_store(&file->users, 0);
    return STATUS_OK;
}

static file_t *file_create(const char *path)
{
    file_t *file = NEW(file_t, 1);
    file->path = mem_string(path);
    atomic_init(&file->users, CLOSED);
    atomic_init(&file->references, 1);
    return file;
}

status_t file_open(const char *path, file_t **file, diag_t *diag)
{
    const catalog_entry_t *known = catalog_find(path, ENTRY_FILE);
    *file = known ? file_share(known->file) : file_create(path);
    if (known)
        return STATUS_OK;
    pthread_mutex_lock(&pool_lock);
    const status_t status = open_descriptor(*file, false, diag);
    catalog_entry_t *entry = status == STATUS_OK ? catalog_note(path, ENTRY_FILE) : NULL;
    if (entry) {
        entry->file = file_share(*file);
        (*file)->entry = entry;
        /* Now, since the descriptor may be evicted before anyone asks. */
        (*file)->system = descriptor_system((*file)->descriptor);
        (*file)->knows_system = true;
    }
    pthread_mutex_unlock(&pool_lock);
    if (status != STATUS_OK)
        file_close(file);
    return status;
}

file_t *file_adopt(const char *path, file_identity_t identity, file_system_t system,
                   bool checked_elsewhere)
{
    file_t *file = file_create(path);
    file->identity = identity;
    file->system = system;
    file->knows_system = true;
    file->checked_elsewhere = checked_elsewhere;
    return file;
}

void file_attach(file_t *file, catalog_entry_t *entry)
{
    file->entry = entry;
}

file_t *file_share(file_t *file)
{
    atomic_fetch_add(&file->references, 1);
    return file;
}

void file_close(file_t **file)
{
    file_t *closing = *file;
    *file = NULL;
    if (!closing || atomic_fetch_sub(&closing->references, 1) > 1)
        return;
    pthread_mutex_lock(&pool_lock);
    for (int64_t place = pool.count - 1; place >= 0; place--)
        if (pool.items[place] == closing) {
            atomic_store(&closing->users, 0);
            evict_if_idle(place);
            break;
        }
    if (pool.count == 0) {
        free(pool.items);
        memset(&pool, 0, sizeof pool);
    }
    pthread_mutex_unlock(&pool_lock);
    free(closing->path);
    free(closing);
}

const char *file_path(const file_t *file)
{
    return file->path;
}

file_identity_t file_identity(const file_t *file)
{
    return file->identity;
}

int64_t file_size(const file_t *file)
{
    return file->identity.size;
}

file_system_t file_system(const file_t *file)
{
    return file->system;
}

status_t file_is_local(file_t *file, bool *is_local, diag_t *diag)
{
    *is_local = file->system >= SYSTEM_EXT4;
    if (file->knows_system)
        return STATUS_OK;
    int descriptor = -1;
    TRY(file_acquire(file, &descriptor, diag));
    *is_local = descriptor_is_local(descriptor);
    file_release(file);
    return STATUS_OK;
}

status_t file_check_unchanged(const file_t *file, diag_t *diag)
{
    if (file->checked_elsewhere && !file->was_opened)
        return STATUS_OK;
    const file_identity_t then = file->identity;
    file_identity_t now;
    bool exists = false;
    TRY(path_examine(file->path, &exists, &now, diag));
    if (exists && file_identity_equal(now, then) && !file_identity_same_version(now, then))
        return FAIL(diag, "%s has changed while it was being read", file->path);
    return STATUS_OK;
}

status_t file_acquire(file_t *file, int *descriptor, diag_t *diag)
{
    int users = atomic_load(&file->users);
    while (users != CLOSED)
        if (atomic_compare_exchange_weak(&file->users, &users, users + 1)) {
            *descriptor = file->descriptor;
            return STATUS_OK;
        }
    pthread_mutex_lock(&pool_lock);
    const status_t status =
        atomic_load(&file->users) == CLOSED ? open_descriptor(file, true, diag) : STATUS_OK;
    if (status == STATUS_OK) {
        atomic_fetch_add(&file->users, 1);
        *descriptor = file->descriptor;
    }
    pthread_mutex_unlock(&pool_lock);
    return status;
}

void file_release(file_t *file)
{
    atomic_fetch_sub(&file->users, 1);
}

status_t file_read(file_t *file, void *buffer, int64_t bytes, int64_t address, diag_t *diag)
{
    if (file->entry && excerpts_read(&file->entry->excerpts, buffer, bytes, address))
        return STATUS_OK;
    int descriptor = -1;
    TRY(file_acquire(file, &descriptor, diag));
    cold_prefetch(descriptor, bytes, address);
    const status_t status = descriptor_read(descriptor, buffer, bytes, address, diag);
    cold_observe(bytes);
    file_release(file);
    if (file->entry && status == STATUS_OK)
        catalog_note_read(file->entry, buffer, bytes, address);
    return status;
}

bool file_read_at_once(file_t *file, void *buffer, int64_t bytes, int64_t address)
{
    int descriptor = -1;
    /* A miss would start the kernel's own read-ahead, in small pages. */
    if (cold_reads_expected() || file_acquire(file, &descriptor, &(diag_t){0}) != STATUS_OK)
        return false;
    const ssize_t got =
        preadv2(descriptor, &(struct iovec){.iov_base = buffer, .iov_len = (size_t)bytes}, 1,
                address, RWF_NOWAIT);
    file_release(file);
    cold_observe(max64(got, 0));
    return got == bytes;
}

status_t descriptor_read(int descriptor, void *buffer, int64_t bytes, int64_t address, diag_t *diag)
{
    WATCH_CALL();
    for (int64_t done = 0; done < bytes;) {
        const ssize_t got =
            pread(descriptor, (char *)buffer + done, (size_t)(bytes - done), address + done);
        if (got == 0)
            return FAIL(diag, "the file is truncated: it ends before byte %" PRId64,
                        address + bytes);
        if (got < 0 && errno != EINTR)
            return FAIL_ERRNO(diag, errno, "cannot read at byte %" PRId64, address + done);
        done += max64(got, 0);
    }
    return STATUS_OK;
}

status_t descriptor_write(int descriptor, const void *buffer, int64_t bytes, int64_t address,
                          diag_t *diag)
{
    for (int64_t done = 0; done < bytes;) {
        const ssize_t put =
            pwrite(descriptor, (const char *)buffer + done, (size_t)(bytes - done), address + done);
        if (put == 0 || (put < 0 && errno != EINTR))
            return FAIL_ERRNO(diag, put == 0 ? ENOSPC : errno, "cannot write at byte %" PRId64,
                              address + done);
        done += max64(put, 0);
    }
    return STATUS_OK;
}

status_t descriptor_flush(int descriptor, bool sync, const char *name, diag_t *diag)
{
    /* EINVAL: the file system has no such thing as a sync. */
    if (sync && fsync(descriptor) != 0 && errno != EINVAL)
        return FAIL_ERRNO(diag, errno, "cannot write %s to the disk", name);
    /* Network file systems send their data, and report its errors, on each close. */
    const int duplicate = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (duplicate < 0 || close(duplicate) != 0)
        return FAIL_ERRNO(diag, errno, "cannot write %s", name);
    return STATUS_OK;
}

file_system_t descriptor_system(int descriptor)
{
    struct statfs info;
    if (fstatfs(descriptor, &info) != 0)
        return SYSTEM_UNKNOWN;
    switch ((uint32_t)info.f_type) {
    case EXT4_SUPER_MAGIC:
        return SYSTEM_EXT4;
    case XFS_SUPER_MAGIC:
        return SYSTEM_XFS;
    case TMPFS_MAGIC:
        return SYSTEM_TMPFS;
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case RAMFS_MAGIC:
    case ZFS_MAGIC:
        return SYSTEM_OTHER_LOCAL;
    case CIFS_MAGIC:
    case SMB2_MAGIC:
        return SYSTEM_SMB;
    case NFS_SUPER_MAGIC:
    case CEPH_MAGIC:
    case BEEGFS_MAGIC:
        return SYSTEM_NETWORK;
    case LUSTRE_MAGIC:
    case GPFS_MAGIC:
        return SYSTEM_PARALLEL;
    default:
        return SYSTEM_UNKNOWN;
    }
}

bool descriptor_is_local(int descriptor)
{
    return descriptor_system(descriptor) >= SYSTEM_EXT4;
}

void descriptor_drop_remote_cache(int descriptor)
{
    if (!descriptor_is_local(descriptor))
        (void)posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED); /* fails only for a pipe */
}

int descriptor_lock(int descriptor, int operation, double seconds)
{
    const double begin = clock_seconds();
    int error = 0;
    if (descriptor_system(descriptor) == SYSTEM_SMB)
        return ENOLCK;
    do
        error = flock(descriptor, operation | LOCK_NB) == 0 ? 0 : errno;
    while (error == EWOULDBLOCK && nap_within(begin, seconds));
    return error;
}

status_t path_bytes(const char *path, int64_t *bytes, diag_t *diag)
{
    struct stat info = {.st_size = -1};
    if (stat(path, &info) != 0 && errno != ENOENT)
        return FAIL_ERRNO(diag, errno, "cannot examine %s", path);
    *bytes = info.st_size;
    return STATUS_OK;
}

status_t path_age(const char *path, double *seconds, diag_t *diag)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return FAIL_ERRNO(diag, errno, "cannot examine %s", path);
    *seconds = seconds_since(info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
    return STATUS_OK;
}

void path_remove(const char *path)
{
    if (unlink(path) != 0 && errno != ENOENT)
        diag_warn("cannot remove %s, which is no longer needed: %s", path, strerror(errno));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(const char *path)
{
    const int length = (int)(path_name(path) - path);
    if (length == 0)
        return mem_string(".");
    return length == 1 ? mem_string("/") : mem_format("%.*s", length - 1, path);
}

char *path_beside(const char *path, const char *name)
{
    return mem_format("%.*s%s", (int)(path_name(path) - path), path, name);
}

char *path_place(const char *path)
{
    char *folder = path_folder(path), *resolved = realpath(folder, NULL);
    char *place = mem_format("%s/%s", resolved ? resolved : folder, path_name(path));
    free(resolved);
    free(folder);
    return place;
}
