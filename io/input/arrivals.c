/* Which dataset comes next in an input whose files are still arriving. */
#include <stdlib.h>
#include <string.h>

#include "io/input/follow_state.h"
#include "io/input/match.h"

arrivals_t arrivals_create(const location_t *locations, int64_t count)
{
    arrivals_t arrivals = {0};
    for (int64_t i = 0; i < count; i++)
        PUSH(arrivals.locations, (location_t){.file = mem_string(locations[i].file),
                                              .dataset = mem_string(locations[i].dataset),
                                              .literal = !location_is_glob(&locations[i])});
    return arrivals;
}

void arrivals_free(arrivals_t *arrivals)
{
    for (int64_t i = 0; i < arrivals->locations.count; i++) {
        free(arrivals->locations.items[i].file);
        free(arrivals->locations.items[i].dataset);
    }
    for (int64_t i = 0; i < arrivals->files.count; i++)
        free(arrivals->files.items[i].file);
    free(arrivals->locations.items);
    free(arrivals->files.items);
    names_free(&arrivals->datasets);
}

/* Appends the files that are not among the `*listed` that were taken before. */
static status_t add_files(arrivals_t *arrivals, const location_t *location, int64_t *listed,
                          diag_t *diag)
{
    names_t names = {0};
    status_t status = STATUS_OK;
    diag_sink_t quiet = diag_quiet_sink(); /* a gap in the numbering may still be filled */
    diag_use_sink(&quiet);
    if (location->literal)
        PUSH(names, mem_string(location->file));
    else
        status = match_files(location->file, &names, diag);
    diag_use_sink(quiet.user_data);
    for (int64_t i = 0; i < names.count && status == STATUS_OK; i++, ++*listed) {
        if (*listed >= arrivals->next_file)
            PUSH(arrivals->files, (location_t){.file = mem_string(names.items[i]),
                                               .dataset = location->dataset,
                                               .literal = location->literal});
        else if (strcmp(names.items[i], arrivals->files.items[*listed].file) != 0)
            status = REFUSE(diag,
                            "the files that match %s have changed their order: %s is now where %s "
                            "was; run again once they are all there",
                            location->file, names.items[i], arrivals->files.items[*listed].file);
    }
    names_free(&names);
    return status;
}

status_t arrivals_relist(arrivals_t *arrivals, diag_t *diag)
{
    while (arrivals->files.count > arrivals->next_file)
        free(arrivals->files.items[--arrivals->files.count].file);
    int64_t listed = 0;
    for (int64_t i = 0; i < arrivals->locations.count; i++)
        TRY(add_files(arrivals, &arrivals->locations.items[i], &listed, diag));
    return STATUS_OK;
}

/* The last number in a file's name before its extension; 0 if it has none. */
static double last_number(const char *path)
{
    const char *name = path_name(path), *dot = strrchr(name, '.');
    double number = 0;
    for (const char *at = name; *at && at != dot; at++)
        if (*at >= '0' && *at <= '9')
            number = (at > name && at[-1] >= '0' && at[-1] <= '9' ? 10 * number : 0) + (*at - '0');
    return number;
}

/* Files that are copied side by side arrive out of order, so one behind a gap has to wait. */
static status_t wait_out_gap(const arrivals_t *arrivals, const patience_t *patience, diag_t *diag)
{
    const location_t *next = &arrivals->files.items[arrivals->next_file];
    char *names[3] = {0}; /* it takes three to show that the numbers rise in larger steps */
    int64_t count = 0;
    for (const location_t *it = next - min64(arrivals->next_file, 2); it <= next; it++)
        if (it->dataset == next->dataset)
            names[count++] = it->file;
    const bool has_gap =
        count == 1 ? last_number(next->file) > 1 : numbering_gap(names, count) == count - 1;
    if (next->literal || !has_gap)
        return STATUS_OK;
    double age = 0;
    TRY(path_age(next->file, &age, diag));
    if (age < patience_settling_seconds(patience))
        return FAIL(diag, "a file seems to be missing before %s", next->file);
    if (count > 1)
        diag_warn("the files have a gap in their numbering: %s follows %s", next->file,
                  names[count - 2]);
    return STATUS_OK;
}

/* Leaves `number` as it is if the file has none there. */
static void read_count(const object_t *root, const char *name, int64_t *number)
{
    char *path = mem_format("/entry/instrument/detector/detectorSpecific/%s", name);
    SCOPED_OBJECT object_t dataset = {0};
    if (object_open_from(root, path, NULL, &dataset, &(diag_t){0}) == STATUS_OK) {
        SCOPED const hid_t space = H5Dget_space(dataset.id);
        int64_t value = 0;
        if (H5Sget_simple_extent_npoints(space) == 1 &&
            H5Dread(dataset.id, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value) >= 0)
            *number = max64(value, 0);
    }
    free(path);
}

/* An Eiger's master file has a link for each data file, and says how many frames they will hold. */
static int64_t promised_frames(const object_t *root, const names_t *datasets)
{
    names_t links = {0};
    int64_t images = 0, triggers = 1;
    if (match_future_datasets(root, "/entry/data/data_*", &links, &(diag_t){0}) == STATUS_OK &&
        links.count == datasets->count && strcmp(*links.items, *datasets->items) == 0) {
        read_count(root, "nimages", &images);
        read_count(root, "ntrigger", &triggers);
    }
    names_free(&links);
    return mul_saturated(images, triggers);
}

static status_t list_datasets(arrivals_t *arrivals, patience_t *patience, diag_t *diag)
{
    const location_t *next = &arrivals->files.items[arrivals->next_file];
    SCOPED_OBJECT object_t root = {0};
    names_t datasets = {0};
    bool is_open = false;
    status_t status = STATUS_OK;
    TRY_OUT(object_open_once(next->file, "/", NULL, &root, diag));
    TRY_OUT(writer_check(root.file, patience, &is_open, diag));
    TRY_OUT(match_future_datasets(&root, next->dataset, &datasets, diag));
    if (arrivals->locations.count == 1 && next->literal)
        arrivals->promised = promised_frames(&root, &datasets);
    names_free(&arrivals->datasets);
    arrivals->datasets = datasets;
    arrivals->next_dataset = 0;
    arrivals->next_file++;
    return STATUS_OK;
out:
    names_free(&datasets);
    return status;
}

status_t arrivals_peek(arrivals_t *arrivals, patience_t *patience, location_t *next, diag_t *diag)
{
    *next = (location_t){0};
    if (arrivals->next_dataset == arrivals->datasets.count) {
        diag_t listing = {0};
        if ((arrivals->next_file == arrivals->files.count ||
             wait_out_gap(arrivals, patience, &(diag_t){0}) != STATUS_OK) &&
            arrivals_relist(arrivals, &listing) != STATUS_OK &&
            (listing.status == STATUS_USAGE || arrivals->next_file == arrivals->files.count)) {
            *diag = listing;
            return diag->status;
        }
        if (arrivals->next_file == arrivals->files.count)
            return STATUS_OK;
        TRY(wait_out_gap(arrivals, patience, diag));
        TRY(list_datasets(arrivals, patience, diag));
    }
    next->file = arrivals->files.items[arrivals->next_file - 1].file;
    next->dataset = arrivals->datasets.items[arrivals->next_dataset];
    return STATUS_OK;
}
