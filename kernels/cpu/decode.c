#include <lz4.h>
#include <string.h>

#include "kernels/codecs/bitshuffle.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/interpreter.h"

enum { BLOCKS_A_TASK = 128 };

/* Copies the wanted ones of a block's elements, a row of the chunk at a time. */
static void place(const decode_request_t *request, const compressed_piece_t *piece,
                  const compressed_block_t *block, const char *elements)
{
    enum { LAST = COMPRESSED_RANK - 1 };
    const int64_t size = request->layout.element_size, width = piece->chunk[LAST];
    const int64_t first = block->first, end = first + block->count;
    for (int64_t row = first / width; row * width < end; row++) {
        const int64_t left = row * width + piece->start[LAST];
        const int64_t from = max64(left, first), to = min64(left + piece->count[LAST], end);
        int64_t target = piece->target + from - left, rest = row;
        bool wanted = from < to;
        for (int axis = LAST - 1; axis >= 0; rest /= piece->chunk[axis--]) {
            const int64_t along = rest % piece->chunk[axis] - piece->start[axis];
            wanted &= along >= 0 && along < piece->count[axis];
            target += along * request->layout.stride[axis];
        }
        if (wanted)
            memcpy((char *)request->box + target * size, elements + (from - first) * size,
                   (size_t)((to - from) * size));
    }
}

static bool decode_block(const decode_request_t *request, const compressed_block_t *block)
{
    _Alignas(64) char planes[COMPRESSED_MAX_BLOCK], elements[COMPRESSED_MAX_BLOCK];
    const compressed_piece_t *piece =
        (const compressed_piece_t *)request->compressed + block->piece;
    const char *stored = (const char *)request->compressed + block->offset;
    const int64_t size = request->layout.element_size;
    if (block->count < 8) {
        place(request, piece, block, stored);
        return true;
    }
    const int bytes = (int)(block->count * size);
    if (LZ4_decompress_safe(stored, planes, block->stored, bytes) != bytes)
        return false;
    const int64_t into_run = (int64_t)block->first - piece->run_first;
    if (into_run >= 0 && into_run + block->count <= piece->run_count) {
        bitunshuffle_block((char *)request->box + (piece->target + into_run) * size, planes,
                           block->count, size);
    } else {
        bitunshuffle_block(elements, planes, block->count, size);
        place(request, piece, block, elements);
    }
    return true;
}

static status_t decode_bitshuffle_lz4(void *context, int64_t task, int worker, diag_t *diag)
{
    (void)worker, (void)diag;
    const decode_request_t *request = context;
    const compressed_block_t *blocks =
        (const compressed_block_t *)((const char *)request->compressed +
                                     request->layout.blocks_offset);
    const int64_t end = min64((task + 1) * BLOCKS_A_TASK, request->layout.block_count);
    for (int64_t i = task * BLOCKS_A_TASK; i < end; i++)
        if (blocks[i].count && !decode_block(request, &blocks[i]))
            status_raise(request->status, DEVICE_BAD_BLOCK);
    return STATUS_OK;
}

status_t cpu_decode(decode_request_t *request, pool_t *pool, diag_t *diag)
{
    if (request->layout.codec != DEVICE_CODEC_BITSHUFFLE_LZ4)
        return FAIL(diag, "internal error: the CPU back end leaves this codec to the readers");
    return pool_run(pool, decode_bitshuffle_lz4, request,
                    ceil_div(request->layout.block_count, BLOCKS_A_TASK), diag);
}
