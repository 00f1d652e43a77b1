"""Merge the cores that measure one factor.

A few noisy variables are a poor measure of their factor, so each core is judged with all the
variables that are closest to it, and correlations are corrected for the noise that remains.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import ClusterNode, fcluster, linkage, to_tree
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from gpucore.backends.interface import Clusters
from gpucore.core.source import Source
from gpucore.data.inputs.matrices import runs
from gpucore.modules.factors import Factors, are_one_factor, estimate_factors
from gpucore.modules.growth import FAR_FROM_CORE, closest_groups, group_medians, joined
from gpucore.runtime.dtypes import Floats, Ids, Integers
from gpucore.runtime.memory import require_memory
from gpucore.values.members import relabelled

# Corrected correlations: from the first, two scores count as one, and from the second, a branch is
# worth testing for one factor.
SAME_FACTOR, RELATED = 0.9, 0.5
# A score leans towards the noise of the members that chose it. That has faded in three rounds,
# or once under 1% of the variables move.
_ROUNDS, _SETTLED = 3, 0.01


class Merged(NamedTuple):
    modules: Ids  # for each core
    followers: Ids  # for each variable, the closest module if that is beyond chance, or -1


def merge_cores(source: Source, cores: Ids) -> Merged:
    """Give each variable to its closest group, merge groups, and repeat until none merge."""
    unit = source.unit
    modules = _same_factor(corrected_scores(estimate_factors(unit, cores)), unit.measure.signed)
    followers = cores = relabelled(cores, modules)
    factors = estimate_factors(unit, cores)
    least = FAR_FROM_CORE * group_medians(factors)
    for n_rounds in count(1):
        offers = closest_groups(source, cores, factors.scores)
        offers = offers.take(offers.r >= least[offers.group])  # or the score would drift away
        before, followers = followers, joined(source, cores, offers)
        n_moved = np.count_nonzero(followers != before)
        factors = estimate_factors(unit, followers)
        merged = _same_factor(corrected_scores(factors), unit.measure.signed)
        if merged.max() == modules.max() and n_rounds > 1:
            merged = _one_factor_branches(source, factors)
        if merged.max() < modules.max():
            modules, cores = merged[modules], relabelled(cores, merged)
            followers = relabelled(followers, merged)
            factors = estimate_factors(unit, followers)
            least = FAR_FROM_CORE * group_medians(estimate_factors(unit, cores, rounds=1))
        elif n_rounds >= _ROUNDS or (n_rounds > 1 and n_moved <= _SETTLED * len(before)):
            break
    return Merged(modules, followers)


def corrected_scores(factors: Factors) -> Floats:
    """Return vectors whose products estimate the correlations of the factors themselves."""
    return factors.scores.vectors / np.sqrt(factors.reliability)[:, None]


def average_linkage(views: Iterable[Floats], signed: bool) -> Floats:
    """Return SciPy's linkage matrix of some groups, at distances of 1 less their correlation.

    A view has a vector for each group. Where there are several, the lowest product counts.
    """
    lowest: Any = 1.0
    for vectors in views:
        require_memory(16 * len(vectors) ** 2, f"The tree of {len(vectors):,} modules")
        r = squareform(vectors @ vectors.T, checks=False)
        lowest = np.minimum(lowest, r if signed else np.abs(r))
    return linkage(1 - lowest, "average") if len(lowest) else np.empty((0, 4))


def _same_factor(vectors: Floats, signed: bool) -> Ids:
    owners = np.arange(len(vectors))
    for rows, tree in _trees(vectors, signed, SAME_FACTOR):
        _, first, branches = np.unique(
            fcluster(tree, 1 - SAME_FACTOR, "distance"), return_index=True, return_inverse=True
        )
        owners[rows] = rows[first][branches]
    return np.unique(owners, return_inverse=True)[1].astype(np.int32)


def _one_factor_branches(source: Source, factors: Factors) -> Ids:
    """Walk down the tree of the groups, and merge each branch that one factor explains."""
    unit, vectors = source.unit, corrected_scores(factors)
    owners, labels = np.arange(len(vectors)), np.full(source.n_nodes, -1, np.int32)
    labels[factors.groups.members] = factors.groups.owners
    branches = [
        (rows, branch)
        for rows, tree in _trees(vectors, unit.measure.signed, RELATED)
        for branch in _related_branches(to_tree(tree))
    ]
    while branches:
        numbers = np.full(len(vectors), -1, np.int32)
        for number, (rows, branch) in enumerate(branches):
            numbers[rows[branch.pre_order()]] = number
        groups = Clusters.of(relabelled(labels, numbers))
        is_one = are_one_factor(unit, groups, unit.n_samples - source.lost_samples)
        below = []
        for number, (rows, branch) in enumerate(branches):
            if is_one[number]:
                owners[numbers == number] = rows[branch.pre_order()[0]]
            else:
                below += [(rows, half) for half in (branch.left, branch.right) if half.count > 1]
        branches = below
    return np.unique(owners, return_inverse=True)[1].astype(np.int32)


def _related_branches(root: ClusterNode) -> Iterator[ClusterNode]:
    """Yield the largest branches of two groups or more that are related throughout."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.dist > 1 - RELATED:
            waiting += [node.left, node.right]
        elif node.count > 1:
            yield node


def _trees(vectors: Floats, signed: bool, level: float) -> Iterator[tuple[Integers, Floats]]:
    """Yield the sets of rows that products of `level` connect, each with its linkage.

    No average between two such sets reaches the level, so the matrix of all rows is never needed.
    """
    links = []
    for part in runs(len(vectors), len(vectors)):
        r = vectors[part] @ vectors.T
        links.append(sparse.csr_array((r if signed else np.abs(r)) >= level))
    sets = Clusters.of(connected_components(sparse.vstack(links), directed=False)[1])
    for rows in sets.take(sets.sizes > 1).lists():
        yield rows, average_linkage([vectors[rows]], signed)
