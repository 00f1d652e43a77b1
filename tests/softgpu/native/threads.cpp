// Runs a grid. Threads that meet or share memory are fibres, interleaved in a seeded random order.
#include "threads.h"

#include <sys/mman.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <vector>

// Saves the callee-saved registers and the stack pointer in `from`, and resumes the stack `to`.
// swapcontext does the same twenty times as slowly.
extern "C" void soft_switch(void** from, void* to);
asm(R"(
    .text
    .hidden soft_switch
    .globl soft_switch
soft_switch:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
)");

char last_fault[512];

namespace {

constexpr u32 RESIDENT = 2048;  // threads in flight at once, as on one multiprocessor
constexpr int SAVED_REGISTERS = 6;

struct Block;

struct Fibre : Thread {
    Block* block;
    void* stack;
    u32 index;      // within its block
    u32 mask;       // the lanes that it waits for, or 0
    WarpStep step;  // what it waits to do with them
};

struct Block {
    Fibre* fibres;
    u32 n_alive;
    u32 alive_lanes[32];          // for each warp
    std::vector<Fibre*> waiting;  // at the barrier
    u32 votes, last_votes;        // at this barrier, and at the last that opened
    std::vector<char> shared;
};

struct Launch {
    const Kernel* kernel;
    const char* name;
    Dim grid, block;
    u32 shared_bytes;
    char* params;
    u64 n_blocks, n_started, stride;
};

Launch launch;
Fibre fibres[RESIDENT];
std::vector<Block> blocks;
std::vector<Fibre*> ready;
Fibre* current;
void* scheduler;
jmp_buf on_fault;
u64 random_state;

// Returns a number below `limit`, from the high bits of Knuth's linear congruential generator.
u32 draw(u32 limit) {
    random_state = random_state * 6364136223846793005ull + 1442695040888963407ull;
    return (random_state >> 32) * limit >> 32;
}

Dim unravel(u64 k, Dim d) { return {u32(k % d.x), u32(k / d.x % d.y), u32(k / d.x / d.y)}; }

void pause(Fibre* fibre) { soft_switch(&fibre->stack, scheduler); }

// Releases the threads at a barrier if all that are alive have arrived.
void open_barrier(Block& block) {
    if (block.waiting.empty() || block.waiting.size() < block.n_alive) return;
    ready.insert(ready.end(), block.waiting.begin(), block.waiting.end());
    block.waiting.clear();
    block.last_votes = block.votes;
    block.votes = 0;
}

// Runs the instruction that `fibre` waits for, if the other lanes of its mask wait for the same.
void open_warp(Fibre* fibre) {
    Fibre* first = fibre - fibre->laneid;
    u32 present = fibre->mask & fibre->block->alive_lanes[fibre->index / 32];
    Thread* lanes[32];
    for (int lane = 31; lane >= 0; --lane) {
        Fibre* other = first + lane;
        bool has_arrived = other->mask == fibre->mask && other->step == fibre->step;
        if (present >> lane & 1 && !has_arrived) return;
        lanes[lane] = other;
    }
    fibre->step(lanes, present);
    for (int lane = 0; lane < 32; ++lane) {
        if (!(present >> lane & 1)) continue;
        first[lane].mask = 0;
        ready.push_back(first + lane);
    }
}

// The whole life of a fibre. Once it has returned, the others no longer wait for it.
void run_fibre() {
    Fibre* fibre = current;
    launch.kernel->run(fibre);
    Block& block = *fibre->block;
    u32& lanes = block.alive_lanes[fibre->index / 32];
    --block.n_alive;
    lanes &= ~(1u << fibre->laneid);
    for (u32 left = lanes; left; left &= left - 1) {
        Fibre* other = fibre - fibre->laneid + __builtin_ctz(left);
        if (other->mask) open_warp(other);
    }
    open_barrier(block);
    pause(fibre);
}

// Gives a fibre a stack from which `soft_switch` returns into `run_fibre`.
void make_ready(Fibre* fibre) {
    static char* stacks = (char*)mmap(0, RESIDENT * STACK_BYTES, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    u64 slot = fibre - fibres;
    u64 stagger = slot % 256 * 64;  // or all stacks would compete for the same cache lines
    void** top = (void**)(stacks + (slot + 1) * STACK_BYTES - stagger) - 2;
    *top = (void*)run_fibre;
    fibre->stack = top - SAVED_REGISTERS;
    fibre->block->alive_lanes[fibre->index / 32] |= 1u << fibre->laneid;
    ready.push_back(fibre);
}

// Starts the grid's next block. Threads that need no fibres run to their end here, last first.
void start_block(Block& block) {
    Dim size = launch.block;
    u64 position = (unsigned __int128)launch.n_started++ * launch.stride % launch.n_blocks;
    block.n_alive = size.x * size.y * size.z;
    block.fibres = fibres + (&block - blocks.data()) * block.n_alive;
    block.shared.assign(launch.shared_bytes, RUBBISH);
    memset(block.alive_lanes, 0, sizeof block.alive_lanes);
    Thread thread = {.ntid = size,
                     .ctaid = unravel(position, launch.grid),
                     .nctaid = launch.grid,
                     .shared_bytes = launch.shared_bytes,
                     .shared = block.shared.data(),
                     .params = launch.params};
    for (u32 index = block.n_alive; index--;) {
        thread.tid = size.x == block.n_alive ? Dim{index, 0, 0} : unravel(index, size);
        thread.laneid = index % 32;
        if (launch.kernel->needs_fibres) {
            block.fibres[index] = {thread, &block, nullptr, index};
            make_ready(block.fibres + index);
        } else {
            launch.kernel->run(&thread);
        }
    }
}

void interleave_fibres() {
    for (Block& block : blocks) start_block(block);
    while (!ready.empty()) {
        // Mostly a recent thread, so that some run far ahead of others.
        u64 reach = draw(8) ? std::min<u64>(ready.size(), 32) : ready.size();
        std::swap(ready[ready.size() - 1 - draw(reach)], ready.back());
        current = ready.back();
        ready.pop_back();
        soft_switch(&scheduler, current->stack);
        Block& block = *current->block;
        if (!block.n_alive && launch.n_started < launch.n_blocks) start_block(block);
    }
    for (Block& block : blocks)
        if (block.n_alive) soft_fault(block.fibres, "threads wait for each other for ever", 0);
}

}  // namespace

void soft_fault(Thread* t, const char* what, u64 address) {
    snprintf(last_fault, sizeof last_fault, "%s (%#lx) in %s, block (%u, %u), thread %u", what,
             address, launch.name, t->ctaid.x, t->ctaid.y, t->tid.x);
    _longjmp(on_fault, 1);
}

void soft_yield(Thread* t) {
    if (draw(3)) return;
    ready.push_back((Fibre*)t);
    pause((Fibre*)t);
}

u32 soft_barrier(Thread* t, bool vote) {
    Fibre* fibre = (Fibre*)t;
    Block& block = *fibre->block;
    block.waiting.push_back(fibre);
    block.votes += vote;
    open_barrier(block);
    pause(fibre);
    return block.last_votes;
}

void soft_warp(Thread* t, u32 mask, WarpStep step) {
    if (!(mask >> t->laneid & 1)) soft_fault(t, "a lane is not in its own mask", mask);
    Fibre* fibre = (Fibre*)t;
    fibre->mask = mask;
    fibre->step = step;
    open_warp(fibre);
    pause(fibre);
}

void seed_threads(u64 seed) { random_state = seed; }

bool run_grid(const Kernel* kernel, const char* name, Dim grid, Dim block, u32 shared_bytes,
              char* params) {
    u64 n_blocks = u64(grid.x) * grid.y * grid.z;
    u64 stride = draw(~0u);  // blocks start in a scrambled order
    while (std::gcd(stride, n_blocks) != 1) ++stride;
    launch = {kernel, name, grid, block, shared_bytes, params, n_blocks, 0, stride};
    ready.clear();
    if (_setjmp(on_fault)) return false;
    if (kernel->needs_fibres) {
        blocks.assign(std::min<u64>(RESIDENT / (block.x * block.y * block.z), n_blocks), Block());
        interleave_fibres();
    } else {
        blocks.assign(1, Block());
        while (launch.n_started < n_blocks) start_block(blocks[0]);
    }
    return true;
}
