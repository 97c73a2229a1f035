/* Where two boxes of one array overlap. Along each axis, at least one of the two has step 1. */
#pragma once

#include "base/strided.h"

/* A box that fills its buffer, with step 1. Only the rank, `start` and `count` of `box` matter. */
box_t box_dense(box_t box);
box_t box_whole(const shape_t *shape);
shape_t box_extents(const box_t *box);
int64_t box_last_index(const box_t *box, int axis);

/* The elements of `box` that `other` has too, with the strides of `box`; false if there are none.
 */
bool box_intersect(const box_t *box, const box_t *other, box_t *common);
/* How many elements into the buffer of `box` its part begins. */
int64_t box_offset(const box_t *box, const box_t *part);

typedef struct {
    strided_t strided;
    int64_t from, to; /* in bytes, from the start of each buffer */
} box_copy_t;

/* The copy of the common elements from one box's buffer to the other's; false if there are none. */
bool box_plan_copy(const box_t *from, const box_t *to, int64_t element_bytes, box_copy_t *copy);
