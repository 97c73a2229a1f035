/* What a job takes from other files: its inputs and its copies. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "job/notation.h"
#include "job/reader.h"

/* `file` is FILE:/DATASET where both datasets are NULL. Free the members whatever the result. */
static status_t read_location(reader_t *reader, const doc_node_t *file, const doc_node_t *dataset,
                              const char *default_dataset, location_t *location)
{
    status_t status = STATUS_OK;
    char *file_text = NULL, *dataset_text = NULL;
    TRY_OUT(read_text(reader, file, &file_text));
    if (dataset)
        TRY_OUT(read_text(reader, dataset, &dataset_text));
    TRY_OUT(location_parse(file_text, dataset ? dataset_text : default_dataset, "", location,
                           reader->diag));
out:
    free(file_text);
    free(dataset_text);
    return reader_blame(reader, file, status);
}

static status_t add_location(reader_t *reader, job_input_t *input, const doc_node_t *file,
                             const doc_node_t *dataset, bool is_list)
{
    PUSH(input->locations, (job_location_t){.is_list = is_list});
    return read_location(reader, file, dataset, is_list ? "/" : NULL,
                         &input->locations.items[input->locations.count - 1].location);
}

/* A key of `member` that takes one of two words, the first by default. All members of an input's
 * list must agree with the first. */
static status_t read_switch(reader_t *reader, const doc_node_t *member, bool is_first,
                            const char *key, const char *off, const char *on, bool *is_on)
{
    const doc_node_t *node = doc_find(member, key);
    char *text = NULL;
    status_t status = node ? read_text(reader, node, &text) : STATUS_OK;
    const bool chosen = text && strcasecmp(text, on) == 0;
    if (status == STATUS_OK && text && !chosen && strcasecmp(text, off) != 0)
        status = REFUSE_AT(reader, node, "'%s' is %s or %s, not '%s'", key, on, off, text);
    if (status == STATUS_OK && !is_first && chosen != *is_on)
        status = REFUSE_AT(reader, member, "'%s' must be the same for the whole list", key);
    *is_on = chosen;
    free(text);
    return status;
}

static status_t read_field(reader_t *reader, const doc_node_t *member, bool is_first, char **field)
{
    const doc_node_t *node = doc_find(member, "field");
    char *name = NULL;
    status_t status = node && !doc_is_empty(node) ? read_text(reader, node, &name) : STATUS_OK;
    const bool same = name && *field ? strcmp(name, *field) == 0 : name == *field;
    if (status == STATUS_OK && !is_first && !same)
        status = REFUSE_AT(reader, member, "'field' must be the same for the whole list");
    free(*field);
    *field = name;
    return status;
}

static status_t read_default(reader_t *reader, const doc_node_t *member, job_input_t *input)
{
    const doc_node_t *node = doc_find(member, "default");
    if (!node)
        return STATUS_OK;
    char *text = NULL, *end = NULL;
    status_t status = read_text(reader, node, &text);
    if (status == STATUS_OK) {
        input->has_default = true;
        input->default_value = strtod(text, &end);
        input->default_is_none = strcmp(text, "None") == 0;
        if (!input->default_is_none && (end == text || *end))
            status = REFUSE_AT(reader, node, "'default' is a number or None, not '%s'", text);
    }
    free(text);
    return status;
}

/* It is the length of the whole list, so one member is enough to give it. A param may leave it
 * empty, and 1e5 is a number too. */
static status_t read_frames(reader_t *reader, const doc_node_t *member, job_input_t *input)
{
    const doc_node_t *node = doc_find(member, "frames");
    char *text = NULL, *end = NULL;
    status_t status = node && !doc_is_empty(node) ? read_text(reader, node, &text) : STATUS_OK;
    if (status == STATUS_OK && text && *text) {
        const double frames = strtod(text, &end);
        if (*end || !(frames >= 1 && frames <= 0x1p48) || frames != floor(frames))
            status = REFUSE_AT(reader, node, "'frames' is a whole number from 1 to 2^48, not '%s'",
                               text);
        else if (input->frames && input->frames != (int64_t)frames)
            status = REFUSE_AT(reader, member, "'frames' must be the same for the whole list");
        else
            input->frames = (int64_t)frames;
    }
    free(text);
    return status;
}

/* Every dataset of the first file, then of the second, and so on. */
static status_t read_input_mapping(reader_t *reader, job_input_t *input, const doc_node_t *mapping)
{
    TRY(read_section(reader, IN_INPUT, mapping));
    const doc_node_t *files = doc_find(mapping, "file"), *datasets = doc_find(mapping, "dataset");
    const doc_node_t *lists = doc_find(mapping, "files_from");
    if (files && lists)
        return REFUSE_AT(reader, lists, "give 'file' or 'files_from', not both");
    if (lists)
        files = lists;
    if (!files || doc_is_empty(files))
        return REFUSE_AT(reader, files ? files : mapping,
                         "'file' is missing or empty; add file: FILE");
    for (int64_t i = 0; i < member_count(files); i++)
        for (int64_t j = 0; j < (datasets ? member_count(datasets) : 1); j++)
            TRY(add_location(reader, input, member_at(files, i),
                             datasets ? member_at(datasets, j) : NULL, lists != NULL));
    return STATUS_OK;
}

status_t read_input(reader_t *reader, const doc_node_t *key, const doc_node_t *value)
{
    TRY(read_new_name(reader, "input", key));
    job_t *job = reader->job;
    PUSH(job->inputs,
         (job_input_t){.name = mem_string(key->text), .origin = reader_origin(reader, key)});
    job_input_t *input = &job->inputs.items[job->inputs.count - 1];
    for (int64_t i = 0; i < reader->arguments->array_count; i++) {
        if (strcmp(reader->arguments->arrays[i].name, input->name) == 0) {
            input->lent = reader->arguments->arrays[i];
            input->lent.name = input->name;
            return STATUS_OK;
        }
    }
    for (int64_t i = 0; i < member_count(value); i++) {
        const doc_node_t *member = member_at(value, i);
        const bool is_first = i == 0;
        if (member->kind == DOC_MAPPING)
            TRY(read_input_mapping(reader, input, member));
        else
            TRY(add_location(reader, input, member, NULL, false));
        TRY(read_switch(reader, member, is_first, "missing", "error", "fill",
                        &input->fill_missing));
        TRY(read_switch(reader, member, is_first, "stack", "false", "true", &input->stack));
        TRY(read_switch(reader, member, is_first, "coordinates", "check", "ignore",
                        &input->ignore_coordinates));
        TRY(read_field(reader, member, is_first, &input->field));
        TRY(read_default(reader, member, input));
        TRY(read_frames(reader, member, input));
    }
    if (input->locations.count == 0)
        return REFUSE_AT(reader, value, "the list is empty");
    return STATUS_OK;
}

static output_copy_t *last_copy(const reader_t *reader)
{
    return &reader->job->copies.items[reader->job->copies.count - 1];
}

status_t read_copy_from(reader_t *reader, const doc_node_t *value)
{
    location_t *from = &last_copy(reader)->from;
    if (value->kind != DOC_MAPPING)
        return read_location(reader, value, NULL, NULL, from);
    TRY(read_section(reader, IN_COPY_FROM, value));
    return read_location(reader, doc_find(value, "file"), doc_find(value, "dataset"), NULL, from);
}

status_t read_copy_to(reader_t *reader, const doc_node_t *value)
{
    char *text = NULL;
    const status_t status = read_text(reader, value, &text);
    if (status == STATUS_OK)
        last_copy(reader)->to = dataset_path_normalise(text);
    free(text);
    return status;
}

status_t read_copies(reader_t *reader, const doc_node_t *value)
{
    reader_set_subject(reader, "copy", "");
    for (int64_t i = 0; i < member_count(value); i++) {
        const doc_node_t *member = member_at(value, i);
        PUSH(reader->job->copies, (output_copy_t){.origin = reader_origin(reader, member)});
        TRY(member->kind == DOC_MAPPING ? read_section(reader, IN_COPY, member)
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
