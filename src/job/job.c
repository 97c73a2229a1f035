#include "job/job.h"

#include <stdlib.h>

static void free_location(const location_t *location)
{
    free(location->file);
    free(location->dataset);
}

static void free_input(const job_input_t *input)
{
    for (int64_t i = 0; i < input->locations.count; i++)
        free_location(&input->locations.items[i]);
    free(input->locations.items);
    free(input->name);
    free(input->origin);
}

static void free_kernel(const job_kernel_t *kernel)
{
    free(kernel->name);
    free(kernel->origin);
    free(kernel->cuda);
    free(kernel->cpu);
    free(kernel->entry);
}

static void free_attribute(const output_attribute_t *attribute)
{
    for (int64_t i = 0; i < attribute->count; i++)
        free(attribute->strings[i]);
    free(attribute->strings);
    free(attribute->integers);
    free(attribute->reals);
    free(attribute->name);
}

static void free_dataset(job_dataset_t *dataset)
{
    for (int64_t i = 0; i < dataset->attributes.count; i++)
        free_attribute(&dataset->attributes.items[i]);
    free(dataset->attributes.items);
    expression_free(&dataset->expression);
    free(dataset->path);
    free(dataset->like);
}

void job_destroy(job_t **job)
{
    job_t *old = *job;
    if (!old)
        return;
    for (int64_t i = 0; i < old->params.count; i++) {
        free(old->params.items[i].name);
        free(old->params.items[i].text);
    }
    for (int64_t i = 0; i < old->inputs.count; i++)
        free_input(&old->inputs.items[i]);
    for (int64_t i = 0; i < old->lets.count; i++) {
        free(old->lets.items[i].name);
        expression_free(&old->lets.items[i].expression);
    }
    for (int64_t i = 0; i < old->kernels.count; i++)
        free_kernel(&old->kernels.items[i]);
    for (int64_t i = 0; i < old->datasets.count; i++)
        free_dataset(&old->datasets.items[i]);
    for (int64_t i = 0; i < old->copies.count; i++) {
        free_location(&old->copies.items[i].from);
        free(old->copies.items[i].to);
        free(old->copies.items[i].origin);
    }
    free(old->params.items);
    free(old->inputs.items);
    free(old->lets.items);
    free(old->kernels.items);
    free(old->datasets.items);
    free(old->copies.items);
    free(old->output);
    free(old);
    *job = NULL;
}
