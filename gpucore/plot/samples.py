"""Choose, order and pool the samples that a picture shows."""

from typing import Any

import numpy as np
import pandas as pd

from gpucore.backends.scores import standardise
from gpucore.data.dataset import Dataset
from gpucore.data.inputs.annotations import matched_rows, one_column, typed
from gpucore.data.measures import Pearson
from gpucore.plot import style
from gpucore.plot.chart import DIVERGING, RISING, Key
from gpucore.runtime.dtypes import Floats

Z_SCORE = Key("z-score", DIVERGING, -2.5, 2.5)
_FEW_VALUES = 6  # numbers that take no more values than this, such as doses, are drawn as groups


def share(shown: int, total: int) -> str:
    return f"{total:,}" if shown == total else f"{shown:,} of {total:,}"


def z_scores(block: Floats) -> Floats:
    """Standardise each column; gaps stay NaN."""
    found = standardise(block, Pearson())
    scale = np.sqrt(found.seen.sum(axis=1, keepdims=True))
    return np.where(found.seen, found.scores * scale, np.nan).T


def pooled(values: Floats, limit: int) -> Floats:
    """Average runs of neighbouring rows, so that at most `limit` are left. Gaps do not count."""
    if len(values) <= limit:
        return values
    starts, seen = np.arange(limit) * len(values) // limit, ~np.isnan(values)
    totals = np.add.reduceat(np.where(seen, values, 0.0), starts)
    with np.errstate(invalid="ignore"):
        return totals / np.add.reduceat(seen, starts, dtype=np.int64)


def drawn_trait(column: pd.Series) -> pd.Series:
    """Return a typed column as it is drawn: as categories, or as numbers if it has many values."""
    if column.dtype.kind != "f" or column.nunique() > _FEW_VALUES:
        return column
    return column.astype("category").cat.rename_categories(lambda level: f"{level:.15g}")


def sample_trait(given: Any, data: Dataset, parameter: str) -> pd.Series | None:
    """Read an argument that holds one value for each sample."""
    if given is None:
        return None
    frame = matched_rows(given, data.samples, data.values.shape[0], parameter)
    column = one_column(frame, parameter)
    name = column.name or "group"
    return drawn_trait(typed(name, column)).rename(name)


def trait_values(trait: pd.Series) -> Floats:
    """Return numbers as they are, and categories as their positions; gaps are NaN."""
    if trait.dtype.kind == "f":
        return trait.to_numpy()
    codes = trait.cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes)


def trait_key(trait: pd.Series) -> tuple[Floats, Key]:
    """Return the values by which to colour the samples, and the key to their colours."""
    values, title = trait_values(trait), style.short(trait.name)
    if trait.dtype.kind == "f":
        # One extreme value would leave all the others in one shade.
        low, high = trait.quantile([0.02, 0.98])
        return values, Key(title, RISING, low, high if high > low else low + 1)
    names, colours = list(map(style.short, trait.cat.categories)), style.MANY_COLOURS
    if len(names) > len(colours):
        last = len(colours) - 1
        names[last:] = [f"{len(names) - last:,} others"]
        colours = (*colours[:last], style.UNCLUSTERED)
    names = names or ["unknown"]
    return values, Key.of_categories(title, names, colours[: len(names)])


def level_runs(trait: pd.Series) -> list[tuple[int, Any, int, int]]:
    """Give the code, name, start and stop of each run of one level; gaps have the code -1."""
    codes, names = trait.cat.codes.to_numpy(), [*trait.cat.categories, "unknown"]
    starts = np.flatnonzero(np.diff(codes, prepend=-2)).tolist()
    stops = [*starts[1:], len(codes)]
    return [(int(codes[a]), names[codes[a]], a, b) for a, b in zip(starts, stops, strict=True)]
