// The edges inside clusters, from a sparse graph or from the clusters' square blocks of weights.
#include "common.cuh"
#include "clusters.cuh"

// As `_length` in gpucore/backends/cpu/subgraphs.py.
__device__ __forceinline__ double edge_length(double weight, double scale) {
    return min(max(scale / weight, 1e-30), 1e30);
}

// `lowest` only falls, so an out-of-date read costs one needless atomic.
__device__ __forceinline__ void lower_to(unsigned long long* lowest, double weight) {
    unsigned long long bits = ordered_bits(fabs(weight));
    if (bits < *(volatile unsigned long long*)lowest) atomicMin(lowest, bits);
}

// A thread per edge. Every write to `is_linked` is `true`.
extern "C" __global__ void survey_edges(Edges edges, const int* labels, double level,
                                        bool* is_linked, unsigned long long* lowest) {
    Index edge = thread_index();
    if (edge >= edges.size) return;
    int a = edges.u[edge], b = edges.v[edge];
    if (edges.weight[edge] >= level) is_linked[a] = is_linked[b] = true;
    if (labels[a] >= 0 && labels[a] == labels[b]) lower_to(&lowest[labels[a]], edges.weight[edge]);
}

struct Places {
    const int* position;  // of each node among the members, or -1
    const Index* offsets;
    int n_clusters;
};

// The cluster that holds the positions a < b or b < a, or -1 if there is none.
__device__ __forceinline__ Index shared_cluster(const Places& places, int a, int b) {
    if (a < 0 || b < 0) return -1;
    Index cluster = run_of(places.offsets, places.n_clusters, min(a, b));
    return max(a, b) < places.offsets[cluster + 1] ? cluster : -1;
}

// A thread per edge. Row i's count goes to `degrees[i + 1]`.
extern "C" __global__ void count_edges(Edges edges, Places places, int* degrees) {
    Index edge = thread_index();
    if (edge >= edges.size) return;
    int a = places.position[edges.u[edge]], b = places.position[edges.v[edge]];
    if (shared_cluster(places, a, b) < 0) return;
    atomicAdd(&degrees[a + 1], 1), atomicAdd(&degrees[b + 1], 1);
}

// A thread per edge. It counts `degrees` down to 0. The order within a row is left to chance, and
// no distance depends on it.
extern "C" __global__ void fill_edges(Edges edges, Places places, const double* scales,
                                      int* degrees, ClusterGraph graph) {
    Index edge = thread_index();
    if (edge >= edges.size) return;
    int a = places.position[edges.u[edge]], b = places.position[edges.v[edge]];
    Index cluster = shared_cluster(places, a, b);
    if (cluster < 0) return;
    Index from_a = graph.indptr[a] + atomicAdd(&degrees[a + 1], -1) - 1;
    Index from_b = graph.indptr[b] + atomicAdd(&degrees[b + 1], -1) - 1;
    graph.neighbours[from_a] = b, graph.neighbours[from_b] = a;
    graph.lengths[from_a] = graph.lengths[from_b] = edge_length(edges.weight[edge], scales[cluster]);
}

struct Blocks {
    const double* weights;
    const Index* offsets;
    const Index* corners;
    int n_clusters;
    int n_nodes;
};

// Calls `take(cluster, other, weight)` along the row of this thread's node. Blocks are symmetric,
// so it reads the column, where neighbouring threads read neighbouring entries.
template <class Take>
__device__ __forceinline__ void along_row(const Blocks& blocks, Take take) {
    Index node = thread_index(), cluster = run_of(blocks.offsets, blocks.n_clusters, node);
    Index first = blocks.offsets[cluster], size = blocks.offsets[cluster + 1] - first;
    const double* column = blocks.weights + blocks.corners[cluster] + (node - first);
    for (Index k = 0; k < size; ++k) take(cluster, int(first + k), column[k * size]);
}

// A thread per node. `min` skips NaN.
extern "C" __global__ void find_lowest(Blocks blocks, unsigned long long* lowest) {
    if (thread_index() >= blocks.n_nodes) return;
    double least = infinity();
    along_row(blocks, [&](Index, int, double weight) { least = min(least, weight); });
    lower_to(&lowest[run_of(blocks.offsets, blocks.n_clusters, thread_index())], least);
}

// A thread per node. Row i's count goes to `degrees[i + 1]`.
extern "C" __global__ void count_entries(Blocks blocks, int* degrees) {
    if (thread_index() >= blocks.n_nodes) return;
    int degree = 0;
    along_row(blocks, [&](Index, int, double weight) { degree += weight > 0; });
    degrees[thread_index() + 1] = degree;
}

// A thread per node.
extern "C" __global__ void fill_entries(Blocks blocks, const double* scales, ClusterGraph graph) {
    if (thread_index() >= blocks.n_nodes) return;
    Index slot = graph.indptr[thread_index()];
    along_row(blocks, [&](Index cluster, int other, double weight) {
        if (!(weight > 0)) return;
        graph.neighbours[slot] = other;
        graph.lengths[slot++] = edge_length(weight, scales[cluster]);
    });
}
