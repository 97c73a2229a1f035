#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/pages.h"
#include "base/sync.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/interpreter.h"

typedef struct cpu_device cpu_device_t;
typedef struct cpu_stream cpu_stream_t;

/* A place in a stream, which is reached when that many commands have run. */
typedef struct {
    cpu_stream_t *stream;
    int64_t commands;
} mark_t;

typedef struct {
    cpu_device_t *device;
    mark_t mark;
    double time;
} cpu_event_t;

typedef struct {
    LIST(prepared_kernel_t *) kernels;
} cpu_module_t;

typedef struct command {
    status_t (*run)(cpu_device_t *device, struct command *command, diag_t *diag);
    struct command *next;
    union {
        mark_t mark;
        cpu_event_t *event;
        struct {
            char *to;
            const char *from;
            strided_t strided;
        } copy;
        struct {
            void (*body)(void *);
            void *argument;
        } call;
        decode_request_t decode;
        struct {
            const prepared_kernel_t *kernel;
            launch_t launch;
            int64_t words[KERNEL_MAX_OPERANDS];
        } fused;
        struct {
            const operator_code_t *code;
            void *instance;
            operator_batch_t batch;
        } op;
    };
} command_t;

struct cpu_stream {
    cpu_device_t *device;
    thread_t thread;
    command_t *first, *last;
    int64_t submitted, finished;
};

struct cpu_device {
    int index;
    pool_t *pool;
    monitor_t state; /* guards all below, and all streams and events */
    bool closing;
    diag_t failure; /* as in CUDA, a failed command fails every later wait */
    LIST(pages_t) buffers;
    LIST(cpu_stream_t *) streams;
    LIST(cpu_event_t *) events;
    LIST(cpu_module_t *) modules;
};

/* As in CUDA, a new thread starts on device 0. */
static _Thread_local int selected;

static status_t check_selected(const cpu_device_t *device, diag_t *diag)
{
    if (selected != device->index)
        return FAIL(diag, "a thread uses device %d but has selected device %d", device->index,
                    selected);
    return STATUS_OK;
}

static status_t cpu_count(int *count, diag_t *diag)
{
    (void)diag;
    *count = 1;
    return STATUS_OK;
}

static status_t cpu_describe(int index, device_info_t *info, diag_t *diag)
{
    (void)diag;
    *info = (device_info_t){.name = "CPU", .uuid = {'c', 'p', 'u', (uint8_t)index}};
    return STATUS_OK;
}

static status_t cpu_select(device_t *device, diag_t *diag)
{
    (void)diag;
    selected = ((cpu_device_t *)device)->index;
    return STATUS_OK;
}

static status_t cpu_open(int index, int threads, device_t **result, diag_t *diag)
{
    pool_t *pool = NULL;
    TRY(pool_create(threads, &pool, diag));
    cpu_device_t *device = NEW(cpu_device_t, 1);
    device->index = index;
    device->pool = pool;
    monitor_init(&device->state);
    *result = (device_t *)device;
    return cpu_select(*result, diag);
}

static status_t cpu_close(device_t *handle, diag_t *diag)
{
    cpu_device_t *device = (cpu_device_t *)handle;
    const status_t status = check_selected(device, diag);
    monitor_enter(&device->state);
    device->closing = true;
    monitor_notify(&device->state);
    monitor_leave(&device->state);
    for (int64_t i = 0; i < device->streams.count; i++)
        thread_join(&device->streams.items[i]->thread);
    for (int64_t i = 0; i < device->streams.count; i++)
        free(device->streams.items[i]);
    for (int64_t i = 0; i < device->events.count; i++)
        free(device->events.items[i]);
    for (int64_t i = 0; i < device->buffers.count; i++)
        pages_free(device->buffers.items[i].start);
    for (int64_t i = 0; i < device->modules.count; i++) {
        cpu_module_t *module = device->modules.items[i];
        for (int64_t k = 0; k < module->kernels.count; k++)
            interpreter_free(module->kernels.items[k]);
        free(module->kernels.items);
        free(module);
    }
    free(device->streams.items);
    free(device->events.items);
    free(device->buffers.items);
    free(device->modules.items);
    pool_destroy(&device->pool);
    monitor_destroy(&device->state);
    free(device);
    return status;
}

static status_t cpu_free_bytes(device_t *device, int64_t *bytes, diag_t *diag)
{
    *bytes = INT64_MAX; /* the host's limit is the one that binds */
    return check_selected((cpu_device_t *)device, diag);
}

static status_t cpu_allocate(device_t *handle, memory_kind_t kind, int64_t bytes, void **memory,
                             diag_t *diag)
{
    (void)kind;
    cpu_device_t *device = (cpu_device_t *)handle;
    pages_t pages;
    TRY(check_selected(device, diag));
    TRY(pages_allocate(bytes, &pages, diag));
    monitor_enter(&device->state);
    PUSH(device->buffers, pages);
    monitor_leave(&device->state);
    *memory = pages.start;
    return STATUS_OK;
}

/* Finds the buffer that holds these bytes, and with `release` frees it. */
static status_t find_buffer(cpu_device_t *device, const void *memory, int64_t bytes, bool release,
                            diag_t *diag)
{
    TRY(check_selected(device, diag));
    bool found = false;
    monitor_enter(&device->state);
    for (int64_t i = 0; i < device->buffers.count && !found; i++) {
        pages_t *buffer = &device->buffers.items[i];
        const int64_t offset = (intptr_t)memory - (intptr_t)buffer->start;
        found = offset >= 0 && offset + bytes <= buffer->bytes;
        if (found && release) {
            pages_free(buffer->start);
            *buffer = device->buffers.items[--device->buffers.count];
        }
    }
    monitor_leave(&device->state);
    return found ? STATUS_OK : FAIL(diag, "a buffer does not belong to device %d", device->index);
}

static status_t cpu_release(device_t *device, void *memory, diag_t *diag)
{
    return find_buffer((cpu_device_t *)device, memory, 1, true, diag);
}

static void *run_stream(void *argument)
{
    cpu_stream_t *stream = argument;
    cpu_device_t *device = stream->device;
    diag_t diag = {0};
    monitor_enter(&device->state);
    while (stream->first || !device->closing) {
        command_t *command = stream->first;
        if (!command) {
            monitor_wait(&device->state);
            continue;
        }
        stream->first = command->next;
        const bool wanted = device->failure.status == STATUS_OK;
        monitor_leave(&device->state);
        const status_t status = wanted ? command->run(device, command, &diag) : STATUS_OK;
        free(command);
        monitor_enter(&device->state);
        if (status != STATUS_OK)
            diag_record(&device->failure, status, "%s", diag.message);
        stream->finished++;
        monitor_notify(&device->state);
    }
    monitor_leave(&device->state);
    return NULL;
}

static status_t cpu_stream_create(device_t *handle, stream_t **result, diag_t *diag)
{
    cpu_device_t *device = (cpu_device_t *)handle;
    TRY(check_selected(device, diag));
    cpu_stream_t *stream = NEW(cpu_stream_t, 1);
    stream->device = device;
    PUSH(device->streams, stream);
    *result = (stream_t *)stream;
    return thread_start(&stream->thread, run_stream, stream, diag);
}

/* With `event`, also records it behind the command. */
static status_t issue(stream_t *handle, const command_t *command, cpu_event_t *event, diag_t *diag)
{
    cpu_stream_t *stream = (cpu_stream_t *)handle;
    TRY(check_selected(stream->device, diag));
    command_t *queued = NEW(command_t, 1);
    *queued = *command;
    monitor_enter(&stream->device->state);
    *(stream->first ? &stream->last->next : &stream->first) = queued;
    stream->last = queued;
    stream->submitted++;
    if (event)
        event->mark = (mark_t){.stream = stream, .commands = stream->submitted};
    monitor_notify(&stream->device->state);
    monitor_leave(&stream->device->state);
    return STATUS_OK;
}

static status_t wait_for_mark(cpu_device_t *device, mark_t mark, diag_t *diag)
{
    monitor_enter(&device->state);
    while (mark.stream && mark.stream->finished < mark.commands)
        monitor_wait(&device->state);
    const status_t status = device->failure.status;
    if (status != STATUS_OK)
        diag_record(diag, status, "%s", device->failure.message);
    monitor_leave(&device->state);
    return status;
}

static mark_t mark_of(const cpu_event_t *event)
{
    monitor_enter(&event->device->state);
    const mark_t mark = event->mark;
    monitor_leave(&event->device->state);
    return mark;
}

static status_t cpu_stream_finish(stream_t *handle, diag_t *diag)
{
    cpu_stream_t *stream = (cpu_stream_t *)handle;
    TRY(check_selected(stream->device, diag));
    monitor_enter(&stream->device->state);
    const mark_t end = {.stream = stream, .commands = stream->submitted};
    monitor_leave(&stream->device->state);
    return wait_for_mark(stream->device, end, diag);
}

static status_t run_wait(cpu_device_t *device, command_t *command, diag_t *diag)
{
    return wait_for_mark(device, command->mark, diag);
}

static status_t cpu_stream_wait(stream_t *stream, event_t *handle, diag_t *diag)
{
    const cpu_event_t *event = (cpu_event_t *)handle;
    TRY(check_selected(event->device, diag));
    return issue(stream, &(command_t){.run = run_wait, .mark = mark_of(event)}, NULL, diag);
}

static status_t cpu_event_create(device_t *handle, const char *role, event_t **result, diag_t *diag)
{
    (void)role;
    cpu_device_t *device = (cpu_device_t *)handle;
    TRY(check_selected(device, diag));
    cpu_event_t *event = NEW(cpu_event_t, 1);
    event->device = device;
    PUSH(device->events, event);
    *result = (event_t *)event;
    return STATUS_OK;
}

static status_t run_record(cpu_device_t *device, command_t *command, diag_t *diag)
{
    (void)diag;
    monitor_enter(&device->state);
    command->event->time = clock_seconds();
    monitor_leave(&device->state);
    return STATUS_OK;
}

static status_t cpu_event_record(stream_t *stream, event_t *handle, diag_t *diag)
{
    cpu_event_t *event = (cpu_event_t *)handle;
    TRY(check_selected(event->device, diag));
    return issue(stream, &(command_t){.run = run_record, .event = event}, event, diag);
}

static status_t cpu_event_wait(event_t *handle, diag_t *diag)
{
    const cpu_event_t *event = (cpu_event_t *)handle;
    TRY(check_selected(event->device, diag));
    return wait_for_mark(event->device, mark_of(event), diag);
}

static status_t cpu_event_seconds(event_t *from, event_t *to, double *seconds, diag_t *diag)
{
    cpu_device_t *device = ((cpu_event_t *)from)->device;
    monitor_enter(&device->state);
    *seconds = ((cpu_event_t *)to)->time - ((cpu_event_t *)from)->time;
    monitor_leave(&device->state);
    return check_selected(device, diag);
}

enum { COPY_TASK_BYTES = 1 << 20 };

/* A copy is shared out along its outermost axis, or along its only run. */
static int64_t *shared_count(strided_t *strided)
{
    return strided->rank > 0 ? &strided->count[strided->rank - 1] : &strided->run;
}

static int64_t count_a_task(strided_t *strided)
{
    return ceil_div(COPY_TASK_BYTES,
                    strided->run * strided_run_count(strided) / *shared_count(strided));
}

static status_t copy_task(void *context, int64_t task, int worker, diag_t *diag)
{
    (void)worker, (void)diag;
    const command_t *command = context;
    strided_t part = command->copy.strided;
    const int64_t each = count_a_task(&part), first = task * each;
    const int outer = part.rank - 1;
    *shared_count(&part) = min64(each, *shared_count(&part) - first);
    strided_copy(&part, command->copy.to + first * (outer < 0 ? 1 : part.to[outer]),
                 command->copy.from + first * (outer < 0 ? 1 : part.from[outer]));
    return STATUS_OK;
}

static status_t run_copy(cpu_device_t *device, command_t *command, diag_t *diag)
{
    strided_t *strided = &command->copy.strided;
    if (strided->run == 0)
        return STATUS_OK;
    const int64_t tasks = ceil_div(*shared_count(strided), count_a_task(strided));
    return tasks == 1 ? copy_task(command, 0, 0, diag)
                      : pool_run(device->pool, copy_task, command, tasks, diag);
}

static status_t issue_copy(stream_t *stream, void *to, const void *from, const strided_t *strided,
                           diag_t *diag)
{
    return issue(stream, &(command_t){.run = run_copy, .copy = {to, from, *strided}}, NULL, diag);
}

static status_t cpu_upload(stream_t *stream, void *to, const void *from, int64_t bytes,
                           diag_t *diag)
{
    TRY(find_buffer(((cpu_stream_t *)stream)->device, to, bytes, false, diag));
    return issue_copy(stream, to, from, &(strided_t){.run = bytes}, diag);
}

static status_t cpu_download(stream_t *stream, void *to, const void *from, int64_t bytes,
                             diag_t *diag)
{
    TRY(find_buffer(((cpu_stream_t *)stream)->device, from, bytes, false, diag));
    return issue_copy(stream, to, from, &(strided_t){.run = bytes}, diag);
}

static status_t cpu_copy(stream_t *stream, void *to, const void *from, const strided_t *strided,
                         diag_t *diag)
{
    int64_t to_bytes = strided->run, from_bytes = strided->run;
    for (int axis = 0; axis < strided->rank; axis++) {
        to_bytes += (strided->count[axis] - 1) * strided->to[axis];
        from_bytes += (strided->count[axis] - 1) * strided->from[axis];
    }
    TRY(find_buffer(((cpu_stream_t *)stream)->device, to, to_bytes, false, diag));
    TRY(find_buffer(((cpu_stream_t *)stream)->device, from, from_bytes, false, diag));
    return issue_copy(stream, to, from, strided, diag);
}

static status_t run_call(cpu_device_t *device, command_t *command, diag_t *diag)
{
    (void)device, (void)diag;
    command->call.body(command->call.argument);
    return STATUS_OK;
}

static status_t cpu_call(stream_t *stream, void (*body)(void *), void *argument, diag_t *diag)
{
    return issue(stream, &(command_t){.run = run_call, .call = {body, argument}}, NULL, diag);
}

static status_t run_decode(cpu_device_t *device, command_t *command, diag_t *diag)
{
    return cpu_decode(&command->decode, device->pool, diag);
}

static status_t cpu_submit_decode(stream_t *stream, const decode_request_t *request, diag_t *diag)
{
    TRY(find_buffer(((cpu_stream_t *)stream)->device, request->compressed, request->layout.bytes,
                    false, diag));
    const command_t command = {.run = run_decode, .decode = *request};
    return issue(stream, &command, NULL, diag);
}

static status_t cpu_compile(device_t *device, const kernel_t *kernels, int64_t count,
                            module_t **handle, diag_t *diag)
{
    cpu_module_t *module = NEW(cpu_module_t, 1);
    PUSH(((cpu_device_t *)device)->modules, module);
    *handle = (module_t *)module;
    for (int64_t i = 0; i < count; i++)
        PUSH(module->kernels, interpreter_prepare(&kernels[i]));
    return check_selected((cpu_device_t *)device, diag);
}

static status_t run_fused(cpu_device_t *device, command_t *command, diag_t *diag)
{
    command->fused.launch.words = command->fused.words;
    return interpreter_run(command->fused.kernel, &command->fused.launch, device->pool, diag);
}

static status_t cpu_launch(stream_t *stream, module_t *module, int64_t index,
                           const launch_t *launch, diag_t *diag)
{
    const prepared_kernel_t *kernel = ((cpu_module_t *)module)->kernels.items[index];
    TRY(find_buffer(((cpu_stream_t *)stream)->device, launch->status, 1, false, diag));
    command_t command = {.run = run_fused, .fused = {.kernel = kernel, .launch = *launch}};
    memcpy(command.fused.words, launch->words, (size_t)launch->word_count * sizeof *launch->words);
    return issue(stream, &command, NULL, diag);
}

static const operator_code_t *cpu_operator_code(const operator_t *op)
{
    return op->cpu;
}

static status_t run_operator(cpu_device_t *device, command_t *command, diag_t *diag)
{
    command->op.batch.pool = device->pool;
    return command->op.code->run(command->op.instance, &command->op.batch, diag);
}

static status_t cpu_launch_operator(stream_t *stream, const operator_code_t *code, void *instance,
                                    const operator_batch_t *batch, diag_t *diag)
{
    const command_t command = {.run = run_operator,
                               .op = {.code = code, .instance = instance, .batch = *batch}};
    return issue(stream, &command, NULL, diag);
}

static short_string_t cpu_versions(void)
{
    return loops_choose() == loops_portable ? (short_string_t){"portable loops"}
                                            : (short_string_t){"AVX2 loops"};
}

const backend_t cpu_backend = {

    .name = "cpu",
    .shares_host_memory = true,
    .count = cpu_count,
    .describe = cpu_describe,
    .open = cpu_open,
    .close = cpu_close,
    .select = cpu_select,
    .free_bytes = cpu_free_bytes,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .stream_create = cpu_stream_create,
    .stream_finish = cpu_stream_finish,
    .stream_wait = cpu_stream_wait,
    .event_create = cpu_event_create,
    .event_record = cpu_event_record,
    .event_wait = cpu_event_wait,
    .event_seconds = cpu_event_seconds,
    .upload = cpu_upload,
    .download = cpu_download,
    .copy = cpu_copy,
    .call = cpu_call,
    .decode = cpu_submit_decode,
    .compile = cpu_compile,
    .launch = cpu_launch,
    .operator_code = cpu_operator_code,
    .launch_operator = cpu_launch_operator,
    .versions = cpu_versions,
};
