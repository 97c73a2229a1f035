#include "checkpoint/scattered.h"

#include <stdlib.h>

#include "base/box.h"
#include "plan/scatter.h"
#include "ring/host_io.h"

/* This rank's part of each field. The file counts as one array of bytes. */
typedef struct {
    int count;
    char *memory[MAX_FIELDS];
    box_t place[MAX_FIELDS];
    shape_t file;
    array_writer_t *writer;
    range_t checksums[MAX_FIELDS];
} parts_t;

static parts_t own_parts(const checkpoint_t *checkpoint, const node_t *node)
{
    const intermediate_t *intermediate = intermediate_of(&checkpoint->program->intermediates, node);
    const element_range_t owned = scatter_owned(intermediate->scatter, comm_rank(checkpoint->comm));
    parts_t parts = {.count = element_range_count(owned) > 0 ? field_count(node) : 0,
                     .file = {.rank = 1, .extent = {intermediate_bytes(node)}}};
    int64_t field_start = 0;
    for (int field = 0; field < parts.count; field++) {
        const int64_t size = dtype_size(field_dtype(node, field));
        parts.memory[field] = (char *)intermediate->memory[field] + owned.first * size;
        parts.place[field] = box_dense((box_t){.rank = 1,
                                               .start = {field_start + owned.first * size},
                                               .count = {element_range_count(owned) * size}});
        field_start += shape_count(&node->shape) * size;
    }
    return parts;
}

static status_t write_parts(void *context, diag_t *diag)
{
    parts_t *parts = context;
    for (int i = 0; i < parts->count; i++) {
        const box_t *place = &parts->place[i];
        TRY(write_box(parts->writer, place, parts->memory[i], diag));
        range_extend(&parts->checksums[i], parts->memory[i], place->count[0], place->start[0]);
    }
    return STATUS_OK;
}

/* The pieces of blocks that this rank writes for others; see io/output/sharing.h. */
static status_t receive_pieces(void *context, const void *message, int64_t bytes, diag_t *diag)
{
    return sharing_receive(&((parts_t *)context)->writer, message, bytes, diag);
}

status_t scattered_write(checkpoint_t *checkpoint, const node_t *node, saved_array_t *array,
                         diag_t *diag)
{
    comm_t *comm = checkpoint->comm;
    output_t *output = checkpoint->output;
    parts_t parts = own_parts(checkpoint, node);
    void *checksums = NULL;
    int64_t bytes = 0;
    status_t status = output_open_scratch_file(output, array->serial, DTYPE_UINT8, &parts.file,
                                               &(shape_t){0}, 0, &parts.writer, diag);
    TRY_OUT(comm_agree(comm, status, diag));
    TRY_OUT(
        comm_run(comm, write_parts, output->shares_blocks ? receive_pieces : NULL, &parts, diag));
    TRY_OUT(comm_gather(comm, parts.checksums, parts.count * (int64_t)sizeof(range_t), &checksums,
                        &bytes, diag));
    records_add(&array->records, RECORDS_RANGES, checksums, bytes / (int64_t)sizeof(range_t));
    array->file_bytes = intermediate_bytes(node);
    status = array_writer_flush(parts.writer, diag);
out:
    free(checksums);
    if (array_writer_close(&parts.writer, diag) != STATUS_OK)
        status = diag->status;
    return comm_agree(comm, status, diag);
}

status_t scattered_read(checkpoint_t *checkpoint, const node_t *node, const saved_array_t *array,
                        diag_t *diag)
{
    const parts_t parts = own_parts(checkpoint, node);
    char *path = scratch_file_path(&checkpoint->output->scratch, array->serial);
    source_t *file = NULL;
    status_t status = source_from_file(path, DTYPE_UINT8, &parts.file, &(shape_t){0}, &file, diag);
    for (int i = 0; i < parts.count && status == STATUS_OK; i++)
        status = read_box(file, &parts.place[i], parts.memory[i], &(totals_t){0}, diag);
    source_close(&file);
    free(path);
    return comm_agree(checkpoint->comm, status, diag);
}
