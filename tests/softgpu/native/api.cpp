// The calls of CUDA's public runtime and driver APIs that CuPy makes. All work is done at once.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "threads.h"

// The settings and counters, as `State` in machine.py.
struct State {
    u64 is_on, architecture, capacity;
    u64 used, peak, syncs, bytes_up, bytes_down;
    bool (*build)(const char* ptx, char* path, u64 room);  // writes a module's library's path
};

namespace {

struct Function {
    const Kernel* kernel;
    std::string name;
    u32 most_dynamic_shared;
};

// The values of CUresult, CUfunction_attribute and the limits of a launch.
enum { SUCCESS = 0, INVALID_VALUE = 1, INVALID_PTX = 218, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700 };
enum { MAX_THREADS = 0, SHARED_SIZE = 1, MAX_DYNAMIC_SHARED_SIZE = 8 };
constexpr u32 MOST_BLOCKS_X = 0x7fffffff, MOST_BLOCKS_YZ = 65535, MOST_THREADS_Z = 64;
constexpr u32 USUAL_SHARED_BYTES = 49152;
constexpr int CUDA_VERSION = 13000, MULTIPROCESSORS = 132;
constexpr u64 PAGE = 4096;

State state;
std::recursive_mutex mutex;
using Guard = std::lock_guard<std::recursive_mutex>;
std::map<u64, u64> allocations;  // the size at each offset from DEVICE
std::map<std::string, u64> launches;
u64 last_stream = 16;  // small handles name the default streams

void map_pages(u64 address, u64 size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    mmap((void*)address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
}

bool is_device(const void* pointer) { return u64(pointer) - DEVICE < SPAN; }

// Returns where the bytes really lie, or null if they run outside their allocation.
char* on_host(const void* pointer, u64 size) {
    if (!is_device(pointer)) return (char*)pointer;
    u64 offset = u64(pointer) - DEVICE;
    auto after = allocations.upper_bound(offset);
    if (after == allocations.begin()) return nullptr;
    auto [start, length] = *std::prev(after);
    return offset + size <= start + length ? (char*)(HOST + offset) : nullptr;
}

// An allocation takes whole pages, and one more that stays empty.
u64 room_for(u64 size) { return (size + 2 * PAGE - 1) / PAGE * PAGE; }

// Returns the next free offset. Addresses are reused late, so that a use after free is a fault.
u64 free_offset(u64 size) {
    static u64 cursor = PAGE;
    while (true) {
        if (cursor + room_for(size) > SPAN) cursor = PAGE;
        auto next = allocations.lower_bound(cursor);
        if (next == allocations.end() || next->first >= cursor + room_for(size)) break;
        cursor = next->first + room_for(next->second);
    }
    cursor += room_for(size);
    return cursor - room_for(size);
}

cudaError_t copy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
    Guard guard(mutex);
    if (!size) return cudaSuccess;
    int true_kind = 2 * is_device(from) + is_device(to);
    if (kind != cudaMemcpyDefault && kind != true_kind) return cudaErrorInvalidValue;
    char *target = on_host(to, size), *source = on_host(from, size);
    if (!target || !source) return cudaErrorInvalidValue;
    if (true_kind == cudaMemcpyHostToDevice) state.bytes_up += size;
    if (true_kind == cudaMemcpyDeviceToHost) state.bytes_down += size;
    memmove(target, source, size);
    return cudaSuccess;
}

cudaError_t synchronize() {
    ++state.syncs;
    return cudaSuccess;
}

// Hands a result back through a pointer, as most calls do.
template <class T, class Value>
cudaError_t give(T* result, Value value) {
    *result = (T)value;
    return cudaSuccess;
}

double seconds_now() {
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(now).count();
}

}  // namespace

extern "C" {

// What machine.py calls.

State* soft_start() {
    map_pages(SHADOW, SPAN);
    return &state;
}

void soft_reset(u64 seed) {
    Guard guard(mutex);
    launches.clear();
    seed_threads(seed);
}

// Returns a line for each kernel, with its name and the number of its launches.
const char* soft_launches() {
    Guard guard(mutex);
    static std::string text;
    text.clear();
    for (auto [name, count] : launches) text += name + ' ' + std::to_string(count) + '\n';
    return text.c_str();
}

// Takes the place of every call that this file lacks.
int soft_lacking() { return cudaErrorNotSupported; }

// Errors. CuPy tells some apart by their text.

const char* cudaGetErrorName(cudaError_t error) {
    switch (error) {
        case cudaErrorInvalidValue: return "cudaErrorInvalidValue";
        case cudaErrorMemoryAllocation: return "cudaErrorMemoryAllocation";
        case cudaErrorInsufficientDriver: return "cudaErrorInsufficientDriver";
        case cudaErrorNotSupported: return "cudaErrorNotSupported";
        default: return "cudaError";
    }
}

const char* cudaGetErrorString(cudaError_t error) {
    static char text[32];
    switch (error) {
        case cudaErrorInvalidValue: return "invalid argument";
        case cudaErrorMemoryAllocation: return "out of memory";
        case cudaErrorInsufficientDriver:
            return "CUDA driver version is insufficient for CUDA runtime version";
        case cudaErrorNotSupported: return "the simulated device lacks this call";
        default: snprintf(text, sizeof text, "status %d", error); return text;
    }
}

int cuGetErrorName(int error, const char** name) {
    switch (error) {
        case INVALID_VALUE: return give(name, "CUDA_ERROR_INVALID_VALUE");
        case INVALID_PTX: return give(name, "CUDA_ERROR_INVALID_PTX");
        case NOT_FOUND: return give(name, "CUDA_ERROR_NOT_FOUND");
        case ILLEGAL_ADDRESS: return give(name, "CUDA_ERROR_ILLEGAL_ADDRESS");
        default: return give(name, "CUDA_ERROR_NOT_SUPPORTED");
    }
}

int cuGetErrorString(int error, const char** text) {
    switch (error) {
        case INVALID_VALUE: return give(text, "invalid launch");
        case INVALID_PTX: return give(text, "the translation failed, and stderr says why");
        case ILLEGAL_ADDRESS: return give(text, last_fault);
        default: return give(text, "the simulated device lacks this");
    }
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

// The device. While it is off, the machine seems to have no driver.

cudaError_t cudaGetDeviceCount(int* count) {
    return state.is_on ? give(count, 1) : cudaErrorInsufficientDriver;
}
cudaError_t cudaDriverGetVersion(int* version) {
    return give(version, state.is_on ? CUDA_VERSION : 0);
}
cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, CUDA_VERSION); }
cudaError_t cudaGetDevice(int* device) { return give(device, 0); }
cudaError_t cudaSetDevice(int device) { return device ? cudaErrorInvalidDevice : cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return synchronize(); }
int cuCtxGetCurrent(void** context) { return give(context, &state); }
int cuCtxSetCurrent(void*) { return SUCCESS; }
int cuCtxGetDevice(int* device) { return give(device, 0); }

cudaError_t cudaDeviceGetPCIBusId(char* id, int size, int) {
    snprintf(id, size, "0000:00:00.0");
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int) {
    switch (which) {
        case cudaDevAttrComputeCapabilityMajor: return give(value, state.architecture / 10);
        case cudaDevAttrComputeCapabilityMinor: return give(value, state.architecture % 10);
        case cudaDevAttrMaxThreadsPerBlock: return give(value, 1024);
        case cudaDevAttrWarpSize: return give(value, 32);
        case cudaDevAttrMultiProcessorCount: return give(value, MULTIPROCESSORS);
        case cudaDevAttrMaxSharedMemoryPerBlock: return give(value, USUAL_SHARED_BYTES);
        case cudaDevAttrMaxSharedMemoryPerBlockOptin:
            return give(value, state.architecture < 80 ? 65536 : 101376);
        case cudaDevAttrMaxGridDimX: return give(value, MOST_BLOCKS_X);
        case cudaDevAttrMaxGridDimY:
        case cudaDevAttrMaxGridDimZ: return give(value, MOST_BLOCKS_YZ);
        default: return give(value, 0);
    }
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
    *properties = {};
    strcpy(properties->name, "softgpu (simulated)");
    properties->major = state.architecture / 10;
    properties->minor = state.architecture % 10;
    properties->totalGlobalMem = state.capacity;
    properties->multiProcessorCount = MULTIPROCESSORS;
    properties->warpSize = 32;
    return cudaSuccess;
}

// Memory.

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    *free = state.capacity - state.used;
    return give(total, state.capacity);
}

cudaError_t cudaMalloc(void** pointer, size_t size) {
    Guard guard(mutex);
    if (size > state.capacity - state.used) return cudaErrorMemoryAllocation;
    if (!size) return give(pointer, nullptr);
    u64 offset = free_offset(size);
    map_pages(HOST + offset, size);
    memset((void*)(HOST + offset), RUBBISH, size);
    memset((void*)(SHADOW + offset), true, size);
    allocations[offset] = size;
    state.used += size;
    state.peak = std::max(state.peak, state.used);
    return give(pointer, DEVICE + offset);
}

cudaError_t cudaFree(void* pointer) {
    Guard guard(mutex);
    auto found = allocations.find(u64(pointer) - DEVICE);
    if (found == allocations.end()) return pointer ? cudaErrorInvalidValue : cudaSuccess;
    auto [offset, size] = *found;
    munmap((void*)(HOST + offset), size);
    map_pages(SHADOW + offset, size);  // fresh pages hold zeros
    state.used -= size;
    allocations.erase(found);
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned) {
    return give(pointer, malloc(size));
}

cudaError_t cudaFreeHost(void* pointer) {
    free(pointer);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
    if (is_device(from) && !is_device(to)) synchronize();
    return copy(to, from, size, kind);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t) {
    return copy(to, from, size, kind);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t) {
    for (size_t row = 0; row < height; ++row) {
        auto error = copy((char*)to + row * to_pitch, (char*)from + row * from_pitch, width, kind);
        if (error) return error;
    }
    return cudaSuccess;
}

cudaError_t cudaMemset(void* pointer, int byte, size_t size) {
    Guard guard(mutex);
    if (!size) return cudaSuccess;
    if (!is_device(pointer) || !on_host(pointer, size)) return cudaErrorInvalidValue;
    memset(on_host(pointer, size), byte, size);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* pointer, int byte, size_t size, cudaStream_t) {
    return cudaMemset(pointer, byte, size);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
    *attributes = {};
    if (is_device(pointer)) {
        attributes->type = cudaMemoryTypeDevice;
        attributes->devicePointer = (void*)pointer;
    }
    return cudaSuccess;
}

// Streams and events, which have nothing to wait for. An event holds the time of its record.

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
    Guard guard(mutex);
    return give(stream, ++last_stream);
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
    return cudaStreamCreate(stream);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
    return cudaStreamCreate(stream);
}
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return synchronize(); }
cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
    return give(status, cudaStreamCaptureStatusNone);
}
int cuStreamGetCtx(void*, void** context) { return cuCtxGetCurrent(context); }

cudaError_t cudaEventCreate(cudaEvent_t* event) { return give(event, new double); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
    return cudaEventCreate(event);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete (double*)event;
    return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
    return give((double*)event, seconds_now());
}
cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return synchronize(); }
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return give(milliseconds, 1e3 * (*(double*)end - *(double*)start));
}

// Modules and launches. A module is a shared library with a `Kernel` for each entry.

int cuModuleLoadData(void** module, const char* ptx) {
    char path[4096];
    if (!state.build(ptx, path, sizeof path)) return INVALID_PTX;
    *module = dlopen(path, RTLD_NOW);
    if (*module) return SUCCESS;
    fprintf(stderr, "%s\n", dlerror());
    return INVALID_PTX;
}

int cuModuleUnload(void*) { return SUCCESS; }

int cuModuleGetFunction(Function** function, void* module, const char* name) {
    auto* kernel = (const Kernel*)dlsym(module, ("kernel_" + std::string(name)).c_str());
    if (!kernel) return NOT_FOUND;
    return give(function, new Function{kernel, name, USUAL_SHARED_BYTES - kernel->static_shared});
}

int cuFuncGetAttribute(int* value, int which, Function* function) {
    switch (which) {
        case MAX_THREADS: return give(value, function->kernel->most_threads);
        case SHARED_SIZE: return give(value, function->kernel->static_shared);
        default: return give(value, 0);
    }
}

int cuFuncSetAttribute(Function* function, int which, int value) {
    if (which == MAX_DYNAMIC_SHARED_SIZE) function->most_dynamic_shared = value;
    return SUCCESS;
}

int cuLaunchKernel(Function* function, u32 grid_x, u32 grid_y, u32 grid_z, u32 x, u32 y, u32 z,
                   u32 dynamic_shared, void* /* stream */, void** arguments, void** /* extra */) {
    Guard guard(mutex);
    const Kernel& kernel = *function->kernel;
    auto is_within = [](u64 size, u64 most) { return 1 <= size && size <= most; };
    bool is_valid = is_within(grid_x, MOST_BLOCKS_X) && is_within(grid_y, MOST_BLOCKS_YZ) &&
                    is_within(grid_z, MOST_BLOCKS_YZ) && is_within(z, MOST_THREADS_Z) &&
                    is_within(u64(x) * y * z, kernel.most_threads) &&
                    dynamic_shared <= function->most_dynamic_shared;
    if (!is_valid) return INVALID_VALUE;
    alignas(16) char params[PARAMETER_BYTES];
    for (u32 k = 0; k < kernel.n_params; ++k)
        memcpy(params + kernel.offsets[k], arguments[k], kernel.sizes[k]);
    ++launches[function->name];
    bool has_ended = run_grid(&kernel, function->name.c_str(), {grid_x, grid_y, grid_z}, {x, y, z},
                              kernel.static_shared + dynamic_shared, params);
    return has_ended ? SUCCESS : ILLEGAL_ADDRESS;
}

}  // extern "C"
