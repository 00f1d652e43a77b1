// Shortest paths from one source in each cluster, by relaxing a frontier until it is empty.
//
// Rounded addition is monotonic, so the distances that no edge can lower are the least rounded
// sums over all paths, whatever the order of relaxation: the bits that Dijkstra's algorithm gives.
//
// A node far beyond the frontier's nearest is carried forward unrelaxed, since its distance will
// probably fall, and all that it reached would have to be reached again (Davidson and others, 2014).
#include "common.cuh"
#include "clusters.cuh"

constexpr int SAMPLES = 31;    // edges whose median stands for a cluster's
constexpr double NEAR = 30.0;  // in median edge lengths
constexpr unsigned NOWHERE = 0xffffffffu;

struct Frontier {
    unsigned long long* distance;  // as `ordered_bits`
    int* due;                      // the last step for which each node was queued
    int* queues;                   // two of n_nodes, in which each cluster has its own stretch
    int* resume_at;                // set to `stop_step` if any cluster has work left
    Index* visits;                 // for each cluster: nodes relaxed or carried by its last search
    Index n_nodes;
};

// The upper word of a distance, rounded up. Shared memory has fast atomics for 32 bits alone.
__device__ __forceinline__ unsigned coarse(unsigned long long bits) {
    return unsigned(bits >> 32) + 1;
}

// The first SAMPLES threads each rank one of some evenly spaced edges; the middle one is written.
__device__ __forceinline__ void find_median(const double* lengths, Index count, double* median) {
    int own = threadIdx.x, rank = 0;
    if (own >= SAMPLES) return;
    auto sample = [&](int k) { return count ? lengths[k * count / SAMPLES] : 0.0; };
    double length = sample(own);
    for (int k = 0; k < SAMPLES; ++k) rank += sample(k) < length || (sample(k) == length && k < own);
    if (rank == SAMPLES / 2) *median = length;
}

// A block of at least 32 threads per cluster, so barriers order the steps and no block reads what
// another writes. It runs from `first_step` to at most `stop_step`, with 2^team_bits threads to a
// node's edges. A node whose distance falls while it is read is queued again, so the race loses
// nothing, even if its team then disagrees on whether it is near.
extern "C" __global__ void __launch_bounds__(1024, 1)
search_clusters(ClusterGraph graph, const int* sources, Frontier frontier, int first_step,
                int stop_step, int team_bits) {
    // Step s reads entry s % 3, fills the next and clears the third, so one barrier is enough.
    __shared__ int counts[3];
    __shared__ unsigned nearest[3];
    __shared__ double median;
    int source = sources[blockIdx.x];
    if (source < 0) return;
    int first = int(graph.offsets[blockIdx.x]), stop = int(graph.offsets[blockIdx.x + 1]);
    volatile int* queues = frontier.queues + first;
    volatile int* due = frontier.due;
    volatile unsigned long long* distance = frontier.distance;

    if (threadIdx.x < 3) counts[threadIdx.x] = 0, nearest[threadIdx.x] = NOWHERE;
    find_median(graph.lengths + graph.indptr[first], graph.indptr[stop] - graph.indptr[first],
                &median);
    __syncthreads();
    for (int node = first + threadIdx.x; node < stop; node += blockDim.x) {
        if (first_step == 0) {
            distance[node] = node == source ? 0 : ordered_bits(infinity());
            due[node] = node == source ? 0 : -1;
        }
        if (due[node] == first_step) {
            queues[first_step % 2 * frontier.n_nodes + atomicAdd(&counts[first_step % 3], 1)] = node;
            atomicMin(&nearest[first_step % 3], coarse(distance[node]));
        }
    }
    __syncthreads();

    int team = 1 << team_bits, member = threadIdx.x & (team - 1), step = first_step;
    Index visits = 0;
    for (; step < stop_step && counts[step % 3]; ++step) {
        int count = counts[step % 3];
        double limit = __longlong_as_double(Index(nearest[step % 3]) << 32) + NEAR * median;
        if (threadIdx.x == 0) counts[(step + 2) % 3] = 0, nearest[(step + 2) % 3] = NOWHERE;
        volatile int* now = queues + step % 2 * frontier.n_nodes;
        volatile int* next = queues + (step + 1) % 2 * frontier.n_nodes;
        unsigned least = NOWHERE;
        auto queue = [&](int node, unsigned long long bits) {
            least = min(least, coarse(bits));
            if (atomicMax(&frontier.due[node], step + 1) <= step)
                next[atomicAdd(&counts[(step + 1) % 3], 1)] = node;
        };
        for (int slot = threadIdx.x >> team_bits; slot < count; slot += blockDim.x >> team_bits) {
            int node = now[slot];
            double reached = __longlong_as_double(distance[node]);
            if (reached > limit) {
                if (member == 0) queue(node, ordered_bits(reached));
                continue;
            }
            Index end = graph.indptr[node + 1];
            for (Index edge = graph.indptr[node] + member; edge < end; edge += team) {
                int other = graph.neighbours[edge];
                unsigned long long bits = ordered_bits(reached + graph.lengths[edge]);
                if (bits < distance[other] && bits < atomicMin(&frontier.distance[other], bits))
                    queue(other, bits);
            }
        }
        if (least != NOWHERE) atomicMin(&nearest[(step + 1) % 3], least);
        visits += count;
        __syncthreads();
    }
    if (threadIdx.x != 0) return;
    frontier.visits[blockIdx.x] = visits + (first_step ? frontier.visits[blockIdx.x] : 0);
    if (counts[step % 3]) *frontier.resume_at = stop_step;
}
