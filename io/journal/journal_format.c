/* The journal as little-endian 64-bit words: a mark, the version, and frames with checksums. */
#include <endian.h>
#include <libdeflate.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "io/journal/journal.h"
#include "io/posix/hidden.h"

enum { WORD = 8 };

static const char mark[WORD + 1] = "h5mill-j";

/* No count or address comes near it, and sums of a few such numbers do not overflow. */
static const int64_t most = INT64_C(1) << 60;

_Static_assert(sizeof(chunk_record_t) / WORD == 3 && sizeof(shard_record_t) / WORD == 37 &&
                   sizeof(shard_chunk_t) / WORD == 7 && sizeof(range_t) / WORD == 8 &&
                   COMPRESSION_BITSHUFFLE_LZ4 == 1 && COMPRESSION_DEFLATE == 2 &&
                   COMPRESSION_ZSTD == 3,
               "version 1 of the journal holds these as they are");

static void put(word_list_t *out, int64_t word)
{
    PUSH(*out, (int64_t)htole64((uint64_t)word));
}

static void put_words(word_list_t *out, const int64_t *words, int64_t count)
{
    put(out, count);
    for (int64_t i = 0; i < count; i++)
        put(out, words[i]);
}

static void put_bytes(word_list_t *out, const char *bytes, int64_t count)
{
    for (int64_t done = 0; done < count; done += WORD) {
        int64_t word = 0;
        memcpy(&word, bytes + done, (size_t)min64(WORD, count - done));
        PUSH(*out, word);
    }
}

static void put_text(word_list_t *out, const char *text)
{
    put(out, (int64_t)strlen(text));
    put_bytes(out, text, (int64_t)strlen(text));
}

static int64_t begin_frame(word_list_t *out)
{
    put(out, 0);
    return out->count - 1;
}

static void end_frame(word_list_t *out, int64_t start)
{
    out->items[start] = (int64_t)htole64((uint64_t)(out->count - start - 1));
    put(out, libdeflate_crc32(0, out->items + start, (size_t)(out->count - start) * WORD));
}

static void put_array(word_list_t *out, const saved_array_t *array, journal_part_t part)
{
    put_text(out, array->name);
    put(out, array->serial);
    put(out, array->finished);
    put_text(out, dtype_name(array->dtype));
    put_words(out, array->shape.extent, array->shape.rank);
    put_words(out, array->storage.chunks.extent, array->storage.chunks.rank);
    put(out, array->storage.compression);
    put(out, array->storage.level);
    put(out, array->address);
    put(out, array->file_bytes);
    for (record_kind_t kind = 0; kind < RECORD_KINDS; kind++) {
        const int64_t *words = array->records.of[kind].items, width = record_bytes(kind) / WORD;
        const int64_t count = array->records.of[kind].count;
        const int64_t first = part == JOURNAL_NEWS ? array->journalled[kind] : 0;
        if (part == JOURNAL_OUTLINE || !words)
            put_words(out, NULL, 0);
        else
            put_words(out, words + first * width, (count - first) * width);
    }
}

word_list_t journal_encode(const journal_t *journal, journal_part_t part)
{
    word_list_t out = {0};
    if (part != JOURNAL_NEWS) {
        put_bytes(&out, mark, WORD);
        put(&out, JOURNAL_VERSION);
        const int64_t start = begin_frame(&out);
        put_text(&out, journal->token);
        put_text(&out, journal->backend);
        put_text(&out, journal->job);
        put_text(&out, journal->inputs);
        end_frame(&out, start);
    }
    const int64_t start = begin_frame(&out);
    put_words(&out, journal->limits.items, journal->limits.count);
    put(&out, journal->next_serial);
    put(&out, journal->data_end);
    put(&out, journal->pass.fingerprint);
    put(&out, journal->pass.data_start);
    put(&out, journal->pass.remaining.count);
    for (int64_t i = 0; i < journal->pass.remaining.count; i++) {
        put(&out, journal->pass.remaining.items[i].first);
        put(&out, journal->pass.remaining.items[i].end);
    }
    put(&out, journal->arrays.count);
    for (int64_t i = 0; i < journal->arrays.count; i++)
        put_array(&out, &journal->arrays.items[i], part);
    if (journal->inputs_grow)
        put_text(&out, journal->inputs);
    end_frame(&out, start);
    return out;
}

/* Once it has failed, it yields the least value that was asked for. */
typedef struct {
    const char *at;
    int64_t left; /* words */
    bool failed;
} word_reader_t;

static int64_t take(word_reader_t *reader, int64_t low, int64_t high)
{
    uint64_t stored = 0;
    reader->failed |= reader->left == 0;
    if (reader->failed)
        return low;
    memcpy(&stored, reader->at, WORD);
    reader->at += WORD;
    reader->left--;
    const int64_t word = (int64_t)le64toh(stored);
    reader->failed = word < low || word > high;
    return reader->failed ? low : word;
}

static char *take_text(word_reader_t *reader)
{
    const int64_t length = take(reader, 0, (reader->left - 1) * WORD);
    char *text = NEW(char, length + 1);
    memcpy(text, reader->at, (size_t)length);
    reader->at += round_up(length, WORD);
    reader->left -= ceil_div(length, WORD);
    return text;
}

static shape_t take_shape(word_reader_t *reader, int64_t least)
{
    shape_t shape = {.rank = (int)take(reader, 0, MAX_RANK)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.extent[axis] = take(reader, least, most);
    return shape;
}

static dtype_t take_dtype(word_reader_t *reader)
{
    char *name = take_text(reader);
    const dtype_t dtype = dtype_from_name(name);
    free(name);
    reader->failed |= dtype == DTYPE_COUNT;
    return reader->failed ? DTYPE_BOOL : dtype;
}

/* No word of a record is negative, but for NO_SHARD and WHOLE_STACK. */
static bool may_be_none(record_kind_t kind, int64_t word)
{
    const size_t offset = (size_t)word * WORD;
    return (kind == RECORDS_RANGES && offset == offsetof(range_t, shard.dataset)) ||
           (kind == RECORDS_SHARD_CHUNKS && offset == offsetof(shard_chunk_t, chunk.index));
}

static void take_records(word_reader_t *reader, records_t *records, record_kind_t kind)
{
    const int64_t width = record_bytes(kind) / WORD, words = take(reader, 0, reader->left - 1);
    reader->failed |= words % width != 0;
    for (int64_t done = 0; done < words && !reader->failed; done += width) {
        int64_t record[sizeof(shard_record_t) / WORD];
        for (int64_t i = 0; i < width; i++)
            record[i] = take(reader, may_be_none(kind, i) ? -1 : 0, most);
        records_add(records, kind, record, 1);
    }
}

/* The array takes over the records of its serial from the checkpoint before. */
static saved_array_t take_array(word_reader_t *reader, journal_t *before, const journal_t *now)
{
    enum { MOST_LEVEL = 22 };
    saved_array_t array = {.name = take_text(reader)};
    array.serial = take(reader, 0, now->next_serial - 1);
    /* Only an open pass has unfinished arrays. */
    const bool pass_is_open = now->pass.remaining.count > 0;
    array.finished = take(reader, pass_is_open ? 0 : 1, 1);
    array.dtype = take_dtype(reader);
    array.shape = take_shape(reader, 0);
    array.storage.chunks = take_shape(reader, 1);
    array.storage.compression = (compression_t)take(reader, 0, COMPRESSION_COUNT - 1);
    array.storage.level = (int)take(reader, 0, MOST_LEVEL);
    array.address = take(reader, 0, now->data_end);
    array.file_bytes = take(reader, 0, most);
    reader->failed |= array.storage.chunks.rank && array.storage.chunks.rank != array.shape.rank;
    for (int64_t i = 0; i < before->arrays.count; i++) {
        if (before->arrays.items[i].serial == array.serial) {
            array.records = before->arrays.items[i].records;
            before->arrays.items[i].records = (records_t){0};
            break;
        }
    }
    for (record_kind_t kind = 0; kind < RECORD_KINDS; kind++)
        take_records(reader, &array.records, kind);
    return array;
}

static void take_checkpoint(word_reader_t *reader, journal_t *journal)
{
    journal_t before = {.arrays = journal->arrays};
    memset(&journal->arrays, 0, sizeof journal->arrays);
    journal->limits.count = journal->pass.remaining.count = 0;
    for (int64_t left = take(reader, 0, reader->left); left > 0 && !reader->failed; left--)
        PUSH(journal->limits, take(reader, 0, INT64_MAX));
    journal->next_serial = take(reader, 0, most);
    journal->data_end = take(reader, OUTPUT_DATA_START, most);
    journal->pass.fingerprint = take(reader, INT64_MIN, INT64_MAX);
    journal->pass.data_start = take(reader, OUTPUT_DATA_START, journal->data_end);
    tile_span_t span = {0};
    for (int64_t left = take(reader, 0, reader->left); left > 0 && !reader->failed; left--) {
        span.first = take(reader, span.end, most);
        span.end = take(reader, span.first + 1, most);
        PUSH(journal->pass.remaining, span);
    }
    for (int64_t left = take(reader, 0, reader->left); left > 0 && !reader->failed; left--) {
        const saved_array_t array = take_array(reader, &before, journal);
        PUSH(journal->arrays, array);
    }
    if (reader->left > 0) {
        free(journal->inputs);
        journal->inputs = take_text(reader);
    }
    journal_free(&before);
}

/* False at the end of the file, and where a write was torn. */
static bool take_frame(word_reader_t *file, word_reader_t *frame)
{
    const char *start = file->at;
    const int64_t words = take(file, 1, file->left - 2);
    if (file->failed)
        return false;
    *frame = (word_reader_t){.at = file->at, .left = words};
    file->at += words * WORD;
    file->left -= words;
    const int64_t checksum = libdeflate_crc32(0, start, (size_t)(words + 1) * WORD);
    take(file, checksum, checksum);
    return !file->failed;
}

journal_verdict_t journal_decode(const void *bytes, int64_t count, journal_t *journal)
{
    *journal = (journal_t){0};
    if (count < WORD || memcmp(bytes, mark, WORD) != 0)
        return JOURNAL_DAMAGED;
    word_reader_t file = {.at = (const char *)bytes + WORD, .left = count / WORD - 1};
    word_reader_t frame;
    if (take(&file, 1, INT16_MAX) > JOURNAL_VERSION)
        return JOURNAL_TOO_NEW;
    if (!take_frame(&file, &frame))
        return JOURNAL_DAMAGED;
    journal->token = take_text(&frame);
    journal->backend = take_text(&frame);
    journal->job = take_text(&frame);
    journal->inputs = take_text(&frame);
    /* The token becomes part of file names. */
    if (frame.failed || !starts_with_token(journal->token) ||
        journal->token[OUTPUT_TOKEN_BYTES - 1] || !take_frame(&file, &frame))
        return JOURNAL_DAMAGED;
    do
        take_checkpoint(&frame, journal);
    while (!frame.failed && take_frame(&file, &frame));
    return frame.failed ? JOURNAL_DAMAGED : JOURNAL_USABLE;
}
