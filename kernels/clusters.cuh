// As `ClusterGraph` in gpucore/backends/interface.py.
struct ClusterGraph {
    const Index* offsets;
    const Index* indptr;
    int* neighbours;
    double* lengths;
};

// The run that holds `place`, of `count` runs that start at `starts`.
__device__ __forceinline__ Index run_of(const Index* starts, Index count, Index place) {
    return bisect(0, count, [&](Index run) { return starts[run + 1] <= place; });
}

// Doubles >= 0 order as their bits do, so integer atomics can compare them.
__device__ __forceinline__ unsigned long long ordered_bits(double value) {
    return __double_as_longlong(value);
}
