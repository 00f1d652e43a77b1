"""Read shortest-path graphs in the format of the 9th DIMACS Implementation Challenge."""

import math
from typing import IO

import numpy as np
from numpy.typing import NDArray

from gpucore.inputs.edges import MAX_EDGES
from gpucore.inputs.parameters import check_number
from gpucore.inputs.tables import MAX_NODES
from gpucore.io.files import PathLike, open_text, reading
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.memory import require_memory
from gpucore.types import Graph

_CHUNK = 1 << 22
_LEAST_WEIGHT = 1e-4
_MOST_DIGITS = 15  # float64 holds such integers exactly
_ARC, _SPACE, _TAB, _NEWLINE, _ZERO = b"a \t\n0"


def read_dimacs(path: PathLike, max_length: float = 4000) -> Graph:
    """Read a `.gr` or `.gr.gz` file: one line `p sp NODES ARCS`, then lines `a FROM TO LENGTH`.

    Node 1 of the file is node 0 of the graph. Arcs are undirected edges, and one of length l
    weighs max((max_length - l) / max_length, 1e-4). A malformed line, or a number of arcs other
    than the header's, is a ValueError. The text is streamed, never held whole.
    """
    check_max_length(max_length)
    # Only comments can hold letters beyond ASCII, so their encoding does not matter.
    with reading(path) as file, open_text(file, errors="replace") as stream:
        arcs = _Arcs()
        arcs.read(stream)
    stored = slice(arcs.n_stored)
    weights = lengths_to_weights(arcs.lengths[stored], max_length)
    return Graph.from_edges(arcs.u[stored], arcs.v[stored], weights, arcs.n_nodes)


def check_max_length(max_length: float) -> None:
    """Require a positive, finite length."""
    check_number("max_length", max_length)
    if max_length <= 0:
        raise ValueError(f"max_length must be above 0, got {max_length!r}.")


def lengths_to_weights(lengths: Floats, max_length: float) -> Floats:
    """Overwrite road lengths with their weights, and return them."""
    np.subtract(max_length, lengths, out=lengths)
    lengths /= max_length
    return np.maximum(lengths, _LEAST_WEIGHT, out=lengths)


class _Arcs:
    """The arcs read so far. Compiled code takes the ordinary lines, and Python all others."""

    def __init__(self) -> None:
        self.has_header = False
        self.n_nodes = self.n_lines = self.n_read = self.n_stored = 0
        self._allocate(0)

    def read(self, stream: IO[str]) -> None:
        while chunk := stream.read(_CHUNK):
            self._read_lines((chunk + stream.readline()).removesuffix("\n").encode() + b"\n")
        if not self.has_header:
            raise ValueError("there is no line 'p sp NODES ARCS', so this is not a DIMACS graph.")
        if self.n_read < len(self.u):
            raise ValueError(
                f"the header announces {len(self.u):,} arcs, but the file ends after "
                f"{self.n_read:,}. It may be cut short."
            )

    def _allocate(self, n_arcs: int) -> None:
        self.u, self.v = np.empty(n_arcs, np.int32), np.empty(n_arcs, np.int32)
        self.lengths = np.empty(n_arcs)

    def _read_lines(self, text: bytes) -> None:
        codes, start = np.frombuffer(text, np.uint8), 0
        while True:
            room = len(self.u) - self.n_read
            start, n_taken, self.n_stored = _scan_arcs(
                codes, start, room, self.n_nodes, self.u, self.v, self.lengths, self.n_stored
            )
            self.n_read += n_taken
            self.n_lines += n_taken
            if start == len(text):
                return
            stop = text.index(b"\n", start) + 1
            line, start = text[start:stop].decode().strip(), stop
            self.n_lines += 1
            try:
                self._read_line(line)
            except ValueError as error:
                raise ValueError(f"line {self.n_lines}, {line[:60]!r}: {error}") from None

    def _read_line(self, line: str) -> None:
        kind, *fields = line.lower().split() or ["c"]
        if kind == "p":
            self._read_header(fields)
        elif kind == "a":
            self._read_arc(fields)
        elif not kind.startswith("c"):
            raise ValueError("a line must start with 'c' (comment), 'p' (header) or 'a' (arc).")

    def _read_header(self, fields: list[str]) -> None:
        if self.has_header:
            raise ValueError("this is a second header.")
        if len(fields) != 3 or fields[0] != "sp" or not "".join(fields[1:]).isdecimal():
            raise ValueError("the header must be 'p sp NODES ARCS'.")
        n_nodes, n_arcs = int(fields[1]), int(fields[2])
        for count, limit, what in ((n_nodes, MAX_NODES, "nodes"), (n_arcs, MAX_EDGES, "arcs")):
            if count > limit:
                raise ValueError(f"the header announces {count:,} {what}; the limit is {limit:,}.")
        require_memory(
            8 * n_nodes + 16 * n_arcs, f"A graph of {n_nodes:,} nodes and {n_arcs:,} arcs"
        )
        self.has_header, self.n_nodes = True, n_nodes
        self._allocate(n_arcs)

    def _read_arc(self, fields: list[str]) -> None:
        if not self.has_header:
            raise ValueError("an arc comes before the header 'p sp NODES ARCS'.")
        if len(fields) != 3:
            raise ValueError("an arc must be 'a FROM TO LENGTH'.")
        if self.n_read == len(self.u):
            raise ValueError(f"the header announces only {len(self.u):,} arcs.")
        for node in fields[:2]:
            if not node.isdecimal() or not 1 <= int(node) <= self.n_nodes:
                raise ValueError(f"node ids run from 1 to {self.n_nodes:,}, got {node}.")
        try:
            length = float(fields[2])
        except ValueError:
            length = math.nan
        if not 0 <= length < math.inf:
            raise ValueError(f"a length must be a finite number >= 0, got {fields[2]}.")
        slot = self.n_stored
        self.u[slot], self.v[slot] = int(fields[0]) - 1, int(fields[1]) - 1
        self.lengths[slot] = length
        self.n_read += 1
        self.n_stored += 1


@jit
def _scan_arcs(
    text: NDArray[np.uint8],
    start: int,
    room: int,
    n_nodes: int,
    u: Ids,
    v: Ids,
    lengths: Floats,
    n_stored: int,
) -> tuple[int, int, int]:
    """Take up to `room` valid arcs of whole length, stopping at the first line of another kind.

    The text ends in a newline. Return where reading stopped, the arcs taken and the arcs stored.
    """
    n_taken = 0
    while n_taken < room and start < len(text) and text[start] == _ARC:
        tail, position = _scan_integer(text, start + 1)
        head, position = _scan_integer(text, position)
        length, position = _scan_integer(text, position)
        while text[position] == _SPACE or text[position] == _TAB:
            position += 1
        is_inside = min(tail, head) >= 1 and max(tail, head) <= n_nodes
        if text[position] != _NEWLINE or length < 0 or not is_inside:
            break
        # Road files follow each arc with its reverse; storing the pair once halves the memory.
        last = n_stored - 1
        if last >= 0 and u[last] == head - 1 and v[last] == tail - 1:
            lengths[last] = min(lengths[last], length)
        else:
            u[n_stored], v[n_stored], lengths[n_stored] = tail - 1, head - 1, length
            n_stored += 1
        n_taken += 1
        start = position + 1
    return start, n_taken, n_stored


@jit
def _scan_integer(text: NDArray[np.uint8], start: int) -> tuple[int, int]:
    """Read blanks and then digits; return their value, or -1 if either is lacking, and the end."""
    first = start
    while text[first] == _SPACE or text[first] == _TAB:
        first += 1
    value, stop = 0, first
    while _ZERO <= text[stop] <= _ZERO + 9 and stop - first < _MOST_DIGITS:
        value = 10 * value + (text[stop] - _ZERO)
        stop += 1
    return (value if start < first < stop else -1), stop
