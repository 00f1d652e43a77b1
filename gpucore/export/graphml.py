"""Write a network as GraphML, a block of nodes or edges at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd

from gpucore.plot.names import printable
from gpucore.values.clustering import Clustering

BLOCK = 1 << 16
_HEAD = """\
<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
"""
_TYPES = {"b": "boolean", "i": "int", "f": "double"}


def node_table(clustering: Clustering, nodes: Any = slice(None)) -> pd.DataFrame:
    """Give these variables their `name`, `cluster` and `is_representative`, by position."""
    is_chosen = np.zeros(len(clustering.labels), np.bool_)
    is_chosen[[] if clustering.representatives is None else clustering.representatives] = True
    labels = clustering.named(clustering.labels)
    labels = labels if labels.dtype.kind == "i" else clustering.labels  # names count in order
    columns = {
        "name": clustering.index.to_numpy(),
        "cluster": labels,
        "is_representative": is_chosen,
    }
    return pd.DataFrame(columns, copy=False).iloc[nodes]


def write_graphml(nodes: pd.DataFrame, edges: pd.DataFrame, path: Path) -> None:
    """Write each column as an attribute. The first two of `edges` are ends in the nodes' index.

    Ids are n0, n1 and so on, because GraphML allows few characters in an id.
    """
    tables = {"node": nodes, "edge": edges.iloc[:, 2:]}
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.write(_HEAD)
        for owner, table in tables.items():
            for name, column in table.items():
                kind = "string" if name == "name" else _TYPES.get(column.dtype.kind, "string")
                about = f'for="{owner}" attr.name="{name}" attr.type="{kind}"'
                stream.write(f'<key id="{_key(table, name)}" {about}/>\n')
        node, edge = (
            "".join(f'<data key="{_key(table, name)}">%s</data>' for name in table)
            for table in tables.values()
        )
        stream.write(f'<graph id="{path.stem}" edgedefault="undirected">\n')
        stream.writelines(_lines(f'<node id="n%s">{node}</node>\n', nodes.reset_index()))
        stream.writelines(_lines(f'<edge source="n%s" target="n%s">{edge}</edge>\n', edges))
        stream.write("</graph>\n</graphml>\n")


def _key(table: pd.DataFrame, name: Any) -> str:
    """Keep ids short, since each node repeats them, and apart for nodes and edges."""
    return f"{table.columns[0][0]}{table.columns.get_loc(name)}"


def _lines(pattern: str, frame: pd.DataFrame) -> Iterator[str]:
    for start in range(0, len(frame), BLOCK):
        block = frame.iloc[start : start + BLOCK]
        yield "".join(
            map(pattern.__mod__, zip(*(_cells(c) for _, c in block.items()), strict=True))
        )


def _cells(column: pd.Series) -> list[Any]:
    if column.dtype.kind == "b":
        return np.where(column, "true", "false").tolist()
    if column.dtype.kind in "iuf":
        return column.tolist()
    return [escape(printable(name)) for name in column.tolist()]
