/* Which pipelines a device decodes, and how. */
#include <string.h>

#include <blosc.h>

#include "io/codec/block_index.h"
#include "kernels/codecs/lz77.h"

enum { LEAST_BITSHUFFLE_CHUNK = 16000 };

static bool describe_filters(const pipeline_t *pipeline, const uint8_t *header,
                             chunk_scheme_t *scheme)
{
    for (const filter_t *filter = pipeline->filters; filter < pipeline->filters + pipeline->count;
         filter++) {
        const codec_t *codec = codec_of_filter(filter->id);
        if (!codec || !codec->describe || !codec_knows(filter) ||
            (scheme->format != LZ77_NONE && !codec->strip) ||
            !codec->describe(filter, header, scheme))
            return false;
    }
    if (header && scheme->framing != FRAMING_NONE) {
        scheme->header_bytes = SCHEME_HEADER_BYTES;
        memcpy(scheme->header, header, SCHEME_HEADER_BYTES);
    }
    return scheme->format != LZ77_NONE;
}

const device_part_t *codec_device_decoder(const pipeline_t *pipeline, int64_t element_size,
                                          int64_t chunk_bytes, const uint8_t *header,
                                          chunk_scheme_t *scheme)
{
    *scheme = (chunk_scheme_t){.element_size = element_size,
                               .chunk_bytes = chunk_bytes,
                               .expanded_bytes = chunk_bytes,
                               .splits = 1};
    if (element_size > COMPRESSED_MAX_ELEMENT || !describe_filters(pipeline, header, scheme))
        return NULL;
    if (scheme->block_bytes == 0)
        scheme->block_bytes = scheme->expanded_bytes;
    if (scheme->framing == FRAMING_BITSHUFFLE && scheme->format == LZ77_LZ4 &&
        pipeline->count == 1 && chunk_bytes >= LEAST_BITSHUFFLE_CHUNK &&
        min64(scheme->block_bytes, chunk_bytes) <= COMPRESSED_MAX_BLOCK)
        return &bitshuffle_device;
    return chunk_bytes <= LZ77_MOST_EXPANDED ? &lz77_device : NULL;
}

bool device_takes_chunk(const device_part_t *device, const chunk_scheme_t *scheme,
                        int64_t stored_bytes)
{
    const int64_t checksum = scheme->fletcher == FLETCHER_OF_STORED ? FLETCHER_BYTES : 0;
    /* What Blosc cannot shrink it copies, under a header that says so. */
    if (scheme->framing == FRAMING_BLOSC &&
        stored_bytes - checksum == scheme->expanded_bytes + BLOSC_MIN_HEADER_LENGTH)
        return false;
    return stored_bytes > scheme->header_bytes + checksum &&
           (device != &lz77_device || stored_bytes < LZ77_MOST_STORED);
}
