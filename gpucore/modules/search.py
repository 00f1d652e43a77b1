"""From a source to modules: find cores, merge and grow them, and look under what was found."""

from typing import NamedTuple

import numpy as np

from gpucore.backends.interface import Clusters, Groups
from gpucore.core.details import dense_centres
from gpucore.core.forest import at_least, source_forest
from gpucore.core.significance import Tested, significant
from gpucore.core.source import USABLE, Source
from gpucore.data.preparation import LEAST_SEEN
from gpucore.modules.cohorts import factors_by_cohort, holds_in_every_cohort
from gpucore.modules.cores import core_levels, find_cores
from gpucore.modules.factors import Factors, estimate_factors
from gpucore.modules.growth import LEAST_R, closest_groups, grown, joined
from gpucore.modules.merging import average_linkage, corrected_scores, merge_cores
from gpucore.runtime.dtypes import Flags, Floats, Ids, Integers
from gpucore.runtime.threads import serial_blas
from gpucore.values.graphs import Edges
from gpucore.values.members import cluster_sizes, only, relabelled

LARGEST_CENTRED = 2000  # members; the search for a centre holds the weights of all their pairs
LOOSE = 0.3  # the correlation with a module from which a variable is part of its family

_MOST_LOOKS = 2  # under the modules; on real cells a third found next to nothing
# Removing scores is safe only where it leaves nearly all the degrees of freedom, and only many
# samples can show what is left.
_MANY_SAMPLES, _SAMPLES_PER_MODULE = 500, 20
# A core of this many may hide smaller ones, as that of monocytes hides their subtypes. In a smaller
# core of m, removing its own score makes the members correlate at -1 / (m - 1), beyond `LEAST_R`.
_LARGE_CORE = 12
_DEPTH_GENES = 2000  # of those seen most often; the rest would add time and little else


class Settings(NamedTuple):
    size: int  # τ
    level: float | str  # ξ, or "auto"
    whole_forest: bool
    cohorts: Ids | None  # of the samples


class Cores(NamedTuple):
    """The cores of one look, and what explains why there are no more."""

    groups: Groups
    forest: Edges
    levels: Floats  # that a core needed at each size from τ up
    tested: Tested | None
    inconsistent: Ids  # members of cores that do not hold in every cohort


class Found(NamedTuple):
    """Arrays by variable, then arrays by module. Modules go by falling size."""

    labels: Ids
    followed: Ids  # the label, or for a loose variable the module that it follows
    is_core: Flags
    is_inconsistent: Flags
    representatives: Ids
    n_cores: Integers
    coherence: Floats  # of the core that holds the representative
    tree: Floats  # SciPy's linkage matrix


def find_modules(source: Source, settings: Settings) -> tuple[Found, Cores]:
    """Return the modules, and the cores of the first look."""
    first = _cores(source, settings, settings.whole_forest)
    search = _Search(source, settings)
    search.add(source, first)
    for _ in range(_MOST_LOOKS):
        if not search.may_look_under():
            break
        rest = search.residuals()
        level = settings.level if settings.level == "auto" else max(float(settings.level), LEAST_R)
        hidden = _cores(rest, settings._replace(level=level), floor=LEAST_R)
        if not len(hidden.groups.coherence):
            break
        search.add(rest, hidden)
    return search.result(), first


def _cores(
    source: Source, settings: Settings, whole_forest: bool = False, floor: float = 0.0
) -> Cores:
    size, tested = settings.size, None
    levels = np.maximum(core_levels(source, size, settings.level), floor)
    floor = float(levels.min())
    forest = source_forest(source, 0.0 if whole_forest else floor)
    groups = find_cores(at_least(forest, floor), source.n_nodes, size, levels)
    if settings.level == "auto":
        tested = significant(source, groups, forest, size, floor)
        groups = tested.groups
    inconsistent = np.empty(0, np.int32)
    if settings.cohorts is not None:
        # A core stays whole or goes, since its centre is found along its own edges.
        holds = holds_in_every_cohort(source, groups.labels, settings.cohorts)
        before, groups = groups, groups.only(np.unique(groups.labels[holds]))
        inconsistent = np.flatnonzero((before.labels >= 0) & (groups.labels < 0)).astype(np.int32)
    return Cores(groups, forest, levels, tested, inconsistent)


class _Search:
    """The modules found so far. `_cores` labels their cores' members, and `_labels` all members."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self._source, self._settings = source, settings
        self._cores = self._labels = np.full(source.n_nodes, -1, np.int32)
        self._is_inconsistent = np.zeros(source.n_nodes, np.bool_)
        self._centres, self._coherence = np.empty(0, np.int32), np.empty(0)
        self._n_cores = np.empty(0, np.int64)

    def add(self, origin: Source, found: Cores) -> None:
        """Merge in the cores that were found in `origin`, and grow all modules anew."""
        self._is_inconsistent[found.inconsistent] = True
        new, n_old = found.groups, len(self._centres)
        if not len(new.coherence):
            return
        cores = np.where(new.labels >= 0, new.labels + n_old, self._cores)
        with serial_blas():  # the same sums with any number of threads
            modules, followers = merge_cores(self._source, cores)
            self._cores = relabelled(cores, modules)
            self._labels = grown(self._source, self._cores, followers)

        # A module is represented by its most coherent core of the earliest look.
        coherence = np.append(self._coherence, new.coherence)
        is_new = np.arange(len(coherence)) >= n_old
        order = np.lexsort((-coherence, is_new))
        best = order[np.unique(modules[order], return_index=True)[1]]
        centres = np.append(self._centres, np.full(len(new.coherence), -1, np.int32))
        chosen = best[is_new[best]]
        centres[chosen] = _centres(origin, new, chosen - n_old)
        self._centres, self._coherence = centres[best], coherence[best]
        n_cores = np.append(self._n_cores, np.ones(len(new.coherence)))
        self._n_cores = np.bincount(modules, n_cores).astype(np.int64)

    def may_look_under(self) -> bool:
        count, n_samples = len(self._centres), self._source.n_samples
        return count > 0 and n_samples >= max(_MANY_SAMPLES, _SAMPLES_PER_MODULE * count)

    def residuals(self) -> Source:
        """Return what the modules' scores leave of the variables.

        Dividing by depth cannot lift a zero, so depth is still a weak factor of shallow counts. The
        genes in no module measure it, and their score is removed too.
        """
        source, labels = self._source, self._labels
        if source.dataset.depth is not None:
            n_seen = np.where((labels < 0) & (source.status == USABLE), source.dataset.n_nonzero, 0)
            least = max(np.sort(n_seen)[-_DEPTH_GENES:][0], 1)
            labels = np.where(n_seen >= least, labels.max() + 1, labels)
        core_sizes = np.bincount(self._cores + 1)[self._cores + 1]
        is_set_aside = (self._cores >= 0) & (core_sizes < _LARGE_CORE)
        # Regression spreads a rare variable's few values over all samples, as if they were many.
        is_set_aside |= source.dataset.n_nonzero < LEAST_SEEN
        is_set_aside[self._centres] = True  # so that no module loses its representative
        return source.residuals(estimate_factors(source.unit, labels).scores, is_set_aside)

    def result(self) -> Found:
        source, labels = self._source, self._consistent(self._labels)
        groups = Clusters.of(labels)
        order = np.lexsort((groups.members[groups.offsets[:-1]], -groups.sizes))
        labels = only(labels, order)
        followed, tree = labels, np.empty((0, 4))
        if len(order):
            with serial_blas():
                factors = estimate_factors(source.unit, labels)
                offers = closest_groups(source, labels, factors.scores)
                tree = self._tree(labels, factors)
            followed = joined(source, labels, offers.take(offers.r >= LOOSE))
            followed = np.where(labels >= 0, labels, self._consistent(followed))
        by_variable = labels, followed, self._cores >= 0, self._is_inconsistent & (labels < 0)
        by_module = self._centres[order], self._n_cores[order], self._coherence[order]
        return Found(*by_variable, *by_module, tree)

    def _tree(self, labels: Ids, pooled: Factors) -> Floats:
        """With cohorts, two modules are as close as in the cohort where they are least so."""
        views = [pooled]
        if (cohorts := self._settings.cohorts) is not None:
            views = [each for each, _ in factors_by_cohort(self._source, labels, cohorts)]
        return average_linkage(map(corrected_scores, views), self._source.unit.measure.signed)

    def _consistent(self, labels: Ids) -> Ids:
        """Drop the members outside the cores that do not follow their module in every cohort."""
        if self._settings.cohorts is None:
            return labels
        holds = holds_in_every_cohort(self._source, labels, self._settings.cohorts)
        is_dropped = (labels >= 0) & (self._cores < 0) & ~holds
        self._is_inconsistent |= is_dropped
        return np.where(is_dropped, np.int32(-1), labels)


def _centres(source: Source, cores: Groups, chosen: Integers) -> Ids:
    """Return the centres of the chosen cores, or the hubs of those too large to search."""
    centres = np.empty(len(chosen), np.int32)
    is_small = cluster_sizes(cores.labels)[chosen] <= LARGEST_CENTRED
    if len(small := chosen[is_small]):
        centres[is_small] = dense_centres(source.correlation, cores.only(small))
    for place in np.flatnonzero(~is_small):
        factors = estimate_factors(source.unit, only(cores.labels, chosen[[place]]))
        centres[place] = factors.groups.members[factors.closeness.round(12).argmax()]
    return centres
