"""Decide which variables join the group whose score they follow most closely."""

from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.interface import Clusters
from gpucore.backends.unit_columns import HeldColumns, Profiles, UnitColumns
from gpucore.core.source import Source
from gpucore.data.measures.null import gaussian_tail
from gpucore.modules.factors import Factors, are_one_factor, estimate_factors
from gpucore.runtime.dtypes import Flags, Floats, Ids, Integers
from gpucore.runtime.threads import stream

FALSE_SHARE = 0.05  # of the variables that join a group, at most, are expected to do so by chance
LEAST_R = 0.1  # thousands of samples make far less significant, but it explains under 1%
# Closeness counts as a share of the median among the core's members. From `NEAR_CORE` up a variable
# is as good as they are. Below it, it may belong to a broader programme that the core is part of.
NEAR_CORE, FAR_FROM_CORE = 0.9, 0.3
PURE = 0.95  # of what two factors explain of a variable, the first must explain alone
_CLIPPED = 2.0  # standard deviations; that costs a Gaussian score's followers under 1% of their r
_LEAST_APART = 0.05  # 1 - r² between two scores; closer ones cannot tell what the second adds

_BLOCK_VALUES = 1 << 18  # of correlations in one step, which then stay in the cache


class Offers(NamedTuple):
    """Variables outside the groups, each with its closest group and its correlation with that."""

    nodes: Ids
    group: Ids
    r: Floats
    robust_r: Floats  # with the score clipped, so that one odd sample cannot make it

    def take(self, is_kept: Flags) -> "Offers":
        return Offers._make(field[is_kept] for field in self)


def closest_groups(source: Source, labels: Ids, scores: Profiles) -> Offers:
    """Offer each usable variable without a label to the group that it follows most closely."""
    unit, nodes = source.unit, source.usable[labels[source.usable] < 0]
    xp = unit.backend.xp

    def closest(part: Ids) -> list[Floats]:
        closeness = scores.products(part)
        if not unit.measure.signed:
            closeness = abs(closeness)
        best = closeness.argmax(axis=1)
        return unit.backend.fetch(best.astype(np.int32), closeness[xp.arange(len(part)), best])

    parts = stream(closest, _blocks(unit, nodes, scores), _threads(unit))
    group, r = map(np.concatenate, zip(*parts, strict=True))
    robust_r = r.copy()
    if isinstance(unit, HeldColumns):  # coded cells have no gaps, and no one of them can sway r
        order = np.argsort(group, kind="stable")
        offered = Clusters(nodes[order], np.append(0, np.cumsum(np.bincount(group))))
        if (unit.count[nodes] < unit.n_samples).any():
            r[order] = unit.measure.weigh(unit.correlations(offered, scores.vectors))
        limit = _CLIPPED / np.sqrt(unit.n_samples)
        clipped = scores.vectors.clip(-limit, limit)
        robust_r[order] = unit.measure.weigh(unit.correlations(offered, clipped))
    return Offers(nodes, group, np.minimum(r, 1.0), np.minimum(robust_r, 1.0))


def joined(source: Source, labels: Ids, offers: Offers) -> Ids:
    """Return the labels with the offers that are beyond chance."""
    n_samples = source.unit.count[offers.nodes] - source.lost_samples
    n_tails = 1 if source.unit.measure.signed else 2
    # As many unrelated variables as this would come so close by chance.
    expected = np.full(len(offers.nodes), np.inf)
    is_close = offers.r > LEAST_R
    enough = FALSE_SHARE / len(source.usable)  # passes whatever the other offers are
    tails = gaussian_tail(n_samples[is_close], offers.robust_r[is_close], enough) / 2
    expected[is_close] = n_tails * tails * len(source.usable)
    accepted = offers.take(_beyond_chance(expected, offers.group))
    labels = labels.copy()
    labels[accepted.nodes] = accepted.group
    return labels


def grown(source: Source, cores: Ids, followers: Ids) -> Ids:
    """Return the modules' members, given their cores and all the variables closest to each.

    Where one factor explains all of those, they are the module. Elsewhere the core may be a small
    part of something broad, as an operon is, and takes only the variables that are much like it.
    """
    n_samples = source.n_samples - source.lost_samples
    is_whole = np.append(are_one_factor(source.unit, Clusters.of(followers), n_samples), False)
    labels = np.where(is_whole[followers], followers, cores)
    if is_whole[:-1].all():
        return labels
    return _like_the_cores(source, labels, ~is_whole)


def _like_the_cores(source: Source, cores: Ids, may_grow: Flags) -> Ids:
    """Add the variables that are about as close as a core's members, or that follow it alone."""
    factors = estimate_factors(source.unit, cores, rounds=1)
    offers = closest_groups(source, cores, factors.scores)
    offers = offers.take(may_grow[offers.group])
    usual = group_medians(factors)[offers.group]
    is_near = offers.r >= NEAR_CORE * usual
    is_open = ~is_near & (offers.r >= FAR_FROM_CORE * usual)
    # What would not be beyond chance even beside all other offers need not be looked into.
    is_open &= joined(source, cores, offers)[offers.nodes] >= 0
    is_near[is_open] = _are_pure(source, factors, offers.take(is_open))
    return joined(source, cores, offers.take(is_near))


def group_medians(factors: Factors) -> Floats:
    """Return the median correlation of each group's members with its score."""
    groups = factors.groups
    ordered = factors.closeness[np.lexsort((factors.closeness, groups.owners))]
    first, sizes = groups.offsets[:-1], groups.sizes
    return (ordered[first + (sizes - 1) // 2] + ordered[first + sizes // 2]) / 2


def _are_pure(source: Source, factors: Factors, offers: Offers) -> Flags:
    """Tell which variables no second factor explains much better than their closest one alone."""
    unit, vectors = source.unit, factors.scores.vectors
    xp = unit.backend.xp

    def most_added(places: Integers) -> Floats:
        rows, own = xp.arange(len(places)), offers.group[places]
        r = factors.scores.products(offers.nodes[places])
        distinct, which = np.unique(own, return_inverse=True)
        between = vectors[distinct] @ vectors.T
        apart = xp.asarray(np.maximum(1 - between**2, _LEAST_APART))[xp.asarray(which)]
        # What the other scores would show of a variable that measures its own factor alone.
        implied = xp.asarray(between / factors.reliability[distinct, None])[xp.asarray(which)]
        implied *= r[rows, xp.asarray(own), None]
        added = (r - implied) ** 2 / apart
        added[rows, xp.asarray(own)] = 0
        return unit.backend.fetch(added.max(axis=1))[0]

    order = np.argsort(offers.group, kind="stable")  # so that a block has few distinct groups
    added = np.empty(len(order))
    parts = stream(most_added, _blocks(unit, order, factors.scores), _threads(unit))
    added[order] = np.concatenate(list(parts))
    explained, n_samples = offers.r**2, unit.count[offers.nodes] - source.lost_samples
    # The best of k unrelated scores adds about this much by chance.
    by_chance = (1 - explained) * (1 + 2 * np.log(len(vectors))) / n_samples
    return explained >= PURE * (explained + np.maximum(added - by_chance, 0))


def _beyond_chance(expected: Floats, group: Ids) -> Flags:
    """Apply Benjamini and Hochberg's rule to the offers of each group."""
    order = np.lexsort((expected, group))
    own = group[order]
    ranks = np.arange(1, len(own) + 1) - own.searchsorted(own)
    passes = expected[order] <= FALSE_SHARE * ranks
    limits = np.full(group.max(initial=0) + 1, -1.0)
    np.maximum.at(limits, own[passes], expected[order][passes])
    return expected <= limits[group]


def _blocks(unit: UnitColumns, items: Integers, scores: Profiles) -> list[Any]:
    """Cut variables into blocks, of which there is at least one. A GPU takes large ones."""
    size = _BLOCK_VALUES if unit.backend.xp is np else 256 * _BLOCK_VALUES
    step = max(size // max(scores.vectors.shape), 32)
    return np.split(items, range(step, len(items), step))


def _threads(unit: UnitColumns) -> int:
    return unit.backend.n_threads if unit.backend.xp is np else 1
