#include "engine/share_opening.h"

#include <stdlib.h>

#include "io/posix/catalog_message.h"
#include "program/survey.h"

/* During the exchange a rank holds its catalog and a message of the same size, but no ring yet. */
static int64_t catalog_room(const run_options_t *options)
{
    enum { MOST_BYTES = 256 << 20 };
    return options->host_memory ? min64(options->host_memory / 4, MOST_BYTES) : MOST_BYTES;
}

static status_t broadcast(comm_t *comm, catalog_t *catalog, bool with_globs, diag_t *diag)
{
    const bool sends = comm_rank(comm) == 0;
    catalog_message_t message = {0};
    status_t status = STATUS_OK;
    if (sends)
        message = catalog_pack(catalog, comm_node(comm), with_globs);
    TRY_OUT(comm_broadcast(comm, &message.count, sizeof message.count, diag));
    if (!sends)
        message.items = NEW(char, message.count);
    TRY_OUT(comm_broadcast(comm, message.items, message.count, diag));
    if (!sends)
        catalog_merge(catalog, comm_node(comm), message.items, message.count, true);
out:
    free(message.items);
    return status;
}

static status_t gather(comm_t *comm, int64_t room, catalog_t *catalog, diag_t *diag)
{
    catalog_message_t message = {0};
    int64_t *sizes = NEW(int64_t, comm_size(comm)), bytes = 0;
    void *all = NULL;
    status_t status = STATUS_OK;
    if (comm_rank(comm) > 0)
        message = catalog_pack(catalog, comm_node(comm), false);
    TRY_OUT(comm_allgather(comm, &message.count, sizeof message.count, sizes, diag));
    /* The files of the ranks that find no room are opened by all. */
    for (int rank = 0; rank <= comm_rank(comm); rank++)
        room -= sizes[rank];
    TRY_OUT(comm_gather(comm, message.items, room >= 0 ? message.count : 0, &all, &bytes, diag));
    catalog_merge(catalog, comm_node(comm), all, bytes, false);
out:
    free(all);
    free(sizes);
    free(message.items);
    return status;
}

status_t opening_begin(comm_t *comm, const job_t *job, const run_options_t *options,
                       catalog_t **catalog, diag_t *diag)
{
    *catalog = NULL;
    if (comm_size(comm) == 1 || job->inputs.count == 0)
        return STATUS_OK;
    *catalog = catalog_create(catalog_room(options));
    if (comm_rank(comm) == 0) {
        catalog_use(*catalog);
        survey_globs(job);
        catalog_use(NULL);
    }
    return broadcast(comm, *catalog, true, diag);
}

void opening_survey(const comm_t *comm, const job_t *job, catalog_t *catalog)
{
    catalog_use(catalog);
    survey_share(job, comm_rank(comm), comm_size(comm));
    catalog_use(NULL);
    catalog->records = false;
}

status_t opening_exchange(comm_t *comm, const run_options_t *options, catalog_t *catalog,
                          diag_t *diag)
{
    TRY(gather(comm, catalog_room(options), catalog, diag));
    return broadcast(comm, catalog, false, diag);
}
