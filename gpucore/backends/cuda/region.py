"""What a screen is, and what it is handed: one region of a sweep at a time."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from gpucore.values.graphs import Edges

_FILTER_ROWS = 16  # as in sweep.cuh


class ResidentSweep(NamedTuple):
    """As `Sweep` in sweep.cuh."""

    nodes: Any
    maxima: Any
    bars: Edges
    row_step: int
    is_triangle: bool


class Pack(NamedTuple):
    """What `Screen.pack` made of some nodes, and the place in it of the first that is wanted."""

    content: Any
    first: int


class Region(NamedTuple):
    """As in sweep.cuh, with the packs that hold its rows and its columns."""

    rows: Any
    height: int
    start: int
    width: int
    packs: tuple[Pack, Pack]

    @property
    def filter_threads(self) -> int:
        return -(-self.height // _FILTER_ROWS) * self.width


class Survivors(NamedTuple):
    """As in sweep.cuh."""

    pairs: Edges
    bar: Any
    counter: Any


class Screen(ABC):
    """Lists every pair of a region that may beat its bar, and few others."""

    node_bytes: int  # in a pack

    @abstractmethod
    def side(self, n_bytes: int) -> int:
        """Return the side of the largest square region whose products fit, and end soon enough."""

    @abstractmethod
    def pack(self, nodes: Any, is_rows: bool) -> Any:
        """Lay resident nodes out as `run` reads a region's rows, or else its columns."""

    @abstractmethod
    def run(self, sweep: ResidentSweep, region: Region, survivors: Survivors) -> None:
        """Queue the work of one region."""
