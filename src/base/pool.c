#include "base/pool.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/sync.h"

typedef struct {
    pool_t *pool;
    int index;
    thread_t thread;
} worker_t;

struct pool {
    monitor_t queue; /* guards the list, `closing`, and `started` of the work in the list */
    monitor_t ended; /* guards `finished` and `diag` of all work */
    work_t *first, *last;
    bool closing;
    int threads;
    worker_t *workers;
};

static work_t *take_task(pool_t *pool, int64_t *task)
{
    monitor_enter(&pool->queue);
    while (!pool->first && !pool->closing)
        monitor_wait(&pool->queue);
    work_t *work = pool->first;
    if (work) {
        *task = work->started++;
        if (work->started == work->count)
            pool->first = work->next;
    }
    monitor_leave(&pool->queue);
    return work;
}

static void run_task(pool_t *pool, work_t *work, int64_t task, int worker, diag_t *diag)
{
    monitor_enter(&pool->ended);
    const bool wanted = work->diag.status == STATUS_OK;
    monitor_leave(&pool->ended);
    diag->status = STATUS_OK;
    const status_t status = wanted ? work->body(work->context, task, worker, diag) : STATUS_OK;
    monitor_enter(&pool->ended);
    if (status != STATUS_OK)
        diag_record(&work->diag, status, "%s", diag->message);
    if (++work->finished == work->count)
        monitor_notify(&pool->ended);
    monitor_leave(&pool->ended);
}

static void *work_forever(void *argument)
{
    const worker_t *worker = argument;
    thread_be_prompt(false);
    diag_t diag = {0};
    int64_t task = 0;
    for (work_t *work; (work = take_task(worker->pool, &task));)
        run_task(worker->pool, work, task, worker->index, &diag);
    return NULL;
}

status_t pool_create(int threads, pool_t **result, diag_t *diag)
{
    pool_t *pool = NEW(pool_t, 1);
    monitor_init(&pool->queue);
    monitor_init(&pool->ended);
    pool->threads = threads;
    pool->workers = NEW(worker_t, threads);
    status_t status = STATUS_OK;
    for (int i = 0; i < threads && status == STATUS_OK; i++) {
        pool->workers[i] = (worker_t){.pool = pool, .index = i};
        status = thread_start(&pool->workers[i].thread, work_forever, &pool->workers[i], diag);
    }
    if (status != STATUS_OK)
        pool_destroy(&pool);
    *result = pool;
    return status;
}

void pool_destroy(pool_t **handle)
{
    pool_t *pool = *handle;
    if (!pool)
        return;
    monitor_enter(&pool->queue);
    pool->closing = true;
    monitor_notify(&pool->queue);
    monitor_leave(&pool->queue);
    for (int i = 0; i < pool->threads; i++)
        thread_join(&pool->workers[i].thread);
    monitor_destroy(&pool->queue);
    monitor_destroy(&pool->ended);
    free(pool->workers);
    free(pool);
    *handle = NULL;
}

int pool_threads(const pool_t *pool)
{
    return pool->threads;
}

void pool_submit(pool_t *pool, work_t *work)
{
    work->started = work->finished = 0;
    work->diag.status = STATUS_OK;
    work->next = NULL;
    if (work->count == 0)
        return;
    monitor_enter(&pool->queue);
    *(pool->first ? &pool->last->next : &pool->first) = work;
    pool->last = work;
    monitor_notify(&pool->queue);
    monitor_leave(&pool->queue);
}

status_t pool_wait(pool_t *pool, work_t *work, diag_t *diag)
{
    monitor_enter(&pool->ended);
    while (work->finished < work->count)
        monitor_wait(&pool->ended);
    monitor_leave(&pool->ended);
    if (work->diag.status != STATUS_OK)
        diag_record(diag, work->diag.status, "%s", work->diag.message);
    return work->diag.status;
}

status_t pool_run(pool_t *pool, task_body_t body, void *context, int64_t count, diag_t *diag)
{
    work_t work = {.body = body, .context = context, .count = count};
    pool_submit(pool, &work);
    return pool_wait(pool, &work, diag);
}
