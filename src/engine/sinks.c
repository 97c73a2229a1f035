/* Where a pass's results go, from their first byte to their entry in the journal. */
#include <stdlib.h>
#include <string.h>

#include "engine/pass.h"
#include "io/output/memory_writer.h"
#include "io/output/storage.h"
#include "ring/held.h"

static intermediate_t *intermediate_for(const execution_t *execution, const sink_t *sink)
{
    return intermediate_of(&execution->program->intermediates, sink->node);
}

bool sink_stays_in_memory(const execution_t *execution, const sink_t *sink)
{
    return sink->kind != SINK_DATASET && !intermediate_for(execution, sink)->is_large;
}

static holding_t *holding_for(const execution_t *execution, const sink_t *sink)
{
    return holding_of_sink(&execution->program->intermediates, sink);
}

bool sink_is_lost(const execution_t *execution, const sink_t *sink)
{
    const intermediate_t *intermediate = intermediate_for(execution, sink);
    return sink->kind == SINK_INTERMEDIATE && intermediate->is_large && !intermediate->ready &&
           !checkpoint_array(&execution->checkpoint, sink);
}

static status_t open_dataset(execution_t *execution, const pass_t *pass, int64_t index,
                             array_writer_t **writer, diag_t *diag)
{
    const sink_t *sink = &pass->sinks.items[index];
    journal_t *journal = &execution->checkpoint.journal;
    array_request_t request = {.array = checkpoint_array(&execution->checkpoint, sink),
                               .writer_id = index,
                               .threads = pass->threads};
    if (request.array && request.array->finished)
        return STATUS_OK;
    const output_dataset_t *dataset = &execution->program->results.items[sink->dataset].dataset;
    request.dataset = dataset;
    request.tile = dataset->shape;
    for (int dim = 0; dim < pass->rank; dim++)
        if (pass->dimension[dim].tile < pass->dimension[dim].extent)
            request.tile.extent[sink->axis[dim]] = pass->dimension[dim].tile * sink->scale[dim];
    if (!request.array) {
        request.array = journal_add(journal, dataset->path, dataset->dtype, &dataset->shape);
        request.array->storage = dataset->storage;
        request.is_new = true;
    }
    request.array->storage.padding = dataset->storage.padding;
    return execution->output->format->open_array(execution->output, journal, &request, writer,
                                                 diag);
}

static status_t allocate_fields(execution_t *execution, const sink_t *sink, diag_t *diag)
{
    const node_t *node = sink->node;
    for (int field = 0; field < field_count(node); field++)
        TRY(mem_bulk(shape_count(&node->shape) * dtype_size(field_dtype(node, field)),
                     "an intermediate result", &intermediate_for(execution, sink)->memory[field],
                     diag));
    return STATUS_OK;
}

static status_t open_intermediate(execution_t *execution, const pass_t *pass, int64_t index,
                                  bool continues, array_writer_t **writer, diag_t *diag)
{
    const sink_t *sink = &pass->sinks.items[index];
    const node_t *node = sink->node;
    holding_t *holding = holding_for(execution, sink);
    if (intermediate_for(execution, sink)->ready)
        return STATUS_OK;
    if (holding) {
        TRY(held_allocate(execution->dev, holding, comm_rank(execution->comm), diag));
        return held_writer_create(execution->dev, pass, index, holding,
                                  &execution->output->settings.peers, writer, diag);
    }
    const saved_array_t *array = continues ? checkpoint_array(&execution->checkpoint, sink)
                                           : checkpoint_renew(&execution->checkpoint, node);
    const shape_t *shape = sink->kind == SINK_PACKED ? &node->shape : &sink->space->shape;
    if (!sink_stays_in_memory(execution, sink))
        return output_open_scratch_file(execution->output, array->serial, node->dtype, shape,
                                        &sink->chunks, index, writer, diag);
    TRY(allocate_fields(execution, sink, diag));
    if (sink->kind != SINK_FOLD)
        *writer =
            memory_writer_create(intermediate_for(execution, sink)->memory[0], node->dtype, shape);
    return STATUS_OK;
}

status_t sinks_open(execution_t *execution, const pass_t *pass, bool continues,
                    array_writer_t **array_writers, diag_t *diag)
{
    const sink_t *sinks = pass->sinks.items;
    output_t *output = execution->output;
    journal_t *journal = &execution->checkpoint.journal;
    status_t status = STATUS_OK;
    if (!continues)
        journal->pass.data_start = journal->data_end;
    if (output->format->begin_pass)
        output->format->begin_pass(output, journal);
    for (int64_t i = 0; i < pass->sinks.count && status == STATUS_OK; i++) {
        if (sinks[i].kind == SINK_DATASET)
            status = open_dataset(execution, pass, i, &array_writers[i], diag);
        else
            status = open_intermediate(execution, pass, i, continues, &array_writers[i], diag);
    }
    if (status == STATUS_OK && output->format->begin_writing)
        status = output->format->begin_writing(output, journal, diag);
    journal->pass.fingerprint = checkpoint_pass_fingerprint(&execution->checkpoint, pass);
    TRY(comm_agree(execution->comm, status, diag));
    for (int64_t i = 0; i < pass->sinks.count && continues; i++)
        if (sink_stays_in_memory(execution, &sinks[i]))
            TRY(checkpoint_read_intermediate(&execution->checkpoint, sinks[i].node, diag));
    return STATUS_OK;
}

status_t sinks_open_lost(execution_t *execution, const pass_t *pass, array_writer_t **array_writers,
                         diag_t *diag)
{
    status_t status = STATUS_OK;
    for (int64_t i = 0; i < pass->sinks.count && status == STATUS_OK; i++)
        if (sink_is_lost(execution, &pass->sinks.items[i]))
            status = open_intermediate(execution, pass, i, false, &array_writers[i], diag);
    return comm_agree(execution->comm, status, diag);
}

status_t sinks_release(execution_t *execution, int64_t pass, diag_t *diag)
{
    const intermediates_t *intermediates = &execution->program->intermediates;
    status_t status = STATUS_OK;
    for (int64_t i = 0; i < intermediates->by_node.count; i++) {
        holding_t *holding = intermediates->by_node.items[i].holding;
        if (holding && holding->last_pass <= pass &&
            held_release(execution->dev, holding, diag) != STATUS_OK)
            status = STATUS_FAILED;
    }
    return status;
}

status_t sinks_begin_interval(execution_t *execution, diag_t *diag)
{
    return comm_counter_set(execution->comm, execution->checkpoint.journal.data_end, diag);
}

status_t sinks_end_interval(execution_t *execution, diag_t *diag)
{
    return comm_counter_get(execution->comm, &execution->checkpoint.journal.data_end, diag);
}

/* Rank 0's journal gets every rank's new records of where the pieces went. */
static status_t gather_records(execution_t *execution, const sink_t *sink, array_writer_t *writer,
                               diag_t *diag)
{
    saved_array_t *array = checkpoint_array(&execution->checkpoint, sink);
    records_t own = {0};
    status_t status = STATUS_OK;
    array_writer_take_records(writer, &own);
    for (record_kind_t kind = 0; kind < RECORD_KINDS && status == STATUS_OK; kind++) {
        void *all = NULL;
        int64_t bytes = 0;
        status = comm_gather(execution->comm, own.of[kind].items,
                             own.of[kind].count * record_bytes(kind), &all, &bytes, diag);
        records_add(&array->records, kind, all, bytes / record_bytes(kind));
        free(all);
    }
    records_free(&own);
    return status;
}

/* Gives every rank what all have computed of a node in memory, or the elements that it owns of a
 * scattered one. */
static status_t combine(execution_t *execution, const sink_t *sink, void *const *fields,
                        diag_t *diag)
{
    if (intermediate_for(execution, sink)->scatter)
        return scattered_reduce(execution, sink->node, fields, diag);
    if (sink->kind == SINK_FOLD)
        return combine_fields(execution->comm, sink->node, fields, diag);
    /* Each byte has been written by one rank, and is zero or the same on the others. */
    return comm_allreduce(execution->comm, fields[0], node_bytes(sink->node), DTYPE_UINT8, COMM_OR,
                          diag);
}

status_t sink_copy_combined(execution_t *execution, const sink_t *sink, void *fields[MAX_FIELDS],
                            diag_t *diag)
{
    const node_t *node = sink->node;
    const scatter_t *scatter = intermediate_for(execution, sink)->scatter;
    element_range_t *read = NEW(element_range_t, comm_size(execution->comm));
    read[0].end = shape_count(&node->shape);
    status_t status = STATUS_OK;
    memset((void *)fields, 0, MAX_FIELDS * sizeof *fields);
    for (int field = 0; field < field_count(node) && status == STATUS_OK; field++) {
        const int64_t bytes = shape_count(&node->shape) * dtype_size(field_dtype(node, field));
        status = mem_bulk(bytes, "a copy of an intermediate result", &fields[field], diag);
        if (status == STATUS_OK && !scatter)
            memcpy(fields[field], intermediate_for(execution, sink)->memory[field], (size_t)bytes);
    }
    TRY_OUT(comm_agree(execution->comm, status, diag));
    TRY_OUT(combine(execution, sink, fields, diag));
    if (scatter)
        TRY_OUT(scattered_distribute(execution, node, fields, read, diag));
out:
    free(read);
    if (status == STATUS_OK && comm_rank(execution->comm) == 0)
        return STATUS_OK;
    for (int field = 0; field < field_count(node); field++) {
        free(fields[field]);
        fields[field] = NULL;
    }
    return status;
}

static status_t save_sink(execution_t *execution, const sink_t *sink, array_writer_t *writer,
                          diag_t *diag)
{
    comm_t *comm = execution->comm;
    if (sink_stays_in_memory(execution, sink)) {
        TRY(combine(execution, sink, intermediate_for(execution, sink)->memory, diag));
        if (sink->kind == SINK_FOLD && !intermediate_for(execution, sink)->scatter)
            TRY(combine_keys(comm, sink->node, intermediate_for(execution, sink)->memory, diag));
        checkpoint_renew(&execution->checkpoint, sink->node);
        return checkpoint_write_intermediate(&execution->checkpoint, sink->node, diag);
    }
    if (!writer || holding_for(execution, sink))
        return STATUS_OK;
    TRY(gather_records(execution, sink, writer, diag));
    return comm_agree(comm, array_writer_flush(writer, diag), diag);
}

status_t sinks_save(execution_t *execution, const pass_t *pass,
                    array_writer_t *const *array_writers, diag_t *diag)
{
    const double since = clock_seconds();
    if (!execution->output->format->is_persistent)
        return STATUS_OK;
    for (int64_t i = 0; i < pass->sinks.count; i++)
        TRY(save_sink(execution, &pass->sinks.items[i], array_writers[i], diag));
    return checkpoint_save(&execution->checkpoint, since, diag);
}

/* Makes a finished intermediate result readable. */
static status_t publish_intermediate(execution_t *execution, const sink_t *sink, diag_t *diag)
{
    const node_t *node = sink->node;
    intermediate_t *intermediate = intermediate_for(execution, sink);
    intermediate->ready = true;
    if (intermediate->is_large) {
        char *path = scratch_file_path(&execution->output->scratch,
                                       checkpoint_array(&execution->checkpoint, sink)->serial);
        const status_t status = source_from_file(
            path, node->dtype, &node->shape, &intermediate->blocks, &intermediate->source[0], diag);
        free(path);
        return comm_agree(execution->comm, status, diag);
    }
    if (intermediate->scatter)
        TRY(scattered_distribute(execution, node, intermediate->memory, intermediate->scatter->read,
                                 diag));
    for (int field = 0; field < field_count(node); field++)
        intermediate->source[field] =
            source_from_memory(intermediate->memory[field], field_dtype(node, field), &node->shape);
    return STATUS_OK;
}

static status_t finish_intermediate(execution_t *execution, const sink_t *sink,
                                    array_writer_t **writer, diag_t *diag)
{
    intermediate_t *intermediate = intermediate_for(execution, sink);
    if (intermediate->ready || intermediate->holding) {
        intermediate->ready = true; /* no journal knows of a held one */
        return STATUS_OK;
    }
    if (sink_stays_in_memory(execution, sink)) {
        TRY(combine(execution, sink, intermediate_for(execution, sink)->memory, diag));
        checkpoint_renew(&execution->checkpoint, sink->node);
    } else {
        TRY(gather_records(execution, sink, *writer, diag));
        TRY(comm_agree(execution->comm, array_writer_close(writer, diag), diag));
    }
    saved_array_t *array = checkpoint_array(&execution->checkpoint, sink);
    array->finished = true;
    array->file_bytes = intermediate_bytes(sink->node);
    if (sink->chunks.rank > 0) /* blocks at the array's edges are padded */
        array->file_bytes = storage_fixed_bytes(sink->node->dtype, &sink->node->shape,
                                                &(storage_t){.chunks = sink->chunks});
    PUSH(execution->checkpoint.unsaved, sink->node);
    return publish_intermediate(execution, sink, diag);
}

status_t sink_finish(execution_t *execution, const sink_t *sink, array_writer_t **writer,
                     diag_t *diag)
{
    if (sink->kind != SINK_DATASET)
        return finish_intermediate(execution, sink, writer, diag);
    if (!*writer)
        return STATUS_OK;
    TRY(gather_records(execution, sink, *writer, diag));
    output_t *output = execution->output;
    saved_array_t *array = checkpoint_array(&execution->checkpoint, sink);
    array->finished = true;
    const status_t status =
        output->format->finish_array(output, &execution->checkpoint.journal, array, *writer, diag);
    return comm_agree(execution->comm, status, diag);
}

status_t sink_restore(execution_t *execution, const sink_t *sink, diag_t *diag)
{
    if (sink_stays_in_memory(execution, sink)) {
        TRY(comm_agree(execution->comm, allocate_fields(execution, sink, diag), diag));
        TRY(checkpoint_read_intermediate(&execution->checkpoint, sink->node, diag));
    }
    return publish_intermediate(execution, sink, diag);
}
