"""Small fits that reach every kernel, with ragged sizes.

As a program, they run on the GPU for compute-sanitizer, or else on the simulated device.
"""

import warnings
from contextlib import nullcontext
from unittest import mock

import numpy as np
from scipy import sparse

from gpucore import CoreClustering, CoreModules, Graph, similarity_matrix
from gpucore.backends import get_backend
from gpucore.backends.cuda import device, gram, labels, screen, search
from gpucore.backends.interface import Clusters
from gpucore.core.forest import stream_forest
from gpucore.data.inputs.blocks import as_blocks
from gpucore.data.measures import Pearson
from gpucore.datasets import make_counts
from gpucore.runtime.progress import ignore
from tests import samples
from tests.softgpu import has_real_gpu, simulated_gpu


def work():
    """Run the fits in many small steps, and without a pool, which would hide overruns."""
    import cupy

    with (
        mock.patch.object(device, "_MOST_SCRATCH", 300_000),
        mock.patch.object(labels, "SMALLEST_CHUNK", 50),
        mock.patch.object(search, "STEPS_PER_LAUNCH", 5),
        cupy.cuda.using_allocator(None),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        _fit_all()


def _fit_all():
    def fit(X, **options):
        options = {"min_cluster_size": 4, "min_coherence": 0.5, "n_jobs": 2, **options}
        assert CoreClustering(backend="cuda", **options).fit(X).n_clusters_

    fit(samples.data("copies", 0, 19, 301).astype(np.float32), method="standard")
    for kind in ("modules", "gaps"):  # these stay float32 on the device
        fit(samples.data(kind, 0, 19, 21).astype(np.float32), similarity="cosine")
    fit(samples.data("modules", 0, 30, 21), similarity="bicor", min_coherence="auto")
    fit(samples.data("gaps", 0, 9001, 9), similarity="spearman", min_cluster_size=2)
    with mock.patch.object(screen.LongScreen, "_all_sums", None):
        fit(samples.data("modules", 0, 9001, 9), min_cluster_size=2)
    for kind in ("modules", "outliers"):
        X = samples.data(kind, 0, 37, 131)
        fit(X, method="greedy")
        fit(sparse.csc_array(np.where(np.abs(X) < 1, 0, X)), signed=True)
    fit(similarity_matrix(samples.data("modules", 0), backend="cuda"), similarity="precomputed")
    for method in ("hybrid", "greedy"):
        fit(Graph.from_edges(*samples.grid(23, [0.2, 0.6, 1])), method=method, min_cluster_size=20)
    cuda, path = get_backend("cuda"), Graph.from_edges(range(300), range(1, 301), np.ones(300))
    parent = cuda.xp.arange(301, dtype=np.int32)  # only `rapids` launches this kernel in a fit
    cuda.device.launch("labels.hook_components", 300, cuda.subgraphs.edges(path), 0.0, parent)
    assert np.count_nonzero(parent.get() == np.arange(301)) == 1
    loose = np.random.default_rng(0).normal(size=(9, 141))  # its centre takes all pairs
    fit(loose, min_cluster_size=35, min_coherence=0, method="greedy")
    multiply_codes(cuda)
    fit_counts_with_covariates()


def fit_counts_with_covariates():
    """Sparse counts stay sparse, and the kernels take the covariates out of each weight."""
    counts = make_counts(83, 101, median=2, n_programmes=1)
    for estimator in (CoreClustering, CoreModules):
        model = estimator(min_coherence=0.3, normalize="counts", backend="cuda", n_jobs=2)
        assert model.fit(counts.X, covariates=counts.batch).n_clusters_


def multiply_codes(cuda):
    codes = np.random.default_rng(0).integers(0, 128, (37, 131), np.uint8)
    for source, has_mma in ((codes, True), (cuda.xp.asarray(codes), False)):
        with mock.patch.object(gram, "has_sound_tensor_cores", return_value=has_mma):
            products = cuda.cross_products(as_blocks(source), np.ones(131))
    assert products.times(sparse.eye_array(131, 2))[0, 0] == products.squares[0]
    assert products.within(Clusters.of(np.zeros(37, np.int32)), np.ones((37, 2))).all()
    similarity = products.similarity(products.totals[:, None] / 37**0.5, Pearson())
    assert stream_forest(similarity, np.arange(131, dtype=np.int32), 0, 0, ignore).size == 130


if __name__ == "__main__":
    with nullcontext() if has_real_gpu() else simulated_gpu():
        work()
