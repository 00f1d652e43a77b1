"""Lend the names of the data's columns to labels that came without any."""

from dataclasses import replace
from typing import Any

import pandas as pd

from gpucore.data.inputs.anndata import is_anndata
from gpucore.data.inputs.tables import foreign_frame
from gpucore.values.clustering import Clustering


def column_names(X: Any) -> pd.Index | None:
    """Return the headings of any frame or AnnData object, or None for an array."""
    if is_anndata(X):
        return X.var_names
    frame = foreign_frame(X)
    names = getattr(X if frame is None else frame, "columns", None)
    return None if names is None else pd.Index(names)


def named_clustering(model: Any, X: Any) -> Clustering:
    """Return the model's clustering, which takes the names of X if it has none."""
    clustering = Clustering.of(model)
    if clustering.names is not None or clustering.axis != "columns":
        return clustering
    names = column_names(X)
    fits = names is not None and len(names) == len(clustering.labels)
    return replace(clustering, names=names) if fits else clustering
