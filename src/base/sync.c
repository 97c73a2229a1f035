#include "base/sync.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void must(int code, const char *call)
{
    if (code != 0)
        diag_fatal("%s failed with error %d", call, code);
}

#define MUST(call) must(call, #call)

void monitor_init(monitor_t *monitor)
{
    pthread_condattr_t attributes;
    MUST(pthread_mutex_init(&monitor->mutex, NULL));
    MUST(pthread_condattr_init(&attributes));
    MUST(pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC));
    MUST(pthread_cond_init(&monitor->changed, &attributes));
    MUST(pthread_condattr_destroy(&attributes));
}

void monitor_destroy(monitor_t *monitor)
{
    MUST(pthread_cond_destroy(&monitor->changed));
    MUST(pthread_mutex_destroy(&monitor->mutex));
}

void monitor_enter(monitor_t *monitor)
{
    MUST(pthread_mutex_lock(&monitor->mutex));
}

void monitor_leave(monitor_t *monitor)
{
    MUST(pthread_mutex_unlock(&monitor->mutex));
}

void monitor_notify(monitor_t *monitor)
{
    MUST(pthread_cond_broadcast(&monitor->changed));
}

void monitor_wait(monitor_t *monitor)
{
    MUST(pthread_cond_wait(&monitor->changed, &monitor->mutex));
}

bool monitor_wait_until(monitor_t *monitor, double deadline)
{
    const time_t whole = (time_t)deadline;
    const struct timespec until = {.tv_sec = whole,
                                   .tv_nsec = (long)((deadline - (double)whole) * 999999999)};
    const int code = pthread_cond_timedwait(&monitor->changed, &monitor->mutex, &until);
    if (code != ETIMEDOUT)
        must(code, "pthread_cond_timedwait");
    return code == 0;
}

static void *run_thread(void *argument)
{
    const thread_t *thread = argument;
    (void)diag_use_sink(thread->sink);
    (void)uselocale(thread->locale); /* it is in use, so it is valid */
    return thread->body(thread->argument);
}

status_t thread_start(thread_t *thread, void *(*body)(void *), void *argument, diag_t *diag)
{
    *thread = (thread_t){
        .body = body, .argument = argument, .sink = diag_sink(), .locale = uselocale((locale_t)0)};
    const int code = pthread_create(&thread->handle, NULL, run_thread, thread);
    if (code != 0)
        return FAIL_ERRNO(diag, code, "cannot start a thread");
    thread->started = true;
    return STATUS_OK;
}

void thread_join(thread_t *thread)
{
    if (thread->started)
        MUST(pthread_join(thread->handle, NULL));
    thread->started = false;
}

void thread_be_prompt(bool prompt)
{
    enum { SHORTEST_SLICE_NANOSECONDS = 100000 };
    struct { /* the kernel's sched_attr, which C libraries declare only lately */
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = prompt ? SHORTEST_SLICE_NANOSECONDS : 0;
    (void)syscall(SYS_sched_setattr, 0, &attributes, 0); /* only a hint */
}

double clock_seconds(void)
{
    struct timespec now;
    MUST(clock_gettime(CLOCK_MONOTONIC, &now));
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

bool nap_within(double begin, double seconds)
{
    if (clock_seconds() - begin >= seconds)
        return false;
    (void)nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    return true;
}

double seconds_since(int64_t seconds, int64_t nanoseconds)
{
    struct timespec now;
    if (clock_gettime(CLOCK_REALTIME, &now) != 0)
        diag_fatal("cannot read the clock");
    return (double)(now.tv_sec - seconds) + (double)(now.tv_nsec - nanoseconds) / 1e9;
}

status_t seconds_from_environment(const char *name, double *seconds, diag_t *diag)
{
    const char *text = getenv(name);
    char *end = NULL;
    *seconds = text && *text ? strtod(text, &end) : -1;
    if (end && (*end || !(*seconds >= 0)))
        return REFUSE(diag, "%s is a number of seconds, not '%s'", name, text);
    return STATUS_OK;
}
