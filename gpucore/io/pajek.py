"""Read Pajek networks."""

import html
import io
import re
from array import array
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpucore.exceptions import ParameterError
from gpucore.io.files import MAX_LINE, PathLike, check_decoded, open_text, reading
from gpucore.io.names import distinct
from gpucore.io.networks import at_line, finite_number, matrix_network, node_index, square_frame
from gpucore.io.types import Contents, Options
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Parameter

_FIELD = re.compile(r'"([^"]*)"|(\S+)')
_LINKS = ("*matrix", "*arcs", "*edges", "*arcslist", "*edgeslist")
_BLOCK = 1 << 16  # characters; a block with any odd line is read line by line, so it is kept small
# Lines that are all 'FROM TO', or all 'FROM TO WEIGHT' with a weight that cannot overflow.
_ENDS, _WEIGHT = r"[ \t]*+\d{1,9}+[ \t]++\d{1,9}+", r"[ \t]++-?\d{1,99}+(?:\.\d*+)?+"
_PLAIN_LINKS = re.compile(rf"(?:{_ENDS}[ \t]*+\n)++|(?:{_ENDS}{_WEIGHT}[ \t]*+\n)++", re.ASCII)


def read_pajek(
    path: PathLike, encoding: str | None = None, layer: str | None = None
) -> pd.DataFrame:
    r"""Read a `.net` file as a square frame labelled by vertex names; arcs run from row to column.

    Signs, direction and the diagonal are kept. An edge counts in both directions, a loop once, and
    repeated links add up. The sections `*Matrix`, `*Arcs`, `*Edges`, `*Arcslist` and `*Edgeslist`
    may be mixed. Of several relations, `layer` picks one by its name or number. A sparse network
    of over 5,000 vertices gives a sparse frame. `read_table` gives the same file as a Graph.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("pair.net").write_text('*Vertices 2\n1 "Ana"\n2 "Bor"\n*Arcs\n1 2 -0.5\n')
    >>> read_pajek("pair.net")
         Ana  Bor
    Ana  0.0 -0.5
    Bor  0.0  0.0
    """
    with reading(path) as file:
        return square_frame(*_read(file, Options(encoding=encoding, layer=layer)))


def pajek_contents(path: Path, options: Options) -> Contents:
    """Read the network as a graph, or as a frame if it has negative weights."""
    return matrix_network("Pajek network", *_read(path, options))


def _read(path: Path, options: Options) -> tuple[Any, pd.Index]:
    network = _Network()
    with open_text(path, options.encoding, "strict" if options.encoding else "replace") as stream:
        n_lines = 0
        while block := stream.read(_BLOCK) + stream.readline(MAX_LINE):
            if not network.read_plain_links(block):
                _read_lines(network, block, n_lines + 1)
            n_lines += block.count("\n")
    network.end_section()
    if not network.size:
        raise ParameterError("there is no line '*Vertices N', with which a Pajek network starts.")
    check_decoded(network.names.values(), options.encoding)
    tails, heads, weights = np.frombuffer(network.links_of(options.layer)).reshape(-1, 3).T
    ends = tails.astype(np.int32), heads.astype(np.int32)
    links = sparse.csr_array((weights, ends), (network.size, network.size))
    links.eliminate_zeros()
    if not np.isfinite(links.data).all():
        raise ParameterError("the weights of a repeated link add up to infinity.")
    return links, distinct(network.names.get(v, v + 1) for v in range(network.size))


def _read_lines(network: "_Network", block: str, first_number: int) -> None:
    for number, line in enumerate(map(str.strip, block.split("\n")), first_number):
        try:
            if line and not line.startswith("%"):
                network.read_line(_fields(line))
        except ParameterError as error:
            raise at_line(number, line, error) from None


def _fields(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    return [quoted or bare for quoted, bare in _FIELD.findall(line)]


class _Network:
    """The network read so far. Each relation has its arcs, as tail, head and weight in turn."""

    def __init__(self) -> None:
        self.size = self.n_entries = self.n_matrices = 0
        self.section = self.relation = ""
        self.is_two_mode = self.has_links = False
        self.names: dict[int, str] = {}
        self.titles: dict[str, str] = {}
        self.arcs: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def read_line(self, fields: list[str]) -> None:
        if fields[0][:1] == "*" and (self.size or fields[0][1:].isalpha()):
            self.end_section()
            self._start_section(fields[0].lower(), fields[1:])
        elif self.section in ("*arcs", "*edges"):
            relation = fields.pop(0)[:-1] if fields[0][-1:] == ":" else self.relation
            if len(fields) < 2:
                raise ParameterError("a link must be 'FROM TO' or 'FROM TO WEIGHT'.")
            # Drawing attributes, such as 'c Blue', come in pairs after the optional weight.
            is_weighted = len(fields) % 2 or (len(fields) > 2 and not fields[2][:1].isalpha())
            weight = finite_number(fields[2], "weight") if is_weighted else 1
            self._link(relation, fields[0], fields[1], weight)
        elif self.section == "*vertices":
            name = re.sub(r"&#?\w{1,8};", lambda code: html.unescape(code[0]), fields[:2][-1])
            self.names[node_index(fields[0], self.size)] = name or fields[0]
        elif self.section == "*matrix":
            self._read_entries(fields)
        elif self.section.endswith("list"):
            node_index(fields[0], self.size)  # checked even if it has no targets
            for target in fields[1:]:
                self._link(self.relation, fields[0], target, 1)

    def read_plain_links(self, block: str) -> bool:
        """Take a block at once if it holds nothing but valid links. Tell whether it did."""
        if self.section not in ("*arcs", "*edges") or not _PLAIN_LINKS.fullmatch(block):
            return False
        given = np.loadtxt(io.StringIO(block), ndmin=2)
        if given[:, :2].min() < 1 or given[:, :2].max() > self.size:
            return False
        weights = given[:, 2] if given.shape[1] == 3 else np.ones(len(given))
        arcs = np.column_stack([given[:, :2] - 1, weights])
        if self.section == "*edges":
            is_kept = np.column_stack([np.ones(len(arcs), bool), arcs[:, 0] != arcs[:, 1]])
            arcs = np.stack([arcs, arcs[:, [1, 0, 2]]], axis=1)[is_kept]
        self.arcs[self.relation].frombytes(arcs.tobytes())
        return True

    def end_section(self) -> None:
        if self.section == "*matrix" and self.n_entries < self.size**2:
            raise ParameterError(f"*Matrix has {self.n_entries:,} of {self.size**2:,} entries.")

    def links_of(self, layer: str | None) -> "array[float]":
        """Return the arcs of the only relation, or of the one asked for."""
        if not self.has_links:
            raise ParameterError("there is no *Arcs, *Edges or *Matrix. It may be cut short.")
        used = list(self.arcs) or [""]
        titles = [self.titles.get(relation) or relation or "0" for relation in used]
        chosen = [r for r, title in zip(used, titles, strict=True) if layer in (None, r, title)]
        if len(chosen) != 1:
            problem = f"its relations are {titles[:20]}, which do not add up."
            raise ParameterError(problem, " Choose one with ", Parameter("layer"), ".")
        return self.arcs[chosen[0]]

    def _start_section(self, section: str, fields: list[str]) -> None:
        if section in ("*network", "*vertices") and self.size:
            raise ParameterError("the file holds more than one network. Save one of them as .net.")
        if section == "*vertices":
            if not fields or not re.fullmatch(r"0*[1-9]\d{0,17}", fields[0]):
                raise ParameterError("the number of vertices must follow '*Vertices'.")
            self.size, self.is_two_mode = int(fields[0][-18:]), "".join(fields[1:2]).isdecimal()
            require_memory(500 * self.size, f"A network of {self.size:,} vertices")
        elif section in _LINKS:
            if not self.size:
                raise ParameterError("'*Vertices N' must come first.")
            if section == "*matrix" and self.is_two_mode:
                raise ParameterError("a two-mode matrix is not square. Save it as a table instead.")
            self.relation, self.has_links = "", True
            if match := re.match(r": ?(\d+) ?(.*)", " ".join(fields)):
                self.relation = match[1]
                self.titles[match[1]] = match[2] or self.titles.get(match[1], "")
            elif section == "*matrix":  # a further one is another relation
                self.relation, self.n_matrices = str(self.n_matrices or ""), self.n_matrices + 1
        elif section in ("*partition", "*vector", "*cluster", "*permutation", "*hierarchy"):
            raise ParameterError("this project has more than a network. Save that alone, as .net.")
        elif section not in ("*network", "*description"):
            raise ParameterError("this kind of section is not supported.")
        self.section, self.n_entries = section, 0

    def _read_entries(self, fields: list[str]) -> None:
        start, self.n_entries = self.n_entries, self.n_entries + len(fields)
        if self.n_entries > self.size**2:
            raise ParameterError(f"*Matrix has more than {self.size**2:,} entries.")
        for entry, field in enumerate(fields, start):
            if weight := finite_number(field, "weight"):
                self.arcs[self.relation].extend((*divmod(entry, self.size), weight))

    def _link(self, relation: str, source: str, target: str, weight: float) -> None:
        tail, head = node_index(source, self.size), node_index(target, self.size)
        self.arcs[relation].fromlist([tail, head, weight])
        if self.section.startswith("*edges") and head != tail:  # an edge is an arc each way
            self.arcs[relation].fromlist([head, tail, weight])
