/* The sequences of a zstd block. One thread makes the table of each field, and one decodes all. */
#pragma once

#include "kernels/cuda/lz77/runs.cuh"
#include "kernels/cuda/lz77/zstd_fse.cuh"

namespace lz77::zstd
{

constexpr unsigned MOST_SYMBOLS = 53;

/* From the tables of RFC 8878, 3.1.1.3.2. */
struct FieldRules {
    uint8_t symbols, largest_log, default_symbols, default_log;
    uint16_t table_offset, counts_offset;
    int8_t defaults[MOST_SYMBOLS];
    /* The lengths of the first `plain` symbols count up from `least`; the others have more bits. */
    uint8_t least, plain, extra_bits[21];
};

/* clang-format off */
__device__ constexpr FieldRules RULES[FIELDS] = {
    {36, 9, 36, 6, 0, 0,
     {4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1,
      -1, -1, -1, -1},
     0, 16, {1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}},
    {32, 8, 29, 5, 512, 36,
     {1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1},
     0, 32, {}},
    {53, 9, 53, 6, 768, 68,
     {1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
      1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1},
     3, 32, {1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}},
};
/* clang-format on */

/* For each symbol: its least length times 256, plus its number of further bits. */
struct LengthCodes {
    uint32_t of[FIELDS][MOST_SYMBOLS];

    __device__ void fill(unsigned field)
    {
        const FieldRules &rules = RULES[field];
        for (unsigned symbol = 0, length = rules.least; symbol < rules.symbols; symbol++) {
            const unsigned bits = symbol < rules.plain ? 0 : rules.extra_bits[symbol - rules.plain];
            of[field][symbol] = length << 8 | bits;
            length += 1U << bits;
        }
    }
};

/* The three offsets that a sequence may repeat come from the block before, which is being decoded
 * at the same time. So they start as placeholders, far above any true offset. A block may count one
 * down, but not as far as the next. */
struct Repeats {
    static constexpr uint32_t PLACEHOLDERS = 1U << 27, APART = 1U << 20;
    uint32_t first, second, third;

    __device__ static Repeats unknown()
    {
        return {PLACEHOLDERS + APART - 1, PLACEHOLDERS + 2 * APART - 1,
                PLACEHOLDERS + 3 * APART - 1};
    }

    __device__ uint32_t at(unsigned index) const
    {
        const uint32_t later = index == 1 ? second : third;
        return index == 0 ? first : later;
    }

    /* Returns 0, which is no offset, for a placeholder that was counted down too far. */
    __device__ uint32_t resolve(uint32_t offset) const
    {
        if (offset < PLACEHOLDERS)
            return offset;
        const uint32_t known = at((offset - PLACEHOLDERS) / APART), less = ~offset % APART;
        return known > less ? known - less : 0;
    }

    /* The values 1 to 3 choose a repeat, and one later if the sequence has no literals. */
    __device__ uint32_t use(uint32_t value, bool has_literals)
    {
        const unsigned index = value > 3 ? 4 : value - has_literals;
        uint32_t offset = index == 3 ? first - 1 : at(index);
        offset = value > 3 ? value - 3 : offset;
        third = index > 1 ? second : third;
        second = index > 0 ? first : second;
        return first = offset;
    }
};

struct SequenceTables {
    uint16_t entries[512 + 256 + 512];
    int16_t counts[36 + 32 + 53];
    uint8_t log[FIELDS];
    uint32_t bits_begin;
    /* What decoding finds. */
    uint32_t bytes;
    Repeats repeats;
};

/* Finds the description of `wanted` in a block's section of sequences, behind those of the earlier
 * fields; or with FIELDS, the bits that follow them all. */
__device__ inline bool skip_descriptions(const uint8_t *in, Range &range, unsigned wanted)
{
    const unsigned modes = in[range.begin++];
    for (unsigned field = 0; field < wanted; field++) {
        const FieldRules &rules = RULES[field];
        range.begin += mode_of(modes, field) == ONE_SYMBOL;
        if (mode_of(modes, field) == DESCRIBED &&
            !read_distribution(in, range, nullptr, rules.symbols, rules.largest_log))
            return false;
    }
    return range.begin < range.end;
}

/* For each field, and once more with FIELDS. */
__device__ inline bool prepare_field(SequenceTables &tables, const Block &block, unsigned field,
                                     const uint8_t *in)
{
    Range range = field < FIELDS ? block.field_source[field] : block.sequences;
    const unsigned modes = in[range.begin];
    if (!skip_descriptions(in, range, field))
        return false;
    if (field == FIELDS) {
        tables.bits_begin = range.begin;
        return true;
    }
    const FieldRules &rules = RULES[field];
    uint16_t *table = tables.entries + rules.table_offset;
    int16_t *counts = tables.counts + rules.counts_offset;
    unsigned log = rules.default_log;
    if (mode_of(modes, field) == ONE_SYMBOL) {
        tables.log[field] = 0;
        table[0] = 1U << SYMBOL_BITS | in[range.begin];
        return in[range.begin] < rules.symbols;
    }
    if (mode_of(modes, field) == DESCRIBED)
        log = read_distribution(in, range, counts, rules.symbols, rules.largest_log);
    else
        for (unsigned symbol = 0; symbol < rules.symbols; symbol++)
            counts[symbol] = rules.defaults[symbol];
    tables.log[field] = log;
    if (log > 0)
        build_table(table, counts, rules.symbols, log);
    return log > 0;
}

/* A sequence in the arena: the literals and the bytes of its block up to its end, and its offset.
 */
struct Record {
    static constexpr unsigned COUNT_BITS = 18;
    uint64_t packed;

    __device__ static Record make(uint32_t literals, uint32_t bytes, uint32_t offset)
    {
        return {uint64_t{offset} << 2 * COUNT_BITS | uint64_t{bytes} << COUNT_BITS | literals};
    }
    __device__ uint32_t literals() const
    {
        return low_bits(packed, COUNT_BITS);
    }
    __device__ uint32_t bytes() const
    {
        return low_bits(packed >> COUNT_BITS, COUNT_BITS);
    }
    __device__ uint32_t offset() const
    {
        return packed >> 2 * COUNT_BITS;
    }
};

__device__ inline bool decode_sequences(SequenceTables &tables, const LengthCodes &codes,
                                        const Block &block, const uint8_t *in, Record *records)
{
    constexpr unsigned LARGEST_OFFSET_CODE = 26; /* gives less than a placeholder */
    BackwardBits bits;
    if (!bits.open(in, {tables.bits_begin, block.sequences.end}))
        return false;
    State states[FIELDS];
    bits.refill();
#pragma unroll
    for (unsigned field = 0; field < FIELDS; field++) {
        states[field] = {tables.entries + RULES[field].table_offset, tables.log[field], 0};
        states[field].start(bits);
    }
    Repeats repeats = Repeats::unknown();
    uint32_t literals = 0, bytes = 0;
    for (uint32_t left = block.sequence_count;;) {
        const unsigned offset_code = states[OFFSET].symbol();
        const uint32_t match_code = codes.of[MATCH_LENGTH][states[MATCH_LENGTH].symbol()];
        const uint32_t literal_code = codes.of[LITERAL_LENGTH][states[LITERAL_LENGTH].symbol()];
        bits.prefetch_ahead();
        bits.refill();
        const uint32_t value = (1U << offset_code) + bits.take(offset_code);
        bits.refill();
        const uint32_t match = (match_code >> 8) + bits.take(match_code & 255);
        const uint32_t literal = (literal_code >> 8) + bits.take(literal_code & 255);
        const uint32_t offset = repeats.use(value, literal > 0);
        literals += literal;
        bytes += literal + match;
        if (offset_code > LARGEST_OFFSET_CODE || offset == 0 || bytes > LARGEST_BLOCK)
            return false;
        *records++ = Record::make(literals, bytes, offset);
        if (--left == 0)
            break;
        bits.refill();
        states[LITERAL_LENGTH].advance(bits);
        states[MATCH_LENGTH].advance(bits);
        states[OFFSET].advance(bits);
    }
    tables.bytes = bytes + (block.literal_count - literals);
    tables.repeats = repeats;
    *records = Record::make(block.literal_count, tables.bytes, 0);
    return bits.left() == 0 && literals <= block.literal_count && tables.bytes <= block.most_bytes;
}

/* Each record is two runs, its literals and its match. */
struct SequenceRuns {
    const Record *records;
    uint32_t begin;
    Repeats repeats;
    uint32_t rle_head; /* 0 unless all literals are one byte */

    __device__ const void *address(unsigned i) const
    {
        return records + i / 2;
    }
    __device__ Run operator[](unsigned i) const
    {
        const Record own = records[i / 2], before = i / 2 ? records[i / 2 - 1] : Record{0};
        const uint32_t start = begin + before.bytes();
        const uint32_t match = start + own.literals() - before.literals();
        if (i % 2)
            return {match, begin + own.bytes(), HEAD_MATCH | repeats.resolve(own.offset())};
        return {start, match, rle_head ? rle_head : literals_head(before.literals(), start)};
    }
};

} // namespace lz77::zstd
