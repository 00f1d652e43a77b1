"""Sums of columns and their products with profiles. `kernels/sums.cu` adds in the same order."""

from typing import Any

import numpy as np

from gpucore.backends.cpu.simd import defined_sum
from gpucore.backends.interface import Clusters, Columns, ColumnSums
from gpucore.runtime.dtypes import Floats, Ids, Offsets
from gpucore.runtime.jit import jit, lean
from gpucore.runtime.threads import over_ranges

_TASK_VALUES = 1 << 20  # that are worth starting a thread for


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

    def multiply(self, columns: Columns, nodes: Ids, profiles: Floats) -> Floats:
        products = np.zeros((len(nodes), profiles.shape[1]))
        _multiply(columns, nodes, profiles, products)  # callers share out blocks of nodes
        return products

    def _run(self, loop: Any, size: int, n_columns: int, columns: Columns, *args: Any) -> None:
        n_values = n_columns * len(columns.values) // len(columns.mean)
        grain = size * _TASK_VALUES // max(n_values, 1)
        over_ranges(loop, size, columns, *args, n_threads=self._n_threads, grain=grain)


@lean
def _entries(columns: Columns, node: int, presence: bool, room: Floats) -> int:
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


@jit
def _add(
    first: int,
    last: int,
    columns: Columns,
    members: Ids,
    offsets: Offsets,
    weights: Floats,
    presence: bool,
    sums: Floats,
) -> None:
    room = np.empty(columns.n_samples)
    for group in range(first, last):
        total = sums[group]
        for k in range(offsets[group], offsets[group + 1]):
            entries, weight = room[: _entries(columns, members[k], presence, room)], weights[k]
            if columns.is_sparse:
                rows = columns.rows[columns.starts[members[k]] :]
                for place in range(len(entries)):
                    total[np.uint64(rows[place])] += weight * entries[place]
            else:
                for row in range(len(entries)):
                    total[row] += weight * entries[row]


@jit
def _project(
    first: int,
    last: int,
    columns: Columns,
    nodes: Ids,
    owners: Ids,
    profiles: Floats,
    presence: bool,
    products: Floats,
) -> None:
    room = np.empty(columns.n_samples)
    for k in range(first, last):
        terms, profile = room[: _entries(columns, nodes[k], presence, room)], profiles[owners[k]]
        if columns.is_sparse:
            rows = columns.rows[columns.starts[nodes[k]] :]
            for place in range(len(terms)):
                terms[place] *= profile[np.uint64(rows[place])]
        else:
            for row in range(len(terms)):
                terms[row] *= profile[row]
        products[k] = defined_sum(room, 0, len(terms))


@jit
def _multiply(columns: Columns, nodes: Ids, profiles: Floats, products: Floats) -> None:
    room = np.empty(columns.n_samples)
    for k in range(len(nodes)):
        entries = room[: _entries(columns, nodes[k], False, room)]
        start = columns.starts[nodes[k]]
        for place in range(len(entries)):
            row = columns.rows[start + place] if columns.is_sparse else place
            entry = entries[place]
            for profile in range(profiles.shape[1]):
                products[k, profile] += entry * profiles[row, profile]
