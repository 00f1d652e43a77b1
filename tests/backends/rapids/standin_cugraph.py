"""A stand-in for `cugraph.Graph`, as a container of edges."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from tests.backends.rapids import standin_cudf
from tests.backends.rapids.standin_pylibcugraph import symmetrized


class Graph:
    __module__ = "cugraph"

    def __init__(self, *, directed=False):
        self._directed, self._filled = directed, SimpleNamespace()

    def __getattr__(self, name):
        return getattr(self._filled, name)

    def from_cudf_edgelist(
        self, input_df, source="source", destination="destination", *, weight=None, vertices=None
    ):
        self._filled = _Filled(input_df, source, destination, weight, vertices, self._directed)

    def is_multi_gpu(self):
        return False

    def is_weighted(self):
        return self._filled.weighted


class _Filled:
    """What a graph offers only once it has edges."""

    def __init__(self, input_df, source, destination, weight, vertices, directed):
        if not isinstance(input_df, standin_cudf.DataFrame):
            raise TypeError("input should be a cudf.DataFrame or a dask_cudf dataFrame")
        edges, self.weighted = input_df.to_pandas(), weight is not None
        if isinstance(source, list):
            self._edges = edges[source + destination].rename(columns="{}_src".format)
            return
        weights = edges[weight] if self.weighted else np.ones(len(edges))
        arcs = edges[source], edges[destination], weights
        arcs = dict(
            zip(("src", "dst", "weight"), arcs if directed else symmetrized(*arcs), strict=True)
        )
        self._edges = pd.DataFrame(arcs).groupby(["src", "dst"], as_index=False).min()
        if not self.weighted:
            del self._edges["weight"]
        nodes = pd.concat([edges[source], edges[destination]]) if vertices is None else vertices
        self._nodes = pd.Series(np.unique(nodes))

    def decompress_to_edgelist(self):
        return standin_cudf.DataFrame(self._edges.sample(frac=1, random_state=0))

    def nodes(self):
        return standin_cudf.Series(self._nodes)
