/* These tests play a host program that uses HDF5 itself, and so never call hdf5_start. */
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "base/sync.h"
#include "io/hdf5/filters.h"
#include "io/posix/file.h"
#include "tests/unit/test_io_support.h"

enum { COUNT = 64 };

static bool is_registered(int filter)
{
    unsigned abilities = 0;
    herr_t result = -1;
    H5E_BEGIN_TRY
    {
        result = H5Zget_filter_info(filter, &abilities);
    }
    H5E_END_TRY;
    return result >= 0;
}

/* /x has bitshuffle and then N-bit, which it skips. Only HDF5 can read such a pipeline. */
static void make_file_for_hdf5(void)
{
    uint8_t stored[4 * COUNT + 100];
    uint16_t *values = values_from(0, COUNT);
    const hid_t file = create_file("a.h5"), creation = chunked(SHAPE(COUNT));
    checked(H5Pset_filter(creation, FILTER_BITSHUFFLE, H5Z_FLAG_OPTIONAL, 5,
                          (unsigned[]){0, 4, 2, 0, 2}));
    checked(H5Pset_nbit(creation));
    const hid_t dataset = create_dataset(file, "x", H5T_NATIVE_UINT16, SHAPE(COUNT), creation);
    checked(H5Dwrite_chunk(dataset, H5P_DEFAULT, 2, &(hsize_t){0},
                           (size_t)encode_plainly(values, COUNT, 4096, stored), stored));
    checked(H5Dclose(dataset) | H5Fclose(file));
    free(values);
}

static void check_values(const source_t *source)
{
    uint16_t got[COUNT];
    OK(read_whole(source, got));
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(got[i], value_at(i));
}

static void a_lent_filter_is_taken_back(void **state)
{
    (void)state;
    make_file_for_hdf5();
    source_t *source = open_source("a.h5", "x");
    for (int round = 0; round < 2; round++) {
        assert_false(is_registered(FILTER_BITSHUFFLE));
        check_values(source);
    }
    assert_false(is_registered(FILTER_BITSHUFFLE) || is_registered(FILTER_ZSTD));
    source_close(&source);
}

static void a_filter_that_hdf5_holds_on_to_cannot_write_and_goes_later(void **state)
{
    (void)state;
    make_file_for_hdf5();
    const hid_t file = checked(H5Fopen("a.h5", H5F_ACC_RDONLY, H5P_DEFAULT));
    const hid_t dataset = checked(H5Dopen2(file, "x", H5P_DEFAULT));
    source_t *source = open_source("a.h5", "x");
    for (int round = 0; round < 2; round++) {
        check_values(source);
        unsigned abilities = 0;
        checked(H5Zget_filter_info(FILTER_BITSHUFFLE, &abilities));
        assert_int_equal(abilities, H5Z_FILTER_CONFIG_DECODE_ENABLED);
    }
    checked(H5Dclose(dataset) | H5Fclose(file));
    source_close(&source);
    assert_false(is_registered(FILTER_BITSHUFFLE));
}

static int host_filter_calls;

static size_t host_filter(unsigned flags, size_t count, const unsigned values[], size_t bytes,
                          size_t *capacity, void **buffer)
{
    (void)flags, (void)count, (void)values, (void)bytes;
    uint16_t *decoded = H5allocate_memory(COUNT * sizeof *decoded, false);
    for (int i = 0; i < COUNT; i++)
        decoded[i] = value_at(i);
    checked(H5free_memory(*buffer));
    *buffer = decoded;
    host_filter_calls++;
    return *capacity = COUNT * sizeof *decoded;
}

/* As bitshuffle's plugin does: its version and the element size go in front of the given values. */
static herr_t host_set_local(hid_t creation, hid_t type, hid_t space)
{
    (void)space;
    unsigned flags = 0, values[11] = {0, 5, (unsigned)H5Tget_size(type)};
    size_t count = 8;
    checked(H5Pget_filter_by_id2(creation, FILTER_BITSHUFFLE, &flags, &count, values + 3, 0, NULL,
                                 NULL));
    return H5Pmodify_filter(creation, FILTER_BITSHUFFLE, flags, count + 3, values);
}

static void register_host_filter(H5Z_set_local_func_t set_local)
{
    const H5Z_class2_t filter = {.version = H5Z_CLASS_T_VERS,
                                 .id = FILTER_BITSHUFFLE,
                                 .encoder_present = 1,
                                 .decoder_present = 1,
                                 .name = "the host's",
                                 .set_local = set_local,
                                 .filter = host_filter};
    checked(H5Zregister(&filter));
}

static void the_hosts_filter_stays_and_is_used(void **state)
{
    (void)state;
    make_file_for_hdf5();
    register_host_filter(NULL);
    source_t *source = open_source("a.h5", "x");
    check_values(source);
    source_close(&source);
    assert_int_equal(host_filter_calls, 1);
    assert_true(is_registered(FILTER_BITSHUFFLE));
    checked(H5Zunregister(FILTER_BITSHUFFLE));
}

static void check_written_filter(void)
{
    const hid_t file = create_file("b.h5"), creation = chunked(SHAPE(COUNT));
    hdf5_lock();
    OK(hdf5_leave(
        filters_write(creation, &(storage_t){.compression = COMPRESSION_BITSHUFFLE_LZ4}, 2, &diag),
        &diag));
    const hid_t dataset = create_dataset(file, "x", H5T_NATIVE_UINT16, SHAPE(COUNT), creation);
    const hid_t written = checked(H5Dget_create_plist(dataset));
    unsigned values[11];
    checked(H5Pget_filter_by_id2(written, FILTER_BITSHUFFLE, NULL, &(size_t){11}, values, 0, NULL,
                                 NULL));
    const unsigned size_block_method[] = {2, 0, 2};
    assert_memory_equal(values + 2, size_block_method, sizeof size_block_method);
    checked(H5Pclose(written) | H5Dclose(dataset) | H5Fclose(file));
}

static void outputs_name_their_filter_rightly_whatever_the_host_has(void **state)
{
    (void)state;
    check_written_filter();
    register_host_filter(NULL);
    check_written_filter();
    register_host_filter(host_set_local);
    check_written_filter();
    checked(H5Zunregister(FILTER_BITSHUFFLE));
}

static herr_t count_error(hid_t stack, void *calls)
{
    (void)stack;
    ++*(int *)calls;
    return 0;
}

static void the_error_handler_and_stack_stay(void **state)
{
    (void)state;
    make_file_for_hdf5();
    assert_int_equal(truncate("a.h5", 1000), 0);
    make_file("b.h5", SHAPE(COUNT), checked(H5Pcreate(H5P_DATASET_CREATE)), 0);
    int calls = 0;
    checked(H5Eset_auto2(H5E_DEFAULT, count_error, &calls));
    assert_true(H5Fopen("absent.h5", H5F_ACC_RDONLY, H5P_DEFAULT) < 0);
    const ssize_t depth = H5Eget_num(H5E_DEFAULT);
    assert_true(calls == 1 && depth > 0);

    source_t *source = NULL;
    assert_status(try_open("a.h5", "x", false, &source), STATUS_FAILED, "a.h5");
    source = open_source("b.h5", "x");
    source_close(&source);
    assert_int_equal(H5Eget_num(H5E_DEFAULT), depth);
    assert_int_equal(calls, 1);
    assert_true(H5Fopen("absent.h5", H5F_ACC_RDONLY, H5P_DEFAULT) < 0);
    assert_int_equal(calls, 2);
    checked(H5Eset_auto2(H5E_DEFAULT, NULL, NULL));
}

/* The dataset stays open between reads. After H5close, the host's own gets the same id. */
static void the_host_may_close_hdf5_between_calls(void **state)
{
    (void)state;
    checked(H5close());
    const hid_t creation = chunked(SHAPE(COUNT));
    checked(H5Pset_nbit(creation));
    make_file("a.h5", SHAPE(COUNT), creation, 0);
    make_file("other.h5", SHAPE(COUNT), checked(H5Pcreate(H5P_DATASET_CREATE)), 5);
    source_t *source = open_source("a.h5", "x");
    check_values(source);
    checked(H5close());

    hid_t own[32];
    const hid_t file = checked(H5Fopen("other.h5", H5F_ACC_RDONLY, H5P_DEFAULT));
    for (int i = 0; i < COUNT_OF(own); i++)
        own[i] = checked(H5Dopen2(file, "x", H5P_DEFAULT));
    check_values(source);
    source_close(&source);
    for (int i = 0; i < COUNT_OF(own); i++)
        checked(H5Dclose(own[i]));
    checked(H5Fclose(file));
}

static void *hold_the_pool(void *is_held)
{
    file_pool_lock();
    atomic_store((atomic_bool *)is_held, true);
    (void)usleep(100000);
    file_pool_unlock();
    return NULL;
}

static void a_fork_does_not_inherit_a_readers_lock(void **state)
{
    (void)state;
    hdf5_lock(); /* as opening any input does */
    hdf5_unlock();
    atomic_bool is_held = false;
    thread_t reader = {0};
    OK(thread_start(&reader, hold_the_pool, &is_held, &diag));
    while (!is_held)
        (void)usleep(1000);
    const pid_t child = fork();
    if (child == 0) {
        file_t *file = NULL;
        (void)alarm(20);
        const status_t opened = file_open("/proc/self/exe", &file, &diag);
        (void)raise(opened == STATUS_OK ? SIGKILL : SIGTERM); /* no sanitizer's report at exit */
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    thread_join(&reader);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

int main(void)
{
    /* An installed plugin would stand in for the filters that these tests expect to be absent. */
    if (setenv("HDF5_PLUGIN_PRELOAD", "::", 1) != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_lent_filter_is_taken_back),
        IN_FOLDER(a_filter_that_hdf5_holds_on_to_cannot_write_and_goes_later),
        IN_FOLDER(the_hosts_filter_stays_and_is_used),
        IN_FOLDER(outputs_name_their_filter_rightly_whatever_the_host_has),
        IN_FOLDER(the_error_handler_and_stack_stay),
        IN_FOLDER(the_host_may_close_hdf5_between_calls),
        IN_FOLDER(a_fork_does_not_inherit_a_readers_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
