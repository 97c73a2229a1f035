/* Rank 0's side: naming shards, joining them, and removing those that no file needs any more. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/attributes.h"
#include "io/mapping.h"
#include "io/shards.h"

static char mark_name[] = "h5mill_shards";

/* The name does not end in .h5, so that a glob over outputs leaves shards out. */
char *shards_prefix(const output_t *output)
{
    return mem_format("%.*s.shard-%s-", OUTPUT_LONGEST_STEM, path_name(output->path),
                      output->token);
}

char *shards_name(const output_t *output, int64_t dataset, int64_t rank, int64_t file)
{
    char *prefix = shards_prefix(output);
    char *name = mem_format("%s%" PRId64 "-%" PRId64 "-%" PRId64, prefix, dataset, rank, file);
    free(prefix);
    return name;
}

char *shards_path(const output_t *output, shard_id_t shard)
{
    char *name = shards_name(output, shard.dataset, shard.rank, shard.file);
    char *path = path_beside(output->path, name);
    free(name);
    return path;
}

label_t label_stack(int64_t stack)
{
    label_t label;
    (void)snprintf(label.chars, sizeof label.chars, "/data_%" PRId64, stack);
    return label;
}

static int compare_records(const void *first, const void *second)
{
    const shard_record_t *a = first, *b = second;
    const int64_t differences[] = {a->dataset - b->dataset, a->rank - b->rank, a->file - b->file,
                                   a->stack - b->stack, a->row - b->row};
    for (int64_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i] != 0)
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

/* How many records make one mapping: equal boxes of one stack, evenly spaced in the array. Every
 * reader pays for every mapping, so there should be few. */
static int64_t regular_run(const shard_record_t *records, int64_t count, int64_t *stride)
{
    const shard_record_t *first = records;
    *stride = count > 1 ? records[1].start[0] - first->start[0] : 0;
    int64_t run = 1;
    while (run < count && *stride >= first->count[0] && records[run].dataset == first->dataset &&
           records[run].rank == first->rank && records[run].file == first->file &&
           records[run].stack == first->stack && records[run].count[0] == first->count[0] &&
           records[run].start[0] == first->start[0] + run * *stride)
        run++;
    return run;
}

static status_t map_run(const output_t *output, hid_t creation, const shape_t *shape,
                        const shard_record_t *first, int64_t run, int64_t spacing, diag_t *diag)
{
    hsize_t start[MAX_RANK] = {0}, stride[MAX_RANK] = {0}, count[MAX_RANK] = {0};
    hsize_t block[MAX_RANK] = {0};
    library_extents(first->start, shape->rank, start);
    library_extents(first->count, shape->rank, block);
    for (int axis = 0; axis < shape->rank; axis++) {
        count[axis] = axis == 0 ? (hsize_t)run : 1;
        stride[axis] = count[axis] > 1 ? (hsize_t)spacing : 1;
    }
    SCOPED const hid_t target = library_space(shape);
    TRY_H5(H5Sselect_hyperslab(target, H5S_SELECT_SET, start, stride, count, block),
           "cannot select a shard's part");

    const hsize_t stack_start[MAX_RANK] = {(hsize_t)first->row};
    block[0] = stack_start[0] + (hsize_t)(run * first->count[0]);
    SCOPED const hid_t source = H5Screate_simple(shape->rank, block, NULL);
    block[0] -= stack_start[0];
    TRY_H5(H5Sselect_hyperslab(source, H5S_SELECT_SET, stack_start, NULL, block, NULL),
           "cannot select a shard's part");

    char *name = shards_name(output, first->dataset, first->rank, first->file);
    char *pattern = mapping_escape(name);
    const herr_t result =
        H5Pset_virtual(creation, target, pattern, label_stack(first->stack).chars, source);
    free(pattern);
    free(name);
    TRY_H5(result, "cannot map a shard");
    return STATUS_OK;
}

status_t shards_join(const output_t *output, hid_t file, const output_dataset_t *dataset,
                     diag_t *diag)
{
    shard_record_t *records = dataset->shards;
    int64_t elements = 0;
    for (int64_t i = 0; i < dataset->shard_count; i++) {
        shape_t box = {.rank = dataset->shape.rank};
        memcpy(box.extent, records[i].count, sizeof box.extent);
        elements += shape_count(&box);
    }
    if (elements != shape_count(&dataset->shape))
        return FAIL(diag,
                    "internal error: its shards hold %" PRId64 " elements instead of %" PRId64,
                    elements, shape_count(&dataset->shape));
    qsort(records, (size_t)dataset->shard_count, sizeof *records, compare_records);
    SCOPED const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    for (int64_t done = 0, run = 0; done < dataset->shard_count; done += run) {
        int64_t spacing = 0;
        run = regular_run(records + done, dataset->shard_count - done, &spacing);
        TRY(map_run(output, creation, &dataset->shape, records + done, run, spacing, diag));
    }
    SCOPED const hid_t space = library_space(&dataset->shape);
    return index_create_with(file, dataset->path, dataset->dtype, space, creation, diag);
}

status_t shards_mark(const output_t *output, hid_t file, diag_t *diag)
{
    char *prefix = shards_prefix(output);
    const output_attribute_t mark = {mark_name, VALUE_STRING, .count = 1, .strings = &prefix};
    const status_t status = attributes_write(file, &mark, 1, diag);
    free(prefix);
    return status;
}

/* Shards that merely look like this output's may belong to one that was renamed to be kept, and a
 * mark under another name means that the file is a copy: neither kind is ours to remove. */
char *shards_find_replaced(const output_t *output)
{
    const label_t mark = output_read_mark(output->path, mark_name);
    char *own = shards_prefix(output);
    const size_t length = strlen(own);
    const bool ours =
        strlen(mark.chars) == length && strncmp(mark.chars, own, length - OUTPUT_TOKEN_BYTES) == 0;
    free(own);
    return ours ? mem_string(mark.chars) : NULL;
}

void shards_remove(const output_t *output, const char *prefix)
{
    char *path = path_folder(output->path);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
            unlinkat(dirfd(folder), entry->d_name, 0) != 0 && errno != ENOENT)
            diag_warn("cannot remove the shard %s/%s, which is no longer needed", path,
                      entry->d_name);
    if (folder)
        (void)closedir(folder);
    free(path);
}
