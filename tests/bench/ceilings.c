/* What the host allows any program, in GB/s:
 *   ceilings read FILE       from the page cache through pinned memory to the GPU
 *   ceilings direct FILE     from the disk itself
 *   ceilings write FILE      into one new file, with pwrite
 *   ceilings mapped FILE     into one new file, through a mapping
 *   ceilings huge FILE       the same on tmpfs, which is asked for huge pages
 *   ceilings shards FILE     into a new file per thread
 * `ceilings empty` only starts and ends MPI and CUDA, to be timed from outside. */
#include <cuda_runtime_api.h>
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/pages.h"
#include "base/pool.h"
#include "base/sync.h"
#include "io/posix/huge_pages.h"

#define MUST(condition) ((condition) ? (void)0 : diag_fatal("%s failed", #condition))
#define CUDA(call) MUST((call) == cudaSuccess)

typedef struct {
    const char *path;
    int descriptor, threads;
    int64_t bytes, piece;
    bool collapses;
    char *mapping;
    char *host, *device; /* two pieces for each thread */
    cudaStream_t stream; /* one for all is a tenth faster than one each */
} trial_t;

static status_t to_gpu(void *context, int64_t thread, int worker, diag_t *diag)
{
    (void)worker, (void)diag;
    const trial_t *trial = context;
    cudaStream_t stream = trial->stream;
    cudaEvent_t copied[2];
    for (int i = 0; i < 2; i++)
        CUDA(cudaEventCreateWithFlags(&copied[i], cudaEventDisableTiming));
    for (int64_t at = thread * trial->piece, turn = 0; at < trial->bytes;
         at += trial->threads * trial->piece, turn ^= 1) {
        const int64_t buffer = (2 * thread + turn) * trial->piece;
        CUDA(cudaEventSynchronize(copied[turn]));
        MUST(pread(trial->descriptor, trial->host + buffer, (size_t)trial->piece, at) ==
             trial->piece);
        CUDA(cudaMemcpyAsync(trial->device + buffer, trial->host + buffer, (size_t)trial->piece,
                             cudaMemcpyHostToDevice, stream));
        CUDA(cudaEventRecord(copied[turn], stream));
    }
    CUDA(cudaStreamSynchronize(stream));
    return STATUS_OK;
}

static status_t to_file(void *context, int64_t thread, int worker, diag_t *diag)
{
    (void)worker, (void)diag;
    const trial_t *trial = context;
    const short_string_t own = format_short("%s.%d", trial->path, (int)thread);
    const int descriptor =
        trial->descriptor >= 0 ? trial->descriptor : open(own.chars, O_WRONLY | O_CREAT, 0600);
    MUST(descriptor == trial->descriptor || unlink(own.chars) == 0);
    for (int64_t at = thread * trial->piece; at < trial->bytes; at += trial->threads * trial->piece)
        MUST(pwrite(descriptor, trial->host + thread * trial->piece, (size_t)trial->piece,
                    trial->descriptor >= 0
                        ? at
                        : at / trial->threads / trial->piece * trial->piece) == trial->piece);
    return STATUS_OK; /* closing would time the freeing of the pages too */
}

static status_t to_mapping(void *context, int64_t thread, int worker, diag_t *diag)
{
    (void)worker, (void)diag;
    const trial_t *trial = context;
    const size_t piece = (size_t)trial->piece;
    for (char *to = trial->mapping + thread * trial->piece; to < trial->mapping + trial->bytes;
         to += trial->threads * trial->piece) {
        if (trial->collapses && fault_huge_pages(to, trial->piece, MADV_POPULATE_WRITE))
            (void)madvise(to, piece, MADV_COLLAPSE); /* a refusal shows in the rate */
        memcpy(to, trial->host + thread * trial->piece, piece);
        MUST(madvise(to, piece, MADV_DONTNEED) == 0);
    }
    return STATUS_OK;
}

static char *map_aligned(const trial_t *trial)
{
    const size_t bytes = (size_t)trial->bytes;
    char *start = mmap(NULL, bytes + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(start != MAP_FAILED && ftruncate(trial->descriptor, trial->bytes) == 0);
    start += round_up((intptr_t)start, HUGE_PAGE) - (intptr_t)start;
    MUST(mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, trial->descriptor, 0) ==
         start);
    return start;
}

static double measure(trial_t trial, task_body_t body)
{
    diag_t diag = {0};
    pages_t pages;
    pool_t *pool = NULL;
    MUST(pages_allocate(2 * trial.threads * trial.piece, &pages, &diag) == STATUS_OK);
    trial.host = memset(pages.start, 1, (size_t)pages.bytes);
    trial.bytes -= trial.bytes % trial.piece;
    if (body == to_gpu) {
        CUDA(cudaHostRegister(trial.host, (size_t)pages.bytes, cudaHostRegisterDefault));
        CUDA(cudaStreamCreateWithFlags(&trial.stream, cudaStreamNonBlocking));
        CUDA(cudaMalloc((void **)&trial.device, (size_t)pages.bytes));
    }
    MUST(pool_create(trial.threads, &pool, &diag) == STATUS_OK);
    const double begin = clock_seconds();
    MUST(pool_run(pool, body, &trial, trial.threads, &diag) == STATUS_OK);
    return (double)trial.bytes / 1e9 / (clock_seconds() - begin);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "empty") == 0) {
        MUST(MPI_Init(NULL, NULL) == MPI_SUCCESS);
        CUDA(cudaFree(NULL));
        return MPI_Finalize();
    }
    cpu_set_t cores;
    MUST(argc == 3 && sched_getaffinity(0, sizeof cores, &cores) == 0);
    trial_t trial = {.path = argv[2],
                     .descriptor = -1,
                     .threads = CPU_COUNT(&cores),
                     .bytes = (int64_t)4 << 30,
                     .piece = 1 << 20};
    const bool direct = strcmp(argv[1], "direct") == 0,
               reads = direct || strcmp(argv[1], "read") == 0;
    if (reads) {
        MUST((trial.descriptor = open(trial.path, O_RDONLY | (direct ? O_DIRECT : 0))) >= 0);
        MUST((trial.bytes = lseek(trial.descriptor, 0, SEEK_END)) > 0);
    } else if (strcmp(argv[1], "shards") != 0) {
        MUST((trial.descriptor = open(trial.path, O_RDWR | O_CREAT | O_EXCL, 0600)) >= 0 &&
             unlink(trial.path) == 0);
    }
    trial.piece *= reads && !direct ? 1 : 16;
    task_body_t body = reads ? to_gpu : to_file;
    trial.collapses = strcmp(argv[1], "huge") == 0;
    if (trial.collapses || strcmp(argv[1], "mapped") == 0) {
        trial.mapping = map_aligned(&trial);
        body = to_mapping;
    }
    return printf("%.3f\n", measure(trial, body)) < 0;
}
