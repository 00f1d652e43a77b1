// The general screen: pack columns for matrix products, and filter the products. Each kernel
// comes in float32 and float64, with arrays of that type. docs/internals/screens.md has the bounds.
#include "common.cuh"
#include "columns.cuh"
#include "units.cuh"
#include "sweep.cuh"

// Where a packed column's parts are: planes of size x n values, then two numbers per column.
enum Plane { VALUE, MASK, SQUARE, N_PLANES };
// The products, as tiles of height x width, of a row's and a column's planes.
enum Product { AB, COUNT, A, AA, B, BB };

// A thread per STEP samples of each of `size` nodes. Without gaps only the values are packed.
template <class T>
__device__ __forceinline__ void pack_units(const Columns& columns, const int* nodes, int size,
                                           bool has_gaps, T* packed) {
    Index n = columns.n_samples, n_steps = (n + STEP - 1) / STEP, own = thread_index() / n_steps;
    if (own >= size) return;
    int node = nodes[own], first = int(thread_index() % n_steps) * STEP;
    Index plane = size * n;
    T* out = packed + own * n + first;
    unit_values(columns, node, first, [&](int k, double z) {
        double value = z == z ? z : 0.0;
        out[k] = T(value);
        if (has_gaps) out[MASK * plane + k] = z == z, out[SQUARE * plane + k] = T(value * value);
    });
    if (has_gaps && first == 0) {
        double drift = (n + 8) * 0x1p-53 * sqrt(n / columns.squares[node]);
        packed[N_PLANES * plane + 2 * own] = columns.centred[node];
        packed[N_PLANES * plane + 2 * own + 1] = T(min(drift, 1.0));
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

// Bounds a pair's weight from its sums over the shared rows, which lie `area` apart. `left` and
// `right` point at each column's two numbers: whether it is centred, and its drift.
template <class T>
__device__ __forceinline__ double masked_bound(const T* sums, Index area, const T* left,
                                               const T* right, const Bounds& bounds) {
    // Far above anything that underflow can take from a sum of squares.
    constexpr T TINY = T(1e-18);
    T m = sums[COUNT * area], error = T(4 * bounds.slack);
    if (m < T(bounds.min_overlap)) return 0.0;
    T a = sums[A * area], aa = sums[AA * area], b = sums[B * area], bb = sums[BB * area];
    T covariance = sums[AB * area] - max(left[0], right[0]) * (a / m) * b;
    T variance_a = aa - left[0] * (a / m) * a - error * aa - TINY;
    T variance_b = bb - right[0] * (b / m) * b - error * bb - TINY;
    if (!(variance_a > TINY && variance_b > TINY)) return 1.0;
    T top = bounds.is_signed ? covariance : max(covariance, -covariance);
    top += error * root_of(aa * bb) + 2 * (left[1] + right[1]);
    return min(top / root_of(variance_a * variance_b), T(1));
}

template <class T>
__device__ __forceinline__ void filter_products(const Sweep& sweep, const Region& region,
                                                const Survivors& survivors, const Bounds& bounds,
                                                const T* products, const T* left, const T* right) {
    Index area = Index(region.height) * region.width;
    filter_region(sweep, region, survivors, [&](int row, int column) {
        const T* sums = products + Index(row) * region.width + column;
        if (!bounds.has_gaps) return upper_bound(*sums, bounds.slack, bounds.is_signed);
        return masked_bound(sums, area, left + 2 * row, right + 2 * column, bounds);
    });
}

extern "C" __global__ void pack_float32(Columns columns, const int* nodes, int size, bool has_gaps,
                                        float* packed) {
    pack_units(columns, nodes, size, has_gaps, packed);
}

extern "C" __global__ void pack_float64(Columns columns, const int* nodes, int size, bool has_gaps,
                                        double* packed) {
    pack_units(columns, nodes, size, has_gaps, packed);
}

extern "C" __global__ void filter_float32(Sweep sweep, Region region, Survivors survivors,
                                          Bounds bounds, const float* products, const float* left,
                                          const float* right) {
    filter_products(sweep, region, survivors, bounds, products, left, right);
}

extern "C" __global__ void filter_float64(Sweep sweep, Region region, Survivors survivors,
                                          Bounds bounds, const double* products, const double* left,
                                          const double* right) {
    filter_products(sweep, region, survivors, bounds, products, left, right);
}
