// Kernels with faults that can be switched on, for testing the emulator itself.

extern "C" __global__ void reverse(int* values, bool has_barrier) {
    __shared__ int held[64];
    int* own = values + blockIdx.x * blockDim.x + threadIdx.x;
    held[threadIdx.x] = *own;
    if (has_barrier) __syncthreads();
    *own = held[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void count(int* total, bool retries) {
    int seen;
    do seen = *total;
    while (atomicCAS(total, seen, seen + 1) != seen && retries);
}

extern "C" __global__ void record(int* order, int* cursor) {
    order[atomicAdd(cursor, 1)] = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
}

extern "C" __global__ void diverge(int fault) {
    float c[4] = {};
    unsigned a[4] = {}, b[2] = {};
    if (fault == 0 && threadIdx.x == 5) return;
    mma(c, a, b);
    if (fault == 1 && threadIdx.x == 5) return;
    if (fault == 2 && threadIdx.x % 2) __syncthreads();
    else __syncthreads();
}

extern "C" __global__ void multiply_once(const unsigned* a, const unsigned* b, float* c) {
    unsigned lane = threadIdx.x;
    mma(reinterpret_cast<float(*)[4]>(c)[lane], reinterpret_cast<const unsigned(*)[4]>(a)[lane],
        reinterpret_cast<const unsigned(*)[2]>(b)[lane]);
}
