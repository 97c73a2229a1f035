#include "io/input/writers.h"

#include <math.h>

#include "base/sync.h"
#include "io/hdf5/superblock.h"

double patience_settling_seconds(const patience_t *patience)
{
    return fmin(patience->seconds / 2, 10);
}

double file_quiet_seconds(const file_t *file)
{
    const file_identity_t identity = file_identity(file);
    return seconds_since(identity.seconds, identity.nanoseconds);
}

status_t patience_wait_out(patience_t *patience, const file_t *file, const char *sign, diag_t *diag)
{
    enum { LONGEST_WAIT = 300, OLD = 3600 };
    const double quiet = file_quiet_seconds(file);
    if (!patience->expects_writers || quiet >= OLD)
        return STATUS_OK;
    if (quiet < fmin(patience->seconds / 2, LONGEST_WAIT))
        return FAIL(diag, "%s, so it may not be finished", sign);
    if (!patience->warned_of_doubt)
        diag_warn("%s has stopped changing, and is read as finished although %s", file_path(file),
                  sign);
    patience->warned_of_doubt = true;
    return STATUS_OK;
}

/* SWMR relies on readers seeing writes in their order, which a client's cache can break. */
static status_t check_file_system(file_t *file, patience_t *patience, diag_t *diag)
{
    int descriptor = -1;
    TRY(file_acquire(file, &descriptor, diag));
    const file_system_t system = descriptor_system(descriptor);
    file_release(file);
    if (system != SYSTEM_UNKNOWN && system != SYSTEM_SMB && system != SYSTEM_NETWORK)
        return STATUS_OK;
    diag_record(diag, STATUS_FAILED,
                "%s is being written on a file system on which SWMR is not safe, such as NFS, so "
                "it is read only once it is closed",
                file_path(file));
    if (!patience->warned_of_network)
        diag_warn("%s", diag->message);
    patience->warned_of_network = true;
    return STATUS_FAILED;
}

status_t writer_check(file_t *file, patience_t *patience, bool *is_open, diag_t *diag)
{
    writer_t writer = WRITER_NONE;
    TRY(superblock_writer(file, &writer, diag));
    *is_open = patience->expects_writers && writer != WRITER_NONE;
    if (!*is_open) /* what was read of it before this must be of the closed file too */
        return patience->expects_writers ? file_check_unchanged(file, diag) : STATUS_OK;
    if (writer != WRITER_SWMR)
        return FAIL(diag,
                    "%s is open for writing without SWMR, so it is read only once it is closed",
                    file_path(file));
    return check_file_system(file, patience, diag);
}
