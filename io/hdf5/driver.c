#include "io/hdf5/driver.h"

#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/hdf5/opened_files.h"
#include "io/hdf5/superblock.h"
#include "io/posix/catalog.h"

/* HDF5 would otherwise wait for over a minute at a checksum that a dead writer left wrong. */
enum { SWMR_READ_ATTEMPTS = 20 };

/* For virtual datasets that HDF5 reads itself, in windows that cut across chunks. */
enum { CHUNK_CACHE_SLOTS = 4099, CHUNK_CACHE_BYTES = 64 << 20 };

typedef struct {
    H5FD_t base;
    file_t *input;  /* NULL in a file being written */
    int descriptor; /* of a file being written, or of an input whose handle HDF5 asked for */
    file_identity_t identity;
    haddr_t allocated, end;
    bool failed; /* a write has */
} driver_file_t;

/* HDF5 passes no context to a driver, so its calls and ours meet here, under the HDF5 lock. */
static struct {
    file_t *offered;
    driver_file_t *created;
    bool write_failed;
    int64_t next_address;
    int64_t token_address, token_bytes;
} exchange = {.next_address = NO_ADDRESS};

/* A transfer to or from this buffer is recorded instead of done. */
static char token[1];

static bool open_input(driver_file_t *file, const char *name)
{
    if (exchange.offered && strcmp(name, file_path(exchange.offered)) == 0) {
        file->input = file_share(exchange.offered);
    } else {
        /* HDF5 looks for the sources of a virtual dataset in several places: absence is no trouble.
         * Nor is an absolute name that cannot be examined, which object_locate_file judges. */
        bool exists = false;
        diag_t *trouble = name[0] == '/' ? &(diag_t){0} : hdf5_trouble();
        if (path_examine(name, &exists, NULL, trouble) != STATUS_OK || !exists ||
            opened_files_open(name, &file->input, hdf5_trouble()) != STATUS_OK)
            return false;
    }
    file->identity = file_identity(file->input);
    file->end = (haddr_t)file_size(file->input);
    return true;
}

/* The file is never truncated, and passes for empty. */
static bool open_output(driver_file_t *file, const char *name)
{
    file->descriptor = open(name, O_RDWR | O_CLOEXEC);
    bool exists = false;
    if (file->descriptor < 0 ||
        path_examine(name, &exists, &file->identity, hdf5_trouble()) != STATUS_OK || !exists) {
        diag_record_errno(hdf5_trouble(), errno, "cannot open %s", name);
        if (file->descriptor >= 0)
            (void)close(file->descriptor);
        return false;
    }
    exchange.created = file;
    return true;
}

static H5FD_t *on_open(const char *name, unsigned flags, hid_t access, haddr_t limit)
{
    (void)access;
    (void)limit;
    driver_file_t *file = NEW(driver_file_t, 1);
    file->descriptor = -1;
    if (flags & H5F_ACC_RDWR ? open_output(file, name) : open_input(file, name))
        return &file->base;
    free(file);
    return NULL;
}

static herr_t on_close(H5FD_t *base)
{
    driver_file_t *file = (driver_file_t *)base;
    if (file->input && file->descriptor >= 0)
        file_release(file->input);
    if (!file->input && close(file->descriptor) != 0) {
        diag_record_errno(hdf5_trouble(), errno, "cannot close the file");
        file->failed = true;
    }
    exchange.write_failed |= file->failed;
    file_close(&file->input);
    free(file);
    return 0;
}

/* HDF5 gives equal files one cache, so a file that has changed must not equal its former self. */
static int on_compare(const H5FD_t *first, const H5FD_t *second)
{
    const file_identity_t a = ((const driver_file_t *)first)->identity;
    const file_identity_t b = ((const driver_file_t *)second)->identity;
    return memcmp(&a, &b, sizeof a);
}

/* No aggregation or sieving, so that requests arrive as they were made. The handle lets HDF5 look
 * for a virtual dataset's sources beside the target of a symbolic link, as its own driver does.
 * That costs an lstat at each opening. */
static herr_t on_query(const H5FD_t *base, unsigned long *features)
{
    const driver_file_t *file = (const driver_file_t *)base;
    *features = H5FD_FEAT_SUPPORTS_SWMR_IO;
    if (!file || !file->input || !catalog_needs_no_real_path(file_path(file->input)))
        *features |= H5FD_FEAT_POSIX_COMPAT_HANDLE;
    return 0;
}

static herr_t on_get_handle(H5FD_t *base, hid_t access, void **handle)
{
    (void)access;
    driver_file_t *file = (driver_file_t *)base;
    *handle = &file->descriptor;
    if (file->descriptor >= 0)
        return 0;
    return file_acquire(file->input, &file->descriptor, hdf5_trouble()) == STATUS_OK ? 0 : -1;
}

static haddr_t on_allocate(H5FD_t *base, H5FD_mem_t type, hid_t transfer, hsize_t bytes)
{
    (void)transfer;
    driver_file_t *file = (driver_file_t *)base;
    if (type == H5FD_MEM_DRAW && exchange.next_address != NO_ADDRESS) {
        const haddr_t address = (haddr_t)exchange.next_address;
        exchange.next_address = NO_ADDRESS;
        return address;
    }
    file->allocated += bytes;
    return file->allocated - bytes;
}

static haddr_t on_get_allocated(const H5FD_t *base, H5FD_mem_t type)
{
    (void)type;
    return ((const driver_file_t *)base)->allocated;
}

static herr_t on_set_allocated(H5FD_t *base, H5FD_mem_t type, haddr_t address)
{
    (void)type;
    ((driver_file_t *)base)->allocated = address;
    return 0;
}

static haddr_t on_get_end(const H5FD_t *base, H5FD_mem_t type)
{
    (void)type;
    return ((const driver_file_t *)base)->end;
}

static bool is_token(const void *buffer, haddr_t address, size_t bytes)
{
    if (buffer != token)
        return false;
    exchange.token_address = (int64_t)address;
    exchange.token_bytes = (int64_t)bytes;
    return true;
}

static herr_t on_read(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t bytes,
                      void *buffer)
{
    (void)transfer;
    driver_file_t *file = (driver_file_t *)base;
    if (is_token(buffer, address, bytes))
        return 0;
    /* HDF5 guesses the size of metadata and may overshoot the end; input data never may. */
    int64_t present = (int64_t)bytes;
    if (type != H5FD_MEM_DRAW || !file->input)
        present = address < file->end ? min64(present, (int64_t)(file->end - address)) : 0;
    memset((char *)buffer + present, 0, bytes - (size_t)present);
    diag_t cause = {0};
    if ((file->input ? file_read(file->input, buffer, present, (int64_t)address, &cause)
                     : descriptor_read(file->descriptor, buffer, present, (int64_t)address,
                                       &cause)) == STATUS_OK)
        return 0;
    hdf5_note_failed_read(file->input ? file_path(file->input) : "the index", cause.message);
    /* H5Ocopy crashes if it cannot read a dataset's values, so it is left to hdf5_leave to fail.
     */
    memset(buffer, 0, bytes);
    return type == H5FD_MEM_DRAW ? 0 : -1;
}

/* HDF5 cannot close a file after a failed write, so a failure is saved for driver_finish. */
static herr_t on_write(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t bytes,
                       const void *buffer)
{
    (void)type;
    (void)transfer;
    driver_file_t *file = (driver_file_t *)base;
    if (is_token(buffer, address, bytes) || file->failed)
        return 0;
    file->failed = descriptor_write(file->descriptor, buffer, (int64_t)bytes, (int64_t)address,
                                    hdf5_trouble()) != STATUS_OK;
    if (address + bytes > file->end)
        file->end = address + bytes;
    return 0;
}

static herr_t on_truncate(H5FD_t *base, hid_t transfer, hbool_t closing)
{
    (void)transfer;
    (void)closing;
    driver_file_t *file = (driver_file_t *)base;
    if (file->input || file->failed)
        return 0;
    if (ftruncate(file->descriptor, (off_t)file->allocated) != 0) {
        diag_record_errno(hdf5_trouble(), errno, "cannot set the file's size");
        file->failed = true;
    }
    file->end = file->allocated;
    return 0;
}

static hid_t driver = H5I_INVALID_HID;
static _Atomic int64_t generation;

/* The host program's H5close ends here. HDF5 may then give the same ids to other objects. */
static herr_t on_terminate(void)
{
    driver = H5I_INVALID_HID;
    generation++;
    return 0;
}

int64_t driver_generation(void)
{
    return generation;
}

static const H5FD_class_t driver_class = {
#if H5_VERSION_GE(1, 13, 2)
    .version = H5FD_CLASS_VERSION,
    .value = 469, /* from the range for drivers that are not published */
#endif
    .name = "h5mill",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_WEAK,
    .terminate = on_terminate,
    .open = on_open,
    .close = on_close,
    .cmp = on_compare,
    .query = on_query,
    .alloc = on_allocate,
    .get_eoa = on_get_allocated,
    .set_eoa = on_set_allocated,
    .get_eof = on_get_end,
    .get_handle = on_get_handle,
    .read = on_read,
    .write = on_write,
    .truncate = on_truncate,
    .fl_map = H5FD_FLMAP_DICHOTOMY,
};

static status_t use_driver(hid_t access, diag_t *diag)
{
    if (driver < 0)
        TRY_H5(driver = H5FDregister(&driver_class), "cannot register the file driver");
    TRY_H5(H5Pset_driver(access, driver, NULL), "cannot select the file driver");
    return STATUS_OK;
}

static status_t open_anew(file_t *file, hid_t *handle, bool swmr, diag_t *diag)
{
    SCOPED const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    TRY(use_driver(access, diag));
    TRY_H5(H5Pset_cache(access, 0, CHUNK_CACHE_SLOTS, CHUNK_CACHE_BYTES, 1),
           "cannot size the chunk cache");
    TRY_H5(H5Pset_metadata_read_attempts(access, swmr ? SWMR_READ_ATTEMPTS : 1),
           "cannot limit the attempts to read");
    exchange.offered = file;
    /* Only a SWMR reader may go past the end that the superblock gives. HDF5 refuses one for a file
     * that it has open already, as the source of a virtual dataset. */
    *handle = swmr ? H5Fopen(file_path(file), H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, access)
                   : H5I_INVALID_HID;
    if (*handle < 0)
        *handle = H5Fopen(file_path(file), H5F_ACC_RDONLY, access);
    exchange.offered = NULL;
    TRY_H5(*handle, "cannot open %s", file_path(file));
    return STATUS_OK;
}

/* Under the HDF5 lock. */
static struct {
    int64_t keepers;
    file_t *file; /* NULL if none is kept */
    hid_t handle;
    int64_t generation;
    const diag_sink_t *sink; /* runs that share the process are each warned of a file's writer */
} kept;

static void drop_kept(void)
{
    if (kept.file && kept.generation == generation)
        hdf5_release(&kept.handle);
    file_close(&kept.file);
}

static bool is_kept(const file_t *file)
{
    if (!kept.file || kept.generation != generation || kept.sink != diag_sink())
        return false;
    const file_identity_t a = file_identity(kept.file), b = file_identity(file);
    return file_identity_equal(a, b) && file_identity_same_version(a, b) &&
           strcmp(file_path(kept.file), file_path(file)) == 0;
}

status_t driver_open(file_t *file, hid_t *handle, diag_t *diag)
{
    if (is_kept(file)) {
        TRY_H5(H5Iinc_ref(kept.handle), "cannot open %s", file_path(file));
        *handle = kept.handle;
        return STATUS_OK;
    }
    drop_kept();
    writer_t writer = WRITER_NONE;
    TRY(superblock_check(file, &writer, diag));
    TRY(open_anew(file, handle, writer == WRITER_SWMR, diag));
    /* A writer's last flush need not change the size or the time that is_kept goes by. */
    if (kept.keepers > 0 && writer == WRITER_NONE && H5Iinc_ref(*handle) >= 0) {
        kept.file = file_share(file);
        kept.handle = *handle;
        kept.generation = generation;
        kept.sink = diag_sink();
    }
    return STATUS_OK;
}

void driver_begin_keeping(void)
{
    hdf5_lock();
    kept.keepers++;
    hdf5_unlock();
}

void driver_end_keeping(void)
{
    hdf5_lock();
    kept.keepers--;
    drop_kept();
    hdf5_unlock();
}

static status_t create(const char *path, hid_t creation, int64_t data_start, int64_t data_end,
                       hid_t *handle, diag_t *diag)
{
    SCOPED const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    TRY(use_driver(access, diag));
    /* 1.8 brought attributes of any size. HDF5 takes a later format only where it must: for virtual
     * datasets, and for copies of objects that are in one. */
    TRY_H5(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_LATEST),
           "cannot set the format");
    TRY_H5(*handle = H5Fcreate(path, H5F_ACC_TRUNC, creation, access), "cannot start the index");
    exchange.write_failed = false;
    if (exchange.created->allocated > (haddr_t)data_start)
        return driver_finish(*handle, FAIL(diag, "HDF5's superblock overlaps the data"), diag);
    exchange.created->allocated = (haddr_t)max64(data_start, data_end);
    return STATUS_OK;
}

status_t driver_create_around(const char *path, int64_t data_start, int64_t data_end, hid_t *handle,
                              diag_t *diag)
{
    return create(path, H5P_DEFAULT, data_start, data_end, handle, diag);
}

status_t driver_create_ordered(const char *path, int64_t data_start, int64_t data_end,
                               hid_t *handle, diag_t *diag)
{
    const unsigned order = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
    SCOPED const hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    if (H5Pset_link_creation_order(creation, order) < 0 ||
        H5Pset_attr_creation_order(creation, order) < 0 ||
        H5Pset_obj_track_times(creation, false) < 0)
        return FAIL_H5(diag, "cannot track the order of creation");
    return create(path, creation, data_start, data_end, handle, diag);
}

status_t driver_finish(hid_t handle, status_t status, diag_t *diag)
{
    const ssize_t open_objects = H5Fget_obj_count(handle, H5F_OBJ_ALL);
    if (H5Fclose(handle) < 0 || exchange.write_failed)
        return FAIL_H5(diag, "cannot write the index");
    if (open_objects != 1)
        return FAIL(diag, "cannot write the index: objects in the file are still open");
    return status;
}

bool driver_find_chunk(hid_t dataset, const hsize_t *offset, chunk_place_t *place)
{
    uint32_t skipped = 0;
    exchange.token_address = NO_ADDRESS;
#if H5_VERSION_GE(2, 0, 0)
    size_t capacity = SIZE_MAX;
    const herr_t result = H5Dread_chunk2(dataset, H5P_DEFAULT, offset, &skipped, token, &capacity);
#else
    const herr_t result = H5Dread_chunk(dataset, H5P_DEFAULT, offset, &skipped, token);
#endif
    if (result < 0 || exchange.token_address == NO_ADDRESS)
        return false;
    *place = (chunk_place_t){
        .address = exchange.token_address, .bytes = exchange.token_bytes, .skipped = skipped};
    return true;
}

status_t driver_adopt_chunk(hid_t dataset, const hsize_t *offset, int64_t address, int64_t bytes,
                            diag_t *diag)
{
    exchange.token_address = NO_ADDRESS;
    driver_place_next(address);
    const herr_t result = H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, offset, (size_t)bytes, token);
    driver_place_next(NO_ADDRESS);
    TRY_H5(result, "cannot index a chunk");
    if (exchange.token_address != address || exchange.token_bytes != bytes)
        return FAIL(diag, "HDF5 did not index a chunk at the address it was given");
    return STATUS_OK;
}

void driver_place_next(int64_t address)
{
    exchange.next_address = address;
}
