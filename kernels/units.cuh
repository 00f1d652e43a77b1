// Columns as the screens multiply them. It follows columns.cuh.

// Samples that a packing thread converts, and that one `mma` multiplies.
constexpr int STEP = 16;

template <class Reader, class Use>
__device__ __forceinline__ void read_units(const Columns& columns, int node, int first, Use use) {
    Reader reader(columns, node, first);
    double mean = columns.mean[node], squares = columns.squares[node];
    double scale = squares > 0 ? 1.0 / sqrt(squares) : 0.0;
    int count = min(STEP, columns.n_samples - first);
    for (int k = 0; k < count; ++k) use(k, (reader.next() - mean) * scale);
}

// Calls `use(k, z)` for up to STEP samples `first` + k of a column, centred and of length 1. A gap
// gives NaN.
template <class Use>
__device__ __forceinline__ void unit_values(const Columns& columns, int node, int first, Use use) {
    if (columns.is_sparse) read_units<SparseReader>(columns, node, first, use);
    else if (columns.is_double) read_units<DenseReader>(columns, node, first, use);
    else read_units<Float32Reader>(columns, node, first, use);
}
