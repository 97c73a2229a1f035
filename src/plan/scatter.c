#include "plan/scatter.h"

#include <stdlib.h>

#include "base/box.h"
#include "plan/holding.h"

/* Below this an allreduce, with its fewer steps, takes a few milliseconds. */
enum { LEAST_SCATTERED_BYTES = 4 << 20 };

element_range_t scatter_owned(const scatter_t *scatter, int64_t rank)
{
    return (element_range_t){.first = share_start(scatter->count, rank, scatter->ranks),
                             .end = share_start(scatter->count, rank + 1, scatter->ranks)};
}

int64_t scatter_most_elements(const scatter_t *scatter)
{
    int64_t most = 0;
    for (int64_t rank = 0; rank < scatter->ranks; rank++) {
        const element_range_t owned = scatter_owned(scatter, rank), read = scatter->read[rank];
        most = max64(most, element_range_count(owned) + element_range_count(read) -
                               element_range_count(element_range_common(owned, read)));
    }
    return most;
}

/* From the first element of a box to its last. */
static element_range_t range_around(const box_t *box, const shape_t *shape)
{
    int64_t first = 0, last = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        first = first * shape->extent[axis] + box->start[axis];
        last = last * shape->extent[axis] + box_last_index(box, axis);
    }
    return (element_range_t){.first = first, .end = last + 1};
}

static scatter_t *scatter_of(intermediates_t *intermediates, node_t *node)
{
    const node_t *holder = node ? intermediate_holder(intermediates, node) : NULL;
    return holder ? intermediate_of(intermediates, holder)->scatter : NULL;
}

bool scatter_has_load(intermediates_t *intermediates, const buffer_t *load, const box_t *box,
                      int rank)
{
    const scatter_t *scatter = scatter_of(intermediates, load->from);
    if (!scatter || load->rows)
        return true;
    const element_range_t range = range_around(box, &load->from->shape);
    return scatter->read[rank].first <= range.first && range.end <= scatter->read[rank].end;
}

static void read_everywhere(scatter_t *scatter)
{
    for (int64_t rank = 0; rank < scatter->ranks; rank++)
        scatter->read[rank] = (element_range_t){.end = scatter->count};
}

static void read_in_shares(scatter_t *scatter, const pass_t *pass, const buffer_t *load)
{
    for (int rank = 0; rank < scatter->ranks; rank++) {
        box_t box;
        if (!holding_bound_reads(pass, load, rank, scatter->ranks, &box))
            continue;
        box = box_dense(box);
        const element_range_t more = range_around(&box, &load->from->shape);
        element_range_t *read = &scatter->read[rank];
        read->first = read->end > 0 ? min64(read->first, more.first) : more.first;
        read->end = max64(read->end, more.end);
    }
}

/* A rank can do with a part only if its tiles are known beforehand. That suits a pass that does
 * little but finish the accumulators. A longer one gains more from balancing the ranks, and one
 * that may wait for frames must take them in order. */
static bool may_fix_shares(const pass_t *pass, const intermediates_t *intermediates,
                           const limits_t *limits)
{
    enum { MOST_COST_A_BYTE = 8 };
    if (pass_lends(pass) || (limits->is_live && pass->footprint.reads_inputs))
        return false;
    return pass->reads_held ||
           pass->footprint.cost <= MOST_COST_A_BYTE * (double)intermediates->memory_bytes;
}

static void add_reads(const pass_t *pass, intermediates_t *intermediates, const limits_t *limits)
{
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        const buffer_t *load = &pass->buffers.items[i];
        scatter_t *values = scatter_of(intermediates, load->from),
                  *rows = scatter_of(intermediates, load->rows);
        if (rows)
            read_everywhere(rows);
        if (values && !load->rows && may_fix_shares(pass, intermediates, limits))
            read_in_shares(values, pass, load);
        else if (values)
            read_everywhere(values);
    }
}

/* Whether the pass loads an accumulator that some rank has only a part of. */
static bool reads_parts(const pass_t *pass, intermediates_t *intermediates)
{
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        const scatter_t *scatter = scatter_of(intermediates, pass->buffers.items[i].from);
        for (int64_t rank = 0; scatter && rank < scatter->ranks; rank++)
            if (element_range_count(scatter->read[rank]) < scatter->count)
                return true;
    }
    return false;
}

static scatter_t *scatter_create(const node_t *fold, const limits_t *limits)
{
    if (limits->ranks == 1 || intermediate_bytes(fold) < LEAST_SCATTERED_BYTES)
        return NULL;
    scatter_t *scatter =
        mem_zeroed(1, sizeof *scatter + (size_t)limits->ranks * sizeof *scatter->read);
    scatter->count = shape_count(&fold->shape);
    scatter->ranks = limits->ranks;
    if (limits->keeps_folds_whole)
        read_everywhere(scatter);
    return scatter;
}

void scatter_choose(plan_t *plan, intermediates_t *intermediates, const limits_t *limits)
{
    for (pass_t *pass = plan->passes.items; pass < plan->passes.items + plan->passes.count;
         pass++) {
        add_reads(pass, intermediates, limits);
        for (int64_t i = 0; i < pass->sinks.count; i++) {
            const sink_t *sink = &pass->sinks.items[i];
            if (sink->kind != SINK_FOLD)
                continue;
            intermediate_t *intermediate = intermediate_of(intermediates, sink->node);
            free(intermediate->scatter);
            intermediate->scatter = scatter_create(sink->node, limits);
        }
    }
    for (int64_t p = 0; p < plan->passes.count; p++)
        plan->passes.items[p].reads_held |= reads_parts(&plan->passes.items[p], intermediates);
}
