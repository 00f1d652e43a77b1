// Disjoint sets that many threads change at once, without locks. A root is its own parent, and
// any other node's parent is a lower node of its set. Only a compare-and-swap ends a root, so an
// out-of-date parent is still in the right set, and no cycle can form.

// Returns a node that was the root at some time during the call, halving the path to it.
__device__ __forceinline__ int find(volatile int* parent, int node) {
    for (int above = parent[node]; above != node; above = parent[node]) {
        int top = parent[above];
        if (top == above) return above;
        parent[node] = top;
        node = top;
    }
    return node;
}

// Returns the root that this call ended, which no other call returns; or -1 if the sets were one.
__device__ __forceinline__ int unite(int* parent, int a, int b) {
    a = find(parent, a), b = find(parent, b);
    while (a != b) {
        int high = max(a, b), low = min(a, b);
        int seen = atomicCAS(&parent[high], high, low);
        if (seen == high) return high;
        a = find(parent, seen), b = find(parent, low);
    }
    return -1;
}
