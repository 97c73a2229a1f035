/* Seeded random chunks for the GPU's decoders, as the reference libraries store them, and a batch
 * that holds one. */
#pragma once

#include "io/codec/block_index.h"

typedef struct {
    uint64_t state;
} random_t;

/* From 0 up to `end`. */
int64_t random_below(random_t *random, int64_t end);

typedef struct {
    pipeline_t pipeline;
    chunk_scheme_t scheme;
    uint8_t *stored;
    int64_t stored_bytes;
} sample_t;

/* Any framing, shuffle, checksum and level, with at most about `most_bytes`. Free `stored`. */
sample_t sample_draw(random_t *random, lz77_format_t format, int64_t most_bytes);

/* Changes a few bytes, or drops some. */
void sample_damage(sample_t *sample, random_t *random);

enum { SAMPLE_TABLES_BYTES = 192 };

/* Lays the chunk out in `buffer`, which holds it, SAMPLE_TABLES_BYTES and COMPRESSED_SLACK. Returns
 * false if a reader would not send it. */
bool sample_lay_out(const sample_t *sample, random_t *random, uint8_t *buffer,
                    compressed_layout_t *layout);

/* Whether the reference libraries take the chunk, and give these elements. */
bool sample_decodes_to(const sample_t *sample, const uint8_t *elements, codec_scratch_t *scratch);
