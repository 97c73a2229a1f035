/* HDF5's shuffle filter: byte 0 of every element, then byte 1 of every element, and so on. */
#include <inttypes.h>
#include <string.h>

#include "io/codec/table.h"

/* Inlined with a constant size and direction, these loops are vectorised. */
static inline void transpose_elements(uint8_t *restrict to, const uint8_t *restrict from,
                                      int64_t count, int64_t size, bool undo)
{
    for (int64_t i = 0; undo && i < count; i++)
        for (int64_t byte = 0; byte < size; byte++)
            to[i * size + byte] = from[byte * count + i];
    for (int64_t i = 0; !undo && i < count; i++)
        for (int64_t byte = 0; byte < size; byte++)
            to[byte * count + i] = from[i * size + byte];
}

static void shuffle_bytes(uint8_t *to, bytes_t from, int64_t size, bool undo)
{
    const int64_t count = size > 1 ? from.count / size : 0;
    if (size == 2)
        transpose_elements(to, from.data, count, 2, undo);
    else if (size == 4)
        transpose_elements(to, from.data, count, 4, undo);
    else if (size == 8)
        transpose_elements(to, from.data, count, 8, undo);
    else
        transpose_elements(to, from.data, count, size, undo);
    memcpy(to + count * size, from.data + count * size, (size_t)(from.count - count * size));
}

void shuffle_encode(uint8_t *shuffled, bytes_t elements, int64_t size)
{
    shuffle_bytes(shuffled, elements, size, false);
}

static status_t decode(decoding_t *decoding, diag_t *diag)
{
    if (decoding->stored.count > decoding->capacity)
        return FAIL(diag, "it holds %" PRId64 " bytes, where at most %" PRId64 " belong",
                    decoding->stored.count, decoding->capacity);
    shuffle_bytes(decoding->decoded, decoding->stored, decoding->filter->values[0], true);
    decoding->decoded_bytes = decoding->stored.count;
    return STATUS_OK;
}

static int64_t stored_size(int64_t bytes)
{
    return bytes;
}

static bool describe(const filter_t *filter, const uint8_t *header, chunk_scheme_t *scheme)
{
    (void)header;
    if (scheme->shuffle != SHUFFLE_NONE || filter->values[0] != scheme->element_size)
        return false;
    scheme->shuffle = SHUFFLE_BYTES;
    scheme->shuffled_bytes = scheme->expanded_bytes;
    return true;
}

const codec_t shuffle_codec = {
    .filter_id = FILTER_SHUFFLE,
    .name = "shuffle",
    .decode = decode,
    .stored_size = stored_size,
    .describe = describe,
};
