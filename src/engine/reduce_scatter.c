/* Combining a scattered accumulator (plan/scatter.h) by pairwise exchange: in step s, each rank
 * sends to the rank s above it, and receives from the one s below. A rank thus sends less than one
 * accumulator, however many ranks there are. MPI's own reduce-scatter would need it whole on the
 * host, and cannot merge fields that depend on each other. */
#include <stdlib.h>

#include "engine/pass.h"

enum { PIECE_BYTES = 1 << 20 }; /* of all fields; it stays in the cache from copy to merge */

static int64_t field_size(const node_t *node, int field)
{
    return dtype_size(field_dtype(node, field));
}

static int rank_above(const comm_t *comm, int step)
{
    return (comm_rank(comm) + step) % comm_size(comm);
}

static int rank_below(const comm_t *comm, int step)
{
    return rank_above(comm, comm_size(comm) - step);
}

/* Some elements of each field. */
typedef struct {
    element_range_t range;
    void *field[MAX_FIELDS];
    int64_t bytes; /* of a message with them */
} piece_t;

static piece_t piece_in_place(const node_t *node, element_range_t range, void *const *fields)
{
    piece_t piece = {.range = range};
    for (int field = 0; field < field_count(node); field++)
        piece.field[field] = (char *)fields[field] + range.first * field_size(node, field);
    return piece;
}

/* Up to `most` elements of `part`, from its element `at` on, with one field after another. */
static piece_t piece_in_message(const node_t *node, element_range_t part, int64_t at, int64_t most,
                                char *message)
{
    piece_t piece = {.range = {.first = min64(part.first + at, part.end),
                               .end = min64(part.first + at + most, part.end)}};
    for (int field = 0; field < field_count(node); field++) {
        piece.field[field] = message + piece.bytes;
        piece.bytes +=
            round_up(element_range_count(piece.range) * field_size(node, field), sizeof(int64_t));
    }
    return piece;
}

static status_t download(const device_context_t *dev, const node_t *node, const scatter_t *scatter,
                         const piece_t *piece, diag_t *diag)
{
    const int64_t count = element_range_count(piece->range);
    stream_t *stream = dev->streams.items[0];
    status_t status = dev->backend->select(dev->device, diag);
    for (int field = 0; field < field_count(node) && count > 0 && status == STATUS_OK; field++) {
        const int64_t size = field_size(node, field);
        status = dev->backend->download(stream, piece->field[field],
                                        scatter->on_device[field] + piece->range.first * size,
                                        count * size, diag);
    }
    return dev->backend->stream_finish(stream, diag) == STATUS_OK ? status : STATUS_FAILED;
}

status_t scattered_reduce(execution_t *execution, const node_t *node, void *const *fields,
                          diag_t *diag)
{
    comm_t *comm = execution->comm;
    const scatter_t *scatter = intermediate_of(&execution->program->intermediates, node)->scatter;
    const element_range_t owned = scatter_owned(scatter, comm_rank(comm));
    const int64_t most = PIECE_BYTES / (intermediate_bytes(node) / scatter->count);
    const int64_t message_bytes = PIECE_BYTES + MAX_FIELDS * sizeof(int64_t);
    char *outgoing = NEW(char, message_bytes), *incoming = NEW(char, message_bytes);
    const piece_t own = piece_in_place(node, owned, fields);
    /* A rank whose device fails goes on exchanging, or the others would wait for ever. */
    status_t on_device = download(execution->dev, node, scatter, &own, diag), status = STATUS_OK;
    for (int step = 1; step < comm_size(comm); step++) {
        const int to = rank_above(comm, step), from = rank_below(comm, step);
        for (int64_t at = 0; at < ceil_div(scatter->count, scatter->ranks); at += most) {
            const piece_t out =
                piece_in_message(node, scatter_owned(scatter, to), at, most, outgoing);
            const piece_t in = piece_in_message(node, owned, at, most, incoming);
            if (on_device == STATUS_OK)
                on_device = download(execution->dev, node, scatter, &out, diag);
            TRY_OUT(comm_exchange(
                comm, (comm_parcel_t){.rank = to, .data = outgoing, .bytes = out.bytes},
                (comm_parcel_t){.rank = from, .data = incoming, .bytes = in.bytes}, diag));
            const piece_t into = piece_in_place(node, in.range, fields);
            merge_fields(node, in.field, into.field, element_range_count(in.range));
        }
    }
    status = on_device;
out:
    free(outgoing);
    free(incoming);
    return comm_agree(comm, status, diag);
}

/* The elements of a field that one rank owns and another reads. */
static comm_parcel_t parcel_of(int peer, element_range_t owned, element_range_t read, char *field,
                               int64_t size)
{
    const element_range_t common = element_range_common(owned, read);
    return (comm_parcel_t){.rank = peer,
                           .data = field + common.first * size,
                           .bytes = element_range_count(common) * size};
}

status_t scattered_distribute(execution_t *execution, const node_t *node, void *const *fields,
                              const element_range_t *read, diag_t *diag)
{
    comm_t *comm = execution->comm;
    const scatter_t *scatter = intermediate_of(&execution->program->intermediates, node)->scatter;
    const int rank = comm_rank(comm);
    for (int step = 1; step < comm_size(comm); step++) {
        const int to = rank_above(comm, step), from = rank_below(comm, step);
        /* Nothing reads the key once its dependents are final. */
        for (int field = node->dependents ? 1 : 0; field < field_count(node); field++) {
            const int64_t size = field_size(node, field);
            TRY(comm_exchange(
                comm, parcel_of(to, scatter_owned(scatter, rank), read[to], fields[field], size),
                parcel_of(from, scatter_owned(scatter, from), read[rank], fields[field], size),
                diag));
        }
    }
    return STATUS_OK;
}
