// Cut a sparse graph down to the components that can hold a cluster, and spread the labels that
// the host finds there. An edge is strong if it weighs at least `lowest`.
#include "common.cuh"
#include "unionfind.cuh"

// A thread per edge. One launch connects every component, whatever its diameter.
extern "C" __global__ void hook_components(Edges edges, double lowest, int* parent) {
    Index edge = thread_index();
    if (edge < edges.size && edges.weight[edge] >= lowest)
        unite(parent, edges.u[edge], edges.v[edge]);
}

// A thread per node. Counting stops once a component is known to reach `size`, which spares large
// ones the contention; an out-of-date read only counts on.
extern "C" __global__ void count_members(int* parent, int n_nodes, int size, int* root,
                                         int* members) {
    Index node = thread_index();
    if (node >= n_nodes) return;
    int top = root[node] = find(parent, int(node));
    const volatile int* counted = members;
    if (counted[top] < size) atomicAdd(&members[top], 1);
}

// A thread per node.
extern "C" __global__ void mark_nodes(const int* root, const int* members, int n_nodes, int size,
                                      bool* is_kept) {
    Index node = thread_index();
    if (node < n_nodes) is_kept[node] = members[root[node]] >= size;
}

// A thread per edge. Both ends of a strong edge are in one component.
extern "C" __global__ void mark_edges(Edges edges, double lowest, const bool* is_kept_node,
                                      bool* is_kept) {
    Index edge = thread_index();
    if (edge < edges.size)
        is_kept[edge] = edges.weight[edge] >= lowest && is_kept_node[edges.u[edge]];
}

// A thread per kept node. Numbers rise with ids, so ties are still broken alike.
extern "C" __global__ void number_nodes(const Index* kept, int n_kept, int* number) {
    Index place = thread_index();
    if (place < n_kept) number[kept[place]] = int(place);
}

// A thread per edge.
extern "C" __global__ void renumber_edges(Edges edges, const int* number) {
    Index edge = thread_index();
    if (edge >= edges.size) return;
    edges.u[edge] = number[edges.u[edge]];
    edges.v[edge] = number[edges.v[edge]];
}

// A thread per renumbered edge. It deals whole components into `n_segments` shares.
extern "C" __global__ void key_by_segment(Edges edges, const Index* kept, const int* root,
                                          int n_nodes, int n_segments, int* keys) {
    Index edge = thread_index();
    if (edge >= edges.size) return;
    keys[edge] = int(Index(root[kept[edges.u[edge]]]) * n_segments / n_nodes);
}

// A thread per kept node.
extern "C" __global__ void scatter_labels(const Index* kept, const int* found, int n_kept,
                                          int* labels) {
    Index place = thread_index();
    if (place < n_kept) labels[kept[place]] = found[place];
}
