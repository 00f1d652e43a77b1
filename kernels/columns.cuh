// Reading columns, and the arithmetic that defines a weight. Every operation here mirrors one in
// gpucore/backends/cpu, in the same order, so that both give the same bits.

// As `Columns` in gpucore/backends/interface.py.
struct Columns {
    unsigned* words;  // the values: float64, or float32 if they are dense and not `is_double`
    const int* rows;
    const Index* starts;
    const Index* stops;
    const double* fill;
    double* mean;
    double* squares;
    int* count;
    bool* centred;
    const double* basis;
    const double* trend;
    int n_samples;
    int rank;
    bool is_sparse;
    bool is_double;
};

__device__ __forceinline__ double* doubles(const Columns& columns) {
    return reinterpret_cast<double*>(columns.words);
}

// Gives a dense column's values in order, from `row` on.
struct DenseReader {
    const double* place;

    __device__ DenseReader(const Columns& columns, Index column, int row = 0)
        : place(doubles(columns) + columns.starts[column] + row) {}

    __device__ double next() { return *place++; }

    __device__ void skip(int count) { place += count; }
};

// The same for a dense column of float32.
struct Float32Reader {
    const unsigned* place;

    __device__ Float32Reader(const Columns& columns, Index column, int row = 0)
        : place(columns.words + columns.starts[column] + row) {}

    __device__ double next() { return widened(*place++); }

    __device__ void skip(int count) { place += count; }
};

// The same for a sparse column.
struct SparseReader {
    const double* values;
    const int* rows;
    const double* basis;
    const double* trend;
    int left, row, rank, n_samples;
    double fill;

    __device__ SparseReader(const Columns& columns, Index column, int first_row = 0)
        : basis(columns.basis), trend(columns.trend + column * columns.rank), row(first_row),
          rank(columns.rank), n_samples(columns.n_samples), fill(columns.fill[column]) {
        Index start = columns.starts[column], stop = columns.stops[column];
        if (row) start = bisect(start, stop, [&](Index k) { return columns.rows[k] < first_row; });
        values = doubles(columns) + start, rows = columns.rows + start, left = int(stop - start);
    }

    __device__ double next() {
        double value = fill;
        if (left && *rows == row) --left, ++rows, value = *values++;
        for (int c = 0; c < rank; ++c) value -= trend[c] * basis[Index(c) * n_samples + row];
        ++row;
        return value;
    }

    __device__ void skip(int count) {
        row += count;
        while (left && *rows < row) --left, ++rows, ++values;
    }
};

// Takes K sums S at once, where each of `count` calls of `next(terms)` gives one term of each.
// S adds term i to partial sum i mod 8, and then the eight as a balanced tree.
template <int K, class Next>
__device__ __forceinline__ void defined_sums(int count, double (&sums)[K], Next next) {
    double parts[K][8] = {};
    auto add = [&](int lane) {
        double terms[K];
        next(terms);
#pragma unroll
        for (int k = 0; k < K; ++k) parts[k][lane] += terms[k];
    };
    // Whole rounds have no branch between their terms, so their loads can be in flight together.
#pragma unroll 1
    for (int round = 0; round < count / 8; ++round) {
#pragma unroll
        for (int lane = 0; lane < 8; ++lane) add(lane);
    }
#pragma unroll
    for (int lane = 0; lane < 7; ++lane)
        if (lane < count % 8) add(lane);
#pragma unroll
    for (int k = 0; k < K; ++k) {
        const double* s = parts[k];
        sums[k] = ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]));
    }
}

template <class Next>
__device__ __forceinline__ double defined_sum(int count, Next next) {
    double sum[1];
    defined_sums(count, sum, [&](double(&term)[1]) { term[0] = next(); });
    return sum[0];
}

// The same sum by 8 neighbouring lanes, each of which owns one partial sum and gets the result. A
// call of `next()` gives the lane's next term, of `count` terms in all. The whole warp takes part.
template <class Next>
__device__ __forceinline__ double shared_sum(int count, Next next) {
    double sum = 0;
#pragma unroll 4
    for (int i = threadIdx.x % 8; i < count; i += 8) sum += next();
    for (int distance = 1; distance < 8; distance *= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    return sum;
}

// Reads the values of the partial sum that this lane owns.
template <class Reader>
struct EveryEighth {
    Reader reader;

    __device__ EveryEighth(const Columns& columns, Index column)
        : reader(columns, column, threadIdx.x % 8) {}

    __device__ double next() {
        double value = reader.next();
        reader.skip(7);
        return value;
    }
};

// The extremes of some values, and the power of two that brings the largest into [0.5, 1).
struct Range {
    double low, high, first, second;

    __device__ Range() : low(infinity()), high(-infinity()), first(1), second(1) {}

    __device__ void include(double x) {
        low = x < low ? x : low;
        high = x > high ? x : high;
    }

    __device__ bool is_infinite() const { return low == -infinity() || high == infinity(); }

    // Sets the scale of finite values, and tells whether they have a similarity: they must differ
    // by more than rounding if the measure `is_centred`, and otherwise not all be 0.
    __device__ bool settle(bool is_centred) {
        if (low > high) return false;
        int exponent;
        double largest = frexp(max(-low, high), &exponent);
        // Two factors, because 2^-exponent overflows for subnormal values.
        first = ldexp(1.0, -max(exponent, -1000));
        second = ldexp(1.0, max(exponent, -1000) - exponent);
        if (!is_centred) return largest > 0;
        return scaled(high) - scaled(low) > 0x1p-50 * largest;
    }

    __device__ double scaled(double x) const { return x * first * second; }
};
