/* The inside of output_t, and the steps of writing its index. */
#pragma once

#include "io/object.h"
#include "io/output.h"

/* Of the names derived from the output's, which have 255 bytes. */
enum { OUTPUT_LONGEST_STEM = 180 };

struct output {
    char *path, *temporary;
    char token[OUTPUT_TOKEN_BYTES];
    int descriptor;
    bool overwrite, sync;
    bool owner, committed;
    bool resumable;        /* a journal claims the temporary file */
    bool has_arrays;       /* files of intermediate results may exist */
    int64_t journal_bytes; /* that this run has written */
};

/* Between the temporary file's name and an array's serial. */
#define OUTPUT_ARRAY_INFIX ".array"

/* Has the names of the run with this token, and nothing open. */
output_t *output_new(const char *path, const char *token, bool sync);

status_t output_draw_token(char token[OUTPUT_TOKEN_BYTES], diag_t *diag);

/* ".NAME.SUFFIX" beside `path`; released with free. */
char *output_hidden_path(const char *path, const char *suffix);

/* These two expect the library's lock to be held. The first is output_read_mark; the second lists
 * the file at `path` and its shards, which an overwrite removes. Free the list. */
label_t root_string(const char *path, const char *name);
file_set_t output_replaced_files(const char *path);
status_t output_sync_folder(const output_t *output, diag_t *diag);

/* Removes this run's state, and unless the output is committed its data too. */
void state_discard(const output_t *output);

/* Makes what was written durable or, without `sync`, at least visible to other hosts. */
status_t descriptor_flush(int descriptor, bool sync, const char *name, diag_t *diag);

/* Creates a dataset around data that is in the file already. Comes before any attribute: HDF5
 * would otherwise offer the chunks space that it has freed. */
status_t index_create_dataset(hid_t file, const output_dataset_t *dataset, diag_t *diag);

/* Creates a dataset, and the groups above it, with the given properties. */
status_t index_create_with(hid_t file, const char *path, dtype_t dtype, hid_t space, hid_t creation,
                           diag_t *diag);

bool index_has_shards(const output_index_t *index);
status_t index_write(const output_t *output, const output_index_t *index, diag_t *diag);
