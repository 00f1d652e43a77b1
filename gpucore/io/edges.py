"""Read edge lists: two columns of node names and, if there is one, a column of weights."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpucore.data.inputs.cells import is_gap
from gpucore.data.inputs.lengths import lengths_to_weights
from gpucore.exceptions import ParameterError
from gpucore.io.cells import parse_cells
from gpucore.io.columns import Columns, find_decimal, read_columns, stripped
from gpucore.io.edge_roles import NAME_COLUMNS, is_header, names_ends, roles
from gpucore.io.files import check_decoded, plain_name
from gpucore.io.networks import network
from gpucore.io.sheets import Sheet, is_prose, span, without_titles
from gpucore.io.tables import find_header
from gpucore.io.types import Contents, Options
from gpucore.io.workbooks import any_sheet
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.memory import require_memory

_WHOLE = r"^(0|[1-9]\d{0,17})$"
_WHOLE_AS_FLOAT = r"^((0|[1-9]\d{0,14})(\.0+)?|[1-9](\.\d{1,4}e\+(0[4-9]|1[0-4])|e\+0\d))$"
_ATTRIBUTES = re.compile(rb"(?m)([ \t,;])\{('.*)?\} *$")
_KONECT = re.compile(rb"% (a?sym|bip) ")


def read_edges(path: Path, options: Options) -> Contents:
    """Read an edge list from delimited text, a workbook or Parquet."""
    sheet, headings, has_header = _body(*_as_columns(any_sheet(path, options), path, options))
    ends, weighed = roles(headings, sheet.head(), options, has_header)
    numeric = [] if weighed is None else [weighed]
    decimal = options.decimal or (find_decimal(sheet, numeric) if numeric else ".")
    columns = read_columns(sheet, len(headings), numeric, ends, decimal, has_prose=True)
    del sheet
    if not (n_lines := len(columns.lines)):
        raise ValueError("the edge list has no edges.")
    require_memory(80 * n_lines, f"A list of {n_lines:,} edges")
    u, v, nodes = _numbered(columns, ends, options)
    weight, weighting = None, ""
    if weighed is not None:
        weight = _weights(columns, weighed, decimal)
        weighting = f"weights from column {headings[weighed]!r}"
        if options.max_length is not None:
            weight = lengths_to_weights(weight, options.max_length)
            weighting += f", as 1 - value / {options.max_length:g}"
        elif options.weight is None and (weight == 1).all():  # as Gephi and KONECT write none
            weight = None
    aside = [name for c, name in enumerate(headings) if name and c not in (*ends, weighed)]
    aside += columns.notes
    del columns
    kind = f"List of {n_lines:,} links from column {headings[ends[0]]!r} to {headings[ends[1]]!r}"
    return replace(network(kind, u, v, weight, nodes, weighting), set_aside=tuple(aside))


def _as_columns(sheet: Sheet, path: Path, options: Options) -> tuple[Sheet, bool | None]:
    """Rewrite Cytoscape's SIF, NetworkX's attributes and KONECT's files as plain edge lists.

    Return the sheet, and whether it has a header if that is known.
    """
    text, separator, has_header = sheet.text, sheet.separator, options.header
    is_sif = plain_name(path).suffix == ".sif" and options.source is None and not has_header
    if is_sif and not names_ends(text[: sheet.line_end(0)].decode().split()):
        # A line is a source, a relation and any number of targets. A lone node is a loop.
        lines = sheet._replace(separator="\t" if b"\t" in text else " ", has_quoting=False)
        pairs = ["source\ttarget\n"]
        for line, cells, _, _ in lines.rows():
            if span(cells) == 2:
                raise ValueError(f"line {line} lacks a node. A SIF line is 'SOURCE TYPE TARGET'.")
            pairs += [f"{cells[0]}\t{end}\n" for end in cells[2 : span(cells)] or cells[:1]]
        text, separator, has_header = "".join(pairs).encode(), "\t", True
    elif match := _ATTRIBUTES.search(text, 0, sheet.line_end(2000)):
        separator, has_header = match[1].decode(), False
        text = re.sub(rb"\{.*'weight': (?:np\.\w+\()?([^,})]*).*", rb"\1", text)
        text = _ATTRIBUTES.sub(b"", text)
    elif match := _KONECT.match(text):
        if match[1] == b"bip":
            raise ValueError("this is a two-mode network, in which one number names two nodes.")
        separator, has_header = " ", False
    return Sheet(text, separator, 0, len(text)), has_header


def _body(sheet: Sheet, has_header: bool | None) -> tuple[Sheet, list[str], bool]:
    """Return the edges, a heading for each column, and whether the file gave the headings."""
    table = without_titles(sheet, has_header)
    rows = table.head()
    has_header = is_header(rows) if has_header is None else has_header
    if not (rows := rows[has_header or is_prose(rows[0].cells) :]):
        raise ValueError("the edge list has no edges.")
    body, width = table.at(rows[0].start), max(span(row.cells) for row in rows[:2])
    if has_header:
        return body, find_header(table, True)[0], True
    for comment in sheet._replace(stop=body.start).head()[-1:]:  # as in "# source target time"
        headings = " ".join(comment.cells).lstrip("#% ").split()
        if len(headings) == width and names_ends(headings):
            return body, headings, True
    if _KONECT.match(sheet.text) and width <= 4:
        return body, ["source", "target", "weight", "time"][:width], True
    first = find_header(body, False)[1]
    return body, [str(column + 1) * (column >= first) for column in range(width)], False


def _numbered(columns: Columns, ends: list[int], options: Options) -> tuple[Ids, Ids, pd.Index]:
    """Number the nodes in the order of their names, or of their values if all are whole numbers."""
    import pyarrow as pa
    import pyarrow.compute as pc

    chunks = [chunk for end in ends for chunk in columns.texts[end].chunks]
    coded = pa.chunked_array(chunks).dictionary_encode().combine_chunks()
    names, codes = pc.utf8_trim_whitespace(coded.dictionary), coded.indices.to_numpy()
    is_lacking = np.array(pc.match_substring_regex(names, "^-?$"))
    if is_lacking.any():
        line = columns.lines[is_lacking[codes].reshape(2, -1).any(axis=0).argmax()]
        raise ParameterError(f"line {line} lacks a node. Are these the ends? ", NAME_COLUMNS)
    check_decoded(names.filter(pc.match_substring(names, "\ufffd")).to_pylist(), options.encoding)
    if _all_match(names, _WHOLE):
        names = names.cast(pa.int64())
    elif _all_match(names, _WHOLE_AS_FLOAT):  # as pandas writes 2.0, and R writes 1e+05
        names = names.cast(pa.float64()).cast(pa.int64())
    ranks = pc.rank(names, tiebreaker="dense").to_numpy().astype(np.int32) - 1
    firsts = np.empty(ranks.max() + 1, np.int64)
    firsts[ranks] = np.arange(len(ranks))
    u, v = np.split(ranks[codes], 2)
    return u, v, pd.Index(names.take(firsts).to_numpy(zero_copy_only=False))


def _all_match(names: Any, pattern: str) -> bool:
    import pyarrow.compute as pc

    return all(
        pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in (names[:9], names)
    )


def _weights(columns: Columns, column: int, decimal: str) -> Floats:
    cells = stripped(columns.texts[column]) if column in columns.texts else []
    weights = np.array(parse_cells(cells, decimal)[0]) if cells else columns.values[0]
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        bad = int(is_valid.argmin())
        text = cells[bad][:60] if cells else f"{weights[bad]:g}"
        raise ParameterError(
            f"line {columns.lines[bad]}: a weight must be a finite number >= 0, but column "
            f"{column + 1} has {'none' if is_gap(text) else repr(text)}. Is it another column? ",
            NAME_COLUMNS,
        )
    return weights
