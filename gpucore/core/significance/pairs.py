"""The p-value of a pair of variables, whatever their values and the table's rows are like."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.gather import host_values
from gpucore.backends.interface import Correlation
from gpucore.core.significance.causes import Cause
from gpucore.core.significance.depth import find_depths, given_columns
from gpucore.core.significance.permutation import Pairs, pair_up, permutation_tail, tie_chance
from gpucore.core.significance.rows import MOST_MEMORY, Rows, learn_rows
from gpucore.core.significance.shapes import Shapes, could_be_gaussian, twin_chance
from gpucore.core.source import Source
from gpucore.data.measures import Spearman
from gpucore.data.measures.null import gaussian_tail
from gpucore.runtime.dtypes import Flags, Floats, Ids
from gpucore.values.graphs import Edges

FIRST_ROWS = 128  # of a tall table; most pairs need no more
_GROWTH = 4  # of the number of rows from one look to the next
_EARLY_SHARE = 0.1  # of its limit, for a p-value to count before all rows are read
_RANK_SHARE = 0.5  # the same, for the p-value of ranks
_ONE_SAMPLE = 0.5  # of r; a sample that can give this much makes the pair
# With so many rows, and so many pairs that pass, a group has no need of the Gaussian tail.
_MANY_ROWS, _MANY_PAIRS = 30, 24
_DEPTH_VALUES = 1 << 19
_FETCHED_VALUES, _PAIRED_VALUES, _SAMPLED_VALUES = 1 << 22, 1 << 17, 1 << 14


class Limits(NamedTuple):
    """The p-values that matter to each pair."""

    lowest: Floats  # one below this need not be exact
    usual: float
    highest: Floats  # nor need one above this

    def take(self, index: Any) -> "Limits":
        return Limits(self.lowest[index], self.usual, self.highest[index])

    def times(self, factor: float) -> "Limits":
        return Limits(self.lowest * factor, self.usual * factor, self.highest * factor)


class PairTest:
    """Tests pairs of a source's variables."""

    def __init__(self, source: Source) -> None:
        self._source, self._looks = source, dict[tuple[int, bool], _Look]()

    def p_values(self, edges: Edges, owner: Ids, limits: Limits) -> tuple[Floats, Any]:
        """Return each pair's p-value and `Cause`. Pairs of one `owner` are adjacent.

        A tall table is read at a growing number of evenly spaced rows, and a pair that is clearly
        significant on some of them is settled. Heavy tails leave values little evidence to give, so
        a pair that fails, though no one sample makes it, may still pass on its ranks.
        """
        p_values, causes = np.ones(edges.size), np.zeros(edges.size, np.int8)
        n, is_open = self._source.n_samples, np.ones(edges.size, np.bool_)
        is_broad, size = ~is_open, 0
        if (step := max(n // FIRST_ROWS, 1)) > 1:  # zeros say little, so they call for more rows
            probes = given_columns(self._source.dataset.values, _spaced(edges.u, 16), step)
            step = max(int(step * np.clip(_GROWTH * np.mean(probes != 0), 1 / 16, 1)), 1)
        while is_open.any():
            early = limits._replace(lowest=limits.lowest * (_EARLY_SHARE if step > 1 else 1))
            is_due = is_open
            if step > 1:  # only the pairs that so few rows could settle
                is_due = is_open & ((1 - edges.weight**2) ** (n / step / 2) < early.lowest)
            size = _FETCHED_VALUES * step // (2 * n)
            for part in _parts(np.flatnonzero(is_due), owner, size):
                found = self._look(step).test(edges.take(part), owner[part], early.take(part))
                p_values[part], causes[part], is_broad[part] = found
                is_open[part] = p_values[part] > early.lowest[part]
            if step == 1:
                break
            step = step // _GROWTH if step >= 2 * _GROWTH else 1
        for part in _parts(np.flatnonzero(is_broad & (p_values > limits.usual)), owner, size):
            ranks = self._look(1, ranked=True)
            found = ranks.test(edges.take(part), owner[part], limits.take(part).times(_RANK_SHARE))
            p_values[part] = np.minimum(p_values[part], found[0] / _RANK_SHARE)
        return p_values, causes

    def _look(self, step: int, ranked: bool = False) -> "_Look":
        if (step, ranked) not in self._looks:
            self._looks[step, ranked] = _Look(self._source, step, ranked)
        return self._looks[step, ranked]


class _Look:
    """The table, or its ranks, at every `step`th row."""

    def __init__(self, source: Source, step: int, ranked: bool) -> None:
        assert isinstance(source.weights, Correlation)
        self._source, self._step, self._weights = source, step, source.weights
        self._measure = Spearman() if ranked else self._weights.measure
        is_raw = source.model is None  # adjusted zeros would rank as the covariates do
        self._may_rank = is_raw and step == 1 and not isinstance(self._measure, Spearman)
        n, usable = len(range(0, source.n_samples, step)), source.usable
        most = max(_FETCHED_VALUES // n, 32)
        nodes = _spaced(usable, min(np.clip(_SAMPLED_VALUES // n, 128, 1024), most))
        depths = find_depths(source.dataset.values, nodes, step, source.is_normalised)
        if depths and len(wider := _spaced(usable, min(n // 2, _DEPTH_VALUES // n))) > len(nodes):
            # Many rows would reveal what a rough measure of depth leaves behind.
            depths = find_depths(source.dataset.values, wider, step, source.is_normalised) or depths
        self._level = depths[0] if depths and not source.is_normalised else None
        self._sample = self._fetch(nodes)
        self.rows: Rows = learn_rows(self._sample, depths, self._measure)

    @cached_property
    def _shapes(self) -> Shapes:
        return Shapes(self.rows.sample)

    def test(self, edges: Edges, owner: Ids, limits: Limits) -> tuple[Floats, Any, Flags]:
        """Return p-values and causes, and mark the pairs that their ranks might save."""
        nodes, ends = np.unique([edges.u, edges.v], return_inverse=True)
        given = np.ascontiguousarray(self._fetch(nodes)[:, self.rows.kept])
        cleaned = self.rows.clean(given) if self.rows.changes_values else given
        u, v = ends.reshape(2, -1)
        found = [
            self._test(given, cleaned, u[k], v[k], owner[k], limits.take(k))
            for k in _parts(np.arange(len(u)), owner, _PAIRED_VALUES // given.shape[1])
        ]
        p_values, causes, is_broad, sign = map(np.concatenate, zip(*found, strict=True))
        k = np.flatnonzero((sign < 0) & (p_values <= limits.highest))
        if self._level is not None and len(k):
            # Large shares of one total push each other down, but their ratios to the rest do not.
            ratios = given_columns(self._source.dataset.values, nodes, self._step)
            ratios /= np.where(self._level > 0, self._level, np.nan)
            self._measure.transform_observed(ratios)
            closed = permutation_tail(pair_up(ratios, u[k], v[k], sign[k]), limits.lowest[k])
            causes[k[closed > limits.usual]] = Cause.DEPTH
            p_values[k] = np.maximum(p_values[k], closed)
        if self._source.model is not None:
            raw = given_columns(
                self._source.dataset.values, nodes, self._step
            )  # preparing hides ties
            p_values = np.maximum(p_values, tie_chance(pair_up(raw, u, v), if_tied=True))
        return p_values, causes, is_broad

    def _fetch(self, nodes: Ids) -> Floats:
        values = host_values(self._source.backend, self._weights.columns, nodes, self._step)
        if self._measure is not self._weights.measure:
            self._measure.transform_observed(values)
        return values

    def _test(
        self, given: Floats, cleaned: Floats, u: Any, v: Any, owner: Ids, limits: Limits
    ) -> tuple[Floats, Any, Flags, Floats]:
        rows, sign, group = self.rows, np.zeros(len(u)), np.unique(owner, return_inverse=True)[1]
        plain = pairs = pair_up(given, u, v, sign)
        if rows.changes_values:
            pairs = pair_up(cleaned, u, v, sign)
        memory = np.maximum(_own_memory(pairs, group, given.shape[1]), rows.memory)
        redundancy = np.full(len(u), rows.redundancy)
        if memory.any():
            pairs = pair_up(cleaned, u, v, sign, memory)
            left = np.where(memory > rows.memory, _pooled(pairs.own_lag, group) ** 2, 0.0)
            redundancy = np.maximum(redundancy, (1 + left) / (1 - left))
        if len(rows.trends) > 1:
            spread = [rows.spread_by_depth(cleaned[end]) for end in (u, v)]
            redundancy *= 1 + np.maximum(np.einsum("ij,ij->i", *spread), 0)
        lost = self._source.lost_samples * pairs.shared / self._source.n_samples
        n_left = pairs.shared / redundancy - lost - (len(rows.trends) - 1)

        # f copies of each sample raise a p-value to the power f.
        distinct = pairs.shared / rows.copies - lost - (len(rows.trends) - 1)
        power = np.maximum(distinct - 2, 1e-3) / np.maximum(pairs.shared - 2, 1)
        p_values = permutation_tail(pairs, limits.lowest ** (1 / power)) ** power
        gaussian = gaussian_tail(n_left, np.fmax(pairs.r, 0), limits.lowest)
        if pairs is not plain:
            p_values = np.maximum(p_values, permutation_tail(plain, limits.lowest))
        wanted = (p_values > limits.lowest) & (gaussian <= limits.highest)
        wanted &= p_values > np.minimum(limits.usual, 10 * gaussian)
        n_passed = np.bincount(group, p_values <= limits.usual)
        is_safe = (n_passed >= _MANY_PAIRS) | (n_passed == np.bincount(group))
        wanted &= (pairs.shared < _MANY_ROWS) | ~is_safe[group]
        if self._step == 1 and wanted.any():
            for k in self._gaussian_groups(plain, group, wanted & (memory == rows.memory)):
                own = group == k
                nodes = np.union1d(u[own], v[own])
                if twin_chance(given[nodes], self._sample[:, rows.kept]) > limits.usual / 1000:
                    continue
                members = rows.news(cleaned[nodes])
                n_shared = min(int(np.median(pairs.shared[own])), members.shape[1])
                exponent = self._shapes.exponent(members, n_shared) if n_shared > 2 else 0.0
                p_values[own] = np.minimum(p_values[own], gaussian[own] ** exponent)
        p_values = np.maximum(p_values, gaussian)
        causes = np.full(len(u), Cause.FEW_VALUES, np.int8)
        if (is_weak := gaussian > limits.usual).any():
            causes[is_weak] = rows.causes[0] if rows.causes else Cause.OVERLAP
            causes[is_weak & (memory > rows.memory) & (not rows.causes)] = Cause.SERIAL
            if self._source.has_gaps:
                shared = plain.shared * self._source.n_samples / given.shape[1]
                causes[gaussian_tail(shared - lost, plain.r) > limits.usual] = Cause.OVERLAP
        return p_values, causes, (plain.peak < _ONE_SAMPLE) & ~is_weak & self._may_rank, sign

    def _gaussian_groups(self, pairs: Pairs, group: Any, wanted: Flags) -> Any:
        """List the groups of wanted pairs whose values are not plainly tied or heavy-tailed."""
        if isinstance(self._measure, Spearman):
            return []
        is_asked = np.isin(group, group[wanted])
        pairs, group = pairs.take(is_asked), group[is_asked]
        ordered = np.sort(pairs.a, axis=1)
        ties = np.count_nonzero((np.diff(ordered, axis=1) == 0) & (ordered[:, 1:] != 0), axis=1)
        is_plain = (ties < pairs.shared / 3) & could_be_gaussian(pairs.peak, pairs.shared)
        return np.unique(group[_pooled(is_plain, group) > 0.5])


def _own_memory(pairs: Pairs, group: Any, n_rows: int) -> Floats:
    """Return the autocorrelation of groups that drift, though the rest of the table may not.

    Related variables differ by noise, even in a table sorted by group. Unrelated ones that drift
    side by side differ by another drift.
    """
    count = _pooled(pairs.shared, group)
    residual = _pooled(pairs.residual_lag, group) + 1 / count
    is_sure = residual > 4 / np.sqrt(count * np.bincount(group)[group])
    if not is_sure.any():
        return np.zeros(len(group))
    own = _pooled(pairs.own_lag, group) + 4 / count
    memory = np.clip(np.minimum(own, 2.5 * residual), 0, MOST_MEMORY)
    return np.where(is_sure, memory ** (count / n_rows), 0.0)


def _spaced(nodes: Ids, count: int) -> Ids:
    return nodes[np.linspace(0, len(nodes) - 1, min(count, len(nodes))).astype(np.intp)]


def _pooled(values: Any, group: Any) -> Floats:
    """Give each pair the mean over its group."""
    return np.bincount(group, np.nan_to_num(values))[group] / np.bincount(group)[group]


def _parts(index: Any, owner: Ids, size: int) -> Iterator[Any]:
    """Cut `index` into runs of about `size`, between owners where that is possible."""
    start, owners = 0, owner[index]
    while start < len(index):
        stop = start + max(size, 1)
        if stop < len(index) and owners[stop] != owners[start]:
            stop = int(np.searchsorted(owners, owners[stop]))
        yield index[start:stop]
        start = stop
