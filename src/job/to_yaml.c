/* Writes a job back as a job file: builds a libyaml document, and has libyaml emit it.
 * Nodes are libyaml's numbers for them. */
#include <inttypes.h>
#include <json.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "job/job.h"
#include "job/notation.h"

/* With valid UTF-8, libyaml fails only where a small allocation does. */
static int must(int result)
{
    if (!result)
        diag_fatal("out of memory");
    return result;
}

static int scalar(yaml_document_t *yaml, const char *text, yaml_scalar_style_t style)
{
    return must(yaml_document_add_scalar(yaml, NULL, (yaml_char_t *)text, -1, style));
}

/* A key of the format, a number or a keyword. */
static int plain(yaml_document_t *yaml, const char *text)
{
    return scalar(yaml, text, YAML_PLAIN_SCALAR_STYLE);
}

/* The user's text. YAML has to be UTF-8, so other bytes are taken as Latin-1, as in the report. */
static int quoted(yaml_document_t *yaml, const char *text)
{
    text_t json = {0};
    text_add_json(&json, text);
    json_object *utf8 = json_tokener_parse(json.chars);
    must(utf8 != NULL);
    const int node = scalar(yaml, json_object_get_string(utf8), YAML_DOUBLE_QUOTED_SCALAR_STYLE);
    json_object_put(utf8);
    free(json.chars);
    return node;
}

/* The user's text where the reader expands params, so that ${ has to be written $${. */
static int escaped(yaml_document_t *yaml, const char *text)
{
    text_t copy = {0};
    for (const char *at; (at = strstr(text, "${")); text = at + 2)
        text_add(&copy, "%.*s$${", (int)(at - text), text);
    text_add(&copy, "%s", text);
    const int node = quoted(yaml, copy.chars);
    free(copy.chars);
    return node;
}

static int mapping(yaml_document_t *yaml, yaml_mapping_style_t style)
{
    return must(yaml_document_add_mapping(yaml, NULL, style));
}

static int list(yaml_document_t *yaml, yaml_sequence_style_t style)
{
    return must(yaml_document_add_sequence(yaml, NULL, style));
}

/* These four return the value. */
static int append(yaml_document_t *yaml, int parent, int value)
{
    must(yaml_document_append_sequence_item(yaml, parent, value));
    return value;
}

static int put(yaml_document_t *yaml, int parent, int key, int value)
{
    must(yaml_document_append_mapping_pair(yaml, parent, key, value));
    return value;
}

static int set(yaml_document_t *yaml, int parent, const char *key, int value)
{
    return put(yaml, parent, plain(yaml, key), value);
}

static int put_mapping(yaml_document_t *yaml, int parent, int key)
{
    return put(yaml, parent, key, mapping(yaml, YAML_BLOCK_MAPPING_STYLE));
}

/* A mapping for `count` entries. Without any, the key is left out and the result is no node. */
static int section(yaml_document_t *yaml, int parent, const char *key, int64_t count)
{
    return count > 0 ? put_mapping(yaml, parent, plain(yaml, key)) : 0;
}

/* Leaves the key out where `text` is NULL. */
static void set_text(yaml_document_t *yaml, int parent, const char *key, const char *text)
{
    if (text)
        set(yaml, parent, key, escaped(yaml, text));
}

static void set_extents(yaml_document_t *yaml, int parent, const char *key, const shape_t *shape)
{
    const int extents = set(yaml, parent, key, list(yaml, YAML_FLOW_SEQUENCE_STYLE));
    for (int axis = 0; axis < shape->rank; axis++)
        append(yaml, extents, plain(yaml, format_short("%" PRId64, shape->extent[axis]).chars));
}

static int location_node(yaml_document_t *yaml, const char *key, const location_t *location)
{
    const int node = mapping(yaml, YAML_FLOW_MAPPING_STYLE);
    set_text(yaml, node, key, location->file);
    set_text(yaml, node, "dataset", location->dataset);
    return node;
}

static void add_input(yaml_document_t *yaml, int inputs, const job_input_t *input)
{
    const int members =
        put(yaml, inputs, quoted(yaml, input->name), list(yaml, YAML_BLOCK_SEQUENCE_STYLE));
    for (int64_t i = 0; i < input->locations.count; i++) {
        const job_location_t *member = &input->locations.items[i];
        const char *key = member->is_list ? "files_from" : "file";
        const int node = append(yaml, members, location_node(yaml, key, &member->location));
        set_text(yaml, node, "field", input->field);
        if (input->default_is_none)
            set(yaml, node, "default", plain(yaml, "None"));
        else if (input->has_default)
            set(yaml, node, "default",
                plain(yaml, format_short("%.17g", input->default_value).chars));
        if (input->frames)
            set(yaml, node, "frames", plain(yaml, format_short("%" PRId64, input->frames).chars));
        if (input->fill_missing)
            set(yaml, node, "missing", plain(yaml, "fill"));
        if (input->stack)
            set(yaml, node, "stack", plain(yaml, "true"));
        if (input->ignore_coordinates)
            set(yaml, node, "coordinates", plain(yaml, "ignore"));
    }
}

static void add_kernel(yaml_document_t *yaml, int kernels, const job_kernel_t *kernel)
{
    const int node = put_mapping(yaml, kernels, quoted(yaml, kernel->name));
    set_text(yaml, node, "cuda", kernel->cuda);
    set_text(yaml, node, "cpu", kernel->cpu);
    set_text(yaml, node, "entry", kernel->entry);
    if (kernel->has_dtype)
        set(yaml, node, "dtype", plain(yaml, dtype_name(kernel->dtype)));
    if (kernel->has_frame)
        set_extents(yaml, node, "frame", &kernel->frame);
}

/* A number as it was typed reads back as the same kind and value. */
static int element_node(yaml_document_t *yaml, const output_attribute_t *attribute, int64_t index)
{
    const char *text = attribute->strings[index];
    return attribute->kind == VALUE_STRING ? escaped(yaml, text) : plain(yaml, text);
}

static void add_attribute(yaml_document_t *yaml, int parent, const output_attribute_t *attribute)
{
    const int key = quoted(yaml, attribute->name);
    if (!attribute->is_array) {
        put(yaml, parent, key, element_node(yaml, attribute, 0));
        return;
    }
    const int elements = put(yaml, parent, key, list(yaml, YAML_FLOW_SEQUENCE_STYLE));
    for (int64_t i = 0; i < attribute->count; i++)
        append(yaml, elements, element_node(yaml, attribute, i));
}

/* The defaults come first among the attributes. */
static void add_attributes(yaml_document_t *yaml, int owner, const output_attributes_t *attributes)
{
    int node = 0;
    for (int64_t i = 0; i < attributes->count; i++) {
        const bool is_default = attributes->items[i].is_default;
        if (i == 0 || is_default != attributes->items[i - 1].is_default)
            node = put_mapping(yaml, owner, plain(yaml, is_default ? "default_attrs" : "attrs"));
        add_attribute(yaml, node, &attributes->items[i]);
    }
}

static void add_dataset(yaml_document_t *yaml, int datasets, const job_dataset_t *dataset)
{
    const int node = put_mapping(yaml, datasets, escaped(yaml, dataset->path));
    set(yaml, node, "expr", quoted(yaml, dataset->expression.text));
    if (dataset->storage.compression != COMPRESSION_NONE)
        set(yaml, node, "compression", plain(yaml, compression_format(&dataset->storage).chars));
    if (dataset->storage.chunks.rank > 0)
        set_extents(yaml, node, "chunks", &dataset->storage.chunks);
    set_text(yaml, node, "like", dataset->like);
    if (dataset->dims.count > 0) {
        const int dims = set(yaml, node, "dims", list(yaml, YAML_FLOW_SEQUENCE_STYLE));
        for (int64_t i = 0; i < dataset->dims.count; i++)
            append(yaml, dims, escaped(yaml, dataset->dims.items[i]));
    }
    set_text(yaml, node, "fill_value", dataset->fill_value.text);
    if (dataset->pyramid)
        set(yaml, node, "pyramid", plain(yaml, "true"));
    add_attributes(yaml, node, &dataset->attributes);
}

/* What the expressions can name, and the conditions on it. */
static void add_definitions(yaml_document_t *yaml, int root, const job_t *job)
{
    const int params = section(yaml, root, "params", job->params.count);
    for (int64_t i = 0; i < job->params.count; i++) {
        const job_param_t *param = &job->params.items[i];
        put(yaml, params, quoted(yaml, param->name), escaped(yaml, param->text));
    }
    const int inputs = section(yaml, root, "inputs", job->inputs.count);
    for (int64_t i = 0; i < job->inputs.count; i++)
        add_input(yaml, inputs, &job->inputs.items[i]);
    const int kernels = section(yaml, root, "kernels", job->kernels.count);
    for (int64_t i = 0; i < job->kernels.count; i++)
        add_kernel(yaml, kernels, &job->kernels.items[i]);
    const int lets = section(yaml, root, "let", job->lets.count);
    for (int64_t i = 0; i < job->lets.count; i++) {
        const job_let_t *let = &job->lets.items[i];
        put(yaml, lets, quoted(yaml, let->name), quoted(yaml, let->expression.text));
    }
    const int requirements = section(yaml, root, "require", job->requirements.count);
    for (int64_t i = 0; i < job->requirements.count; i++) {
        const job_requirement_t *requirement = &job->requirements.items[i];
        put(yaml, requirements, escaped(yaml, requirement->message),
            quoted(yaml, requirement->condition.text));
    }
}

static void add_output(yaml_document_t *yaml, int root, const job_t *job)
{
    set_text(yaml, root, "output", job->output);
    const int datasets = put_mapping(yaml, root, plain(yaml, "datasets"));
    for (int64_t i = 0; i < job->datasets.count; i++)
        add_dataset(yaml, datasets, &job->datasets.items[i]);
    for (int64_t i = 0; i < job->texts.count; i++) {
        const output_text_t *text = &job->texts.items[i];
        const int node = put_mapping(yaml, datasets, escaped(yaml, text->path));
        set_text(yaml, node, text->is_link ? "link" : "text", text->text);
        add_attributes(yaml, node, &text->attributes);
    }
    const int groups = section(yaml, root, "attrs", job->groups.count);
    for (int64_t i = 0; i < job->groups.count; i++) {
        const output_group_t *group = &job->groups.items[i];
        const int node = put_mapping(yaml, groups, escaped(yaml, group->path));
        for (int64_t k = 0; k < group->attributes.count; k++)
            add_attribute(yaml, node, &group->attributes.items[k]);
    }
    if (job->copies.count == 0)
        return;
    const int copies = set(yaml, root, "copy", list(yaml, YAML_BLOCK_SEQUENCE_STYLE));
    for (int64_t i = 0; i < job->copies.count; i++) {
        const int node = append(yaml, copies, mapping(yaml, YAML_BLOCK_MAPPING_STYLE));
        set(yaml, node, "from", location_node(yaml, "file", &job->copies.items[i].from));
        set_text(yaml, node, "to", job->copies.items[i].to);
    }
}

static int on_output(void *text, unsigned char *bytes, size_t count)
{
    text_add(text, "%.*s", (int)count, (const char *)bytes);
    return 1;
}

char *job_to_yaml(const job_t *job)
{
    yaml_document_t yaml;
    must(yaml_document_initialize(&yaml, NULL, NULL, NULL, true, true));
    const int root = mapping(&yaml, YAML_BLOCK_MAPPING_STYLE);
    add_definitions(&yaml, root, job);
    add_output(&yaml, root, job);

    text_t text = {0};
    yaml_emitter_t emitter;
    must(yaml_emitter_initialize(&emitter));
    yaml_emitter_set_output(&emitter, on_output, &text);
    yaml_emitter_set_unicode(&emitter, true);
    /* The reader refuses an expression with a # that is folded over several lines. */
    yaml_emitter_set_width(&emitter, -1);
    must(yaml_emitter_dump(&emitter, &yaml)); /* which deletes the document */
    yaml_emitter_delete(&emitter);
    return text.chars;
}
