/* The typed graph: every value of a job as a node with a type and a shape, in a handful of kinds
 * that the planner knows how to stream. Equal nodes are one node, and the graph owns them all.
 * The builders trust their callers; NumPy's rules and their errors live in lang/. */
#pragma once

#include "expr/ast.h"
#include "io/input/source.h"
#include "kernels/device/device.h"

/* The numbers enter the fingerprints of saved runs, so a new kind goes at the end. It needs a rule
 * in axis_rules.c. Work on whole axes needs no new kind: it is an operator. */
typedef enum {
    NODE_SOURCE,   /* `source` */
    NODE_CONSTANT, /* every element has the bits `number`; all empty arrays are of this kind */
    NODE_INDEX,    /* 0, 1, 2, ... */
    NODE_NONZERO,  /* the places where the 1-D bool operand is true */
    NODE_TAKE,     /* the rows operand[1] of operand[0] along `axis`, picked while reading */
    NODE_VIEW,     /* `map` */
    NODE_MERGE,    /* `number` axes of the operand, from `axis` on, as one */
    /* The operands of the next four have the node's shape. */
    NODE_OP,
    NODE_CAST,
    NODE_BITCAST,
    NODE_CHECK,  /* operand[0]; fails the run with message `number` where operand[1] is false */
    NODE_GATHER, /* NumPy's take_along_axis(operand[0], operand[1], axis) */
    NODE_PAD, /* `size` elements in front along each axis, the rest behind; reflects if `number` */
    /* `window_op` over the `size` elements from each place on. `number` is the rank to select;
     * operand[1] and operand[2] are the weights and their symmetry. */
    NODE_WINDOW,
    NODE_SPARSE_DOT, /* of frames, first and end of each row, weights and columns */
    /* Folds operand[0] by `op` over `axes`, which keep extent 1. With the labels operand[1], `axis`
     * (one of them) holds the bins instead. operand[2] feeds `dependents`; see below. size[0] is
     * 1 if it folds the rows of groups; see groups.h. */
    NODE_REDUCE,
    NODE_FIELD, /* field `number` of a reduction's accumulator */
    /* Result `number` of `call`. `axes` has a bit for each operand that has the loop axes. */
    NODE_CALL,
    NODE_CONCATENATE, /* along `axis`: operand[0], and then operand[1] if there is one */
    /* A list for the mask operand[0], or the array operand[0] at the places operand[1] of a mask.
     * Its rows come from the call operand[PACKING_CALL] alone; see packing.h. */
    NODE_PACKED,
    /* operand[0], whose axis 0 runs along the groups operand[1] of the graph's grouping `number`.
     * The node with the id size[0] had their rows. Only coordinates depend on all that. */
    NODE_GROUPED,
} node_kind_t;

enum { PACKING_CALL = 2 };

/* Every reduction is a fold of integers, so no order of work can change it. Its accumulator is a
 * struct of arrays, the fields. Field 0 is that fold. Two reductions use it as the key of dependent
 * accumulators, each of which has two more fields: an exponent bin, derived from the key, and a
 * total that holds only for that bin, and starts afresh whenever the bin rises.
 * - A floating sum (`number` bits to a digit): the key is the largest exponent, the exponent bins
 *   are the positions of the top few digits below it, and each total sums one digit of every term.
 * - argmax (`number` is 0): the key is the largest value and serves as the exponent bin itself, and
 *   the total is the least index that has it. */
enum { MAX_DEPENDENTS = 8, MAX_FIELDS = 1 + 2 * MAX_DEPENDENTS };

static inline int exponent_bin_field(int dependent)
{
    return 1 + 2 * dependent;
}

static inline int dependent_field(int dependent)
{
    return 2 + 2 * dependent;
}

/* From the indices of one array to those of another: index j of the other is offset[j] plus
 * step[k] times index k, for every axis k with target[k] == j. Unused entries are zero. */
typedef struct {
    int target[MAX_RANK]; /* NO_AXIS for an axis along which the values repeat */
    int64_t step[MAX_RANK], offset[MAX_RANK];
} axis_map_t;

enum { NO_AXIS = -1, MAX_OPERANDS = OPERATOR_MAX_OPERANDS };

axis_map_t map_identity(int rank);
/* First `outer`, which has `rank` axes, then `inner`. */
axis_map_t map_compose(const axis_map_t *outer, int rank, const axis_map_t *inner);
bool map_equal(const axis_map_t *a, const axis_map_t *b);

/* Where in a job something was written. */
typedef struct {
    const expression_t *expression;
    int64_t offset;
} source_location_t;

typedef struct node {
    node_kind_t kind;
    dtype_t dtype;
    shape_t shape;
    struct node *operand[MAX_OPERANDS];
    op_t op;
    window_op_t window_op;
    int axis, dependents;
    uint32_t axes;
    int64_t number, size[MAX_RANK];
    axis_map_t map;
    source_t *source;
    const operator_call_t *call;

    /* The rest is not part of a node's identity. */
    int64_t id; /* its position in the graph, behind its operands */
    int64_t depth;
    source_location_t place;
    struct node *origin;  /* the one node whose elements it only rearranges; else itself */
    bool is_padded;       /* it holds padding that no window has consumed yet */
    bool is_concatenated; /* it or a node that it is computed from joins two arrays */
    bool is_input;        /* a source that the job names: in files, or lent by a program */
    bool is_sorted;       /* a literal list of rows that never falls */
    uint32_t summed_axes; /* over which its elements are the terms of floating sums */
    const void *folded;   /* its elements, once lang/folding.c has computed them */
    /* Once the engine has counted a condition: how many elements are true; until then -1. Of a
     * list's counts it is their sum, and `counts` has their values. */
    int64_t selected, *counts;
    int64_t *offsets; /* of a counted NODE_PACKED: the first row of each segment, and the end */
    bool should_materialize;       /* it is small, and takes a pass over a large array to compute */
    struct node *coordinates_from; /* of its shape: for the axes that its operands have cut up */
    struct node *results[OPERATOR_MAX_RESULTS]; /* of its call, itself among them */
    uint64_t hash;
    struct node *next_in_bucket;
} node_t;

typedef struct {
    const void *data;
    node_t *node;
} literal_t;

typedef struct {
    LIST(node_t *) nodes;
    LIST(char *) checks; /* their messages; see graph_check */
    LIST(literal_t) literals;
    LIST(void *) memory;
    LIST(const struct grouping *) groupings;
    LIST(struct parts *) described; /* the inputs whose attributes lang/parts.c has read */
    source_location_t place;        /* given to new nodes */
    const char *internal_error;     /* set by a builder that was misused; then no plan is made */
    struct prefix *prefix;          /* NULL unless its inputs are cut short; see prefix.h */
    node_t **buckets;
    int64_t bucket_count; /* a power of two, and at least the number of nodes */
} graph_t;

graph_t *graph_create(void);
void graph_destroy(graph_t **handle);

/* Zeroed memory that lives as long as the graph. */
void *graph_allocate(graph_t *graph, int64_t count, size_t size);

/* The number of a message with which a kernel can fail the run. */
int64_t graph_check(graph_t *graph, const char *message);
/* The same, with the graph's current place added to the message. */
int64_t graph_check_here(graph_t *graph, const char *message);
/* NULL if no check has that number. */
const char *graph_check_message(const graph_t *graph, int64_t number);

/* All that makes a node what it is, apart from its operands, its source and its call. Equality,
 * the hash and the fingerprints of saved runs all rest on this list, so its order is fixed. */
typedef struct {
    int64_t count;
    int64_t word[8 + 5 * MAX_RANK];
} node_attributes_t;

node_attributes_t node_attributes(const node_t *node);

/* Of calls with the same operands. */
bool same_call(const operator_call_t *a, const operator_call_t *b);

/* The node equal to `pattern`, whose members from `id` on are ignored. */
node_t *graph_intern(graph_t *graph, const node_t *pattern);

/* The source stays the caller's. */
node_t *graph_input(graph_t *graph, source_t *source);
/* The first of those with the most bytes, which a live run takes for the frames. NULL if none. */
const node_t *graph_largest_input(const graph_t *graph);
/* Copies the data. */
node_t *graph_literal(graph_t *graph, dtype_t dtype, const shape_t *shape, const void *data);
node_t *graph_constant(graph_t *graph, dtype_t dtype, const shape_t *shape, int64_t bits);
node_t *graph_arange(graph_t *graph, int64_t count);

/* The bits of a number in a type that holds it, or to which it rounds. For a complex type they are
 * those of the real part, and a constant's imaginary part is zero. */
int64_t bits_of_real(dtype_t dtype, double value);
int64_t bits_of_integer(dtype_t dtype, int64_t value);

typedef enum { DEPENDENTS_FIND_INDEX, DEPENDENTS_SUM_DIGITS } dependents_t;

/* What the dependent accumulators are for. Only a floating sum has a width of digits. */
static inline dependents_t dependents_of(const node_t *node)
{
    return node->number > 0 ? DEPENDENTS_SUM_DIGITS : DEPENDENTS_FIND_INDEX;
}

/* A node that is no reduction has one field. */
int field_count(const node_t *node);
dtype_t field_dtype(const node_t *node, int field);
op_t field_op(const node_t *node, int field);

static inline bool folds_groups(const node_t *node)
{
    return node->kind == NODE_REDUCE && node->size[0] == 1;
}

static inline bool node_only_moves(const node_t *node)
{
    return node->origin != node;
}

static inline int64_t node_bytes(const node_t *node)
{
    return mul_saturated(shape_count(&node->shape), dtype_size(node->dtype));
}
