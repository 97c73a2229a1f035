/* On a shared file system every host sees one inode, size and time for a name, and nothing has to
 * be read. Copies on each host's own disk are fine too, but only all their bytes can show that. */
#include "engine/same_inputs.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/digest.h"
#include "checkpoint/identity.h"
#include "io/input/source_files.h"

enum { PIECE_BYTES = 1 << 20 };

typedef struct {
    comm_t *comm;
    uint64_t *views;  /* for each rank: equal where two ranks see the very same files */
    uint64_t *values; /* for each rank */
    const char *origin;
    diag_t *diag;
} comparison_t;

static status_t require_equal_values(const comparison_t *comparison, const char *what)
{
    comm_t *comm = comparison->comm;
    int rank = 1;
    while (rank < comm_size(comm) && comparison->values[rank] == comparison->values[0])
        rank++;
    if (rank == comm_size(comm))
        return STATUS_OK;
    if (comm_rank(comm) == rank)
        diag_record(comparison->diag, STATUS_FAILED,
                    "%s: the ranks see different data: rank %d, on %s, and rank 0 differ in %s; is "
                    "it still being written, or on a disk of each host's own?",
                    comparison->origin, rank, comm_host(comm), what);
    return comm_agree(comm, comparison->diag->status, comparison->diag);
}

static status_t require_equal(const comparison_t *comparison, uint64_t value, const char *what)
{
    TRY(comm_allgather(comparison->comm, &value, sizeof value, comparison->values,
                       comparison->diag));
    return require_equal_values(comparison, what);
}

/* Adds up the hashes of the file's pieces. Ranks with one view take turns. */
static status_t hash_share(const comparison_t *comparison, file_t *file, uint64_t *sum)
{
    const int own = comm_rank(comparison->comm);
    int64_t turn = 0, sharers = 0;
    for (int rank = 0; rank < comm_size(comparison->comm); rank++) {
        const bool shares = comparison->views[rank] == comparison->views[own];
        sharers += shares;
        turn += shares && rank < own;
    }
    char *bytes = NEW(char, PIECE_BYTES);
    status_t status = STATUS_OK;
    for (int64_t piece = turn; piece * PIECE_BYTES < file_size(file) && status == STATUS_OK;
         piece += sharers) {
        const int64_t count = min64(PIECE_BYTES, file_size(file) - piece * PIECE_BYTES);
        status = file_read(file, bytes, count, piece * PIECE_BYTES, comparison->diag);
        *sum += XXH3_64bits_withSeed(bytes, (size_t)count, (uint64_t)piece);
    }
    if (status != STATUS_OK)
        diag_prefix(comparison->diag, "%s: ", file_path(file));
    free(bytes);
    return comm_agree(comparison->comm, status, comparison->diag);
}

static status_t compare_contents(const comparison_t *comparison, file_t *file)
{
    comm_t *comm = comparison->comm;
    uint64_t sum = 0;
    TRY(hash_share(comparison, file, &sum));
    TRY(comm_allgather(comm, &sum, sizeof sum, comparison->values, comparison->diag));
    sum = 0;
    for (int rank = 0; rank < comm_size(comm); rank++)
        if (comparison->views[rank] == comparison->views[comm_rank(comm)])
            sum += comparison->values[rank];
    return require_equal(comparison, sum, format_short("the bytes of %s", file_path(file)).chars);
}

/* The disks of two hosts can agree in all of the first three, so a file on a local disk also has
 * its host and device as a word. Network file systems get other device numbers on each host. */
enum { STAMP_SIZE, STAMP_TIME, STAMP_INODE, STAMP_DISK, STAMP_WORDS };

/* The least and the greatest of each word over all ranks; the second as a complement. */
typedef struct {
    int64_t least[STAMP_WORDS], greatest[STAMP_WORDS];
} stamp_t;

static bool varies(const stamp_t *stamp, int word)
{
    return stamp->least[word] < ~stamp->greatest[word];
}

static status_t take_stamp(const comm_t *comm, file_t *file, stamp_t *stamp, diag_t *diag)
{
    bool is_local = false;
    TRY(file_is_local(file, &is_local, diag));
    const file_identity_t identity = file_identity(file);
    const int64_t time[] = {identity.seconds, identity.nanoseconds};
    const int64_t disk[] = {comm_node(comm), (int64_t)identity.device};
    *stamp = (stamp_t){.least = {[STAMP_SIZE] = identity.size,
                                 [STAMP_TIME] = (int64_t)digest_words(DIGEST_START, time, 2),
                                 [STAMP_INODE] = (int64_t)identity.inode,
                                 [STAMP_DISK] = (int64_t)digest_words(DIGEST_START, disk, 2)}};
    for (int word = 0; word < STAMP_WORDS; word++)
        stamp->greatest[word] = ~stamp->least[word];
    if (!is_local) /* the identity of the minimum, so that a file server agrees with its clients */
        stamp->least[STAMP_DISK] = stamp->greatest[STAMP_DISK] = INT64_MAX;
    return STATUS_OK;
}

static status_t compare_files(const comparison_t *comparison, const files_t *files)
{
    comm_t *comm = comparison->comm;
    diag_t *diag = comparison->diag;
    stamp_t *stamps = NEW(stamp_t, files->count);
    status_t status = STATUS_OK;
    for (int64_t i = 0; i < files->count && status == STATUS_OK; i++)
        status = take_stamp(comm, files->items[i], &stamps[i], diag);
    const uint64_t view = XXH3_64bits(stamps, (size_t)files->count * sizeof *stamps);
    TRY_OUT(comm_agree(comm, status, diag));
    TRY_OUT(comm_allgather(comm, &view, sizeof view, comparison->views, diag));
    TRY_OUT(
        comm_allreduce(comm, stamps, files->count * 2 * STAMP_WORDS, DTYPE_INT64, COMM_MIN, diag));
    bool announced = false;
    for (int64_t i = 0; i < files->count; i++) {
        file_t *file = files->items[i];
        if (varies(&stamps[i], STAMP_SIZE))
            TRY_OUT(require_equal(comparison, (uint64_t)file_size(file),
                                  format_short("the size of %s", file_path(file)).chars));
        if (!varies(&stamps[i], STAMP_TIME) && !varies(&stamps[i], STAMP_INODE) &&
            !varies(&stamps[i], STAMP_DISK))
            continue;
        if (!announced)
            diag_notice("comparing the ranks' copies of %s, which are not one file",
                        file_path(file));
        announced = true;
        TRY_OUT(compare_contents(comparison, file));
    }
out:
    free(stamps);
    return status;
}

static uint64_t digest_layout(const source_t *source, int64_t file_count)
{
    const source_info_t *info = source_info(source);
    uint64_t digest = digest_word(digest_word(DIGEST_START, info->dtype), file_count);
    digest = digest_words(digest, info->shape.extent, MAX_RANK);
    if (source_is_followed(source))
        digest = digest_word(digest, (int64_t)follow_first_digest(source));
    for (int64_t i = 0; i < source_part_count(source); i++) {
        const source_part_t part = source_part(source, i);
        digest = digest_text(digest_text(digest, path_name(part.file)), part.dataset);
    }
    return digest;
}

static status_t compare_source(const comparison_t *comparison, const source_t *source)
{
    const files_t files = source_files(source);
    status_t status = require_equal(comparison, digest_layout(source, files.count),
                                    "its list of files, its shape or its type");
    if (status == STATUS_OK)
        status = compare_files(comparison, &files);
    free(files.items);
    return status;
}

status_t require_same_inputs(comm_t *comm, const program_t *program, diag_t *diag)
{
    const job_t *job = program->job;
    if (comm_size(comm) == 1)
        return STATUS_OK;
    comparison_t comparison = {.comm = comm,
                               .views = NEW(uint64_t, comm_size(comm)),
                               .values = NEW(uint64_t, comm_size(comm)),
                               .diag = diag};
    status_t status = STATUS_OK;
    if (job->kernels.count > 0) {
        char *identity = identity_of_job(job);
        const uint64_t digest = digest_text(DIGEST_START, identity);
        free(identity);
        comparison.origin = job->kernels.items[0].origin;
        TRY_OUT(require_equal(&comparison, digest, "the sources of the job's kernels"));
    }
    for (int64_t i = 0; i < job->inputs.count; i++) {
        comparison.origin = job->inputs.items[i].origin;
        TRY_OUT(compare_source(&comparison, program->inputs[i]));
    }
out:
    free(comparison.views);
    free(comparison.values);
    return status;
}
