/* One CUDA thread block on the host, in C++. Each thread is a fiber that runs alone up to its next
 * barrier, and each warp runs alone up to the block's next. A GPU may choose that schedule too, so
 * a missing barrier gives wrong bytes. All 32 lanes must take part in a warp's shuffles and votes.
 */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <functional>

struct Index3 {
    unsigned x, y, z;
};

inline Index3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator
{

constexpr unsigned LANES = 32, MOST_THREADS = 1024;

enum Waiting { FOR_WARP, FOR_BLOCK, FINISHED };

struct Fiber {
    void *resume_at[5]; /* for __builtin_setjmp, which makes no system call as swapcontext does */
    bool started;
    Waiting waiting;
    unsigned exchanges, votes;
};

inline Fiber scheduler, fibers[MOST_THREADS];
inline std::function<void()> body;

/* The sanitizer must not take these jumps for the unwinding of one stack. */
#ifdef __clang__
#define SWITCHES_STACKS \
    __attribute__((noinline, disable_sanitizer_instrumentation, no_sanitize("address", "coverage")))
#else
#define SWITCHES_STACKS __attribute__((noinline, no_sanitize("address", "thread")))
#endif

SWITCHES_STACKS inline void resume(Fiber &fiber)
{
    __builtin_longjmp(fiber.resume_at, 1);
}

SWITCHES_STACKS inline void wait(Waiting waiting)
{
    fibers[threadIdx.x].waiting = waiting;
    if (__builtin_setjmp(fibers[threadIdx.x].resume_at) == 0)
        resume(scheduler);
}

inline void thread_main()
{
    for (;;) {
        body();
        wait(FINISHED);
    }
}

SWITCHES_STACKS inline void step(unsigned thread)
{
    /* Their size is no power of two, or all would compete for the same sets of the cache. */
    alignas(64) static char stacks[MOST_THREADS][(1 << 16) + 1088];
    static ucontext_t start;
    threadIdx.x = thread;
    if (__builtin_setjmp(scheduler.resume_at) != 0)
        return;
    if (fibers[thread].started)
        resume(fibers[thread]);
    fibers[thread].started = true;
    if (getcontext(&start) != 0)
        abort();
    start.uc_stack.ss_sp = stacks[thread];
    start.uc_stack.ss_size = sizeof stacks[thread];
    makecontext(&start, thread_main, 0);
    setcontext(&start);
    abort();
}

inline Waiting run_warp(unsigned first, unsigned order)
{
    do {
        for (unsigned lane = 0; lane < LANES; lane++)
            step(first + (lane ^ order % LANES));
        for (unsigned lane = 0; lane < LANES; lane++)
            if (fibers[first + lane].waiting != fibers[first].waiting)
                abort(); /* some lanes wait at a barrier that the others never reach */
    } while (fibers[first].waiting == FOR_WARP);
    return fibers[first].waiting;
}

/* Runs `kernel` in each block in turn. `order` permutes the lanes and the warps. */
inline void launch(unsigned blocks, unsigned threads, unsigned order, std::function<void()> kernel)
{
    const unsigned warps = threads / LANES;
    body = kernel;
    gridDim = {blocks, 1, 1};
    blockDim = {threads, 1, 1};
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        for (unsigned thread = 0; thread < threads; thread++)
            fibers[thread].exchanges = fibers[thread].votes = 0;
        for (unsigned finished = 0; finished < warps;) {
            if (finished > 0)
                abort(); /* as above, for warps */
            for (unsigned i = 0; i < warps; i++)
                finished +=
                    run_warp((order & LANES ? warps - 1 - i : i) * LANES, order) == FINISHED;
        }
    }
}

/* Gives the values of all lanes. Two sets take turns, so that one barrier is enough. */
inline const uint64_t *exchange(uint64_t value)
{
    static uint64_t values[2][LANES];
    uint64_t *set = values[fibers[threadIdx.x].exchanges++ % 2];
    set[threadIdx.x % LANES] = value;
    wait(FOR_WARP);
    return set;
}

} // namespace emulator

#define __host__
#define __device__
#define __forceinline__ inline
#define __noinline__

struct alignas(8) uint2 {
    uint32_t x, y;
};

struct alignas(16) uint4 {
    uint32_t x, y, z, w;
};

inline uint4 make_uint4(uint32_t x, uint32_t y, uint32_t z, uint32_t w)
{
    return {x, y, z, w};
}

inline void __syncwarp()
{
    emulator::wait(emulator::FOR_WARP);
}

inline void __syncthreads()
{
    emulator::wait(emulator::FOR_BLOCK);
}

inline bool __syncthreads_or(bool vote)
{
    static bool votes[2][emulator::MOST_THREADS];
    bool *set = votes[emulator::fibers[threadIdx.x].votes++ % 2];
    set[threadIdx.x] = vote;
    __syncthreads();
    return memchr(set, true, blockDim.x);
}

inline unsigned __ballot_sync(unsigned, bool vote)
{
    static unsigned masks[2];
    const unsigned bit = 1U << threadIdx.x % emulator::LANES;
    unsigned &mask = masks[emulator::fibers[threadIdx.x].exchanges++ % 2];
    mask = vote ? mask | bit : mask & ~bit;
    __syncwarp();
    return mask;
}

inline bool __all_sync(unsigned lanes, bool vote)
{
    return __ballot_sync(lanes, vote) == lanes;
}

template <typename T> T __shfl_sync(unsigned, T value, unsigned lane)
{
    return T(emulator::exchange(value)[lane % emulator::LANES]);
}

template <typename T> T __shfl_up_sync(unsigned lanes, T value, unsigned apart)
{
    const unsigned lane = threadIdx.x % emulator::LANES;
    return __shfl_sync(lanes, value, lane < apart ? lane : lane - apart);
}

template <typename T> T atomicAdd(T *address, T value)
{
    return (*address += value) - value;
}

template <typename T> T atomicMax(T *address, T value)
{
    const T old = *address;
    *address = old < value ? value : old;
    return old;
}

template <typename T> T atomicOr(T *address, T value)
{
    const T old = *address;
    *address |= value;
    return old;
}

template <typename T> T __ldg(const T *address)
{
    return *address;
}

template <typename T> T min(T a, T b)
{
    return a < b ? a : b;
}

template <typename T> T max(T a, T b)
{
    return a < b ? b : a;
}

inline int __clz(uint32_t word)
{
    return word ? __builtin_clz(word) : 32;
}

inline int __ffs(uint32_t word)
{
    return __builtin_ffs(word);
}

inline int __ffsll(uint64_t word)
{
    return __builtin_ffsll(word);
}

inline int __popc(uint32_t word)
{
    return __builtin_popcount(word);
}

inline uint32_t __brev(uint32_t word)
{
    word = (word & 0x55555555) << 1 | (word >> 1 & 0x55555555);
    word = (word & 0x33333333) << 2 | (word >> 2 & 0x33333333);
    return __builtin_bswap32((word & 0x0F0F0F0F) << 4 | (word >> 4 & 0x0F0F0F0F));
}

inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, unsigned shift)
{
    return uint32_t((uint64_t{high} << 32 | low) >> shift % 32);
}

inline float __fdividef(float a, float b)
{
    return a / b;
}

inline unsigned __float2uint_rz(float value)
{
    return unsigned(value);
}

inline uint32_t __byte_perm(uint32_t low, uint32_t high, unsigned selector)
{
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; i++)
        result |= uint32_t(uint8_t((uint64_t{high} << 32 | low) >> 8 * (selector >> 4 * i & 7)))
                  << 8 * i;
    return result;
}

inline uint32_t __funnelshift_lc(uint32_t low, uint32_t high, unsigned shift)
{
    return uint32_t((uint64_t{high} << 32 | low) << min(shift, 32U) >> 32);
}

inline uint32_t __dp4a(uint32_t a, uint32_t b, uint32_t sum)
{
    for (unsigned shift = 0; shift < 32; shift += 8)
        sum += (a >> shift & 255) * (b >> shift & 255);
    return sum;
}
