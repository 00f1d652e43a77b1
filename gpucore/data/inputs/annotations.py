"""Match what is known of the samples and variables to them, and tell numbers from categories."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gpucore.data.inputs.arrays import to_host
from gpucore.data.inputs.spellings import (
    GENES,
    SAMPLES,
    Match,
    as_text,
    counts_rows,
    listed_genes,
    match_names,
    naming_columns,
    spellings_for,
    without_repeats,
)
from gpucore.data.inputs.tables import foreign_frame
from gpucore.data.inputs.text import is_gap, is_numeral, is_placeholder, unknown_levels
from gpucore.exceptions import ParameterError, warn
from gpucore.runtime.messages import Message, Parameter, Wording

# The last word of a heading says what its numbers are: "donor_age" is an age, "age_batch" a batch.
_CODES = re.compile(
    r"(batch|plate|lane|run|chip|slide|pool|flow ?cell|site|cent(er|re)|cohort|cluster"
    r"|donor|patient|subject|individual|mouse|animal|litter|cage|id)( (no|num|number|code))?"
)
_AMOUNTS = re.compile(r"(age|dose|weight|bmi|score|count)s?( (years|months|weeks|days|[km]?g))?")


def matched_rows(table: Any, samples: pd.Index | None, n: int, name: str) -> pd.DataFrame:
    """Return the argument called `name` as a frame with a row for each of the n samples.

    Rows are matched by name if both sides have names, and otherwise by position. A sample that
    the table lacks gets a row of gaps; `absent_samples` lists those. A warning shows how names
    were matched, unless they are written alike.
    """
    frame, remarks = matched_with_remarks(table, samples, n, name)
    for remark in remarks:
        warn(remark)
    return frame


def matched_with_remarks(
    table: Any, samples: pd.Index | None, n: int, name: str
) -> tuple[pd.DataFrame, list[Message]]:
    """Like `matched_rows`, but return what it would warn of."""
    frame, is_named = as_frame(table)
    if samples is None or not is_named:
        if len(frame) != n:
            raise ParameterError(
                Parameter(name), f" has {len(frame):,} rows, but X has {n:,} samples."
            )
        return (frame if samples is None else frame.set_axis(samples)), []
    if frame.index.equals(samples):
        return frame, []
    frame = _indexed_by_name(frame, samples, name)
    positions, how = _sample_rows(frame, samples)
    if (positions < 0).all():
        raise ParameterError(
            "No sample of ",
            Wording("X", "the data"),
            f", such as {samples.tolist()[0]!r}, is in ",
            Parameter(name),
            f", which has {listed(frame.index, 2) or 'no rows'}. ",
            Wording(
                "Make the sample names its index, or pass an array to match rows by position.",
                "Spell the names alike, and check --variables.",
            ),
        )
    remarks = [Message("Samples are matched to ", Parameter(name), f": {how}.")] if how else []
    used = frame[frame.index.isin(frame.index[positions[positions >= 0]])]
    if used.index.has_duplicates:
        frame, remark = _agreed_columns(frame, used, name)
        remarks += remark
    return frame.reset_index(drop=True).reindex(positions).set_axis(samples), remarks


def one_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """Return the only column of the argument called `name`."""
    if frame.shape[1] != 1:
        raise ParameterError(Parameter(name), f" must be one column, not {frame.shape[1]}.")
    return frame.iloc[:, 0]


def absent_samples(table: Any, samples: pd.Index | None) -> list[Any]:
    """List the samples for which `matched_rows` finds no row."""
    return _unmatched(table, samples, "traits")[0]


def warn_of_absent(table: Any, samples: pd.Index | None, name: str) -> None:
    """Say which samples the argument called `name` lacks, and what it has in their place."""
    absent, unused = _unmatched(table, samples, name)
    if samples is None or not absent:
        return
    lack = f"{len(absent):,} of {len(samples):,} samples, such as {absent[0]!r}, are not in "
    others = f" It has {len(unused):,} other name(s), such as {unused[0]!r}." if unused else ""
    warn(Message(lack, Parameter(name), " and are left out of the tests.", others))


def listed(names: Iterable[Any], limit: int = 8) -> str:
    """Quote the first few names, and count the rest."""
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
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
        raise ParameterError(f"Column {name!r} holds an infinite value.")
    return column


def typed_covariate(name: Any, column: pd.Series) -> pd.Series:
    """Like `typed`, but codes written as text, such as "1" to "4", stay categories."""
    numbers = typed(name, column)
    if not may_be_codes(numbers):
        return numbers
    if pd.api.types.infer_dtype(column) == "string":
        return as_category(numbers)
    if kind_by_heading(name) == "category":
        warn(
            Message(
                f"The covariate {name!r} holds numbers, so only a straight line through them is "
                "removed. If they are codes, ",
                Wording('give the column as .astype("category").', "name it with --categorical."),
            )
        )
    return numbers


def may_be_codes(column: pd.Series) -> bool:
    """Tell whether a typed column holds whole numbers that repeat, as those of batches do.

    Two values do not count, since a line through two points is the same as two levels.
    """
    if column.dtype.kind != "f":
        return False
    levels = np.unique(column.dropna())
    return 2 < len(levels) <= column.count() // 2 and not (levels % 1).any()


def kind_by_heading(name: Any) -> str | None:
    """Return "category" for a heading like 'batch', "number" for one like 'age', or None."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())
    if "per" in words or "of" in words:  # as in "reads per lane"
        return None
    endings = [" ".join(words[start:]) for start in range(len(words))]
    if any(map(_CODES.fullmatch, endings)):
        return "category"
    return "number" if any(map(_AMOUNTS.fullmatch, endings)) else None


def as_category(column: pd.Series) -> pd.Series:
    """Return categories, with gaps for placeholders such as "[Not Available]".

    Levels that differ only in case, spacing or Unicode form are one, under the commonest spelling.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    column = column.infer_objects()
    if column.dtype.kind == "f" and not (column.dropna() % 1).any() and column.abs().max() < 2**63:
        return column.astype("Int64").astype("category")
    if column.dtype.kind != "O":
        return column.astype("category")
    text = pd.Series([cell.strip() for cell in as_text(column)], column.index, object, column.name)
    levels = text.value_counts().index.tolist()
    gaps = unknown_levels(levels)
    forms = {level: plain_level(level) for level in levels if level not in gaps}
    if len(set(forms.values())) == 1:  # case is all that tells the genotypes AA, Aa and aa apart
        forms = {level: level for level in forms}
    commonest = {form: level for level, form in reversed(forms.items())}
    return text.map({level: commonest[form] for level, form in forms.items()}).astype("category")


def indicators(column: pd.Series) -> Any:
    """Return a 0/1 column for each level of a category, with NaN for gaps."""
    codes = column.cat.codes.to_numpy()[:, None]
    return np.where(codes < 0, np.nan, codes == np.arange(len(column.cat.categories)))


def variable_symbols(gene_names: Any, variables: pd.Index) -> pd.Index | None:
    """Look up each variable's symbol in a Series or mapping. One that it lacks is NaN.

    Of a list of synonyms, the first is the symbol.
    """
    if gene_names is None:
        return None
    given = pd.Series(to_host(gene_names), dtype=object)
    symbols = pd.Series([symbol.strip() for symbol in as_text(given)], given.index, object)
    symbols = symbols[[symbol not in ("", "-", "--", "---") for symbol in symbols]]
    names = without_repeats(as_text(variables), as_text(symbols.index))
    positions = match_names(names, symbols.index, GENES).positions
    if (positions < 0).all():
        raise ParameterError(
            f"No variable, such as {variables.tolist()[0]!r}, is in ",
            Parameter("gene_names"),
            f", which has {listed(symbols.index, 3) or 'no names'}.",
        )
    return pd.Index(np.array([*_first_synonyms(symbols.tolist()), np.nan], object)[positions])


def _first_synonyms(symbols: list[str]) -> list[str]:
    """Cut 'TP53 P53' to 'TP53', unless the names are phrases such as 'citric acid'."""
    lists = {text: parts for text in symbols if len(parts := listed_genes(text)) > 1}
    n_phrases = sum(any(re.fullmatch("[a-z]+", p) for p in parts[1:]) for parts in lists.values())
    if 2 * n_phrases > len(lists):
        return symbols
    return [lists[text][0] if text in lists else text for text in symbols]


def as_frame(table: Any) -> tuple[pd.DataFrame, bool]:
    """Return a pandas frame, and whether its index came with it."""
    if (foreign := foreign_frame(table)) is not None:
        return pd.DataFrame(foreign.to_dict(as_series=False)), False
    table = to_host(table)
    parts = table.values() if isinstance(table, dict) else [table]
    return pd.DataFrame(table), any(isinstance(part, pd.DataFrame | pd.Series) for part in parts)


def _is_numbered(frame: pd.DataFrame) -> bool:
    """Tell whether the index is the one that pandas gives a table without names."""
    return frame.index.name is None and frame.index.dtype.kind in "iu"


def _indexed_by_name(frame: pd.DataFrame, samples: pd.Index, name: str) -> pd.DataFrame:
    """Where the rows are only numbered, the samples' names may be in a column."""
    if not _is_numbered(frame):
        return frame
    headings = ["", *frame.columns]
    columns = [frame.index, *(column for _, column in frame.items())]
    found = naming_columns(samples, headings, columns, SAMPLES)
    if len(found) > 1:
        places = [f"column {headings[column]!r}" if column else "index" for column in found]
        raise ParameterError(
            f"Both the {places[0]} and the {places[1]} of ",
            Parameter(name),
            " fit the samples' names, in different orders. Make the right one its index, and give "
            "that a name.",
        )
    return frame.set_index(headings[found[0]]) if found and found[0] else frame


def _sample_rows(frame: pd.DataFrame, samples: pd.Index) -> Match:
    heading, names = str(frame.index.name or ""), as_text(frame.index)
    match = match_names(samples, names, spellings_for(heading, names, SAMPLES))
    is_unnamed = heading.lower() in ("", "x", "unnamed: 0", "index", "row", "no")
    if is_unnamed and counts_rows(names) and samples.dtype.kind not in "iu":
        return match._replace(description="by its row numbers, as no column holds their names")
    return match


def _unmatched(table: Any, samples: pd.Index | None, name: str) -> tuple[list[Any], list[Any]]:
    """List the samples that the table lacks, and its names that no sample has."""
    frame, is_named = as_frame(table)
    if samples is None or not is_named or frame.index.equals(samples):
        return [], []
    frame = _indexed_by_name(frame, samples, name)
    positions = _sample_rows(frame, samples).positions
    is_used = frame.index.isin(frame.index[positions[positions >= 0]])
    return samples[positions < 0].tolist(), frame.index[~is_used].unique().tolist()


def _agreed_columns(
    frame: pd.DataFrame, used: pd.DataFrame, name: str
) -> tuple[pd.DataFrame, list[Message]]:
    """Keep the columns on which a sample's rows agree, as in a sheet with a row for each lane."""
    differs = used.groupby(pd.factorize(used.index)[0]).transform("nunique") > 1
    is_agreed = ~differs.any().to_numpy()
    # People fill in a sample's facts on only one of its rows.
    frame = frame.groupby(pd.factorize(frame.index, use_na_sentinel=False)[0]).transform("first")
    if is_agreed.all():
        return frame, []
    sample = used.index[differs.any(axis=1).to_numpy()].tolist()[0]
    problem = Message(
        Parameter(name),
        f" lists the sample {sample!r} more than once, and a sample's rows differ in "
        f"{listed(frame.columns[~is_agreed])}.",
    )
    if name != "traits" or not is_agreed.any():  # to leave out a covariate would change the model
        raise ParameterError(problem)
    return frame.loc[:, is_agreed], [Message(problem, " Only the other columns are used.")]


def plain_level(level: str) -> str:
    """Return what is left of a level without its case, spacing and Unicode form."""
    return "".join(unicodedata.normalize("NFKC", level).casefold().split())


def _from_text(name: Any, column: pd.Series) -> pd.Series:
    """Return numbers if all values are, and categories if most are not."""
    text = pd.Series([cell.strip() for cell in as_text(column)], column.index, object)
    cells = text.unique()
    filled = text.mask(text.isin([cell for cell in cells if is_gap(cell) or is_placeholder(cell)]))
    numbers = pd.to_numeric(filled, errors="coerce").astype(np.float64)
    unread = filled[filled.notna().to_numpy() & numbers.isna().to_numpy()]
    if not len(unread) and numbers.count():
        return numbers
    n_numerals = filled.isin(list(filter(is_numeral, cells))).sum()
    if not n_numerals or 2 * n_numerals < filled.count():
        return as_category(text)
    raise ParameterError(
        f"Column {name!r} holds numbers, but {unread.iloc[0]!r} for sample "
        f"{unread.index.tolist()[0]!r}. Replace it by a plain number or leave it empty."
    )
