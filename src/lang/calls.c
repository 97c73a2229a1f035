#include <inttypes.h>
#include <string.h>

#include "graph/calls.h"
#include "kernels/ops/user/user.h"
#include "lang/functions.h"

static const function_t *const groups[] = {
    complex_functions,  elementwise_functions, reduction_functions,  shape_functions,
    product_functions,  filter_functions,      convention_functions, attribute_functions,
    centre_functions,   limit_functions,       dimension_functions,  assembly_functions,
    creation_functions, resampling_functions,  order_functions,      fourier_functions,
    event_functions,    phase_functions,       scan_functions,       section_functions,
    design_functions,   spectrum_functions,    tomography_functions, quantile_functions,
    search_functions,   matmul_functions,      linalg_functions,     calendar_functions,
    group_functions};

const function_t *function_at(int64_t index)
{
    for (int64_t i = 0; i < COUNT_OF(groups); i++)
        for (const function_t *function = groups[i]; function->name; function++)
            if (index-- == 0)
                return function;
    return NULL;
}

const function_t *function_find(const char *name)
{
    for (int64_t i = 0; i < COUNT_OF(groups); i++)
        for (const function_t *function = groups[i]; function->name; function++)
            if (strcmp(function->name, name) == 0)
                return function;
    return NULL;
}

void function_suggest(suggestion_t *suggestion, bool methods_only)
{
    for (int64_t i = 0; i < COUNT_OF(groups); i++)
        for (const function_t *function = groups[i]; function->name; function++)
            if (!methods_only || function->use == ALSO_METHOD)
                suggestion_offer(suggestion, function->name);
}

typedef struct {
    char name[MAX_ARGUMENTS][16];
    int count, required, positional;
    bool gathers; /* the last positional one */
} signature_t;

static signature_t signature_of(const function_t *function)
{
    signature_t signature = {.required = MAX_ARGUMENTS, .positional = MAX_ARGUMENTS};
    for (const char *word = function->parameters; *word; word += strspn(word, " ")) {
        if (*word == '*')
            signature.positional = signature.count;
        if (*word == '|' || *word == '*')
            signature.required = (int)min64(signature.required, signature.count);
        else
            memcpy(signature.name[signature.count++], word, strcspn(word, " ."));
        word += strcspn(word, " ");
        if (word[-1] == '.')
            signature.gathers = true;
    }
    signature.required = (int)min64(signature.required, signature.count);
    signature.positional = (int)min64(signature.positional, signature.count);
    return signature;
}

static int position_of(const signature_t *signature, const char *name)
{
    int position = signature->count - 1;
    while (position >= 0 && strcmp(signature->name[position], name) != 0)
        position--;
    return position;
}

value_t argument_named(const call_t *call, const char *name)
{
    const signature_t signature = signature_of(call->function);
    const int position = position_of(&signature, name);
    return position < 0 ? (value_t){0} : call->argument[position];
}

static void bind_keyword(evaluator_t *ev, call_t *call, const signature_t *signature,
                         const argument_t *argument)
{
    const int position = position_of(signature, argument->keyword);
    if (position < 0) {
        suggestion_t suggestion = {.word = argument->keyword};
        for (int i = 0; i < signature->count; i++)
            suggestion_offer(&suggestion, signature->name[i]);
        refuse(ev, "%s has no argument '%s'%s", call->function->name, argument->keyword,
               suggestion_format(&suggestion).chars);
    }
    if (call->argument[position].is != VALUE_IS_ABSENT)
        refuse(ev, "%s gets its argument '%s' twice", call->function->name, argument->keyword);
    call->argument[position] = argument->value;
}

call_t function_bind(evaluator_t *ev, const function_t *function, const argument_t *arguments,
                     int64_t count)
{
    const signature_t signature = signature_of(function);
    call_t call = {.function = function, .mask = count > 0 ? arguments[0].mask : NULL};
    int64_t positional = 0;
    while (positional < count && !arguments[positional].keyword)
        positional++;
    if (positional > signature.positional && !signature.gathers)
        refuse(ev, "%s takes at most %d %s by position, not %" PRId64, function->name,
               signature.positional, signature.positional == 1 ? "argument" : "arguments",
               positional);
    for (int64_t i = 0; i < min64(positional, signature.positional); i++)
        call.argument[i] = arguments[i].value;
    if (positional > signature.positional) {
        const int last = signature.positional - 1;
        value_t *items = graph_allocate(ev->graph, positional - last, sizeof *items);
        for (int64_t i = last; i < positional; i++)
            items[i - last] = arguments[i].value;
        call.argument[last] =
            (value_t){.is = VALUE_IS_SEQUENCE, .items = items, .count = positional - last};
    }
    for (int64_t i = positional; i < count; i++)
        bind_keyword(ev, &call, &signature, &arguments[i]);
    for (int i = 0; i < signature.required; i++)
        if (call.argument[i].is == VALUE_IS_ABSENT)
            refuse(ev, "%s needs its argument '%s'", function->name, signature.name[i]);
    return call;
}

static void refuse_complex_arguments(evaluator_t *ev, const char *name, const argument_t *arguments,
                                     int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (holds_complex(arguments[i].value))
            refuse(ev, "%s does not take complex numbers; give it abs(...), real(...) or imag(...)",
                   name);
}

value_t function_call(evaluator_t *ev, const function_t *function, const argument_t *arguments,
                      int64_t count)
{
    const call_t call = function_bind(ev, function, arguments, count);
    if (!function->takes_complex)
        refuse_complex_arguments(ev, function->name, arguments, count);
    return function->build(ev, &call);
}

node_t *call_on_arrays(evaluator_t *ev, const char *name, node_t *const *arrays, int64_t count)
{
    argument_t arguments[MAX_ARGUMENTS] = {0};
    for (int64_t i = 0; i < count; i++)
        arguments[i].value = array_value(arrays[i]);
    return as_array(ev, function_call(ev, function_find(name), arguments, count));
}

node_t *call_operator(evaluator_t *ev, operator_call_t call, node_t *const *operands, int count,
                      int result)
{
    if (!call.op)
        refuse(ev, "internal error: an operator is missing from the operator table");
    const char *name = call.name ? call.name : call.op->name;
    if (!call_describe(&call, operands, count))
        refuse_shape(ev, "the arguments of %s differ along the axes that it loops over", name);
    for (int k = 0; k < call.result_count; k++)
        require_size(ev, &call.result[k].shape);
    const operator_type_t *wanted = &call.result[result];
    if (shape_count(&wanted->shape) == 0)
        return graph_constant(ev->graph, wanted->dtype, &wanted->shape, 0);
    for (int k = 0; k < count; k++)
        if (shape_count(&operands[k]->shape) == 0)
            refuse_shape(ev, "argument %d of %s is empty", k + 1, name);
    for (int k = 0; k < call.result_count; k++)
        if (shape_count(&call.result[k].shape) == 0)
            refuse_shape(ev, "result %d of %s is empty", k + 1, name);
    return graph_call(ev->graph, &call, operands, result);
}

value_t user_kernel_call(evaluator_t *ev, const job_kernel_t *kernel, const argument_t *arguments,
                         int64_t count)
{
    if (count < 1 || count > MAX_OPERANDS || arguments[count - 1].keyword)
        refuse(ev, "a kernel takes 1 to %d arguments, all by position", MAX_OPERANDS);
    refuse_complex_arguments(ev, kernel->name, arguments, count);
    if (kernel->has_dtype && dtype_is_complex(kernel->dtype))
        refuse(ev, "the dtype of the kernel %s cannot be complex", kernel->name);
    const node_t *first = as_array(ev, arguments[0].value);
    if (first->shape.rank == 0)
        refuse(ev, "the first argument of %s needs an axis of frames", kernel->name);
    user_kernel_t *definition = graph_allocate(ev->graph, 1, sizeof *definition);
    *definition = (user_kernel_t){.entry = kernel->entry,
                                  .cuda_path = kernel->cuda,
                                  .cpu_path = kernel->cpu,
                                  .dtype = kernel->has_dtype ? kernel->dtype : first->dtype,
                                  .shape = first->shape};
    if (kernel->has_frame) {
        require_rank(ev, kernel->frame.rank + 1);
        definition->shape =
            (shape_t){.rank = kernel->frame.rank + 1, .extent = {first->shape.extent[0]}};
        memcpy(definition->shape.extent + 1, kernel->frame.extent,
               (size_t)kernel->frame.rank * sizeof(int64_t));
    }
    node_t *operands[MAX_OPERANDS];
    for (int i = 0; i < count; i++)
        operands[i] = as_array(ev, arguments[i].value);
    const operator_call_t call = {
        .op = operator_find("user"), .name = kernel->name, .definition = definition};
    return array_value(call_operator(ev, call, operands, (int)count, 0));
}
