"""Check and order an edge list in GPU memory, where it is.

These functions return None for input that is unusual or wrong. The host then takes it, and words
any error.
"""

from typing import Any

import numpy as np
import pandas as pd

from gpucore.data.inputs.arrays import as_cupy, is_on_device, library
from gpucore.runtime.optional import optional


def device_vector(values: Any, kinds: str = "iuf") -> Any:
    """Return a device array or cuDF column of numbers, without nulls, as a CuPy vector."""
    if library(values) == "cudf":
        is_plain = hasattr(values, "null_count") and isinstance(values.dtype, np.dtype)
        is_usable = is_plain and values.dtype.kind in kinds and not values.null_count
        return values.to_cupy() if is_usable else None
    if library(values) == "cupyx" or not is_on_device(values):
        return None
    values = as_cupy(values)
    return values if values.ndim == 1 and values.dtype.kind in kinds else None


def ranked_ends(source: Any, target: Any, names: pd.Index | None = None) -> Any:
    """Return the ranks of integer node names, resident, and the sorted names if none are given."""
    u, v = device_vector(source, "iu"), device_vector(target, "iu")
    if u is None or v is None or u.dtype != v.dtype or not len(u):
        return None
    xp = _cupy()
    known = xp.unique(xp.concatenate([u, v])) if names is None else xp.asarray(names.to_numpy())
    names = pd.Index(known.get()) if names is None else names
    return xp.searchsorted(known, u), xp.searchsorted(known, v), names


def resident_edges(
    u: Any, v: Any, weight: Any, most_nodes: int, most_edges: int
) -> tuple[Any, Any, Any, int] | None:
    """Return the edges as a `Graph` holds them, but resident, and the highest id plus one."""
    u, v, weight = vectors = [device_vector(values) for values in (u, v, weight)]
    if any(each is None for each in vectors) or not 0 < len(u) == len(v) == len(weight):
        return None
    xp = _cupy()
    if len(u) > most_edges or not all(_are_ids(ids, most_nodes) for ids in (u, v)):
        return None
    if weight.dtype == np.float32 and ((weight == 0) & (weight.view(np.int32) != 0)).any():
        return None  # CuPy's kernels read subnormal numbers as 0
    u, v, weight = u.astype(np.int32), v.astype(np.int32), weight.astype(np.float64)
    if not ((weight >= 0) & (weight < np.inf)).all():
        return None
    u, v = xp.minimum(u, v), xp.maximum(u, v)

    # The bits of positive weights order as they do. Sorts are stable, so the strongest of parallel
    # edges ends up first.
    order = xp.flatnonzero((weight > 0) & (u != v))
    if len(order):
        order = order[xp.argsort(-weight.view(np.int64)[order])]
        ends = u.astype(np.int64) * 2**31 + v
        order = order[xp.argsort(ends[order])]
        ends, is_first = ends[order], xp.ones(len(order), np.bool_)
        is_first[1:] = ends[1:] != ends[:-1]
        order = order[is_first]
    return u[order], v[order], weight[order], int(v.max()) + 1


def _are_ids(ids: Any, limit: int) -> bool:
    if not (ids.min().item() >= 0 and ids.max().item() < limit):
        return False
    return ids.dtype.kind != "f" or bool((ids % 1 == 0).all())


def _cupy() -> Any:
    return optional("cupy", "Reading an array in GPU memory", "cuda13", "cuda12")
