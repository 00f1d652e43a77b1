// What all screens share: the bar of each pair, and the list of pairs that may beat theirs.

struct Sweep {
    const int* nodes;
    const int* maxima;  // row k holds max(gaps[i : i + 2^k]) at i
    Edges bars;
    int row_step;  // of `maxima`; 0 if every pair has the same bar
    bool is_triangle;  // only pairs whose row comes before their column
};

// The pairs of ascending positions `rows` with the `width` positions from `start` on.
struct Region {
    const int* rows;
    int height;
    int start;
    int width;
};

// The weights are not yet set. `counter` goes on past the size, so that the host sees an overflow.
struct Survivors {
    Edges pairs;
    int* bar;
    unsigned long long* counter;
};

// Returns max(gaps[i:j]) for i < j.
__device__ __forceinline__ int bar_between(const Sweep& sweep, int i, int j) {
    int level = 31 - __clz(j - i);
    const int* maxima = sweep.maxima + Index(level) * sweep.row_step;
    return max(maxima[i], maxima[j - (1 << level)]);
}

// Tells whether an edge comes strictly before a bar in the total order. NaN does not.
__device__ __forceinline__ bool beats(const Edges& bars, int bar, int u, int v, double weight) {
    if (weight != bars.weight[bar]) return weight > bars.weight[bar];
    return u < bars.u[bar] || (u == bars.u[bar] && v < bars.v[bar]);
}

__device__ __forceinline__ bool is_visited(const Sweep& sweep, int i, int j) {
    return sweep.is_triangle ? i < j : i != j;
}

// Lists the pair at positions i and j if it would beat its bar with the weight `upper`. Bounds on
// correlations stop at 1, so copies of a column lose their ties here, before any rescoring.
__device__ __forceinline__ void consider(const Sweep& sweep, int i, int j, double upper,
                                         const Survivors& survivors) {
    int bar = bar_between(sweep, min(i, j), max(i, j));
    if (upper < sweep.bars.weight[bar]) return;
    int u = min(sweep.nodes[i], sweep.nodes[j]), v = max(sweep.nodes[i], sweep.nodes[j]);
    if (!beats(sweep.bars, bar, u, v, upper)) return;
    Index slot = atomicAdd(survivors.counter, 1ull);
    if (slot >= survivors.pairs.size) return;
    survivors.pairs.u[slot] = u, survivors.pairs.v[slot] = v, survivors.bar[slot] = bar;
}

// Bounds a weight from an estimate of r that is within `slack`.
__device__ __forceinline__ double upper_bound(double r, double slack, bool is_signed) {
    return min((is_signed ? r : fabs(r)) + slack, 1.0);
}

constexpr int FILTER_ROWS = 16;

// The body of a kernel with a thread per run of one column's rows. `upper(row, column)` bounds the
// weight at those places in the region.
template <class Upper>
__device__ __forceinline__ void filter_region(const Sweep& sweep, const Region& region,
                                              const Survivors& survivors, Upper upper) {
    int column = int(thread_index() % region.width), j = region.start + column;
    int first = int(thread_index() / region.width) * FILTER_ROWS;
    for (int row = first; row < min(first + FILTER_ROWS, region.height); ++row) {
        int i = region.rows[row];
        if (is_visited(sweep, i, j)) consider(sweep, i, j, upper(row, column), survivors);
    }
}
