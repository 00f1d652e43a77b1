// Lower bounds on each member's total distance, as gpucore/backends/cpu/bounds.py computes them.
// Only the totals must match it to the bit: a bound decides where to search, never who wins.
//
// A kernel with a block per cluster touches only that cluster's entries, and barriers order its
// phases. A block has a power of two of threads, from 32 to 1,024.
#include "common.cuh"
#include "clusters.cuh"

constexpr int REGIONS = 32, LANES = 8, MAX_THREADS = 1024, MAX_HOPS = 1 << 13;
constexpr unsigned long long NO_SOURCE = ~0ull;

struct Bounds {
    double* lower;   // of each node's total; infinite once it has been searched
    double* totals;  // infinite until it has been searched
    int* sources;    // of each cluster's next search, or -1 once it is settled
    int* centres;
    double tie;
    double safe;
    double safe_float32;
};

struct Regions {
    int* region;
    float* parts;  // regions x nodes
    Index n_nodes;
};

// The least key names a node whose bound is within a millionth of the lowest.
__device__ __forceinline__ unsigned long long source_key(double bound, int node) {
    return ordered_bits(max(bound, 0.0)) >> 32 << 32 | unsigned(node);
}

// Adds up the entries that are a multiple of `count` apart, into the first `count` of them.
__device__ __forceinline__ void fold(double* sums, int count) {
    __syncthreads();
    for (int half = blockDim.x / 2; half >= count; half /= 2) {
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
        __syncthreads();
    }
}

// A block per cluster. `shortest` is scratch space.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
start_bounds(ClusterGraph graph, Bounds bounds, double* shortest) {
    __shared__ double sums[MAX_THREADS];
    __shared__ unsigned long long lowest;
    __shared__ int rivals;
    int first = int(graph.offsets[blockIdx.x]), stop = int(graph.offsets[blockIdx.x + 1]);
    if (threadIdx.x == 0) lowest = NO_SOURCE, rivals = 0;
    double sum = 0;
    for (int node = first + threadIdx.x; node < stop; node += blockDim.x) {
        double least = infinity();
        for (Index edge = graph.indptr[node]; edge < graph.indptr[node + 1]; ++edge)
            least = min(least, graph.lengths[edge]);
        sum += shortest[node] = least;
    }
    sums[threadIdx.x] = sum;
    fold(sums, 1);

    unsigned long long key = NO_SOURCE;
    for (int node = first + threadIdx.x; node < stop; node += blockDim.x) {
        double own = shortest[node], total = (stop - first - 2) * own + sums[0];
        for (Index edge = graph.indptr[node]; edge < graph.indptr[node + 1]; ++edge)
            total -= max(own + shortest[graph.neighbours[edge]] - graph.lengths[edge], 0.0);
        bounds.lower[node] = total * bounds.safe, bounds.totals[node] = infinity();
        key = min(key, source_key(total, node));
    }
    atomicMin(&lowest, key);
    __syncthreads();

    int source = int(unsigned(lowest));
    Index begin = graph.indptr[source], end = graph.indptr[source + 1];
    sum = end - begin == stop - first - 1 ? 0.0 : infinity();
    for (Index edge = begin + threadIdx.x; edge < end; edge += blockDim.x) sum += graph.lengths[edge];
    sums[threadIdx.x] = sum;
    fold(sums, 1);
    bool has_rival = false;
    for (int node = first + threadIdx.x; node < stop; node += blockDim.x)
        has_rival |= node != source && bounds.lower[node] <= sums[0] * bounds.tie;
    if (has_rival) atomicMax(&rivals, 1);
    __syncthreads();
    if (threadIdx.x != 0) return;
    bounds.sources[blockIdx.x] = rivals ? source : -1, bounds.centres[blockIdx.x] = source;
}

// A block per cluster. It gives each node to the nearest, in hops, of some evenly numbered seeds.
// Any partition gives true bounds, so races for a node are harmless, and so is giving up early.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
grow_regions(ClusterGraph graph, const int* sources, int* region, int* queues) {
    __shared__ int queued;
    if (sources[blockIdx.x] < 0) return;
    int first = int(graph.offsets[blockIdx.x]), size = int(graph.offsets[blockIdx.x + 1]) - first;
    int *queue = queues + first, head = 0, tail = min(size, REGIONS);
    for (int k = threadIdx.x; k < size; k += blockDim.x) region[first + k] = REGIONS;
    if (threadIdx.x == 0) queued = tail;
    __syncthreads();
    if (threadIdx.x < tail) {
        int seed = queue[threadIdx.x] = first + int((2 * threadIdx.x + 1) * Index(size) / (2 * tail));
        region[seed] = threadIdx.x;
    }
    __syncthreads();
    const volatile int* taken = region;
    for (int hops = 0; tail < size && hops < MAX_HOPS; ++hops) {
        for (int slot = head + threadIdx.x; slot < tail; slot += blockDim.x) {
            int node = queue[slot], own = taken[node];
            for (Index edge = graph.indptr[node]; edge < graph.indptr[node + 1]; ++edge) {
                int other = graph.neighbours[edge];
                if (taken[other] == REGIONS && atomicCAS(&region[other], REGIONS, own) == REGIONS)
                    queue[atomicAdd(&queued, 1)] = other;
            }
        }
        __syncthreads();
        head = tail, tail = queued;
        __syncthreads();
    }
    for (int k = threadIdx.x; k < size; k += blockDim.x)
        if (taken[first + k] == REGIONS) region[first + k] = 0;
}

// A block per cluster. It takes in the search from its source, and chooses the next.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
tighten_bounds(const Index* offsets, const double* distance, Regions regions, Bounds bounds) {
    __shared__ double sums[MAX_THREADS], sizes[MAX_THREADS], lanes[LANES];
    __shared__ unsigned long long best, lowest;
    __shared__ int centre;
    int source = bounds.sources[blockIdx.x];
    if (source < 0) return;
    int first = int(offsets[blockIdx.x]), stop = int(offsets[blockIdx.x + 1]);

    // Lane k of every warp gathers region k, over the warp's share of the nodes.
    double sum = 0;
    int count = 0;
    for (int node = first + threadIdx.x / REGIONS; node < stop; node += blockDim.x / REGIONS)
        if (regions.region[node] == threadIdx.x % REGIONS) sum += distance[node], ++count;
    sums[threadIdx.x] = sum, sizes[threadIdx.x] = count;
    if (threadIdx.x < LANES) {  // the defined sum: term i goes to partial sum i mod 8
        sum = 0;
        for (int node = first + threadIdx.x; node < stop; node += LANES) sum += distance[node];
        lanes[threadIdx.x] = sum;
    }
    fold(sums, REGIONS), fold(sizes, REGIONS);
    if (threadIdx.x == 0) {
        bounds.totals[source] = ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) +
                                ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]));
        bounds.lower[source] = infinity();
        best = lowest = NO_SOURCE, centre = stop;
    }
    __syncthreads();

    for (int node = first + threadIdx.x; node < stop; node += blockDim.x)
        if (bounds.totals[node] < infinity()) atomicMin(&best, ordered_bits(bounds.totals[node]));
    __syncthreads();
    double limit = __longlong_as_double(best) * bounds.tie;
    for (int node = first + threadIdx.x; node < stop; node += blockDim.x)
        if (bounds.totals[node] <= limit) atomicMin(&centre, node);
    __syncthreads();

    double rounding = (stop - first) * 0x1p-51, to_beat = bounds.totals[centre];
    unsigned long long key = NO_SOURCE;
    for (int node = first + threadIdx.x; node < stop; node += blockDim.x) {
        if (bounds.lower[node] > limit) continue;
        double reached = distance[node], bound = 0;
#pragma unroll 4
        for (int k = 0; k < REGIONS; ++k) {
            double there = sizes[k] * reached;
            float* part = &regions.parts[k * regions.n_nodes + node];
            *part = max(*part, float(fabs(there - sums[k]) - rounding * (there + sums[k])));
            bound += *part;
        }
        bound = bounds.lower[node] = max(bounds.lower[node], bound * bounds.safe_float32);
        if (node < centre ? bound <= limit : bound * bounds.tie < to_beat)
            key = min(key, source_key(bound, node));
    }
    if (key != NO_SOURCE) atomicMin(&lowest, key);
    __syncthreads();
    if (threadIdx.x != 0) return;
    bounds.sources[blockIdx.x] = lowest == NO_SOURCE ? -1 : int(unsigned(lowest));
    bounds.centres[blockIdx.x] = centre;
}
