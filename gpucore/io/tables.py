"""Find the header of a table, and read what lies below it."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from gpucore.data.inputs.cells import is_gap, is_numeral, is_word
from gpucore.exceptions import ParameterError
from gpucore.io import layouts
from gpucore.io.columns import Columns, find_decimal, read_columns
from gpucore.io.files import parsing
from gpucore.io.names import are_ids
from gpucore.io.row_names import is_name_heading, text_columns
from gpucore.io.selection import Grid, select
from gpucore.io.sheets import Row, Sheet, is_comment, span
from gpucore.io.types import Contents, Options
from gpucore.io.workbooks import parquet_table
from gpucore.runtime.messages import Parameter


def read_sheet(
    sheet: Sheet, options: Options, kind: str, declared: tuple[int, int] = (0, 0)
) -> tuple[Contents, tuple[int, int]]:
    """Read the table from the sheet's first row on; return it with its size in the file.

    A format may have `declared` how many columns of names and annotations come first, and how
    many rows of annotations. All others are then samples and variables.
    """
    headings, first, rows = find_header(sheet, options.header)
    if options.header is None and len(next(sheet.rows()).cells) >= len(headings):
        _check_header(sheet.line, headings[first : span(headings)], rows[0].cells[first:])
    width, body = len(headings), sheet.at(rows[0].start)
    above = [*islice(body.rows(), declared[1])] if declared[0] else _classes(rows, first, options)
    body = body.at(above[-1].stop) if above else body
    classes = [(cells[first].strip(), cells) for cells in (r.cells + [""] * width for r in above)]

    # Other columns of words are found as they are read, but at the cost of reading twice.
    textual = text_columns(headings, first, options) | set(range(min(declared[0], width)))
    for row in rows[len(above) :: 1 + len(rows) * width // 5000]:
        cells = enumerate(row.cells[:width])
        textual.update(c for c, cell in cells if cell.strip("0123456789.-") and is_word(cell))
    numeric = [column for column in range(width) if column not in textual]
    decimal = options.decimal or find_decimal(body, range(first + 1, width))
    columns = read_columns(body, width, numeric, sorted(textual), decimal)
    kind += f" from line {sheet.line}" * (sheet.line > 1 and not declared[0])
    contents = select(Grid(headings, columns, decimal, "line", classes, declared[0]), options, kind)
    return contents, (len(columns.lines), span(headings) - declared[0])


def find_header(sheet: Sheet, has_header: bool | None) -> tuple[list[str], int, list[Row]]:
    """Return a heading for each column, the first column in use, and the first rows of values."""
    top, *rows = sheet.head()
    first = min(next(i for i, cell in enumerate(row.cells) if cell.strip()) for row in [top, *rows])
    headings = [cell.strip() for cell in top.cells]
    if has_header is False:
        rows.insert(0, top)
        headings[first:] = map(str, range(first + 1, len(headings) + 1))
    elif not rows:
        raise ValueError(f"there are no rows of values below the header on line {top.line}.")
    elif len(rows[0].cells) == len(headings) + 1 and any(
        span(r.cells) > len(headings) for r in rows
    ):
        headings.insert(0, "")  # R writes nothing above the row names
    return headings[: max(span(headings), min(len(headings), len(rows[0].cells)))], first, rows


def read_parquet(path: Path, options: Options) -> Contents:
    """Read a Parquet table; a stored pandas index gives the row names."""
    import pyarrow as pa

    table = parquet_table(path)
    with parsing("a flat table"):
        frame = table.to_pandas()
    if frame.empty:
        raise ValueError("the table is empty.")
    headings = [str(heading) for heading in frame.columns]
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
        frame = frame.reset_index(allow_duplicates=True)
        headings = ["", *map(str, frame.columns[1:])]
    numeric = [column for column, dtype in enumerate(frame.dtypes) if dtype.kind in "biuf"]
    texts = {}
    for column in text_columns(headings, 0, options) | {*range(len(headings))}.difference(numeric):
        cells = frame.iloc[:, column]
        texts[column] = pa.chunked_array([cells.astype(str).where(cells.notna(), "").tolist()])
    values = frame.iloc[:, numeric].to_numpy(np.float64, na_value=np.nan).T
    columns = Columns(np.arange(1, len(frame) + 1), numeric, values, texts, [])
    return select(Grid(headings, columns, options.decimal or ".", "row"), options, "Parquet table")


def _classes(rows: list[Row], first: int, options: Options) -> list[Row]:
    """Find the rows below the header that hold classes or units, where the others hold numbers."""
    for count, row in enumerate(rows):
        name, cells = "".join(row.cells[first : first + 1]), row.cells[first + 1 :]
        if not any(map(is_numeral, cells)):
            n_words = sum(is_word(cell) and cell.lower() not in ("true", "false") for cell in cells)
            n_usual = max(sum(map(is_word, below.cells[first + 1 :])) for below in rows[-2:])
            is_units = not name.strip() or is_comment(row.cells) or name.lower().startswith("unit")
            if n_words > n_usual and (is_units or 2 * n_words > len(cells) + n_usual):
                continue
        elif options.variables == "rows" and layouts.CLASS_ROWS.fullmatch(layouts.key(name)):
            continue
        return rows[:count]
    return []


def _check_header(line: int, headings: list[str], below: Sequence[str]) -> None:
    """Refuse a first row that is like the row below it, and so may well be values."""
    if not any(map(is_numeral, headings)) or is_name_heading(headings[0]):
        return
    pairs = list(zip(headings, below, strict=False))[1:]
    if any(is_word(heading) and not is_word(cell) for heading, cell in pairs):
        return
    if are_ids(headings[1:]) and not all(cell.isdecimal() or is_gap(cell) for _, cell in pairs):
        return
    raise ParameterError(
        f"line {line} holds numbers where the column names are expected. Set ",
        Parameter("header", True),
        " if they are names, or ",
        Parameter("header", False),
        " if the table has no header.",
    )
