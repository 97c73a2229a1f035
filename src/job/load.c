#include "job/load.h"
#include "io/input/formats/table.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job/notation.h"
#include "job/reader.h"

/* Stops one step past the limit, which document_parse then reports. */
static int read_bounded(int descriptor, text_t *contents)
{
    enum { STEP = 65536 };
    while (contents->length <= DOCUMENT_MAX_BYTES) {
        contents->chars =
            mem_grow(contents->chars, &contents->capacity, contents->length + STEP + 1, 1);
        const ssize_t got = read(descriptor, contents->chars + contents->length, STEP);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return errno;
        contents->length += max64(got, 0);
    }
    return 0;
}

static int read_file(const char *path, text_t *contents)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    const int descriptor = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    const int error = descriptor < 0 ? errno : read_bounded(descriptor, contents);
    if (descriptor >= 0 && !is_stdin)
        (void)close(descriptor);
    return error;
}

status_t job_read_file(const char *path, text_t *contents, diag_t *diag)
{
    const int error = read_file(path, contents);
    if (error)
        return REFUSE(diag, "cannot read the job file %s: %s", path, strerror(error));
    return STATUS_OK;
}

/* One name a line. Blank lines, spaces around a name, a byte-order mark and CRLF do not count. */
static status_t split_list(text_t *list, const location_t *named, locations_t *locations,
                           diag_t *diag)
{
    if (list->length > DOCUMENT_MAX_BYTES)
        return FAIL(diag, "the list %s exceeds %d MiB", named->file, DOCUMENT_MAX_BYTES >> 20);
    if (!list->chars || memchr(list->chars, '\0', (size_t)list->length))
        return FAIL(diag, "the list %s is not UTF-8 text with one name a line", named->file);
    const int64_t before = locations->count;
    char *lines = list->chars + (strncmp(list->chars, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    for (char *line; (line = strsep(&lines, "\r\n"));) {
        line += strspn(line, " \t");
        for (size_t end = strlen(line); end > 0 && strchr(" \t", line[end - 1]); end--)
            line[end - 1] = '\0';
        if (!*line)
            continue;
        PUSH(*locations, (location_t){.dataset = mem_string(named->dataset), .literal = true});
        TRY(file_path_resolve(line, &locations->items[locations->count - 1].file, diag));
    }
    return locations->count > before ? STATUS_OK
                                     : FAIL(diag, "the list %s names no file", named->file);
}

status_t job_list_locations(const job_input_t *input, locations_t *locations, diag_t *diag)
{
    for (int64_t i = 0; i < input->locations.count; i++) {
        const location_t *named = &input->locations.items[i].location;
        if (!input->locations.items[i].is_list) {
            PUSH(*locations, (location_t){.file = mem_string(named->file),
                                          .dataset = mem_string(named->dataset)});
            continue;
        }
        text_t list = {0};
        const int error = read_file(named->file, &list);
        status_t status = STATUS_FAILED;
        if (error)
            diag_record_errno(diag, error, "cannot read the list %s", named->file);
        else
            status = split_list(&list, named, locations, diag);
        free(list.chars);
        TRY(status);
    }
    return STATUS_OK;
}

static void note_own_file(job_t *job, const char *path)
{
    if (path && strcmp(path, "-") != 0)
        PUSH(job->own_files, mem_string(path));
}

static void note_own_files(job_t *job, const char *job_file)
{
    note_own_file(job, job_file);
    for (int64_t i = 0; i < job->kernels.count; i++) {
        note_own_file(job, job->kernels.items[i].cuda);
        note_own_file(job, job->kernels.items[i].cpu);
    }
    for (int64_t i = 0; i < job->inputs.count; i++) {
        const job_input_t *input = &job->inputs.items[i];
        for (int64_t k = 0; k < input->locations.count; k++)
            if (input->locations.items[k].is_list)
                note_own_file(job, input->locations.items[k].location.file);
    }
}

static status_t check_lent_arrays(const char *file, const doc_node_t *root,
                                  const job_arguments_t *arguments, diag_t *diag)
{
    const doc_node_t *inputs = doc_find(root, "inputs");
    for (int64_t i = 0; i < arguments->array_count; i++) {
        const char *name = arguments->arrays[i].name;
        if (!inputs || inputs->kind != DOC_MAPPING || !doc_find(inputs, name))
            return REFUSE(diag, "an array is lent as '%s', but %s has no such input", name, file);
    }
    return STATUS_OK;
}

/* `file` is NULL for eval. */
static status_t read_job(const char *file, const doc_node_t *root, const job_arguments_t *arguments,
                         job_t **job, diag_t *diag)
{
    status_t status = STATUS_OK;
    reader_t reader = {.file = file, .arguments = arguments, .job = NEW(job_t, 1), .diag = diag};
    if (root->kind != DOC_MAPPING)
        TRY_OUT(REFUSE_AT(&reader, root,
                          "a job file is a YAML mapping with keys such as 'inputs:', 'output:' and "
                          "'datasets:'"));
    TRY_OUT(check_lent_arrays(file, root, arguments, diag));
    TRY_OUT(read_section(&reader, IN_JOB, root));
    TRY_OUT(check_lets(reader.job, diag));
    note_own_files(reader.job, file);
    if (file && arguments->output) {
        free(reader.job->output);
        reader.job->output = NULL;
        TRY_OUT(file_path_resolve(arguments->output, &reader.job->output, diag));
    }
    /* A shell completes the name of a folder with a slash. */
    if (reader.job->output && fnmatch("*.zarr/", reader.job->output, FNM_CASEFOLD) == 0)
        reader.job->output[strlen(reader.job->output) - 1] = '\0';
out:
    if (reader.blamed) {
        char *origin = reader_origin(&reader, reader.blamed);
        diag_prefix(diag, "%s%s", origin, *origin ? ": " : "");
        free(origin);
    }
    if (status != STATUS_OK)
        job_destroy(&reader.job);
    *job = reader.job;
    return status;
}

status_t job_parse(const char *name, const char *bytes, int64_t length,
                   const job_arguments_t *arguments, job_t **job, diag_t *diag)
{
    *job = NULL;
    if (length >= 4 && memcmp(bytes, "\211HDF", 4) == 0)
        return REFUSE(diag, "%s is an HDF5 file, not a job file; a job names it under 'inputs'",
                      name);
    document_t document = {0};
    status_t status = document_parse(name, bytes, length, &document, diag);
    if (status == STATUS_OK)
        status = read_job(name, document.root, arguments, job, diag);
    document_free(&document);
    return status;
}

static doc_node_t *scalar(document_t *document, const char *text)
{
    return document_scalar(document, text, strlen(text));
}

static doc_node_t *add_mapping(document_t *document, doc_node_t *parent, const char *key)
{
    doc_node_t *mapping = document_collection(document, DOC_MAPPING);
    doc_add(parent, scalar(document, key), mapping);
    return mapping;
}

static void add_text(document_t *document, doc_node_t *parent, const char *key, const char *text)
{
    if (text)
        doc_add(parent, scalar(document, key), scalar(document, text));
}

static void add_settings(document_t *document, doc_node_t *root, const job_arguments_t *arguments)
{
    doc_node_t *params = add_mapping(document, root, "params");
    doc_node_t *inputs = add_mapping(document, root, "inputs");
    for (int64_t i = 0; i < arguments->setting_count; i++) {
        const char *setting = arguments->settings[i], *equals = strchr(setting, '=');
        job_param_t param = {0};
        param_classify(equals + 1, &param);
        const bool is_text = arguments->are_texts && arguments->are_texts[i];
        doc_add(param.kind == PARAM_TEXT && !is_text ? inputs : params,
                document_scalar(document, setting, (size_t)(equals - setting)),
                scalar(document, equals + 1));
    }
    for (int64_t i = 0; i < arguments->array_count; i++)
        add_text(document, inputs, arguments->arrays[i].name, "");
}

/* The words become the document that a job file would be, so that the same rules hold for both. */
status_t job_from_expression(const char *expression, const job_arguments_t *arguments, job_t **job,
                             diag_t *diag)
{
    *job = NULL;
    const char *output = arguments->output;
    const char *colon = output ? location_colon(output) : NULL;
    if (output && !colon && !input_format_for(output))
        return REFUSE(diag, "-o takes FILE:/DATASET here, as in -o %s:/data", output);

    document_t document = {0};
    doc_node_t *root = document_collection(&document, DOC_MAPPING);
    if (output)
        doc_add(
            root, scalar(&document, "output"),
            document_scalar(&document, output, colon ? (size_t)(colon - output) : strlen(output)));
    doc_node_t *dataset = add_mapping(&document, add_mapping(&document, root, "datasets"),
                                      colon ? colon + 1 : "/result");
    add_text(&document, dataset, "expr", expression);
    add_text(&document, dataset, "compression", arguments->compression);
    add_text(&document, dataset, "chunks", arguments->chunks);
    add_text(&document, dataset, "like", arguments->like);
    add_settings(&document, root, arguments);
    const status_t status = read_job(NULL, root, arguments, job, diag);
    document_free(&document);
    return status;
}
