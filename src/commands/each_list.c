/* Which items there are. */
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands/each.h"
#include "engine/protect.h"
#include "io/posix/file.h"
#include "io/posix/names.h"

typedef struct {
    char *setting;
    char *value, *output; /* as places; see path_place */
    names_t reads;        /* the files and globs that its job names, likewise */
    bool matched;         /* by a glob, as opposed to named */
    bool left_out;
} item_t;

typedef LIST(item_t) items_t;

status_t each_load(const each_t *each, const char *setting, job_t **job, diag_t *diag)
{
    job_arguments_t arguments = *each->arguments;
    const char **settings = NEW(const char *, arguments.setting_count + 1);
    for (int64_t i = 0; i < arguments.setting_count; i++)
        settings[i] = arguments.settings[i];
    settings[arguments.setting_count++] = setting;
    arguments.settings = settings;
    const status_t status =
        job_parse(each->name, each->contents->chars, each->contents->length, &arguments, job, diag);
    free(settings);
    return status;
}

/* As path_place, but through a symbolic link at the end too. */
static char *resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    return resolved ? resolved : path_place(path);
}

static void list_reads(const job_t *job, names_t *reads)
{
    for (int64_t i = 0; i < job->inputs.count; i++) {
        locations_t locations = {0};
        /* A list that cannot be read fails its own item later, and stops no other. */
        (void)job_list_locations(&job->inputs.items[i], &locations, &(diag_t){0});
        for (int64_t k = 0; k < locations.count; k++)
            PUSH(*reads, resolve(locations.items[k].file));
        locations_free(&locations);
    }
    for (int64_t i = 0; i < job->copies.count; i++)
        PUSH(*reads, resolve(job->copies.items[i].from.file));
    for (int64_t i = 0; i < job->own_files.count; i++)
        PUSH(*reads, resolve(job->own_files.items[i]));
}

static status_t add_item(const each_t *each, const char *value, bool matched, items_t *items,
                         diag_t *diag)
{
    PUSH(*items, (item_t){.setting = mem_format("%.*s=%s", (int)strcspn(each->values, "="),
                                                each->values, value),
                          .value = path_place(value),
                          .matched = matched});
    item_t *item = &items->items[items->count - 1];
    job_t *job = NULL;
    status_t status = each_load(each, item->setting, &job, diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "with --each %s: ", item->setting);
    else if (!job->output)
        status = REFUSE(diag,
                        "%s names no output file; with --each it needs one that differs from item "
                        "to item, such as 'output: ${%.*s.stem}_out.h5'",
                        each->name, (int)strcspn(each->values, "="), each->values);
    if (status == STATUS_OK) {
        item->output = path_place(job->output);
        list_reads(job, &item->reads);
    }
    job_destroy(&job);
    return status;
}

static status_t add_word(const each_t *each, const char *word, items_t *items, diag_t *diag)
{
    if (!*word)
        return REFUSE(diag, "--each %s has an empty value", each->values);
    names_t values = {0};
    status_t status = match_files(word, &values, diag);
    for (int64_t i = 0; i < values.count && status == STATUS_OK; i++)
        status = add_item(each, values.items[i], strcmp(values.items[i], word) != 0, items, diag);
    names_free(&values);
    return status;
}

static status_t find_items(const each_t *each, items_t *items, diag_t *diag)
{
    const char *equals = strchr(each->values, '=');
    if (!equals || equals == each->values)
        return REFUSE(diag, "--each takes NAME=GLOB or NAME=A,B,C, not '%s'", each->values);
    /* A file's name may hold commas. A list may be too long to be any file's name. */
    const bool is_file = access(equals + 1, F_OK) == 0;
    if (!is_file && errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG)
        return FAIL_ERRNO(diag, errno, "cannot examine %s", equals + 1);
    if (is_file)
        return add_word(each, equals + 1, items, diag);
    char *words = mem_string(equals + 1);
    status_t status = STATUS_OK;
    for (char *rest = words; rest && status == STATUS_OK;)
        status = add_word(each, strsep(&rest, ","), items, diag);
    free(words);
    return status;
}

static int compare_outputs(const void *first, const void *second)
{
    const item_t *a = *(item_t *const *)first, *b = *(item_t *const *)second;
    const int order = strcmp(a->output, b->output);
    return order ? order : (a > b) - (a < b);
}

static int compare_with_output(const void *place, const void *item)
{
    return strcmp(place, (*(item_t *const *)item)->output);
}

/* An item that writes the file which `item` names, or the output that it is a shard of; or NULL. */
static const item_t *find_writer(const item_t *item, item_t *const *by_output, int64_t count)
{
    char *place = mem_string(item->value), *shard = strstr(path_name(place), ".shard-");
    item_t *const *found =
        bsearch(place, by_output, (size_t)count, sizeof *by_output, compare_with_output);
    if (!found && shard) {
        *shard = '\0';
        found = bsearch(place, by_output, (size_t)count, sizeof *by_output, compare_with_output);
    }
    free(place);
    return found && *found != item ? *found : NULL;
}

/* Whether the file at `place` is, or once written would be, among those that `read` stands for. */
static bool reads_place(const char *read, const char *place)
{
    /* A name that exists is no glob. If that is unknown, the error is on the side of refusing. */
    bool exists = false;
    if (strcmp(read, place) == 0)
        return true;
    return fnmatch(read, place, FNM_PATHNAME | FNM_PERIOD) == 0 &&
           (path_examine(read, &exists, NULL, &(diag_t){0}) != STATUS_OK || !exists);
}

/* Another item that writes what `item` reads as `read`, or NULL. Only outputs that begin as the
 * glob does can match it, and a binary search finds those. */
static const item_t *find_writer_of_read(const item_t *item, const char *read,
                                         item_t *const *by_output, int64_t count)
{
    const size_t fixed = strcspn(read, "*?[\\");
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (strncmp(by_output[middle]->output, read, fixed) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && strncmp(by_output[low]->output, read, fixed) == 0; low++)
        if (by_output[low] != item && !by_output[low]->left_out &&
            reads_place(read, by_output[low]->output))
            return by_output[low];
    return NULL;
}

/* Each item guards its own files when its turn comes, but by then another may have replaced one. */
static status_t refuse_crossings(item_t *const *by_output, int64_t count, diag_t *diag)
{
    for (int64_t i = 0; i < count; i++) {
        const item_t *item = by_output[i];
        for (int64_t k = 0; !item->left_out && k < item->reads.count; k++) {
            const item_t *writer =
                find_writer_of_read(item, item->reads.items[k], by_output, count);
            if (writer)
                return REFUSE(diag, "the item %s would read %s, which is the output of the item %s",
                              item->setting, writer->output, writer->setting);
        }
    }
    return STATUS_OK;
}

/* This covers the items that will fail, and those of other parts. */
static status_t refuse_item_files(const items_t *items, const char *path, const char *role,
                                  diag_t *diag)
{
    if (!path)
        return STATUS_OK;
    char *place = resolve(path);
    status_t status = STATUS_OK;
    for (const item_t *item = items->items; item < items->items + items->count; item++) {
        if (strcmp(item->output, place) == 0)
            TRY_OUT(REFUSE(diag, "%s is the output of the item %s, so it cannot be the %s", path,
                           item->setting, role));
        for (int64_t k = 0; k < item->reads.count; k++)
            if (reads_place(item->reads.items[k], place))
                TRY_OUT(REFUSE(diag, "%s is read by the item %s, so it cannot be the %s", path,
                               item->setting, role));
    }
out:
    free(place);
    return status;
}

static status_t check_report(const items_t *items, const char *path, const char *role,
                             bool overwrite, diag_t *diag)
{
    TRY(refuse_item_files(items, path, role, diag));
    return path ? protect_check_report(path, role, overwrite, diag) : STATUS_OK;
}

static status_t sift(items_t *items, diag_t *diag)
{
    item_t **by_output = NEW(item_t *, items->count);
    for (int64_t i = 0; i < items->count; i++)
        by_output[i] = &items->items[i];
    qsort(by_output, (size_t)items->count, sizeof *by_output, compare_outputs);
    status_t status = STATUS_OK;
    const item_t *last = NULL;
    for (int64_t i = 0; i < items->count && status == STATUS_OK; i++) {
        item_t *item = by_output[i];
        const item_t *writer = find_writer(item, by_output, items->count);
        item->left_out = writer && item->matched;
        if (item->left_out)
            continue;
        if (writer)
            status = REFUSE(diag, "the item %s is the output of the item %s", item->setting,
                            writer->setting);
        else if (last && strcmp(last->output, item->output) == 0)
            status = REFUSE(diag, "the items %s and %s have the same output, %s", last->setting,
                            item->setting, item->output);
        last = item;
    }
    if (status == STATUS_OK)
        status = refuse_crossings(by_output, items->count, diag);
    free(by_output);
    return status;
}

static status_t parse_part(const char *text, int64_t *part, int64_t *parts, diag_t *diag)
{
    char *slash = NULL, *end = NULL;
    errno = 0;
    *part = strtoll(text, &slash, 10);
    *parts = slash > text && *slash == '/' ? strtoll(slash + 1, &end, 10) : 0;
    if (errno || !end || *end || *part < 0 || *part >= *parts)
        return REFUSE(diag, "--each-part takes I/N with I from 0 to N - 1, not '%s'", text);
    return STATUS_OK;
}

/* Parts take turns, so that files which join the end of the list move no other to another part. */
status_t each_list(const each_t *each, const run_options_t *options, text_t *settings, diag_t *diag)
{
    items_t items = {0};
    int64_t part = 0, parts = 1;
    status_t status = STATUS_OK;
    if (each->part)
        TRY(parse_part(each->part, &part, &parts, diag));
    TRY_OUT(find_items(each, &items, diag));
    TRY_OUT(sift(&items, diag));
    TRY_OUT(check_report(&items, options->report, "report", options->overwrite, diag));
    TRY_OUT(check_report(&items, options->trace, "trace", options->overwrite, diag));
    TRY_OUT(refuse_item_files(&items, options->snapshot, "snapshot", diag));
    for (int64_t i = 0, turn = 0; i < items.count; i++)
        if (!items.items[i].left_out && turn++ % parts == part)
            text_add(settings, "%s%c", items.items[i].setting, '\0');
out:
    for (int64_t i = 0; i < items.count; i++) {
        free(items.items[i].setting);
        free(items.items[i].value);
        free(items.items[i].output);
        names_free(&items.items[i].reads);
    }
    free(items.items);
    return status;
}
