/* How a dataset of the output is stored. */
#pragma once

#include "base/array.h"
#include "kernels/codecs/batch.h"

/* The numbers are saved in journals, so a new one goes at the end. */
typedef enum {
    COMPRESSION_NONE,
    COMPRESSION_BITSHUFFLE_LZ4,
    COMPRESSION_DEFLATE,
    COMPRESSION_ZSTD,
    COMPRESSION_COUNT
} compression_t;

typedef struct {
    compression_t compression;
    int level;
    shape_t chunks; /* rank 0: contiguous, or the default where compression needs chunks */
    /* The bytes of the element with which chunks are filled beyond the array's edge. Journals do
     * not save it. */
    int64_t padding;
} storage_t;

/* How a job asks for a compression. The levels are all 0 where it has none. */
typedef struct {
    const char *name, *alias;
    int least_level, default_level, most_level;
} compression_info_t;

const compression_info_t *compression_info(compression_t compression);
const char *compression_name(compression_t compression);

/* The codec with which a device can compress such a dataset, or DEVICE_CODEC_NONE. */
device_codec_t compression_on_device(const storage_t *storage, dtype_t dtype);
