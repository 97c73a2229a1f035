/* The job's params, lets, requirements and kernels. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "job/notation.h"
#include "job/reader.h"

status_t check_settings(reader_t *reader, const doc_node_t *params)
{
    /* read_section has the better message for params that are no mapping. */
    if (params && params->kind != DOC_MAPPING && !doc_is_empty(params))
        return STATUS_OK;
    for (int64_t i = 0; i < reader->arguments->setting_count; i++) {
        const char *setting = reader->arguments->settings[i];
        char *name = mem_format("%.*s", (int)strcspn(setting, "="), setting);
        suggestion_t suggestion = {.word = name};
        status_t status = STATUS_OK;
        if (!params || !doc_find(params, name)) {
            for (int64_t j = 0; params && j < params->entries.count; j++)
                suggestion_offer(&suggestion, params->entries.items[j].key->text);
            status = REFUSE(reader->diag, "--set %s: %s has no param '%s'%s", setting, reader->file,
                            name, suggestion_format(&suggestion).chars);
        }
        free(name);
        TRY(status);
    }
    return STATUS_OK;
}

/* The last one wins, so that a script can override its own defaults. */
static const char *find_setting(const job_arguments_t *arguments, const char *name, bool *is_text)
{
    const size_t length = strlen(name);
    for (int64_t i = arguments->setting_count - 1; i >= 0; i--) {
        const char *setting = arguments->settings[i];
        if (strncmp(setting, name, length) == 0 && setting[length] == '=') {
            *is_text = arguments->are_texts && arguments->are_texts[i];
            return setting + length + 1;
        }
    }
    return NULL;
}

status_t read_param(reader_t *reader, const doc_node_t *key, const doc_node_t *value)
{
    TRY(read_new_name(reader, "param", key));
    bool is_text = false;
    const char *setting = find_setting(reader->arguments, key->text, &is_text);
    if (value->kind != DOC_SCALAR)
        return REFUSE_AT(reader, value, "a param is one number or text; put a list under 'let'");
    if (!setting && doc_is_empty(value))
        return REFUSE_AT(reader, key, "it has no default; give it with --set %s=VALUE", key->text);
    job_param_t param = {.text = setting ? mem_string(setting) : NULL};
    const status_t status = setting ? STATUS_OK : read_text(reader, value, &param.text);
    if (status == STATUS_OK && !is_text)
        param_classify(param.text, &param);
    param.name = mem_string(key->text);
    PUSH(reader->job->params, param);
    return status;
}

status_t read_let(reader_t *reader, const doc_node_t *key, const doc_node_t *value)
{
    TRY(read_new_name(reader, "let", key));
    expression_t expression;
    TRY(read_expression(reader, value, &expression));
    PUSH(reader->job->lets, (job_let_t){.name = mem_string(key->text), .expression = expression});
    return STATUS_OK;
}

status_t read_requirement(reader_t *reader, const doc_node_t *key, const doc_node_t *value)
{
    job_t *job = reader->job;
    reader_set_subject(reader, "require", "");
    if (doc_is_empty(value) || !*key->text)
        return REFUSE_AT(reader, key, "each line is a message, a colon and a condition");
    PUSH(job->requirements, (job_requirement_t){0});
    job_requirement_t *requirement = &job->requirements.items[job->requirements.count - 1];
    TRY(read_prose(reader, key, &requirement->message));
    return read_expression(reader, value, &requirement->condition);
}

static job_kernel_t *last_kernel(const reader_t *reader)
{
    return &reader->job->kernels.items[reader->job->kernels.count - 1];
}

/* The entry is pasted into source code, so it must be a name there and nothing more. */
static bool is_c_name(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return *text && !isdigit((unsigned char)*text);
}

status_t read_kernel(reader_t *reader, const doc_node_t *key, const doc_node_t *value)
{
    TRY(read_new_name(reader, "kernel", key));
    PUSH(reader->job->kernels,
         (job_kernel_t){.name = mem_string(key->text), .origin = reader_origin(reader, key)});
    job_kernel_t *kernel = last_kernel(reader);
    if (value->kind == DOC_MAPPING)
        TRY(read_section(reader, IN_KERNEL, value));
    if (!kernel->cuda && !kernel->cpu)
        return REFUSE_AT(reader, key, "a kernel needs {cuda: PATH}, {cpu: PATH} or both");
    if (!kernel->entry)
        kernel->entry = mem_string(kernel->name);
    if (!is_c_name(kernel->entry))
        return REFUSE_AT(reader, key, "'%s' cannot name a C function; give one as 'entry'",
                         kernel->entry);
    return STATUS_OK;
}

status_t read_kernel_cuda(reader_t *reader, const doc_node_t *value)
{
    return read_file_path(reader, value, &last_kernel(reader)->cuda);
}

status_t read_kernel_cpu(reader_t *reader, const doc_node_t *value)
{
    return read_file_path(reader, value, &last_kernel(reader)->cpu);
}

status_t read_kernel_entry(reader_t *reader, const doc_node_t *value)
{
    return read_text(reader, value, &last_kernel(reader)->entry);
}

status_t read_kernel_dtype(reader_t *reader, const doc_node_t *value)
{
    char *text = NULL;
    status_t status = read_text(reader, value, &text);
    if (status == STATUS_OK)
        status = dtype_parse(text, &last_kernel(reader)->dtype, reader->diag);
    last_kernel(reader)->has_dtype = true;
    free(text);
    return reader_blame(reader, value, status);
}

status_t read_kernel_frame(reader_t *reader, const doc_node_t *value)
{
    job_kernel_t *kernel = last_kernel(reader);
    kernel->has_frame = true;
    TRY(read_extents(reader, value, &kernel->frame));
    if (kernel->frame.rank == MAX_RANK)
        return REFUSE_AT(reader, value, "a frame has at most %d axes", MAX_RANK - 1);
    return STATUS_OK;
}
