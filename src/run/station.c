#include "run/station.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/sync.h"

status_t station_choose_backend(team_t *team, backend_choice_t choice, bool needs_device,
                                station_t *station, diag_t *diag)
{
    /* Before the driver starts the thread that wakes those who wait for events. */
    thread_be_prompt(true);
    const backend_t *cuda = backend_find("cuda");
    *station = (station_t){.backend = backend_find("cpu")};
    if (choice == BACKEND_CPU)
        return STATUS_OK;
    diag_t why = {0};
    int count = 0;
    if (!cuda)
        diag_record(&why, STATUS_FAILED, "this build of h5mill has no CUDA back end");
    else if ((needs_device || choice == BACKEND_AUTO) && cuda->count(&count, &why) != STATUS_OK &&
             team_size(team) > team_local_size(team))
        diag_prefix(&why, "on %s, ", team_host(team));
    if (team_agree(team, why.status, &why) == STATUS_OK)
        station->backend = cuda;
    else if (choice == BACKEND_CUDA)
        return REFUSE(diag, "--backend cuda needs a GPU, but %s", why.message);
    else
        (void)snprintf(station->why_not_gpu, sizeof station->why_not_gpu, "%.500s", why.message);
    return STATUS_OK;
}

static status_t list_visible(const backend_t *backend, device_table_t *table, device_info_t *infos,
                             diag_t *diag)
{
    TRY(backend->count(&table->device_count, diag));
    table->device_count = (int)min64(table->device_count, PLACEMENT_MAX_DEVICES);
    for (int i = 0; i < table->device_count; i++) {
        TRY(backend->describe(i, &infos[i], diag));
        memcpy(table->uuid[i], infos[i].uuid, sizeof infos[i].uuid);
    }
    return STATUS_OK;
}

status_t station_place(team_t *team, station_t *station, diag_t *diag)
{
    device_table_t own = {.node = team_node(team)}, *tables = NEW(device_table_t, team_size(team));
    device_info_t *infos = NEW(device_info_t, PLACEMENT_MAX_DEVICES);
    status_t status = STATUS_OK;
    TRY_OUT(team_agree(team, list_visible(station->backend, &own, infos, diag), diag));
    TRY_OUT(team_allgather(team, &own, sizeof own, tables, diag));
    station->choice = placement_choose_device(tables, team_size(team), team_rank(team));
    station->visible = own.device_count;
    station->device = infos[station->choice.device];
    TRY_OUT(placement_bind(team, *station->device.bus_id ? station->device.bus_id : NULL,
                           &station->cores, diag));
out:
    free(tables);
    free(infos);
    return team_agree(team, status, diag);
}

status_t station_limits(team_t *team, const station_t *station, const run_options_t *options,
                        int64_t device_memory, limits_t *limits, diag_t *diag)
{
    /* Rings gain nothing from more, and the page cache and other jobs want the rest. */
    const int64_t host_comfort = (int64_t)3 << 29, device_comfort = (int64_t)4 << 30;
    int64_t least[] = {options->threads ? options->threads : station->cores.cores,
                       options->host_memory
                           ? options->host_memory
                           : placement_available_memory() / 4 * 3 / team_local_size(team),
                       options->device_memory ? options->device_memory : device_memory / 5 * 4};
    TRY(team_allreduce(team, least, COUNT_OF(least), DTYPE_INT64, TEAM_MIN, diag));
    *limits = (limits_t){
        .buffers = options->buffers,
        .streams = options->streams,
        .batch = options->batch,
        .threads = least[0],
        .ranks = team_size(team),
        .host_memory = least[1],
        .device_memory = least[2],
        .host_comfort = options->host_memory ? least[1] : min64(least[1], host_comfort),
        .device_comfort = options->device_memory ? least[2] : min64(least[2], device_comfort),
        .writes_shards = options->shards,
        .device_encodes = station->backend->download_encoded != NULL,
        .shares_host_memory = station->backend->shares_host_memory};
    return STATUS_OK;
}

status_t station_announce(team_t *team, const station_t *station, diag_t *diag)
{
    int64_t sharers = station->choice.sharers;
    TRY(team_allreduce(team, &sharers, 1, DTYPE_INT64, TEAM_MAX, diag));
    if (*station->why_not_gpu)
        diag_notice("using the CPU, because %s", station->why_not_gpu);
    /* That ranks share the one CPU goes without saying. */
    if (sharers > 1 && (!station->backend->shares_host_memory || station->visible > 1))
        diag_notice("there are more ranks than GPUs: up to %d ranks share one", (int)sharers);
    return STATUS_OK;
}
