/* Any file is either refused with a message or becomes a job that survives being written back. */
#include <stdlib.h>
#include <string.h>

#include "job/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* NULL if the job is refused. */
static char *rewritten(const char *bytes, size_t size)
{
    const job_arguments_t arguments = {0};
    job_t *job = NULL;
    diag_t diag = {0};
    if (job_parse("job.yaml", bytes, (int64_t)size, &arguments, &job, &diag) != STATUS_OK) {
        if (job || strncmp(diag.message, "job.yaml", strlen("job.yaml")) != 0)
            abort();
        return NULL;
    }
    char *yaml = job_to_yaml(job);
    job_destroy(&job);
    return yaml;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *first = rewritten((const char *)data, size);
    char *second = first ? rewritten(first, strlen(first)) : NULL;
    if (first && (!second || strcmp(first, second) != 0))
        abort();
    free(first);
    free(second);
    return 0;
}
