/* By distribution, in linear time: the array is cut into blocks that fit the memory, and the list
 * is dealt into a bucket for each block. Each block is read once, and gives its bucket's rows. The
 * list then says from which bucket each row of the copy comes. */
#include "engine/permute.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ring/host_io.h"

enum {
    LONGEST_ROW = 256, /* bytes; copying a longer one thrice costs more than a call to read it */
    FEWEST_PICKS = 1 << 16,
    CALL_BYTES = 4096, /* one more read costs about as much as copying this */
    MOST_REREADS = 4,
    PIECE = 1 << 13, /* of the list, at a time */
    LEAST_MEMORY = 1 << 20,
    MOST_MEMORY = 1 << 30,
};

/* Counted in rows, of the file's part and of the bucket's own buffer. */
typedef struct {
    int64_t start, end, next;
    int64_t buffered, used;
} bucket_t;

/* The file holds the copy, then the buckets' rows, then their places within the blocks. */
typedef struct {
    const source_t *array, *list;
    int64_t first, count; /* of the list */
    int64_t row_bytes, block_rows;
    const _Atomic(const char *) *stop_reason;
    int descriptor;
    bucket_t *buckets;
    int64_t bucket_count;
    uint8_t *memory; /* for a block, or for the buckets' buffers */
    totals_t moved;
    int64_t picks[PIECE];
    int32_t places[PIECE];
    uint8_t rows[PIECE * LONGEST_ROW];
} permutation_t;

static int64_t address_of_rows(const permutation_t *p, int64_t index)
{
    return (p->count + index) * p->row_bytes;
}

static int64_t address_of_places(const permutation_t *p, int64_t index)
{
    return 2 * p->count * p->row_bytes + index * (int64_t)sizeof(int32_t);
}

static status_t read_picks(permutation_t *p, int64_t done, int64_t *count, diag_t *diag)
{
    if (*p->stop_reason)
        return STATUS_STOPPED;
    *count = min64(PIECE, p->count - done);
    TRY(read_stretch(p->list, p->first + done, 1, *count, p->picks, diag));
    const int64_t rows = source_info(p->array)->shape.extent[0];
    for (int64_t i = 0; i < *count; i++)
        if (p->picks[i] < 0 || p->picks[i] >= rows)
            return FAIL(diag, "the list of rows is damaged");
    return STATUS_OK;
}

/* Sizes the buckets. The list is scattered if batches of `batch_rows` would go over the same part
 * of the array again and again, and in so many runs that reading all of it is cheaper. */
static status_t count_picks(permutation_t *p, int64_t batch_rows, bool *is_scattered, diag_t *diag)
{
    int64_t runs = 0, previous = -1, low = INT64_MAX, high = 0, left_in_batch = batch_rows;
    double covered = 0;
    for (int64_t done = 0, count = 0; done < p->count; done += count) {
        TRY(read_picks(p, done, &count, diag));
        for (int64_t i = 0; i < count; i++) {
            const int64_t row = p->picks[i];
            p->buckets[row / p->block_rows].end++;
            runs += row != previous + 1;
            previous = row;
            low = min64(low, row);
            high = max64(high, row);
            if (--left_in_batch == 0) {
                covered += (double)(high - low + 1);
                low = INT64_MAX, high = 0, left_in_batch = batch_rows;
            }
        }
    }
    for (int64_t k = 1; k < p->bucket_count; k++) {
        p->buckets[k].start = p->buckets[k - 1].end;
        p->buckets[k].end += p->buckets[k].start;
    }
    const int64_t rows = source_info(p->array)->shape.extent[0];
    *is_scattered =
        covered > MOST_REREADS * (double)rows && runs >= rows * p->row_bytes / CALL_BYTES;
    return STATUS_OK;
}

/* Returns how many items of that size each bucket's buffer holds. */
static int64_t rewind_buckets(permutation_t *p, int64_t size)
{
    for (bucket_t *it = p->buckets; it < p->buckets + p->bucket_count; it++)
        *it = (bucket_t){.start = it->start, .end = it->end, .next = it->start};
    return p->block_rows * p->row_bytes / p->bucket_count / size;
}

static status_t write_bucket(permutation_t *p, bucket_t *bucket, const int32_t *buffer,
                             diag_t *diag)
{
    TRY(descriptor_write(p->descriptor, buffer, bucket->buffered * (int64_t)sizeof *buffer,
                         address_of_places(p, bucket->next), diag));
    bucket->next += bucket->buffered;
    bucket->buffered = 0;
    return STATUS_OK;
}

static status_t deal_picks(permutation_t *p, diag_t *diag)
{
    const int64_t room = rewind_buckets(p, sizeof(int32_t));
    for (int64_t done = 0, count = 0; done < p->count; done += count) {
        TRY(read_picks(p, done, &count, diag));
        for (int64_t i = 0; i < count; i++) {
            const int64_t k = p->picks[i] / p->block_rows;
            bucket_t *bucket = &p->buckets[k];
            int32_t *buffer = (int32_t *)p->memory + k * room;
            buffer[bucket->buffered++] = (int32_t)(p->picks[i] % p->block_rows);
            if (bucket->buffered == room || bucket->next + bucket->buffered == bucket->end)
                TRY(write_bucket(p, bucket, buffer, diag));
        }
    }
    return STATUS_OK;
}

static status_t fill_bucket(permutation_t *p, int64_t k, diag_t *diag)
{
    const shape_t *shape = &source_info(p->array)->shape;
    box_t block = {.rank = shape->rank, .start = {k * p->block_rows}};
    for (int axis = 0; axis < shape->rank; axis++) {
        block.step[axis] = 1;
        block.count[axis] = shape->extent[axis];
    }
    block.count[0] = min64(p->block_rows, shape->extent[0] - block.start[0]);
    shape_strides(shape, block.stride);
    if (*p->stop_reason)
        return STATUS_STOPPED;
    TRY(read_box(p->array, &block, p->memory, &p->moved, diag));
    for (int64_t next = p->buckets[k].start; next < p->buckets[k].end; next += PIECE) {
        const int64_t count = min64(PIECE, p->buckets[k].end - next);
        TRY(descriptor_read(p->descriptor, p->places, count * (int64_t)sizeof *p->places,
                            address_of_places(p, next), diag));
        for (int64_t i = 0; i < count; i++)
            memcpy(p->rows + i * p->row_bytes, p->memory + p->places[i] * p->row_bytes,
                   (size_t)p->row_bytes);
        TRY(descriptor_write(p->descriptor, p->rows, count * p->row_bytes, address_of_rows(p, next),
                             diag));
    }
    return STATUS_OK;
}

static status_t read_bucket(permutation_t *p, bucket_t *bucket, uint8_t *buffer, int64_t room,
                            diag_t *diag)
{
    const int64_t address = address_of_rows(p, bucket->next);
    bucket->used = 0;
    bucket->buffered = min64(room, bucket->end - bucket->next);
    bucket->next += bucket->buffered;
    return descriptor_read(p->descriptor, buffer, bucket->buffered * p->row_bytes, address, diag);
}

static status_t merge_buckets(permutation_t *p, diag_t *diag)
{
    const int64_t room = rewind_buckets(p, p->row_bytes);
    for (int64_t done = 0, count = 0; done < p->count; done += count) {
        TRY(read_picks(p, done, &count, diag));
        for (int64_t i = 0; i < count; i++) {
            const int64_t k = p->picks[i] / p->block_rows;
            bucket_t *bucket = &p->buckets[k];
            uint8_t *buffer = p->memory + k * room * p->row_bytes;
            if (bucket->used == bucket->buffered)
                TRY(read_bucket(p, bucket, buffer, room, diag));
            memcpy(p->rows + i * p->row_bytes, buffer + bucket->used++ * p->row_bytes,
                   (size_t)p->row_bytes);
        }
        TRY(descriptor_write(p->descriptor, p->rows, count * p->row_bytes, done * p->row_bytes,
                             diag));
    }
    return STATUS_OK;
}

static status_t write_copy(permutation_t *p, diag_t *diag)
{
    TRY(mem_bulk(p->block_rows * p->row_bytes, "a block of rows", (void **)&p->memory, diag));
    TRY(deal_picks(p, diag));
    for (int64_t k = 0; k < p->bucket_count; k++)
        if (p->buckets[k].end > p->buckets[k].start)
            TRY(fill_bucket(p, k, diag));
    TRY(merge_buckets(p, diag));
    if (ftruncate(p->descriptor, p->count * p->row_bytes) != 0)
        return FAIL_ERRNO(diag, errno, "cannot shorten the copy");
    return STATUS_OK;
}

/* The journal's scratch files have the serials from 0 on. */
static status_t make_copy(execution_t *execution, permutation_t *p, source_t **copy, diag_t *diag)
{
    const source_info_t *info = source_info(p->array);
    shape_t shape = info->shape;
    shape.extent[0] = p->count;
    char *path = scratch_file_path(&execution->output->scratch, -1 - comm_rank(execution->comm));
    p->descriptor = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    status_t status = STATUS_OK;
    if (p->descriptor < 0) {
        status = FAIL_ERRNO(diag, errno, "cannot create %s", path);
    } else {
        status = write_copy(p, diag);
        if (close(p->descriptor) != 0 && status == STATUS_OK)
            status = FAIL_ERRNO(diag, errno, "cannot write %s", path);
        if (status == STATUS_OK)
            status = source_from_file(path, info->dtype, &shape, &(shape_t){0}, copy, diag);
        path_remove(path);
    }
    free(path);
    return status;
}

/* The part of the list that the tiles need for a buffer. */
static void find_share(permutation_t *p, const pass_t *pass, const tile_spans_t *tiles,
                       int64_t buffer)
{
    batch_t batch = {0};
    int64_t first = INT64_MAX, end = 0;
    for (const tile_span_t *span = tiles->items; span < tiles->items + tiles->count; span++) {
        for (int64_t number = span->first * batches_a_tile(pass);
             number < span->end * batches_a_tile(pass); number++) {
            batch_place(&batch, pass, number);
            const box_t *box = &batch.box[buffer];
            if (batch.buffer_needed[buffer]) {
                first = min64(first, box->start[0]);
                end = max64(end, box->start[0] + (box->count[0] - 1) * box->step[0] + 1);
            }
        }
    }
    batch_free(&batch);
    p->first = first;
    p->count = max64(0, end - first);
}

static picked_copy_t copy_if_scattered(execution_t *execution, const pass_t *pass,
                                       const tile_spans_t *tiles, int64_t index)
{
    intermediates_t *intermediates = &execution->program->intermediates;
    const buffer_t *buffer = &pass->buffers.items[index];
    const footprint_t *footprint = &pass->footprint;
    const int64_t ring_bytes =
        pass->slots * (footprint->slot_in + footprint->slot_out + footprint->row_lists);
    const int64_t rows = buffer->from->shape.extent[0];
    permutation_t *p = NEW(permutation_t, 1);
    p->array = intermediate_source(intermediates, buffer->from, buffer->original);
    p->list = intermediate_source(intermediates, buffer->rows, false);
    p->stop_reason = &execution->options->stop_reason;
    p->row_bytes = node_bytes(buffer->from) / rows;
    p->block_rows = min64(max64(ring_bytes, LEAST_MEMORY), MOST_MEMORY) / p->row_bytes;
    p->bucket_count = ceil_div(rows, p->block_rows);
    find_share(p, pass, tiles, index);
    picked_copy_t copy = {.first = p->first};
    status_t status = STATUS_OK;
    diag_t diag = {0};
    /* Each bucket needs a buffer that is worth a call. */
    if (p->count >= FEWEST_PICKS && p->bucket_count <= p->block_rows * p->row_bytes / LONGEST_ROW) {
        activity_t *activity = execution->dev->activity;
        const double begin = activity_enter(activity, STAGE_READ);
        bool is_scattered = false;
        p->buckets = NEW(bucket_t, p->bucket_count);
        status = count_picks(p, span_capacity(&buffer->region.span[0]), &is_scattered, &diag);
        if (status == STATUS_OK && is_scattered)
            status = make_copy(execution, p, &copy.source, &diag);
        activity_leave(activity,
                       (timed_span_t){.stage = STAGE_READ, .batch = RESIDENT_TILE, .begin = begin});
        p->moved.streaming = clock_seconds() - begin;
        activity_count(activity, &p->moved);
    }
    /* The pass can do without the copy, and meets any fault of the input again. */
    if (status != STATUS_OK && status != STATUS_STOPPED)
        diag_warn("picked rows are read one by one, which is slow: %s", diag.message);
    free(p->memory);
    free(p->buckets);
    free(p);
    return copy;
}

static bool picks_short_rows_from_file(intermediates_t *intermediates, const buffer_t *buffer)
{
    if (!buffer->rows || buffer->row_axis != 0 || buffer->from_memory || buffer->resident ||
        buffer->compressed.bytes || holding_of_load(intermediates, buffer))
        return false;
    const int64_t bytes = node_bytes(buffer->from);
    return bytes > 0 && bytes / buffer->from->shape.extent[0] <= LONGEST_ROW;
}

picked_copy_t *permute_rows(execution_t *execution, const pass_t *pass, const tile_spans_t *tiles)
{
    picked_copy_t *copies = NEW(picked_copy_t, pass->buffers.count);
    for (int64_t i = 0; i < pass->buffers.count && output_is_open(execution->output); i++)
        if (picks_short_rows_from_file(&execution->program->intermediates, &pass->buffers.items[i]))
            copies[i] = copy_if_scattered(execution, pass, tiles, i);
    return copies;
}

status_t permute_has_copies(execution_t *execution, const pass_t *pass, const picked_copy_t *copies,
                            bool *any, diag_t *diag)
{
    bool picks = false;
    *any = false;
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        picks |= pass->buffers.items[i].rows != NULL;
        *any |= copies[i].source != NULL;
    }
    return picks ? comm_allreduce(execution->comm, any, 1, DTYPE_BOOL, COMM_OR, diag) : STATUS_OK;
}

void permute_free(const pass_t *pass, picked_copy_t *copies)
{
    for (int64_t i = 0; i < pass->buffers.count; i++)
        source_close(&copies[i].source);
    free(copies);
}
