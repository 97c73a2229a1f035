#include "io/conventions/read_ahead.h"

#include <stdlib.h>
#include <string.h>

#include "io/conventions/grid.h"
#include "io/conventions/references.h"
#include "io/hdf5/attributes.h"
#include "io/input/source_metadata.h"

/* Larger coordinates, such as those of a curvilinear grid, would crowd out the metadata. */
enum { MOST_VALUE_BYTES = 256 << 10 };

static void add_variable(names_t *variables, const object_t *found)
{
    if (!found->file)
        return;
    for (int64_t i = 0; i < variables->count; i += 2)
        if (strcmp(variables->items[i], file_path(found->file)) == 0 &&
            strcmp(variables->items[i + 1], found->path) == 0)
            return;
    PUSH(*variables, mem_string(file_path(found->file)));
    PUSH(*variables, mem_string(found->path));
}

/* Appends the file and the path of each variable that they name. */
static void read_attributes(const object_t *dataset, names_t *variables, diag_t *ignored)
{
    SCOPED_NAMES names_t names = {0};
    (void)attributes_list(dataset->id, &names, ignored);
    for (int64_t i = 0; i < names.count; i++) {
        attribute_t value;
        (void)attribute_read(dataset->id, names.items[i], &value, ignored);
    }
    for (int kind = 0; kind < REFERENCE_KINDS && names.count > 0; kind++) {
        char *text = NULL;
        (void)attribute_read_text(dataset->id, reference_names[kind], &text, ignored);
        SCOPED_NAMES names_t words = reference_words(text ? text : "");
        free(text);
        for (int64_t i = 0; i < words.count; i++) {
            SCOPED_OBJECT object_t found = {0};
            (void)variable_open_named(dataset, words.items[i], &found, ignored);
            add_variable(variables, &found);
        }
    }
}

static void read_values(const object_t *dataset, diag_t *ignored)
{
    SCOPED const hid_t type = H5Dget_type(dataset->id);
    SCOPED const hid_t space = H5Dget_space(dataset->id);
    shape_t shape;
    if (hdf5_shape(space, &shape, ignored) != STATUS_OK)
        return;
    const int64_t bytes = mul_saturated(shape_count(&shape), (int64_t)H5Tget_size(type));
    if (bytes > MOST_VALUE_BYTES)
        return;
    void *values = NEW(char, bytes);
    (void)hdf5_read(dataset->id, type, H5S_ALL, H5S_ALL, values);
    hdf5_free_values(type, space, values);
}

static void read_meaning(const source_t *source, int64_t part, diag_t *ignored)
{
    cf_variable_t variable = {0};
    (void)cf_read_variable(source, part, NULL, &variable, ignored);
    free(variable.channel_factors);
}

static void read_variable(location_t location, names_t *variables, diag_t *ignored)
{
    object_t dataset = {0};
    hdf5_lock();
    if (object_open(location.file, location.dataset, NULL, &dataset, ignored) == STATUS_OK) {
        read_attributes(&dataset, variables, ignored);
        read_values(&dataset, ignored);
    }
    object_close(&dataset);
    hdf5_unlock();
    source_t *source = NULL;
    if (source_open(&location, 1, &(source_options_t){0}, &source, ignored) == STATUS_OK)
        read_meaning(source, 0, ignored);
    source_close(&source);
}

static void find_variables(const source_t *source, int64_t part, names_t *variables,
                           diag_t *ignored)
{
    SCOPED_OBJECT object_t dataset = {0};
    SCOPED_GRID grid_t grid = {0};
    if (source_open_part(source, part, &dataset, ignored) != STATUS_OK)
        return;
    read_attributes(&dataset, variables, ignored);
    (void)grid_read(source, part, &grid, ignored);
    for (int64_t i = 0; i < grid.members.count; i++)
        add_variable(variables, &grid.members.items[i].coordinate.object);
}

void conventions_read_ahead(const source_t *source)
{
    diag_t ignored = {0};
    for (int64_t part = 0; part < source_part_count(source); part++) {
        SCOPED_NAMES names_t variables = {0};
        read_meaning(source, part, &ignored);
        hdf5_lock();
        find_variables(source, part, &variables, &ignored);
        hdf5_unlock();
        for (int64_t i = 0; i < variables.count; i += 2) {
            const location_t location = {
                .file = variables.items[i], .dataset = variables.items[i + 1], .literal = true};
            read_variable(location, &variables, &ignored);
        }
    }
}
