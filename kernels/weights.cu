// Exact weights of listed pairs. Each thread writes only its own results.
#include "common.cuh"
#include "columns.cuh"

// Within [-1, 1]; NaN for a constant column.
__device__ __forceinline__ double ratio(double product, double squares_a, double squares_b) {
    double r = product / sqrt(squares_a * squares_b);
    return r > 1.0 ? 1.0 : r < -1.0 ? -1.0 : r;
}

// The defining arithmetic, on the rows that both columns have.
template <class Reader>
__device__ __forceinline__ double over_shared_rows(const Columns& columns, int a, int b,
                                                   bool is_centred, int min_overlap) {
    const Reader first_a(columns, a), first_b(columns, b);
    Reader left = first_a, right = first_b;
    Range range_a, range_b;
    int count = 0;
    for (int i = 0; i < columns.n_samples; ++i) {
        double x = left.next(), y = right.next();
        if (x == x && y == y) range_a.include(x), range_b.include(y), ++count;
    }
    if (count < min_overlap || !range_a.settle(is_centred) || !range_b.settle(is_centred))
        return not_a_number();

    auto next_shared = [&](double(&values)[2]) {
        double x, y;
        do x = left.next(), y = right.next();
        while (x != x || y != y);
        values[0] = range_a.scaled(x), values[1] = range_b.scaled(y);
    };
    double totals[2], products[3];
    left = first_a, right = first_b;
    defined_sums(count, totals, next_shared);
    double mean_a = columns.centred[a] ? totals[0] / count : 0.0;
    double mean_b = columns.centred[b] ? totals[1] / count : 0.0;
    left = first_a, right = first_b;
    defined_sums(count, products, [&](double(&terms)[3]) {
        double values[2];
        next_shared(values);
        double x = values[0] - mean_a, y = values[1] - mean_b;
        terms[0] = x * y, terms[1] = x * x, terms[2] = y * y;
    });
    return ratio(products[0], products[1], products[2]);
}

template <class Reader>
__device__ __forceinline__ double correlation(const Columns& columns, int a, int b,
                                              bool is_centred, int min_overlap) {
    int n = columns.n_samples;
    if (columns.count[a] < n || columns.count[b] < n)
        return over_shared_rows<Reader>(columns, a, b, is_centred, min_overlap);
    if (n < min_overlap) return not_a_number();
    Reader left(columns, a), right(columns, b);
    double mean_a = columns.mean[a], mean_b = columns.mean[b];
    double product =
        defined_sum(n, [&] { return (left.next() - mean_a) * (right.next() - mean_b); });
    return ratio(product, columns.squares[a], columns.squares[b]);
}

// A thread per pair; one whose `u` is negative gets NaN. A negative r is multiplied by
// `negative`, which is 1 to keep it, -1 for |r| and 0 for max(r, 0).
extern "C" __global__ void __launch_bounds__(256, 1)
correlate_pairs(Columns columns, bool is_centred, int min_overlap, int negative, Edges pairs) {
    Index pair = thread_index();
    if (pair >= pairs.size) return;
    int a = pairs.u[pair], b = pairs.v[pair];
    double r;
    if (a < 0)
        r = not_a_number();
    else if (columns.is_sparse)
        r = correlation<SparseReader>(columns, a, b, is_centred, min_overlap);
    else if (columns.is_double)
        r = correlation<DenseReader>(columns, a, b, is_centred, min_overlap);
    else
        r = correlation<Float32Reader>(columns, a, b, is_centred, min_overlap);
    pairs.weight[pair] = r < 0 ? r * negative + 0.0 : r;
}

template <class Reader>
__device__ __forceinline__ double long_product(const Columns& columns, int a, int b, int count) {
    EveryEighth<Reader> left(columns, a), right(columns, b);
    double mean_a = columns.mean[a], mean_b = columns.mean[b];
    return shared_sum(count, [&] { return (left.next() - mean_a) * (right.next() - mean_b); });
}

// The same with 8 threads per pair, for long columns without gaps.
extern "C" __global__ void __launch_bounds__(256, 1)
correlate_long_pairs(Columns columns, int negative, Edges pairs) {
    Index pair = thread_index() / 8;
    bool is_pair = pair < pairs.size && pairs.u[pair] >= 0;
    int a = is_pair ? pairs.u[pair] : 0, b = is_pair ? pairs.v[pair] : 0;
    int count = is_pair ? columns.n_samples : 0;
    double product;
    if (columns.is_sparse) product = long_product<SparseReader>(columns, a, b, count);
    else if (columns.is_double) product = long_product<DenseReader>(columns, a, b, count);
    else product = long_product<Float32Reader>(columns, a, b, count);
    double r = is_pair ? ratio(product, columns.squares[a], columns.squares[b]) : not_a_number();
    if (pair < pairs.size && threadIdx.x % 8 == 0)
        pairs.weight[pair] = r < 0 ? r * negative + 0.0 : r;
}

// The same for a given matrix.
extern "C" __global__ void read_pairs(Matrix matrix, Edges pairs) {
    Index pair = thread_index();
    if (pair >= pairs.size) return;
    int a = pairs.u[pair], b = pairs.v[pair];
    pairs.weight[pair] = a < 0 ? not_a_number() : given_weight(matrix, a, b);
}

// A thread per pair, which is entry `first` + its index of a block of rows by columns.
extern "C" __global__ void list_block(const int* rows, const int* columns, int width, Index first,
                                      Edges pairs) {
    Index pair = thread_index();
    if (pair >= pairs.size) return;
    pairs.u[pair] = rows[(first + pair) / width];
    pairs.v[pair] = columns[(first + pair) % width];
}

struct Clusters {
    const int* members;
    const Index* offsets;
};

// The same for clusters' square blocks, which start at `corners`. Diagonals get a negative `u`.
extern "C" __global__ void list_cluster_blocks(Clusters clusters, const Index* corners,
                                               int n_clusters, Index first, Edges pairs) {
    Index pair = thread_index();
    if (pair >= pairs.size) return;
    Index cluster = bisect(0, n_clusters, [&](Index c) { return corners[c + 1] <= first + pair; });
    const int* members = clusters.members + clusters.offsets[cluster];
    Index size = clusters.offsets[cluster + 1] - clusters.offsets[cluster];
    Index place = first + pair - corners[cluster], i = place / size, j = place % size;
    pairs.u[pair] = i == j ? -1 : members[i];
    pairs.v[pair] = members[j];
}

// A thread per sample of each of `size` clusters from `first` on. It adds the shares of the
// members' variance that the sample holds.
extern "C" __global__ void share_variance(Columns columns, Clusters clusters, int first, int size,
                                          double* held) {
    Index own = thread_index() / columns.n_samples, cluster = first + own;
    if (own >= size) return;
    int row = int(thread_index() % columns.n_samples);
    double total = 0;
    for (Index k = clusters.offsets[cluster]; k < clusters.offsets[cluster + 1]; ++k) {
        int node = clusters.members[k];
        double x;
        if (columns.is_sparse) x = SparseReader(columns, node, row).next();
        else if (columns.is_double) x = DenseReader(columns, node, row).next();
        else x = Float32Reader(columns, node, row).next();
        double deviation = x - columns.mean[node];
        if (deviation == deviation) total += deviation * deviation / columns.squares[node];
    }
    held[thread_index()] = total;
}

// A thread per cluster. It finds the first sample that holds the most.
extern "C" __global__ void find_top_samples(const double* all_held, int n_samples, int size,
                                            int* top, double* most) {
    Index cluster = thread_index();
    if (cluster >= size) return;
    const double* held = all_held + cluster * n_samples;
    int best = 0;
    for (int i = 1; i < n_samples; ++i) best = held[i] > held[best] ? i : best;
    top[cluster] = best, most[cluster] = held[best];
}
