// Kernels with faults that can be switched on, for testing the simulated device itself.

extern "C" __global__ void reverse(int* values, bool has_barrier) {
    __shared__ int held[64];
    int* own = values + blockIdx.x * blockDim.x + threadIdx.x;
    held[threadIdx.x] = *own;
    if (has_barrier) __syncthreads();
    *own = held[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void count(volatile int* total, bool retries) {
    int seen;
    do seen = *total;
    while (atomicCAS((int*)total, seen, seen + 1) != seen && retries);
}

extern "C" __global__ void record(int* order, int* cursor) {
    order[atomicAdd(cursor, 1)] = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
}

extern "C" __global__ void write_pair(int* values, int first) { *(long long*)(values + first) = 1; }

extern "C" __global__ void shuffle_beside_a_barrier(int* values) {
    if (threadIdx.x % 2) values[threadIdx.x] = __shfl_sync(~0u, threadIdx.x, 1);
    else __syncthreads();
}

extern "C" __global__ void multiply_once(const unsigned* a, const unsigned* b, float* c, int lanes) {
    unsigned lane = threadIdx.x;
    if (lane >= lanes) return;
    mma(reinterpret_cast<float(*)[4]>(c)[lane], reinterpret_cast<const unsigned(*)[4]>(a)[lane],
        reinterpret_cast<const unsigned(*)[2]>(b)[lane]);
}
