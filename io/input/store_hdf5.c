/* Reading through H5Dread, for what only HDF5 can decode, and keeping datasets open for it. */
#include <string.h>

#include "io/input/store.h"
#include "src/base/strided.h"

/* An open file costs HDF5 megabytes, so only the last few stay open. */
enum { OPEN_DATASETS = 8 };

static struct {
    const store_t *store;
    object_t dataset;
    int64_t generation; /* of HDF5, when the dataset was opened */
} recent[OPEN_DATASETS];

static void close_place(int place)
{
    if (recent[place].generation != driver_generation())
        recent[place].dataset.id = H5I_INVALID_HID; /* H5close has closed it */
    object_close(&recent[place].dataset);
    recent[place].store = NULL;
}

void store_close_recent(void)
{
    for (int i = 0; i < OPEN_DATASETS; i++)
        close_place(i);
}

/* The nodes of a chunk index take several times the memory that HDF5's cache counts for them, and
 * look-ups in order would make it grow to 32 MiB. */
static status_t limit_cache(hid_t dataset, diag_t *diag)
{
    enum { CACHE_BYTES = 128 << 10 };
    SCOPED const hid_t file = H5Iget_file_id(dataset);
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    TRY_H5(H5Fget_mdc_config(file, &cache), "cannot read the size of HDF5's cache");
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = cache.max_size = CACHE_BYTES;
    TRY_H5(H5Fset_mdc_config(file, &cache), "cannot limit HDF5's cache");
    return STATUS_OK;
}

status_t store_borrow_dataset(const store_t *store, const object_t **dataset, diag_t *diag)
{
    static int oldest;
    int place = 0;
    while (place < OPEN_DATASETS &&
           (recent[place].store != store || recent[place].generation != driver_generation()))
        place++;
    if (place == OPEN_DATASETS) {
        place = oldest;
        oldest = (oldest + 1) % OPEN_DATASETS;
        close_place(place);
        TRY(object_reopen(store->file, store->path, &recent[place].dataset, diag));
        recent[place].store = store;
        recent[place].generation = driver_generation();
        if (!store->places)
            TRY(limit_cache(recent[place].dataset.id, diag));
    }
    *dataset = &recent[place].dataset;
    return STATUS_OK;
}

status_t store_read_dataset(const store_t *store, hid_t dataset, const int64_t *start,
                            const shape_t *count, void *buffer, diag_t *diag)
{
    SCOPED const hid_t stored_type = H5Dget_type(dataset);
    SCOPED hid_t type = H5I_INVALID_HID;
    TRY(field_select(stored_type, store->member, &(field_t){0}, &(element_t){0}, &type, diag));
    shape_t records = *count;
    records.rank -= store->field.array.rank;
    SCOPED const hid_t file_space = H5Dget_space(dataset);
    SCOPED const hid_t memory_space = hdf5_space(&records);
    TRY(hdf5_select(file_space, start, &records, diag));
    /* HDF5 takes a source of a virtual dataset that fails to open for one that is absent, and the
     * driver keeps a failed read of values from it. */
    if (hdf5_read(dataset, type, memory_space, file_space, buffer) < 0 ||
        hdf5_trouble()->status != STATUS_OK)
        return FAIL_H5(diag, "HDF5 cannot read it");
    return STATUS_OK;
}

/* The file may have grown since the store saw it. It does not stay open, since HDF5 would answer
 * polls from its cache for as long as the file's size and time stay the same. */
static status_t read_followed_box(const store_t *store, const int64_t *start, const shape_t *count,
                                  void *buffer, diag_t *diag)
{
    SCOPED_OBJECT object_t dataset = {0};
    TRY(object_open(file_path(store->file), store->path, NULL, &dataset, diag));
    if (!file_identity_equal(file_identity(dataset.file), file_identity(store->file)))
        return FAIL(diag, "the file was replaced while it was being followed");
    return store_read_dataset(store, dataset.id, start, count, buffer, diag);
}

static status_t read_box(const store_t *store, const int64_t *start, const shape_t *count,
                         void *buffer, diag_t *diag)
{
    if (store->growth)
        return read_followed_box(store, start, count, buffer, diag);
    const object_t *borrowed = NULL;
    TRY(store_borrow_dataset(store, &borrowed, diag));
    return store_read_dataset(store, borrowed->id, start, count, buffer, diag);
}

/* Tries the chunks of a box that has failed one by one; -1 if that shows nothing. */
static int64_t find_failing_chunk(const store_t *store, const int64_t *start, const shape_t *count,
                                  void *buffer)
{
    const shape_t ones = shape_ones(count->rank), whole = shape_grid(&store->shape, &store->chunk);
    shape_t grid = ones;
    for (int axis = 0; axis < count->rank; axis++)
        grid.extent[axis] = ceil_div(start[axis] + count->extent[axis], store->chunk.extent[axis]) -
                            start[axis] / store->chunk.extent[axis];
    for (int64_t i = 0; i < shape_count(&grid); i++) {
        shape_t origin = shape_tile_origin(&grid, &ones, i);
        int64_t chunk = 0;
        for (int axis = 0; axis < count->rank; axis++) {
            origin.extent[axis] += start[axis] / store->chunk.extent[axis];
            chunk = chunk * whole.extent[axis] + origin.extent[axis];
            origin.extent[axis] *= store->chunk.extent[axis];
        }
        diag_t ignored = {0};
        if (read_box(store, origin.extent, &ones, buffer, &ignored) != STATUS_OK)
            return chunk;
    }
    return -1;
}

status_t store_read_box(const store_t *store, const int64_t *start, const shape_t *count,
                        void *buffer, diag_t *diag)
{
    const int64_t bytes = shape_count(count) * dtype_size(store->element.dtype);
    /* With filling off, HDF5 does not touch what was never written. */
    memset(buffer, 0, (size_t)bytes);
    hdf5_lock();
    const status_t status = read_box(store, start, count, buffer, diag);
    if (status != STATUS_OK)
        store_blame(store, store->chunked ? find_failing_chunk(store, start, count, buffer) : -1,
                    diag);
    /* HDF5 keeps a filter for as long as an open dataset names it, which a virtual one does not. */
    if (filters_on_loan() && !store->is_virtual)
        store_close_recent();
    hdf5_unlock();
    element_normalise(&store->element, buffer, bytes);
    return status;
}
