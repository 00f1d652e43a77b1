"""Write a forest as GraphML, a block of nodes or edges at a time."""

from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd

from gpucore.plot.names import printable
from gpucore.result import Clustering
from gpucore.types import SpanningForest

BLOCK = 1 << 16
_HEAD = """\
<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="n" for="node" attr.name="name" attr.type="string"/>
<key id="c" for="node" attr.name="cluster" attr.type="int"/>
<key id="r" for="node" attr.name="is_representative" attr.type="boolean"/>
<key id="w" for="edge" attr.name="weight" attr.type="double"/>
<graph id="tree" edgedefault="undirected">
"""


def write_graphml(forest: SpanningForest, clustering: Clustering, path: Path) -> None:
    """Write every variable as a node, with its `name`, `cluster` and `is_representative`.

    Ids are n0, n1 and so on, because GraphML allows few characters in an id.
    """
    chosen = () if clustering.representatives is None else clustering.representatives
    is_chosen = np.isin(np.arange(forest.n_nodes), chosen)
    labels = clustering.named(clustering.labels)
    labels = labels if labels.dtype.kind == "i" else clustering.labels  # names count in order
    nodes = pd.DataFrame({0: clustering.index.to_numpy(), 1: labels, 2: is_chosen}, copy=False)
    edges = pd.DataFrame({"u": forest.u, "v": forest.v, "weight": forest.weight}, copy=False)
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        stream.write(_HEAD)
        stream.writelines(
            f'<node id="n{node}"><data key="n">{escape(printable(name))}</data>'
            f'<data key="c">{cluster}</data>'
            f'<data key="r">{"true" if is_representative else "false"}</data></node>\n'
            for node, (name, cluster, is_representative) in enumerate(_rows(nodes))
        )
        stream.writelines(
            f'<edge source="n{u}" target="n{v}"><data key="w">{weight!r}</data></edge>\n'
            for u, v, weight in _rows(edges)
        )
        stream.write("</graph>\n</graphml>\n")


def _rows(frame: pd.DataFrame) -> Iterator[tuple]:
    for start in range(0, len(frame), BLOCK):
        block = frame.iloc[start : start + BLOCK]
        yield from zip(*(column.tolist() for _, column in block.items()), strict=True)
