"""The columns that a CORE-clustering adds to the tables of a `Clustering`."""

from typing import Any

import numpy as np
import pandas as pd

from gpucore.backends.interface import Correlation
from gpucore.core.details import Details
from gpucore.core.significance import Tested
from gpucore.core.source import NO_OVERLAP, NOT_SIGNIFICANT, REASONS, TOO_WEAK, Source
from gpucore.exceptions import OutlierWarning, warn
from gpucore.runtime.dtypes import Floats, Ids
from gpucore.runtime.messages import Message, Parameter, Wording

_REASON = pd.CategoricalDtype(REASONS)


def cluster_columns(
    coherence: Floats, details: Details, samples: pd.Index | None, has_centres: bool
) -> dict[str, Any]:
    """Return the figures of each cluster."""
    columns: dict[str, Any] = {} if has_centres else {"representative": None}
    columns |= {"coherence": coherence, "min_similarity": details.lowest}
    if samples is not None:
        has_clusters = details.top_sample is not None
        columns["top_sample"] = samples[details.top_sample if has_clusters else []].to_numpy()
        columns["top_sample_share"] = details.top_share if has_clusters else np.empty(0)
    return columns


def member_columns(labels: Ids, details: Details, has_centres: bool) -> dict[str, Any]:
    """Return the figures of each variable."""
    sign = (labels >= 0).astype(np.int8)
    similarity: Any = np.nan
    if details.to_anchor is not None:
        sign[details.to_anchor < 0] = -1
        if has_centres:
            similarity = np.abs(details.to_anchor)
    columns: dict[str, Any] = {} if has_centres else {"is_representative": False}
    reason = pd.CategoricalIndex(pd.Categorical.from_codes(details.reasons, dtype=_REASON))
    return columns | {"sign": sign, "similarity": similarity, "reason": reason}


def refine_reasons(reasons: Any, source: Source, tested: Tested | None) -> None:
    """Put in the reasons that the forest does not show."""
    if source.shared is not None and isinstance(source.weights, Correlation):
        reasons[(reasons == TOO_WEAK) & (source.shared < source.weights.min_overlap)] = NO_OVERLAP
    if tested is not None:
        reasons[tested.dropped] = NOT_SIGNIFICANT


def warn_of_outliers(share: Floats | None, similarity: str) -> None:
    """Warn if one sample holds most of the variance of some clusters."""
    if similarity == "pearson" and share is not None and (count := (share > 0.5).sum()):
        warn(
            Message(
                f"In {count} of {len(share)} clusters, one sample holds over half of the "
                "variance (see ",
                Wording("summary()", "clusters.tsv"),
                "). ",
                Parameter("similarity", "spearman"),
                " is not swayed by such a sample.",
            ),
            OutlierWarning,
        )
