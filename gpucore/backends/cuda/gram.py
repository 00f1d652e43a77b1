"""The matrix of cross products of a table of codes on the device, and its correlations."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gpucore.backends.cuda.device import Device
from gpucore.backends.cuda.fused import has_sound_tensor_cores
from gpucore.backends.cuda.region import Screen
from gpucore.backends.cuda.screen import MatrixScreen
from gpucore.backends.cuda.similarity import MOST_ROUND_COST, CudaSimilarity, negative_factor
from gpucore.backends.interface import (
    Backend,
    Clusters,
    Products,
    ResidualCorrelation,
    Residuals,
    Sums,
)
from gpucore.data.inputs.blocks import DeviceCsr
from gpucore.data.measures import Measure
from gpucore.data.samples.model import TOP_CODE
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.progress import Advance
from gpucore.values.graphs import Edges

_TILE, _STEP, _WARP = 128, 32, 32  # as in gram.cu


class _Gram(NamedTuple):
    words: Any
    row_step: int
    size: int
    is_wide: bool

    @classmethod
    def of(cls, matrix: Any) -> "_Gram":
        return cls(matrix.view(np.uint32), matrix.shape[1], len(matrix), matrix.itemsize == 8)


class _Pack(NamedTuple):
    bytes: Any
    n_steps: int


def sum_products(
    device: Device, blocks: Iterable[Any], places: Ids, dtype: Any, advance: Advance
) -> Sums:
    """Add up blocks of codes: CSR on the host, or `DeviceCsr`."""
    xp, size, resident_places = device.xp, int(places.max()) + 1, device.resident(places)
    matrix, totals = xp.zeros((size, size), dtype), xp.zeros(size, np.uint64)
    has_mma = has_sound_tensor_cores(device, _passes_probe)
    for block in blocks:
        pack = _packed(device, block, resident_places, size)
        device.launch("gram.add_totals", size * pack.n_steps, pack, size, totals)
        _add_products(device, pack, matrix, has_mma)
        advance(block.shape[0])
    return Sums(matrix, totals.get().astype(np.int64))


def _packed(device: Device, block: Any, places: Any, size: int) -> _Pack:
    height = block.shape[0]
    n_steps = -(-height // _STEP)
    pack = _Pack(device.xp.zeros(-(-size // _TILE) * _TILE * n_steps * _STEP, np.uint8), n_steps)
    if sparse.issparse(block):
        indices = (each.astype(np.int32, copy=False) for each in (block.indices, block.indptr))
        block = DeviceCsr._make([*map(device.resident, (block.data, *indices)), block.shape])
    device.launch("gram.pack_codes", height * _WARP, block, height, places, pack)
    return pack


def _add_products(device: Device, pack: _Pack, matrix: Any, has_mma: bool) -> None:
    if has_mma:
        grid = (-(-len(matrix) // _TILE),) * 2
        device.launch_blocks("gram.add_products", grid, 2 * _TILE, pack, _Gram.of(matrix))
    else:
        device.launch("gram.add_products_plain", matrix.size, pack, _Gram.of(matrix))


def _passes_probe(device: Device) -> bool:
    """Compare with NumPy, on sizes that leave a ragged tile and a ragged step."""
    codes = np.random.default_rng(0).integers(0, TOP_CODE + 1, (_STEP + 5, _TILE + 13))
    xp, size = device.xp, codes.shape[1]
    matrix = xp.zeros((size, size), np.uint32)
    pack = _packed(
        device, sparse.csr_array(codes.astype(np.uint8)), xp.arange(size, dtype=np.int32), size
    )
    _add_products(device, pack, matrix, has_mma=True)
    return np.array_equal(matrix.get(), np.tril(codes.T @ codes))


class CudaProducts(Products):
    """The whole symmetric matrix, in device memory."""

    def __init__(self, backend: Backend, device: Device, sums: Sums, places: Ids) -> None:
        self.backend, self.device = backend, device
        self.places = places
        self._matrix = device.resident(sums.matrix)
        self.gram = _Gram.of(self._matrix)
        device.launch("gram.mirror", self.gram.size**2, self.gram)
        self.totals = sums.totals[places].astype(np.float64)
        self.squares = self._matrix.diagonal().get()[places].astype(np.float64)

    def times(self, weights: Any) -> Floats:
        device, weights = self.device, sparse.csc_array(weights, dtype=np.float64).sorted_indices()
        terms = weights.indptr.astype(np.int64), self.places[weights.indices], weights.data
        out = device.xp.empty((weights.shape[1], self.gram.size), np.float64)
        device.launch(
            "gram.combine_rows", out.size, self.gram, *map(device.resident, terms), len(out), out
        )
        return out.get().T[self.places]

    def within(self, groups: Clusters, weights: Floats) -> Floats:
        device, out = self.device, self.device.xp.empty(weights.shape, np.float64)
        terms = groups.owners, groups.offsets, self.places[groups.members], weights
        arguments = self.gram, *map(device.resident, terms), len(out), out
        device.launch("gram.combine_within", _WARP * len(out), *arguments)
        return out.get()

    def correlation(self, residuals: Residuals, measure: Measure) -> ResidualCorrelation:
        return _CudaResiduals(self, residuals, measure)


class _CudaResiduals(CudaSimilarity, ResidualCorrelation):
    round_cost = MOST_ROUND_COST

    def __init__(self, products: CudaProducts, residuals: Residuals, measure: Measure) -> None:
        self.backend, self._device = products.backend, products.device
        self.measure = measure
        self.n_nodes, self.squares = len(residuals.places), residuals.squares
        self._arguments = products.gram, Residuals(*map(self._device.resident, residuals))
        self._cost = 16 + residuals.rank

    def _screen(self) -> Screen:
        arguments = *self._arguments, self.measure.signed
        return MatrixScreen(self._device, "gram.filter_residuals", *arguments)

    def _launch(self, pairs: Edges, keep_sign: bool) -> None:
        negative = negative_factor(self.measure, keep_sign)
        self._device.launch(
            "gram.correlate_residuals", pairs.size, *self._arguments, negative, pairs
        )
