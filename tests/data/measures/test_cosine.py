import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity

import gpucore
from gpucore.exceptions import ParameterError
from tests import oracle, samples


def vectors():
    """Columns far from centred, with a constant one, a zero one, and tiny and huge ones."""
    X = samples.data("modules", 0, n=37, p=30) + 1.5
    X[:, 3], X[:, 4] = 2.0, 0.0
    X[:, 5:7] *= 1e-41, 1e36  # in float32 the first is subnormal
    return X.astype(np.float32)


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("gaps", [False, True])
def test_float32_gives_the_bits_of_the_oracle(backend, form, gaps):
    X = vectors()
    X[::5, ::3] *= np.nan if gaps else 1
    given, W = form(X.copy()), oracle.weights(X, similarity="cosine")
    options = {"similarity": "cosine", "backend": backend}
    np.testing.assert_array_equal(gpucore.similarity_matrix(given, **options), W)
    model = gpucore.CoreClustering(min_cluster_size=3, min_coherence=0.7, **options)
    oracle.assert_matches(model.fit(given), W)
    np.testing.assert_array_equal(given.toarray() if sparse.issparse(given) else given, X)


def test_long_columns(backend):
    X = (samples.data("modules", 0, n=8300, p=9) + 0.5).astype(np.float32)
    found = gpucore.maximum_spanning_forest(X, similarity="cosine", backend=backend)
    assert oracle.edge_list(found) == oracle.forest(oracle.weights(X, similarity="cosine"))


def test_agrees_with_scikit_learn():
    X = np.delete(vectors(), [4, 5], axis=1).astype(float)
    expected = cosine_similarity(X.T)
    found = gpucore.similarity_matrix(X, similarity="cosine", absolute=False)
    np.testing.assert_allclose(found, expected, atol=1e-14)
    by_rows = gpucore.CAST(threshold=0.7, similarity="cosine").fit(X.T)
    given = gpucore.CAST(threshold=0.7, similarity="precomputed").fit(expected)
    assert by_rows.n_clusters_ > 1
    assert by_rows.labels_.tolist() == given.labels_.tolist()


def test_analyses_of_a_fit_by_cosine_use_pearson():
    X = pd.DataFrame(vectors()[:, 7:].astype(float))
    model = gpucore.CoreClustering(min_coherence=0.7, similarity="cosine").fit(X)
    expected = X.corrwith(gpucore.eigengenes(model, X)[0])
    np.testing.assert_allclose(gpucore.module_membership(model, X)[0], expected)


def test_what_needs_centred_values_refuses_cosine():
    X, cosine = vectors(), {"similarity": "cosine"}
    with pytest.raises(ParameterError, match="Pass a number"):
        gpucore.CoreClustering(**cosine).fit(X)
    with pytest.raises(ParameterError, match="covariates may centre"):
        gpucore.CoreClustering(min_coherence=0.8, **cosine).fit(X, covariates=X[:, 0])
    for call in (
        lambda: gpucore.CoreModules(**cosine).fit(X),
        lambda: gpucore.Clustering.of([0, 0, 1], **cosine),
        lambda: gpucore.trait_associations(np.arange(30) % 2, X, X[:, :1], **cosine),
    ):
        with pytest.raises(ParameterError, match="rest on correlations"):
            call()
