/* Decodes each dataset as one batch on a GPU, whatever the planner would choose, and fails unless
 * that gives the host's bytes. It prints a line for each: "host" if no GPU decodes it, or else the
 * batch's tasks and three rates in decoded GB/s: of that batch alone, of six at once, and of all
 * cores. The GPU's are the best of three, from and to its own memory.
 *
 *   h5mill_decoders [FILE DATASET]... */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/pool.h"
#include "base/sync.h"
#include "base/system.h"
#include "io/input/reading.h"
#include "kernels/device/device.h"

enum { STREAMS = 6, ALIGNMENT = 256 };

typedef struct {
    const backend_t *backend;
    device_t *device;
    stream_t *streams[STREAMS];
    pool_t *pool;
    codec_scratch_t **scratch; /* for each thread */
    reading_t *reading;
} bench_t;

static status_t read_task(void *context, int64_t task, int worker, diag_t *diag)
{
    const bench_t *bench = context;
    return reading_run_task(bench->reading, task, bench->scratch[worker], diag);
}

static status_t read_all(bench_t *bench, double *seconds, diag_t *diag)
{
    const double begin = clock_seconds();
    TRY(pool_run(bench->pool, read_task, bench, reading_task_count(bench->reading), diag));
    *seconds = clock_seconds() - begin;
    return STATUS_OK;
}

/* Each stream has a scratch and a box, `stride` bytes behind those of the one before. */
static status_t time_streams(const bench_t *bench, decode_request_t request, int64_t stride,
                             int streams, double *seconds, diag_t *diag)
{
    *seconds = INFINITY;
    for (int turn = 0; turn < 3; turn++) {
        const double begin = clock_seconds();
        for (int i = 0; i < streams; i++) {
            decode_request_t own = request;
            own.scratch = (char *)own.scratch + i * stride;
            own.box = (char *)own.box + i * stride;
            TRY(bench->backend->decode(bench->streams[i], &own, diag));
        }
        for (int i = 0; i < streams; i++)
            TRY(bench->backend->stream_finish(bench->streams[i], diag));
        *seconds = fmin(*seconds, (clock_seconds() - begin) / streams);
    }
    return STATUS_OK;
}

/* The result replaces the batch in `host`. */
static status_t time_gpu(const bench_t *bench, const compressed_layout_t *layout,
                         int64_t scratch_bytes, int64_t bytes, char *host, double seconds[2],
                         diag_t *diag)
{
    const backend_t *backend = bench->backend;
    stream_t *stream = bench->streams[0];
    const int64_t box_at = ALIGNMENT + round_up(layout->bytes, ALIGNMENT);
    const int64_t box_bytes = round_up(bytes, ALIGNMENT), stride = box_bytes + scratch_bytes;
    char *memory = NULL;
    int32_t status = 0;
    TRY(backend->allocate(bench->device, MEMORY_DEVICE, box_at + STREAMS * stride, (void **)&memory,
                          diag));
    const decode_request_t request = {.layout = *layout,
                                      .compressed = memory + ALIGNMENT,
                                      .scratch = memory + box_at + box_bytes,
                                      .box = memory + box_at,
                                      .status = (int32_t *)memory};
    TRY(backend->upload(stream, memory, &status, sizeof status, diag));
    TRY(backend->upload(stream, memory + ALIGNMENT, host, layout->bytes, diag));
    TRY(time_streams(bench, request, stride, 1, &seconds[0], diag));
    TRY(time_streams(bench, request, stride, STREAMS, &seconds[1], diag));
    TRY(backend->download(stream, &status, memory, sizeof status, diag));
    TRY(backend->download(stream, host, request.box, bytes, diag));
    TRY(backend->stream_finish(stream, diag));
    TRY(backend->release(bench->device, memory, diag));
    return status ? FAIL(diag, "the GPU refuses a chunk") : STATUS_OK;
}

static status_t compare(bench_t *bench, const source_t *source, diag_t *diag)
{
    const source_info_t *info = source_info(source);
    const shape_t shape = info->shape;
    selection_t selection = {.box = {.rank = shape.rank}};
    shape_strides(&shape, selection.box.stride);
    for (int axis = 0; axis < shape.rank; axis++) {
        selection.box.count[axis] = shape.extent[axis];
        selection.box.step[axis] = 1;
    }
    const shape_t grid = shape_grid(&shape, &info->chunk);
    const int64_t chunks = shape_count(&grid),
                  bytes = shape_count(&shape) * dtype_size(info->dtype);
    const compressed_capacity_t capacity = reading_compressed_capacity(source, chunks, chunks);
    if (capacity.bytes == 0)
        return puts("host") < 0 ? FAIL(diag, "cannot print") : STATUS_OK;
    char *got = NEW(char, max64(capacity.bytes, bytes)), *expected = NEW(char, bytes);
    compressed_layout_t layout;
    double on_gpu[2], on_host = 0;
    TRY(reading_plan_compressed(bench->reading, source, &selection, got, capacity, &layout, diag));
    TRY(read_all(bench, &on_host, diag));
    if (reading_is_irregular(bench->reading))
        return FAIL(diag, "the chunks differ in their headers");
    TRY(time_gpu(bench, &layout, capacity.scratch_bytes, bytes, got, on_gpu, diag));
    TRY(reading_plan(bench->reading, source, &selection, expected, diag));
    TRY(read_all(bench, &on_host, diag)); /* the first time, it also waits for new pages */
    TRY(read_all(bench, &on_host, diag));
    const double gigabytes = (double)bytes / 1e9;
    printf("%" PRId64 " %.1f %.1f %.1f\n", capacity.tasks, gigabytes / on_gpu[0],
           gigabytes / on_gpu[1], gigabytes / on_host);
    const bool agrees = memcmp(got, expected, (size_t)bytes) == 0;
    free(got);
    free(expected);
    return agrees ? STATUS_OK : FAIL(diag, "the GPU gives other bytes than the host");
}

static status_t run(int count, char **arguments, diag_t *diag)
{
    const cores_t cores = cores_of_process(0);
    const int threads = cores_count(&cores);
    bench_t bench = {.backend = backend_find("cuda"),
                     .reading = reading_create(),
                     .scratch = NEW(codec_scratch_t *, threads)};
    int devices = 0;
    TRY(bench.backend->count(&devices, diag));
    TRY(bench.backend->open(0, 1, &bench.device, diag));
    for (int i = 0; i < STREAMS; i++)
        TRY(bench.backend->stream_create(bench.device, &bench.streams[i], diag));
    TRY(pool_create(threads, &bench.pool, diag));
    for (int i = 0; i < threads; i++)
        bench.scratch[i] = codec_scratch_create();
    for (char **next = arguments + 1; next + 2 <= arguments + count; next += 2) {
        const location_t location = {.file = next[0], .dataset = next[1], .literal = true};
        source_t *source = NULL;
        TRY(source_open(&location, 1, &(source_options_t){0}, &source, diag));
        TRY(source_index(source, diag));
        if (compare(&bench, source, diag) != STATUS_OK) {
            diag_prefix(diag, "%s:%s: ", next[0], next[1]);
            return STATUS_FAILED;
        }
        source_close(&source);
    }
    return STATUS_OK;
}

int main(int count, char **arguments)
{
    diag_t diag = {0};
    if (run(count, arguments, &diag) == STATUS_OK)
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "%s\n", diag.message);
    return EXIT_FAILURE;
}
