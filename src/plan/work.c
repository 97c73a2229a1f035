#include "plan/work.h"

#include <math.h>

/* One vector instruction for several elements, and one call of the maths library. */
static const double SIMPLE_WORK = 0.25, LIBRARY_WORK = 8;

static bool calls_library(op_t op)
{
    return (op >= OP_EXP && op <= OP_TANH) || op == OP_FLOOR_DIVIDE || op == OP_REMAINDER ||
           op == OP_POWER || op == OP_ARCTAN2 || op == OP_HYPOT;
}

static double window_work(const node_t *node)
{
    double taps = 1;
    for (int axis = 0; axis < node->shape.rank; axis++)
        taps *= (double)node->size[axis];
    /* A tap is loaded and combined. For a rank it is compared about log2(taps) times. */
    return 2 * SIMPLE_WORK * taps * (node->window_op == WINDOW_RANK ? ceil(log2(taps)) : 1);
}

double element_work(const node_t *node)
{
    switch (node->kind) {
    case NODE_OP:
        return calls_library(node->op) ? LIBRARY_WORK : SIMPLE_WORK;
    case NODE_CAST:
    case NODE_CHECK:
    case NODE_GATHER:
    case NODE_PAD:
        return SIMPLE_WORK;
    case NODE_WINDOW:
        return window_work(node);
    case NODE_SPARSE_DOT: /* one gather for each weight of the average row */
        return (double)node->operand[3]->shape.extent[0] / (double)node->shape.extent[1];
    case NODE_CALL:
        return node->call->op->cost_per_element * (double)dtype_size(node->dtype);
    case NODE_SOURCE:
    case NODE_CONSTANT:
    case NODE_INDEX:
    case NODE_NONZERO:
    case NODE_TAKE:
    case NODE_VIEW:
    case NODE_MERGE:
    case NODE_BITCAST:
    case NODE_REDUCE:
    case NODE_FIELD:
    case NODE_CONCATENATE:
    case NODE_PACKED:
    case NODE_GROUPED:
        break;
    }
    return 0;
}
