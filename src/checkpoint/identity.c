#include "checkpoint/identity.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "io/posix/file.h"
#include "kernels/device/cache.h"

enum { DIGEST_CHARS = 17 }; /* with the space in front */

static void add_line(text_t *lines, const char *kind, const char *name, uint64_t digest)
{
    text_add(lines, "%s %s %016" PRIx64 "\n", kind, name, digest);
}

static uint64_t digest_location(uint64_t digest, const location_t *location)
{
    return digest_text(digest_text(digest, location->file), location->dataset);
}

/* A key that is not given leaves the digest as releases without that key had it. */
static uint64_t digest_key(uint64_t digest, const char *key, bool is_given, const char *value)
{
    return is_given ? digest_text(digest_text(digest, key), value) : digest;
}

static uint64_t digest_shape(uint64_t digest, const shape_t *shape)
{
    return digest_words(digest_word(digest, shape->rank), shape->extent, shape->rank);
}

/* A source that cannot be read fails the run later, if it is needed. */
static uint64_t digest_source(uint64_t digest, const char *path)
{
    blob_t code = {0};
    if (!path || blob_read(path, &code) != 0)
        return digest_word(digest, 0);
    digest = digest_bytes(digest_word(digest, code.size), code.bytes, code.size);
    free(code.bytes);
    return digest;
}

static uint64_t digest_kernel(const job_kernel_t *kernel)
{
    uint64_t digest = digest_source(digest_source(DIGEST_START, kernel->cuda), kernel->cpu);
    digest = digest_text(digest, kernel->entry ? kernel->entry : "");
    digest = digest_text(digest, kernel->has_dtype ? dtype_name(kernel->dtype) : "");
    return kernel->has_frame ? digest_shape(digest, &kernel->frame) : digest;
}

static uint64_t digest_attributes(uint64_t digest, const output_attributes_t *attributes)
{
    for (int64_t i = 0; i < attributes->count; i++) {
        const output_attribute_t *attribute = &attributes->items[i];
        digest = digest_word(digest_text(digest, attribute->name), attribute->kind == VALUE_STRING);
        digest = digest_key(digest, "default", attribute->is_default, "");
        digest = digest_word(digest, attribute->is_array ? attribute->count : -1);
        for (int64_t k = 0; k < attribute->count; k++)
            digest = digest_text(digest, attribute->strings[k]);
    }
    return digest;
}

static uint64_t digest_dataset(const job_dataset_t *dataset)
{
    uint64_t digest = digest_text(DIGEST_START, dataset->expression.text);
    digest = digest_word(digest_word(digest, dataset->storage.compression), dataset->storage.level);
    digest = digest_shape(digest, &dataset->storage.chunks);
    digest = digest_text(digest, dataset->like ? dataset->like : "");
    for (int64_t i = 0; i < dataset->dims.count; i++)
        digest = digest_key(digest, "dims", true, dataset->dims.items[i]);
    digest = digest_key(digest, "fill_value", dataset->fill_value.text != NULL,
                        dataset->fill_value.text);
    digest = digest_key(digest, "pyramid", dataset->pyramid, "");
    return digest_attributes(digest, &dataset->attributes);
}

char *identity_of_job(const job_t *job)
{
    text_t lines = {0};
    for (int64_t i = 0; i < job->params.count; i++)
        add_line(&lines, "the param", job->params.items[i].name,
                 digest_text(DIGEST_START, job->params.items[i].text));
    for (int64_t i = 0; i < job->inputs.count; i++) {
        const job_input_t *input = &job->inputs.items[i];
        uint64_t digest = digest_word(DIGEST_START, input->fill_missing);
        for (int64_t k = 0; k < input->locations.count; k++) {
            digest = digest_location(digest, &input->locations.items[k].location);
            digest = digest_key(digest, "files_from", input->locations.items[k].is_list, "");
        }
        digest = digest_key(digest, "lent", input->lent.name != NULL,
                            format_short("%" PRIx64, input->lent.digest).chars);
        digest = digest_key(digest, "stack", input->stack, "");
        digest = digest_key(digest, "coordinates", input->ignore_coordinates, "");
        digest = digest_key(digest, "field", input->field != NULL, input->field);
        digest = digest_key(digest, "default", input->has_default,
                            format_short("%a", input->default_value).chars);
        digest = digest_key(digest, "frames", input->frames > 0,
                            format_short("%" PRId64, input->frames).chars);
        add_line(&lines, "the input", input->name, digest);
    }
    for (int64_t i = 0; i < job->kernels.count; i++)
        add_line(&lines, "the kernel", job->kernels.items[i].name,
                 digest_kernel(&job->kernels.items[i]));
    for (int64_t i = 0; i < job->lets.count; i++)
        add_line(&lines, "the value", job->lets.items[i].name,
                 digest_text(DIGEST_START, job->lets.items[i].expression.text));
    for (int64_t i = 0; i < job->datasets.count; i++)
        add_line(&lines, "the dataset", job->datasets.items[i].path,
                 digest_dataset(&job->datasets.items[i]));
    for (int64_t i = 0; i < job->requirements.count; i++)
        add_line(&lines, "the requirement", format_short("number %" PRId64, i + 1).chars,
                 digest_text(DIGEST_START, job->requirements.items[i].condition.text));
    for (int64_t i = 0; i < job->texts.count; i++) {
        const output_text_t *text = &job->texts.items[i];
        add_line(&lines, text->is_link ? "the link" : "the text", text->path,
                 digest_attributes(digest_text(DIGEST_START, text->text), &text->attributes));
    }
    for (int64_t i = 0; i < job->groups.count; i++)
        add_line(&lines, "the group", job->groups.items[i].path,
                 digest_attributes(DIGEST_START, &job->groups.items[i].attributes));
    for (int64_t i = 0; i < job->copies.count; i++) {
        const output_copy_t *copy = &job->copies.items[i];
        add_line(&lines, "the copy of", copy->from.dataset,
                 digest_text(digest_location(DIGEST_START, &copy->from), copy->to));
    }
    return lines.chars;
}

static status_t add_file(text_t *lines, const char *path, const char *dataset, diag_t *diag)
{
    file_identity_t file = {.size = -1};
    bool exists = false; /* one that has gone has changed */
    TRY(path_examine(path, &exists, &file, diag));
    const int64_t words[] = {file.size, file.seconds, file.nanoseconds};
    add_line(lines, "the file", path,
             digest_words(digest_text(DIGEST_START, dataset), words, COUNT_OF(words)));
    return STATUS_OK;
}

#define FRAMES_OF " frames of the input"
static const char following_line[] = "the option --follow ", followed_mark[] = " followed";

/* The number in the line that add_frames gave an input; -1 if there is none. */
static int64_t saved_frames(const char *saved, const char *name)
{
    char *rest = mem_format(FRAMES_OF " %s ", name);
    const char *found = strstr(saved, rest);
    free(rest);
    while (found && found > saved && found[-1] != ' ')
        found--;
    return found ? strtoll(found, NULL, 10) : -1;
}

/* The files of a followed input keep changing, but the frames that have been read must not. */
static status_t add_frames(text_t *lines, const source_t *source, const char *name,
                           const char *saved, diag_t *diag)
{
    const shape_t *shape = &source_info(source)->shape;
    int64_t frames = saved ? min64(saved_frames(saved, name), shape_rows(shape)) : -1;
    uint64_t digest = 0;
    if (frames < 0)
        TRY(follow_catch_up(source, &frames, diag));
    TRY(follow_await(source, frames, diag));
    TRY(follow_digest(source, frames, &digest, diag));
    add_line(lines, format_short("the first %" PRId64 FRAMES_OF, frames).chars, name, digest);
    return STATUS_OK;
}

static status_t add_files(text_t *lines, const source_t *source, const char *name, diag_t *diag)
{
    for (int64_t k = 0; k < source_part_count(source); k++)
        TRY(add_file(lines, source_part(source, k).file, source_part(source, k).dataset, diag));
    add_line(lines, "a file behind the input", name, source_digest_files(source));
    return STATUS_OK;
}

static status_t describe_inputs(const program_t *program, bool as_finished, const char *saved,
                                char **identity, diag_t *diag)
{
    const job_t *job = program->job;
    const bool follows = program->following.expects_writers && !as_finished;
    status_t status = STATUS_OK;
    text_t lines = {0};
    if (follows)
        text_add(&lines, "%s%016d\n", following_line, 0);
    for (int64_t i = 0; i < job->inputs.count; i++) {
        const source_t *source =
            as_finished ? source_with_all_parts(program->inputs[i]) : program->inputs[i];
        const char *name = job->inputs.items[i].name;
        TRY_OUT(source_is_followed(source) ? add_frames(&lines, source, name, saved, diag)
                                           : add_files(&lines, source, name, diag));
    }
    /* Copies are made at the end, and may come from the files that are being followed. */
    for (int64_t i = 0; i < job->copies.count && !follows; i++)
        TRY_OUT(add_file(&lines, job->copies.items[i].from.file, job->copies.items[i].from.dataset,
                         diag));
    free(*identity);
    *identity = lines.chars ? lines.chars : mem_string("");
    return STATUS_OK;
out:
    free(lines.chars);
    return status;
}

status_t identity_of_inputs(const program_t *program, const char *saved, char **identity,
                            diag_t *diag)
{
    return describe_inputs(program, false, saved, identity, diag);
}

status_t identity_of_finished_inputs(const program_t *program, char **identity, diag_t *diag)
{
    return describe_inputs(program, true, NULL, identity, diag);
}

bool identity_is_of_following(const char *inputs)
{
    return strncmp(inputs, following_line, strlen(following_line)) == 0;
}

short_string_t identity_difference(const char *a, const char *b)
{
    size_t length = strcspn(a, "\n");
    while (a[length] && strncmp(a, b, length + 1) == 0) {
        a += length + 1;
        b += length + 1;
        length = strcspn(a, "\n");
    }
    /* If the other has this line further on, then it has gained one. */
    if (!*a || memmem(b, strlen(b), a, length)) {
        a = b;
        length = strcspn(a, "\n");
    }
    return format_short("%.*s", (int)(length > DIGEST_CHARS ? length - DIGEST_CHARS : length), a);
}

short_string_t identity_mark(const char *job, const char *inputs)
{
    return format_short("job %016" PRIx64 " inputs %016" PRIx64 "%s",
                        digest_text(DIGEST_START, job), digest_text(DIGEST_START, inputs),
                        identity_is_of_following(inputs) ? followed_mark : "");
}

bool identity_marks_share_job(const char *a, const char *b)
{
    return strncmp(a, b, strlen("job") + DIGEST_CHARS) == 0;
}

bool identity_mark_is_of_following(const char *mark)
{
    return strstr(mark, followed_mark) != NULL;
}
