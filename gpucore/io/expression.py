"""Read the formats of expression data, which say where the genes are."""

import csv
import warnings
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse
from scipy.io import mminfo, mmread

from gpucore.inputs.tables import MAX_NODES
from gpucore.io.files import import_extra, open_text
from gpucore.io.sheets import span, split_lines, text_sheet
from gpucore.io.tables import describe_table, distinct, read_sheet
from gpucore.io.types import Contents, Options
from gpucore.runtime.memory import require_memory


def read_gct(path: Path, options: Options) -> Contents:
    """Read GCT 1.2 or 1.3, setting the annotations of rows and columns aside."""
    sheet = text_sheet(path, options)
    top = list(islice(sheet.rows(), 3))
    version = top[0].cells[0].strip() if len(top) == 3 else None
    if version not in ("#1.2", "#1.3"):
        raise ValueError("a GCT file starts with '#1.2' or '#1.3', its size and a header.")
    sizes = " ".join(top[1].cells).split() + ["1", "0"] * (version == "#1.2")
    if len(sizes) != 4 or not "".join(sizes).isdecimal():
        raise ValueError(f"line {top[1].line} must give the numbers of rows and columns.")
    n_rows, n_columns, n_row_notes, n_column_notes = map(int, sizes)
    header = top[2]
    first = 3 + min(n_column_notes, MAX_NODES)
    table = sheet._replace(rows=lambda: chain([header], islice(sheet.rows(), first, None)))
    notes = [cell.strip() for cell in header.cells[1 : 1 + n_row_notes]]
    contents = read_sheet(table, _genes_in_rows(options, notes), "GCT file", allow_text=False)
    found = sum(1 for _ in table.rows()) - 1, span(header.cells) - 1 - n_row_notes
    if found != (n_rows, n_columns):
        raise ValueError(
            f"line {top[1].line} announces {n_rows:,} rows and {n_columns:,} columns of values, "
            f"but the file has {found[0]:,} and {found[1]:,}."
        )
    return contents


def read_geo(path: Path, options: Options) -> Contents:
    """Read the table of a GEO series matrix."""
    with open_text(path, options.encoding) as stream:
        lines = stream.readlines()
    start, stop = (_find_line(lines, f"!series_matrix_table_{end}") for end in ("begin", "end"))
    # The descriptions above the table do not escape quotation marks; blanks keep the line numbers.
    sheet = split_lines([""] * (start + 1) + lines[start + 1 : stop], options.separator)
    if len(list(islice(sheet.rows(), 2))) < 2:
        raise ValueError(
            "this series matrix holds no values. GEO keeps those of sequencing studies in the "
            "series' supplementary files."
        )
    return read_sheet(sheet, _genes_in_rows(options, []), "GEO series matrix", allow_text=False)


def read_h5ad(path: Path, options: Options) -> Contents:
    """Read `X`, a layer or `raw` from an AnnData file."""
    anndata, h5py = (import_extra(name, "io", "Reading h5ad") for name in ("anndata", "h5py"))
    try:
        with h5py.File(path) as file:
            require_memory(_stored_bytes(file), f"Loading {path.name}")
        with warnings.catch_warnings():
            # These concern the layout of old files, and names that are renamed below.
            warnings.filterwarnings("ignore", "Moving element|.* names are not unique")
            warnings.simplefilter("ignore", anndata.OldFormatWarning)
            data = anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(f"this is not a readable h5ad file ({error}).") from error
    matrices: dict[str | None, tuple[Any, pd.Index]] = {None: (data.X, data.var_names)}
    if data.raw is not None:
        matrices["raw"] = (data.raw.X, data.raw.var_names)
    matrices |= {name: (values, data.var_names) for name, values in data.layers.items()}
    choices = [name for name, (values, _) in matrices.items() if values is not None]
    if options.layer not in choices:
        raise ValueError(f"layer must be one of {choices}, got {options.layer!r}.")
    values, genes = matrices[options.layer]
    kind = f"AnnData {options.layer or 'X'}"
    return _matrix(kind, values, data.obs_names, genes, options.variables or "columns")


def read_10x(folder: Path, options: Options) -> Contents:
    """Read a Cell Ranger folder of matrix.mtx, features.tsv (or genes.tsv) and barcodes.tsv."""
    if not folder.is_dir():
        raise ValueError("give the folder that holds matrix.mtx, features.tsv and barcodes.tsv.")
    matrix = _member(folder, "matrix.mtx")
    features = _name_rows(_member(folder, "features.tsv", "genes.tsv"), options)
    barcodes = _name_rows(_member(folder, "barcodes.tsv"), options)
    n_rows, n_columns, n_entries, *_ = mminfo(matrix)
    if (n_rows, n_columns) != (len(features), len(barcodes)):
        raise ValueError(
            f"{matrix.name} is {n_rows:,} x {n_columns:,}, but there are {len(features):,} "
            f"features and {len(barcodes):,} barcodes."
        )
    require_memory(32 * n_entries, f"A matrix of {n_entries:,} entries")
    symbols, cells = [row[:2][-1] for row in features], [row[0] for row in barcodes]
    return _matrix("10x matrix", mmread(matrix), symbols, cells, options.variables or "rows")


def _stored_bytes(node: Any) -> int:
    """Add up the unpacked sizes of the arrays in an HDF5 group."""
    return sum(map(_stored_bytes, node.values())) if hasattr(node, "values") else node.nbytes


def _find_line(lines: list[str], marker: str) -> int:
    for index, line in enumerate(lines):
        if line.lstrip('" ').lower().startswith(marker):
            return index
    raise ValueError(f"there is no line {marker}: this is no series matrix, or it is cut short.")


def _genes_in_rows(options: Options, notes: list[str]) -> Options:
    variables, ignore = options.variables or "rows", [*notes, *options.ignore]
    return replace(options, variables=variables, header=True, row_names=True, ignore=ignore)


def _member(folder: Path, *names: str) -> Path:
    """Find the one file that ends in one of the names; GEO puts a sample's id in front."""
    endings = tuple(name + packing for name in names for packing in ("", ".gz"))
    found = [
        path
        for path in sorted(folder.iterdir())
        if path.name.endswith(endings) and not path.name.startswith(".")
    ]
    if len({path.name.removesuffix(".gz") for path in found}) != 1:
        listed = ", ".join(path.name for path in found) or "none"
        raise ValueError(f"a 10x folder holds one {' or '.join(names)}; found {listed}.")
    return found[0]


def _name_rows(path: Path, options: Options) -> list[list[str]]:
    with open_text(path, options.encoding) as stream:
        return [cells for cells in csv.reader(stream, delimiter="\t") if cells]


def _matrix(kind: str, values: Any, rows: Any, columns: Any, variables: str) -> Contents:
    if variables == "rows":
        values, rows, columns = values.T, columns, rows
    if sparse.issparse(values):
        frame, kind = _sparse_frame(values), f"{kind}, sparse"
    else:
        frame = pd.DataFrame(values, copy=False)
    frame.index, frame.columns = distinct(rows), distinct(columns)
    return Contents(frame, describe_table(kind, frame, variables))


def _sparse_frame(values: Any) -> pd.DataFrame:
    values = sparse.csc_matrix(values)
    values.sum_duplicates()
    # From pandas 3 on, from_spmatrix takes the absent entries of a float matrix to be NaN.
    columns = (column.array for _, column in pd.DataFrame.sparse.from_spmatrix(values).items())
    dtype = pd.SparseDtype(values.dtype, values.dtype.type(0).item())
    arrays = {
        number: pd.arrays.SparseArray(column.sp_values, column.sp_index, dtype=dtype)
        for number, column in enumerate(columns)
    }
    return pd.DataFrame(arrays, pd.RangeIndex(values.shape[0]), copy=False)
