/* Every key of a job file. */
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "job/reader.h"

typedef struct {
    section_t section;
    bool required;
    const char *name;
    const char *form;   /* what its value looks like */
    read_value_t *read; /* reads the value, */
    read_entry_t *each; /* or each entry of a mapping of the user's own names */
} job_key_t;

/* A key comes after those that it depends on. An input's keys only make sense together, so
 * read_input takes them. */
static const job_key_t keys[] = {
    {.section = IN_JOB, .name = "params", .form = "NAME: VALUE", .each = read_param},
    {.section = IN_JOB, .name = "inputs", .form = "NAME: FILE:/DATASET", .each = read_input},
    {.section = IN_JOB,
     .name = "kernels",
     .form = "NAME: {cuda: PATH, cpu: PATH}",
     .each = read_kernel},
    {.section = IN_JOB, .name = "let", .form = "NAME: EXPRESSION", .each = read_let},
    {.section = IN_JOB, .name = "require", .form = "MESSAGE: CONDITION", .each = read_requirement},
    {.section = IN_JOB, .name = "output", .form = "FILE", .read = read_output},
    {.section = IN_JOB,
     .name = "datasets",
     .form = "/PATH: EXPRESSION",
     .required = true,
     .each = read_dataset},
    {.section = IN_JOB, .name = "attrs", .form = "/GROUP: {NAME: VALUE}", .each = read_group},
    {.section = IN_JOB, .name = "copy", .form = "[FILE:/PATH, ...]", .read = read_copies},

    {.section = IN_INPUT, .name = "file", .form = "FILE"},
    {.section = IN_INPUT, .name = "files_from", .form = "FILE"},
    {.section = IN_INPUT, .name = "dataset", .form = "/DATASET"},
    {.section = IN_INPUT, .name = "missing", .form = "fill"},
    {.section = IN_INPUT, .name = "stack", .form = "true"},
    {.section = IN_INPUT, .name = "field", .form = "NAME"},
    {.section = IN_INPUT, .name = "coordinates", .form = "ignore"},
    {.section = IN_INPUT, .name = "frames", .form = "NUMBER"},
    {.section = IN_INPUT, .name = "default", .form = "NUMBER"},

    {.section = IN_KERNEL, .name = "cuda", .form = "PATH", .read = read_kernel_cuda},
    {.section = IN_KERNEL, .name = "cpu", .form = "PATH", .read = read_kernel_cpu},
    {.section = IN_KERNEL, .name = "entry", .form = "NAME", .read = read_kernel_entry},
    {.section = IN_KERNEL, .name = "dtype", .form = "TYPE", .read = read_kernel_dtype},
    {.section = IN_KERNEL, .name = "frame", .form = "[A, B, ...]", .read = read_kernel_frame},

    {.section = IN_DATASET,
     .name = "expr",
     .form = "EXPRESSION",
     .required = true,
     .read = read_dataset_expression},
    {.section = IN_DATASET,
     .name = "compression",
     .form = "NAME[:LEVEL]",
     .read = read_compression},
    {.section = IN_DATASET, .name = "chunks", .form = "[A, B, ...]", .read = read_chunks},
    {.section = IN_DATASET, .name = "like", .form = "INPUT", .read = read_like},
    {.section = IN_DATASET, .name = "dims", .form = "[NAME, ...]", .read = read_dims},
    {.section = IN_DATASET, .name = "fill_value", .form = "NUMBER", .read = read_fill_value},
    {.section = IN_DATASET, .name = "pyramid", .form = "true", .read = read_pyramid},
    {.section = IN_DATASET,
     .name = "default_attrs",
     .form = "NAME: VALUE",
     .each = read_default_attribute},
    {.section = IN_DATASET, .name = "attrs", .form = "NAME: VALUE", .each = read_attribute},

    {.section = IN_TEXT,
     .name = "text",
     .form = "TEXT",
     .required = true,
     .read = read_dataset_text},
    {.section = IN_TEXT, .name = "attrs", .form = "NAME: VALUE", .each = read_attribute},

    {.section = IN_LINK,
     .name = "link",
     .form = "/PATH",
     .required = true,
     .read = read_dataset_link},

    {.section = IN_COPY,
     .name = "from",
     .form = "FILE:/PATH",
     .required = true,
     .read = read_copy_from},
    {.section = IN_COPY, .name = "to", .form = "/PATH", .read = read_copy_to},

    {.section = IN_COPY_FROM, .name = "file", .form = "FILE", .required = true},
    {.section = IN_COPY_FROM, .name = "dataset", .form = "/PATH"},
};

static status_t check_key(reader_t *reader, section_t section, const doc_node_t *key)
{
    for (int64_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].section == section && strcmp(keys[i].name, key->text) == 0)
            return STATUS_OK;
    if (strpbrk(key->text, "()=["))
        return REFUSE_AT(reader, key,
                         "unknown key '%s'; an expression needs quotes if it holds ': ', or has "
                         "commas and stands between { and }",
                         key->text);

    suggestion_t suggestion = {.word = strcmp(key->text, "expression") == 0 ? "expr" : key->text};
    text_t known = {0};
    for (int64_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i].section == section) {
            suggestion_offer(&suggestion, keys[i].name);
            text_add(&known, "%s%s", known.length ? ", " : "; the keys here are ", keys[i].name);
        }
    }
    const status_t status =
        REFUSE_AT(reader, key, "unknown key '%s'%s", key->text,
                  suggestion.best ? suggestion_format(&suggestion).chars : known.chars);
    free(known.chars);
    return status;
}

static status_t read_key(reader_t *reader, const job_key_t *key, const doc_node_t *mapping)
{
    const doc_node_t *value = doc_find(mapping, key->name);
    if (!value || doc_is_empty(value) || (value->kind == DOC_MAPPING && !value->entries.count)) {
        if (key->required)
            return REFUSE_AT(reader, value ? value : mapping,
                             "'%s' is missing or empty; add %s: %s%s%s", key->name, key->name,
                             key->each ? "{" : "", key->form, key->each ? "}" : "");
        return STATUS_OK;
    }
    if (!key->each)
        return key->read ? key->read(reader, value) : STATUS_OK;
    if (value->kind != DOC_MAPPING)
        return REFUSE_AT(reader, value, "'%s' takes lines of the form '%s', %s", key->name,
                         key->form,
                         value->kind == DOC_LIST ? "with no dash" : "with a space after the colon");
    for (int64_t i = 0; i < value->entries.count; i++)
        TRY(key->each(reader, value->entries.items[i].key, value->entries.items[i].value));
    return STATUS_OK;
}

status_t read_section(reader_t *reader, section_t section, const doc_node_t *mapping)
{
    for (int64_t i = 0; i < mapping->entries.count; i++)
        TRY(check_key(reader, section, mapping->entries.items[i].key));
    if (section == IN_JOB && reader->file)
        TRY(check_settings(reader, doc_find(mapping, "params")));
    for (int64_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i].section != section)
            continue;
        if (section == IN_JOB)
            reader->subject = (short_string_t){""};
        TRY(read_key(reader, &keys[i], mapping));
    }
    return section == IN_JOB ? check_links(reader, doc_find(mapping, "datasets")) : STATUS_OK;
}
