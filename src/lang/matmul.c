/* NumPy's matmul and dot. A product of matrices goes to BLAS in float64, in blocks of the summed
 * axis, the depth, whose results the order-free sum adds. Any other is a sum of products, fused. */
#include "kernels/ops/linalg/matmul.h"

#include "graph/arithmetic.h"
#include "graph/complex.h"
#include "graph/joining.h"
#include "graph/shaping.h"
#include "lang/functions.h"

/* Two stacks of matrices, (..., rows, depth) and (..., depth, columns). */
typedef struct {
    node_t *operand[2];
    shape_t shape; /* of the result */
    matmul_size_t size;
} product_t;

static node_t *tensordot(evaluator_t *ev, node_t *a, node_t *b, int b_axis)
{
    const value_t axes[] = {integer_value(-1), integer_value(b_axis)};
    const argument_t arguments[] = {
        {.value = array_value(a)},
        {.value = array_value(b)},
        {.value = {.is = VALUE_IS_SEQUENCE, .items = axes, .count = 2}}};
    return as_array(ev, function_call(ev, function_find("tensordot"), arguments, 3));
}

static node_t *with_unit_axis(graph_t *graph, node_t *a, int axis)
{
    shape_t shape = {.rank = a->shape.rank + 1};
    for (int k = 0; k < shape.rank; k++)
        shape.extent[k] = k == axis ? 1 : a->shape.extent[k < axis ? k : k - 1];
    return graph_reshape(graph, a, &shape);
}

static node_t *swap_last_axes(graph_t *graph, node_t *a)
{
    return graph_move_axes(graph, a, a->shape.rank - 1, 1, a->shape.rank - 2);
}

static node_t *fused_product(evaluator_t *ev, const product_t *product, dtype_t dtype)
{
    graph_t *graph = ev->graph;
    node_t *a = product->operand[MATMUL_A], *b = product->operand[MATMUL_B];
    if (b->shape.rank == 2)
        return tensordot(ev, a, b, 0);
    const dtype_t wide = dtype_is_inexact(dtype) ? promote(dtype, DTYPE_FLOAT64) : dtype;
    const int rank = product->shape.rank;
    require_rank(ev, rank + 1);
    /* The terms are (..., rows, columns, depth). */
    a = with_unit_axis(graph, cast(graph, a, wide), a->shape.rank - 1);
    b = with_unit_axis(graph, swap_last_axes(graph, cast(graph, b, wide)), b->shape.rank - 2);
    require_broadcast(ev, (node_t *const[]){a, b}, 2);
    const over_t over = {.axes = 1U << rank};
    node_t *total = numpy_sum(ev, apply(graph, OP_MULTIPLY, a, b), &over,
                              (value_t){.is = VALUE_IS_DTYPE, .dtype = wide});
    return graph_drop_axes(graph, cast(graph, total, dtype), over.axes);
}

/* Whether the elements lie closer in storage along the array's last axis than along the one before.
 * This looks through arithmetic to the first view that has both axes. */
static bool last_axis_is_inner(const node_t *a)
{
    const int last = a->shape.rank - 1;
    while (a->kind == NODE_OP || a->kind == NODE_CAST || a->kind == NODE_CHECK) {
        const node_t *first = a->operand[0];
        const bool repeats = first->kind == NODE_CONSTANT ||
                             (first->kind == NODE_VIEW && (first->map.target[last] == NO_AXIS ||
                                                           first->map.target[last - 1] == NO_AXIS));
        a = repeats && a->operand[1] ? a->operand[1] : first;
    }
    return a->kind != NODE_VIEW || a->map.target[last] >= a->map.target[last - 1];
}

static bool depth_is_inner(const product_t *product, int which)
{
    return last_axis_is_inner(product->operand[which]) == (which == MATMUL_A);
}

/* A batch holds whole blocks of the depth. Where that runs along large frames, a block has only as
 * many as it takes to outweigh the sum of the blocks. A size that divides the depth saves padding,
 * and an even one keeps rows aligned. */
static int64_t block_depth(const product_t *product)
{
    enum { GOOD_ELEMENTS = 1 << 22, LEAST_DEPTH = 16 };
    const matmul_size_t size = product->size;
    const int64_t longer = max64(size.rows, size.columns), shorter = min64(size.rows, size.columns);
    int64_t most = MATMUL_MOST_DEPTH;
    if (!depth_is_inner(product, size.rows >= size.columns ? MATMUL_A : MATMUL_B))
        while (most > LEAST_DEPTH && most / 4 > shorter && most > GOOD_ELEMENTS / longer)
            most /= 2;
    if (size.depth <= most)
        return size.depth;
    for (int64_t depth = most; depth >= most / 2; depth -= 2)
        if (size.depth % depth == 0)
            return depth;
    return round_up(ceil_div(size.depth, ceil_div(size.depth, most)), LEAST_DEPTH);
}

/* Cuts an axis into blocks, the last of which zeros fill, and numbers them along a new axis 0. */
static node_t *in_blocks(graph_t *graph, node_t *a, int axis, int64_t length)
{
    const int64_t extent = a->shape.extent[axis], blocks = ceil_div(extent, length);
    node_t *zero = scalar_integer(graph, a->dtype, 0);
    a = graph_pad_constant(graph, a, axis, 0, blocks * length - extent, zero, zero);
    shape_t shape = {.rank = a->shape.rank + 1, .extent = {blocks}};
    axis_map_t map = {.target = {axis}, .step = {length}};
    for (int k = 0; k < a->shape.rank; k++) {
        shape.extent[k + 1] = k == axis ? length : a->shape.extent[k];
        map.target[k + 1] = k;
        map.step[k + 1] = 1;
    }
    return graph_view(graph, a, &shape, &map);
}

/* An operand as the operator takes it: in the order in which it is stored, without the axes of the
 * stack along which it is broadcast, in blocks if there are several, and in float64. */
static node_t *blas_operand(graph_t *graph, const product_t *product, int which, int64_t depth,
                            matmul_t *matmul)
{
    node_t *a = product->operand[which];
    const int missing = product->shape.rank - a->shape.rank;
    uint32_t repeated = 0;
    for (int axis = 0; axis < a->shape.rank - 2; axis++)
        if (a->shape.extent[axis] != product->shape.extent[missing + axis])
            repeated |= 1U << axis;
    matmul->lacked_stack_axes[which] = all_axes(missing) | repeated << missing;
    matmul->depth_is_last[which] = depth_is_inner(product, which);
    a = graph_drop_axes(graph, last_axis_is_inner(a) ? a : swap_last_axes(graph, a), repeated);
    if (depth < product->size.depth) {
        a = in_blocks(graph, a, a->shape.rank - (matmul->depth_is_last[which] ? 1 : 2), depth);
        matmul->lacked_stack_axes[which] <<= 1;
    }
    return cast(graph, a, DTYPE_FLOAT64);
}

/* Of real operands. `total` is float64, or int64 for integers whose blocks are exact in float64. */
static node_t *blas_product(evaluator_t *ev, const product_t *product, dtype_t total)
{
    graph_t *graph = ev->graph;
    const int64_t depth = block_depth(product);
    const bool has_blocks = depth < product->size.depth;
    matmul_t matmul = {.stack_rank = (uint32_t)product->shape.rank - (has_blocks ? 1 : 2)};
    node_t *operands[2];
    for (int which = MATMUL_A; which <= MATMUL_B; which++)
        operands[which] = blas_operand(graph, product, which, depth, &matmul);
    const operator_call_t call = {
        .op = operator_find("matmul"), .parameters = &matmul, .parameter_bytes = sizeof matmul};
    node_t *blocks = cast(graph, call_operator(ev, call, operands, 2, 0), total);
    if (!has_blocks)
        return blocks;
    /* As the rows of one group (graph/groups.h), the blocks can take several batches of a tile. So
     * a result whose accumulators do not fit the memory needs no scratch file. */
    const over_t over = {.axes = 1U << 1,
                         .in_group = scalar_integer(graph, DTYPE_BOOL, 1),
                         .all_rows = blocks->shape.extent[0]};
    return graph_drop_axes(
        graph, numpy_sum(ev, with_unit_axis(graph, blocks, 0), &over, (value_t){0}), all_axes(2));
}

/* The product of the real (0) or imaginary (1) parts; NULL where a real operand makes it zero. */
static node_t *product_of_parts(evaluator_t *ev, product_t product, int part_of_a, int part_of_b)
{
    const int part[] = {part_of_a, part_of_b};
    for (int which = MATMUL_A; which <= MATMUL_B; which++) {
        node_t **a = &product.operand[which];
        if (part[which] && !dtype_is_complex((*a)->dtype))
            return NULL;
        *a = part[which] ? imag_part(ev->graph, *a) : real_part(ev->graph, *a);
    }
    return blas_product(ev, &product, DTYPE_FLOAT64);
}

static node_t *complex_product(evaluator_t *ev, const product_t *product)
{
    graph_t *graph = ev->graph;
    node_t *real = product_of_parts(ev, *product, 0, 0),
           *both = product_of_parts(ev, *product, 1, 1);
    node_t *first = product_of_parts(ev, *product, 1, 0),
           *second = product_of_parts(ev, *product, 0, 1);
    if (!both)
        return make_complex(graph, real, first ? first : second);
    return make_complex(graph, apply(graph, OP_SUBTRACT, real, both),
                        apply(graph, OP_ADD, first, second));
}

/* The bytes that an integer array's values had before they were widened. */
static int64_t value_bytes(const node_t *a)
{
    while (a->kind == NODE_VIEW || a->kind == NODE_MERGE ||
           (a->kind == NODE_CAST && cast_is_exact(a->operand[0]->dtype, a->dtype)))
        a = a->operand[0];
    return dtype_size(a->dtype);
}

/* A fused sum of integers is cheap, so BLAS needs larger matrices to beat it. And 4096 products of
 * five bytes each just add up within the 53 bits of a float64. */
static bool integers_suit_blas(const product_t *product)
{
    enum { LEAST_SIDE = 16, MOST_BYTES = 5 };
    const int64_t bytes =
        value_bytes(product->operand[MATMUL_A]) + value_bytes(product->operand[MATMUL_B]);
    return bytes <= MOST_BYTES && min64(product->size.rows, product->size.columns) >= LEAST_SIDE;
}

/* BLAS gains nothing on vectors or on tiny matrices. */
static bool suits_blas(const product_t *product, dtype_t dtype)
{
    enum { LEAST_SIDE = 4, LEAST_TERMS_EACH = 1 << 12, LEAST_TERMS = 1 << 18 };
    const matmul_size_t size = product->size;
    return (dtype_is_inexact(dtype) || integers_suit_blas(product)) &&
           product->shape.rank + 2 <= MAX_RANK &&
           min64(min64(size.rows, size.columns), size.depth) >= LEAST_SIDE &&
           mul_saturated(mul_saturated(size.rows, size.columns), size.depth) >= LEAST_TERMS_EACH &&
           mul_saturated(shape_count(&product->shape), size.depth) >= LEAST_TERMS;
}

static node_t *matrix_product(evaluator_t *ev, node_t *a, node_t *b)
{
    product_t product = {.operand = {a, b},
                         .size = {.rows = a->shape.extent[a->shape.rank - 2],
                                  .columns = b->shape.extent[b->shape.rank - 1],
                                  .depth = a->shape.extent[a->shape.rank - 1]}};
    shape_t a_stack = a->shape, b_stack = b->shape;
    a_stack.rank -= 2;
    b_stack.rank -= 2;
    if (!shape_broadcast(&a_stack, &b_stack, &product.shape))
        refuse_shape(ev, "the stacks of matrices of shapes %s and %s do not broadcast together",
                     format_shape(&a->shape).chars, format_shape(&b->shape).chars);
    product.shape.extent[product.shape.rank++] = product.size.rows;
    product.shape.extent[product.shape.rank++] = product.size.columns;
    require_size(ev, &product.shape);
    const dtype_t dtype = promote(a->dtype, b->dtype);
    if (!suits_blas(&product, dtype))
        return fused_product(ev, &product, dtype);
    if (dtype_is_complex(dtype))
        return cast(ev->graph, complex_product(ev, &product), dtype);
    const dtype_t total = dtype_is_float(dtype) ? DTYPE_FLOAT64 : DTYPE_INT64;
    return cast(ev->graph, blas_product(ev, &product, total), dtype);
}

static value_t build_matmul(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]), *b = as_array(ev, call->argument[1]);
    if (a->shape.rank == 0 || b->shape.rank == 0)
        refuse(ev, "a matrix product takes no single number, as in the shapes %s and %s; write *",
               format_shape(&a->shape).chars, format_shape(&b->shape).chars);
    const int b_depth = b->shape.rank > 1 ? b->shape.rank - 2 : 0;
    if (a->shape.extent[a->shape.rank - 1] != b->shape.extent[b_depth])
        refuse_shape(ev, "the summed axes of shapes %s and %s differ in length",
                     format_shape(&a->shape).chars, format_shape(&b->shape).chars);
    if (a->shape.rank == 1 || b->shape.rank == 1)
        return array_value(tensordot(ev, a, b, b_depth));
    return array_value(matrix_product(ev, a, b));
}

/* It differs from matmul for a single number, and for a stack on the right. */
static value_t build_dot(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]), *b = as_array(ev, call->argument[1]);
    if (a->shape.rank == 0 || b->shape.rank == 0)
        return binary_operator(ev, "*", array_value(a), array_value(b));
    if (b->shape.rank > 2)
        return array_value(tensordot(ev, a, b, -2));
    return build_matmul(ev, call);
}

const function_t matmul_functions[] = {
    {.name = "dot",
     .summary = "The dot product.",
     .parameters = "a b",
     .build = build_dot,
     .use = ALSO_METHOD,
     .takes_complex = true},
    {.name = "matmul",
     .summary = "The matrix product.",
     .parameters = "x1 x2",
     .build = build_matmul,
     .takes_complex = true},
    {0},
};
