/* Threads, locks and time. A lock that fails is a broken process, so these calls end it. */
#pragma once

#include <locale.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/diag.h"

/* A lock with the one condition that its holders wait on. */
typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} monitor_t;

void monitor_init(monitor_t *monitor);
void monitor_destroy(monitor_t *monitor);
void monitor_enter(monitor_t *monitor);
void monitor_leave(monitor_t *monitor);
void monitor_notify(monitor_t *monitor); /* wakes every waiter */
void monitor_wait(monitor_t *monitor);
/* Returns false once clock_seconds() has reached `deadline`. */
bool monitor_wait_until(monitor_t *monitor, double deadline);

/* Starts zeroed, and stays in place until it is joined. Joining one that never started does
 * nothing. */
typedef struct {
    pthread_t handle;
    bool started;
    void *(*body)(void *);
    void *argument;
    diag_sink_t *sink;
    locale_t locale;
} thread_t;

/* The new thread has the caller's message sink and locale. */
status_t thread_start(thread_t *thread, void *(*body)(void *), void *argument, diag_t *diag);
void thread_join(thread_t *thread);

/* Says whether the calling thread, and those it starts, wake for moments that others wait for.
 * Linux 6.12 and later then run it at once although workers fill every core; elsewhere, as under a
 * policy that the user has chosen, nothing changes. */
void thread_be_prompt(bool prompt);

/* Monotonic, from an arbitrary origin. */
double clock_seconds(void);

/* Of the calendar time, since a moment such as a file has. */
double seconds_since(int64_t seconds, int64_t nanoseconds);

/* A variable's number of seconds; negative if it is not set. */
status_t seconds_from_environment(const char *name, double *seconds, diag_t *diag);

/* For polling: sleeps a moment, unless `seconds` have passed since `begin`, which gives false. */
bool nap_within(double begin, double seconds);
