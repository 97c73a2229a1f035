#include "io/input/zarr/chunks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strided.h"
#include "base/watched_calls.h"

/* Each file is examined before a run, and takes 56 bytes of memory. */
enum { MOST_FILES = 1 << 25 };

static char *path_of_file(const zarr_input_t *input, int64_t number)
{
    const shape_t grid = shape_grid(&input->array.shape, &input->array.file);
    char *key = zarr_key(input->array.keys, &grid, number);
    char *path = mem_format("%s/%s", input->folder, key);
    free(key);
    return path;
}

/* A chunk that was never written stands for the fill value, but a link to nothing, at its name or
 * above it, stands for data that is lost. */
static status_t check_absence(const zarr_input_t *input, const char *path, diag_t *diag)
{
    char *name = mem_string(path);
    const char *const root = name + strlen(input->folder);
    struct stat info;
    status_t status = STATUS_OK;
    bool found = lstat(name, &info) == 0;
    while (!found && errno == ENOENT && strrchr(name, '/') >= root) {
        *strrchr(name, '/') = '\0';
        found = lstat(name, &info) == 0;
        if (!*root)
            break;
    }
    if (!found)
        status = FAIL_ERRNO(diag, errno, "cannot examine %s", name);
    else if (S_ISLNK(info.st_mode) && stat(name, &info) != 0)
        status = FAIL(diag, "%s is a symbolic link to something that does not exist", name);
    free(name);
    return status;
}

/* Close the descriptor, if it is one, in any case. */
static status_t open_unchanged(const char *path, const zarr_file_t *file, int *descriptor,
                               diag_t *diag)
{
    struct stat info;
    *descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (*descriptor < 0 || fstat(*descriptor, &info) != 0)
        return FAIL_ERRNO(diag, errno, "cannot open it");
    const file_identity_t now = file_identity_of(&info), then = file->identity;
    if (now.inode != then.inode || !file_identity_same_version(now, then))
        return FAIL(diag, "it has changed during the run");
    return STATUS_OK;
}

static status_t read_place(const char *path, const zarr_file_t *file, zarr_place_t place,
                           void *buffer, diag_t *diag)
{
    int descriptor = -1;
    status_t status = open_unchanged(path, file, &descriptor, diag);
    if (status == STATUS_OK)
        status = descriptor_read(descriptor, buffer, place.bytes, place.offset, diag);
    if (descriptor >= 0)
        (void)close(descriptor); /* nothing was written */
    return status;
}

static status_t read_index(const zarr_array_t *array, const char *path, zarr_file_t *file,
                           diag_t *diag)
{
    const shape_t grid = shape_grid(&array->file, &array->chunk);
    const int64_t chunks = shape_count(&grid), file_bytes = file->identity.size;
    const int64_t bytes = zarr_index_bytes(array->index, chunks);
    if (bytes > file_bytes)
        return FAIL(diag, "the shard is truncated: it is shorter than its index");
    const zarr_place_t place = {.offset = array->index.is_first ? 0 : file_bytes - bytes,
                                .bytes = bytes};
    void *stored = NULL;
    status_t status = STATUS_OK;
    TRY_OUT(mem_bulk(bytes, "the index of a shard", &stored, diag));
    TRY_OUT(mem_bulk(chunks * (int64_t)sizeof *file->places, "the index of a shard",
                     (void **)&file->places, diag));
    TRY_OUT(read_place(path, file, place, stored, diag));
    status = zarr_index_decode(array->index, stored, chunks, file_bytes, file->places, diag);
out:
    free(stored);
    return status;
}

static status_t index_file(const zarr_input_t *input, const char *path, zarr_file_t *file,
                           diag_t *diag)
{
    WATCH_CALL();
    struct stat info;
    if (stat(path, &info) != 0) {
        if (errno == ENOENT)
            return check_absence(input, path, diag);
        return FAIL_ERRNO(diag, errno, "cannot examine %s", path);
    }
    if (!S_ISREG(info.st_mode))
        return FAIL(diag, "%s should be a chunk, but is not a regular file", path);
    *file = (zarr_file_t){.exists = true, .identity = file_identity_of(&info)};
    if (!input->array.is_sharded || read_index(&input->array, path, file, diag) == STATUS_OK)
        return STATUS_OK;
    diag_prefix(diag, "%s: ", path);
    return diag->status;
}

status_t zarr_input_index(input_array_t *array, diag_t *diag)
{
    zarr_input_t *input = array->state;
    const shape_t grid = shape_grid(&input->array.shape, &input->array.file);
    const int64_t count = shape_count(&grid);
    if (count > MOST_FILES)
        return FAIL(diag, "its chunks would be %" PRId64 " files, and h5mill reads at most %d",
                    count, MOST_FILES);
    TRY(mem_bulk(count * (int64_t)sizeof *input->files, "the index of the chunks",
                 (void **)&input->files, diag));
    input->file_count = count;
    for (int64_t i = 0; i < count; i++) {
        zarr_file_t *file = &input->files[i];
        char *path = path_of_file(input, i);
        const status_t status = index_file(input, path, file, diag);
        free(path);
        TRY(status);
        if (file->exists)
            PUSH(array->other_files, file->identity);
        array->stored_bytes += file->identity.size;
    }
    return STATUS_OK;
}

void zarr_input_close(input_array_t *array)
{
    zarr_input_t *input = array->state;
    if (!input)
        return;
    for (int64_t i = 0; i < input->file_count; i++)
        free(input->files[i].places);
    free(input->files);
    free(input->folder);
    free(input);
}

/* Sets the number of the chunk's file, and gives the chunk's place in it. */
static zarr_place_t find_chunk(const zarr_input_t *input, int64_t chunk, int64_t *number)
{
    const zarr_array_t *array = &input->array;
    const shape_t chunks = shape_grid(&array->shape, &array->chunk);
    const shape_t files = shape_grid(&array->shape, &array->file);
    const shape_t in_file = shape_grid(&array->file, &array->chunk);
    const shape_t ones = shape_ones(chunks.rank), index = shape_tile_origin(&chunks, &ones, chunk);
    int64_t inside = 0;
    *number = 0;
    for (int axis = 0; axis < chunks.rank; axis++) {
        *number = *number * files.extent[axis] + index.extent[axis] / in_file.extent[axis];
        inside = inside * in_file.extent[axis] + index.extent[axis] % in_file.extent[axis];
    }
    const zarr_file_t *file = &input->files[*number];
    if (!file->exists)
        return (zarr_place_t){.offset = ZARR_ABSENT, .bytes = ZARR_ABSENT};
    return file->places ? file->places[inside] : (zarr_place_t){.bytes = file->identity.size};
}

static status_t decode_place(const zarr_array_t *array, const char *path, const zarr_file_t *file,
                             zarr_place_t place, uint8_t *decoded, codec_scratch_t *scratch,
                             diag_t *diag)
{
    enum { MOST_FRAMING = 1 << 16 };
    const int64_t bytes = shape_count(&array->chunk) * dtype_size(array->dtype);
    const bool is_plain = array->pipeline.count == 0;
    if (is_plain ? place.bytes != bytes : place.bytes > 2 * bytes + MOST_FRAMING)
        return FAIL(diag, "it is stored in %" PRId64 " bytes, but its elements take %" PRId64,
                    place.bytes, bytes);
    if (is_plain)
        return read_place(path, file, place, decoded, diag);
    uint8_t *stored = NULL;
    TRY(scratch_buffer(scratch, SCRATCH_STORED, max64(place.bytes, 1), &stored, diag));
    TRY(read_place(path, file, place, stored, diag));
    return codec_decode(&array->pipeline, 0, (bytes_t){.data = stored, .count = place.bytes},
                        decoded, bytes, scratch, diag);
}

static bool is_transposed(const zarr_array_t *array)
{
    for (int axis = 0; axis < array->chunk.rank; axis++)
        if (array->order[axis] != axis)
            return true;
    return false;
}

static void undo_transposition(const zarr_array_t *array, const uint8_t *stored, uint8_t *decoded)
{
    const shape_t *chunk = &array->chunk;
    const int64_t size = dtype_size(array->dtype);
    int64_t from[MAX_RANK] = {0}, to[MAX_RANK], stride = size;
    shape_strides(chunk, to);
    for (int axis = chunk->rank - 1; axis >= 0; axis--) {
        from[array->order[axis]] = stride;
        stride *= chunk->extent[array->order[axis]];
    }
    strided_t copy = {.run = size};
    for (int axis = chunk->rank - 1; axis >= 0; axis--)
        strided_add_axis(&copy, chunk->extent[axis], from[axis], to[axis] * size);
    strided_copy(&copy, decoded, stored);
}

status_t zarr_input_read_chunk(const input_array_t *array, int64_t chunk, uint8_t *decoded,
                               codec_scratch_t *scratch, diag_t *diag)
{
    const zarr_input_t *input = array->state;
    const int64_t size = dtype_size(array->dtype), bytes = shape_count(&array->chunk) * size;
    int64_t number = 0;
    const zarr_place_t place = find_chunk(input, chunk, &number);
    if (place.bytes == ZARR_ABSENT) {
        strided_fill(&(strided_t){.run = bytes}, decoded, input->array.fill, size);
        return STATUS_OK;
    }
    uint8_t *elements = decoded;
    if (is_transposed(&input->array))
        TRY(scratch_buffer(scratch, SCRATCH_BLOCK, bytes, &elements, diag));
    char *path = path_of_file(input, number);
    const status_t status =
        decode_place(&input->array, path, &input->files[number], place, elements, scratch, diag);
    if (status != STATUS_OK)
        diag_prefix(diag, "%s: ", path);
    else if (elements != decoded)
        undo_transposition(&input->array, elements, decoded);
    free(path);
    return status;
}
