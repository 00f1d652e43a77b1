"""Read graphs in the formats of the DIMACS and PACE challenges."""

import math
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucore.data.inputs.edges import MAX_EDGES
from gpucore.data.inputs.lengths import lengths_to_weights
from gpucore.data.inputs.tables import MAX_NODES
from gpucore.exceptions import ParameterError, warn
from gpucore.io.files import MAX_LINE, PathLike, open_text, reading
from gpucore.io.networks import at_line, finite_number, network, node_index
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
# By the problem that the header names: the letter of an edge's line, and whether it has a length.
_LINES = {"sp": (ord("a"), True)} | dict.fromkeys(("edge", "edges", "col"), (ord("e"), False))
_LINES |= dict.fromkeys(("tw", "td", "tdp", "tww", "cep", "ds", "vc"), (0, False))


class _Header(NamedTuple):
    n_nodes: int
    n_arcs: int
    letter: int  # the code of the letter that starts an arc's line, or 0 if none does
    has_lengths: bool


def read_dimacs(path: PathLike, max_length: float | None = None) -> Graph:
    r"""Read a `.gr` file: one line `p sp NODES ARCS`, then lines `a FROM TO LENGTH`.

    Node 1 of the file is node 0 of the graph. Arcs are undirected edges, and one of length l
    weighs max((max_length - l) / max_length, 1e-4). `max_length` is 4000 by default, but must be
    given if most arcs are longer. Graphs without lengths (`p edge`, `p tw`) are weighed by shared
    neighbours. A malformed line, or a number of arcs other than the header's, is an error. The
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
        header, line_number = _read_header(stream)
        u, v, lengths = _read_arcs(stream, header, line_number)
    if not header.has_lengths:
        if options.max_length is not None:
            raise ParameterError("it has no lengths, so leave out ", Parameter("max_length"), ".")
        return network("DIMACS graph", u, v, None, header.n_nodes)
    max_length = options.max_length or _MAX_LENGTH
    share = np.count_nonzero(lengths >= max_length) / max(len(lengths), 1)
    if options.max_length is None and share > 0.1:  # enough to change the clusters
        problem = Message(
            f"{share:.0%} of the arcs are at least {max_length} long, and get the least weight. "
            "Give a length that few arcs reach, such as ",
            Parameter("max_length", math.ceil(np.quantile(lengths, 0.95)) + 1),
            ".",
        )
        if share > 0.5:
            raise ParameterError(problem)
        warn(problem)
    return network("DIMACS graph", u, v, lengths_to_weights(lengths, max_length), header.n_nodes)


def _read_header(stream: IO[str]) -> tuple[_Header, int]:
    """Skip the comments before the header. Return it, and the number of its line."""
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE), ""), 1):
        kind, *fields = line.lower().split() or ["c"]
        if kind.startswith("c"):
            continue
        if kind != "p":
            raise at_line(number, line, "this comes before the header 'p sp NODES ARCS'.")
        if len(fields) != 3 or fields[0] not in _LINES or not all(map(_is_count, fields[1:])):
            raise at_line(number, line, "it must be 'p sp NODES ARCS', or have edge or tw for sp.")
        n_nodes, n_arcs = int(fields[1]), int(fields[2])
        for count, limit, what in ((n_nodes, MAX_NODES, "nodes"), (n_arcs, MAX_EDGES, "arcs")):
            if count > limit:
                raise at_line(number, line, f"it has {count:,} {what}; the limit is {limit:,}.")
        require_memory(8 * n_nodes + 16 * n_arcs, f"A graph of {n_arcs:,} arcs")
        return _Header(n_nodes, n_arcs, *_LINES[fields[0]]), number
    raise ParameterError("there is no line 'p sp NODES ARCS', so this is not a DIMACS graph.")


def _read_arcs(stream: IO[str], header: _Header, n_other_lines: int) -> tuple[Ids, Ids, Floats]:
    """Compiled code takes the ordinary lines, and stops at each other one for `_odd_arc`."""
    u, v = np.empty(header.n_arcs, np.int32), np.empty(header.n_arcs, np.int32)
    lengths = np.empty(header.n_arcs)
    arcs, n_read, n_stored = (u, v, lengths), 0, 0
    while chunk := stream.read(_CHUNK):
        text = (chunk + stream.readline(MAX_LINE)).removesuffix("\n").encode() + b"\n"
        codes, start = np.frombuffer(text, np.uint8), 0
        while True:
            start, n_read, n_stored = _scan(codes, start, header[:], arcs, n_read, n_stored)
            if start == len(text):
                break
            line = text[start : (start := text.index(b"\n", start) + 1)].decode()
            if line.lstrip()[:1] in ("", "c", "C"):
                n_other_lines += 1
                continue
            try:
                u[n_stored], v[n_stored], lengths[n_stored] = _odd_arc(line, header, n_read)
            except ParameterError as error:
                raise at_line(n_other_lines + n_read + 1, line, error) from None
            n_read, n_stored = n_read + 1, n_stored + 1
    if n_read < header.n_arcs:
        raise ParameterError(
            f"the header announces {header.n_arcs:,} arcs, but the file ends after {n_read:,}. It "
            "may be cut short."
        )
    return u[:n_stored], v[:n_stored], lengths[:n_stored]


def _odd_arc(line: str, header: _Header, n_read: int) -> tuple[int, int, float]:
    """Read an arc with a capital letter or a fractional length, or say what is wrong with it."""
    fields = line.lower().split()
    if fields[0] == "p":
        raise ParameterError("this is a second header.")
    if header.letter and fields.pop(0) != chr(header.letter):
        raise ParameterError(f"a line must start with 'c' (comment) or {chr(header.letter)!r}.")
    parts = ["FROM", "TO", "LENGTH"] if header.has_lengths else ["FROM", "TO"]
    if len(fields) != len(parts):
        raise ParameterError(f"an arc must have {' '.join(parts)}.")
    if n_read == header.n_arcs:
        raise ParameterError(f"the header announces only {header.n_arcs:,} arcs.")
    length = finite_number(fields[2], "length") if header.has_lengths else 0
    if length < 0:
        raise ParameterError(f"a length must be at least 0, got {fields[2]}.")
    return node_index(fields[0], header.n_nodes), node_index(fields[1], header.n_nodes), length


def _is_count(field: str) -> bool:
    return field.isdecimal() and len(field) < 100


@jit
def _scan(
    text: NDArray[np.uint8],
    start: int,
    header: tuple[int, int, int, bool],
    arcs: tuple[Ids, Ids, Floats],
    n_read: int,
    n_stored: int,
) -> tuple[int, int, int]:
    """Take valid arcs of whole length, and stop at the first line of another kind.

    The text ends in a newline. Return where reading stopped, and the arcs read and stored by then.
    """
    n_nodes, n_arcs, letter, has_lengths = header
    (u, v, lengths), length = arcs, 0
    while n_read < n_arcs and start < len(text):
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
        n_read += 1
        start = position + 1
    return start, n_read, n_stored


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
