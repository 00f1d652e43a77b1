"""Choose the reader for a file."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from gpucore.inputs.parameters import check_choice
from gpucore.io.cells import parse_cells
from gpucore.io.dimacs import read_dimacs
from gpucore.io.edges import describe_graph, read_edges
from gpucore.io.expression import read_10x, read_gct, read_geo, read_h5ad
from gpucore.io.files import PathLike, reading
from gpucore.io.sheets import excel_sheet, text_sheet, without_titles
from gpucore.io.tables import read_parquet, read_sheet
from gpucore.io.types import Contents, Options
from gpucore.types import Graph


def _read_text(path: Path, options: Options) -> Contents:
    sheet = without_titles(text_sheet(path, options), options.header)
    return read_sheet(sheet, options, "Text table")


def _read_excel(path: Path, options: Options) -> Contents:
    sheet = without_titles(excel_sheet(path, options), options.header)
    return read_sheet(sheet, options, "Excel sheet")


_READERS: dict[str, Callable[[Path, Options], Contents]] = {
    "text": _read_text,
    "xlsx": _read_excel,
    "parquet": read_parquet,
    "gct": read_gct,
    "geo": read_geo,
    "h5ad": read_h5ad,
    "10x": read_10x,
    "edges": read_edges,
}
FORMATS = (*_READERS, "dimacs")

_UNORIENTED = ("text", "xlsx", "parquet")
_SUFFIXES = {
    ".xlsx": "xlsx",
    ".parquet": "parquet",
    ".gct": "gct",
    ".h5ad": "h5ad",
    ".mtx": "10x",
    ".gr": "dimacs",
}
_ADVICE = {
    ".net": "Read a Pajek network with read_pajek.",
    ".xls": "Save it as .xlsx.",
    ".ods": "Save it as .xlsx.",
    ".zip": "Unpack it first.",
    ".h5": "Save it as .h5ad, or give the 10x folder.",
}


def read_table(
    path: PathLike, variables: str | None = None, *, format: str | None = None, **options: Any
) -> pd.DataFrame | Graph:
    """Read a file as a frame of samples by variables, or as a Graph, ready for `fit`.

    Numbers are parsed exactly, gaps are NaN, names stay text and repeats of a name A become A.1,
    A.2 and so on. Columns of text are left out; `gpucore.io.read` lists them. Sparse sources give
    sparse frames. Whatever is malformed or ambiguous is a ValueError that names the place.

    Parameters
    ----------
    path : path
        A file, gzipped or not if it is text, or a 10x folder.
    variables : "rows" or "columns"
        Where the file has the variables to cluster. Required for text, xlsx and Parquet tables;
        the formats for expression data default to their genes.
    format : str, optional
        "text", "xlsx", "parquet", "gct", "geo", "h5ad", "10x", "dimacs" or "edges". By default
        the file's name decides, but never for "edges".
    header : bool, optional
        Whether the first row holds names. Needed only if it holds numbers.
    row_names : bool or str, optional
        The same for the first column, or the heading of another column that holds the names.
    ignore : collection of str
        Columns of the file to leave out.
    separator, decimal : str, optional
        The character between cells, and the decimal mark. Found from the content by default.
    encoding : str, default UTF-8
    sheet : str, optional
        The sheet to read, if the workbook has several.
    layer : str, optional
        A layer of an h5ad file, or "raw", in place of `X`.
    max_length : float, default 4000
        As in `read_dimacs`.
    """
    return read(path, variables, format=format, **options).data


def read(
    path: PathLike, variables: str | None = None, *, format: str | None = None, **options: Any
) -> Contents:
    """Like `read_table`, but return the data with a description and the columns set aside."""
    check_choice("format", format, (*FORMATS, None))
    settings = Options(variables=variables, **options)
    with reading(path) as file:
        format = format or _format_of(file)
        if format in _UNORIENTED and variables is None:
            raise ValueError(
                "the file does not say where its variables are. Set variables to 'rows' or "
                "'columns', or, if it is an edge list, format to 'edges'."
            )
        if format != "dimacs":
            return _READERS[format](file, settings)
    graph = read_dimacs(path, settings.max_length)  # names the file in its own errors
    return Contents(graph, describe_graph("DIMACS graph", graph))


def read_annotations(path: PathLike, names: Iterable[object] = (), **options: Any) -> pd.DataFrame:
    """Read a table of text and numbers, indexed by the column that holds most of `names`."""
    settings, wanted = Options(**options), set(map(str, names))
    with reading(path) as file:
        sheet = (excel_sheet if file.suffix == ".xlsx" else text_sheet)(file, settings)
        top, *rows = (row.cells for row in sheet.rows())
        frame = pd.DataFrame(rows, columns=[""] * (len(rows[0]) - len(top)) + top)
    frame = frame.set_index(max(frame, key=lambda name: len(wanted.intersection(frame[name]))))
    for name in frame:
        values, refused = parse_cells(frame[name].tolist(), ".")
        frame[name] = frame[name].mask(frame[name].isin(["", "NA"])) if refused else list(values)
    return frame


def _format_of(path: Path) -> str:
    if path.is_dir():
        return "10x"
    name = Path(path.name.lower().removesuffix(".gz"))
    if name.suffix in _ADVICE:
        raise ValueError(f"{name.suffix} files are not read as tables. {_ADVICE[name.suffix]}")
    return _SUFFIXES.get(name.suffix, "geo" if "series_matrix" in name.name else "text")
