"""Each group's first principal component, or eigengene, and its members' correlations with it."""

from typing import NamedTuple

import numpy as np

from gpucore.backends.interface import Clusters
from gpucore.backends.lanczos import leading_vectors
from gpucore.backends.scores import standardise
from gpucore.backends.unit_columns import HeldColumns, UnitColumns
from gpucore.runtime.dtypes import Floats, Ids

_ROUNDING = 1e-9  # a loading or a variance that is smaller counts as 0


class Eigengenes(NamedTuple):
    """Profiles over the samples, with mean 0 and standard deviation 1.

    Take the mean of the members that a sample has, each with variance 1 and weighted by its
    loading. The profile is that mean, less `shift` and divided by `spread`.
    """

    profiles: Floats  # a row for each group
    shift: Floats
    spread: Floats


def principal_loadings(unit: UnitColumns, groups: Clusters, anchors: Ids | None = None) -> Floats:
    """Return the members' loadings on the component that rises with its group's anchor.

    In other samples the anchor may be constant, and then the next member decides. Without anchors
    the first member does.
    """

    def covariances(some: Clusters, weights: Floats) -> Floats:
        lengths = np.sqrt(unit.count[some.members])  # of columns with variance 1
        return lengths * unit.within(some, lengths * weights)

    # Positive, which suits most groups, and uneven, so that no two members cancel exactly.
    start = np.random.default_rng(0).uniform(0.9, 1.1, len(groups.members))
    loadings = leading_vectors(covariances, groups, covariances(groups, start))
    owners = groups.owners
    is_early = np.zeros(len(owners), np.bool_)
    if anchors is not None:
        is_early = groups.members < anchors[owners]
    order = np.lexsort((is_early, np.abs(loadings) < _ROUNDING, owners))
    return loadings * np.sign(loadings[order[groups.offsets[:-1]]])[owners]


def eigengenes(unit: HeldColumns, groups: Clusters, loadings: Floats) -> Eigengenes:
    """Return the profiles, with NaN where a sample has no member of a group."""
    means = np.empty((len(groups.offsets) - 1, unit.n_samples))
    for run, members, batch in unit.batches(groups):
        own = loadings[members]
        weights = own * np.sqrt(unit.count[batch.members])
        means[run] = unit.backend.fetch(weighted_means(unit, batch, weights, own))[0]
    is_known = means == means
    with np.errstate(invalid="ignore", divide="ignore"):
        shift = np.sum(means, axis=1, where=is_known) / is_known.sum(axis=1)
        means -= shift[:, None]
        spread = np.sqrt(np.sum(means**2, axis=1, where=is_known) / (is_known.sum(axis=1) - 1))
        means /= spread[:, None]
    return Eigengenes(means, shift, spread)


def weighted_means(
    unit: HeldColumns, groups: Clusters, weights: Floats, loadings: Floats
) -> Floats:
    """Return resident sums, each sample's divided by the loadings of the members that it has."""
    xp, sums = unit.backend.xp, unit.add(groups, weights)
    present = unit.add(groups, np.abs(loadings), presence=True)
    least = xp.asarray(_ROUNDING * groups.totals(np.abs(loadings)))[:, None]
    return sums / xp.where(present > least, present, np.nan)


def memberships(unit: HeldColumns, groups: Clusters, profiles: Floats, min_overlap: int) -> Floats:
    """Return kME: each member's correlation with its group's profile, over its observed samples."""
    xp, kme = unit.backend.xp, np.empty(len(groups.members))
    for run, members, batch in unit.batches(groups):
        own = standardise(profiles[run].T, unit.measure)
        scores, count = xp.asarray(own.scores), unit.count[batch.members]
        products, squares = unit.project(batch, scores), 1.0
        if (count < unit.n_samples).any():  # the profile has another mean and length there
            total = unit.project(batch, scores, presence=True) * own.centred[batch.owners]
            mean = total / np.maximum(count, 1)
            products -= mean * unit.project(batch, xp.ones_like(scores))
            squares = unit.project(batch, scores * scores, presence=True) - mean * total
        is_defined = (count >= min_overlap) & (unit.scale[batch.members] > 0)
        is_defined &= np.take(own.scores.any(axis=1), batch.owners) & (squares > _ROUNDING)
        kme[members] = products / np.sqrt(np.where(is_defined, squares, np.nan))
    return np.clip(kme, -1.0, 1.0)
