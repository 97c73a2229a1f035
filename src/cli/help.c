#include <stdlib.h>

#include "base/array.h"
#include "cli/args.h"

static void add_options(text_t *text, command_id_t command)
{
    enum { COLUMN = 30 };
    text_add(text, "\nOptions:\n");
    for (const option_t *option = options; option->name; option++) {
        if (!(option->commands & 1U << command))
            continue;
        const int64_t start = text->length;
        text_add(text, "  %s%s%s %s", option->letter ? option->letter : "",
                 option->letter ? ", " : "", option->name, option->value ? option->value : "");
        text_add(text, "%*s%s\n", (int)max64(COLUMN - (text->length - start), 1), "", option->help);
    }
}

static void add_overview(text_t *text)
{
    text_add(
        text,
        "h5mill evaluates NumPy-style expressions over HDF5, TIFF and Zarr data too large for\n"
        "memory, on as many GPUs as MPI gives it, or on the CPU.\n\n"
        "Usage: [mpirun -n RANKS] h5mill COMMAND [OPTION]...\n\nCommands:\n");
    for (int i = 0; i < COMMAND_COUNT; i++)
        text_add(text, "  %-10s%s\n", commands[i].name, commands[i].summary);
    add_options(text, COMMAND_NONE);
    text_add(text, "\nExamples:\n%s%s", commands[COMMAND_EVAL].examples,
             commands[COMMAND_RUN].examples);
    text_add(text,
             "\n'h5mill COMMAND --help' lists the options of a command.\n"
             "Exit status: 0 done; 1 bad data or a failure while running; 2 a wrong call or job;\n"
             "75 stopped on a signal or by --follow, to be continued with --resume.\n");
}

void help_print(command_id_t command, FILE *out)
{
    text_t text = {0};
    if (command == COMMAND_NONE) {
        add_overview(&text);
    } else {
        const command_t *row = &commands[command];
        text_add(&text, "h5mill %s: %s\n\nUsage: h5mill %s %s%s[OPTION]...\n\n%s\n", row->name,
                 row->summary, row->name, row->usage, *row->usage ? " " : "", row->details);
        add_options(&text, command);
        text_add(&text, "\nExamples:\n%s", row->examples);
    }
    (void)fputs(text.chars, out);
    free(text.chars);
}
