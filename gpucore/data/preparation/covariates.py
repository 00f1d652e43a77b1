"""The covariates of the fitted samples, and the same columns for any other samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gpucore.data.inputs.annotations import (
    absent_samples,
    design_matrix,
    indicators,
    matched_rows,
    typed,
    typed_covariate,
)
from gpucore.data.inputs.tables import Table
from gpucore.data.preparation.matrices import runs
from gpucore.exceptions import ParameterError, PreparationWarning, warn
from gpucore.runtime.dtypes import Flags, Floats
from gpucore.runtime.messages import Message, Parameter
from gpucore.values.storage import Stored

_NAME = Parameter("covariates")


@dataclass(frozen=True)
class Covariates(Stored):
    """Numbers and categories for each fitted sample, which is known again by its values.

    Names would not do: new samples are often called 0, 1, 2 too, and arrays have no names.
    """

    frame: pd.DataFrame
    fingerprints: NDArray[np.uint64]

    @classmethod
    def fit(cls, given: Any, table: Table, observed: Flags) -> "Covariates | None":
        frame = _matched(given, table, observed)
        if not frame.shape[1]:
            return None
        columns = [typed_covariate(name, column) for name, column in frame.items()]
        frame = pd.concat(columns, axis=1).set_axis(frame.columns, axis=1)
        _require_complete(frame, observed)
        design_matrix(frame)  # refuses a category that differs for every sample
        return cls(frame, _fingerprints(table.values))

    @property
    def names(self) -> tuple[Any, ...]:
        return tuple(self.frame.columns)

    def recalled(self, values: Any) -> pd.DataFrame:
        """Return the covariates of the rows that were fitted, and gaps for the others."""
        frame, wanted = self.frame.reset_index(drop=True), _fingerprints(values)
        if np.array_equal(wanted, self.fingerprints):
            return frame
        known, first = np.unique(self.fingerprints, return_index=True)
        return frame.iloc[first].set_axis(known).reindex(wanted).reset_index(drop=True)

    def read(self, given: Any, table: Table, observed: Flags) -> pd.DataFrame:
        """Return the covariates given for other samples, in the fitted columns and categories."""
        frame, fitted = _matched(given, table, observed), self.frame
        if all(name in frame.columns for name in fitted.columns):
            frame = frame[fitted.columns.unique()]
        elif not any(isinstance(each.columns, pd.RangeIndex) for each in (frame, fitted)):
            frame = frame.iloc[:, :0]
        if frame.shape[1] != fitted.shape[1]:
            raise ParameterError(_NAME, f" must hold the fitted columns, {list(self.names)}.")
        _require_complete(frame, observed)
        pairs = zip(fitted.items(), frame.items(), strict=True)
        return pd.concat([_like(name, own, new) for (name, own), (_, new) in pairs], axis=1)

    def design(self, frame: pd.DataFrame) -> Floats:
        """Return columns of numbers that are centred as in the fit. A gap counts as the average."""
        blocks = []
        for (_, fitted), (_, column) in zip(self.frame.items(), frame.items(), strict=True):
            blocks.append(_numbers(column) - np.nanmean(_numbers(fitted), axis=0))
        return np.nan_to_num(np.hstack(blocks))


def _numbers(column: pd.Series) -> Floats:
    return column.to_numpy()[:, None] if column.dtype.kind == "f" else indicators(column)


def _like(name: Any, fitted: pd.Series, column: pd.Series) -> pd.Series:
    """Type a new column as the fitted one is."""
    if fitted.dtype.kind == "f":
        if (numbers := typed(name, column)).dtype.kind != "f":
            raise ParameterError(f"Column {name!r} of ", _NAME, " held numbers in the fit.")
        return numbers
    codes = _spelled(fitted.cat.categories).get_indexer(_spelled(pd.Index(column)))
    if len(new := column[(codes < 0) & column.notna().to_numpy()]):
        text = (
            f" holds {new.tolist()[0]!r}, which the fit did not see. {len(new):,} sample(s) are "
            "scored as if it had the average effect."
        )
        warn(Message(f"Column {name!r} of ", _NAME, text), PreparationWarning)
    return pd.Series(pd.Categorical.from_codes(codes, dtype=fitted.dtype), column.index)


def _spelled(levels: pd.Index) -> pd.Index:
    """Spell 2, 2.0 and " 2" alike."""
    return pd.Index([str(level).strip().removesuffix(".0") for level in levels])


def _matched(given: Any, table: Table, observed: Flags) -> pd.DataFrame:
    if isinstance(given, str) or (isinstance(given, list | tuple) and len(given) != len(observed)):
        raise ParameterError(
            _NAME, " must hold a row of values for each sample, as samples[['batch', 'sex']] does."
        )
    frame = matched_rows(given, table.samples, len(observed), "covariates")
    if table.samples is not None and (absent := absent_samples(given, table.samples[observed])):
        raise ParameterError(
            _NAME, f" lacks {len(absent):,} of the samples, such as {absent[0]!r}. Add them to it, "
            "or leave them out of the data.",
        )  # fmt: skip
    return frame


def _require_complete(frame: pd.DataFrame, observed: Flags) -> None:
    for name, column in frame.items():
        if len(samples := frame.index[column.isna().to_numpy() & observed]):
            raise ParameterError(
                f"Column {name!r} of ", _NAME, f" has no value for {len(samples):,} sample(s), "
                f"such as {samples.tolist()[0]!r}. Fill them in, or leave those samples out.",
            )  # fmt: skip


def _fingerprints(values: Any) -> NDArray[np.uint64]:
    """Hash each row, alike for dense and sparse tables and for float32 and float64."""
    keys = np.random.PCG64(0).random_raw(values.shape[1]) | np.uint64(1)

    def bits(entries: Any) -> Any:
        with np.errstate(over="ignore"):
            return (np.nan_to_num(entries.astype(np.float32)) + 0).view(np.uint32).astype(np.uint64)

    if sparse.issparse(values):
        return (
            sparse.csc_array((bits(values.data), values.indices, values.indptr), values.shape)
            @ keys
        )
    return np.sum([bits(values[:, part]) @ keys[part] for part in runs(*values.shape)], axis=0)
