"""Read the body of a sheet into columns of numbers and columns of text."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucore.io.cells import USUAL_GAPS, decimal_mark, parse_cells
from gpucore.io.sheets import Sheet, fitted, is_comment, is_prose, without_notes
from gpucore.runtime.dtypes import Floats, Offsets
from gpucore.runtime.memory import require_memory

_BLOCK = 1 << 22
_SAMPLE = 500
_WIDEST = 4000  # beyond this, pyarrow's cost for each column outweighs its speed
# By separator: the usual decimal mark, and a character and a pattern that the other one brings.
_OTHER_MARK = {";": (",", b".", rb"\.\d"), ",": (".", b'"', rb'"[-+]?\d[\d. ]*,\d[-+\deE.,]*"')}


class Columns(NamedTuple):
    """`values` has a row for each column in `numeric`; `texts` has the rest, as Arrow strings."""

    lines: Offsets
    numeric: list[int]
    values: Floats
    texts: dict[int, Any]
    notes: list[str]

    def take(self, is_row: NDArray[np.bool_]) -> "Columns":
        """Keep the marked rows."""
        if is_row.all():
            return self
        texts = {column: cells.filter(is_row) for column, cells in self.texts.items()}
        return self._replace(lines=self.lines[is_row], values=self.values[:, is_row], texts=texts)


def find_decimal(body: Sheet, columns: Collection[int]) -> str:
    """Find the decimal mark from the cells of these columns."""
    usual, sign, pattern = _OTHER_MARK.get(body.separator, (".", b",", rb",\d"))
    # Whole numbers settle nothing, so a table of counts is read only if it has the other mark.
    if sign not in body.text or not re.compile(pattern).search(body.text, body.start, body.stop):
        return usual
    rows = ((row.line, row.cells) for row in body.rows())
    return decimal_mark(
        ((n, [cells[c] for c in columns if c < len(cells)]) for n, cells in rows), usual
    )


def read_columns(
    sheet: Sheet,
    width: int,
    numeric: list[int],
    textual: list[int],
    decimal: str,
    has_prose: bool = False,
) -> Columns:
    """Read the listed columns; one of `numeric` that holds a word comes back as text.

    pyarrow parses each block in which every line is a full row of plain cells. The other blocks go
    row by row, which takes the odd lines that people type and finds the line of a fault. A short
    row that starts with # or % is a comment, and with `has_prose` so is any that starts with '# '.
    """
    import pyarrow as pa

    body, notes = without_notes(sheet, width)
    size = body.stop - body.start
    capacity = min(_count_lines(body, body.start, body.stop), size // max(width - 1, 1) + 1)
    row_bytes = 8 + 8 * len(numeric) + 16 * len(textual)
    require_memory(
        2 * capacity * row_bytes + size / 2, f"A table of {capacity:,} x {width:,} cells"
    )
    lines, values = np.empty(capacity, np.int64), np.empty((len(numeric), capacity))
    texts: dict[int, list[Any]] = {column: [] for column in textual}
    n_rows, wordy, rest = 0, set[int](), body
    while rest.start < rest.stop:
        stop = rest.line_end(rest.start + max(_BLOCK, min(width, _WIDEST) * 8 * 1024))
        table = _plain_block(rest._replace(stop=stop), width, numeric, textual, decimal)
        if table is not None:
            part = slice(n_rows, n_rows := n_rows + table.num_rows)
            lines[part] = np.arange(rest.line, rest.line + table.num_rows)
            for index, column in enumerate(numeric):
                values[index, part] = table[str(column)].to_numpy()
            for column in textual:
                texts[column] += table[str(column)].chunks
            rest = rest._replace(start=stop, line=rest.line + table.num_rows)
            continue
        strings: dict[int, list[str]] = {column: [] for column in textual}
        for row in rest.rows():
            if row.start >= stop:
                break
            stop = max(stop, row.stop)
            is_remark = is_prose(row.cells) and (has_prose or body.separator == " ")
            if is_remark or (is_comment(row.cells) and len(row.cells) < width):
                notes.append(" ".join(row.cells))
                continue
            cells = fitted(row, width)
            lines[n_rows] = row.line
            values[:, n_rows], refused = parse_cells([cells[c] for c in numeric], decimal)
            wordy.update(numeric[index] for index in refused)
            for column in textual:
                strings[column].append(cells[column])
            n_rows += 1
        for column in textual:
            texts[column].append(pa.array(strings[column], pa.string()))
        rest = rest.at(stop)
    if wordy:
        del values, texts
        numeric = [column for column in numeric if column not in wordy]
        return read_columns(sheet, width, numeric, [*textual, *wordy], decimal, has_prose)
    joined = {column: pa.chunked_array(chunks, pa.string()) for column, chunks in texts.items()}
    return Columns(lines[:n_rows], numeric, values[:, :n_rows], joined, notes)


def stripped(cells: Any) -> list[str]:
    """Return Arrow strings as a list, without the spaces around them."""
    import pyarrow.compute as pc

    return pc.utf8_trim_whitespace(cells).to_numpy(zero_copy_only=False).tolist()


def spread(cells: Any) -> list[str]:
    """Return a few hundred cells that are not empty, from all over a column, to judge it by."""
    import pyarrow.compute as pc

    filled = cells.filter(pc.and_(pc.not_equal(cells, ""), pc.not_equal(cells, "NA")))
    return stripped(filled[:: 1 + len(filled) // _SAMPLE])


def _count_lines(sheet: Sheet, start: int, stop: int) -> int:
    codes = np.frombuffer(sheet.text, np.uint8)[start : stop - 1]
    blocks = (codes[first : first + _BLOCK] for first in range(0, len(codes), _BLOCK))
    return 1 + sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def _plain_block(
    block: Sheet, width: int, numeric: list[int], textual: list[int], decimal: str
) -> Any:
    """Return the block as an Arrow table with a row for each line, or None if it is not plain."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    text, separator, start, stop = block[:4]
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
    types = {str(column): pa.string() for column in textual}
    types |= {str(column): pa.float64() for column in numeric}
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
                decimal_point=decimal,
            ),
        )
    except ValueError:
        return None
    # A row that starts like this may be empty or a comment.
    is_doubtful = pc.match_substring_regex(table[str(textual[0])], r"^\s*$|^[#%]([\s#%]|$)")
    is_plain = (
        table.num_rows == _count_lines(block, start, stop) and not pc.any(is_doubtful).as_py()
    )
    return table if is_plain else None
