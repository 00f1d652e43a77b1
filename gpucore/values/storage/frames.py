"""Turn pandas objects into dictionaries of NumPy arrays, and back."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

KIND = "_pandas"  # the key that marks such a dictionary


def from_pandas(value: pd.DataFrame | pd.Index) -> dict[str, Any]:
    """Return the parts of a frame or an index."""
    if isinstance(value, pd.Index):
        return _index(value)
    columns = [_index(pd.Index(column.array, tupleize_cols=False)) for _, column in value.items()]
    axes = {"index": _index(value.index), "headings": _index(value.columns)}
    return {KIND: "frame", "columns": columns, **axes}


def to_pandas(parts: dict[str, Any]) -> Any:
    """Undo `from_pandas`, once the indexes among the parts have been rebuilt."""
    return _BUILDERS[parts.pop(KIND)](**parts)


def _index(index: pd.Index) -> dict[str, Any]:
    if isinstance(index, pd.MultiIndex):
        levels = [_index(index.get_level_values(level)) for level in range(index.nlevels)]
        return {KIND: "levels", "levels": levels}
    fields: dict[str, Any]
    if isinstance(index, pd.RangeIndex):
        fields = {KIND: "range", "start": index.start, "stop": index.stop, "step": index.step}
    elif isinstance(index, pd.CategoricalIndex):
        kinds = {"categories": _index(index.categories), "ordered": index.ordered}
        fields = {KIND: "categories", "codes": index.codes, **kinds}
    elif isinstance(index, pd.IntervalIndex):
        ends = {"left": _index(index.left), "right": _index(index.right)}
        fields = {KIND: "intervals", "closed": index.closed, **ends}
    elif isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        fields = {KIND: "times", "utc": index.tz_convert(None).to_numpy(), "zone": str(index.tz)}
    else:
        known = index.astype(str) if isinstance(index, pd.PeriodIndex) else index
        is_numpy = isinstance(known.dtype, np.dtype)
        values = (
            known.to_numpy() if is_numpy else np.where(known.isna(), None, known.astype(object))
        )
        fields = {KIND: "index", "values": values, "dtype": str(index.dtype)}
    return {**fields, "name": index.name}


def _frame(columns: list[pd.Index], index: pd.Index, headings: pd.Index) -> pd.DataFrame:
    series = {k: pd.Series(column, dtype=column.dtype) for k, column in enumerate(columns)}
    frame = pd.DataFrame(series, pd.RangeIndex(len(index)))
    return frame.set_axis(index).set_axis(headings, axis=1)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "frame": _frame,
    "levels": lambda levels: pd.MultiIndex.from_arrays(levels),
    "range": pd.RangeIndex,
    "categories": lambda name, **parts: pd.Index(pd.Categorical.from_codes(**parts), name=name),
    "intervals": pd.IntervalIndex.from_arrays,
    "times": lambda utc, zone, name: pd.DatetimeIndex(utc, tz="UTC", name=name).tz_convert(zone),
    "index": lambda values, **rest: pd.Index(values, tupleize_cols=False, **rest),
}
