import numpy as np
import pandas as pd
import polars as pl
import pytest

from gpucore.data.inputs.annotations import absent_samples, design_matrix, matched_rows

SAMPLES = pd.Index(["a", "b", "c"])


def test_rows_are_matched_by_name_or_else_by_position():
    table = pd.DataFrame({"x": [3.0, 9.0, 1.0]}, ["c", "z", "a"])
    found = matched_rows(table, SAMPLES, 3, "traits")
    np.testing.assert_array_equal(found["x"], [1, np.nan, 3])
    assert absent_samples(table, SAMPLES) == ["b"]
    for unnamed in (pl.DataFrame({"x": [3, 9, 1]}), {"x": [3, 9, 1]}):
        assert matched_rows(unnamed, SAMPLES, 3, "traits")["x"].to_dict() == {
            "a": 3,
            "b": 9,
            "c": 1,
        }
    with pytest.raises(ValueError, match="such as 'a', is in covariates, which has 'C', 'Z' and"):
        matched_rows(table.rename(index=str.upper), SAMPLES, 3, "covariates")


def test_codes_are_categories_and_amounts_are_numbers():
    frame = pd.DataFrame(
        {
            "day": [1, 2, 3] * 2,
            "Plate no": [17, 40, 41] * 2,
            "age": [17, 40, 41] * 2,
            "order": range(6),
            "sex": ["F", "M", None] * 2,
        }
    )
    design = design_matrix(frame)
    widths = design.columns.value_counts().to_dict()
    assert widths == {"day": 3, "Plate no": 3, "age": 1, "order": 1, "sex": 2}
    np.testing.assert_array_equal(design["sex"][:3], [[1, 0], [0, 1], [np.nan, np.nan]])
    with pytest.raises(ValueError, match="'tag' of covariates differs for every sample"):
        design_matrix(frame.assign(tag=list("abcdef")))
