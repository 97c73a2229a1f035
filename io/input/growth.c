#include "io/input/growth.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/hdf5/opened_files.h"
#include "src/base/strided.h"

int64_t store_chunks_in_layer(const store_t *store)
{
    shape_t grid = shape_grid(&store->shape, &store->chunk);
    grid.extent[0] = 1;
    return shape_count(&grid);
}

status_t growth_begin(store_t *store, const object_t *dataset, int64_t most_rows,
                      patience_t *patience, diag_t *diag)
{
    bool is_open = false;
    TRY(writer_check(dataset->file, patience, &is_open, diag));
    const bool lacks_storage = store->kind == STORE_FILL && !store->is_virtual;
    if (!store->path || (lacks_storage && store->absent_chunks == 0))
        return STATUS_OK; /* it has no elements */
    patience->met_unwritten |= lacks_storage;
    if (lacks_storage || (store->kind == STORE_MEMORY && is_open))
        return FAIL(diag, "it has not been written yet");

    hsize_t most[H5S_MAX_RANK] = {0};
    H5D_alloc_time_t allocation = H5D_ALLOC_TIME_EARLY;
    SCOPED const hid_t space = H5Dget_space(dataset->id);
    SCOPED const hid_t creation = H5Dget_create_plist(dataset->id);
    TRY_H5(H5Sget_simple_extent_dims(space, NULL, most), "cannot read the shape");
    TRY_H5(H5Pget_alloc_time(creation, &allocation), "cannot read the layout");
    const int64_t extent = shape_rows(&store->shape);
    const bool can_grow = (store->chunked || store->is_virtual) && most[0] > (hsize_t)extent;
    if (can_grow && most_rows == 0 && (store->is_virtual || (is_open && extent == 0)))
        return REFUSE(diag, "it can grow; give the input 'frames', the length that it will reach");
    /* Some writers close the file after each frame. */
    if (can_grow && most_rows == 0 && !is_open && patience->expects_writers &&
        file_quiet_seconds(dataset->file) < patience_settling_seconds(patience))
        return FAIL(diag, "it has just changed and may grow further, since it has no 'frames'");
    if (can_grow && most_rows > extent)
        store->shape.extent[0] = most[0] < (hsize_t)most_rows ? (int64_t)most[0] : most_rows;
    if (store->is_virtual)
        return STATUS_OK;

    store->growth = NEW(growth_t, 1);
    *store->growth =
        (growth_t){.extent = extent,
                   .can_grow = can_grow,
                   .is_bounded = most_rows > 0,
                   .is_preallocated = !store->chunked || allocation == H5D_ALLOC_TIME_EARLY,
                   .first_bytes = store->chunk_bytes};
    if (store->chunked) {
        const shape_t grid = shape_grid(&store->shape, &store->chunk);
        store->chunk_count = shape_count(&grid);
        store_choose_window(store, TASK_BYTES);
        void *pages = NULL;
        TRY(mem_bulk(ceil_div(store->chunk_count, PLACES_IN_PAGE) * (int64_t)sizeof(void *),
                     "the index of the chunks", &pages, diag));
        store->growth->pages = pages;
    }
    return STATUS_OK;
}

void growth_free(store_t *store)
{
    growth_t *growth = store->growth;
    if (!growth)
        return;
    for (int64_t i = 0; growth->pages && i < ceil_div(store->chunk_count, PLACES_IN_PAGE); i++)
        free(growth->pages[i]);
    free((void *)growth->pages);
    file_close(&growth->finished);
    free(growth);
}

/* One look at a store. */
typedef struct {
    store_t *store;
    patience_t *patience;
    object_t dataset;
    bool is_open;      /* for a writer that may be alive */
    bool is_final;     /* `rows` will not rise */
    int64_t rows;      /* those of the wanted ones that the dataset's extent covers */
    bool has_doubts;   /* that have been waited out */
    int64_t next_hole; /* in the file */
} look_t;

static status_t wait_out(look_t *look, const char *sign, diag_t *diag)
{
    look->has_doubts = true;
    return patience_wait_out(look->patience, look->dataset.file, sign, diag);
}

/* Some programs that copy a file give it its size first, and then fill it in. */
static status_t refuse_hole(look_t *look, const chunk_place_t *place, diag_t *diag)
{
    file_t *file = look->dataset.file;
    if (look->is_open || look->has_doubts || place->address + place->bytes <= look->next_hole)
        return STATUS_OK;
    int descriptor = -1;
    TRY(file_acquire(file, &descriptor, diag));
    look->next_hole = lseek(descriptor, place->address, SEEK_HOLE);
    const int cause = errno;
    file_release(file);
    if (look->next_hole < 0)
        return FAIL_ERRNO(diag, cause, "cannot examine the file");
    return look->next_hole < place->address + place->bytes
               ? wait_out(look, "its data has a hole", diag)
               : STATUS_OK;
}

/* A writer that closes its file after each frame leaves no sign of being at work. Where frames have
 * storage before they are written, only their values can tell. */
static status_t refuse_blank_end(look_t *look, diag_t *diag)
{
    const store_t *store = look->store;
    const int64_t size = dtype_size(store->element.dtype), start[MAX_RANK] = {look->rows - 1};
    shape_t frame = store->shape;
    frame.extent[0] = 1;
    const int64_t bytes = shape_count(&frame) * size;
    void *values = NULL;
    TRY(mem_bulk(bytes, "a frame", &values, diag));
    const status_t status =
        store_read_dataset(store, look->dataset.id, start, &frame, values, diag);
    element_normalise(&store->element, values, bytes);
    const bool is_blank = memcmp(values, store->fill, (size_t)size) == 0 &&
                          memcmp(values, (char *)values + size, (size_t)(bytes - size)) == 0;
    free(values);
    TRY(status);
    return is_blank ? wait_out(look, "its last frame holds only the fill value", diag) : STATUS_OK;
}

/* Finds the chunks behind the readable rows. Counts in `layers` those along axis 0 that are whole,
 * and fails at the first chunk that is missing before layer `end`. */
static status_t find_layers(look_t *look, int64_t end, int64_t *layers, int64_t *budget,
                            diag_t *diag)
{
    const growth_t *growth = look->store->growth;
    const int64_t in_layer = store_chunks_in_layer(look->store);
    store_t present = *look->store; /* its edge decides which chunks may be unfiltered */
    present.shape.extent[0] = min64(growth->extent, present.shape.extent[0]);
    /* So many are needed for trusted_layers to get any further. */
    const int64_t least = present.kind == STORE_HDF5 ? end : *layers + 2;
    for (; *layers < end && (*budget > 0 || *layers < least); ++*layers) {
        for (int64_t chunk = *layers * in_layer; chunk < (*layers + 1) * in_layer; chunk++) {
            chunk_place_t **page = &growth->pages[chunk / PLACES_IN_PAGE];
            if (!*page)
                *page = NEW(chunk_place_t, min64(PLACES_IN_PAGE, present.chunk_count));
            chunk_place_t *place = growth_place(growth, chunk);
            TRY(store_find_chunk(&present, &look->dataset, chunk, place, diag));
            look->patience->met_unwritten |= place->address == NO_ADDRESS;
            if (place->address == NO_ADDRESS)
                return FAIL(diag, "frame %" PRId64 " has not been written",
                            *layers * present.chunk.extent[0]);
            TRY(refuse_hole(look, place, diag));
        }
        *budget -= in_layer;
    }
    return STATUS_OK;
}

static bool is_constant(const look_t *look)
{
    return look->patience->is_constant && !look->patience->met_unwritten;
}

static bool may_end_unwritten(const look_t *look)
{
    const store_t *store = look->store;
    return look->patience->expects_writers && !look->patience->is_constant && !look->is_open &&
           store->growth->holds_frames && store->shape.rank > store->field.array.rank &&
           (store->growth->is_preallocated || store->chunk.extent[0] > 1);
}

/* A chunk of several frames is on the disk from its first frame on, and may move with each later
 * one. So it counts once the next was there before this look, or once the writer is done. */
static int64_t trusted_layers(const look_t *look, int64_t layers)
{
    const store_t *store = look->store;
    const int64_t needed = ceil_div(look->rows, store->chunk.extent[0]);
    const bool is_single = store->chunk.extent[0] == 1;
    if (!look->patience->expects_writers ||
        (layers >= needed && look->is_final && (!look->is_open || is_single || is_constant(look))))
        return layers;
    if (store->kind == STORE_HDF5) /* H5Dread needs a file that stays as it is */
        return 0;
    if (!is_single)
        return min64(layers, store->growth->layers_seen - 1);
    /* Without `frames` the last one is held back, so that growing does not go unnoticed. */
    return store->growth->is_bounded ? layers : min64(layers, needed - 1);
}

/* The first chunk has to stand for all. It may be a dark frame, so a batch gets room for a third of
 * the decoded bytes in any case; one that outgrows its room is decoded on the host. */
static status_t survey_first_chunk(store_t *store, diag_t *diag)
{
    store->stored_bytes = store->device_chunks = 0;
    store->device = store_device_decoder(store, NULL, &store->scheme);
    TRY(store_survey_chunk(store, store->growth->pages[0], diag));
    const int64_t bytes = store->growth->first_bytes = store->stored_bytes;
    store_extrapolate(store, 1);
    store->largest_device_chunk =
        max64(bytes, min64(max64(4 * bytes, store->chunk_bytes / 3), store->chunk_bytes));
    return STATUS_OK;
}

/* Sets `rows` to what can be read even if it fails. */
static status_t count_rows(look_t *look, int64_t *rows, int64_t *budget, diag_t *diag)
{
    const store_t *store = look->store;
    growth_t *growth = store->growth;
    if (look->is_open && (store->kind == STORE_HDF5 || growth->is_preallocated) &&
        !is_constant(look))
        return FAIL(diag, "with its layout or filter, it is read only once the file is closed");
    if (!store->chunked) {
        if (store->kind == STORE_RANGES && store->segments.count == 0)
            TRY(refuse_hole(look, store->places, diag));
        *rows = look->rows;
        return STATUS_OK;
    }
    const int64_t height = store->chunk.extent[0];
    const int64_t end = min64(ceil_div(look->rows, height) + 1,
                              ceil_div(min64(growth->extent, store->shape.extent[0]), height));
    int64_t layers = ceil_div(growth->rows, height);
    const status_t status = find_layers(look, end, &layers, budget, diag);
    *rows = max64(*rows, min64(trusted_layers(look, layers) * height, look->rows));
    look->patience->found_chunks |= layers > growth->layers_seen;
    growth->layers_seen = layers;
    return status;
}

static status_t read_extent(look_t *look, diag_t *diag)
{
    const store_t *store = look->store;
    growth_t *growth = store->growth;
    shape_t shape;
    SCOPED const hid_t space = H5Dget_space(look->dataset.id);
    TRY(hdf5_shape(space, &shape, diag));
    for (int axis = 1; axis < shape.rank; axis++)
        if (shape.extent[axis] != store->shape.extent[axis])
            return REFUSE(diag, "it has grown along axis %d, and only axis 0 can be followed",
                          axis);
    if (shape.rank > 0)
        growth->extent = shape.extent[0];
    if (growth->extent < growth->rows)
        return REFUSE(diag, "it has shrunk while it was being followed");
    if (!growth->is_bounded && growth->extent > shape_rows(&store->shape))
        return REFUSE(diag,
                      "it is growing; give the input 'frames', the length that it will reach");
    return STATUS_OK;
}

/* A writer may create the file anew, with other settings, before it takes the first frame. */
static status_t require_same_storage(const look_t *look, diag_t *diag)
{
    const store_t *store = look->store;
    store_t *now = NULL;
    if (file_identity_same_version(file_identity(look->dataset.file), file_identity(store->file)))
        return STATUS_OK;
    TRY(store_open(&look->dataset, store->member, &now, diag));
    const bool is_same = now->kind == store->kind && now->chunked == store->chunked &&
                         now->element.dtype == store->element.dtype &&
                         now->element.swapped == store->element.swapped &&
                         shape_equal(&now->chunk, &store->chunk) &&
                         memcmp(&now->pipeline, &store->pipeline, sizeof now->pipeline) == 0 &&
                         (now->chunked || now->places->address == store->places->address);
    store_close(&now);
    return is_same ? STATUS_OK : REFUSE(diag, "it was created anew while it was being followed");
}

/* A writer that dies leaves its file marked as open, and its successor starts the next one. */
static bool is_abandoned(const file_t *file, const file_t *successor)
{
    return successor && !file_identity_equal(file_identity(successor), file_identity(file)) &&
           file_quiet_seconds(successor) <= file_quiet_seconds(file);
}

static status_t accept_rows(const look_t *look, int64_t rows, diag_t *diag)
{
    store_t *store = look->store;
    growth_t *growth = store->growth;
    if (growth->rows == 0 && rows > 0) { /* no reader has the store yet */
        TRY(require_same_storage(look, diag));
        file_close(&store->file);
        store->file = file_share(look->dataset.file);
        if (store->chunked)
            TRY(survey_first_chunk(store, diag));
    }
    growth->rows = rows;
    if (!look->is_final || rows < look->rows)
        return STATUS_OK;
    /* Other files may get their metadata later, which leaves whole chunks where they are. */
    const bool ends_short = rows < growth->wanted;
    if (!look->is_open && !look->patience->is_constant && !growth->finished &&
        (!growth->has_been_awaited || look->has_doubts || ends_short || store->chunk.extent[0] > 1))
        growth->finished = file_share(look->dataset.file);
    growth->wanted = rows;
    return STATUS_OK;
}

static status_t look_into(look_t *look, file_t *file, const file_t *successor, int64_t *budget,
                          diag_t *diag)
{
    store_t *store = look->store;
    growth_t *growth = store->growth;
    if (!file_identity_equal(file_identity(file), file_identity(store->file)))
        return REFUSE(diag, "the file was replaced while it was being followed");
    bool was_open = false, is_open = false;
    TRY(writer_check(file, look->patience, &was_open, diag));
    growth->may_have_ended = !was_open || file_quiet_seconds(file) >= look->patience->seconds / 2;
    look->is_open = was_open && !(growth->may_have_ended && is_abandoned(file, successor));
    TRY(object_reopen(file, store->path, &look->dataset, diag));
    TRY(read_extent(look, diag));
    look->rows = min64(growth->extent, growth->wanted);
    look->is_final = (look->rows == growth->wanted && (growth->is_bounded || !growth->can_grow)) ||
                     (!look->is_open && (successor || !growth->is_bounded));

    int64_t rows = growth->rows;
    diag_t obstacle = {0};
    (void)count_rows(look, &rows, budget, &obstacle);
    /* A SWMR writer extends a dataset as it goes, and closes the file only once. */
    const bool has_ended = growth->can_grow && growth->was_seen_open && !was_open;
    if (rows > growth->rows && (rows == look->rows || growth->is_preallocated) && !has_ended &&
        may_end_unwritten(look) && refuse_blank_end(look, &obstacle) != STATUS_OK)
        rows = growth->rows;
    const bool is_held_up = obstacle.status != STATUS_OK;
    growth->was_seen_open |= was_open;
    growth->has_been_awaited |= look->is_open || is_held_up || !look->is_final;
    if (!was_open) /* as with a seqlock: no writer may have come meanwhile */
        TRY(writer_check(file, look->patience, &is_open, diag));
    if (!is_open)
        TRY(accept_rows(look, rows, diag));
    if (growth->rows >= growth->wanted || (*budget <= 0 && !is_held_up))
        return STATUS_OK;
    if (is_held_up)
        return FAIL(diag, "%s", obstacle.message);
    if (look->rows < growth->wanted)
        return FAIL(diag, "it has %" PRId64 " frames so far", growth->extent);
    return FAIL(diag, "its last frames are read only once the file is closed");
}

status_t growth_look(store_t *store, patience_t *patience, const file_t *successor, int64_t *budget,
                     diag_t *diag)
{
    look_t look = {.store = store, .patience = patience};
    file_t *file = NULL;
    status_t status = opened_files_open(file_path(store->file), &file, diag);
    if (status == STATUS_OK)
        status = look_into(&look, file, successor, budget, diag);
    if (status != STATUS_OK)
        store_blame(store, -1, diag);
    object_close(&look.dataset);
    file_close(&file);
    return status;
}
