// The distances of all pairs inside some clusters, in float32, by squaring their matrices of
// lengths in the (min, +) algebra. No launch reads a matrix that it writes.
#include "common.cuh"
#include "clusters.cuh"

// Square k has a row for each of the nodes from `firsts[k]` on.
struct Squares {
    const Index* firsts;
    const Index* rows;     // where each square's rows start, when all are counted through
    const Index* corners;  // where its entries start
    int n_squares;
};

// A thread per row, which is full of infinity.
extern "C" __global__ void spread_edges(ClusterGraph graph, Squares squares, float* entries) {
    Index row = thread_index();
    if (row >= squares.rows[squares.n_squares]) return;
    Index k = run_of(squares.rows, squares.n_squares, row), i = row - squares.rows[k];
    Index size = squares.rows[k + 1] - squares.rows[k], first = squares.firsts[k];
    float* own = entries + squares.corners[k] + i * size;
    own[i] = 0;
    for (Index edge = graph.indptr[first + i]; edge < graph.indptr[first + i + 1]; ++edge)
        own[graph.neighbours[edge] - first] = float(graph.lengths[edge]);
}

// A thread per entry, for `n_entries` from `first` on. One on or above the diagonal also writes
// its mirror. Every write to `has_changed` is `true`.
extern "C" __global__ void square_entries(Squares squares, const float* entries, Index first,
                                          Index n_entries, float* squared, bool* has_changed) {
    if (thread_index() >= n_entries) return;
    Index place = first + thread_index(), k = run_of(squares.corners, squares.n_squares, place);
    Index size = squares.rows[k + 1] - squares.rows[k], corner = squares.corners[k];
    Index i = (place - corner) / size, j = (place - corner) % size;
    if (j < i) return;
    const float *row = entries + corner + i * size, *column = entries + corner + j;
    float least = row[j];
    for (Index via = 0; via < size; ++via) least = min(least, row[via] + column[via * size]);
    squared[place] = squared[corner + j * size + i] = least;
    if (least < row[j]) *has_changed = true;
}

// A thread per row, which it reads as the equal column. A path has fewer edges than its square has
// rows, and each rounds once, which `slack` times that number covers.
extern "C" __global__ void raise_bounds(Squares squares, const float* entries, double slack,
                                        double* lower) {
    Index row = thread_index();
    if (row >= squares.rows[squares.n_squares]) return;
    Index k = run_of(squares.rows, squares.n_squares, row), i = row - squares.rows[k];
    Index size = squares.rows[k + 1] - squares.rows[k], node = squares.firsts[k] + i;
    double total = 0;
    for (Index j = 0; j < size; ++j) total += entries[squares.corners[k] + j * size + i];
    lower[node] = max(lower[node], total * (1 - size * slack));
}
