"""Read rows of a matrix that AnnData has stored in an HDF5 file or a Zarr store."""

import os
import pickle
import threading
import weakref
from dataclasses import dataclass
from itertools import pairwise
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from scipy import sparse

from gpucore.data.inputs.arrays import library
from gpucore.data.inputs.blocks.memory import (
    PIECE_VALUES,
    Reader,
    canonical,
    compressed_rows,
    dense_rows,
)
from gpucore.runtime.dtypes import Integers, Offsets

_FEW_ROWS = 32  # of a block, that are sooner read one by one, even from compressed chunks


class Node:
    """A group or an array in an HDF5 file or a Zarr store. Another process opens it again."""

    def __init__(self, opened: Any) -> None:
        self.opened = opened

    def __reduce__(self) -> tuple[Any, ...]:
        if library(self.opened) != "h5py":
            return Node, (self.opened,)
        return _open_hdf5, (os.path.abspath(self.opened.file.filename), self.opened.name)


def _open_hdf5(path: str, name: str) -> Node:
    import h5py

    return Node(h5py.File(path, "r")[name])


class _StoredByRows(Reader):
    def take(self, rows: Integers, start: int, stop: int) -> sparse.csr_array:
        if len(rows) > _FEW_ROWS:
            return super().take(rows, start, stop)
        return sparse.vstack([self.read(row, row + 1) for row in rows.tolist()], format="csr")


@dataclass(frozen=True)
class FileArray(_StoredByRows):
    """A dense matrix."""

    node: Node

    def read(self, start: int, stop: int) -> sparse.csr_array:
        return dense_rows(self.node.opened, start, stop)


@dataclass(frozen=True)
class FileRows(_StoredByRows):
    """A CSR matrix."""

    node: Node
    width: int

    def read(self, start: int, stop: int) -> sparse.csr_array:
        return canonical(_stored_lines(self.node.opened, start, stop, self.width))


class FileColumns(Reader):
    """A CSC matrix, in which every block of rows is spread over the whole file.

    The first read goes through the file once, and sorts it into blocks in a temporary file.
    """

    def __init__(self, node: Node, bounds: Offsets) -> None:
        self._node, self._bounds = node, bounds
        self._lock = threading.Lock()
        self._file: Any = None
        self._pieces: dict[int, list[int]] = {}  # their places in the file, by their first row

    def __reduce__(self) -> tuple[Any, ...]:
        return FileColumns, (self._node, self._bounds)

    def narrowed(self, bounds: Offsets) -> Reader:
        return FileColumns(self._node, bounds)

    def read(self, start: int, stop: int) -> sparse.csr_array:
        with self._lock:
            if self._file is None:
                self._sort()
            pieces = [self._load(place) for place in self._pieces[start]]
        return canonical(sparse.hstack(pieces, format="csr"))

    def _sort(self) -> None:
        group = self._node.opened
        height, indptr = int(group.attrs["shape"][0]), group["indptr"][:]
        cuts = np.searchsorted(indptr, np.arange(PIECE_VALUES, indptr[-1], PIECE_VALUES))
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        self._pieces = {start: [] for start in self._bounds[:-1].tolist()}
        for left, right in pairwise(np.unique([0, *cuts, len(indptr) - 1]).tolist()):
            strip = _stored_lines(group, left, right, height).T.tocsr()
            for start, stop in pairwise(self._bounds.tolist()):
                self._pieces[start].append(file.tell())
                pickle.dump(strip[start:stop], file, pickle.HIGHEST_PROTOCOL)
        self._file = file

    def _load(self, place: int) -> sparse.csr_array:
        self._file.seek(place)
        return pickle.load(self._file)


def _stored_lines(group: Any, start: int, stop: int, length: int) -> sparse.csr_array:
    """Read rows of a CSR matrix, or columns of a CSC one, as AnnData stores them."""
    indptr = group["indptr"][start : stop + 1]
    lines = compressed_rows(group["data"], group["indices"], indptr, length)
    lines.check_format()  # compiled loops trust the indices, and a file may be damaged
    return lines
