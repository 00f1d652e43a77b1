"""Read Pajek networks."""

import html
import math
import re
from array import array
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from gpucore.exceptions import ParameterError
from gpucore.io.files import MAX_LINE, PathLike, check_decoded, open_text, reading
from gpucore.io.names import distinct
from gpucore.io.networks import matrix_network, square_frame
from gpucore.io.types import Contents, Options
from gpucore.runtime.memory import require_memory
from gpucore.runtime.messages import Parameter

_FIELD = re.compile(r'"([^"]*)"|(\S+)')
_PLAIN_LINK = re.compile(r"([0-9]{1,9})\s+([0-9]{1,9})(?:\s+(-?[0-9]{1,15}\.?[0-9]*))?")
_LINKS = ("*matrix", "*arcs", "*edges", "*arcslist", "*edgeslist")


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
        lines = map(str.strip, iter(partial(stream.readline, MAX_LINE), ""))
        for number, line in enumerate(lines, 1):
            try:
                if not network.read_plain_link(line) and line and not line.startswith("%"):
                    network.read_line([quoted or bare for quoted, bare in _FIELD.findall(line)])
            except ValueError as error:
                raise ValueError(f"line {number}, {line[:60]!r}: {error}") from None
    network.end_section()
    if not network.size:
        raise ValueError("there is no line '*Vertices N', with which a Pajek network starts.")
    check_decoded(network.names.values(), options.encoding)
    tails, heads, weights = network.links_of(options.layer)
    links = sparse.csr_array((weights, (tails, heads)), (network.size, network.size))
    links.eliminate_zeros()
    if not math.isfinite(abs(links).max()):
        raise ValueError("the weights of a repeated link add up to infinity.")
    return links, distinct(network.names.get(v, v + 1) for v in range(network.size))


class _Network:
    """The network read so far."""

    def __init__(self) -> None:
        self.size = self.n_entries = self.n_matrices = 0
        self.section = self.relation = ""
        self.is_two_mode = self.has_links = False
        self.names: dict[int, str] = {}
        self.titles: dict[str, str] = {}
        self.links: dict[str, Any] = defaultdict(lambda: (array("i"), array("i"), array("d")))

    def read_plain_link(self, line: str) -> bool:
        """Take the commonest kind of line quickly, and tell whether this was one."""
        if self.section not in ("*arcs", "*edges") or not (match := _PLAIN_LINK.fullmatch(line)):
            return False
        tail, head, weight = int(match[1]) - 1, int(match[2]) - 1, float(match[3] or 1)
        if is_inside := 0 <= tail < self.size and 0 <= head < self.size:
            self._join(self.relation, tail, head, weight)
        return is_inside

    def read_line(self, fields: list[str]) -> None:
        if fields[0].startswith("*") and (self.size or fields[0][1:].isalpha()):
            self.end_section()
            self._start_section(fields[0].lower(), fields[1:])
        elif self.section == "*vertices":
            name = re.sub(r"&#?\w{1,8};", lambda code: html.unescape(code[0]), fields[:2][-1])
            self.names[self._vertex(fields[0])] = name or fields[0]
        elif self.section == "*matrix":
            self._read_entries(fields)
        elif self.section.endswith("list"):
            self._link(self.relation, fields[0], fields[1:], 1.0)
        elif self.section in _LINKS:
            relation = fields.pop(0)[:-1] if fields[0].endswith(":") else self.relation
            if len(fields) < 2:
                raise ValueError("a link must be 'FROM TO' or 'FROM TO WEIGHT'.")
            # Drawing attributes, such as 'c Blue', come in pairs after the optional weight.
            is_unweighted = len(fields) == 2 or (fields[2][:1].isalpha() and len(fields) % 2 == 0)
            self._link(relation, fields[0], fields[1:2], 1 if is_unweighted else _weight(fields[2]))

    def end_section(self) -> None:
        if self.section == "*matrix" and self.n_entries < self.size**2:
            raise ValueError(f"*Matrix has {self.n_entries:,} of {self.size**2:,} entries.")

    def links_of(self, layer: str | None) -> Any:
        """Return the tails, heads and weights of the only relation, or of the one asked for."""
        if not self.has_links:
            raise ValueError("there is no *Arcs, *Edges or *Matrix section. It may be cut short.")
        used = list(self.links) or [""]
        titles = [self.titles.get(relation) or relation or "0" for relation in used]
        chosen = [r for r, title in zip(used, titles, strict=True) if layer in (None, r, title)]
        if len(chosen) != 1:
            raise ParameterError(
                f"its relations are {titles[:20]}, which do not add up. Choose one with ",
                Parameter("layer"),
                ".",
            )
        return self.links[chosen[0]]

    def _start_section(self, section: str, fields: list[str]) -> None:
        if section in ("*network", "*vertices") and self.size:
            raise ValueError("the file holds more than one network. Save one of them as .net.")
        if section == "*vertices":
            if not fields or not re.fullmatch(r"0*[1-9]\d{0,17}", fields[0]):
                raise ValueError("the number of vertices must follow '*Vertices'.")
            self.size, self.is_two_mode = int(fields[0]), "".join(fields[1:2]).isdecimal()
            require_memory(500 * self.size, f"A network of {self.size:,} vertices")
        elif section in _LINKS:
            if not self.size:
                raise ValueError("'*Vertices N' must come first.")
            if section == "*matrix" and self.is_two_mode:
                raise ValueError("a two-mode matrix is not square. Save it as a table instead.")
            self.relation = ""
            if match := re.match(r": ?(\d+) ?(.*)", " ".join(fields)):
                self.relation = match[1]
                self.titles[match[1]] = match[2] or self.titles.get(match[1], "")
            elif section == "*matrix":  # a further one is another relation
                self.relation, self.n_matrices = str(self.n_matrices or ""), self.n_matrices + 1
            self.has_links = True
        elif section in ("*partition", "*vector", "*cluster", "*permutation", "*hierarchy"):
            raise ValueError(
                "this is a project with more than a network. Save that alone, as .net."
            )
        elif section not in ("*network", "*description"):
            raise ValueError("this kind of section is not supported.")
        self.section, self.n_entries = section, 0

    def _read_entries(self, fields: list[str]) -> None:
        start, self.n_entries = self.n_entries, self.n_entries + len(fields)
        if self.n_entries > self.size**2:
            raise ValueError(f"*Matrix has more than {self.size**2:,} entries.")
        for entry, weight in enumerate(map(_weight, fields), start):
            if weight:
                self._add(self.relation, *divmod(entry, self.size), weight)

    def _link(self, relation: str, source: str, targets: list[str], weight: float) -> None:
        tail = self._vertex(source)
        for head in map(self._vertex, targets):
            self._join(relation, tail, head, weight)

    def _join(self, relation: str, tail: int, head: int, weight: float) -> None:
        self._add(relation, tail, head, weight)
        if self.section.startswith("*edges") and head != tail:
            self._add(relation, head, tail, weight)

    def _add(self, relation: str, tail: int, head: int, weight: float) -> None:
        tails, heads, weights = self.links[relation]
        tails.append(tail)
        heads.append(head)
        weights.append(weight)

    def _vertex(self, field: str) -> int:
        if not field.isdecimal() or not 1 <= int(field[:20]) <= self.size:
            raise ValueError(f"vertex numbers run from 1 to {self.size:,}, got {field[:20]}.")
        return int(field) - 1


def _weight(field: str) -> float:
    try:
        weight = float(field)
    except ValueError:
        weight = math.nan
    if not math.isfinite(weight):
        raise ValueError(f"a weight must be a finite number, got {field}.")
    return weight
