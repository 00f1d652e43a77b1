"""Match what is known of the samples and variables to them, and tell numbers from categories."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.cells import is_gap, is_numeral
from gpucore.data.inputs.tables import foreign_frame
from gpucore.exceptions import ParameterError, warn
from gpucore.runtime.messages import Message, Parameter, Wording

_CODED = re.compile(r"batch|plate|(?<![a-z])(lane|run|chip|site|donor|patient|id)(?![a-z])", re.I)
_AMOUNT = re.compile(r"(?<![a-z])(age|dose|weight|score|count|year)s?(?![a-z])", re.I)


def matched_rows(table: Any, samples: pd.Index | None, n: int, name: str) -> pd.DataFrame:
    """Return the argument called `name` as a frame with a row for each of the n samples.

    Rows are matched by name if both sides have names, and otherwise by position. A sample that
    the table lacks gets a row of gaps; `absent_samples` lists those.
    """
    frame, is_named = _as_frame(table)
    if samples is None or not is_named:
        if len(frame) != n:
            raise ParameterError(
                Parameter(name), f" has {len(frame):,} rows, but X has {n:,} samples."
            )
        return frame if samples is None else frame.set_axis(samples)
    if frame.index.equals(samples):
        return frame
    given, wanted = _comparable(frame.index, samples)
    if not (is_used := given.isin(wanted)).any():
        raise ParameterError(
            "No sample of ", Wording("X", "the data"), f", such as {wanted.tolist()[0]!r}, is in ",
            Parameter(name), f", which has {listed(given[:2]) or 'no rows'}",
            " and so on." if len(given) > 2 else ".", _near_miss(wanted, given), " ",
            Wording(
                "Make the sample names its index, or pass an array to match rows by position.",
                "Spell the names alike, and check --variables.",
            ),
        )  # fmt: skip
    frame = frame.set_axis(given)[is_used]
    if frame.index.has_duplicates:
        repeated = frame.index[frame.index.duplicated()].tolist()[0]
        raise ParameterError(Parameter(name), f" lists the sample {repeated!r} more than once.")
    return frame.reindex(wanted).set_axis(samples)


def absent_samples(table: Any, samples: pd.Index | None) -> list[Any]:
    """List the samples for which `matched_rows` finds no row."""
    frame, is_named = _as_frame(table)
    if samples is None or not is_named:
        return []
    given, wanted = _comparable(frame.index, samples)
    return samples[~wanted.isin(given)].tolist()


def warn_of_absent(table: Any, samples: pd.Index | None, name: str) -> None:
    """Say which samples the argument called `name` lacks, and what it has in their place."""
    if samples is None or not (absent := absent_samples(table, samples)):
        return
    given, wanted = _comparable(_as_frame(table)[0].index, samples)
    unused = given[~given.isin(wanted)]
    others = f" It has {len(unused):,} other name(s), such as {listed(unused[:1])}." * (
        len(unused) > 0
    )
    lack = f"{len(absent):,} of {len(samples):,} samples, such as {absent[0]!r}, are not in "
    hint = _near_miss(pd.Index(absent), unused) or others
    warn(Message(lack, Parameter(name), " and are left out of the tests.", hint))


def listed(names: Iterable[Any], limit: int = 8) -> str:
    """Quote the first few names, and count the rest."""
    names = list(names)
    more = f" and {len(names) - limit:,} more" * (len(names) > limit)
    return ", ".join(map(repr, names[:limit])) + more


def typed(name: Any, column: pd.Series) -> pd.Series:
    """Return float64 numbers, or else categories that all occur. Dates count as numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    column = column.infer_objects()
    if column.dtype.kind in "mM":
        return (column - column.min()).dt.total_seconds().astype(np.float64)
    if column.dtype.kind in "biuf" or pd.api.types.infer_dtype(column) == "boolean":
        column = pd.Series(column.to_numpy(np.float64, na_value=np.nan), column.index)
    else:
        column = _from_text(name, column)
    if column.dtype.kind == "f" and np.isinf(column).any():
        raise ValueError(f"Column {name!r} holds an infinite value.")
    return column


def typed_covariate(name: Any, column: pd.Series) -> pd.Series:
    """Like `typed`, but whole numbers that are codes, as of batches 1 to 4, are categories.

    A straight line through codes would leave most of their effect in place. Numbers are codes if
    they repeat, and either stand under a heading such as "batch", or count up from 0 or 1 under
    a heading other than those of amounts, such as "age".
    """
    column = typed(name, column)
    if column.dtype.kind != "f":
        return column
    levels = np.unique(column.dropna())
    if not 2 < len(levels) <= column.count() // 2 or (levels % 1).any():
        return column
    counts_up = (
        levels[0] in (0, 1) and (np.diff(levels) == 1).all() and not _AMOUNT.search(str(name))
    )
    return (
        column.astype("Int64").astype("category")
        if counts_up or _CODED.search(str(name))
        else column
    )


def design_matrix(covariates: pd.DataFrame) -> pd.DataFrame:
    """Return numbers as they are, and a 0/1 column for each level of a category; gaps are NaN.

    A column is headed by its covariate's name, so headings repeat.
    """
    blocks = [pd.DataFrame(index=covariates.index)]
    for name, column in covariates.items():
        column = typed_covariate(name, column)
        if column.dtype.kind == "f":
            values = column.to_numpy()[:, None]
        elif len(column.cat.categories) == column.count() > 2:
            raise ParameterError(
                f"Column {name!r} of ", Parameter("covariates"),
                " differs for every sample, so adjusting for it would leave nothing.",
            )  # fmt: skip
        else:
            values = indicators(column)
        blocks.append(
            pd.DataFrame(values, covariates.index, pd.Index([name]).repeat(values.shape[1]))
        )
    return pd.concat(blocks, axis=1)


def indicators(column: pd.Series) -> Any:
    """Return a 0/1 column for each level of a category, with NaN for gaps."""
    codes = column.cat.codes.to_numpy()[:, None]
    return np.where(codes < 0, np.nan, codes == np.arange(len(column.cat.categories)))


def variable_symbols(gene_names: Any, variables: pd.Index) -> pd.Index | None:
    """Look up each variable's symbol in a Series or mapping. One that it lacks is NaN."""
    if gene_names is None:
        return None
    given = pd.Series(to_host(gene_names), dtype=object).dropna()
    given = given.map(lambda name: str(name).removesuffix(".0").strip())  # numbers among gaps
    given = given[(given != "") & ~given.index.duplicated()]
    keys, wanted = _comparable(given.index, variables)
    if not wanted.isin(keys).any():
        raise ParameterError(
            f"No variable, such as {wanted.tolist()[0]!r}, is in ", Parameter("gene_names"),
            f", which has {listed(keys[:3]) or 'no names'}.",
        )  # fmt: skip
    return pd.Index(given.set_axis(keys).reindex(wanted))


def _as_frame(table: Any) -> tuple[pd.DataFrame, bool]:
    """Return a pandas frame, and whether its index came with it."""
    if (foreign := foreign_frame(table)) is not None:
        return pd.DataFrame(foreign.to_dict(as_series=False)), False
    table = to_host(table)
    parts = table.values() if isinstance(table, dict) else [table]
    return pd.DataFrame(table), any(isinstance(part, pd.DataFrame | pd.Series) for part in parts)


def _comparable(given: pd.Index, samples: pd.Index) -> tuple[pd.Index, pd.Index]:
    """Spell both as text if none matches, since one reader may have taken names for numbers."""
    return (given, samples) if samples.isin(given).any() else (given.map(str), samples.map(str))


def _near_miss(wanted: pd.Index, given: pd.Index) -> str:
    """Point at two names that differ only as R, a spreadsheet or a typist changes them."""

    def bare(name: Any) -> str:
        return re.sub(r"^x?0*(?=\d)|[\W_]", "", str(name).lower())

    theirs = {bare(name): name for name in given.tolist()}
    for name in wanted.tolist():
        if bare(name) in theirs:
            return f" {name!r} and {theirs[bare(name)]!r} differ only in spelling."
    return ""


def _from_text(name: Any, column: pd.Series) -> pd.Series:
    text = column.astype(object).map(lambda value: "" if pd.isna(value) else str(value).strip())
    is_missing = text.map(is_gap).to_numpy(bool)
    numbers = pd.to_numeric(text.mask(is_missing), errors="coerce").astype(np.float64)
    unread = text[~is_missing & numbers.isna().to_numpy()]
    if not len(unread):
        return numbers
    if 2 * text.map(is_numeral).sum() < (~is_missing).sum():
        is_level = text.str.lower() == "none"  # as of a treatment
        return text.mask(is_missing & ~is_level).astype("category")
    raise ValueError(
        f"Column {name!r} holds numbers, but {unread.iloc[0]!r} for sample "
        f"{unread.index.tolist()[0]!r}. Replace it by a plain number or leave it empty."
    )
