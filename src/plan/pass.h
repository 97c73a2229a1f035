/* A pass: one trip of batches through the ring. It says, for any tile of its grid, what to read,
 * which kernels to run on which buffers, and what to write. */
#pragma once

#include "io/input/reading.h"
#include "plan/intermediates.h"
#include "plan/region.h"

typedef enum {
    SINK_DATASET,      /* a dataset of the output */
    SINK_INTERMEDIATE, /* an array for later passes */
    SINK_FOLD,         /* a reduction that carries on from batch to batch, and then across ranks */
    SINK_NONZERO,      /* the places of a condition; alone in a pass that does not use the ring */
    SINK_PACKED, /* a list for later passes, to which each batch gives its own number of rows */
} sink_kind_t;

/* A dataset may be lent to the caller batch by batch instead of being written. It then has a pass
 * of its own, which is cut along the dataset's axis 0 only. */
typedef struct {
    enum { LEND_NOTHING, LEND_ON_HOST, LEND_ON_DEVICE } where;
    int64_t rows; /* in a batch; 0 leaves the choice to the planner */
} lending_t;

typedef struct {
    sink_kind_t kind;
    node_t *node;
    node_t *space; /* the array that tiles cut up: the node, or what it reduces, merges or packs */
    int64_t dataset;        /* the caller's number */
    shape_t chunks;         /* that a tile must hold whole; rank 0 for none */
    device_codec_t encoded; /* with which the device can encode the chunks, if any */
    int64_t padding;        /* of those chunks; see storage_t */
    source_location_t place;
    /* A step along dimension d of the grid is scale[d] elements along axis[d] of the space. */
    int axis[MAX_RANK];
    int64_t scale[MAX_RANK];
    int buffer;
    lending_t lending;
} sink_t;

typedef struct {
    int primary_axis;     /* of the pass's main input; NO_AXIS if it runs along none */
    int64_t times, over;  /* one step is times / over elements of that axis */
    int64_t extent, tile; /* in steps */
} dimension_t;

typedef enum { BUFFER_LOADED, BUFFER_COMPUTED, BUFFER_OUTPUT, BUFFER_STATE } buffer_role_t;

enum { NO_BUFFER = -1 };

typedef struct {
    buffer_role_t role;
    node_t *node;
    region_t region;
    bool resident; /* the same for all batches: filled once, before the first */
    /* The accumulator of the inner dimension, which lasts for a tile, in the resident memory. */
    bool is_carried;
    bool in_each_batch; /* of a tile, because such an accumulator needs it; else only in the last */
    bool is_interleaved; /* axis 0 varies fastest, and the others follow in order */
    /* Of each field, in the resident memory or in a stream's workspace. */
    int64_t offset[MAX_FIELDS];
    int64_t bytes;
    int64_t host_offset; /* in the slot, of a load or an output that is not resident */

    bool in_slot;           /* an output that is lent on the device; `offset` is then in the slot */
    bool stays_on_device;   /* a load or an output of a held array that has no part in the slot */
    bool is_zero_copy;      /* a large load on the CPU back end, which kernels read in the slot */
    device_codec_t encoded; /* of an output: with which the device does encode it, if any */

    /* A load reads `from`; with `rows`, those along row_axis. */
    node_t *from, *rows;
    int row_axis;
    bool original;                    /* see intermediate_source */
    bool from_memory;                 /* and not from a file */
    compressed_capacity_t compressed; /* zeros if readers decode it */
    /* Of a compressed load, or of an encoded output's scratch: in the workspace, but for a load
     * that is pipelined in the slot's staging buffer. */
    int64_t compressed_offset;

    /* For the planner. */
    int consumer;       /* of the buffers that asked for this one, the furthest from a sink */
    node_t *field;      /* that holds the result of a reduction, unless that is in digits */
    node_t *split;      /* a view on the way there that cuts one axis into several */
    bool has_statement; /* that fills it */
    bool unread;        /* a result of an operator that nothing asks for */
    int64_t operator_workspace; /* in bytes, of the call that fills it */
    int level;                  /* steps below this one have filled it */
    double idle;                /* the share of the tiles that do not need it */
    double cost, decoding_cost; /* of reading or writing it, for all tiles */
} buffer_t;

/* What stands behind a kernel's operand: a field of a buffer, or with NO_BUFFER an index. */
typedef struct {
    int buffer, field;
    axis_map_t map; /* from the step's region */
    bool written;
} access_t;

typedef struct {
    region_t region;
    bool resident;
    bool starts_tile; /* it runs only in a tile's first batch */
    LIST(access_t) accesses;
    /* A result of an operator, or NULL. The accesses are all results, and then the operands. */
    const node_t *call;
    int64_t kernel;       /* otherwise, among the pass's kernels */
    int joined[MAX_RANK]; /* see kernel_simplify */
} step_t;

enum { DECODING_A_BYTE = 4 }; /* its cost, as bytes moved */

/* What a tiling takes, in bytes. */
typedef struct {
    int64_t slot_in, slot_out;                /* pinned, for each slot */
    int64_t transfer;                         /* about how much of those a batch fills */
    int64_t workspace;                        /* on the device, for each stream */
    int64_t staging;                          /* on the device, for each slot */
    int64_t slot_device;                      /* on the device, for each slot: a lent batch */
    int64_t resident, state, resident_inputs; /* on the device; the first includes the others */
    int64_t fallback_bytes; /* host memory for a resident load, or a batch that cannot go up
                               compressed */
    int64_t row_lists;      /* host memory for each slot's picked rows */
    int64_t chunk_lists;    /* likewise, for its list of chunks */
    int64_t largest_chunk;  /* that a thread decodes or encodes */
    int64_t tasks;          /* into which the host's work on a batch divides */
    double cost,
        decoding_cost; /* of the whole pass, as bytes moved; the first includes the second */
    double points;     /* that the largest kernel of a batch covers */
    double idle_bytes; /* of the slot and the workspace, what the average batch leaves unused */
    double work;       /* the arithmetic of the whole pass; see work.h */
    bool reads_inputs;
    bool has_zero_copy;  /* so a slot's input is in use until its batch is computed */
    bool has_lz77;       /* some of which a GPU could decode; see decoding.h */
    double stored_bytes; /* read from the inputs */
} footprint_t;

typedef struct {
    int64_t host, device;
} memory_use_t;

typedef struct {
    LIST(sink_t) sinks;
    node_t *primary; /* the largest array that it reads; NULL if it reads none */
    int rank;
    dimension_t dimension[MAX_RANK]; /* in the primary input's order of storage */
    /* dimension[rank] is the inner dimension, along the rows of groups (graph/groups.h). Cutting it
     * gives each tile several batches, which one rank runs in a row, without a checkpoint between
     * them. All of them fold, and the last also finishes the groups and has the outputs. */
    bool has_inner;
    int64_t tiles;
    LIST(buffer_t) buffers;
    LIST(step_t) steps; /* in an order in which they can run */
    LIST(kernel_t) kernels;
    footprint_t footprint;
    int64_t operator_workspace_offset; /* in the workspace; decoders and steps use it in turn */
    int64_t slots, streams, threads;
    /* A load whose LZ77 streams make this many tasks is decoded on the device; 0 for none. */
    int64_t least_lz77_tasks;
    bool on_cpu;            /* the back end */
    bool within_soft_limit; /* see limits_t */
    bool pipelined_upload;  /* of compressed loads; see ring/upload.h */
    memory_use_t held;      /* by the intermediates that live during it; see holding.h */
    /* Or a rank's part of a scattered accumulator, so a tile can run only on the rank whose share
     * it is. */
    bool reads_held;
} pass_t;

/* Smaller bounce buffers cost too many calls, and more of them leave the cache. */
enum { BOUNCE_BYTES = 3 << 20, BOUNCE_BUFFERS_PER_THREAD = 2 };

/* The pinned memory of the pipelined upload. */
static inline int64_t pass_bounce_bytes(const pass_t *pass)
{
    return pass->pipelined_upload ? pass->threads * BOUNCE_BUFFERS_PER_THREAD * BOUNCE_BYTES : 0;
}

static inline int64_t batches_a_tile(const pass_t *pass)
{
    if (!pass->has_inner)
        return 1;
    return ceil_div(pass->dimension[pass->rank].extent, pass->dimension[pass->rank].tile);
}

/* How many batches of the pass fill the buffer, unless it is resident or idle. */
static inline double batches_filling(const pass_t *pass, const buffer_t *buffer)
{
    return (double)pass->tiles * (double)(buffer->in_each_batch ? batches_a_tile(pass) : 1);
}

/* The batches of tile t have the numbers from t * batches_a_tile on. */
static inline bool batch_ends_tile(const pass_t *pass, int64_t number)
{
    return (number + 1) % batches_a_tile(pass) == 0;
}

static inline bool pass_lends(const pass_t *pass)
{
    return pass->sinks.items[0].lending.where != LEND_NOTHING;
}

/* The frames of its source that a load needs; picked rows may be any. */
int64_t buffer_frames_needed(const buffer_t *buffer, const box_t *box, const source_t *source);
/* Its first batch needs no frame from the later half of its primary input, so that it has work
 * while that is being written. */
bool pass_starts_early(const pass_t *pass);

/* Leaves the sinks and the grid. */
void pass_clear_lowering(pass_t *pass);
void pass_free(pass_t *pass);

/* Of `tiles` tiles, rank r of n takes those from share_start(tiles, r, n) up to the next rank's. */
int64_t share_start(int64_t tiles, int64_t rank, int64_t ranks);

/* One tile made concrete. It starts zeroed and can be placed again and again. */
typedef struct {
    int64_t tile[MAX_RANK];
    box_t *box; /* of each buffer */
    bool *buffer_needed, *step_needed;
} batch_t;

enum { RESIDENT_TILE = -1 }; /* stands for what comes before the first batch */

void batch_place(batch_t *batch, const pass_t *pass, int64_t number);
void batch_free(batch_t *batch);

/* The device memory that a batch runs in. */
typedef struct {
    char *resident, *workspace, *slot;
    char *slot_in; /* for zero-copy loads */
} arena_t;

/* In elements. */
void buffer_strides(const buffer_t *buffer, int64_t stride[MAX_RANK]);
char *buffer_address(const buffer_t *buffer, int field, arena_t arena);
/* From the start of a buffer to the end of the box's last element. */
int64_t box_bytes(const box_t *box, dtype_t dtype);

/* Fills in all but the status word. `words` holds KERNEL_MAX_OPERANDS. */
void step_launch(const pass_t *pass, const step_t *step, const batch_t *batch, arena_t arena,
                 int64_t *words, launch_t *launch);
/* The same for a step that calls an operator. */
operator_batch_t step_operator_batch(const pass_t *pass, const step_t *step, const batch_t *batch,
                                     arena_t arena);
/* The most positions of the loop axes that one batch has, in a region of a call's result. */
int64_t call_most_loops(const node_t *node, const region_t *region);
