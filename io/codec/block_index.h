/* The host's part in decoding on a device. That decodes a chunk as independent blocks, so the host
 * scans the stored bytes and lists the blocks in a table (kernels/codecs/batch.h). The scan checks
 * everything that a back end trusts. */
#pragma once

#include "io/codec/codec.h"

typedef struct {
    int64_t size, elements, block_elements; /* as expected */
    const chunk_scheme_t *scheme;
    int64_t offset, bytes, number; /* of the stored chunk in the buffer */
} block_index_t;

/* The scan of one chunk, whose bytes pass by once, in stretches of any length. The caller sets the
 * first two members, and zeroes the rest. */
typedef struct {
    block_index_t block_index;
    uint32_t *starts;                   /* where each block begins; holds `most_blocks` entries */
    bool irregular;                     /* the chunk may be sound, but is not cut as expected */
    int64_t seen;                       /* bytes; the codec advances it */
    int64_t fields;                     /* how many headers and lengths have been read */
    int64_t next;                       /* where the next one lies */
    uint8_t split[SCHEME_HEADER_BYTES]; /* a field that lies in several stretches */
} block_scan_t;

typedef struct {
    device_codec_t id;
    int64_t entry_bytes; /* of an entry in the table of blocks */

    /* The entries that a whole chunk and a piece of one need. These use only the expected sizes. */
    int64_t (*most_blocks)(const block_index_t *block_index);
    int64_t (*piece_blocks)(const block_index_t *block_index, const compressed_piece_t *piece);

    status_t (*scan)(block_scan_t *scan, bytes_t stretch, diag_t *diag);
    /* After the last stretch: writes the entries of `count` pieces from `first` on, unless the
     * chunk is irregular. */
    status_t (*list_blocks)(const block_scan_t *scan, const compressed_piece_t *pieces,
                            int64_t first, int64_t count, void *entries, diag_t *diag);
} device_part_t;

extern const device_part_t bitshuffle_device, lz77_device;

/* The device part that can decode chunks of this pipeline, or NULL, and their scheme. Where that
 * has a framing, it is final only with the `header` of a stored chunk, which may be NULL. */
const device_part_t *codec_device_decoder(const pipeline_t *pipeline, int64_t element_size,
                                          int64_t chunk_bytes, const uint8_t *header,
                                          chunk_scheme_t *scheme);
bool device_takes_chunk(const device_part_t *device, const chunk_scheme_t *scheme,
                        int64_t stored_bytes);
