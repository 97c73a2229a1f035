/* One rank's side: writing shards. */
#include "io/output/hdf5/shards.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/output/file_writer.h"
#include "io/output/writing.h"
#include "io/posix/publish.h"

enum { LEAST_STRIPE_BYTES = 4 << 20 };

/* One dataset in a shard: boxes that differ along axis 0 only. */
typedef struct {
    file_writer_t *writer; /* its shape can hold every row of the array */
    int64_t start[MAX_RANK];
    int64_t rows;
    int64_t taken; /* how many of its records have been */
} shard_stack_t;

typedef struct {
    char *path;
    int descriptor;
    _Atomic int64_t end;
    LIST(shard_stack_t) stacks;
} shard_t;

typedef struct {
    array_writer_t base;
    int64_t dataset, rank;
    bool sync;
    bool stays;           /* the files are finished, or a journal may claim them */
    int64_t taken;        /* how many of the records have been */
    pthread_mutex_t lock; /* over the stacks, the records and `turn` */
    shard_t *files;
    int64_t file_count, turn;
    LIST(shard_record_t) records;
} shards_t;

static shard_id_t shard_id(const shards_t *shards, int64_t file)
{
    return (shard_id_t){.dataset = shards->dataset, .rank = shards->rank, .file = file};
}

static status_t create_file(const output_t *output, shards_t *shards, diag_t *diag)
{
    shard_t *shard = &shards->files[shards->file_count];
    shard->path = shards_path(output, shard_id(shards, shards->file_count));
    atomic_init(&shard->end, OUTPUT_DATA_START);
    shard->descriptor = publish_create(shard->path, O_WRONLY | O_EXCL, output->path);
    const int number = errno;
    shards->file_count++;
    if (shard->descriptor < 0)
        return FAIL_ERRNO(diag, number, "cannot create %s", shard->path);
    return STATUS_OK;
}

static status_t reserve(void *context, int64_t bytes, int64_t *address, diag_t *diag)
{
    (void)diag;
    *address = atomic_fetch_add(&((shard_t *)context)->end, bytes);
    return STATUS_OK;
}

static int64_t chunk_rows(const array_writer_t *writer)
{
    return shape_rows(&writer->storage.chunks);
}

static bool continues(const shard_stack_t *stack, const box_t *box)
{
    for (int axis = 1; axis < box->rank; axis++)
        if (stack->start[axis] != box->start[axis] ||
            stack->writer->base.shape.extent[axis] != box->count[axis])
            return false;
    return stack->rows % chunk_rows(&stack->writer->base) == 0;
}

/* Only the last stack of a file can grow, as uncompressed data has to stay in one piece. */
static shard_stack_t *stack_for(const shards_t *shards, shard_t *shard, const box_t *box)
{
    const array_writer_t *whole = &shards->base;
    if (shard->stacks.count == 0 ||
        !continues(&shard->stacks.items[shard->stacks.count - 1], box)) {
        shape_t shape = whole->shape;
        shard_stack_t stack = {0};
        for (int axis = 1; axis < box->rank; axis++) {
            shape.extent[axis] = box->count[axis];
            stack.start[axis] = box->start[axis];
        }
        const file_place_t place = {.descriptor = shard->descriptor,
                                    .name = shard->path,
                                    .address = atomic_load(&shard->end),
                                    .space = {.reserve = reserve, .context = shard},
                                    .is_output = true,
                                    .sync = shards->sync,
                                    .allocates_first =
                                        descriptor_system(shard->descriptor) == SYSTEM_EXT4};
        stack.writer = file_writer_create(whole->dtype, &shape, &whole->storage, &place);
        PUSH(shard->stacks, stack);
    }
    return &shard->stacks.items[shard->stacks.count - 1];
}

/* A box is striped over all files, since writes to one file wait for each other. */
static int64_t stripe_rows(const shards_t *shards, const box_t *box)
{
    int64_t row_bytes = dtype_size(shards->base.dtype);
    for (int axis = 1; axis < box->rank; axis++)
        row_bytes *= box->count[axis];
    return round_up(
        max64(ceil_div(box->count[0], shards->file_count), ceil_div(LEAST_STRIPE_BYTES, row_bytes)),
        chunk_rows(&shards->base));
}

/* Gives the next rows of `box`, from `done` on, a place in a shard. Sets `part` to them in the
 * coordinates of the writer that it returns. */
static array_writer_t *place_stripe(shards_t *shards, const box_t *box, int64_t done, box_t *part)
{
    pthread_mutex_lock(&shards->lock);
    const int64_t file = shards->turn++ % shards->file_count;
    shard_t *shard = &shards->files[file];
    shard_stack_t *stack = stack_for(shards, shard, box);
    array_writer_t *writer = &stack->writer->base;

    *part = *box;
    part->start[0] += done;
    part->count[0] = min64(stripe_rows(shards, box), box->count[0] - done);
    shard_record_t record = {.dataset = shards->dataset,
                             .rank = shards->rank,
                             .file = file,
                             .stack = shard->stacks.count - 1,
                             .row = stack->rows};
    memcpy(record.start, part->start, (size_t)box->rank * sizeof *part->start);
    memcpy(record.count, part->count, (size_t)box->rank * sizeof *part->count);
    PUSH(shards->records, record);

    memset(part->start, 0, sizeof part->start);
    part->start[0] = stack->rows;
    stack->rows += part->count[0];
    shape_t filled = writer->shape;
    filled.extent[0] = stack->rows;
    if (writer->storage.compression == COMPRESSION_NONE)
        atomic_store(&shard->end,
                     stack->writer->place.address +
                         storage_fixed_bytes(writer->dtype, &filled, &writer->storage));
    pthread_mutex_unlock(&shards->lock);
    return writer;
}

static void split_box(array_writer_t *base, writing_t *writing, const box_t *box,
                      const uint8_t *buffer)
{
    box_t stripe;
    for (int64_t done = 0; done < box->count[0]; done += stripe.count[0]) {
        array_writer_t *stack = place_stripe((shards_t *)base, box, done, &stripe);
        const int64_t offset =
            writing_is_encoded(writing) ? 0 : done * box->stride[0] * dtype_size(base->dtype);
        /* A second thread would only wait for the file, while other shards wait for a thread. */
        writing_add_part(writing, stack, &stripe, buffer + offset, stack->storage.chunks.rank == 0);
    }
}

static void take_stack_records(shard_stack_t *stack, shard_chunk_t place, records_t *records)
{
    file_writer_t *writer = stack->writer;
    if (writer->base.storage.chunks.rank == 0 && stack->taken == 0) {
        place.chunk = (chunk_record_t){.index = WHOLE_STACK, .address = writer->place.address};
        records_add(records, RECORDS_SHARD_CHUNKS, &place, 1);
        stack->taken = 1;
    }
    for (; stack->taken < writer->chunks.count; stack->taken++) {
        place.chunk = writer->chunks.items[stack->taken];
        records_add(records, RECORDS_SHARD_CHUNKS, &place, 1);
    }
    for (int64_t i = 0; i < writer->ranges.count; i++)
        writer->ranges.items[i].shard = place.shard;
    records_add(records, RECORDS_RANGES, writer->ranges.items, writer->ranges.count);
    writer->ranges.count = 0;
}

static void take_records(array_writer_t *base, records_t *records)
{
    shards_t *shards = (shards_t *)base;
    shards->stays = true;
    for (; shards->taken < shards->records.count; shards->taken++)
        records_add(records, RECORDS_BOXES, &shards->records.items[shards->taken], 1);
    for (int64_t file = 0; file < shards->file_count; file++)
        for (int64_t stack = 0; stack < shards->files[file].stacks.count; stack++)
            take_stack_records(&shards->files[file].stacks.items[stack],
                               (shard_chunk_t){.shard = shard_id(shards, file), .stack = stack},
                               records);
}

static status_t flush_shards(array_writer_t *base, diag_t *diag)
{
    const shards_t *shards = (shards_t *)base;
    for (const shard_t *shard = shards->files; shard < shards->files + shards->file_count; shard++)
        TRY(descriptor_flush(shard->descriptor, shards->sync, shard->path, diag));
    return STATUS_OK;
}

static status_t index_stacks(const char *path, int64_t end, const output_dataset_t *stacks,
                             int64_t count, diag_t *diag)
{
    hid_t file = H5I_INVALID_HID;
    TRY(driver_create_around(path, OUTPUT_DATA_START, end, &file, diag));
    status_t status = STATUS_OK;
    for (int64_t i = 0; i < count && status == STATUS_OK; i++) {
        const short_string_t name = format_stack(i);
        output_dataset_t dataset = stacks[i];
        dataset.path = name.chars;
        status = index_create_dataset(file, &dataset, diag);
    }
    return driver_finish(file, status, diag);
}

status_t shards_index(const char *path, int64_t end, const output_dataset_t *stacks, int64_t count,
                      diag_t *diag)
{
    hdf5_lock();
    const status_t status = hdf5_leave(index_stacks(path, end, stacks, count, diag), diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "%s: ", path);
    return status;
}

static status_t finish_shard(const shard_t *shard, bool sync, diag_t *diag)
{
    if (shard->stacks.count == 0) {
        (void)unlink(shard->path);
        return STATUS_OK;
    }
    output_dataset_t *stacks = NEW(output_dataset_t, shard->stacks.count);
    for (int64_t i = 0; i < shard->stacks.count; i++) {
        const file_writer_t *writer = shard->stacks.items[i].writer;
        stacks[i] = (output_dataset_t){.dtype = writer->base.dtype,
                                       .shape = writer->base.shape,
                                       .storage = writer->base.storage,
                                       .address = writer->place.address,
                                       .chunks = writer->chunks.items,
                                       .chunk_count = writer->chunks.count};
        stacks[i].shape.extent[0] = shard->stacks.items[i].rows;
    }
    const status_t status =
        shards_index(shard->path, atomic_load(&shard->end), stacks, shard->stacks.count, diag);
    free(stacks);
    TRY(status);
    return descriptor_flush(shard->descriptor, sync, shard->path, diag);
}

status_t shards_finish(array_writer_t *writer, diag_t *diag)
{
    shards_t *shards = (shards_t *)writer;
    for (int64_t i = 0; i < shards->file_count; i++)
        TRY(finish_shard(&shards->files[i], shards->sync, diag));
    shards->stays = true;
    return STATUS_OK;
}

static status_t close_shards(array_writer_t *base, diag_t *diag)
{
    shards_t *shards = (shards_t *)base;
    for (int64_t i = 0; i < shards->file_count; i++) {
        shard_t *shard = &shards->files[i];
        for (int64_t k = 0; k < shard->stacks.count; k++) {
            array_writer_t *stack = &shard->stacks.items[k].writer->base;
            (void)array_writer_close(&stack, diag); /* it has no file of its own, so cannot fail */
        }
        if (shard->descriptor >= 0)
            (void)close(shard->descriptor);
        if (shard->descriptor >= 0 && !shards->stays)
            (void)unlink(shard->path);
        free(shard->stacks.items);
        free(shard->path);
    }
    pthread_mutex_destroy(&shards->lock);
    free(shards->records.items);
    free(shards->files);
    free(shards);
    return STATUS_OK;
}

status_t shards_open(const output_t *output, int64_t dataset, int64_t files,
                     const saved_array_t *array, array_writer_t **writer, diag_t *diag)
{
    static const array_writer_ops_t ops = {.split = split_box,
                                           .take_records = take_records,
                                           .flush = flush_shards,
                                           .close = close_shards};
    *writer = NULL;
    if (array->shape.rank == 0 || shape_count(&array->shape) == 0 || files < 1)
        return FAIL(diag, "internal error: shards of a scalar or an empty array, or in no file");
    shards_t *shards = NEW(shards_t, 1);
    *shards = (shards_t){.base = {.ops = &ops,
                                  .dtype = array->dtype,
                                  .shape = array->shape,
                                  .storage = array->storage},
                         .dataset = dataset,
                         .rank = output->settings.peers.rank,
                         .sync = output->settings.sync,
                         .files = NEW(shard_t, files)};
    if (pthread_mutex_init(&shards->lock, NULL) != 0)
        diag_fatal("cannot create a lock");
    *writer = &shards->base;
    status_t status = STATUS_OK;
    while (shards->file_count < files && status == STATUS_OK)
        status = create_file(output, shards, diag);
    if (status != STATUS_OK)
        (void)array_writer_close(writer, diag);
    return status;
}
