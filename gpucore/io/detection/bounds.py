"""Find where a table lies in a text: its separator, titles, header, footnotes and decimal mark."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from statistics import median_high

from gpucore.data.inputs.text import is_gap, is_numeral, is_word
from gpucore.exceptions import ParameterError
from gpucore.io.columns import Layout
from gpucore.io.detection.headings import CLASS_ROWS, is_name_heading, key
from gpucore.io.files import read_text
from gpucore.io.names import are_ids
from gpucore.io.numbers import decimal_mark
from gpucore.io.sheets import Row, Sheet, is_comment, is_sure_comment, span
from gpucore.io.types import Options
from gpucore.io.workbooks import excel_sheet, store_of
from gpucore.runtime.messages import Message, Parameter

SET_HEADER = Message("Set ", Parameter("header", True), " or ", Parameter("header", False), ".")
_SEPARATORS = "\t;, |"
_NOTE = re.compile(r"^[#%*†`]|\s\S+\s|[.:]$|[:=]\s|^(notes?|legend|source)\b", re.IGNORECASE)
# By separator: the usual decimal mark, and a character and a pattern that the other one brings.
_OTHER_MARK = {";": (",", b".", rb"\.\d"), ",": (".", b'"', rb'"[-+]?\d[\d. ]*,\d[-+\deE.,]*"')}


def read_sheet(path: Path, options: Options, store: str | None = None) -> Sheet:
    """Read delimited text or a workbook, as `store` or else the file's name says."""
    if (store or store_of(path)) == "xlsx":
        return excel_sheet(path, options.sheet)
    text = read_text(path, options.encoding)
    return separated(Sheet(text, "\t", 0, len(text)), options.separator)


def separated(sheet: Sheet, separator: str | None) -> Sheet:
    """Give the sheet a separator: by default the first that cuts the most rows to one width."""
    top = sheet._replace(stop=sheet.line_end(sheet.line_end(sheet.start + 10**6)))
    separator = separator or max(_SEPARATORS, key=lambda s: _fit(top._replace(separator=s)))
    return sheet._replace(separator=separator)


def _fit(sheet: Sheet) -> tuple[bool, int, bool]:
    """Rate a separator. Tabs that fit most rows win outright, since no text in a cell has tabs."""
    rows = [row.cells for row in sheet.head() if not is_sure_comment(row.cells)]
    if not (widths := Counter(len(cells) for cells in rows[::-1] if span(cells) > 1)):
        return False, 0, False
    ((width, count),) = widths.most_common(1)
    top = next(index for index, cells in enumerate(rows) if len(cells) == width)
    if top > 0 and 1 < len(rows[top - 1]) == width - 1:  # R writes nothing above the row names
        count += 1
    # Neither the spaces in "a | b" nor the comma in "a b 0,5" are what separates.
    is_false = "|" in rows[-1] or (width == 2 and re.search(r"\S \S+ \d+$", rows[-1][0]))
    return sheet.separator == "\t" and 2 * count > len(rows), count, not is_false


def without_titles(sheet: Sheet, has_header: bool | None) -> Sheet:
    """Skip the titles and comments above the table, which are unlike its usual row."""
    if not (head := sheet.head()):
        raise ParameterError("the file is empty.")
    wide = [row.cells for row in head if span(row.cells) > 1]
    body = [cells for cells in wide if not is_comment(cells)] or wide[-3:] or [[""]]
    usual_span, width = median_high(map(span, body)), median_high(map(len, body))
    has_numbers = any(any(map(is_numeral, cells)) for cells in body[-3:])

    def is_title(cells: list[str], below: list[str]) -> bool:
        if is_comment(cells) and span(cells) != usual_span and len(cells) != width:
            return True
        if has_header is False:
            is_remark = is_comment(cells) and has_numbers and not any(map(is_numeral, cells))
            return is_remark or is_sure_comment(cells) or len(cells) == 1 < width
        if 2 * span(cells) <= usual_span or max(len(cells), len(below)) < usual_span:
            return True
        if not all(is_word(cell) for cell in below if cell):  # so the header is not the next row
            return is_sure_comment(cells) and is_comment(below)
        if span(cells) > width or (is_sure_comment(cells) and (has_numbers or is_comment(below))):
            return True
        # Groups above a header repeat their words. Among text alone, one repeat says too little.
        margin = 0 if has_numbers else 1
        return len(set(cells) - {""}) + margin < len(set(below) - {""})

    rows = (row for row, below in pairwise(head) if not is_title(row.cells, below.cells))
    return sheet.at(next(rows, head[-1]).start)


def outline(sheet: Sheet, has_header: bool | None) -> Layout:
    """Find the headings and the rows below them. The sheet starts with the table's first row."""
    top, *rows = sheet.head()
    first = min(next(i for i, cell in enumerate(row.cells) if cell.strip()) for row in [top, *rows])
    names = [cell.strip() for cell in top.cells]
    if has_header is False:
        rows.insert(0, top)
        names[first:] = map(str, range(first + 1, len(names) + 1))
    elif not rows:
        raise ParameterError(f"there are no rows of values below the header on line {top.line}.")
    elif len(rows[0].cells) == len(names) + 1 and any(span(r.cells) > len(names) for r in rows):
        names.insert(0, "")  # R writes nothing above the row names
    elif has_header is None and _may_be_values(names[first : span(names)], rows[0].cells[first:]):
        raise ParameterError(f"line {top.line} holds numbers, and may be no header. ", SET_HEADER)
    width = max(span(names), min(len(names), len(rows[0].cells)))
    body, notes = without_footnotes(sheet.at(rows[0].start), width)
    return Layout(body, names[:width], first, notes=notes)


def _may_be_values(top: list[str], below: list[str]) -> bool:
    """Tell whether a first row holds numbers, and is like the row below it."""
    if not any(map(is_numeral, top)) or is_name_heading(top[0]):
        return False
    pairs = list(zip(top, below, strict=False))[1:]
    if any(is_word(heading) and not is_word(cell) for heading, cell in pairs):
        return False
    return not are_ids(top[1:]) or all(cell.isdecimal() or is_gap(cell) for _, cell in pairs)


def without_footnotes(sheet: Sheet, width: int) -> tuple[Sheet, list[str]]:
    """Cut off the empty rows and the sentences below the table, and return those."""
    notes: list[str] = []
    while (start := sheet.text.rfind(b"\n", sheet.start, sheet.stop - 1) + 1) > sheet.start:
        for row in sheet._replace(start=start).rows():
            cells = list(filter(str.strip, row.cells))
            is_short = 2 * len(cells) <= max(width, 2) and all(map(is_word, cells))
            note = " ".join(cells).strip()
            if not is_short or not _NOTE.search(note) or note.count('"') % 2:
                return sheet, notes[::-1]
            notes.append(note)
        sheet = sheet._replace(stop=start)
    return sheet, notes[::-1]


def class_rows(rows: list[Row], first: int, variables: str | None) -> list[Row]:
    """Find the rows below the header that hold classes or units, where the others hold numbers."""
    for count, row in enumerate(rows):
        name, cells = "".join(row.cells[first : first + 1]), row.cells[first + 1 :]
        if any(map(is_numeral, cells)):
            is_class = variables == "rows" and bool(CLASS_ROWS.fullmatch(key(name)))
        else:
            n_words = sum(is_word(cell) and cell.lower() not in ("true", "false") for cell in cells)
            n_usual = max(sum(map(is_word, below.cells[first + 1 :])) for below in rows[-2:])
            is_units = not name.strip() or is_comment(row.cells) or name.lower().startswith("unit")
            is_class = n_words > n_usual and (is_units or 2 * n_words > len(cells) + n_usual)
        if not is_class:
            return rows[:count]
    return []


def find_decimal(layout: Layout, columns: Collection[int], given: str | None) -> str:
    """Find the decimal mark from the cells of these columns, unless it is given."""
    body = layout.body
    if given or not columns or not isinstance(body, Sheet):
        return given or "."
    usual, sign, pattern = _OTHER_MARK.get(body.separator, (".", b",", rb",\d"))
    # Whole numbers settle nothing, so a table of counts is read only if it has the other mark.
    if sign not in body.text or not re.compile(pattern).search(body.text, body.start, body.stop):
        return usual
    rows = ((row.line, row.cells) for row in body.rows())
    return decimal_mark(
        ((n, [cells[c] for c in columns if c < len(cells)]) for n, cells in rows), usual
    )
