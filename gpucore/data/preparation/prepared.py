"""Data less its projection on a few directions, held so that sparse data stays sparse."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.backends.interface import Backend, Columns
from gpucore.data.measures import Measure
from gpucore.data.preparation.matrices import dense, mapped, runs
from gpucore.runtime.dtypes import Floats

_COLLINEAR = 1e-9  # a singular value of a design with columns of length 1
_EXPLAINED = 1e-22  # of a column's sum of squares; what is left below this is rounding
_CANCELLED = 1e-3  # of the same; below this a difference of two sums has lost digits


@dataclass(frozen=True)
class Prepared:
    """The table `values - basis.T @ trend.T`, on the host. With an empty basis it is `values`."""

    values: Any  # a NumPy array or a canonical CSC matrix, maybe the caller's
    basis: Floats = field(default_factory=lambda: np.empty((0, 0)))
    trend: Floats = field(default_factory=lambda: np.empty((0, 0)))
    squares: Floats = field(default_factory=lambda: np.empty(0))  # of each column of the table

    @classmethod
    def residuals(cls, values: Any, basis: Floats) -> "Prepared":
        """Remove orthonormal rows from `values`, which are float64 and not the caller's."""
        trend, squares = project(values, basis)
        trend[is_explained := squares == 0] = 0
        if not sparse.issparse(values):
            values[:, is_explained] *= 0
            for part in runs(*values.shape):
                values[:, part] -= basis.T @ trend[part].T
            return cls(values, np.empty((0, 0)), trend)
        values.data[np.repeat(is_explained, np.diff(values.indptr))] *= 0
        return cls(values, basis, trend, squares)

    def block(self, columns: Any) -> Floats:
        """Return some columns as a dense array, which may be a view."""
        if not sparse.issparse(self.values):
            return self.values[:, columns]
        block = dense(self.values[:, columns])
        if len(self.basis):
            block -= (self.trend[columns] @ self.basis).T
        return block

    def rows(self, rows: Any) -> "Prepared":
        """Keep the given rows. The basis must be 0 on all others."""
        values = self.values[rows]
        if sparse.issparse(values):
            values.sort_indices()
        basis = np.ascontiguousarray(self.basis[:, rows]) if len(self.basis) else self.basis
        return Prepared(values, basis, self.trend, self.squares)

    def columns(self, backend: Backend, measure: Measure) -> Columns:
        """Hand the table to a back end."""
        if not len(self.basis):
            return backend.columns(self.values, measure)
        values, (n, p) = self.values, self.values.shape
        bounds, scales = values.indptr.astype(np.int64), np.ldexp(1.0, -_exponents(values))
        gaps = np.diff(np.flatnonzero(np.isnan(values.data)).searchsorted(bounds))
        columns = Columns(
            values=values.data * np.repeat(scales, np.diff(bounds)),
            rows=values.indices.astype(np.int32, copy=False),
            starts=bounds[:-1],
            stops=bounds[1:],
            fill=np.zeros(p),
            mean=np.zeros(p),
            squares=self.squares * scales**2,
            count=(n - gaps).astype(np.int32),
            centred=np.ones(p, np.bool_),
            n_samples=n,
            is_sparse=True,
            basis=self.basis,
            trend=self.trend * scales[:, None],
        )
        return Columns._make(backend.xp.asarray(x) if np.ndim(x) else x for x in columns)


def orthonormal(design: Floats) -> tuple[Floats, Floats]:
    """Return orthonormal rows that span the design's columns, and M with rows = (design @ M).T."""
    lengths = np.linalg.norm(design, axis=0)
    lengths[lengths == 0] = 1.0
    _, singular, right = np.linalg.svd(design / lengths, full_matrices=False)
    is_kept = singular > _COLLINEAR
    mixing = right[is_kept].T / singular[is_kept] / lengths[:, None]
    return np.ascontiguousarray((design @ mixing).T), mixing


def project(values: Any, basis: Floats) -> tuple[Floats, Floats]:
    """Fit each column on the basis by least squares, over the rows that it has.

    Returns a row of coefficients for each column, and its residual sum of squares, which is 0 if
    the basis explains it.
    """
    trend = np.ascontiguousarray(values.T @ basis.T)
    if sparse.issparse(values):
        total = mapped(values, lambda entries, _: np.square(entries, out=entries)).sum(axis=0)
    else:
        total = np.einsum("ij,ij->j", values, values)
    squares = total - np.einsum("ij,ij->i", trend, trend)
    is_used: Any = basis.any(axis=0)
    unsure = np.flatnonzero(~(squares >= _CANCELLED * total))
    for part in runs(values.shape[0], len(unsure)):
        columns = unsure[part]
        block = dense(values[:, columns])
        gaps = np.isnan(block)
        block[gaps] = 0
        trend[columns] = _on_observed(block.T @ basis.T, basis, gaps & is_used[:, None])
        left = np.sum(np.where(gaps, 0, block - basis.T @ trend[columns].T) ** 2, axis=0)
        squares[columns] = np.where(left > _EXPLAINED * np.sum(block**2, axis=0), left, 0)
    return trend, squares


def _on_observed(products: Floats, basis: Floats, gaps: Any) -> Floats:
    """Turn products with the basis into coefficients; without gaps the two are the same."""
    for column in np.flatnonzero(gaps.any(axis=0)):
        lost = basis[:, gaps[:, column]]
        sizes, axes = np.linalg.eigh(np.eye(len(basis)) - lost @ lost.T)
        axes = axes[:, sizes > _COLLINEAR]
        products[column] = axes @ (products[column] @ axes / sizes[sizes > _COLLINEAR])
    return products


def _exponents(values: Any) -> Any:
    """Return the binary exponent of each sparse column's largest magnitude."""
    is_stored, largest = np.diff(values.indptr) > 0, np.zeros(values.shape[1])
    if values.nnz:
        largest[is_stored] = np.fmax.reduceat(np.abs(values.data), values.indptr[:-1][is_stored])
    return np.frexp(np.nan_to_num(largest))[1]
