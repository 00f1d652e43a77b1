"""Distances between clusters, kept as rows that catch up with the merges when they are read.

A merge would change one entry of every row, at a cache miss each. Instead it goes into a log, and
a row replays the log when it is next needed. A row is made on first use and recycled when its
cluster is absorbed, so most of the N rows reserved are never touched.

A cluster goes by its lowest item. Entries are int64. For single and complete linkage they are the
bits of a distance, which sort as the distance does. For average linkage they are sums of
distances in fixed point, over two limbs: integer sums are the same in whatever order they are made.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucore.pairwise.distances import Distances, fill_row
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit

Integers = NDArray[np.int64]

LINKAGES = ("complete", "single", "average")
COMPLETE, SINGLE, AVERAGE = range(3)
_FAR = 0x7FF0_0000_0000_0000  # the bits of infinity: the distance to what is not another cluster
_N_LOGGED, _N_FREE, _ESTIMATED = range(3)


class Rows(NamedTuple):
    """The state of an agglomeration."""

    linkage: int
    pool: Integers  # [place, limb, cluster]
    place: Integers  # of each cluster's row in the pool, or -1
    free: Integers  # a stack of unused places
    replayed: Integers  # how much of the log each cluster's row reflects
    log: NDArray[np.uint32]  # pairs (kept cluster, absorbed cluster)
    size: Integers
    share: Floats  # 1 / size
    estimates: Floats  # the mean distances from the cluster `counters[_ESTIMATED]`
    counters: Integers
    limb_bits: int
    quantum: float  # the distance that 1 in the low limb stands for


def n_limbs(linkage: str) -> int:
    """Tell how many N x N arrays the rows can fill."""
    return 2 if linkage == "average" else 1


def new_rows(distances: Distances, linkage: str) -> Rows:
    """Start with each item as a cluster."""
    n = distances.n_items
    limb_bits = min(62 - (n * n // 4).bit_length(), 52)  # room for the sum over all pairs
    return Rows(
        linkage=LINKAGES.index(linkage),
        pool=np.empty((n, n_limbs(linkage), n), np.int64),
        place=np.full(n, -1, np.int64),
        free=np.arange(n, dtype=np.int64)[::-1].copy(),
        replayed=np.zeros(n, np.int64),
        log=np.empty((n - 1, 2), np.uint32),
        size=np.ones(n, np.int64),
        share=np.ones(n),
        estimates=np.empty(n),
        counters=np.array([0, n, -1], np.int64),
        limb_bits=limb_bits,
        quantum=math.ldexp(1.0, max(math.frexp(distances.bound)[1] - 2 * limb_bits, -1000)),
    )


@jit
def load(rows: Rows, distances: Distances, cluster: int) -> None:
    """Make the row of a cluster that has none, and so is a single item."""
    rows.counters[_N_FREE] -= 1
    place = rows.place[cluster] = rows.free[rows.counters[_N_FREE]]
    high = rows.pool[place, 0]
    if rows.linkage != AVERAGE:
        fill_row(distances, cluster, high.view(np.float64))
        high[cluster] = _FAR
        return
    low, values = rows.pool[place, 1], rows.estimates
    fill_row(distances, cluster, values)
    rows.counters[_ESTIMATED] = -1
    base = float(1 << rows.limb_bits)
    scale = 1 / (rows.quantum * base)
    for j in range(len(values)):
        value = values[j] * scale
        whole = np.floor(value)
        high[j], low[j] = np.int64(whole), np.int64((value - whole) * base)
    high[cluster] = -1  # marks what is not another cluster


@jit
def catch_up(rows: Rows, cluster: int) -> None:
    """Apply to a cluster's row the merges made since it was last read."""
    log = rows.log[rows.replayed[cluster] : rows.counters[_N_LOGGED]]
    rows.replayed[cluster] = rows.counters[_N_LOGGED]
    row = rows.pool[rows.place[cluster], 0]
    if rows.linkage == COMPLETE:
        for step in range(len(log)):
            kept, gone = log[step, 0], log[step, 1]
            row[kept], row[gone] = max(row[kept], row[gone]), _FAR
    elif rows.linkage == SINGLE:
        for step in range(len(log)):
            kept, gone = log[step, 0], log[step, 1]
            row[kept], row[gone] = min(row[kept], row[gone]), _FAR
    else:
        low = rows.pool[rows.place[cluster], 1]
        for step in range(len(log)):
            kept, gone = log[step, 0], log[step, 1]
            row[kept], row[gone] = row[kept] + row[gone], -1
            low[kept] += low[gone]


@jit
def estimate(rows: Rows, cluster: int) -> Floats:
    """Return the distances from a cluster to within 1e-15 of their size, until the next call."""
    catch_up(rows, cluster)
    high = rows.pool[rows.place[cluster], 0]
    if rows.linkage != AVERAGE:
        return high.view(np.float64)
    values = rows.estimates
    if rows.counters[_ESTIMATED] != cluster:
        rows.counters[_ESTIMATED] = cluster
        low, share = rows.pool[rows.place[cluster], 1], rows.share
        base, scale = float(1 << rows.limb_bits), rows.quantum * share[cluster]
        for j in range(len(values)):
            mean = (high[j] * base + low[j]) * share[j] * scale
            values[j] = mean if high[j] >= 0 else math.inf
    return values


@jit
def exact_mean(high: int, low: int, n_pairs: int, limb_bits: int) -> float:
    """Divide a two-limb sum, rounding so that a larger true mean never gives a smaller result.

    The merge order is free only because a mean of means cannot fall below all of them.
    """
    if n_pairs > 1:
        high, low = high // n_pairs, (((high % n_pairs) << limb_bits) + low) // n_pairs
    carry = low >> limb_bits
    return (high + carry) * float(1 << limb_bits) + (low - (carry << limb_bits))


@jit
def merge(rows: Rows, kept: int, members: Integers) -> None:
    """Merge clusters whose rows have caught up into `kept`, the lowest of them."""
    target = rows.pool[rows.place[kept]]
    for gone in members:
        if gone == kept:
            continue
        for limb in range(len(target)):
            into, row = target[limb], rows.pool[rows.place[gone], limb]
            if rows.linkage == COMPLETE:
                for j in range(len(row)):
                    into[j] = max(into[j], row[j])
            elif rows.linkage == SINGLE:
                for j in range(len(row)):
                    into[j] = min(into[j], row[j])
            else:
                for j in range(len(row)):
                    into[j] += row[j]
        step = rows.counters[_N_LOGGED]
        rows.log[step, 0], rows.log[step, 1] = kept, gone
        rows.free[rows.counters[_N_FREE]] = rows.place[gone]
        rows.counters[_N_LOGGED] += 1
        rows.counters[_N_FREE] += 1
        rows.size[kept] += rows.size[gone]
    for member in members:
        target[0, member] = -1 if rows.linkage == AVERAGE else _FAR
    rows.share[kept] = 1 / rows.size[kept]
    rows.replayed[kept] = rows.counters[_N_LOGGED]
    rows.counters[_ESTIMATED] = -1
