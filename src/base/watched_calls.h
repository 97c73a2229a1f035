/* Counts the calls that examine, open or read files, so that comm/watchdog.c can tell when a file
 * system hangs. Writes and syncs are left out: flushing a large output may rightly take an hour. */
#pragma once

#include <stdint.h>

int watched_call_begin(void);
void watched_call_end(const int *unused);

/* Makes the rest of its block such a call. */
#define WATCH_CALL() \
    __attribute__((cleanup(watched_call_end), unused)) const int watched = watched_call_begin()

/* 0 if no thread is in one, and otherwise a number that changes whenever one begins or ends. */
int64_t watched_calls_pulse(void);
