"""Read the matrices of Cell Ranger: a folder, one matrix.mtx with its names, or an .h5 file."""

from collections import Counter
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.inputs.parameters import check_choice
from gpucore.exceptions import ParameterError
from gpucore.io.files import UNPACKERS, open_text, parsing, plain_name
from gpucore.io.h5ad import stored_bytes
from gpucore.io.matrices import matrix_contents, read_market
from gpucore.io.types import Contents, Options
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Parameter
from gpucore.runtime.optional import optional

_GENES = "Gene Expression"
# The matrix, each feature's id, name and type, and the barcodes.
_Parts = tuple[Any, list[list[str]], list[str]]


def read_10x(path: Path, options: Options) -> Contents:
    """Read the features of one type, named by symbol unless the options ask for ids."""
    file = find_matrix(path) if path.is_dir() else path
    if file is None:
        raise ParameterError("it has no matrix.mtx, which a 10x folder holds beside its barcodes.")
    is_h5 = file.suffix.lower() == ".h5"
    values, features, barcodes = _read_h5(file) if is_h5 else _read_mtx(file, options)
    if values.shape != (len(features), len(barcodes)):
        raise ParameterError(
            f"{file.name} is {values.shape[0]:,} x {values.shape[1]:,}, but there are "
            f"{len(features):,} features and {len(barcodes):,} barcodes."
        )
    # A file of peaks has positions where the name and the type would be.
    features = [
        ["{}:{}-{}".format(*row)] if row[2:] and row[2].isdecimal() else row for row in features
    ]
    types = [row[2] if row[2:] else _GENES for row in features]
    counts = Counter(types)
    check_choice("feature_type", options.feature_type, (*counts, "all", None))
    check_choice("row_names", options.row_names, ("id", "name", None))
    chosen = options.feature_type or (_GENES if _GENES in counts else "all")
    others = [name for name in counts if chosen not in (name, "all")]
    if others:
        is_kept = np.array(types) == chosen
        values, features = sparse.csr_array(values)[is_kept], list(compress(features, is_kept))
    ids, names = [row[0] for row in features], [row[:2][-1] for row in features]
    by_id, variables = options.row_names == "id", options.variables or "rows"
    contents = matrix_contents(
        "10x matrix" if path == file else f"10x matrix {file.relative_to(path)}",
        values,
        ids if by_id else names,
        barcodes,
        replace(options, variables=variables),
        symbols=names if by_id and variables == "rows" else None,
    )
    if not others:
        return contents
    aside = tuple(f"{name} ({counts[name]:,} features)" for name in others)
    description = f"{contents.description}; only {chosen} features"
    return replace(contents, description=description, set_aside=aside + contents.set_aside)


def find_matrix(folder: Path) -> Path | None:
    """Find the one matrix in or below a folder, preferring filtered cells, and peaks to motifs."""
    for level in ("", "*/", "*/*/", "*/*/*/"):
        paths = sorted(path for path in folder.glob(f"{level}*matrix*") if path.name[0] != ".")
        found = [path for path in paths if plain_name(path).suffix == ".mtx"]
        found = found or [path for path in paths if path.name.endswith("bc_matrix.h5")]
        names = {str(path.relative_to(folder)).removesuffix(".gz"): path for path in found}
        names = {name: path for name, path in names.items() if "filtered" in name} or names
        names = {name: path for name, path in names.items() if "_tf_bc" not in name} or names
        if len(names) > 1:
            raise ParameterError(
                f"it holds {len(names)} matrices, as of several samples: "
                f"{', '.join(list(names)[:5])}. Give the path of one."
            )
        if names:
            return names.popitem()[1]
    return None


def _read_mtx(path: Path, options: Options) -> _Parts:
    def beside(*stems: str) -> list[list[str]]:
        """GEO puts a sample's id before or after the usual names."""
        before, _, after = path.name[: len(plain_name(path).stem)].rpartition("matrix")
        for stem in stems:
            name, extension = stem.split(".")
            names = [f"{before}{name}{after}.{extension}", stem]
            for file in (path.with_name(n + suffix) for n in names for suffix in ("", *UNPACKERS)):
                if file.exists():
                    with open_text(file, options.encoding) as stream:
                        lines = (line.rstrip() for line in stream if not line.startswith("#"))
                        rows = (line.split("\t") for line in lines if line)
                        return [[cell.strip('"') for cell in cells] for cells in rows]
        lack = f"there is no {before}{stems[0][:-4]}{after}.tsv beside {path.name}."
        raise ParameterError(lack, " For a network, set ", Parameter("format", "edges"), ".")

    features = beside("features.tsv", "genes.tsv", "peaks.bed", "peaks.tsv", "motifs.tsv")
    barcodes = beside("barcodes.tsv")
    return read_market(path), features, [row[0] for row in barcodes]


def _read_h5(path: Path) -> _Parts:
    h5py = optional("h5py", "Reading a 10x .h5 file", "io")
    with parsing("a readable 10x .h5 file"), h5py.File(path) as file:
        groups = [
            name
            for name, node in file.items()
            if isinstance(node, h5py.Group) and "indptr" in node and "barcodes" in node
        ]
        if len(groups) != 1:
            raise ValueError(
                f"it must have one matrix with barcodes, and has the parts {list(file)}"
            )
        group = file[groups[0]]
        require_memory(3 * stored_bytes(group), "Reading its matrix")
        arrays = tuple(group[name][:] for name in ("data", "indices", "indptr"))
        values = sparse.csc_array(arrays, tuple(group["shape"][:]))
        values.check_format()
        parts = ["features/id", "features/name", "features/feature_type", "genes", "gene_names"]
        columns = [group[part].asstr("utf-8")[:] for part in parts if part in group]
        features = list(map(list, zip(*columns, strict=True)))
        return values, features, list(group["barcodes"].asstr("utf-8")[:])
