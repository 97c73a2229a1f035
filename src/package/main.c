/* h5mill_describe man|bash TEMPLATE OUTPUT: copies the template, with the commands and options in
 * place of the line that holds the marker. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "package/describe.h"

#define MARKER "<the rows of src/cli/tables.c>"

static status_t fill(const char *path, void (*describe)(text_t *), text_t *text, diag_t *diag)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return FAIL_ERRNO(diag, errno, "cannot open %s", path);
    char *line = NULL;
    size_t capacity = 0;
    int64_t markers = 0;
    while (getline(&line, &capacity, file) >= 0) {
        if (strstr(line, MARKER)) {
            describe(text);
            markers++;
        } else {
            text_add(text, "%s", line);
        }
    }
    free(line);
    const int complete = feof(file);
    if (fclose(file) != 0 || !complete)
        return FAIL_ERRNO(diag, errno, "cannot read %s", path);
    return markers == 1 ? STATUS_OK : FAIL(diag, "%s needs one line with %s", path, MARKER);
}

static status_t save(const char *path, const text_t *text, diag_t *diag)
{
    const int error = text_save(text, path);
    return error ? FAIL_ERRNO(diag, error, "cannot write %s", path) : STATUS_OK;
}

int main(int argc, char **argv)
{
    diag_t diag = {0};
    text_t text = {0};
    status_t status = STATUS_OK;
    if (argc != 4 || (strcmp(argv[1], "man") != 0 && strcmp(argv[1], "bash") != 0))
        TRY_OUT(REFUSE(&diag, "the call is h5mill_describe man|bash TEMPLATE OUTPUT"));
    TRY_OUT(fill(argv[2], strcmp(argv[1], "man") == 0 ? describe_for_man : describe_for_bash, &text,
                 &diag));
    TRY_OUT(save(argv[3], &text, &diag));
out:
    if (status != STATUS_OK)
        (void)fprintf(stderr, "h5mill_describe: %s\n", diag.message);
    free(text.chars);
    return (int)status;
}
