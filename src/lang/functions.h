/* The built-in functions. Each group is a table in the file that implements it. */
#pragma once

#include "base/suggest.h"
#include "graph/reductions.h"
#include "kernels/ops/table.h"
#include "lang/parts.h"
#include "lang/value.h"

enum { MAX_ARGUMENTS = 11 };

typedef struct function function_t;

typedef struct {
    const function_t *function;
    value_t argument[MAX_ARGUMENTS]; /* in the order of the parameters */
    node_t *mask;                    /* if set, the first argument stands for argument[0][mask] */
} call_t;

struct function {
    const char *name;
    const char *summary; /* one sentence, which becomes the docstring in Python */
    /* Separated by spaces. Those after "|" are optional, and those after "*" keyword-only too.
     * One that ends in "..." gathers the remaining positional arguments, if there are several. */
    const char *parameters;
    value_t (*build)(evaluator_t *ev, const call_t *call);
    int variant; /* for `build` */
    /* The last two use an input's shape or attributes, so packed values are no trap there. The last
     * gets inputs as they are stored, even joined times in different units. */
    enum { FUNCTION_ONLY, ALSO_METHOD, LOOKS_BEHIND_VALUES, READS_ATTRIBUTES } use;
    bool takes_complex; /* otherwise a complex argument, or a complex type, is refused */
    bool takes_mask;    /* it obeys call_t.mask; see masked.h */
};

/* Each ends with a row that has no name. */
extern const function_t event_functions[];
extern const function_t complex_functions[], fourier_functions[], phase_functions[],
    tomography_functions[], quantile_functions[], search_functions[], scan_functions[],
    section_functions[], design_functions[], spectrum_functions[], matmul_functions[],
    linalg_functions[];
extern const function_t elementwise_functions[], reduction_functions[], shape_functions[],
    product_functions[], filter_functions[], convention_functions[], attribute_functions[],
    centre_functions[], limit_functions[], dimension_functions[], assembly_functions[],
    creation_functions[], resampling_functions[], order_functions[];
extern const function_t calendar_functions[], group_functions[];

/* Absent if the function has no such parameter. */
value_t argument_named(const call_t *call, const char *name);

/* An argument as written; `keyword` is NULL for a positional one. */
typedef struct {
    const char *keyword;
    const ast_t *syntax;
    value_t value;
    node_t *mask; /* see call_t */
} argument_t;

/* From 0 on; NULL past the last. */
const function_t *function_at(int64_t index);
/* NULL if there is none. */
const function_t *function_find(const char *name);
void function_suggest(suggestion_t *suggestion, bool methods_only);
/* Refuses arguments that do not fit the parameters. */
call_t function_bind(evaluator_t *ev, const function_t *function, const argument_t *arguments,
                     int64_t count);
value_t function_call(evaluator_t *ev, const function_t *function, const argument_t *arguments,
                      int64_t count);
/* A built-in function with arrays as its first arguments, for those that are lowered to it. */
node_t *call_on_arrays(evaluator_t *ev, const char *name, node_t *const *arrays, int64_t count);
value_t user_kernel_call(evaluator_t *ev, const job_kernel_t *kernel, const argument_t *arguments,
                         int64_t count);

/* Calls an operator, and returns its result number `result`. The builder has refused what the
 * operator cannot take, and sets `op` in the call, with `axes` and `parameters` if it has any. */
node_t *call_operator(evaluator_t *ev, operator_call_t call, node_t *const *operands, int count,
                      int result);

/* NumPy's sum and mean over `over`, for the reductions and the group functions alike. `wanted` is
 * their dtype argument. */
node_t *numpy_sum(evaluator_t *ev, node_t *a, const over_t *over, value_t wanted);
node_t *numpy_mean(evaluator_t *ev, node_t *a, const over_t *over, value_t wanted, bool skip_nan);
/* As float64, of the elements where `mask` holds unless that is NULL. */
node_t *numpy_variance(graph_t *graph, node_t *a, const over_t *over, double ddof, bool skip_nan,
                       node_t *mask);
node_t *nan_as_zero(graph_t *graph, node_t *a);

/* Refuses a number of bins or groups outside `least` to INT32_MAX. */
int64_t as_bin_count(evaluator_t *ev, value_t value, const char *what, int64_t least);

/* as_array_of, but it also refuses a plain float that an integer type cannot hold. */
node_t *as_fill_value(evaluator_t *ev, value_t value, dtype_t dtype);

/* What an input's name stands for. Refuses joined parts that do not belong together. */
node_t *input_values(evaluator_t *ev, source_t *source);

/* Warns if those values are as stored, and the input has packing or fill attributes. */
void warn_if_packed(evaluator_t *ev, const char *name, const node_t *values,
                    const source_t *source);

/* Refuses attributes that cannot be applied, and warns of doubtful ones. */
const parts_t *parts_to_unpack(evaluator_t *ev, const node_t *input);

/* Applies `convert` to the input under the slices and selections of `node`, and repeats those.
 * An empty part has lost its input, and comes back as it is. */
node_t *convert_input(evaluator_t *ev, node_t *node, const call_t *call,
                      node_t *(*convert)(evaluator_t *ev, node_t *input, const call_t *call));
