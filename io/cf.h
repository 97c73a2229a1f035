/* What the CF attributes of one part say about its stored numbers. */
#pragma once

#include "io/source.h"

/* The attributes that describe the stored numbers, not what they stand for. */
enum {
    CF_UNSIGNED,
    CF_FILL_VALUE,
    CF_MISSING_VALUE,
    CF_VALID_RANGE,
    CF_VALID_MIN,
    CF_VALID_MAX,
    CF_SCALE_FACTOR,
    CF_ADD_OFFSET,
    CF_ATTRIBUTES
};
extern const char *const cf_names[CF_ATTRIBUTES];

enum { CF_MOST_MARKS = 2 * ATTRIBUTE_MAX_NUMBERS };

/* A stored number that means "no data". A double cannot tell all 64-bit integers apart. */
typedef struct {
    double real;
    bool is_whole;
    int64_t whole;
} cf_mark_t;

/* Limits and marks are given as an element of type `dtype` with that value reads. */
typedef struct {
    dtype_t dtype; /* the stored type, with _Unsigned applied */
    double valid[2], scale, offset;
    int mark_count;
    cf_mark_t marks[CF_MOST_MARKS];
    bool names_missing; /* other values than NaN */

    /* The name of an attribute, or NULL: */
    const char *in_force;    /* one that changes what the numbers mean */
    const char *malformed;   /* one that does not hold what it should, and is left out */
    const char *float_limit; /* a limit of packed integers that seems meant for unpacked values */
} cf_t;

status_t cf_read(const source_t *source, int64_t part, cf_t *cf, diag_t *diag);

/* A number as an element of type `stored` with that value reads. */
double cf_as_read(const cf_t *cf, dtype_t stored, double value);
