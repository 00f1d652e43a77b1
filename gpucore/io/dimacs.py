"""Read graphs in the formats of the DIMACS and PACE challenges."""

import math
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from gpucore.data.inputs.edges import MAX_EDGES
from gpucore.data.inputs.lengths import lengths_to_weights
from gpucore.data.inputs.tables import MAX_NODES
from gpucore.exceptions import ParameterError, warn
from gpucore.io.files import MAX_LINE, PathLike, open_text, reading
from gpucore.io.networks import network
from gpucore.io.types import Contents, Options
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.jit import jit
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Message, Parameter
from gpucore.values.graphs import Graph

_CHUNK = 1 << 22
_MAX_LENGTH = 4000
_MOST_DIGITS = 15  # float64 holds such integers exactly
_SPACE, _TAB, _NEWLINE, _ZERO = b" \t\n0"
# The line for an edge, by the problem that the header names.
_LINES = {"sp": "a FROM TO LENGTH"} | dict.fromkeys(("edge", "edges", "col"), "e FROM TO")
_LINES |= dict.fromkeys(("tw", "td", "tdp", "tww", "cep", "ds", "vc"), "FROM TO")


def read_dimacs(path: PathLike, max_length: float | None = None) -> Graph:
    r"""Read a `.gr` file: one line `p sp NODES ARCS`, then lines `a FROM TO LENGTH`.

    Node 1 of the file is node 0 of the graph. Arcs are undirected edges, and one of length l
    weighs max((max_length - l) / max_length, 1e-4). `max_length` is 4000 by default, but must be
    given if most arcs are longer. Graphs without lengths (`p edge`, `p tw`) are weighed by shared
    neighbours. A malformed line, or a number of arcs other than the header's, is a ValueError. The
    text is streamed, never held whole.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("roads.gr").write_text("p sp 3 2\na 1 2 1000\na 2 3 3000\n")
    >>> read_dimacs("roads.gr").weight
    array([0.75, 0.25])
    """
    options = Options(max_length=max_length)
    with reading(path) as file:
        return dimacs_contents(file, options).data


def dimacs_contents(path: Path, options: Options) -> Contents:
    """Read the graph, and say how it is weighed."""
    # Only comments can hold letters beyond ASCII, so their encoding does not matter.
    with open_text(path, options.encoding, "replace") as stream:
        arcs = _Arcs()
        arcs.read(stream)
    u, v, lengths = arcs.u[: arcs.n_stored], arcs.v[: arcs.n_stored], arcs.lengths[: arcs.n_stored]
    if not arcs.has_lengths:
        if options.max_length is not None:
            raise ParameterError(
                "its edges have no lengths, so leave out ", Parameter("max_length"), "."
            )
        return network("DIMACS graph", u, v, None, arcs.n_nodes, "")
    max_length = options.max_length or _MAX_LENGTH
    share = np.count_nonzero(lengths >= max_length) / max(len(lengths), 1)
    if options.max_length is None and share > 0.1:
        problem = Message(
            f"{share:.0%} of the arcs are at least {max_length} long, and get the least weight. "
            "Give a length that few arcs reach, such as ",
            Parameter("max_length", math.ceil(np.quantile(lengths, 0.95)) + 1),
            ".",
        )
        if share > 0.5:
            raise ParameterError(problem)
        warn(problem)
    return network("DIMACS graph", u, v, lengths_to_weights(lengths, max_length), arcs.n_nodes, "")


class _Arcs:
    """The arcs read so far. Compiled code takes the ordinary lines, and Python all others."""

    def __init__(self) -> None:
        self.layout: list[str] = []  # of a line for an edge
        self.letter, self.has_lengths = "a", True
        self.n_nodes = self.n_lines = self.n_read = self.n_stored = 0
        self._allocate(0)

    def read(self, stream: IO[str]) -> None:
        while chunk := stream.read(_CHUNK):
            self._read_lines(
                (chunk + stream.readline(MAX_LINE)).removesuffix("\n").encode() + b"\n"
            )
        if not self.layout:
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
                codes,
                start,
                room,
                self.n_nodes,
                ord(self.letter or "\0"),
                self.has_lengths,
                (self.u, self.v, self.lengths),
                self.n_stored,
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
        elif kind.startswith("c"):
            return
        elif kind == self.letter or not self.letter:
            self._read_arc(fields if self.letter else [kind, *fields])
        else:
            raise ValueError(
                f"a line must start with 'c' (comment), 'p' (header) or {self.letter!r}."
            )

    def _read_header(self, fields: list[str]) -> None:
        if self.layout:
            raise ValueError("this is a second header.")
        if len(fields) != 3 or fields[0] not in _LINES or not all(map(_is_count, fields[1:])):
            raise ValueError("the header must be 'p sp NODES ARCS', or have edge or tw for sp.")
        n_nodes, n_arcs = int(fields[1]), int(fields[2])
        for count, limit, what in ((n_nodes, MAX_NODES, "nodes"), (n_arcs, MAX_EDGES, "arcs")):
            if count > limit:
                raise ValueError(f"the header announces {count:,} {what}; the limit is {limit:,}.")
        require_memory(
            8 * n_nodes + 16 * n_arcs, f"A graph of {n_nodes:,} nodes and {n_arcs:,} arcs"
        )
        self.layout, self.n_nodes = _LINES[fields[0]].split(), n_nodes
        self.letter, self.has_lengths = "".join(self.layout[:-2][:1]), "LENGTH" in self.layout
        self._allocate(n_arcs)

    def _read_arc(self, fields: list[str]) -> None:
        if not self.layout:
            raise ValueError("an arc comes before the header 'p sp NODES ARCS'.")
        if len(fields) != 2 + self.has_lengths:
            raise ValueError(f"an arc must be {' '.join(self.layout)!r}.")
        if self.n_read == len(self.u):
            raise ValueError(f"the header announces only {len(self.u):,} arcs.")
        for node in fields[:2]:
            if not _is_count(node) or not 1 <= int(node) <= self.n_nodes:
                raise ValueError(f"node ids run from 1 to {self.n_nodes:,}, got {node[:30]}.")
        try:
            length = float(fields[2]) if self.has_lengths else 0
        except ValueError:
            length = math.nan
        if not 0 <= length < math.inf:
            raise ValueError(f"a length must be a finite number >= 0, got {fields[2]}.")
        slot = self.n_stored
        self.u[slot], self.v[slot] = int(fields[0]) - 1, int(fields[1]) - 1
        self.lengths[slot] = length
        self.n_read += 1
        self.n_stored += 1


def _is_count(field: str) -> bool:
    return field.isdecimal() and len(field) < 100


@jit
def _scan_arcs(
    text: NDArray[np.uint8],
    start: int,
    room: int,
    n_nodes: int,
    letter: int,
    has_lengths: bool,
    arcs: tuple[Ids, Ids, Floats],
    n_stored: int,
) -> tuple[int, int, int]:
    """Take up to `room` valid arcs of whole length, stopping at the first line of another kind.

    The text ends in a newline. Return where reading stopped, the arcs taken and the arcs stored.
    """
    u, v, lengths = arcs
    n_taken = length = 0
    while n_taken < room and start < len(text):
        if letter and (text[start] != letter or text[start + 1] > _SPACE):
            break
        tail, position = _scan_integer(text, start + (letter != 0))
        head, position = _scan_integer(text, position)
        if has_lengths:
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
    """Read blanks and then digits; return their value, or -1 if there is none, and the end."""
    first = start
    while text[first] == _SPACE or text[first] == _TAB:
        first += 1
    value, stop = 0, first
    while _ZERO <= text[stop] <= _ZERO + 9 and stop - first < _MOST_DIGITS:
        value = 10 * value + (text[stop] - _ZERO)
        stop += 1
    return (value if first < stop and stop - first < _MOST_DIGITS else -1), stop
