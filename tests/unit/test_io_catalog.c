/* What one rank takes from another's catalog, and the checks on a file that it opens later. */
#include <sys/stat.h>

#include "io/posix/catalog_message.h"
#include "seeded.h"
#include "test_io_support.h"

static void excerpts_hold_just_the_bytes_added(void **state)
{
    (void)state;
    enum { SIZE = 2000, LONGEST = 60 };
    char whole[SIZE], got[LONGEST];
    bool added[SIZE] = {false};
    for (int i = 0; i < SIZE; i++)
        whole[i] = (char)(draw(2) ? draw(256) : 0);
    excerpts_t excerpts = {0};
    int64_t room = INT64_MAX;
    for (int turn = 0; turn < 3000; turn++) {
        const int64_t bytes = 1 + draw(LONGEST), at = draw(SIZE - LONGEST);
        if (turn % 20 == 0) {
            const excerpt_t piece = {
                .address = at, .bytes = bytes, .kept = bytes, .data = whole + at};
            excerpts_add(&excerpts, piece, &room);
            memset(added + at, true, (size_t)bytes);
        }
        const bool has_all = !memchr(added + at, false, (size_t)bytes);
        assert_int_equal(excerpts_read(&excerpts, got, bytes, at), has_all);
        if (has_all)
            assert_memory_equal(got, whole + at, (size_t)bytes);
    }
    excerpts_free(&excerpts);
    excerpts_add(&excerpts, (excerpt_t){.bytes = 4, .kept = 4, .data = "full"}, &(int64_t){3});
    assert_false(excerpts_read(&excerpts, got, 4, 0));
}

static void save(const char *path, const char *text)
{
    assert_int_equal(
        text_save(&(text_t){.chars = (char *)text, .length = (int64_t)strlen(text)}, path), 0);
}

/* From a rank on node 0 that has read the first four bytes of the files a and b. */
static catalog_message_t survey(void)
{
    catalog_t *catalog = catalog_create(1000);
    catalog_use(catalog);
    for (char name[] = "a"; *name <= 'b'; ++*name) {
        file_t *file = NULL;
        save(name, "headdata");
        OK(file_open(name, &file, &diag));
        OK(file_read(file, (char[4]){0}, 4, 0, &diag));
        file_close(&file);
    }
    catalog_use(NULL);
    const catalog_message_t message = catalog_pack(catalog, 0, false);
    catalog_destroy(&catalog);
    return message;
}

static catalog_t *receive(catalog_message_t message, int node)
{
    catalog_t *catalog = catalog_create(1000);
    catalog->records = false;
    catalog_merge(catalog, node, message.items, message.count, true);
    return catalog;
}

static int64_t count_taken(catalog_message_t message, int node)
{
    catalog_t *catalog = receive(message, node);
    const int64_t count = catalog->entries.count;
    catalog_destroy(&catalog);
    return count;
}

static void only_a_rank_that_sees_the_same_files_takes_them(void **state)
{
    (void)state;
    const catalog_message_t message = survey();
    assert_int_equal(count_taken(message, 0), 2);

    const int folder = open(".", O_RDONLY | O_CLOEXEC);
    assert_int_equal(mkdir("other", 0700) | link("a", "other/a") | chdir("other"), 0);
    assert_int_equal(count_taken(message, 0), 0);
    assert_int_equal(fchdir(folder) | close(folder), 0);

    save("copy", "headdata");
    assert_int_equal(rename("copy", "a"), 0);
    assert_int_equal(count_taken(message, 0), 0);
    free(message.items);
}

static void another_host_takes_only_files_that_a_server_numbers(void **state)
{
    (void)state;
    save("a", "data");
    file_identity_t identity;
    OK(path_examine("a", &(bool){false}, &identity, &diag));
    for (file_system_t system = SYSTEM_UNKNOWN; system <= SYSTEM_OTHER_LOCAL; system++) {
        catalog_t *catalog = catalog_create(1000);
        catalog_enter(catalog, "a", ENTRY_FILE)->file = file_adopt("a", identity, system, false);
        const catalog_message_t message = catalog_pack(catalog, 0, false);
        assert_int_equal(count_taken(message, 0), 1);
        assert_int_equal(count_taken(message, 1),
                         system == SYSTEM_NETWORK || system == SYSTEM_PARALLEL);
        free(message.items);
        catalog_destroy(&catalog);
    }
}

static void a_file_is_checked_when_it_is_first_opened(void **state)
{
    (void)state;
    const catalog_message_t message = survey();
    catalog_t *catalog = receive(message, 0);
    free(message.items);
    save("a", "more than before");
    save("copy", "headdata");
    assert_int_equal(rename("copy", "b"), 0);

    const char *const complaints[] = {"a has changed", "b was replaced"};
    catalog_use(catalog);
    for (char name[] = "a"; *name <= 'b'; ++*name) {
        file_t *file = NULL;
        char got[4];
        OK(file_open(name, &file, &diag));
        OK(file_read(file, got, 4, 0, &diag));
        assert_memory_equal(got, "head", 4);
        assert_status(file_read(file, got, 4, 4, &diag), STATUS_FAILED, complaints[*name - 'a']);
        file_close(&file);
    }
    catalog_use(NULL);
    catalog_destroy(&catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(excerpts_hold_just_the_bytes_added),
        IN_FOLDER(only_a_rank_that_sees_the_same_files_takes_them),
        IN_FOLDER(another_host_takes_only_files_that_a_server_numbers),
        IN_FOLDER(a_file_is_checked_when_it_is_first_opened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
