/* The nodes that one pass computes whole and later passes read like inputs. */
#pragma once

#include "graph/graph.h"

typedef struct holding holding_t;
typedef struct scatter scatter_t;

/* A small one is whole in every rank's host memory. A large one is held in parts by the ranks (see
 * holding.h), or else is a scratch file. An accumulator counts as small, but may be scattered (see
 * scatter.h). */
typedef struct {
    bool wanted; /* the planner has decided to materialize it */
    bool is_large;
    bool is_costly;  /* it is wanted only to save computing it again; see costly.c */
    bool needs_file; /* if it is large: it is read outside the ring, or a journal claims its file */
    shape_t blocks;  /* the chunks of its scratch file; rank 0 for a dense one */
    holding_t *holding;
    scatter_t *scatter;
    bool ready; /* it has been computed, and unless it is held the members below are set */
    void *memory[MAX_FIELDS];
    source_t *source[MAX_FIELDS];
} intermediate_t;

typedef struct {
    LIST(intermediate_t) by_node;
    int64_t memory_bytes; /* of the small ones */
} intermediates_t;

static inline bool intermediate_on_disk(const intermediate_t *intermediate)
{
    return intermediate->is_large && !intermediate->holding;
}

/* The result is valid until the next call for a newer node. */
intermediate_t *intermediate_of(intermediates_t *intermediates, const node_t *node);
void intermediates_free(intermediates_t *intermediates);

/* The bytes of all of a node's accumulator fields. */
int64_t intermediate_bytes(const node_t *node);

/* The materialized node that holds this one's values: itself, or the reduction of a field; or NULL.
 */
node_t *intermediate_holder(intermediates_t *intermediates, node_t *node);

/* Whether a NODE_TAKE picks so little of an input that it reads the file even where there is a
 * decoded copy. The copy can then be held on the device, and shared out among the ranks. */
static inline bool take_reads_original(const node_t *take)
{
    return take->operand[0]->is_input && node_bytes(take) <= node_bytes(take->operand[0]) / 2;
}

/* Where to read an input, a literal, or a node whose holder is ready and not held. `original` asks
 * for an input's own file although a decoded copy is materialized. */
source_t *intermediate_source(intermediates_t *intermediates, node_t *node, bool original);
