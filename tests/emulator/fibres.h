// Runs a grid on one CPU thread: blocks one after another in a shuffled order, and the threads of
// a block as fibres that are resumed at random whenever one of them pauses.
#pragma once
#include <cstdint>
#include <cstdlib>
#include <numeric>
#ifndef __x86_64__
#include <ucontext.h>
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#define ALWAYS_INLINE inline __attribute__((always_inline))

struct dim3 {
    unsigned x, y, z;
};
static dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr int MAX_THREADS = 1024, WARP = 32;
constexpr size_t STACK_BYTES = 64 * 1024;

struct Fibre {
#ifdef __x86_64__
    void *sp, *ip, *bp;
#else
    ucontext_t context;
#endif
    const void* stack;
    size_t stack_bytes;
};

// Threads that wait for each other: a block at a barrier, or a warp at a warp-wide instruction.
struct Meeting {
    int count, line, waiting[MAX_THREADS];
};

static Fibre host, fibres[MAX_THREADS], *running;
static Fibre *fibre_of[MAX_THREADS], *idle[MAX_THREADS];
static int n_fibres, n_idle, ready[MAX_THREADS], n_ready, n_alive;
static Meeting block_meeting, warp_meetings[MAX_THREADS / WARP];
static void (*body)();
static const char* fault;
static uint64_t state;

static ALWAYS_INLINE uint32_t random_below(uint32_t limit) {
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    return (state >> 32) * limit >> 32;
}

static ALWAYS_INLINE void switch_to(Fibre* to) {
    Fibre* from = running;
    if (from == to) return;
    running = to;
#ifdef __SANITIZE_ADDRESS__
    void* frames;
    __sanitizer_start_switch_fiber(&frames, to->stack, to->stack_bytes);
#endif
#ifdef __x86_64__
    // Inline and without a return, so that only live registers are saved and no branch is missed.
    asm volatile(
        "leaq 1f(%%rip), %%rax; movq %%rsp, (%0); movq %%rax, 8(%0); movq %%rbp, 16(%0);"
        "movq (%1), %%rsp; movq 16(%1), %%rbp; jmp *8(%1); 1:"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
          "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
          "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
#else
    swapcontext(&from->context, &to->context);
#endif
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(frames, nullptr, nullptr);
#endif
}

static void fibre_main();

static __attribute__((noinline)) Fibre* new_fibre() {
    Fibre* fibre = &fibres[n_fibres];
    // Unequal sizes keep the tops of the stacks in different cache sets.
    fibre->stack_bytes = STACK_BYTES + 320 * (n_fibres++ % 64);
    if (!fibre->stack) fibre->stack = malloc(fibre->stack_bytes);
#ifdef __SANITIZE_ADDRESS__
    __asan_unpoison_memory_region(fibre->stack, fibre->stack_bytes);
#endif
#ifdef __x86_64__
    void** top = (void**)((char*)fibre->stack + fibre->stack_bytes) - 1;
    *top = nullptr;
    fibre->sp = top, fibre->ip = (void*)fibre_main, fibre->bp = nullptr;
#else
    getcontext(&fibre->context);
    fibre->context.uc_stack.ss_sp = (void*)fibre->stack;
    fibre->context.uc_stack.ss_size = fibre->stack_bytes;
    makecontext(&fibre->context, fibre_main, 0);
#endif
    return fibre;
}

// Hands the CPU to a random ready thread, or else the latest, or to the host when there is none.
static ALWAYS_INLINE void run_another(bool at_random = true) {
    Fibre* next = &host;
    if (n_ready && !fault) {
        int place = at_random ? random_below(n_ready) : n_ready - 1, thread = ready[place];
        ready[place] = ready[--n_ready];
        threadIdx.x = thread;
        if (!fibre_of[thread]) fibre_of[thread] = n_idle ? idle[--n_idle] : new_fibre();
        next = fibre_of[thread];
    }
    switch_to(next);
}

// A fibre serves one thread after another, so a kernel that never pauses never switches.
static void fibre_main() {
#ifdef __SANITIZE_ADDRESS__
    const void* stack;
    size_t bytes;
    __sanitizer_finish_switch_fiber(nullptr, &stack, &bytes);
    if (running == fibres) host.stack = stack, host.stack_bytes = bytes;
#endif
    for (;;) {
        body();
        --n_alive;
        idle[n_idle++] = running;
        run_another();
    }
}

static ALWAYS_INLINE void pause() {
    ready[n_ready++] = threadIdx.x;
    run_another();
}

// Returns once `size` threads have come. The last to come runs `together` first.
template <class Action>
static ALWAYS_INLINE void meet(Meeting& meeting, int size, int line, Action together) {
    if (meeting.count && meeting.line != line) fault = "threads met at different barriers";
    meeting.line = line;
    meeting.waiting[meeting.count++] = threadIdx.x;
    if (meeting.count == size) {
        together();
        for (int i = 0; i < size; ++i) ready[n_ready + i] = meeting.waiting[i];
        n_ready += size, meeting.count = 0;
    }
    run_another(&meeting == &block_meeting);  // staying within a warp keeps its stacks in the cache
}

static void run_block() {
    n_alive = n_ready = blockDim.x;
    for (int thread = 0; thread < n_alive; ++thread) ready[thread] = thread, fibre_of[thread] = 0;
    running = &host;
    run_another();
    if (n_alive && !fault) fault = "threads wait for others that have returned or wait elsewhere";
}

// Returns what went wrong, or null.
static const char* run_grid(void (*kernel)(), dim3 grid, unsigned threads, uint64_t seed) {
    body = kernel, gridDim = grid, blockDim = {threads, 1, 1}, state = seed, fault = nullptr;
    n_fibres = n_idle = block_meeting.count = 0;
    for (Meeting& meeting : warp_meetings) meeting.count = 0;
    uint64_t n_blocks = uint64_t(grid.x) * grid.y, block = random_below(n_blocks);
    uint64_t step = 1 + random_below(n_blocks);
    while (std::gcd(step, n_blocks) != 1) ++step;
    for (uint64_t done = 0; done < n_blocks && !fault; ++done, block = (block + step) % n_blocks) {
        blockIdx = {unsigned(block % grid.x), unsigned(block / grid.x), 0};
        run_block();
    }
    return fault;
}

}  // namespace emulator
