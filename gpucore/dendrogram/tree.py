"""The multidendrogram as a value: built once, cut often."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucore.dendrogram.chain import agglomerate
from gpucore.dendrogram.rounding import MAX_DECIMALS, SIGNIFICANT
from gpucore.dendrogram.rows import new_rows
from gpucore.pairwise.distances import Distances
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.values.clustering import is_linkage


@dataclass(frozen=True, eq=False)
class Tree:
    """N - 1 joins of clusters, each named by its lowest item, sorted by height and then by name.

    A node with k children is k - 1 consecutive joins; `node` numbers them. `gaps[i]` is the height
    at which `leaves[i]` and `leaves[i + 1]` meet.
    """

    kept: Ids
    absorbed: Ids
    node: NDArray[np.intp]
    heights: Floats
    ranges: Floats
    leaves: NDArray[np.intp]
    gaps: Floats

    @cached_property
    def children(self) -> list[list[int]]:
        """For each node, its children: items are 0 to N - 1, and node i is N + i."""
        n_items = len(self.leaves)
        latest = list(range(n_items))
        children: list[list[int]] = []
        joins = zip(self.node.tolist(), self.kept.tolist(), self.absorbed.tolist(), strict=True)
        for node, kept, absorbed in joins:
            if node == len(children):
                children.append([latest[kept]])
                latest[kept] = n_items + node
            children[node].append(latest[absorbed])
        return children

    def is_consistent(self) -> bool:
        """Tell whether the joins make a tree of the leaves, which SciPy takes on trust."""
        n_items = len(self.leaves)
        has_each_leaf = np.array_equal(np.sort(self.leaves), np.arange(n_items))
        has_each_gap = len(self.gaps) == n_items - 1
        return has_each_leaf and has_each_gap and is_linkage(self.linkage_matrix(), n_items)

    def cut(self, height: float) -> NDArray[np.intp]:
        """Label the clusters formed at or below a height, in order of their first items."""
        runs = np.empty(len(self.leaves), np.intp)
        runs[self.leaves] = np.append(0, np.cumsum(self.gaps > height))
        return pd.factorize(runs)[0]

    def profile(self) -> pd.DataFrame:
        """Tabulate the ranges of height over which the partition stays the same."""
        start = np.union1d(0.0, self.heights)
        stop = np.append(start[1:], np.inf)
        n_joins = np.searchsorted(self.heights[self.node], start, side="right")
        counts = len(self.leaves) - n_joins
        return pd.DataFrame(
            {"start": start, "stop": stop, "n_clusters": counts, "persistence": stop - start}
        )

    def linkage_matrix(self) -> Floats:
        """Write the joins as the rows of a SciPy linkage matrix."""
        n_items = len(self.leaves)
        latest, sizes = list(range(n_items)), [1] * n_items
        matrix = np.empty((n_items - 1, 4))
        for row, (kept, absorbed) in enumerate(zip(self.kept, self.absorbed, strict=True)):
            sizes[kept] += sizes[absorbed]
            pair = sorted((latest[kept], latest[absorbed]))
            matrix[row] = *pair, self.heights[self.node[row]], sizes[kept]
            latest[kept] = n_items + row
        return matrix


def build_tree(distances: Distances, linkage: str, digits: int | None) -> Tree:
    """Agglomerate, with ties at `digits` decimals, or at 12 significant digits for None."""
    rows = new_rows(distances, linkage)
    decimals = SIGNIFICANT if digits is None else min(int(digits), MAX_DECIMALS)
    heights, uppers = agglomerate(rows, distances, decimals)
    kept, absorbed = rows.log.T.astype(np.int32)
    order = np.lexsort((absorbed, kept, heights))
    kept, absorbed, heights, uppers = kept[order], absorbed[order], heights[order], uppers[order]
    opens = (np.diff(heights, prepend=-1.0) != 0) | (np.diff(kept, prepend=-1) != 0)
    positions = _positions(kept.tolist(), absorbed.tolist())
    gaps = np.empty(len(heights))
    gaps[positions[absorbed] - 1] = heights
    node, ranges = np.cumsum(opens) - 1, (uppers - heights)[opens]
    return Tree(kept, absorbed, node, heights[opens], ranges, np.argsort(positions), gaps)


def _positions(kept: list[int], absorbed: list[int]) -> NDArray[np.intp]:
    """Line the items up, each absorbed cluster directly after the one it joins."""
    sizes, positions = [1] * (len(kept) + 1), [0] * (len(kept) + 1)
    for left, right in zip(kept, absorbed, strict=True):
        positions[right] = sizes[left]
        sizes[left] += sizes[right]
    for left, right in zip(reversed(kept), reversed(absorbed), strict=True):
        positions[right] += positions[left]
    return np.array(positions)
