"""Turn rows or columns of cells into a labelled table of samples by variables."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gpucore.io.cells import decimal_mark, is_gap, is_numeral, is_word, parse_cells
from gpucore.io.files import import_extra
from gpucore.io.sheets import Sheet, fitted, span
from gpucore.io.types import Contents, Options
from gpucore.runtime.dtypes import Floats

_ID_HEADING = re.compile(r"(?i:(.*[^a-z])?id)|.*[a-z]I[Dd]")
_NAME_HEADING = re.compile(
    rf"{_ID_HEADING.pattern}|(?i:|(.*[^a-z])?name|id_ref|sample|gene|probe|date|year|index"
    r"|unnamed: 0)"
)
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_WITH_UNIT = re.compile(r"\s*[-+]?\d+([.,]\d+ ?| )[^\d\s]{1,6}\s*")


@dataclass
class Grid:
    """A table as the file lays it out, before its columns are told apart.

    `words` lists, by column, the (row, text) of each cell that is no number and no gap.
    `labels` is the text of column `label_column`, where row names would be, and `place` names a
    row for a message.
    """

    headings: list[str]
    label_column: int
    labels: list[str]
    values: Floats
    words: dict[int, list[tuple[int, str]]]
    place: Callable[[int], str]


def read_sheet(sheet: Sheet, options: Options, kind: str, allow_text: bool = True) -> Contents:
    """Read the table from the sheet's first row on; without `allow_text`, any word is stray."""
    top = next(sheet.rows())
    body = sheet if options.header is False else sheet.from_line(top.line + 1)
    below = next(body.rows(), None)
    if below is None:
        raise ValueError(f"there are no rows of values below the header on line {top.line}.")
    # The margin is there when a table does not start in a spreadsheet's first column.
    margin = 0
    while margin < span(top.cells) and not top.cells[margin].strip():
        if any(row.cells[margin].strip() for row in body.rows() if margin < len(row.cells)):
            break
        margin += 1
    headings = [cell.strip() for cell in top.cells]
    if options.header is False:
        headings = [str(number) for number in range(1, len(headings) + 1)]
    elif _lacks_corner(body, len(headings)):
        headings.insert(0, "")
    elif options.header is None:
        _check_header(top.line, headings[margin : span(headings)], below.cells[margin:])
    width = max(span(headings), min(len(headings), len(below.cells)))
    headings = headings[margin:width]
    label_column = _label_column(headings, options)

    skipped = margin + label_column
    decimal = options.decimal or decimal_mark(
        ((line, cells[:skipped] + cells[skipped + 1 :]) for line, cells in body.rows()),
        sheet.separator,
    )
    values, labels, lines, words = array("d"), [], [], defaultdict(list)
    for index, row in enumerate(body.rows()):
        cells = fitted(row, width)[margin:]
        numbers, refused = parse_cells(cells, decimal)
        values += numbers
        labels.append(cells[label_column].strip())
        lines.append(row.line)
        for column in refused:
            words[column].append((index, cells[column]))
    matrix = np.frombuffer(values).reshape(len(lines), -1)
    grid = Grid(headings, label_column, labels, matrix, words, lambda row: f"line {lines[row]}")
    return _select(grid, options, kind, allow_text)


def read_parquet(path: Path, options: Options) -> Contents:
    """Read a Parquet table; a stored pandas index gives the row names."""
    frame = parquet_frame(path)
    if frame.empty:
        raise ValueError("the table is empty.")
    headings = [str(heading) for heading in frame.columns]
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
        frame = frame.reset_index(allow_duplicates=True)
        headings = ["", *map(str, frame.columns[1:])]
    is_numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes])
    values, words = np.empty(frame.shape), {}
    values[:, is_numeric] = frame.iloc[:, is_numeric].to_numpy(np.float64, na_value=np.nan)
    for column in np.flatnonzero(~is_numeric).tolist():
        cells = column_text(frame.iloc[:, column])
        values[:, column], refused = parse_cells(cells, options.decimal or ".")
        words[column] = [(row, cells[row]) for row in refused]
    label_column = _label_column(headings, options)
    labels = column_text(frame.iloc[:, label_column])
    grid = Grid(headings, label_column, labels, values, words, lambda row: f"row {row + 1}")
    return _select(grid, options, "Parquet table", allow_text=True)


def parquet_frame(path: Path) -> pd.DataFrame:
    """Load a Parquet file, or say how to install its library."""
    import_extra("pyarrow", "io", "Reading Parquet")
    return pd.read_parquet(path)


def column_text(column: pd.Series) -> list[str]:
    """Spell a column's values as a text file would."""
    return column.astype(str).where(column.notna(), "").tolist()


def distinct(names: Iterable[object]) -> pd.Index:
    """Rename repeats of a name A to A.1, A.2 and so on, avoiding names that are in use."""
    result = [str(name) or "unnamed" for name in names]
    taken, repeats = set(result), Counter[str]()
    for position in np.flatnonzero(pd.Index(result).duplicated()):
        name = result[position]
        while result[position] in taken:
            repeats[name] += 1
            result[position] = f"{name}.{repeats[name]}"
        taken.add(result[position])
    return pd.Index(result)


def describe_table(kind: str, frame: pd.DataFrame, variables: str | None) -> str:
    """Say what was read, and which way round."""
    n_samples, n_variables = frame.shape
    return f"{kind}: {n_variables:,} variables (its {variables}) and {n_samples:,} samples"


def _lacks_corner(body: Sheet, n_headings: int) -> bool:
    """Tell R's header, which omits the cell above the row names, from trailing separators."""
    is_one_longer = len(next(body.rows()).cells) == n_headings + 1
    return is_one_longer and any(span(row.cells) > n_headings for row in body.rows())


def _check_header(line: int, headings: list[str], below: list[str]) -> None:
    """Refuse a first row that is like the row below it, and so may well be values."""
    if not any(map(is_numeral, headings)) or _NAME_HEADING.fullmatch(headings[0]):
        return
    pairs = list(zip(headings, below, strict=False))[1:]
    if any(is_word(heading) and not is_word(cell) for heading, cell in pairs):
        return
    if _are_ids(headings[1:]) and not all(cell.isdecimal() or is_gap(cell) for _, cell in pairs):
        return
    raise ValueError(
        f"line {line} holds numbers where the column names are expected. Set header to True if "
        "they are names, or to False if the table has no header."
    )


def _are_ids(cells: Sequence[str]) -> bool:
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def _label_column(headings: list[str], options: Options) -> int:
    """Find the column that the options name, or else the first that is not ignored."""
    chosen = [options.row_names] if isinstance(options.row_names, str) else []
    if unknown := {*options.ignore, *chosen} - set(headings):
        raise ValueError(f"there is no column {min(unknown)!r}.")
    if chosen or options.row_names:
        return headings.index(chosen[0]) if chosen else 0
    return next((column for column, name in enumerate(headings) if name not in options.ignore), 0)


def _has_row_names(grid: Grid, options: Options) -> bool:
    if options.row_names is not None:
        return options.row_names is not False
    heading = grid.headings[grid.label_column]
    cells = [cell for cell in grid.labels if not is_gap(cell)]
    numerals = [cell for cell in cells if is_numeral(cell)]
    is_padded = any(re.fullmatch(r"0\d+", cell) for cell in numerals)
    if _NAME_HEADING.fullmatch(heading) or 2 * len(numerals) < len(cells) or is_padded:
        return True
    # Variables in rows are expected to have names; samples in rows often have none.
    are_ids = bool(numerals) and _are_ids(numerals)
    if are_ids == (options.variables == "rows"):
        return are_ids
    raise ValueError(
        f"column {heading!r} may hold names or values. Set row_names to True if they are names, "
        "to the heading of the column that has the names, or to False if there are none."
    )


def _is_text(grid: Grid, column: int) -> bool:
    """Tell a column of text, in which a few cells may be whole numbers, from one of numbers."""
    words, values = grid.words[column], grid.values[:, column]
    numbers = values[~np.isnan(values)]
    n_numerals = sum(is_numeral(text) or bool(_WITH_UNIT.fullmatch(text)) for _, text in words)
    is_mostly_text = len(words) - n_numerals > n_numerals + len(numbers)
    return is_mostly_text and bool((numbers == numbers.round()).all())


def _is_id_column(grid: Grid, column: int) -> bool:
    """Tell whether a column holds whole numbers under a heading such as 'Entrez ID'."""
    if not _ID_HEADING.fullmatch(grid.headings[column]):
        return False
    values = np.nan_to_num(grid.values[:, column])
    return bool((values == values.round()).all())


def _stray_word(grid: Grid, column: int, has_names: bool) -> ValueError:
    row, text = grid.words[column][0]
    name = f" ({grid.labels[row]!r})" if has_names else ""
    return ValueError(
        f"{grid.place(row)}{name}, column {grid.headings[column]!r}: {text.strip()[:60]!r} is not "
        "a number like the others. Correct the cell, empty it, or list the column in ignore."
    )


def _without_total(frame: pd.DataFrame, set_aside: list[str]) -> pd.DataFrame:
    """Set aside a last row that is called a total and is one: it would pass for an outlier."""
    if len(frame) < 3 or not _TOTAL.fullmatch(frame.index[-1]):
        return frame
    rest, last = frame.iloc[:-1], frame.iloc[-1]
    if ((rest.sum() - last).abs() > 0.01 * rest.abs().sum()).any():  # the cells may be rounded
        return frame
    set_aside.append(frame.index[-1])
    return rest


def _select(grid: Grid, options: Options, kind: str, allow_text: bool) -> Contents:
    """Split the columns into row names, numbers and text."""
    has_names = _has_row_names(grid, options)
    kept, set_aside = [], []
    for column, heading in enumerate(grid.headings):
        if has_names and column == grid.label_column:
            continue
        if heading in options.ignore or (allow_text and _is_id_column(grid, column)):
            set_aside.append(heading)
        elif grid.words.get(column):
            if not (allow_text and _is_text(grid, column)):
                raise _stray_word(grid, column, has_names)
            set_aside.append(heading)
        elif heading:
            kept.append(column)
        elif not np.isnan(grid.values[:, column]).all():
            raise ValueError(f"column {column + 1} has values, but no name in the header.")
    if not kept:
        raise ValueError("no column holds numbers. Check the separator and the format.")
    rows = distinct(grid.labels if has_names else range(1, len(grid.labels) + 1))
    columns = distinct(grid.headings[column] for column in kept)
    frame = pd.DataFrame(grid.values.take(kept, axis=1), rows, columns, copy=False)
    frame = _without_total(_without_total(frame, set_aside).T, set_aside)
    frame = frame if options.variables == "rows" else frame.T
    naming = f"named by column {grid.label_column + 1}" if has_names else "numbered from 1"
    description = f"{describe_table(kind, frame, options.variables)}; rows are {naming}"
    return Contents(frame, description, tuple(set_aside))
