"""The one parser of tables: it reads the columns that a `Layout` lists, and guesses nothing."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpucore.io.numbers import USUAL_GAPS, parse_cells
from gpucore.io.sheets import Row, Sheet, fitted, is_comment, is_sure_comment
from gpucore.io.workbooks import ParquetRows, read_parquet
from gpucore.runtime.dtypes import Floats, Offsets
from gpucore.runtime.memory import require_memory

FLAGS = {"true": "1", "false": "0"}
_BLOCK = 1 << 22
_WIDEST = 4000  # beyond this, pyarrow's cost for each column outweighs its speed


class Layout(NamedTuple):
    """Where a table's rows are, and how each column is read. Columns count from 0."""

    body: Any  # the rows of values, as a Sheet or ParquetRows
    headings: list[str]
    first: int = 0  # the columns before this one are an empty margin
    declared: int = 0  # if not 0, the format says that all columns from this one on are values
    decimal: str = "."
    names: Sequence[int] = ()  # the columns that name a row, or the ends of an edge
    numbers: Sequence[int] = ()
    flags: Sequence[int] = ()  # columns of True and False, which as numbers are 1 and 0
    texts: Sequence[int] = ()
    marks: Sequence[int] = ()  # those of the texts in which a + sets its row aside
    classes: Sequence[Row] = ()  # rows above the body that describe the columns
    notes: Sequence[str] = ()  # sentences below it
    skips_comments: bool = False  # even those that have a cell for each column

    def __str__(self) -> str:
        parts = ["rows have no names"]
        if self.names:
            parts = [f"rows are named by column {', '.join(str(c + 1) for c in self.names)}"]
        if isinstance(self.body, Sheet):
            parts.append(f"values from line {self.body.line}")
        if self.decimal == ",":
            parts.append("decimal commas")
        return "; ".join(parts)

    def sample(self) -> list[list[str]]:
        """Return, for each column, the filled cells of some rows from all over the table."""
        width = len(self.headings)
        rows = [row.cells[:width] for row in self.body.sample() if len(row.cells) >= width]
        columns = zip(*rows, strict=True) if rows else [()] * width
        return [[c for c in map(str.strip, cells) if c not in ("", "NA")] for cells in columns]


class Columns(NamedTuple):
    """`values` has a row for each of the layout's `numbers`; the rest are in `texts`, as Arrow."""

    lines: Offsets
    values: Floats
    texts: dict[int, Any]
    faults: list[tuple[int, int, str]]  # each cell that is no number, by its place in `values`
    comments: list[str]


def parquet_layout(path: Path) -> Layout:
    """Parquet states its own header and bounds."""
    rows = read_parquet(path)
    return Layout(rows, rows.frame.columns.tolist())


def parse(layout: Layout) -> Columns:
    """Read the columns that the layout lists.

    pyarrow parses each block in which every line is a full row of plain cells. The other blocks go
    row by row, which takes the odd lines that people type and finds the line of a fault.
    """
    import pyarrow as pa

    body, width, numeric = layout.body, len(layout.headings), layout.numbers
    if isinstance(body, ParquetRows):
        return _parse_parquet(body, layout)
    textual, size = [*layout.names, *layout.texts], body.stop - body.start
    capacity = min(body.count_lines(), size // max(width - 1, 1) + 1)
    n_bytes = 2 * capacity * (8 + 8 * len(numeric) + 16 * len(textual)) + size / 2
    require_memory(n_bytes, f"A table of {capacity:,} x {width:,} cells")
    lines, values = np.empty(capacity, np.int64), np.empty((len(numeric), capacity))
    texts: dict[int, list[Any]] = {column: [] for column in textual}
    is_number = np.isin(range(width), numeric).tolist()
    n_rows, faults, comments = 0, list[tuple[int, int, str]](), []
    while body.start < body.stop:
        stop = body.line_end(body.start + max(_BLOCK, min(width, _WIDEST) * 8 * 1024))
        if (table := _plain_block(body._replace(stop=stop), layout)) is not None:
            part = slice(n_rows, n_rows + table.num_rows)
            lines[part] = np.arange(body.line, body.line + table.num_rows)
            for index, column in enumerate(numeric):
                values[index, part] = table[str(column)].to_numpy()
            for column in textual:
                texts[column] += table[str(column)].chunks
            n_rows, body = part.stop, body._replace(start=stop, line=body.line + table.num_rows)
            continue
        strings: dict[int, list[str]] = {column: [] for column in textual}
        for row in body.rows():
            if row.start >= stop:
                break
            stop = max(stop, row.stop)
            if _is_skipped(row.cells, layout):
                comments.append(" ".join(row.cells))
                continue
            cells, lines[n_rows] = fitted(row, width), row.line
            for column in textual:
                strings[column].append(cells[column])
            for column in layout.flags:
                cells[column] = FLAGS.get(cells[column].strip().lower(), cells[column])
            values[:, n_rows], refused = parse_cells([*compress(cells, is_number)], layout.decimal)
            faults += [(index, n_rows, cells[numeric[index]].strip()) for index in refused]
            n_rows += 1
        for column in textual:
            texts[column].append(pa.array(strings[column], pa.string()))
        body = body.at(stop)
    joined = {column: pa.chunked_array(chunks, pa.string()) for column, chunks in texts.items()}
    return Columns(lines[:n_rows], values[:, :n_rows], joined, faults, comments)


def stripped(cells: Any) -> list[str]:
    """Return Arrow strings as a list, without the spaces around them."""
    import pyarrow.compute as pc

    return pc.utf8_trim_whitespace(cells).to_numpy(zero_copy_only=False).tolist()


def _parse_parquet(body: ParquetRows, layout: Layout) -> Columns:
    """Stored numbers are taken as they are. Only numbers that were stored as text are parsed."""
    frame, faults = body.frame.iloc[:, list(layout.numbers)], []
    for index, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            cells = stripped(body.texts(layout.numbers[index]))
            numbers, refused = parse_cells([FLAGS.get(c.lower(), c) for c in cells], layout.decimal)
            frame.isetitem(index, np.array(numbers))
            faults += [(index, row, cells[row]) for row in refused]
    texts = {column: body.texts(column) for column in (*layout.names, *layout.texts)}
    values = frame.to_numpy(np.float64, na_value=np.nan, copy=True).T
    return Columns(np.arange(1, len(frame) + 1), values, texts, faults, [])


def _is_skipped(cells: list[str], layout: Layout) -> bool:
    """A comment is a short row, except where spaces cut it into any number of cells."""
    if is_sure_comment(cells) and (layout.skips_comments or layout.body.separator == " "):
        return True
    return is_comment(cells) and len(cells) < len(layout.headings)


def _plain_block(block: Sheet, layout: Layout) -> Any:
    """Return the block as an Arrow table with a row for each line, or None if it is not plain."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    (text, separator, start, stop), width = block[:4], len(layout.headings)
    if width > _WIDEST or (top := next(block.rows(), None)) is None or len(top.cells) < width:
        return None
    content: Any = memoryview(text)[start:stop]
    has_quotes = block.has_quoting and text.find(b'"', start, stop) >= 0
    if has_quotes:
        last = text.rfind(b"\n", start, stop - 1) + 1
        odd_spacing = (b"  ", b"\t") if separator == " " else (b' "',)
        is_open = text.count(b'"', max(last, start), stop) % 2
        if is_open or any(text.find(odd, start, stop) >= 0 for odd in odd_spacing):
            return None
    elif separator == " ":
        content = content.tobytes().replace(b"\t", b" ")
        while b"  " in content:
            content = content.replace(b"  ", b" ")
        content = content.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")
    types = {str(column): pa.string() for column in (layout.first, *layout.names, *layout.texts)}
    types |= {str(column): pa.float64() for column in layout.numbers}
    types |= {str(column): pa.bool_() for column in layout.flags if column in layout.numbers}
    types |= {str(column): pa.null() for column in range(width, len(top.cells))}
    # After a fault Arrow's threads run on, and abort an exiting process if they hold its objects.
    (own := pa.BufferOutputStream()).write(content)
    try:
        table = csv.read_csv(
            own.getvalue(),
            csv.ReadOptions(
                column_names=list(map(str, range(len(top.cells)))),
                block_size=max(1 << 20, 2048 * width),
            ),
            csv.ParseOptions(delimiter=separator, quote_char='"' if has_quotes else False),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=list(USUAL_GAPS),
                decimal_point=layout.decimal,
            ),
        )
    except ValueError:
        return None
    # A row that starts with no text, or with a sign for comments, may be empty or a comment.
    starts = table[str(layout.first)].cast(pa.string()).fill_null("")
    if pc.any(pc.match_substring_regex(starts, r"^\s*$|^[#%]([\s#%]|$)")).as_py():
        return None
    return table if table.num_rows == block.count_lines() else None
