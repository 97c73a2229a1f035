#include "io/output/file_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sync.h"
#include "io/codec/codec.h"
#include "io/output/write_task.h"
#include "io/posix/file.h"

enum {
    LARGE_WRITE_BYTES = 256 << 10,
    LEAST_MAPPED_ON_TMPFS = 64 << 10,
    LEAST_MAPPED_RUN = 4 * HUGE_PAGE,
    LEAST_MAPPED_ARRAY = 64 << 20,
};

/* One task at work. It gathers its writes, so that many small ones make one record and one message.
 */
typedef struct {
    file_writer_t *writer;
    write_task_t *task;
    codec_scratch_t *scratch;
    int64_t least_mapped; /* the bytes from which a write goes through the mapping */
    range_t range;
    outbox_t outbox;
} file_task_t;

static bool is_compressed(const file_writer_t *writer)
{
    return writer->base.storage.compression != COMPRESSION_NONE;
}

static int64_t fixed_bytes(const file_writer_t *writer)
{
    return storage_fixed_bytes(writer->base.dtype, &writer->base.shape, &writer->base.storage);
}

static bool writes_back_early(const file_writer_t *writer)
{
    return writer->place.is_output && writer->place.sync && !writer->on_tmpfs;
}

static void end_range(file_task_t *work)
{
    if (work->range.count == 0)
        return;
    pthread_mutex_lock(&work->writer->lock);
    PUSH(work->writer->ranges, work->range);
    pthread_mutex_unlock(&work->writer->lock);
    work->range.count = 0;
}

static status_t write_piece(array_writer_t *base, const void *data, int64_t bytes, int64_t address,
                            diag_t *diag)
{
    const file_writer_t *writer = (file_writer_t *)base;
    const status_t status = descriptor_write(writer->place.descriptor, data, bytes, address, diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "%s: ", writer->name);
    return status;
}

static status_t write_bytes(file_task_t *work, const uint8_t *data, int64_t bytes, int64_t address,
                            diag_t *diag)
{
    file_writer_t *writer = work->writer;
    const file_place_t *place = &writer->place;
    const bool large = bytes >= LARGE_WRITE_BYTES;
    /* Only a hint: ext4 allocates a whole extent faster than one block after another. */
    if (large && place->allocates_first)
        (void)!fallocate(place->descriptor, 0, address, bytes);
    if (place->peers) {
        const byte_span_t own = sharing_forward(&work->outbox, data, bytes, address);
        TRY(write_piece(&writer->base, data + own.offset, own.bytes, address + own.offset, diag));
    } else if (bytes < work->least_mapped || !mapped_write(writer->mapped, data, bytes, address)) {
        TRY(write_piece(&writer->base, data, bytes, address, diag));
    }
    /* The checksum comes second, since the write has brought the bytes into the cache. */
    while (!place->sync && !range_extend(&work->range, data, bytes, address))
        end_range(work);
    /* Only a hint: the disk starts now and not at the final fsync, which reports any error. */
    if (large && writes_back_early(writer))
        (void)sync_file_range(place->descriptor, address, bytes, SYNC_FILE_RANGE_WRITE);
    if (place->is_output)
        work->task->stored_bytes += bytes;
    return STATUS_OK;
}

/* Each copy doubles what has been filled. */
static void fill_elements(uint8_t *target, int64_t bytes, const void *element, int64_t size)
{
    memcpy(target, element, (size_t)size);
    for (int64_t done = size; done < bytes; done *= 2)
        memcpy(target + done, target, (size_t)min64(done, bytes - done));
}

/* Points `dense` at a tile padded to `shape`. It is copied to `target` if that is given; otherwise
 * to the scratch buffer, unless it is dense already. */
static status_t make_dense(const file_task_t *work, const write_tile_t *tile, const shape_t *shape,
                           uint8_t *target, const uint8_t **dense, diag_t *diag)
{
    const write_part_t *part = work->task->part;
    const int64_t size = dtype_size(part->writer->dtype), bytes = shape_count(shape) * size;
    const strided_t copy = plan_dense_copy(&tile->count, part->box.stride, shape, size);
    *dense = part->buffer + tile->offset;
    if (!target && copy.run == bytes)
        return STATUS_OK;
    if (!target)
        TRY(scratch_buffer(work->scratch, SCRATCH_CHUNK, bytes, &target, diag));
    if (!shape_equal(&tile->count, shape))
        fill_elements(target, bytes, &part->writer->storage.padding, size);
    strided_copy(&copy, target, *dense);
    *dense = target;
    return STATUS_OK;
}

/* One tile of a contiguous array. It is made dense first where that gives longer writes. */
static status_t write_window(file_task_t *work, int64_t index, diag_t *diag)
{
    const write_part_t *part = work->task->part;
    const shape_t *shape = &part->writer->shape;
    const int64_t size = dtype_size(part->writer->dtype);
    const write_tile_t tile = write_task_tile(work->task, index);
    const int64_t address =
        work->writer->place.address + row_major_index(&tile.start, shape) * size;
    int64_t dense_strides[MAX_RANK];
    shape_strides(&tile.count, dense_strides);
    const strided_t from_dense = plan_dense_copy(&tile.count, dense_strides, shape, size);
    strided_t copy = plan_dense_copy(&tile.count, part->box.stride, shape, size);
    const uint8_t *data = part->buffer + tile.offset;
    if (from_dense.run > copy.run) {
        TRY(make_dense(work, &tile, &tile.count, NULL, &data, diag));
        copy = from_dense;
    }
    cursor_t cursor = {0};
    do
        TRY(write_bytes(work, data + cursor.from, copy.run, address + cursor.to, diag));
    while (strided_advance(&copy, &cursor));
    return STATUS_OK;
}

/* These three point `data` at the task's chunks, back to back as they will be stored, and set the
 * size in each record. */
static void find_encoded_chunks(const write_task_t *task, chunk_record_t *records,
                                const uint8_t **data)
{
    const int64_t *offsets = task->encoded_offsets;
    for (int64_t i = 0; i < task->count; i++)
        records[i].bytes = offsets[i + 1] - offsets[i];
    *data = task->part->buffer + offsets[0];
}

static status_t gather_chunks(const file_task_t *work, chunk_record_t *records,
                              const uint8_t **data, diag_t *diag)
{
    const write_task_t *task = work->task;
    const shape_t *shape = &task->part->tile;
    const int64_t bytes = shape_count(shape) * dtype_size(work->writer->base.dtype);
    for (int64_t i = 0; i < task->count; i++)
        records[i].bytes = bytes;
    if (task->count == 1) {
        const write_tile_t tile = write_task_tile(task, 0);
        return make_dense(work, &tile, shape, NULL, data, diag);
    }
    uint8_t *all = NULL;
    TRY(scratch_buffer(work->scratch, SCRATCH_STORED, task->count * bytes, &all, diag));
    for (int64_t i = 0; i < task->count; i++) {
        const write_tile_t tile = write_task_tile(task, i);
        TRY(make_dense(work, &tile, shape, all + i * bytes, data, diag));
    }
    *data = all;
    return STATUS_OK;
}

static status_t compress_chunks(const file_task_t *work, chunk_record_t *records,
                                const uint8_t **data, diag_t *diag)
{
    write_task_t *task = work->task;
    const storage_t *storage = &work->writer->base.storage;
    const int64_t size = dtype_size(work->writer->base.dtype);
    const int64_t bytes = shape_count(&storage->chunks) * size;
    /* Shuffling elements of one byte changes nothing. */
    const int64_t shuffled_size = work->writer->place.never_shuffles ? 1 : size;
    const double begin = clock_seconds();
    uint8_t *next = NULL;
    TRY(scratch_buffer(work->scratch, SCRATCH_STORED,
                       task->count * codec_encoded_bound(storage->compression, bytes), &next,
                       diag));
    *data = next;
    for (int64_t i = 0; i < task->count; i++) {
        const write_tile_t tile = write_task_tile(task, i);
        bytes_t chunk = {.count = bytes};
        TRY(make_dense(work, &tile, &storage->chunks, NULL, &chunk.data, diag));
        TRY(codec_encode(storage, chunk, shuffled_size, next, &records[i].bytes, work->scratch,
                         diag));
        next += records[i].bytes;
    }
    task->compressing_seconds += clock_seconds() - begin;
    return STATUS_OK;
}

/* Sets the index and the address in each record. */
static status_t place_chunks(const file_task_t *work, chunk_record_t *records, diag_t *diag)
{
    const write_task_t *task = work->task;
    const file_writer_t *writer = work->writer;
    const shape_t grid = shape_grid(&writer->base.shape, &task->part->tile);
    int64_t total = 0, address = 0;
    for (int64_t i = 0; i < task->count; i++) {
        const write_tile_t tile = write_task_tile(task, i);
        const shape_t position = shape_grid(&tile.start, &task->part->tile);
        records[i].index = row_major_index(&position, &grid);
        total += records[i].bytes;
    }
    if (is_compressed(writer))
        TRY(writer->place.space.reserve(writer->place.space.context, total, &address, diag));
    for (int64_t i = 0; i < task->count; i++) {
        if (!is_compressed(writer))
            address = writer->place.address + records[i].index * records[i].bytes;
        records[i].address = address;
        address += records[i].bytes;
    }
    return STATUS_OK;
}

static status_t write_chunks(file_task_t *work, diag_t *diag)
{
    const write_task_t *task = work->task;
    file_writer_t *writer = work->writer;
    chunk_record_t records[MOST_TASK_CHUNKS];
    const uint8_t *data = NULL;
    memset(records, 0, (size_t)task->count * sizeof *records);
    if (task->encoded_offsets)
        find_encoded_chunks(task, records, &data);
    else if (is_compressed(writer))
        TRY(compress_chunks(work, records, &data, diag));
    else
        TRY(gather_chunks(work, records, &data, diag));
    TRY(place_chunks(work, records, diag));
    /* Chunks that are neighbours in the file make one write. */
    for (int64_t next = 0; next < task->count;) {
        const int64_t address = records[next].address;
        int64_t bytes = 0;
        while (next < task->count && records[next].address == address + bytes)
            bytes += records[next++].bytes;
        TRY(write_bytes(work, data, bytes, address, diag));
        data += bytes;
    }
    if (!writer->place.is_output) /* a scratch file has no index */
        return STATUS_OK;
    pthread_mutex_lock(&writer->lock);
    for (int64_t i = 0; i < task->count; i++)
        PUSH(writer->chunks, records[i]);
    pthread_mutex_unlock(&writer->lock);
    return STATUS_OK;
}

/* Whether a box fills the file without leaving gaps for later batches. */
static bool goes_in_long_runs(const array_writer_t *writer, const box_t *box)
{
    int64_t run = dtype_size(writer->dtype);
    for (int axis = box->rank - 1; axis >= 0; axis--) {
        run *= box->count[axis];
        if (box->count[axis] < writer->shape.extent[axis])
            break;
    }
    return run >= LEAST_MAPPED_RUN || writer->storage.compression != COMPRESSION_NONE;
}

/* tmpfs writes no page back, so a huge page may be filled by many batches. */
static int64_t least_mapped(const file_writer_t *writer, const box_t *box)
{
    if (!writer->mapped)
        return INT64_MAX;
    if (writer->on_tmpfs)
        return LEAST_MAPPED_ON_TMPFS;
    return goes_in_long_runs(&writer->base, box) ? LARGE_WRITE_BYTES : INT64_MAX;
}

static status_t write_tiles(array_writer_t *base, write_task_t *task, codec_scratch_t *scratch,
                            diag_t *diag)
{
    file_writer_t *writer = (file_writer_t *)base;
    file_task_t work = {.writer = writer,
                        .task = task,
                        .scratch = scratch,
                        .least_mapped = least_mapped(writer, &task->part->box),
                        .outbox = {.peers = writer->place.peers,
                                   .writer_id = writer->place.writer_id,
                                   .is_appended = is_compressed(writer),
                                   .array_start = writer->place.address,
                                   .array_bytes = fixed_bytes(writer)}};
    status_t status = STATUS_OK;
    if (base->storage.chunks.rank > 0) {
        status = write_chunks(&work, diag);
    } else {
        for (int64_t i = 0; i < task->count && status == STATUS_OK; i++)
            status = write_window(&work, i, diag);
    }
    end_range(&work);
    sharing_finish(&work.outbox);
    return status;
}

static void take_records(array_writer_t *base, records_t *records)
{
    file_writer_t *writer = (file_writer_t *)base;
    records_add(records, RECORDS_CHUNKS, writer->chunks.items, writer->chunks.count);
    records_add(records, RECORDS_RANGES, writer->ranges.items, writer->ranges.count);
    writer->chunks.count = writer->ranges.count = 0;
}

static status_t flush_writer(array_writer_t *base, diag_t *diag)
{
    const file_writer_t *writer = (file_writer_t *)base;
    if (!writer->place.owns_descriptor)
        return STATUS_OK;
    return descriptor_flush(writer->place.descriptor, writer->place.sync, writer->name, diag);
}

static status_t close_writer(array_writer_t *base, diag_t *diag)
{
    file_writer_t *writer = (file_writer_t *)base;
    status_t status = STATUS_OK;
    mapped_destroy(&writer->mapped);
    if (writer->place.owns_descriptor && close(writer->place.descriptor) != 0)
        status = FAIL_ERRNO(diag, errno, "cannot write %s", writer->name);
    pthread_mutex_destroy(&writer->lock);
    free(writer->chunks.items);
    free(writer->ranges.items);
    free(writer->name);
    free(writer);
    return status;
}

/* With early write-back, a mapping would send some huge pages to the disk twice. */
static void map_if_large(file_writer_t *writer)
{
    const file_place_t *place = &writer->place;
    const int64_t bytes = shape_count(&writer->base.shape) * dtype_size(writer->base.dtype);
    if (!place->may_map || place->peers || writes_back_early(writer) || bytes < LEAST_MAPPED_ARRAY)
        return;
    if (is_compressed(writer)) /* its chunks may go anywhere in the file */
        writer->mapped = mapped_create(place->descriptor, 0, INT64_MAX);
    else
        writer->mapped =
            mapped_create(place->descriptor, place->address, place->address + fixed_bytes(writer));
}

file_writer_t *file_writer_create(dtype_t dtype, const shape_t *shape, const storage_t *storage,
                                  const file_place_t *place)
{
    static const array_writer_ops_t ops = {.write = write_tiles,
                                           .write_piece = write_piece,
                                           .take_records = take_records,
                                           .flush = flush_writer,
                                           .close = close_writer};
    file_writer_t *writer = NEW(file_writer_t, 1);
    writer->base =
        (array_writer_t){.ops = &ops, .dtype = dtype, .shape = *shape, .storage = *storage};
    writer->place = *place;
    writer->place.name = writer->name = mem_string(place->name);
    if (pthread_mutex_init(&writer->lock, NULL) != 0)
        diag_fatal("cannot create a lock");
    writer->on_tmpfs = descriptor_system(place->descriptor) == SYSTEM_TMPFS;
    map_if_large(writer);
    return writer;
}
