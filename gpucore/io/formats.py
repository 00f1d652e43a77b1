"""Choose the reader for a file."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from gpucore.data.inputs.parameters import check_choice
from gpucore.exceptions import ParameterError
from gpucore.io.dimacs import dimacs_contents
from gpucore.io.edges import read_edges
from gpucore.io.expression import read_gct, read_geo
from gpucore.io.files import UNPACKERS, PathLike, open_text, plain_name, reading
from gpucore.io.h5ad import read_h5ad
from gpucore.io.networks import read_market_network
from gpucore.io.pajek import pajek_contents
from gpucore.io.per_sample import read_per_sample
from gpucore.io.tables import read_plain
from gpucore.io.tenx import find_matrix, read_10x
from gpucore.io.types import Contents, Options
from gpucore.io.workbooks import STORES, store_of
from gpucore.runtime.messages import Message, Parameter
from gpucore.values.graphs import Graph

_TABLE = {"variables", "row_names", "samples", "ignore", "drop_rows"}
_TEXT = {"separator", "decimal", "encoding"}
_EDGES = {"header", "ignore", "source", "target", "weight", "max_length"}
_STORED = {"text": _TEXT, "xlsx": {"sheet", "decimal"}, "parquet": {"decimal"}}

# Each format's reader, and the options that it takes.
_READERS: dict[str, tuple[Callable[[Path, Options], Contents], set[str]]] = {
    "text": (partial(read_plain, "text"), _TABLE | _TEXT | {"header"}),
    "xlsx": (partial(read_plain, "xlsx"), _TABLE | _STORED["xlsx"] | {"header"}),
    "parquet": (partial(read_plain, "parquet"), _TABLE | _STORED["parquet"]),
    "gct": (read_gct, _TABLE | _TEXT),
    "geo": (read_geo, _TABLE | _TEXT),
    "h5ad": (read_h5ad, _TABLE | {"layer"}),
    "10x": (read_10x, _TABLE | {"feature_type", "encoding"}),
    "per-sample": (read_per_sample, _TABLE | _TEXT | {"layer"}),
    "edges": (read_edges, _EDGES),
    "mtx": (read_market_network, set()),
    "dimacs": (dimacs_contents, {"max_length", "encoding"}),
    "pajek": (pajek_contents, {"layer", "encoding"}),
}
FORMATS = tuple(_READERS)

_SUFFIXES = STORES | {
    ".gct": "gct", ".h5ad": "h5ad", ".h5": "10x", ".mtx": "10x", ".gr": "dimacs", ".net": "pajek",
    ".paj": "pajek", ".sif": "edges", ".edgelist": "edges", ".edges": "edges", ".ncol": "edges",
}  # fmt: skip
_FIRST_LINES = {
    r'"?#1\.[23]"?\t*\s+"?\d+"?\t': "gct",
    r'(?i:"?!(series|sample)_)': "geo",
    r"%%MatrixMarket matrix \w+ \w+ symmetric": "mtx",
    r"%%MatrixMarket": "10x",
    r"(%.*\s+)*(?i:\*(network|vertices) )": "pajek",
    r"(c( .*)?\n)*p [a-z]+ \d+ \d+\n": "dimacs",
}
_SET_VARIABLES = Message(
    "Set ",
    Parameter("variables", "rows"),
    " or ",
    Parameter("variables", "columns"),
    ", or, if it is an edge list, ",
    Parameter("format", "edges"),
    ".",
)
_ADVICE = {
    ".gctx": "a GCTX file. Convert it to GCT with cmapPy or cmapR",
    ".ods": "an OpenDocument workbook. Save it as .xlsx",
    ".gmx": "a GMX file, with a column for each gene set. Transpose it, and save it as .gmt",
    ".gaf": "a GAF file. Keep its genes and terms, as with: grep -v '^!' FILE | cut -f3,5",
    ".cls": "a CLS file, which names no sample. Make a table of each sample's name and class",
    ".loom": "a Loom file. Convert it with: anndata.io.read_loom(FILE).write_h5ad('cells.h5ad')",
    ".biom": "a BIOM file. Convert it with: biom convert --to-tsv",
    **dict.fromkeys((".h5seurat", ".h5mu"), "another kind of HDF5 file. Save it as .h5ad"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "R data. In R, save the table with write.csv"),
}


def read_table(
    path: PathLike, variables: str | None = None, *, format: str | None = None, **options: Any
) -> pd.DataFrame | Graph:
    r"""Read a file as a frame of samples by variables, or as a Graph, ready for `fit`.

    Numbers are parsed exactly, gaps are NaN, names stay text and repeats of a name A become A.1,
    A.2 and so on. Annotations, statistics and summary rows are left out; `gpucore.io.read` lists
    them. Sparse sources give sparse frames. Whatever is malformed or ambiguous is a
    `ParameterError` that names the place, and so is an option that the format does not take.

    Parameters
    ----------
    path : path
        A file, a 10x folder, or a folder with a file of counts for each sample.
        Text may be packed as .gz, .bz2 or .xz.
    variables : "rows" or "columns"
        Where the file has the variables to cluster. Required for text, xlsx and Parquet tables;
        the formats for expression data default to their genes.
    format : str, optional
        "text", "xlsx", "parquet", "gct", "geo", "h5ad", "10x", "per-sample", "edges", "mtx",
        "dimacs" or "pajek". By default the file's name or first line decides.
    header : bool, optional
        Whether the first row holds names. Needed only if it holds numbers.
    row_names : bool or str, optional
        The same for the first column, or the heading of another column that holds the names.
    samples, ignore, drop_rows : str or collection of str
        The samples to read, and the file's columns and rows to leave out. Each is a name, or a
        pattern in which * stands for any text and ? for any character.
    separator, decimal : str, optional
        The character between cells, and the decimal mark. Found from the content by default.
    encoding : str, default UTF-8
    sheet : str, optional
        The sheet to read, if the workbook has several.
    layer : str, optional
        A layer of an h5ad file, or "raw", in place of `X`; the column to read in each sample's
        file; or a relation of a Pajek network.
    feature_type : str, default "Gene Expression"
        The features of a 10x matrix to read, or "all".
    source, target : str, optional
        The columns of an edge list's ends, by heading or, without a header, by number from 1.
    weight : str or bool, optional
        The same for its weights. False uses none, and True takes distances as they are.
    max_length : float, optional
        Turns lengths into weights, as in `read_dimacs`, in an edge list too.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("counts.tsv").write_text("Geneid\tLength\ts1\ts2\nTP53\t2512\t8\t3\n")
    >>> read_table("counts.tsv", variables="rows")
        TP53
    s1   8.0
    s2   3.0
    """
    return read(path, variables, format=format, **options).data


def read(
    path: PathLike, variables: str | None = None, *, format: str | None = None, **options: Any
) -> Contents:
    """Like `read_table`, but return the data with a description and all else in the file."""
    return read_large(path, math.inf, variables, format=format, **options)


def read_large(
    path: PathLike,
    most_cells: float,
    variables: str | None = None,
    *,
    format: str | None = None,
    **options: Any,
) -> Contents:
    """Like `read`, but the data of an h5ad file with over `most_cells` is a `BackedFrame`."""
    check_choice("format", format, (*FORMATS, None))
    settings = Options(variables=variables, **options)
    with reading(path) as file:
        format = format_of(file, format)
        reader, allowed = _READERS[format]
        if format == "edges":
            allowed = allowed | _STORED[store_of(file)]
        check_options(settings, allowed, f"the format {format!r}")
        if format in _STORED and variables is None:
            raise ParameterError("the file does not say where its variables are. ", _SET_VARIABLES)
        if format == "h5ad":
            return read_h5ad(file, settings, most_cells)
        return reader(file, settings)


def format_of(path: Path, given: str | None = None) -> str:
    """Return the given format, or the one that the file's name or else its first line tells."""
    name = plain_name(path)
    if path.is_dir():
        return given or ("10x" if find_matrix(path) else "per-sample")
    if given:
        return "mtx" if given == "edges" and name.suffix == ".mtx" else given
    refuse_unread(path)
    by_name = _SUFFIXES.get(name.suffix)
    if by_name in ("xlsx", "parquet", "h5ad") or name.suffix == ".h5":
        if path.suffix.lower() in UNPACKERS:
            raise ParameterError(f"a packed {name.suffix} file cannot be read. Unpack it first.")
    elif path.is_file() and by_name in (None, "10x"):  # a pipe can be read only once
        with open_text(path, errors="replace") as stream:
            start = stream.read(4096)
        by_name = next((f for line, f in _FIRST_LINES.items() if re.match(line, start)), by_name)
    return by_name or ("geo" if "series_matrix" in name.name else "text")


def refuse_unread(path: Path) -> None:
    """Say what a file is and what to do, if its name tells a format that is not read."""
    if advice := _ADVICE.get(plain_name(path).suffix):
        raise ParameterError(f"this is {advice}.")


def check_options(options: Options, allowed: Collection[str], subject: str) -> None:
    """Refuse an option that would have no effect."""
    for field in fields(options):
        if field.name not in allowed and getattr(options, field.name) != field.default:
            raise ParameterError(Parameter(field.name), f" does not apply to {subject}.")
