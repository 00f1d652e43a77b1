"""Turn blocks of counts into codes, as `SampleModel.normalised` does, and read those codes.

Each step has a compiled loop for the host and a twin in array operations for a `DeviceCsr`.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gpucore.data.inputs.arrays import array_module, to_host
from gpucore.data.inputs.blocks import DeviceCsr
from gpucore.data.samples.depth import AMPLE, rounded
from gpucore.data.samples.model import CELL_STEP, TOP_CODE, SampleModel
from gpucore.runtime.dtypes import Flags, Floats, Ids, Offsets
from gpucore.runtime.jit import lean

Codes = NDArray[np.uint8]

_AMPLE_CODE = math.ceil(math.log1p(AMPLE) / CELL_STEP)
_REMEMBERED = 32  # nearly all counts are smaller, so each cell needs few logarithms
_SHARE_GRID = 2.0**40  # shares are whole multiples of its inverse, so their sums are exact


class Survey(NamedTuple):
    """What one pass learns of a block."""

    factors: Floats  # of each row
    counts: Offsets  # for each column, its values that are not 0, that have a code, that are ample


class Members(NamedTuple):
    """The centred and scaled columns that make up some clusters. Arrays go by column."""

    labels: Ids  # -1 for the others
    weights: Floats  # 1 / the sum of squares
    trend: Floats  # a row of coefficients on the basis that is removed


def survey(model: SampleModel, block: Any, rows: slice) -> Survey | None:
    """Describe a block of counts, or return None if it has gaps, or values that are no counts."""
    values = _floats(block.data)
    if len(values) and not bool((values.min() >= 0) & (values.max() < np.inf)):
        return None
    factors, counts = _factors(model, block, values), np.zeros((3, block.shape[1]), np.int64)
    codes = _codes(model, block, values, factors)
    if isinstance(block, DeviceCsr):
        marks = values > 0, codes > 0, codes >= _AMPLE_CODE
        counts[:] = [to_host(_sums(block.indices, each, block.shape[1])) for each in marks]
    else:
        _count(block.indices, values, codes, counts)
    return Survey(factors, counts)


def encode(model: SampleModel, is_kept: Flags, block: Any, rows: slice | None = None) -> Any:
    """Return a block's codes in the same form, with 0 in the columns that are not kept."""
    values = _floats(block.data)
    codes = _codes(model, block, values, _factors(model, block, values))
    if isinstance(block, DeviceCsr):
        return block._replace(data=codes * array_module(codes).asarray(is_kept)[block.indices])
    _keep(block.indices, is_kept, codes)
    return sparse.csr_array((codes, block.indices, block.indptr), block.shape)


def stored_shares(block: Any, members: Members, basis: Floats, count: int) -> Any:
    """Return, for each row and cluster, what its codes add to the sum of weighted squares.

    A code x whose fitted value is f adds (x - f)² - f². `basis` has a row for each row.
    """
    if not isinstance(block, DeviceCsr):
        shares = np.zeros((block.shape[0], count))
        _add_shares(block.indptr, block.indices, block.data, members, basis, shares)
        return shares / _SHARE_GRID
    xp, columns, rows = array_module(block.data), block.indices, block.rows
    labels, weights, trend = map(xp.asarray, members)
    codes, fitted, basis = block.data.astype(np.float64), 0.0, xp.asarray(basis)
    for c in range(basis.shape[1]):
        fitted = fitted + trend[columns, c] * basis[rows, c]
    terms = xp.rint(codes * (codes - 2 * fitted) * weights[columns] * _SHARE_GRID)
    shares = _sums(rows * (count + 1) + labels[columns] + 1, terms, block.shape[0] * (count + 1))
    return shares.reshape(-1, count + 1)[:, 1:] / _SHARE_GRID


def dense_columns(codes: Any, columns: Any) -> Codes:
    """Return some columns of CSC codes or a `DeviceCsr`, on the host."""
    if not isinstance(codes, DeviceCsr):
        return codes[:, columns].toarray(order="F")
    xp, (height, width) = array_module(codes.data), codes.shape
    wanted, order = np.unique(np.arange(width)[columns], return_inverse=True)
    places = np.full(width, len(wanted), np.int32)  # the others land in a spare column
    places[wanted] = np.arange(len(wanted))
    moved = xp.asarray(places)[codes.indices]
    block = codes._replace(indices=moved, shape=(height, len(wanted) + 1)).toarray()
    return to_host(block)[:, order]


def weighted_sums(codes: Any, weights: Any) -> Floats:
    """Multiply such codes by CSC weights, in which no row has more than one."""
    if not isinstance(codes, DeviceCsr):
        # SciPy's product of two sparse matrices would take far longer.
        parts = (slice(*ends) for ends in pairwise(weights.indptr))
        return np.column_stack([codes[:, weights.indices[k]] @ weights.data[k] for k in parts])
    xp, count = array_module(codes.data), weights.shape[1]
    targets, factors = np.zeros(codes.shape[1], np.int32), np.zeros(codes.shape[1])
    targets[weights.indices], factors[weights.indices] = weights.tocoo().col, weights.data
    bins = codes.rows * count + xp.asarray(targets)[codes.indices]
    sums = _sums(bins, codes.data * xp.asarray(factors)[codes.indices], codes.shape[0] * count)
    return to_host(sums).reshape(-1, count)


def _floats(values: Any) -> Any:
    is_narrow = values.dtype == np.float32 or values.itemsize <= 2
    return values.astype(np.float32 if is_narrow else np.float64, copy=False)


def _factors(model: SampleModel, block: Any, values: Any) -> Floats:
    assert model.sizes is not None
    weights, totals = model.sizes.weights, np.empty(block.shape[0])
    if isinstance(block, DeviceCsr):
        terms = values * array_module(values).asarray(weights)[block.indices]
        totals = to_host(_sums(block.rows, terms, len(totals)))
    else:
        _weigh_rows(block.indptr, block.indices, values, weights, totals)
    return rounded(totals / (weights * model.sizes.rates).sum())


def _codes(model: SampleModel, block: Any, values: Any, factors: Floats) -> Any:
    divisors = model.unit[0] * np.where(factors > 0, factors, 1.0)
    if isinstance(block, DeviceCsr):
        xp = array_module(values)
        logs = xp.log1p(values / xp.asarray(divisors)[block.rows])
        return xp.minimum(xp.rint(logs / CELL_STEP), TOP_CODE).astype(np.uint8)
    codes = np.empty(len(values), np.uint8)
    _encode_rows(block.indptr, values, divisors, np.empty(_REMEMBERED, np.uint8), codes)
    return codes


def _sums(bins: Any, terms: Any, count: int) -> Any:
    """Add up device terms by their bins."""
    xp = array_module(terms)
    sums = xp.zeros(count)
    xp.add.at(sums, bins, terms.astype(np.float64, copy=False))
    return sums


@lean
def _weigh_rows(indptr: Ids, indices: Ids, values: Floats, weights: Floats, totals: Floats) -> None:
    for row in range(len(totals)):
        total = 0.0
        for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += values[i] * weights[np.uint32(indices[i])]
        totals[row] = total


@lean
def _code(ratio: float) -> int:
    return int(min(np.rint(math.log1p(ratio) / CELL_STEP), TOP_CODE))


@lean
def _encode_rows(indptr: Ids, values: Floats, divisors: Floats, known: Codes, codes: Codes) -> None:
    """`known` is room for a row's codes of small whole counts, with 0 for those not yet met."""
    for row in range(len(divisors)):
        for k in range(_REMEMBERED):
            known[k] = 0
        for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            value = values[i]
            count = np.uint32(min(value, _REMEMBERED - 1))
            if count != value:
                codes[i] = _code(value / divisors[row])
                continue
            if not known[count]:
                known[count] = _code(value / divisors[row])
            codes[i] = known[count]


@lean
def _count(indices: Ids, values: Floats, codes: Codes, counts: Offsets) -> None:
    for i in range(len(codes)):
        column = np.uint32(indices[i])
        counts[0, column] += values[i] > 0
        counts[1, column] += codes[i] > 0
        counts[2, column] += codes[i] >= _AMPLE_CODE


@lean
def _keep(indices: Ids, is_kept: Flags, codes: Codes) -> None:
    for i in range(len(codes)):
        if not is_kept[np.uint32(indices[i])]:
            codes[i] = 0


@lean
def _add_shares(
    indptr: Ids, indices: Ids, codes: Codes, members: Members, basis: Floats, shares: Floats
) -> None:
    labels, weights, trend = members
    for row in range(len(shares)):
        for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column, code, fitted = np.uint32(indices[i]), np.float64(codes[i]), 0.0
            if labels[column] < 0:
                continue
            for c in range(basis.shape[1]):
                fitted += trend[column, c] * basis[row, c]
            term = code * (code - 2 * fitted) * weights[column]
            shares[row, np.uint32(labels[column])] += np.rint(term * _SHARE_GRID)
