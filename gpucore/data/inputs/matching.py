"""The one rule by which data is matched to what was fitted."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.matrices import canonical_csc
from gpucore.data.inputs.tables import Table, as_table, foreign_frame, require_finite, take_columns
from gpucore.exceptions import ParameterError


def matched_columns(X: Any, names: pd.Index | None, count: int, axis: str = "columns") -> Table:
    """Return the `count` fitted variables of X in their fitted order, as a host array or CSC.

    They are picked by name if both sides have names, and otherwise by position. With
    `axis="rows"` they are the rows of X, unless only its columns have their names.
    """
    table = as_table(select_named(X, names) if axis == "columns" else X)
    values, given, samples = to_host(table.values), table.variables, table.samples
    is_turned = names is not None and given is not None and not _holds(samples, names)
    if axis == "rows" and not (is_turned and _holds(given, names)):
        values, given, samples = values.T, samples, given
    if sparse.issparse(values):
        values = canonical_csc(values)
    if names is not None and given is not None and not names.equals(given):
        values = values[:, positions(names, given)]
    if values.shape[1] != count:
        raise ParameterError(f"X has {values.shape[1]:,} variables, but the model has {count:,}.")
    require_finite(table := Table(values, names, samples))
    return table


def select_named(X: Any, names: pd.Index | None) -> Any:
    """Leave out a frame's columns that are not wanted, so that they may hold anything."""
    frame = X if isinstance(X, pd.DataFrame) else foreign_frame(X)
    if names is None or frame is None or names.equals(given := pd.Index(frame.columns)):
        return X
    wanted = np.flatnonzero(given.isin(names))
    if not len(wanted):  # `positions` names what is lacking
        return X
    return take_columns(X, wanted)


def _holds(given: pd.Index | None, wanted: Any) -> bool:
    return given is not None and bool(wanted.to_flat_index().isin(given).all())


def positions(wanted: pd.Index, given: pd.Index, allow_absent: bool = False) -> Any:
    """Return where each wanted name stands among those given; -1 if absent and that is allowed."""
    if not allow_absent and len(absent := wanted[~wanted.isin(given)]):
        raise ParameterError(
            f"X lacks {len(absent):,} of the model's variables, such as {absent.tolist()[0]!r}."
        )
    candidates = np.flatnonzero(given.isin(wanted))
    for names in (wanted, given[candidates]):
        if names.has_duplicates:
            raise ParameterError(
                f"The name {names[names.duplicated()].tolist()[0]!r} is repeated, so X needs the "
                "very columns that the model was fitted on, in their order."
            )
    return np.append(candidates, -1)[given[candidates].get_indexer(wanted)]
