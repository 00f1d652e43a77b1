// Shortest paths from one source in each cluster, by relaxing a frontier until it is empty.
//
// Rounded addition is monotonic, so the distances that no edge can lower are the least rounded
// sums over all paths, whatever the order of relaxation: the bits that Dijkstra's algorithm gives.
#include "common.cuh"

struct ClusterGraph {
    const Index* offsets;
    const Index* indptr;
    const int* neighbours;
    const double* lengths;
};

struct Frontier {
    unsigned long long* distance;  // the bits of doubles >= 0, which order as the doubles do
    int* due;                      // the last step for which each node was queued
    int* queues;                   // two of n_nodes, in which each cluster has its own stretch
    int* resume_at;                // set to `stop_step` if any cluster has work left
    Index n_nodes;
};

// A block per cluster, so barriers order the steps and no block reads what another writes. It
// runs from `first_step` to at most `stop_step`, with 2^team_bits threads to a node's edges.
// A node whose distance falls while it is read is queued again, so the race loses nothing.
extern "C" __global__ void __launch_bounds__(1024, 1)
search_clusters(ClusterGraph graph, const int* sources, Frontier frontier, int first_step,
                int stop_step, int team_bits) {
    // Step s reads counts[s % 3], fills the next and clears the third, so one barrier is enough.
    __shared__ int counts[3];
    int source = sources[blockIdx.x];
    if (source < 0) return;
    Index first = graph.offsets[blockIdx.x], stop = graph.offsets[blockIdx.x + 1];
    volatile int* queues = frontier.queues + first;
    volatile int* due = frontier.due;
    volatile unsigned long long* distance = frontier.distance;

    if (threadIdx.x < 3) counts[threadIdx.x] = 0;
    __syncthreads();
    for (Index node = first + threadIdx.x; node < stop; node += blockDim.x) {
        if (first_step == 0) {
            distance[node] = node == source ? 0 : __double_as_longlong(infinity());
            due[node] = node == source ? 0 : -1;
        }
        if (due[node] == first_step) {
            int slot = atomicAdd(&counts[first_step % 3], 1);
            queues[first_step % 2 * frontier.n_nodes + slot] = int(node);
        }
    }
    __syncthreads();

    int team = 1 << team_bits;
    for (int step = first_step; step < stop_step; ++step) {
        int count = counts[step % 3];
        if (count == 0) return;
        if (threadIdx.x == 0) counts[(step + 2) % 3] = 0;
        volatile int* now = queues + step % 2 * frontier.n_nodes;
        volatile int* next = queues + (step + 1) % 2 * frontier.n_nodes;
        for (int slot = threadIdx.x >> team_bits; slot < count; slot += blockDim.x >> team_bits) {
            int node = now[slot];
            double reached = __longlong_as_double(distance[node]);
            Index end = graph.indptr[node + 1];
            for (Index edge = graph.indptr[node] + (threadIdx.x & (team - 1)); edge < end;
                 edge += team) {
                int other = graph.neighbours[edge];
                unsigned long long bits = __double_as_longlong(reached + graph.lengths[edge]);
                if (bits < distance[other] && bits < atomicMin(&frontier.distance[other], bits) &&
                    atomicMax(&frontier.due[other], step + 1) <= step)
                    next[atomicAdd(&counts[(step + 1) % 3], 1)] = other;
            }
        }
        __syncthreads();
    }
    if (threadIdx.x == 0) *frontier.resume_at = stop_step;
}
