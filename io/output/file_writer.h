/* The writer of an array that lies in one file: contiguous, in chunks at fixed addresses, or in
 * compressed chunks that are appended as they come. */
#pragma once

#include <pthread.h>

#include "io/output/array_writer.h"
#include "io/output/sharing.h"
#include "io/posix/mapped.h"

/* Hands out `bytes` unused bytes of a file. Called from any thread; may block. */
typedef struct {
    status_t (*reserve)(void *context, int64_t bytes, int64_t *address, diag_t *diag);
    void *context;
} file_space_t;

/* Where the array lies, and how it is written. */
typedef struct {
    int descriptor;
    bool owns_descriptor; /* so the writer flushes and closes it */
    const char *name;     /* of the file, for messages; the writer copies it */
    int64_t address;      /* of an uncompressed array */
    file_space_t space;   /* for a compressed one */
    bool is_output;       /* its bytes count as stored, and go to the disk early if it is synced */
    bool sync;            /* the file will be synced; otherwise the writer records checksums */
    bool may_map;         /* large writes may go through a mapping */
    bool never_shuffles;  /* see output_format_t */
    bool allocates_first; /* before each large write */
    const peers_t *peers; /* if other hosts write this file too; else NULL */
    int64_t writer_id;    /* its place among the writers that sharing_receive gets */
} file_place_t;

typedef struct {
    array_writer_t base;
    file_place_t place;
    char *name;
    bool on_tmpfs;
    mapped_t *mapped;     /* a quicker way into the file, if there is one */
    pthread_mutex_t lock; /* over `chunks` and `ranges` */
    LIST(chunk_record_t) chunks;
    LIST(range_t) ranges;
} file_writer_t;

/* Close it with array_writer_close. */
file_writer_t *file_writer_create(dtype_t dtype, const shape_t *shape, const storage_t *storage,
                                  const file_place_t *place);
