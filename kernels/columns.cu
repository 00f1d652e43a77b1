// Load and transform dense columns. Each thread writes only values that it owns. Kernels
// that take `first` and `size` work on that many columns from `first` on.
#include "common.cuh"
#include "columns.cuh"

constexpr int RUN = 8;

// A thread per run of one column's rows, which it copies from a piece of the caller's matrix.
extern "C" __global__ void load_values(Matrix piece, int height, int width, int top, int left,
                                       Columns columns) {
    Index column = thread_index() % width, first = thread_index() / width * RUN;
    double* values = doubles(columns) + columns.starts[left + column] + top;
    for (Index row = first; row < min(first + RUN, Index(height)); ++row)
        values[row] = entry(piece, row, column);
}

template <class Reader>
__device__ __forceinline__ double next_observed(Reader& reader) {
    double x;
    do x = reader.next();
    while (x != x);
    return x;
}

// Scales a column, unless it is float32, and sums it. A constant one becomes 0 if it is centred.
template <class Reader>
__device__ __forceinline__ void describe(const Columns& columns, Index column) {
    Reader reader(columns, column), once = reader, again = reader;
    Range range;
    int count = 0;
    for (int i = 0; i < columns.n_samples; ++i) {
        double x = reader.next();
        range.include(x), count += x == x;
    }
    columns.count[column] = count;
    if (range.is_infinite()) {
        columns.mean[column] = 0, columns.squares[column] = infinity();
        return;
    }
    if (columns.is_double) {
        double* x = doubles(columns) + columns.starts[column];
        bool varies = range.settle(columns.centred[column]);
        for (int i = 0; i < columns.n_samples; ++i) x[i] = varies ? range.scaled(x[i]) : 0.0 * x[i];
    }
    double total = defined_sum(count, [&] { return next_observed(once); });
    double mean = columns.centred[column] && count ? total / count : 0.0;
    columns.mean[column] = mean;
    columns.squares[column] = defined_sum(count, [&] {
        double deviation = next_observed(again) - mean;
        return deviation * deviation;
    });
}

// A thread per column.
extern "C" __global__ void describe_columns(Columns columns, int n_columns) {
    Index column = thread_index();
    if (column >= n_columns) return;
    if (columns.is_double) describe<DenseReader>(columns, column);
    else describe<Float32Reader>(columns, column);
}

// The same with a warp per column, for long ones of float64. Gaps shift the terms of the partial
// sums, so one lane takes a column that has any.
extern "C" __global__ void describe_long_columns(Columns columns, int n_columns) {
    Index column = thread_index() / 32;
    if (column >= n_columns) return;  // whole warps only
    int n = columns.n_samples, lane = threadIdx.x % 32;
    double* x = doubles(columns) + columns.starts[column];
    Range range;
    bool has_gaps = false;
    for (int i = lane; i < n; i += 32) range.include(x[i]), has_gaps |= x[i] != x[i];
    for (int distance = 1; distance < 32; distance *= 2) {
        range.low = min(range.low, __shfl_xor_sync(~0u, range.low, distance));
        range.high = max(range.high, __shfl_xor_sync(~0u, range.high, distance));
    }
    if (__any_sync(~0u, has_gaps) || range.is_infinite()) {
        if (lane == 0) describe<DenseReader>(columns, column);
        return;
    }
    bool varies = range.settle(columns.centred[column]);
    for (int i = lane; i < n; i += 32) x[i] = varies ? range.scaled(x[i]) : 0.0 * x[i];
    __syncwarp();
    EveryEighth<DenseReader> once(columns, column), again = once;
    double total = shared_sum(n, [&] { return once.next(); });
    double mean = columns.centred[column] ? total / n : 0.0;
    double squares = shared_sum(n, [&] {
        double deviation = again.next() - mean;
        return deviation * deviation;
    });
    if (lane > 0) return;
    columns.count[column] = n, columns.mean[column] = mean, columns.squares[column] = squares;
}

// One value of a chunk of columns, with that column's sorted copy, in which NaN comes last.
struct Cell {
    Index column;
    double* value;
    const double* sorted;
    int count;

    // False where nothing is to change: past the end, in a gap, or in a column that holds inf.
    __device__ bool find(const Columns& columns, int first, int size, const double* all_sorted) {
        Index n = columns.n_samples, own = thread_index() / n;
        if (own >= size) return false;
        column = first + own, count = columns.count[column], sorted = all_sorted + own * n;
        value = doubles(columns) + columns.starts[column] + thread_index() % n;
        return *value == *value && columns.squares[column] != infinity();
    }

    __device__ double median(const double* values) const {
        return (values[(count - 1) / 2] + values[count / 2]) * 0.5;
    }
};

// A thread per value, which becomes its average rank, counted from 1.
extern "C" __global__ void rank_values(Columns columns, int first, int size, const double* sorted) {
    Cell cell;
    if (!cell.find(columns, first, size, sorted)) return;
    double x = *cell.value;
    Index start = bisect(0, cell.count, [&](Index i) { return cell.sorted[i] < x; });
    Index stop = bisect(start, cell.count, [&](Index i) { return cell.sorted[i] <= x; });
    *cell.value = 0.5 * double(start + stop + 1);
}

// A thread per value. It writes the distance from the column's median.
extern "C" __global__ void measure_deviations(Columns columns, int first, int size,
                                              const double* sorted, double* distances) {
    if (thread_index() >= Index(size) * columns.n_samples) return;
    Cell cell;
    distances[thread_index()] = cell.find(columns, first, size, sorted)
                                    ? fabs(*cell.value - cell.median(cell.sorted))
                                    : not_a_number();
}

// A thread per value, to which it applies Tukey's biweight unless the column's MAD is 0. All
// threads of a column write the same flag.
extern "C" __global__ void biweight_values(Columns columns, int first, int size,
                                           const double* sorted, const double* distances) {
    Cell cell;
    if (!cell.find(columns, first, size, sorted)) return;
    double mad = cell.median(distances + (cell.sorted - sorted));
    if (!(mad > 0)) return;
    double deviation = *cell.value - cell.median(cell.sorted);
    double u = deviation / (9.0 * mad), weight = max(1.0 - u * u, 0.0);
    *cell.value = deviation * (weight * weight);
    columns.centred[cell.column] = false;
}
