/* Wraps either back end so that a missing wait in the ring gives a wrong result: every operation of
 * a stream is delayed at random, a slot's input is overwritten as soon as its upload is done, and
 * its output as soon as a download into it is issued. Two kernels that fold into one buffer at once
 * lose an update only rarely, so that ends the run instead.
 *
 * H5MILL_STRESS_SEED seeds the delays. H5MILL_STRESS_DROP=ROLE ignores every wait for the events of
 * that role, to show that the test notices. H5MILL_STRESS_PACE=A,B,... replaces the random delays:
 * the device of rank 0 takes A seconds for each batch, one at a time, that of rank 1 B, and so on.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "kernels/device/device.h"
#include "tests/support/wrap.h"

enum { POISON = 0xA5, MOST_EVENTS = 1024, MOST_FOLDS = 256, MOST_DELAY_MICROSECONDS = 3000 };

static const backend_t *real;
static event_t *_Atomic dropped[MOST_EVENTS];
static _Atomic int dropped_count;
static event_t *_Atomic releases[MOST_EVENTS]; /* the events of the role "released" */
static _Atomic int release_count;
static _Atomic bool awaits_releases;
static event_t *_Atomic computeds[MOST_EVENTS]; /* the events of the role "computed" */
static _Atomic int computed_count;
static _Atomic uint64_t draws;

static void sleep_microseconds(void *amount)
{
    const struct timespec time = {.tv_nsec = 1000 * (long)(intptr_t)amount};
    (void)nanosleep(&time, NULL);
}

/* Mostly short, so that streams overtake each other. */
static status_t delay(stream_t *stream, diag_t *diag)
{
    if (getenv("H5MILL_STRESS_PACE"))
        return STATUS_OK;
    const char *seed = getenv("H5MILL_STRESS_SEED");
    uint64_t draw = (draws++ + (seed ? strtoull(seed, NULL, 10) << 32 : 0)) * 0x9e3779b97f4a7c15U;
    draw = (draw ^ draw >> 31) * 0xbf58476d1ce4e5b9U >> 32;
    const uint64_t most = draw % 4 ? MOST_DELAY_MICROSECONDS / 30 : MOST_DELAY_MICROSECONDS;
    return real->call(stream, sleep_microseconds, (void *)(intptr_t)(draw / 4 % most), diag);
}

static void keep_pace(void *paces)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    char *next = paces;
    double seconds = strtod(next, &next);
    for (long lower = rank ? strtol(rank, NULL, 10) : 0; lower > 0 && *next; lower--)
        seconds = strtod(next + 1, &next);
    const long long nanoseconds = (long long)(seconds * 1e9);
    pthread_mutex_lock(&one_at_a_time);
    (void)nanosleep(
        &(struct timespec){.tv_sec = nanoseconds / 1000000000, .tv_nsec = nanoseconds % 1000000000},
        NULL);
    pthread_mutex_unlock(&one_at_a_time);
}

typedef struct {
    void *start;
    size_t bytes;
} stretch_t;

static void poison(void *argument)
{
    stretch_t *stretch = argument;
    memset(stretch->start, POISON, stretch->bytes);
    free(stretch);
}

static status_t poison_in_stream(stream_t *stream, void *start, int64_t bytes, diag_t *diag)
{
    stretch_t *stretch = NEW(stretch_t, 1);
    *stretch = (stretch_t){.start = start, .bytes = (size_t)bytes};
    return real->call(stream, poison, stretch, diag);
}

static status_t upload(stream_t *stream, void *device, const void *host, int64_t bytes,
                       diag_t *diag)
{
    TRY(delay(stream, diag));
    TRY(real->upload(stream, device, host, bytes, diag));
    if (bytes == sizeof(int32_t)) /* the zero that all streams' status words start from */
        return STATUS_OK;
    return poison_in_stream(stream, (void *)host, bytes, diag);
}

static status_t download(stream_t *stream, void *host, const void *device, int64_t bytes,
                         diag_t *diag)
{
    /* A consumer with a stream may use the memory until the wait for its release is over. */
    if (bytes > (int64_t)sizeof(int32_t) && awaits_releases)
        TRY(poison_in_stream(stream, host, bytes, diag));
    else if (bytes > (int64_t)sizeof(int32_t))
        memset(host, POISON, (size_t)bytes);
    TRY(delay(stream, diag));
    return real->download(stream, host, device, bytes, diag);
}

static status_t copy(stream_t *stream, void *to, const void *from, const strided_t *strided,
                     diag_t *diag)
{
    TRY(delay(stream, diag));
    return real->copy(stream, to, from, strided, diag);
}

static status_t decode(stream_t *stream, const decode_request_t *request, diag_t *diag)
{
    TRY(delay(stream, diag));
    return real->decode(stream, request, diag);
}

/* A snapshot compiles and launches beside the pass. The newest comes first, since a module may get
 * the address of an earlier one. */
typedef struct compiled {
    const module_t *module;
    const kernel_t *kernels;
    struct compiled *next;
} compiled_t;

static compiled_t *_Atomic newest_compiled;

static status_t compile(device_t *device, const kernel_t *kernels, int64_t count, module_t **module,
                        diag_t *diag)
{
    TRY(real->compile(device, kernels, count, module, diag));
    compiled_t *compiled = NEW(compiled_t, 1);
    *compiled = (compiled_t){.module = *module, .kernels = kernels};
    while (!atomic_compare_exchange_strong(&newest_compiled, &compiled->next, compiled))
        continue;
    return STATUS_OK;
}

static const kernel_t *kernels_of(const module_t *module)
{
    const compiled_t *compiled = newest_compiled;
    while (compiled->module != module)
        compiled = compiled->next;
    return compiled->kernels;
}

static void *_Atomic being_folded[MOST_FOLDS];

static void begin_folding(void *buffer)
{
    for (int i = 0; i < MOST_FOLDS; i++)
        if (being_folded[i] == buffer) {
            /* Not by diag_fatal: CUDA calls this on a thread of its own, which has no sink. */
            (void)fputs("two streams fold into one buffer at once\n", stderr);
            abort();
        }
    for (int i = 0; !atomic_compare_exchange_strong(&being_folded[i], &(void *){NULL}, buffer);)
        i = (i + 1) % MOST_FOLDS;
}

static void end_folding(void *buffer)
{
    for (int i = 0; i < MOST_FOLDS; i++)
        (void)atomic_compare_exchange_strong(&being_folded[i], &(void *){buffer}, NULL);
}

static status_t for_each_fold(stream_t *stream, const kernel_t *kernel, const launch_t *run,
                              void (*body)(void *), diag_t *diag)
{
    for (int64_t i = 0; i < kernel->code.count; i++)
        if (kernel->code.items[i].action == DO_FOLD)
            TRY(real->call(stream, body,
                           (void *)(intptr_t)run->words[kernel->code.items[i].operand[0]], diag));
    return STATUS_OK;
}

static status_t launch(stream_t *stream, module_t *module, int64_t kernel, const launch_t *run,
                       diag_t *diag)
{
    TRY(for_each_fold(stream, &kernels_of(module)[kernel], run, begin_folding, diag));
    TRY(delay(stream, diag));
    TRY(real->launch(stream, module, kernel, run, diag));
    return for_each_fold(stream, &kernels_of(module)[kernel], run, end_folding, diag);
}

static status_t event_record(stream_t *stream, event_t *event, diag_t *diag)
{
    char *paces = getenv("H5MILL_STRESS_PACE");
    for (int i = 0; paces && i < computed_count; i++)
        if (computeds[i] == event)
            TRY(real->call(stream, keep_pace, paces, diag));
    TRY(delay(stream, diag));
    return real->event_record(stream, event, diag);
}

static status_t event_create(device_t *device, const char *role, event_t **event, diag_t *diag)
{
    TRY(real->event_create(device, role, event, diag));
    const char *drop = getenv("H5MILL_STRESS_DROP");
    if (drop && strcmp(drop, role) == 0 && dropped_count < MOST_EVENTS)
        dropped[dropped_count++] = *event;
    if (strcmp(role, "released") == 0 && release_count < MOST_EVENTS)
        releases[release_count++] = *event;
    if (strcmp(role, "computed") == 0 && computed_count < MOST_EVENTS)
        computeds[computed_count++] = *event;
    return STATUS_OK;
}

static bool is_dropped(const event_t *event)
{
    for (int i = 0; i < dropped_count; i++)
        if (dropped[i] == event)
            return true;
    return false;
}

static status_t event_wait(event_t *event, diag_t *diag)
{
    return is_dropped(event) ? STATUS_OK : real->event_wait(event, diag);
}

static status_t stream_wait(stream_t *stream, event_t *event, diag_t *diag)
{
    for (int i = 0; i < release_count; i++)
        if (releases[i] == event)
            awaits_releases = true;
    return is_dropped(event) ? STATUS_OK : real->stream_wait(stream, event, diag);
}

/* CUDA refuses to time an event that has not happened, which would give a dropped wait away before
 * the data could. */
static status_t event_seconds(event_t *from, event_t *to, double *seconds, diag_t *diag)
{
    *seconds = 0;
    return dropped_count ? STATUS_OK : real->event_seconds(from, to, seconds, diag);
}

/* Wraps the one under test, which conftest.py names. */
WRAP(const backend_t *, backend_find, const char *name)
{
    static backend_t stressed;
    const char *wanted = getenv("H5MILL_TEST_BACKEND");
    const backend_t *found = real_backend_find(name);
    if (!found || strcmp(name, wanted ? wanted : "cpu") != 0)
        return found;
    if (real)
        return &stressed;
    real = found;
    stressed = *found;
    stressed.upload = upload;
    stressed.download = download;
    stressed.copy = copy;
    stressed.decode = decode;
    stressed.compile = compile;
    stressed.launch = launch;
    stressed.event_create = event_create;
    stressed.event_record = event_record;
    stressed.event_wait = event_wait;
    stressed.stream_wait = stream_wait;
    stressed.event_seconds = event_seconds;
    return &stressed;
}
