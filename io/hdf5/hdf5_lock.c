#include "io/hdf5/hdf5_lock.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/filter_loan.h"
#include "io/hdf5/hdf5_start.h"
#include "io/posix/file.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static diag_t trouble, failed_read;

/* What the host program had, while we hold the lock. A thread-safe HDF5 has these per thread. */
static struct {
    hid_t error_stack;
    unsigned has_new_handler; /* set with H5Eset_auto2, not H5Eset_auto1 */
    H5E_auto2_t handler;
#ifndef H5_NO_DEPRECATED_SYMBOLS
    H5E_auto1_t old_handler;
#endif
    void *handler_data;
} host;

/* The stack comes first, because most HDF5 calls clear it. */
static bool save_error_state(void)
{
    host.error_stack = H5Eget_current_stack();
    if (host.error_stack < 0 || H5Eauto_is_v2(H5E_DEFAULT, &host.has_new_handler) < 0)
        return false;
#ifndef H5_NO_DEPRECATED_SYMBOLS
    if (!host.has_new_handler)
        return H5Eget_auto1(&host.old_handler, &host.handler_data) >= 0;
#endif
    return H5Eget_auto2(H5E_DEFAULT, &host.handler, &host.handler_data) >= 0;
}

static void restore_error_state(void)
{
    if (host.has_new_handler)
        (void)H5Eset_auto2(H5E_DEFAULT, host.handler, host.handler_data);
#ifndef H5_NO_DEPRECATED_SYMBOLS
    else
        (void)H5Eset_auto1(host.old_handler, host.handler_data);
#endif
    (void)H5Eset_current_stack(host.error_stack); /* which also closes the copy */
}

/* In the order in which the file driver takes them. */
static void take_locks(void)
{
    pthread_mutex_lock(&lock);
    file_pool_lock();
}

static void give_locks(void)
{
    file_pool_unlock();
    pthread_mutex_unlock(&lock);
}

/* A child of fork would otherwise inherit the locks, and HDF5, from the middle of another thread's
 * call. */
static void guard_forks(void)
{
    if (pthread_atfork(take_locks, give_locks, give_locks) != 0)
        diag_fatal("out of memory");
}

void hdf5_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    pthread_mutex_lock(&lock);
    trouble.status = failed_read.status = STATUS_OK;
    if (!save_error_state() || H5Eset_auto2(H5E_DEFAULT, NULL, NULL) < 0)
        diag_record(&failed_read, STATUS_FAILED, "cannot start HDF5");
}

void hdf5_unlock(void)
{
    filters_take_back();
    restore_error_state();
    pthread_mutex_unlock(&lock);
}

void hdf5_start(void)
{
    /* HDF5's exit handler would flush a half-written file, or crash on one that failed to close. */
    (void)H5dont_atexit();
    (void)H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    hdf5_lock();
    filters_register_for_good();
    hdf5_unlock();
}

status_t hdf5_leave(status_t status, diag_t *diag)
{
    if (status == STATUS_OK && failed_read.status != STATUS_OK)
        status = FAIL(diag, "%s", failed_read.message);
    hdf5_unlock();
    return status;
}

void hdf5_note_failed_read(const char *path, const char *cause)
{
    diag_record(&failed_read, STATUS_FAILED, "%s: %s", path, cause);
    diag_record(&trouble, STATUS_FAILED, "%s", cause);
}

diag_t *hdf5_trouble(void)
{
    return &trouble;
}

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *context)
{
    short_string_t *cause = context;
    if (depth == 0 && error->desc)
        *cause = format_short("%s", error->desc);
    return 0;
}

/* HDF5 has no error code for a format that it does not know yet, only these words. */
static short_string_t advise_on_version(const char *cause)
{
    if (!strstr(cause, "bad version") && !strstr(cause, "version number"))
        return (short_string_t){0};
    return format_short(
        " (the file may need a newer HDF5 than %d.%d.%d, which h5mill was built with; "
        "src/build-with-current-hdf5.sh in h5mill's source builds it with the current one)",
        H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

void hdf5_record(diag_t *diag, const char *format, ...)
{
    char what[DIAG_CAPACITY];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(what, sizeof what, format, args);
    va_end(args);
    short_string_t cause = {.chars = "HDF5 gives no reason"};
    (void)H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
    if (trouble.status != STATUS_OK)
        diag_record(diag, STATUS_FAILED, "%s: %s", what, trouble.message);
    else
        diag_record(diag, STATUS_FAILED, "%s: %s%s", what, cause.chars,
                    advise_on_version(cause.chars).chars);
    trouble.status = STATUS_OK;
}

void hdf5_release(const hid_t *handle)
{
    if (*handle > 0)
        (void)H5Idec_ref(*handle);
}

void hdf5_extents(const int64_t *from, int rank, hsize_t to[MAX_RANK])
{
    for (int axis = 0; axis < rank; axis++)
        to[axis] = (hsize_t)from[axis];
}

hid_t hdf5_space(const shape_t *shape)
{
    hsize_t extent[MAX_RANK];
    hdf5_extents(shape->extent, shape->rank, extent);
    return shape->rank == 0 ? H5Screate(H5S_SCALAR) : H5Screate_simple(shape->rank, extent, NULL);
}

status_t hdf5_shape(hid_t space, shape_t *shape, diag_t *diag)
{
    hsize_t extent[H5S_MAX_RANK];
    const int rank = H5Sget_simple_extent_dims(space, extent, NULL);
    TRY_H5(rank, "cannot read the shape");
    if (H5Sget_simple_extent_type(space) == H5S_NULL)
        return FAIL(diag, "it has no shape and no values (a null dataspace)");
    if (rank > MAX_RANK)
        return FAIL(diag, "it has %d axes, and the limit is %d", rank, MAX_RANK);
    *shape = (shape_t){.rank = rank};
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        shape->extent[axis] = extent[axis] > INT64_MAX ? INT64_MAX : (int64_t)extent[axis];
        count = mul_saturated(count, max64(shape->extent[axis], 1));
    }
    if (count > INT64_MAX / 16)
        return FAIL(diag, "its shape %s is impossibly large", format_shape(shape).chars);
    return STATUS_OK;
}

status_t hdf5_select(hid_t space, const int64_t *start, const shape_t *count, diag_t *diag)
{
    hsize_t first[MAX_RANK], extent[MAX_RANK];
    hdf5_extents(start, count->rank, first);
    hdf5_extents(count->extent, count->rank, extent);
    if (count->rank > 0)
        TRY_H5(H5Sselect_hyperslab(space, H5S_SELECT_SET, first, NULL, extent, NULL),
               "cannot select a part");
    return STATUS_OK;
}

void hdf5_free_values(hid_t type, hid_t space, void *values)
{
#if H5_VERSION_GE(1, 12, 0)
    (void)H5Treclaim(type, space, H5P_DEFAULT, values);
#else
    (void)H5Dvlen_reclaim(type, space, H5P_DEFAULT, values);
#endif
    free(values);
}
