/* A YAML document as a tree, with aliases and merge keys resolved and its size bounded. */
#pragma once

#include <stdbool.h>

#include "base/mem.h"

enum {
    DOCUMENT_MAX_BYTES = 16 << 20, /* of the file, and of its text with the aliases expanded */
    DOCUMENT_MAX_NODES = 1000000,  /* with the aliases expanded */
    DOCUMENT_MAX_DEPTH = 32,
    DOCUMENT_MAX_KEYS = 10000, /* of one mapping */
    DOCUMENT_MAX_ANCHORS = 1000,
};

typedef enum { NODE_SCALAR, NODE_LIST, NODE_MAPPING } node_kind_t;

typedef struct node node_t;

typedef struct {
    const node_t *key; /* a scalar; NULL in a list */
    const node_t *value;
} entry_t;

struct node {
    node_kind_t kind;
    int64_t line; /* from 1; 0 for what was typed on the command line */
    char *text;   /* of a scalar */
    bool plain;   /* not quoted, so it may be a number or nothing */
    bool folded;  /* YAML may have joined several of its lines */
    bool dashed;  /* a list with a dash before each item */
    LIST(entry_t) entries;
    int64_t depth, weight, bytes; /* levels, nodes and text, with the aliases expanded */
};

/* Starts zeroed, and owns its nodes. */
typedef struct {
    const node_t *root;
    LIST(node_t *) nodes;
} document_t;

/* `name` is the file's, for messages. Free the document whatever the result. */
status_t document_parse(const char *name, const char *bytes, int64_t length, document_t *document,
                        diag_t *diag);
void document_free(document_t *document);

/* These three build a document by hand. A scalar is the first `length` bytes of `text`. */
node_t *document_scalar(document_t *document, const char *text, size_t length);
node_t *document_collection(document_t *document, node_kind_t kind);
void node_add(node_t *collection, const node_t *key, const node_t *value);

/* The value of a mapping's key, or NULL. */
const node_t *node_find(const node_t *mapping, const char *key);

/* Whether it is YAML's null: nothing, ~ or null. */
bool node_is_empty(const node_t *node);
