#include "program/frame_results.h"

#include <stdlib.h>

#include "plan/provenance.h"

static bool runs_along_frames(node_t *node)
{
    intermediates_t none = {0};
    provenances_t provenances = {.intermediates = &none,
                                 .by_node = NEW(provenance_t, node->id + 1)};
    const provenance_t *provenance = provenance_of(&provenances, node);
    bool runs_along = false;
    for (int axis = 0; axis < node->shape.rank; axis++)
        runs_along |= provenance->primary_axis[axis] == 0;
    runs_along &= provenance->primary && provenance->primary->is_input;
    free(provenances.by_node);
    intermediates_free(&none);
    return runs_along;
}

node_t *frame_result_copy(graph_t *graph, node_t *result)
{
    if (node_bytes(result) > LARGEST_FRAME_RESULT || !runs_along_frames(result))
        return NULL;
    /* The builders leave out a view that changes nothing, so none of them has made this one. */
    return graph_intern(graph, &(node_t){.kind = NODE_VIEW,
                                         .dtype = result->dtype,
                                         .shape = result->shape,
                                         .operand = {result},
                                         .map = map_identity(result->shape.rank)});
}
