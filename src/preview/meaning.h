/* What the stored numbers of one dataset stand for, by the CF conventions as unpack() has them. */
#pragma once

#include "preview/request.h"

typedef struct {
    dtype_t dtype;        /* with _Unsigned applied */
    bool is_declared;     /* its attributes say which numbers are no data */
    double valid[2];      /* as stored */
    double scale, offset; /* from stored to meant */
    int mark_count;
    double marks[2 * ATTRIBUTE_MAX_NUMBERS + MAX_RANK]; /* stored numbers that are no data */
    label_t label;                                      /* "long_name (units)" */
} meaning_t;

/* `gaps` become marks, beside those of the part's attributes. */
status_t meaning_read(const source_t *source, int64_t part, const numbers_t *gaps,
                      meaning_t *meaning, diag_t *diag);

/* Each value comes out finite, or as NaN where there is no data. */
void meaning_apply(const meaning_t *meaning, const void *stored, int64_t count, double *values);
