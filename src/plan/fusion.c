/* Turns nodes into one kernel's instructions, looking through views and stopping at buffers.
 * Functions that hold a region are not inlined, to keep the frames of the recursion small. */
#include "plan/lowering.h"
#include "plan/work.h"

int64_t fuse_stride(const lowering_t *lowering, int buffer, int axis)
{
    int64_t stride[MAX_RANK];
    buffer_strides(&lowering->pass->buffers.items[buffer], stride);
    return stride[axis];
}

/* How many elements of the buffer lie between indices that are `distance` apart along an axis. */
static int64_t elements_apart(const lowering_t *lowering, int buffer, int axis, int64_t distance)
{
    if (axis == NO_AXIS || !lowering->second_walk) /* until then, sizes may be beyond all bounds */
        return 0;
    if (buffer == NO_BUFFER)
        return distance;
    const int64_t step = lowering->pass->buffers.items[buffer].region.span[axis].step;
    return distance / max64(step, 1) * fuse_stride(lowering, buffer, axis);
}

int fuse_operand(lowering_t *lowering, access_t access)
{
    step_t *step = lowering->step;
    for (int i = 0; i < step->accesses.count; i++) {
        access_t *known = &step->accesses.items[i];
        if (known->buffer == access.buffer && known->field == access.field &&
            map_equal(&known->map, &access.map)) {
            known->written |= access.written;
            return i;
        }
    }
    operand_t operand = {.dtype = DTYPE_INT64};
    if (access.buffer != NO_BUFFER)
        operand.dtype =
            field_dtype(lowering->pass->buffers.items[access.buffer].node, access.field);
    const region_t *region = &lowering->statement->region;
    for (int axis = 0; axis < region->rank; axis++)
        operand.stride[axis] = elements_apart(lowering, access.buffer, access.map.target[axis],
                                              access.map.step[axis] * region->span[axis].step);
    PUSH(step->accesses, access);
    PUSH(lowering->kernel->operands, operand);
    return (int)step->accesses.count - 1;
}

/* A node as it lies in a buffer. */
typedef struct {
    int buffer, field;
    axis_map_t view; /* from the node to the buffer */
} located_t;

static bool splits_an_axis(const node_t *view)
{
    uint32_t seen = 0;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        if (view->map.target[axis] != NO_AXIS && has_axis(seen, view->map.target[axis]))
            return true;
        seen |= view->map.target[axis] == NO_AXIS ? 0 : 1U << view->map.target[axis];
    }
    return false;
}

static located_t locate(lowering_t *lowering, node_t *node, region_t region)
{
    located_t located = {.view = map_identity(node->shape.rank)};
    node_t *split = lowering->split;
    if (node->kind == NODE_VIEW && !lowering_loads(lowering, node)) {
        split = splits_an_axis(node) ? node : split;
        located.view = node->map;
        node = node->operand[0];
        region = region_mapped(&region, &located.view, node->shape.rank);
    }
    node_t *field = node->kind == NODE_FIELD && !lowering_loads(lowering, node) ? node : NULL;
    if (field) {
        located.field = (int)node->number;
        node = node->operand[0];
    }
    located.buffer = lowering_demand(lowering, node, &region, split);
    if (field && node->number == 0 && field != lowering->statement->root)
        lowering->pass->buffers.items[located.buffer].field = field;
    return located;
}

static int operand_at(lowering_t *lowering, const located_t *located, const axis_map_t *map)
{
    return fuse_operand(
        lowering,
        (access_t){.buffer = located->buffer,
                   .field = located->field,
                   .map = map_compose(map, lowering->statement->region.rank, &located->view),
                   .written = false});
}

static int64_t stride_along(const lowering_t *lowering, const located_t *located, int axis)
{
    return elements_apart(lowering, located->buffer, located->view.target[axis],
                          located->view.step[axis]);
}

static region_t reached(const lowering_t *lowering, const node_t *node, const axis_map_t *map)
{
    return region_mapped(&lowering->statement->region, map, node->shape.rank);
}

/* The map that stays at index 0 of these axes. */
static axis_map_t without_axes(const lowering_t *lowering, axis_map_t map, uint32_t axes)
{
    for (int axis = 0; axis < MAX_RANK; axis++) {
        if (has_axis(axes, axis))
            map.offset[axis] = 0;
        if (axis < lowering->statement->region.rank && map.target[axis] != NO_AXIS &&
            has_axis(axes, map.target[axis])) {
            map.target[axis] = NO_AXIS;
            map.step[axis] = 0;
        }
    }
    return map;
}

__attribute__((noinline)) static int load_value(lowering_t *lowering, node_t *node,
                                                const axis_map_t *map)
{
    const located_t located = locate(lowering, node, reached(lowering, node, map));
    return kernel_load(lowering->kernel, operand_at(lowering, &located, map), 0);
}

/* The index along one axis of the node that `map` leads to, plus `shift`. */
static int index_value(lowering_t *lowering, const axis_map_t *map, int axis, int64_t shift)
{
    axis_map_t along = {.offset = {shift}};
    for (int other = 0; other < MAX_RANK; other++)
        along.target[other] = other == axis ? 0 : NO_AXIS;
    along.step[axis] = 1;
    instruction_t index = instruction_blank(DO_INDEX, DTYPE_INT64);
    index.operand[0] = fuse_operand(
        lowering, (access_t){.buffer = NO_BUFFER,
                             .field = 0,
                             .map = map_compose(map, lowering->statement->region.rank, &along),
                             .written = false});
    return kernel_emit(lowering->kernel, &index);
}

static int gathered(lowering_t *lowering, const located_t *table, const axis_map_t *map,
                    dtype_t dtype, int offset)
{
    instruction_t gather = instruction_blank(DO_GATHER, dtype);
    gather.operand[0] = operand_at(lowering, table, map);
    gather.arg[0] = offset;
    return kernel_emit(lowering->kernel, &gather);
}

/* All of one axis of the node, and what `map` reaches of the others. `map` then ignores that axis.
 */
static located_t locate_whole_axis(lowering_t *lowering, node_t *node, axis_map_t *map, int axis)
{
    *map = without_axes(lowering, *map, 1U << axis);
    region_t region = reached(lowering, node, map);
    region.span[axis] = span_fixed(0, node->shape.extent[axis] - 1);
    return locate(lowering, node, region);
}

__attribute__((noinline)) static int gather_value(lowering_t *lowering, const node_t *node,
                                                  axis_map_t map, int index)
{
    const located_t table = locate_whole_axis(lowering, node->operand[0], &map, node->axis);
    const int offset = kernel_op_number(lowering->kernel, OP_MULTIPLY, index,
                                        stride_along(lowering, &table, node->axis));
    return gathered(lowering, &table, &map, node->dtype, offset);
}

/* Folds an index that lies at most `outside` beyond either end back into 0 to extent - 1. */
static int inside_index(kernel_t *kernel, int index, int64_t extent, int64_t outside, bool reflects)
{
    if (!reflects)
        return kernel_op_number(kernel, OP_MINIMUM, kernel_op_number(kernel, OP_MAXIMUM, index, 0),
                                extent - 1);
    index =
        kernel_op(kernel, OP_MAXIMUM, index, kernel_op_number(kernel, OP_XOR, index, -1), NO_VALUE);
    if (outside > extent)
        index = kernel_op_number(kernel, OP_REMAINDER, index, 2 * extent);
    const int mirrored = kernel_op(
        kernel, OP_SUBTRACT, kernel_constant(kernel, DTYPE_INT64, 2 * extent - 1), index, NO_VALUE);
    return kernel_op(kernel, OP_MINIMUM, index, mirrored, NO_VALUE);
}

/* Whole windows are asked for, and what a window sees beyond an edge it also holds itself. So the
 * region without the padding is all that is needed. */
__attribute__((noinline)) static int pad_value(lowering_t *lowering, const node_t *node,
                                               const axis_map_t *map)
{
    kernel_t *kernel = lowering->kernel;
    node_t *operand = node->operand[0];
    axis_map_t shifted = *map;
    uint32_t padded = 0;
    for (int axis = 0; axis < node->shape.rank; axis++) {
        shifted.offset[axis] -= node->size[axis];
        if (node->shape.extent[axis] > operand->shape.extent[axis])
            padded |= 1U << axis;
    }
    region_t region = reached(lowering, operand, &shifted);
    for (int axis = 0; axis < node->shape.rank; axis++)
        span_clip(&region.span[axis], operand->shape.extent[axis]);
    const located_t located = locate(lowering, operand, region);
    int offset = kernel_constant(kernel, DTYPE_INT64, 0);
    for (int axis = 0; axis < node->shape.rank; axis++) {
        if (!has_axis(padded, axis))
            continue;
        const int index = inside_index(kernel, index_value(lowering, map, axis, -node->size[axis]),
                                       operand->shape.extent[axis], node->size[axis], node->number);
        offset = kernel_op(
            kernel, OP_ADD, offset,
            kernel_op_number(kernel, OP_MULTIPLY, index, stride_along(lowering, &located, axis)),
            NO_VALUE);
    }
    const axis_map_t others = without_axes(lowering, *map, padded);
    return gathered(lowering, &located, &others, node->dtype, offset);
}

enum { MOST_TAPS_SORTED = 49 };

/* Batcher's odd-even merge sort; what does not lead to the wanted place is dropped later. */
static int sorted_place(kernel_t *kernel, int operand, const window_t *window, int64_t place)
{
    const int count = (int)window_taps(window);
    int value[MOST_TAPS_SORTED] = {0};
    for (int tap = 0; tap < count; tap++)
        value[tap] = kernel_load(kernel, operand, window_offset(window, tap));
    for (int run = 1; run < count; run *= 2) {
        for (int apart = run; apart > 0; apart /= 2) {
            for (int low = apart % run; low + apart < count; low++) {
                const int high = low + apart;
                if ((low - apart % run) / apart % 2 != 0 || low / (2 * run) != high / (2 * run))
                    continue;
                const int least = kernel_op(kernel, OP_MINIMUM, value[low], value[high], NO_VALUE);
                value[high] = kernel_op(kernel, OP_MAXIMUM, value[low], value[high], NO_VALUE);
                value[low] = least;
            }
        }
    }
    return value[place];
}

/* An operand for all of a 1-D node, dense, whatever the point. */
static int whole_vector(lowering_t *lowering, node_t *node)
{
    const axis_map_t nowhere =
        without_axes(lowering, map_identity(lowering->statement->region.rank), UINT32_MAX);
    const region_t whole = {.rank = 1, .span = {span_fixed(0, node->shape.extent[0] - 1)}};
    const int buffer = lowering_demand(lowering, node, &whole, NULL);
    return fuse_operand(lowering, (access_t){.buffer = buffer, .map = nowhere});
}

__attribute__((noinline)) static int window_value(lowering_t *lowering, const node_t *node,
                                                  const axis_map_t *map)
{
    kernel_t *kernel = lowering->kernel;
    region_t region = reached(lowering, node, map);
    for (int axis = 0; axis < node->shape.rank; axis++)
        if (node->size[axis] > 1)
            span_extend(&region.span[axis], node->size[axis] - 1);
    const located_t located = locate(lowering, node->operand[0], region);
    window_t window = {.op = node->window_op};
    for (int axis = 0; axis < node->shape.rank; axis++) {
        if (node->size[axis] > 1) {
            window.size[window.rank] = node->size[axis];
            window.stride[window.rank++] = stride_along(lowering, &located, axis);
        }
    }
    instruction_t instruction = instruction_blank(DO_WINDOW, node->dtype);
    instruction.operand[0] = operand_at(lowering, &located, map);
    instruction.immediate = node->number;
    if (window.op == WINDOW_RANK && window_taps(&window) <= MOST_TAPS_SORTED)
        return sorted_place(kernel, instruction.operand[0], &window, node->number);
    if (window.op == WINDOW_CORRELATE) {
        const axis_map_t nowhere = without_axes(lowering, *map, UINT32_MAX);
        instruction.operand[1] = whole_vector(lowering, node->operand[1]);
        instruction.arg[0] = fuse_value(lowering, node->operand[2], &nowhere);
    }
    instruction.window = (int)kernel->windows.count;
    PUSH(kernel->windows, window);
    return kernel_emit(kernel, &instruction);
}

/* Neighbouring threads of a GPU gather the same pixel of different frames. Where a kernel computes
 * the frames anyway, it can store those side by side. */
static void interleave(buffer_t *frames)
{
    frames->is_interleaved = frames->role == BUFFER_COMPUTED && frames->node->kind != NODE_REDUCE &&
                             frames->node->kind != NODE_CALL;
}

__attribute__((noinline)) static int sparse_dot_value(lowering_t *lowering, const node_t *node,
                                                      axis_map_t map)
{
    instruction_t dot = instruction_blank(DO_SPARSE_DOT, DTYPE_FLOAT64);
    for (int k = 0; k < 2; k++) {
        dot.arg[k] = fuse_value(lowering, node->operand[1 + k], &map);
        dot.operand[1 + k] = whole_vector(lowering, node->operand[3 + k]);
    }
    const located_t frames = locate_whole_axis(lowering, node->operand[0], &map, 1);
    if (!lowering->second_walk && !lowering->pass->on_cpu && frames.view.target[0] == 0)
        interleave(&lowering->pass->buffers.items[frames.buffer]);
    dot.operand[0] = operand_at(lowering, &frames, &map);
    dot.immediate = stride_along(lowering, &frames, 1);
    return kernel_emit(lowering->kernel, &dot);
}

static int view_value(lowering_t *lowering, node_t *view, const axis_map_t *map)
{
    const axis_map_t through = map_compose(map, lowering->statement->region.rank, &view->map);
    node_t *outer = lowering->split;
    lowering->split = splits_an_axis(view) ? view : outer;
    const int value = fuse_value(lowering, view->operand[0], &through);
    lowering->split = outer;
    return value;
}

static int elementwise_value(lowering_t *lowering, const node_t *node, const axis_map_t *map)
{
    kernel_t *kernel = lowering->kernel;
    int value[3] = {NO_VALUE, NO_VALUE, NO_VALUE};
    for (int k = 0; k < 3 && node->operand[k]; k++)
        value[k] = fuse_value(lowering, node->operand[k], map);
    if (node->kind == NODE_OP)
        return kernel_op(kernel, node->op, value[0], value[1], value[2]);
    if (node->kind != NODE_CHECK)
        return kernel_cast(kernel, node->kind == NODE_CAST ? DO_CAST : DO_BITCAST, node->dtype,
                           value[0]);
    instruction_t check = instruction_blank(DO_CHECK, DTYPE_BOOL);
    check.arg[0] = value[1];
    check.immediate = node->number;
    kernel_emit(kernel, &check);
    return value[0];
}

/* A buffer pays where the kernel would compute the same element again and again, or where the
 * element is dear and other kernels may want it too. */
static bool deserves_buffer(const lowering_t *lowering, const node_t *node, const axis_map_t *map)
{
    enum { MANY_REPEATS = 4, MANY_TAPS = 16 };
    const region_t *region = &lowering->statement->region;
    int64_t repeats = 1, taps = 1;
    if (node == lowering->statement->root)
        return false;
    if (intermediate_of(lowering->intermediates, node)->is_costly)
        return true;
    if (node->kind == NODE_CONSTANT || node->kind == NODE_INDEX || node->kind == NODE_VIEW)
        return false;
    for (int axis = 0; axis < region->rank; axis++)
        if (map->target[axis] == NO_AXIS)
            repeats = mul_saturated(repeats, span_total(&region->span[axis]));
    for (int axis = 0; node->kind == NODE_WINDOW && axis < node->shape.rank; axis++)
        taps *= node->size[axis];
    return repeats >= MANY_REPEATS || taps > MANY_TAPS || node->kind == NODE_SPARSE_DOT;
}

bool fuse_stops_at(const lowering_t *lowering, node_t *node, const axis_map_t *map)
{
    return lowering_loads(lowering, node) || deserves_buffer(lowering, node, map);
}

static int concatenated_value(lowering_t *lowering, node_t *node, axis_map_t map)
{
    const int k = concatenation_operand(&lowering->statement->region, node, &map);
    return k == BOTH_OPERANDS ? load_value(lowering, node, &map)
                              : fuse_value(lowering, node->operand[k], &map);
}

static int new_value(lowering_t *lowering, node_t *node, const axis_map_t *map)
{
    if (fuse_stops_at(lowering, node, map))
        return load_value(lowering, node, map);
    if (node->kind != NODE_CALL) /* which has a statement of its own */
        lowering->work += element_work(node);
    switch (node->kind) {
    case NODE_CONSTANT:
        return kernel_constant(lowering->kernel, node->dtype, node->number);
    case NODE_INDEX:
        return index_value(lowering, map, 0, 0);
    case NODE_VIEW:
        return view_value(lowering, node, map);
    case NODE_OP:
    case NODE_CAST:
    case NODE_BITCAST:
    case NODE_CHECK:
        return elementwise_value(lowering, node, map);
    case NODE_GROUPED:
        return fuse_value(lowering, node->operand[0], map);
    case NODE_GATHER:
        return gather_value(lowering, node, *map, fuse_value(lowering, node->operand[1], map));
    case NODE_PAD:
        return pad_value(lowering, node, map);
    case NODE_WINDOW:
        return window_value(lowering, node, map);
    case NODE_SPARSE_DOT:
        return sparse_dot_value(lowering, node, *map);
    case NODE_CONCATENATE:
        return concatenated_value(lowering, node, *map);
    case NODE_SOURCE:
    case NODE_NONZERO:
    case NODE_PACKED:
    case NODE_TAKE:
    case NODE_MERGE:
    case NODE_REDUCE:
    case NODE_FIELD:
    case NODE_CALL:
        break; /* these are always in a buffer */
    }
    return load_value(lowering, node, map);
}

int fuse_value(lowering_t *lowering, node_t *node, const axis_map_t *map)
{
    int64_t *latest = &lowering->latest_known[node->id % COUNT_OF(lowering->latest_known)];
    for (int64_t i = *latest; i > 0; i = lowering->known.items[i - 1].earlier) {
        const known_value_t *known = &lowering->known.items[i - 1];
        if (known->node == node && map_equal(&known->map, map))
            return known->value;
    }
    const int value = new_value(lowering, node, map);
    PUSH(lowering->known,
         (known_value_t){.node = node, .map = *map, .value = value, .earlier = *latest});
    *latest = lowering->known.count;
    return value;
}
