// Weighted sums of columns, and products of columns with profiles over the samples. Each sum has one
// owner and a fixed order, which gpucore/backends/cpu/sums.py follows too.
#include "common.cuh"
#include "columns.cuh"

// Gives what a column's stored values add to its background, as `ColumnSums` in
// gpucore/backends/interface.py defines it.
struct Entries {
    const Columns& columns;
    Index column, start, stop;
    double origin;
    bool presence;

    __device__ Entries(const Columns& columns, Index column, bool presence)
        : columns(columns), column(column), start(columns.starts[column]),
          stop(columns.stops[column]),
          origin(columns.is_sparse ? columns.fill[column] : columns.mean[column]),
          presence(presence) {}

    __device__ int row(Index place) const {
        return columns.is_sparse ? columns.rows[place] : int(place - start);
    }

    // The first place that holds this row or a later one.
    __device__ Index from_row(int first) const {
        if (!columns.is_sparse) return start + first;
        return bisect(start, stop, [&](Index place) { return columns.rows[place] < first; });
    }

    __device__ double at(Index place) const {
        double value = doubles(columns)[place];
        if (value == value) return presence ? 0.0 : value - origin;
        if (presence) return -1.0;
        double entry = columns.mean[column] - origin;
        for (int c = 0; c < columns.rank; ++c) {
            double along = columns.basis[Index(c) * columns.n_samples + row(place)];
            entry += columns.trend[column * columns.rank + c] * along;
        }
        return entry;
    }
};

// A thread owns `run` rows of one group's sum, which starts at 0.
extern "C" __global__ void add_columns(
    Columns columns, const int* members, const Index* offsets, const double* weights,
    Index n_groups, int run, bool presence, double* sums) {
    int n = columns.n_samples, n_runs = (n + run - 1) / run;
    Index group = thread_index() / n_runs;
    if (group >= n_groups) return;
    int first = int(thread_index() % n_runs) * run, last = min(first + run, n);
    for (Index k = offsets[group]; k < offsets[group + 1]; ++k) {
        Entries entries(columns, members[k], presence);
        Index place = entries.from_row(first);
        for (; place < entries.stop && entries.row(place) < last; ++place)
            sums[group * n + entries.row(place)] += weights[k] * entries.at(place);
    }
}

// A thread owns the product of one column with the profile of its owner.
extern "C" __global__ void project_columns(
    Columns columns, const int* nodes, const int* owners, Index count, const double* profiles,
    bool presence, double* products) {
    Index k = thread_index();
    if (k >= count) return;
    Entries entries(columns, nodes[k], presence);
    const double* profile = profiles + Index(owners[k]) * columns.n_samples;
    Index place = entries.start;
    products[k] = defined_sum(int(entries.stop - entries.start), [&] {
        double term = entries.at(place) * profile[entries.row(place)];
        ++place;
        return term;
    });
}

// A thread owns the product of one column with one of `width` profiles, which lie side by side.
extern "C" __global__ void multiply_columns(
    Columns columns, const int* nodes, Index count, const double* profiles, Index width,
    double* products) {
    Index k = thread_index() / width, profile = thread_index() % width;
    if (k >= count) return;
    Entries entries(columns, nodes[k], false);
    double total = 0.0;
    for (Index place = entries.start; place < entries.stop; ++place)
        total += entries.at(place) * profiles[entries.row(place) * width + profile];
    products[k * width + profile] = total;
}
