// The total order of edges, and Borůvka's algorithm on edges in that order. An edge's index is its
// rank, so no two edges tie and the forest is the one that Kruskal's algorithm finds.
#include "common.cuh"
#include "unionfind.cuh"

constexpr int NO_OFFER = 0x7fffffff;

// A thread per edge. Ascending keys put the lower ends first.
extern "C" __global__ void key_by_ends(Edges edges, Index* keys) {
    Index edge = thread_index();
    if (edge < edges.size) keys[edge] = Index(edges.u[edge]) << 32 | edges.v[edge];
}

// A thread per edge. Ascending keys put the heavier first: positive doubles order as their bits.
extern "C" __global__ void key_by_weight(Edges edges, Index* keys) {
    Index edge = thread_index();
    if (edge < edges.size) keys[edge] = -__double_as_longlong(fabs(edges.weight[edge]));
}

// A thread per edge taken.
extern "C" __global__ void take_edges(Edges edges, const Index* index, Edges taken) {
    Index place = thread_index();
    if (place >= taken.size) return;
    Index edge = index[place];
    taken.u[place] = edges.u[edge];
    taken.v[place] = edges.v[edge];
    taken.weight[place] = edges.weight[edge];
}

// A thread per place in `order`, a stable sort of `keys`. It marks the first edge with each key.
extern "C" __global__ void mark_firsts(const Index* keys, const Index* order, Index n_edges,
                                       bool* is_first) {
    Index place = thread_index();
    if (place < n_edges)
        is_first[order[place]] = place == 0 || keys[order[place]] != keys[order[place - 1]];
}

// A thread per edge, which it offers to the trees at both ends. No root ends in this launch. `best`
// only falls, so an out-of-date read costs one needless atomic.
extern "C" __global__ void offer_edges(Edges edges, int round, const int* last_round, int* parent,
                                       int* best) {
    if (thread_index() >= edges.size || *last_round < round - 1) return;
    int edge = int(thread_index());
    int a = find(parent, edges.u[edge]), b = find(parent, edges.v[edge]);
    if (a == b) return;
    const volatile int* offered = best;
    if (edge < offered[a]) atomicMin(&best[a], edge);
    if (edge < offered[b]) atomicMin(&best[b], edge);
}

// A thread per node; a tree's root takes its best offer, and clears it for the next round. Threads
// that write the same place in `chosen` or `last_round` write the same value.
extern "C" __global__ void join_trees(Edges edges, int* best, int n_nodes, int round, int* parent,
                                      bool* chosen, int* last_round) {
    Index node = thread_index();
    if (node >= n_nodes || best[node] == NO_OFFER) return;
    int edge = best[node];
    best[node] = NO_OFFER;
    chosen[edge] = true;
    *last_round = round;
    unite(parent, edges.u[edge], edges.v[edge]);
}
