/* Bilinear resampling of frames, as four gathers. The operations are those of SciPy's
 * map_coordinates with order=1 and mode='constant', in its order, so the bits are SciPy's too. */
#include "graph/arithmetic.h"
#include "graph/complex.h"
#include "graph/joining.h"
#include "graph/shaping.h"
#include "lang/functions.h"

enum { NEIGHBOURS = 2 };

/* The elements on either side of each coordinate, along one axis of a frame. */
typedef struct {
    node_t *inside; /* false for NaN too */
    node_t *index[NEIGHBOURS], *weight[NEIGHBOURS];
} neighbours_t;

static neighbours_t neighbours_of(graph_t *graph, node_t *coordinate, int64_t extent)
{
    node_t *zero = scalar_real(graph, DTYPE_FLOAT64, 0),
           *one = scalar_real(graph, DTYPE_FLOAT64, 1);
    neighbours_t near = {.inside =
                             apply(graph, OP_AND, apply(graph, OP_LESS_EQUAL, zero, coordinate),
                                   apply_number(graph, OP_LESS_EQUAL, coordinate, extent - 1))};
    coordinate = choose(graph, near.inside, coordinate, zero);
    node_t *below = apply(graph, OP_FLOOR, coordinate, NULL);
    near.weight[0] = apply(graph, OP_SUBTRACT, one, apply(graph, OP_SUBTRACT, coordinate, below));
    near.weight[1] = apply(graph, OP_SUBTRACT, one, near.weight[0]);
    near.index[0] = cast(graph, below, DTYPE_INT64);
    /* Behind the last element comes its mirror image. It has weight 0, but a NaN there shows. */
    near.index[1] = choose(graph, apply_number(graph, OP_LESS, near.index[0], extent - 1),
                           apply_number(graph, OP_ADD, near.index[0], 1),
                           scalar_integer(graph, DTYPE_INT64, max64(extent - 2, 0)));
    return near;
}

/* Integers are rounded, with halves away from zero, and saturate. */
static node_t *rounded_to(graph_t *graph, node_t *value, dtype_t dtype)
{
    if (dtype == DTYPE_BOOL) /* only a whole 1 is true */
        return cast(graph, cast(graph, value, DTYPE_UINT8), dtype);
    if (dtype_is_integer(dtype))
        value = choose(graph, apply_number(graph, OP_LESS_EQUAL, value, 0),
                       apply_real(graph, OP_SUBTRACT, value, 0.5),
                       apply_real(graph, OP_ADD, value, 0.5));
    return cast(graph, value, dtype);
}

/* `frames` has each frame's pixels along its last axis. */
static node_t *interpolated(graph_t *graph, node_t *frames, const neighbours_t *rows,
                            const neighbours_t *columns, int64_t width, node_t *cval)
{
    if (dtype_is_complex(frames->dtype)) {
        node_t *real = interpolated(graph, real_part(graph, frames), rows, columns, width,
                                    real_part(graph, cval));
        return make_complex(graph, real,
                            interpolated(graph, imag_part(graph, frames), rows, columns, width,
                                         imag_part(graph, cval)));
    }
    node_t *total = scalar_real(graph, DTYPE_FLOAT64, 0);
    for (int i = 0; i < NEIGHBOURS; i++) {
        node_t *row_start = apply_number(graph, OP_MULTIPLY, rows->index[i], width);
        for (int j = 0; j < NEIGHBOURS; j++) {
            node_t *term = graph_look_up(graph, frames, frames->shape.rank - 1,
                                         apply(graph, OP_ADD, row_start, columns->index[j]));
            term = apply(graph, OP_MULTIPLY, cast(graph, term, DTYPE_FLOAT64), rows->weight[i]);
            total =
                apply(graph, OP_ADD, total, apply(graph, OP_MULTIPLY, term, columns->weight[j]));
        }
    }
    return choose(graph, apply(graph, OP_AND, rows->inside, columns->inside), total, cval);
}

static value_t build_remap(evaluator_t *ev, const call_t *call)
{
    enum { X, ROWS, COLUMNS, CVAL };
    graph_t *graph = ev->graph;
    const value_t *given = call->argument;
    node_t *x = as_array(ev, given[X]);
    if (x->shape.rank < 2)
        refuse(ev, "remap needs frames of two axes, not an array of shape %s",
               format_shape(&x->shape).chars);
    const bool is_complex = dtype_is_complex(x->dtype);
    if (holds_complex(given[ROWS]) || holds_complex(given[COLUMNS]))
        refuse(ev, "the coordinates of remap cannot be complex");
    if (holds_complex(given[CVAL]) && !is_complex)
        refuse(ev, "cval can be complex only if the frames are");
    node_t *const at[] = {as_array_of(ev, given[ROWS], DTYPE_FLOAT64),
                          as_array_of(ev, given[COLUMNS], DTYPE_FLOAT64)};
    require_broadcast(ev, at, COUNT_OF(at));
    node_t *cval = as_array_of(ev, is_given(given[CVAL]) ? given[CVAL] : real_value(0),
                               is_complex ? DTYPE_COMPLEX128 : DTYPE_FLOAT64);
    if (cval->shape.rank > 0)
        refuse(ev, "cval must be a scalar, not an array of shape %s",
               format_shape(&cval->shape).chars);

    const int outer = x->shape.rank - 2;
    const int64_t height = x->shape.extent[outer], width = x->shape.extent[outer + 1];
    shape_t points, flat = {.rank = outer + 1};
    (void)shape_broadcast(&at[0]->shape, &at[1]->shape, &points);
    require_rank(ev, outer + points.rank);
    shape_t shape = {.rank = outer + points.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.extent[axis] = axis < outer ? x->shape.extent[axis] : points.extent[axis - outer];
    require_size(ev, &shape);
    if (shape_count(&x->shape) == 0)
        return array_value(graph_broadcast(graph, rounded_to(graph, cval, x->dtype), &shape));

    for (int axis = 0; axis <= outer; axis++)
        flat.extent[axis] = axis < outer ? x->shape.extent[axis] : height * width;
    node_t *frames = graph_reshape(graph, x, &flat);
    if (height == 1 || width == 1) /* then the reshape has kept those of the other axis */
        frames = graph_forget_coordinates(graph, frames, outer);
    const neighbours_t rows = neighbours_of(graph, at[0], height),
                       columns = neighbours_of(graph, at[1], width);
    return array_value(
        rounded_to(graph, interpolated(graph, frames, &rows, &columns, width, cval), x->dtype));
}

const function_t resampling_functions[] = {
    {.name = "remap",
     .summary = "Interpolates each frame linearly at given rows and columns.",
     .parameters = "x rows columns | cval",
     .build = build_remap,
     .takes_complex = true},
    {0},
};
