// The screen of complete data on tensor cores. Products are compared with their bars while still
// in registers, so the matrix never reaches memory. docs/internals/screens.md has the bound.
#include "common.cuh"
#include "columns.cuh"
#include "units.cuh"
#include "sweep.cuh"
#include "mma.cuh"

// Unit columns are scaled up, so that only values under 2^-28 are too small for a normal float16.
constexpr double SCALE = 0x1p14;
constexpr int TILE = 128, WARP_ROWS = 64, WARP_COLUMNS = 32, WORDS = STEP / 2;
// Loads of 16 bytes in one step of 16 packed nodes, which is one for each lane, and of a tile.
constexpr int WARP = 32, TILE_LOADS = TILE / 16 * WARP;

// Nodes as float16, two values to a word, in the order that lanes read them: by tile, by step of
// STEP samples, by 16 nodes, and by lane. Zeros pad the last tile and the last step.
struct Halves {
    unsigned* words;
    int n_steps;
    int first;  // the place of a region's first row, or of its first column
};

// Where a step of the node at `place` has its word number `word`. A lane's four words belong to two
// nodes 8 apart, and stand as `mma` wants them: as one fragment of rows, or as two of columns. Its
// samples are adjacent ones. Rows and columns are permuted alike, so no inner product changes.
__device__ __forceinline__ Index word_index(const Halves& halves, Index place, Index step, int word,
                                            bool is_rows) {
    Index load = (place / TILE * halves.n_steps + step) * TILE_LOADS + place % TILE / 16 * WARP;
    Index lane = place % 8 * 4 + word / 2, later = place % 16 / 8;
    return (load + lane) * 4 + (is_rows ? word % 2 * 2 + later : later * 2 + word % 2);
}

// Rounds to the nearest normal float16, or to 0.
__device__ __forceinline__ unsigned to_half(float x) {
    unsigned bits = __float_as_uint(x), magnitude = bits & 0x7fffffffu;
    if (magnitude < 113u << 23) return 0;
    return (bits >> 16 & 0x8000u) | (magnitude - (112u << 23) + 0x1000u) >> 13;
}

__device__ __forceinline__ float from_half(unsigned half) {
    unsigned magnitude = half & 0x7fffu;
    return magnitude ? __uint_as_float((half & 0x8000u) << 16 | (magnitude + (112u << 10)) << 13)
                     : 0.0f;
}

// A thread per step of each node, padding included.
extern "C" __global__ void pack_halves(Columns columns, const int* nodes, int n_nodes, bool is_rows,
                                       Halves halves) {
    Index size = (n_nodes + Index(TILE - 1)) / TILE * TILE;
    Index own = thread_index() % size, step = thread_index() / size;
    if (step >= halves.n_steps) return;
    unsigned* words = halves.words;
    for (int k = 0; k < WORDS; ++k) words[word_index(halves, own, step, k, is_rows)] = 0;
    if (own >= n_nodes) return;
    unsigned both = 0;
    unit_values(columns, nodes[own], int(step) * STEP, [&](int k, double z) {
        unsigned half = z == z ? to_half(float(z * SCALE)) : 0;
        both = k % 2 ? both | half << 16 : half;
        words[word_index(halves, own, step, k / 2, is_rows)] = both;
    });
}

// A lane's first load of the nodes from `place` on, which is a multiple of 16.
__device__ __forceinline__ const uint4* first_load(const Halves& halves, unsigned place) {
    return reinterpret_cast<const uint4*>(halves.words) +
           Index(place / TILE) * (halves.n_steps * TILE_LOADS) +
           (place % TILE / 16 * WARP + threadIdx.x % WARP);
}

// A block of 2 x 4 warps per tile of the packs, which may jut out of the region. Warps share
// nothing but the cache. Most end after their products and one comparison for each.
extern "C" __global__ void __launch_bounds__(2 * TILE, 2)
screen_fused(Sweep sweep, Region region, Survivors survivors, Halves rows, Halves columns,
             double slack, bool is_signed) {
    unsigned warp = threadIdx.x / WARP, tile = TILE;
    unsigned row = (rows.first / tile + blockIdx.x) * tile + warp / 4 * WARP_ROWS;
    unsigned column = (columns.first / tile + blockIdx.y) * tile + warp % 4 * WARP_COLUMNS;
    int top = int(row) - rows.first, bottom = min(top + WARP_ROWS, region.height);
    int left = int(column) - columns.first, right = min(left + WARP_COLUMNS, region.width);
    if (max(top, 0) >= bottom || max(left, 0) >= right) return;  // whole warps only

    // No bar of the warp's pairs is weaker than the one between its outermost positions.
    int from = region.rows[max(top, 0)], to = region.start + right - 1;
    if (!sweep.is_triangle)
        from = min(from, region.start + max(left, 0)), to = max(to, region.rows[bottom - 1]);
    if (from >= to) return;
    double weakest = sweep.bars.weight[bar_between(sweep, from, to)];

    constexpr int M = WARP_ROWS / 16, N = WARP_COLUMNS / 8;
    float sums[M][N][4] = {};
    const uint4 *a = first_load(rows, row), *b = first_load(columns, column);
    int steps_left = rows.n_steps;
#pragma unroll 1  // a second step in flight would spill registers
    do {
        const uint4 near = b[0], far = b[WARP];
        const unsigned others[N][2] = {
            {near.x, near.y}, {near.z, near.w}, {far.x, far.y}, {far.z, far.w}};
#pragma unroll
        for (int m = 0; m < M; ++m) {
            const uint4 own = a[m * WARP];
            const unsigned fragment[4] = {own.x, own.y, own.z, own.w};
#pragma unroll
            for (int n = 0; n < N; ++n) mma(sums[m][n], fragment, others[n]);
        }
        a += TILE_LOADS, b += TILE_LOADS;
    } while (--steps_left);

    constexpr int SUMS = 4 * M * N;
    // The lane's sum number k is that of its row k / 8 and its column k % 8.
    auto sum = [&](int k) { return sums[k / 16][k % 8 / 2][k / 8 % 2 * 2 + k % 2]; };
    // The last term outweighs the rounding to float32.
    float largest = 0, lowest = float((weakest - slack - 0x1p-20) * (SCALE * SCALE));
#pragma unroll
    for (int k = 0; k < SUMS; ++k) largest = fmaxf(largest, fabsf(sum(k)));
    if (largest < lowest) return;

    float negative = is_signed ? -float(infinity()) : -lowest;
    unsigned long long passing = 0;
#pragma unroll
    for (int k = 0; k < SUMS; ++k)
        if (sum(k) >= lowest || sum(k) <= negative) passing |= 1ull << k;
    top += threadIdx.x % WARP / 4, left += threadIdx.x % 4 * 2;
    for (; passing; passing &= passing - 1) {
        int k = __ffsll(passing) - 1, down = top + k / 8 * 8, across = left + k % 8 / 2 * 8 + k % 2;
        if (down < 0 || down >= region.height || across < 0 || across >= region.width) continue;
        int i = region.rows[down], j = region.start + across;
        if (!is_visited(sweep, i, j)) continue;
        float value = sum(0);
#pragma unroll  // indexing by k would move the sums from registers to memory
        for (int other = 1; other < SUMS; ++other) value = other == k ? sum(other) : value;
        consider(sweep, i, j, upper_bound(value / (SCALE * SCALE), slack, is_signed), survivors);
    }
}

// The plain twin of `screen_fused`: the same pairs, without tiles, floors or tensor cores.
extern "C" __global__ void screen_plain(Sweep sweep, Region region, Survivors survivors,
                                        Halves rows, Halves columns, double slack, bool is_signed) {
    filter_region(sweep, region, survivors, [&](int row, int column) {
        float sum = 0;
        for (int step = 0; step < rows.n_steps; ++step) {
            for (int word = 0; word < WORDS; ++word) {
                unsigned a = rows.words[word_index(rows, rows.first + row, step, word, true)];
                unsigned b =
                    columns.words[word_index(columns, columns.first + column, step, word, false)];
                sum += from_half(a) * from_half(b);
                sum += from_half(a >> 16) * from_half(b >> 16);
            }
        }
        return upper_bound(sum / (SCALE * SCALE), slack, is_signed);
    });
}
