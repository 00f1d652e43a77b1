"""From cores to modules: merge, choose representatives, grow and describe. All on the host."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from gpucore.backends.components import HELD_VALUES, Component, Members
from gpucore.backends.interface import Clusters, Correlation, Groups
from gpucore.backends.scores import Scores, correlate, standardise
from gpucore.core.clusters import list_members
from gpucore.core.details import dense_centres
from gpucore.core.source import Source
from gpucore.data.inputs.arrays import to_host
from gpucore.data.preparation import Prepared, Recipe
from gpucore.modules.growth import Closest, closest, joiners
from gpucore.modules.merging import merge_profiles
from gpucore.modules.scoring import Loadings, LoadingsMaker
from gpucore.runtime.dtypes import Flags, Floats, Ids, Integers
from gpucore.runtime.progress import progress
from gpucore.runtime.threads import serial_blas, stream

Result = TypeVar("Result")

LARGEST_CENTRED = 2000  # members; the search for a centre holds the weights of all their pairs

_BLOCK_VALUES = 1 << 18  # of data, and of correlations, in one step of growth
_LEAST_WIDTH = 64


class Modules(NamedTuple):
    """Arrays by variable, then arrays by module. Modules go by falling size."""

    labels: Ids
    is_core: Flags
    membership: Floats  # kME in the variable's own module
    representatives: Ids
    n_cores: Integers
    coherence: Floats  # of the most coherent core
    top_sample: Ids
    top_share: Floats


class _Summary(NamedTuple):
    component: Component
    membership: Floats


def grow_modules(source: Source, cores: Groups, recipe: Recipe) -> tuple[Modules, Loadings]:
    """Return the modules of some cores, and what scores other samples on them."""
    if not len(cores.coherence):
        ids, figures = np.empty(0, np.int32), np.empty(0)
        by_variable = cores.labels, cores.labels >= 0, np.full(source.n_nodes, np.nan)
        return Modules(*by_variable, ids, ids, figures, ids, figures), Loadings.join([])
    with serial_blas():  # the same sums with any number of threads
        return _Search(source, recipe).run(cores)


class _Search:
    def __init__(self, source: Source, recipe: Recipe) -> None:
        assert isinstance(source.weights, Correlation)
        values = to_host(source.values)
        self._source, self._weights = source, source.weights
        self._block = (source.prepared or Prepared(values)).block
        self._maker = LoadingsMaker(values, recipe)
        self._measure, self._n = source.weights.measure, source.weights.columns.n_samples

    def run(self, cores: Groups) -> tuple[Modules, Loadings]:
        count, summaries = len(cores.coherence), self._summaries(cores.labels)
        profiles = np.array([each.component.profile for each in summaries])
        owner = merge_profiles(profiles, self._measure.signed)
        by_coherence = np.argsort(-cores.coherence, kind="stable")
        best = by_coherence[np.unique(owner[by_coherence], return_index=True)[1]]
        centres = self._centres(cores, best, summaries)

        labels, n_cores = np.append(owner, np.int32(-1))[cores.labels], np.bincount(owner)
        merged = np.flatnonzero(n_cores > 1)
        summaries = [summaries[core] for core in best]
        if len(best) < count:
            again = self._summaries(_only(labels, merged, len(best)))
            for module, summary in zip(merged, again, strict=True):
                summaries[module] = summary
        labels = self._grown(labels, summaries)

        first = np.unique(labels[labels >= 0], return_index=True)[1]
        order = np.lexsort((first, -np.bincount(labels[labels >= 0])))
        labels, centres = _only(labels, order, len(order)), centres[order]
        membership, loadings = self._described(labels, centres)
        by_module = centres, n_cores[order], cores.coherence[best][order]
        top = self._weights.top_samples(_listed(labels))
        return Modules(labels, cores.labels >= 0, membership, *by_module, *top), loadings

    def _each(self, labels: Ids, task: Callable[[int, Members, Ids], Result]) -> Iterator[Result]:
        """Yield the task's result for each label, given its members and their ids."""
        members, offsets = _listed(labels)

        def run(label: int) -> Result:
            nodes = members[offsets[label] : offsets[label + 1]]
            return task(label, Members(self._block, nodes, self._n, self._measure), nodes)

        at_once = max(HELD_VALUES // (self._n * int(np.diff(offsets).max())), 1)
        with progress("Eigengenes", len(offsets) - 1) as advance:
            threads = min(self._source.backend.n_threads, at_once)
            for result in stream(run, range(len(offsets) - 1), threads):
                advance(1)
                yield result

    def _summary(self, members: Members, anchor: int = 0) -> _Summary:
        component = members.component(anchor)
        profile = standardise(component.profile[:, None], self._measure)
        parts = [self._correlate(block, profile)[0][:, 0] for block in members]
        return _Summary(component, np.concatenate(parts))

    def _summaries(self, labels: Ids) -> list[_Summary]:
        """Summarise groups, each along its members as a whole."""

        def summarise(_label: int, members: Members, _nodes: Ids) -> _Summary:
            component, r = self._summary(members)
            sign = -1 if np.nansum(r) < 0 else 1
            return _Summary(component._replace(profile=sign * component.profile), sign * r)

        return list(self._each(labels, summarise))

    def _correlate(self, block: Scores, profiles: Scores) -> tuple[Floats, Ids]:
        return correlate(block, profiles, self._weights.min_overlap)

    def _centres(self, cores: Groups, chosen: Integers, summaries: list[_Summary]) -> Ids:
        """Return the centres of the chosen cores, or the hubs of those too large to search."""
        members, offsets = list_members(cores)
        is_small, centres = (
            np.diff(offsets)[chosen] <= LARGEST_CENTRED,
            np.empty(len(chosen), np.int32),
        )
        if len(small := chosen[is_small]):
            labels = _only(cores.labels, small, len(cores.coherence))
            centres[is_small] = dense_centres(self._weights, Groups(labels, cores.coherence[small]))
        for k in np.flatnonzero(~is_small):
            closeness = self._measure.weigh(summaries[chosen[k]].membership)
            centres[k] = members[offsets[chosen[k]] + np.nanargmax(closeness.round(12))]
        return centres

    def _grown(self, labels: Ids, summaries: list[_Summary]) -> Ids:
        source, measure = self._source, self._measure
        profiles = standardise(np.array([each.component.profile for each in summaries]).T, measure)
        free = source.usable[labels[source.usable] < 0]
        if not len(free):
            return labels
        step = max(_BLOCK_VALUES // max(self._n, len(summaries)), _LEAST_WIDTH)

        def measure_run(start: int) -> Closest:
            block = standardise(self._block(free[start : start + step]), measure)
            r, count = self._correlate(block, profiles)
            return closest(r if measure.signed else np.abs(r, out=r), count)

        parts = []
        with progress("Growing modules", len(free)) as advance:
            for part in stream(measure_run, range(0, len(free), step), source.backend.n_threads):
                parts.append(part)
                advance(step)
        found = Closest(*map(np.concatenate, zip(*parts, strict=True)))
        medians = np.array([np.nanmedian(measure.weigh(each.membership)) for each in summaries])
        sizes = np.bincount(labels[labels >= 0])
        joins = joiners(found, medians, sizes, measure.signed, source.lost_samples)
        labels[free[joins]] = found.module[joins]
        return labels

    def _described(self, labels: Ids, centres: Ids) -> tuple[Floats, Loadings]:
        membership = np.full(len(labels), np.nan)

        def describe(label: int, members: Members, nodes: Ids) -> Loadings:
            component, membership[nodes] = self._summary(
                members, nodes.searchsorted(centres[label])
            )
            return self._maker.loadings(members, component)

        return membership, Loadings.join(list(self._each(labels, describe)))


def _listed(labels: Ids) -> Clusters:
    return list_members(Groups(labels, np.empty(labels.max() + 1)))


def _only(labels: Ids, kept: Integers, count: int) -> Ids:
    """Number the kept labels in the order given, and drop the others."""
    numbers = np.full(count + 1, -1, np.int32)
    numbers[kept] = np.arange(len(kept))
    return numbers[labels]
