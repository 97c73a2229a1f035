/* A job as the caller puts it together. It is parsed only when it is used, because its params may
 * be set in any order, and again between runs. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "api/objects.h"

static h5mill_job *create_job(h5mill_context *context, const char *name, const char *text)
{
    h5mill_job *job = NEW(h5mill_job, 1);
    job->context = context;
    replace_string(&job->name, name);
    text_add(&job->text, "%s", text ? text : "");
    return job;
}

h5mill_job *h5mill_job_from_text(h5mill_context *context, const char *yaml)
{
    return create_job(context, "<job>", yaml);
}

h5mill_job *h5mill_job_from_expression(h5mill_context *context, const char *expression)
{
    return create_job(context, NULL, expression);
}

/* Only rank 0 reads, so the file may be a pipe, and all ranks get the same bytes. */
static status_t share_file(comm_t *comm, const char *path, text_t *text, diag_t *diag)
{
    TRY(comm_agree(comm, REQUIRE(path, diag), diag));
    TRY(comm_agree(comm, comm_rank(comm) == 0 ? job_read_file(path, text, diag) : STATUS_OK, diag));
    TRY(comm_broadcast(comm, &text->length, sizeof text->length, diag));
    text->chars = mem_grow(text->chars, &text->capacity, text->length, 1);
    return comm_broadcast(comm, text->chars, text->length, diag);
}

h5mill_status h5mill_job_from_file(h5mill_context *context, const char *path, h5mill_job **job)
{
    diag_t *diag = call_begin(context);
    *job = create_job(context, path, "");
    const status_t status = share_file(context->comm, path, &(*job)->text, diag);
    if (status != STATUS_OK) {
        h5mill_job_destroy(*job);
        *job = NULL;
    }
    return call_end(context, status);
}

void h5mill_job_destroy(h5mill_job *job)
{
    if (!job)
        return;
    for (int64_t i = 0; i < job->settings.count; i++)
        free(job->settings.items[i]);
    for (int64_t i = 0; i < job->arrays.count; i++)
        free(job->arrays.items[i].name);
    free(job->settings.items);
    free(job->are_texts.items);
    free(job->arrays.items);
    free(job->name);
    free(job->text.chars);
    free(job->output);
    free(job->compression);
    free(job->chunks);
    free(job->like);
    free(job->each);
    free(job->each_part);
    free(job);
}

/* Removes what the name was set or lent as. */
static void forget(h5mill_job *job, const char *name)
{
    const size_t length = strlen(name);
    int64_t settings = 0, arrays = 0;
    for (int64_t i = 0; i < job->settings.count; i++) {
        char *setting = job->settings.items[i];
        if (strncmp(setting, name, length) == 0 && setting[length] == '=') {
            free(setting);
            continue;
        }
        job->are_texts.items[settings] = job->are_texts.items[i];
        job->settings.items[settings++] = setting;
    }
    for (int64_t i = 0; i < job->arrays.count; i++) {
        if (strcmp(job->arrays.items[i].name, name) == 0)
            free(job->arrays.items[i].name);
        else
            job->arrays.items[arrays++] = job->arrays.items[i];
    }
    job->settings.count = job->are_texts.count = settings;
    job->arrays.count = arrays;
}

static status_t set(h5mill_job *job, const char *name, const char *value, bool is_text,
                    diag_t *diag)
{
    TRY(REQUIRE(name, diag));
    if (strchr(name, '='))
        return REFUSE(diag, "'%s' cannot be a name; the value is an argument of its own", name);
    forget(job, name);
    if (value) {
        PUSH(job->settings, mem_format("%s=%s", name, value));
        PUSH(job->are_texts, is_text);
    }
    return STATUS_OK;
}

h5mill_status h5mill_job_set(h5mill_job *job, const char *name, const char *value)
{
    if (!job)
        return H5MILL_USAGE;
    return call_end(job->context, set(job, name, value, false, call_begin(job->context)));
}

h5mill_status h5mill_job_set_text(h5mill_job *job, const char *name, const char *text)
{
    if (!job)
        return H5MILL_USAGE;
    return call_end(job->context, set(job, name, text, true, call_begin(job->context)));
}

static status_t lend(h5mill_job *job, const char *name, const h5mill_ndarray *array, diag_t *diag)
{
    job_array_t lent = {0};
    TRY(REQUIRE(name, diag));
    if (ndarray_check(array, &lent.dtype, &lent.shape, diag) != STATUS_OK) {
        diag_prefix(diag, "cannot lend %s: ", name);
        return diag->status;
    }
    forget(job, name);
    lent.name = mem_string(name);
    lent.data = array->data;
    PUSH(job->arrays, lent);
    return STATUS_OK;
}

h5mill_status h5mill_job_lend(h5mill_job *job, const char *name, const h5mill_ndarray *array)
{
    if (!job)
        return H5MILL_USAGE;
    return call_end(job->context, lend(job, name, array, call_begin(job->context)));
}

static status_t set_option(h5mill_job *job, const char *name, const char *value, diag_t *diag)
{
    TRY(REQUIRE(name, diag));
    const bool is_file = job->name != NULL;
    const struct {
        const char *name;
        char **member;
        bool applies;
    } options[] = {
        {.name = "output", .member = &job->output, .applies = true},
        {.name = "compression", .member = &job->compression, .applies = !is_file},
        {.name = "chunks", .member = &job->chunks, .applies = !is_file},
        {.name = "like", .member = &job->like, .applies = !is_file},
        {.name = "each", .member = &job->each, .applies = is_file},
        {.name = "each-part", .member = &job->each_part, .applies = is_file},
    };
    for (int64_t i = 0; i < COUNT_OF(options); i++) {
        if (options[i].applies && strcmp(options[i].name, name) == 0) {
            replace_string(options[i].member, value);
            return STATUS_OK;
        }
    }
    return REFUSE(diag, "%s has no option '%s'", is_file ? "a job file" : "an expression", name);
}

h5mill_status h5mill_job_set_option(h5mill_job *job, const char *name, const char *value)
{
    if (!job)
        return H5MILL_USAGE;
    return call_end(job->context, set_option(job, name, value, call_begin(job->context)));
}

job_arguments_t job_arguments(const h5mill_job *job)
{
    return (job_arguments_t){.settings = (const char *const *)job->settings.items,
                             .setting_count = job->settings.count,
                             .are_texts = job->are_texts.items,
                             .arrays = job->arrays.items,
                             .array_count = job->arrays.count,
                             .output = job->output,
                             .compression = job->compression,
                             .chunks = job->chunks,
                             .like = job->like};
}

status_t load_job(const h5mill_job *job, bool keeps_output, job_t **loaded, diag_t *diag)
{
    const job_arguments_t arguments = job_arguments(job);
    *loaded = NULL;
    if (job->each)
        return REFUSE(diag, "a job with --each writes files, so it can only be run or checked");
    if (job->each_part)
        return REFUSE(diag, "--each-part takes a share of the items of --each, which is missing");
    if (job->name)
        TRY(job_parse(job->name, job->text.chars, job->text.length, &arguments, loaded, diag));
    else
        TRY(job_from_expression(job->text.chars, &arguments, loaded, diag));
    if (!keeps_output)
        replace_string(&(*loaded)->output, NULL);
    return STATUS_OK;
}

status_t digest_lent_arrays(h5mill_job *job, diag_t *diag)
{
    comm_t *comm = job->context->comm;
    uint64_t all = 0;
    for (int64_t i = 0; i < job->arrays.count; i++) {
        job_array_t *array = &job->arrays.items[i];
        const int64_t bytes = shape_count(&array->shape) * dtype_size(array->dtype);
        array->digest = XXH3_64bits_withSeed(array->data, (size_t)bytes, array->dtype);
        array->digest = XXH3_64bits_withSeed(
            array->shape.extent, (size_t)array->shape.rank * sizeof(int64_t), array->digest);
        all += XXH3_64bits_withSeed(array->name, strlen(array->name), array->digest);
    }
    uint64_t first = all;
    TRY(comm_broadcast(comm, &first, sizeof first, diag));
    if (all != first)
        diag_record(diag, STATUS_USAGE,
                    "rank %d and rank 0 lend different arrays; every rank lends the whole of each",
                    comm_rank(comm));
    return comm_agree(comm, diag->status, diag);
}

status_t load_job_on_all_ranks(h5mill_job *job, bool keeps_output, job_t **loaded, diag_t *diag)
{
    comm_t *comm = job->context->comm;
    *loaded = NULL;
    if (keeps_output || comm_size(comm) > 1)
        TRY(digest_lent_arrays(job, diag));
    return comm_agree(comm, load_job(job, keeps_output, loaded, diag), diag);
}
