/* The decoders of kernels/cuda/lz77 on a GPU, against the reference libraries. A sound chunk must
 * decode, any that decodes must give the libraries' bytes, and none may write out of its place.
 * The argument is the number of damaged chunks for each format. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/pool.h"
#include "kernels/codecs/lz77.h"
#include "kernels/device/device.h"
#include "tests/decoders/samples.h"

enum {
    WORKERS = 12,
    DAMAGED_A_SAMPLE = 40,
    LARGEST_CHUNK = 3 << 20,
    BUFFER_BYTES = 16 << 20,
    SCRATCH_BYTES = 160 << 20,
    GUARD_BYTES = 256,
    GUARD = 0x5c,
    SKIPPED = 77,
};

typedef struct {
    stream_t *stream;
    uint8_t *host, *batch, *scratch, *box;
    codec_scratch_t *host_scratch;
} worker_t;

typedef struct {
    const backend_t *backend;
    device_t *device;
    lz77_format_t format;
    worker_t workers[WORKERS];
    int64_t samples; /* of the rounds before */
    _Atomic int64_t damaged, taken;
} trial_t;

/* The status word, a guard, the box and a guard. The other buffers end where their allocations do,
 * for compute-sanitizer. */
static status_t decode(const trial_t *trial, const worker_t *worker, decode_request_t *request,
                       diag_t *diag)
{
    const backend_t *backend = trial->backend;
    const compressed_layout_t *layout = &request->layout;
    const int64_t box_bytes = layout->scheme.chunk_bytes + 2 * (int64_t)GUARD_BYTES;
    const int64_t scratch_bytes = lz77_work(&layout->scheme, 1).scratch_bytes;
    if (scratch_bytes > SCRATCH_BYTES)
        return FAIL(diag, "the test has too little scratch memory");
    uint8_t *batch = worker->batch + BUFFER_BYTES - round_up(layout->bytes, 16);
    uint8_t *result = worker->host + BUFFER_BYTES;
    memset(result, GUARD, (size_t)box_bytes);
    *(int32_t *)result = 0;
    request->compressed = batch;
    request->scratch = worker->scratch + SCRATCH_BYTES - scratch_bytes;
    request->box = worker->box + GUARD_BYTES;
    request->status = (int32_t *)worker->box;
    TRY(backend->upload(worker->stream, batch, worker->host, layout->bytes, diag));
    TRY(backend->upload(worker->stream, worker->box, result, box_bytes, diag));
    TRY(backend->decode(worker->stream, request, diag));
    TRY(backend->download(worker->stream, result, worker->box, box_bytes, diag));
    TRY(backend->stream_finish(worker->stream, diag));
    for (int64_t i = sizeof(int32_t); i < GUARD_BYTES; i++)
        if (result[i] != GUARD || result[box_bytes - 1 - GUARD_BYTES + i] != GUARD)
            return FAIL(diag, "a guard was overwritten");
    return STATUS_OK;
}

static status_t try_chunk(trial_t *trial, const worker_t *worker, const sample_t *sample,
                          bool sound, random_t *random, diag_t *diag)
{
    decode_request_t request;
    if (!sample_lay_out(sample, random, worker->host, &request.layout))
        return sound ? FAIL(diag, "a sound chunk counts as irregular") : STATUS_OK;
    TRY(decode(trial, worker, &request, diag));
    const uint8_t *result = worker->host + BUFFER_BYTES;
    const bool taken = *(const int32_t *)result == 0;
    trial->damaged += !sound;
    trial->taken += !sound && taken;
    if (!taken)
        return sound ? FAIL(diag, "a sound chunk is refused") : STATUS_OK;
    if (!sample_decodes_to(sample, result + GUARD_BYTES, worker->host_scratch))
        return FAIL(diag, "the reference libraries disagree");
    return STATUS_OK;
}

static status_t try_sample(void *context, int64_t task, int thread, diag_t *diag)
{
    trial_t *trial = context;
    const worker_t *worker = &trial->workers[thread];
    const int64_t seed = trial->samples + task;
    random_t random = {(uint64_t)seed};
    TRY(trial->backend->select(trial->device, diag));
    const bool is_large = seed % 16 == 0;
    sample_t sample =
        sample_draw(&random, trial->format, is_large ? LARGEST_CHUNK >> seed / 16 % 5 : 20000);
    status_t status = try_chunk(trial, worker, &sample, true, &random, diag);
    sample_t copy = sample;
    copy.stored = NEW(uint8_t, sample.stored_bytes);
    for (int i = 0; i < (is_large ? 2 : DAMAGED_A_SAMPLE) && status == STATUS_OK; i++) {
        copy.stored_bytes = sample.stored_bytes;
        memcpy(copy.stored, sample.stored, (size_t)sample.stored_bytes);
        sample_damage(&copy, &random);
        status = try_chunk(trial, worker, &copy, false, &random, diag);
    }
    if (status != STATUS_OK)
        diag_prefix(diag, "seed %" PRId64 ": ", seed);
    free(copy.stored);
    free(sample.stored);
    return status;
}

static status_t open_worker(const trial_t *trial, worker_t *worker, diag_t *diag)
{
    const backend_t *backend = trial->backend;
    device_t *device = trial->device;
    worker->host_scratch = codec_scratch_create();
    TRY(backend->stream_create(device, &worker->stream, diag));
    TRY(backend->allocate(device, MEMORY_PINNED, 2 * (int64_t)BUFFER_BYTES, (void **)&worker->host,
                          diag));
    TRY(backend->allocate(device, MEMORY_DEVICE, BUFFER_BYTES, (void **)&worker->batch, diag));
    TRY(backend->allocate(device, MEMORY_DEVICE, SCRATCH_BYTES, (void **)&worker->scratch, diag));
    return backend->allocate(device, MEMORY_DEVICE, BUFFER_BYTES, (void **)&worker->box, diag);
}

static status_t try_formats(trial_t *trial, int64_t damaged, diag_t *diag)
{
    static const char *const names[] = {[LZ77_LZ4] = "LZ4",
                                        [LZ77_ZLIB] = "deflate",
                                        [LZ77_ZSTD] = "zstd",
                                        [LZ77_BLOSCLZ] = "BloscLZ",
                                        [LZ77_LZF] = "LZF"};
    pool_t *pool = NULL;
    TRY(trial->backend->open(0, 2, &trial->device, diag));
    for (int i = 0; i < WORKERS; i++)
        TRY(open_worker(trial, &trial->workers[i], diag));
    TRY(pool_create(WORKERS, &pool, diag));
    for (trial->format = LZ77_LZ4; trial->format <= LZ77_LZF; trial->format++) {
        trial->damaged = trial->taken = trial->samples = 0;
        /* A chunk with a damaged header does not reach the GPU, so it may take several rounds. */
        while (trial->damaged < damaged) {
            const int64_t count = (damaged - trial->damaged) / DAMAGED_A_SAMPLE + WORKERS;
            TRY(pool_run(pool, try_sample, trial, count, diag));
            trial->samples += count;
        }
        printf("%s: %" PRId64 " sound chunks; of %" PRId64 " damaged ones, %" PRId64
               " decode as in the reference library and the rest are refused\n",
               names[trial->format], trial->samples, trial->damaged, trial->taken);
    }
    pool_destroy(&pool);
    return trial->backend->close(trial->device, diag);
}

int main(int count, char **arguments)
{
    static trial_t trial;
    diag_t diag = {0};
    int devices = 0;
    trial.backend = backend_find("cuda");
    if (!trial.backend || trial.backend->count(&devices, &diag) != STATUS_OK) {
        puts("skipped: no GPU");
        return SKIPPED;
    }
    if (try_formats(&trial, count > 1 ? strtoll(arguments[1], NULL, 10) : 5000, &diag) == STATUS_OK)
        return EXIT_SUCCESS;
    puts(diag.message);
    return EXIT_FAILURE;
}
