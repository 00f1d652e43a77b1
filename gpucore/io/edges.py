"""Read edge lists: two columns of node names and, if there is one, a column of weights."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gpucore.io.cells import decimal_mark, is_numeral, is_word, parse_cells
from gpucore.io.sheets import Row, Sheet, excel_sheet, fitted, span, text_sheet, without_titles
from gpucore.io.tables import column_text, parquet_frame
from gpucore.io.types import Contents, Options
from gpucore.runtime.dtypes import Floats
from gpucore.types import Graph

_END_HEADINGS = (("source", "target"), ("from", "to"), ("src", "dst"))
_INTEGER = re.compile(r"0|[1-9][0-9]{0,17}")


def read_edges(path: Path, options: Options) -> Contents:
    """Read an edge list from delimited text, a workbook or Parquet."""
    sheet = _edge_sheet(path, options)
    rows = list(sheet.rows())
    has_header = _is_header(rows) if options.header is None else options.header
    headings = [cell.strip() for cell in rows[0].cells[: span(rows[0].cells)]]
    rows = rows[has_header:]
    if not rows:
        raise ValueError("the edge list has no edges.")
    if not has_header:
        headings = [
            str(number) for number in range(1, max(span(row.cells) for row in rows[:2]) + 1)
        ]
    elif all(span(row.cells) == len(headings) + 1 for row in rows):
        headings.insert(0, "")  # R writes no heading above its row names
    used = _edge_columns(headings, options)
    table = [fitted(row, len(headings)) for row in rows]
    source, target, *weights = ([cells[column].strip() for cells in table] for column in used)
    for ends in (source, target):
        if "" in ends:
            raise ValueError(f"line {rows[ends.index('')].line} lacks a node.")
    weight = _weights(weights[0], rows, sheet, options) if weights else 1.0
    frame = pd.DataFrame({"source": source, "target": target, "weight": weight})
    if all(map(_INTEGER.fullmatch, {*source, *target})):  # so that node 9 comes before node 10
        frame = frame.astype({"source": np.int64, "target": np.int64})
    graph = Graph.from_frame(frame)
    weighting = f"weights from column {headings[used[2]]!r}" if weights else "every weight is 1"
    others = tuple(name for column, name in enumerate(headings) if name and column not in used)
    return Contents(graph, f"{describe_graph('Edge list', graph)}; {weighting}", others)


def describe_graph(kind: str, graph: Graph) -> str:
    """Say what was read."""
    return f"{kind}: {graph.n_nodes:,} nodes and {graph.n_edges:,} edges"


def _edge_sheet(path: Path, options: Options) -> Sheet:
    suffix = path.suffix.lower()
    if suffix != ".parquet":
        sheet = (excel_sheet if suffix == ".xlsx" else text_sheet)(path, options)
        return without_titles(sheet, options.header)
    frame = parquet_frame(path)
    columns = [[str(heading), *column_text(column)] for heading, column in frame.items()]
    rows = [Row(line, list(cells)) for line, cells in enumerate(zip(*columns, strict=True), 1)]
    return Sheet(lambda: iter(rows))


def _is_header(rows: list[Row]) -> bool:
    """Tell a header from an edge, which may have a word where its weight should be."""
    line, cells = rows[0]
    names = [cell.strip().lower() for cell in cells[: span(cells)]]
    if any(map(is_numeral, names)):
        return False
    if any(set(names) >= set(pair) for pair in _END_HEADINGS):
        return True
    recurs = not {cell.strip() for cell in cells[:2]}.isdisjoint(
        cell.strip() for row in rows[1:] for cell in row.cells[:2]
    )
    has_named_nodes = len(rows) > 1 and any(map(is_word, rows[1].cells[:2]))
    if recurs or (len(names) == 2 and has_named_nodes):
        raise ValueError(f"line {line} may be a header or an edge. Set header to True or False.")
    return True


def _edge_columns(headings: list[str], options: Options) -> list[int]:
    """Return the columns of the two ends and, if there are weights, theirs."""
    free = [column for column, name in enumerate(headings) if name and name not in options.ignore]
    named = {headings[column].lower(): column for column in free}
    weight = [named["weight"]] if "weight" in named else []
    pairs = ([named[end] for end in pair] for pair in _END_HEADINGS if named.keys() >= set(pair))
    ends = next(pairs, [column for column in free if column not in weight][:2])
    rest = weight or [column for column in free if column not in ends]
    if len(ends) < 2 or len(rest) > 1:
        raise ValueError(
            f"an edge list has two columns of nodes and at most one of weights; found {headings}. "
            "Name the columns source, target and weight, or list the others in ignore."
        )
    return ends + rest


def _weights(cells: list[str], rows: list[Row], sheet: Sheet, options: Options) -> Floats:
    numbered = ((row.line, [cell]) for row, cell in zip(rows, cells, strict=True))
    decimal = options.decimal or decimal_mark(numbered, sheet.separator)
    weights = np.array(parse_cells(cells, decimal)[0])
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        bad = int(is_valid.argmin())
        raise ValueError(
            f"line {rows[bad].line}: a weight must be a finite number >= 0, got {cells[bad]!r}."
        )
    return weights
