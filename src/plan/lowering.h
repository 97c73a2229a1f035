/* From a pass's sinks and tile to its buffers, steps and kernels.
 *
 * The work is a list of statements, each of which fills or updates one buffer over one region.
 * Every statement is walked twice by the same code. The first walk finds the buffers it reads and
 * grows their regions; it goes from consumers to producers, so a region is final before its own
 * statements are walked. The second walk, with all strides known, writes the kernel. */
#pragma once

#include "plan/buffer_index.h"

/* Finds the buffers and the footprint, which is all that the choice of a tile needs. */
void pass_measure(pass_t *pass, intermediates_t *intermediates);
/* Finds the steps too. Refuses an expression that needs more operands than a kernel has. */
status_t pass_lower(pass_t *pass, intermediates_t *intermediates, diag_t *diag);

/* The rest is shared among the files that do this. */

typedef enum {
    STATEMENT_STORE,
    STATEMENT_START,           /* sets a reduction's fields to the values they start from */
    STATEMENT_FOLD,            /* folds field 0 */
    STATEMENT_ALIGN,           /* brings the exponent bins up to date */
    STATEMENT_FOLD_DEPENDENTS, /* folds the dependent accumulators */
    STATEMENT_CALL,            /* runs an operator */
} statement_kind_t;

typedef struct {
    statement_kind_t kind;
    int buffer;
    int results[OPERATOR_MAX_RESULTS]; /* the buffers that STATEMENT_CALL fills, `buffer` too */
    node_t *root;  /* the node that is computed here although it has a buffer of its own, or NULL */
    node_t *value; /* of STATEMENT_STORE */
    region_t region;
    axis_map_t to_buffer;
    bool resident;
    double idle;                      /* see buffer_t */
    int64_t first_input, input_count; /* in the lowering's list */
    int64_t operands, instructions;
    double work; /* for each point; see work.h */
    int level;
    bool emitted;
} statement_t;

typedef LIST(statement_t) statements_t;

typedef struct {
    const node_t *node;
    axis_map_t map;
    int value;
    int64_t earlier; /* in its chain */
} known_value_t;

typedef struct {
    pass_t *pass;
    intermediates_t *intermediates;
    buffer_index_t *index; /* of the pass's buffers */
    statements_t statements;
    LIST(int) inputs; /* the buffers that the first walks asked for, in their order */
    bool second_walk;
    step_t trial_step; /* where each first walk writes, over what the one before wrote */
    kernel_t trial_kernel;

    /* The walk under way. */
    const statement_t *statement;
    int64_t next_input;
    step_t *step;
    kernel_t *kernel;
    LIST(known_value_t) known;
    int64_t latest_known[64]; /* chains by the node's id; positions count from 1 */
    node_t *split;            /* see buffer_t */
    double work;              /* see statement_t */
} lowering_t;

/* Whether the pass reads the node rather than computing it. */
bool lowering_loads(const lowering_t *lowering, node_t *node);
/* A buffer of the node that holds the region. */
int lowering_demand(lowering_t *lowering, node_t *node, const region_t *region, node_t *split);

/* Adds a statement to lowering->step and lowering->kernel. */
void statement_walk(lowering_t *lowering, const statement_t *statement);

/* Statements that together do the same, cut where the concatenations that it reads change their
 * operand. The caller frees the list. */
statements_t statement_pieces(lowering_t *lowering, const statement_t *whole);

/* About what share of the pass's tiles have no part of the region. */
double idle_share(const pass_t *pass, const region_t *region);

enum { BOTH_OPERANDS = -1 };

/* The operand of a concatenation that holds all that `map` reaches from the region. The map then
 * leads to that operand. */
int concatenation_operand(const region_t *region, const node_t *node, axis_map_t *map);

/* Whether the statement takes the node from a buffer, even if it could compute it. */
bool fuse_stops_at(const lowering_t *lowering, node_t *node, const axis_map_t *map);
/* The kernel's value of a node; `map` leads from the statement's region to the node. */
int fuse_value(lowering_t *lowering, node_t *node, const axis_map_t *map);
/* The kernel's operand for an access. */
int fuse_operand(lowering_t *lowering, access_t access);
/* The elements between neighbours along an axis of a buffer. */
int64_t fuse_stride(const lowering_t *lowering, int buffer, int axis);

/* The statement that fills this buffer of a call's result, and one for each other result. */
statement_t call_statement(lowering_t *lowering, int index);
/* Its part of statement_walk. */
void call_walk(lowering_t *lowering, const statement_t *statement);

/* Between the walks: drops the statements that only copy a call's result to a sink. The footprint
 * stays as it was measured. */
void write_results_directly(lowering_t *lowering);

/* What reading a buffer's region would cost for one tile. */
double load_cost(intermediates_t *intermediates, const buffer_t *buffer, const region_t *region);
/* Makes a region of a load dense wherever its gaps would not save reading. */
void load_close_gaps(intermediates_t *intermediates, const buffer_t *buffer, region_t *region);
/* Lays the buffers out, and adds up the pass's footprint. */
void measure_footprint(const lowering_t *lowering);
