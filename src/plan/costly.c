/* Keeping a costly value that several passes need, as a result, its extremes and a scaled copy do.
 * The graph suggests candidates. Each is tried by planning the job again with it materialized, and
 * stays if that plan is faster, given where it would be held. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "plan/holding.h"
#include "plan/planner.h"
#include "plan/work.h"

/* In the unit of work.h. */
enum {
    /* A value that saves less work than this, for each of its bytes or in all, is never kept. That
     * might still save a read, but is not worth its memory, or another kernel. */
    LEAST_WORK_A_BYTE = 3,
    LEAST_WORK = 64 << 20,
    /* Storing or loading a byte of an intermediate. */
    MEMORY_PRICE = 2,
    DISK_PRICE = 16,
};

/* What depends on an uncounted condition runs in a later round, with a plan of its own. Nothing is
 * held from one round to the next, although `check` plans them together. */
typedef enum { THIS_ROUND, LATER_ROUND, ROUNDS } round_t;

typedef struct {
    round_t round;            /* the first that can compute the node */
    int64_t in_round[ROUNDS]; /* the passes that do */
    int64_t passes;           /* the larger of those */
    int64_t last_pass;        /* that was counted, from 1 on */
    double work;              /* of the dearest path from stored arrays to all of its elements */
    bool ends_common;         /* it is a dataset, or fewer passes compute one of its readers */
} usage_t;

static round_t round_of(const usage_t *usage, const node_t *node)
{
    bool is_later = (node->kind == NODE_NONZERO && node->operand[0]->selected < 0) ||
                    (node->kind == NODE_PACKED && !node->offsets);
    for (int k = 0; k < MAX_OPERANDS; k++)
        is_later |= node->operand[k] && usage[node->operand[k]->id].round == LATER_ROUND;
    return is_later ? LATER_ROUND : THIS_ROUND;
}

static void count_pass(planner_t *planner, usage_t *usage, const node_t *node, int64_t pass,
                       round_t round)
{
    usage_t *own = &usage[node->id];
    if (own->last_pass == pass)
        return;
    own->last_pass = pass;
    own->passes = max64(own->passes, ++own->in_round[round]);
    for (int k = 0; k < MAX_OPERANDS; k++)
        if (node->operand[k] && !intermediate_holder(planner->intermediates, node->operand[k]))
            count_pass(planner, usage, node->operand[k], pass, round);
}

static void follow_operands(planner_t *planner, usage_t *usage, const node_t *node)
{
    usage_t *own = &usage[node->id];
    const double count = (double)shape_count(&node->shape);
    for (int k = 0; k < MAX_OPERANDS; k++) {
        node_t *operand = node->operand[k];
        if (!operand || intermediate_holder(planner->intermediates, operand))
            continue;
        usage_t *below = &usage[operand->id];
        below->ends_common |= below->passes > own->passes;
        const double share =
            node->kind == NODE_VIEW ? fmin(1, count / (double)shape_count(&operand->shape)) : 1;
        own->work = fmax(own->work, share * below->work);
    }
    own->work += count * element_work(node);
}

/* For every node. Free the array. */
static usage_t *find_usage(planner_t *planner, const plan_t *plan)
{
    usage_t *usage = NEW(usage_t, planner->graph->nodes.count);
    for (int64_t id = 0; id < planner->graph->nodes.count; id++)
        usage[id].round = round_of(usage, planner->graph->nodes.items[id]);
    for (int64_t p = 0; p < plan->passes.count; p++) {
        const pass_t *pass = &plan->passes.items[p];
        for (const sink_t *sink = pass->sinks.items; sink < pass->sinks.items + pass->sinks.count;
             sink++) {
            if (sink->kind == SINK_DATASET &&
                intermediate_holder(planner->intermediates, sink->node))
                continue;
            count_pass(planner, usage, sink->node, p + 1, usage[sink->node->id].round);
            usage[sink->node->id].ends_common |= sink->kind == SINK_DATASET;
        }
    }
    for (int64_t id = 0; id < planner->graph->nodes.count; id++)
        if (usage[id].passes > 0)
            follow_operands(planner, usage, planner->graph->nodes.items[id]);
    return usage;
}

/* Goes back over conversions and rearrangements, for as long as the array gets no larger. */
static node_t *smallest_form(node_t *node)
{
    while ((node->kind == NODE_VIEW || node->kind == NODE_MERGE || node->kind == NODE_CAST ||
            node->kind == NODE_BITCAST) &&
           node_bytes(node->operand[0]) <= node_bytes(node))
        node = node->operand[0];
    return node;
}

static double least_saving(const node_t *node)
{
    return fmax(LEAST_WORK_A_BYTE * (double)node_bytes(node), LEAST_WORK);
}

/* A trial plans the whole job again, which is worth it only for a saving that is greater. This
 * counts nodes and reads no clock, since all ranks and a resume must decide alike. */
static double trial_work(const planner_t *planner)
{
    enum { WORK_A_NODE = 400000, FREE_NODES = 256 }; /* so few are planned in milliseconds */
    const double nodes = (double)max64(0, planner->graph->nodes.count - FREE_NODES);
    return nodes * WORK_A_NODE * (planner->limits->shares_host_memory ? 1 : GPU_SPEEDUP);
}

/* The node that promises to save most, or NULL. */
static node_t *best_candidate(planner_t *planner, const usage_t *usage, const bool *tried)
{
    node_t *best = NULL;
    double best_gain = trial_work(planner);
    for (int64_t id = 0; id < planner->graph->nodes.count; id++) {
        if (usage[id].passes < 2 || !usage[id].ends_common)
            continue;
        node_t *node = smallest_form(planner->graph->nodes.items[id]);
        const double gain =
            (double)(usage[id].passes - 1) * usage[node->id].work - least_saving(node);
        if (gain > best_gain && !tried[node->id] && node->kind != NODE_REDUCE &&
            node->kind != NODE_FIELD && !node->is_padded) {
            best = node;
            best_gain = gain;
        }
    }
    return best;
}

static double speedup(const pass_t *pass)
{
    return pass->on_cpu ? 1 : GPU_SPEEDUP;
}

/* Of loading or storing a buffer of the materialized node, for all tiles. */
static double intermediate_time(planner_t *planner, const pass_t *pass, const buffer_t *buffer,
                                node_t *node)
{
    intermediates_t *intermediates = planner->intermediates;
    if (intermediate_on_disk(
            intermediate_of(intermediates, intermediate_holder(intermediates, node))))
        return DISK_PRICE * buffer->cost;
    const double times = buffer->resident ? 1 : (1 - buffer->idle) * batches_filling(pass, buffer);
    return MEMORY_PRICE * times * (double)buffer->bytes /
           (buffer->stays_on_device ? speedup(pass) : 1);
}

/* Without the writing of datasets, which every plan has to do. */
static double pass_time(planner_t *planner, const pass_t *pass)
{
    double time = pass->footprint.work / speedup(pass) + pass->footprint.stored_bytes;
    const buffer_t *buffers = pass->buffers.items;
    for (const buffer_t *it = buffers; it < buffers + pass->buffers.count; it++) {
        if (it->role != BUFFER_LOADED)
            continue;
        if (it->original)
            time += it->decoding_cost / (it->compressed.bytes ? speedup(pass) : 1);
        else
            time += intermediate_time(planner, pass, it, it->from);
    }
    for (const sink_t *it = pass->sinks.items; it < pass->sinks.items + pass->sinks.count; it++)
        if (it->kind == SINK_INTERMEDIATE)
            time += intermediate_time(planner, pass, &buffers[it->buffer], it->node);
    return time;
}

typedef struct {
    double work, time; /* infinite for a job that cannot be planned this way */
    usage_t *usage;
} estimate_t;

/* Plans the job as the decisions stand. The caller frees the `usage`. */
static estimate_t estimate(planner_t *planner)
{
    /* A resume must decide as the first run did, and its journal has no host_holding_limit. */
    limits_t limits = *planner->limits;
    limits.host_holding_limit = limits.host_memory / 3 * 2;
    estimate_t total = {.work = INFINITY, .time = INFINITY};
    plan_t plan = {0};
    diag_t ignored = {0};
    if (plan_passes(planner, &plan, &ignored) == STATUS_OK &&
        holding_choose(&plan, planner->intermediates, &limits, &ignored) == STATUS_OK) {
        total = (estimate_t){.usage = find_usage(planner, &plan)};
        for (int64_t p = 0; p < plan.passes.count; p++) {
            total.work += plan.passes.items[p].footprint.work;
            total.time += pass_time(planner, &plan.passes.items[p]);
        }
    }
    holding_forget(planner->intermediates);
    plan_free(&plan);
    return total;
}

/* Updates `best` if keeping the node beats it. Otherwise takes back all that the trial decided. */
static void try_keeping(planner_t *planner, node_t *node, estimate_t *best)
{
    intermediates_t *intermediates = planner->intermediates;
    const graph_t *graph = planner->graph;
    (void)intermediate_of(intermediates, graph->nodes.items[graph->nodes.count - 1]);
    const size_t bytes = (size_t)graph->nodes.count * sizeof(intermediate_t);
    void *before = memcpy(mem_zeroed(1, bytes), intermediates->by_node.items, bytes);
    const int64_t memory_before = intermediates->memory_bytes, decisions = planner->decisions;

    materialize_node(planner, node);
    intermediate_of(intermediates, node)->is_costly = true;
    const estimate_t kept = estimate(planner);
    if (kept.time < best->time && best->work - kept.work >= least_saving(node)) {
        free(best->usage);
        *best = kept;
    } else {
        free(kept.usage);
        memcpy(intermediates->by_node.items, before, bytes);
        intermediates->memory_bytes = memory_before;
        planner->decisions = decisions;
        provenances_forget(&planner->provenances, graph->nodes.items[0]);
    }
    free(before);
}

bool keep_costly_values(planner_t *planner, const plan_t *plan)
{
    enum { MOST_TRIALS = 16 }; /* each takes as long as all other planning */
    const int64_t decisions = planner->decisions;
    bool *tried = NEW(bool, planner->graph->nodes.count);
    usage_t *usage = find_usage(planner, plan);
    estimate_t best = best_candidate(planner, usage, tried) ? estimate(planner) : (estimate_t){0};
    for (int trial = 0; trial < MOST_TRIALS && best.usage; trial++) {
        node_t *node = best_candidate(planner, best.usage, tried);
        if (!node)
            break;
        tried[node->id] = true;
        try_keeping(planner, node, &best);
    }
    free(best.usage);
    free(usage);
    free(tried);
    return planner->decisions != decisions;
}

void forget_costly_values(planner_t *planner)
{
    for (int64_t id = 0; id < planner->intermediates->by_node.count; id++) {
        intermediate_t *intermediate = &planner->intermediates->by_node.items[id];
        if (intermediate->is_costly && !intermediate->ready) {
            materialize_undo(planner, planner->graph->nodes.items[id]);
            *intermediate = (intermediate_t){0};
        }
    }
}
