/* eigh, inv, solve and lstsq. An operator factorizes one matrix at a time, and all that may be
 * large, such as the right-hand sides or a tall matrix, goes through matrix products, which stream.
 * As in NumPy, the work is done in float64 or complex128. */
#include <float.h>
#include <string.h>

#include "graph/arithmetic.h"
#include "graph/complex.h"
#include "graph/shaping.h"
#include "kernels/ops/linalg/factor.h"
#include "lang/formulas.h"
#include "lang/functions.h"

typedef struct {
    const char *name;
    node_t *array;
} binding_t;

/* Evaluates an expression of the language. The bindings end with one that has no name. */
static node_t *formula_with(evaluator_t *ev, const char *text, const binding_t *bindings)
{
    formula_t formulas[MAX_ARGUMENTS] = {{.name = "result", .text = text}};
    int64_t count = 1;
    for (; bindings->name; bindings++)
        formulas[count++] =
            (formula_t){.name = bindings->name, .value = array_value(bindings->array)};
    formulas_evaluate(ev, formulas, count);
    return as_array(ev, formulas[0].value);
}

/* FORMULA("a @ x", {"a", a}, {"x", x}) */
#define FORMULA(text, ...) formula_with(ev, text, (const binding_t[]){__VA_ARGS__, {0}})

static value_t tuple_of(evaluator_t *ev, node_t *const *arrays, int64_t count)
{
    value_t *items = graph_allocate(ev->graph, count, sizeof *items);
    for (int64_t i = 0; i < count; i++)
        items[i] = array_value(arrays[i]);
    return (value_t){.is = VALUE_IS_SEQUENCE, .items = items, .count = count};
}

/* The type that NumPy's linalg gives for this operand. */
static dtype_t linalg_type(evaluator_t *ev, const call_t *call, const node_t *a)
{
    if (a->dtype == DTYPE_FLOAT16)
        refuse(ev, "%s does not take float16; convert it to float32", call->function->name);
    return dtype_is_inexact(a->dtype) ? a->dtype : DTYPE_FLOAT64;
}

static node_t *widened(evaluator_t *ev, node_t *a)
{
    return cast(ev->graph, a, promote(a->dtype, DTYPE_FLOAT64));
}

static node_t *as_square_matrices(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_array(ev, call->argument[0]);
    const shape_t *shape = &a->shape;
    if (shape->rank < 2 || shape->extent[shape->rank - 1] != shape->extent[shape->rank - 2] ||
        shape->extent[shape->rank - 1] == 0)
        refuse_shape(ev, "%s takes a square matrix or a stack of them, not the shape %s",
                     call->function->name, format_shape(shape).chars);
    return a;
}

/* kernels/ops/linalg/factor.h says how the result is packed. */
static node_t *factorized(evaluator_t *ev, const char *method, node_t *a)
{
    if (a->shape.extent[a->shape.rank - 1] > FACTOR_MOST_COLUMNS)
        refuse_shape(ev, "this factorizes a matrix of shape %s, but the limit is %d columns",
                     format_shape(&a->shape).chars, FACTOR_MOST_COLUMNS);
    return call_operator(ev, (operator_call_t){.op = operator_find(method)}, &a, 1, 0);
}

/* The message names no place, so that eigh(c)[0] and eigh(c)[1] share one factorization. */
static node_t *checked_finite(evaluator_t *ev, node_t *a)
{
    graph_t *graph = ev->graph;
    const char *message = "a matrix of eigh, eigvalsh or lstsq holds NaN or infinity";
    node_t *is_finite = call_on_arrays(ev, "isfinite", &a, 1);
    node_t *real = checked_anywhere(graph, real_part(graph, a), is_finite, message);
    if (!dtype_is_complex(a->dtype))
        return real;
    return make_complex(graph, real,
                        checked_anywhere(graph, imag_part(graph, a), is_finite, message));
}

/* The real matrix that acts on the parts of a vector as `a` does on the vector. */
static node_t *real_form(evaluator_t *ev, node_t *a)
{
    return FORMULA("concatenate([concatenate([a.real, -a.imag], -1),"
                   "             concatenate([a.imag, a.real], -1)], -2)",
                   {"a", a});
}

/* The complex rows whose real parts are the upper half, and whose imaginary parts the lower. */
static node_t *complex_of_halves(graph_t *graph, node_t *a)
{
    const int axis = a->shape.rank - 2;
    const int64_t half = a->shape.extent[axis] / 2;
    return make_complex(graph, graph_slice(graph, a, axis, 0, 1, half),
                        graph_slice(graph, a, axis, half, 1, half));
}

typedef struct {
    node_t *values, *rows; /* the eigenvectors are the rows */
} eigen_t;

/* Of the Hermitian matrices with a's lower triangles. */
static eigen_t eigen_of(evaluator_t *ev, node_t *a)
{
    node_t *i = graph_arange(ev->graph, a->shape.extent[a->shape.rank - 1]);
    node_t *lower =
        FORMULA("where(i[:, None] > i, a, where(i[:, None] == i, a.real, 0))", {"a", a}, {"i", i});
    node_t *packed = factorized(ev, "eigh", checked_finite(ev, lower));
    eigen_t eigen = {.values = FORMULA("p[..., -1, :len(i)]", {"p", packed}, {"i", i}),
                     .rows = FORMULA("p[..., :-1, :]", {"p", packed})};
    if (dtype_is_complex(a->dtype))
        eigen.rows = make_complex(ev->graph, FORMULA("v[..., ::2]", {"v", eigen.rows}),
                                  FORMULA("-v[..., 1::2]", {"v", eigen.rows}));
    return eigen;
}

/* Libraries differ in the sign that they leave an eigenvector with. This makes its largest element
 * real and positive: the first of them, where only rounding tells some apart. */
static node_t *with_fixed_signs(evaluator_t *ev, node_t *rows)
{
    node_t *largest = FORMULA("take_along_axis(v, argmax(abs(v) >= 0.999999 * max(abs(v), -1,"
                              "    keepdims=True), -1, keepdims=True), -1)",
                              {"v", rows});
    return FORMULA("v * (conj(largest) / abs(largest)) + 0", {"v", rows}, {"largest", largest});
}

enum { VALUES_AND_VECTORS, VALUES_ONLY };

static value_t build_eigh(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_square_matrices(ev, call);
    const dtype_t dtype = linalg_type(ev, call, a);
    const value_t triangle = call->argument[1];
    if (is_given(triangle)) {
        if (triangle.is != VALUE_IS_STRING || strlen(triangle.string) != 1 ||
            !strchr("LlUu", *triangle.string))
            refuse(ev, "UPLO must be 'L' or 'U'");
        if (strchr("Uu", *triangle.string))
            a = FORMULA("conj(swapaxes(a, -1, -2))", {"a", a});
    }
    const eigen_t eigen = eigen_of(ev, widened(ev, a));
    node_t *values = cast(ev->graph, eigen.values, dtype_component(dtype));
    if (call->function->variant == VALUES_ONLY)
        return array_value(values);
    node_t *vectors = FORMULA("swapaxes(v, -1, -2)", {"v", with_fixed_signs(ev, eigen.rows)});
    return tuple_of(ev, (node_t *const[]){values, cast(ev->graph, vectors, dtype)}, 2);
}

/* A matrix that is not finite gives NaN. A singular one seldom has a pivot of exactly zero, so its
 * determinant's condition number is checked too, which no scaling of rows or columns changes. */
static node_t *real_inverse(evaluator_t *ev, node_t *a)
{
    node_t *is_finite = FORMULA("all(isfinite(a), axis=(-2, -1), keepdims=True)", {"a", a});
    a = FORMULA("where(is_finite, a, eye(a.shape[-1]))", {"is_finite", is_finite}, {"a", a});
    node_t *inverse = factorized(ev, "inverse", a);
    node_t *is_regular =
        FORMULA("sum(abs(inverse * swapaxes(a, -1, -2)), axis=(-2, -1), keepdims=True) < 2e15",
                {"inverse", inverse}, {"a", a});
    inverse = checked(ev->graph, inverse, is_regular,
                      "the matrix is singular, to within the rounding errors of float64");
    return FORMULA("where(is_finite, inverse, nan)", {"is_finite", is_finite},
                   {"inverse", inverse});
}

static node_t *inverse_of(evaluator_t *ev, node_t *a)
{
    if (!dtype_is_complex(a->dtype))
        return real_inverse(ev, a);
    const int last = a->shape.rank - 1;
    node_t *inverse = real_inverse(ev, real_form(ev, a));
    return complex_of_halves(ev->graph,
                             graph_slice(ev->graph, inverse, last, 0, 1, a->shape.extent[last]));
}

static value_t build_inv(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_square_matrices(ev, call);
    const dtype_t dtype = linalg_type(ev, call, a);
    return array_value(cast(ev->graph, inverse_of(ev, widened(ev, a)), dtype));
}

/* The right-hand sides as columns. */
static node_t *as_columns(evaluator_t *ev, const call_t *call, const node_t *a, node_t *b)
{
    const int rows = b->shape.rank > 1 ? b->shape.rank - 2 : 0;
    if (b->shape.rank == 0 || b->shape.extent[rows] != a->shape.extent[a->shape.rank - 2])
        refuse_shape(ev, "%s needs as many rows in b as in a, but their shapes are %s and %s",
                     call->function->name, format_shape(&b->shape).chars,
                     format_shape(&a->shape).chars);
    return widened(ev, b->shape.rank == 1 ? FORMULA("b[:, None]", {"b", b}) : b);
}

/* The product with the inverse is as accurate as substitution, and one step of iterative refinement
 * makes its residual as small too. */
static value_t build_solve(evaluator_t *ev, const call_t *call)
{
    node_t *a = as_square_matrices(ev, call), *given = as_array(ev, call->argument[1]);
    const dtype_t dtype = promote(linalg_type(ev, call, a), linalg_type(ev, call, given));
    node_t *b = as_columns(ev, call, a, given);
    a = widened(ev, a);
    node_t *inverse = inverse_of(ev, a);
    node_t *x = FORMULA("inverse @ b + inverse @ (b - a @ (inverse @ b))", {"inverse", inverse},
                        {"a", a}, {"b", b});
    if (given->shape.rank == 1)
        x = FORMULA("x[..., 0]", {"x", x});
    return array_value(cast(ev->graph, x, dtype));
}

/* Orthonormal columns, or zeros, that span those of a tall matrix: SVQB (Stathopoulos and Wu),
 * which whitens the columns by their Gram matrix. That resolves 8 digits of their condition number,
 * so after two rounds all that is still small is rounding error. */
static node_t *orthonormal_basis(evaluator_t *ev, node_t *a)
{
    enum { ROUNDS = 3 };
    node_t *q =
        FORMULA("a / maximum(max(abs(a)), 1e-300)", {"a", a}); /* squares must not overflow */
    for (int round = 1; round <= ROUNDS; round++) {
        const eigen_t gram = eigen_of(ev, FORMULA("q.T @ q", {"q", q}));
        node_t *scale = FORMULA(round < ROUNDS ? "1 / sqrt(abs(w) + 2e-16 * w[-1] + 1e-300)"
                                               : "where(w > 1e-4 * w[-1], 1 / sqrt(w), 0)",
                                {"w", gram.values});
        q = FORMULA("q @ (v.T * scale)", {"q", q}, {"v", gram.rows}, {"scale", scale});
    }
    return q;
}

/* The thin singular value decomposition, u @ diag(s) @ v.T. */
typedef struct {
    node_t *u, *s, *v;
} svd_t;

static svd_t svd_of(evaluator_t *ev, node_t *a)
{
    enum { MOST_WHOLE = 1 << 18 };
    const int64_t rows = a->shape.extent[0], columns = a->shape.extent[1];
    if (rows < columns) {
        const svd_t svd = svd_of(ev, FORMULA("a.T", {"a", a}));
        return (svd_t){.u = svd.v, .s = svd.s, .v = svd.u};
    }
    if (rows * columns > MOST_WHOLE && rows > 4 * columns) {
        node_t *q = orthonormal_basis(ev, a);
        svd_t svd = svd_of(ev, FORMULA("q.T @ a", {"q", q}, {"a", a}));
        svd.u = FORMULA("q @ u", {"q", q}, {"u", svd.u});
        return svd;
    }
    node_t *packed = factorized(ev, "svd", checked_finite(ev, a));
    return (svd_t){.u = FORMULA("p[:len(a)]", {"p", packed}, {"a", a}),
                   .s = FORMULA("p[-1]", {"p", packed}),
                   .v = FORMULA("p[len(a):-1].T", {"p", packed}, {"a", a})};
}

/* Singular values up to this share of the largest count as zero. */
static double cutoff_of(evaluator_t *ev, const node_t *a, value_t rcond)
{
    if (!is_given(rcond))
        return DBL_EPSILON * (double)max64(a->shape.extent[0], a->shape.extent[1]);
    const double share = as_real(ev, rcond, "rcond");
    return share > 0 && share < 1 ? share : DBL_EPSILON / 2; /* as in LAPACK's gelsd */
}

static value_t build_lstsq(evaluator_t *ev, const call_t *call)
{
    graph_t *graph = ev->graph;
    node_t *a = as_array(ev, call->argument[0]), *given = as_array(ev, call->argument[1]);
    const dtype_t dtype = promote(linalg_type(ev, call, a), linalg_type(ev, call, given));
    if (a->shape.rank != 2 || shape_count(&a->shape) == 0 || given->shape.rank > 2)
        refuse_shape(ev, "lstsq takes a matrix, and a vector or a matrix, not the shapes %s and %s",
                     format_shape(&a->shape).chars, format_shape(&given->shape).chars);
    node_t *b = as_columns(ev, call, a, given);
    node_t *rcond = scalar_real(graph, DTYPE_FLOAT64, cutoff_of(ev, a, call->argument[2]));
    const bool is_complex = dtype_is_complex(a->dtype);
    a = widened(ev, a);
    if (is_complex) {
        a = real_form(ev, a);
        b = FORMULA("concatenate([b.real, b.imag])", {"b", b});
    }
    const svd_t svd = svd_of(ev, a);
    /* The real form has each singular value twice. */
    node_t *s = is_complex ? FORMULA("s[::2]", {"s", svd.s}) : svd.s;
    node_t *rank = FORMULA("int32(sum(s > rcond * s[0]))", {"s", s}, {"rcond", rcond});
    node_t *kept = is_complex ? apply_number(graph, OP_MULTIPLY, rank, 2) : rank;
    node_t *x = FORMULA("(v * where(arange(len(s)) < kept, 1 / s, 0)) @ (u.T @ b)", {"u", svd.u},
                        {"s", svd.s}, {"v", svd.v}, {"kept", kept}, {"b", b});
    node_t *residuals =
        FORMULA("sum(abs(b - a @ x) ** 2, axis=0) if len(a) > a.shape[1] else zeros(0)", {"a", a},
                {"b", b}, {"x", x});
    if (is_complex)
        x = complex_of_halves(graph, x);
    if (given->shape.rank == 1)
        x = FORMULA("x[:, 0]", {"x", x});
    const dtype_t real = dtype_component(dtype);
    node_t *const results[] = {cast(graph, x, dtype), cast(graph, residuals, real), rank,
                               cast(graph, s, real)};
    return tuple_of(ev, results, COUNT_OF(results));
}

static value_t build_eye(evaluator_t *ev, const call_t *call)
{
    enum { ROWS, COLUMNS, DIAGONAL, DTYPE };
    const value_t *given = call->argument;
    shape_t shape = {.rank = 2, .extent = {as_integer(ev, given[ROWS], "N")}};
    shape.extent[1] =
        is_given(given[COLUMNS]) ? as_integer(ev, given[COLUMNS], "M") : shape.extent[0];
    if (shape.extent[0] < 0 || shape.extent[1] < 0)
        refuse_shape(ev, "an extent cannot be negative, as in %s", format_shape(&shape).chars);
    require_size(ev, &shape);
    graph_t *graph = ev->graph;
    const int64_t diagonal = is_given(given[DIAGONAL]) ? as_integer(ev, given[DIAGONAL], "k") : 0;
    node_t *offset = apply(graph, OP_SUBTRACT, graph_axis_index(graph, &shape, 1),
                           graph_axis_index(graph, &shape, 0));
    return array_value(cast(graph, apply_number(graph, OP_EQUAL, offset, diagonal),
                            is_given(given[DTYPE]) ? as_dtype(ev, given[DTYPE]) : DTYPE_FLOAT64));
}

const function_t linalg_functions[] = {
    {.name = "eigh",
     .summary = "The eigenvalues and eigenvectors of Hermitian matrices.",
     .parameters = "a | UPLO",
     .build = build_eigh,
     .takes_complex = true},
    {.name = "eigvalsh",
     .summary = "The eigenvalues of Hermitian matrices.",
     .parameters = "a | UPLO",
     .build = build_eigh,
     .variant = VALUES_ONLY,
     .takes_complex = true},
    {.name = "inv",
     .summary = "The inverse of matrices.",
     .parameters = "a",
     .build = build_inv,
     .takes_complex = true},
    {.name = "solve",
     .summary = "Solves a @ x = b.",
     .parameters = "a b",
     .build = build_solve,
     .takes_complex = true},
    {.name = "lstsq",
     .summary = "The least-squares solution, residuals, rank and singular values.",
     .parameters = "a b | rcond",
     .build = build_lstsq,
     .takes_complex = true},
    {.name = "eye",
     .summary = "A matrix with ones on a diagonal.",
     .parameters = "N | M k dtype",
     .build = build_eye,
     .takes_complex = true},
    {0},
};
