/* Worker threads that run numbered tasks, oldest work first. */
#pragma once

#include <stdint.h>

#include "base/diag.h"

typedef struct pool pool_t;

/* `worker` is below the pool's thread count, and no two running tasks share it. */
typedef status_t (*task_body_t)(void *context, int64_t task, int worker, diag_t *diag);

/* The caller sets the first three members, and leaves it alone from submitting to waiting. */
typedef struct work {
    task_body_t body;
    void *context;
    int64_t count;
    int64_t started, finished;
    diag_t diag;
    struct work *next;
} work_t;

status_t pool_create(int threads, pool_t **result, diag_t *diag);
/* All submitted work must have been waited for. Accepts NULL, and clears the pointer. */
void pool_destroy(pool_t **handle);
int pool_threads(const pool_t *pool);

void pool_submit(pool_t *pool, work_t *work);
/* Returns the first failure; tasks that had not started by then are left out. */
status_t pool_wait(pool_t *pool, work_t *work, diag_t *diag);

/* Submits and waits. */
status_t pool_run(pool_t *pool, task_body_t body, void *context, int64_t count, diag_t *diag);
