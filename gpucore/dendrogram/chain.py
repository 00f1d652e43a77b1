"""The nearest-neighbour chain, extended from pairs to groups of tied clusters.

A cluster's level is its smallest rounded distance. Merging never brings a cluster closer to
another than its parts were. So a connected group of clusters at one level, tied to nothing outside
it, is a node of the tree, whatever is merged elsewhere. The chain is a stack of groups at falling
levels. The top one grows along its ties; a tied cluster of a lower level opens a new group, to be
settled first. Each merge is charged a bounded number of row scans, so time is O(N²) with any ties.
"""

import math
from typing import Any

import numpy as np

from gpucore.dendrogram.rounding import rounded
from gpucore.dendrogram.rows import (
    AVERAGE,
    Integers,
    Rows,
    catch_up,
    estimate,
    exact_mean,
    load,
    merge,
)
from gpucore.pairwise.distances import Distances
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit

_SLACK = 1e-14  # covers the relative error of an estimate
_BLOCK = 256


@jit
def agglomerate(rows: Rows, distances: Distances, decimals: int) -> tuple[Floats, Floats]:
    """Merge everything, filling `rows.log`. Give each entry its node's height and upper end.

    The upper end is the largest rounded distance between the node's children.
    """
    n, reference = distances.n_items, abs(distances.top)
    heights, uppers = np.empty(n - 1), np.empty(n - 1)
    path, near = np.empty(n, np.int64), np.empty(n, np.int64)
    on_path = np.zeros(n, np.int64)
    # For each group: where it starts on the path, the member whose ties are next, and its level.
    first, cursor, levels = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n)
    n_merged, length, group = 0, 0, -1
    kept: Any = np.int64(0)  # a literal would compile each callee a second time
    load(rows, distances, kept)
    while n_merged < n - 1:
        if group < 0:
            group, length = 0, 1
            path[0], on_path[kept], first[0], cursor[0] = kept, 1, 0, 0
            levels[0] = _level(rows, kept, decimals, reference)
        level = levels[group]
        if cursor[group] < length:
            member = path[cursor[group]]
            cursor[group] += 1
            reach = (level + rounded(level, decimals, reference)[1] + rows.quantum) * (1 + _SLACK)
            for other in near[: _within(estimate(rows, member), reach, on_path, near)]:
                if rounded(_distance(rows, member, other), decimals, reference)[0] > level:
                    continue
                if rows.place[other] < 0:
                    load(rows, distances, other)
                path[length], on_path[other] = other, 1
                length += 1
                other_level = _level(rows, other, decimals, reference)
                if other_level < level:
                    cursor[group] -= 1  # this member's ties may change, so it is scanned again
                    group += 1
                    first[group], cursor[group], levels[group] = length - 1, length - 1, other_level
                    break
            continue

        members = path[first[group] : length]
        length, kept = first[group], members[0]
        group -= 1
        for member in members:
            on_path[member], kept = 0, min(kept, member)
        if len(members) > 1:  # a lone member has lost its ties to merges further down
            upper = rounded(_widest(rows, members), decimals, reference)[0]
            merge(rows, kept, members)
            for _ in range(len(members) - 1):
                heights[n_merged], uppers[n_merged] = level, upper
                n_merged += 1
    return heights, uppers


@jit
def _distance(rows: Rows, cluster: int, other: int) -> float:
    """Read the exact distance from a cluster whose row has caught up."""
    place = rows.place[cluster]
    entry = rows.pool[place, 0, other]
    if rows.linkage != AVERAGE:
        return np.int64(entry).view(np.float64)
    n_pairs = rows.size[cluster] * rows.size[other]
    return exact_mean(entry, rows.pool[place, 1, other], n_pairs, rows.limb_bits) * rows.quantum


@jit
def _level(rows: Rows, cluster: int, decimals: int, reference: float) -> float:
    values = estimate(rows, cluster)
    bits = values.view(np.int64)  # a minimum of integers vectorises; one of floats does not
    lowest = bits[0]
    for j in range(len(bits)):
        lowest = min(lowest, bits[j])
    nearest = float(np.int64(lowest).view(np.float64))
    below, above = max(nearest * (1 - _SLACK) - rows.quantum, 0.0), nearest * (1 + _SLACK)
    level = rounded(above, decimals, reference)[0]
    if rounded(below, decimals, reference)[0] == level:
        return level
    nearest = math.inf  # the estimate is too close to a rounding boundary to be trusted
    for other in range(len(values)):
        if values[other] <= above:
            nearest = min(nearest, _distance(rows, cluster, other))
    return rounded(nearest, decimals, reference)[0]


@jit
def _within(values: Floats, reach: float, on_path: Integers, out: Integers) -> int:
    """List the clusters off the path that are within reach, and count them."""
    count = 0
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        hits = 0
        for j in range(len(block)):
            hits += block[j] <= reach
        if hits:
            for j in range(len(block)):
                if block[j] <= reach and not on_path[start + j]:
                    out[count] = start + j
                    count += 1
    return count


@jit
def _widest(rows: Rows, members: Integers) -> float:
    """Let the members' rows catch up, and return the largest distance between them."""
    widest = 0.0
    for index in range(len(members)):
        catch_up(rows, members[index])
        for other in members[:index]:
            widest = max(widest, _distance(rows, members[index], other))
    return widest
