#include "io/codec/codec.h"

#include <inttypes.h>
#include <string.h>

#include "io/codec/table.h"
#include "kernels/codecs/batch.h"

#define ADDRESS_OF(name) &(name),
static const codec_t *const codecs[] = {CODECS(ADDRESS_OF) NULL};

const codec_t *codec_at(int64_t row)
{
    return codecs[row];
}

const codec_t *codec_of_filter(int filter_id)
{
    for (const codec_t *const *codec = codecs; *codec; codec++)
        if ((*codec)->filter_id == filter_id)
            return *codec;
    return NULL;
}

const codec_t *codec_of_compression(compression_t compression)
{
    for (const codec_t *const *codec = codecs; *codec; codec++)
        if ((*codec)->encoder && (*codec)->encoder->compression == compression)
            return *codec;
    return NULL;
}

const compression_info_t *compression_info(compression_t compression)
{
    static const compression_info_t none = {.name = "none", .alias = "none"};
    const codec_t *codec = codec_of_compression(compression);
    return codec ? &codec->encoder->info : &none;
}

const char *compression_name(compression_t compression)
{
    return compression_info(compression)->name;
}

device_codec_t compression_on_device(const storage_t *storage, dtype_t dtype)
{
    const codec_t *codec = codec_of_compression(storage->compression);
    if (!codec || !codec->encoder->on_device || storage->chunks.rank > COMPRESSED_RANK ||
        dtype_size(dtype) > COMPRESSED_MAX_ELEMENT)
        return DEVICE_CODEC_NONE;
    return codec->encoder->on_device(storage, dtype_size(dtype));
}

bool codec_knows(const filter_t *filter)
{
    const codec_t *codec = codec_of_filter(filter->id);
    return codec && (!codec->variant || codec->variant(filter));
}

status_t codec_undo_filter(decoding_t *decoding, diag_t *diag)
{
    const codec_t *codec = codec_of_filter(decoding->filter->id);
    decoding->decoded_bytes = 0;
    if (!codec_knows(decoding->filter) || !codec->decode)
        return FAIL(diag, "filter %d has parameters that are not known", decoding->filter->id);
    return codec->decode(decoding, diag);
}

/* The most that a chunk of `bytes` can have grown to before it met filter `index`. */
static int64_t size_before(const pipeline_t *pipeline, uint32_t skipped, int index, int64_t bytes)
{
    int64_t most = bytes;
    for (int i = 0; i < index; i++) {
        if (skipped >> i & 1)
            continue;
        const codec_t *codec = codec_of_filter(pipeline->filters[i].id);
        if (codec && codec->stored_size)
            most = codec->stored_size(most);
        else /* The worst is LZ4 with blocks of one byte. */
            most = max64(most, 5 * bytes + 1024);
    }
    return most;
}

status_t codec_decode(const pipeline_t *pipeline, uint32_t skipped, bytes_t stored,
                      uint8_t *decoded, int64_t bytes, codec_scratch_t *scratch, diag_t *diag)
{
    int last = 0;
    while (last < pipeline->count && skipped >> last & 1)
        last++;
    scratch_use_t stage = SCRATCH_STAGE_A;
    for (int i = pipeline->count - 1; i >= last; i--) {
        if (skipped >> i & 1)
            continue;
        const codec_t *codec = codec_of_filter(pipeline->filters[i].id);
        if (codec && codec->strip) {
            TRY(codec->strip(&stored, diag));
            continue;
        }
        decoding_t decoding = {.filter = &pipeline->filters[i],
                               .stored = stored,
                               .decoded = decoded,
                               .capacity = size_before(pipeline, skipped, i, bytes),
                               .scratch = scratch};
        if (i > last)
            TRY(scratch_buffer(scratch, stage, decoding.capacity, &decoding.decoded, diag));
        TRY(codec_undo_filter(&decoding, diag));
        stored = (bytes_t){.data = decoding.decoded, .count = decoding.decoded_bytes};
        stage = stage == SCRATCH_STAGE_A ? SCRATCH_STAGE_B : SCRATCH_STAGE_A;
    }
    if (stored.count != bytes)
        return FAIL(diag, "it decodes to %" PRId64 " bytes instead of %" PRId64, stored.count,
                    bytes);
    if (stored.data != decoded)
        memcpy(decoded, stored.data, (size_t)bytes);
    return STATUS_OK;
}

int64_t codec_encoded_bound(compression_t compression, int64_t bytes)
{
    const codec_t *codec = codec_of_compression(compression);
    return codec ? codec->encoder->bound(bytes) : bytes;
}

status_t codec_encode(const storage_t *storage, bytes_t chunk, int64_t size, uint8_t *stored,
                      int64_t *stored_bytes, codec_scratch_t *scratch, diag_t *diag)
{
    const codec_t *codec = codec_of_compression(storage->compression);
    if (!codec)
        return FAIL(diag, "internal error: no codec has compression %d", storage->compression);
    chunk_encoding_t encoding = {.chunk = chunk,
                                 .element_size = size,
                                 .level = storage->level,
                                 .stored = stored,
                                 .scratch = scratch};
    if (codec->encoder->after_shuffle) {
        uint8_t *shuffled = NULL;
        TRY(scratch_buffer(scratch, SCRATCH_STAGE_A, chunk.count, &shuffled, diag));
        shuffle_encode(shuffled, chunk, size);
        encoding.chunk.data = shuffled;
    }
    *stored_bytes = codec->encoder->encode(&encoding);
    if (*stored_bytes == 0)
        return FAIL(diag, "cannot compress a chunk at level %d", storage->level);
    return STATUS_OK;
}
