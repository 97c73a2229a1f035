#include "plan/plan.h"

#include <stdlib.h>

#include "plan/decoding.h"
#include "plan/holding.h"
#include "plan/lowering.h"
#include "plan/planner.h"
#include "plan/scatter.h"

void plan_free(plan_t *plan)
{
    for (int64_t i = 0; i < plan->passes.count; i++)
        pass_free(&plan->passes.items[i]);
    free(plan->passes.items);
    *plan = (plan_t){0};
}

sink_t sink_to_materialize(node_t *node, source_location_t place)
{
    if (node->kind == NODE_PACKED)
        return (sink_t){.kind = SINK_PACKED,
                        .node = node,
                        .space = node->operand[PACKING_CALL],
                        .dataset = NO_DATASET,
                        .place = place};
    sink_kind_t kind = SINK_INTERMEDIATE;
    if (node->kind == NODE_REDUCE)
        kind = SINK_FOLD;
    else if (node->kind == NODE_NONZERO)
        kind = SINK_NONZERO;
    /* In storage a merged array is its operand. */
    node_t *space = kind == SINK_FOLD || node->kind == NODE_MERGE ? node->operand[0] : node;
    return (sink_t){
        .kind = kind, .node = node, .space = space, .dataset = NO_DATASET, .place = place};
}

static void add_if_awaited(intermediates_t *intermediates, node_t *node, nodes_t *awaited)
{
    node_t *holder = node ? intermediate_holder(intermediates, node) : NULL;
    if (holder && !intermediate_of(intermediates, holder)->ready)
        PUSH(*awaited, holder);
}

/* The materialized nodes that the pass reads and that are not ready yet. Free the list. */
static nodes_t awaited_by(intermediates_t *intermediates, const pass_t *pass)
{
    nodes_t awaited = {0};
    if (pass->sinks.items[0].kind == SINK_NONZERO)
        add_if_awaited(intermediates, pass->sinks.items[0].node->operand[0], &awaited);
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        const buffer_t *buffer = &pass->buffers.items[i];
        add_if_awaited(intermediates, buffer->original ? NULL : buffer->from, &awaited);
        add_if_awaited(intermediates, buffer->rows, &awaited);
    }
    return awaited;
}

static status_t refuse_size(const planner_t *planner, const pass_t *pass, diag_t *diag)
{
    const limits_t *limits = planner->limits;
    const memory_use_t use = pass_memory(pass, planner->intermediates, limits);
    const bool on_host = use.host > limits->host_memory;
    const buffer_t *worst = worst_buffer(pass, TILING_TOO_LARGE);
    const shape_t part = region_capacity(&worst->region);
    const node_t *culprit =
        (worst->consumer == NO_BUFFER ? worst : &pass->buffers.items[worst->consumer])->node;
    const source_location_t place = culprit->place.expression && !culprit->is_input
                                        ? culprit->place
                                        : pass->sinks.items[0].place;
    diag_record(
        diag, STATUS_USAGE,
        "this needs %s of %s memory a rank, but the limit is %s (--%s-memory): the smallest batch"
        " holds an array of shape %s%s",
        format_bytes(on_host ? use.host : use.device).chars, on_host ? "host" : "device",
        format_bytes(on_host ? limits->host_memory : limits->device_memory).chars,
        on_host ? "host" : "device", format_shape(&part).chars,
        on_host && pass->footprint.largest_chunk > worst->bytes
            ? format_short(" and decodes or encodes chunks of %s",
                           format_bytes(pass->footprint.largest_chunk).chars)
                  .chars
            : "");
    expression_locate(place.expression, place.offset, diag);
    return STATUS_USAGE;
}

bool tile_at_any_cost(planner_t *planner, pass_t *pass)
{
    return tiling_choose(pass, planner->intermediates, planner->limits, true) != TILING_TOO_LARGE ||
           tiling_choose(pass, planner->intermediates, planner->limits, false) != TILING_TOO_LARGE;
}

/* Plans the sink in a pass of its own, materializing more nodes until that works. */
static status_t plan_alone(planner_t *planner, sink_t sink, pass_t *pass, diag_t *diag)
{
    enum { MANY_BATCHES = 8 };
    if (sink.kind == SINK_NONZERO) {
        *pass = (pass_t){0};
        PUSH(pass->sinks, sink);
        return STATUS_OK;
    }
    for (;; pass_free(pass)) {
        *pass = pass_for_sink(planner, sink);
        const tiling_t tiling = tiling_choose(pass, planner->intermediates, planner->limits, true);
        /* The rules below would take an operator's operand, which may be padded or transformed. */
        if (pass_has_calls(pass) && materialize_cheapest(planner, pass, tiling))
            continue;
        if (tiling == TILING_GOOD)
            return STATUS_OK;
        if (materialize_reduction(planner, pass, tiling))
            continue;
        /* Large batches beat a copy, as long as they are a small part of the input. */
        if (tiling_choose(pass, planner->intermediates, planner->limits, false) == TILING_GOOD &&
            pass->tiles >= MANY_BATCHES)
            return STATUS_OK;
        if (!spill_copy(planner, pass,
                        tiling_choose(pass, planner->intermediates, planner->limits, true)))
            break;
    }
    if (tile_at_any_cost(planner, pass))
        return STATUS_OK;
    /* A lent dataset can be computed whole first, in tiles of any shape, and lent from there. */
    if (pass_lends(pass) && sink.node->kind != NODE_SOURCE &&
        !intermediate_holder(planner->intermediates, sink.node)) {
        materialize_node(planner, sink.node);
        pass_free(pass);
        return plan_alone(planner, sink, pass, diag);
    }
    return refuse_size(planner, pass, diag);
}

static void apply_rules(planner_t *planner)
{
    const output_request_t *requests = planner->requests, *end = requests + planner->request_count;
    bool *visited = NEW(bool, planner->graph->nodes.count);
    for (const output_request_t *request = requests; request < end; request++) {
        materialize_by_rule(planner, request->node, visited);
        if (request->dataset == NO_DATASET) {
            materialize_node(planner, request->node);
            intermediate_of(planner->intermediates, request->node)->needs_file = true;
        }
    }
    free(visited);
}

/* A pass for each requested output, and for each materialized node that those need. */
static status_t plan_each(planner_t *planner, plan_t *alone, diag_t *diag)
{
    const output_request_t *requests = planner->requests, *end = requests + planner->request_count;
    LIST(sink_t) sinks = {0};
    bool *listed = NEW(bool, planner->graph->nodes.count);
    nodes_t awaited = {0};
    for (const output_request_t *request = requests; request < end; request++) {
        if (request->dataset != NO_DATASET) {
            PUSH(sinks, (sink_t){.kind = SINK_DATASET,
                                 .node = request->node,
                                 .space = request->node,
                                 .dataset = request->dataset,
                                 .chunks = request->chunks,
                                 .encoded = request->encoded,
                                 .padding = request->padding,
                                 .place = request->place});
            sink_t *sink = &sinks.items[sinks.count - 1];
            if (request->dataset == 0 && planner->limits->lending.where != LEND_NOTHING)
                *sink = (sink_t){.kind = SINK_DATASET, /* without chunks or encoding */
                                 .node = request->node,
                                 .space = request->node,
                                 .place = request->place,
                                 .lending = planner->limits->lending};
        } else {
            add_if_awaited(planner->intermediates, request->node, &awaited);
        }
    }
    status_t status = STATUS_OK;
    for (int64_t next = 0; status == STATUS_OK; next++) {
        for (int64_t i = 0; i < awaited.count; i++) {
            if (!listed[awaited.items[i]->id])
                PUSH(sinks, sink_to_materialize(awaited.items[i], awaited.items[i]->place));
            listed[awaited.items[i]->id] = true;
        }
        if (next == sinks.count)
            break;
        pass_t pass;
        status = plan_alone(planner, sinks.items[next], &pass, diag);
        free(awaited.items);
        awaited = awaited_by(planner->intermediates, &pass);
        PUSH(alone->passes, pass);
    }
    free(awaited.items);
    free(sinks.items);
    free(listed);
    return status;
}

/* A single pass that has yet to be placed in the plan. */
typedef struct {
    pass_t *pass;
    nodes_t awaited; /* it is ready when this is empty */
} pending_t;

/* Putting single passes in order and joining them. */
typedef struct {
    LIST(pending_t) pending;
    bool *done;           /* for each node: an earlier pass of the plan materializes it */
    bool *read_later;     /* for each node: it is the primary input of a pass that is not ready */
    const node_t *frames; /* the largest input of a live run, and otherwise NULL */
} ordering_t;

/* Also drops the passes that have been placed, which are left without sinks. */
static void find_ready(ordering_t *ordering)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < ordering->pending.count; i++) {
        pending_t pending = ordering->pending.items[i];
        if (pending.pass->sinks.count == 0) {
            free((void *)pending.awaited.items);
            continue;
        }
        while (pending.awaited.count > 0 &&
               ordering->done[pending.awaited.items[pending.awaited.count - 1]->id])
            pending.awaited.count--;
        if (pending.pass->primary)
            ordering->read_later[pending.pass->primary->id] = false;
        ordering->pending.items[kept++] = pending;
    }
    ordering->pending.count = kept;
    for (int64_t i = 0; i < kept; i++)
        if (ordering->pending.items[i].awaited.count > 0 &&
            ordering->pending.items[i].pass->primary)
            ordering->read_later[ordering->pending.items[i].pass->primary->id] = true;
}

/* It cannot end before the acquisition does, and takes no frames as they come: it reads an input
 * such as each frame's flux, or needs the last frames first. */
static bool delays_frames(const pass_t *pass, const node_t *frames)
{
    return frames && primary_is_input(pass->primary) &&
           shape_rows(&pass->primary->shape) == shape_rows(&frames->shape) &&
           (node_bytes(pass->primary) < node_bytes(frames) || !pass_starts_early(pass));
}

/* A pass waits if it could still share its read with one that is not ready; of those that must
 * go, one that others await goes first. Returns NULL when all are placed. */
static pass_t *choose_next(const ordering_t *ordering)
{
    pass_t *best = NULL;
    int64_t best_merit = -1;
    for (int64_t i = 0; i < ordering->pending.count; i++) {
        if (ordering->pending.items[i].awaited.count > 0)
            continue;
        pass_t *pass = ordering->pending.items[i].pass;
        const bool could_share = pass->primary && ordering->read_later[pass->primary->id];
        /* Each reason outweighs all that follow it. */
        enum {
            GAINS_NOTHING_BY_WAITING = 8,
            DELAYS_NO_FRAMES = 4,
            IS_AWAITED = 2,
            READS_INPUT = 1
        };
        int64_t merit = could_share ? 0 : GAINS_NOTHING_BY_WAITING;
        if (!delays_frames(pass, ordering->frames))
            merit += DELAYS_NO_FRAMES;
        if (pass->sinks.items[0].kind != SINK_DATASET)
            merit += IS_AWAITED;
        if (primary_is_input(pass->primary))
            merit += READS_INPUT;
        if (merit > best_merit) {
            best = pass;
            best_merit = merit;
        }
    }
    return best;
}

/* A costly value counts as done from the pass that keeps it on, and other nodes after theirs. */
static void absorb_readers_of_costly(planner_t *planner, ordering_t *ordering, pass_t *pass)
{
    passes_t readers = {0};
    for (int64_t i = 0; i < pass->sinks.count; i++) {
        const sink_t sink = pass->sinks.items[i];
        if (!sink_keeps_costly(planner->intermediates, &sink))
            continue;
        ordering->done[sink.node->id] = true;
        readers.count = 0;
        for (const pending_t *it = ordering->pending.items;
             it < ordering->pending.items + ordering->pending.count; it++) {
            bool is_reader = it->awaited.count > 0 && it->pass->sinks.count > 0;
            for (int64_t k = 0; k < it->awaited.count; k++)
                is_reader &= ordering->done[it->awaited.items[k]->id];
            if (is_reader)
                PUSH(readers, it->pass);
        }
        pass_absorb_readers(planner, pass, &readers);
    }
    free((void *)readers.items);
}

static status_t place_passes(planner_t *planner, plan_t *alone, plan_t *plan, diag_t *diag)
{
    /* Joining passes one by one finds the best company for each, but takes quadratic time. */
    enum { MOST_JOINED_SINGLY = 64 };
    ordering_t ordering = {.done = NEW(bool, planner->graph->nodes.count),
                           .read_later = NEW(bool, planner->graph->nodes.count)};
    if (planner->limits->is_live)
        ordering.frames = graph_largest_input(planner->graph);
    for (pass_t *it = alone->passes.items; it < alone->passes.items + alone->passes.count; it++)
        PUSH(ordering.pending,
             (pending_t){.pass = it, .awaited = awaited_by(planner->intermediates, it)});
    passes_t ready = {0};
    status_t status = STATUS_OK;
    while (status == STATUS_OK) {
        find_ready(&ordering);
        pass_t *first = choose_next(&ordering);
        if (!first)
            break;
        PUSH(plan->passes, *first);
        pass_t *pass = &plan->passes.items[plan->passes.count - 1];
        *first = (pass_t){0};
        ready.count = 0;
        for (int64_t i = 0; i < ordering.pending.count; i++)
            if (ordering.pending.items[i].awaited.count == 0 &&
                ordering.pending.items[i].pass != first)
                PUSH(ready, ordering.pending.items[i].pass);
        pass_absorb(planner, pass, &ready, alone->passes.count > MOST_JOINED_SINGLY);
        absorb_readers_of_costly(planner, &ordering, pass);
        for (int64_t i = 0; i < pass->sinks.count; i++)
            ordering.done[pass->sinks.items[i].node->id] |=
                pass->sinks.items[i].kind != SINK_DATASET;
        if (pass->sinks.items[0].kind != SINK_NONZERO)
            status = pass_lower(pass, planner->intermediates, diag);
    }
    for (int64_t i = 0; i < ordering.pending.count; i++)
        free((void *)ordering.pending.items[i].awaited.items);
    free((void *)ready.items);
    free(ordering.pending.items);
    free(ordering.done);
    free(ordering.read_later);
    return status;
}

status_t plan_passes(planner_t *planner, plan_t *plan, diag_t *diag)
{
    plan_t alone = {0};
    status_t status = STATUS_OK;
    /* A node that one sink has materialized changes the passes of those planned before it. */
    for (int64_t seen = INT64_MIN; status == STATUS_OK;) {
        apply_rules(planner);
        if (seen == planner->decisions)
            store_in_blocks(planner, &alone);
        if (seen == planner->decisions)
            break;
        seen = planner->decisions;
        plan_free(&alone);
        status = plan_each(planner, &alone, diag);
    }
    if (status == STATUS_OK)
        status = place_passes(planner, &alone, plan, diag);
    plan_free(&alone);
    return status;
}

status_t plan_make(const graph_t *graph, intermediates_t *intermediates, const limits_t *limits,
                   const output_request_t *requests, int64_t count, plan_t *plan, diag_t *diag)
{
    *plan = (plan_t){0};
    if (graph->internal_error)
        return FAIL(diag, "internal error: %s", graph->internal_error);
    planner_t planner = {.graph = graph,
                         .intermediates = intermediates,
                         .limits = limits,
                         .requests = requests,
                         .request_count = count,
                         .provenances = {.intermediates = intermediates,
                                         .by_node = NEW(provenance_t, graph->nodes.count)},
                         .decisions = 0};
    forget_costly_values(&planner);
    status_t status = plan_passes(&planner, plan, diag);
    if (status == STATUS_OK && keep_costly_values(&planner, plan)) {
        plan_free(plan);
        status = plan_passes(&planner, plan, diag);
    }
    for (int64_t i = 0; i < plan->passes.count && status == STATUS_OK; i++)
        if (plan->passes.items[i].sinks.items[0].kind != SINK_NONZERO)
            status = decoding_choose(&plan->passes.items[i], intermediates, limits, diag);
    free(planner.provenances.by_node);
    return status;
}

/* On the CPU the same cores read and compute. If one batch has work for them all and nothing is
 * written, more slots overlap nothing, and each costs its page faults. */
static void drop_idle_slots(pass_t *pass, const limits_t *limits)
{
    enum { ENOUGH_SLOTS = 3 };
    const footprint_t *footprint = &pass->footprint;
    if (footprint->has_zero_copy && footprint->slot_out == 0 &&
        footprint->tasks >= 2 * pass->threads && !limits->buffers && !limits->streams) {
        pass->slots = min64(pass->slots, ENOUGH_SLOTS);
        pass->streams = min64(pass->streams, pass->slots);
    }
}

status_t plan_use_spare_memory(plan_t *plan, intermediates_t *intermediates, const limits_t *limits,
                               diag_t *diag)
{
    for (int64_t i = 0; i < plan->passes.count; i++)
        drop_idle_slots(&plan->passes.items[i], limits);
    TRY(holding_choose(plan, intermediates, limits, diag));
    scatter_choose(plan, intermediates, limits);
    for (int64_t i = 0; i < plan->passes.count; i++)
        TRY(tiling_pipeline_upload(&plan->passes.items[i], intermediates, limits, diag));
    return STATUS_OK;
}
