#include "plan/lowering.h"

#include <math.h>
#include <stdlib.h>

#include "plan/work.h"

/* Whether the node is materialized, and by a pass other than this one. */
static bool is_materialized_earlier(const lowering_t *lowering, node_t *node)
{
    const node_t *holder = intermediate_holder(lowering->intermediates, node);
    return holder &&
           !buffer_index_find(lowering->index, lowering->pass, holder)->is_materialized_here;
}

bool lowering_loads(const lowering_t *lowering, node_t *node)
{
    return node->kind == NODE_SOURCE || node->kind == NODE_TAKE ||
           is_materialized_earlier(lowering, node);
}

static span_t whole_axis(const node_t *node, int axis)
{
    return span_fixed(0, node->shape.extent[axis] - 1);
}

static buffer_t new_buffer(const lowering_t *lowering, node_t *node, const region_t *region)
{
    buffer_t buffer = {.role = BUFFER_COMPUTED,
                       .node = node,
                       .region = *region,
                       .consumer = lowering->statement->buffer,
                       .idle = lowering->statement->idle};
    if (!lowering_loads(lowering, node)) {
        /* A call fills its core axes whole, so all who want parts of them can share it. */
        for (int axis = 0; node->kind == NODE_CALL && axis < region->rank; axis++)
            if (has_axis(node->call->result[node->number].core_axes, axis))
                buffer.region.span[axis] = whole_axis(node, axis);
        return buffer;
    }
    const bool takes = node->kind == NODE_TAKE && !is_materialized_earlier(lowering, node);
    buffer.role = BUFFER_LOADED;
    buffer.from = takes ? node->operand[0] : node;
    buffer.rows = takes ? node->operand[1] : NULL;
    buffer.row_axis = node->axis;
    buffer.original =
        !is_materialized_earlier(lowering, buffer.from) || (takes && take_reads_original(node));
    load_close_gaps(lowering->intermediates, &buffer, &buffer.region);
    return buffer;
}

/* For the average tile. */
static double filling_cost(const lowering_t *lowering, const buffer_t *buffer,
                           const region_t *region, double idle)
{
    if (buffer->role == BUFFER_LOADED)
        return (1 - idle) * load_cost(lowering->intermediates, buffer, region);
    const shape_t capacity = region_capacity(region);
    return (1 - idle) * (double)shape_count(&capacity);
}

/* Grows `known` to serve `wanted` too, if that is no more work than filling both. */
static bool share(const lowering_t *lowering, buffer_t *known, const buffer_t *wanted)
{
    region_t hull;
    if (known->role != wanted->role || !region_hull(&known->region, &wanted->region, &hull))
        return false;
    if (known->role == BUFFER_LOADED)
        load_close_gaps(lowering->intermediates, known, &hull);
    double idle = 0;
    if (known->idle > 0 && wanted->idle > 0) /* at worst, different tiles need the two */
        idle = fmax(known->idle + wanted->idle - 1, idle_share(lowering->pass, &hull));
    if (!region_equal(&hull, &known->region) &&
        filling_cost(lowering, known, &hull, idle) >
            filling_cost(lowering, known, &known->region, known->idle) +
                filling_cost(lowering, known, &wanted->region, wanted->idle))
        return false;
    known->region = hull;
    known->idle = idle;
    if (lowering->pass->buffers.items[wanted->consumer].role == BUFFER_COMPUTED)
        known->consumer = wanted->consumer;
    return true;
}

static bool runs_in_each_batch(const pass_t *pass, const statement_t *statement)
{
    bool in_each = pass->buffers.items[statement->buffer].in_each_batch;
    for (int k = 0; statement->kind == STATEMENT_CALL && k < statement->value->call->result_count;
         k++)
        in_each |= pass->buffers.items[statement->results[k]].in_each_batch;
    return in_each;
}

int lowering_demand(lowering_t *lowering, node_t *node, const region_t *region, node_t *split)
{
    if (lowering->second_walk)
        return lowering->inputs.items[lowering->next_input++];
    pass_t *pass = lowering->pass;
    const buffer_t wanted = new_buffer(lowering, node, region);
    int index = buffer_index_find(lowering->index, pass, node)->first_recent;
    while (index != NO_BUFFER && !share(lowering, &pass->buffers.items[index], &wanted))
        index = buffer_index_next(lowering->index, pass, index);
    if (index == NO_BUFFER) {
        index = (int)pass->buffers.count;
        PUSH(pass->buffers, wanted);
    }
    pass->buffers.items[index].in_each_batch |= runs_in_each_batch(pass, lowering->statement);
    if (split)
        pass->buffers.items[index].split = split;
    PUSH(lowering->inputs, index);
    return index;
}

static void add_piece(lowering_t *lowering, statement_t statement)
{
    kernel_t *kernel = lowering->kernel = &lowering->trial_kernel;
    lowering->step = &lowering->trial_step;
    lowering->step->accesses.count = 0;
    kernel->operands.count = kernel->code.count = kernel->windows.count = 0;
    statement.first_input = lowering->inputs.count;
    lowering->work = statement.kind == STATEMENT_CALL ? element_work(statement.value) : 0;
    statement_walk(lowering, &statement);
    statement.work = lowering->work;
    statement.input_count = lowering->inputs.count - statement.first_input;
    statement.operands = kernel->operands.count;
    statement.instructions = kernel->code.count;
    PUSH(lowering->statements, statement);
}

static void add_statement(lowering_t *lowering, statement_t statement)
{
    statement.idle = lowering->pass->buffers.items[statement.buffer].idle;
    if (!statement.value->is_concatenated) {
        add_piece(lowering, statement);
        return;
    }
    const statements_t pieces = statement_pieces(lowering, &statement);
    for (int64_t i = 0; i < pieces.count; i++)
        add_piece(lowering, pieces.items[i]);
    free(pieces.items);
}

static statement_t statement_on(const lowering_t *lowering, statement_kind_t kind, int index)
{
    const buffer_t *buffer = &lowering->pass->buffers.items[index];
    return (statement_t){.kind = kind,
                         .buffer = index,
                         .value = buffer->node,
                         .region = buffer->region,
                         .to_buffer = map_identity(buffer->region.rank),
                         .resident = buffer->resident};
}

/* `terms` is the part of the reduction's operands that a batch folds. */
static void add_reduction(lowering_t *lowering, int index, const region_t *terms)
{
    const statement_t start = statement_on(lowering, STATEMENT_START, index);
    const node_t *node = start.value;
    statement_t fold = start, align = start;
    fold.region = *terms;
    fold.resident = align.resident =
        start.resident && lowering->pass->buffers.items[index].role != BUFFER_STATE;
    for (int axis = 0; axis < terms->rank; axis++) {
        if (has_axis(node->axes, axis)) {
            fold.to_buffer.target[axis] = NO_AXIS;
            fold.to_buffer.step[axis] = 0;
        } else {
            align.region.span[axis] = terms->span[axis];
        }
    }
    /* Last first, like all statements. */
    if (node->dependents) {
        fold.kind = STATEMENT_FOLD_DEPENDENTS;
        align.kind = STATEMENT_ALIGN;
        add_statement(lowering, fold);
        add_statement(lowering, align);
    }
    fold.kind = STATEMENT_FOLD;
    add_statement(lowering, fold);
    add_statement(lowering, start);
}

/* The operand is computed straight into the merged buffer, whole rows at a time. */
static statement_t merging_statement(lowering_t *lowering, int index)
{
    buffer_t *buffer = &lowering->pass->buffers.items[index];
    const node_t *node = buffer->node;
    node_t *operand = node->operand[0];
    const int first = node->axis, last = first + (int)node->number - 1;
    int64_t row = node->shape.extent[first] / operand->shape.extent[first];
    const span_t rows = span_of_rows(&buffer->region.span[first], row);
    statement_t statement = statement_on(lowering, STATEMENT_STORE, index);
    statement.value = operand;
    statement.region.rank = operand->shape.rank;
    for (int axis = 0; axis < operand->shape.rank; axis++) {
        const bool merged = axis >= first && axis <= last;
        int target = first;
        if (!merged) {
            target = axis < first ? axis : axis - (last - first);
            statement.region.span[axis] = buffer->region.span[target];
        } else if (axis == first) {
            statement.region.span[axis] = rows;
        } else {
            statement.region.span[axis] = whole_axis(operand, axis);
            row /= operand->shape.extent[axis];
        }
        statement.to_buffer.target[axis] = target;
        statement.to_buffer.step[axis] = merged ? row : 1;
    }
    return statement;
}

static void add_whole_reduction(lowering_t *lowering, int index)
{
    buffer_t *buffer = &lowering->pass->buffers.items[index];
    const node_t *node = buffer->node;
    const pass_t *pass = lowering->pass;
    region_t terms = buffer->region;
    for (int axis = 0; axis < terms.rank; axis++) {
        if (has_axis(node->axes, axis)) {
            buffer->region.span[axis] = whole_axis(node, axis);
            terms.span[axis] = whole_axis(node->operand[0], axis);
        }
    }
    /* One whose result every batch needs has to be finished in every batch. */
    buffer->is_carried = folds_groups(node) && batches_a_tile(pass) > 1 && !buffer->resident &&
                         !buffer->in_each_batch;
    if (buffer->is_carried) {
        buffer->in_each_batch = true;
        terms.span[1] = span_tiled(pass->rank, pass->dimension[pass->rank].tile,
                                   node->operand[0]->shape.extent[1]);
    }
    add_reduction(lowering, index, &terms);
}

/* Adds the statements that fill a computed buffer. */
static void produce(lowering_t *lowering, int index)
{
    node_t *node = lowering->pass->buffers.items[index].node;
    lowering->pass->buffers.items[index].has_statement = true;
    switch (node->kind) {
    case NODE_REDUCE:
        add_whole_reduction(lowering, index);
        break;
    case NODE_CALL:
        add_statement(lowering, call_statement(lowering, index));
        break;
    case NODE_MERGE:
        add_statement(lowering, merging_statement(lowering, index));
        break;
    case NODE_SOURCE:
    case NODE_CONSTANT:
    case NODE_INDEX:
    case NODE_NONZERO:
    case NODE_PACKED:
    case NODE_TAKE:
    case NODE_VIEW:
    case NODE_OP:
    case NODE_CAST:
    case NODE_BITCAST:
    case NODE_CHECK:
    case NODE_GATHER:
    case NODE_PAD:
    case NODE_WINDOW:
    case NODE_SPARSE_DOT:
    case NODE_CONCATENATE:
    case NODE_GROUPED:
    case NODE_FIELD: {
        statement_t statement = statement_on(lowering, STATEMENT_STORE, index);
        statement.root = node;
        add_statement(lowering, statement);
        break;
    }
    }
}

static region_t whole_region(const node_t *node)
{
    region_t region = {.rank = node->shape.rank};
    for (int axis = 0; axis < region.rank; axis++)
        region.span[axis] = whole_axis(node, axis);
    return region;
}

static void add_sink(lowering_t *lowering, sink_t *sink)
{
    pass_t *pass = lowering->pass;
    region_t region = whole_region(sink->space);
    for (int dim = 0; dim < pass->rank; dim++)
        if (pass->dimension[dim].tile < pass->dimension[dim].extent)
            region.span[sink->axis[dim]] =
                span_tiled(dim, pass->dimension[dim].tile * sink->scale[dim],
                           sink->space->shape.extent[sink->axis[dim]]);
    sink->buffer = (int)pass->buffers.count;
    if (sink->kind == SINK_FOLD) {
        PUSH(pass->buffers, (buffer_t){.role = BUFFER_STATE,
                                       .node = sink->node,
                                       .region = whole_region(sink->node),
                                       .resident = true,
                                       .consumer = NO_BUFFER});
        add_reduction(lowering, sink->buffer, &region);
    } else {
        PUSH(pass->buffers, (buffer_t){.role = BUFFER_OUTPUT,
                                       .node = sink->space,
                                       .region = region,
                                       .consumer = NO_BUFFER});
        statement_t statement = statement_on(lowering, STATEMENT_STORE, sink->buffer);
        /* The other sinks read a costly value from its buffer, so this one does too. */
        if (!intermediate_of(lowering->intermediates, sink->space)->is_costly)
            statement.root = sink->space;
        /* A copy would not keep the rows packed, so the call always fills this buffer itself. */
        if (sink->kind == SINK_PACKED)
            statement = call_statement(lowering, sink->buffer);
        add_statement(lowering, statement);
    }
}

/* Consumers come before producers, because a node stands behind its operands. */
static void find_statements(lowering_t *lowering)
{
    pass_t *pass = lowering->pass;
    for (int64_t i = 0; i < pass->sinks.count; i++)
        add_sink(lowering, &pass->sinks.items[i]);
    buffer_index_t *index = lowering->index;
    for (const node_t *node; (node = buffer_index_pop(index, pass));) {
        for (int i = buffer_index_find(index, pass, node)->first; i != NO_BUFFER;
             i = buffer_index_next(index, pass, i)) {
            buffer_t *buffer = &pass->buffers.items[i];
            if (buffer->role >= BUFFER_OUTPUT)
                continue;
            buffer->resident = pass->tiles > 1 && !region_moves(&buffer->region);
            if (buffer->role == BUFFER_COMPUTED && !buffer->has_statement)
                produce(lowering, i);
        }
    }
}

/* A statement can run once those below its level have; resident ones all run before the others. */
static int assign_levels(lowering_t *lowering)
{
    buffer_t *buffers = lowering->pass->buffers.items;
    int levels = 0;
    for (int64_t i = lowering->statements.count - 1; i >= 0; i--) {
        statement_t *statement = &lowering->statements.items[i];
        statement->level = buffers[statement->buffer].level;
        for (int64_t k = 0; k < statement->input_count; k++) {
            const buffer_t *input = &buffers[lowering->inputs.items[statement->first_input + k]];
            if (input->resident == statement->resident && input->level > statement->level)
                statement->level = input->level;
        }
        const int next = statement->level + 1;
        buffers[statement->buffer].level = next;
        if (statement->kind == STATEMENT_CALL)
            for (int k = 0; k < statement->value->call->result_count; k++)
                buffers[statement->results[k]].level = next;
        if (next > levels)
            levels = next;
    }
    return levels;
}

static uint32_t folded_axes(const statement_t *statement)
{
    return statement->kind == STATEMENT_FOLD || statement->kind == STATEMENT_FOLD_DEPENDENTS
               ? statement->value->axes
               : 0;
}

typedef enum { IN_FIRST_BATCH, IN_EACH_BATCH, IN_LAST_BATCH } timing_t;

/* In which of a tile's batches the statement runs. */
static timing_t timing_of(const lowering_t *lowering, const statement_t *statement)
{
    const buffer_t *buffer = &lowering->pass->buffers.items[statement->buffer];
    if (buffer->is_carried && statement->kind == STATEMENT_START)
        return IN_FIRST_BATCH;
    return buffer->in_each_batch ? IN_EACH_BATCH : IN_LAST_BATCH;
}

/* Padding reads just what its own consumers' windows need, so it must not run for another's sake.
 */
static bool can_join(const lowering_t *lowering, const statement_t *first, const statement_t *other)
{
    enum { MOST_OPERANDS = 96, MOST_INSTRUCTIONS = 1500 };
    const statement_t *const both[] = {first, other};
    for (int i = 0; i < 2; i++)
        if (both[i]->kind == STATEMENT_CALL ||
            (both[i]->kind == STATEMENT_STORE &&
             lowering->pass->buffers.items[both[i]->buffer].role != BUFFER_OUTPUT))
            return false;
    return other->level == first->level && other->resident == first->resident &&
           timing_of(lowering, other) == timing_of(lowering, first) &&
           folded_axes(other) == folded_axes(first) &&
           region_equal(&other->region, &first->region) &&
           lowering->kernel->operands.count + other->operands <= MOST_OPERANDS &&
           lowering->kernel->code.count + other->instructions <= MOST_INSTRUCTIONS;
}

/* One kernel for this statement and all later ones that can share it. */
static void emit_step(lowering_t *lowering, int64_t first_index)
{
    const statement_t *first = &lowering->statements.items[first_index];
    step_t step = {.region = first->region,
                   .resident = first->resident,
                   .starts_tile = timing_of(lowering, first) == IN_FIRST_BATCH,
                   .call = first->kind == STATEMENT_CALL ? first->value : NULL,
                   .kernel = lowering->pass->kernels.count};
    kernel_t kernel = {.box = region_capacity(&first->region), .reduced = folded_axes(first)};
    for (int axis = 0; axis < first->region.rank; axis++)
        if (span_moves(&first->region.span[axis]))
            kernel.ragged |= 1U << axis;
    lowering->step = &step;
    lowering->kernel = &kernel;
    for (int64_t i = first_index; i < lowering->statements.count; i++) {
        statement_t *statement = &lowering->statements.items[i];
        if (statement == first || (!statement->emitted && can_join(lowering, first, statement))) {
            lowering->next_input = statement->first_input;
            statement_walk(lowering, statement);
            statement->emitted = true;
        }
    }
    if (!step.call) {
        kernel_simplify(&kernel, step.joined);
        PUSH(lowering->pass->kernels, kernel);
    }
    PUSH(lowering->pass->steps, step);
}

static void keep_row_major_for_calls(const lowering_t *lowering)
{
    buffer_t *buffers = lowering->pass->buffers.items;
    for (const statement_t *call = lowering->statements.items;
         call < lowering->statements.items + lowering->statements.count; call++) {
        if (call->kind != STATEMENT_CALL)
            continue;
        for (int64_t k = 0; k < call->input_count; k++)
            buffers[lowering->inputs.items[call->first_input + k]].is_interleaved = false;
    }
}

static status_t emit_steps(lowering_t *lowering, diag_t *diag)
{
    for (int64_t i = 0; i < lowering->pass->buffers.count; i++) {
        const buffer_t *buffer = &lowering->pass->buffers.items[i];
        if (buffer->role == BUFFER_LOADED && buffer->node->kind == NODE_REDUCE)
            return FAIL(diag, "internal error: a reduction is read other than by its fields");
    }
    for (int64_t i = 0; i < lowering->statements.count; i++) {
        const statement_t *statement = &lowering->statements.items[i];
        if (statement->operands > KERNEL_MAX_OPERANDS) {
            diag_record(diag, STATUS_USAGE,
                        "this combines more than %d different arrays or slices at once",
                        KERNEL_MAX_OPERANDS);
            expression_locate(statement->value->place.expression, statement->value->place.offset,
                              diag);
            return STATUS_USAGE;
        }
    }
    keep_row_major_for_calls(lowering);
    write_results_directly(lowering);
    lowering->second_walk = true;
    for (int level = 0, levels = assign_levels(lowering); level < levels; level++)
        for (int64_t i = 0; i < lowering->statements.count; i++)
            if (lowering->statements.items[i].level == level &&
                !lowering->statements.items[i].emitted)
                emit_step(lowering, i);
    return STATUS_OK;
}

/* The first walk. */
static lowering_t begin_lowering(pass_t *pass, intermediates_t *intermediates)
{
    pass_clear_lowering(pass);
    pass->tiles = 1;
    for (int dim = 0; dim < pass->rank; dim++)
        pass->tiles *= ceil_div(pass->dimension[dim].extent, pass->dimension[dim].tile);
    lowering_t lowering = {
        .pass = pass, .intermediates = intermediates, .index = NEW(buffer_index_t, 1)};
    find_statements(&lowering);
    measure_footprint(&lowering);
    return lowering;
}

static void lowering_free(lowering_t *lowering)
{
    buffer_index_free(lowering->index);
    free(lowering->index);
    free(lowering->trial_step.accesses.items);
    kernel_free(&lowering->trial_kernel);
    free(lowering->statements.items);
    free(lowering->inputs.items);
    free(lowering->known.items);
}

void pass_measure(pass_t *pass, intermediates_t *intermediates)
{
    lowering_t lowering = begin_lowering(pass, intermediates);
    lowering_free(&lowering);
}

status_t pass_lower(pass_t *pass, intermediates_t *intermediates, diag_t *diag)
{
    lowering_t lowering = begin_lowering(pass, intermediates);
    const status_t status = emit_steps(&lowering, diag);
    lowering_free(&lowering);
    return status;
}
