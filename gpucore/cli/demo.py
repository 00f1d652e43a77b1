"""Cluster the paper's simulation, and set the result beside the truth."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gpucore.core.estimator import CoreClustering
from gpucore.datasets import make_simulation
from gpucore.export.results import headline
from gpucore.metrics import r_score
from gpucore.runtime.jit import compilation_notice

_SIZES, _N_SAMPLES, _MIN_CLUSTER_SIZE = (20, 20), 100, 15  # the paper's first simulation


def demo() -> Iterator[str]:
    """Yield the lines to print."""
    compilation_notice.is_always_shown = True
    X, truth, hubs = make_simulation(_SIZES, _N_SAMPLES)
    yield (
        f"The paper's simulation: {len(X)} samples of {len(truth)} variables, "
        f"in {len(hubs)} groups that each surround a hub."
    )
    model = CoreClustering(min_cluster_size=_MIN_CLUSTER_SIZE).fit(X)
    yield headline(model)
    found = model.summary()
    groups = [np.bincount(truth[members]).argmax() for members in found["members"]]
    table = pd.DataFrame(
        {
            "cluster": found.index,
            "size": found["size"],
            "coherence": found["coherence"].round(3),
            "representative": found["representative"],
            "planted hub": hubs[groups],
            "planted size": np.bincount(truth)[groups],
        }
    )
    yield from ("", *table.to_string(index=False).splitlines(), "")
    yield (
        f"{np.isin(hubs, model.representatives_).sum()} of {len(hubs)} hubs are representatives. "
        f"The R score is {r_score(truth, model.labels_):.2f}, where 1 is perfect."
    )
