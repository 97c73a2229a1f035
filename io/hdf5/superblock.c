#include "io/hdf5/superblock.h"

#include <stdlib.h>
#include <string.h>

#include "io/hdf5/hdf5_lock.h"

/* From the HDF5 file format specification. */
static const char signature[] = "\211HDF\r\n\032\n";
enum { HEAD_BYTES = 24, VERSION_AT = 8, FLAGS_AT = 11, FLAGS_BEFORE_VERSION_2_AT = 20 };
enum { FLAG_WRITING = 1, FLAG_CONSISTENT = 2, FLAG_SWMR = 4 };

static status_t read_head(file_t *file, int64_t address, uint8_t head[HEAD_BYTES], diag_t *diag)
{
    memset(head, 0, HEAD_BYTES);
    const status_t status =
        file_read(file, head, min64(HEAD_BYTES, file_size(file) - address), address, diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "cannot open %s: ", file_path(file));
    return status;
}

static status_t fail_as_other_format(file_t *file, diag_t *diag)
{
    static const struct {
        const char *start, *what;
    } formats[] = {
        {"CDF", "netCDF-3; 'nccopy -k nc4' converts it"},
        {"MATLAB 5.0", "an older MAT-file; save it with -v7.3"},
        {"\016\003\023\001", "HDF4; 'h4toh5' converts it"},
    };
    uint8_t head[HEAD_BYTES];
    TRY(read_head(file, 0, head, diag));
    for (int64_t i = 0; i < COUNT_OF(formats); i++)
        if (memcmp(head, formats[i].start, strlen(formats[i].start)) == 0)
            return FAIL(diag, "%s is not an HDF5 file but %s", file_path(file), formats[i].what);
    return FAIL(diag, "%s is not an HDF5 file%s", file_path(file),
                file_size(file) ? "" : ": it is empty");
}

typedef struct {
    const diag_sink_t *sink; /* runs that share the process are each warned */
    file_identity_t file;
    bool is_expected; /* stands for all files */
} warning_t;

static LIST(warning_t) warned; /* under the HDF5 lock */

void superblock_forget_warnings(void)
{
    hdf5_lock();
    int64_t kept = 0;
    for (int64_t i = 0; i < warned.count; i++)
        if (warned.items[i].sink != diag_sink())
            warned.items[kept++] = warned.items[i];
    warned.count = kept;
    if (kept == 0) {
        free(warned.items);
        memset(&warned, 0, sizeof warned);
    }
    hdf5_unlock();
}

void superblock_expect_writers(void)
{
    hdf5_lock();
    PUSH(warned, (warning_t){.sink = diag_sink(), .is_expected = true});
    hdf5_unlock();
}

bool superblock_expects_writers(void)
{
    for (int64_t i = 0; i < warned.count; i++)
        if (warned.items[i].sink == diag_run_sink() && warned.items[i].is_expected)
            return true;
    return false;
}

status_t superblock_refuse_expected_writer(file_t *file, diag_t *diag)
{
    writer_t writer = WRITER_NONE;
    if (superblock_expects_writers())
        TRY(superblock_writer(file, &writer, diag));
    if (writer != WRITER_NONE)
        return REFUSE(diag, "it is still being written, and coordinates cannot be followed");
    return STATUS_OK;
}

static void warn_of_writer(const file_t *file)
{
    const warning_t warning = {.sink = diag_sink(), .file = file_identity(file)};
    for (int64_t i = 0; i < warned.count; i++)
        if (warned.items[i].sink == warning.sink &&
            file_identity_equal(warned.items[i].file, warning.file))
            return;
    PUSH(warned, warning);
    diag_warn("%s is still open for writing, or its writer died, so its data may be incomplete",
              file_path(file));
}

status_t superblock_writer(file_t *file, writer_t *writer, diag_t *diag)
{
    /* It lies at 0, or behind a user block of 512 bytes times a power of two. */
    for (int64_t address = 0; address < file_size(file); address = max64(512, 2 * address)) {
        uint8_t head[HEAD_BYTES];
        TRY(read_head(file, address, head, diag));
        if (memcmp(head, signature, strlen(signature)) != 0)
            continue;
        const int flags = head[head[VERSION_AT] >= 2 ? FLAGS_AT : FLAGS_BEFORE_VERSION_2_AT];
        /* Old releases left both of the first two flags set in the files that they closed. */
        const bool is_open = flags & (FLAG_WRITING | FLAG_SWMR) && !(flags & FLAG_CONSISTENT);
        *writer = is_open ? WRITER_PLAIN : WRITER_NONE;
        if (head[VERSION_AT] >= 3 && flags & FLAG_SWMR)
            *writer = WRITER_SWMR;
        return STATUS_OK;
    }
    return fail_as_other_format(file, diag);
}

status_t superblock_check(file_t *file, writer_t *writer, diag_t *diag)
{
    TRY(superblock_writer(file, writer, diag));
    if (*writer != WRITER_NONE && !superblock_expects_writers())
        warn_of_writer(file);
    return STATUS_OK;
}
