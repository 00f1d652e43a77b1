"""Present delimited text and Excel sheets alike, as numbered rows of text cells."""

import csv
import datetime
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_high
from typing import Any, NamedTuple

from gpucore.io.cells import is_numeral, is_word
from gpucore.io.files import import_extra, open_text
from gpucore.io.types import Options

_SEPARATORS = "\t;,| "
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 100_000
_SAMPLE_CHARACTERS = 1000


class Row(NamedTuple):
    """A row's line in the file, counted from 1, and its cells."""

    line: int
    cells: list[str]


class Sheet(NamedTuple):
    """`rows()` starts a new pass over the rows that are not empty."""

    rows: Callable[[], Iterator[Row]]
    separator: str | None = None

    def from_line(self, line: int) -> "Sheet":
        return self._replace(rows=lambda: (row for row in self.rows() if row.line >= line))


def text_sheet(path: Path, options: Options) -> Sheet:
    """Read a file of delimited text."""
    with open_text(path, options.encoding) as stream:
        return split_lines(stream.readlines(), options.separator)


def split_lines(lines: list[str], separator: str | None) -> Sheet:
    """Cut lines into cells, finding the separator if it is None."""
    separator = separator or _find_separator(lines)

    def rows() -> Iterator[Row]:
        trimmed = (line.rstrip(" \n") + "\n" for line in lines)
        reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True)
        start = 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield Row(start, cells)
                start = reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"line {start}: a quotation mark is misplaced ({error}).") from error

    return Sheet(rows, separator)


def excel_sheet(path: Path, options: Options) -> Sheet:
    """Read the named sheet of a workbook, or its only sheet that is not empty."""
    name, grid = _excel_values(path, options.sheet, saved_results=False)
    texts = [[_as_text(value) for value in row] for row in grid]
    if any(cell.startswith("=") for row in texts for cell in row):
        # A formula with no saved result keeps its text, so that it is not mistaken for a gap.
        for row, results in zip(texts, _excel_values(path, name, True)[1], strict=True):
            row[:] = [
                cell if result is None else _as_text(result)
                for cell, result in zip(row, results, strict=True)
            ]
    width = max(map(len, texts), default=0)
    rows = [
        Row(line, cells + [""] * (width - len(cells)))
        for line, cells in enumerate(texts, 1)
        if any(map(str.strip, cells))
    ]
    return Sheet(lambda: iter(rows))


def without_titles(sheet: Sheet, has_header: bool | None) -> Sheet:
    """Skip the titles and comments above the table."""
    sample, n_cells = [], 0
    for row in islice(sheet.rows(), _SAMPLE_ROWS):
        sample.append(row)
        n_cells += len(row.cells)
        if n_cells > _SAMPLE_CELLS:
            break
    if not sample:
        raise ValueError("the file is empty.")
    body = [row.cells for row in sample if span(row.cells) > 1 and not _is_comment(row.cells)]
    usual_span = median_high(map(span, body or [[""]]))
    width = median_high(map(len, body or [[""]]))
    for (line, cells), (_, below) in pairwise(sample):
        if has_header is False:
            is_title = _is_comment(cells) or len(cells) == 1 < width
        else:
            is_above_names = all(is_word(cell) for cell in below if cell) and (
                span(cells) > width or _n_filled(cells) < _n_filled(below)
            )
            is_remark = _is_comment(cells) and (_is_comment(below) or span(cells) > width)
            is_title = 2 * span(cells) <= usual_span or is_above_names or is_remark
        if not is_title:
            return sheet.from_line(line)
    return sheet.from_line(sample[-1].line)


def span(cells: list[str]) -> int:
    """Count the cells up to the last one that is not empty."""
    return next((size for size in range(len(cells), 0, -1) if cells[size - 1].strip()), 0)


def fitted(row: Row, width: int) -> list[str]:
    """Return exactly `width` cells; only empty ones may follow them."""
    if len(row.cells) < width or span(row.cells) > width:
        raise ValueError(
            f"line {row.line} has {len(row.cells):,} cell(s), but the table has {width:,} columns."
        )
    return row.cells[:width]


def _n_filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "%"))


def _find_separator(lines: list[str]) -> str:
    """Choose the separator that cuts the first lines into the most numbers."""
    sample = [line[:_SAMPLE_CHARACTERS] for line in islice(filter(str.strip, lines), _SAMPLE_ROWS)]

    def score(separator: str) -> tuple[int, int]:
        rows = [next(csv.reader([line], delimiter=separator)) for line in sample]
        counts = [sum(map(is_numeral, cells)) for cells in rows if len(cells) > 1]
        is_usual = 2 * len(counts) > len(rows)
        return (sum(counts) if is_usual or separator != " " else 0), is_usual

    return max(_SEPARATORS, key=score)


def _excel_values(path: Path, name: str | None, saved_results: bool) -> tuple[str, list[Any]]:
    openpyxl = import_extra("openpyxl", "io", "Reading an Excel workbook")
    with open(path, "rb") as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it would not save
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=saved_results)
        except (zipfile.BadZipFile, KeyError) as error:
            raise ValueError(f"this is not an xlsx workbook ({error}).") from error
        with closing(book):
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            for sheet in sheets.values():
                sheet.reset_dimensions()  # some programs record a wrong size
            used = [title for title, sheet in sheets.items() if _has_values(sheet.values)]
            if name is None and len(used) <= 1:
                name = (used or list(sheets))[0]
            if name is None or name not in sheets:
                raise ValueError(f"set sheet to one of {used}; got {name!r}.")
            return name, list(sheets[name].values)


def _has_values(rows: Iterable[Iterable[Any]]) -> bool:
    return any(value is not None for row in rows for value in row)


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else str(value)  # str of a float reads back exactly
