/* HDF5's Fletcher-32 checksum, which follows the bytes that it covers. */
#include "io/codec/blocks.h"
#include "io/codec/table.h"

/* Sums modulo 65535 in which only a sum of zeros is 0. */
static uint32_t fold(uint64_t sum)
{
    return sum == 0 ? 0 : (uint32_t)((sum - 1) % 65535 + 1);
}

static uint32_t fletcher32(bytes_t bytes)
{
    enum { STRETCH = 1 << 20 }; /* short enough for the sums to fit 64 bits */
    uint64_t low = 0, high = 0;
    for (int64_t at = 0; at + 1 < bytes.count; low = fold(low), high = fold(high))
        for (const int64_t end = min64(at + STRETCH, bytes.count - 1); at < end; at += 2) {
            low += (uint64_t)bytes.data[at] << 8 | bytes.data[at + 1];
            high += low;
        }
    if (bytes.count % 2) {
        low += (uint64_t)bytes.data[bytes.count - 1] << 8;
        high += low;
    }
    return fold(high) << 16 | fold(low);
}

static status_t strip_checksum(bytes_t *stored, diag_t *diag)
{
    if (stored->count < FLETCHER_BYTES)
        return FAIL(diag, "it is too short to hold its fletcher32 checksum");
    stored->count -= FLETCHER_BYTES;
    const uint32_t expected = load_little32(stored->data + stored->count);
    const uint32_t sum = fletcher32(*stored);
    /* HDF5 before 1.6.3 swapped the bytes of each half, and later ones accept that. */
    if (expected != sum && expected != ((sum & 0x00ff00ffU) << 8 | (sum >> 8 & 0x00ff00ffU)))
        return FAIL(diag, "its fletcher32 checksum is wrong");
    return STATUS_OK;
}

static int64_t stored_size(int64_t bytes)
{
    return bytes + FLETCHER_BYTES;
}

static bool describe(const filter_t *filter, const uint8_t *header, chunk_scheme_t *scheme)
{
    (void)filter, (void)header;
    const bool is_last = scheme->format != LZ77_NONE;
    if (scheme->fletcher != FLETCHER_NONE || (!is_last && scheme->shuffle != SHUFFLE_NONE))
        return false;
    scheme->fletcher = is_last ? FLETCHER_OF_STORED : FLETCHER_OF_ELEMENTS;
    scheme->expanded_bytes += is_last ? 0 : FLETCHER_BYTES;
    return true;
}

const codec_t fletcher32_codec = {
    .filter_id = FILTER_FLETCHER32,
    .name = "fletcher32",
    .strip = strip_checksum,
    .stored_size = stored_size,
    .describe = describe,
};
