/* Arrays as the caller sees them. */
#include <inttypes.h>
#include <stdlib.h>

#include "api/objects.h"

_Static_assert((int)H5MILL_MAX_NDIM == (int)MAX_RANK, "shapes are copied whole");

typedef struct {
    char *path;
    h5mill_ndarray array;
    shape_t chunks;
} named_array_t;

struct h5mill_results {
    LIST(named_array_t) arrays;
};

h5mill_ndarray ndarray_of(dtype_t dtype, const shape_t *shape, void *data)
{
    h5mill_ndarray array = {.dtype = dtype_name(dtype), .ndim = shape->rank, .data = data};
    for (int axis = 0; axis < shape->rank; axis++)
        array.shape[axis] = shape->extent[axis];
    return array;
}

status_t ndarray_check(const h5mill_ndarray *array, dtype_t *dtype, shape_t *shape, diag_t *diag)
{
    TRY(REQUIRE(array, diag));
    *dtype = array->dtype ? dtype_from_name(array->dtype) : DTYPE_COUNT;
    if (*dtype == DTYPE_COUNT)
        return REFUSE(diag, "the dtype is a name such as uint16 or float32, not '%s'",
                      array->dtype ? array->dtype : "NULL");
    if (array->ndim < 0 || array->ndim > MAX_RANK)
        return REFUSE(diag, "an array has 0 to %d axes, not %" PRId32, MAX_RANK, array->ndim);
    *shape = (shape_t){.rank = array->ndim};
    for (int axis = 0; axis < array->ndim; axis++) {
        if (array->shape[axis] < 0)
            return REFUSE(diag, "axis %d has the length %" PRId64, axis, array->shape[axis]);
        shape->extent[axis] = array->shape[axis];
    }
    if (mul_saturated(shape_count(shape), dtype_size(*dtype)) == INT64_MAX)
        return REFUSE(diag, "no memory holds the shape %s", format_shape(shape).chars);
    if (!array->data && shape_count(shape) > 0)
        return REFUSE(diag, "the array's data is NULL");
    return STATUS_OK;
}

h5mill_results *results_create(void)
{
    return NEW(h5mill_results, 1);
}

void results_add(h5mill_results *results, const char *path, const h5mill_ndarray *array)
{
    PUSH(results->arrays, (named_array_t){.path = mem_string(path), .array = *array});
}

void results_set_chunks(h5mill_results *results, const shape_t *chunks)
{
    results->arrays.items[results->arrays.count - 1].chunks = *chunks;
}

int64_t h5mill_results_count(const h5mill_results *results)
{
    return results ? results->arrays.count : 0;
}

static bool has_index(const h5mill_results *results, int64_t index)
{
    return index >= 0 && index < h5mill_results_count(results);
}

const char *h5mill_results_path(const h5mill_results *results, int64_t index)
{
    return has_index(results, index) ? results->arrays.items[index].path : NULL;
}

const h5mill_ndarray *h5mill_results_array(const h5mill_results *results, int64_t index)
{
    return has_index(results, index) ? &results->arrays.items[index].array : NULL;
}

const int64_t *h5mill_results_chunks(const h5mill_results *results, int64_t index)
{
    if (!has_index(results, index) || results->arrays.items[index].chunks.rank == 0)
        return NULL;
    return results->arrays.items[index].chunks.extent;
}

void h5mill_results_destroy(h5mill_results *results)
{
    if (!results)
        return;
    for (int64_t i = 0; i < results->arrays.count; i++) {
        free(results->arrays.items[i].path);
        free(results->arrays.items[i].array.data);
    }
    free(results->arrays.items);
    free(results);
}
