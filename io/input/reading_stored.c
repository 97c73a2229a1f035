/* The tasks of a compressed reading. Each reads its stored bytes a step at a time, and scans them
 * for blocks while they are still in the core's cache. */
#include <string.h>

#include "io/input/reading_plan.h"

enum { STEP_BYTES = 256 << 10 };

/* Its bounds count from the first stored byte of the buffer. */
typedef struct {
    const reading_t *reading;
    const upload_ops_t *upload_ops;
    const compressed_chunk_t *last; /* of the task */
    uint8_t *buffer;
    int64_t begin, filled, end;
} window_t;

static status_t send_window(const window_t *window, diag_t *diag)
{
    const upload_ops_t *upload_ops = window->upload_ops;
    if (!upload_ops || window->end == window->begin)
        return STATUS_OK;
    return upload_ops->send(upload_ops->context,
                            window->reading->layout.stored_offset + window->begin,
                            window->end - window->begin, diag);
}

/* What is left is cut evenly, as a short window costs as many calls as a long one. */
static status_t next_window(window_t *window, diag_t *diag)
{
    const upload_ops_t *upload_ops = window->upload_ops;
    const reading_t *reading = window->reading;
    const int64_t rest = compressed_chunk_end(window->last) - window->end;
    TRY(send_window(window, diag));
    window->begin = window->end;
    window->end += upload_ops ? ceil_div(rest, ceil_div(rest, reading->bounce_bytes)) : rest;
    if (upload_ops)
        return upload_ops->borrow(upload_ops->context, &window->buffer, diag);
    window->buffer = reading->buffer + reading->layout.stored_offset + window->begin;
    return STATUS_OK;
}

/* Reads on in this chunk, and in those that follow it in the file: a small step if the page cache
 * has it, and else all that fits, since disks want large requests. */
static status_t fill_window(window_t *window, const compressed_chunk_t *chunk, diag_t *diag)
{
    const int64_t from = window->filled, shift = chunk->place.address - chunk->offset;
    while (chunk < window->last && compressed_chunk_end(chunk) < window->end &&
           chunk[1].store == chunk->store && chunk[1].place.address - chunk[1].offset == shift)
        chunk++;
    window->filled = min64(compressed_chunk_end(chunk), window->end);
    uint8_t *to = window->buffer + (from - window->begin);
    if (window->filled - from > STEP_BYTES &&
        file_read_at_once(chunk->store->file, to, STEP_BYTES, from + shift)) {
        window->filled = from + STEP_BYTES;
        return STATUS_OK;
    }
    return file_read(chunk->store->file, to, window->filled - from, from + shift, diag);
}

static status_t blame(status_t status, const compressed_chunk_t *chunk, diag_t *diag)
{
    if (status != STATUS_OK)
        store_blame(chunk->store, chunk->chunk, diag);
    return status;
}

static status_t read_chunk(window_t *window, const compressed_chunk_t *chunk, block_scan_t *scan,
                           diag_t *diag)
{
    for (int64_t at = chunk->offset; at < compressed_chunk_end(chunk);
         at = chunk->offset + scan->seen) {
        if (at == window->end)
            TRY(next_window(window, diag));
        if (at == window->filled)
            TRY(blame(fill_window(window, chunk, diag), chunk, diag));
        const bytes_t stretch = {.data = window->buffer + (at - window->begin),
                                 .count = min64(compressed_chunk_end(chunk), window->filled) - at};
        TRY(blame(window->reading->device->scan(scan, stretch, diag), chunk, diag));
    }
    return STATUS_OK;
}

static status_t fill_tables(reading_t *reading, const compressed_chunk_t *chunk,
                            const block_scan_t *scan, diag_t *diag)
{
    const compressed_piece_t *pieces = reading->pieces.items;
    uint8_t *entries = reading->buffer + reading->layout.blocks_offset +
                       chunk->first_block * reading->device->entry_bytes;
    if (scan->irregular)
        atomic_store(&reading->irregular, true);
    memcpy((compressed_piece_t *)reading->buffer + chunk->first_piece, pieces + chunk->first_piece,
           (size_t)chunk->piece_count * sizeof *pieces);
    return reading->device->list_blocks(scan, pieces, chunk->first_piece, chunk->piece_count,
                                        entries, diag);
}

status_t reading_run_compressed(reading_t *reading, int64_t task, const upload_ops_t *upload_ops,
                                codec_scratch_t *scratch, diag_t *diag)
{
    const task_t *chosen = &reading->tasks.items[task];
    const compressed_chunk_t *chunk = reading->chunks.items + chosen->first;
    window_t window = {.reading = reading,
                       .upload_ops = upload_ops,
                       .last = chunk + chosen->count - 1,
                       .begin = chunk->offset,
                       .filled = chunk->offset,
                       .end = chunk->offset};
    for (; chunk <= window.last; chunk++) {
        block_scan_t scan = {.block_index = store_block_index(chunk->store)};
        scan.block_index.offset = reading->layout.stored_offset + chunk->offset;
        scan.block_index.number = chunk - reading->chunks.items;
        scan.block_index.bytes = chunk->place.bytes;
        uint8_t *starts = NULL;
        TRY(scratch_buffer(scratch, SCRATCH_BLOCK,
                           reading->device->most_blocks(&scan.block_index) *
                               (int64_t)sizeof *scan.starts,
                           &starts, diag));
        scan.starts = (uint32_t *)starts;
        TRY(read_chunk(&window, chunk, &scan, diag));
        TRY(blame(fill_tables(reading, chunk, &scan, diag), chunk, diag));
    }
    return send_window(&window, diag);
}
