#include "plan/intermediates.h"

#include <stdlib.h>

#include "plan/holding.h"

intermediate_t *intermediate_of(intermediates_t *intermediates, const node_t *node)
{
    if (node->id >= intermediates->by_node.count) {
        intermediates->by_node.count = node->id + 1;
        intermediates->by_node.items =
            mem_grow(intermediates->by_node.items, &intermediates->by_node.capacity,
                     intermediates->by_node.count, sizeof(intermediate_t));
    }
    return &intermediates->by_node.items[node->id];
}

void intermediates_free(intermediates_t *intermediates)
{
    holding_forget(intermediates);
    for (int64_t i = 0; i < intermediates->by_node.count; i++) {
        for (int field = 0; field < MAX_FIELDS; field++) {
            source_close(&intermediates->by_node.items[i].source[field]);
            free(intermediates->by_node.items[i].memory[field]);
        }
        free(intermediates->by_node.items[i].scatter);
    }
    free(intermediates->by_node.items);
    *intermediates = (intermediates_t){0};
}

int64_t intermediate_bytes(const node_t *node)
{
    int64_t element = 0;
    for (int field = 0; field < field_count(node); field++)
        element += dtype_size(field_dtype(node, field));
    return mul_saturated(shape_count(&node->shape), element);
}

node_t *intermediate_holder(intermediates_t *intermediates, node_t *node)
{
    /* A field may have been wanted alone before its whole reduction was. */
    if (node->kind == NODE_FIELD && !intermediate_of(intermediates, node)->ready &&
        intermediate_of(intermediates, node->operand[0])->wanted)
        return node->operand[0];
    return intermediate_of(intermediates, node)->wanted ? node : NULL;
}

source_t *intermediate_source(intermediates_t *intermediates, node_t *node, bool original)
{
    const node_t *holder = original ? NULL : intermediate_holder(intermediates, node);
    if (!holder)
        return node->source;
    return intermediate_of(intermediates, holder)->source[holder == node ? 0 : node->number];
}
