#include "plan/holding.h"

#include <stdlib.h>
#include <string.h>

#include "base/box.h"
#include "plan/lowering.h"
#include "plan/scatter.h"

enum {
    ALIGNMENT = 256,
    MESSAGE_BYTES = 1 << 20, /* hides a message's latency, and stays in the cache */
};

holding_t *holding_of_load(intermediates_t *intermediates, const buffer_t *buffer)
{
    if (buffer->role != BUFFER_LOADED || buffer->original)
        return NULL;
    return intermediate_of(intermediates, intermediate_holder(intermediates, buffer->from))
        ->holding;
}

holding_t *holding_of_sink(intermediates_t *intermediates, const sink_t *sink)
{
    return sink->kind == SINK_DATASET ? NULL : intermediate_of(intermediates, sink->node)->holding;
}

/* A merged array is stored as its operand, and held in whole rows of the first merged axis. */
static int64_t merged_row(const node_t *node)
{
    return node->shape.extent[node->axis] / node->operand[0]->shape.extent[node->axis];
}

static int space_axis(const node_t *node, int axis)
{
    return node->kind == NODE_MERGE && axis > node->axis ? axis + (int)node->number - 1 : axis;
}

static box_t space_box(const node_t *node, const box_t *box)
{
    if (node->kind != NODE_MERGE)
        return box_dense(*box);
    const shape_t *space = &node->operand[0]->shape;
    box_t stored = {.rank = space->rank};
    for (int axis = 0; axis < space->rank; axis++)
        stored.count[axis] = space->extent[axis];
    for (int axis = 0; axis < box->rank; axis++) {
        const int64_t row = axis == node->axis ? merged_row(node) : 1;
        const int to = space_axis(node, axis);
        stored.start[to] = box->start[axis] / row;
        stored.count[to] = ceil_div(box->start[axis] + box->count[axis], row) - stored.start[to];
    }
    return box_dense(stored);
}

box_t holding_node_box(const holding_t *holding, const box_t *box)
{
    const node_t *node = holding->node;
    if (node->kind != NODE_MERGE)
        return *box;
    box_t merged = {.rank = node->shape.rank};
    for (int axis = 0; axis < merged.rank; axis++) {
        const int64_t row = axis == node->axis ? merged_row(node) : 1;
        merged.start[axis] = box->start[space_axis(node, axis)] * row;
        merged.count[axis] = box->count[space_axis(node, axis)] * row;
    }
    return box_dense(merged);
}

static int64_t element_count(const box_t *box)
{
    const shape_t shape = box_extents(box);
    return shape_count(&shape);
}

/* The least box of the grid that has the tiles from `first` to `last`, in row-major order. */
static void bound_tiles(const pass_t *pass, int64_t first, int64_t last, int64_t low[MAX_RANK],
                        int64_t high[MAX_RANK])
{
    for (int dim = pass->rank - 1; dim >= 0; dim--) {
        const int64_t count = ceil_div(pass->dimension[dim].extent, pass->dimension[dim].tile);
        const bool wraps = first / count != last / count;
        low[dim] = wraps ? 0 : first % count;
        high[dim] = wraps ? count - 1 : last % count;
        first /= count;
        last /= count;
    }
}

bool holding_bound_reads(const pass_t *pass, const buffer_t *load, int rank, int64_t ranks,
                         box_t *box)
{
    const int64_t first = share_start(pass->tiles, rank, ranks),
                  end = share_start(pass->tiles, rank + 1, ranks);
    /* Even a rank without tiles fills the resident buffers. */
    if (first == end && !load->resident)
        return false;
    int64_t low[MAX_RANK], high[MAX_RANK];
    bound_tiles(pass, first, max64(first, end - 1), low, high);
    *box = (box_t){.rank = load->region.rank};
    for (int axis = 0; axis < box->rank; axis++) {
        const span_t *span = &load->region.span[axis];
        int64_t least = span->low, most = span->high;
        for (int dim = 0; dim < pass->rank; dim++) {
            least += min64(span->slope[dim] * low[dim], span->slope[dim] * high[dim]);
            most += max64(span->slope[dim] * low[dim], span->slope[dim] * high[dim]);
        }
        if (pass->has_inner) {
            least += min64(0, span->slope[pass->rank] * (batches_a_tile(pass) - 1));
            most += max64(0, span->slope[pass->rank] * (batches_a_tile(pass) - 1));
        }
        least = max64(span->least, ceil_div(least, span->over));
        most = min64(span->most, floor_div(most, span->over));
        if (least > most)
            return false;
        const bool is_picked = load->rows && axis == load->row_axis;
        box->start[axis] = is_picked ? 0 : least;
        box->count[axis] = is_picked ? load->from->shape.extent[axis] : most - least + 1;
    }
    return true;
}

static box_t box_hull(const box_t *a, const box_t *b)
{
    box_t hull = {.rank = a->rank};
    for (int axis = 0; axis < hull.rank; axis++) {
        hull.start[axis] = min64(a->start[axis], b->start[axis]);
        hull.count[axis] = max64(a->start[axis] + a->count[axis], b->start[axis] + b->count[axis]) -
                           hull.start[axis];
    }
    return box_dense(hull);
}

/* Grows one of the rank's boxes instead, if that takes no more memory. */
static void add_box(holding_t *holding, int rank, const box_t *box)
{
    for (int64_t i = 0; i < holding->boxes.count; i++) {
        held_box_t *held = &holding->boxes.items[i];
        if (held->rank != rank)
            continue;
        const box_t hull = box_hull(&held->whole, box);
        if (element_count(&hull) - element_count(box) <= element_count(&held->whole)) {
            held->whole = hull;
            return;
        }
    }
    PUSH(holding->boxes, (held_box_t){.rank = rank, .whole = *box});
}

/* The axis along which a load advances most slowly. A box that is cut along it has few tiles that
 * lie on both sides. */
static int slowest_axis(const pass_t *pass, const buffer_t *load)
{
    for (int dim = 0; dim < pass->rank; dim++)
        for (int axis = 0; axis < load->region.rank; axis++)
            if (load->region.span[axis].slope[dim])
                return axis;
    return 0;
}

/* One array that might be held. */
typedef struct {
    plan_t *plan;
    const limits_t *limits;
    holding_t holding;
    int64_t first_pass;
    int cut_axis;
    bool has_picked_rows; /* which only the readers can pick, in host memory */
} candidate_t;

static bool loads_node(const buffer_t *buffer, const node_t *node)
{
    return buffer->role == BUFFER_LOADED && !buffer->original && buffer->from == node;
}

static void find_boxes(candidate_t *candidate)
{
    holding_t *holding = &candidate->holding;
    const plan_t *plan = candidate->plan;
    for (int64_t p = candidate->first_pass + 1; p < plan->passes.count; p++) {
        const pass_t *pass = &plan->passes.items[p];
        for (int64_t i = 0; i < pass->buffers.count; i++) {
            const buffer_t *load = &pass->buffers.items[i];
            if (!loads_node(load, holding->node))
                continue;
            if (holding->boxes.count == 0)
                candidate->cut_axis = space_axis(holding->node, slowest_axis(pass, load));
            candidate->has_picked_rows |= load->rows != NULL;
            holding->last_pass =
                max64(holding->last_pass, pass_lends(pass) ? plan->passes.count : p);
            for (int rank = 0; rank < candidate->limits->ranks; rank++) {
                box_t read;
                if (!holding_bound_reads(pass, load, rank, candidate->limits->ranks, &read))
                    continue;
                const box_t stored = space_box(holding->node, &read);
                add_box(holding, rank, &stored);
            }
        }
    }
}

/* Gives each rank's device up to `device_bytes` of its boxes, and its host the rest. */
static void cut_boxes(candidate_t *candidate, int64_t device_bytes)
{
    holding_t *holding = &candidate->holding;
    const int axis = candidate->cut_axis;
    int64_t(*used)[TIERS] = mem_zeroed(candidate->limits->ranks, sizeof *used);
    holding->most_bytes[TIER_DEVICE] = holding->most_bytes[TIER_HOST] = 0;
    for (int64_t i = 0; i < holding->boxes.count; i++) {
        held_box_t *held = &holding->boxes.items[i];
        const int64_t count = held->whole.count[axis];
        const int64_t slice_bytes =
            mul_saturated(element_count(&held->whole) / count, dtype_size(holding->node->dtype));
        const int64_t left = max64(device_bytes - used[held->rank][TIER_DEVICE] - ALIGNMENT, 0);
        const int64_t on_device = min64(count, left / slice_bytes);
        held->part[TIER_DEVICE] = held->part[TIER_HOST] = held->whole;
        held->part[TIER_DEVICE].count[axis] = on_device;
        held->part[TIER_HOST].start[axis] += on_device;
        held->part[TIER_HOST].count[axis] -= on_device;
        for (tier_t tier = 0; tier < TIERS; tier++) {
            const int64_t huge = (int64_t)1 << 56;
            held->part[tier] = box_dense(held->part[tier]);
            held->bytes[tier] =
                min64(mul_saturated(held->part[tier].count[axis], slice_bytes), huge);
            held->offset[tier] = used[held->rank][tier];
            used[held->rank][tier] =
                min64(held->offset[tier] + round_up(held->bytes[tier], ALIGNMENT), huge);
            holding->most_bytes[tier] = max64(holding->most_bytes[tier], used[held->rank][tier]);
        }
    }
    free(used);
}

static int64_t end_of_life(const candidate_t *candidate)
{
    return min64(candidate->holding.last_pass + 1, candidate->plan->passes.count);
}

/* What is free during all of the passes that the array lives through. */
static memory_use_t free_memory(const candidate_t *candidate, const intermediates_t *intermediates)
{
    const limits_t *limits = candidate->limits;
    memory_use_t most = {0};
    for (int64_t p = candidate->first_pass; p < end_of_life(candidate); p++) {
        const memory_use_t use =
            pass_memory(&candidate->plan->passes.items[p], intermediates, limits);
        most = (memory_use_t){.host = max64(most.host, use.host),
                              .device = max64(most.device, use.device)};
    }
    return (memory_use_t){.host = max64(limits->host_holding_limit - most.host, 0),
                          .device = max64(limits->device_memory - most.device, 0)};
}

/* Lays the boxes out and, if they fit, adds their memory to that of the passes. */
static bool reserve_memory(candidate_t *candidate, const intermediates_t *intermediates)
{
    holding_t *holding = &candidate->holding;
    pass_t *passes = candidate->plan->passes.items;
    const memory_use_t available = free_memory(candidate, intermediates);
    cut_boxes(candidate,
              candidate->has_picked_rows ? 0 : available.device - holding->message_bytes);
    /* Each writer packs a message, and the main thread receives one and uploads it. */
    memory_use_t use = {.host =
                            holding->most_bytes[TIER_HOST] +
                            (passes[candidate->first_pass].threads + 1) * holding->message_bytes,
                        .device = holding->most_bytes[TIER_DEVICE]};
    if (use.device > 0)
        use.device += holding->message_bytes;
    if (use.host + (candidate->limits->shares_host_memory ? use.device : 0) > available.host)
        return false;
    for (int64_t p = candidate->first_pass; p < end_of_life(candidate); p++) {
        passes[p].held.host += use.host;
        passes[p].held.device += use.device;
    }
    return true;
}

/* A ring that overlaps less still beats the disk. Leaves the rings as they were if it fails. */
static bool reserve_beside_shallow_rings(candidate_t *candidate,
                                         const intermediates_t *intermediates)
{
    const limits_t *limits = candidate->limits;
    pass_t *passes = candidate->plan->passes.items + candidate->first_pass;
    const int64_t count = end_of_life(candidate) - candidate->first_pass;
    pass_t *before = memcpy(NEW(pass_t, count), passes, (size_t)count * sizeof *passes);
    for (pass_t *pass = passes; pass < passes + count; pass++) {
        if (!limits->buffers && !limits->streams && !pass_lends(pass)) {
            pass->slots = min64(pass->slots, 2);
            pass->streams = min64(pass->streams, 1);
        }
    }
    const bool fits = reserve_memory(candidate, intermediates);
    if (!fits)
        memcpy(passes, before, (size_t)count * sizeof *passes);
    free(before);
    return fits;
}

/* Returns NULL if the array has to go to a scratch file. */
static holding_t *try_to_hold(plan_t *plan, int64_t producer, const sink_t *sink,
                              const intermediates_t *intermediates, const limits_t *limits)
{
    const int64_t tile_bytes = plan->passes.items[producer].buffers.items[sink->buffer].bytes;
    candidate_t candidate = {
        .plan = plan,
        .limits = limits,
        .holding = {.node = sink->node,
                    .message_bytes = limits->ranks > 1 ? min64(MESSAGE_BYTES, tile_bytes) : 0},
        .first_pass = producer};
    find_boxes(&candidate);
    /* Picked rows can lie anywhere, so every rank would need all of them. */
    if (candidate.holding.boxes.count == 0 || (candidate.has_picked_rows && limits->ranks > 1) ||
        !(reserve_memory(&candidate, intermediates) ||
          reserve_beside_shallow_rings(&candidate, intermediates))) {
        free(candidate.holding.boxes.items);
        return NULL;
    }
    holding_t *holding = NEW(holding_t, 1);
    *holding = candidate.holding;
    return holding;
}

/* What never leaves the device needs no space in the slots. */
static status_t lower_again(pass_t *pass, intermediates_t *intermediates, diag_t *diag)
{
    bool writes_held = false;
    for (int64_t i = 0; i < pass->sinks.count; i++)
        writes_held |= holding_of_sink(intermediates, &pass->sinks.items[i]) != NULL;
    for (int64_t i = 0; i < pass->buffers.count; i++)
        pass->reads_held |= holding_of_load(intermediates, &pass->buffers.items[i]) != NULL;
    return writes_held || pass->reads_held ? pass_lower(pass, intermediates, diag) : STATUS_OK;
}

status_t holding_choose(plan_t *plan, intermediates_t *intermediates, const limits_t *limits,
                        diag_t *diag)
{
    for (int64_t p = 0; p < plan->passes.count; p++) {
        pass_t *pass = &plan->passes.items[p];
        for (int64_t i = 0; i < pass->sinks.count; i++) {
            const sink_t *sink = &pass->sinks.items[i];
            intermediate_t *intermediate = intermediate_of(intermediates, sink->node);
            if (sink->kind == SINK_INTERMEDIATE && intermediate->is_large &&
                !intermediate->needs_file && sink->node->shape.rank > 0)
                intermediate->holding = try_to_hold(plan, p, sink, intermediates, limits);
        }
    }
    for (int64_t p = 0; p < plan->passes.count; p++)
        TRY(lower_again(&plan->passes.items[p], intermediates, diag));
    return STATUS_OK;
}

void holding_forget(intermediates_t *intermediates)
{
    for (int64_t i = 0; i < intermediates->by_node.count; i++) {
        intermediate_t *intermediate = &intermediates->by_node.items[i];
        if (!intermediate->holding)
            continue;
        free(intermediate->holding->boxes.items);
        free(intermediate->holding);
        intermediate->holding = NULL;
        intermediate->ready = false;
    }
}

whereabouts_t whereabouts_of(intermediates_t *intermediates, const node_t *node)
{
    const intermediate_t *intermediate = intermediate_of(intermediates, node);
    whereabouts_t whereabouts = {.shape = node->shape, .bytes = intermediate_bytes(node)};
    if (!intermediate->is_large)
        whereabouts.rank_bytes[TIER_HOST] = whereabouts.bytes;
    if (intermediate->scatter)
        whereabouts.rank_bytes[TIER_HOST] = whereabouts.bytes / intermediate->scatter->count *
                                            scatter_most_elements(intermediate->scatter);
    for (tier_t tier = 0; intermediate->holding && tier < TIERS; tier++)
        whereabouts.rank_bytes[tier] = intermediate->holding->most_bytes[tier];
    return whereabouts;
}
