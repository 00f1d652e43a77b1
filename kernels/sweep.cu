// The steps of a sweep around its screen. Appending through an atomic counter leaves the order of
// a list open, which no result depends on.
#include "common.cuh"
#include "sweep.cuh"

// A thread per gap. It fills `count` rows of the table of maxima from the row `known`. Ranges
// that pass the last gap are cut short; no query reads them.
extern "C" __global__ void extend_maxima(int* maxima, int n_gaps, int known, int count) {
    Index gap = thread_index();
    if (gap >= n_gaps) return;
    const int* base = maxima + Index(known) * n_gaps;
    int highest = base[gap];
    for (int up = 1; up <= count; ++up) {
        for (Index part = 1 << (up - 1); part < 1 << up; ++part)
            highest = max(highest, base[min(gap + (part << known), Index(n_gaps - 1))]);
        maxima[Index(known + up) * n_gaps + gap] = highest;
    }
}

// The screen of a given matrix, which reads the weights between the region's nodes themselves.
extern "C" __global__ void filter_matrix(Sweep sweep, Region region, Survivors survivors,
                                         Matrix matrix, const int* rows, const int* columns) {
    filter_region(sweep, region, survivors, [&](int row, int column) {
        return given_weight(matrix, rows[row], columns[column]);
    });
}

// A thread per rescored pair, which it copies to `winners` if it beats its bar.
extern "C" __global__ void keep_winners(Edges bars, Survivors survivors, Edges winners) {
    Index pair = thread_index();
    if (pair >= survivors.pairs.size) return;
    int u = survivors.pairs.u[pair], v = survivors.pairs.v[pair];
    double weight = survivors.pairs.weight[pair];
    if (!beats(bars, survivors.bar[pair], u, v, weight)) return;
    Index slot = atomicAdd(survivors.counter, 1ull);
    winners.u[slot] = u, winners.v[slot] = v, winners.weight[slot] = weight;
}
