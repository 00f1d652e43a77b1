"""Delimited text as numbered rows of cells."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from gpucore.exceptions import ParameterError
from gpucore.io.files import MAX_LINE

# A layout is judged by this much, which takes milliseconds whatever the table's shape.
SAMPLE_ROWS, SAMPLE_CELLS = 200, 30_000
_MOST_LINES = 100  # of one row; beyond that, a quotation mark was never closed
_BLOCK = 1 << 22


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
        """Return enough of the first rows to judge the layout by."""
        rows, n_cells = [], 0
        for row in islice(self.rows(), SAMPLE_ROWS):
            rows.append(row)
            n_cells += len(row.cells)
            if n_cells > SAMPLE_CELLS and len(rows) > 3:
                break
        return rows

    def sample(self) -> list[Row]:
        """Return the first rows, and as many from all over the rest. Their lines are not known."""
        if not (head := self.head()):
            return []
        places = np.linspace(head[-1].stop - 1, self.stop, len(head), endpoint=False, dtype=int)
        starts = dict.fromkeys(map(self.line_end, places.tolist()))
        rest = (row for start in starts for row in islice(self._replace(start=start).rows(), 1))
        return head + list({row.start: row for row in rest}.values())

    def count_lines(self) -> int:
        codes = np.frombuffer(self.text, np.uint8)[self.start : self.stop - 1]
        blocks = (codes[first : first + _BLOCK] for first in range(0, len(codes), _BLOCK))
        return 1 + sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)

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
            raise ParameterError(f"line {line} is longer than the limit of {MAX_LINE // 10**6} MB.")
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


def span(cells: list[str]) -> int:
    """Count the cells up to the last one that is not empty."""
    return next((size for size in range(len(cells), 0, -1) if cells[size - 1].strip()), 0)


def fitted(row: Row, width: int) -> list[str]:
    """Return exactly `width` cells; only empty ones may follow them."""
    if len(row.cells) < width or any(map(str.strip, row.cells[width:])):
        size = len(row.cells)
        raise ParameterError(f"line {row.line} has {size:,} cell(s), but the table has {width:,}.")
    return row.cells[:width]


def is_comment(cells: list[str]) -> bool:
    """Tell whether a row starts as comments do."""
    return cells[0].startswith(("#", "%"))


def is_sure_comment(cells: list[str]) -> bool:
    """Tell a sure comment from a heading like #OTU or a name like #python."""
    return re.match(r"[#%]([\s#%]|$)", cells[0]) is not None
