"""Read edge lists: two columns of node names and, if there is one, a column of weights."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpucore.data.inputs.lengths import lengths_to_weights
from gpucore.exceptions import ParameterError
from gpucore.io.columns import Columns, parquet_layout, parse
from gpucore.io.detection.bounds import read_sheet
from gpucore.io.detection.edges import (
    KONECT,
    NAME_COLUMNS,
    edge_outline,
    names_ends,
    with_edge_roles,
)
from gpucore.io.files import check_decoded, plain_name
from gpucore.io.networks import network
from gpucore.io.sheets import Sheet, span
from gpucore.io.types import Contents, Options
from gpucore.io.workbooks import store_of
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.memory import require_memory

_WHOLE = r"^(0|[1-9]\d{0,17})$"
_WHOLE_AS_FLOAT = r"^((0|[1-9]\d{0,14})(\.0+)?|[1-9](\.\d{1,4}e\+(0[4-9]|1[0-4])|e\+0\d))$"
_ATTRIBUTES = re.compile(rb"(?m)([ \t,;])\{('.*)?\} *$")


def read_edges(path: Path, options: Options) -> Contents:
    """Read an edge list from delimited text, a workbook or Parquet."""
    if store_of(path) == "parquet":
        layout, has_header = parquet_layout(path), True
    else:
        layout, has_header = edge_outline(*_as_columns(read_sheet(path, options), path, options))
    layout = with_edge_roles(layout, has_header, options)
    columns, headings, ends = parse(layout), layout.headings, layout.names
    layout = layout._replace(body=None)  # frees the text
    if not (n_lines := len(columns.lines)):
        raise ParameterError("the edge list has no edges.")
    require_memory(80 * n_lines, f"A list of {n_lines:,} edges")
    u, v, nodes = _numbered(columns, options)
    weight, weighting = None, ""
    for weighed in layout.numbers:
        weight = _weights(columns, weighed)
        weighting = f"weights from column {headings[weighed]!r}"
        if options.max_length is not None:
            weight = lengths_to_weights(weight, options.max_length)
            weighting += f", as 1 - value / {options.max_length:g}"
        elif options.weight is None and (weight == 1).all():  # as Gephi and KONECT write none
            weight = None
    aside = [name for c, name in enumerate(headings) if name and c not in (*ends, *layout.numbers)]
    aside += [*layout.notes, *columns.comments]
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
                raise ParameterError(f"line {line} lacks a node. SIF has 'SOURCE TYPE TARGET'.")
            pairs += [f"{cells[0]}\t{end}\n" for end in cells[2 : span(cells)] or cells[:1]]
        text, separator, has_header = "".join(pairs).encode(), "\t", True
    elif match := _ATTRIBUTES.search(text, 0, sheet.line_end(2000)):
        separator, has_header = match[1].decode(), False
        text = re.sub(rb"\{.*'weight': (?:np\.\w+\()?([^,})]*).*", rb"\1", text)
        text = _ATTRIBUTES.sub(b"", text)
    elif match := KONECT.match(text):
        if match[1] == b"bip":
            raise ParameterError("this is a two-mode network, in which one number names two nodes.")
        separator, has_header = " ", False
    return Sheet(text, separator, 0, len(text)), has_header


def _numbered(columns: Columns, options: Options) -> tuple[Ids, Ids, pd.Index]:
    """Number the nodes in the order of their names, or of their values if all are whole numbers."""
    import pyarrow as pa
    import pyarrow.compute as pc

    chunks = [chunk for end in columns.texts.values() for chunk in end.chunks]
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


def _weights(columns: Columns, column: int) -> Floats:
    weights = columns.values[0]
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        bad = int(is_valid.argmin())
        text = {row: cell[:60] for _, row, cell in columns.faults}.get(bad, f"{weights[bad]:g}")
        raise ParameterError(
            f"line {columns.lines[bad]}: a weight must be a finite number >= 0, but column "
            f"{column + 1} has {text!r}. Is it another column? ",
            NAME_COLUMNS,
        )
    return weights
