"""Split a table into names, samples, variables and what is set aside."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucore.data.inputs.cells import is_gap, is_numeral
from gpucore.exceptions import ParameterError
from gpucore.io import layouts, samples
from gpucore.io.cells import parse_cells, typed
from gpucore.io.columns import Columns, spread, stripped
from gpucore.io.files import check_decoded
from gpucore.io.names import ID_HEADING, Mask, describe_table, distinct, wanted
from gpucore.io.row_names import counts_rows, row_names
from gpucore.io.types import Contents, Options
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Parameter

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_WITH_UNIT = re.compile(r"[-+]?\d+([.,]\d+ ?| )[^\d\s]{1,6}")
_FLAGS = {"true": "1", "false": "0"}


class Grid(NamedTuple):
    """A table as the file lays it out.

    `unit` is what messages call its rows. `classes` are the rows that describe the columns. A
    format may have `declared` how many columns of names and annotations come first.
    """

    headings: list[str]
    columns: Columns
    decimal: str
    unit: str
    classes: Sequence[tuple[str, list[str]]] = ()
    declared: int = 0


def select(grid: Grid, options: Options, kind: str) -> Contents:
    """Return the frame of samples by variables, with all that the other cells say."""
    headings, by_rows = grid.headings, options.variables == "rows"
    keys = list(map(layouts.key, headings))
    named, labels = row_names(headings, keys, grid.columns, options, grid.declared)
    if named is not None and set(labels) == set(headings[named + 1 :]):  # a square matrix
        grid = grid._replace(declared=named + 1)
    is_row = wanted(labels, "rows", options) & ~_summary_rows(labels, grid)
    if not is_row.any():
        raise ValueError("no row of values is left below the header.")
    names, grid = list(compress(labels, is_row)), grid._replace(columns=grid.columns.take(is_row))
    is_kept = _measurements(grid, keys, named, options) & wanted(headings, "columns", options)
    values = _values(grid, is_kept, None if named is None else names, by_rows)
    kept = list(compress(headings, is_kept))
    check_decoded([*names, *kept], options.encoding)
    if by_rows and not grid.declared and not options.samples:
        samples.check_one_kind(keys, headings, is_kept, values)

    frame = pd.DataFrame(values.T, distinct(names), distinct(kept), copy=False)
    aside = [name for c, name in enumerate(headings) if name and c != named and not is_kept[c]]
    aside += [name or " ".join(cells).strip()[:60] for name, cells in grid.classes]
    aside += [*compress(labels, ~is_row), *grid.columns.notes]
    others = {c: cells for c, cells in grid.columns.texts.items() if c != named and not is_kept[c]}
    if by_rows:
        about = {name: list(compress(cells, is_kept)) for name, cells in grid.classes}
    else:
        about = {headings[column]: stripped(cells) for column, cells in others.items()}
    facts = {name: typed(cells, grid.decimal) for name, cells in about.items() if name}
    annotations = pd.DataFrame(facts, frame.columns if by_rows else frame.index)
    symbols = _symbols(others, keys, frame.index) if by_rows else None

    frame = _without_total(_without_total(frame, aside).T, aside)
    frame = frame if by_rows else frame.T
    description = describe_table(kind, frame, options.variables)
    description += (
        "; rows have no names" if named is None else f"; rows are named by column {named + 1}"
    )
    if n_gaps := np.count_nonzero(np.isnan(frame.to_numpy())):
        description += f"; {n_gaps:,} value(s) missing"
    return Contents(
        frame,
        description,
        tuple(aside),
        annotations[: len(frame)] if facts else None,
        None if symbols is None else symbols[: frame.shape[1]],
    )


def _summary_rows(labels: list[str], grid: Grid) -> Mask:
    """Mark the counts of what a tool could not assign, and the statistics that end a table."""
    found = np.zeros(len(labels), np.bool_)
    suspects = set(layouts.SUMMARY_ROWS.findall("\n".join(["", *labels, ""])))
    if suspects:
        found[:] = [label in suspects for label in labels]
    tail: list[str] = []
    for key in map(layouts.key, [] if grid.declared else labels[3:][::-1]):
        if not layouts.STATISTICS.fullmatch(key) and not layouts.DOUBTFUL.fullmatch(key):
            break
        tail.insert(0, key)
    found[len(found) - len(tail) :] |= samples.statistics(tail, np.zeros(len(tail), np.bool_))
    return found


def _measurements(grid: Grid, keys: list[str], named: int | None, options: Options) -> Mask:
    """Mark the columns that should hold the values."""
    numeric, texts = grid.columns.numeric, grid.columns.texts
    is_kept = np.zeros(len(keys), np.bool_)
    is_kept[[column for column in (*numeric, *texts) if column != named]] = True
    is_kept[: grid.declared or len(layouts.leading(keys))] = False
    if grid.declared:
        return is_kept
    has_features = layouts.has_features(keys, options.variables)
    for column in [column for column in texts if is_kept[column]]:
        cells = spread(texts[column])
        if _are_flags(cells):  # beside samples, a column of True and False is about the variable
            is_kept[column] = column in numeric or not (has_features and numeric)
        else:
            is_index = column < (named or 0) and counts_rows(keys[column], texts[column])
            is_id = bool(ID_HEADING.fullmatch(grid.headings[column]))
            is_kept[column] = not is_index and not _is_text(cells, grid.decimal, is_id)
    if has_features:
        is_other = samples.statistics(keys, is_kept)
        is_other |= samples.annotations(keys, is_kept & ~is_other)
        is_kept &= ~is_other | [heading in options.samples for heading in grid.headings]
    return is_kept


def _are_flags(cells: list[str]) -> bool:
    return {cell.lower() for cell in cells if not is_gap(cell)} in ({"true"}, {"false"}, {*_FLAGS})


def _is_text(cells: list[str], decimal: str, is_id: bool) -> bool:
    """Tell a column of text or ids, in which cells may be whole numbers, from one of numbers."""
    parsed, refused = parse_cells(cells, decimal)
    numbers = np.array(parsed)[~np.isnan(parsed)]
    n_numerals = sum(is_numeral(cells[i]) or bool(_WITH_UNIT.fullmatch(cells[i])) for i in refused)
    is_mostly_text = len(refused) - n_numerals > n_numerals + len(numbers)
    return (is_id or is_mostly_text) and bool((numbers == numbers.round()).all())


def _values(grid: Grid, is_kept: Mask, names: list[str] | None, by_rows: bool) -> Floats:
    """Return a row for each kept column, after unmarking those that are empty."""
    lines, numeric, values, texts, _ = grid.columns
    numbers = dict(zip(numeric, values, strict=True))

    def place(row: int, column: int) -> str:
        name = "" if names is None else f" ({names[row]!r})"
        return f"{grid.unit} {lines[row]}{name}, column {grid.headings[column]!r}"

    for column in np.flatnonzero(is_kept).tolist():
        if column not in numbers:
            cells = stripped(texts[column])
            if _are_flags(spread(texts[column])):
                cells = [_FLAGS.get(cell.lower(), cell) for cell in cells]
            parsed, refused = parse_cells(cells, grid.decimal)
            if refused:
                raise _stray_word(place(refused[0], column), cells[refused[0]])
            numbers[column] = np.frombuffer(parsed)
        if not grid.headings[column] or (by_rows and not grid.declared):
            is_kept[column] = not np.isnan(numbers[column]).all()
            if is_kept[column] and not grid.headings[column]:
                raise ValueError(f"column {column + 1} has values, but no name in the header.")
    if not (kept := np.flatnonzero(is_kept).tolist()):
        listed = ", ".join(map(repr, grid.headings[:12]))[:200]
        raise ValueError(f"no column holds numbers to cluster; its columns start with {listed}.")
    if kept != numeric:
        values = np.stack([numbers[column] for column in kept])
    if np.isinf(values).any():
        row, index = np.argwhere(np.isinf(values.T))[0]
        raise ValueError(
            f"{place(row, kept[index])}: the value is infinite, as the logarithm of 0 is. Empty "
            "such cells, or add a constant before taking logarithms."
        )
    return values


def _stray_word(place: str, text: str) -> ParameterError:
    return ParameterError(
        f"{place}: {text[:60]!r} is not a number like the others. Correct the cell, empty it, or "
        "leave out the column with ",
        Parameter("ignore"),
        " or the row with ",
        Parameter("drop_rows"),
        ".",
    )


def _symbols(texts: dict[int, Any], keys: list[str], names: pd.Index) -> pd.Series | None:
    """Find the gene symbols. A description of one word is a symbol too, as in GTEx."""
    for column in sorted(texts, key=lambda column: keys[column] == "description"):
        is_symbol = keys[column] == "description" and " " not in "".join(spread(texts[column]))
        if is_symbol or layouts.SYMBOLS.fullmatch(keys[column]):
            symbols = pd.Series(stripped(texts[column]), names, object, "symbol")
            symbols = symbols.mask(symbols.isin(["", "-", "na", "NA", "N/A", "#N/A"]))
            return symbols if symbols.nunique() > 1 else None
    return None


def _without_total(frame: pd.DataFrame, set_aside: list[str]) -> pd.DataFrame:
    """Set aside a last row that is called a total and is one: it would pass for an outlier."""
    if len(frame) < 3 or not _TOTAL.fullmatch(frame.index[-1]):
        return frame
    rest, last = frame.iloc[:-1], frame.iloc[-1]
    if ((rest.sum() - last).abs() > 0.01 * rest.abs().sum()).any():  # the cells may be rounded
        return frame
    set_aside.append(frame.index[-1])
    return rest
