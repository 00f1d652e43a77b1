// As much of CUDA C++ as the kernels use, for g++. Include it before a .cu file, and follow that
// with EXPORT(name) for each kernel.
#pragma once
#include <math.h>

#include <cstring>
#include <type_traits>
#include <utility>

#include "fibres.h"

#define __global__
#define __device__
#define __forceinline__ ALWAYS_INLINE
#define __launch_bounds__(...)
#define __shared__ static
#define __syncthreads() emulator::meet(emulator::block_meeting, blockDim.x, __LINE__, [] {})

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

template <class To, class From>
static ALWAYS_INLINE To same_bits(From value) {
    static_assert(sizeof(To) == sizeof(From));
    To result;
    memcpy(&result, &value, sizeof result);
    return result;
}

#define __double_as_longlong same_bits<long long, double>
#define __longlong_as_double same_bits<double, long long>
#define __float_as_uint same_bits<unsigned, float>
#define __uint_as_float same_bits<float, unsigned>
#define __clz __builtin_clz
#define __ffsll __builtin_ffsll

// One type for both arguments, so that a mixed call, which CUDA would convert, does not compile.
template <class T>
static ALWAYS_INLINE T min(T a, T b) {
    return (b < a) | (a != a) ? b : a;
}

template <class T>
static ALWAYS_INLINE T max(T a, T b) {
    return (b > a) | (a != a) ? b : a;
}

// Other threads run before each atomic, so that what a thread read earlier can be out of date.
template <class T, class Change>
static ALWAYS_INLINE T atomically(T* address, Change change) {
    static_assert(std::is_same_v<T, int> || std::is_same_v<T, unsigned> ||
                  std::is_same_v<T, unsigned long long>);
    emulator::pause();
    T old = *address;
    *address = change(old);
    return old;
}

#define ATOMIC(name, result)                                       \
    template <class T>                                             \
    static ALWAYS_INLINE T name(T* address, T value) {             \
        return atomically(address, [=](T old) { return result; }); \
    }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicMax, max(old, value))

template <class T>
static ALWAYS_INLINE T atomicCAS(T* address, T expected, T value) {
    return atomically(address, [=](T old) { return old == expected ? value : old; });
}

namespace emulator {

struct Fragments {
    unsigned a[WARP][4], b[WARP][2];
    float c[WARP][4];
};
static Fragments fragments[MAX_THREADS / WARP];

// Subnormal inputs, whose handling the PTX ISA leaves open, become zero.
static ALWAYS_INLINE float from_half(unsigned bits) {
    unsigned magnitude = bits & 0x7c00 ? ((bits & 0x7fff) << 13) + (112u << 23) : 0;
    return same_bits<float>((bits & 0x8000) << 16 | magnitude);
}

// The layout is that of "Matrix Fragments for mma.m16n8k16 with floating point type" in the PTX
// ISA: element i of a lane's fragment is half i % 2 of its register i / 2.
static __attribute__((noinline)) void multiply(Fragments& warp) {
    typedef float Row __attribute__((vector_size(32)));
    float a[WARP][8], b[WARP][4];
    unsigned short halves[WARP * 12];
    float numbers[WARP * 12];
    memcpy(halves, &warp, sizeof halves);
    for (int i = 0; i < WARP * 12; ++i) numbers[i] = from_half(halves[i]);
    memcpy(a, numbers, sizeof a), memcpy(b, numbers + WARP * 8, sizeof b);

    Row right[16];
#pragma GCC unroll 32
    for (int lane = 0; lane < WARP; ++lane)
        for (int i = 0; i < 4; ++i) right[lane % 4 * 2 + i % 2 + i / 2 * 8][lane / 4] = b[lane][i];
    for (int group = 0; group < 8; ++group) {
        Row sums[2] = {};  // rows `group` and `group + 8`
#pragma GCC unroll 4
        for (int member = 0; member < 4; ++member)
#pragma GCC unroll 8
            for (int i = 0; i < 8; ++i)
                sums[i / 2 % 2] += a[4 * group + member][i] * right[member * 2 + i % 2 + i / 4 * 8];
        for (int member = 0; member < 4; ++member)
            for (int i = 0; i < 4; ++i)
                warp.c[4 * group + member][i] += sums[i / 2][member * 2 + i % 2];
    }
}

template <class T>
constexpr char kind = std::is_same_v<T, bool>       ? 'b'
                      : std::is_floating_point_v<T> ? 'f'
                      : std::is_signed_v<T>         ? 'i'
                      : std::is_unsigned_v<T>       ? 'u'
                                                    : 'V';

// What ctypes reads: for each parameter, whether it is a pointer, a NumPy kind and a width.
template <class T>
static void describe(int*& out) {
    using Value = std::remove_cv_t<std::remove_pointer_t<T>>;
    *out++ = std::is_pointer_v<T>, *out++ = kind<Value>, *out++ = sizeof(Value);
}

template <class... Parameters>
static int signature(void (*)(Parameters...), int* out) {
    (describe<Parameters>(out), ...);
    return sizeof...(Parameters);
}

static void** arguments;

template <class... Parameters, size_t... index>
static ALWAYS_INLINE void call(void (*kernel)(Parameters...), std::index_sequence<index...>) {
    kernel(*static_cast<Parameters*>(arguments[index])...);
}

template <class... Parameters>
static ALWAYS_INLINE void call(void (*kernel)(Parameters...)) {
    call(kernel, std::index_sequence_for<Parameters...>());
}

}  // namespace emulator

// mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32, which adds the product to c.
static ALWAYS_INLINE void mma(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
    using namespace emulator;
    unsigned warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    Fragments& all = fragments[warp];
    memcpy(all.a[lane], a, sizeof a), memcpy(all.b[lane], b, sizeof b);
    memcpy(all.c[lane], c, sizeof c);
    meet(warp_meetings[warp], WARP, 0, [&] { multiply(all); });
    memcpy(c, all.c[lane], sizeof c);
}

#define EXPORTED extern "C" __attribute__((visibility("default")))
#define EXPORT(name)                                                                               \
    EXPORTED int signature_##name(int* out) { return emulator::signature(name, out); }             \
    EXPORTED const char* launch_##name(void** arguments, unsigned x, unsigned y, unsigned threads, \
                                       uint64_t seed) {                                            \
        emulator::arguments = arguments;                                                           \
        return emulator::run_grid([] { emulator::call(name); }, {x, y, 1}, threads, seed);         \
    }
