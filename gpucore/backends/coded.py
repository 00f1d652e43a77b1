"""Correlations and unit columns of cells, by algebra on the cross products of their codes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.backends import get_backend
from gpucore.backends.interface import Backend, Clusters, Correlation, Products, Sweep
from gpucore.backends.unit_columns import Profiles, UnitColumns
from gpucore.data.cells import CellDataset, Scores, project_codes
from gpucore.data.inputs.arrays import array_module, to_host
from gpucore.data.samples.codes import Members, stored_shares
from gpucore.data.samples.model import CELL_STEP
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.progress import Advance
from gpucore.runtime.threads import serial_blas
from gpucore.values.graphs import Edges

_COLLINEAR = 1e-8  # of the largest eigenvalue of some profiles' products


def multiply_cells(data: CellDataset, backend: Backend) -> "CodedColumns":
    """Sum the products of the codes, and remove their means and any covariates."""
    assert data.model is not None
    products = backend.cross_products(data.table, np.where(data.is_rare, 0, data.n_nonzero))
    if data.covariates is None:
        factors: Any = products.totals[:, None] / np.sqrt(data.shape[0])
    else:
        factors = sum(backend.over_blocks(partial(project_codes, data.basis), data.table))
        data = replace(data, model=replace(data.model, trend=factors * CELL_STEP))
    return CodedColumns(backend, data, products, factors)


class CodedColumns(UnitColumns):
    """Unit columns whose products are G - U U^T, scaled. U holds the `factors`.

    All but the products with G runs on the host. Their weights lie on a binary grid, where sums are
    exact, so results do not depend on where G is, or on whether it is stored at all.
    """

    def __init__(
        self,
        owner: Backend,
        data: CellDataset,
        products: Products,
        factors: Floats,
        scores: Scores | None = None,
    ) -> None:
        self.backend, self.measure = get_backend("cpu", owner.n_threads), data.measure
        self.owner, self.data, self.products, self.factors = owner, data, products, factors
        self.n_samples = data.shape[0]
        self.count = np.full(len(factors), self.n_samples, np.int32)
        self.similarity = products.similarity(factors, data.measure)
        squares = self.similarity.squares
        if data.covariates is not None or scores is not None:
            trend = factors[:, : data.basis.shape[1]] * CELL_STEP
            self.data = data.without(trend, squares * CELL_STEP**2, scores)
        self.scale = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))

    def within(self, groups: Clusters, weights: Floats) -> Floats:
        if not len(members := groups.members):
            return np.empty(0)
        weights, factors = weights * self.scale[members], self.factors[members]
        coarse = self._on_grid(groups, weights)
        parts = np.column_stack([coarse, self._on_grid(groups, weights - coarse)])
        along = groups.totals(factors * parts.sum(axis=1, keepdims=True))
        removed = np.sum(factors * along[groups.owners], axis=1)
        return (self.products.within(groups, parts).sum(axis=1) - removed) * self.scale[members]

    def profiles(self, groups: Clusters, weights: Floats) -> "CodedProfiles":
        weights = self._on_grid(groups, weights * self.scale[groups.members])
        shape = len(self.scale), len(groups.sizes)
        matrix = sparse.csc_array((weights, groups.members, groups.offsets), shape)
        with serial_blas():
            along = self.products.times(matrix) - self.factors @ (matrix.T @ self.factors).T
        return CodedProfiles(matrix, along, self.scale)

    def residuals(self, profiles: "CodedProfiles") -> "CodedColumns":
        """Return what is left of these columns after a fit on some of their profiles."""
        values, axes = profiles.spectrum
        is_kept = values > _COLLINEAR * values.max()
        mixing = axes[:, is_kept] / np.sqrt(values[is_kept])
        with serial_blas():
            factors = profiles.along @ mixing
        scores = Scores(profiles.weights, mixing / CELL_STEP, factors * CELL_STEP)
        factors = np.hstack([self.factors, factors])
        return CodedColumns(self.owner, self.data, self.products, factors, scores)

    def _on_grid(self, groups: Clusters, weights: Floats) -> Floats:
        """Round each group's weights as finely as keeps all sums of their products with G exact."""
        lengths = np.sqrt(self.products.squares)
        # By Cauchy-Schwarz no sum exceeds this, and rounding at most doubles a weight.
        largest = 2 * lengths.max() * groups.totals(np.abs(weights) * lengths[groups.members])
        exponents = (np.frexp(largest)[1] - 53)[groups.owners]
        return np.ldexp(np.rint(np.ldexp(weights, -exponents)), exponents)


class CodedProfiles(Profiles):
    """Sums of centred codes. `along` holds their products with every centred column."""

    def __init__(self, weights: Any, along: Floats, scale: Floats) -> None:
        self.weights, self.along = weights, along
        with serial_blas():
            self.spectrum = values, axes = np.linalg.eigh(weights.T @ along)
        vectors = axes * np.sqrt(np.maximum(values, 0))
        super().__init__(vectors, lambda nodes: along[nodes] * scale[nodes, None])


class CodedCorrelation(Correlation):
    """The weights of `CodedColumns`."""

    def __init__(self, unit: CodedColumns, min_overlap: int) -> None:
        self.unit, self._weights, self.min_overlap = unit, unit.similarity, min_overlap
        self.backend, self.measure = unit.similarity.backend, unit.measure
        self.n_nodes, self.round_cost = self._weights.n_nodes, self._weights.round_cost

    @property
    def squares(self) -> Floats:
        return self._weights.squares

    def pairs(self, u: Ids, v: Ids) -> Floats:
        return self._weights.pairs(u, v)

    def block(self, rows: Ids, columns: Ids) -> Any:
        return self._weights.block(rows, columns)

    def cluster_blocks(self, clusters: Clusters) -> Any:
        return self._weights.cluster_blocks(clusters)

    def candidates(self, sweep: Sweep, advance: Advance) -> Iterator[Edges]:
        return self._weights.candidates(sweep, advance)

    def top_samples(self, clusters: Clusters) -> tuple[Ids, Floats]:
        unit, data = self.unit, self.unit.data
        labels = np.full(self.n_nodes, -1, np.int32)
        labels[clusters.members] = clusters.owners
        members = Members(labels, unit.scale**2, np.ascontiguousarray(unit.factors))
        scaled = (unit.factors * unit.scale[:, None])[clusters.members]
        with serial_blas():
            roots: Any = [
                np.linalg.qr(part, "r") for part in np.split(scaled, clusters.offsets[1:-1])
            ]
            search = partial(_top_rows, members, roots, data.basis)
            found = list(unit.owner.over_blocks(search, data.table))
        rows, shares = (np.array(each) for each in zip(*found, strict=True))
        best = shares.argmax(axis=0), np.arange(len(roots))
        top: Any = np.searchsorted(data.given_rows, rows[best]).astype(np.int32)
        return top, shares[best] / clusters.sizes


def _top_rows(
    members: Members, roots: list[Floats], basis: Floats, block: Any, rows: slice
) -> tuple[Any, Floats]:
    """Return, for each cluster, the block's row that holds the most variance, and how much.

    A row of zeros holds the squared length of its basis times the cluster's root.
    """
    basis = basis[rows]
    shares = stored_shares(block, members, basis, len(roots))
    xp = array_module(shares)
    with serial_blas():
        of_zeros = np.column_stack([np.square(basis @ root.T).sum(axis=1) for root in roots])
    shares = shares + xp.asarray(of_zeros)
    return to_host(shares.argmax(axis=0)) + rows.start, to_host(shares.max(axis=0))
