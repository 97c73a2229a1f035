/* The device part of a codec. A device decodes a chunk as independent blocks, so the host scans the
 * stored bytes and lists the blocks in a table (kernels/codecs/batch.h). The scan checks everything
 * that a back end trusts. */
#pragma once

#include "io/codec/codec.h"

typedef struct {
    int64_t size, elements, block_elements; /* as expected */
    int64_t offset, bytes;                  /* of the stored chunk in the buffer */
} block_index_t;

enum { CHUNK_HEADER_MAX_BYTES = 32 };

/* The scan of one chunk, whose bytes pass by once, in stretches of any length. The caller sets the
 * first two members, and zeroes the rest. */
typedef struct {
    block_index_t block_index;
    uint32_t *starts; /* where each block begins; holds `most_blocks` entries */
    bool irregular;   /* the chunk may be sound, but is not cut as expected */
    int64_t seen;     /* bytes; the codec advances it */
    int64_t fields;   /* how many headers and lengths have been read */
    int64_t next;     /* where the next one lies */
    uint8_t split[CHUNK_HEADER_MAX_BYTES]; /* a field that lies in several stretches */
} block_scan_t;

struct device_part {
    device_codec_t id;
    /* How many chunks a batch needs to keep a GPU busy: 1 where a chunk has many blocks. */
    int64_t chunks_in_flight;
    int64_t header_bytes; /* of a chunk; at most CHUNK_HEADER_MAX_BYTES */
    int64_t entry_bytes;  /* of an entry in the table of blocks */

    /* Whether the device decodes this whole pipeline. */
    bool (*suits)(const pipeline_t *pipeline, int64_t element_size, int64_t chunk_bytes);

    /* The elements of a block, by a chunk's header; 0 if the device cannot take such blocks. */
    int64_t (*block_elements)(const uint8_t *header, int64_t element_size, int64_t chunk_bytes);
    /* The entries that a whole chunk and a piece of one need. These use only the expected sizes. */
    int64_t (*most_blocks)(const block_index_t *block_index);
    int64_t (*piece_blocks)(const block_index_t *block_index, const compressed_piece_t *piece);

    status_t (*scan)(block_scan_t *scan, bytes_t stretch, diag_t *diag);
    /* After the last stretch: writes the entries of `count` pieces from `first` on, unless the
     * chunk is irregular. */
    status_t (*list_blocks)(const block_scan_t *scan, const compressed_piece_t *pieces,
                            int64_t first, int64_t count, void *entries, diag_t *diag);
};
