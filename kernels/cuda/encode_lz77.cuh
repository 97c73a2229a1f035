/* Deflate's LZ77 stage for one segment, by a block of one warp. The lanes look for matches at 32
 * consecutive positions at once, and a lazy greedy parse picks among them.
 *
 * In measured data most short matches are chance, and take more bits than their literals would. So
 * the segment's histogram gives each byte a cost, and only a match that saves bits counts. All
 * arithmetic is in integers and no result depends on timing, so every run gives the same bytes. */
#pragma once

#include "kernels/cuda/encode_tokens.cuh"

namespace deflate
{

constexpr unsigned HASH_BITS = 13, LEAST_HASHED = 4, MOST_HASHED = 16; /* the latter in bytes */
constexpr unsigned BIT = 8;                                            /* the unit of costs */
constexpr unsigned MATCH_CODES_COST = 10 * BIT; /* of a length and a distance, typically */

/* Positions count from `bytes`, and are below 2^16. Those before `begin` belong to earlier segments
 * of the chunk, into which a match may reach. Up to 512 bytes behind `end` are read, and ignored.
 */
struct Segment {
    const uint8_t *bytes;
    unsigned begin, end;
};

/* In shared memory. */
struct Matcher {
    uint16_t latest[1 << HASH_BITS]; /* the last position with each hash */
    uint8_t cost[256];               /* of each byte as a literal */
};

struct Bytes16 {
    uint64_t low, high;
};

__device__ inline Bytes16 load_unaligned(const uint8_t *at)
{
    const unsigned skipped = reinterpret_cast<uintptr_t>(at) % 8, shift = 8 * skipped;
    const uint64_t *words = reinterpret_cast<const uint64_t *>(at - skipped);
    const uint64_t first = __ldg(words), second = __ldg(words + 1), third = __ldg(words + 2);
    /* Two shifts, since one by 64 is undefined. */
    return {first >> shift | second << 1 << (63 - shift),
            second >> shift | third << 1 << (63 - shift)};
}

__device__ inline unsigned common_prefix(Bytes16 a, Bytes16 b)
{
    if (a.low != b.low)
        return (__ffsll(a.low ^ b.low) - 1) / 8;
    return a.high != b.high ? 8 + (__ffsll(a.high ^ b.high) - 1) / 8 : 16;
}

/* Multiplicative hashing of the first `count` bytes. */
__device__ inline unsigned hash_of(Bytes16 bytes, unsigned count)
{
    constexpr uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15;
    const uint64_t key = count <= 8 ? bytes.low << (64 - 8 * count)
                                    : bytes.low * GOLDEN_RATIO + (bytes.high << (128 - 8 * count));
    return (key ^ key >> 32) * GOLDEN_RATIO >> (64 - HASH_BITS);
}

/* In units of 1 / BIT, and linear between powers of two. */
__device__ inline unsigned log2_of(unsigned value)
{
    const unsigned whole = 31 - __clz(value);
    return whole * BIT + (value * BIT >> whole) - BIT;
}

/* Sets the costs, and returns how many bytes to hash: as many as hold about 24 bits of information,
 * so that a candidate is likely to be worth a match. `counts` is zero before and after. */
__device__ inline unsigned estimate_costs(Matcher &matcher, uint32_t *counts, Segment segment)
{
    const unsigned lane = threadIdx.x, size = segment.end - segment.begin;
    unsigned changes = 0;
    for (unsigned at = segment.begin + 16 * lane; at < segment.end; at += 16 * WARP) {
        const Bytes16 bytes = load_unaligned(segment.bytes + at);
        uint8_t previous = bytes.low;
#pragma unroll
        for (unsigned i = 0; i < 16; i++) {
            const uint8_t byte = (i < 8 ? bytes.low : bytes.high) >> i % 8 * 8;
            if (at + i < segment.end) {
                atomicAdd(&counts[byte], 1U);
                changes += byte != previous;
            }
            previous = byte;
        }
    }
    __syncwarp();
    unsigned total = 0;
    for (unsigned byte = lane; byte < 256; byte += WARP) {
        matcher.cost[byte] = max(log2_of(size) - log2_of(max(counts[byte], 1U)), BIT);
        total += matcher.cost[byte] * counts[byte];
        counts[byte] = 0;
    }
    /* Where the bytes come in runs, only the first of each tells anything. */
    const unsigned information = min(warp_sum(total), (warp_sum(changes) + 1) * 8 * BIT);
    return min(max(24 * BIT * size / information, LEAST_HASHED), MOST_HASHED);
}

/* Of lanes that store to one address, CUDA does not say which wins. So they try again until the
 * last position stands. */
__device__ inline void remember(Matcher &matcher, unsigned hash, unsigned position, bool wanted)
{
    while (__ballot_sync(ALL_LANES, wanted)) {
        if (wanted)
            matcher.latest[hash] = position;
        __syncwarp();
        wanted = wanted && matcher.latest[hash] < position;
        __syncwarp();
    }
}

/* Every fourth position is enough to find a long match, and leaves room in the table. */
__device__ inline void remember_history(Matcher &matcher, Segment segment, unsigned hashed)
{
    const unsigned lane = threadIdx.x;
    for (unsigned i = lane; i < 1 << HASH_BITS; i += WARP)
        matcher.latest[i] = 0;
    __syncwarp();
    for (unsigned first = 0; first < segment.begin; first += 4 * WARP) {
        const unsigned position = first + 4 * lane;
        const unsigned hash = hash_of(load_unaligned(segment.bytes + position), hashed);
        const bool in_run = __shfl_up_sync(ALL_LANES, hash, 1) == hash && lane > 0;
        remember(matcher, hash, position,
                 position < segment.begin && position + hashed <= segment.end && !in_run);
    }
}

struct Match {
    unsigned length, distance;
    int saving;
};

/* The 32 positions from `first` on, one for each lane. Lengths are measured up to WARP. */
struct Window {
    Segment segment;
    unsigned first, position;
    uint8_t byte, ahead; /* at `position`, and WARP further on */

    __device__ Window(Segment segment, unsigned first)
        : segment(segment), first(first), position(first + threadIdx.x),
          byte(__ldg(segment.bytes + position)), ahead(__ldg(segment.bytes + position + WARP))
    {
    }

    __device__ unsigned bytes_left() const
    {
        return segment.end - min(position, segment.end);
    }

    /* Where all lanes try one distance, each byte is compared once, and ballots give the lengths.
     */
    __device__ unsigned length_at_common(unsigned distance) const
    {
        const bool reaches = distance <= position;
        const uint8_t *earlier = segment.bytes + (reaches ? position - distance : 0);
        const uint8_t byte_there = __ldg(earlier), ahead_there = __ldg(earlier + WARP);
        const unsigned differs = __funnelshift_r(
            __ballot_sync(ALL_LANES, !reaches || byte != byte_there),
            __ballot_sync(ALL_LANES, !reaches || ahead != ahead_there), threadIdx.x);
        return min(unsigned(__clz(__brev(differs))), bytes_left());
    }

    __device__ unsigned length_at_own(unsigned distance, Bytes16 own) const
    {
        if (distance == 0 || distance > MAX_DISTANCE)
            return 0;
        const uint8_t *here = segment.bytes + position;
        unsigned length = common_prefix(own, load_unaligned(here - distance));
        if (length == 16)
            length +=
                common_prefix(load_unaligned(here + 16), load_unaligned(here + 16 - distance));
        return min(length, bytes_left());
    }

    /* The whole length of one lane's match of at least WARP bytes. */
    __device__ unsigned extend(unsigned start, unsigned distance) const
    {
        const unsigned offset = WARP + 8 * threadIdx.x;
        const uint8_t *here = segment.bytes + start + offset;
        const unsigned same = common_prefix(load_unaligned(here), load_unaligned(here - distance));
        const unsigned length =
            warp_first_nonzero(same < 8 || threadIdx.x == WARP - 1 ? offset + same : 0);
        return min(min(length, MAX_MATCH), segment.end - start);
    }

    /* The candidate that saves most; its length is 0 if none saves anything. */
    template <unsigned COUNT>
    __device__ Match best_of(const Match (&candidates)[COUNT], const Matcher &matcher) const
    {
        /* One scan sums the costs of both `byte` and `ahead`, in the two halves of a word. */
        const unsigned costs = matcher.cost[byte] | matcher.cost[ahead] << 16;
        const unsigned up_to = warp_inclusive_sum(costs), before = up_to - costs;
        const unsigned of_window = __shfl_sync(ALL_LANES, up_to, WARP - 1) & 0xFFFF;
        Match best = {};
#pragma unroll
        for (Match match : candidates) {
            const unsigned end = threadIdx.x + match.length;
            const unsigned at_end = __shfl_sync(ALL_LANES, before, end % WARP);
            const unsigned literals =
                (end < WARP ? at_end & 0xFFFF : of_window + (at_end >> 16)) - (before & 0xFFFF);
            match.saving = literals - MATCH_CODES_COST - distance_extra_bits(match.distance) * BIT;
            if (match.length >= MIN_MATCH && match.saving > best.saving)
                best = match;
        }
        return best;
    }
};

struct Parse {
    unsigned matches = 0;    /* a bit for each lane whose match is taken */
    unsigned covered = WARP; /* positions, by those and by literals */
    int into_match = -1;     /* how far this lane's position lies in a match, if it does */
};

/* Takes matches from left to right, but leaves one if the next position has a better one. The last
 * may get longer. */
__device__ inline Parse parse_lazily(const Window &window, Match &match)
{
    const unsigned lane = threadIdx.x;
    const int next_saving = __shfl_sync(ALL_LANES, match.saving, min(lane + 1, WARP - 1));
    const bool is_good = match.length == WARP || (match.length && match.saving >= next_saving);
    Parse parse;
    for (unsigned left = __ballot_sync(ALL_LANES, is_good); left;) {
        const unsigned start = __ffs(left) - 1;
        unsigned length = __shfl_sync(ALL_LANES, match.length, start);
        if (length == WARP)
            length =
                window.extend(window.first + start, __shfl_sync(ALL_LANES, match.distance, start));
        if (lane == start)
            match.length = length;
        if (lane - start < length)
            parse.into_match = lane - start;
        parse.matches |= 1U << start;
        parse.covered = max(start + length, WARP);
        left = start + length < WARP ? left & ALL_LANES << (start + length) : 0;
    }
    return parse;
}

__device__ inline void emit(uint16_t *slot, uint32_t *counts, unsigned token)
{
    *slot = token;
    atomicAdd(&counts[symbol_of(token).index], 1U);
}

/* Writes at most one token for each byte, and returns their number. Their symbols are added to
 * `counts`, which must be zero. */
__device__ inline unsigned tokenize(Matcher &matcher, Segment segment, uint16_t *tokens,
                                    uint32_t *counts)
{
    const unsigned lane = threadIdx.x, below = (1U << lane) - 1;
    const unsigned hashed = estimate_costs(matcher, counts, segment);
    remember_history(matcher, segment, hashed);
    unsigned count = 0, last_distance = 2;
    for (unsigned first = segment.begin; first < segment.end;) {
        const Window window(segment, first);
        const Bytes16 own = load_unaligned(segment.bytes + window.position);
        const bool has_hash = hashed <= window.bytes_left();
        const unsigned hash = hash_of(own, hashed);
        const unsigned distance = has_hash ? window.position - matcher.latest[hash] : 0;
        /* Besides the table's candidate: a run, and the last distance, which is often a row's. */
        const unsigned run = window.length_at_common(1);
        const Match candidates[] = {{run, 1, 0},
                                    {window.length_at_common(last_distance), last_distance, 0},
                                    {window.length_at_own(distance, own), distance, 0}};
        Match match = window.best_of(candidates, matcher);
        const Parse parse = parse_lazily(window, match);

        const bool is_literal = parse.into_match < 0 && window.bytes_left() > 0;
        const unsigned literals = __ballot_sync(ALL_LANES, is_literal);
        uint16_t *slot =
            tokens + count + __popc(literals & below) + 2 * __popc(parse.matches & below);
        if (is_literal)
            emit(slot, counts, window.byte);
        if (parse.into_match == 0) {
            emit(slot, counts, length_token(match.length));
            emit(slot + 1, counts, distance_token(match.distance));
        }
        count += __popc(literals) + 2 * __popc(parse.matches);
        if (const unsigned far =
                __ballot_sync(ALL_LANES, parse.into_match == 0 && match.distance > 1))
            last_distance = __shfl_sync(ALL_LANES, match.distance, 31 - __clz(far));
        /* The start of a run or of a match promises longer matches than its inside does. */
        remember(matcher, hash, window.position, has_hash && run < hashed && parse.into_match < 4);
        first += parse.covered;
    }
    __syncwarp();
    return count;
}

} // namespace deflate
