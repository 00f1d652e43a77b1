import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from gpucore.inputs.square import as_items, as_samples, as_similarity, as_square

DIRECTED = np.array([[5.0, 2, -1], [0, 0, 3], [4, -2, 1]])
POINTS = np.random.default_rng(0).normal(size=(300, 4))


@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, np.float32, np.int8, np.ndarray.tolist, sparse.csr_array, pd.DataFrame],
)
def test_signs_direction_and_diagonal_are_kept(convert):
    values = as_square(convert(DIRECTED), "Method", 1).values
    np.testing.assert_array_equal(values, DIRECTED, strict=True)
    assert values.flags.c_contiguous


def test_device_arrays_come_to_the_host(cupy):
    for gate in (as_samples, as_square):
        values = gate(cupy.asarray(DIRECTED), "Method", 1).values
        assert isinstance(values, np.ndarray)
        np.testing.assert_array_equal(values, DIRECTED)


def test_a_ready_matrix_is_not_copied():
    similarity = -cdist(POINTS, POINTS)
    assert as_similarity(similarity, "Method", 1).values is similarity


def test_frames_are_read_by_name():
    frame = pd.DataFrame(DIRECTED, index=list("abc"), columns=list("abc"))
    table = as_square(frame[["c", "a", "b"]], "Method", 1)
    np.testing.assert_array_equal(table.values, DIRECTED)
    assert table.samples.tolist() == list("abc")
    assert as_square(frame.reset_index(drop=True), "Method", 1).samples.tolist() == list("abc")


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (POINTS, r"must be square, got shape \(300, 4\)"),
        ([1.0, 2.0, 3.0], "Expected a 2-D matrix"),
        (np.empty((0, 0)), "Found 0 sample"),
        ([[1, np.nan], [0, 1]], "row 0, column 1 is NaN"),
    ],
)
def test_malformed_matrices(X, message):
    with pytest.raises(ValueError, match=message):
        as_square(X, "Method", 1)


@pytest.mark.parametrize(
    ("gate", "X", "size"),
    [
        (as_samples, np.broadcast_to(np.nan, (10**6, 1)), "16,000.0"),
        (as_samples, [[np.nan]] * 10**6, "16,000.0"),
        (as_square, sparse.coo_array((10**6, 10**6)), "25,000.0"),
    ],
    ids=["array", "list", "sparse"],
)
def test_what_cannot_fit_is_refused_before_it_is_read(gate, X, size):
    with pytest.raises(MemoryError, match=f"Method on 1,000,000 items needs {size} GB"):
        gate(X, "Method", 2)


@pytest.mark.parametrize("factor", [1e-12, 1, 1e12])
def test_distances_are_not_similarities(factor):
    with pytest.raises(ValueError, match=r"higher is closer.*pass -D"):
        as_similarity(cdist(POINTS, POINTS) * factor, "Method", 1)


def test_a_covariance_matrix_is_a_similarity():
    covariance = np.cov(POINTS)
    np.testing.assert_allclose(as_similarity(covariance, "Method", 1).values, covariance)


def test_noise_is_averaged_and_direction_is_refused():
    similarity = np.corrcoef(POINTS)
    similarity[5, 290] += 1e-9
    before = similarity.copy()
    values = as_similarity(similarity, "Method", 1).values
    np.testing.assert_array_equal(values, (before + before.T) / 2)
    np.testing.assert_array_equal(similarity, before)
    similarity[5, 290] -= 0.01
    with pytest.raises(ValueError, match=r"symmetric matrix, but item 5 scores .* with item 290"):
        as_similarity(similarity, "Method", 1)


def test_a_matrix_read_as_samples_warns():
    with pytest.warns(UserWarning, match="reading its rows as samples"):
        as_items(cdist(POINTS, POINTS), False, "Method", 1)
    with warnings.catch_warnings(action="error"):
        as_items(DIRECTED, False, "Method", 1)
