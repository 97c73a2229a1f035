#include "io/output/hdf5/format.h"

#include <stdlib.h>

#include "io/output/hdf5/fill.h"
#include "io/output/hdf5/shards.h"
#include "io/output/hdf5/write_attributes.h"
#include "io/output/single_file.h"

static status_t choose_chunks(output_dataset_t *dataset, int64_t max_bytes, diag_t *diag)
{
    TRY(output_dataset_choose_chunks(dataset, max_bytes, diag));
    return fill_choose_padding(dataset, diag);
}

/* A scalar stays in the output itself. A resume writes shards of its own, under a new number. */
static status_t open_sharded_array(output_t *output, journal_t *journal,
                                   const array_request_t *request, array_writer_t **writer,
                                   diag_t *diag)
{
    enum { LEAST_SHARD_BYTES = 256 << 20 };
    const saved_array_t *array = request->array;
    if (array->shape.rank == 0)
        return single_file_open_array(output, journal, request, writer, diag);
    const int64_t rank_bytes =
        shape_count(&array->shape) * dtype_size(array->dtype) / output->settings.peers.ranks;
    const int64_t files = min64(ceil_div(rank_bytes + 1, LEAST_SHARD_BYTES), request->threads);
    return shards_open(output, journal->next_serial++, files, array, writer, diag);
}

static status_t finish_sharded_array(output_t *output, const journal_t *journal,
                                     saved_array_t *array, array_writer_t *writer, diag_t *diag)
{
    if (array->shape.rank == 0)
        return single_file_finish_array(output, journal, array, writer, diag);
    array->file_bytes = 0;
    return shards_finish(writer, diag);
}

static char *range_path(const output_t *output, const range_t *range)
{
    if (range->shard.dataset == NO_SHARD)
        return single_file_range_path(output, range);
    return shards_path(output, range->shard);
}

static status_t recover_array(const output_t *output, saved_array_t *array, bool *intact,
                              diag_t *diag)
{
    TRY(single_file_recover_array(output, array, intact, diag));
    return *intact ? shards_seal(output, array, intact, diag) : STATUS_OK;
}

static status_t tidy(output_t *output, const journal_t *journal, diag_t *diag)
{
    shards_remove_unclaimed(output, journal);
    return single_file_tidy(output, journal, diag);
}

static status_t commit(output_t *output, const output_index_t *index, diag_t *diag)
{
    hdf5_lock();
    status_t status = hdf5_leave(index_write(output, index, diag), diag);
    if (status != STATUS_OK) {
        diag_prefix(diag, "%s: ", output->path);
        return status;
    }
    TRY(single_file_flush(output, diag));
    /* The shards' names have to be on the disk before a file that needs them is. */
    if (index_has_shards(index))
        TRY(output_sync_folder(output, diag));
    bool noted = false;
    if (output->settings.overwrite)
        status = shards_note_replaced(output, &noted, diag);
    if (status == STATUS_OK)
        status = single_file_publish(output, diag);
    /* A rename that is not on the disk could be undone, and the old output need its shards again.
     */
    if (noted)
        shards_settle_replaced(output->path, status == STATUS_OK);
    return status;
}

/* Only a temporary file shows that the shards with its token are no output's, so it goes last. */
static void discard(const output_t *output, bool unpublished)
{
    if (unpublished)
        shards_remove(output);
    single_file_discard(output, unpublished);
}

static void finish_overwrite(const char *path)
{
    shards_settle_replaced(path, true);
}

short_string_t root_string(const char *path, const char *name)
{
    attribute_t mark = {0};
    SCOPED_OBJECT object_t root = {0};
    diag_t ignored = {0};
    const bool read = object_open_once(path, "/", NULL, &root, &ignored) == STATUS_OK &&
                      attribute_read(root.id, name, &mark, &ignored) == STATUS_OK;
    return format_short("%s", read ? mark.string : "");
}

static short_string_t read_attribute(const char *path, const char *name)
{
    hdf5_lock();
    const short_string_t mark = root_string(path, name);
    hdf5_unlock();
    return mark;
}

/* Opening a dataset notices a shard that has gone, where HDF5 would give zeros. */
static status_t check_dataset(const char *path, const char *dataset, diag_t *diag)
{
    const location_t place = {.file = mem_string(path), .dataset = mem_string(dataset)};
    source_t *source = NULL, *scale = NULL;
    status_t status = source_open(&place, 1, &(source_options_t){0}, &source, diag);
    for (int axis = 0; status == STATUS_OK && axis < source_info(source)->shape.rank; axis++) {
        status = source_open_scale(source, axis, &scale, diag);
        source_close(&scale);
    }
    source_close(&source);
    free(place.file);
    free(place.dataset);
    return status;
}

/* A resume may switch between the two formats, so both deal with any shards that exist. */
// clang-format off
#define HDF5_FORMAT(ID, OPEN_ARRAY, FINISH_ARRAY, ADVICE) { \
    .id = (ID), \
    .advice = (ADVICE), \
    .is_persistent = true, \
    .takes_encoded_chunks = true, \
    .check = output_check, \
    .choose_chunks = choose_chunks, \
    .create = single_file_create, \
    .reopen = single_file_reopen, \
    .join = single_file_join, \
    .begin_pass = single_file_begin_pass, \
    .open_array = (OPEN_ARRAY), \
    .begin_writing = single_file_begin_writing, \
    .finish_array = (FINISH_ARRAY), \
    .flush = single_file_flush, \
    .save_array = single_file_save_array, \
    .range_path = range_path, \
    .recover_array = recover_array, \
    .tidy = tidy, \
    .commit = commit, \
    .discard = discard, \
    .finish_overwrite = finish_overwrite, \
    .read_attribute = read_attribute, \
    .check_dataset = check_dataset, \
}
// clang-format on

const output_format_t hdf5_format = HDF5_FORMAT(0, single_file_open_array, single_file_finish_array,
                                                "--shards would help, or faster storage");
const output_format_t hdf5_shards_format =
    HDF5_FORMAT(1, open_sharded_array, finish_sharded_array, NULL);
