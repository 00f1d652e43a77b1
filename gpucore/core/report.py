"""A fit's results as tables."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from gpucore.backends.interface import Groups
from gpucore.core.clusters import list_members
from gpucore.core.details import Details
from gpucore.core.source import REASONS


def cluster_table(
    groups: Groups, details: Details, names: pd.Index, samples: pd.Index | None
) -> pd.DataFrame:
    """Return a row for each cluster."""
    members, offsets = list_members(groups)
    chosen = details.representatives
    columns: dict[str, Any] = {
        "size": np.diff(offsets),
        "representative": names[chosen].to_numpy() if (chosen >= 0).all() else None,
        "coherence": groups.coherence,
        "min_similarity": details.lowest,
    }
    if samples is not None:
        has_clusters = details.top_sample is not None
        columns["top_sample"] = samples[details.top_sample if has_clusters else []].to_numpy()
        columns["top_sample_share"] = details.top_share if has_clusters else np.empty(0)
    named = names[members].tolist()
    lists = [named[start:stop] for start, stop in pairwise(offsets)]
    columns["members"] = pd.Series(lists, dtype=object).to_numpy()
    return pd.DataFrame(columns, index=pd.RangeIndex(len(chosen), name="cluster"))


def variable_table(groups: Groups, details: Details, names: pd.Index) -> pd.DataFrame:
    """Return a row for each variable."""
    labels, chosen = groups.labels, details.representatives
    is_representative = np.zeros(len(labels), np.bool_)
    is_representative[chosen[chosen >= 0]] = True
    to_anchor = np.full(len(labels), np.nan) if details.to_anchor is None else details.to_anchor
    columns = {
        "variable": names.to_numpy(),
        "cluster": labels,
        "is_representative": is_representative,
        "sign": np.where(labels < 0, 0, np.where(to_anchor < 0, -1, 1)).astype(np.int8),
        "similarity": np.abs(to_anchor) if is_representative.any() else np.nan,
        "reason": pd.Categorical.from_codes(details.reasons, REASONS),
    }
    return pd.DataFrame(columns)
