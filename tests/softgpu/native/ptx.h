// The arithmetic and warp instructions of PTX, as its ISA manual defines them.
#include "device.h"

// A register holds bits. `as_f32` and the like read them as a float, and `raw` gives a value's.
static inline f16 as_f16(u16 x) { return __builtin_bit_cast(f16, x); }
static inline f32 as_f32(u32 x) { return __builtin_bit_cast(f32, x); }
static inline f64 as_f64(u64 x) { return __builtin_bit_cast(f64, x); }
static inline u16 raw(f16 x) { return __builtin_bit_cast(u16, x); }
static inline u32 raw(f32 x) { return __builtin_bit_cast(u32, x); }
static inline u64 raw(f64 x) { return __builtin_bit_cast(u64, x); }
template <class T>
static inline u64 raw(T x) { return u64(x); }

template <class T>
static inline T load(const void* address) {
    T x;
    __builtin_memcpy(&x, address, sizeof x);
    return x;
}

template <class T>
static inline void store(void* address, T x) { __builtin_memcpy(address, &x, sizeof x); }

// .ftz: a subnormal becomes a zero of its sign.
static inline f32 flush(f32 x) {
    return __builtin_fabsf(x) < 0x1p-126f ? __builtin_copysignf(0, x) : x;
}

// min and max pass over a NaN, and hold -0 to be less than 0.
template <class T>
static inline T lesser(T a, T b) {
    if (a != a) return b;
    return b != b || a < b || (a == b && raw(a) > raw(b)) ? a : b;
}

template <class T>
static inline T greater(T a, T b) {
    if (a != a) return b;
    return b != b || a > b || (a == b && raw(a) < raw(b)) ? a : b;
}

template <class T>
static inline T saturated(long double x, T low, T high) {
    if (x <= low) return low;
    return x >= high ? high : T(x);
}

// Does `work` in one of x86's rounding modes: 1 is down, 2 is up and 3 is toward zero.
template <class Work>
static inline auto rounded(u32 mode, Work work) {
    u32 before = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(before | mode << 13);
    // The compiler cannot see through this call, so it cannot move the work out of the mode.
    auto (*volatile call)(Work&) -> decltype(work()) = [](Work& each) { return each(); };
    auto result = call(work);
    __builtin_ia32_ldmxcsr(before);
    return result;
}

// bfe
template <class T>
static inline T extract_field(T a, u32 start, u32 length) {
    u32 bits = 8 * sizeof(T);
    start &= 255;
    length &= 255;
    if (!length) return 0;
    if (start >= bits) return T(-1) < 0 ? a >> (bits - 1) : 0;
    if (start + length >= bits) return a >> start;
    return T(u64(a) << (bits - start - length)) >> (bits - length);
}

// bfi
static inline u64 insert_field(u64 a, u64 b, u32 start, u32 length) {
    if (start > 63) return b;
    u64 mask = (length > 63 ? ~0ull : (1ull << length) - 1) << start;
    return (b & ~mask) | (a << start & mask);
}

// brev
static inline u64 reverse_bits(u64 a, int bits) {
    u64 result = 0;
    for (int k = 0; k < bits; ++k) result |= (a >> k & 1) << (bits - 1 - k);
    return result;
}

// prmt: each nibble of `selectors` picks one of eight bytes, or its sign.
static inline u32 permute(u32 a, u32 b, u32 selectors) {
    u32 result = 0;
    for (int k = 0; k < 4; ++k, selectors >>= 4) {
        u8 byte = (u64(b) << 32 | a) >> 8 * (selectors & 7);
        result |= u32(u8(selectors & 8 ? s8(byte) >> 7 : byte)) << 8 * k;
    }
    return result;
}

// lop3: any function of three bits, given by its truth table.
static inline u32 look_up(u32 a, u32 b, u32 c, u32 table) {
    u32 result = 0;
    for (int k = 0; k < 8; ++k)
        if (table >> k & 1) result |= (k & 4 ? a : ~a) & (k & 2 ? b : ~b) & (k & 1 ? c : ~c);
    return result;
}

// dp4a
template <class A, class B>
static inline u32 dot4(u32 a, u32 b) {
    u32 sum = 0;
    for (int k = 0; k < 32; k += 8) sum += A(a >> k) * B(b >> k);
    return sum;
}

// The rest are of the type WarpStep.

#define EACH_LANE for (int lane = 0; lane < 32; ++lane) if (present >> lane & 1)

enum { shfl_up, shfl_down, shfl_bfly, shfl_idx };

// In: the value, the source, and the clamp with the segment mask. Out: a value, and its validity.
template <int MODE>
static void shuffle(Thread** lanes, u32 present) {
    EACH_LANE {
        const u32* in = lanes[lane]->in;
        int b = in[1] & 31, clamp = in[2] & 31, segment = in[2] >> 8 & 31;
        int limit = (lane & segment) | (clamp & ~segment);
        int sources[] = {lane - b, lane + b, lane ^ b, (lane & segment) | (b & ~segment)};
        bool is_valid = MODE == shfl_up ? sources[MODE] >= limit : sources[MODE] <= limit;
        int source = is_valid ? sources[MODE] : lane;
        lanes[lane]->out[0] = present >> source & 1 ? lanes[source]->in[0] : 0xdeadbeef;
        lanes[lane]->out[1] = is_valid;
    }
}

// Out: the lanes that vote true, and those that are present.
static void ballot(Thread** lanes, u32 present) {
    u32 votes = 0;
    EACH_LANE votes |= lanes[lane]->in[0] << lane;
    EACH_LANE {
        lanes[lane]->out[0] = votes;
        lanes[lane]->out[1] = present;
    }
}

// Out: the value of each of the 32 lanes, and then those that are present.
static void gather(Thread** lanes, u32 present) {
    u32 values[33] = {};
    EACH_LANE values[lane] = lanes[lane]->in[0];
    values[32] = present;
    EACH_LANE __builtin_memcpy(lanes[lane]->out, values, sizeof values);
}

// mma.mMn8kK with row-major A and column-major B. In: the words of A, of B and of C.
template <class A, class B, class C, int M, int K>
static void mma(Thread** lanes, u32 present) {
    if (present != ~0u)
        soft_fault(lanes[__builtin_ctz(present)], "mma without all 32 lanes", present);
    constexpr int PER_WORD = 4 / sizeof(A), HALVES = M / 8;
    constexpr int B_WORDS = K / (4 * PER_WORD), A_WORDS = HALVES * B_WORDS;
    C a[M][K], b[8][K];
    EACH_LANE for (int e = 0; e < PER_WORD; ++e) {
        const u32* in = lanes[lane]->in;
        int group = lane / 4, k = lane % 4 * PER_WORD + e;
        for (int w = 0; w < A_WORDS; ++w)
            a[group + w % HALVES * 8][k + w / HALVES * 4 * PER_WORD] = load<A>((A*)(in + w) + e);
        for (int w = 0; w < B_WORDS; ++w)
            b[group][k + w * 4 * PER_WORD] = load<B>((B*)(in + A_WORDS + w) + e);
    }
    EACH_LANE for (int w = 0; w < 2 * HALVES; ++w) {
        C sum = load<C>(lanes[lane]->in + A_WORDS + B_WORDS + w);
        for (int k = 0; k < K; ++k) sum += a[lane / 4 + w / 2 * 8][k] * b[lane % 4 * 2 + w % 2][k];
        lanes[lane]->out[w] = raw(sum);
    }
}
