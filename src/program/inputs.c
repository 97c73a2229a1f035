#include "program/inputs.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/hdf5/superblock.h"
#include "io/input/formats/table.h"
#include "io/input/presence.h"

/* A file may be missing on only one of the ranks' hosts. */
static void name_host(diag_t *diag)
{
    char host[HOST_NAME_MAX + 1] = "";
    const diag_t cause = *diag;
    if (gethostname(host, sizeof host) != 0)
        return;
    *diag = (diag_t){0};
    diag_record(diag, cause.status, "%s (on host %s)", cause.message, host);
}

static int64_t length_of(const source_t *source)
{
    return shape_rows(&source_info(source)->shape);
}

/* Leaves `source` NULL if the input has no default, or does not need it. */
static status_t take_default(const job_input_t *input, const locations_t *locations,
                             source_t **source, diag_t *diag)
{
    bool absent = false;
    if (input->has_default)
        TRY(locations_are_absent(locations->items, locations->count, &absent, diag));
    if (absent && !input->default_is_none)
        diag_notice("%s has no %s, so the input %s is %g", locations->items[0].file,
                    locations->items[0].dataset, input->name, input->default_value);
    if (absent)
        *source = source_from_memory(&input->default_value, DTYPE_FLOAT64, &(shape_t){0});
    return STATUS_OK;
}

/* The choice does not depend on how far the files have come, so all ranks make the same. Without
 * writers, following only serves an input whose files hold more or fewer than its `frames`. */
static status_t open_files(const job_input_t *input, const locations_t *locations,
                           follow_options_t following, source_t **source, diag_t *diag)
{
    const source_options_t options = {.missing = input->fill_missing ? MISSING_READS_AS_FILL
                                                                     : MISSING_FAILS_WITH_ADVICE,
                                      .stack = input->stack,
                                      .ignore_coordinates = input->ignore_coordinates,
                                      .field = input->field};
    bool can_follow = true;
    for (const location_t *it = locations->items; it < locations->items + locations->count; it++) {
        can_follow &= !input_format_for(it->file);
        if (following.expects_writers && !input->frames && location_is_glob(it))
            return REFUSE(diag,
                          "--follow cannot tell how many files will match %s; give the input "
                          "'frames', the length that it will reach",
                          it->file);
    }
    if (!can_follow || !following.expects_writers) {
        const status_t status =
            source_open(locations->items, locations->count, &options, source, diag);
        if (!input->frames || (status != STATUS_OK && !can_follow))
            return status;
        if (status == STATUS_OK && length_of(*source) == input->frames)
            return STATUS_OK;
        if (!can_follow)
            return REFUSE(diag,
                          "it has %" PRId64 " frames and not %" PRId64
                          "; only an HDF5 input can be followed or cut short",
                          length_of(*source), input->frames);
        source_close(source);
        *diag = (diag_t){0};
    }
    following.frames = input->frames;
    return source_open_followed(locations->items, locations->count, &options, &following, source,
                                diag);
}

static status_t open_input(const job_input_t *input, const follow_options_t *following,
                           source_t **source, diag_t *diag)
{
    if (input->lent.name) {
        *source = source_from_memory(input->lent.data, input->lent.dtype, &input->lent.shape);
        return STATUS_OK;
    }
    locations_t locations = {0};
    status_t status = job_list_locations(input, &locations, diag);
    if (status == STATUS_OK)
        status = take_default(input, &locations, source, diag);
    if (status == STATUS_OK && !*source)
        status = open_files(input, &locations, *following, source, diag);
    if (status == STATUS_FAILED)
        name_host(diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "%s: ", input->origin);
    locations_free(&locations);
    return status;
}

/* The largest input with `frames`, or else the largest of all. */
static int64_t find_acquisition(const job_t *job, source_t *const *sources)
{
    int64_t best = 0;
    for (int64_t i = 1; i < job->inputs.count; i++) {
        const bool has_frames = job->inputs.items[i].frames > 0;
        const bool is_larger = shape_count(&source_info(sources[i])->shape) >
                               shape_count(&source_info(sources[best])->shape);
        if (has_frames == (job->inputs.items[best].frames > 0) ? is_larger : has_frames)
            best = i;
    }
    return best;
}

/* Masks and the like have fewer axes than the acquisition, and another length. A stack of flat
 * fields is no constant, since some may be taken after the scan. */
static status_t find_constants(const job_t *job, source_t *const *sources, diag_t *diag)
{
    const int64_t found = find_acquisition(job, sources);
    const source_t *acquisition = sources[found];
    if (source_part_count(acquisition) > 0 && source_part(acquisition, 0).other_format)
        return REFUSE(diag, "%s: --follow is for HDF5 inputs alone",
                      job->inputs.items[found].origin);
    for (int64_t i = 0; i < job->inputs.count; i++)
        if (source_is_followed(sources[i]) && !job->inputs.items[i].frames &&
            length_of(sources[i]) != length_of(acquisition) &&
            source_info(sources[i])->shape.rank < source_info(acquisition)->shape.rank)
            follow_take_as_constant(sources[i]);
    return STATUS_OK;
}

status_t inputs_open(const job_t *job, const follow_options_t *following, source_t **sources,
                     diag_t *diag)
{
    const bool follows = following->expects_writers;
    if (follows)
        superblock_expect_writers();
    /* An input with a default is not waited for, but its file may be one that another waits for. */
    for (int64_t i = 0; i < job->inputs.count; i++)
        if (!follows || !job->inputs.items[i].has_default)
            TRY(open_input(&job->inputs.items[i], following, &sources[i], diag));
    for (int64_t i = 0; i < job->inputs.count; i++)
        if (!sources[i])
            TRY(open_input(&job->inputs.items[i], following, &sources[i], diag));
    return follows && job->inputs.count > 0 ? find_constants(job, sources, diag) : STATUS_OK;
}
