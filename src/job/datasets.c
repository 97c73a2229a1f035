/* What a job writes: the output file, its datasets and their attributes. */
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "job/reader.h"
#include "job/words.h"

status_t read_output(reader_t *reader, const node_t *value)
{
    reader_set_subject(reader, "output", "");
    return read_file_path(reader, value, &reader->job->output);
}

static job_dataset_t *last_dataset(const reader_t *reader)
{
    return &reader->job->datasets.items[reader->job->datasets.count - 1];
}

static status_t check_path(reader_t *reader, const node_t *key, const char *path)
{
    const size_t length = strlen(path);
    if (strcmp(path, "/") == 0)
        return REFUSE_AT(reader, key, "a dataset needs a name, as in /data");
    if (strstr(path, "/../") || (length >= 3 && strcmp(path + length - 3, "/..") == 0))
        return REFUSE_AT(reader, key, "a path in an HDF5 file cannot go up with '..'");
    for (int64_t i = 0; i + 1 < reader->job->datasets.count; i++) {
        const char *other = reader->job->datasets.items[i].path;
        size_t same = 0;
        while (path[same] && path[same] == other[same])
            same++;
        if (!path[same] && !other[same])
            return REFUSE_AT(reader, key, "%s is written twice", path);
        if ((!path[same] && other[same] == '/') || (!other[same] && path[same] == '/'))
            return REFUSE_AT(reader, key, "%s cannot be both a dataset and the group of %s",
                             path[same] ? other : path, path[same] ? path : other);
    }
    return STATUS_OK;
}

status_t read_dataset(reader_t *reader, const node_t *key, const node_t *value)
{
    reader_set_subject(reader, "dataset", key->text);
    char *text = NULL;
    const status_t status = read_text(reader, key, &text);
    if (status == STATUS_OK)
        PUSH(reader->job->datasets, (job_dataset_t){.path = dataset_path_normalise(text)});
    free(text);
    TRY(status);
    const char *path = last_dataset(reader)->path;
    reader_set_subject(reader, "dataset", path);
    TRY(check_path(reader, key, path));
    return value->kind == NODE_MAPPING ? read_section(reader, IN_DATASET, value)
                                       : read_dataset_expression(reader, value);
}

status_t read_dataset_expression(reader_t *reader, const node_t *value)
{
    return read_expression(reader, value, &last_dataset(reader)->expression);
}

status_t read_compression(reader_t *reader, const node_t *value)
{
    if (value->line == 0)
        reader_set_subject(reader, "--compression", "");
    char *text = NULL;
    status_t status = read_text(reader, value, &text);
    if (status == STATUS_OK)
        status = compression_parse(text, &last_dataset(reader)->storage, reader->diag);
    free(text);
    return reader_blame(reader, value, status);
}

status_t read_chunks(reader_t *reader, const node_t *value)
{
    if (value->line == 0)
        reader_set_subject(reader, "--chunks", "");
    const status_t status = read_extents(reader, value, &last_dataset(reader)->storage.chunks);
    if (status != STATUS_OK && value->line > 0)
        diag_prefix(reader->diag, "chunks: ");
    return status;
}

status_t read_like(reader_t *reader, const node_t *value)
{
    job_dataset_t *dataset = last_dataset(reader);
    TRY(read_text(reader, value, &dataset->like));
    suggestion_t suggestion = {.word = dataset->like};
    for (int64_t i = 0; i < reader->job->inputs.count; i++)
        if (strcmp(reader->job->inputs.items[i].name, dataset->like) == 0)
            return STATUS_OK;
    for (int64_t i = 0; i < reader->job->inputs.count; i++)
        suggestion_offer(&suggestion, reader->job->inputs.items[i].name);
    return REFUSE_AT(reader, value, "'like' takes the name of an input, and '%s' is none%s",
                     dataset->like, suggestion_label(&suggestion).chars);
}

/* Stores one element in all three of the attribute's arrays, and gives its own kind. */
static status_t read_element(reader_t *reader, const node_t *node, output_attribute_t *attribute,
                             int64_t index, value_kind_t *kind)
{
    if (node->kind != NODE_SCALAR || node_is_empty(node))
        return REFUSE_AT(reader, node,
                         "attribute '%s' must be a number, text, true, false or a list of those",
                         attribute->name);
    char **text = &attribute->strings[index];
    TRY(reader_blame(reader, node,
                     params_expand(reader->job, node->text, true, text, reader->diag)));
    TRY(reader_spend(reader, node, *text));
    job_param_t value = {.kind = PARAM_TEXT};
    if (node->plain)
        param_classify(*text, &value);
    *kind = value.kind == PARAM_INTEGER ? VALUE_INTEGER
            : value.kind == PARAM_REAL  ? VALUE_REAL
            : value.kind == PARAM_BOOL  ? VALUE_BOOL
                                        : VALUE_STRING;
    if (*kind == VALUE_INTEGER && value.integer - value.negative > INT64_MAX)
        return REFUSE_AT(reader, node, "attribute '%s': %s does not fit in an int64",
                         attribute->name, *text);
    attribute->integers[index] = (int64_t)(value.negative ? 0 - value.integer : value.integer);
    attribute->reals[index] = *kind == VALUE_REAL ? value.real : (double)attribute->integers[index];
    return STATUS_OK;
}

/* The kind of an array that holds both, as in NumPy. */
static value_kind_t common_kind(value_kind_t a, value_kind_t b)
{
    if (a == VALUE_STRING || b == VALUE_STRING)
        return VALUE_STRING;
    if (a == VALUE_REAL || b == VALUE_REAL)
        return VALUE_REAL;
    return a == b ? a : VALUE_INTEGER;
}

status_t read_attribute(reader_t *reader, const node_t *key, const node_t *value)
{
    const int64_t count = member_count(value);
    if (!*key->text)
        return REFUSE_AT(reader, key, "an attribute needs a name");
    if (count == 0)
        return REFUSE_AT(reader, value, "attribute '%s' is an empty list", key->text);
    job_dataset_t *dataset = last_dataset(reader);
    PUSH(dataset->attributes, (output_attribute_t){.name = mem_string(key->text),
                                                   .is_array = value->kind == NODE_LIST,
                                                   .count = count,
                                                   .strings = NEW(char *, count),
                                                   .integers = NEW(int64_t, count),
                                                   .reals = NEW(double, count)});
    output_attribute_t *attribute = &dataset->attributes.items[dataset->attributes.count - 1];
    for (int64_t i = 0; i < count; i++) {
        value_kind_t kind = VALUE_STRING;
        TRY(read_element(reader, member_at(value, i), attribute, i, &kind));
        attribute->kind = i == 0 ? kind : common_kind(attribute->kind, kind);
    }
    return STATUS_OK;
}
