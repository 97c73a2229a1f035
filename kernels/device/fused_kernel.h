/* What generated kernels use besides scalar.h. Only NVRTC compiles this text. */
template <int N> struct Parameters {
    i64 w[N];
};

/* Without this, accesses through an address that came as an integer are generic ones. */
template <typename T> SCALAR T *in_global_memory(i64 address)
{
    return (T *)__cvta_global_to_generic((u64)address);
}

/* The values of N points in a row. */
template <typename T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
    T item[N];
};

/* These two move the first `count` items: all at once if they are dense, whole and aligned. */
template <int N, i64 STRIDE, typename T> SCALAR Pack<T, N> load_pack(const T *from, int count)
{
    if (STRIDE == 1 && count == N && (u64)from % alignof(Pack<T, N>) == 0)
        return *(const Pack<T, N> *)from;
    Pack<T, N> pack = {};
#pragma unroll
    for (int i = 0; i < N; i++)
        if (STRIDE == 0 || i < count)
            pack.item[i] = from[i * STRIDE];
    return pack;
}

template <int N, i64 STRIDE, typename T>
SCALAR void store_pack(T *to, const Pack<T, N> &pack, int count)
{
    if (STRIDE == 1 && count == N && (u64)to % alignof(Pack<T, N>) == 0) {
        *(Pack<T, N> *)to = pack;
        return;
    }
#pragma unroll
    for (int i = 0; i < N; i++)
        if (i < count)
            to[i * STRIDE] = pack.item[i];
}

/* Atomics on bins in shared memory. An extreme seldom changes, and a read is cheaper. */
template <typename T> SCALAR void privateMin(T *bin, T value)
{
    if (value < *(volatile T *)bin)
        atomicMin(bin, value);
}

template <typename T> SCALAR void privateMax(T *bin, T value)
{
    if (value > *(volatile T *)bin)
        atomicMax(bin, value);
}

SCALAR void privateAdd(u32 *bin, u32 value)
{
    atomicAdd(bin, value);
}

/* Shared memory adds only 32 bits atomically, so the thread that causes a carry passes it on. */
SCALAR void privateAdd(u64 *bin, u64 value)
{
    const u32 low = (u32)value;
    u32 high = (u32)(value >> 32);
    if (low)
        high += atomicAdd((u32 *)bin, low) + low < low;
    if (high)
        atomicAdd((u32 *)bin + 1, high);
}

/* See scalar.h. This one has fewer 64-bit operations: in PTX a shift by 64 or more gives 0, and a
 * negative distance counts as such. An infinite term always meets the positions that count it. */
SCALAR i64 sum_digit(i64 bits, i64 position, i64 width)
{
    const i32 exponent = (i32)(bits >> 52) & 0x7ff, up = max(exponent, 1) - 1 - (i32)position;
    const u64 fraction = bits & ((1LL << 52) - 1), sign = bits >> 63;
    const u64 significand = fraction | (u64)min(exponent, 1) << 52;
    u64 moved_up, moved_down;
    asm("shl.b64 %0, %1, %2;" : "=l"(moved_up) : "l"(significand), "r"(up));
    asm("shr.u64 %0, %1, %2;" : "=l"(moved_down) : "l"(significand), "r"(-up));
    const u64 digit = (moved_up | moved_down) & ~0ULL >> (64 - width);
    /* A bit for each position from SUM_NOT_FINITE on: all for NaN, every other for an infinity. */
    u32 counted = fraction ? ~0U : 0x55555555U ^ (u32)sign;
    if (exponent != 0x7ff)
        counted = 0;
    return ((digit ^ sign) - sign) | (counted >> (position & 31) & 1);
}
