/* What a lowered pass takes in memory and in time. Times are rough and only rank one tiling against
 * another; their unit is the moving of one byte. */
#include <math.h>

#include "graph/packing.h"
#include "io/input/reading.h"
#include "plan/holding.h"
#include "plan/lowering.h"
#include "plan/packed.h"

enum {
    READING_A_RUN = 4096, /* the system call */
    WRITING_A_RUN = 16384,
    COPYING_A_RUN = 64,
    TASK_BYTES = 1 << 20,
    ALIGNMENT = 256,
    LEAST_ZERO_COPY = 4 << 20, /* a smaller load is copied within the cache, and frees its slot */
};

static const double COMPUTING_A_POINT = 0.25;

/* How the array behind a load lies in storage. */
typedef struct {
    source_info_t info;
    const source_t *input; /* NULL unless it is one of the job's inputs */
    bool in_memory; /* a large intermediate counts as a file, since it may turn out to be one */
} stored_t;

static stored_t stored_form(intermediates_t *intermediates, const buffer_t *buffer)
{
    node_t *from = buffer->from;
    if (buffer->original)
        return (stored_t){.info = *source_info(from->source),
                          .input = from->is_input ? from->source : NULL,
                          .in_memory = source_part_count(from->source) == 0};
    const intermediate_t *intermediate =
        intermediate_of(intermediates, intermediate_holder(intermediates, from));
    const bool chunked = intermediate->blocks.rank > 0;
    return (stored_t){
        .info = {.dtype = from->dtype,
                 .shape = from->shape,
                 .chunked = chunked,
                 .chunk = chunked ? intermediate->blocks : shape_ones(from->shape.rank),
                 .stored_bytes = node_bytes(from)},
        .in_memory = !intermediate->is_large};
}

void load_close_gaps(intermediates_t *intermediates, const buffer_t *buffer, region_t *region)
{
    const source_info_t info = stored_form(intermediates, buffer).info;
    int64_t stride[MAX_RANK];
    shape_strides(&info.shape, stride);
    for (int axis = 0; axis < region->rank; axis++) {
        const int64_t step = region->span[axis].step;
        const bool saves = info.chunked ? step > info.chunk.extent[axis]
                                        : mul_saturated(step, stride[axis]) >=
                                              READING_A_RUN / dtype_size(info.dtype);
        if (step > 1 && !saves && !(buffer->rows && axis == buffer->row_axis))
            span_extend(&region->span[axis], 0);
    }
}

/* How many chunks one tile touches. */
typedef struct {
    double usually;
    int64_t at_most;
} touched_t;

static touched_t chunks_along(const span_t *span, int64_t chunk)
{
    const int64_t count = span_capacity(span), width = (count - 1) * span->step;
    if (span->step >= chunk)
        return (touched_t){.usually = (double)count, .at_most = count};
    bool aligned = span->over == 1;
    for (int dim = 0; dim < MAX_RANK; dim++)
        aligned &= span->slope[dim] % chunk == 0;
    const int64_t all = span->most / chunk - span->least / chunk + 1;
    const int64_t at_most =
        min64(all, aligned ? floor_div(span->high, chunk) - floor_div(span->low, chunk) + 1
                           : ceil_div(width, chunk) + 1);
    return (touched_t){.usually = aligned ? (double)at_most
                                          : fmin((double)all, (double)width / (double)chunk + 1),
                       .at_most = at_most};
}

/* Those of a condition and of groups do, also after a slice or a choice of some. */
static bool rows_rise(const node_t *rows)
{
    if (places_among(rows) || rows->kind == NODE_INDEX || rows->kind == NODE_CONSTANT ||
        rows->is_sorted)
        return true;
    const bool keeps_order =
        rows->kind == NODE_TAKE || rows->kind == NODE_VIEW || rows->kind == NODE_MERGE ||
        (rows->kind == NODE_OP && (rows->op == OP_ADD || rows->op == OP_MULTIPLY));
    return keeps_order && rows_rise(rows->operand[0]) &&
           (!rows->operand[1] || rows_rise(rows->operand[1]));
}

/* Where rows rise, neighbours share chunks. */
static touched_t chunks_of_rows(const buffer_t *buffer, int64_t count, int64_t chunks)
{
    const int64_t at_most = min64(count, chunks);
    const double share = (double)count / (double)buffer->rows->shape.extent[0] * (double)chunks + 1;
    return (touched_t){.usually =
                           rows_rise(buffer->rows) ? fmin((double)at_most, share) : (double)at_most,
                       .at_most = at_most};
}

static touched_t chunks_touched(const buffer_t *buffer, const source_info_t *info,
                                const region_t *region)
{
    touched_t all = {.usually = 1, .at_most = 1};
    for (int axis = 0; axis < region->rank; axis++) {
        const int64_t chunk = info->chunk.extent[axis];
        const touched_t along = buffer->rows && axis == buffer->row_axis
                                    ? chunks_of_rows(buffer, span_capacity(&region->span[axis]),
                                                     ceil_div(info->shape.extent[axis], chunk))
                                    : chunks_along(&region->span[axis], chunk);
        all = (touched_t){.usually = all.usually * along.usually,
                          .at_most = mul_saturated(all.at_most, along.at_most)};
    }
    return all;
}

/* The stretches into which a region falls, in storage that is dense within `unit`. */
static double count_runs(const region_t *region, const shape_t *unit, int broken_axis)
{
    const shape_t capacity = region_capacity(region);
    double length = 1;
    for (int axis = region->rank - 1;
         axis >= 0 && axis != broken_axis && region->span[axis].step <= 1; axis--) {
        length *= (double)min64(capacity.extent[axis], unit->extent[axis]);
        if (capacity.extent[axis] < unit->extent[axis])
            break;
    }
    return (double)shape_count(&capacity) / length;
}

static int64_t region_bytes(const region_t *region, dtype_t dtype)
{
    const shape_t capacity = region_capacity(region);
    return mul_saturated(shape_count(&capacity), dtype_size(dtype));
}

static int64_t chunk_bytes(const shape_t *chunk, dtype_t dtype)
{
    return shape_count(chunk) * dtype_size(dtype);
}

static double decoded_bytes(const buffer_t *buffer, const source_info_t *info,
                            const region_t *region)
{
    if (!info->whole_chunks)
        return (double)region_bytes(region, info->dtype);
    return chunks_touched(buffer, info, region).usually *
           (double)chunk_bytes(&info->chunk, info->dtype);
}

double load_cost(intermediates_t *intermediates, const buffer_t *buffer, const region_t *region)
{
    const stored_t stored = stored_form(intermediates, buffer);
    const source_info_t *info = &stored.info;
    const double bytes = (double)region_bytes(region, info->dtype);
    if (info->whole_chunks)
        return bytes + DECODING_A_BYTE * decoded_bytes(buffer, info, region);
    const double runs = count_runs(region, info->chunked ? &info->chunk : &info->shape,
                                   buffer->rows ? buffer->row_axis : NO_AXIS);
    return bytes + runs * (stored.in_memory ? COPYING_A_RUN : READING_A_RUN);
}

/* Sizes stop growing long before they overflow, and long after anything could hold them. */
static int64_t claim(int64_t *used, int64_t bytes)
{
    const int64_t offset = *used, huge = (int64_t)1 << 56;
    *used = min64(offset + round_up(min64(bytes, huge), ALIGNMENT), huge);
    return offset;
}

/* With room for the chunks that joins off the grid add, which are not always there to give work. */
static compressed_capacity_t capacity_for(const buffer_t *buffer, const stored_t *stored,
                                          int64_t chunks)
{
    const compressed_capacity_t usual = reading_compressed_capacity(stored->input, chunks, chunks);
    if (!usual.chunks || (buffer->rows && buffer->row_axis == 0))
        return usual;
    const span_t *span = &buffer->region.span[0];
    const int64_t layers = chunks_along(span, stored->info.chunk.extent[0]).at_most;
    const int64_t most =
        reading_most_layers(stored->input, (span_capacity(span) - 1) * span->step + 1);
    chunks = mul_saturated(chunks / layers, max64(layers, min64(most, span_capacity(span))));
    compressed_capacity_t capacity = reading_compressed_capacity(stored->input, chunks, chunks);
    capacity.tasks = usual.tasks;
    return capacity;
}

/* A reading lists the chunks along each axis, or all of them for a device to decode. With tiny
 * chunks that outweighs the data; a short list is left to a rank's fixed overhead. */
static int64_t chunk_list_bytes(const buffer_t *buffer, const source_info_t *info, int64_t chunks)
{
    enum { FOR_A_CELL = 96, FOR_A_COMPRESSED_CHUNK = 224, NEGLIGIBLE = 256 << 10 };
    double bytes = buffer->compressed.bytes ? FOR_A_COMPRESSED_CHUNK * (double)chunks : 0;
    for (int axis = 0; info->chunked && axis < info->shape.rank; axis++)
        bytes += FOR_A_CELL *
                 (double)chunks_along(&buffer->region.span[axis], info->chunk.extent[axis]).at_most;
    return (int64_t)fmin(fmax(bytes - NEGLIGIBLE, 0), 0x1p56);
}

static void measure_load(const lowering_t *lowering, buffer_t *buffer, footprint_t *footprint)
{
    const stored_t stored = stored_form(lowering->intermediates, buffer);
    const source_info_t *info = &stored.info;
    const double times =
        buffer->resident ? 1 : (1 - buffer->idle) * batches_filling(lowering->pass, buffer);
    const double decoded = times * decoded_bytes(buffer, info, &buffer->region);
    const int64_t chunks = chunks_touched(buffer, info, &buffer->region).at_most;
    buffer->from_memory = stored.in_memory;
    buffer->cost = times * load_cost(lowering->intermediates, buffer, &buffer->region);
    buffer->decoding_cost = info->whole_chunks ? DECODING_A_BYTE * decoded : 0;
    footprint->reads_inputs |= stored.input != NULL;
    if (stored.input)
        footprint->stored_bytes +=
            decoded * (double)info->stored_bytes / (double)node_bytes(buffer->from);
    if (info->whole_chunks)
        footprint->largest_chunk =
            max64(footprint->largest_chunk,
                  max64(chunk_bytes(&info->chunk, info->dtype), info->chunk_bytes));
    if (stored.input && !buffer->resident &&
        !(buffer->rows && info->chunk.extent[buffer->row_axis] > 1))
        buffer->compressed = capacity_for(buffer, &stored, chunks);
    const int64_t least_tasks = lowering->pass->least_lz77_tasks;
    footprint->has_lz77 |= buffer->compressed.chunks > 0;
    if (buffer->compressed.chunks && (least_tasks == 0 || buffer->compressed.tasks < least_tasks))
        buffer->compressed = (compressed_capacity_t){0};
    const holding_t *holding = holding_of_load(lowering->intermediates, buffer);
    buffer->stays_on_device = holding && holding->most_bytes[TIER_HOST] == 0;
    if (buffer->stays_on_device)
        return;
    if (buffer->resident || buffer->compressed.bytes)
        footprint->fallback_bytes = max64(footprint->fallback_bytes, buffer->bytes);
    if (buffer->rows) /* the list, and what the reader makes of it */
        claim(&footprint->row_lists,
              mul_saturated(span_capacity(&buffer->region.span[buffer->row_axis]), 32));
    if (buffer->resident) {
        claim(&footprint->resident_inputs, stored.input ? buffer->bytes : 0);
        return;
    }
    claim(&footprint->chunk_lists, chunk_list_bytes(buffer, info, chunks));
    const int64_t staged = buffer->compressed.bytes ? buffer->compressed.bytes : buffer->bytes;
    const bool pipelined = buffer->compressed.bytes && lowering->pass->pipelined_upload;
    buffer->is_zero_copy = lowering->pass->on_cpu && !holding && !buffer->compressed.bytes &&
                           buffer->bytes >= LEAST_ZERO_COPY;
    footprint->has_zero_copy |= buffer->is_zero_copy;
    if (pipelined)
        buffer->compressed.bounce_bytes = BOUNCE_BYTES;
    else
        buffer->compressed.tables = buffer->compressed.bytes;
    buffer->host_offset =
        claim(&footprint->slot_in, pipelined ? buffer->compressed.tables : staged);
    claim(&footprint->transfer,
          (int64_t)((1 - buffer->idle) * (double)min64(staged, (int64_t)1 << 56)));
    buffer->compressed_offset =
        claim(pipelined ? &footprint->staging : &footprint->workspace, buffer->compressed.bytes);
    footprint->idle_bytes +=
        buffer->idle * (double)(pipelined ? 0 : staged + buffer->compressed.bytes);
    footprint->tasks +=
        min64(info->whole_chunks ? chunks : INT32_MAX, ceil_div(staged, TASK_BYTES));
}

/* A dataset's chunks are large, but an intermediate's blocks need not be. Those that are neighbours
 * in the file make one run. */
static double count_written_runs(const sink_t *sink, const buffer_t *buffer)
{
    if (sink->chunks.rank == 0)
        return count_runs(&buffer->region, &buffer->node->shape, NO_AXIS);
    if (sink->kind == SINK_DATASET)
        return 1;
    const shape_t capacity = region_capacity(&buffer->region),
                  blocks = shape_grid(&capacity, &sink->chunks);
    double runs = 1;
    bool is_broken = false;
    for (int axis = capacity.rank - 1; axis >= 0; axis--) {
        runs *= is_broken ? (double)blocks.extent[axis] : 1;
        is_broken |= capacity.extent[axis] < buffer->node->shape.extent[axis];
    }
    return runs;
}

static void measure_output(const lowering_t *lowering, const sink_t *sink, footprint_t *footprint,
                           int64_t *encoder_scratch)
{
    enum { USUAL_RATIO = 4, LEAST_DEFLATED_BYTES = 256 << 10 };
    const pass_t *pass = lowering->pass;
    buffer_t *buffer = &pass->buffers.items[sink->buffer];
    const double runs = count_written_runs(sink, buffer);
    buffer->cost = (double)pass->tiles * ((double)buffer->bytes + runs * WRITING_A_RUN);
    const holding_t *holding = holding_of_sink(lowering->intermediates, sink);
    buffer->stays_on_device =
        holding && holding->most_bytes[TIER_HOST] == 0 && holding->message_bytes == 0;
    if (buffer->stays_on_device)
        return;
    int64_t staged = buffer->bytes;
    /* A GPU takes a millisecond or two to deflate a box, however small it is. */
    const bool is_small =
        sink->encoded == DEVICE_CODEC_SHUFFLE_DEFLATE && buffer->bytes < LEAST_DEFLATED_BYTES;
    buffer->encoded = is_small ? DEVICE_CODEC_NONE : sink->encoded;
    if (buffer->encoded) {
        box_t largest;
        region_box(&buffer->region, (const int64_t[MAX_RANK]){0}, &largest);
        const encoding_t encoding =
            encoding_plan(buffer->encoded, &largest, &sink->chunks, buffer->node->dtype);
        staged = encoding.host_bytes;
        /* Outputs are encoded one after another, so they share the end of the workspace. */
        buffer->compressed_offset = footprint->workspace;
        *encoder_scratch = max64(*encoder_scratch, encoding.scratch_bytes);
    } else if (sink->chunks.rank) {
        footprint->largest_chunk =
            max64(footprint->largest_chunk, chunk_bytes(&sink->chunks, buffer->node->dtype));
    }
    if (!buffer->in_slot)
        buffer->host_offset = claim(&footprint->slot_out, staged);
    claim(&footprint->transfer, buffer->encoded ? staged / USUAL_RATIO : staged);
}

static int64_t field_bytes(const pass_t *pass, const buffer_t *buffer, int field)
{
    const bool may_be_packed = buffer->role == BUFFER_OUTPUT && buffer->node->kind == NODE_CALL;
    for (int64_t i = 0; may_be_packed && i < pass->sinks.count; i++) {
        const sink_t *sink = &pass->sinks.items[i];
        if (sink->kind == SINK_PACKED && sink->space == buffer->node)
            return packed_most_bytes(sink, &buffer->region);
    }
    return region_bytes(&buffer->region, field_dtype(buffer->node, field));
}

void measure_footprint(const lowering_t *lowering)
{
    pass_t *pass = lowering->pass;
    footprint_t footprint = {0};
    int64_t operator_workspace = 0, encoder_scratch = 0;
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        buffer_t *buffer = &pass->buffers.items[i];
        int64_t *used =
            buffer->resident || buffer->is_carried ? &footprint.resident : &footprint.workspace;
        buffer->in_slot =
            buffer->role == BUFFER_OUTPUT && pass->sinks.items[0].lending.where == LEND_ON_DEVICE;
        if (buffer->in_slot)
            used = &footprint.slot_device;
        for (int field = 0; field < field_count(buffer->node); field++) {
            const int64_t bytes = field_bytes(pass, buffer, field);
            buffer->offset[field] = claim(used, bytes);
            claim(&buffer->bytes, bytes);
        }
        if (!buffer->resident)
            footprint.idle_bytes += buffer->idle * (double)buffer->bytes;
        if (buffer->role == BUFFER_STATE || buffer->is_carried)
            claim(&footprint.state, buffer->bytes);
        if (buffer->role == BUFFER_LOADED)
            measure_load(lowering, buffer, &footprint);
        operator_workspace = max64(operator_workspace, max64(buffer->operator_workspace,
                                                             buffer->compressed.scratch_bytes));
    }
    pass->operator_workspace_offset = claim(&footprint.workspace, operator_workspace);
    for (int64_t i = 0; i < pass->sinks.count; i++)
        if (pass->sinks.items[i].kind != SINK_FOLD)
            measure_output(lowering, &pass->sinks.items[i], &footprint, &encoder_scratch);
    claim(&footprint.workspace, encoder_scratch);
    for (int64_t i = 0; i < pass->buffers.count; i++) {
        footprint.cost += pass->buffers.items[i].cost;
        footprint.decoding_cost += pass->buffers.items[i].decoding_cost;
    }
    for (int64_t i = 0; i < lowering->statements.count; i++) {
        const statement_t *statement = &lowering->statements.items[i];
        const double points = (double)region_bytes(&statement->region, DTYPE_BOOL);
        double cost = COMPUTING_A_POINT;
        if (statement->kind == STATEMENT_CALL)
            cost += statement->value->call->op->cost_per_element;
        const double times =
            statement->resident
                ? 1
                : (1 - statement->idle) *
                      batches_filling(pass, &pass->buffers.items[statement->buffer]);
        footprint.cost += cost * points * times;
        footprint.work += statement->work * points * times;
        footprint.points = fmax(footprint.points, statement->resident ? 0 : points);
    }
    pass->footprint = footprint;
}
