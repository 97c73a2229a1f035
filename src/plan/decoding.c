/* Choosing where LZ77 streams are decoded. A thread block is only about as fast as a core, so a GPU
 * gains by working on many chunks at once. That takes larger batches and more CUDA streams than
 * suit the host. They are tried last, so that the passes stay the same either way.
 *
 * Below, a "task" is what a thread block takes (kernels/codecs/lz77.h), and a "stream" is CUDA's.
 */
#include "plan/decoding.h"

#include "plan/lowering.h"
#include "plan/work.h"

enum {
    GOOD_TASKS = 144, /* under way at once: more than an H100 has multiprocessors */
    LEAST_TASKS = 16,

    MOST_STREAMS = 6,           /* with the uploads, within CUDA's eight hardware queues */
    SPARE_SLOTS = 3,            /* being read or written */
    LARGEST_OUTPUT = 128 << 20, /* of a batch; pinning more takes longer than the GPU saves */
    HOST_DECODING = 3,          /* a core's work for each unit of decoding_cost */
    MOST_POINTS = 1 << 30,
};

/* Of the load that decodes most. */
static int64_t tasks_a_batch(const pass_t *pass)
{
    const buffer_t *most = NULL;
    for (const buffer_t *it = pass->buffers.items; it < pass->buffers.items + pass->buffers.count;
         it++)
        if (it->compressed.tasks && (!most || it->decoding_cost > most->decoding_cost))
            most = it;
    return most ? most->compressed.tasks : 0;
}

/* Where the kernels take longer than decoding, the readers keep up, and the GPU has no time. */
static bool waits_for_kernels(const pass_t *pass)
{
    const footprint_t *footprint = &pass->footprint;
    return footprint->work / GPU_SPEEDUP >
           HOST_DECODING * footprint->decoding_cost / (double)pass->threads;
}

/* How many tasks surely outrun the readers. A core decodes long matches several times as fast as
 * short ones, and a thread block does not. */
static int64_t least_tasks(const pass_t *pass, const limits_t *limits)
{
    enum { HIGH_RATIO = 16, USUAL_TASKS = 2, TASKS_AT_HIGH_RATIO = 6 };
    const footprint_t *footprint = &pass->footprint;
    const bool is_sparse =
        footprint->decoding_cost > HIGH_RATIO * DECODING_A_BYTE * footprint->stored_bytes;
    const int64_t tasks = (is_sparse ? TASKS_AT_HIGH_RATIO : USUAL_TASKS) * limits->threads;
    return min64(max64(tasks, LEAST_TASKS), GOOD_TASKS);
}

/* Measures the present tile, and gives it the streams that it needs, as far as they fit. Returns
 * how many tasks are then under way, or 0 if even one stream does not fit. */
static int64_t provide_streams(pass_t *pass, const pass_t *before, intermediates_t *intermediates,
                               const limits_t *limits)
{
    pass_measure(pass, intermediates);
    const int64_t tasks = tasks_a_batch(pass);
    const int64_t wanted = min64(ceil_div(GOOD_TASKS, max64(tasks, 1)), MOST_STREAMS);
    for (int64_t streams = limits->streams ? before->streams : max64(wanted, before->streams);
         streams >= (limits->streams ? before->streams : 1); streams--) {
        pass->slots = limits->buffers ? before->slots
                                      : min64(streams + SPARE_SLOTS, batches_a_rank(pass, limits));
        pass->streams = min64(streams, pass->slots);
        if (pass_fits(pass, intermediates, limits))
            return tasks * pass->streams;
    }
    return 0;
}

/* Doubles the tile along the fastest dimension that puts more tasks under way. */
static bool enlarge(pass_t *pass, const pass_t *before, intermediates_t *intermediates,
                    const limits_t *limits, int64_t *under_way)
{
    for (int dim = pass->rank + pass->has_inner - 1; dim >= 0; dim--) {
        dimension_t *dimension = &pass->dimension[dim];
        const int64_t tile = dimension->tile;
        if (tile == dimension->extent)
            continue;
        dimension->tile = min64(2 * tile, dimension->extent);
        const int64_t tasks = provide_streams(pass, before, intermediates, limits);
        const footprint_t *footprint = &pass->footprint;
        if (tasks > *under_way &&
            pass->tiles >=
                min64(before->tiles, max64(limits->ranks, limits->is_live ? LIVE_TILES : 1)) &&
            footprint->slot_out <= max64(LARGEST_OUTPUT, before->footprint.slot_out) &&
            footprint->points <= MOST_POINTS) {
            *under_way = tasks;
            return true;
        }
        dimension->tile = tile;
    }
    return false;
}

status_t decoding_choose(pass_t *pass, intermediates_t *intermediates, const limits_t *limits,
                         diag_t *diag)
{
    if (!limits->device_decodes_lz77 || !pass->footprint.has_lz77 || waits_for_kernels(pass))
        return STATUS_OK;
    const pass_t before = *pass;
    const int64_t least = least_tasks(pass, limits);
    pass->least_lz77_tasks = 1; /* so that the trials count every load's tasks */
    int64_t under_way = provide_streams(pass, &before, intermediates, limits);
    const bool is_fixed = limits->batch || pass->sinks.items[0].lending.rows;
    while (!is_fixed && under_way < GOOD_TASKS &&
           enlarge(pass, &before, intermediates, limits, &under_way))
        continue;
    if (under_way >= least) {
        (void)provide_streams(pass, &before, intermediates, limits);
        /* Another input with few chunks in a batch would hold up its stream. */
        pass->least_lz77_tasks = ceil_div(least, pass->streams);
        pass_measure(pass, intermediates);
        if (pass_fits(pass, intermediates, limits))
            return pass_lower(pass, intermediates, diag);
    }
    for (int dim = 0; dim < pass->rank + pass->has_inner; dim++)
        pass->dimension[dim].tile = before.dimension[dim].tile;
    pass->slots = before.slots;
    pass->streams = before.streams;
    pass->least_lz77_tasks = 0;
    return pass_lower(pass, intermediates, diag);
}
