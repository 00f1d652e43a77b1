"""The variables as centred columns of length 1, and the algebra that modules need of them.

A product of two such columns is their correlation. A gap counts as 0. Sums have a fixed order, so
every back end gives the same bits. The one exception is `Profiles.products`, a matrix product whose
last digits may differ; it is compared with thresholds and never reported.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.backends.interface import Backend, Clusters, Columns
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.matrices import column_exponents
from gpucore.data.measures import Measure
from gpucore.runtime.dtypes import Floats, Ids

HELD_VALUES = 1 << 22  # of sums over the samples, at once


@dataclass
class Profiles:
    """Weighted sums of unit columns, one for each group."""

    vectors: Floats  # a row for each sum, on the host; their products are those of the sums
    products: Callable[[Ids], Any]  # from variables to their resident products with all the sums


class UnitColumns(ABC):
    """Weights come in the order of `groups.members`, and so do results for members."""

    backend: Backend
    measure: Measure
    n_samples: int
    count: Ids  # of each variable's observed samples

    @abstractmethod
    def within(self, groups: Clusters, weights: Floats) -> Floats:
        """Return each member's product with the weighted sum of its own group."""

    @abstractmethod
    def profiles(self, groups: Clusters, weights: Floats) -> Profiles:
        """Return the weighted sum of each group."""


class HeldColumns(UnitColumns):
    """Unit columns that a back end holds, value by value. Their `vectors` run over the samples."""

    def __init__(self, backend: Backend, columns: Columns, measure: Measure) -> None:
        self.backend, self.columns, self.measure = backend, columns, measure
        self.n_samples = columns.n_samples
        figures = columns.count, columns.mean, columns.fill, columns.squares, columns.trend
        self.count, self.mean, fill, squares, trend = backend.fetch(*figures)
        self.scale = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
        # A column's background is its row of these coefficients, times `_background_rows`.
        level = fill - self.mean if columns.is_sparse else np.zeros(len(fill))
        self._background = np.column_stack([level, -trend] if columns.rank else [level])
        self._has_background = columns.is_sparse or columns.rank > 0

    @classmethod
    def of(cls, dataset: Dataset, backend: Backend) -> "HeldColumns":
        return cls(backend, dataset_columns(dataset, backend), dataset.measure)

    def within(self, groups: Clusters, weights: Floats) -> Floats:
        products = np.empty(len(weights))
        for _, places, batch in self.batches(groups):
            if self._has_background:
                products[places] = self.project(batch, self.add(batch, weights[places]))
            else:
                scale = self.scale[batch.members]
                found = self.backend.sums.within(self.columns, batch, weights[places] * scale)
                products[places] = self.backend.fetch(found)[0] * scale
        return products

    def profiles(self, groups: Clusters, weights: Floats) -> Profiles:
        sums = self.add(groups, weights)
        return Profiles(self.backend.fetch(sums)[0], self.products_with(sums))

    def products_with(self, vectors: Any) -> Callable[[Ids], Any]:
        """Return a function from variables to their products with some resident rows."""
        if self._has_background:
            return self._stored_products(vectors)
        return self._dense_products(vectors)

    def correlations(self, groups: Clusters, profiles: Floats) -> Floats:
        """Return each member's r with its group's row of `profiles`, over its observed samples."""
        xp, count = self.backend.xp, self.count[groups.members]
        centred = profiles - profiles.mean(axis=1, keepdims=True)
        resident, squares = xp.asarray(centred), np.sum(centred**2, axis=1)[groups.owners]
        if (count < self.n_samples).any():
            total = self.project(groups, resident, presence=True)
            squares = self.project(groups, resident * resident, presence=True) - total**2 / count
        return self.project(groups, resident) / np.sqrt(np.maximum(squares, 1e-12))

    def batches(self, groups: Clusters) -> Iterator[tuple[slice, slice, Clusters]]:
        """Yield runs of groups whose sums fit in memory, with the places of their members."""
        return groups.batches(np.full(len(groups.sizes), self.n_samples), HELD_VALUES)

    def add(self, groups: Clusters, weights: Floats, presence: bool = False) -> Any:
        """Return the resident sums, a row for each group.

        With `presence`, a column counts as 1 where it is observed and 0 elsewhere.
        """
        xp, nodes = self.backend.xp, groups.members
        weights = weights if presence else weights * self.scale[nodes]
        sums = self.backend.sums.add(self.columns, groups, weights, presence)
        if presence or self._has_background:
            terms = weights[:, None] * self._coefficients(nodes, presence)
            totals = xp.asarray(groups.totals(terms))
            for c in range(terms.shape[1]):
                sums += totals[:, c, None] * self._background_rows[c]
        return sums

    def project(self, groups: Clusters, profiles: Any, presence: bool = False) -> Floats:
        """Return each member's product with its group's row of the resident `profiles`."""
        backend, nodes, owners = self.backend, groups.members, groups.owners
        products = backend.sums.project(self.columns, nodes, owners, profiles, presence)
        products = backend.fetch(products)[0]
        if presence or self._has_background:
            coefficients = self._coefficients(nodes, presence)
            along = self._along_background(profiles)[: coefficients.shape[1]]
            products += np.sum(coefficients * along.T[owners], axis=1)
        return products if presence else products * self.scale[nodes]

    def _coefficients(self, nodes: Ids, presence: bool) -> Floats:
        return np.ones((len(nodes), 1)) if presence else self._background[nodes]

    @cached_property
    def _background_rows(self) -> Any:
        """A row of ones, and then the basis."""
        ones = self.backend.xp.ones((1, self.n_samples))
        return self.backend.xp.vstack([ones, self.columns.basis]) if self.columns.rank else ones

    def _along_background(self, profiles: Any) -> Floats:
        """Return the products of the background's rows with the profiles, on the host."""
        xp, rows = self.backend.xp, self._background_rows
        nodes, owners = np.indices((len(rows), len(profiles)), np.int32).reshape(2, -1)
        columns = plain_columns(xp, rows.T, xp.zeros(len(rows)))
        products = self.backend.sums.project(columns, nodes, owners, profiles, False)
        return self.backend.fetch(products)[0].reshape(len(rows), -1)

    def _stored_products(self, sums: Any) -> Callable[[Ids], Any]:
        xp, along = self.backend.xp, self._along_background(sums)
        side_by_side = xp.ascontiguousarray(sums.T)

        def products(nodes: Ids) -> Any:
            block = self.backend.sums.multiply(self.columns, nodes, side_by_side)
            block += xp.asarray(self._background[nodes] @ along)
            return block * xp.asarray(self.scale[nodes, None])

        return products

    def _dense_products(self, sums: Any) -> Callable[[Ids], Any]:
        xp, values = self.backend.xp, self.columns.values.reshape(-1, self.n_samples)

        def products(nodes: Ids) -> Any:
            block = values[xp.asarray(nodes)] - xp.asarray(self.mean[nodes, None])
            block *= xp.asarray(self.scale[nodes, None])
            if (self.count[nodes] < self.n_samples).any():
                block = xp.where(block == block, block, 0.0)
            return block @ sums.T

        return products


def dataset_columns(dataset: Dataset, backend: Backend) -> Columns:
    """Hand the prepared table to a back end."""
    table, removed = dataset.table, dataset.removed
    if removed is None or not sparse.issparse(table):
        return backend.columns(table, dataset.measure)
    xp, scales = backend.xp, np.ldexp(1.0, -column_exponents(table))
    columns = plain_columns(xp, table, np.zeros(len(scales)))
    gaps = np.diff(np.flatnonzero(np.isnan(table.data)).searchsorted(table.indptr))
    return columns._replace(
        values=columns.values * xp.asarray(np.repeat(scales, np.diff(table.indptr))),
        squares=xp.asarray(removed.squares * scales**2),
        count=xp.asarray((table.shape[0] - gaps).astype(np.int32)),
        basis=xp.asarray(removed.basis),
        trend=xp.asarray(removed.trend * scales[:, None]),
    )


def plain_columns(xp: Any, table: Any, mean: Floats) -> Columns:
    """Lay out a table without scaling it, as if its columns had this mean and a length of 1."""
    (n, p), is_sparse = table.shape, sparse.issparse(table)
    if is_sparse:
        values, rows, bounds = table.data, table.indices, table.indptr
    else:
        values, rows, bounds = table.T, np.empty(0), np.arange(p + 1) * n
    bounds = xp.asarray(bounds, np.int64)
    return Columns(
        values=xp.ascontiguousarray(xp.asarray(values, np.float64)).reshape(-1),
        rows=xp.asarray(rows, np.int32),
        starts=bounds[:-1],
        stops=bounds[1:],
        fill=xp.zeros(p),
        mean=xp.asarray(mean),
        squares=xp.ones(p),
        count=xp.full(p, n, np.int32),
        centred=xp.ones(p, np.bool_),
        n_samples=n,
        is_sparse=is_sparse,
        basis=xp.empty((0, 0)),
        trend=xp.empty((0, 0)),
    )
