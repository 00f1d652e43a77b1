// Sum the cross products of 8-bit codes on tensor cores, a block of rows at a time, and weigh pairs
// from those sums. A thread writes only what it owns, except for totals, which are atomic.
#include "common.cuh"
#include "sweep.cuh"
#include "mma.cuh"

constexpr int TILE = 128, WARP_ROWS = 64, WARP_COLUMNS = 32, WARP = 32;
constexpr int STEP = 32;  // samples that one `mma` multiplies
constexpr int TILE_LOADS = TILE / 16 * WARP;  // of 16 bytes, in one step of a tile

// A square matrix of 32-bit or 64-bit sums, whose rows and columns are places.
struct Gram {
    unsigned* words;
    Index row_step;
    int size;
    bool is_wide;
};

__device__ __forceinline__ unsigned long long sum_at(const Gram& gram, Index a, Index b) {
    Index at = a * gram.row_step + b;
    return gram.is_wide ? reinterpret_cast<unsigned long long*>(gram.words)[at] : gram.words[at];
}

__device__ __forceinline__ void set_sum(const Gram& gram, Index a, Index b,
                                        unsigned long long sum) {
    Index at = a * gram.row_step + b;
    if (gram.is_wide) reinterpret_cast<unsigned long long*>(gram.words)[at] = sum;
    else gram.words[at] = unsigned(sum);
}

// A block of codes in the order that lanes read them: by tile, by step, by 16 places, and by lane.
// It starts as zeros, which also pad the last tile and the last step.
struct Pack {
    unsigned char* bytes;
    int n_steps;
};

// A lane's 16 bytes are 8 adjacent samples of two places 8 apart, as one fragment of rows. All
// places have their samples permuted alike, so no inner product changes.
__device__ __forceinline__ unsigned char& code_at(const Pack& pack, Index place, int row) {
    Index load = (place / TILE * pack.n_steps + row / STEP) * TILE_LOADS + place % TILE / 16 * WARP;
    Index lane = place % 8 * 4 + row % STEP / 8, word = row % 8 / 4 * 2 + place % 16 / 8;
    return pack.bytes[((load + lane) * 4 + word) * 4 + row % 4];
}

struct SparseCodes {
    const unsigned char* data;
    const int* indices;
    const int* indptr;
};

// A warp per row of a CSR block. Columns that share a place write only zeros to it.
extern "C" __global__ void pack_codes(SparseCodes block, int height, const int* places, Pack pack) {
    int row = int(thread_index() / WARP);
    if (row >= height) return;
    for (int i = block.indptr[row] + threadIdx.x % WARP; i < block.indptr[row + 1]; i += WARP)
        code_at(pack, places[block.indices[i]], row) = block.data[i];
}

// A thread per step of each place.
extern "C" __global__ void add_totals(Pack pack, int size, unsigned long long* totals) {
    Index place = thread_index() % size, step = thread_index() / size;
    if (step >= pack.n_steps) return;
    unsigned total = 0;
    for (int k = 0; k < STEP; ++k) total += code_at(pack, place, int(step) * STEP + k);
    if (total) atomicAdd(totals + place, (unsigned long long)total);
}

__device__ __forceinline__ const uint4* first_load(const Pack& pack, int place) {
    return reinterpret_cast<const uint4*>(pack.bytes) +
           Index(place / TILE) * pack.n_steps * TILE_LOADS +
           (place % TILE / 16 * WARP + threadIdx.x % WARP);
}

// A block of 2 x 4 warps per tile of the matrix. Warps wholly above the diagonal have no work.
extern "C" __global__ void __launch_bounds__(2 * TILE, 2) add_products(Pack pack, Gram gram) {
    int warp = threadIdx.x / WARP;
    int top = blockIdx.x * TILE + warp / 4 * WARP_ROWS;
    int left = blockIdx.y * TILE + warp % 4 * WARP_COLUMNS;
    if (top >= gram.size || left >= top + WARP_ROWS) return;  // whole warps only

    constexpr int M = WARP_ROWS / 16, N = WARP_COLUMNS / 8;
    int sums[M][N][4] = {};
    const uint4 *a = first_load(pack, top), *b = first_load(pack, left);
#pragma unroll 1  // a second step in flight would spill registers
    for (int step = 0; step < pack.n_steps; ++step) {
        const uint4 near = b[0], far = b[WARP];
        const unsigned others[N][2] = {
            {near.x, near.z}, {near.y, near.w}, {far.x, far.z}, {far.y, far.w}};
#pragma unroll
        for (int m = 0; m < M; ++m) {
            const uint4 own = a[m * WARP];
            const unsigned fragment[4] = {own.x, own.y, own.z, own.w};
#pragma unroll
            for (int n = 0; n < N; ++n) mma(sums[m][n], fragment, others[n]);
        }
        a += TILE_LOADS, b += TILE_LOADS;
    }

    top += threadIdx.x % WARP / 4, left += threadIdx.x % 4 * 2;
#pragma unroll
    for (int k = 0; k < 4 * M * N; ++k) {
        int m = k / (4 * N), n = k / 4 % N, own = k % 4;
        int row = top + 16 * m + own / 2 * 8, column = left + 8 * n + own % 2;
        if (row < gram.size && column <= row)
            set_sum(gram, row, column, sum_at(gram, row, column) + sums[m][n][own]);
    }
}

// The plain twin of `add_products`, for a GPU without tensor cores: a thread per entry.
extern "C" __global__ void add_products_plain(Pack pack, Gram gram) {
    Index row = thread_index() / gram.size, column = thread_index() % gram.size;
    if (row >= gram.size || column > row) return;
    unsigned sum = 0;
    for (int sample = 0; sample < pack.n_steps * STEP; sample += 4) {
        uchar4 a = reinterpret_cast<uchar4&>(code_at(pack, row, sample));
        uchar4 b = reinterpret_cast<uchar4&>(code_at(pack, column, sample));
        sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    set_sum(gram, row, column, sum_at(gram, row, column) + sum);
}

// A thread per entry. Those above the diagonal copy their mirror.
extern "C" __global__ void mirror(Gram gram) {
    Index row = thread_index() / gram.size, column = thread_index() % gram.size;
    if (column > row) set_sum(gram, row, column, sum_at(gram, column, row));
}

// A thread per entry of `count` weighted sums of rows. Sum k has the terms from bounds[k] on.
extern "C" __global__ void combine_rows(Gram gram, const Index* bounds, const int* places,
                                        const double* weights, int count, double* out) {
    Index k = thread_index() / gram.size, column = thread_index() % gram.size;
    if (k >= count) return;
    double total = 0;
    for (Index term = bounds[k]; term < bounds[k + 1]; ++term)
        total += weights[term] * double(sum_at(gram, places[term], column));
    out[thread_index()] = total;
}

// A warp per member of some groups. It takes two weighted sums of its products with its own group.
extern "C" __global__ void combine_within(Gram gram, const int* owners, const Index* offsets,
                                          const int* places, const double* weights, int count,
                                          double* out) {
    Index member = thread_index() / WARP, lane = threadIdx.x % WARP;
    if (member >= count) return;  // whole warps only
    double first = 0, second = 0;
    for (Index k = offsets[owners[member]] + lane; k < offsets[owners[member] + 1]; k += WARP) {
        double product = double(sum_at(gram, places[member], places[k]));
        first += product * weights[2 * k], second += product * weights[2 * k + 1];
    }
    for (int distance = 1; distance < WARP; distance *= 2) {
        first += __shfl_xor_sync(~0u, first, distance);
        second += __shfl_xor_sync(~0u, second, distance);
    }
    if (lane == 0) out[2 * member] = first, out[2 * member + 1] = second;
}

// As `Residuals` in gpucore/backends/interface.py.
struct Residuals {
    const int* places;
    const double* factors;
    const double* squares;
    int rank;
};

// The defining arithmetic, as in gpucore/backends/cpu/gram.py.
__device__ __forceinline__ double correlation(const Gram& gram, const Residuals& residuals, Index a,
                                              Index b) {
    double squares = residuals.squares[a] * residuals.squares[b];
    if (!(squares > 0)) return not_a_number();
    double product = double(sum_at(gram, residuals.places[a], residuals.places[b]));
    const double *factors_a = residuals.factors + a * residuals.rank;
    const double *factors_b = residuals.factors + b * residuals.rank;
    for (int c = 0; c < residuals.rank; ++c) product -= factors_a[c] * factors_b[c];
    return max(-1.0, min(product / sqrt(squares), 1.0));
}

// As `correlate_pairs` in weights.cu.
extern "C" __global__ void correlate_residuals(Gram gram, Residuals residuals, int negative,
                                               Edges pairs) {
    Index pair = thread_index();
    if (pair >= pairs.size) return;
    int a = pairs.u[pair], b = pairs.v[pair];
    double r = a < 0 ? not_a_number() : correlation(gram, residuals, a, b);
    pairs.weight[pair] = r < 0 ? r * negative + 0.0 : r;
}

// The screen, which computes the weights themselves.
extern "C" __global__ void filter_residuals(Sweep sweep, Region region, Survivors survivors,
                                            Gram gram, Residuals residuals, bool is_signed,
                                            const int* rows, const int* columns) {
    filter_region(sweep, region, survivors, [&](int row, int column) {
        double r = correlation(gram, residuals, rows[row], columns[column]);
        return is_signed ? r : fabs(r);
    });
}
