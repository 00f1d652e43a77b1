"""Read one matrix of an AnnData file with its names and annotations, and no other part."""

import math
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from gpucore.exceptions import ParameterError
from gpucore.io.detection.headings import SYMBOLS, key
from gpucore.io.files import parsing
from gpucore.io.matrices import matrix_contents
from gpucore.io.names import check_column
from gpucore.io.types import Contents, Options
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Parameter
from gpucore.runtime.optional import optional

_INDEX = ("_index", "index")


def read_h5ad(path: Path, options: Options, most_cells: float = math.inf) -> Contents:
    """Read `X`, a layer or `raw`. Files from before anndata 0.7 name their parts a little apart.

    A matrix of over `most_cells` stays in the file, and the data is a `BackedFrame`.
    """
    anndata, h5py = (optional(name, "Reading h5ad", "io") for name in ("anndata", "h5py"))
    with parsing("a readable h5ad file"), h5py.File(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", anndata.OldFormatWarning)
        parts = {None: "X", "raw": "raw.X" if "raw.X" in file else "raw/X"}
        parts |= {name: f"layers/{name}" for name in file.get("layers", ())}
        choices = [name for name, part in parts.items() if part in file]
        if options.layer not in choices and "obs" in file:
            raise ParameterError(
                Parameter("layer"), f" must be one of {choices}, got {options.layer!r}."
            )
        part = parts[options.layer]
        cells = _frame(file, "obs")
        is_current = "encoding-type" in file[part].attrs
        if len(cells) > most_cells and is_current and options.variables != "rows":
            values = h5py.File(path)[part]  # which keeps the file open for as long as it lives
            if isinstance(values, h5py.Group):
                values = anndata.io.sparse_dataset(values)
        elif sparse.issparse(values := _element(file[part])):
            values.check_format()
        genes = _frame(file, part.replace("X", "var") if part.startswith("raw") else "var")
    headings = [str(heading) for heading in genes]
    named = [name for name in headings if SYMBOLS.fullmatch(key(name))]
    names = list(map(str, genes.index))
    if isinstance(options.row_names, str):
        check_column(headings, "row_names", options.row_names)
        names = genes[options.row_names].astype(str).tolist()
    elif options.row_names is not None:
        raise ParameterError(Parameter("row_names"), " must be a column of var in an h5ad file.")
    elif names == list(map(str, range(len(names)))):  # SeuratDisk keeps the names in a column
        others = [name for name in headings if name in (*_INDEX, "features")] + named
        names = genes[others[0]].astype(str).tolist() if others else names
    symbols = genes[named[0]].tolist() if named else names
    is_usual = options.variables != "rows"
    return matrix_contents(
        f"AnnData {options.layer or 'X'}",
        values,
        list(map(str, cells.index)),
        names,
        replace(options, variables=options.variables or "columns"),
        cells if is_usual else None,
        symbols if is_usual and symbols != names else None,
    )


def stored_bytes(node: Any) -> int:
    """Add up the unpacked sizes of the arrays in an HDF5 group."""
    return sum(map(stored_bytes, node.values())) if hasattr(node, "values") else node.nbytes


def _element(node: Any) -> Any:
    from anndata.io import read_elem

    require_memory(2 * stored_bytes(node), f"Reading {node.name}")
    return read_elem(node)


def _frame(file: Any, name: str) -> pd.DataFrame:
    """Read `obs` or `var` column by column, so that one of an unknown kind costs only itself."""
    node, columns = file[name], {}
    if not hasattr(node, "keys"):  # one array of records, with the levels of categories in uns
        columns = dict(pd.DataFrame(_element(node)).items())
        index = columns.pop(next(iter(columns)))
    else:
        names = node.attrs.get("_index") or next(part for part in _INDEX if part in node)
        index, order = _element(node[names]), list(node.attrs.get("column-order", ()))
        for column in dict.fromkeys([*order, *node]):
            with suppress(Exception):
                if column != names and (array := _element(node[column])).shape == (len(index),):
                    columns[column] = array
    for column, codes in columns.items():
        for place in (f"{name}/__categories/{column}", f"uns/{column}_categories"):
            with suppress(KeyError, ValueError):
                columns[column] = pd.Categorical.from_codes(codes, _element(file[place]))
    return pd.DataFrame(columns, pd.RangeIndex(len(index))).set_axis(list(index))
