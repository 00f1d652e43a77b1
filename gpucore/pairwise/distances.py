"""Distances between items, a row at a time, from samples or from a similarity matrix."""

import math
from typing import NamedTuple

import numpy as np

from gpucore.data.inputs.square import read_only
from gpucore.exceptions import ParameterError
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.jit import jit
from gpucore.runtime.threads import stream

MAX_DISTANCE = 1e150  # leaves room to scale a distance by a power of ten
TILE = 128
# Up to here, computing a row when it is needed costs less than storing it and reading it back.
MAX_FEATURES_ON_DEMAND = 24


class Distances(NamedTuple):
    """Either `top - similarity`, or `unit` times the Euclidean distances within `tiles`.

    The array that is not in use is empty. `tiles[t, k, j]` is feature k of item `t * TILE + j`.
    No distance exceeds `bound`.
    """

    n_items: int
    bound: float
    similarity: Floats
    top: float
    tiles: Floats
    unit: float


def from_similarity(similarity: Floats) -> Distances:
    """Measure down from the largest self-similarity: r gives 1 - r, and -D gives D."""
    top = float(similarity.diagonal().max())
    return _stored(similarity, top, _checked_bound(top - float(similarity.min())))


def from_samples(samples: Floats, n_threads: int) -> Distances:
    """Give Euclidean distances, whose bits depend on nothing but the two rows."""
    n_items, n_features = samples.shape
    # Dividing by a power of two is exact, and keeps the squares within range.
    unit = math.ldexp(0.5, math.frexp(max(samples.max(), -samples.min()))[1])
    padded = np.zeros((-(-n_items // TILE) * TILE, n_features))
    points = np.divide(samples, unit, out=padded[:n_items])
    bound = _checked_bound(1.001 * unit * math.hypot(*np.ptp(points, axis=0)))
    tiles = np.ascontiguousarray(padded.reshape(-1, TILE, n_features).transpose(0, 2, 1))
    if n_features <= MAX_FEATURES_ON_DEMAND:
        return Distances(n_items, bound, read_only(np.empty((0, 0))), 0.0, tiles, unit)
    negated = np.empty((n_items, n_items))
    list(stream(lambda t: _fill_band(tiles, t, -unit, negated), range(len(tiles)), n_threads))
    return _stored(negated, 0.0, bound)


def _stored(similarity: Floats, top: float, bound: float) -> Distances:
    return Distances(len(similarity), bound, read_only(similarity), top, np.empty((0, 0, 0)), 1.0)


def _checked_bound(bound: float) -> float:
    if bound > MAX_DISTANCE:
        raise ParameterError(
            f"Distances reach {bound:.3g}; the limit is {MAX_DISTANCE:g}. Rescale X."
        )
    return bound


@jit
def fill_row(distances: Distances, item: int, out: Floats) -> None:
    """Write the distances from one item to all."""
    if len(distances.similarity):
        row, top = distances.similarity[item], distances.top
        for j in range(len(out)):
            gap = top - row[j]
            out[j] = gap if gap > 0 else 0.0
    else:
        for tile in range(len(distances.tiles)):
            _to_tile(distances.tiles, item, tile, distances.unit, out)


@jit
def _fill_band(tiles: Floats, band: int, unit: float, out: Floats) -> None:
    """Fill the rows of one tile from the diagonal onwards, and their mirror image."""
    start, stop = band * TILE, min((band + 1) * TILE, len(out))
    for tile in range(band, len(tiles)):
        for i in range(start, stop):
            _to_tile(tiles, i, tile, unit, out[i])
        if tile > band:
            for j in range(tile * TILE, min((tile + 1) * TILE, len(out))):
                for i in range(start, stop):
                    out[j, i] = out[i, j]


@jit
def _to_tile(tiles: Floats, item: int, tile: int, unit: float, row: Floats) -> None:
    """Write an item's distances to one tile. Vector lanes hold items, so no sum is reordered."""
    out = row[tile * TILE : (tile + 1) * TILE]
    home, lane, n_features = item // TILE, item % TILE, tiles.shape[1]
    for j in range(len(out)):
        out[j] = 0.0
    for k in range(0, n_features - 3, 4):
        a, b = tiles[home, k, lane], tiles[home, k + 1, lane]
        c, d = tiles[home, k + 2, lane], tiles[home, k + 3, lane]
        for j in range(len(out)):
            p, q = tiles[tile, k, j] - a, tiles[tile, k + 1, j] - b
            r, s = tiles[tile, k + 2, j] - c, tiles[tile, k + 3, j] - d
            out[j] += (p * p + q * q) + (r * r + s * s)
    for k in range(n_features - n_features % 4, n_features):
        a = tiles[home, k, lane]
        for j in range(len(out)):
            p = tiles[tile, k, j] - a
            out[j] += p * p
    for j in range(len(out)):
        out[j] = math.sqrt(out[j]) * unit
