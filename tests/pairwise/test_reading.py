import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from gpucore import Graph
from gpucore.pairwise.reading import as_samples, as_similarity, as_weights

DIRECTED = np.array([[5.0, 2, -1], [0, 0, 3], [4, -2, 1]])
POINTS = np.random.default_rng(0).normal(size=(300, 4))


@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, np.float32, np.int8, np.ndarray.tolist, sparse.csr_array, pd.DataFrame],
)
def test_signs_direction_and_diagonal_are_kept(convert):
    values = as_weights(convert(DIRECTED), "Method", 1).values
    np.testing.assert_array_equal(values, DIRECTED, strict=True)
    assert values.flags.c_contiguous


def test_device_arrays_come_to_the_host(cupy):
    for gate in (as_samples, as_weights):
        values = gate(cupy.asarray(DIRECTED), "Method", 1).values
        assert isinstance(values, np.ndarray)
        np.testing.assert_array_equal(values, DIRECTED)


def test_a_ready_matrix_is_not_copied():
    similarity = -cdist(POINTS, POINTS)
    assert as_similarity(similarity, "Method", 1, 1).values is similarity


@pytest.mark.parametrize("form", ["coo", "csr"])
def test_of_repeated_entries_the_strongest_counts_and_the_input_is_untouched(form):
    data, columns = np.array([0.4, 0.4, 1, -3, 0]), [1, 1, 0, 0, 1]
    given = sparse.csr_array((data.copy(), columns, [0, 2, 5]), (2, 2)).asformat(form)
    assert as_weights(given, "Method", 1).values.tolist() == [[0, 0.4], [-3, 0]]
    np.testing.assert_array_equal(given.data, data)


def test_the_values_decide_whether_a_network_stays_sparse():
    ring = sparse.eye_array(501, k=1) + sparse.eye_array(501, k=-1)
    for W, stays in ((ring, True), (ring.tocsr()[1:, 1:], False), (np.ones((501, 501)), False)):
        for form in (sparse.coo_array(W), sparse.coo_array(W).toarray()):
            assert sparse.issparse(as_weights(form, "Method", 1, True).values) == stays


def test_a_network_without_loops_gets_its_largest_weight_as_the_diagonal():
    path = np.array([[0, 2, 0], [2, 0, 1], [0, 1, 0]])
    frame = pd.DataFrame(np.where(path, path, np.nan)).astype(pd.SparseDtype(float))
    for form in (sparse.csc_matrix(path), Graph.from_edges([0, 1], [1, 2], [2, 1]), frame):
        values = as_similarity(form, "Method", 1, 1).values
        np.testing.assert_array_equal(values, path + 2 * np.eye(3))
    with pytest.raises(ValueError, match="pass -D"):
        as_similarity(sparse.csr_array(cdist(POINTS, POINTS)), "Method", 1, 1)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (POINTS, r"must be square, got shape \(300, 4\)"),
        ([1.0, 2.0, 3.0], "Expected a 2-D matrix"),
        (np.empty((0, 0)), "Found 0 sample"),
        ([[1, np.nan], [0, 1]], "Column 1 holds NaN in row 0"),
    ],
)
def test_malformed_matrices(X, message):
    with pytest.raises(ValueError, match=message):
        as_weights(X, "Method", 1)


@pytest.mark.parametrize(
    ("gate", "X", "size"),
    [
        (as_samples, np.broadcast_to(np.nan, (10**6, 1)), "16,000.0"),
        (as_samples, [[np.nan]] * 10**6, "16,000.0"),
        (as_weights, sparse.coo_array((10**6, 10**6)), "25,000.0"),
    ],
    ids=["array", "list", "sparse"],
)
def test_what_cannot_fit_is_refused_before_it_is_read(gate, X, size):
    with pytest.raises(MemoryError, match=f"Method on 1,000,000 items needs {size} GB"):
        gate(X, "Method", 2)


@pytest.mark.parametrize("factor", [1e-12, 1, 1e12])
def test_distances_are_not_similarities(factor):
    with pytest.raises(ValueError, match=r"higher is closer.*pass -D"):
        as_similarity(cdist(POINTS, POINTS) * factor, "Method", 1, 1)


def test_a_covariance_matrix_is_a_similarity():
    covariance = np.cov(POINTS)
    np.testing.assert_allclose(as_similarity(covariance, "Method", 1, 1).values, covariance)


def test_noise_is_averaged_and_direction_is_refused():
    similarity = np.corrcoef(POINTS)
    similarity[5, 290] += 1e-9
    before = similarity.copy()
    values = as_similarity(similarity, "Method", 1, 1).values
    np.testing.assert_array_equal(values, (before + before.T) / 2)
    np.testing.assert_array_equal(similarity, before)
    similarity[5, 290] -= 0.01
    with pytest.raises(ValueError, match="not symmetric: between 5 and 290"):
        as_similarity(similarity, "Method", 1, 1)


def test_a_matrix_read_as_samples_is_refused():
    with pytest.raises(ValueError, match=r"square and symmetric.*pass -D"):
        as_samples(cdist(POINTS, POINTS), "Method", 1)
    with warnings.catch_warnings(action="error"):
        as_samples(DIRECTED, "Method", 1)
