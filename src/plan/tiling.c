/* Starts from one batch that holds everything, and halves it along whichever dimension costs least,
 * until it is as small as is good for overlap, or as the memory demands. */
#include "plan/tiling.h"

#include <math.h>
#include <string.h>

#include "graph/calls.h"
#include "plan/lowering.h"
#include "plan/provenance.h"

enum {
    MIB = 1 << 20,
    GOOD_TRANSFER = 32 * MIB, /* large enough to hide a batch's fixed costs */
    LEAST_TRANSFER = 2 * MIB, /* below this, more batches are not worth their balance */
    GOOD_GPU_WORKSPACE = 512 * MIB,
    GOOD_CPU_WORKSPACE = 256 * MIB,
    GOOD_POINTS = 1 << 30, /* a run can stop and be saved only between batches */
    BATCHES_A_RANK = 8,
    DEFAULT_SLOTS = 6,
    PIPELINED_SLOTS = 16,
    LEAST_PIPELINED = 4 * BOUNCE_BYTES, /* smaller slots stay in the cache as they are */
    MOST_DEFAULT_SLOTS = 34,
    /* Such a slot has work for all threads by itself, and takes long to pin. */
    LARGE_SLOT = 256 * MIB,
    ENOUGH_UNDER_WAY = 1024 * MIB,
    LARGE_SLOTS = 4,
    LARGE_SLOT_STREAMS = 2,
    LENDING_SLOTS = 4,
    DEFAULT_STREAMS = 3,
    CHUNKS_A_THREAD = 3, /* stored, decoded, and in between two filters */
    NEGLIGIBLE_COST = 16 * MIB,
    LEAST_GOOD_SIDE = 64, /* of a tile's part of an operator's block */
};

static const double TOLERATED = 1.15, WASTEFUL = 3;

typedef struct {
    pass_t *pass;
    intermediates_t *intermediates;
    const limits_t *limits;
    bool within_soft_limit;
    int64_t slots, streams;            /* at most */
    double least_cost, least_decoding; /* seen so far */

    /* For operators with a loop_multiple. */
    bool has_groups;
    bool has_blocks;         /* which are groups along two axes */
    bool keeps_groups;       /* even where the batch then does not fit */
    int64_t group[MAX_RANK]; /* in steps along each dimension; 0 if it runs along no such loop */
} search_t;

static int64_t sum_of(double bytes)
{
    return (int64_t)fmin(bytes, 0x1p60);
}

static memory_use_t memory_with(const pass_t *pass, const limits_t *limits, int64_t intermediate,
                                int64_t resident)
{
    const footprint_t *footprint = &pass->footprint;
    const double device =
        (double)pass->streams * (double)footprint->workspace +
        (double)pass->slots * (double)(footprint->staging + footprint->slot_device) +
        (double)resident;
    const int64_t lists =
        footprint->row_lists + (limits->counts_chunk_lists ? footprint->chunk_lists : 0);
    const double host =
        (double)pass->slots * (double)(footprint->slot_in + footprint->slot_out + lists) +
        (double)pass->threads * CHUNKS_A_THREAD * (double)footprint->largest_chunk +
        (double)pass_bounce_bytes(pass) + (double)intermediate;
    return (memory_use_t){.host = sum_of(host + (limits->shares_host_memory ? device : 0)),
                          .device = sum_of(device)};
}

memory_use_t pass_memory(const pass_t *pass, const intermediates_t *intermediates,
                         const limits_t *limits)
{
    return memory_with(pass, limits,
                       intermediates->memory_bytes + pass->footprint.fallback_bytes +
                           pass->held.host,
                       pass->footprint.resident + pass->held.device);
}

static bool has_large_slots(const pass_t *pass)
{
    return pass->footprint.slot_in + pass->footprint.slot_out > LARGE_SLOT;
}

static void lower(search_t *search)
{
    pass_t *pass = search->pass;
    const limits_t *limits = search->limits;
    pass_measure(pass, search->intermediates);
    const int64_t own_batches = batches_a_rank(pass, limits);
    const int64_t host = search->within_soft_limit ? limits->host_soft_limit : limits->host_memory;
    pass->slots = min64(search->slots, own_batches);
    pass->streams = min64(search->streams, pass->slots);
    if (has_large_slots(pass) && !limits->buffers && !limits->streams) {
        pass->slots = min64(pass->slots, LARGE_SLOTS);
        pass->streams = min64(pass->streams, LARGE_SLOT_STREAMS);
    }
    pass->threads =
        max64(1, min64(limits->threads,
                       host / 3 / max64(1, CHUNKS_A_THREAD * pass->footprint.largest_chunk)));
    search->least_cost = fmin(search->least_cost, pass->footprint.cost);
    search->least_decoding = fmin(search->least_decoding, pass->footprint.decoding_cost);
}

static bool fits_limits(const pass_t *pass, const intermediates_t *intermediates,
                        const limits_t *limits, bool within_soft_limit)
{
    const memory_use_t all = pass_memory(pass, intermediates, limits);
    const memory_use_t ring = memory_with(pass, limits, 0, pass->footprint.resident_inputs);
    return all.host <= limits->host_memory && all.device <= limits->device_memory &&
           (!within_soft_limit ||
            (ring.host <= limits->host_soft_limit && ring.device <= limits->device_soft_limit));
}

bool pass_fits(const pass_t *pass, const intermediates_t *intermediates, const limits_t *limits)
{
    return fits_limits(pass, intermediates, limits, pass->within_soft_limit);
}

static bool fits(const search_t *search)
{
    return fits_limits(search->pass, search->intermediates, search->limits,
                       search->within_soft_limit);
}

static bool wants_smaller(const search_t *search)
{
    const footprint_t *footprint = &search->pass->footprint;
    const limits_t *limits = search->limits;
    const int64_t transfer = footprint->transfer, tiles = search->pass->tiles;
    /* Every batch goes over the state of the reductions once, so it should not be smaller. */
    const int64_t good_transfer =
        max64(GOOD_TRANSFER, min64(footprint->state, (int64_t)4 * GOOD_TRANSFER));
    return transfer > good_transfer || footprint->points > GOOD_POINTS ||
           footprint->workspace >
               (limits->shares_host_memory ? GOOD_CPU_WORKSPACE : GOOD_GPU_WORKSPACE) ||
           tiles < limits->ranks ||
           (tiles * batches_a_tile(search->pass) < BATCHES_A_RANK * limits->ranks &&
            transfer > 2 * (int64_t)LEAST_TRANSFER);
}

static bool costs_more_than(const search_t *search, double factor)
{
    const footprint_t *footprint = &search->pass->footprint;
    return footprint->decoding_cost > factor * search->least_decoding ||
           footprint->cost > factor * search->least_cost + NEGLIGIBLE_COST;
}

/* Tiles must hold whole chunks of the outputs. */
static int64_t output_grain(const pass_t *pass, int dim)
{
    int64_t grain = 1;
    for (int64_t i = 0; i < pass->sinks.count && dim < pass->rank; i++) {
        const sink_t *sink = &pass->sinks.items[i];
        const int64_t chunk = sink->chunks.rank ? sink->chunks.extent[sink->axis[dim]] : 1;
        grain = lcm64(grain, chunk / gcd64(chunk, sink->scale[dim]));
    }
    return grain;
}

/* They should hold whole chunks of the primary input too. */
static int64_t best_grain(const search_t *search, int dim)
{
    const pass_t *pass = search->pass;
    const dimension_t *dimension = &pass->dimension[dim];
    node_t *primary = pass->primary;
    if (!primary_is_input(primary) || dimension->primary_axis == NO_AXIS ||
        (primary->kind == NODE_TAKE && primary->axis == dimension->primary_axis))
        return output_grain(pass, dim);
    const source_t *source = (primary->kind == NODE_TAKE ? primary->operand[0] : primary)->source;
    const bool decoded_copy =
        intermediate_holder(search->intermediates, primary) && pass->sinks.items[0].node != primary;
    const int64_t chunk =
        mul_saturated(decoded_copy ? 1 : source_info(source)->chunk.extent[dimension->primary_axis],
                      dimension->over);
    return lcm64(output_grain(pass, dim), chunk / gcd64(chunk, dimension->times));
}

/* About half the present tile; the same where it cannot shrink. */
static int64_t smaller_tile(const search_t *search, int dim)
{
    const int64_t tile = search->pass->dimension[dim].tile, group = max64(search->group[dim], 1);
    const int64_t best = best_grain(search, dim), least = output_grain(search->pass, dim);
    const int64_t grains[] = {lcm64(best, group), lcm64(least, group), best, least};
    for (int64_t i = 0; i < COUNT_OF(grains); i++)
        if (grains[i] < tile)
            return ceil_div(ceil_div(tile, grains[i]), 2) * grains[i];
    return tile;
}

static int64_t loop_multiple(const buffer_t *buffer)
{
    const node_t *node = buffer->node;
    if (buffer->role != BUFFER_COMPUTED || node->kind != NODE_CALL ||
        !node->call->op->loop_multiple)
        return 1;
    return node->call->op->loop_multiple(node->call);
}

static int64_t outer_loop_multiple(const operator_call_t *call)
{
    return call->op->outer_loop_multiple ? call->op->outer_loop_multiple(call) : 1;
}

/* With a tile of one step, the slopes of a call's region say which dimensions run along which of
 * its loop axes. */
static void find_groups(search_t *search)
{
    pass_t *pass = search->pass;
    for (int dim = 0; dim < pass->rank; dim++)
        pass->dimension[dim].tile = 1;
    pass_measure(pass, search->intermediates);
    for (const buffer_t *buffer = pass->buffers.items;
         buffer < pass->buffers.items + pass->buffers.count; buffer++) {
        const int64_t multiple = loop_multiple(buffer);
        if (multiple <= 1)
            continue;
        int axes[MAX_RANK];
        const int count = loop_axes(&buffer->node->call->result[buffer->node->number], axes);
        for (int i = 0; i < count; i++) {
            const span_t *span = &buffer->region.span[axes[i]];
            int64_t size = mul_saturated(i == count - 1 ? multiple : 1, span->over);
            if (i == count - 2 && outer_loop_multiple(buffer->node->call) > 1) {
                size = mul_saturated(outer_loop_multiple(buffer->node->call), span->over);
                search->has_blocks = true;
            }
            for (int dim = 0; dim < pass->rank; dim++) {
                if (!span->slope[dim])
                    continue;
                search->group[dim] =
                    lcm64(max64(search->group[dim], 1), size / gcd64(size, span->slope[dim]));
                search->has_groups = true;
            }
        }
    }
}

/* Where a batch cannot hold a whole block, a squarish part of one repeats the least work. Returns
 * false if none is above `least`. */
static bool halve_largest_group(search_t *search, int64_t least)
{
    int64_t *largest = &search->group[0];
    for (int dim = 1; dim < search->pass->rank; dim++)
        if (search->group[dim] > *largest)
            largest = &search->group[dim];
    if (*largest <= least)
        return false;
    *largest = ceil_div(*largest, 2);
    return true;
}

/* Among the buffers that find_groups has left. */
static void find_inner_dimension(pass_t *pass)
{
    int64_t longest = 1;
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        const buffer_t *buffer = &pass->buffers.items[i];
        if (buffer->role == BUFFER_COMPUTED && folds_groups(buffer->node))
            longest = max64(longest, buffer->node->operand[0]->shape.extent[1]);
    }
    pass->has_inner = longest > 1 && pass->rank < MAX_RANK && !pass_lends(pass);
    if (pass->has_inner)
        pass->dimension[pass->rank] =
            (dimension_t){.times = 1, .over = 1, .extent = longest, .tile = 1};
}

/* Whether a smaller tile would make an operator compute a group more than once. */
static bool splits_groups(const search_t *search, int dim, int64_t tile)
{
    if (search->group[dim])
        return tile < search->group[dim];
    return search->has_groups && search->pass->dimension[dim].primary_axis == NO_AXIS;
}

/* Of the average batch: the buffers for the operands of a concatenation do not shrink until the
 * tile is shorter than those are, and the cuts that lead there must count as savings. */
static double size_of(const footprint_t *footprint)
{
    const double all =
        (double)footprint->slot_in + (double)footprint->slot_out + (double)footprint->workspace;
    return fmax(all - footprint->idle_bytes, 0) + (double)footprint->slot_device +
           (double)footprint->resident + fmax(footprint->points - GOOD_POINTS / 2.0, 0);
}

/* Whether the dimension may run along a core axis of a call that is dear, or that reads across
 * frames. Such a cut looks free while the call is resident, but the first cut of a loop axis then
 * repeats the call for every piece. */
static bool may_repeat_call(const pass_t *pass, int dim)
{
    if (pass->dimension[dim].primary_axis != NO_AXIS)
        return false;
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        const node_t *node = pass->buffers.items[i].node;
        if (pass->buffers.items[i].role == BUFFER_COMPUTED && node->kind == NODE_CALL &&
            (node->call->op->cost_per_element > 0 || call_has_outer_core_axis(node)))
            return true;
    }
    return false;
}

/* Takes the cut that adds least cost for the memory it saves, leaning to the slower dimensions.
 * Unless `must`, only a cut that costs little. Returns false if there is none. */
static bool cut(search_t *search, bool must)
{
    static const double NOTICEABLE = 0.02;
    /* Above the usual price of a cut that saves memory, and below that of one that does not. */
    static const double PRICE_OF_REPEATS = 10;
    pass_t *pass = search->pass;
    const footprint_t before = pass->footprint;
    const bool too_few = pass->tiles < search->limits->ranks;
    /* Cutting the inner dimension gives no more tiles, and each batch goes over the accumulators.
     */
    const bool is_large = before.transfer > max64(GOOD_TRANSFER, before.state) ||
                          before.workspace > GOOD_CPU_WORKSPACE;
    int best = NO_AXIS;
    double best_price = INFINITY;
    for (int dim = 0; dim < pass->rank + pass->has_inner && best_price > NOTICEABLE; dim++) {
        const int64_t tile = pass->dimension[dim].tile, smaller = smaller_tile(search, dim);
        if (smaller == tile || (dim == pass->rank && !must && !is_large) ||
            ((search->keeps_groups || !must) && splits_groups(search, dim, smaller)))
            continue;
        pass->dimension[dim].tile = smaller;
        lower(search);
        pass->dimension[dim].tile = tile;
        /* A cut that saves nothing yet may open the way for one that does. */
        const double saving = log(size_of(&before) / size_of(&pass->footprint));
        const double penalty = saving < NOTICEABLE ? 1 : 0;
        double price = (pass->footprint.cost / before.cost - 1 + penalty) /
                       fmax(saving, NOTICEABLE * NOTICEABLE);
        if (may_repeat_call(pass, dim))
            price += PRICE_OF_REPEATS;
        if (price < best_price - NOTICEABLE &&
            (must || ((saving >= NOTICEABLE || too_few) && !costs_more_than(search, TOLERATED)))) {
            best = dim;
            best_price = price;
        }
        if (best == 0 && search->limits->is_live && pass->dimension[0].primary_axis == 0 &&
            primary_is_input(pass->primary) && saving >= NOTICEABLE)
            break;
    }
    if (best != NO_AXIS)
        pass->dimension[best].tile = smaller_tile(search, best);
    lower(search);
    return best != NO_AXIS;
}

/* --batch counts frames of the user's data; passes over results alone have none. */
static bool obeys_batch(const search_t *search)
{
    const pass_t *pass = search->pass;
    return search->limits->batch && pass->rank > 0 &&
           (primary_is_input(pass->primary) || !pass->primary ||
            pass->primary->kind == NODE_SOURCE);
}

/* The caller has fixed the rows of a lent batch. Rows that run along the input's frames are taken
 * at any cost, as --batch is; others may be better read from a copy. */
static tiling_t take_lent_rows(search_t *search, int64_t rows)
{
    dimension_t *first = &search->pass->dimension[0];
    first->tile = min64(rows, first->extent);
    lower(search);
    if (!fits(search))
        return TILING_TOO_LARGE;
    const bool along_frames = first->primary_axis == 0 || first->primary_axis == NO_AXIS;
    return along_frames || !costs_more_than(search, WASTEFUL) ? TILING_GOOD : TILING_WASTEFUL;
}

/* Sets a dimension's tile to the largest that fits, and returns false if that is no larger. */
static bool grow(search_t *search, int dim)
{
    dimension_t *dimension = &search->pass->dimension[dim];
    const int64_t least = dimension->tile;
    for (dimension->tile = dimension->extent; dimension->tile > least;) {
        lower(search);
        if (fits(search))
            return true;
        const int64_t smaller = smaller_tile(search, dim);
        dimension->tile = smaller < dimension->tile ? smaller : least;
    }
    return false;
}

/* Halves dimension `cut_dim`, unless that is `dim` itself, to make room for `dim` to grow. Keeps
 * the result if it costs clearly less. */
static bool exchange(search_t *search, int dim, int cut_dim)
{
    static const double CLEARLY_LESS = 0.8;
    pass_t *pass = search->pass;
    const double cost = pass->footprint.cost;
    const int64_t tile = pass->dimension[dim].tile, other = pass->dimension[cut_dim].tile;
    if (cut_dim != dim) {
        const int64_t smaller = smaller_tile(search, cut_dim);
        if (smaller == other || (search->keeps_groups && splits_groups(search, cut_dim, smaller)))
            return false;
        pass->dimension[cut_dim].tile = smaller;
    }
    if (grow(search, dim) && pass->footprint.cost < CLEARLY_LESS * cost)
        return true;
    pass->dimension[dim].tile = tile;
    pass->dimension[cut_dim].tile = other;
    lower(search);
    return false;
}

/* Local search. A cut along a look-up table's or an operator's whole axis is free while that is
 * resident, so the greedy cuts may take such a dimension down to single steps. The next cut then
 * has every one of them load the table, or call the operator, again. */
static void undo_bad_cuts(search_t *search)
{
    const pass_t *pass = search->pass;
    for (bool improved = true; improved;) {
        improved = false;
        for (int dim = obeys_batch(search) ? 1 : 0; dim < pass->rank; dim++) {
            if (pass->dimension[dim].tile == pass->dimension[dim].extent)
                continue;
            improved |= exchange(search, dim, dim);
            for (int cut_dim = 0; cut_dim < pass->rank; cut_dim++)
                improved |= cut_dim != dim && exchange(search, dim, cut_dim);
        }
    }
}

/* Small frames would otherwise make one batch of a whole acquisition, with nothing to show or to
 * save before its end. */
static void shorten_for_live(search_t *search)
{
    dimension_t *first = &search->pass->dimension[0];
    while (first->extent / first->tile < LIVE_TILES) {
        const int64_t tile = first->tile;
        first->tile = smaller_tile(search, 0);
        lower(search);
        if (first->tile >= tile || !fits(search) || costs_more_than(search, TOLERATED)) {
            first->tile = tile;
            lower(search);
            return;
        }
    }
}

static tiling_t search_tile(search_t *search)
{
    pass_t *pass = search->pass;
    for (int dim = 0; dim < pass->rank + pass->has_inner; dim++)
        pass->dimension[dim].tile = pass->dimension[dim].extent;
    lower(search);
    if (pass->rank > 0 && pass->sinks.items[0].lending.rows)
        return take_lent_rows(search, pass->sinks.items[0].lending.rows);
    if (obeys_batch(search)) {
        dimension_t *first = &pass->dimension[0];
        const int64_t steps =
            ceil_div(mul_saturated(search->limits->batch, first->over), first->times);
        first->tile = min64(first->extent, round_up(min64(steps, first->extent),
                                                    min64(best_grain(search, 0), first->extent)));
        if (pass->has_inner)
            pass->dimension[pass->rank].tile =
                min64(pass->dimension[pass->rank].extent, search->limits->batch);
        lower(search);
    }
    const bool asked_for = obeys_batch(search) && fits(search);
    for (bool must = !fits(search); must || (!obeys_batch(search) && wants_smaller(search));
         must = !fits(search))
        if (!cut(search, must))
            break;
    if (search->keeps_groups && !fits(search)) {
        search->within_soft_limit = false; /* whole groups are worth more memory */
        lower(search);
    }
    if (!fits(search))
        return TILING_TOO_LARGE;
    if (!asked_for && costs_more_than(search, WASTEFUL))
        undo_bad_cuts(search);
    if (search->limits->is_live && !search->limits->batch && pass->rank > 0 &&
        pass->dimension[0].primary_axis == 0 && primary_is_input(pass->primary))
        shorten_for_live(search);
    return !asked_for && costs_more_than(search, WASTEFUL) ? TILING_WASTEFUL : TILING_GOOD;
}

static void deepen(search_t *search, int64_t slots)
{
    pass_t *pass = search->pass;
    while (pass->slots < min64(slots, batches_a_rank(pass, search->limits))) {
        pass->slots++;
        if (!fits(search)) {
            pass->slots--;
            return;
        }
    }
}

/* Large chunks leave a batch few tasks, and a batch's shard takes one writer; more batches under
 * way keep all threads busy. */
static void add_slots(search_t *search)
{
    pass_t *pass = search->pass;
    const footprint_t *footprint = &pass->footprint;
    int64_t wanted =
        footprint->largest_chunk ? ceil_div(2 * pass->threads, max64(footprint->tasks, 1)) : 0;
    if (search->limits->writes_shards && footprint->slot_out >= LEAST_TRANSFER) {
        /* A large batch is striped over several shards, and so needs fewer slots. */
        const int64_t slot_bytes = footprint->slot_in + footprint->slot_out;
        wanted = max64(wanted,
                       min64(pass->threads * footprint->transfer, ENOUGH_UNDER_WAY) / slot_bytes);
    }
    deepen(search, min64(wanted + 2, MOST_DEFAULT_SLOTS));
    /* A caller's loop holds two batches for a moment, and two more should be under way. */
    if (pass_lends(pass) && pass->slots < LENDING_SLOTS) {
        pass->within_soft_limit = search->within_soft_limit = false;
        deepen(search, LENDING_SLOTS);
    }
}

/* Leaves the pass with the smallest tile, which saves the search if even that is too large. */
static bool may_fit(search_t search)
{
    pass_t *pass = search.pass;
    for (int dim = 0; dim < pass->rank + pass->has_inner; dim++)
        pass->dimension[dim].tile = min64(output_grain(pass, dim), pass->dimension[dim].extent);
    search.slots = search.limits->buffers ? search.limits->buffers : 1;
    search.streams = 1;
    lower(&search);
    /* A tile of single elements can make the bounds of a huge reshaped array overflow, which then
     * counts as a whole, although a tile of whole rows would not. */
    for (const buffer_t *it = pass->buffers.items; it < pass->buffers.items + pass->buffers.count;
         it++)
        if (it->node->kind == NODE_MERGE && it->bytes > search.limits->device_memory)
            return true;
    /* A resident buffer or fewer tiles can save a little, so this is for clear cases. */
    const memory_use_t use = pass_memory(pass, search.intermediates, search.limits);
    return use.device / 8 * 7 <= search.limits->device_memory &&
           use.host / 8 * 7 <= search.limits->host_memory;
}

/* A shallower ring overlaps less, but leaves memory for larger batches. */
static tiling_t search_depth(search_t *search, bool within_soft_limit)
{
    const limits_t *limits = search->limits;
    const int64_t depths[][2] = {
        {max64(DEFAULT_SLOTS, limits->streams), DEFAULT_STREAMS}, {2, 1}, {1, 1}};
    tiling_t tiling = TILING_TOO_LARGE;
    for (int64_t i = 0; i < COUNT_OF(depths) && tiling != TILING_GOOD; i++) {
        if (tiling == TILING_WASTEFUL && i == COUNT_OF(depths) - 1)
            break;
        search->within_soft_limit = within_soft_limit;
        search->slots = limits->buffers ? limits->buffers : depths[i][0];
        search->streams = limits->streams ? limits->streams : depths[i][1];
        tiling = search_tile(search);
    }
    return tiling;
}

tiling_t tiling_choose(pass_t *pass, intermediates_t *intermediates, const limits_t *limits,
                       bool within_soft_limit)
{
    search_t search = {.pass = pass,
                       .intermediates = intermediates,
                       .limits = limits,
                       .least_cost = INFINITY,
                       .least_decoding = INFINITY};
    pass->has_inner = false;
    find_groups(&search);
    find_inner_dimension(pass);
    if (!pass_lends(pass) && !may_fit(search))
        return TILING_TOO_LARGE;
    search.keeps_groups = search.has_groups;
    tiling_t tiling = search_depth(&search, within_soft_limit);
    /* An intermediate is better than smaller parts of blocks, which are left for the last try. */
    const int64_t least_side = within_soft_limit ? LEAST_GOOD_SIDE : 1;
    while (tiling == TILING_TOO_LARGE && search.has_blocks &&
           halve_largest_group(&search, least_side))
        tiling = search_depth(&search, false);
    if (tiling == TILING_TOO_LARGE && search.keeps_groups && !search.has_blocks) {
        search.keeps_groups = false;
        tiling = search_depth(&search, false);
    }
    /* Blocks read their operands again and again, and a copy saves only the decoding. */
    if (tiling == TILING_WASTEFUL && search.has_blocks &&
        pass->footprint.decoding_cost <= WASTEFUL * search.least_decoding)
        tiling = TILING_GOOD;
    pass->within_soft_limit = search.within_soft_limit;
    if (tiling == TILING_GOOD && !limits->buffers)
        add_slots(&search);
    return tiling;
}

status_t tiling_pipeline_upload(pass_t *pass, intermediates_t *intermediates,
                                const limits_t *limits, diag_t *diag)
{
    int64_t compressed = 0;
    for (int64_t i = 0; i < pass->buffers.count; i++)
        compressed += pass->buffers.items[i].compressed.bytes;
    if (compressed < LEAST_PIPELINED)
        return STATUS_OK;
    search_t search = {.pass = pass,
                       .intermediates = intermediates,
                       .limits = limits,
                       .within_soft_limit = pass->within_soft_limit};
    pass->pipelined_upload = true;
    pass_measure(pass, intermediates);
    pass->pipelined_upload = fits(&search);
    /* With pipelined upload a batch stays longer in its slot, which is now mostly on the device. */
    const footprint_t *footprint = &pass->footprint;
    if (pass->pipelined_upload && !limits->buffers && !limits->shares_host_memory &&
        footprint->slot_in + footprint->slot_out < footprint->staging)
        deepen(&search, PIPELINED_SLOTS);
    return pass_lower(pass, intermediates, diag);
}
