"""Put edges in the total order, by a most-significant-digit radix sort.

The bits of positive floats are ordered as the floats are, so weights sort as integers. Scattering
is stable, so runs of equal weight from a `Graph` arrive sorted and cost one comparison an edge.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpucore.runtime.dtypes import Ids, Offsets
from gpucore.runtime.jit import jit, lean
from gpucore.runtime.threads import over_ranges, split, stream
from gpucore.values.graphs import Edges

_GRAIN = 1 << 16  # edges worth a thread
_TOP_BITS = 16
_INNER_BITS = 11
_INSERTION = 24


def sort_edges(batches: Sequence[Edges], n_threads: int, floor: float = 0.0) -> Edges:
    """Return the edges of weight >= `floor`, from all batches, as new arrays in the total order."""
    batches = [batch for batch in batches if batch.size]
    if not batches:
        return Edges.empty()
    edges = Edges.join(batches) if len(batches) > 1 else batches[0]
    n_threads = min(n_threads, 1 + edges.size // _GRAIN)
    bits = edges.weight.view(np.int64)
    high = int(bits.max())
    low = max(int(bits.min()), int(np.float64(floor).view(np.int64)))
    if low > high:
        return Edges.empty()
    n_bits = min(_TOP_BITS, max(edges.size.bit_length() - 2, 1))
    shift = max((high - low).bit_length() - n_bits, 0)

    parts = split(edges.size, n_threads, edges.size // n_threads)
    counts = np.zeros((len(parts), ((high - low) >> shift) + 1), np.int64)

    def count(k: int) -> None:
        _count(bits[slice(*parts[k])], low, high, shift, counts[k])

    list(stream(count, range(len(parts)), n_threads))
    stops = np.cumsum(counts.sum(axis=0))
    cursors = stops - np.cumsum(counts[::-1], axis=0)[::-1]
    out = tuple(np.empty(stops[-1], dtype) for dtype in (np.int32, np.int32, np.int64))

    def scatter(k: int) -> None:
        part = slice(*parts[k])
        _scatter(edges.u[part], edges.v[part], bits[part], low, high, shift, cursors[k], *out)

    list(stream(scatter, range(len(parts)), n_threads))
    bounds = np.append(0, stops)
    over_ranges(_finish, int(stops[-1]), bounds, *out, n_threads=n_threads, grain=_GRAIN)
    return Edges(out[0], out[1], out[2].view(np.float64))


@lean
def _count(bits: Offsets, low: int, high: int, shift: int, counts: Offsets) -> None:
    for value in bits:
        if value >= low:
            counts[np.uint64((high - value) >> shift)] += 1


@lean
def _scatter(
    u: Ids, v: Ids, bits: Offsets, low: int, high: int, shift: int, cursors: Offsets,
    out_u: Ids, out_v: Ids, out_bits: Offsets,
) -> None:  # fmt: skip
    for edge in range(len(bits)):
        if bits[edge] >= low:
            bucket = np.uint64((high - bits[edge]) >> shift)
            slot = np.uint64(cursors[bucket])
            cursors[bucket] += 1
            out_u[slot], out_v[slot], out_bits[slot] = u[edge], v[edge], bits[edge]


@lean
def _ends(u: int, v: int) -> Any:
    return (np.int64(u) << 32) | v


@lean
def _precedes(bits: int, ends: int, other_bits: int, other_ends: int) -> bool:
    return (bits > other_bits) | ((bits == other_bits) & (ends < other_ends))


@jit
def _finish(first: int, last: int, bounds: Offsets, u: Ids, v: Ids, bits: Offsets) -> None:
    """Sort each bucket that starts in [first, last)."""
    pending = [(0, 0)]
    for bucket in range(len(bounds) - 1):
        if first <= bounds[bucket] < last and bounds[bucket + 1] - bounds[bucket] > 1:
            pending.append((bounds[bucket], bounds[bucket + 1]))
        while pending:
            start, stop = pending.pop()
            if stop - start <= _INSERTION:
                _insertion_sort(start, stop, u, v, bits)
            elif not _is_sorted(u[start:stop], v[start:stop], bits[start:stop]):
                done = start
                for end in _partition(u[start:stop], v[start:stop], bits[start:stop]):
                    if start + end - done > 1:
                        pending.append((done, start + end))
                    done = start + end


@lean
def _insertion_sort(start: int, stop: int, u: Ids, v: Ids, bits: Offsets) -> None:
    for edge in range(start + 1, stop):
        a, b, value = u[edge], v[edge], bits[edge]
        i = edge
        while i > start and _precedes(value, _ends(a, b), bits[i - 1], _ends(u[i - 1], v[i - 1])):
            u[i], v[i], bits[i] = u[i - 1], v[i - 1], bits[i - 1]
            i -= 1
        u[i], v[i], bits[i] = a, b, value


@lean
def _is_sorted(u: Ids, v: Ids, bits: Offsets) -> bool:
    wrong = False
    for i in range(len(bits) - 1):
        wrong |= _precedes(bits[i + 1], _ends(u[i + 1], v[i + 1]), bits[i], _ends(u[i], v[i]))
    return not wrong


@jit
def _partition(u: Ids, v: Ids, bits: Offsets) -> Offsets:
    """Group unsorted edges by the leading digit in which they differ; return the groups' ends."""
    size = len(bits)
    old_ends, old_bits = np.empty(size, np.int64), np.empty(size, np.int64)
    tied = True
    for i in range(size):
        old_ends[i], old_bits[i] = _ends(u[i], v[i]), bits[i]
        tied &= bits[i] == bits[0]
    keys, sign = (old_ends, 1) if tied else (old_bits, -1)
    low = high = sign * keys[0]
    for key in keys:
        low, high = min(low, sign * key), max(high, sign * key)
    shift = 0
    while (high - low) >> shift >= min(size, 1 << _INNER_BITS):
        shift += 1
    cursors = np.zeros(((high - low) >> shift) + 2, np.int64)
    for key in keys:
        cursors[((sign * key - low) >> shift) + 1] += 1
    for bucket in range(1, len(cursors)):
        cursors[bucket] += cursors[bucket - 1]
    for i in range(size):
        bucket = (sign * keys[i] - low) >> shift
        slot = cursors[bucket]
        cursors[bucket] += 1
        u[slot], v[slot], bits[slot] = old_ends[i] >> 32, old_ends[i] & 0xFFFFFFFF, old_bits[i]
    return cursors
