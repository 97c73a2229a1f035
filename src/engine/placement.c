#include "engine/placement.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/sync.h"

typedef struct {
    device_info_t usable[TOPOLOGY_MAX_DEVICES];
    int count;
    int present; /* usable or not; set after a failure too */
} device_list_t;

static status_t list_usable(const backend_t *backend, device_list_t *list, diag_t *diag)
{
    TRY(backend->count(&list->present, diag));
    list->count = list->present = (int)min64(list->present, TOPOLOGY_MAX_DEVICES);
    for (int i = 0; i < list->count; i++) {
        TRY(backend->describe(i, &list->usable[i], diag));
        list->usable[i].index = i;
    }
    return devices_keep_usable(list->usable, &list->count, diag);
}

/* A GPU that was asked for by name is used without a compiler too: the kernels may be cached. */
static status_t check_gpu(const backend_t *backend, backend_choice_t choice, device_list_t *list,
                          diag_t *diag)
{
    TRY(list_usable(backend, list, diag));
    if (choice == BACKEND_AUTO && backend->check_compiler)
        return backend->check_compiler(diag);
    return STATUS_OK;
}

status_t placement_choose_backend(comm_t *comm, const run_options_t *options, bool needs_device,
                                  placement_t *placement, diag_t *diag)
{
    /* Before the driver starts the thread that wakes those who wait for events. */
    if (options->binds_cores)
        thread_be_prompt(true);
    const backend_choice_t choice = options->backend;
    const backend_t *cuda = backend_find("cuda");
    *placement = (placement_t){.backend = backend_find("cpu")};
    if (choice == BACKEND_CPU)
        return STATUS_OK;
    diag_t why = {0};
    device_list_t devices = {0};
    if (!cuda)
        diag_record(&why, STATUS_FAILED, "this build of h5mill has no CUDA back end");
    else if ((needs_device || choice == BACKEND_AUTO) &&
             check_gpu(cuda, choice, &devices, &why) != STATUS_OK &&
             comm_size(comm) > comm_local_size(comm))
        diag_prefix(&why, "on %s, ", comm_host(comm));
    placement->leaves_gpu_idle = devices.present > 0 && why.status != STATUS_OK;
    if (comm_agree(comm, why.status, &why) == STATUS_OK)
        placement->backend = cuda;
    else if (choice == BACKEND_CUDA)
        return REFUSE(diag, "--backend cuda needs a GPU, but %s", why.message);
    else
        (void)snprintf(placement->why_not_gpu, sizeof placement->why_not_gpu, "%.500s",
                       why.message);
    return STATUS_OK;
}

/* Leaves only the device that the options name. Without one, a process by itself stays on the
 * calling thread's present device, which the host program may have chosen. */
static status_t keep_wanted(const comm_t *comm, const backend_t *backend,
                            const run_options_t *options, device_list_t *list, diag_t *diag)
{
    int wanted = (int)options->device - 1;
    if (wanted < 0 && comm_size(comm) == 1 && backend->current)
        TRY(backend->current(&wanted, diag));
    for (int i = 0; i < list->count; i++) {
        if (list->usable[i].index == wanted) {
            list->usable[0] = list->usable[i];
            list->count = 1;
            return STATUS_OK;
        }
    }
    return options->device ? REFUSE(diag, "there is no usable device %d", wanted) : STATUS_OK;
}

status_t placement_select_device(comm_t *comm, const run_options_t *options, placement_t *placement,
                                 diag_t *diag)
{
    device_table_t own = {.node = comm_node(comm)}, *tables = NEW(device_table_t, comm_size(comm));
    device_list_t devices = {0};
    status_t status = STATUS_OK;
    TRY_OUT(comm_agree(comm, list_usable(placement->backend, &devices, diag), diag));
    placement->visible = devices.count;
    placement->leaves_gpu_idle |= devices.present > devices.count;
    TRY_OUT(comm_agree(comm, keep_wanted(comm, placement->backend, options, &devices, diag), diag));
    own.device_count = devices.count;
    for (int i = 0; i < devices.count; i++)
        memcpy(own.uuid[i], devices.usable[i].uuid, sizeof own.uuid[i]);
    TRY_OUT(comm_allgather(comm, &own, sizeof own, tables, diag));
    placement->choice = topology_choose_device(tables, comm_size(comm), comm_rank(comm));
    placement->device = devices.usable[placement->choice.device];
    placement->choice.device = placement->device.index; /* as the back end counts them */
    const bool binds = options->binds_cores && *placement->device.bus_id;
    TRY_OUT(topology_bind_cores(comm, binds ? placement->device.bus_id : NULL, &placement->cores,
                                diag));
out:
    free(tables);
    return comm_agree(comm, status, diag);
}

int64_t placement_guess_device_memory(const placement_t *placement)
{
    device_list_t devices = {0};
    if (placement->backend->shares_host_memory ||
        list_usable(placement->backend, &devices, &(diag_t){0}) != STATUS_OK)
        return topology_available_memory();
    return devices.usable[0].memory_bytes;
}

status_t placement_limits(comm_t *comm, const placement_t *placement, const run_options_t *options,
                          int64_t device_memory, limits_t *limits, diag_t *diag)
{
    /* Rings gain nothing from more, and the page cache and other jobs want the rest. */
    const int64_t host_soft_limit = (int64_t)3 << 29, device_soft_limit = (int64_t)4 << 30;
    int64_t least[] = {options->threads ? options->threads : placement->cores.cores,
                       options->host_memory
                           ? options->host_memory
                           : topology_available_memory() / 4 * 3 / comm_local_size(comm),
                       options->device_memory ? options->device_memory : device_memory / 5 * 4};
    TRY(comm_allreduce(comm, least, COUNT_OF(least), DTYPE_INT64, COMM_MIN, diag));
    *limits = (limits_t){
        .buffers = options->buffers,
        .streams = options->streams,
        .batch = options->batch,
        .threads = least[0],
        .ranks = comm_size(comm),
        .host_memory = least[1],
        .device_memory = least[2],
        .host_soft_limit = options->host_memory ? least[1] : min64(least[1], host_soft_limit),
        .device_soft_limit = options->device_memory ? least[2] : min64(least[2], device_soft_limit),
        /* Half of what is free: the inputs' cache, and an output on tmpfs, want memory too. */
        .host_holding_limit = options->host_memory ? least[1] : least[1] / 3 * 2,
        .is_live = options_are_live(options),
        .counts_chunk_lists = true,
        .writes_shards = options->shards,
        .device_decodes_lz77 = placement->backend->decodes_lz77,
        .device_encodes = placement->backend->download_encoded != NULL,
        .shares_host_memory = placement->backend->shares_host_memory};
    return STATUS_OK;
}

status_t placement_announce(comm_t *comm, const placement_t *placement, diag_t *diag)
{
    int64_t sharers = placement->choice.sharers;
    TRY(comm_allreduce(comm, &sharers, 1, DTYPE_INT64, COMM_MAX, diag));
    int64_t leaves_gpu_idle = placement->leaves_gpu_idle;
    TRY(comm_allreduce(comm, &leaves_gpu_idle, 1, DTYPE_INT64, COMM_MAX, diag));
    if (*placement->why_not_gpu && leaves_gpu_idle)
        diag_warn("using the CPU, because %s", placement->why_not_gpu);
    else if (*placement->why_not_gpu)
        diag_notice("using the CPU, because %s", placement->why_not_gpu);
    else if (leaves_gpu_idle)
        diag_warn("leaving out the GPUs below compute capability %d.%d, which this build needs",
                  placement->device.least_capability / 10, placement->device.least_capability % 10);
    /* That ranks share the one CPU goes without saying. */
    if (sharers > 1 && (!placement->backend->shares_host_memory || placement->visible > 1))
        diag_notice("there are more ranks than GPUs: up to %d ranks share one", (int)sharers);
    return STATUS_OK;
}
