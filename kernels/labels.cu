// Contract the groups that every method merges alike. Edges are hooked a chunk at a time, from the
// strongest down, and a set that is still under `size` nodes after a chunk becomes one group.
#include "common.cuh"
#include "unionfind.cuh"

struct Contraction {
    int* parent;
    int* members;  // of a root's set; exact while under `size`, and at least `size` from then on
    int* leader;   // a lower node of the same group, or the node itself if it is the lowest
    int* weight;   // the number of nodes in the group of such a lowest node
    int* ended;    // for each edge of the chunk: the root that it ended, or -1
    int* top;      // and the root of its set once the chunk is hooked
    int size;
};

// A thread per edge. One launch connects every component, whatever its diameter.
extern "C" __global__ void hook_components(Edges edges, double lowest, int* parent) {
    Index edge = thread_index();
    if (edge < edges.size && edges.weight[edge] >= lowest)
        unite(parent, edges.u[edge], edges.v[edge]);
}

// A thread per node.
extern "C" __global__ void start_groups(Contraction sets, int n_nodes) {
    Index node = thread_index();
    if (node >= n_nodes) return;
    sets.parent[node] = sets.leader[node] = int(node);
    sets.members[node] = sets.weight[node] = 1;
}

// A thread per place in a chunk. It records what became of its edge in the last chunk, which had
// `n_before` edges, and hooks its edge of this one. Hooking touches only `parent`, so the two do
// not meet, and threads that write the same place in `weight` write the same value.
extern "C" __global__ void hook_chunk(Contraction sets, int n_before, Edges chunk) {
    Index place = thread_index();
    if (place < n_before && sets.ended[place] >= 0) {
        int top = sets.top[place], members = sets.members[top];
        if (members < sets.size) sets.leader[sets.ended[place]] = top, sets.weight[top] = members;
    }
    if (place < chunk.size) sets.ended[place] = unite(sets.parent, chunk.u[place], chunk.v[place]);
}

// A thread per edge of the chunk. No root ends in this launch, and only roots' counts change.
// Counting stops at `size`, which spares large sets the contention; an out-of-date read counts on.
extern "C" __global__ void count_chunk(Contraction sets, int n_edges) {
    Index place = thread_index();
    if (place >= n_edges || sets.ended[place] < 0) return;
    int ended = sets.ended[place], top = sets.top[place] = find(sets.parent, ended);
    const volatile int* counted = sets.members;
    if (counted[top] < sets.size) atomicAdd(&sets.members[top], counted[ended]);
}

// A thread per node. It finds its group's lowest node, in at most one step for each chunk.
extern "C" __global__ void name_groups(const int* leader, int n_nodes, int* group) {
    Index node = thread_index();
    if (node >= n_nodes) return;
    int lowest = int(node);
    while (leader[lowest] != lowest) lowest = leader[lowest];
    group[node] = lowest;
}

// A thread per edge, whose ends it replaces by their groups. Every write to `is_met` is `true`.
extern "C" __global__ void join_groups(Edges edges, const int* group, bool* is_kept, bool* is_met) {
    Index edge = thread_index();
    if (edge >= edges.size) return;
    int a = group[edges.u[edge]], b = group[edges.v[edge]];
    edges.u[edge] = min(a, b), edges.v[edge] = max(a, b);
    is_kept[edge] = a != b;
    if (a != b) is_met[a] = is_met[b] = true;
}

// A thread per edge. It replaces each end by its place in the ascending list `kept`.
extern "C" __global__ void renumber_edges(Edges edges, const Index* kept, int n_kept) {
    Index edge = thread_index();
    if (edge >= edges.size) return;
    int a = edges.u[edge], b = edges.v[edge];
    edges.u[edge] = int(bisect(0, n_kept, [&](Index k) { return kept[k] < a; }));
    edges.v[edge] = int(bisect(0, n_kept, [&](Index k) { return kept[k] < b; }));
}

// A thread per node, whose group it replaces by the label that the host found for it.
extern "C" __global__ void scatter_labels(const Index* kept, const int* found, int n_kept,
                                          const bool* is_met, int n_nodes, int* labels) {
    Index node = thread_index();
    if (node >= n_nodes) return;
    int group = labels[node];
    Index place = bisect(0, n_kept, [&](Index k) { return kept[k] < group; });
    labels[node] = is_met[group] ? found[place] : -1;
}
