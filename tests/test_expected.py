"""The reference results on real data."""

import hashlib
import json

import numpy as np
import pytest
from scipy import sparse

from gpucore import CoreClustering, Graph
from gpucore.datasets import fetch_road, fetch_yeast


def partition(labels):
    return {frozenset(np.flatnonzero(labels == k)) for k in set(labels) - {-1}}


@pytest.fixture(scope="module")
def new_york(data_dir):
    return fetch_road("NY")


@pytest.mark.parametrize("case", range(24))
def test_partitions_of_the_authors_program(backend, expected_dir, case):
    with np.load(expected_dir / "authors_algorithm2.npz") as cases:
        W, size, labels = (cases[f"{name}_{case}"] for name in ("weights", "tau", "labels"))
    options = {"method": "standard", "similarity": "precomputed", "backend": backend}
    model = CoreClustering(min_cluster_size=int(size), min_coherence=0, **options)
    for form in (W, sparse.csr_array(W)):
        assert partition(model.fit(form).labels_) == partition(labels)


@pytest.mark.parametrize("method", ["standard", "hybrid", "greedy"])
def test_yeast(backend, expected_dir, method):
    expected = json.loads((expected_dir / "yeast_1663.json").read_text())[method]
    model = CoreClustering(min_cluster_size=30, min_coherence=0.75, method=method, backend=backend)
    found = model.fit(fetch_yeast(subset=True)).summary()
    assert found["members"].tolist() == [cluster["members"].split() for cluster in expected]
    assert found["representative"].tolist() == [cluster["representative"] for cluster in expected]
    coherence = [cluster["coherence"] for cluster in expected]
    np.testing.assert_allclose(found["coherence"], coherence, rtol=0, atol=1e-11)


@pytest.mark.parametrize("run", range(5))
@pytest.mark.parametrize("backend", ["cpu", "cuda"], indirect=True)
def test_new_york(backend, scale, expected_dir, new_york, run):
    expected = json.loads((expected_dir / "road_NY.json").read_text())[run]
    options = {name: expected[name] for name in ("method", "min_cluster_size", "min_coherence")}
    centres = backend == "cpu" or scale > 1 or run == 1  # simulated searches are slow
    model = CoreClustering(backend=backend, representative="center" if centres else None, **options)
    model.fit(new_york)
    digest = hashlib.sha256(model.labels_.astype("<i4").tobytes()).hexdigest()
    assert digest == expected["labels_sha256"]
    assert model.summary()["size"].tolist() == expected["sizes"]
    if centres:
        assert model.representatives_.tolist() == expected["representatives"]
    np.testing.assert_allclose(model.coherence_, expected["coherence"], rtol=0, atol=1e-11)


@pytest.mark.parametrize("method", ["standard", "hybrid", "greedy"])
def test_a_piece_of_new_york_is_the_same_on_every_back_end(backend, new_york, method):
    piece = Graph.from_edges(*new_york.edges.take(new_york.v < 6000), 6000)
    options = {"min_cluster_size": 250, "min_coherence": 0.4, "method": method}
    found = CoreClustering(backend=backend, **options).fit(piece)
    reference = CoreClustering(backend="cpu", n_jobs=1, **options).fit(piece)
    assert found.n_clusters_ > 2
    assert found.summary().equals(reference.summary())
