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

// A thread per node. It starts a round: `root` names each tree, and no tree has an offer. Roots
// go to an array of their own, since another thread's path halving could overwrite a parent.
extern "C" __global__ void name_trees(int* parent, int n_nodes, int* root, int* best) {
    Index node = thread_index();
    if (node >= n_nodes) return;
    root[node] = find(parent, int(node));
    best[node] = NO_OFFER;
}

// A thread per edge, which it offers to the trees at both ends. `best` only falls, so an
// out-of-date read costs one needless atomic.
extern "C" __global__ void offer_edges(Edges edges, const int* root, int* best) {
    if (thread_index() >= edges.size) return;
    int edge = int(thread_index());
    int a = root[edges.u[edge]], b = root[edges.v[edge]];
    if (a == b) return;
    const volatile int* offered = best;
    if (edge < offered[a]) atomicMin(&best[a], edge);
    if (edge < offered[b]) atomicMin(&best[b], edge);
}

// A thread per node; a tree's root takes its best offer. Threads that write the same place in
// `chosen` or `last_round` write the same value.
extern "C" __global__ void join_trees(Edges edges, const int* best, int n_nodes, int round,
                                      int* parent, bool* chosen, int* last_round) {
    Index node = thread_index();
    if (node >= n_nodes || best[node] == NO_OFFER) return;
    int edge = best[node];
    chosen[edge] = true;
    *last_round = round;
    unite(parent, edges.u[edge], edges.v[edge]);
}
