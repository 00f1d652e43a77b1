"""Read the data for the test: few columns, in few calls, on a bounded number of rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from gpucore.core.significance.dependence import group_means
from gpucore.core.significance.pairs import FEW_SAMPLES, Limits, PairTest
from gpucore.core.significance.permutation import LEAST_SHARE, Pairs, pair_up, tie_chance
from gpucore.core.significance.rows import Depth
from gpucore.core.source import Source
from gpucore.data.inputs.matrices import dense
from gpucore.data.measures.null import gaussian_tail
from gpucore.runtime.dtypes import Flags, Floats, Ids, Integers
from gpucore.runtime.threads import stream
from gpucore.values.graphs import Edges

# A tall table is read at more and more rows. Strong pairs need only the first stage. The last is
# enough for r = 0.03, and for a programme of one cell in a thousand.
STAGES = (128, 2048, 32_768)
_EARLY_SHARE = 0.1  # of its limit, for a p-value to count before the last stage
_MOST_LEAKED = 0.5  # of a column's variance; samples that hold more are the column itself
_SAMPLED_COLUMNS, _SAMPLED_VALUES = 128, 1 << 14  # the least of each, to learn about the rows
_ROUNDING = 1e-6  # of a correlation between float32 values
_KEY_ROWS = 8  # their values put the columns in an order that does not depend on the table's
_READ_VALUES, _PAIRED_VALUES = 1 << 24, 1 << 18  # in one call for data, and on one thread


class StagedTest:
    """Tests pairs within groups. In group g, p-values from `lowest[g]` to `highest[g]` matter."""

    def __init__(self, source: Source, labels: Ids, lowest: Floats, highest: Floats) -> None:
        self._source, self._labels, self._lowest, self._highest = source, labels, lowest, highest
        self._columns, self._stages = _columns_by_content(source), dict[int, _Stage]()

    def p_values(self, edges: Edges) -> tuple[Floats, Any]:
        """Return each pair's p-value and `Cause`. The pairs of one group are adjacent."""
        group = self._labels[edges.u]
        limits = Limits(group, self._lowest[group], self._highest[group])
        early = limits._replace(lowest=_EARLY_SHARE * limits.lowest)
        p_values, causes = np.ones(edges.size), np.zeros(edges.size, np.int8)
        last = min(self._source.n_samples, STAGES[-1])
        for n_rows in [n_rows for n_rows in STAGES if 3 * n_rows <= last]:
            could_pass = (1 - edges.weight**2) ** (n_rows / 2) < early.lowest
            due = could_pass & (p_values > early.lowest)
            p_values[due], causes[due] = self._test(edges.take(due), early.take(due), n_rows)
        due = p_values > early.lowest
        if last < self._source.n_samples:  # weaker pairs would need more rows than are read
            due &= gaussian_tail(last, edges.weight) <= limits.highest
        p_values[due], causes[due] = self._test(edges.take(due), limits.take(due), last)
        return p_values, causes

    def _test(self, edges: Edges, limits: Limits, n_rows: int) -> tuple[Floats, Any]:
        p_values, causes = np.ones(edges.size), np.zeros(edges.size, np.int8)
        for run in _runs(limits.group, _READ_VALUES // n_rows):
            if n_rows not in self._stages:
                self._stages[n_rows] = _Stage(self._source, self._columns, n_rows)
            found = self._stages[n_rows].p_values(edges.take(run), limits.take(run))
            p_values[run], causes[run] = found
        return p_values, causes


class _Stage:
    """Some of the table's rows. With repeated samples, the means of their groups count too."""

    def __init__(self, source: Source, columns: Ids, n_rows: int) -> None:
        self._source, self._rows = source, _spread(source.n_samples, n_rows)
        nodes = columns[_spread(len(columns), max(_SAMPLED_COLUMNS, _SAMPLED_VALUES // n_rows))]
        sample = self._as_measured(source.dataset.block(nodes, self._rows))
        self._last_read = np.empty(0, np.int32), np.empty((n_rows, 0))
        self._least_share = LEAST_SHARE
        if source.dataset.removed is not None:
            # Regression leaks an outlier into other samples, by at most its row's leverage.
            leverage = source.dataset.leverage(_spread(source.n_samples, STAGES[-1])).max()
            self._least_share = min(LEAST_SHARE + leverage, _MOST_LEAKED)
        depth, self._groups = Depth.of(source.dataset, self._rows), None
        if source.groups is not None:
            codes = np.unique(source.groups[self._rows], return_inverse=True)[1]
            self._groups = codes.astype(np.int32)
            means = group_means(sample, self._groups)[0]
            self._among = PairTest(source, means, nodes, depth and depth.means(self._groups), None)
        self._within = PairTest(source, sample, nodes, depth, self._groups)

    def p_values(self, edges: Edges, limits: Limits) -> tuple[Floats, Any]:
        """Read the pairs' columns in one call, and share the pairs among threads."""
        held = np.union1d(edges.u, edges.v)
        test = partial(self._test, self._read(held), held)
        parts = _runs(limits.group, _PAIRED_VALUES // len(self._rows))
        tasks = [(edges.take(part), limits.take(part)) for part in parts]
        found = stream(test, tasks, min(self._source.backend.n_threads, len(tasks)))
        p_values, causes = map(np.concatenate, zip(*found, strict=True))
        if self._source.model is not None and self._source.n_samples < FEW_SAMPLES:
            # Small counts often agree exactly, and preparing them has hidden their ties.
            given = np.ascontiguousarray(dense(self._source.dataset.values[:, held]).T)
            pairs = pair_up(given, held.searchsorted(edges.u), held.searchsorted(edges.v))
            p_values = np.maximum(p_values, tie_chance(pairs))
        return p_values, causes

    def _read(self, nodes: Ids) -> Floats:
        """Return the block of ascending `nodes`. A retry finds most of them in the last one."""
        known, last = self._last_read
        is_new = ~np.isin(nodes, known)
        if is_new.all():
            block = self._source.dataset.block(nodes, self._rows)
        else:
            block = last[:, known.searchsorted(nodes).clip(max=len(known) - 1)]
            if is_new.any():
                block[:, is_new] = self._source.dataset.block(nodes[is_new], self._rows)
        self._last_read = nodes, block
        return block

    def _test(self, block: Floats, held: Ids, task: tuple[Edges, Limits]) -> tuple[Floats, Any]:
        edges, limits = task
        nodes, ends = np.unique([edges.u, edges.v], return_inverse=True)
        block = block[:, held.searchsorted(nodes)]
        values = self._as_measured(block)
        u, v = ends.reshape(2, -1)
        pairs = pair_up(values, u, v, self._least_share)
        if self._groups is None:
            p_values, causes = self._within.p_values(pairs, nodes, limits)
        else:
            limits = limits._replace(lowest=limits.lowest / 2)
            within, causes = self._within.p_values(pairs, nodes, limits)
            means = pair_up(group_means(values, self._groups)[0], u, v)
            among, _ = self._among.p_values(means, nodes, limits)
            p_values = 2 * np.minimum(within, among)  # Bonferroni's correction for two tries
        if len(self._rows) < self._source.n_samples:
            p_values[self._are_missed(block, nodes, pairs, edges.weight)] = 1.0
        return p_values, causes

    def _are_missed(self, block: Floats, nodes: Ids, pairs: Pairs, weights: Floats) -> Flags:
        """Mark the pairs that vary mostly in other rows, as residuals of rare genes do.

        These rows then show a far closer pair than the table does, or little of its variance.
        """
        gap = 1 - np.abs(pairs.r)
        is_missed = 10 * gap < 1 - weights - _ROUNDING
        if len(self._rows) < min(self._source.n_samples, STAGES[-1]):
            is_missed |= gap < _ROUNDING  # only more rows tell these from true duplicates
        removed = self._source.dataset.removed
        if removed is not None:
            squares = np.nansum(block**2, axis=0) * self._source.n_samples / len(block)
            is_faint = squares < self._least_share * removed.squares[nodes]
            is_missed |= is_faint[pairs.u] | is_faint[pairs.v]
        return is_missed

    def _as_measured(self, block: Floats) -> Floats:
        """Return a row for each column of a prepared block, scaled so that powers stay finite."""
        values = np.array(block.T, np.float64, order="C")
        self._source.correlation.measure.transform_observed(values)
        largest = np.fmax(np.fmax.reduce(values, axis=1), -np.fmin.reduce(values, axis=1))
        return np.ldexp(values, -np.frexp(largest)[1][:, None], out=values)


def _columns_by_content(source: Source) -> Ids:
    """Return the usable columns, in an order that their values decide."""
    block = source.dataset.block(slice(None), _spread(source.n_samples, _KEY_ROWS))
    key = sum(np.nan_to_num(row) / np.sqrt(place + 2) for place, row in enumerate(block))
    key = np.take(key, source.usable)
    order = np.argsort(key)
    if (np.diff(key[order]) == 0).any():  # only ties need the sort on two keys, which is far slower
        order = np.lexsort((source.correlation.squares[source.usable], key))
    return source.usable[order]


def _spread(total: int, count: int) -> Integers:
    """Pick a position in each of `count` equal runs. A fixed step could miss a periodic design."""
    if count >= total:
        return np.arange(total)
    starts = np.arange(count + 1) * total // count
    return np.random.default_rng(0).integers(starts[:-1], starts[1:])


def _runs(group: Ids, size: int) -> Iterator[slice]:
    """Cut ascending `group` into runs of at most `size`, between groups where that is possible."""
    start = 0
    while start < len(group):
        stop = start + size
        if stop < len(group) and group[stop] != group[start]:
            stop = int(np.searchsorted(group, group[stop]))
        yield slice(start, stop)
        start = stop
