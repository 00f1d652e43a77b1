"""The covariates of the fitted samples, and the same columns for any other samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpucore.data.inputs.annotations import (
    absent_samples,
    as_category,
    indicators,
    matched_rows,
    one_column,
    plain_level,
    typed,
    typed_covariate,
)
from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.blocks import RowBlocks, host_block
from gpucore.data.inputs.matrices import observed_rows, stored, with_stored
from gpucore.data.inputs.tables import Table
from gpucore.exceptions import ParameterError, PreparationWarning, warn
from gpucore.runtime.dtypes import Flags, Floats, Ids, Integers
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Message, Parameter

MOST_LEVELS = 5000  # in all; the time to remove them grows with the square of their number

_NAME = Parameter("covariates")


@dataclass(frozen=True)
class Covariates:
    """Numbers and categories for each fitted sample."""

    frame: pd.DataFrame
    # A figure of each sample's values. New samples are often called 0, 1, 2 too, and this tells.
    checksums: Floats | None = None
    # For each column of dates, the moment from which it counts seconds; NaN for other columns.
    origins: Floats | None = None

    @classmethod
    def fit(cls, given: Any, table: Table) -> "Covariates | None":
        """Match and type the covariates of a table's samples. Return None if there are none."""
        checksums = _checksums(table.values)
        return cls.of(_matched(given, table), checksums, _is_observed(table))

    @classmethod
    def of(
        cls, given: pd.DataFrame, checksums: Floats | None = None, is_observed: Flags | bool = True
    ) -> "Covariates | None":
        """Type a frame that has a row for each sample."""
        if not given.shape[1]:
            return None
        columns = [typed_covariate(name, column) for name, column in given.items()]
        frame = pd.concat(columns, axis=1).set_axis(given.columns, axis=1)
        _require_complete(frame, is_observed)
        _require_few_levels(frame)
        return cls(frame, checksums, np.array([_earliest(column) for _, column in given.items()]))

    @property
    def names(self) -> tuple[Any, ...]:
        return tuple(self.frame.columns)

    def recalled(self, table: Table, has_all_variables: bool = True) -> pd.DataFrame:
        """Return the covariates of fitted samples, which are known by name, or else by position."""
        rows = self._fitted_rows(table, has_all_variables)
        if rows is None:
            raise ParameterError(
                f"The fit adjusted for {list(self.names)}, and these are not the fitted samples. "
                "Give their ",
                _NAME,
                ", or ",
                Parameter("covariates", False),
                " to do without. transform takes that argument, and for an analysis "
                "Clustering.of(model, covariates=...) does.",
            )
        return self.frame.iloc[rows]

    def read(self, given: Any, table: Table) -> pd.DataFrame:
        """Return the covariates given for other samples, in the fitted columns and categories."""
        frame, fitted = _matched(given, table), self.frame
        if all(name in frame.columns for name in fitted.columns):
            frame = frame[fitted.columns.unique()]
        elif not any(isinstance(each.columns, pd.RangeIndex) for each in (frame, fitted)):
            frame = frame.iloc[:, :0]
        if frame.shape[1] != fitted.shape[1]:
            raise ParameterError(_NAME, f" must hold the fitted columns, {list(self.names)}.")
        _require_complete(frame, _is_observed(table))
        columns = []
        for place, name in enumerate(self.names):
            column = _like(name, fitted.iloc[:, place], frame.iloc[:, place])
            if self.origins is not None and not np.isnan(self.origins[place]):
                column = column + _offset(name, frame.iloc[:, place], self.origins[place])
            columns.append(column)
        return pd.concat(columns, axis=1)

    def design(self, frame: pd.DataFrame) -> Floats:
        """Return columns of numbers that are centred as in the fit. A gap counts as the average."""
        blocks = []
        for (_, fitted), (_, column) in zip(self.frame.items(), frame.items(), strict=True):
            blocks.append(_numbers(column) - np.nanmean(_numbers(fitted), axis=0))
        return np.nan_to_num(np.hstack(blocks))

    def _fitted_rows(self, table: Table, has_all_variables: bool) -> Integers | None:
        fitted, given, n = self.frame.index, table.samples, table.values.shape[0]
        has_names = given is not None and fitted.dtype.kind != "i" and given.dtype.kind != "i"
        if given is not None and not given.equals(fitted) and fitted.is_unique:
            rows = fitted.get_indexer(given)
        else:
            rows = np.arange(n) if n == len(fitted) else np.full(n, -1)
        if (rows < 0).any():
            if has_names or n != len(fitted):
                return None
            rows = np.arange(n)
        if self.checksums is None or not has_all_variables:
            return rows if has_names or self.checksums is None else None
        # In standard deviations among the samples. Rounding moves a checksum by far less than
        # 0.02, and that of another sample is typically 1 away.
        moved = np.abs(_checksums(table.values) - self.checksums[rows])
        if has_names:
            return rows if np.median(moved) <= 0.3 * self.checksums.std() else None
        return rows if moved.max() <= 0.02 * self.checksums.std() else None


def sample_codes(given: Any, samples: pd.Index | None, n: int, rows: Integers, name: str) -> Ids:
    """Number the categories of the argument called `name`, for some rows of the n samples."""
    column = as_category(one_column(matched_rows(given, samples, n, name), name).iloc[rows])
    _require_complete(column.to_frame(), True, Parameter(name))
    return pd.factorize(column)[0].astype(np.int32)


def _checksums(values: Any) -> Floats:
    """Add up each row with alternating signs, which also tells apart rows of one total."""
    if isinstance(values, RowBlocks):
        return np.concatenate([_checksums(host_block(block)) for block in values])
    values = to_host(values)
    signs = np.where(np.arange(values.shape[1]) % 2, -1.0, 1.0)
    return with_stored(values, np.nan_to_num(stored(values))) @ signs


def _is_observed(table: Table) -> Flags:
    if isinstance(table.values, RowBlocks):  # no pass is made just to look for rows of gaps
        return np.ones(table.values.shape[0], np.bool_)
    return np.isin(np.arange(table.values.shape[0]), observed_rows(table.values))


def _earliest(column: pd.Series) -> float:
    """Return the first of some dates or durations in seconds, or NaN for other values."""
    column = column.infer_objects()
    if column.dtype.kind == "M":
        return column.min().timestamp()
    return column.min().total_seconds() if column.dtype.kind == "m" else np.nan


def _offset(name: Any, column: pd.Series, origin: float) -> float:
    """Return the seconds from the fit's first date to the first of some new ones."""
    if np.isnan(earliest := _earliest(column)):
        raise ParameterError(f"Column {name!r} of ", _NAME, " held dates in the fit.")
    return earliest - origin


def _require_few_levels(frame: pd.DataFrame) -> None:
    sizes = [1 if column.dtype.kind == "f" else column.nunique() for _, column in frame.items()]
    name = frame.columns[np.argmax(sizes)]
    if max(sizes) == len(frame) > 2:
        raise ParameterError(
            f"Column {name!r} of ",
            _NAME,
            " differs for every sample, so adjusting for it would leave nothing.",
        )
    if sum(sizes) > MOST_LEVELS:
        raise ParameterError(
            _NAME,
            f" has {sum(sizes):,} levels, most of them in {name!r}, and at most "
            f"{MOST_LEVELS:,} can be removed. Join some, or leave that column out.",
        )
    require_memory(40 * len(frame) * sum(sizes), f"Removing {sum(sizes):,} levels of covariates")


def _numbers(column: pd.Series) -> Floats:
    return column.to_numpy()[:, None] if column.dtype.kind == "f" else indicators(column)


def _like(name: Any, fitted: pd.Series, column: pd.Series) -> pd.Series:
    """Type a new column as the fitted one is."""
    if fitted.dtype.kind == "f":
        if (numbers := typed(name, column)).dtype.kind != "f":
            raise ParameterError(f"Column {name!r} of ", _NAME, " held numbers in the fit.")
        return numbers
    levels, given = _spelled(fitted.cat.categories), _spelled(pd.Index(column))
    if levels.map(plain_level).is_unique:  # as in the fit, unless case tells levels apart
        levels, given = levels.map(plain_level), given.map(plain_level)
    codes = levels.get_indexer(given)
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


def _matched(given: Any, table: Table) -> pd.DataFrame:
    observed = _is_observed(table)
    if isinstance(given, str) or (isinstance(given, list | tuple) and len(given) != len(observed)):
        raise ParameterError(
            _NAME, " must hold a row of values for each sample, as samples[['batch', 'sex']] does."
        )
    frame = matched_rows(given, table.samples, len(observed), "covariates")
    if table.samples is not None and (absent := absent_samples(given, table.samples[observed])):
        raise ParameterError(
            _NAME,
            f" lacks {len(absent):,} of the samples, such as {absent[0]!r}. Add them to it, "
            "or leave them out of the data.",
        )
    return frame


def _require_complete(
    frame: pd.DataFrame, observed: Flags | bool, given: Parameter = _NAME
) -> None:
    for name, column in frame.items():
        if len(samples := frame.index[column.isna().to_numpy() & observed]):
            raise ParameterError(
                f"Column {name!r} of ",
                given,
                f" has no value for {len(samples):,} sample(s), "
                f"such as {samples.tolist()[0]!r}. Fill them in, or leave those samples out.",
            )
