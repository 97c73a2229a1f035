/* An input array: one dataset, several joined along axis 0, or an intermediate result.
 * Every function here is for one thread at a time; reading.h has the concurrent part. */
#pragma once

#include "base/array.h"
#include "base/diag.h"
#include "io/hdf5/attribute.h"

typedef struct source source_t;

/* Either name may be a glob. */
typedef struct {
    char *file, *dataset;
    bool literal; /* the file's name is no glob */
} location_t;

/* Whether its file is one: a name that exists as it is written is not. */
bool location_is_glob(const location_t *location);

typedef struct {
    dtype_t dtype;
    shape_t shape;
    /* The unit of storage (of the largest part, where they differ); ones where there are no chunks.
     */
    shape_t chunk;
    bool chunked;
    int64_t chunk_bytes; /* that a reader needs for one: with all members, and widened */
    bool whole_chunks;   /* a chunk has to be decoded whole to get any of it */
    int64_t stored_bytes;
} source_info_t;

/* What becomes of the absent sources of a virtual dataset. */
typedef enum {
    MISSING_FAILS,
    MISSING_FAILS_WITH_ADVICE, /* for a job's input, which could ask for the last */
    MISSING_READS_AS_FILL,
} missing_t;

typedef struct {
    missing_t missing;
    int64_t shares;          /* if set, it is indexed as one of so many like it in an input */
    bool stack;              /* the parts are joined along a new axis 0 */
    bool ignore_coordinates; /* they are joined although their coordinates or units differ */
    const char *field;       /* the member of a compound type, or NULL; outlives the source */
} source_options_t;

/* Reads metadata only. The matches of each location are joined in natural order. */
status_t source_open(const location_t *locations, int64_t count, const source_options_t *options,
                     source_t **source, diag_t *diag);

/* A dense array in memory that outlives the source. */
source_t *source_from_memory(const void *data, dtype_t dtype, const shape_t *shape);

/* An array at the start of a plain file: dense if `chunks` has rank 0, and otherwise in whole
 * chunks in row-major order. The file is opened now, so it may then be unlinked. */
status_t source_from_file(const char *path, dtype_t dtype, const shape_t *shape,
                          const shape_t *chunks, source_t **source, diag_t *diag);

/* Accepts NULL, and clears the pointer. */
void source_close(source_t **source);

const source_info_t *source_info(const source_t *source);
const source_options_t *source_options(const source_t *source);

/* Needed once before reading; further calls do nothing. It finds every chunk, and warns of those
 * never written. Where they are too many it takes a sample, and leaves both to the reads. */
status_t source_index(source_t *source, diag_t *diag);
/* How many chunks this process knows to have never been written. */
int64_t source_absent_chunks(const source_t *source);

/* The joined datasets: part p holds the rows from first_row up to the next part's. */
typedef struct {
    const char *file, *dataset;
    int64_t first_row;
    dtype_t dtype; /* its own; its values are read as the type that all parts have in common */
    /* Noted when the source was opened, so that many questions need not open the file again. */
    bool defines_fill;      /* it has an HDF5 fill value of its own */
    bool in_netcdf_file;    /* netCDF has signed the file */
    const char *attributes; /* their names, each between two newlines; NULL if not known */
    const struct store *other_format; /* NULL for HDF5 */
} source_part_t;

int64_t source_part_count(const source_t *source);
source_part_t source_part(const source_t *source, int64_t part);

/* The parts' own axis behind an axis of the source; -1 for the new axis of a stack. */
int source_part_axis(const source_t *source, int axis);

/* False only if the part has none of these attributes. Opens no file. */
bool source_part_may_have(const source_t *source, int64_t part, const char *const *names,
                          int64_t count);

/* Reads `count` attributes of one part. */
status_t source_attributes(const source_t *source, int64_t part, const char *const *names,
                           int64_t count, attribute_t *attributes, diag_t *diag);

/* Whether `path` is, under any name, a file that the source reads or reaches its data through. */
status_t source_uses_file(const source_t *source, const char *path, bool *uses, diag_t *diag);

/* A digest of the sizes and times of all those files, as they were when opened. It is stored, and
 * so depends neither on their order nor on how often each was met. */
uint64_t source_digest_files(const source_t *source);

/* Fails if a file that holds its datasets has been written to since it was opened. */
status_t source_check_unchanged(const source_t *source, diag_t *diag);

/* Opens the dimension scale of an axis, joined over the parts for axis 0; NULL where there is none,
 * as for the new axis of a stack.
 * The scale's own path is that of its part 0. Refuses to join differing units. */
status_t source_open_scale(const source_t *source, int axis, source_t **scale, diag_t *diag);
/* The same, leaving parts with other units or packing for the caller to convert. */
status_t source_open_scale_as_stored(const source_t *source, int axis, source_t **scale,
                                     diag_t *diag);
/* The scale of one part alone. */
status_t source_open_part_scale(const source_t *source, int64_t part, int axis, source_t **scale,
                                diag_t *diag);
