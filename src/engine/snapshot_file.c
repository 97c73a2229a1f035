/* A snapshot as an HDF5 file. It is an output like any other, but for the lock and the journal: a
 * rename replaces the last one, and whoever has that open goes on reading it. */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/box.h"
#include "engine/snapshot_parts.h"
#include "io/output/hdf5/format.h"
#include "ring/host_io.h"

/* The root attribute by which a later run knows the file. */
static char mark_name[] = "h5mill_snapshot";

status_t snapshot_check_path(const char *path, bool overwrite, diag_t *diag)
{
    if (output_check(path, true, diag) != STATUS_OK) {
        diag_prefix(diag, "for the snapshot, ");
        return diag->status = STATUS_USAGE;
    }
    struct stat found;
    if (overwrite || stat(path, &found) != 0 || found.st_size == 0 ||
        *hdf5_format.read_attribute(path, mark_name).chars)
        return STATUS_OK;
    return REFUSE(diag,
                  "%s exists and is no snapshot of h5mill's; choose another name, or give "
                  "--overwrite",
                  path);
}

static status_t write_array(output_t *output, journal_t *journal, const output_dataset_t *dataset,
                            const void *data, diag_t *diag)
{
    const array_request_t request = {
        .array = journal_add(journal, dataset->path, dataset->dtype, &dataset->shape),
        .is_new = true,
        .threads = 1,
        .dataset = dataset,
        .tile = dataset->shape};
    array_writer_t *writer = NULL;
    const box_t box = box_whole(&dataset->shape);
    status_t status = output->format->open_array(output, journal, &request, &writer, diag);
    if (status == STATUS_OK)
        status = write_box(writer, &box, data, diag);
    return array_writer_close(&writer, diag) == STATUS_OK ? status : diag->status;
}

static status_t commit(output_t *output, const journal_t *journal, const capture_t *capture,
                       const snapshot_t *snapshot, const output_dataset_t *datasets, diag_t *diag)
{
    char *version = H5MILL_VERSION, *result = capture->program->job->output;
    int64_t done = snapshot->frames_done, all = capture->frames->shape.extent[0];
    const output_attribute_t attributes[] = {
        {.name = "frames_done", .kind = VALUE_INTEGER, .count = 1, .integers = &done},
        {.name = "frames", .kind = VALUE_INTEGER, .count = 1, .integers = &all},
        {.name = mark_name, .kind = VALUE_STRING, .count = 1, .strings = &version},
        {.name = "output", .kind = VALUE_STRING, .count = 1, .strings = &result}};
    const output_index_t index = {.datasets = datasets,
                                  .dataset_count = snapshot->count,
                                  .attributes = attributes,
                                  .attribute_count = COUNT_OF(attributes) - (result ? 0 : 1)};
    return output_commit(output, journal, &index, diag);
}

status_t snapshot_write(const char *path, const capture_t *capture, const snapshot_t *snapshot,
                        diag_t *diag)
{
    const output_settings_t settings = {.overwrite = true, .peers = {.ranks = 1, .one_host = true}};
    output_t *output = output_new(&hdf5_format, path, &settings);
    output_dataset_t *datasets = NEW(output_dataset_t, snapshot->count);
    journal_t journal = {.data_end = OUTPUT_DATA_START};
    status_t status = STATUS_OK;
    TRY_OUT(output_create(output, &(output_join_info_t){0}, diag));
    for (int64_t i = 0; i < snapshot->count; i++) {
        const struct snapshot_array *array = &snapshot->arrays[i];
        const job_dataset_t *wanted = &capture->program->job->datasets.items[array->index];
        datasets[i] = (output_dataset_t){.path = array->path,
                                         .dtype = array->dtype,
                                         .shape = array->shape,
                                         .attributes = wanted->attributes.items,
                                         .attribute_count = wanted->attributes.count};
        if (array->data)
            TRY_OUT(write_array(output, &journal, &datasets[i], array->data, diag));
    }
    status = commit(output, &journal, capture, snapshot, datasets, diag);
out:
    output_close(&output);
    journal_free(&journal);
    free(datasets);
    return status;
}
