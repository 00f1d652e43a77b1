"""Read tables of text and numbers about samples or genes."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gpucore.data.inputs.spellings import (
    ANY_NAMES,
    as_text,
    counts_rows,
    match_names,
    naming_columns,
    spellings_for,
)
from gpucore.exceptions import ParameterError
from gpucore.io.columns import stripped
from gpucore.io.detection import headings
from gpucore.io.detection.bounds import find_decimal, outline, read_sheet, without_titles
from gpucore.io.files import PathLike, check_decoded, reading
from gpucore.io.formats import check_options, format_of, read
from gpucore.io.names import check_column, distinct
from gpucore.io.numbers import typed
from gpucore.io.sheets import Sheet, fitted, is_comment
from gpucore.io.types import Options
from gpucore.io.workbooks import excel_sheet, read_parquet, store_of, table_sheets
from gpucore.runtime.messages import Parameter

_OPTIONS = {"header", "row_names", "separator", "decimal", "encoding", "sheet"}


class _Table(NamedTuple):
    """Cells as text, with a row for each name, which is in the column `key`."""

    headings: list[str]
    columns: list[list[str]]
    decimal: str
    key: int = 0
    is_turned: bool = False  # the file has a column for each name


def read_annotations(path: PathLike, names: Iterable[object] = (), **options: Any) -> pd.DataFrame:
    r"""Read a table of traits or gene names, indexed by the column that holds most of `names`.

    The file is text, a workbook or Parquet, with a row or a column for each name. If its first row
    already is about one of `names`, it has no header. Of several sheets, the one that holds the
    names is read. A column of numbers becomes floats, all else stays text, and gaps are NaN. A GEO
    series matrix, a GCT file or an h5ad file gives its own annotations of samples.

    The options are `header`, `row_names`, `separator`, `decimal`, `encoding` and `sheet`, as in
    `read_table`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("mice.csv").write_text("sex;mouse;weight\nF;m1;20,5\nM;m2;24\n")
    >>> read_annotations("mice.csv", ["m1", "m2"])["weight"].to_dict()
    {'m1': 20.5, 'm2': 24.0}
    """
    settings, wanted = Options(**options), as_text(names)
    with reading(path) as file:
        if format_of(file) not in ("geo", "gct", "h5ad"):
            check_options(settings, _OPTIONS, "a table of annotations")
            return _frame(_read(file, wanted, settings), wanted)
    annotations = read(path, **options).annotations
    if annotations is None:
        raise ParameterError(f"{path}: it says nothing about its samples.")
    return annotations


def _read(path: Path, wanted: list[str], options: Options) -> _Table:
    if store_of(path) == "parquet":
        rows = read_parquet(path)
        columns = [stripped(rows.texts(column)) for column in range(rows.frame.shape[1])]
        return _keyed(_Table(list(rows.frame), columns, options.decimal or "."), wanted, options)
    if store_of(path) == "xlsx" and options.sheet is None and len(sheets := table_sheets(path)) > 1:
        found = []
        for name in sheets:
            with suppress(ParameterError):  # a legend need not be a regular table
                table = _from_sheet(excel_sheet(path, name), wanted, options)
                if _places(wanted, table.headings[table.key], table.columns[table.key]):
                    found.append(table)
        # A sheet with a column for each sample is likely the data itself.
        found = [table for table in found if not table.is_turned] or found
        if len(found) == 1:
            return found[0]
    return _from_sheet(read_sheet(path, options), wanted, options)


def _from_sheet(whole: Sheet, wanted: list[str], options: Options) -> _Table:
    """Take the first row for a header, unless it or a row above it is about a wanted name."""
    sheet = without_titles(whole, options.header)
    has_header = options.header is not False and (options.header or len(sheet.head()) > 1)
    table = _keyed(_cells(sheet, has_header, options), wanted, options)
    if options.header is not None or not has_header or table.is_turned:
        return table
    above = whole._replace(stop=sheet.start).head()  # a row with few entries looks like a title
    above = [r for r in above if len(r.cells) > max(table.key, 1) and not is_comment(r.cells)]
    heading = table.headings[table.key]
    if not above and headings.is_name_heading(heading):
        return table
    starts = [*(row.start for row in above), sheet.start]
    cells = [*(row.cells[table.key].strip() for row in above), heading]
    first = min(_places(wanted, heading, cells + table.columns[table.key]), default=len(cells))
    if first >= len(cells):
        return table
    return _cells(whole.at(starts[first]), False, options)._replace(key=table.key)


def _cells(sheet: Sheet, has_header: bool, options: Options) -> _Table:
    layout = outline(sheet, has_header)
    width = len(layout.headings)
    # People leave off the empty cells that end a row.
    rows = []
    for row in layout.body.rows():
        row.cells.extend([""] * (width - len(row.cells)))
        rows.append(fitted(row, width))
    columns = [[cell.strip() for cell in cells] for cells in zip(*rows, strict=True)]
    for cells in (layout.headings, *columns):
        check_decoded(cells, options.encoding)
    return _Table(layout.headings, columns, find_decimal(layout, range(width), options.decimal))


def _keyed(table: _Table, wanted: list[str], options: Options) -> _Table:
    """Find the column of names. If they are in the header, turn the table."""
    if isinstance(options.row_names, str):
        return table._replace(key=check_column(table.headings, "row_names", options.row_names))
    names, columns = table.headings, table.columns
    if not (used := [column for column, cells in enumerate(columns) if any(cells)]):
        raise ParameterError("there are no rows of values below the header.")
    found = naming_columns(wanted, [*names, ""], [*columns, names], ANY_NAMES)
    if len(found) > 1 and len(columns) not in found:
        one, other = (repr(names[c]) if names[c] else f"{c + 1} (with no name)" for c in found)
        problem = f"columns {one} and {other} both fit the data's names, in different orders."
        raise ParameterError(problem, " Choose one with ", Parameter("row_names"), ".")
    is_across = found == [len(columns)] and options.header is not False
    if is_across and len(_places(wanted, "", names)) > 1:
        rows = [[name, *cells] for name, cells in zip(names, columns, strict=True)][used[0] :]
        turned = [list(cells) for cells in zip(*rows[1:], strict=True)]
        return _Table(rows[0], turned, table.decimal, is_turned=True)
    return table._replace(key=next((c for c in found if c < len(columns)), used[0]))


def _places(wanted: list[str], heading: str, cells: list[str]) -> set[int]:
    """Return the places of the cells that match a wanted name."""
    spellings = spellings_for(heading, cells, ANY_NAMES)
    return set(match_names(wanted, cells, spellings).positions.tolist()) - {-1}


def _frame(table: _Table, wanted: list[str]) -> pd.DataFrame:
    names, key, known = table.headings, table.key, set(wanted)
    others = [
        column
        for column, cells in enumerate(table.columns)
        if column != key and names[column] and any(cells)
        if not (headings.ROW_NUMBERS.fullmatch(headings.key(names[column])) and counts_rows(cells))
    ]
    # Rows of units or types have no name, and a repeat of a whole row says nothing new.
    rows = [
        cells
        for cells in dict.fromkeys(zip(*table.columns, strict=True))
        if cells[key] and (cells[key] in known or not is_comment([cells[0]]))
    ]
    values = [typed([cells[column] for cells in rows], table.decimal) for column in others]
    index = pd.Index([cells[key] for cells in rows], name=names[key] or None)
    return pd.DataFrame(dict(zip(distinct(names[c] for c in others), values, strict=True)), index)
