#include "io/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/file.h"
#include "io/output_file.h"

/* NFS and Lustre lack the flag, and some file systems lack hard links as well. */
int rename_without_replacing(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EEXIST && link(from, to) == 0) {
        (void)unlink(from);
        return 0;
    }
    struct stat facts;
    if (errno == EEXIST || lstat(to, &facts) == 0) {
        errno = EEXIST;
        return -1;
    }
    return rename(from, to);
}

static status_t fill(int descriptor, const char *path, const void *bytes, int64_t count,
                     diag_t *diag)
{
    if (descriptor_write(descriptor, bytes, count, 0, diag) == STATUS_OK)
        return descriptor_flush(descriptor, true, path, diag);
    diag_prefix(diag, "%s: ", path);
    return STATUS_FAILED;
}

status_t publish_bytes(const char *path, const void *bytes, int64_t count, bool overwrite,
                       diag_t *diag)
{
    char token[OUTPUT_TOKEN_BYTES];
    TRY(output_draw_token(token, diag));
    char *temporary = output_hidden_path(path, label_format("%s.partial", token).chars);
    const int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    status_t status = STATUS_OK;
    if (descriptor < 0)
        status = FAIL_ERRNO(diag, errno, "cannot create a temporary file beside %s", path);
    else
        status = fill(descriptor, path, bytes, count, diag);
    if (status == STATUS_OK &&
        (overwrite ? rename : rename_without_replacing)(temporary, path) != 0)
        status = FAIL_ERRNO(diag, errno, "cannot give %s its name", path);
    if (descriptor >= 0) {
        /* descriptor_flush has reported all that a close could. */
        (void)close(descriptor);
        if (status != STATUS_OK)
            (void)unlink(temporary);
    }
    free(temporary);
    return status;
}
