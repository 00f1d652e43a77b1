"""What goes into a reader, and what comes out."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gpucore.inputs.parameters import check_choice, check_flag
from gpucore.types import Graph


@dataclass(frozen=True)
class Contents:
    """What a file holds. It unpacks as `data, description, set_aside`."""

    data: pd.DataFrame | Graph
    description: str
    set_aside: tuple[str, ...] = ()
    annotations: pd.DataFrame | None = None
    symbols: pd.Series | None = None

    def __getitem__(self, index: int) -> Any:
        return (self.data, self.description, self.set_aside)[index]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `read_table`, which documents them."""

    variables: str | None = None
    header: bool | None = None
    row_names: bool | str | None = None
    ignore: Collection[str] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    layer: str | None = None
    max_length: float = 4000

    def __post_init__(self) -> None:
        check_choice("variables", self.variables, ("rows", "columns", None))
        check_choice("decimal", self.decimal, (".", ",", None))
        if self.header is not None:
            check_flag("header", self.header)
        if not isinstance(self.row_names, bool | str | None):
            raise ValueError(f"row_names must be True, False or a heading, got {self.row_names!r}.")
        if self.separator is not None and len(self.separator) != 1:
            raise ValueError(f"separator must be one character, got {self.separator!r}.")
        if isinstance(self.ignore, str):
            object.__setattr__(self, "ignore", (self.ignore,))
