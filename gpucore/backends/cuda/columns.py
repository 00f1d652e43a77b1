"""Scale and transform columns on the device. Sparse ones are prepared on the host."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.backends.cpu import columns as host
from gpucore.backends.cuda.device import Device
from gpucore.backends.interface import Columns
from gpucore.data.measures import Measure

_RUN = 8  # as in columns.cu
_WARP = 32
_LONG = 1 << 13  # samples; longer columns are seldom enough to give every thread of a GPU its own
_CHUNK_VALUES = 1 << 25
# Sorting along an axis takes a copy, indices, segment keys and as much again to merge into.
_SORT_BYTES = 64


def make_columns(device: Device, values: Any, measure: Measure, n_threads: int) -> Columns:
    """Transform the columns of a NumPy or CuPy array of any strides, or a canonical CSC matrix."""
    if sparse.issparse(values):
        return resident_columns(device, host.make_columns(values, measure, n_threads))
    xp, (n, p) = device.xp, values.shape
    bounds = xp.arange(0, n * p + 1, n, dtype=np.int64)
    as_given = host.needs_no_scaling(values, measure)
    columns = Columns(
        values=device.resident(values.T).ravel() if as_given else xp.empty(n * p, np.float64),
        rows=xp.empty(0, np.int32),
        starts=bounds[:-1],
        stops=bounds[1:],
        fill=xp.zeros(p, np.float64),
        mean=xp.empty(p, np.float64),
        squares=xp.empty(p, np.float64),
        count=xp.empty(p, np.int32),
        centred=xp.full(p, measure.is_centred, np.bool_),
        n_samples=n,
        is_sparse=False,
        basis=xp.empty((0, 0), np.float64),
        trend=xp.empty((0, 0), np.float64),
    )
    if not as_given:
        _load(device, values, columns)
    _describe(device, columns)
    if not measure.is_linear:
        for first, size in _chunks(device, p, n, _SORT_BYTES):
            _TRANSFORMS[measure.name](device, columns, first, size)
        _describe(device, columns)
    return columns


def resident_columns(device: Device, columns: Columns) -> Columns:
    """Bring columns to the device, unless they are there."""
    if columns.is_sparse:  # kernels read float32 only in dense columns
        columns = columns._replace(values=columns.values.astype(np.float64, copy=False))
    return Columns._make(each if np.isscalar(each) else device.resident(each) for each in columns)


def _describe(device: Device, columns: Columns) -> None:
    p = len(columns.mean)
    if columns.n_samples > _LONG and columns.is_double:
        device.launch("columns.describe_long_columns", _WARP * p, columns, p)
    else:
        device.launch("columns.describe_columns", p, columns, p)


def _chunks(device: Device, count: int, length: int, cost: int) -> Iterator[tuple[int, int]]:
    """Share out `count` lines of `length` values, each of which needs `cost` bytes of scratch."""
    return device.steps(count, min(_CHUNK_VALUES, device.scratch_bytes() // cost) // length)


def _load(device: Device, values: Any, columns: Columns) -> None:
    """Copy in pieces along the input's own order, so that no second whole copy is made."""
    n, p = values.shape
    by_rows = abs(values.strides[0]) >= abs(values.strides[1])
    for first, size in _chunks(device, *((n, p) if by_rows else (p, n)), 16):
        lines = slice(first, first + size)
        piece, corner = (values[lines], (first, 0)) if by_rows else (values[:, lines], (0, first))
        height, width = piece.shape
        n_threads = -(-height // _RUN) * width
        device.launch(
            "columns.load_values", n_threads, device.matrix(piece), height, width, *corner, columns
        )


def _sorted(device: Device, columns: Columns, first: int, size: int) -> Any:
    n = columns.n_samples
    return device.xp.sort(columns.values[first * n : (first + size) * n].reshape(size, n), axis=1)


def _rank(device: Device, columns: Columns, first: int, size: int) -> None:
    block = _sorted(device, columns, first, size)
    device.launch("columns.rank_values", block.size, columns, first, size, block)


def _biweight(device: Device, columns: Columns, first: int, size: int) -> None:
    xp, block = device.xp, _sorted(device, columns, first, size)
    arguments, distances = (columns, first, size, block), xp.empty(block.shape, np.float64)
    device.launch("columns.measure_deviations", block.size, *arguments, distances)
    device.launch("columns.biweight_values", block.size, *arguments, xp.sort(distances, axis=1))


_TRANSFORMS = {"spearman": _rank, "bicor": _biweight}
