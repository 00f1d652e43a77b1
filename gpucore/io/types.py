"""What goes into a reader, and what comes out."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gpucore.data.inputs.lengths import check_max_length
from gpucore.data.inputs.parameters import check_choice, check_flag
from gpucore.exceptions import ParameterError
from gpucore.runtime.messages import Parameter
from gpucore.values.graphs import Graph


@dataclass(frozen=True)
class Contents:
    """What a file holds. It unpacks as `data, description, set_aside`.

    Attributes
    ----------
    data : DataFrame or Graph
        What `read_table` returns.
    description : str
        What was read and how, with the first and last samples.
    set_aside : tuple of str
        The rows and columns that are not part of `data`.
    annotations : DataFrame or None
        What the file says about each sample.
    symbols : Series or None
        The gene symbol of each variable, where the variables are named by identifiers.
    links : sparse array or None
        A network's weights from row to column, if it has directions or loops, as a Graph has not.
    is_weighted : bool
        False for a network without weights, whose Graph is weighed by shared neighbours.
    """

    data: pd.DataFrame | Graph
    description: str
    set_aside: tuple[str, ...] = ()
    annotations: pd.DataFrame | None = None
    symbols: pd.Series | None = None
    links: Any = None
    is_weighted: bool = True

    def __getitem__(self, index: int) -> Any:
        return (self.data, self.description, self.set_aside)[index]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `read_table`, which documents them."""

    variables: str | None = None
    header: bool | None = None
    row_names: bool | str | None = None
    samples: Collection[str] = ()
    ignore: Collection[str] = ()
    drop_rows: Collection[str] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    layer: str | None = None
    feature_type: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | bool | None = None
    max_length: float | None = None

    def __post_init__(self) -> None:
        check_choice("variables", self.variables, ("rows", "columns", None))
        check_choice("decimal", self.decimal, (".", ",", None))
        if self.header is not None:
            check_flag("header", self.header)
        if not isinstance(self.row_names, bool | str | None):
            problem = f" must be True, False or a heading, got {self.row_names!r}."
            raise ParameterError(Parameter("row_names"), problem)
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            problem = f" must be one character, but no quote or line end; got {self.separator!r}."
            raise ParameterError(Parameter("separator"), problem)
        if self.max_length is not None:
            check_max_length(self.max_length)
        for name in ("samples", "ignore", "drop_rows"):
            value = getattr(self, name)
            patterns = [value] if isinstance(value, str) else value
            object.__setattr__(self, name, () if value is None else tuple(map(str, patterns)))
