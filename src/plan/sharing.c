/* The grid of a pass, and how several sinks come to share one. */
#include <stdlib.h>

#include "plan/planner.h"

pass_t pass_for_sink(planner_t *planner, sink_t sink)
{
    pass_t pass = {.on_cpu = planner->limits->shares_host_memory};
    const provenance_t provenance =
        sink.kind == SINK_DATASET || sink.node->kind == NODE_MERGE
            ? *provenance_of(&planner->provenances, sink.space)
            : provenance_of_work(&planner->provenances,
                                 sink.kind == SINK_PACKED ? sink.space : sink.node);
    pass.primary = provenance.primary;
    if (sink.kind == SINK_INTERMEDIATE)
        sink.chunks = intermediate_of(planner->intermediates, sink.node)->blocks;
    shape_t divisible = sink.space->shape;
    if (sink.kind == SINK_PACKED) /* the last axis is room for a segment's rows */
        divisible.rank--;
    pass.rank = provenance_order(&provenance, &divisible, sink.axis);
    if (sink.lending.where != LEND_NOTHING) {
        pass.rank = sink.space->shape.rank > 0 && sink.space->shape.extent[0] > 1 ? 1 : 0;
        sink.axis[0] = 0;
    }
    for (int dim = 0; dim < pass.rank; dim++) {
        const int axis = sink.axis[dim];
        const bool follows_primary = provenance.primary_axis[axis] != NO_AXIS;
        pass.dimension[dim] = (dimension_t){.primary_axis = provenance.primary_axis[axis],
                                            .times = follows_primary ? provenance.times[axis] : 1,
                                            .over = follows_primary ? provenance.over[axis] : 1,
                                            .extent = sink.space->shape.extent[axis],
                                            .tile = 0};
        sink.scale[dim] = 1;
    }
    PUSH(pass.sinks, sink);
    return pass;
}

/* Makes dimension `from` of a pass, whose sinks are copied at `sinks`, the joint pass's
 * next dimension. Returns false if the steps are too far apart to count. */
static bool adopt_dimension(pass_t *joint, sink_t *sinks, const pass_t *pass, int from)
{
    dimension_t *dimension = &joint->dimension[joint->rank];
    const dimension_t *own = &pass->dimension[from];
    const int64_t factor =
        mul_saturated(dimension->times / own->times, own->over / dimension->over);
    dimension->extent = max64(dimension->extent, ceil_div(own->extent, factor));
    for (int64_t i = 0; i < pass->sinks.count; i++) {
        sinks[i].axis[joint->rank] = pass->sinks.items[i].axis[from];
        sinks[i].scale[joint->rank] = mul_saturated(pass->sinks.items[i].scale[from], factor);
    }
    return dimension->times < INT32_MAX && factor < INT32_MAX;
}

/* The grid has the dimensions that both run along, in steps that are whole for both. */
static pass_t joint_pass(const pass_t *a, const pass_t *b)
{
    const int64_t count = a->sinks.count + b->sinks.count;
    pass_t joint = {
        .sinks = {NEW(sink_t, count), count, count}, .primary = a->primary, .on_cpu = a->on_cpu};
    for (int64_t i = 0; i < count; i++)
        joint.sinks.items[i] =
            i < a->sinks.count ? a->sinks.items[i] : b->sinks.items[i - a->sinks.count];
    for (int dim = 0, other = 0; dim < a->rank && a->dimension[dim].primary_axis != NO_AXIS;
         dim++) {
        const dimension_t *one = &a->dimension[dim], *two = b->dimension;
        while (other < b->rank && (unsigned)two[other].primary_axis < (unsigned)one->primary_axis)
            other++;
        if (other == b->rank || two[other].primary_axis != one->primary_axis)
            continue;
        joint.dimension[joint.rank] = (dimension_t){.primary_axis = one->primary_axis,
                                                    .times = lcm64(one->times, two[other].times),
                                                    .over = gcd64(one->over, two[other].over)};
        if (adopt_dimension(&joint, joint.sinks.items, a, dim) &&
            adopt_dimension(&joint, joint.sinks.items + a->sinks.count, b, other++))
            joint.rank++;
    }
    return joint;
}

enum { SLIGHT_COST = 1 << 20 }; /* about what a pass costs without any data */

/* Results that are only being finished and written share a pass to save its fixed cost. */
static bool is_slight(const pass_t *pass)
{
    return pass->primary && !primary_is_input(pass->primary) && !pass->footprint.reads_inputs &&
           pass->footprint.cost < SLIGHT_COST;
}

static bool keeps_first_dimension(const pass_t *joint, const pass_t *pass)
{
    return pass->rank == 0 ||
           (joint->rank > 0 && joint->dimension[0].primary_axis == pass->dimension[0].primary_axis);
}

/* How many more passes like `other` could join `pass`, for all that can be seen without trying. */
static int64_t room_for(const pass_t *pass, const pass_t *other)
{
    /* Every attempt lowers all the sinks again, which soon takes longer than a slight pass. */
    enum { MOST_SLIGHT_SINKS = 32 };
    if (pass_lends(pass) || pass_lends(other))
        return 0;
    if (is_slight(pass) && is_slight(other))
        return max64(0, MOST_SLIGHT_SINKS - pass->sinks.count);
    const bool alike = pass->primary && other->primary &&
                       shape_equal(&pass->primary->shape, &other->primary->shape);
    return alike ? INT64_MAX : 0;
}

/* By halves, so that a sink is copied only a few times. */
static pass_t joint_of_all(const pass_t *first, pass_t *const *others, int64_t count)
{
    if (count == 1)
        return joint_pass(first, others[0]);
    const int64_t half = count / 2, rest = count - half - 1;
    pass_t front = joint_of_all(first, others, half);
    pass_t back = rest > 0 ? joint_of_all(others[half], others + half + 1, rest) : (pass_t){0};
    const pass_t joint = joint_pass(&front, rest > 0 ? &back : others[half]);
    pass_free(&front);
    pass_free(&back);
    return joint;
}

static bool keeps_costly(planner_t *planner, const pass_t *pass)
{
    for (int64_t i = 0; i < pass->sinks.count; i++)
        if (sink_keeps_costly(planner->intermediates, &pass->sinks.items[i]))
            return true;
    return false;
}

/* Takes all of the others or none. They are all slight, or none is. */
static bool absorb_all(planner_t *planner, pass_t *pass, pass_t *const *others, int64_t count)
{
    static const double SAME = 1.02, LESS = 0.95, ONCE_MORE = 1.5;
    const limits_t *limits = planner->limits;
    const bool slight = is_slight(pass) && is_slight(others[0]);
    pass_t joint = joint_of_all(pass, others, count);
    double cost_apart = (double)(count - 1) * SLIGHT_COST, read_apart = 0, work_apart = 0;
    int64_t least_tiles = limits->ranks;
    bool obeys_batch = true, within_soft_limit = true, must_start_early = false;
    for (int64_t i = -1; i < count; i++) {
        const pass_t *one = i < 0 ? pass : others[i];
        cost_apart += one->footprint.cost;
        read_apart += one->footprint.stored_bytes;
        work_apart += one->footprint.work;
        least_tiles = min64(least_tiles, one->tiles);
        obeys_batch &= !limits->batch || keeps_first_dimension(&joint, one);
        must_start_early |= limits->is_live && pass_starts_early(one);
        within_soft_limit &= one->within_soft_limit;
    }
    const bool better =
        (slight || obeys_batch) &&
        tiling_choose(&joint, planner->intermediates, limits, within_soft_limit) == TILING_GOOD &&
        (!must_start_early || pass_starts_early(&joint)) &&
        (joint.footprint.work < ONCE_MORE * work_apart || !keeps_costly(planner, pass)) &&
        (slight ||
         (joint.tiles >= least_tiles && (joint.footprint.cost <= SAME * cost_apart ||
                                         joint.footprint.stored_bytes < LESS * read_apart)));
    pass_free(better ? pass : &joint);
    if (!better)
        return false;
    *pass = joint;
    for (int64_t i = 0; i < count; i++)
        pass_free(others[i]);
    return true;
}

/* A pass that may join another. Those of one kind are likely all to fit it, or all not to. */
typedef struct {
    pass_t *pass;
    int64_t kind[4]; /* in the order in which to try them */
    int64_t primary;
} candidate_t;

static candidate_t candidate_for(const pass_t *pass, pass_t *other)
{
    int64_t followed_axes = 0, cut_axes = 0;
    for (const dimension_t *it = other->dimension; it < other->dimension + other->rank; it++) {
        const int64_t axis = it->primary_axis == NO_AXIS ? 0 : INT64_C(1) << it->primary_axis;
        followed_axes |= axis;
        cut_axes |= it->tile < it->extent ? axis : 0;
    }
    return (candidate_t){
        .pass = other,
        .kind = {other->primary != pass->primary, is_slight(other), -followed_axes, cut_axes},
        .primary = other->primary->id};
}

static int compare_kinds(const candidate_t *a, const candidate_t *b)
{
    for (int64_t i = 0; i < COUNT_OF(a->kind); i++)
        if (a->kind[i] != b->kind[i])
            return a->kind[i] < b->kind[i] ? -1 : 1;
    return 0;
}

/* No two are equal, so every rank gets the same order, whatever its C library. */
static int compare_candidates(const void *first, const void *second)
{
    const candidate_t *a = first, *b = second;
    if (compare_kinds(a, b) != 0)
        return compare_kinds(a, b);
    if (a->primary != b->primary)
        return a->primary < b->primary ? -1 : 1;
    return (a->pass > b->pass) - (a->pass < b->pass);
}

/* An exponential search: the group grows while it fits, and is then halved. An attempt costs as
 * much as the joint pass is large, so after a few misfits the rest are left to a later pass. */
static void absorb_kind(planner_t *planner, pass_t *pass, pass_t *const *others, int64_t count)
{
    enum { GROWTH = 16, MOST_MISFITS = 3, LARGE_PASS = 64 };
    int64_t size = GROWTH, growth = GROWTH, misfits = 0;
    for (int64_t next = 0; next < count && misfits < MOST_MISFITS;) {
        int64_t taken = 0;
        while (taken < min64(size, count - next) && taken < room_for(pass, others[next + taken]))
            taken++;
        if (taken == 0) {
            next++;
        } else if (absorb_all(planner, pass, others + next, taken)) {
            next += taken;
            size *= growth;
        } else if (pass->sinks.count > LARGE_PASS && taken < pass->sinks.count / 2) {
            return; /* it is nearly full */
        } else if (taken > 1) {
            size = taken / 2;
            growth = 1;
        } else {
            next++;
            misfits++;
            size = 1;
            growth = 2;
        }
    }
}

void pass_absorb(planner_t *planner, pass_t *pass, passes_t *others, bool in_groups)
{
    LIST(candidate_t) candidates = {0};
    for (int64_t i = 0; i < others->count; i++) {
        if (room_for(pass, others->items[i]) == 0)
            continue;
        if (in_groups)
            PUSH(candidates, candidate_for(pass, others->items[i]));
        else
            (void)absorb_all(planner, pass, &others->items[i], 1);
    }
    if (candidates.count > 0)
        qsort(candidates.items, (size_t)candidates.count, sizeof *candidates.items,
              compare_candidates);
    for (int64_t first = 0, end = 0; first < candidates.count; first = end) {
        for (; end < candidates.count &&
               compare_kinds(&candidates.items[first], &candidates.items[end]) == 0;
             end++)
            others->items[end] = candidates.items[end].pass;
        absorb_kind(planner, pass, others->items + first, end - first);
    }
    free(candidates.items);
}

static void set_costly_wanted(planner_t *planner, const pass_t *pass, bool wanted)
{
    for (const sink_t *it = pass->sinks.items; it < pass->sinks.items + pass->sinks.count; it++) {
        if (sink_keeps_costly(planner->intermediates, it)) {
            intermediate_of(planner->intermediates, it->node)->wanted = wanted;
            provenances_forget(&planner->provenances, it->node);
        }
    }
}

void pass_absorb_readers(planner_t *planner, pass_t *pass, const passes_t *readers)
{
    enum { MOST_JOINED = 64 }; /* since each attempt lowers all sinks again */
    for (int64_t i = 0; i < min64(readers->count, MOST_JOINED); i++) {
        pass_t *reader = readers->items[i];
        if (reader->sinks.items[0].kind == SINK_NONZERO)
            continue;
        /* Its grid has to follow the input of the values, while its cost apart stays the same. */
        set_costly_wanted(planner, pass, false);
        pass_t regridded = pass_for_sink(planner, reader->sinks.items[0]), *other = &regridded;
        set_costly_wanted(planner, pass, true);
        regridded.footprint = reader->footprint;
        regridded.tiles = reader->tiles;
        regridded.within_soft_limit = reader->within_soft_limit;
        const bool joins = room_for(pass, other) > 0 && absorb_all(planner, pass, &other, 1);
        pass_free(joins ? reader : other);
    }
}
