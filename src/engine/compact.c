/* Counts what a round has computed. A short condition also becomes, here on the host, the list of
 * rows that readers pick: each rank takes a consecutive share, and learns where its places go from
 * a prefix sum of the counts. For other conditions see graph/packing.h. */
#include <stdlib.h>

#include "engine/pass.h"
#include "io/output/sharing.h"
#include "ring/host_io.h"

enum { PIECE = 1 << 16 };

static status_t write_stretch(array_writer_t *writer, int64_t start, int64_t count,
                              const int64_t *places, diag_t *diag)
{
    const box_t box = {.rank = 1, .start = {start}, .step = {1}, .count = {count}, .stride = {1}};
    return write_box(writer, &box, places, diag);
}

/* Adds this rank's true places to *count, and with a writer writes them from that index on. */
static status_t scan_share(execution_t *execution, node_t *condition, array_writer_t *writer,
                           int64_t *count, diag_t *diag)
{
    const source_t *source =
        intermediate_source(&execution->program->intermediates, condition, false);
    const int64_t length = condition->shape.extent[0],
                  share = ceil_div(length, comm_size(execution->comm));
    const int64_t begin = share * comm_rank(execution->comm), end = min64(length, begin + share);
    uint8_t *flags = NEW(uint8_t, PIECE);
    int64_t *places = NEW(int64_t, PIECE);
    status_t status = STATUS_OK;
    for (int64_t first = begin; first < end; first += PIECE) {
        const int64_t some = min64(PIECE, end - first);
        int64_t found = 0;
        TRY_OUT(read_stretch(source, first, 1, some, flags, diag));
        for (int64_t i = 0; i < some; i++) {
            if (flags[i])
                places[found++] = first + i;
        }
        if (writer && found)
            TRY_OUT(write_stretch(writer, *count, found, places, diag));
        *count += found;
    }
out:
    free(flags);
    free(places);
    return status;
}

/* The true places in the shares of the first `ranks` ranks. */
static status_t count_shares(execution_t *execution, node_t *condition, int ranks, int64_t *total,
                             diag_t *diag)
{
    int64_t own = 0;
    TRY(comm_agree(execution->comm, scan_share(execution, condition, NULL, &own, diag), diag));
    int64_t *counts = NEW(int64_t, comm_size(execution->comm));
    const status_t status = comm_allgather(execution->comm, &own, sizeof own, counts, diag);
    *total = 0;
    for (int rank = 0; rank < ranks; rank++)
        *total += counts[rank];
    free(counts);
    return status;
}

static status_t read_counts(execution_t *execution, node_t *counts, diag_t *diag)
{
    const int64_t segments = counts->shape.extent[0];
    const source_t *source = intermediate_source(&execution->program->intermediates, counts, false);
    counts->counts = graph_allocate(execution->program->graph, segments, sizeof *counts->counts);
    TRY(comm_agree(execution->comm, read_stretch(source, 0, 1, segments, counts->counts, diag),
                   diag));
    counts->selected = 0;
    for (int64_t i = 0; i < segments; i++)
        counts->selected += counts->counts[i];
    return STATUS_OK;
}

status_t count_condition(execution_t *execution, node_t *condition, diag_t *diag)
{
    if (condition->selected >= 0)
        return STATUS_OK;
    if (condition->dtype != DTYPE_BOOL)
        return read_counts(execution, condition, diag);
    return count_shares(execution, condition, comm_size(execution->comm), &condition->selected,
                        diag);
}

typedef struct {
    execution_t *execution;
    node_t *condition;
    array_writer_t *writer;
    int64_t next; /* the index of this rank's next place */
} places_t;

static status_t write_share(void *context, diag_t *diag)
{
    places_t *places = context;
    return scan_share(places->execution, places->condition, places->writer, &places->next, diag);
}

static status_t receive_places(void *context, const void *message, int64_t bytes, diag_t *diag)
{
    return sharing_receive(&((places_t *)context)->writer, message, bytes, diag);
}

status_t write_places(execution_t *execution, node_t *condition, array_writer_t *writer,
                      diag_t *diag)
{
    comm_t *comm = execution->comm;
    places_t places = {.execution = execution, .condition = condition, .writer = writer};
    TRY(count_shares(execution, condition, comm_rank(comm), &places.next, diag));
    return comm_run(comm, write_share, execution->output->shares_blocks ? receive_places : NULL,
                    &places, diag);
}
