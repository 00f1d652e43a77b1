// The general screen: pack columns for float32 matrix products, and filter the products. Those of
// long columns are added up in float64. docs/internals/screens.md has the bounds.
#include "common.cuh"
#include "columns.cuh"
#include "units.cuh"
#include "sweep.cuh"

// A pack has these planes, each of `size` nodes by `length` samples.
enum Plane { VALUE, MASK, SQUARE };
// The products, as tiles of height x width, of a row's and a column's planes.
enum Product { AB, COUNT, A, AA, B, BB };

// A thread per STEP samples of each node, from sample `top` on. Without gaps only the values are
// packed.
extern "C" __global__ void pack_units(Columns columns, const int* nodes, int size, int top,
                                      int length, bool has_gaps, float* packed) {
    Index n_steps = (length + STEP - 1) / STEP, own = thread_index() / n_steps;
    if (own >= size) return;
    int first = int(thread_index() % n_steps) * STEP;
    Index plane = Index(size) * length;
    float* out = packed + own * length + first;
    unit_values(columns, nodes[own], top + first, [&](int k, double z) {
        double value = z == z ? z : 0.0;
        out[k] = float(value);
        if (!has_gaps) return;
        out[MASK * plane + k] = z == z, out[SQUARE * plane + k] = float(value * value);
    });
}

constexpr int TILE = 64, DEPTH = 16, OWN = 4;
constexpr int RUN = 1024;  // samples that are added in float32

// Adds the products of two planes to `sums`. A block of 16 x 16 threads takes one run of samples
// (blockIdx.y) of one tile (blockIdx.x), and a thread OWN x OWN of its entries. The runs' sums meet
// in atomic additions, whose order moves a bound by far less than its slack.
extern "C" __global__ void __launch_bounds__(256, 2)
add_long_products(const float* rows, int height, const float* columns, int width, int length,
                  bool is_triangle, double* sums) {
    int n_across = (width + TILE - 1) / TILE;
    int top = blockIdx.x / n_across * TILE, left = blockIdx.x % n_across * TILE;
    if (is_triangle && left < top) return;  // whole blocks only
    __shared__ __align__(16) float a[DEPTH][TILE + OWN], b[DEPTH][TILE + OWN];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    int start = blockIdx.y * RUN, stop = min(start + RUN, length);
    bool has_entries = top + y * OWN < height && left + x * OWN < width;
    float own[OWN][OWN] = {};
#pragma unroll 1
    for (int first = start; first < stop; first += DEPTH) {
#pragma unroll
        for (int line = y; line < TILE; line += 16) {
            Index sample = first + x, row = top + line, column = left + line;
            a[x][line] = sample < stop && row < height ? rows[row * length + sample] : 0.0f;
            b[x][line] = sample < stop && column < width ? columns[column * length + sample] : 0.0f;
        }
        __syncthreads();
        if (has_entries) {
#pragma unroll
            for (int e = 0; e < DEPTH * OWN * OWN; ++e) {
                int k = e / (OWN * OWN), i = e / OWN % OWN, j = e % OWN;
                own[i][j] = fmaf(a[k][y * OWN + i], b[k][x * OWN + j], own[i][j]);
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int e = 0; e < OWN * OWN; ++e) {
        Index row = top + y * OWN + e / OWN, column = left + x * OWN + e % OWN;
        if (row < height && column < width)
            atomicAdd(sums + row * width + column, double(own[e / OWN][e % OWN]));
    }
}

struct Bounds {
    double slack;
    int min_overlap;
    bool is_signed;
    bool has_gaps;
};

__device__ __forceinline__ float root_of(float x) { return sqrtf(x); }
__device__ __forceinline__ double root_of(double x) { return sqrt(x); }

// What the rounding of a column's mean can add to a covariance.
template <class T>
__device__ __forceinline__ T drift(const Columns& columns, int node) {
    T n = T(columns.n_samples);
    return min((n + 8) * T(0x1p-53) * root_of(n / T(columns.squares[node])), T(1));
}

// Bounds the weight of nodes u and v from their sums over the shared rows, which lie `area` apart.
template <class T>
__device__ __forceinline__ double masked_bound(const T* sums, Index area, const Columns& columns,
                                               int u, int v, const Bounds& bounds) {
    // Far above anything that underflow can take from a sum of squares.
    constexpr T TINY = T(1e-18);
    T m = sums[COUNT * area], error = T(4 * bounds.slack);
    if (m < T(bounds.min_overlap)) return 0.0;
    T a = sums[A * area], aa = sums[AA * area], b = sums[B * area], bb = sums[BB * area];
    T centred_a = columns.centred[u], centred_b = columns.centred[v];
    T covariance = sums[AB * area] - max(centred_a, centred_b) * (a / m) * b;
    T variance_a = aa - centred_a * (a / m) * a - error * aa - TINY;
    T variance_b = bb - centred_b * (b / m) * b - error * bb - TINY;
    if (!(variance_a > TINY && variance_b > TINY)) return 1.0;
    T top = bounds.is_signed ? covariance : max(covariance, -covariance);
    top += error * root_of(aa * bb) + 2 * (drift<T>(columns, u) + drift<T>(columns, v));
    return min(top / root_of(variance_a * variance_b), T(1));
}

template <class T>
__device__ __forceinline__ double bound(const T* sums, Index area, const Columns& columns, int u,
                                        int v, const Bounds& bounds) {
    if (!bounds.has_gaps) return upper_bound(*sums, bounds.slack, bounds.is_signed);
    return masked_bound(sums, area, columns, u, v, bounds);
}

// Filters a region by its own products.
template <class T>
__device__ __forceinline__ void filter_tiles(const Sweep& sweep, const Region& region,
                                             const Survivors& survivors, const Columns& columns,
                                             const Bounds& bounds, const T* products) {
    Index area = Index(region.height) * region.width;
    filter_region(sweep, region, survivors, [&](int row, int column) {
        int u = sweep.nodes[region.rows[row]], v = sweep.nodes[region.start + column];
        return bound(products + Index(row) * region.width + column, area, columns, u, v, bounds);
    });
}

extern "C" __global__ void filter_float32(Sweep sweep, Region region, Survivors survivors,
                                          Columns columns, Bounds bounds, const float* products) {
    filter_tiles(sweep, region, survivors, columns, bounds, products);
}

extern "C" __global__ void filter_float64(Sweep sweep, Region region, Survivors survivors,
                                          Columns columns, Bounds bounds, const double* products) {
    filter_tiles(sweep, region, survivors, columns, bounds, products);
}

// Filters a region by the products of all `size` nodes, of which the upper triangles are known.
extern "C" __global__ void filter_triangles(Sweep sweep, Region region, Survivors survivors,
                                            Columns columns, Bounds bounds, const double* products,
                                            Index size) {
    filter_region(sweep, region, survivors, [&](int row, int column) {
        int a = sweep.nodes[region.rows[row]], b = sweep.nodes[region.start + column];
        int u = min(a, b), v = max(a, b);
        return bound(products + u * size + v, size * size, columns, u, v, bounds);
    });
}
