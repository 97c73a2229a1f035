#include "base/box.h"

shape_t box_extents(const box_t *box)
{
    shape_t shape = {.rank = box->rank};
    for (int axis = 0; axis < box->rank; axis++)
        shape.extent[axis] = box->count[axis];
    return shape;
}

box_t box_dense(box_t box)
{
    const shape_t shape = box_extents(&box);
    shape_strides(&shape, box.stride);
    for (int axis = 0; axis < box.rank; axis++)
        box.step[axis] = 1;
    return box;
}

int64_t box_last_index(const box_t *box, int axis)
{
    return box->start[axis] + (box->count[axis] - 1) * box->step[axis];
}

bool box_intersect(const box_t *box, const box_t *other, box_t *common)
{
    *common = *box;
    for (int axis = 0; axis < box->rank; axis++) {
        const box_t *sparse = other->step[axis] > box->step[axis] ? other : box;
        const int64_t step = sparse->step[axis], origin = sparse->start[axis];
        const int64_t first =
            origin + round_up(max64(box->start[axis], other->start[axis]) - origin, step);
        const int64_t last = min64(box_last_index(box, axis), box_last_index(other, axis));
        if (first > last)
            return false;
        common->start[axis] = first;
        common->step[axis] = step;
        common->count[axis] = (last - first) / step + 1;
        common->stride[axis] *= step / box->step[axis];
    }
    return true;
}

int64_t box_offset(const box_t *box, const box_t *part)
{
    int64_t offset = 0;
    for (int axis = 0; axis < box->rank; axis++)
        offset += (part->start[axis] - box->start[axis]) / box->step[axis] * box->stride[axis];
    return offset;
}

bool box_plan_copy(const box_t *from, const box_t *to, int64_t element_bytes, box_copy_t *copy)
{
    box_t source, target;
    if (!box_intersect(from, to, &source) || !box_intersect(to, from, &target))
        return false;
    *copy = (box_copy_t){.strided = {.run = element_bytes},
                         .from = box_offset(from, &source) * element_bytes,
                         .to = box_offset(to, &target) * element_bytes};
    for (int axis = from->rank - 1; axis >= 0; axis--)
        strided_add_axis(&copy->strided, source.count[axis], source.stride[axis] * element_bytes,
                         target.stride[axis] * element_bytes);
    return true;
}

box_t box_whole(const shape_t *shape)
{
    box_t box = {.rank = shape->rank};
    for (int axis = 0; axis < box.rank; axis++)
        box.count[axis] = shape->extent[axis];
    return box_dense(box);
}
