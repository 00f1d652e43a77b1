// The screen of complete data on tensor cores. Products are compared with their bars while still
// in registers, so the matrix never reaches memory. docs/gpu.md derives the bound.
#include "common.cuh"
#include "columns.cuh"
#include "units.cuh"
#include "sweep.cuh"
#include "mma.cuh"

// Unit columns are scaled up, so that only values under 2^-28 are too small for a normal float16.
constexpr double SCALE = 0x1p14;
constexpr int TILE = 128, WARP_ROWS = 64, WARP_COLUMNS = 32, WORDS = STEP / 2;

// Float16 columns, two values to a word: for each STEP samples, each of `size` columns in turn.
// Zeros pad the samples to a multiple of STEP and the columns to a multiple of TILE.
struct Halves {
    unsigned* words;
    int size;
    int n_steps;
};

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

// A thread per STEP samples of each column, padding included.
extern "C" __global__ void pack_halves(Columns columns, const int* nodes, int n_nodes,
                                       Halves halves) {
    Index own = thread_index() % halves.size, step = thread_index() / halves.size;
    if (step >= halves.n_steps) return;
    unsigned* words = halves.words + thread_index() * WORDS;
    for (int k = 0; k < WORDS; ++k) words[k] = 0;
    if (own >= n_nodes) return;
    unit_values(columns, nodes[own], int(step) * STEP, [&](int k, double z) {
        if (z == z) words[k / 2] |= to_half(float(z * SCALE)) << k % 2 * 16;
    });
}

// The lowest product that can beat the bar between positions i and j, rounded down.
__device__ __forceinline__ float floor_between(const Sweep& sweep, int i, int j, double slack) {
    if (i >= j) return float(infinity());
    return float((sweep.bars.weight[bar_between(sweep, i, j)] - slack - 0x1p-20) * SCALE * SCALE);
}

// A pair's bar is the weaker of two: from its row to the nearer edge of the tile's columns, and
// from that edge to its column. So the lower of a row's and a column's floor is safe for the pair.
// A row that lies among the columns takes the weakest bar of them all.
__device__ __forceinline__ float tile_floor(const Sweep& sweep, const Region& region, int top,
                                            int left, double slack) {
    int first = region.start + left, last = region.start + min(left + TILE, region.width) - 1;
    int bottom = min(top + TILE, region.height) - 1, from, to;
    if (threadIdx.x < TILE) {
        int i = region.rows[min(top + int(threadIdx.x), bottom)];
        from = i < first ? i : i > last ? last : first;
        to = i < first ? first : i > last ? i : last;
    } else {
        int j = min(first + int(threadIdx.x) - TILE, last);
        from = region.rows[top] < first ? first : j;
        to = region.rows[bottom] > last && !sweep.is_triangle ? last : j;
    }
    return floor_between(sweep, from, to, slack);
}

// A block of 2 x 4 warps per tile of TILE x TILE pairs. A lane loads four adjacent samples of a
// column and uses them as its four values of k. Rows and columns are permuted alike, so the inner
// products do not change, and no operand needs shared memory.
extern "C" __global__ void __launch_bounds__(2 * TILE, 2)
screen_fused(Sweep sweep, Region region, Survivors survivors, Halves rows, Halves columns,
             double slack, bool is_signed) {
    __shared__ float floors[2 * TILE];
    int top = blockIdx.x * TILE, left = blockIdx.y * TILE;
    if (sweep.is_triangle && region.rows[top] >= region.start + left + TILE - 1) return;
    floors[threadIdx.x] = tile_floor(sweep, region, top, left, slack);
    __syncthreads();

    int warp = threadIdx.x / 32, group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
    int row = warp / 4 * WARP_ROWS, column = warp % 4 * WARP_COLUMNS;
    if (top + row >= region.height || left + column >= region.width) return;  // whole warps only

    constexpr int M = WARP_ROWS / 16, N = WARP_COLUMNS / 8;
    float sums[M][N][4] = {};
    // A column's step is 4 loads of 8 bytes, one for each member of a group.
    const uint2* a = reinterpret_cast<const uint2*>(rows.words) + (top + row + group) * 4 + member;
    const uint2* b =
        reinterpret_cast<const uint2*>(columns.words) + (left + column + group) * 4 + member;
#pragma unroll 1  // a second step in flight would spill registers
    for (int step = 0; step < rows.n_steps; ++step, a += rows.size * 4, b += columns.size * 4) {
        unsigned right[N][2];
#pragma unroll
        for (int n = 0; n < N; ++n) {
            uint2 loaded = b[n * 8 * 4];
            right[n][0] = loaded.x, right[n][1] = loaded.y;
        }
#pragma unroll
        for (int m = 0; m < M; ++m) {
            uint2 upper = a[m * 16 * 4], lower = a[(m * 16 + 8) * 4];
            const unsigned fragment[4] = {upper.x, lower.x, upper.y, lower.y};
#pragma unroll
            for (int n = 0; n < N; ++n) mma(sums[m][n], fragment, right[n]);
        }
    }

    // The lane's eight rows, each with eight columns. Most rows have no pair that passes.
    row += group, column += 2 * member;
#pragma unroll
    for (int r = 0; r < 2 * M; ++r) {
        float row_floor = floors[row + 8 * r], values[2 * N];
        unsigned passing = 0;
#pragma unroll
        for (int c = 0; c < 2 * N; ++c) {
            values[c] = sums[r / 2][c / 2][r % 2 * 2 + c % 2];
            float lowest = min(row_floor, floors[TILE + column + c / 2 * 8 + c % 2]);
            passing |= unsigned(fabsf(values[c]) >= lowest) << c;
        }
        if (!passing || top + row + 8 * r >= region.height) continue;
        int i = region.rows[top + row + 8 * r];
        for (; passing; passing &= passing - 1) {
            int c = __ffs(passing) - 1, own = left + column + c / 2 * 8 + c % 2;
            if (own >= region.width || !is_visited(sweep, i, region.start + own)) continue;
            // Indexing by c would move the values from registers to memory.
            float value = values[0];
#pragma unroll
            for (int other = 1; other < 2 * N; ++other) value = other == c ? values[other] : value;
            double upper = upper_bound(value / (SCALE * SCALE), slack, is_signed);
            consider(sweep, i, region.start + own, upper, survivors);
        }
    }
}

// The plain twin of `screen_fused`: the same pairs, without tiles, floors or tensor cores.
extern "C" __global__ void screen_plain(Sweep sweep, Region region, Survivors survivors,
                                        Halves rows, Halves columns, double slack, bool is_signed) {
    filter_region(sweep, region, survivors, [&](int row, int column) {
        float sum = 0;
        for (Index step = 0; step < rows.n_steps; ++step) {
            const unsigned* a = rows.words + (step * rows.size + row) * WORDS;
            const unsigned* b = columns.words + (step * columns.size + column) * WORDS;
            for (int k = 0; k < WORDS; ++k) {
                sum += from_half(a[k]) * from_half(b[k]);
                sum += from_half(a[k] >> 16) * from_half(b[k] >> 16);
            }
        }
        return upper_bound(sum / (SCALE * SCALE), slack, is_signed);
    });
}
