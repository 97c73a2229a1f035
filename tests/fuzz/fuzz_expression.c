/* Any text is either refused with a located message or becomes a well-formed tree. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/mem.h"
#include "expr/ast.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int64_t checked_depth(const ast_t *node, int64_t length)
{
    int64_t depth = 1;
    for (int64_t i = 0; i < node->child_count; i++) {
        if (node->children[i])
            depth = max64(depth, 1 + checked_depth(node->children[i], length));
        else if (node->kind != AST_SLICE)
            abort();
    }
    if (depth != node->depth || depth > AST_MAX_DEPTH || node->offset < 0 || node->offset >= length)
        abort();
    return depth;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memcpy(NEW(char, (int64_t)size + 1), data, size);
    expression_t expression;
    diag_t diag = {0};
    if (expression_parse(text, "origin", &expression, &diag) == STATUS_OK)
        (void)checked_depth(expression.root, (int64_t)strlen(text));
    else if (strncmp(diag.message, "origin: ", strlen("origin: ")) != 0 || expression.root)
        abort();
    expression_free(&expression);
    free(text);
    return 0;
}
