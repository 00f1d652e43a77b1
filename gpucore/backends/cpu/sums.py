"""Sums of columns and their products with profiles. `kernels/sums.cu` adds in the same order."""

from typing import Any

import numpy as np

from gpucore.backends.cpu.simd import defined_sum, shifted_dot
from gpucore.backends.interface import Clusters, Columns, ColumnSums
from gpucore.runtime.dtypes import Floats, Ids, Index, Offsets
from gpucore.runtime.jit import lean
from gpucore.runtime.prefetch import prefetch
from gpucore.runtime.threads import over_ranges

_TASK_VALUES = 1 << 20  # that are worth starting a thread for
# Members lie far apart in memory, so the first values of one a few places on are asked for early.
_AHEAD, _PREFETCHED = 3, 128


class CpuSums(ColumnSums):
    def __init__(self, n_threads: int) -> None:
        self._n_threads = n_threads

    def add(self, columns: Columns, groups: Clusters, weights: Floats, presence: bool) -> Floats:
        sums = np.zeros((len(groups.offsets) - 1, columns.n_samples))
        self._run(_add, len(sums), len(weights), columns, *groups, weights, presence, sums)
        return sums

    def project(
        self, columns: Columns, nodes: Ids, owners: Ids, profiles: Floats, presence: bool
    ) -> Floats:
        count, products = len(nodes), np.empty(len(nodes))
        self._run(_project, count, count, columns, nodes, owners, profiles, presence, products)
        return products

    def within(self, columns: Columns, groups: Clusters, weights: Floats) -> Floats:
        products, count = np.empty(len(weights)), len(groups.offsets) - 1
        self._run(_within, count, len(weights), columns, *groups, weights, products)
        return products

    def multiply(self, columns: Columns, nodes: Ids, profiles: Floats) -> Floats:
        products = np.zeros((len(nodes), profiles.shape[1]))
        _multiply(columns, nodes, profiles, np.empty(columns.n_samples), products)
        return products  # on one thread, since callers share out blocks of nodes

    def _run(self, loop: Any, size: int, n_columns: int, columns: Columns, *args: Any) -> None:
        def run(first: int, last: int) -> None:
            loop(first, last, columns, np.empty((2, columns.n_samples)), *args)

        n_values = n_columns * len(columns.values) // len(columns.mean)
        grain = size * _TASK_VALUES // max(n_values, 1)
        over_ranges(run, size, n_threads=self._n_threads, grain=grain)


@lean
def _entries(columns: Columns, node: Index, presence: bool, room: Floats) -> int:
    """Write what a column's stored values add to its background, and return their number."""
    start = columns.starts[node]
    values = columns.values[start : columns.stops[node]]
    origin = columns.fill[node] if columns.is_sparse else columns.mean[node]
    gap = -1.0 if presence else columns.mean[node] - origin
    for k in range(len(values)):
        seen = 0.0 if presence else values[k] - origin
        room[k] = seen if values[k] == values[k] else gap
    if len(columns.basis) and not presence:
        for k in range(len(values)):
            if values[k] != values[k]:
                row = columns.rows[start + k] if columns.is_sparse else k
                for c in range(len(columns.basis)):
                    room[k] += columns.trend[node, c] * columns.basis[c, row]
    return len(values)


@lean
def _is_plain(columns: Columns, presence: bool) -> bool:
    """Tell whether the entries are just the centred values, which need no pass of their own."""
    return not (columns.is_sparse or presence or len(columns.basis))


@lean
def _prefetch_later(values: Floats, starts: Offsets, n_samples: int, nodes: Ids, k: int) -> None:
    if k + _AHEAD < len(nodes):
        start = starts[nodes[k + _AHEAD]]
        for place in range(start, start + min(n_samples, _PREFETCHED), 8):
            prefetch(values, place)


@lean
def _add_group(
    columns: Columns, nodes: Ids, weights: Floats, presence: bool, room: Floats, total: Floats
) -> None:
    n, is_plain = columns.n_samples, _is_plain(columns, presence)
    for k in range(len(nodes)):
        _prefetch_later(columns.values, columns.starts, n, nodes, k)
        node, weight = np.int64(nodes[k]), weights[k]
        start = columns.starts[node]
        if is_plain:
            values, mean = columns.values[start : start + n], columns.mean[node]
            for row in range(n):
                total[row] += weight * (values[row] - mean if values[row] == values[row] else 0.0)
        elif columns.is_sparse:
            rows = columns.rows[start:]
            for place in range(_entries(columns, node, presence, room)):
                total[np.uint64(rows[place])] += weight * room[place]
        else:
            for row in range(_entries(columns, node, presence, room)):
                total[row] += weight * room[row]


@lean
def _product(columns: Columns, node: Index, profile: Floats, presence: bool, room: Floats) -> float:
    size = _entries(columns, node, presence, room)
    if columns.is_sparse:
        rows = columns.rows[columns.starts[node] :]
        for place in range(size):
            room[place] *= profile[np.uint64(rows[place])]
    else:
        for row in range(size):
            room[row] *= profile[row]
    return defined_sum(room, 0, size)


@lean
def _products(
    columns: Columns, nodes: Ids, profile: Floats, presence: bool, room: Floats, products: Floats
) -> None:
    values, starts = columns.values, columns.starts
    n, is_plain = columns.n_samples, _is_plain(columns, presence)
    for k in range(len(nodes)):
        _prefetch_later(values, starts, n, nodes, k)
        node = np.int64(nodes[k])
        if is_plain:
            products[k] = shifted_dot(values, starts[node], columns.mean[node], profile, n)
        else:
            products[k] = _product(columns, node, profile, presence, room)


@lean
def _add(
    first: int,
    last: int,
    columns: Columns,
    room: Floats,
    members: Ids,
    offsets: Offsets,
    weights: Floats,
    presence: bool,
    sums: Floats,
) -> None:
    for group in range(first, last):
        start, stop = offsets[group], offsets[group + 1]
        nodes = members[start:stop]
        _add_group(columns, nodes, weights[start:stop], presence, room[0], sums[group])


@lean
def _project(
    first: int,
    last: int,
    columns: Columns,
    room: Floats,
    nodes: Ids,
    owners: Ids,
    profiles: Floats,
    presence: bool,
    products: Floats,
) -> None:
    while first < last:
        stop, profile = first + 1, profiles[owners[first]]
        while stop < last and owners[stop] == owners[first]:
            stop += 1
        _products(columns, nodes[first:stop], profile, presence, room[0], products[first:stop])
        first = stop


@lean
def _within(
    first: int,
    last: int,
    columns: Columns,
    room: Floats,
    members: Ids,
    offsets: Offsets,
    weights: Floats,
    products: Floats,
) -> None:
    """Take both steps for one group at a time, while its columns are in the cache."""
    total = room[1]
    presence: Any = np.bool_(False)  # a literal would compile each callee a second time
    for group in range(first, last):
        start, stop = offsets[group], offsets[group + 1]
        total[:] = 0.0
        _add_group(columns, members[start:stop], weights[start:stop], presence, room[0], total)
        _products(columns, members[start:stop], total, presence, room[0], products[start:stop])


@lean
def _multiply(
    columns: Columns, nodes: Ids, profiles: Floats, room: Floats, products: Floats
) -> None:
    presence: Any = np.bool_(False)
    for k in range(len(nodes)):
        start = columns.starts[nodes[k]]
        for place in range(_entries(columns, np.int64(nodes[k]), presence, room)):
            row = columns.rows[start + place] if columns.is_sparse else place
            entry = room[place]
            for profile in range(profiles.shape[1]):
                products[k, profile] += entry * profiles[row, profile]
