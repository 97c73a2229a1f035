/* LZF, as h5py writes it. */
#include <limits.h>
#include <lzf.h>

#include "io/codec/table.h"

static status_t decode(decoding_t *decoding, diag_t *diag)
{
    /* liblzf reads a first byte whatever the length. */
    if (decoding->stored.count > 0 && decoding->stored.count <= UINT_MAX)
        decoding->decoded_bytes =
            lzf_decompress(decoding->stored.data, (unsigned)decoding->stored.count,
                           decoding->decoded, (unsigned)min64(decoding->capacity, UINT_MAX));
    return decoding->decoded_bytes > 0 ? STATUS_OK : FAIL(diag, "its LZF stream does not decode");
}

static int64_t decoded_bound(const filter_t *filter, bytes_t stored)
{
    enum { BEST_RATIO = 88 };
    (void)filter;
    return BEST_RATIO * stored.count;
}

static bool describe(const filter_t *filter, const uint8_t *header, chunk_scheme_t *scheme)
{
    (void)filter, (void)header;
    scheme->format = LZ77_LZF;
    return true;
}

const codec_t lzf_codec = {
    .filter_id = FILTER_LZF,
    .name = "lzf",
    .decode = decode,
    .decoded_bound = decoded_bound,
    .describe = describe,
};
