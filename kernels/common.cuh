// Joined to the front of every .cu file. The launcher reads the structs and the kernels'
// parameters from this text, so each is declared plainly, one name at a time.
//
// Within a launch, a thread reads what other blocks write only through atomics or volatile
// pointers, and an out-of-date value is harmless wherever it does.

typedef long long Index;

struct Edges {
    int* u;
    int* v;
    double* weight;
    Index size;
};

__device__ __forceinline__ Index thread_index() {
    return Index(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ double not_a_number() {
    return __longlong_as_double(0x7ff8000000000000ll);
}

__device__ __forceinline__ double infinity() { return __longlong_as_double(0x7ff0000000000000ll); }

// The first place in [low, high) where `is_before` fails; it must hold up to there.
template <class Test>
__device__ __forceinline__ Index bisect(Index low, Index high, Test is_before) {
    while (low < high) {
        Index middle = low + (high - low) / 2;
        if (is_before(middle)) low = middle + 1;
        else high = middle;
    }
    return low;
}

// A caller's float32 or float64 matrix, of either order.
struct Matrix {
    const unsigned* words;
    Index row_step;
    Index column_step;
    bool is_double;
};

// The value of a float32, given its bits.
__device__ __forceinline__ double widened(unsigned bits) {
    if (bits & 0x7f800000u) return __uint_as_float(bits);
    // CuPy compiles with -ftz=true, under which a cast would turn a subnormal into zero.
    double magnitude = (bits & 0x007fffffu) * 0x1p-149;
    return bits >> 31 ? -magnitude : magnitude;
}

__device__ __forceinline__ double entry(const Matrix& matrix, Index row, Index column) {
    Index place = row * matrix.row_step + column * matrix.column_step;
    if (matrix.is_double) return reinterpret_cast<const double*>(matrix.words)[place];
    return widened(matrix.words[place]);
}

// Of an entry and its mirror, the larger counts.
__device__ __forceinline__ double given_weight(const Matrix& matrix, int a, int b) {
    return max(entry(matrix, a, b), entry(matrix, b, a));
}
