"""Read Pajek networks as square matrices."""

import math
import re

import numpy as np
import pandas as pd

from gpucore.io.files import PathLike, open_text, reading
from gpucore.io.tables import distinct
from gpucore.runtime.memory import require_memory

_FIELD = re.compile(r'"([^"]*)"|(\S+)')


def read_pajek(path: PathLike, encoding: str = "utf-8-sig") -> pd.DataFrame:
    """Read a `.net` file as a square frame labelled by vertex names; arcs run from row to column.

    Signs, direction and the diagonal are kept. An edge counts in both directions, a loop once, and
    repeated links add up. The sections `*Matrix`, `*Arcs`, `*Edges`, `*Arcslist` and `*Edgeslist`
    may be mixed. A matrix that cannot fit in memory is refused before it is allocated.
    """
    network = _Network()
    with reading(path) as file, open_text(file, encoding) as stream:
        for number, line in enumerate(map(str.strip, stream), 1):
            try:
                if line and not line.startswith("%"):
                    network.read_line([quoted or bare for quoted, bare in _FIELD.findall(line)])
            except ValueError as error:
                raise ValueError(f"line {number}, {line[:60]!r}: {error}") from None
        network.end_section()
        if not network.has_links:
            raise ValueError("there is no *Arcs, *Edges or *Matrix section. It may be cut short.")
    names = distinct(network.names)
    return pd.DataFrame(network.weights, names, names, copy=False)


class _Network:
    """The network read so far."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.weights = np.zeros((0, 0))
        self.section = ""
        self.n_entries = 0
        self.has_links = False

    def read_line(self, fields: list[str]) -> None:
        if fields[0].startswith("*"):
            self.end_section()
            self._start_section(fields[0].lower(), fields[1:])
        elif self.section == "*vertices":
            vertex = self._vertex(fields[0])
            self.names[vertex] = fields[:2][-1] or fields[0]
        elif self.section == "*matrix":
            self._read_entries(fields)
        elif self.section in ("*arcslist", "*edgeslist"):
            self._link(fields[0], fields[1:], 1.0)
        elif self.section in ("*arcs", "*edges"):
            if len(fields) < 2:
                raise ValueError("a link must be 'FROM TO' or 'FROM TO WEIGHT'.")
            # Drawing attributes, such as 'c Blue', come in pairs after the optional weight.
            is_unweighted = len(fields) == 2 or (fields[2].isalpha() and len(fields) % 2 == 0)
            self._link(fields[0], fields[1:2], 1.0 if is_unweighted else _weight(fields[2]))
        else:
            raise ValueError("a Pajek network starts with '*Vertices N'.")

    def end_section(self) -> None:
        if self.section == "*matrix" and self.n_entries < self.weights.size:
            raise ValueError(f"*Matrix has {self.n_entries:,} of {self.weights.size:,} entries.")

    def _start_section(self, section: str, fields: list[str]) -> None:
        if section in ("*network", "*vertices") and self.names:
            raise ValueError("the file holds more than one network.")
        if section == "*vertices":
            if not fields or not fields[0].isdecimal() or int(fields[0]) == 0:
                raise ValueError("the number of vertices must follow '*Vertices'.")
            size = int(fields[0])
            require_memory(8 * size**2, f"The matrix of a network of {size:,} vertices")
            self.names = [str(vertex) for vertex in range(1, size + 1)]
            self.weights = np.zeros((size, size))
        elif section in ("*matrix", "*arcs", "*edges", "*arcslist", "*edgeslist"):
            if not self.names:
                raise ValueError("'*Vertices N' must come first.")
            self.has_links = True
        elif section != "*network":
            raise ValueError("this kind of section is not supported.")
        self.section, self.n_entries = section, 0

    def _read_entries(self, fields: list[str]) -> None:
        start, self.n_entries = self.n_entries, self.n_entries + len(fields)
        if self.n_entries > self.weights.size:
            raise ValueError(f"*Matrix has more than {self.weights.size:,} entries.")
        self.weights.reshape(-1)[start : self.n_entries] += [_weight(field) for field in fields]

    def _link(self, source: str, targets: list[str], weight: float) -> None:
        tail = self._vertex(source)
        for head in map(self._vertex, targets):
            self.weights[tail, head] += weight
            if self.section.startswith("*edges") and head != tail:
                self.weights[head, tail] += weight

    def _vertex(self, field: str) -> int:
        if not field.isdecimal() or not 1 <= int(field) <= len(self.names):
            raise ValueError(f"vertex numbers run from 1 to {len(self.names):,}, got {field}.")
        return int(field) - 1


def _weight(field: str) -> float:
    try:
        weight = float(field)
    except ValueError:
        weight = math.nan
    if not math.isfinite(weight):
        raise ValueError(f"a weight must be a finite number, got {field}.")
    return weight
