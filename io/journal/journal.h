/* What a run has done so far, and its form on the disk, which docs/journal.md lays out. Users store
 * journals, so every later release has to read this version. */
#pragma once

#include "base/spans.h"
#include "io/codec/compression.h"
#include "io/journal/records.h"

enum { JOURNAL_VERSION = 1 };

/* The first `data_end`. No data lies below this address, which leaves space for a file's header. */
enum { OUTPUT_DATA_START = 4096 };

/* A dataset of the output, or an intermediate result in a file of its own. */
typedef struct {
    char *name;     /* a dataset's path; that of anything else does not start with a slash */
    int64_t serial; /* never given twice */
    bool finished;  /* otherwise it belongs to the open pass */
    dtype_t dtype;
    shape_t shape;
    storage_t storage;
    int64_t address;    /* of an uncompressed dataset */
    int64_t file_bytes; /* the least size of the file that it lies in */
    records_t records;
    int64_t journalled[RECORD_KINDS]; /* how many of the records are on the disk */
} saved_array_t;

typedef LIST(int64_t) word_list_t;

/* Starts zeroed, and owns all that it points to. */
typedef struct {
    /* These stay as they are for the life of an output. */
    char *token, *backend;
    char *job, *inputs; /* as identity.h describes them */
    bool inputs_grow;   /* so every checkpoint has their identity anew */

    word_list_t limits; /* that the plan was made with */
    int64_t next_serial, data_end;
    struct {
        int64_t fingerprint;
        int64_t data_start;     /* data_end as it was before the pass */
        tile_spans_t remaining; /* in rising order; none if no pass is open */
    } pass;
    LIST(saved_array_t) arrays;
} journal_t;

void journal_free(journal_t *journal);

/* The results of these two are valid until an array is added or dropped. */
saved_array_t *journal_find(const journal_t *journal, const char *name);
/* Gives it the next serial. No array has that name yet. */
saved_array_t *journal_add(journal_t *journal, const char *name, dtype_t dtype,
                           const shape_t *shape);
void journal_drop(journal_t *journal, saved_array_t *array);
/* Forgets the open pass, with its arrays and the space that they took. */
void journal_drop_pass(journal_t *journal);

static inline bool saved_is_dataset(const saved_array_t *array)
{
    return array->name[0] == '/';
}

typedef enum {
    JOURNAL_WHOLE,   /* a file, with one checkpoint */
    JOURNAL_OUTLINE, /* the same without records */
    JOURNAL_NEWS,    /* a checkpoint to append, with the records that are not `journalled` */
} journal_part_t;

/* The words are as they go to the disk. Free the list. */
word_list_t journal_encode(const journal_t *journal, journal_part_t part);

typedef enum { JOURNAL_USABLE, JOURNAL_DAMAGED, JOURNAL_TOO_NEW } journal_verdict_t;

/* Reads up to the last whole checkpoint. The bytes are untrusted. Free the journal in any case. */
journal_verdict_t journal_decode(const void *bytes, int64_t count, journal_t *journal);
