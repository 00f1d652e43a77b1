"""Read a table of samples and variables, and name all that is set aside."""

import re
from dataclasses import replace
from itertools import compress, islice
from pathlib import Path

import numpy as np
import pandas as pd

from gpucore.data.inputs.text import is_numeral
from gpucore.exceptions import ParameterError
from gpucore.io.columns import Columns, Layout, parquet_layout, parse, stripped
from gpucore.io.detection import headings
from gpucore.io.detection.bounds import class_rows, outline, read_sheet, without_titles
from gpucore.io.detection.samples import check_one_kind, statistics, with_roles
from gpucore.io.files import check_decoded
from gpucore.io.matrices import matrix_contents
from gpucore.io.names import Mask, wanted
from gpucore.io.numbers import typed
from gpucore.io.sheets import Sheet
from gpucore.io.types import Contents, Options
from gpucore.runtime.dtypes import Floats
from gpucore.runtime.messages import Message, Parameter

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def read_plain(store: str, path: Path, options: Options) -> Contents:
    """Read delimited text, a workbook or Parquet."""
    if store == "parquet":
        layout = with_roles(parquet_layout(path), options)
    else:
        sheet = without_titles(read_sheet(path, options, store), options.header)
        layout = table_layout(sheet, options)
    kind = {"text": "Text table", "xlsx": "Excel sheet", "parquet": "Parquet table"}[store]
    return table_contents(layout, parse(layout), options, kind)


def table_layout(sheet: Sheet, options: Options, declared: int = 0, n_classes: int = 0) -> Layout:
    """Detect the layout of the table that starts the sheet.

    A format may have `declared` how many columns of names and annotations come first, and then
    `n_classes` rows of annotations follow the header.
    """
    layout = outline(sheet, options.header)
    if declared:
        classes = list(islice(layout.body.rows(), n_classes))
    else:
        classes = class_rows(layout.body.head(), layout.first, options.variables)
    body = layout.body.at(classes[-1].stop) if classes else layout.body
    return with_roles(layout._replace(body=body, classes=classes, declared=declared), options)


def table_contents(layout: Layout, columns: Columns, options: Options, kind: str) -> Contents:
    """Return the frame of samples by variables, with all that the other cells say."""
    by_rows, labels = options.variables == "rows", _row_names(layout, columns)
    is_row = wanted(labels, "rows", options) & ~_summary_rows(labels, layout)
    for column in layout.marks:
        is_row &= np.array(stripped(columns.texts[column])) != "+"
    if not is_row.any():
        raise ParameterError("no row of values is left below the header.")
    is_filled = _checked_columns(layout, columns, labels, is_row, by_rows)
    values = columns.values if is_row.all() else columns.values[:, is_row]
    values = values if is_filled.all() else values[is_filled]
    rows, kept = list(compress(labels, is_row)), list(compress(layout.numbers, is_filled))
    aside = [*compress(labels, ~is_row), *layout.notes, *columns.comments]
    if _ends_in_total(rows, values.T):
        is_row[np.flatnonzero(is_row)[-1]], values = False, values[:, :-1]
        aside.append(rows.pop())
    if _ends_in_total([layout.headings[column] for column in kept], values):
        kept, values = kept[:-1], values[:-1]
    names, used = [layout.headings[column] for column in kept], {*kept, *layout.names}
    others = [name for column, name in enumerate(layout.headings) if name and column not in used]
    check_decoded([*rows, *names], options.encoding)
    if by_rows and not layout.declared and not options.samples:
        check_one_kind(names, others, values)

    if len(names) < 3 and others and options.row_names is None and 2 * len(set(rows)) <= len(rows):
        raise ParameterError(
            f"this is a long table, in which each {layout.headings[layout.names[0]]!r} has many "
            "rows. Reshape it to a column for each sample, with pivot in pandas or tidyr. If it "
            "is not, name its column of names with ",
            Parameter("row_names"),
            ".",
        )
    n_zeros = _zeros_to_gaps(names, values) if by_rows else 0

    texts = {
        layout.headings[column]: stripped(columns.texts[column].filter(is_row))
        for column in layout.texts
        if column not in layout.marks
    }
    facts, symbols = ({}, next(iter(texts.values()), None)) if by_rows else (texts, None)
    for row in layout.classes:
        cells = row.cells + [""] * len(layout.headings)
        others.append(cells[layout.first].strip() or " ".join(cells).strip()[:60])
        if by_rows:
            facts[cells[layout.first].strip()] = [cells[column] for column in kept]
    annotations = pd.DataFrame({name: typed(facts[name], layout.decimal) for name in facts if name})
    turned = Options(variables=options.variables)
    contents = matrix_contents(kind, values.T, rows, names, turned, annotations, symbols)
    description = f"{contents.description}; {layout}"
    if n_gaps := np.count_nonzero(np.isnan(values)):
        description += f"; {n_gaps:,} value(s) missing"
    if n_zeros:
        description += f", {n_zeros:,} of them intensities of 0"
    return replace(contents, description=description, set_aside=(*others, *aside))


def _zeros_to_gaps(names: list[str], values: Floats) -> int:
    """Take an intensity of 0 for a protein that was not seen, and count those."""
    keys = map(headings.key, names)
    if not all(headings.INTENSITIES.search(key) and "count" not in key for key in keys):
        return 0
    if (values < 0).any():  # so these are logarithms or ratios, of which 0 is a value
        return 0
    is_zero = values == 0
    values[is_zero] = np.nan
    return int(is_zero.sum())


def _row_names(layout: Layout, columns: Columns) -> list[str]:
    parts = [stripped(columns.texts[column]) for column in layout.names]
    if len(parts) == 3:
        return list(map("{}:{}-{}".format, *parts))
    return parts[0] if parts else list(map(str, range(1, len(columns.lines) + 1)))


def _summary_rows(labels: list[str], layout: Layout) -> Mask:
    """Mark the counts of what a tool could not assign, and the statistics that end a table."""
    found = np.zeros(len(labels), np.bool_)
    if suspects := set(headings.SUMMARY_ROWS.findall("\n".join(["", *labels, ""]))):
        found[:] = [label in suspects for label in labels]
    tail: list[str] = []
    for key in map(headings.key, [] if layout.declared else labels[3:][::-1]):
        if not headings.STATISTICS.fullmatch(key) and not headings.DOUBTFUL.fullmatch(key):
            break
        tail.insert(0, key)
    found[len(found) - len(tail) :] |= statistics(tail, np.zeros(len(tail), np.bool_))
    return found


def _checked_columns(
    layout: Layout, columns: Columns, labels: list[str], is_row: Mask, by_rows: bool
) -> Mask:
    """Refuse words and infinities among the values, and mark the columns that are not empty."""
    names = [layout.headings[column] for column in layout.numbers]
    unit = "line" if isinstance(layout.body, Sheet) else "row"

    def place(index: int, row: int) -> str:
        name = f" ({labels[row]!r})" if layout.names else ""
        return f"{unit} {columns.lines[row]}{name}, column {names[index]!r}"

    has_values = np.asarray((~np.isnan(columns.values) & is_row).any(axis=1))
    # A variable may lack every value. A sample that does is only a column with nothing in it.
    may_be_empty = layout.declared > 0 or not by_rows
    is_filled = has_values | (np.array(list(map(bool, names)), np.bool_) & may_be_empty)
    for index, row, text in columns.faults:
        if not (has_values[index] or layout.declared or text[0].isdigit() or is_numeral(text)):
            is_filled[index] = False  # it holds remarks, too rare for the sample to show them
        elif is_row[row]:
            fault = f"{place(index, row)}: {text[:60]!r} is not a number like the others. "
            if re.match(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d", text):
                raise ParameterError(fault, "If it is only formatted as a date, undo that.")
            advice = Message("Correct it, or leave out the column with ", Parameter("ignore"))
            raise ParameterError(fault, advice, " or the row with ", Parameter("drop_rows"), ".")
    for column in compress(layout.numbers, is_filled):
        if not layout.headings[column]:
            raise ParameterError(f"column {column + 1} has values, but no name in the header.")
    if not is_filled.any():
        listed = ", ".join(map(repr, layout.headings[:12]))[:200]
        raise ParameterError(f"no column holds numbers to cluster; they start with {listed}.")
    if (is_infinite := np.isinf(columns.values) & is_row).any():
        row, index = np.argwhere(is_infinite.T)[0]
        raise ParameterError(
            f"{place(index, row)}: the value is infinite, as the logarithm of 0 is. Empty such "
            "cells, or add a constant before taking logarithms."
        )
    return is_filled


def _ends_in_total(names: list[str], rows: Floats) -> bool:
    """Tell whether the last row is called a total and is one: it would pass for an outlier."""
    if len(names) < 3 or not _TOTAL.fullmatch(names[-1]):
        return False
    error = np.abs(np.nansum(rows[:-1], axis=0) - rows[-1])
    return not (error > 0.01 * np.nansum(np.abs(rows[:-1]), axis=0)).any()  # cells may be rounded
