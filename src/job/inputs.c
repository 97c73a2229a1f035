/* What a job takes from other files: its inputs and its copies. */
#include <stdlib.h>
#include <string.h>

#include "job/reader.h"
#include "job/words.h"

/* `file` is FILE:/DATASET where `dataset` is NULL. Free the members whatever the result. */
static status_t read_location(reader_t *reader, const node_t *file, const node_t *dataset,
                              location_t *location)
{
    status_t status = STATUS_OK;
    char *file_text = NULL, *dataset_text = NULL;
    TRY_OUT(read_text(reader, file, &file_text));
    if (dataset)
        TRY_OUT(read_text(reader, dataset, &dataset_text));
    TRY_OUT(location_parse(file_text, dataset_text, "", location, reader->diag));
out:
    free(file_text);
    free(dataset_text);
    return reader_blame(reader, file, status);
}

static status_t add_location(reader_t *reader, job_input_t *input, const node_t *file,
                             const node_t *dataset)
{
    PUSH(input->locations, (location_t){0});
    return read_location(reader, file, dataset,
                         &input->locations.items[input->locations.count - 1]);
}

static status_t read_missing(reader_t *reader, const node_t *node, bool *fill)
{
    char *text = NULL;
    status_t status = read_text(reader, node, &text);
    *fill = status == STATUS_OK && strcmp(text, "fill") == 0;
    if (status == STATUS_OK && !*fill && strcmp(text, "error") != 0)
        status = REFUSE_AT(reader, node, "'missing' is fill or error, not '%s'", text);
    free(text);
    return status;
}

/* Every dataset of the first file, then of the second, and so on. */
static status_t read_input_mapping(reader_t *reader, job_input_t *input, const node_t *mapping,
                                   bool *fill)
{
    TRY(read_section(reader, IN_INPUT, mapping));
    const node_t *files = node_find(mapping, "file"), *datasets = node_find(mapping, "dataset");
    const node_t *missing = node_find(mapping, "missing");
    if (missing)
        TRY(read_missing(reader, missing, fill));
    for (int64_t i = 0; i < member_count(files); i++)
        for (int64_t j = 0; j < (datasets ? member_count(datasets) : 1); j++)
            TRY(add_location(reader, input, member_at(files, i),
                             datasets ? member_at(datasets, j) : NULL));
    return STATUS_OK;
}

status_t read_input(reader_t *reader, const node_t *key, const node_t *value)
{
    TRY(read_new_name(reader, "input", key));
    job_t *job = reader->job;
    PUSH(job->inputs,
         (job_input_t){.name = mem_string(key->text), .origin = reader_origin(reader, key)});
    job_input_t *input = &job->inputs.items[job->inputs.count - 1];
    for (int64_t i = 0; i < member_count(value); i++) {
        const node_t *member = member_at(value, i);
        bool fill = false;
        if (member->kind == NODE_MAPPING)
            TRY(read_input_mapping(reader, input, member, &fill));
        else
            TRY(add_location(reader, input, member, NULL));
        if (i > 0 && fill != input->fill_missing)
            return REFUSE_AT(reader, member, "'missing' must be the same for the whole list");
        input->fill_missing = fill;
    }
    if (input->locations.count == 0)
        return REFUSE_AT(reader, value, "the list is empty");
    return STATUS_OK;
}

static output_copy_t *last_copy(const reader_t *reader)
{
    return &reader->job->copies.items[reader->job->copies.count - 1];
}

status_t read_copy_from(reader_t *reader, const node_t *value)
{
    location_t *from = &last_copy(reader)->from;
    if (value->kind != NODE_MAPPING)
        return read_location(reader, value, NULL, from);
    TRY(read_section(reader, IN_INPUT, value));
    if (node_find(value, "missing"))
        return REFUSE_AT(reader, value, "'missing' is for inputs only");
    return read_location(reader, node_find(value, "file"), node_find(value, "dataset"), from);
}

status_t read_copy_to(reader_t *reader, const node_t *value)
{
    char *text = NULL;
    const status_t status = read_text(reader, value, &text);
    if (status == STATUS_OK)
        last_copy(reader)->to = dataset_path_normalise(text);
    free(text);
    return status;
}

status_t read_copies(reader_t *reader, const node_t *value)
{
    reader_set_subject(reader, "copy", "");
    for (int64_t i = 0; i < member_count(value); i++) {
        const node_t *member = member_at(value, i);
        PUSH(reader->job->copies, (output_copy_t){.origin = reader_origin(reader, member)});
        TRY(member->kind == NODE_MAPPING ? read_section(reader, IN_COPY, member)
                                         : read_copy_from(reader, member));
        output_copy_t *copy = last_copy(reader);
        if (!copy->to)
            copy->to = mem_string(copy->from.dataset);
        if (strcmp(copy->to, "/") == 0)
            return REFUSE_AT(reader, member,
                             "a copy cannot replace the root group; name a group with 'to'");
    }
    return STATUS_OK;
}
