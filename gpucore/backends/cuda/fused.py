"""The tensor-core screen of complete data, and the probe that it must pass before it is used."""

from collections.abc import Callable
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from gpucore.backends.cuda.columns import make_columns
from gpucore.backends.cuda.device import REPORT, Device
from gpucore.backends.cuda.region import Region, ResidentSweep, Screen, Survivors
from gpucore.backends.cuda.screen import STEP, float32_slack
from gpucore.backends.cuda.sweep import Sweeper
from gpucore.backends.interface import NO_NODE, Columns, Sweep
from gpucore.data.measures import Pearson
from gpucore.exceptions import warn
from gpucore.runtime.messages import Message
from gpucore.runtime.progress import ignore
from gpucore.values.graphs import Edges

_TILE = 128  # as in fused.cu
_REGION_COST = 1 << 39  # multiply-adds: a fraction of a second on the oldest tensor cores
_FIRST_WITH_MMA = (7, 5)

_verdicts: dict[tuple[Any, int, Any], bool] = {}


class _Halves(NamedTuple):
    words: Any
    n_steps: int
    first: int


class FusedScreen(Screen):
    """Float16 products of unit columns, compared with their bars in the kernel that makes them."""

    def __init__(self, device: Device, columns: Columns, signed: bool) -> None:
        self._device, self._columns, self._signed = device, columns, signed
        self._slack = float32_slack(columns.n_samples, 2.0**-11)
        self._n_steps = -(-columns.n_samples // STEP)
        self.node_bytes = 2 * STEP * self._n_steps

    def side(self, n_bytes: int) -> int:
        return max(1, isqrt(_REGION_COST // (STEP * self._n_steps)) // _TILE) * _TILE

    def pack(self, nodes: Any, is_rows: bool) -> Any:
        n_threads = -(-len(nodes) // _TILE) * _TILE * self._n_steps
        words = self._device.xp.empty(n_threads * STEP // 2, np.uint32)
        self._device.launch(
            "fused.pack_halves",
            n_threads,
            *(self._columns, nodes, len(nodes), is_rows, _Halves(words, self._n_steps, 0)),
        )
        return words

    def run(self, sweep: ResidentSweep, region: Region, survivors: Survivors) -> None:
        halves = (_Halves(words, self._n_steps, first) for words, first in region.packs)
        self._launch(region, (sweep, region, survivors, *halves, self._slack, self._signed))

    def _launch(self, region: Region, arguments: tuple[Any, ...]) -> None:
        sides = zip(region.packs, (region.height, region.width), strict=True)
        grid = tuple(-(-(pack.first % _TILE + size) // _TILE) for pack, size in sides)
        self._device.launch_blocks("fused.screen_fused", grid, 2 * _TILE, *arguments)


class PlainTwin(FusedScreen):
    """The same screen without tensor cores. It is slow, and serves only to check them."""

    def _launch(self, region: Region, arguments: tuple[Any, ...]) -> None:
        self._device.launch("fused.screen_plain", region.filter_threads, *arguments)


def can_fuse(device: Device) -> bool:
    """Tell whether this GPU can run the fused screen."""
    return has_sound_tensor_cores(device, _passes_probe)


def has_sound_tensor_cores(device: Device, probe: Callable[[Device], bool]) -> bool:
    """Tell whether this GPU has tensor cores that pass a probe, which runs once per process."""
    runtime = device.xp.cuda.runtime
    key = device.xp, runtime.getDevice(), probe
    if key not in _verdicts:
        properties = runtime.getDeviceProperties(key[1])
        has_mma = (properties["major"], properties["minor"]) >= _FIRST_WITH_MMA
        _verdicts[key] = has_mma and probe(device)
        if has_mma and not _verdicts[key]:
            fault = (
                "One of gpucore's tensor-core kernels disagrees with its plain twin on this GPU, "
                "so it is not used. Results are unaffected, but fits are slower. "
            )
            warn(Message(fault, REPORT), RuntimeWarning)
    return _verdicts[key]


def _passes_probe(device: Device) -> bool:
    """Compare the twins on small integers, whose products and sums no hardware has to round.

    The sizes leave ragged tiles and steps, and about a third of the pairs pass, so a value that
    lands in the wrong row or column, or meets the wrong sample, changes the list.
    """
    n, p, n_bars = 2 * STEP + 5, _TILE + 45, 16
    rng = np.random.default_rng(0)
    xp, values = device.xp, rng.integers(-3, 4, (n, p)).astype(np.float64)
    columns = make_columns(device, values, Pearson(), 1)
    columns = columns._replace(mean=xp.zeros(p, np.float64), squares=xp.full(p, 16.0))
    ends = np.full(n_bars, NO_NODE, np.int32)
    bars = Edges(ends, ends, np.linspace(0.2, 0.08, n_bars))
    gaps = rng.integers(0, n_bars, p - 1, np.int32)
    triangle = Sweep(rng.permutation(p).astype(np.int32), gaps, bars, None, 0, p)
    strips = triangle._replace(rows=np.arange(1, p, 2, dtype=np.int32))

    def listed(sweep: Sweep, screen: Screen) -> list[int]:
        batches = (each.pairs for each in Sweeper(device, sweep, screen).survivors(ignore))
        return sorted(key for pairs in batches for key in (pairs.u * p + pairs.v).tolist())

    def agree(sweep: Sweep, signed: bool) -> bool:
        expected = listed(sweep, PlainTwin(device, columns, signed))
        return bool(expected) and listed(sweep, FusedScreen(device, columns, signed)) == expected

    return agree(triangle, signed=False) and agree(strips, signed=True)
