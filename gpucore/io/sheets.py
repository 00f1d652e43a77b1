"""Delimited text as numbered rows of cells: find its separator, its first row and its last."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

from gpucore.data.inputs.cells import is_numeral, is_word
from gpucore.io.files import MAX_LINE, read_text
from gpucore.io.types import Options

_SEPARATORS = "\t;, |"
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 100_000
_MOST_LINES = 100  # of one row
_NOTE = re.compile(r"^[#%*†`]|\s\S+\s|[.:]$|[:=]\s|^(notes?|legend|source)\b", re.IGNORECASE)


class Row(NamedTuple):
    """A row's line in the file, counted from 1, its cells, and its place in the text."""

    line: int
    cells: list[str]
    start: int
    stop: int


class Sheet(NamedTuple):
    """The part of a UTF-8 text from `start`, which is on `line`, up to `stop`."""

    text: bytes | bytearray
    separator: str
    start: int
    stop: int
    line: int = 1
    has_quoting: bool = True

    def rows(self) -> Iterator[Row]:
        """Yield the rows that are not empty."""
        start, line = self.start, self.line
        while start < self.stop:
            cells, stop, n_lines = self._cut(start, line)
            if any(map(str.strip, cells)):
                yield Row(line, cells, start, stop)
            start, line = stop, line + n_lines

    def head(self) -> list[Row]:
        """Return enough rows to judge the layout by."""
        rows, n_cells = [], 0
        for row in islice(self.rows(), _SAMPLE_ROWS):
            rows.append(row)
            n_cells += len(row.cells)
            if n_cells > _SAMPLE_CELLS and len(rows) > 3:
                break
        return rows

    def at(self, start: int) -> "Sheet":
        """Go on to the line that starts there."""
        return self._replace(
            start=start, line=self.line + self.text.count(b"\n", self.start, start)
        )

    def line_end(self, position: int) -> int:
        return self.text.find(b"\n", position, self.stop) + 1 or self.stop

    def _lines(self, start: int, ends: list[int]) -> Iterator[str]:
        while start < self.stop and len(ends) < _MOST_LINES:
            ends.append(self.line_end(start))
            yield self.text[start : ends[-1]].decode().rstrip(" \n") + "\n"
            start = ends[-1]

    def _cut(self, start: int, line: int) -> tuple[list[str], int, int]:
        """Return a row's cells, its end and its number of lines."""
        stop, separator = self.line_end(start), self.separator
        if stop - start > MAX_LINE:
            raise ValueError(f"line {line} is longer than the limit of {MAX_LINE // 10**6} MB.")
        text = self.text[start:stop].decode().rstrip("\n")
        if self.has_quoting and (n_quotes := text.count('"')):
            ends: list[int] = []
            lines = self._lines(start, ends) if n_quotes % 2 else [text.rstrip(" ")]
            with suppress(csv.Error):
                reader = csv.reader(
                    lines, delimiter=separator, skipinitialspace=True, strict=n_quotes % 2 == 1
                )
                cells = next(reader)
                # A quotation mark that would swallow whole rows is an ordinary character.
                if all(cell.count(separator) < len(cells) - 1 for cell in cells if "\n" in cell):
                    return cells, max(ends, default=stop), reader.line_num
        return text.split(None if separator == " " else separator), stop, 1


def text_sheet(path: Path, options: Options) -> Sheet:
    """Read a file of delimited text."""
    text = read_text(path, options.encoding)
    return separated(Sheet(text, "\t", 0, len(text)), options.separator)


def separated(sheet: Sheet, separator: str | None) -> Sheet:
    """Give the sheet a separator: by default the first that cuts the most rows to one width."""
    sample = sheet._replace(stop=sheet.line_end(sheet.line_end(sheet.start + 10**6)))

    def fit(separator: str) -> tuple[bool, int, bool]:
        head = sample._replace(separator=separator).head()
        rows = [row.cells for row in head if not is_prose(row.cells)]
        if not (widths := Counter(len(cells) for cells in rows[::-1] if span(cells) > 1)):
            return False, 0, False
        ((width, count),) = widths.most_common(1)
        top = next(index for index, cells in enumerate(rows) if len(cells) == width)
        count += top > 0 and 1 < len(rows[top - 1]) == width - 1  # R's header lacks a corner
        # Neither the spaces in "a | b" nor the comma in "a b 0,5" are what separates.
        is_false = "|" in rows[-1] or (width == 2 and re.search(r"\S \S+ \d+$", rows[-1][0]))
        return separator == "\t" and 2 * count > len(rows), count, not is_false  # no text has tabs

    return sheet._replace(separator=separator or max(_SEPARATORS, key=fit))


def without_titles(sheet: Sheet, has_header: bool | None) -> Sheet:
    """Skip the titles and comments above the table."""
    if not (head := sheet.head()):
        raise ValueError("the file is empty.")
    wide = [row.cells for row in head if span(row.cells) > 1]
    body = [cells for cells in wide if not is_comment(cells)] or wide[-3:] or [[""]]
    usual_span, width = median_high(map(span, body)), median_high(map(len, body))
    has_numbers = any(any(map(is_numeral, cells)) for cells in body[-3:])
    for (_, cells, start, _), (_, below, _, _) in pairwise(head):
        size = span(cells)
        is_title = is_comment(cells) and size != usual_span and len(cells) != width
        if has_header is False:
            is_remark = is_comment(cells) and has_numbers and not any(map(is_numeral, cells))
            is_title |= is_remark or is_prose(cells) or len(cells) == 1 < width
        else:
            is_title |= 2 * size <= usual_span or (is_prose(cells) and is_comment(below))
            is_title |= max(len(cells), len(below)) < usual_span
            if all(is_word(cell) for cell in below if cell):  # so the names may be there
                is_poorer = _variety(cells) + (not has_numbers) < _variety(below)
                is_title |= is_poorer or size > width or (is_prose(cells) and has_numbers)
        if not is_title:
            return sheet.at(start)
    return sheet.at(head[-1].start)


def without_notes(sheet: Sheet, width: int) -> tuple[Sheet, list[str]]:
    """Cut off the empty rows and the sentences below the table, and return those."""
    notes: list[str] = []
    for _ in range(_SAMPLE_CELLS):
        start = sheet.text.rfind(b"\n", sheet.start, sheet.stop - 1) + 1
        if start <= sheet.start:
            break
        for row in sheet._replace(start=start).rows():
            cells = list(filter(str.strip, row.cells))
            is_short = 2 * len(cells) <= max(width, 2) and all(map(is_word, cells))
            note = " ".join(cells).strip()
            if not is_short or not _NOTE.search(note) or note.count('"') % 2:
                return sheet, notes
            notes.insert(0, note)
        sheet = sheet._replace(stop=start)
    return sheet, notes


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


def is_comment(cells: list[str]) -> bool:
    """Tell whether a row starts as comments do."""
    return cells[0].startswith(("#", "%"))


def is_prose(cells: list[str]) -> bool:
    """Tell a sure comment from a heading like #OTU or a name like #python."""
    return re.match(r"[#%]([\s#%]|$)", cells[0]) is not None


def _variety(cells: list[str]) -> int:
    return len(set(cells) - {""})
