"""Read the text formats of expression data, which say where the genes are."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from gpucore.exceptions import ParameterError
from gpucore.io.columns import parse
from gpucore.io.detection.bounds import separated
from gpucore.io.files import read_text
from gpucore.io.numbers import typed
from gpucore.io.sheets import Sheet, span
from gpucore.io.tables import table_contents, table_layout
from gpucore.io.types import Contents, Options

_SAMPLE_LINE = re.compile(r"!sample_(title|source_name|characteristics)(?:_ch1|(_ch\d))?")


def read_gct(path: Path, options: Options) -> Contents:
    """Read GCT 1.2 or 1.3: tabs without quoting, below two lines that give version and size."""
    text = read_text(path, options.encoding)
    sheet = Sheet(text, options.separator or "\t", 0, len(text), has_quoting=False)
    top = list(islice(sheet.rows(), 3))
    version = top[0].cells[0].strip(' "') if len(top) == 3 else None
    if version not in ("#1.2", "#1.3"):
        raise ParameterError(
            "a GCT file starts with '#1.2' or '#1.3', its size and a header, with tabs."
        )
    sizes = " ".join(top[1].cells).replace('"', "").split()
    if version == "#1.2":  # it always has one column of descriptions, and no such row
        sizes += ["1", "0"]
    if len(sizes) != 4 or not all(re.fullmatch("[0-9]{1,15}", size) for size in sizes):
        raise ParameterError(f"line {top[1].line} must give the numbers of rows and columns.")
    n_rows, n_columns, n_row_notes, n_column_notes = map(int, sizes)
    # A file that quotes its very header was saved by a program that quotes all text.
    sheet = sheet.at(top[2].start)._replace(has_quoting=top[2].cells[0].startswith('"'))
    options = _genes_in_rows(options)
    layout = table_layout(sheet, options, 1 + n_row_notes, n_column_notes)
    contents = table_contents(layout, columns := parse(layout), options, "GCT file")
    found = len(columns.lines), span(layout.headings) - 1 - n_row_notes
    if found != (n_rows, n_columns):
        raise ParameterError(
            f"line {top[1].line} announces {n_rows:,} rows and {n_columns:,} columns of values, "
            f"but the file has {found[0]:,} and {found[1]:,}."
        )
    return contents


def read_geo(path: Path, options: Options) -> Contents:
    """Read the table of a GEO series matrix, and what the lines above it say of each sample."""
    text = read_text(path, options.encoding)
    whole = Sheet(text, "\t", 0, len(text))
    begin, end = (_find_line(text, f"!series_matrix_table_{word}") for word in ("begin", "end"))
    sheet = separated(whole._replace(stop=end).at(whole.line_end(begin)), options.separator)
    if len(top := list(islice(sheet.rows(), 2))) < 2:
        raise ParameterError(
            "this series matrix holds no values. GEO keeps those of sequencing studies in the "
            "series' supplementary files."
        )
    layout = table_layout(sheet, options := _genes_in_rows(options), declared=1)
    contents = table_contents(layout, parse(layout), options, "GEO series matrix")
    samples = [cell.strip() for cell in top[0].cells[1:] if cell.strip()]
    facts = _sample_facts(sheet._replace(start=0, stop=begin, line=1, has_quoting=False), samples)
    if not facts or options.variables == "columns":
        return contents
    cells = {name: [fact.get(s, "") for s in contents.data.index] for name, fact in facts.items()}
    columns = {name: typed(column, ".") for name, column in cells.items()}
    return replace(contents, annotations=pd.DataFrame(columns, contents.data.index))


def _sample_facts(sheet: Sheet, samples: list[str]) -> dict[str, dict[str, str]]:
    """Gather 'name: value' by name, since samples that lack one shift the others to other lines."""
    facts: dict[str, dict[str, str]] = defaultdict(dict)
    for row in sheet.rows():
        line, *cells = (cell.strip(' "') for cell in row.cells)
        if match := _SAMPLE_LINE.fullmatch(line.lower()):
            for sample, cell in zip(samples, cells, strict=False):
                name, colon, value = cell.partition(":")
                if not colon or match[1] != "characteristics":
                    name, value = match[1], cell
                if cell:
                    fact = facts[name.strip() + (match[2] or "")]
                    fact[sample] = f"{fact[sample]}; {value.strip()}" if sample in fact else value
    return facts


def _find_line(text: bytearray, marker: str) -> int:
    if not (match := re.search(marker.encode(), text, re.IGNORECASE)):
        raise ParameterError(
            f"there is no line {marker}: this is no series matrix, or it is cut short."
        )
    return text.rfind(b"\n", 0, match.start()) + 1


def _genes_in_rows(options: Options) -> Options:
    return replace(options, variables=options.variables or "rows", header=True)
