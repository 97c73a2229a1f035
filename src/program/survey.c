/* The inputs form a tree: files, the datasets that a glob matches in each (as a master file's
 * links), and the sources of virtual datasets. Each node divides its range of ranks evenly among
 * its children, without communication. A node that is left with at most one rank, or has no
 * children, is read by one rank alone. Shares are thus consecutive, like those of the data. */
#include "program/survey.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "io/conventions/read_ahead.h"
#include "io/hdf5/mapping.h"
#include "io/hdf5/superblock.h"
#include "io/input/formats/table.h"

enum { MOST_DEPTH = 16 }; /* virtual datasets may form a loop */

/* Rank r is the range from r to r + 1. */
typedef struct {
    double begin, width;
} ranks_t;

typedef struct {
    const job_input_t *input;
    int rank, depth;
    int64_t peers; /* how many nodes the input would have at this depth, if all were like this */
} visitor_t;

static ranks_t range_part(ranks_t whole, int64_t part, int64_t parts)
{
    const double width = whole.width / (double)parts;
    return (ranks_t){.begin = whole.begin + width * (double)part, .width = width};
}

static bool owns(int rank, ranks_t range)
{
    return (int)(range.begin + range.width / 2) == rank;
}

static bool takes_part(int rank, ranks_t range)
{
    if (range.width <= 1)
        return owns(rank, range);
    return range.begin < rank + 1 && rank < range.begin + range.width;
}

static void read_whole(visitor_t visitor, const char *file, const char *path)
{
    const job_input_t *input = visitor.input;
    /* The index of a huge input is only sampled. In doubt, it is better to read too much. */
    const source_options_t options = {.shares = ceil_div(visitor.peers, 2),
                                      .missing = MISSING_READS_AS_FILL,
                                      .stack = input->stack,
                                      .field = input->field};
    const location_t location = {.file = (char *)file, .dataset = (char *)path, .literal = true};
    source_t *source = NULL;
    diag_t ignored = {0};
    if (source_open(&location, 1, &options, &source, &ignored) == STATUS_OK &&
        source_index(source, &ignored) == STATUS_OK)
        conventions_read_ahead(source);
    source_close(&source);
}

/* Each is a file's name as a mapping has it, a newline and a path. "." is `parent` itself. */
typedef struct {
    file_t *parent;
    names_t names;
} children_t;

/* Expands one component of a path, from `glob` on. Unlike match_datasets it follows no link. */
static void list_matches(const object_t *root, const char *path, const char *glob,
                         children_t *children)
{
    const int length = (int)strcspn(glob, "/");
    char *above = mem_format("%.*s", (int)(glob - path), path);
    char *pattern = mem_format("%.*s", length, glob);
    SCOPED_OBJECT object_t group = {0};
    names_t members = {0};
    diag_t ignored = {0};
    if (object_open_from(root, above, NULL, &group, &ignored) == STATUS_OK &&
        H5Lexists(group.id, pattern, H5P_DEFAULT) == 0)
        (void)object_members(&group, &members, &ignored);
    for (int64_t i = 0; i < members.count; i++)
        if (fnmatch(pattern, members.items[i], 0) == 0)
            PUSH(children->names, mem_format(".\n%s%s%s", above, members.items[i], glob + length));
    children->parent = file_share(root->file);
    names_free(&members);
    free(pattern);
    free(above);
}

/* Numbered sources can only be found one after the other, so they make no children. */
static void list_sources(const object_t *dataset, children_t *children)
{
    SCOPED const hid_t creation = H5Dget_create_plist(dataset->id);
    size_t count = 0;
    if (H5Pget_layout(creation) != H5D_VIRTUAL || H5Pget_virtual_count(creation, &count) < 0)
        return;
    children->parent = file_share(dataset->file);
    for (size_t index = 0; index < count; index++) {
        SCOPED_MAPPING mapping_t mapping = {0};
        if (mapping_read(creation, index, &mapping, &(diag_t){0}) != STATUS_OK ||
            mapping_is_numbered(&mapping)) {
            names_free(&children->names);
            return;
        }
        char *file = mapping_expand(mapping.file, 0), *path = mapping_expand(mapping.dataset, 0);
        PUSH(children->names, mem_format("%s\n%s", file, path));
        free(path);
        free(file);
    }
}

static void list_children(const char *file, const char *path, bool is_owner, children_t *children)
{
    SCOPED_OBJECT object_t root = {0};
    SCOPED_OBJECT object_t dataset = {0};
    diag_t ignored = {0};
    if (object_open(file, "/", NULL, &root, &ignored) != STATUS_OK)
        return;
    const char *glob = strpbrk(path, "*?[");
    if (glob) {
        while (glob > path && glob[-1] != '/')
            glob--;
        list_matches(&root, path, glob, children);
    } else if (object_open_from(&root, path, NULL, &dataset, &ignored) == STATUS_OK) {
        list_sources(&dataset, children);
        /* For the shape of an unlimited mapping, HDF5 opens the source under a name of its own. */
        SCOPED const hid_t space = is_owner ? H5Dget_space(dataset.id) : H5I_INVALID_HID;
    }
}

static void sort_and_drop_repeats(names_t *names)
{
    names_sort(names, 0);
    int64_t kept = 0;
    for (int64_t i = 0; i < names->count; i++)
        if (kept > 0 && strcmp(names->items[kept - 1], names->items[i]) == 0)
            free(names->items[i]);
        else
            names->items[kept++] = names->items[i];
    names->count = kept;
}

static void visit(visitor_t visitor, const char *file, const char *path, ranks_t range)
{
    children_t children = {0};
    if (range.width > 1 && visitor.depth++ < MOST_DEPTH) {
        hdf5_lock();
        list_children(file, path, owns(visitor.rank, range), &children);
        hdf5_unlock();
    }
    sort_and_drop_repeats(&children.names);
    if (children.names.count == 0 && owns(visitor.rank, range))
        read_whole(visitor, file, path);
    visitor.peers = mul_saturated(visitor.peers, children.names.count);
    for (int64_t i = 0; i < children.names.count; i++) {
        const ranks_t part = range_part(range, i, children.names.count);
        if (!takes_part(visitor.rank, part))
            continue;
        char *name = children.names.items[i], *newline = strchr(name, '\n'), *found = NULL;
        *newline = '\0';
        (void)mapping_locate_name(children.parent, name, &found, &(diag_t){0});
        if (found)
            visit(visitor, found, newline + 1, part);
        free(found);
    }
    names_free(&children.names);
    file_close(&children.parent);
}

/* What one input reads of one file. */
typedef struct {
    const job_input_t *input;
    char *file, *path;
    int64_t peers;              /* the files of the input */
    int64_t place, first_place; /* in the job: its own, and that of its file's first use */
} use_t;

typedef LIST(use_t) uses_t;

static void list_uses(const job_input_t *input, uses_t *uses)
{
    locations_t locations = {0};
    diag_t ignored = {0};
    const int64_t first = uses->count;
    (void)job_list_locations(input, &locations, &ignored);
    for (int64_t i = 0; i < locations.count; i++) {
        const location_t *location = &locations.items[i];
        names_t files = {0};
        if (location->literal)
            PUSH(files, mem_string(location->file));
        else if (!input_format_for(location->file))
            (void)match_files(location->file, &files, &ignored);
        for (int64_t k = 0; k < files.count; k++)
            if (!input_format_for(files.items[k]))
                PUSH(*uses, (use_t){.input = input,
                                    .file = mem_string(files.items[k]),
                                    .path = mem_string(location->dataset),
                                    .place = uses->count});
        names_free(&files);
    }
    for (int64_t i = first; i < uses->count; i++)
        uses->items[i].peers = uses->count - first;
    locations_free(&locations);
}

static int compare_uses(const void *first, const void *second)
{
    const use_t *a = first, *b = second;
    if (a->first_place != b->first_place)
        return a->first_place < b->first_place ? -1 : 1;
    const int order = strcmp(a->file, b->file);
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

/* Puts the uses of each file together, in the order of the first. Returns the number of files. */
static int64_t group_by_file(use_t *uses, int64_t count)
{
    int64_t files = 0;
    qsort(uses, (size_t)count, sizeof *uses, compare_uses);
    for (int64_t i = 0; i < count; i++) {
        const bool is_new = i == 0 || strcmp(uses[i].file, uses[i - 1].file) != 0;
        uses[i].first_place = is_new ? uses[i].place : uses[i - 1].first_place;
        files += is_new;
    }
    qsort(uses, (size_t)count, sizeof *uses, compare_uses);
    return files;
}

static void visit_files(use_t *uses, int64_t count, int rank, int ranks)
{
    const int64_t files = group_by_file(uses, count);
    for (int64_t file = 0, first = 0, end = 0; file < files; file++, first = end) {
        while (end < count && uses[end].first_place == uses[first].first_place)
            end++;
        const ranks_t whole = range_part((ranks_t){.width = ranks}, file, files);
        for (int64_t i = first; i < end; i++) {
            const ranks_t range =
                whole.width > 1 ? range_part(whole, i - first, end - first) : whole;
            const visitor_t visitor = {
                .input = uses[i].input, .rank = rank, .peers = uses[i].peers};
            if (takes_part(rank, range))
                visit(visitor, uses[i].file, uses[i].path, range);
        }
    }
}

void survey_globs(const job_t *job)
{
    diag_sink_t quiet = diag_quiet_sink();
    diag_use_sink(&quiet);
    for (int64_t i = 0; i < job->inputs.count; i++) {
        const job_input_t *input = &job->inputs.items[i];
        for (int64_t k = 0; k < input->locations.count; k++) {
            names_t files = {0};
            if (!input->locations.items[k].is_list)
                (void)match_files(input->locations.items[k].location.file, &files, &(diag_t){0});
            names_free(&files);
        }
    }
    diag_use_sink(quiet.user_data);
}

void survey_share(const job_t *job, int rank, int ranks)
{
    diag_sink_t quiet = diag_quiet_sink();
    diag_use_sink(&quiet);
    uses_t uses = {0};
    for (int64_t i = 0; i < job->inputs.count; i++)
        list_uses(&job->inputs.items[i], &uses);
    driver_begin_keeping();
    if (uses.count > 0)
        visit_files(uses.items, uses.count, rank, ranks);
    driver_end_keeping();
    for (int64_t i = 0; i < uses.count; i++) {
        free(uses.items[i].file);
        free(uses.items[i].path);
    }
    free(uses.items);
    superblock_forget_warnings();
    diag_use_sink(quiet.user_data);
}
