"""Every method that takes a square matrix reads its names by one rule."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gpucore import CAST, CoreClustering, Multidendrogram, MultiscaleClustering
from gpucore.data.inputs.square import as_square

NAMES, SHUFFLED = list("abcdef"), list("cafbed")
GROUPS = np.array([0, 0, 1, 0, 1, 1])
S = pd.DataFrame(0.1 + 0.7 * (GROUPS[:, None] == GROUPS) + 0.2 * np.eye(6), NAMES, NAMES)

every_method = pytest.mark.parametrize(
    "model",
    [
        CAST(similarity="precomputed"),
        Multidendrogram(similarity="precomputed"),
        MultiscaleClustering(similarity="precomputed", scale=0),
        CoreClustering(similarity="precomputed", min_cluster_size=3, min_coherence=0.5),
    ],
    ids=lambda model: type(model).__name__,
)


def forms(frame):
    """The rows' names as the index, and as the first column that a file or Polars has."""
    return frame, frame.reset_index(), pl.from_pandas(frame.reset_index())


@every_method
def test_reordered_or_renamed_columns_change_nothing(model):
    mixed, renamed = S[SHUFFLED], S.rename(columns={"c": "X.c"})
    unnamed_rows = S.reset_index(drop=True), pl.from_pandas(S)
    for X in (*forms(mixed), *forms(renamed), *unnamed_rows, mixed.astype(pd.SparseDtype(float))):
        assert model.fit(X).summary()["members"].tolist() == [["a", "b", "d"], ["c", "e", "f"]]


@every_method
@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (S.assign(g=0.1), "must be square.*no row for 'g'"),
        (S.drop(columns="b"), "must be square.*no column for 'b'"),
        (S[SHUFFLED].rename(columns={"c": "g"}), "different orders.*no column for 'c'"),
    ],
    ids=["extra", "missing", "renamed and reordered"],
)
def test_columns_that_cannot_be_matched_give_one_error(model, frame, message):
    for X in forms(frame):
        with pytest.raises(ValueError, match=message):
            model.fit(X)


def test_numbers_and_their_text_are_the_same_names():
    values = np.arange(9.0).reshape(3, 3)
    table = as_square(pd.DataFrame(values[:, ::-1], [7, 8, 9], ["9", "8", "7"]))
    np.testing.assert_array_equal(table.values, values)
    assert table.variables.tolist() == [7, 8, 9]
