/* The ranks layer under a real mpirun. Started with the name of a scenario, this program is one of
 * the ranks; started without, it launches those. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/sync.h"
#include "base/system.h"
#include "cli/binding.h"
#include "cli/ranks.h"
#include "comm/topology.h"

#define EXPECT(condition) ((condition) ? (void)0 : diag_fatal("line %d: %s", __LINE__, #condition))
#define EXPECT_OK(call) EXPECT((call) == STATUS_OK)

enum { WORKERS = 3 };

static const char *program;

static void agree_on_the_lowest_failure(comm_t *comm)
{
    const int rank = comm_rank(comm), lowest = comm_size(comm) / 2;
    diag_t diag = {0};
    EXPECT_OK(comm_agree(comm, STATUS_OK, &diag));
    if (rank >= lowest)
        diag_record(&diag, rank == lowest ? STATUS_USAGE : STATUS_FAILED, "%d", rank);
    EXPECT(comm_agree(comm, diag.status, &diag) == STATUS_USAGE);
    EXPECT(strtol(diag.message, NULL, 10) == lowest);
}

/* Rank r gives `unit * r` bytes, so rank 0 gives none. */
static void move_data(comm_t *comm, int64_t unit)
{
    const int rank = comm_rank(comm), size = comm_size(comm);
    diag_t diag = {0};
    char *mine = memset(NEW(char, unit *size), rank + 1, (size_t)(unit * size));
    char *all = NEW(char, unit *size);
    EXPECT_OK(comm_allgather(comm, mine, unit, all, &diag));
    for (int64_t i = 0; i < size; i++)
        EXPECT(all[i * unit] == i + 1 && all[(i + 1) * unit - 1] == i + 1);
    void *joined = NULL;
    int64_t total = -1;
    EXPECT_OK(comm_gather(comm, mine, unit * rank, &joined, &total, &diag));
    EXPECT(total == (rank == 0 ? unit * size * (size - 1) / 2 : 0) && !joined == (rank != 0));
    for (int64_t from = 1, at = 0; joined && from < size; at += unit * from++)
        EXPECT(((char *)joined)[at] == from + 1 &&
               ((char *)joined)[at + unit * from - 1] == from + 1);
    EXPECT_OK(comm_broadcast(comm, mine, unit, &diag));
    EXPECT(mine[0] == 1 && mine[unit - 1] == 1);
    free(joined);
    free(mine);
    free(all);
}

static void reduce(comm_t *comm)
{
    const int rank = comm_rank(comm), size = comm_size(comm);
    diag_t diag = {0};
    int8_t sums[1000];
    memset(sums, 100, sizeof sums);
    uint64_t most = rank == 0 ? UINT64_MAX : 1;
    int32_t least = 1 - rank;
    uint16_t bits = (uint16_t)(rank == size - 1 ? 0x101 : 1);
    EXPECT_OK(comm_allreduce(comm, sums, COUNT_OF(sums), DTYPE_INT8, COMM_SUM, &diag));
    EXPECT_OK(comm_allreduce(comm, &most, 1, DTYPE_UINT64, COMM_MAX, &diag));
    EXPECT_OK(comm_allreduce(comm, &least, 1, DTYPE_INT32, COMM_MIN, &diag));
    EXPECT_OK(comm_allreduce(comm, &bits, 1, DTYPE_UINT16, COMM_OR, &diag));
    EXPECT(sums[0] == (int8_t)(100 * size) && sums[999] == sums[0]);
    EXPECT(most == UINT64_MAX && least == 2 - size && bits == 0x101);
}

/* Each worker takes `claims` numbers from the counter; with -1, until it is cancelled. */
typedef struct {
    comm_t *comm;
    int64_t claims;
    uint8_t *taken; /* by number, or NULL */
    bool fails;
    atomic_bool cancelled;
    monitor_t monitor;
    int running;
} work_t;

static void *run_worker(void *argument)
{
    work_t *work = argument;
    diag_t diag = {0};
    int64_t number = 0;
    for (int64_t i = 0; work->claims < 0 ? !work->cancelled : i < work->claims; i++) {
        EXPECT_OK(comm_counter_add(work->comm, 1, &number, &diag));
        if (work->taken)
            work->taken[number]++;
        else
            (void)usleep(1000);
    }
    /* Work that winds down still gets its answers. */
    if (work->claims < 0)
        EXPECT_OK(comm_counter_add(work->comm, 1, &number, &diag));
    monitor_enter(&work->monitor);
    work->running--;
    monitor_notify(&work->monitor);
    monitor_leave(&work->monitor);
    return NULL;
}

static bool wait_for_work(void *context, double seconds)
{
    work_t *work = context;
    const double deadline = clock_seconds() + seconds;
    monitor_enter(&work->monitor);
    while (work->running > 0 && monitor_wait_until(&work->monitor, deadline))
        continue;
    const bool ended = work->running == 0;
    monitor_leave(&work->monitor);
    return ended;
}

static bool work_failed(void *context)
{
    return ((work_t *)context)->fails;
}

static void cancel_work(void *context)
{
    ((work_t *)context)->cancelled = true;
}

static void watch(work_t *work)
{
    diag_t diag = {0};
    thread_t threads[WORKERS] = {0};
    EXPECT_OK(comm_counter_set(work->comm, 0, &diag));
    monitor_init(&work->monitor);
    work->running = WORKERS;
    for (int i = 0; i < WORKERS; i++)
        EXPECT_OK(thread_start(&threads[i], run_worker, work, &diag));
    EXPECT_OK(comm_watch(
        work->comm,
        &(comm_work_t){
            .wait = wait_for_work, .failed = work_failed, .cancel = cancel_work, .context = work},
        &diag));
    for (int i = 0; i < WORKERS; i++)
        thread_join(&threads[i]);
    monitor_destroy(&work->monitor);
}

static void count_without_gaps(comm_t *comm)
{
    enum { CLAIMS = 100 };
    diag_t diag = {0};
    int64_t total = 0;
    const int64_t expected = (int64_t)comm_size(comm) * WORKERS * CLAIMS;
    work_t work = {.comm = comm, .claims = CLAIMS, .taken = NEW(uint8_t, expected)};
    watch(&work);
    EXPECT_OK(comm_counter_get(comm, &total, &diag));
    EXPECT(total == expected && !work.cancelled);
    EXPECT_OK(comm_allreduce(comm, work.taken, total, DTYPE_UINT8, COMM_SUM, &diag));
    for (int64_t i = 0; i < total; i++)
        EXPECT(work.taken[i] == 1);
    free(work.taken);
}

/* The failing rank either ends at once or has to be cancelled too; rank 1 has no work. */
static void cancel_on_failure(comm_t *comm, int failing, bool ends)
{
    const bool fails = comm_rank(comm) == failing;
    const bool idle = fails ? ends : comm_rank(comm) == 1;
    work_t work = {.comm = comm, .claims = idle ? 0 : -1, .fails = fails};
    watch(&work);
    EXPECT(idle || work.cancelled);
}

/* Rank 0 is in no watch, so a claim that went by message would never be answered. */
static void count_without_rank_0(comm_t *comm)
{
    diag_t diag = {0};
    int64_t before = 0, total = 0;
    EXPECT_OK(comm_counter_place(comm, true, &diag));
    EXPECT_OK(comm_counter_set(comm, 100, &diag));
    EXPECT_OK(comm_counter_add(comm, 3, &before, &diag));
    EXPECT_OK(comm_agree(comm, STATUS_OK, &diag));
    EXPECT_OK(comm_counter_get(comm, &total, &diag));
    EXPECT(total == 100 + 3 * comm_size(comm) && before >= 100 && before < total);
}

static void wait_without_spinning(comm_t *comm)
{
    const clock_t busy = clock();
    const double start = clock_seconds();
    work_t work = {.comm = comm, .claims = comm_rank(comm) == 0 ? 200 : 0};
    watch(&work);
    if (comm_rank(comm) == 0)
        (void)usleep(200000);
    EXPECT_OK(comm_agree(comm, STATUS_OK, &(diag_t){0}));
    EXPECT((double)(clock() - busy) / CLOCKS_PER_SEC < (clock_seconds() - start) / 3);
}

static void *abort_ranks(void *unused)
{
    (void)unused;
    ranks_abort();
}

static void print_and_abort(void *unused, diag_level_t level, const char *text)
{
    (void)unused;
    (void)level;
    (void)fputs(text, stderr);
    ranks_abort();
}

static int play(const char *scenario)
{
    static diag_sink_t sink = {.deliver = print_and_abort};
    (void)diag_use_sink(&sink);
    const void *world = NULL;
    diag_t diag = {0};
    binding_widen();
    if (ranks_start(&world, &diag) != STATUS_OK) {
        (void)fputs(diag.message, stderr);
        ranks_finish();
        return (int)diag.status;
    }
    comm_t *comm = comm_create();
    if (world)
        EXPECT_OK(comm_join(comm, world, &diag));
    const int last = comm_size(comm) - 1;
    if (strcmp(scenario, "cores") == 0) {
        core_choice_t choice;
        EXPECT_OK(topology_bind_cores(comm, NULL, &choice, &diag));
        (void)printf("[%s]", choice.list);
    } else if (strcmp(scenario, "abort") == 0) {
        thread_t thread = {0};
        if (comm_rank(comm) == last)
            EXPECT_OK(thread_start(&thread, abort_ranks, NULL, &diag));
        thread_join(&thread);
        EXPECT_OK(comm_agree(comm, STATUS_OK, &diag));
    } else {
        EXPECT(comm_node(comm) == 0 && comm_local_rank(comm) == comm_rank(comm));
        agree_on_the_lowest_failure(comm);
        move_data(comm, last == 1 ? (16 << 20) + 3 : 5);
        reduce(comm);
        for (int round = 0; round < 4; round++) {
            EXPECT_OK(comm_counter_place(comm, round == 1 || round == 2, &diag));
            count_without_gaps(comm);
            cancel_on_failure(comm, round % 2 ? 0 : last, round / 2);
        }
        wait_without_spinning(comm);
        count_without_rank_0(comm);
        (void)printf("[%d of %d]", comm_rank(comm), comm_size(comm));
    }
    comm_destroy(&comm);
    ranks_finish();
    return 0;
}

/* Runs `LAUNCHER this-program SCENARIO`, which must print `expected` and end with `status`. */
static void launch(const char *launcher, const char *scenario, int status, const char *expected)
{
    char *command = mem_format("timeout 120 %s \"$0\" %s 2>&1 </dev/null", launcher, scenario);
    int ends[2], result = 0;
    assert_int_equal(pipe(ends), 0);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        if (dup2(ends[1], STDOUT_FILENO) >= 0)
            (void)execl("/bin/sh", "sh", "-c", command, program, (char *)NULL);
        _exit(127);
    }
    assert_int_equal(close(ends[1]), 0);
    const text_t output = system_read("/dev/fd/%d", ends[0]);
    assert_int_equal(close(ends[0]), 0);
    assert_int_equal(waitpid(child, &result, 0), child);
    if (!WIFEXITED(result) || WEXITSTATUS(result) != status || !strstr(output.chars, expected))
        fail_msg("%s: expected %d and '%s', got 0x%x:\n%s", command, status, expected, result,
                 output.chars);
    free(output.chars);
    free(command);
}

static void ranks_work_together(void **state)
{
    (void)state;
    launch("", "all", 0, "[0 of 1]");
    launch("mpirun -n 1", "all", 0, "[0 of 1]");
    launch("mpirun --oversubscribe -n 2", "all", 0, "[1 of 2]");
    launch("mpirun --oversubscribe -n 3 --mca btl self,tcp --mca btl_tcp_if_include lo", "all", 0,
           "[2 of 3]");
    launch("mpirun --oversubscribe -n 7", "all", 0, "[6 of 7]");
}

static void one_thread_can_end_all_ranks(void **state)
{
    (void)state;
    launch("mpirun --oversubscribe -n 3", "abort", STATUS_FAILED, "");
}

static void a_foreign_launcher_is_noticed(void **state)
{
    (void)state;
    launch("env PMI_SIZE=4 PMI_RANK=0", "cores", STATUS_USAGE, "srun --mpi=pmix");
}

static void only_the_default_binding_is_widened(void **state)
{
    (void)state;
    const cores_t cores = cores_of_process(0);
    const text_t siblings =
        system_read("/sys/devices/system/cpu/cpu0/topology/thread_siblings_list");
    const text_t online = system_read("/sys/devices/system/cpu/online");
    const cores_t first = cores_parse(siblings.chars), whole = cores_parse(online.chars);
    free(siblings.chars);
    free(online.chars);
    /* Only then is it known which core mpirun picks. */
    if (!cores_equal(&cores, &whole) || cores_count(&first) == 0 || cores_equal(&cores, &first))
        skip();
    char list[200], wide[256], narrow[256];
    cores_format(&cores, list, sizeof list);
    (void)snprintf(wide, sizeof wide, "[%s]", list);
    cores_format(&first, list, sizeof list);
    (void)snprintf(narrow, sizeof narrow, "[%s]", list);
    launch("mpirun -n 1", "cores", 0, wide);
    launch("mpirun -n 2", "cores", 0, wide);
    launch("mpirun -n 1 timeout 60", "cores", 0, wide);
    launch("mpirun -n 1 --bind-to core", "cores", 0, narrow);
    launch("mpirun -n 1 --cpu-set 0", "cores", 0, narrow);
    launch("mpirun -n 1 --map-by slot:PE=1", "cores", 0, narrow);
    launch("mpirun -n 1 --mca hwloc_base_binding_policy core", "cores", 0, narrow);
    launch("mpirun -n 1 taskset -c 1", "cores", 0, "[1]");
    launch("taskset -c 1 mpirun -n 1", "cores", 0, "[1]");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_work_together),
        cmocka_unit_test(one_thread_can_end_all_ranks),
        cmocka_unit_test(a_foreign_launcher_is_noticed),
        cmocka_unit_test(only_the_default_binding_is_widened),
    };
    if (argc > 1)
        return play(argv[1]);
    program = argv[0];
    if (setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", 1) != 0 ||
        setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 1) != 0)
        return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
