// What translated kernels and the device share: a thread's state, and checked memory.
#include <stdint.h>

// PTX's names for its types.
using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using s8 = int8_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;
using f16 = _Float16;
using f32 = float;
using f64 = double;

// Device addresses start at DEVICE and are unmapped, so the host cannot read them by mistake.
// Their bytes lie at the same offset from HOST, and a flag for each allocated byte at SHADOW.
constexpr u64 SPAN = 1ull << 36;
constexpr u64 DEVICE = 0x200000000000;
constexpr u64 HOST = DEVICE + SPAN;
constexpr u64 SHADOW = HOST + SPAN;

constexpr u64 STACK_BYTES = 1 << 16;
constexpr u64 PARAMETER_BYTES = 4096;
constexpr u32 MOST_PARAMETERS = 64;

struct Dim {
    u32 x, y, z;
};

struct Thread {
    Dim tid, ntid, ctaid, nctaid;  // PTX's special registers
    u32 laneid;
    u32 shared_bytes;
    char* shared;
    char* params;
    const u32* in;  // its operands of an instruction that the whole warp runs
    u32* out;       // and its results
};

struct Kernel {
    void (*run)(Thread*);
    u32 static_shared;
    u32 most_threads;
    bool needs_fibres;  // whether its threads wait for each other, or may race
    u32 n_params;
    u32 offsets[MOST_PARAMETERS];
    u32 sizes[MOST_PARAMETERS];
};

// Computes `out` from `in` for the lanes whose bits are set in `present`.
using WarpStep = void (*)(Thread** lanes, u32 present);

extern "C" {
[[noreturn]] void soft_fault(Thread*, const char* what, u64 address);
void soft_yield(Thread*);
u32 soft_barrier(Thread*, bool vote);  // returns the number of true votes
void soft_warp(Thread*, u32 mask, WarpStep);
}

static inline char* global_at(Thread* t, u64 address, u32 size) {
    u64 offset = address - DEVICE;
    const u8* is_allocated = (const u8*)SHADOW;
    if (offset >= SPAN || !is_allocated[offset] || !is_allocated[offset + size - 1])
        soft_fault(t, "global access outside any allocation", address);
    if (address % size) soft_fault(t, "misaligned global access", address);
    return (char*)(HOST + offset);
}

static inline char* shared_at(Thread* t, u64 address, u32 size) {
    u64 offset = u32(address);
    if (offset + size > t->shared_bytes || offset % size)
        soft_fault(t, "bad shared access", address);
    return t->shared + offset;
}
