"""Remove some directions over the samples from every column, so that sparse data stays sparse."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gpucore.data.inputs.matrices import dense, runs, with_stored
from gpucore.runtime.dtypes import Floats

_COLLINEAR = 1e-9  # a singular value of a design with columns of length 1
_EXPLAINED = 1e-22  # of a column's sum of squares; what is left below this is rounding
_CANCELLED = 1e-3  # of the same; below this a difference of two sums has lost digits


class Regression(NamedTuple):
    """The least-squares fit of each column on orthonormal rows."""

    basis: Floats  # rank x samples
    trend: Floats  # a row of coefficients for each column
    squares: Floats  # of each column's residuals; 0 if the basis explains it


def orthonormal(design: Floats) -> tuple[Floats, Floats]:
    """Return orthonormal rows that span the design's columns, and M with rows = (design @ M).T."""
    lengths = np.linalg.norm(design, axis=0)
    lengths[lengths == 0] = 1.0
    _, singular, right = np.linalg.svd(design / lengths, full_matrices=False)
    is_kept = singular > _COLLINEAR
    mixing = right[is_kept].T / singular[is_kept] / lengths[:, None]
    return np.ascontiguousarray((design @ mixing).T), mixing


def regress_out(values: Any, basis: Floats) -> Regression:
    """Fit the columns of a float64 table of our own, and if it is dense, subtract the fits.

    A sparse table would fill up, so whoever reads it subtracts `basis.T @ trend.T`.
    """
    trend, squares = project(values, basis)
    is_explained = squares == 0
    trend[is_explained] = 0
    if sparse.issparse(values):
        values.data[np.repeat(is_explained, np.diff(values.indptr))] *= 0  # gaps stay gaps
    else:
        values[:, is_explained] *= 0
        for part in runs(*values.shape):
            values[:, part] -= basis.T @ trend[part].T
    return Regression(basis, trend, squares)


def project(values: Any, basis: Floats) -> tuple[Floats, Floats]:
    """Fit each column on the basis by least squares, over the rows that it has.

    Returns a row of coefficients for each column, and its residual sum of squares, which is 0 if
    the basis explains it.
    """
    trend = np.ascontiguousarray(values.T @ basis.T)
    if sparse.issparse(values):
        total = with_stored(values, values.data**2).sum(axis=0)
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
